"""The diffs of a dense table's numbers between chosen pairs, in orders that keep rows in cache."""

from functools import partial

import numpy as np

from nearhit._data.scratch import aligned_empty
from nearhit._relief.core.blocks import Layout, Pairs
from nearhit._relief.core.metric import Metric
from nearhit._relief.kernels import sums as kernels
from nearhit._relief.kernels.pairs import add_numeric_distances
from nearhit._relief.kernels.sums import BLOCK_COLUMNS, LONGEST_RUN, Runs
from nearhit._relief.kernels.tiles import LANES
from nearhit._runtime.workers import Workers, split

_LANES = 32 if LANES == 32 else 24, 16, 4, 1  # as many as the registers hold, twice
_SHIFTS = 7, 10  # a band has from 2**7 to 2**10 rows
_PAIRS_PER_BAND = 10  # for each query row, at least
_VISITS_PER_ROW = 12  # which make it worth copying into a band
_MANY_VISITS = 48  # with fewer, a short table is best taken as one band
_LONG_ENTRY = 64  # pairs
_NARROW_BLOCK = 128  # columns
_PAIRS_AHEAD = 2
_BYTES_IN_CACHE = 3 * 2**18
_DIFFS_PER_TASK = 2**24


class NumericPairs:
    """Missing values add nothing here. Threads share the columns of a wide table."""

    def __init__(self, metric: Metric, layout: Layout, workers: Workers) -> None:
        table = metric.table
        self.numbers, self.layout, self.workers, self.p = table.numbers, layout, workers, metric.p
        self.ramps = np.array([metric.slope, metric.dead]) if metric.ramped.any() else None
        # A ramp makes nothing of a missing value anyway, so it needs no second kernel.
        has_missing = self.ramps is None and table.missing[table.numeric].any()
        self.has_missing = True if has_missing else None
        self.scale = metric.slope if self.ramps is None else 1
        self.weights = metric.weights[table.numeric] * self.scale**metric.p
        self.n_columns = len(table.numeric)
        self.n_lanes = next((width for width in _LANES if width <= self.n_columns), 1)
        # Whether a few columns of all rows stay in cache, though whole rows would not.
        self.is_short = self.numbers[:, :_NARROW_BLOCK].nbytes <= _BYTES_IN_CACHE
        self.is_short &= self.n_columns > BLOCK_COLUMNS

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """As sums of terms."""
        form = self.ramps, self.has_missing, True if self.p == 2 else None
        given = self.numbers, *form, self.weights, first, second

        def part(columns: tuple[int, int]) -> np.ndarray:
            out = np.zeros(len(first))
            add_numeric_distances(*given, *self._blocks(_PAIRS_AHEAD), columns, out)
            return out

        return sum(self.workers.map(part, self._column_ranges(len(first))), np.zeros(len(first)))

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        sums, count, shift = (
            np.zeros((n_slots, self.n_columns)),
            len(pairs.second),
            self._shift(pairs),
        )
        starts, entries = np.empty((2, count + 1), np.int32)
        # Narrow places, and one weight for a long run, leave the cache to the band.
        second = np.empty(count + LONGEST_RUN, np.uint16 if shift else np.int64)
        weights = None if shift and count > _LONG_ENTRY * len(pairs.first) else np.empty(count)
        found = Runs(starts, entries, np.empty(count, np.uint16), second)
        position = self.layout.position if shift else None
        n_runs = kernels.find_runs(pairs.arrays, pairs.run_sizes, position, shift, found, weights)
        bands, entries = found.bands[:n_runs], entries[:n_runs]
        order: np.ndarray | slice = slice(None)
        if shift:
            order = np.argsort(bands, kind="stable")
        elif np.array_equal(pairs.first[: count // 2], pairs.first[count // 2 :]):
            # The same pairs come twice, for two slots. The second then finds their rows in cache.
            order = np.argsort(self.layout.position[pairs.first[entries]], kind="stable")
        entries, edges = entries[order], starts[: n_runs + 1].astype(np.int64)
        runs = (pairs.first[entries], edges[:-1][order], edges[1:][order], pairs.slots[entries])
        given = (self.numbers, self.ramps, self.has_missing, runs, (second, weights))
        if shift:
            band_starts = np.append(0, np.cumsum(np.bincount(bands)))
            add = partial(self._add_banded, (*given, pairs.weights[entries]), band_starts, shift)
        else:
            add = partial(self._add_plain, given)
        for _ in self.workers.map(partial(add, sums), self._column_ranges(count)):
            pass
        return sums * self.scale

    def _add_plain(self, given: tuple, sums: np.ndarray, columns: tuple[int, int]) -> None:
        blocks = self._blocks(LONGEST_RUN)
        kernels.add_numeric_sums(*given, *blocks, (0,) * self.n_lanes, columns, sums)

    def _add_banded(
        self,
        given: tuple,
        starts: np.ndarray,
        shift: int,
        sums: np.ndarray,
        columns: tuple[int, int],
    ) -> None:
        bands = starts, self.layout.order, aligned_empty((1 << shift, self.n_lanes), np.float64)
        kernels.add_banded_sums(*given, bands, (0,) * self.n_lanes, columns, sums)

    def _blocks(self, pairs_ahead: int) -> tuple[int, tuple[int, int]]:
        """How many columns to take at a time, and by how many pairs and columns to fetch ahead."""
        if self.is_short:
            return _NARROW_BLOCK, (0, _NARROW_BLOCK)
        return BLOCK_COLUMNS, (pairs_ahead, 0)

    def _column_ranges(self, n_pairs: int) -> list[tuple[int, int]]:
        most = max(_DIFFS_PER_TASK / max(n_pairs, 1), 2 * BLOCK_COLUMNS) / self.n_lanes
        parts = split(range(0, self.n_columns, self.n_lanes), most)
        return [(part[0], min(part[-1] + self.n_lanes, self.n_columns)) for part in parts]

    def _shift(self, pairs: Pairs) -> int:
        """Where a large share of all rows is weighed, they are visited in bands. 0 for no bands."""
        n_rows, count = len(self.numbers), len(pairs.second)
        if count < _VISITS_PER_ROW * n_rows:
            return 0
        if self.is_short and count < _MANY_VISITS * n_rows:
            return min(n_rows.bit_length(), _SHIFTS[1])
        n_queries = int(np.count_nonzero(pairs.first[1:] != pairs.first[:-1])) + 1
        shift = max((_PAIRS_PER_BAND * n_queries * n_rows // count).bit_length(), _SHIFTS[0])
        return shift if shift <= _SHIFTS[1] and n_rows >> shift < 2**16 else 0
