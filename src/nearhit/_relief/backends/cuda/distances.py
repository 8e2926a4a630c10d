"""Float64 distances and sums on the device."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from nearhit._relief.backends.cuda import device, tiles
from nearhit._relief.backends.cuda import pairs as pair_kernels
from nearhit._relief.backends.cuda.column_blocks import (
    Cells,
    DeviceTerm,
    MissingBlock,
    cell_blocks,
    missing_blocks,
    packed_blocks,
    steep_missing,
)
from nearhit._relief.backends.cuda.device import DeviceArray
from nearhit._relief.backends.screens.backend import ScreeningBackend
from nearhit._relief.backends.screens.manhattan import ManhattanScreen, can_screen
from nearhit._relief.backends.screens.terms import plane_columns, plane_term
from nearhit._relief.core.backend import Job
from nearhit._relief.core.blocks import Pairs
from nearhit._relief.core.metric import Metric

_CELLS_TO_HOST = 2**22
_SUMS_PER_BLOCK = 2**22
_MOST_QUERIES = 2**16  # far within the 65,535 tiles that a grid may be high
_TASKS_PER_SUM = 2**20
_SHORTEST_SEGMENT = 16
_LANES_PER_PAIR = 32


class Segments(NamedTuple):
    """Runs of pairs, sorted by slot and laid end to end, then cut into segments of one slot.

    cuts, first_runs   where each segment begins, and in which run
    ends, shifts       where each run ends, and how far from there its rows lie in `second`
    """

    cuts: np.ndarray
    first_runs: np.ndarray
    ends: np.ndarray
    shifts: np.ndarray
    first: np.ndarray
    weights: np.ndarray
    second: np.ndarray


def _plan(pairs: Pairs, n_features: int) -> tuple[Segments, np.ndarray, np.ndarray] | None:
    """A plan, the slots that get anything, and the edges of their segments."""
    sizes = pairs.run_sizes
    runs = np.flatnonzero((pairs.weights != 0) & (sizes > 0))
    if not len(runs):
        return None
    runs = runs[np.argsort(pairs.slots[runs], kind="stable")]
    ends, slots = np.cumsum(sizes[runs], dtype=np.int64), pairs.slots[runs]
    lasts, count = np.flatnonzero(np.diff(slots, append=-1)), int(ends[-1])
    length = max(_SHORTEST_SEGMENT, math.isqrt(count) // 4, count * n_features // _TASKS_PER_SUM)
    cuts = np.union1d(np.arange(0, count, length), ends[lasts])
    plan = Segments(
        cuts,
        np.searchsorted(ends, cuts[:-1], side="right"),
        ends,
        np.cumsum(sizes, dtype=np.int64)[runs] - ends,
        pairs.first[runs].astype(np.int32),
        pairs.weights[runs].astype(np.float64),
        pairs.second.astype(np.int32),
    )
    return plan, slots[lasts], np.searchsorted(cuts, np.append(0, ends[lasts]))


def _refuse_functions(metric: Metric) -> None:
    """Steep ramps are no obstacle, and exact here since cells stay unscaled."""
    if features := metric.user_diffs:
        raise ValueError(
            f"device='cuda' can't run your own diff, which {metric.table.label(features[0])} has. "
            "Leave out diff, or give device='cpu'."
        )


def zeros(shape: tuple[int, int], dtype: DTypeLike = np.float64) -> DeviceArray:
    out = device.empty(shape, dtype)
    device.for_each(tiles.clear, out.size, out)
    return out


class DeviceDistances(ScreeningBackend):
    diffs_per_block: float = 2**40

    def __init__(self, job: Job) -> None:
        _refuse_functions(job.metric)
        metric = job.metric.on(job.metric.table.unpacked(device.CUDA))
        super().__init__(replace(job, metric=metric))
        self.name, layout = device.name(), job.layout
        self._plane_columns, self._plane_weight = plane_columns(metric.table, metric.weights)
        outside_planes = metric.weights.copy()
        outside_planes[metric.table.nominal[self._plane_columns]] = 0
        self.missing_blocks = missing_blocks(metric.missing_diffs)
        self._cells = cell_blocks(metric, outside_planes)
        self._steep = [
            column_block
            for own in metric.custom_diffs
            for column_block in missing_blocks(steep_missing(own))
        ]
        self._column_blocks: list[Cells | MissingBlock] = [
            *self._cells,
            *self.missing_blocks,
            *self._steep,
        ]
        self._others = device.upload(layout.candidates, np.int32)
        self._positions = device.upload(np.arange(len(layout.candidates)), np.int32)

    def block_size(self, is_sample: bool, most_rows: int | None = None) -> int:
        """Query rows to a block. A sample may be summed row by row, which takes host memory."""
        n_rows, n_features = len(self.layout.candidates), self.metric.table.n_features
        size = min(int(self.diffs_per_block) // (n_rows * n_features), _MOST_QUERIES)
        size = max(min(size, _SUMS_PER_BLOCK // n_features) if is_sample else size, tiles.TILE)
        size = min(size, _CELLS_TO_HOST // n_rows if most_rows is None else most_rows)
        return size - size % tiles.TILE or max(size, 1)

    def sides(self, rows: np.ndarray) -> tuple[DeviceArray, DeviceArray]:
        return device.upload(rows, np.int32), self._others

    def positions(self, rows: np.ndarray) -> tuple[DeviceArray, DeviceArray]:
        return device.upload(self.layout.position[rows], np.int32), self._positions

    def distances(self, rows: np.ndarray) -> np.ndarray:
        with device.TURN:
            return self.distances_on_device(rows).copy_to_host()

    def distances_on_device(self, rows: np.ndarray) -> DeviceArray:
        out, sides = zeros((len(rows), len(self.layout.candidates))), self.sides(rows)
        for cells in self._cells:
            cells.add_to(out, sides, self.metric.p)
        for planes in self._planes:
            planes.add_to(out, self.positions(rows), self._plane_weight)
        for missing in self._missing_terms:
            missing.add_to(out, sides)
        if self.metric.p != 1:
            device.for_each(tiles.raise_to, out.size, out, 1 / self.metric.p)
        return out

    def screen(self, k: int) -> ManhattanScreen | None:
        return (
            ManhattanScreen(self.metric, self.layout, k, self.workers.serial(), with_tails=False)
            if can_screen(self.metric)
            else None
        )

    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Manhattan distances of chosen pairs."""
        n_lanes = min(_LANES_PER_PAIR, self.metric.table.n_features)
        with device.TURN:
            parts = zeros((len(first) * n_lanes, 1))
            rows = device.upload(first, np.int32), device.upload(second, np.int32)
            for column_block, weights in zip(self._column_blocks, self._weights, strict=True):
                kernel = pair_kernels.KERNELS[f"distances of {column_block.kind}"]
                device.for_each(kernel, parts.size, column_block(), weights, *rows, parts)
            return _add_up(parts, device.upload(np.arange(len(first) + 1) * n_lanes))[:, 0]

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        sums = np.zeros((n_slots, self.metric.table.n_features))
        if (planned := _plan(pairs, sums.shape[1])) is None:
            return sums
        plan, slots, edges = planned
        with device.TURN:
            arrays, starts = tuple(map(device.upload, plan)), device.upload(edges)
            for column_block in self._column_blocks:
                parts = device.empty((len(plan.first_runs), len(column_block.features)))
                kernel = pair_kernels.KERNELS[f"sums of {column_block.kind}"]
                device.for_each(kernel, parts.size, column_block(), arrays, parts)
                sums[np.ix_(slots, column_block.features)] += _add_up(parts, starts)
        return sums

    @cached_property
    def _weights(self) -> list[DeviceArray]:
        return [
            device.upload(self.metric.weights[s.features], np.float64) for s in self._column_blocks
        ]

    @cached_property
    def _missing_terms(self) -> list[MissingBlock]:
        metric = self.metric
        steep = [
            s.with_table(s.missing_diffs.weighted(metric.weights, metric.p)) for s in self._steep
        ]
        return [
            column_block.with_table(metric.missing_terms) for column_block in self.missing_blocks
        ] + steep

    @cached_property
    def _planes(self) -> list[DeviceTerm]:
        if not self._plane_weight:
            return []
        return packed_blocks(plane_term(self.metric.table, self._plane_columns, self.layout.order))


def _add_up(parts: DeviceArray, starts: DeviceArray) -> np.ndarray:
    out = device.empty((len(starts) - 1, parts.shape[1]))
    device.for_each(pair_kernels.add_up, out.size, parts, starts, out)
    return out.copy_to_host()
