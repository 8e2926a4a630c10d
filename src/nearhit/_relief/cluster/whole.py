"""A table that fits a worker. Each builds the backend once, and takes a share of the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np

from nearhit._relief.backends.choice import choose
from nearhit._relief.cluster.stripes import in_stripes
from nearhit._relief.core.backend import Backend, BlockMap
from nearhit._relief.core.blocks import Distances, Neighbors
from nearhit._relief.core.metric import Metric
from nearhit._relief.scoring.identical_rows import run_on_counts
from nearhit._relief.scoring.idle_rows import busy_rows
from nearhit._relief.scoring.problem import Problem
from nearhit._relief.scoring.rules.rule import NearestRule, Rule
from nearhit._relief.scoring.running import (
    Estimate,
    Part,
    Query,
    add_up,
    block_sums,
    estimate_from,
    halfway_to,
    nothing_from,
    sample_sums,
)
from nearhit._runtime.shared import Shared
from nearhit._runtime.workers import Workers, in_blocks, split

T = TypeVar("T")
Item = TypeVar("Item")

_FEWEST_TASKS = 64  # the same for all small clusters, whose sums then add in the same order
_TASKS_PER_THREAD = 8
_FEWEST_ROWS = 32
_DIFFS_PER_TASK = 2**38
_DIFFS_PER_TIMED_TASK = 2**29


@dataclass(frozen=True)
class Whole:
    problem: Shared

    def select(self, features: np.ndarray) -> "Whole":
        return self.changed(methodcaller("select", features))

    def changed(self, change: Callable[[Problem], Problem]) -> "Whole":
        return Whole(self.problem.then(change))

    def estimate(self, metric: Metric, query: Query, workers: Workers) -> Estimate:
        rule, rows = query.rule, query.all_rows
        if query.rows is None:
            counting = self.problem.then(lambda problem: (problem.metric, query, problem.workers))
            if estimate := counting.submit(_count_twins).result():
                workers.say("counts in place of identical rows, in one worker")
                return estimate
        busy = busy_rows(metric, rule, workers) if query.rows is None else None
        rows = rows if busy is None else busy
        takes_all = query.rows is None and busy is None
        backend = self.problem.then(
            partial(_backend, rule.groups, None if takes_all else len(rows))
        )
        spread = _Spread(backend, metric, workers, query.is_timed)
        rule.calibrate(spread, halfway_to(query.deadline))
        job = backend.then(lambda built: (built, rule.search(built), rule, query.with_errors))
        parts = None
        if takes_all and isinstance(rule, NearestRule):
            parts = in_stripes(job, metric.table, rule, workers)
        parts = parts or spread.map(job, _score_rows, rows)
        if busy is not None:
            parts = chain(parts, [(nothing_from(metric.table.n_rows - len(busy)), 0)])
        return estimate_from(rule, parts, query.population, query.deadline)

    def map(
        self, build: Callable[[Problem], Callable[[Item], T]], items: Sequence[Item]
    ) -> Iterator[T]:
        """Each worker builds a function from the problem, and applies it to some of the items."""
        batches = split(list(items), len(items) / _n_tasks(self.problem))
        return chain.from_iterable(self.problem.then(build).spread(_apply_to_each, batches))


@dataclass(frozen=True)
class _Spread:
    """The workers' backends, as one source of distances."""

    backend: Shared
    metric: Metric
    workers: Workers
    is_timed: bool

    def map_distances(
        self, reduce: Callable[[Distances], T], rows: np.ndarray | None = None
    ) -> Iterator[T]:
        rows = np.arange(self.metric.table.n_rows) if rows is None else rows
        job = self.backend.then(lambda built: (built, reduce))
        return chain.from_iterable(self.map(job, _scan_rows, rows))

    def map(self, job: Shared, function: Callable[..., T], rows: np.ndarray) -> Iterator[T]:
        table = self.metric.table
        most = _DIFFS_PER_TIMED_TASK if self.is_timed else _DIFFS_PER_TASK
        size = min(len(rows) / _n_tasks(job), most / (table.n_rows * (table.n_features + 32)))
        size = max(1, round(size / _FEWEST_ROWS)) * _FEWEST_ROWS
        tasks = in_blocks(rows, size)
        with self.workers.stage("scanning", len(tasks)) as advance:
            for result in job.spread(function, tasks):
                advance(1)
                yield result


def _n_tasks(shared: Shared) -> int:
    return max(_FEWEST_TASKS, _TASKS_PER_THREAD * shared.cluster.n_threads)


def _backend(groups: np.ndarray, n_queries: int | None, problem: Problem) -> Backend:
    return choose(problem.metric, groups, problem.workers, n_queries)


def _count_twins(job: tuple[Metric, Query, Workers]) -> Estimate | None:
    """What is left of a table of many identical rows is too little to spread."""
    return run_on_counts(*job)


def _scan_rows(job: tuple[Backend, Callable[[Distances], T]], rows: np.ndarray) -> list[T]:
    backend, reduce = job
    return list(backend.map_distances(reduce, rows))


def _score_rows(job: tuple[Backend, BlockMap[Any], Rule, bool], rows: np.ndarray) -> Part:
    backend, search, rule, with_errors = job

    def reduce(block: Distances | Neighbors) -> Part:
        if with_errors:
            return sample_sums(backend, rule, block)
        return block_sums(backend.sums, rule, block), 0

    return add_up(search(reduce, rows))


def _apply_to_each(function: Callable[[Item], T], items: list[Item]) -> list[T]:
    return [function(item) for item in items]
