"""Put a fit's data on the open cluster, whole or in parts. Imported only when there is one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from nearhit._data import dask_blocks
from nearhit._data.dense import Dense
from nearhit._data.preparing import prepare
from nearhit._data.profile import Profile, profile
from nearhit._data.table import Table
from nearhit._relief.cluster import missing, partitioned, parts
from nearhit._relief.cluster.partitioned import Partitioned
from nearhit._relief.cluster.whole import Whole
from nearhit._relief.scoring.problem import Problem
from nearhit._runtime.cluster import Cluster, open_cluster
from nearhit._runtime.memory import TooLargeError, free_bytes
from nearhit._runtime.shared import Parcel, Shared
from nearhit._utils.lazy import is_dask
from nearhit._utils.types import Categorical, Features, Labels

# From a table, its target, its number of rows and a way to profile it.
Pose = Callable[[Table, Labels, int, Callable[[], Profile]], Problem]

_COPIES_OF_A_TABLE = 4  # in transit, at rest, packed for the screen, and as panels


@contextmanager
def on_cluster(
    X: Features, y: Labels, categorical: Categorical, pose: Pose, needs_whole: str | None
) -> Iterator[Problem]:
    """`needs_whole` names a wrapper that can't work on a table in parts."""
    with open_cluster(
        "A Dask collection" if is_dask(X) or is_dask(y) else "device='dask'"
    ) as cluster:
        X, y = dask_blocks.read(cluster, X, y)
        # A table that is held whole is prepared here, so it must fit here too.
        capacity, holder = min((cluster.capacity, "worker"), (free_bytes(), "client"))
        if isinstance(X, dask_blocks.Blocks) and X.n_bytes * _COPIES_OF_A_TABLE > capacity:
            size = _size(X.n_bytes, capacity, holder)
            table, held = parts.encode(cluster, X, categorical)
            problem = pose(table, y, X.n_rows, partial(parts.profile, table, held))
            partitioned.check(problem, needs_whole, size)
            problem = _in_place(problem, held.clipped(table, problem.adjustments.bounds))
        else:
            table = prepare(X.gather() if isinstance(X, dask_blocks.Blocks) else X, categorical)
            problem = pose(table, y, table.n_rows, partial(profile, table))
            problem = _send(cluster, problem, needs_whole)
        way = "the table goes whole to each, and blocks of work are spread"
        if isinstance(problem.placement, Partitioned):
            way = f"the table lies in {len(problem.placement.parts.futures)} parts"
        problem.workers.say(f"cluster of {cluster.n_workers} worker(s): {way}")
        yield problem


def _in_place(problem: Problem, held: parts.Parts) -> Problem:
    """Rows that were read on the cluster stay there."""
    table = problem.metric.table
    adjusted = problem.adjustments.with_near_copies(table, problem.n_rows, partial(held.sum, table))
    problem = replace(problem, adjustments=adjusted).reweighted(problem.weights)
    metric = problem.metric
    if not len(metric.labels):  # they follow the table's rows, of which there are none here
        metric = replace(metric, labels=np.zeros(problem.n_rows, np.intp))
    placement = Partitioned(metric.table, held.recut(parts.edges(held.cluster, metric)))
    return replace(problem, table=metric.table, metric=metric, placement=placement)


def _send(cluster: Cluster, problem: Problem, needs_whole: str | None) -> Problem:
    table = problem.metric.table
    parcel = Parcel(replace(problem, table=table, workers=problem.workers.serial()))
    has_parts, n_bytes = isinstance(table.storage, Dense), parcel.__sizeof__()
    if has_parts:
        n_bytes += missing.bytes_per_row(problem.metric) * table.n_rows
    if n_bytes * _COPIES_OF_A_TABLE <= cluster.capacity:
        return replace(problem, placement=Whole(Shared.send(cluster, parcel)))
    size = _size(n_bytes, cluster.capacity, "worker")
    if not has_parts:
        raise TooLargeError(
            f"A packed or sparse table goes to each worker whole, but {size}. Give the workers "
            "more memory, or score it without a cluster."
        )
    partitioned.check(problem, needs_whole, size)
    metric, held = parts.upload(cluster, problem.metric)
    return replace(
        problem, table=metric.table, metric=metric, placement=Partitioned(metric.table, held)
    )


def _size(n_bytes: float, capacity: float, holder: str) -> str:
    table, work = n_bytes / 1e6, n_bytes * _COPIES_OF_A_TABLE / 1e6
    return (
        f"this one of {table:,.0f} MB takes about {work:,.0f} MB to work on, and the {holder} "
        f"has {capacity / 1e6:,.0f} MB for it"
    )
