"""1-NN predictions for many subsets of the features, each from its neighbour's distances.

A block of rows keeps its distances while features come and go, so no n × n array exists. Nested
subsets are walked from the smallest up, since adding terms loses no digits and subtracting does.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from nearhit._relief.backends.choice import kernels_pay
from nearhit._relief.backends.numpy_backend import NumpyBackend
from nearhit._relief.core.backend import Job
from nearhit._relief.core.blocks import TIE, Layout
from nearhit._relief.scoring.prediction import Search
from nearhit._runtime.workers import Workers, split

_ROUNDING = 1e-14  # what subtracting a term may leave of a true 0
_PAIRS_IN_CACHE = 2**16
_DIFFS_PER_TASK = 2**27


def as_features_join(search: Search, workers: Workers) -> np.ndarray:
    """Row s holds the predictions of the first s + 1 features, under the metric's weights."""
    metric = search.metric
    if _is_compiled(search, workers):
        from nearhit._relief.kernels import subsets

        fixed = (_columns(search), metric.weights, metric.p, (TIE, _ROUNDING), _known(search))
        return _map_kernel(lambda rows: subsets.as_features_join(*fixed, rows), search, workers)
    plain = _Plain(search)

    def walk(rows: np.ndarray) -> np.ndarray:
        totals = plain.start(rows)
        return np.array([plain.predict(np.add(totals, t, out=totals)) for t in plain.terms(rows)])

    return plain.map(walk, workers)


def as_each_leaves(search: Search, workers: Workers) -> np.ndarray:
    """Row f holds the predictions of all features but f. The metric's weights must all be 1."""
    if _is_compiled(search, workers):
        from nearhit._relief.kernels import subsets

        fixed = (_columns(search), search.metric.p, (TIE, _ROUNDING), _known(search))
        return _map_kernel(lambda rows: subsets.as_each_leaves(*fixed, rows), search, workers)
    plain = _Plain(search)

    def walk(rows: np.ndarray) -> np.ndarray:
        totals = sum(plain.terms(rows), plain.start(rows))
        return np.array([plain.predict(np.abs(totals - term)) for term in plain.terms(rows)])

    return plain.map(walk, workers)


def _is_compiled(search: Search, workers: Workers) -> bool:
    passes = 6  # that NumPy makes over each feature's terms
    n_pairs = float(len(search.query_rows)) * len(search.outcomes)
    return kernels_pay(search.metric, workers, passes * n_pairs)


def _known(search: Search) -> tuple[np.ndarray, int]:
    return search.outcomes.astype(np.float64), search.n_classes


def _map_kernel(
    function: Callable[[np.ndarray], np.ndarray], search: Search, workers: Workers
) -> np.ndarray:
    most = _DIFFS_PER_TASK / (len(search.outcomes) * search.metric.table.n_features)
    return np.hstack(list(workers.map(function, split(search.query_rows, most))))


def _columns(search: Search) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    metric, table = replace(search.metric), search.table  # a copy, whose cache the model won't keep
    values, to_missing = np.zeros((2, table.n_features, table.n_rows))
    dead = np.zeros(table.n_features)
    values[table.numeric] = ((table.numbers - table.low) * metric.slope).T
    values[table.nominal] = np.where(table.codes < 0, np.nan, table.codes).T
    dead[table.numeric] = metric.dead
    if (missing_diffs := metric.missing_diffs) is not None:
        # Every missing value draws from the whole training column, so any donor's diffs will do.
        slots = missing_diffs.slots(
            np.arange(len(missing_diffs.features))[:, None], np.arange(table.n_rows)
        )
        to_missing[missing_diffs.features] = missing_diffs.diffs[0, slots] * (
            1 + missing_diffs.is_missing[slots]
        )
    return values, to_missing, dead


class _Plain:
    """The same in NumPy, for small tables, any power, and users' own diffs."""

    def __init__(self, search: Search) -> None:
        self.search, self.layout = search, Layout(search.groups)
        metric, one = search.metric, np.ones(1)
        self.backends = [
            NumpyBackend(
                Job(
                    replace(metric.select(np.array([f])), weights=one, p=1.0),
                    self.layout,
                    Workers(),
                )
            )
            for f in range(metric.table.n_features)
        ]

    def map(self, walk: Callable[[np.ndarray], np.ndarray], workers: Workers) -> np.ndarray:
        blocks = split(self.search.query_rows, _PAIRS_IN_CACHE / len(self.search.outcomes))
        return np.hstack(list(workers.map(walk, blocks)))

    def start(self, rows: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(rows), len(self.search.outcomes)))
        totals[self.layout.own_cells(rows)] = np.inf
        return totals

    def terms(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        metric = self.search.metric
        for backend, weight in zip(self.backends, metric.weights, strict=True):
            yield weight * backend.distances(rows) ** metric.p

    def predict(self, totals: np.ndarray) -> np.ndarray:
        p, n_classes = self.search.metric.p, self.search.n_classes
        least = totals.min(axis=1, keepdims=True) ** (1 / p)
        rows, nearest = np.nonzero(totals <= (least + TIE * np.maximum(least, 1)) ** p + _ROUNDING)
        theirs = self.search.outcomes[nearest]
        if not n_classes:
            return np.bincount(rows, theirs) / np.bincount(rows)
        votes = np.bincount(rows * n_classes + theirs, minlength=len(totals) * n_classes)
        return votes.reshape(-1, n_classes).argmax(axis=1)
