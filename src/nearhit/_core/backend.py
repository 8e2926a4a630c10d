"""The engine's face: neighbours, distances and sums, block by block."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from nearhit._backends.choice import build_route
from nearhit._backends.screens.protocols import Backend, Estimates, ScreeningRoute
from nearhit._core.blocks import (
    Distances,
    Layout,
    Need,
    Neighbors,
    Pairs,
    find_candidates,
    tie_reach,
)
from nearhit._core.metric import Metric
from nearhit._core.workers import Workers, in_blocks

if TYPE_CHECKING:
    from nearhit._backends.cuda.backend import CudaBackend
    from nearhit._backends.kd_tree import TreeSearch

T = TypeVar("T")

_PAIRS_PER_BLOCK = 2**20
_WHOLE_PANELS = 32


class Engine:
    """Searches among the rows of one metric, which `groups` divides (by class, or all 0).

    A row of a negative group may ask, but is nobody's neighbour. How many rows will ask in all
    (`n_queries`) and for how long at most (`seconds`) only help to choose the backend. Blocks never
    depend on the number of threads, and their results come in order.
    """

    def __init__(
        self,
        metric: Metric,
        groups: np.ndarray,
        workers: Workers,
        n_queries: int | None = None,
        seconds: float = math.inf,
    ) -> None:
        self.metric, self.layout, self.workers = metric, Layout(groups), workers
        n_rows = len(self.layout.candidates)
        self.backend: Backend
        self._card: CudaBackend | None = None
        if workers.device == "cuda":
            from nearhit._backends.cuda import backend

            self.backend = self._card = backend.CudaBackend(metric, self.layout)
        else:
            n_pairs = float(n_rows) * (n_queries or n_rows)
            self.backend = build_route(metric, self.layout, n_pairs, seconds)
        workers.say(f"{self.backend.name} backend, {workers.n_threads} thread(s)")

    def map_nearest(
        self, reduce: Callable[[Neighbors], T], k: int, need: Need, rows: np.ndarray | None = None
    ) -> Iterator[T]:
        """Reduce each group's k nearest to `rows`, in their order; or to all, in any order."""
        k = min(k, int(self.layout.sizes.max()))
        if self._card is not None:
            from nearhit._backends.cuda.search import CudaSearch

            yield from map(reduce, CudaSearch(self._card, k, need).scan(rows, self.workers))
            return
        if (tree := self._tree(k, None if rows is None else len(rows))) is not None:
            self.workers.say("k-d tree in place of the flat search")
            yield from tree.map(reduce, rows, self.workers)
            return
        if (screen := self._screen(k)) is None:
            yield from self.map_distances(lambda block: reduce(self.nearest_in(block, k)), rows)
            return
        from nearhit._backends.screens.search import ScreenedSearch

        search = ScreenedSearch(cast(ScreeningRoute, self.backend), screen, k, need)
        if rows is None and search.fits_all_rows:
            yield from search.map_all(reduce, self.workers, self._block_size())
        else:
            rows = self.layout.candidates if rows is None else rows
            yield from search.map_rows(reduce, rows, self.workers, self._block_size())

    def _tree(self, k: int, n_queries: int | None) -> "TreeSearch | None":
        if self.backend.name != "compiled":
            return None
        from nearhit._backends.kd_tree import build_tree

        return build_tree(self.metric, self.layout, k, n_queries)

    def _screen(self, k: int) -> Estimates | None:
        return self.backend.screen(k, self.workers) if hasattr(self.backend, "screen") else None

    def map_distances(
        self, reduce: Callable[[Distances], T], rows: np.ndarray | None = None
    ) -> Iterator[T]:
        """Reduce the exact distances from `rows`, or from all candidates, to all candidates."""
        size = self._card.block_size(rows is not None) if self._card else self._block_size()
        blocks = in_blocks(self.layout.candidates if rows is None else rows, size)
        return self.workers.map(lambda block: reduce(self.distances(block)), blocks, "scanning")

    def distances(self, rows: np.ndarray) -> Distances:
        values = self.backend.distances(rows)
        values[self.layout.own_cells(rows)] = np.inf
        return Distances(rows, self.layout, values)

    def nearest_in(self, block: Distances, k: int) -> Neighbors:
        n_rows = len(self.layout.candidates)
        return find_candidates(
            block, k, lambda kth: kth + tie_reach(kth, n_rows), self.backend.sort
        )

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        """For each slot, the weighted sum of each feature's diffs."""
        return self.backend.sums(pairs, n_slots)

    def _block_size(self) -> int:
        n_rows = len(self.layout.candidates)
        diffs_per_row = n_rows * self.metric.table.n_features
        size = int(min(_PAIRS_PER_BLOCK / n_rows, self.backend.diffs_per_block / diffs_per_row))
        if size >= _WHOLE_PANELS:
            size -= size % _WHOLE_PANELS
        elif self.backend.name != "NumPy":
            size = _WHOLE_PANELS // 2  # fewer rows would take a tile no less time
        return max(size, 1)
