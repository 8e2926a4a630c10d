"""The k nearest rows of each group. Only candidate lists leave the device."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from nearhit._relief.backends.cuda import device, lanes
from nearhit._relief.backends.cuda.column_blocks import packed_blocks
from nearhit._relief.backends.cuda.device import DeviceArray
from nearhit._relief.backends.cuda.distances import DeviceDistances, zeros
from nearhit._relief.backends.screens.search import ScreenedSearch
from nearhit._relief.core.blocks import Need, Neighbors, tie_reach

T = TypeVar("T")

_CELLS_ON_DEVICE = 2**25
_ENTRIES_TO_HOST = 2**19  # and at most one row's more
_FEWEST_LANES = 128


class CudaSearch:
    """Manhattan distances go through the CPU's screen, and all others are exact at once."""

    def __init__(self, backend: DeviceDistances, k: int, need: Need) -> None:
        self.backend, self.layout, self.workers, self.k = (
            backend,
            backend.layout,
            backend.workers,
            k,
        )
        self.n_groups = len(self.layout.sizes)
        self.n_lanes = min(max(4 * k, _FEWEST_LANES), int(self.layout.sizes.max()))
        self.edges = device.upload(np.append(0, self.layout.ends), np.int64)
        self.screened = None
        self.slack, self.chain = 0.0, float(tie_reach(1.0, len(self.layout.candidates)))
        if (screen := backend.screen(k)) is not None:
            self.screened = ScreenedSearch(backend, screen, k, need, self.workers, 1)
            self.slack, self.chain = float(screen.slack), 0.0
            self.packed = [
                column_block for term in screen.terms for column_block in packed_blocks(term)
            ]
            self.missing_blocks = [
                missing.with_table(screen.quantised_missing) for missing in backend.missing_blocks
            ]

    def map(self, reduce: Callable[[Neighbors], T], rows: np.ndarray | None) -> Iterator[T]:
        """Reduce the neighbours of `rows`, or of all candidates, in that order."""
        cells_per_row = max(len(self.layout.candidates), 4 * self.n_groups * self.n_lanes)
        size = self.backend.block_size(rows is not None, _CELLS_ON_DEVICE // cells_per_row)
        rows = self.layout.candidates if rows is None else rows
        with self.workers.stage("scanning", len(rows)) as advance:
            for start in range(0, len(rows), size):
                for found in self._candidates(rows[start : start + size]):
                    kth = found.sort(self.backend.sort).at_rank(self.k - 1)
                    reach = self.chain * np.maximum(kth, 1) if self.chain else self.slack
                    found = found.within(kth + reach)
                    yield reduce(found if self.screened is None else self.screened.refine(found))
                    advance(len(found.rows))

    def _values(self, rows: np.ndarray, positions: tuple[DeviceArray, DeviceArray]) -> DeviceArray:
        if self.screened is None:
            return self.backend.distances_on_device(rows)
        out = zeros((len(rows), len(self.layout.candidates)), np.int32)
        for packed in self.packed:
            packed.add_to(out, positions)
        for missing in self.missing_blocks:
            missing.add_to(out, self.backend.sides(rows))
        return out

    def _candidates(self, rows: np.ndarray) -> Iterator[Neighbors]:
        """Unsorted lists, for a few rows at a time where ties make them long."""
        shape = (len(rows) * self.n_groups, self.n_lanes)
        with device.TURN:
            # A row that is no candidate has a position beyond all columns.
            positions = self.backend.positions(rows)
            block = (self._values(rows, positions), positions[0], self.edges)
            minima, bounds = device.empty(shape), device.empty(shape[:1])
            places, sizes = device.empty(shape, np.int32), device.empty(shape[:1], np.int32)
            count, reach = minima.size, (self.slack, self.chain)
            device.for_each(lanes.find_minima, count, block, minima)
            device.for_each(lanes.find_bounds, count, minima, self.k, *reach, bounds)
            device.for_each(lanes.count_entries, count, block, minima, bounds, places)
            device.for_each(lanes.place_lanes, shape[0], places, sizes)
            starts = np.append(0, np.cumsum(sizes.copy_to_host(), dtype=np.int64))
        batches = starts[: -1 : self.n_groups] // _ENTRIES_TO_HOST
        for batch in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(batches)) + 1):
            first, stop = int(batch[0]) * self.n_groups, (batch[-1] + 1) * self.n_groups
            here = starts[first : stop + 1] - starts[first]
            columns, values = self._copy(block, (minima, bounds, places), first, here)
            members = self.layout.candidates[columns]
            yield Neighbors(rows[batch], self.n_groups, here, members, values)

    def _copy(
        self, block: tuple, found: tuple, first_list: int, starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        count, n_tasks = int(starts[-1]), (len(starts) - 1) * self.n_lanes
        if not count:
            return np.zeros(0, np.int32), np.zeros(0)
        with device.TURN:
            out, heads = (device.empty((count,), np.int32), device.empty((count,))), starts[:-1]
            arguments = (block, found, first_list, device.upload(heads), out)
            device.for_each(lanes.copy_entries, n_tasks, *arguments)
            return out[0].copy_to_host(), out[1].copy_to_host()
