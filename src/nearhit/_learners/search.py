"""Predict from the nearest training rows, under the distance of a fitted model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from nearhit._data.new_rows import stack
from nearhit._data.table import Table, read_only
from nearhit._engine.blocks import Need, Neighbours
from nearhit._engine.engine import Engine
from nearhit._engine.metric import Metric
from nearhit._engine.workers import Workers
from nearhit._learners.base import DECIMALS
from nearhit._rules.places import Places

T = TypeVar("T")


def distance_weights(scores: np.ndarray) -> np.ndarray:
    """Negative scores count as 0. If none is positive, all features count alike."""
    return np.maximum(scores, 0) if (scores > 0).any() else np.ones(len(scores))


def for_prediction(metric: Metric, weights: np.ndarray, p: float) -> Metric:
    """The scorer's diffs on a copy of the rows, with every gap drawn from the whole column."""
    table = metric.table
    numbers, codes = read_only(table.numbers.copy()), read_only(table.codes.copy())
    table = replace(table, numbers=numbers, codes=codes)
    return replace(metric, table=table, weights=weights, p=p, labels=np.zeros_like(metric.labels))


@dataclass(frozen=True)
class Search:
    """The rows `asking` look among the first `len(outcomes)` rows of a metric, but themselves.

    `outcomes` are indices of `n_classes` classes, or numbers if there are none.
    """

    metric: Metric
    asking: np.ndarray
    outcomes: np.ndarray
    n_classes: int

    @classmethod
    def within(cls, metric: Metric, outcomes: np.ndarray, n_classes: int) -> "Search":
        """Leave one out: each training row asks among the others."""
        return cls(replace(metric), np.arange(len(outcomes)), outcomes, n_classes)

    @classmethod
    def of_new(cls, metric: Metric, new: Table, outcomes: np.ndarray, n_classes: int) -> "Search":
        table = stack(metric.table, _unseen_as_gaps(metric, new))
        labels = np.repeat([0, -1], [len(outcomes), new.n_rows])
        asking = np.arange(len(outcomes), table.n_rows)
        return cls(replace(metric, table=table, labels=labels), asking, outcomes, n_classes)

    @property
    def groups(self) -> np.ndarray:
        return np.where(np.arange(self.metric.table.n_rows) < len(self.outcomes), 0, -1)

    def select(self, features: np.ndarray, weights: np.ndarray) -> "Search":
        return replace(self, metric=replace(self.metric.select(features), weights=weights))

    def map(
        self, reduce: Callable[[Neighbours], T], k: int, need: Need, workers: Workers
    ) -> Iterator[T]:
        engine = Engine(self.metric, self.groups, workers, len(self.asking))
        return engine.map_nearest(reduce, k, need, self.asking)

    def means(self, k: int, workers: Workers) -> np.ndarray:
        """For each asking row, the classes' shares of its k nearest, or their mean number."""
        width = max(self.n_classes, 1)

        def reduce(found: Neighbours) -> np.ndarray:
            weights, theirs = Places(k).weights(found), self.outcomes[found.members]
            if not self.n_classes:
                return np.bincount(found.lists, weights * theirs, len(found.rows))[:, None]
            votes = np.bincount(found.lists * width + theirs, weights, len(found.rows) * width)
            return np.round(votes.reshape(-1, width), DECIMALS)

        return np.vstack([np.zeros((0, width)), *self.map(reduce, k, "members", workers)])

    def predictions(self, k: int, workers: Workers) -> np.ndarray:
        means = self.means(k, workers)
        return means.argmax(axis=1) if self.n_classes else means[:, 0]


def _unseen_as_gaps(metric: Metric, new: Table) -> Table:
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
