"""An order of the rows that the target and some feature both follow."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearhit._data.levels import Columns
from nearhit._search.structure.sorting import basis_of, is_periodic, is_sorted, sort_keys
from nearhit._search.structure.witnesses import Witnesses
from nearhit._stats.autocorrelation import against_white_noise
from nearhit._stats.clusters import Clusters
from nearhit._stats.curves import left_by
from nearhit._stats.response import Response
from nearhit._stats.serial import Serial

_LEVEL_OF_TARGET, _LEVEL_OF_FEATURES = 0.05, 0.02
_MOST_DATES = 5
_EVEN_GAPS = 0.7  # of all, in a series; weekends and holidays make the others
_MANY_VALUES = 30
_LEFT_OF_A_CURVE = 0.1  # of the variance


class Order(NamedTuple):
    """`feature` is the column that gives it, or None for the file's own."""

    rows: np.ndarray
    feature: int | None = None


def by_values(values: np.ndarray, columns: Columns, clusters: Clusters | None) -> np.ndarray:
    """Ties go by group, or else by lot, so that the file's own order has no say."""
    if clusters is not None:
        return np.lexsort((clusters.groups, values))
    lots = columns.row_hashes(np.arange(min(len(columns), 64)), 0)[1]
    return np.lexsort((lots, values))


def orders(columns: Columns, clusters: Clusters | None) -> Iterator[Order]:
    table = columns.table
    for feature in [each for each in table.originals if table.is_time(each)][:_MOST_DATES]:
        if isinstance(table.originals[feature], np.datetime64) and not table.missing[feature]:
            yield Order(by_values(table.column(feature).values, columns, clusters), feature)
    yield Order(np.arange(columns.n_rows))


def find_serial(
    columns: Columns,
    response: Response,
    clusters: Clusters | None,
    candidates: list[Order],
    witnesses: Callable[[], Witnesses],
) -> tuple[Serial, Order] | None:
    """The clearest of some orders that no sorting explains."""

    def evidence(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if clusters is None:
            return against_white_noise(values[rows])
        places = clusters.membership @ rows.argsort() / clusters.sizes
        means = clusters.membership @ values / np.sqrt(clusters.sizes)[:, None]
        parts = clusters.within(values)[rows], means[np.argsort(places, kind="stable")]
        return np.maximum(*map(against_white_noise, parts)) - np.log(2)

    def are_white(values: np.ndarray, rows: np.ndarray, level: float) -> np.ndarray:
        return evidence(values, rows) < np.log(values.shape[1] / level)

    residuals, design = response.null.fit.residuals, response.null.design
    strengths = [evidence(residuals, order.rows).max() for order in candidates]
    for at in np.argsort(np.negative(strengths).round(6), kind="stable"):
        if strengths[at] < np.log(residuals.shape[1] / _LEVEL_OF_TARGET):
            break
        order, ranks = candidates[at], witnesses().ranks
        if are_white(ranks, order.rows, _LEVEL_OF_FEATURES).all():
            continue
        keys, basis = _target_as_key(response) if order.feature is None else [], None
        if keys:
            basis = basis_of(keys, design)
        elif keys := _features_as_keys(columns, order, witnesses().places):
            basis = basis_of(keys, design)
            if not are_white(left_by(basis, residuals), order.rows, _LEVEL_OF_FEATURES).all():
                basis = None
        if basis is not None:
            is_white = are_white(left := left_by(basis, ranks), order.rows, _LEVEL_OF_FEATURES)
            if max(codes.max() for codes, _ in keys) >= _MANY_VALUES and is_white.mean() >= 0.5:
                # What a curve leaves of a close copy of the key is its own misfit.
                is_white |= left.var(axis=0) < _LEFT_OF_A_CURVE * ranks.var(axis=0)
            if is_white.all():
                continue
        return Serial(order.rows, basis), order
    return None


def _target_as_key(response: Response) -> list[tuple[np.ndarray, bool]]:
    outcome = response.outcome
    codes = np.unique(outcome.target.values, return_inverse=True)[1]
    keys = [(codes, outcome.target.classes is not None)]
    if outcome.events is not None:
        keys.append((outcome.events.astype(np.intp), True))
    return keys if any(is_sorted(*key) or is_periodic(key[0]) for key in keys) else []


def _features_as_keys(
    columns: Columns, order: Order, places: np.ndarray
) -> list[tuple[np.ndarray, bool]]:
    """Dates that come at even steps are the time of a series. Others, such as those of customers'
    first orders, are a feature like any other."""
    table = columns.table

    def is_clock(feature: int) -> bool:
        if not table.is_time(feature):
            return False
        gaps = np.diff(np.sort(table.column(feature).values))
        return bool((np.abs(gaps - np.median(gaps)) < 0.15 * np.median(gaps)).mean() > _EVEN_GAPS)

    if order.feature is None:
        return sort_keys(columns, places[[not is_clock(f) for f in columns.features[places]]])
    codes = np.unique(table.column(order.feature).values, return_inverse=True)[1]
    return [] if is_clock(order.feature) else [(codes, False)]
