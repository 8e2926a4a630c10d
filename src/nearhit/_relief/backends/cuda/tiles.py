"""Kernels that fill a block of query rows × candidates.

A block of threads takes a square tile. It stages a chunk of both sides' columns in shared memory,
and each thread keeps the sums of SPAN × SPAN pairs in registers. Every thread reaches every
barrier: beyond the edges it loads the last row or column again, and stores nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.extending import register_jitable

from nearhit._relief.backends.cuda import device
from nearhit._relief.backends.cuda.device import DeviceArray
from nearhit._relief.backends.cuda.pairs import as_float, clipped

SIDE = 16  # threads along a tile's edge
SPAN = 4
TILE = SIDE * SPAN
_PITCH = TILE + 1  # an odd stride spreads a row's cells over the banks
_CHUNK = 32  # so many 16-bit values sum exactly in float32
_PLANE_WORDS = 8
_SLOPE, _DEAD, _WEIGHT = 0, 1, 2


def _tiled(
    term: Callable[..., float | np.floating],
    types: tuple[type, type, type],
    chunk: int = _CHUNK,
    depth: int = 1,
) -> Any:
    """`types` are those of a staged cell, a chunk's sum and the whole sum.

    A term takes `depth` columns.
    """
    cell_type, part_type, total_type = types
    has_missing = cell_type is np.float64

    @cuda.jit
    def add_tile(
        values: DeviceArray,
        constants: DeviceArray,
        sides: tuple,
        lowest: float,
        p: float,
        factor: float,
        out: DeviceArray,
    ) -> None:
        ours = cuda.shared.array((chunk, _PITCH), cell_type)
        theirs = cuda.shared.array((chunk, _PITCH), cell_type)
        fixed = cuda.shared.array((3, chunk), cell_type)
        parts = cuda.local.array((SPAN, SPAN), part_type)
        totals = cuda.local.array((SPAN, SPAN), total_type)
        queries, others = sides
        x, y, width = cuda.threadIdx.x, cuda.threadIdx.y, values.shape[1]
        top, left = cuda.blockIdx.y * TILE, cuda.blockIdx.x * TILE
        is_inside = top + y < len(queries) and left + x < len(others)
        for i in range(SPAN):
            for j in range(SPAN):
                totals[i, j] = 0
        for start in range(0, width, chunk):
            for at in range(y * SIDE + x, chunk * TILE, SIDE * SIDE):
                row, column = at // chunk, at % chunk
                if start + column < width:
                    a = values[queries[min(top + row, len(queries) - 1)], start + column]
                    b = values[others[min(left + row, len(others) - 1)], start + column]
                    if has_missing:
                        ours[column, row] = as_float(a, lowest)
                        theirs[column, row] = as_float(b, lowest)
                    else:
                        ours[column, row], theirs[column, row] = a, b
                    if row < constants.shape[0] and depth == 1:
                        fixed[row, column] = constants[row, start + column]
            cuda.syncthreads()
            if is_inside:
                for i in range(SPAN):
                    for j in range(SPAN):
                        parts[i, j] = 0
                for c in range(0, min(chunk, width - start), depth):
                    for i in range(SPAN):
                        for j in range(SPAN):
                            parts[i, j] += term(
                                ours, y + i * SIDE, theirs, x + j * SIDE, c, fixed, p
                            )
                for i in range(SPAN):
                    for j in range(SPAN):
                        totals[i, j] += total_type(parts[i, j])
            cuda.syncthreads()
        for i in range(SPAN):
            for j in range(SPAN):
                row, column = top + y + i * SIDE, left + x + j * SIDE
                if row < len(queries) and column < len(others):
                    out[row, column] += totals[i, j] * factor

    return add_tile


@register_jitable
def _quantised(
    ours: DeviceArray, i: int, theirs: DeviceArray, j: int, c: int, fixed: DeviceArray, p: float
) -> float:
    return abs(ours[c, i] - theirs[c, j])


@register_jitable
def _ramp(
    ours: DeviceArray, i: int, theirs: DeviceArray, j: int, c: int, fixed: DeviceArray, p: float
) -> np.floating:
    return min(max(abs(ours[c, i] - theirs[c, j]) - fixed[0, c], np.float32(0)), fixed[1, c])


@register_jitable
def _mismatch(
    ours: DeviceArray, i: int, theirs: DeviceArray, j: int, c: int, fixed: DeviceArray, p: float
) -> np.floating:
    return fixed[1, c] if ours[c, i] != theirs[c, j] else np.float32(0)


def _planes(depth: int) -> Callable[..., float]:
    """Two or four planes of codes, and in an odd depth a last one of the cells that are known."""

    @register_jitable
    def count(
        ours: DeviceArray, i: int, theirs: DeviceArray, j: int, c: int, fixed: DeviceArray, p: float
    ) -> float:
        bits = (ours[c, i] ^ theirs[c, j]) | (ours[c + 1, i] ^ theirs[c + 1, j])
        if depth >= 4:
            bits |= (ours[c + 2, i] ^ theirs[c + 2, j]) | (ours[c + 3, i] ^ theirs[c + 3, j])
        if depth % 2:
            bits &= ours[c + depth - 1, i] & theirs[c + depth - 1, j]
        return cuda.popc(np.uint32(bits))

    return _tiled(count, (np.uint32, np.int32, np.int32), depth * _PLANE_WORDS, depth)


def _floats(power: int) -> Callable[..., float]:
    """Terms to the power 1 or 2, or with 0 to any `p`."""

    @register_jitable
    def term(
        ours: DeviceArray, i: int, theirs: DeviceArray, j: int, c: int, fixed: DeviceArray, p: float
    ) -> float:
        diff = clipped(ours[c, i], theirs[c, j], fixed[_SLOPE, c], fixed[_DEAD, c])
        return fixed[_WEIGHT, c] * (diff if power == 1 else diff * diff if power == 2 else diff**p)

    return _tiled(term, (np.float64, np.float64, np.float64))


_ON_QUANTISED = (np.float32, np.float32, np.int32)
KERNELS = {
    "quantised": _tiled(_quantised, _ON_QUANTISED),
    "ramps": _tiled(_ramp, _ON_QUANTISED),
    "mismatches": _tiled(_mismatch, _ON_QUANTISED),
    **{f"{depth} planes": _planes(depth) for depth in (2, 3, 4, 5)},
    "floats": _floats(1),
    "squares": _floats(2),
    "powers": _floats(0),
}


def add(
    kernel: str,
    values: DeviceArray,
    constants: DeviceArray,
    sides: tuple[DeviceArray, DeviceArray],
    *rest: object,
) -> None:
    queries, others = sides
    blocks = (-(-len(others) // TILE), -(-len(queries) // TILE))
    device.launch(KERNELS[kernel], blocks, (SIDE, SIDE), values, constants, sides, *rest)


@cuda.jit
def clear(out: DeviceArray) -> None:
    for at in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[at // out.shape[1], at % out.shape[1]] = 0


@cuda.jit
def raise_to(out: DeviceArray, power: float) -> None:
    for at in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        row, column = at // out.shape[1], at % out.shape[1]
        out[row, column] = out[row, column] ** power
