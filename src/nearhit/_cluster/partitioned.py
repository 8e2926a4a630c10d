"""A table that fits no worker. Blocks of query rows visit its parts, which stay where they are."""

import math
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from nearhit._cluster import columns, missing, tasks
from nearhit._cluster.cluster import Cluster, fold
from nearhit._cluster.queries import Query
from nearhit._cluster.rows import Parts, Rows
from nearhit._cluster.shared import Parcel, Shared
from nearhit._cluster.sources import Blocks, require_capacity
from nearhit._core.metric import Metric, is_steep_ramp
from nearhit._core.workers import Workers
from nearhit._data.table import Table
from nearhit._scoring.rules.best_k import BestK
from nearhit._scoring.rules.rule import NearestRule, Rule, Sums
from nearhit._scoring.running import Estimate, estimate_from
from nearhit._utils.memory import TooLargeError

_COPIES_OF_A_PART = 10  # itself, a block, both joined, packed, and what is on its way
_LARGEST_PART = 2**27
_BYTES_PER_ROW = 200  # of a layout and its groups, labels and order
_BYTES_PER_TARGET = 64
_BYTES_PER_ENTRY = 400  # while candidate lists merge and are weighed
_MOST_ENTRIES = 2**21
_FEWEST_ENTRIES = 2**12
_ROWS_PER_TIMED_BLOCK = 256


def too_large(what: str, size: str) -> TooLargeError:
    return TooLargeError(
        f"{what} needs the whole table in one worker, but {size}. Give the workers more memory, "
        "take a sample of the rows, or use Relief, ReliefF, RReliefF or ContextualMerit with "
        "their own diffs and a number of neighbours."
    )


def encode(cluster: Cluster, blocks: Blocks, categorical_features: Any) -> tuple[Table, Parts]:
    """The table's columns with no rows, and its rows."""
    surveys = [cluster.submit(_survey, each, categorical_features) for each in blocks.futures]
    marks = [cluster.submit(getitem, each, 1) for each in surveys]
    surveys = [cluster.submit(getitem, each, 0) for each in surveys]
    common = fold(partial(cluster.submit, columns.merge), surveys)
    table, marks = common.result().as_table(), cluster.client.gather(marks)
    futures = [
        cluster.submit(_conform, each, categorical_features, common, mark)
        for each, mark in zip(blocks.futures, marks, strict=True)
    ]
    return table, Parts(cluster, futures, np.cumsum([0, *(n_rows for n_rows, _ in marks)]))


def _mark(table: Table) -> tuple[int, int]:
    return table.n_rows, zlib.crc32(table.codes.data, zlib.crc32(table.numbers.data))


def _survey(block: Any, categorical_features: Any) -> tuple[columns.Columns, tuple[int, int]]:
    table = columns.encode_block(block, categorical_features)
    return columns.survey(table), _mark(table)


def _conform(block: Any, categorical_features: Any, common: columns.Columns, mark: Any) -> Rows:
    table = columns.encode_block(block, categorical_features)
    if _mark(table) != tuple(mark):
        raise ValueError(
            "A partition of X was lost with its worker, and came back with other rows or in "
            "another order, so it no longer matches y. Save X to files first, and read those."
        )
    return Rows.of(columns.conform(common, table))


def upload(cluster: Cluster, metric: Metric) -> tuple[Metric, Parts]:
    """A metric of the client's with no cells left in it, and its rows."""
    table = metric.table
    edges = _edges(cluster, metric)
    rows = (slice(*edges[part : part + 2]) for part in range(len(edges) - 1))
    cells = (replace(table, numbers=table.numbers[r], codes=table.codes[r]) for r in rows)
    futures = [Parcel(Rows.of(each)).send(cluster, Parcel.open) for each in cells]
    empty = replace(table, numbers=table.numbers[:0].copy(), codes=table.codes[:0].copy())
    return replace(metric, table=empty), Parts(cluster, futures, edges)


def _edges(cluster: Cluster, metric: Metric) -> np.ndarray:
    """Parts of equal size, as large as a task can hold."""
    table, n_rows = metric.table, len(metric.labels)
    job = f"The target of {n_rows:,} rows, which every worker holds,"
    require_capacity(cluster, n_rows * _BYTES_PER_TARGET, job, "Give fewer rows")
    row = _BYTES_PER_ROW + sum(b.shape[1] * b.itemsize for b in (table.numbers, table.codes))
    row += 2 * missing.bytes_per_row(metric)
    job = f"Comparing two rows of {table.n_features:,} features"
    require_capacity(cluster, 2 * row * _COPIES_OF_A_PART, job, "Give fewer features")
    size = max(2, min(cluster.task_capacity / _COPIES_OF_A_PART, _LARGEST_PART) // row)
    count = math.ceil(n_rows / size)
    return np.arange(count + 1) * n_rows // count


@dataclass(frozen=True)
class Partitioned:
    """`table` has the columns of `parts` and no rows."""

    table: Table
    parts: Parts

    @classmethod
    def of(cls, metric: Metric, parts: Parts) -> "Partitioned":
        return cls(metric.table, parts.recut(_edges(parts.cluster, metric)))

    def select(self, features: np.ndarray) -> "Partitioned":
        parts = self.parts.select(self.table, features)
        return Partitioned(self.table.select(features), parts)

    def reweighted(self, weights: np.ndarray) -> "Partitioned":
        return self

    def estimate(self, metric: Metric, query: Query, workers: Workers) -> Estimate:
        rule, cluster = query.rule, self.parts.cluster
        assert isinstance(rule, NearestRule)
        shared = Shared.send(cluster, Parcel(metric))
        tables, parts = missing.tabulate(metric, shared, self.parts)
        most = np.clip(cluster.task_capacity / _BYTES_PER_ENTRY, _FEWEST_ENTRIES, _MOST_ENTRIES)
        plan = partial(
            tasks.Plan,
            rule=rule,
            missing=tables,
            n_groups=int(rule.groups.max()) + 1,
            smallest_part=int(np.diff(parts.edges).min()),
            most_entries=int(most),
            with_errors=query.with_errors,
        )
        one_pass = _Pass(plan(metric), shared.then(plan), parts)
        sums = one_pass.map(query.query_rows, one_pass.block_size(query.is_timed), workers)
        return estimate_from(rule, sums, query.population, query.deadline)


def check_rule(method: str, rule: Rule, size: str) -> None:
    if not isinstance(rule, NearestRule):
        raise too_large("n_neighbors='best'" if isinstance(rule, BestK) else method, size)


def check_diffs(metric: Metric, size: str) -> None:
    for feature, function in metric.functions.items():
        if not is_steep_ramp(function):
            raise too_large("Your own diff", size)
        if metric.table.missing[feature]:
            what = f"So narrow a ramp on {metric.table.label(feature)}, which has missing values,"
            raise too_large(what, size)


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

    def map(self, rows: np.ndarray, size: int, workers: Workers) -> Iterator[tuple[Sums, Any]]:
        """Sums in the order of `rows`. Only enough blocks to keep all threads busy are about."""
        n_about = 1 + math.ceil(2 * self.parts.cluster.n_threads / len(self.parts.futures))
        pending: deque[tuple[np.ndarray, Any, Any]] = deque()
        done = sent = 0
        with workers.stage("meeting", len(rows)) as advance:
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

    def _visit(self, rows: np.ndarray, k: int) -> tuple[Any, Any]:
        cluster, submit = self.parts.cluster, self.shared.submit
        block = cluster.submit(tasks.Block, rows, self.parts.take(np.unique(rows)), k)
        stops = list(zip(self.parts.edges[:-1].tolist(), self.parts.futures, strict=True))
        lists = [submit(tasks.find_candidates, block, *stop) for stop in stops]
        merged = fold(partial(submit, tasks.merge, k), lists)
        shares = [submit(tasks.add_diffs, block, merged, *stop) for stop in stops]
        total = fold(partial(cluster.submit, tasks.add_shares), shares)
        return submit(tasks.conclude, len(rows), total), submit(tasks.has_long_chain, merged)
