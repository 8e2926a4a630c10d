"""Float64 distances and sums through the compiled kernels."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearhit._data import scratch
from nearhit._data.dense import read_only
from nearhit._data.scratch import aligned_empty
from nearhit._relief.backends.kd_tree import build_tree
from nearhit._relief.backends.numeric_pairs import NumericPairs
from nearhit._relief.backends.screens import prefilter
from nearhit._relief.backends.screens.backend import ScreeningBackend
from nearhit._relief.backends.screens.euclidean import EuclideanScreen, can_screen_squares
from nearhit._relief.backends.screens.manhattan import LARGEST_DISTANCE, ManhattanScreen, can_screen
from nearhit._relief.backends.screens.panels import PanelScreen
from nearhit._relief.backends.screens.protocols import DistanceScreen
from nearhit._relief.backends.screens.radius import RadiusSearch
from nearhit._relief.backends.screens.terms import (
    ScreenTerm,
    add_missing,
    plane_columns,
    plane_term,
    round_up,
    zero_panels,
)
from nearhit._relief.core.backend import BlockMap, Job
from nearhit._relief.core.blocks import Need, Neighbors, Pairs
from nearhit._relief.core.thresholds import Sides, Thresholds
from nearhit._relief.kernels import missing as missing_kernels
from nearhit._relief.kernels import pairs as pair_kernels
from nearhit._relief.kernels import sums as sum_kernels
from nearhit._relief.kernels import tiles
from nearhit._relief.kernels.missing import SQUARE
from nearhit._relief.kernels.panels import pack_floats
from nearhit._relief.kernels.tiles import FLOAT_LANES, LANES

_BLOCK_COLUMNS = 192
_BLOCK_ROWS = 1024
_WIDE = 2**15  # features, beyond which the sum of their weights would coarsen a screen
_SHARED_COLUMNS = 8192
_NO_FLOAT_START = np.zeros(0)


class _ColumnBlock(NamedTuple):
    """Some columns, scaled so that a term is clip(|x - y| - dead, 0, cap) ** p."""

    kernel: Callable[..., None]
    values: np.ndarray
    columns: np.ndarray
    low: np.ndarray
    factor: np.ndarray
    constants: np.ndarray
    is_nominal: bool

    def pack(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Panels, and the rows' totals if the kernel needs them."""
        panels = zero_panels(len(rows), len(self.columns), FLOAT_LANES, np.float64)
        pack_floats(self.values, rows, self.columns, self.low, self.factor, self.is_nominal, panels)
        return panels, panels.sum(axis=1).ravel() if self.by_minima else _NO_FLOAT_START

    @property
    def by_minima(self) -> bool:
        return self.kernel is tiles.add_float_minima


class DenseBackend(ScreeningBackend):
    name = "compiled"
    diffs_per_block = 1e9

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        metric = job.metric
        self._packed: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
        self._capacity = self.table.numbers.nbytes + self.table.codes.nbytes
        if self.table.storage.is_mapped:  # so no copy of it may stay in memory
            self.name, self._capacity = "memory-mapped", scratch.SMALLEST_ON_DISK
        self.numeric = NumericPairs(metric, self.layout, self.workers)
        is_plain = not len(self.table.nominal) and not self.table.missing.any()
        self.shares_columns = is_plain and self.table.n_features >= _SHARED_COLUMNS
        self.numeric_weights = metric.weights[self.table.numeric]
        self.nominal_weights = metric.weights[self.table.nominal]

    def distances(self, rows: np.ndarray) -> np.ndarray:
        metric, others = self.metric, self.layout.candidates
        shape = (round_up(len(rows), SQUARE), round_up(len(others), LANES) + 8)
        total = aligned_empty(shape, np.float64)
        if self._planes is None:
            total.fill(0)
        else:
            term, weight = self._planes
            counts = np.zeros(shape, np.int32)
            term.add(
                term.gather(self.layout.position[rows]), term.row_block(0, len(others)), counts
            )
            np.multiply(counts, weight, out=total)
        for number, column_block in enumerate(self._column_blocks):
            queries, ours = column_block.pack(rows)
            for start in range(0, len(others), _BLOCK_ROWS):
                panels, theirs = self._row_block(number, start)
                out = total[:, start : start + len(panels) * FLOAT_LANES]
                factor = -2 if column_block.by_minima else 1
                arguments = (
                    queries,
                    panels,
                    column_block.constants,
                    out,
                    _BLOCK_COLUMNS,
                    factor,
                    ours,
                    theirs,
                    False,
                )
                column_block.kernel((0,), arguments)
        if metric.missing_diffs is not None:
            add_missing(metric.missing_diffs, metric.missing_terms, rows, others, total)
        return metric.root(total[: len(rows), : len(others)])

    def _row_block(self, column_block: int, start: int) -> tuple[np.ndarray, np.ndarray]:
        """Panels are kept up to the table's own size, so a narrow table is never widened whole."""
        if (found := self._packed.get((column_block, start))) is None:
            found = self._column_blocks[column_block].pack(
                self.layout.candidates[start : start + _BLOCK_ROWS]
            )
            if self._capacity > 0:
                self._packed[column_block, start], self._capacity = (
                    found,
                    self._capacity - found[0].nbytes,
                )
        return found

    def nearest(self, k: int, need: Need) -> BlockMap[Neighbors]:
        k = self.layout.at_most(k)
        if self.table.storage.is_mapped or (tree := build_tree(self.job, k)) is None:
            return super().nearest(k, need)
        self.workers.say("k-d tree in place of the flat search")
        return tree.map

    def within(self, thresholds: Thresholds) -> BlockMap[Sides]:
        if can_screen(self.metric) and not thresholds.with_distances:
            # Columns of a few whole numbers have exact estimates in 16 bits.
            screen = self.screen(1) if self.table.numbers.dtype == np.int8 else None
            if not isinstance(screen, ManhattanScreen) or not screen.is_exact:
                screen = self._screen_of_32_bits()
            if (search := RadiusSearch(self, screen, thresholds)).pays():
                return search.map
        return super().within(thresholds)

    def screen(self, k: int) -> PanelScreen | None:
        metric, layout, workers = self.metric, self.layout, self.workers
        with scratch.on_disk(self.table.storage.is_mapped):
            if can_screen_squares(metric):
                return EuclideanScreen(metric, layout, workers)
            if not can_screen(metric):
                return None
            longest = self._longest if self.table.n_features > _WIDE else math.inf
            is_finest = self.job.n_queries is None and prefilter.suits(metric, layout, k)
            return ManhattanScreen(metric, layout, k, workers, longest=longest, is_finest=is_finest)

    def finer_screen(self, k: int, screen: DistanceScreen) -> ManhattanScreen | None:
        if not can_screen(self.metric) or 4 * screen.unit * self._longest > LARGEST_DISTANCE:
            return None
        return self._screen_of_32_bits()

    def _screen_of_32_bits(self) -> ManhattanScreen:
        with scratch.on_disk(self.table.storage.is_mapped):
            given = self.metric, self.layout, 1, self.workers
            return ManhattanScreen(*given, bits=32, longest=self._longest)

    @cached_property
    def _longest(self) -> float:
        """A bound on all distances: no way is longer than that through the first row."""
        total = float(self.metric.weights.sum())
        if self.metric.ramped.any():  # their dead zones break the triangle inequality
            return total
        rows = np.arange(self.table.n_rows)
        return min(2 * float(self.pair_distances(np.zeros_like(rows), rows).max()), total)

    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        metric, table, total = self.metric, self.table, np.zeros(len(first))
        if len(table.numeric):
            total += self.numeric.distances(first, second)
        if len(table.nominal):
            pair_kernels.add_nominal_distances(
                table.codes, self.nominal_weights, first, second, total
            )
        if (missing_diffs := metric.missing_diffs) is not None:
            missing_kernels.add_missing_distances(
                missing_diffs.index, metric.missing_terms, first, second, total
            )
            missing_kernels.add_missing_distances(
                missing_diffs.index, metric.missing_terms, second, first, total
            )
        return metric.root(total)

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        metric, table = self.metric, self.table
        sums = np.empty((n_slots, table.n_features))
        if len(table.nominal):
            part = np.zeros((n_slots, self._wide_codes.shape[1]))
            sum_kernels.add_nominal_sums(self._wide_codes, pairs.arrays, pairs.run_sizes, part)
            sums[:, table.nominal] = part[:, : len(table.nominal)]
        if len(table.numeric):
            sums[:, table.numeric] = self.numeric.sums(pairs, n_slots)
        if (missing_diffs := metric.missing_diffs) is not None:
            part = np.zeros((n_slots, len(missing_diffs.features)))
            for side in pairs.from_both_sides():
                missing_kernels.add_missing_sums(
                    missing_diffs.index, missing_diffs.diffs, side, part
                )
            sums[:, missing_diffs.features] += part
        return sums

    @cached_property
    def _wide_codes(self) -> np.ndarray:
        codes = self.table.codes
        spare = sum_kernels.CODES - codes.shape[1]
        return read_only(np.pad(codes, ((0, 0), (0, spare)))) if spare > 0 else codes

    @cached_property
    def _planes(self) -> tuple[ScreenTerm, float] | None:
        columns, weight = plane_columns(self.table, self.metric.weights)
        return (plane_term(self.table, columns, self.layout.order), weight) if weight else None

    @cached_property
    def _column_blocks(self) -> list[_ColumnBlock]:
        metric, table = self.metric, self.table
        clipped = tiles.add_clipped if metric.p == 1 else tiles.add_clipped_squares
        column_blocks = []

        numeric = np.flatnonzero((self.numeric_weights > 0) & (metric.slope > 0))
        is_plain = metric.p == 1 and not (metric.ramped.any() or self.numeric.has_missing)
        # Sums of minima cancel, which is harmless only while a block's total stays small.
        is_plain = is_plain and self.numeric_weights.max(initial=0) <= 2
        for start in range(0, len(numeric), _BLOCK_COLUMNS):
            columns = numeric[start : start + _BLOCK_COLUMNS]
            caps = self.numeric_weights[columns] ** (1 / metric.p)
            constants = np.column_stack([metric.dead[columns] * caps, caps])
            kernel, factor = (
                tiles.add_float_minima if is_plain else clipped,
                metric.slope[columns] * caps,
            )
            column_blocks.append(
                _ColumnBlock(
                    kernel, table.numbers, columns, table.low[columns], factor, constants, False
                )
            )

        in_planes = plane_columns(table, metric.weights)[0]
        coded = np.setdiff1d(np.flatnonzero(self.nominal_weights > 0), in_planes)
        for start in range(0, len(coded), _BLOCK_COLUMNS):
            # Codes spaced wider than the cap differ by exactly the cap.
            columns = coded[start : start + _BLOCK_COLUMNS]
            caps = self.nominal_weights[columns] ** (1 / metric.p)
            constants = np.column_stack([0 * caps, caps])
            column_blocks.append(
                _ColumnBlock(clipped, table.codes, columns, 0 * caps, 2 * caps, constants, True)
            )
        return column_blocks
