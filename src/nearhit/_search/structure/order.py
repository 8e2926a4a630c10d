"""An order of the rows that the target and some feature both follow."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearhit._data.levels import Columns
from nearhit._data.table import Table
from nearhit._search.structure.groups import labels
from nearhit._search.structure.sorting import Key, basis_of, is_sorted, sort_keys
from nearhit._search.structure.witnesses import Witnesses
from nearhit._stats.autocorrelation import against_white_noise, are_white
from nearhit._stats.clusters import Clusters
from nearhit._stats.curves import left_by
from nearhit._stats.response import Response
from nearhit._stats.serial import Serial

_LEVEL_OF_TARGET, _LEVEL_OF_FEATURES = 0.05, 0.02
_MOST_DATES = 5
_AT_ONCE = 4  # witnesses, of which one that follows the order is enough
_EVEN_GAPS = 0.7  # of all, in a series; weekends and holidays make the others
_YEARS = (1500, 2200)
_NAME_OF_A_TIME = re.compile(r"(?i)(^|[\W_])(t|time|date|year|quarter|month|week|day|period)s?$")
_MOST_IN_A_CYCLE, _FEWEST_CYCLES, _STEADY_STEPS = 60, 3, 0.9
_MANY_VALUES = 30
_LEFT_OF_A_CURVE = 0.1  # of the variance


class Order(NamedTuple):
    """`feature` is the column that gives it, or None for the file's own.

    `is_clock` says that its values come at even steps, as the time of a series does. Other dates,
    such as those of customers' first orders, may be a feature like any other.
    """

    rows: np.ndarray
    feature: int | None = None
    is_clock: bool = False


def by_values(values: np.ndarray, columns: Columns, clusters: Clusters | None) -> np.ndarray:
    """Ties go by group, or else by lot, so that the file's own order has no say."""
    if clusters is not None:
        return np.lexsort((clusters.groups, values))
    lots = columns.row_hashes(np.arange(min(len(columns), 64)), 0)[1]
    return np.lexsort((lots, values))


def orders(columns: Columns, is_id: np.ndarray, clusters: Clusters | None) -> list[Order]:
    """Those of the dates, of the IDs that count years or the like, and of the file."""
    table, found = columns.table, []
    dates = [f for f, first in table.originals.items() if isinstance(first, np.datetime64)]
    ids = np.flatnonzero(is_id & ~table.is_nominal).tolist()
    counters = [f for f in ids if _counts_time(table, f)]
    for feature in [f for f in dict.fromkeys([*dates, *counters]) if not table.missing[f]][
        :_MOST_DATES
    ]:
        values = table.column(feature).values
        gaps = np.diff(np.sort(values))
        is_clock = (np.abs(gaps - np.median(gaps)) < 0.15 * np.median(gaps)).mean() > _EVEN_GAPS
        found.append(Order(by_values(values, columns, clusters), feature, bool(is_clock)))
    saved = np.arange(columns.n_rows)
    if any(o.is_clock and (np.abs(np.diff(o.rows)) == 1).all() for o in found):
        return found
    return [*found, Order(saved)]


def _counts_time(table: Table, feature: int) -> bool:
    if table.is_time(feature) or _NAME_OF_A_TIME.search(table.name(feature)):
        return True
    first, last = table.decode(feature, np.sort(table.column(feature).values)[[0, -1]])
    return bool(first >= _YEARS[0] and last <= _YEARS[1])


def cycles(columns: Columns, order: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The place and codes of each column that counts up and starts again, as the hour does."""
    for place, codes in labels(columns):
        steps, n_values = np.diff(codes[order]), codes.max() + 1
        steps = steps[steps != 0] % n_values
        is_repeated = 2 < n_values <= min(_MOST_IN_A_CYCLE, len(steps) / _FEWEST_CYCLES)
        if is_repeated and (steps == 1).mean() > _STEADY_STEPS:
            yield place, codes


def find_serial(
    columns: Columns,
    response: Response,
    clusters: Clusters | None,
    candidates: list[Order],
    witnesses: Callable[[], Witnesses],
) -> tuple[Serial, Order] | None:
    """The clearest of some orders that no sorting explains."""

    def evidence(values: np.ndarray, rows: np.ndarray, enough: float = np.inf) -> np.ndarray:
        if clusters is None:
            return against_white_noise(values[rows], enough)
        places = clusters.means(rows.argsort()[:, None])[:, 0]
        means = clusters.sums(values) / np.sqrt(clusters.sizes)[:, None]
        parts = clusters.within(values)[rows], means[np.argsort(places, kind="stable")]
        return np.maximum(*(against_white_noise(e, enough + np.log(2)) for e in parts)) - np.log(2)

    def look_white(values: np.ndarray, rows: np.ndarray, level: float) -> np.ndarray:
        enough = np.log(values.shape[1] / level)
        return evidence(values, rows, enough) < enough

    residuals, design = response.null.fit.residuals, response.null.design
    strengths = [evidence(residuals, order.rows).max() for order in candidates]
    for at in np.argsort(np.negative(strengths).round(6), kind="stable"):
        if strengths[at] < np.log(residuals.shape[1] / _LEVEL_OF_TARGET):
            break
        order, ranks = candidates[at], witnesses().ranks
        enough = np.log(ranks.shape[1] / _LEVEL_OF_FEATURES)
        some = (ranks[:, start : start + _AT_ONCE] for start in range(0, ranks.shape[1], _AT_ONCE))
        if all(evidence(each, order.rows, enough).max() < enough for each in some):
            continue
        keys, explain_target = _keys(columns, response, order, witnesses().places)
        basis = basis_of(keys, design) if keys else None
        if basis is not None and not explain_target:
            is_explained = look_white(left_by(basis, residuals), order.rows, _LEVEL_OF_FEATURES)
            basis = basis if is_explained.all() else None
        if basis is not None:
            is_white = look_white(left := left_by(basis, ranks), order.rows, _LEVEL_OF_FEATURES)
            if clusters is not None:  # taking out the groups' means brings the key back in
                least = np.log(left.shape[1] / _LEVEL_OF_FEATURES)
                is_white |= are_white(left[order.rows], least)
            if max(codes.max() for codes, _ in keys) >= _MANY_VALUES and is_white.mean() >= 0.5:
                # What a curve leaves of a close copy of the key is its own misfit.
                is_white |= left.var(axis=0) < _LEFT_OF_A_CURVE * ranks.var(axis=0)
            if is_white.all():
                continue
        is_by_class = response.labels is not None and is_sorted(response.labels[order.rows], True)
        return Serial(order.rows, basis, is_by_class and basis is not None), order
    return None


def _keys(
    columns: Columns, response: Response, order: Order, places: np.ndarray
) -> tuple[list[Key], bool]:
    """What the rows may merely be sorted by, and whether that explains the target's pattern."""
    if order.feature is not None:
        codes = np.unique(columns.table.column(order.feature).values, return_inverse=True)[1]
        return [] if order.is_clock else [(codes, False)], False
    outcome = response.outcome
    codes = np.unique(outcome.target.values, return_inverse=True)[1]
    target = [(codes, outcome.target.classes is not None)]
    if outcome.events is not None:
        target.append((outcome.events.astype(np.intp), True))
    return sort_keys(columns, places, target)
