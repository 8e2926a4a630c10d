"""A table that fits no worker. Blocks of query rows visit its parts, which stay where they are."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

import numpy as np
from distributed import Future

from nearhit._data.table import Table
from nearhit._relief.cluster import missing, tasks
from nearhit._relief.cluster.rows import Parts
from nearhit._relief.core.metric import Metric
from nearhit._relief.scoring.problem import Problem
from nearhit._relief.scoring.rules.best_k import BestK
from nearhit._relief.scoring.rules.rule import NearestRule
from nearhit._relief.scoring.running import Estimate, Part, Query, estimate_from
from nearhit._runtime.cluster import fold
from nearhit._runtime.memory import TooLargeError
from nearhit._runtime.shared import Parcel, Shared
from nearhit._runtime.workers import Workers
from nearhit._utils.messages import Message, Option

_BYTES_PER_ENTRY = 400  # while candidate lists merge and are weighed
_MOST_ENTRIES = 2**21
_FEWEST_ENTRIES = 2**12
_ROWS_PER_TIMED_BLOCK = 256


def _too_large(what: str | Option, size: str) -> TooLargeError:
    fault = (
        f" needs the whole table in one worker, but {size}. Give the workers more memory, "
        "take a sample of the rows, or use Relief, ReliefF, RReliefF or ContextualMerit with "
        "their own diffs and a number of neighbours."
    )
    return TooLargeError(Message(what, fault))


@dataclass(frozen=True)
class Partitioned:
    """`table` has the columns of `parts` and no rows."""

    table: Table
    parts: Parts

    def select(self, features: np.ndarray) -> "Partitioned":
        parts = self.parts.select(self.table, features)
        return Partitioned(self.table.select(features), parts)

    def changed(self, change: object) -> "Partitioned":
        """Weights and the target come with each estimate."""
        return self

    def map(self, build: object, items: object) -> NoReturn:
        raise AssertionError("`check` refuses whatever needs the whole table.")

    def estimate(self, metric: Metric, query: Query, workers: Workers) -> Estimate:
        rule, cluster = query.rule, self.parts.cluster
        assert isinstance(rule, NearestRule)
        shared = Shared.send(cluster, Parcel(metric))
        tables, parts = missing.tabulate(metric, shared, self.parts)
        most = np.clip(cluster.task_capacity / _BYTES_PER_ENTRY, _FEWEST_ENTRIES, _MOST_ENTRIES)
        plan = partial(
            tasks.Plan,
            rule=rule,
            missing_diffs=tables,
            n_groups=int(rule.groups.max()) + 1,
            smallest_part=int(np.diff(parts.edges).min()),
            most_entries=int(most),
            with_errors=query.with_errors,
            workers=workers.serial(),
        )
        one_pass = _Pass(plan(metric), shared.then(plan), parts)
        sums = one_pass.map(query.all_rows, one_pass.block_size(query.is_timed), workers)
        return estimate_from(rule, sums, query.population, query.deadline)


def check(problem: Problem, needs_whole: str | None, size: str) -> None:
    """Refuse by name what can't work on parts."""
    rule, metric = problem.rule, problem.metric
    if needs_whole is not None:
        raise _too_large(needs_whole, size)
    if not isinstance(rule, NearestRule):
        best = Option("n_neighbors", "best")
        raise _too_large(best if isinstance(rule, BestK) else problem.method.name, size)
    if metric.user_diffs:
        raise _too_large("Your own diff", size)
    for feature in metric.functions:
        if metric.table.missing[feature]:
            label = metric.table.label(feature)
            raise _too_large(f"So narrow a ramp on {label}, which has missing values,", size)


@dataclass(frozen=True)
class _Pass:
    plan: tasks.Plan
    shared: Shared
    parts: Parts

    def block_size(self, is_timed: bool) -> int:
        """Smaller than a part, so that it is the block that moves."""
        plan, n_features = self.plan, self.plan.metric.table.n_features
        k = min(plan.rule.k, len(plan.rule.groups))
        size = min(plan.smallest_part // 2, plan.most_entries // (2 * plan.n_groups * (k + 2)))
        if plan.with_errors:  # a few shares of rows × slots × features are added at once
            size = min(size, 2 * plan.most_entries // n_features)
        return max(1, min(size, _ROWS_PER_TIMED_BLOCK) if is_timed else size)

    def map(self, rows: np.ndarray, size: int, workers: Workers) -> Iterator[Part]:
        """Sums in the order of `rows`. Only enough blocks to keep all threads busy are about."""
        n_about = 1 + math.ceil(2 * self.parts.cluster.n_threads / len(self.parts.futures))
        pending: deque[tuple[np.ndarray, Future, Future]] = deque()
        done = sent = 0
        with workers.stage("searching", len(rows)) as advance:
            while done < len(rows):
                while sent < len(rows) and len(pending) < n_about:
                    block = rows[sent : sent + size]
                    pending.append((block, *self._visit(block, self.plan.rule.k)))
                    sent += len(block)
                block, result, is_chained = pending.popleft()
                if is_chained.result():  # rare enough to let every row be a candidate
                    result, _ = self._visit(block, len(self.plan.rule.groups))
                if (sums := result.result()) is None:
                    pending.clear()
                    sent, size = done, max(1, len(block) // 4)
                    continue
                done += len(block)
                advance(len(block))
                yield sums

    def _visit(self, rows: np.ndarray, k: int) -> tuple[Future, Future]:
        cluster, submit = self.parts.cluster, self.shared.submit
        block = cluster.submit(tasks.Block, rows, self.parts.take(np.unique(rows)), k)
        stops = list(zip(self.parts.edges[:-1].tolist(), self.parts.futures, strict=True))
        lists = [submit(tasks.find_candidates, block, *stop) for stop in stops]
        merged = fold(partial(submit, tasks.merge, k), lists)
        shares = [submit(tasks.add_diffs, block, merged, *stop) for stop in stops]
        total = fold(partial(cluster.submit, tasks.add_shares), shares)
        return submit(tasks.conclude, len(rows), total), submit(tasks.has_long_chain, merged)
