"""A table that fits a worker. Each builds the engine once, and takes blocks of query rows."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import methodcaller
from typing import Any, cast

import numpy as np

from nearhit._cluster.queries import Query
from nearhit._cluster.shared import Shared
from nearhit._core.backend import Engine
from nearhit._core.metric import Metric
from nearhit._core.workers import Workers, in_blocks, split
from nearhit._scoring.identical_rows import run_on_counts
from nearhit._scoring.rules.rule import Rule, Sums
from nearhit._scoring.running import (
    Estimate,
    add_up,
    block_sums,
    estimate_from,
    halfway_to,
    sample_sums,
)

_FEWEST_TASKS = 64  # the same for all small clusters, whose sums then add in the same order
_TASKS_PER_THREAD = 8
_FEWEST_ROWS = 32
_DIFFS_PER_TASK = 2**38
_DIFFS_PER_TIMED_TASK = 2**29


@dataclass(frozen=True)
class Whole:
    """`problem` is opaque but for its `metric`, and its methods `select` and `reweighted`."""

    problem: Shared

    def select(self, features: np.ndarray) -> "Whole":
        return Whole(self.problem.then(methodcaller("select", features)))

    def reweighted(self, weights: np.ndarray) -> "Whole":
        return Whole(self.problem.then(methodcaller("reweighted", weights)))

    def estimate(self, metric: Metric, query: Query, workers: Workers) -> Estimate:
        rule, rows = query.rule, query.query_rows
        if query.rows is None:
            counting = self.problem.then(lambda problem: (problem.metric, rule))
            if estimate := counting.submit(_count_twins).result():
                workers.say("counts in place of identical rows, in one worker")
                return estimate
        engine = self.problem.then(partial(_Resident, rule.groups, len(rows)))
        spread = _Spread(engine, metric, workers, query.is_timed)
        rule.calibrate(cast(Engine, spread), halfway_to(query.deadline))
        job = engine.then(lambda built: (built, rule, query.with_errors))
        parts = spread.map(job, _score_rows, rows)
        return estimate_from(rule, parts, query.population, query.deadline)

    def map(self, build: Callable[[Any], Any], items: Any) -> Iterator[Any]:
        """Each worker builds a function from the problem, and applies it to some of the items."""
        batches = split(items, len(items) / _n_tasks(self.problem))
        return chain.from_iterable(self.problem.then(build).spread(_apply_to_each, batches))


@dataclass(frozen=True)
class _Spread:
    """Stands in for the engine while a rule calibrates itself."""

    engine: Shared
    metric: Metric
    workers: Workers
    is_timed: bool

    def map_distances(
        self, reduce: Callable[[Any], Any], rows: np.ndarray | None = None
    ) -> Iterator[Any]:
        rows = np.arange(self.metric.table.n_rows) if rows is None else rows
        job = self.engine.then(lambda built: (built, reduce))
        return chain.from_iterable(self.map(job, _scan_rows, rows))

    def map(self, job: Shared, function: Callable[..., Any], rows: np.ndarray) -> Iterator[Any]:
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


class _Resident(Engine):
    """Serves many tasks of one scoring, with the tree or the screen that the first one built."""

    def __init__(self, groups: np.ndarray, n_queries: int, problem: Any) -> None:
        super().__init__(problem.metric, groups, Workers(), n_queries)
        self._n_queries, self._lock = n_queries, threading.Lock()
        self._kept: dict[str, Any] = {}

    def _tree(self, k: int, n_queries: int | None) -> Any:
        return self._once("tree", partial(super()._tree, k, self._n_queries))

    def _screen(self, k: int) -> Any:
        return self._once("screen", partial(super()._screen, k))

    def _once(self, name: str, build: Callable[[], Any]) -> Any:
        with self._lock:
            if name not in self._kept:
                self._kept[name] = build()
        return self._kept[name]


def _count_twins(job: tuple[Metric, Rule]) -> Estimate | None:
    """What is left of a table of many identical rows is too little to spread."""
    return run_on_counts(*job, Workers())


def _scan_rows(job: tuple[Engine, Callable[[Any], Any]], rows: np.ndarray) -> list[Any]:
    engine, reduce = job
    return list(engine.map_distances(reduce, rows))


def _score_rows(job: tuple[Engine, Rule, bool], rows: np.ndarray) -> tuple[Sums, Any]:
    engine, rule, with_errors = job

    def reduce(block: Any) -> tuple[Sums, Any]:
        if with_errors:
            return sample_sums(engine, rule, block)
        return block_sums(engine, rule, block), 0

    return add_up(rule.search(engine, reduce, rows))


def _apply_to_each(function: Callable[[Any], Any], items: Any) -> list[Any]:
    return [function(item) for item in items]
