"""Predict from the nearest training rows, under the distance of a fitted model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from nearhit._core.backend import Engine
from nearhit._core.blocks import Need, Neighbors
from nearhit._core.metric import Metric
from nearhit._core.workers import Workers
from nearhit._data.new_rows import stack
from nearhit._data.table import Table, read_only
from nearhit._learners.base import DECIMALS
from nearhit._scoring.rules.neighbor_weights import NeighborWeights

T = TypeVar("T")


def distance_weights(scores: np.ndarray) -> np.ndarray:
    """Negative scores count as 0. If none is positive, all features count alike."""
    return np.maximum(scores, 0) if (scores > 0).any() else np.ones(len(scores))


def for_prediction(metric: Metric, weights: np.ndarray, p: float) -> Metric:
    """The scorer's diffs on a copy of the rows, with every missing value drawn from the whole column."""
    table = metric.table
    numbers, codes = read_only(table.numbers.copy()), read_only(table.codes.copy())
    table = replace(table, numbers=numbers, codes=codes)
    return replace(metric, table=table, weights=weights, p=p, labels=np.zeros_like(metric.labels))


@dataclass(frozen=True)
class Search:
    """The rows `query_rows` look among the first `len(outcomes)` rows of a metric, but themselves.

    `outcomes` are indices of `n_classes` classes, or numbers if there are none.
    """

    metric: Metric
    query_rows: np.ndarray
    outcomes: np.ndarray
    n_classes: int

    @classmethod
    def within(cls, metric: Metric, outcomes: np.ndarray, n_classes: int) -> "Search":
        """Leave one out: each training row asks among the others."""
        return cls(replace(metric), np.arange(len(outcomes)), outcomes, n_classes)

    @classmethod
    def of_new(cls, metric: Metric, new: Table, outcomes: np.ndarray, n_classes: int) -> "Search":
        table = stack(metric.table, _unseen_as_missing(metric, new))
        labels = np.repeat([0, -1], [len(outcomes), new.n_rows])
        query_rows = np.arange(len(outcomes), table.n_rows)
        return cls(replace(metric, table=table, labels=labels), query_rows, outcomes, n_classes)

    @property
    def groups(self) -> np.ndarray:
        return np.where(np.arange(self.metric.table.n_rows) < len(self.outcomes), 0, -1)

    def select(self, features: np.ndarray, weights: np.ndarray) -> "Search":
        return replace(self, metric=replace(self.metric.select(features), weights=weights))

    def map(
        self, reduce: Callable[[Neighbors], T], k: int, need: Need, workers: Workers
    ) -> Iterator[T]:
        engine = Engine(self.metric, self.groups, workers, len(self.query_rows))
        return engine.map_nearest(reduce, k, need, self.query_rows)

    def means(self, k: int, workers: Workers) -> np.ndarray:
        """For each query row, the classes' shares of its k nearest, or their mean number."""
        width = max(self.n_classes, 1)

        def reduce(found: Neighbors) -> np.ndarray:
            weights, theirs = NeighborWeights(k).weights(found), self.outcomes[found.members]
            if not self.n_classes:
                return np.bincount(found.lists, weights * theirs, len(found.rows))[:, None]
            votes = np.bincount(found.lists * width + theirs, weights, len(found.rows) * width)
            return np.round(votes.reshape(-1, width), DECIMALS)

        return np.vstack([np.zeros((0, width)), *self.map(reduce, k, "members", workers)])

    def predictions(self, k: int, workers: Workers) -> np.ndarray:
        means = self.means(k, workers)
        return means.argmax(axis=1) if self.n_classes else means[:, 0]


def _unseen_as_missing(metric: Metric, new: Table) -> Table:
    """A user's own diff is asked only about the categories of training."""
    table = metric.table
    columns = table.place[[feature for feature in metric.functions if table.is_nominal[feature]]]
    if not len(columns):
        return new
    codes, n_codes, missing = new.codes.copy(), new.n_codes.copy(), new.missing.copy()
    n_codes[columns] = table.n_codes[columns]
    codes[codes >= n_codes] = -1
    missing[table.nominal] = (codes < 0).sum(axis=0)
    return replace(new, codes=read_only(codes), n_codes=n_codes, missing=missing)
