"""Predict from the nearest training rows, under the distance of a fitted model."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from nearhit._data.new_rows import stack
from nearhit._data.table import Table
from nearhit._relief.backends.choice import choose
from nearhit._relief.core.backend import Backend
from nearhit._relief.core.blocks import Need, Neighbors
from nearhit._relief.core.metric import Metric
from nearhit._relief.scoring.contrast import DECIMALS
from nearhit._relief.scoring.problem import Problem
from nearhit._relief.scoring.rules.neighbor_weights import NeighborWeights
from nearhit._relief.scoring.running import SumDiffs
from nearhit._runtime.workers import Workers

T = TypeVar("T")


def distance_weights(scores: np.ndarray) -> np.ndarray:
    """Negative scores count as 0. If none is positive, all features count alike."""
    return np.maximum(scores, 0) if (scores > 0).any() else np.ones(len(scores))


class Vote(NamedTuple):
    """Each of the k nearest counts in proportion to exp(-distance / bandwidth)."""

    k: int
    bandwidth: float = math.inf

    def voters(self, found: Neighbors) -> tuple[Neighbors, np.ndarray]:
        """The k nearest and those that tie with them, and their shares before distance counts."""
        shares = NeighborWeights(self.k).weights(found)
        kept = shares > 0
        starts = np.append(0, np.cumsum(kept))[found.starts]
        near = Neighbors(found.rows, 1, starts, found.members[kept], found.distances[kept])
        return near, shares[kept]

    def fade(self, near: Neighbors, shares: np.ndarray) -> np.ndarray:
        if self.bandwidth == math.inf:
            return shares
        beyond_nearest = near.distances - near.by_entry(near.at_rank(0))
        shares = shares * np.exp(-beyond_nearest / self.bandwidth)
        return shares / near.by_entry(np.bincount(near.lists, shares, len(near.rows)))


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
            weights=problem.adjustments.counted_once(weights),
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

    def reweighted(self, weights: np.ndarray) -> "Search":
        return replace(self, metric=replace(self.metric, weights=weights))

    def rows_by_value(self) -> np.ndarray:
        """An order of the training rows that does not depend on the one they were given in."""
        table = self.table.select(np.flatnonzero(self.weights > 0))
        return np.lexsort([*table.numbers.T, *table.codes.T, self.outcomes])

    def map(
        self, reduce: Callable[[Neighbors], T], k: int, need: Need, workers: Workers
    ) -> Iterator[T]:
        return self._backend(workers).nearest(k, need)(reduce, self.query_rows)

    def map_with_sums(
        self, reduce: Callable[[Neighbors, SumDiffs], T], k: int, workers: Workers
    ) -> Iterator[T]:
        """`reduce` also gets a function from weighted pairs to their diffs."""
        backend = self._backend(workers)
        search = backend.nearest(k, "distances")
        return search(lambda found: reduce(found, backend.sums), self.query_rows)

    def tally(self, near: Neighbors, shares: np.ndarray) -> np.ndarray:
        """For each list, the classes' shares, or the mean number."""
        theirs, width = self.outcomes[near.members], self.n_classes
        if not width:
            return np.bincount(near.lists, shares * theirs, len(near.rows))[:, None]
        votes = np.bincount(near.lists * width + theirs, shares, len(near.rows) * width)
        return np.round(votes.reshape(-1, width), DECIMALS)

    def means(self, vote: Vote, workers: Workers) -> np.ndarray:
        """The tally of each query row's neighbours."""

        def reduce(found: Neighbors) -> np.ndarray:
            near, shares = vote.voters(found)
            return self.tally(near, vote.fade(near, shares))

        need: Need = "members" if vote.bandwidth == math.inf else "distances"
        none = np.zeros((0, max(self.n_classes, 1)))
        return np.vstack([none, *self.map(reduce, vote.k, need, workers)])

    def predictions(self, vote: Vote, workers: Workers) -> np.ndarray:
        means = self.means(vote, workers)
        return means.argmax(axis=1) if self.n_classes else means[:, 0]

    def _backend(self, workers: Workers) -> Backend:
        # A copy of the metric, so that what it caches stays out of the fitted model.
        return choose(replace(self.metric), self.groups, workers, len(self.query_rows))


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
