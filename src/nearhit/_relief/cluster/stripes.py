"""The k nearest of all rows of a whole table, with each pair computed by one worker, once."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from distributed import Future

from nearhit._data.table import Table
from nearhit._relief.backends.screens import stripes as steps
from nearhit._relief.backends.screens.lists import PartialLists, RowBlock
from nearhit._relief.backends.screens.search import ROW_BLOCK_EDGE
from nearhit._relief.backends.screens.stripes import Scale, scale_of
from nearhit._relief.backends.screens.terms import round_up
from nearhit._relief.core.backend import Backend
from nearhit._relief.scoring.rules.rule import NearestRule
from nearhit._relief.scoring.running import Part, add_up, block_sums
from nearhit._runtime.shared import Shared
from nearhit._runtime.workers import Workers, split

Job = tuple[Backend, Any, NearestRule, bool]  # second, the backend's search for the rule
Crossed = dict[RowBlock, PartialLists] | None  # None from a worker with another scale

_DIFFS_PER_TASK = 2**38
_PAIRS_PER_THREAD = 4  # of stripes


def in_stripes(
    job: Shared, table: Table, rule: NearestRule, workers: Workers
) -> Iterator[Part] | None:
    """None if the search keeps no lists, or the cluster has no room for the partial ones."""
    n_rows, cluster = table.n_rows, job.cluster
    # Every further stripe gives each row one more partial list to fill, send and merge.
    n_stripes = math.isqrt(2 * _PAIRS_PER_THREAD * max(cluster.n_threads, 2))
    height = min(n_rows / n_stripes, (_DIFFS_PER_TASK / (table.n_features + 32)) ** 0.5)
    step = round_up(math.ceil(height), ROW_BLOCK_EDGE)
    stripes = [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
    n_groups = int(rule.groups.max()) + 1
    n_bytes = 8 * n_rows * ((len(stripes) + n_groups) * (rule.k + 2) + len(stripes) * n_groups)
    if 4 * n_bytes > cluster.capacity * cluster.n_workers:
        return None
    if (scale := job.submit(_scale).result()) is None:
        return None
    return _run(job, scale, stripes, workers)


def _run(job: Shared, scale: Scale, stripes: list[RowBlock], workers: Workers) -> Iterator[Part]:
    # A stripe with itself is half the work, so those even out the end.
    cluster, pairs = job.cluster, [*combinations(stripes, 2), *zip(stripes, stripes, strict=True)]
    guesses = cluster.place(partial(job.submit, _guess, scale), stripes)
    limits = dict(zip(stripes, guesses, strict=True))

    def cross(pair: tuple[RowBlock, ...], **place: object) -> Future:
        return job.submit(_cross, scale, pair, *(limits[stripe] for stripe in pair), **place)

    crossed: dict[RowBlock, list[Future]] = {stripe: [] for stripe in stripes}
    with workers.stage("searching", len(pairs)) as advance:
        for pair, future in zip(pairs, cluster.place(cross, pairs), strict=True):
            advance(1)
            for stripe in set(pair):
                crossed[stripe].append(future)

    def finish(task: tuple[RowBlock, range], **place: object) -> Future:
        return job.submit(_finish, scale, *task, *crossed[task[0]], **place)

    most = stripes[0][1] / math.ceil(cluster.n_threads / len(stripes))
    tasks = [(stripe, some) for stripe in stripes for some in split(range(*stripe), most)]
    with workers.stage("scoring", len(tasks)) as advance:
        for part in cluster.spread(finish, tasks):
            advance(1)
            yield part


def _scale(job: Job) -> Scale | None:
    return scale_of(job[1])


def _guess(job: Job, scale: Scale, stripe: RowBlock) -> np.ndarray | None:
    return steps.guess(job[1], stripe) if _scale(job) == scale else None


def _cross(job: Job, scale: Scale, pair: tuple[RowBlock, ...], *limits: Any) -> Crossed:
    if _scale(job) != scale or any(each is None for each in limits):
        return None
    return steps.cross(job[1], dict(zip(pair, limits, strict=True)))


def _finish(job: Job, scale: Scale, stripe: RowBlock, positions: range, *crossed: Crossed) -> Part:
    """Workers may choose differently, by their memory or processor. The rows are then scanned."""
    backend, search, rule, _ = job
    reduce = partial(block_sums, backend.sums, rule)
    parts = [each[stripe] for each in crossed if each is not None]
    if _scale(job) == scale and len(parts) == len(crossed):
        found = steps.finish(search, reduce, stripe, parts, positions)
    else:
        found = search(reduce, backend.layout.order[positions.start : positions.stop])
    return add_up((sums, 0) for sums in found)
