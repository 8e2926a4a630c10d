"""Data that is prepared once, and all that the layers above may ask of it."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from nearhit._data.table import Table
from nearhit._data.target import Target
from nearhit._relief.backends.choice import choose
from nearhit._relief.core.backend import Backend
from nearhit._relief.core.blocks import Distances, Need, Neighbors, Pairs
from nearhit._relief.core.metric import Metric
from nearhit._relief.scoring.adjustments import Adjustments
from nearhit._relief.scoring.contrast import Contrast, find_contrast
from nearhit._relief.scoring.identical_rows import run_on_counts
from nearhit._relief.scoring.rules.rule import Rule
from nearhit._relief.scoring.running import Estimate, Query, run_by_row, run_query
from nearhit._runtime.workers import Workers

T = TypeVar("T")
Item = TypeVar("Item")

PAIRS_PER_ROW = 256
_DIFFS_OF_A_SHORT_FIT = 2e9


class Method(NamedTuple):
    """A Relief method with its options. `query_rows` are in random order, or None for all."""

    name: str
    rule: Callable[[Target], Rule]
    query_rows: Callable[[Target], np.ndarray | None]
    max_time: float = math.inf


class Placement(Protocol):
    """How a problem lies on a cluster. If in parts, the problem's own table has no rows."""

    def select(self, features: np.ndarray) -> "Placement": ...

    def changed(self, change: Callable[["Problem"], "Problem"]) -> "Placement": ...

    def estimate(self, metric: Metric, query: Query, workers: Workers) -> Estimate: ...

    def map(
        self, build: Callable[["Problem"], Callable[[Item], T]], items: Sequence[Item]
    ) -> Iterator[T]: ...


@dataclass(frozen=True)
class Problem:
    """A table, a target and a method. Each way of varying it gives another `Problem`.

    table      the cells as they were given; those of `metric` are clipped by the `adjustments`
    weights    each feature's in the distance, before IDs and copies are left out
    wrappers   from the innermost on: each scores the problem that has only those before it
    """

    table: Table
    metric: Metric
    target: Target
    method: Method
    adjustments: Adjustments
    weights: np.ndarray
    workers: Workers
    wrappers: tuple[Callable[["Problem"], np.ndarray], ...] = ()
    placement: Placement | None = None

    @property
    def n_rows(self) -> int:
        return len(self.target.values)

    @property
    def n_features(self) -> int:
        return self.table.n_features

    @property
    def rule(self) -> Rule:
        return self.method.rule(self.target)

    @property
    def query_rows(self) -> np.ndarray | None:
        return self.method.query_rows(self.target)

    def select(self, features: np.ndarray) -> "Problem":
        adjustments, weights = self.adjustments.select(features), self.weights[features]
        metric = self.metric.select(features).reweighted(adjustments.in_distance(weights))
        return replace(
            self._on(metric, methodcaller("select", features)),
            adjustments=adjustments,
            weights=weights,
            placement=self.placement and self.placement.select(features),
        )

    def take(self, rows: np.ndarray) -> "Problem":
        """Some rows, on the ranges of all, and without the classes that they lack."""
        take = methodcaller("take", rows)
        problem = replace(self._on(take(self.metric), take), target=take(self.target))
        return problem._placed(take)

    def reweighted(self, weights: np.ndarray) -> "Problem":
        metric = self.metric.reweighted(self.adjustments.in_distance(weights))
        problem = replace(self, metric=metric, weights=weights)
        return problem._placed(methodcaller("reweighted", weights))

    def without(self, features: np.ndarray | int) -> "Problem":
        """These features and their copies are still scored, but play no part in the distance."""
        copy_of = self.adjustments.copy_of
        return self.reweighted(self.weights * ~np.isin(copy_of, copy_of[features]))

    def with_target(self, target: Target) -> "Problem":
        """Missing values are still drawn as they were."""
        return replace(self, target=target)._placed(methodcaller("with_target", target))

    def shuffled(self, moving: np.ndarray, order: np.ndarray) -> "Problem":
        """Row i gets the target and the `moving` features of row `order[i]`."""
        shuffle, metric = methodcaller("shuffled", moving, order), self.metric
        metric = replace(metric, table=shuffle(metric.table), labels=metric.labels[order])
        target = replace(self.target, values=self.target.values[order])
        return replace(self._on(metric, shuffle), target=target, placement=None)

    def rescaled(self) -> "Problem":
        """With numbers on the ranges of the rows at hand."""
        return replace(self, metric=self.metric.rescaled())

    def unpacked(self, purpose: str | None = None) -> "Problem":
        """With every cell at hand. Given a purpose, that is refused by name if they are many."""
        unpack = methodcaller("unpacked", purpose)
        return self._on(self.metric.on(unpack(self.metric.table)), unpack)

    def quiet(self) -> "Problem":
        """For the inner steps of a job that shows its own progress."""
        return replace(self, workers=self.workers.quiet())

    def inner(self) -> "Problem":
        """Without its outermost wrapper."""
        return replace(self, wrappers=self.wrappers[:-1])

    def scores(self) -> np.ndarray:
        """Those of the outermost wrapper, or of the method. All 0 if the target is constant."""
        if np.ptp(self.target.values) == 0:
            return np.zeros(self.n_features)
        return self.wrappers[-1](self.inner()) if self.wrappers else self.estimate().scores

    def estimate(self, with_errors: bool = False) -> Estimate:
        """The method's own scores, and on request the errors that sampling the rows gives them."""
        rule, rows, seconds = self.rule, self.query_rows, self.method.max_time
        query = Query(rule, rows, time.monotonic() + seconds, with_errors and rows is not None)
        found = self._run(query, seconds)
        copy_of = self.adjustments.copy_of  # so that no rounding tells copies apart
        return Estimate(found.scores[copy_of], found.standard_errors[copy_of], found.sums)

    def row_scores(self) -> np.ndarray:
        """Each row's term, such that their mean is the score; NaN for one that is no query row."""
        rule = self.rule
        return run_by_row(self._backend(rule.groups), rule, self.query_rows)

    def pairs(
        self, rows: np.ndarray | None = None, pairs_per_row: int = PAIRS_PER_ROW
    ) -> tuple[np.ndarray, Contrast]:
        """The method's own scores, and the weighted pairs of rows behind them."""
        rule, rows = self.rule.additive(), self.query_rows if rows is None else rows
        return find_contrast(self._backend(rule.groups, rows), rule, rows, pairs_per_row)

    def neighbors(
        self,
        reduce: Callable[[Neighbors], T],
        k: int,
        need: Need = "members",
        rows: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Iterator[T]:
        """Reduce blocks of the k nearest in each group. With no groups, the target has no say."""
        return self._backend(groups, rows).nearest(k, need)(reduce, rows)

    def distances(
        self, reduce: Callable[[Distances], T], rows: np.ndarray | None = None
    ) -> Iterator[T]:
        """Reduce blocks of the distances from some rows, or from all, to all."""
        return self._backend(None, rows).map_distances(reduce, rows)

    def permuted_scores(self, pairs: Contrast, orders: np.ndarray) -> np.ndarray:
        """A lone, unpacked feature's score on some pairs, for each order of its rows."""
        # The orders become the columns of a table, whose diffs a backend sums all at once.
        metric = self.metric.select(np.zeros(len(orders), np.intp))
        table, pooled = metric.table, np.zeros(self.n_rows, np.intp)
        blocks = (
            each[orders.T, 0] if each.shape[1] else each for each in (table.numbers, table.codes)
        )
        metric = replace(metric, table=table.holding(*blocks), labels=pooled)
        backend = choose(metric, pooled, self.workers.serial(), len(pairs.first) // self.n_rows + 1)
        slots = np.zeros_like(pairs.first)
        return backend.sums(Pairs(pairs.first, pairs.second, slots, pairs.weights), 1)[0]

    def map(
        self, build: Callable[["Problem"], Callable[[Item], T]], items: Sequence[Item]
    ) -> Iterator[T]:
        """Build a function from the problem, and apply it to items in threads or on a cluster."""
        if self.placement is not None:
            return self.placement.map(build, items)
        # Threads take whole items, unless one is too long to wait for after Ctrl-C.
        threaded, serial = self.workers.quiet(), self.workers.serial()
        are_short = self.n_rows**2 * (self.n_features + 32) < _DIFFS_OF_A_SHORT_FIT
        outer, inner = (threaded, serial) if are_short else (serial, threaded)
        return outer.map(build(replace(self, workers=inner)), items)

    def _run(self, query: Query, seconds: float) -> Estimate:
        rule, rows, workers = query.rule, query.rows, self.workers
        if self.placement is not None:
            return self.placement.estimate(self.metric, query, workers)
        if estimate := run_on_counts(self.metric, query, workers):
            return estimate
        return run_query(self._backend(rule.groups, rows, seconds), query)

    def _backend(
        self, groups: np.ndarray | None, rows: np.ndarray | None = None, seconds: float = math.inf
    ) -> Backend:
        groups = np.zeros(self.n_rows, np.intp) if groups is None else groups
        return choose(
            self.metric, groups, self.workers, None if rows is None else len(rows), seconds
        )

    def _on(self, metric: Metric, change: Callable[[Table], Table]) -> "Problem":
        """With a metric whose table has been changed. Unless clipped, that is `table` too."""
        table = metric.table if self.table is self.metric.table else change(self.table)
        return replace(self, table=table, metric=metric)

    def _placed(self, change: Callable[["Problem"], "Problem"]) -> "Problem":
        return replace(self, placement=self.placement and self.placement.changed(change))
