"""Cut a table into parts on the workers, from Dask's blocks or from the client's memory."""

import math
import zlib
from dataclasses import replace
from functools import partial
from operator import getitem

import numpy as np
import pandas as pd

from nearhit._data import profile as profiling
from nearhit._data.dask_blocks import Blocks, require_capacity
from nearhit._data.profile import Profile
from nearhit._data.table import Table
from nearhit._relief.cluster import columns, missing
from nearhit._relief.cluster.rows import Parts, Rows, join
from nearhit._relief.core.metric import Metric
from nearhit._runtime.cluster import Cluster, fold
from nearhit._runtime.shared import Parcel
from nearhit._runtime.workers import split
from nearhit._utils.types import Categorical

_COPIES_OF_A_PART = 10  # itself, a block, both joined, packed, and what is on its way
_LARGEST_PART = 2**27
_BYTES_PER_ROW = 200  # of a layout and its groups, labels and order
_BYTES_PER_TARGET = 64  # and as many for a cell of a column that is profiled


def encode(
    cluster: Cluster, blocks: Blocks, categorical_features: Categorical
) -> tuple[Table, Parts]:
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


def _survey(
    block: np.ndarray | pd.DataFrame, categorical_features: Categorical
) -> tuple[columns.Survey, tuple[int, int]]:
    table = columns.encode_block(block, categorical_features)
    return columns.survey(table), _mark(table)


def _conform(
    block: np.ndarray | pd.DataFrame,
    categorical_features: Categorical,
    common: columns.Survey,
    mark: tuple[int, int],
) -> Rows:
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
    cuts = edges(cluster, metric)
    rows = (slice(*cuts[part : part + 2]) for part in range(len(cuts) - 1))
    cells = (table.holding(table.numbers[r], table.codes[r]) for r in rows)
    futures = [Parcel(Rows.of(each)).send(cluster, Parcel.open) for each in cells]
    empty = table.holding(table.numbers[:0].copy(), table.codes[:0].copy())
    return replace(metric, table=empty), Parts(cluster, futures, cuts)


def edges(cluster: Cluster, metric: Metric) -> np.ndarray:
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


def profile(table: Table, parts: Parts) -> Profile:
    """A worker collects a few whole columns at a time. `table` has no rows."""
    cluster, per_column = parts.cluster, int(parts.edges[-1]) * _BYTES_PER_TARGET
    require_capacity(
        cluster, per_column, f"A column of {parts.edges[-1]:,} rows", "Give fewer rows"
    )
    most = min(cluster.task_capacity / 2, _LARGEST_PART) / per_column
    found = [
        cluster.submit(_profile, table.select(some), *parts.select(table, some).futures)
        for some in split(np.arange(table.n_features), most)
    ]
    return Profile(*map(np.concatenate, zip(*cluster.client.gather(found), strict=True)))


def _profile(table: Table, *pieces: Rows) -> Profile:
    rows = join(*pieces)
    return profiling.profile(table.holding(rows.numbers, rows.codes), whole_hashes=True)
