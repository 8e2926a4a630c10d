"""The rows on either side of a threshold, through a screen.

If no estimate errs by more than e, neither does their mean, nor their deviation. So a row's sides
are sure unless an estimate lies within (2 + shift) e of its threshold, or within e of a threshold
that all rows share. With 32 bits few rows have such a one, and those get float64 distances.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from nearhit._relief.backends.screens.manhattan import ManhattanScreen
from nearhit._relief.backends.screens.symmetry import SharedSquares
from nearhit._relief.core.backend import Backend
from nearhit._relief.core.blocks import Neighbors
from nearhit._relief.core.thresholds import Sides, Thresholds
from nearhit._relief.kernels import thresholds as kernels
from nearhit._relief.kernels.candidates import NO_LIMIT, list_beyond
from nearhit._runtime.workers import in_blocks

T = TypeVar("T")

_ROUNDING = 1e-3  # of a step: far more than float64 adds to numbers below 2**31
_TRIAL_ROWS = 16
_TRIAL_WIDENING = 16
_MOST_UNSURE = 0.5  # of the rows


class RadiusSearch:
    def __init__(self, backend: Backend, screen: ManhattanScreen, thresholds: Thresholds) -> None:
        self.backend, self.layout = backend, backend.layout
        self.screen, self.thresholds = screen, thresholds
        factor = 2 + thresholds.shift if thresholds.overall is None else 1
        self.margin = 0.0 if screen.is_exact else factor * (screen.error + _ROUNDING)

    def pays(self) -> bool:
        """Whether most rows are sure. A wider margin shows that from a few."""
        rows = np.random.default_rng(0).choice(self.layout.candidates, _TRIAL_ROWS)
        counts = self._count_near(*self._estimate(rows), _TRIAL_WIDENING * self.margin)
        return bool(np.mean(1 - np.exp(-counts / _TRIAL_WIDENING)) < _MOST_UNSURE)

    def map(self, reduce: Callable[[Sides], T], rows: np.ndarray | None) -> Iterator[T]:
        if rows is None:
            return self._map_all(reduce)
        return self.backend.map_blocks(lambda block: reduce(self._sides(block)), rows)

    def _map_all(self, reduce: Callable[[Sides], T]) -> Iterator[T]:
        """Unsure rows wait for the end, since float64 distances read the whole table for a few."""

        def search(rows: np.ndarray) -> tuple[list[T], np.ndarray]:
            sides, unsure = self._sure_sides(rows, source.estimates(rows))
            return [reduce(sides)] if len(sides.rows) else [], unsure

        backend, unsure, size = self.backend, [], self.backend.block_size(is_sample=False)
        shares = SharedSquares.pay(self.screen, size)
        size *= 1 + shares  # the sums of each block read the whole table, which then is wide
        source = SharedSquares(self.screen, size) if shares else self.screen
        blocks = in_blocks(self.layout.candidates, size)
        for found, rest in backend.workers.map(search, blocks, "scanning"):
            unsure.append(rest)
            yield from found
        rows = np.concatenate(unsure)
        yield from backend.map_distances(lambda block: reduce(self.thresholds.sides(block)), rows)

    def _sure_sides(self, rows: np.ndarray, tile: np.ndarray) -> tuple[Sides, np.ndarray]:
        """The sides of the sure rows, and the other rows."""
        edges = self._edges(rows, tile)
        is_sure = self._count_near(tile, edges, self.margin) == 0
        kept = np.arange(count := np.count_nonzero(is_sure))
        gaps, last = np.flatnonzero(~is_sure[:count]), count + np.flatnonzero(is_sure[count:])
        kept[gaps], tile[gaps] = last, tile[last]
        return self._lists(rows[kept], tile, edges[:, kept]), rows[~is_sure]

    def _sides(self, rows: np.ndarray) -> Sides:
        """Of all these rows, in their order."""
        thresholds = self.thresholds
        tile, edges = self._estimate(rows)
        if len(unsure := np.flatnonzero(self._count_near(tile, edges, self.margin))):
            # Their estimates give way to the side on which each row lies: -1, 0 or 1.
            exact = self.backend.distance_block(rows[unsure])
            exact_edges = thresholds.edges(thresholds.moments(exact))[:, :, None]
            sides = (exact.values > exact_edges[-1]).view(np.int8) * (len(edges) > 1)
            tile[unsure, : sides.shape[1]] = sides - (exact.values < exact_edges[0])
            edges[:, unsure] = np.array(thresholds.signs)[:, None] / 2
        return self._lists(rows, tile, edges)

    def _lists(self, rows: np.ndarray, tile: np.ndarray, edges: np.ndarray) -> Sides:
        lists = [self._list(rows, tile, np.ceil(edges[0]) - 1, is_above=False)]
        if len(edges) > 1:
            lists.append(self._list(rows, tile, np.floor(edges[1]), is_above=True))
        return Sides(lists)

    def _estimate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tile = self.screen.estimates(rows)
        return tile, self._edges(rows, tile)

    def _edges(self, rows: np.ndarray, tile: np.ndarray) -> np.ndarray:
        """In the tile's units. A row's estimate to itself is put beyond all others."""
        unit, layout = self.screen.unit, self.layout
        moments = np.empty((2, len(rows)))
        if self.thresholds.overall is None:
            kernels.find_moments(tile, layout.position[rows], layout.ends, moments)
            moments /= [[unit], [unit**2]]
        else:
            moments.T[:] = self.thresholds.overall
        tile[layout.own_cells(rows)] = NO_LIMIT
        return self.thresholds.edges(moments) * unit

    def _count_near(self, tile: np.ndarray, edges: np.ndarray, margin: float) -> np.ndarray:
        counts = np.zeros(edges.shape[1], np.int64)
        for side in edges if margin else ():
            bounds = _as_bounds(np.ceil(side - margin)), _as_bounds(np.floor(side + margin))
            kernels.count_between(tile, self.layout.ends, *bounds, counts)
        return counts

    def _list(
        self, rows: np.ndarray, tile: np.ndarray, bounds: np.ndarray, *, is_above: bool
    ) -> Neighbors:
        layout, n_groups = self.layout, len(self.layout.sizes)
        starts = np.zeros(len(rows) * n_groups + 1, np.int64)
        members = np.empty(len(rows) * len(layout.candidates), np.int64)
        given = (tile, layout.ends, _as_bounds(bounds), layout.position[rows], is_above)
        list_beyond(*given, layout.order, (starts, members))
        return Neighbors(rows, n_groups, starts, members[: starts[-1]], np.zeros(0))


def _as_bounds(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -NO_LIMIT, NO_LIMIT - 1).astype(np.int32)
