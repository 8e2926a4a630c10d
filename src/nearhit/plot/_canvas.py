"""What every plot shares. Matplotlib loads when the first plot is drawn."""

import math
from datetime import datetime
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from nearhit._utils.extras import require
from nearhit._utils.text import printable, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOR, MUTED, ACCENT = "#2b6c9e", "#9aa5ad", "#c8501e"
COLORS = (COLOR, ACCENT, "#3d8b5f", "#7d5ba6", "#555555")
# Matplotlib would read $a$ as a formula. Pass these wherever a label holds users' text.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_LABEL = 40


class Scores(NamedTuple):
    names: list[str]
    values: np.ndarray
    best_first: np.ndarray
    title: str


def pyplot() -> ModuleType:
    return require("matplotlib.pyplot", extra="plot", purpose="Plotting")


def axes_for(ax: "Axes | None", width: float, height: float) -> "Axes":
    """The caller's axes, or new ones of this size in inches."""
    if ax is not None:
        return ax
    _, new = pyplot().subplots(figsize=(width, height), layout="constrained")
    new.spines[["top", "right"]].set_visible(False)
    return new


def legend_below(ax: "Axes", lines: list[Any], names: list[str]) -> None:
    """Below the axis and its title, where it covers no point."""
    from matplotlib.transforms import offset_copy

    below = offset_copy(
        ax.transAxes, cast("Figure", ax.figure), y=-22 - 14 * bool(ax.get_xlabel()), units="points"
    )
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": below,
    }
    n_columns = max(min(len(names), 56 // (max(map(len, names)) + 4)), 1)
    style: dict[str, Any] = {"fontsize": "small", "frameon": False, "borderaxespad": 0}
    legend = ax.legend(lines, ["name"] * len(lines), ncols=n_columns, **place, **style)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN_TEXT)


def ratio_axis(ax: "Axes", name: str) -> None:
    """On a log scale, with plain numbers."""
    from matplotlib.ticker import LogLocator, NullLocator

    ax.set(**{f"{name}scale": "log"})
    axis = ax.xaxis if name == "x" else ax.yaxis
    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps = (1,) if decades > 2.5 else (1, 2, 5) if decades > 1 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps, numticks=7))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: number(value, 3))


def signed_image(ax: "Axes", values: np.ndarray, title: str, limit: float) -> None:
    """A heat map that is white at 0, red above and blue below."""
    limit = limit or 1
    image = ax.imshow(
        values, "RdBu_r", aspect="auto", interpolation="nearest", vmin=-limit, vmax=limit
    )
    ax.figure.colorbar(image, ax=ax, label=title)


def label(name: object, most: int = _LONGEST_LABEL) -> str:
    return shorten(printable(str(name)), most)


def number(value: float, digits: int = 4) -> str:
    """With no exponent, unless it is tiny or huge. A year keeps its digits together."""
    if value and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value) or 1)), 0)
    text = f"{value:{',' * int(abs(value) >= 10_000)}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def as_text(value: object) -> str:
    """One of the user's values."""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return number(value) if isinstance(value, float) else str(value)


def as_percent(share: float, _: object = None) -> str:
    """For the ticks of an axis."""
    return f"{round(100 * share, 8):g}%"


def unnamed(n_features: int) -> list[str]:
    return [f"x{feature}" for feature in range(n_features)]


def scores_of(source: Any) -> Scores:
    """From a fitted selector, a mapping or Series from names to scores, or bare scores."""
    names, order, title = None, None, "Score"
    if hasattr(source, "fit"):
        if not hasattr(source, "feature_importances_"):
            raise ValueError(f"This {type(source).__name__} has no scores yet. Call fit first.")
        values, names = source.feature_importances_, getattr(source, "feature_names_in_", None)
        order = getattr(source, "top_features_", None)
        method = getattr(source, "estimator", source) if hasattr(source, "pvalues_") else source
        if hasattr(source, "pairs_"):
            values, title = np.maximum(values, 0), "−log10 p"
        elif hasattr(source, "curve_"):
            title = "Share of the gains"
        elif method is not None:
            title = f"{type(method).__name__}{'*' if getattr(method, 'star', False) else ''} score"
    elif hasattr(source, "items"):
        names, values = [name for name, _ in source.items()], [v for _, v in source.items()]
    else:
        values = source
    values = np.asarray(values)
    if values.ndim != 1 or not len(values) or values.dtype.kind not in "iuf":
        raise ValueError("Give a fitted selector, or one number for each feature.")
    values = values.astype(np.float64)
    names = unnamed(len(values)) if names is None else [*map(str, names)]
    order = np.argsort(-values, kind="stable") if order is None else order
    return Scores(names, values, order, title)
