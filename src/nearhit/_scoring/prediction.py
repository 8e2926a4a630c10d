"""Predict from the nearest training rows, under the distance of a fitted model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from nearhit._backends.choice import choose
from nearhit._core.blocks import Need, Neighbors
from nearhit._core.metric import Metric
from nearhit._core.workers import Workers
from nearhit._data.new_rows import stack
from nearhit._data.table import Table
from nearhit._scoring.contrast import DECIMALS
from nearhit._scoring.problem import Problem
from nearhit._scoring.rules.neighbor_weights import NeighborWeights

T = TypeVar("T")


def distance_weights(scores: np.ndarray) -> np.ndarray:
    """Negative scores count as 0. If none is positive, all features count alike."""
    return np.maximum(scores, 0) if (scores > 0).any() else np.ones(len(scores))


@dataclass(frozen=True)
class Search:
    """The query rows look among the first `len(outcomes)` rows of a metric, but themselves.

    `outcomes` are indices of `n_classes` classes, or numbers if there are none.
    """

    metric: Metric
    query_rows: np.ndarray
    outcomes: np.ndarray
    n_classes: int

    @classmethod
    def of(cls, problem: Problem, outcomes: np.ndarray, weights: np.ndarray, p: float) -> "Search":
        """Leave one out, on a copy of the rows. Missing values draw from their whole column."""
        table, classes = problem.metric.table, problem.target.classes
        # The ramp of "auto" serves the scores. In a prediction it would blur who is near.
        scale = Metric.build(table, functions=problem.metric.functions)
        metric = replace(
            scale if problem.adjustments.is_ramp_auto else problem.metric,
            table=table.holding(table.numbers.copy(), table.codes.copy()),
            weights=problem.adjustments.in_distance(weights),
            p=p,
            labels=np.zeros(table.n_rows, np.intp),
        )
        return cls(
            metric, np.arange(table.n_rows), outcomes, 0 if classes is None else len(classes)
        )

    @property
    def table(self) -> Table:
        return self.metric.table

    @property
    def weights(self) -> np.ndarray:
        return self.metric.weights

    def take(self, rows: np.ndarray) -> "Search":
        """Leave one out, among some of the training rows."""
        metric = self.metric.take(rows)
        return Search(metric, np.arange(len(rows)), self.outcomes[rows], self.n_classes)

    def for_new(self, new: Table) -> "Search":
        """With new rows as the query rows."""
        table, n_known = stack(self.table, _unseen_as_missing(self.metric, new)), len(self.outcomes)
        metric = replace(self.metric, table=table, labels=np.repeat([0, -1], [n_known, new.n_rows]))
        return replace(self, metric=metric, query_rows=np.arange(n_known, table.n_rows))

    @property
    def groups(self) -> np.ndarray:
        return np.where(np.arange(self.metric.table.n_rows) < len(self.outcomes), 0, -1)

    def select(self, features: np.ndarray, weights: np.ndarray) -> "Search":
        return replace(self, metric=replace(self.metric.select(features), weights=weights))

    def map(
        self, reduce: Callable[[Neighbors], T], k: int, need: Need, workers: Workers
    ) -> Iterator[T]:
        # A copy of the metric, so that what it caches stays out of the fitted model.
        backend = choose(replace(self.metric), self.groups, workers, len(self.query_rows))
        return backend.nearest(k, need)(reduce, self.query_rows)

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
    return replace(new.holding(new.numbers, codes), n_codes=n_codes, missing=missing)
