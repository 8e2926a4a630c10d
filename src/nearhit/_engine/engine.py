"""The engine's face: neighbours, distances and sums, block by block."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from nearhit._engine.blocks import Distances, Layout, Need, Neighbours, Pairs, shortlist, tie_reach
from nearhit._engine.metric import Metric
from nearhit._engine.route import Estimates, Route, ScreeningRoute
from nearhit._engine.routing import build_route
from nearhit._engine.workers import Workers, in_blocks

if TYPE_CHECKING:
    from nearhit._cuda.route import CudaRoute
    from nearhit._engine.tree import TreeSearch

T = TypeVar("T")

_PAIRS_PER_BLOCK = 2**20
_WHOLE_PANELS = 32


class Engine:
    """Searches among the rows of one metric, which `groups` divides (by class, or all 0).

    A row of a negative group may ask, but is nobody's neighbour. How many rows will ask in all
    (`n_queries`) and for how long at most (`seconds`) only help to choose the route. Blocks never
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
        self.route: Route
        self._card: CudaRoute | None = None
        if workers.device == "cuda":
            from nearhit._cuda import route

            self.route = self._card = route.CudaRoute(metric, self.layout)
        else:
            n_pairs = float(n_rows) * (n_queries or n_rows)
            self.route = build_route(metric, self.layout, n_pairs, seconds)
        workers.say(f"{self.route.name} route, {workers.n_threads} thread(s)")

    def map_nearest(
        self, reduce: Callable[[Neighbours], T], k: int, need: Need, rows: np.ndarray | None = None
    ) -> Iterator[T]:
        """Reduce each group's k nearest to `rows`, in their order; or to all, in any order."""
        k = min(k, int(self.layout.sizes.max()))
        if self._card is not None:
            from nearhit._cuda.search import CudaSearch

            yield from map(reduce, CudaSearch(self._card, k, need).scan(rows, self.workers))
            return
        if (tree := self._tree(k, None if rows is None else len(rows))) is not None:
            self.workers.say("k-d tree in place of the flat search")
            yield from tree.map(reduce, rows, self.workers)
            return
        if (screen := self._screen(k)) is None:
            yield from self.map_distances(lambda block: reduce(self.nearest_in(block, k)), rows)
            return
        from nearhit._engine.search import ScreenedSearch

        search = ScreenedSearch(cast(ScreeningRoute, self.route), screen, k, need)
        if rows is None and search.fits_all_rows:
            yield from search.map_all(reduce, self.workers, self._block_size())
        else:
            rows = self.layout.candidates if rows is None else rows
            yield from search.map_rows(reduce, rows, self.workers, self._block_size())

    def _tree(self, k: int, n_queries: int | None) -> "TreeSearch | None":
        if self.route.name != "compiled":
            return None
        from nearhit._engine.tree import plant_tree

        return plant_tree(self.metric, self.layout, k, n_queries)

    def _screen(self, k: int) -> Estimates | None:
        return self.route.screen(k, self.workers) if hasattr(self.route, "screen") else None

    def map_distances(
        self, reduce: Callable[[Distances], T], rows: np.ndarray | None = None
    ) -> Iterator[T]:
        """Reduce the exact distances from `rows`, or from all candidates, to all candidates."""
        size = self._card.block_size(rows is not None) if self._card else self._block_size()
        blocks = in_blocks(self.layout.candidates if rows is None else rows, size)
        return self.workers.map(lambda block: reduce(self.distances(block)), blocks, "scanning")

    def distances(self, rows: np.ndarray) -> Distances:
        values = self.route.distances(rows)
        values[self.layout.own_cells(rows)] = np.inf
        return Distances(rows, self.layout, values)

    def nearest_in(self, block: Distances, k: int) -> Neighbours:
        n_rows = len(self.layout.candidates)
        return shortlist(block, k, lambda kth: kth + tie_reach(kth, n_rows), self.route.sort)

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        """For each slot, the weighted sum of each feature's diffs."""
        return self.route.sums(pairs, n_slots)

    def _block_size(self) -> int:
        n_rows = len(self.layout.candidates)
        diffs_per_row = n_rows * self.metric.table.n_features
        size = int(min(_PAIRS_PER_BLOCK / n_rows, self.route.diffs_per_block / diffs_per_row))
        if size >= _WHOLE_PANELS:
            size -= size % _WHOLE_PANELS
        elif self.route.name != "NumPy":
            size = _WHOLE_PANELS // 2  # fewer rows would take a tile no less time
        return max(size, 1)
