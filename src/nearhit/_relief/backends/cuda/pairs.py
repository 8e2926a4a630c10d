"""Float64 kernels on chosen pairs of rows, and the look-ups of missing values.

A block of cells is (values, constants, lowest), and one of missing values is (index, table);
`column_blocks` makes them. Neighbouring threads take neighbouring columns, which keeps their loads
together.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.extending import register_jitable

from nearhit._relief.backends.cuda.device import DeviceArray


@register_jitable
def as_float(cell: float, lowest: float) -> float:
    """NaN for a missing value, which among codes is whatever lies below `lowest`."""
    value = np.float64(cell)
    return math.nan if value < lowest else value


@register_jitable
def clipped(x: float, y: float, slope: float, dead: float) -> float:
    """The diff of two known cells, and 0 beside a missing value. Codes have slope 1."""
    diff = abs(x - y) * slope - dead
    diff = diff if diff > 0 else 0.0
    return diff if diff < 1 else 1.0


@register_jitable
def _cell_diff(column_block: tuple, i: int, j: int, c: int) -> float:
    values, constants, lowest = column_block
    x, y = as_float(values[i, c], lowest), as_float(values[j, c], lowest)
    return clipped(x, y, constants[0, c], constants[1, c])


@register_jitable
def _slot(index: tuple, row: int, g: int) -> int:
    offsets, codes, stride = index[3], index[4], index[6]
    return np.int64(row) * stride + g if stride else offsets[g] + codes[row, g]


@register_jitable
def _missing_diff(column_block: tuple, i: int, j: int, g: int) -> float:
    index, table = column_block
    donors, is_missing = index[2], index[5]
    ours, theirs = _slot(index, i, g), _slot(index, j, g)
    diff = table[donors[i], theirs] if is_missing[ours] else 0.0
    return diff + (table[donors[j], ours] if is_missing[theirs] else 0.0)


@register_jitable
def _add_missing_of(column_block: tuple, row: int, other: int, total: float) -> float:
    index, table = column_block
    starts, columns, donor = index[0], index[1], index[2][row]
    for at in range(starts[row], starts[row + 1]):
        total += table[donor, _slot(index, other, columns[at])]
    return total


@cuda.jit
def add_missing_block(column_block: tuple, sides: tuple, out: DeviceArray) -> None:
    """Add what the missing cells of either side give to a block of queries × candidates."""
    queries, others = sides
    for at in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        row, column = at // len(others), at % len(others)
        total = _add_missing_of(column_block, queries[row], others[column], out[row, column])
        out[row, column] = _add_missing_of(column_block, others[column], queries[row], total)


def _distances(diff: Callable[..., float]) -> Any:
    @cuda.jit
    def add_pair_distances(
        column_block: tuple,
        weights: DeviceArray,
        first: DeviceArray,
        second: DeviceArray,
        out: DeviceArray,
    ) -> None:
        """`out` is lanes × 1 for each pair in turn, and a lane takes every so many columns."""
        n_lanes = len(out) // len(first)
        for at in range(cuda.grid(1), len(out), cuda.gridsize(1)):
            i, j, total = first[at // n_lanes], second[at // n_lanes], 0.0
            for c in range(at % n_lanes, len(weights), n_lanes):
                total += weights[c] * diff(column_block, i, j, c)
            out[at, 0] += total

    return add_pair_distances


def _sums(diff: Callable[..., float]) -> Any:
    @cuda.jit
    def sum_segments(column_block: tuple, plan: tuple, out: DeviceArray) -> None:
        """Each segment's weighted diffs, by column. `backend.Plan` says what the arrays hold."""
        cuts, first_runs, ends, shifts, first, weights, second = plan
        for task in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            segment, c = task // out.shape[1], task % out.shape[1]
            at, run, total = cuts[segment], first_runs[segment], 0.0
            while at < cuts[segment + 1]:
                stop, i, part = min(ends[run], cuts[segment + 1]), first[run], 0.0
                for pair in range(at + shifts[run], stop + shifts[run]):
                    part += diff(column_block, i, second[pair], c)
                total += weights[run] * part
                at, run = stop, run + 1
            out[segment, c] = total

    return sum_segments


KERNELS = {
    "distances of cells": _distances(_cell_diff),
    "distances of missing": _distances(_missing_diff),
    "sums of cells": _sums(_cell_diff),
    "sums of missing": _sums(_missing_diff),
}


@cuda.jit
def add_up(parts: DeviceArray, starts: DeviceArray, out: DeviceArray) -> None:
    """Row r of `out` is the sum of the rows of `parts` from starts[r] to starts[r + 1]."""
    for task in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        row, c, total = task // out.shape[1], task % out.shape[1], 0.0
        for part in range(starts[row], starts[row + 1]):
            total += parts[part, c]
        out[row, c] = total
