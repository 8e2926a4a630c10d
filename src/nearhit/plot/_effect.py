"""One feature against the target: alone, and beside other features."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearhit._data.schema import find_features
from nearhit._data.table import Table
from nearhit._search.drivers.effects import MISSING, OTHERS, EffectModel, Estimates
from nearhit._search.drivers.results import Drivers, effect_models, testable_feature
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import Study
from nearhit._stats.clusters import dependence_of
from nearhit._stats.dependence import Dependence
from nearhit._stats.outcome import Outcome
from nearhit._utils import options
from nearhit._utils.types import Categorical, Features, Labels
from nearhit.plot._bins import (
    FEW_ROWS,
    Bins,
    bins_of,
    estimates,
    measure_of,
    read_data,
    target_name,
)
from nearhit.plot._canvas import (
    COLORS,
    MUTED,
    PLAIN_TEXT,
    as_percent,
    as_text,
    axes_for,
    label,
    legend_below,
    number,
    ratio_axis,
)
from nearhit.plot._survival import draw_survival

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS, _MOST_VALUES = 40, 3, 8, 12
_MOST_VALUES_APART = 31  # of a number that has rows enough for each, as hours and days do
_ALONE = "#7d8890"


class Series(NamedTuple):
    """The target, or a class's share: by bin, over all rows, and adjusted.

    An adjusted number has a value for each place of the curve, and then one for missing values.
    """

    name: Any
    by_bin: Estimates
    overall: float
    adjusted: Estimates | None = None


class Effect(NamedTuple):
    """Missing values, if any, are the last bin. `curve` has the places of a number's curve."""

    feature: str
    measure: str
    bins: Bins
    sizes: np.ndarray
    series: list[Series]
    is_share: bool
    is_ratio: bool = False
    curve: np.ndarray | None = None

    @classmethod
    def alone(
        cls, table: Table, feature: int, outcome: Outcome, target: str, dependence: Dependence
    ) -> "Effect":
        n_bins = int(np.clip(table.n_rows // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
        classes, values = outcome.target.classes, outcome.target.values
        has_order = outcome.events is None and (classes is None or len(classes) == 2)
        most = np.clip(table.n_rows // (2 * _ROWS_PER_BIN), _MOST_VALUES, _MOST_VALUES_APART)
        most = _MOST_VALUES if table.is_nominal[feature] else int(most)
        bins = bins_of(table, feature, n_bins, most, values if has_order else None)
        cells = np.where(bins.of_row < 0, len(bins.labels), bins.of_row)
        sizes = np.bincount(cells)
        overall = estimates(outcome, np.zeros_like(cells), 1, dependence)
        series = [
            Series(name, by_bin, overall[name].values[0])
            for name, by_bin in estimates(outcome, cells, len(sizes), dependence).items()
        ]
        measure = measure_of(outcome, target)
        return cls(table.name(feature), measure, bins, sizes, series, classes is not None)

    @classmethod
    def adjusted(cls, models: list[EffectModel], feature: int, target: str) -> "Effect":
        """Times have hazard ratios, to the median or to the commonest category."""
        study, basis = models[0].study, models[0].bases[feature]
        found = cls.alone(study.table, feature, study.outcome, target, study.dependence)
        missing = np.arange(len(basis.counts))[len(basis.counts) - basis.has_missing :]
        codes = of_bins = np.append(basis.codes[found.bins.middle_rows], missing)
        if not found.bins.is_nominal:
            codes = np.append(grid := models[0].grid(feature), missing)
            found = found._replace(curve=study.table.decode(feature, basis.values[grid]))
        if study.outcome.events is None:
            adjusted = {model.class_name: model.means(feature, codes) for model in models}
            series = [each._replace(adjusted=adjusted[each.name]) for each in found.series]
        else:
            middle = models[0].quantiles(feature, [0.5])
            reference = models[0].comparisons(feature)[1][:1] if basis.is_nominal else middle
            reference = np.zeros(1, np.intp) if len(basis.values) == 2 else reference
            crude = EffectModel(study, {feature: basis}).compare(feature, of_bins, reference)
            series = [Series(None, crude, 1.0, models[0].compare(feature, codes, reference))]
            shown = label(as_text(models[0].shown(feature, reference)[0]), 24)
            found = found._replace(measure=f"Hazard ratio to {shown}", is_ratio=True)
        if found.bins.is_nominal and OTHERS in found.bins.labels:  # they have no one effect
            for each in series:
                for values in (*(each.adjusted or ()), *(each.by_bin if found.is_ratio else ())):
                    values[found.bins.labels.index(OTHERS)] = np.nan
        return found._replace(series=series)


def effect(
    X: Features,
    y: Labels,
    feature: str | int,
    *,
    adjust: str | Sequence[str | int] | None = None,
    groups: Labels | None = None,
    task: str = "auto",
    categorical_features: Categorical = "auto",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the target against one feature's values, with 95% intervals.

    A point is the mean of a numeric target, or the share of a class. Numbers are cut into bins with
    equal counts. Of more than 12 categories, the highest and the lowest are shown. A hollow point
    has fewer than ten rows. The dashed line is the value over all rows. Times to an event get
    Kaplan-Meier curves, or with `adjust` hazard ratios.

    Parameters
    ----------
    X, y
        The table and its target, as for `SelectRelevant.fit`.
    feature : str or int
        The feature's name or index.
    adjust : "drivers", or list of names or indices, optional
        Also draw the curve that is left beside these features: what the target would average if
        only this feature changed. "drivers" finds them first.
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
    if adjust is None and outcome.events is not None:
        return draw_survival(table, at, outcome, target_name(y), ax)
    if adjust is None:
        return draw_effect(Effect.alone(table, at, outcome, target_name(y), dependence), ax)
    if isinstance(adjust, str) and adjust != "drivers":
        raise options.refuse("adjust", adjust, "'drivers', or a list of columns")
    study = Study.of(X, y, None, groups, task=task, categorical_features=categorical_features)
    testable_feature(study, at)
    if isinstance(adjust, str):
        (related := SelectRelevant())._fit_study(study, X)
        features = Drivers.of(study, related).beside(study, at)
    else:
        others = find_features(list(adjust), table.names, table.n_features, "adjust").tolist()
        features = list(dict.fromkeys([at, *map(partial(testable_feature, study), others)]))
    return draw_effect(Effect.adjusted(effect_models(study, features), at, target_name(y)), ax)


def draw_effect(found: Effect, ax: "Axes | None" = None) -> "Axes":
    """Categories stand one below the other, and numbers on their own axis from left to right."""
    is_nominal, is_adjusted = found.bins.is_nominal, found.series[0].adjusted is not None
    height = 1.1 + (0.19 + 0.06 * is_adjusted) * len(found.sizes) * is_nominal
    has_legend = is_adjusted or len(found.series) > 1
    ax = axes_for(ax, 4.6, max(2.7, height) + 0.35 * has_legend)
    lines = _draw_categories(found, ax) if is_nominal else _draw_numbers(found, ax)
    if len(found.series) > 1:
        legend_below(ax, [each[-1] for each in lines], [label(s.name, 16) for s in found.series])
    else:
        draw_line = ax.axvline if is_nominal else ax.axhline
        draw_line(found.series[0].overall, color=MUTED, ls="--", lw=0.8, zorder=0)
        if is_adjusted:
            legend_below(ax, lines[0], ["alone", "beside the other columns"])
    if found.is_ratio:
        ratio_axis(ax, "x" if is_nominal else "y")
    else:
        (ax.xaxis if is_nominal else ax.yaxis).set_major_formatter(
            as_percent if found.is_share else lambda value, _: number(round(value, 12), 6)
        )
        ax.locator_params(axis="x" if is_nominal else "y", nbins=4 if is_nominal else 5)
    title = f"{found.measure},\nby {label(found.feature)}"
    ax.set_title(title, loc="right", fontsize=10, **PLAIN_TEXT)
    return ax


def _draw_points(
    found: Effect, ax: "Axes", places: np.ndarray, each: Estimates, color: str, style: str
) -> Any:
    """With their intervals, but that of a few numbers would dwarf the rest."""
    turn = slice(None, None, -1 if found.bins.is_nominal else 1)
    known, is_few = slice(len(found.bins.labels)), found.sizes < FEW_ROWS
    (line,) = ax.plot(
        *(places[known], each.values[known])[turn], style, color=color, ms=4.5, lw=1.2
    )
    ax.plot(*(places[known.stop :], each.values[known.stop :])[turn], "o", color=color, ms=4.5)
    ax.plot(*(places[is_few], each.values[is_few])[turn], "o", color="white", ms=2.5)
    at = np.flatnonzero(~is_few | found.is_share)
    at = at[np.argsort(places[at])]
    draw_intervals = ax.hlines if found.bins.is_nominal else ax.vlines
    draw_intervals(places[at], each.low[at], each.high[at], color=color, lw=1, zorder=1)
    return line


def _draw_categories(found: Effect, ax: "Axes") -> list[list[Any]]:
    """In their own order if they have one, and otherwise the highest first."""
    first, n_known, lines = found.series[0], len(found.bins.labels), []
    order = np.arange(len(found.sizes))
    if (own := found.bins.own_order) is None:
        own = np.argsort(-(first.adjusted or first.by_bin).values[:n_known], kind="stable")
    order[:n_known] = own
    for at, (each, color) in enumerate(zip(found.series, COLORS, strict=False)):
        shown = [(each.by_bin, color)] if each.adjusted is None else [(each.adjusted, color)]
        if each.adjusted is not None and len(found.series) == 1:
            shown.insert(0, (each.by_bin, _ALONE))
        count = len(found.series) * len(shown)
        shifts = (np.arange(len(shown)) + at - (count - 1) / 2) * (0.24 if count == 2 else 0.14)
        lines.append(
            [
                _draw_points(found, ax, order.argsort() + shift, values, own_color, "o")
                for (values, own_color), shift in zip(shown, shifts, strict=True)
            ]
        )
    texts = [*found.bins.labels, MISSING]
    ax.set_yticks(range(len(order)), [texts[at] for at in order], **PLAIN_TEXT)
    ax.set_ylim(len(order) - 0.5, -0.5)
    return lines


def _draw_numbers(found: Effect, ax: "Axes") -> list[list[Any]]:
    """Missing values stand to the right of all others."""
    middles, lines = found.bins.middles, []
    span = middles if found.curve is None else np.append(middles, found.curve)
    ax.xaxis.update_units(span)
    places, span = (np.asarray(ax.convert_xunits(each), float) for each in (middles, span))
    low, high, width = span.min(), span.max(), np.ptp(span) or 1
    beyond = [high + width / 5] * (len(found.sizes) - len(middles))
    for each, color in zip(found.series, COLORS, strict=False):
        own = _ALONE if each.adjusted and len(found.series) == 1 else color
        style = "o" if each.adjusted else "o-"
        lines.append([_draw_points(found, ax, np.append(places, beyond), each.by_bin, own, style)])
        if each.adjusted and found.curve is not None:
            curve = span[len(middles) :]
            values, *band = (part[: len(curve)] for part in each.adjusted)
            lines[-1] += ax.plot(curve, values, color=color, lw=1.8)
            ax.fill_between(curve, band[0], band[1], color=color, alpha=0.18, lw=0)
            value, *ends = (part[len(curve) :] for part in each.adjusted)
            ax.plot(np.add(beyond, width / 40), value, "o", color=color, ms=4.5)
            ax.vlines(np.add(beyond, width / 40), ends[0], ends[1], color=color, lw=1)
    if middles.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.locator_params(axis="x", nbins=5)
        ax.xaxis.set_major_formatter(lambda value, _: number(round(value, 12), 6))
    ticks = np.asarray(places if len(np.unique(span)) <= 4 else ax.get_xticks())
    if beyond or len(np.unique(span)) <= 4:
        ticks = ticks[(ticks >= low - width / 20) & (ticks <= high + width / 20)]
        texts = ax.xaxis.get_major_formatter().format_ticks(list(ticks))
        ax.set_xticks([*ticks, *beyond], [*texts, *[MISSING] * len(beyond)], **PLAIN_TEXT)
    return lines
