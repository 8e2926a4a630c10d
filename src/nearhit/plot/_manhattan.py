"""Every variant's score along the genome."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nearhit._utils import options
from nearhit.plot._by_position import draw_points
from nearhit.plot._canvas import ACCENT, PLAIN_TEXT, Scores, axes_for, label, scores_of, unnamed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GAP = 0.004  # between chromosomes, as a share of all their lengths
_LETTER = 0.011  # of the axes' width
_MOST_ARCS = 20


def manhattan(
    scores: Any, variants: Any = None, *, top: int = 5, ax: "Axes | None" = None
) -> "Axes":
    """Draw every variant's score by chromosome and position, and name the best.

    The results of `find_variants` are drawn as −log10 p, with a line above which a variant passes
    at a family-wise `alpha`. Their signals are named. An arc joins each of the 20 strongest pairs
    that interact, and is dotted if the two are linked, or just add on some scale.

    Parameters
    ----------
    scores : VariantResults, fitted selector, mapping or Series from names to scores, or array
        What to draw.
    variants : Genotypes or pandas.DataFrame, optional
        The X of `read_genotypes`, or a table of `chromosome` and `position`. Its rows are found by
        name where the scores have names and it is indexed by text, and else taken in order.
        `VariantResults` need none.
    top : int, default=5
        How many of the best variants to name.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if hasattr(scores, "signals"):
        return _draw_results(scores, options.count("top", top, least=0), axes_for(ax, 11, 4.5))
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
    _draw_along_genome(ax := axes_for(ax, 11, 4.5), table, found, top)
    return ax


def _draw_results(results: Any, top: int, ax: "Axes") -> "Axes":
    table, pairs = results.variants.reset_index(drop=True), results.pairs[:_MOST_ARCS]
    names, heights = pd.Index(table["name"]), table["score"].clip(lower=0).to_numpy()
    ends = names.get_indexer(pairs[["first", "second"]].to_numpy().ravel()).reshape(-1, 2)
    leads = table["clump"].to_numpy()[ends.ravel()]
    is_unnamed = ~np.isin(leads, results.signals["name"])
    named = np.union1d(names.get_indexer(results.signals["name"]), ends.ravel()[is_unnamed])
    line = np.log10((table["search"] != "").sum() / results.selector.alpha)
    rise = 0.12 * max(heights.max(), line)
    highest = max(heights.max(), line, heights[ends].max(initial=0) + rise)
    ax.set_ylim(0, 1.06 * highest)
    found = Scores(names.tolist(), heights, named, "−log10 p")
    places = _draw_along_genome(ax, table, found, top)
    ax.axhline(line, color=ACCENT, linewidth=0.8, linestyle="--")
    turn = np.linspace(0, np.pi, 50)
    for pair, row in zip(ends, pairs.to_dict("records"), strict=True):
        is_in_doubt = row["linked"] or row.get("absent_on")
        along = np.stack([1 + np.cos(turn), 1 - np.cos(turn)], axis=1) / 2
        arc = along @ places[pair], along @ heights[pair] + rise * np.sin(turn)
        ax.plot(*arc, color=ACCENT, linewidth=1.2, linestyle=":" if is_in_doubt else "-")
    return ax


def _draw_along_genome(ax: "Axes", table: pd.DataFrame, found: Scores, top: int) -> np.ndarray:
    """Returns each variant's place on the axis."""
    chromosomes = table["chromosome"].astype(str)
    names = sorted(chromosomes.unique(), key=_genome_order)
    which, bases = pd.Index(names).get_indexer(chromosomes), table["position"].to_numpy(np.float64)
    if len(names) == 1:
        draw_points(ax, bases, found, top)
        ax.set_xlabel(f"Position on chromosome {label(names[0])}", **PLAIN_TEXT)
        return bases

    low, high = pd.Series(bases).groupby(which).agg(["min", "max"]).to_numpy().T
    widths = high - low + max(_GAP * (high - low).sum(), 1)
    starts = np.cumsum(widths) - widths
    places = (starts - low)[which] + bases
    draw_points(ax, places, found, top, is_pale=which % 2 == 1)
    ticks, edge = {}, -np.inf
    for middle, name in zip(starts + (high - low) / 2, names, strict=True):
        text = label(re.sub("(?i)^chr(?=.)", "", name), 8)
        half = len(text) * _LETTER * widths.sum() / 2
        if middle - half > edge:  # a name that would touch the one before is left out
            ticks[middle], edge = text, middle + half
    ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small", **PLAIN_TEXT)
    ax.set_xlabel("Chromosome")
    return places


def _genome_order(chromosome: str) -> tuple[float, str]:
    name = chromosome.upper().removeprefix("CHR")
    named = {"X": 1e3, "Y": 2e3, "XY": 3e3, "MT": 4e3, "M": 4e3}
    return (int(name) if name.isdecimal() else named.get(name, np.inf), name)
