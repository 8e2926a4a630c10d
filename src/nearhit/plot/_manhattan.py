"""Every variant's score along the genome."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nearhit.plot._by_position import draw_points
from nearhit.plot._canvas import PLAIN_TEXT, axes_for, label, scores_of, unnamed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GAP = 0.004  # between chromosomes, as a share of all their lengths
_LETTER = 0.011  # of the axes' width


def manhattan(scores: Any, variants: Any, *, top: int = 5, ax: "Axes | None" = None) -> "Axes":
    """Draw every variant's score by chromosome and position, and name the best.

    Parameters
    ----------
    scores : fitted selector, mapping or Series from names to scores, or array of scores
        What to draw.
    variants : Genotypes or pandas.DataFrame
        The X of `read_plink`, or a table of `chromosome` and `position`. Its rows are found by
        name where the scores have names and it is indexed by text, and else taken in order.
    top : int, default=5
        How many of the best variants to name.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    found, table = scores_of(scores), getattr(variants, "variants", variants)
    if not isinstance(table, pd.DataFrame) or not {"chromosome", "position"} <= set(table.columns):
        raise ValueError("Give the X of read_plink, or a data frame of chromosome and position.")
    if table.index.is_unique and (rows := table.index.get_indexer(found.names)).min() >= 0:
        table = table.iloc[rows]
    elif len(table) != len(found.values):
        raise ValueError(f"There are {len(found.values):,} scores, but {len(table):,} variants.")
    elif table.index.inferred_type == "string":
        absent = next((name for name in found.names if name not in table.index), None)
        if absent is not None and found.names != unnamed(len(table)):
            raise ValueError(
                f"{absent!r} has a score, but is no variant. Give the X that was fitted."
            )
        found = found._replace(names=table.index.tolist())
    chromosomes = table["chromosome"].astype(str)
    names = sorted(chromosomes.unique(), key=_genome_order)
    which, bases = pd.Index(names).get_indexer(chromosomes), table["position"].to_numpy(np.float64)
    ax = axes_for(ax, 11, 4.5)
    if len(names) == 1:
        draw_points(ax, bases, found, top)
        ax.set_xlabel(f"Position on chromosome {label(names[0])}", **PLAIN_TEXT)
        return ax

    low, high = pd.Series(bases).groupby(which).agg(["min", "max"]).to_numpy().T
    widths = high - low + max(_GAP * (high - low).sum(), 1)
    starts = np.cumsum(widths) - widths
    draw_points(ax, (starts - low)[which] + bases, found, top, is_pale=which % 2 == 1)
    ticks, edge = {}, -np.inf
    for middle, name in zip(starts + (high - low) / 2, names, strict=True):
        text = label(re.sub("(?i)^chr(?=.)", "", name), 8)
        half = len(text) * _LETTER * widths.sum() / 2
        if middle - half > edge:  # a name that would touch the one before is left out
            ticks[middle], edge = text, middle + half
    ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small", **PLAIN_TEXT)
    ax.set_xlabel("Chromosome")
    return ax


def _genome_order(chromosome: str) -> tuple[float, str]:
    name = chromosome.upper().removeprefix("CHR")
    named = {"X": 1e3, "Y": 2e3, "XY": 3e3, "MT": 4e3, "M": 4e3}
    return (int(name) if name.isdecimal() else named.get(name, np.inf), name)
