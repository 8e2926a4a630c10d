"""Effects and their intervals, one below the other."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nearhit._utils import options
from nearhit.plot._canvas import COLOR, MUTED, PLAIN_TEXT, as_text, axes_for, label, ratio_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def forest(effects: Any, *, top: int = 30, ax: "Axes | None" = None) -> "Axes":
    """Draw adjusted effects with their 95% intervals. Ratios are on a log scale.

    Parameters
    ----------
    effects : Findings, SelectDrivers or pandas.DataFrame
        What `nearhit.find` returns, a fitted selector, or rows such as those of `Findings.effect`.
    top : int, default=30
        How many rows to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    effects = getattr(effects, "effects", getattr(effects, "effects_", effects))
    if not isinstance(effects, pd.DataFrame) or "estimate" not in effects:
        raise ValueError("Give the result of nearhit.find, a fitted SelectDrivers, or effects.")
    rows = effects.dropna(subset="estimate").head(options.count("top", top))
    if rows.empty:
        raise ValueError(
            "There is no effect to draw. Give that of a column, as found.effect(name)."
        )
    names = [f"{label(row['name'], 24)}: {comparison(row, 20)}" for row in rows.to_dict("records")]
    ax = axes_for(ax, 5 + 0.07 * max(map(len, names)), 0.9 + 0.24 * len(rows))
    places, measure = np.arange(len(rows)), rows["measure"].iloc[0]
    ax.hlines(places, rows["low"], rows["high"], color=COLOR, lw=1.4)
    ax.plot(rows["estimate"], places, "s", color=COLOR, ms=5)
    ax.axvline(float(measure != "difference"), color=MUTED, ls="--", lw=0.8, zorder=0)
    for place in places[rows["name"].factorize()[0] % 2 == 1]:
        ax.axhspan(place - 0.5, place + 0.5, color="#f1f4f6", lw=0, zorder=-1)
    if measure != "difference":
        ratio_axis(ax, "x")
    ax.set_yticks(places, names, fontsize=9, **PLAIN_TEXT)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"{measure.capitalize()}, with its 95% interval")
    return ax


def comparison(effect: dict[str, Any], most: int = 40) -> str:
    value, reference = (label(as_text(effect[key]), most) for key in ("value", "reference"))
    of_class = f", for {label(effect['class'], most)}" if "class" in effect else ""
    return f"{value} vs {reference}{of_class}"
