"""Put a fit's data on the open cluster, whole or in parts. Imported only when there is one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nearhit._cluster import missing, partitioned, sources
from nearhit._cluster.cluster import Cluster, open_cluster
from nearhit._cluster.partitioned import Partitioned
from nearhit._cluster.shared import Parcel, Shared
from nearhit._cluster.whole import Whole
from nearhit._core.workers import Workers
from nearhit._data.table import Table
from nearhit._data.target import infer_task, prepare_target
from nearhit._utils.lazy import is_dask
from nearhit._utils.memory import TooLargeError, free_bytes

if TYPE_CHECKING:
    from nearhit._estimators.scorer import Problem, ScoringSelector

_COPIES_OF_A_TABLE = 4  # in transit, at rest, packed for the screen, and as panels


@contextmanager
def pose_on_cluster(
    estimator: "ScoringSelector", X: Any, y: Any
) -> Iterator[tuple["Problem", Workers]]:
    options = estimator._chain("classification")[-1]
    if options._device() == "cuda":
        raise ValueError(
            "device='cuda' takes no Dask collection: a cluster's workers use their CPUs. "
            "Leave device out, or call .compute() if the data fits here."
        )
    asked_by = "A Dask collection" if is_dask(X) or is_dask(y) else "device='dask'"
    with open_cluster(asked_by) as cluster:
        problem = _place(cluster, estimator, *sources.read(cluster, X, y))
        way = "the table goes whole to each, and blocks of work are spread"
        if isinstance(problem.place, Partitioned):
            way = f"the table lies in {len(problem.place.parts.futures)} parts that meet in pairs"
        workers = Workers(verbose=bool(options.verbose))
        workers.say(f"cluster of {cluster.n_workers} worker(s): {way}")
        yield problem, workers


def _place(cluster: Cluster, estimator: "ScoringSelector", X: Any, y: Any) -> "Problem":
    if not isinstance(blocks := X, sources.Blocks):
        return _send(cluster, estimator, estimator._prepare(X, y))
    # A table that is held whole is prepared here, so it must fit here too.
    capacity, holder = min((cluster.capacity, "worker"), (free_bytes(), "client"))
    if blocks.n_bytes * _COPIES_OF_A_TABLE <= capacity:
        return _send(cluster, estimator, estimator._prepare(blocks.gather(), y))
    scorer = estimator._chain(infer_task(y))[-1]
    target = prepare_target(y, blocks.n_rows, scorer._task())
    size = _size(blocks.n_bytes, capacity, holder)
    _check_method(estimator, target, size)
    table, parts = partitioned.encode(cluster, blocks, scorer.categorical_features)
    problem = scorer._pose(table, target)
    metric = problem.metric
    if not len(metric.labels):  # they follow the table's rows, of which there are none here
        metric = replace(metric, labels=np.zeros(blocks.n_rows, np.intp))
    partitioned.check_diffs(metric, size)
    return replace(problem, metric=metric, place=Partitioned.of(metric, parts))


def _send(cluster: Cluster, estimator: "ScoringSelector", problem: "Problem") -> "Problem":
    parcel = Parcel(problem)
    is_plain, n_bytes = type(problem.metric.table) is Table, parcel.__sizeof__()
    if is_plain:
        n_bytes += missing.bytes_per_row(problem.metric) * problem.metric.table.n_rows
    if n_bytes * _COPIES_OF_A_TABLE <= cluster.capacity:
        return replace(problem, place=Whole(Shared.send(cluster, parcel)))
    size = _size(n_bytes, cluster.capacity, "worker")
    if not is_plain:
        raise TooLargeError(
            f"A packed or sparse table goes to each worker whole, but {size}. Give the workers "
            "more memory, or score it without a cluster."
        )
    _check_method(estimator, problem.target, size)
    partitioned.check_diffs(problem.metric, size)
    metric, parts = partitioned.upload(cluster, problem.metric)
    return replace(problem, metric=metric, place=Partitioned(metric.table, parts))


def _size(n_bytes: float, capacity: float, holder: str) -> str:
    table, work = n_bytes / 1e6, n_bytes * _COPIES_OF_A_TABLE / 1e6
    return (
        f"this one of {table:,.0f} MB takes about {work:,.0f} MB to work on, and the {holder} "
        f"has {capacity / 1e6:,.0f} MB for it"
    )


def _check_method(estimator: "ScoringSelector", target: Any, size: str) -> None:
    chain = estimator._chain(target.task)
    for each in chain:
        if each._needs_whole_table:
            raise partitioned.too_large(type(each).__name__, size)
    partitioned.check_rule(type(chain[-1]).__name__, chain[-1]._rule(target), size)
