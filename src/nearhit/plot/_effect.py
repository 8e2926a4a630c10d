"""One feature against the target."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearhit._data.table import Table
from nearhit._stats.clusters import dependence_of
from nearhit._stats.dependence import Dependence
from nearhit._stats.outcome import Outcome
from nearhit._utils.types import Categorical, Features, Labels
from nearhit.plot._adjusted import adjusted_means
from nearhit.plot._bins import (
    FEW_ROWS,
    BinMeans,
    bins_of,
    estimates,
    measure_of,
    read_data,
    target_name,
)
from nearhit.plot._canvas import COLORS, MUTED, PLAIN_TEXT, as_percent, axes_for, label, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS, _MOST_VALUES = 40, 3, 8, 12
_LETTERS_ACROSS = 48


class Effect(NamedTuple):
    """The target by bin. Missing values, if any, are the last bin, beyond `n_known`."""

    feature: str
    measure: str
    labels: list[str]
    middles: list[str]
    sizes: np.ndarray
    n_known: int
    is_nominal: bool
    is_share: bool
    estimates: list[BinMeans]
    overall: list[BinMeans]

    @classmethod
    def of(
        cls,
        table: Table,
        feature: int,
        outcome: Outcome,
        target: str,
        dependence: Dependence,
        design: np.ndarray | None = None,
    ) -> "Effect":
        """`design` has the covariates to adjust for."""
        n_bins = int(np.clip(table.n_rows // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
        classes, values = outcome.target.classes, outcome.target.values
        has_order = outcome.events is None and (classes is None or len(classes) == 2)
        bins = bins_of(table, feature, n_bins, _MOST_VALUES, values if has_order else None)
        cells = np.where(bins.of_row < 0, len(bins.labels), bins.of_row)
        sizes = np.bincount(cells)
        missing = ["(missing)"] * (len(sizes) > len(bins.labels))
        if design is None:
            measure, means = "", estimates(outcome, cells, len(sizes), dependence)
        else:
            measure, means = ", adjusted", adjusted_means(outcome, cells, dependence, design)
        return cls(
            table.name(feature),
            measure_of(outcome, target) + measure,
            bins.labels + missing,
            bins.middles + missing,
            sizes,
            len(bins.labels),
            bins.is_nominal,
            outcome.target.classes is not None,
            means,
            estimates(outcome, np.zeros_like(cells), 1, dependence),
        )

    def shown(self, value: float) -> str:
        if not self.is_share:
            return number(value, 3)
        return f"{value:.{int(0 < min(value, 1 - value) < 0.01)}%}"


def effect(
    X: Features,
    y: Labels,
    feature: str | int,
    *,
    groups: Labels | None = None,
    task: str = "auto",
    categorical_features: Categorical = "auto",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the target against one feature's values, with 95% intervals.

    A point is the mean of a numeric target, the share of a class, or the rate of events. Numbers
    are cut into bins with equal counts. Of more than 12 categories, the highest and the lowest are
    shown. A hollow point has fewer than ten rows. The dashed line is the value over all rows.

    Parameters
    ----------
    X, y
        The table and its target, as for `SelectRelevant.fit`.
    feature : str or int
        The feature's name or index.
    groups : array-like, optional
        Rows with the same label are not independent, which widens the intervals.
    task, categorical_features
        As for `SelectRelevant`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table, (at,), outcome = read_data(X, y, [feature], task, categorical_features)
    dependence = dependence_of(groups, table.n_rows)
    return draw_effect(Effect.of(table, at, outcome, target_name(y), dependence), ax)


def draw_effect(found: Effect, ax: "Axes | None" = None) -> "Axes":
    """Categories stand one below the other, highest first, and numbers from left to right."""
    n_bins, known = len(found.sizes), slice(found.n_known)
    order = np.arange(n_bins)
    if found.is_nominal:
        order[known] = np.argsort(-found.estimates[0].values[known], kind="stable")
    ax = axes_for(ax, 4.6, max(2.7, 1 + 0.19 * n_bins * found.is_nominal))
    turn = slice(None, None, -1 if found.is_nominal else 1)
    is_few, lines = found.sizes[order] < FEW_ROWS, []
    for series, (each, color) in enumerate(zip(found.estimates, COLORS, strict=False)):
        places = np.arange(n_bins) + 0.12 * (series - (len(found.estimates) - 1) / 2)
        values, low, high = each.values[order], each.low[order], each.high[order]
        style = "o" if found.is_nominal else "o-"
        lines += ax.plot(*(places[known], values[known])[turn], style, color=color, ms=5, lw=1.2)
        ax.plot(*(places[found.n_known :], values[found.n_known :])[turn], "o", color=color, ms=5)
        ax.plot(*(places[is_few], values[is_few])[turn], "o", color="white", ms=3)
        has_interval = ~is_few | found.is_share  # that of a few numbers would dwarf the rest
        draw_intervals = ax.hlines if found.is_nominal else ax.vlines
        at = np.flatnonzero(has_interval)
        draw_intervals(places[at], low[at], high[at], color=color, lw=1, zorder=1)
    if len(lines) == 1:
        draw_line = ax.axvline if found.is_nominal else ax.axhline
        draw_line(found.overall[0].values[0], color=MUTED, ls="--", lw=0.8, zorder=0)
    else:
        names = [label(each.name, 16) for each in found.estimates]
        for text in ax.legend(lines, names, fontsize="small", framealpha=0.6).get_texts():
            text.set(**PLAIN_TEXT)

    bin_axis, value_axis = [ax.xaxis, ax.yaxis][turn]
    texts = [found.middles[at] for at in order]
    is_crowded = not found.is_nominal and n_bins * (1 + max(map(len, texts))) > _LETTERS_ACROSS
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    )
    bin_axis.set_ticks(range(n_bins), texts, **slant, **PLAIN_TEXT)
    if found.is_nominal:
        ax.set_ylim(n_bins - 0.5, -0.5)
    elif found.middles != found.labels:
        ax.set_xlabel("The median of each bin", color="#5c6b76")
    value_axis.set_major_formatter(
        as_percent if found.is_share else lambda value, _: number(round(value, 12), 6)
    )
    ax.locator_params(axis="x" if found.is_nominal else "y", nbins=4 if found.is_nominal else 5)
    title = f"{found.measure},\nby {label(found.feature)}"
    ax.set_title(title, loc="right", fontsize=10, **PLAIN_TEXT)
    return ax
