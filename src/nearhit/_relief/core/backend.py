"""What every backend gives: neighbours, distances and sums, block by block."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from nearhit._relief.core.blocks import Distances, Layout, Need, Neighbors, Pairs, sort_with_numpy
from nearhit._relief.core.metric import Metric
from nearhit._relief.core.thresholds import Sides, Thresholds
from nearhit._runtime.workers import Workers, in_blocks

T = TypeVar("T")
Block_co = TypeVar("Block_co", covariant=True)

_PAIRS_PER_BLOCK = 2**20
_WHOLE_PANELS = 32


class BlockMap(Protocol[Block_co]):
    """Reduces the blocks of some query rows, in their order; or of all, in any order."""

    def __call__(self, reduce: Callable[[Block_co], T], rows: np.ndarray | None) -> Iterator[T]: ...


@dataclass(frozen=True)
class Job:
    """A search among the rows of one metric, which `layout` divides into groups.

    `n_queries` is how many rows will be query rows in all, or None for every row. It only helps
    to choose how to search.
    """

    metric: Metric
    layout: Layout
    workers: Workers
    n_queries: int | None = None

    @property
    def n_pairs(self) -> float:
        n_rows = len(self.layout.candidates)
        return float(n_rows) * (self.n_queries or n_rows)


class Backend(ABC):
    """One way to compute on one kind of storage. It may override `nearest` and `within`.

    Blocks never depend on the number of threads, and their results come in order.
    """

    name: str
    diffs_per_block: float
    is_compiled = True
    shares_columns = False  # among the threads, in `sums` and for chosen pairs' distances

    def __init__(self, job: Job) -> None:
        self.job, self.metric, self.layout, self.workers = job, job.metric, job.layout, job.workers
        self.table = job.metric.table

    @abstractmethod
    def distances(self, rows: np.ndarray) -> np.ndarray:
        """Float64 distances from any rows to all candidates."""

    @abstractmethod
    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        """For each slot, the weighted sum of each feature's diffs."""

    def sort(self, starts: np.ndarray, members: np.ndarray, distances: np.ndarray) -> None:
        """Sort each list by distance, in place."""
        if not self.is_compiled:
            return sort_with_numpy(starts, members, distances)
        from nearhit._relief.kernels.candidates import sort_lists  # importing Numba takes a while

        return sort_lists(starts, members, distances)

    def nearest(self, k: int, need: Need) -> BlockMap[Neighbors]:
        """A search for each group's k nearest, built once for any number of calls."""
        k = self.layout.at_most(k)
        return lambda reduce, rows: self.map_distances(lambda b: reduce(b.nearest(k)), rows)

    def within(self, thresholds: Thresholds) -> BlockMap[Sides]:
        """The same for the rows on either side of thresholds."""
        return lambda reduce, rows: self.map_distances(lambda b: reduce(thresholds.sides(b)), rows)

    def distance_block(self, rows: np.ndarray) -> Distances:
        values = self.distances(rows)
        values[self.layout.own_cells(rows)] = np.inf
        return Distances(rows, self.layout, values, self.sort)

    def map_distances(
        self, reduce: Callable[[Distances], T], rows: np.ndarray | None = None
    ) -> Iterator[T]:
        """Reduce the exact distances from `rows`, or from all candidates, to all candidates."""
        return self.map_blocks(lambda block: reduce(self.distance_block(block)), rows)

    def map_blocks(self, scan: Callable[[np.ndarray], T], rows: np.ndarray | None) -> Iterator[T]:
        size = self.block_size(is_sample=rows is not None)
        blocks = in_blocks(self.layout.candidates if rows is None else rows, size)
        return self.workers.map(scan, blocks, "scanning")

    def block_size(self, is_sample: bool) -> int:
        """Query rows to a block of distances."""
        n_rows = len(self.layout.candidates)
        diffs_per_row = n_rows * self.table.n_features
        size = int(min(_PAIRS_PER_BLOCK / n_rows, self.diffs_per_block / diffs_per_row))
        if size >= _WHOLE_PANELS:
            size -= size % _WHOLE_PANELS
        elif self.is_compiled:
            size = _WHOLE_PANELS // 2  # fewer rows would take a tile no less time
        return max(size, 1)
