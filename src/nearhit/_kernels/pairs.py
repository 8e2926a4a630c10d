"""Float64 work on chosen pairs of rows: their distances, and weighted sums of their diffs.

Numbers are float64, float32 or int8, with NaN for a gap. Codes are int8 or int32, negative for a
gap. A pair with a gap adds nothing here. With `ramps`, which holds slopes and dead zones, a
numeric diff is clip(|x - y| * slope - dead, 0, 1). Without, it is |x - y|, and the slope is left to
the caller. `ramps` and `gaps` are None where no column has any, which compiles a shorter loop.

Columns are taken a slab at a time, so that rows which many pairs share stay in cache. Unsigned
indices spare the check for negative ones, and slices are avoided since each counts a reference.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nearhit._kernels.jit import kernel

CODES = 32
_LONGEST_COUNT = 64  # fits a byte, and that many rows' cache lines stay close
_SLAB_CODES = 1024
_SLAB_BYTES = 8192
_WINDOW_BYTES = 2**18


@kernel
def _diff(x: float, y: float, f: int, ramps: Any, gaps: Any) -> float:
    diff: Any = abs(np.float64(x) - np.float64(y))
    if ramps is not None:
        diff = diff * ramps[0, f] - ramps[1, f]
        diff = diff if diff > 0 else 0.0
        return diff if diff < 1 else 1.0
    if gaps is not None:
        return diff if diff > 0 else 0.0
    return diff


@kernel
def add_numeric_distances(
    numbers: np.ndarray,
    ramps: Any,
    gaps: Any,
    weights: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    out: np.ndarray,
) -> None:
    width = _SLAB_BYTES // numbers.itemsize
    for start in range(0, numbers.shape[1], width):
        stop = min(start + width, numbers.shape[1])
        for pair in range(len(first)):
            i, j, total = first[pair], second[pair], 0.0
            for f in range(np.uint64(start), np.uint64(stop)):
                total += weights[f] * _diff(numbers[i, f], numbers[j, f], f, ramps, gaps)
            out[pair] += total


@kernel
def add_nominal_distances(
    codes: np.ndarray, weights: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    for pair in range(len(first)):
        x, y = codes[first[pair]], codes[second[pair]]
        total = 0.0
        for f in range(len(x)):
            total += weights[f] * ((x[f] != y[f]) & ((x[f] | y[f]) >= 0))
        out[pair] += total


@kernel
def _find_runs(
    first: np.ndarray, second: np.ndarray, slots: np.ndarray, ascending: bool, starts: np.ndarray
) -> int:
    """Where the stretches of one query row and slot begin, and how many there are."""
    count = 0
    for at in range(len(first)):
        before = max(at - 1, 0)
        starts[count] = at
        count += (
            (at == 0)
            | (first[at] != first[before])
            | (slots[at] != slots[before])
            | (ascending & (second[at] < second[before]))
        )
    starts[count] = len(first)
    return count


@kernel
def add_numeric_sums(
    numbers: np.ndarray,
    ramps: Any,
    gaps: Any,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """out[slot] += weight * diff."""
    first, second, slots, weights = pairs
    n_rows, n_columns = numbers.shape
    width = min(_SLAB_BYTES // numbers.itemsize, n_columns)
    # Where a large share of all rows is weighed, all queries visit a few of them at a time.
    window = _WINDOW_BYTES // (width * numbers.itemsize)
    starts = np.empty(len(first) + 1, np.int64)
    n_runs = _find_runs(first, second, slots, window < n_rows, starts)
    if n_runs * (n_rows // window + 1) * 4 > len(first):
        window, n_runs = n_rows, _find_runs(first, second, slots, window < 0, starts)
    cursors = np.empty(n_runs, np.int64)
    for start in range(0, n_columns, width):
        for run in range(n_runs):
            cursors[run] = starts[run]
        for end_row in range(window, n_rows + window, window):
            for run in range(n_runs):
                begin = stop = cursors[run]
                while stop < starts[run + 1] and second[stop] < end_row:
                    stop += 1
                cursors[run] = stop
                i, slot = first[starts[run]], slots[starts[run]]
                # Five pairs share the loads of the query row and of the sums.
                for at in range(begin, stop, 5):
                    e1, e2 = min(at + 1, stop - 1), min(at + 2, stop - 1)
                    e3, e4 = min(at + 3, stop - 1), min(at + 4, stop - 1)
                    j0, w0 = second[at], weights[at]
                    j1, w1 = second[e1], weights[e1] * (at + 1 < stop)
                    j2, w2 = second[e2], weights[e2] * (at + 2 < stop)
                    j3, w3 = second[e3], weights[e3] * (at + 3 < stop)
                    j4, w4 = second[e4], weights[e4] * (at + 4 < stop)
                    for f in range(np.uint64(start), np.uint64(min(start + width, n_columns))):
                        x = numbers[i, f]
                        out[slot, f] += (
                            w0 * _diff(x, numbers[j0, f], f, ramps, gaps)
                            + w1 * _diff(x, numbers[j1, f], f, ramps, gaps)
                            + w2 * _diff(x, numbers[j2, f], f, ramps, gaps)
                            + w3 * _diff(x, numbers[j3, f], f, ramps, gaps)
                            + w4 * _diff(x, numbers[j4, f], f, ramps, gaps)
                        )


@intrinsic
def _add_mismatches(_: Any, arrays: Any, indices: Any, weight: Any) -> Any:
    """For CODES columns, count in bytes the rows of a run that differ from one row; then weigh.

    `arrays` is (codes, second, out), and `indices` (row, begin, stop, slot, column, skipped). The
    first `skipped` columns get nothing.
    """

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        codes, second, out = (
            context.make_array(kind)(context, b, value)
            for kind, value in zip(arrays, cgutils.unpack_tuple(b, values[0]), strict=True)
        )
        row, begin, stop, slot, column, skipped = cgutils.unpack_tuple(b, values[1])

        def vector(element: Any) -> Any:
            return ir.VectorType(element, CODES)

        def at(array: Any, index: Any) -> Any:
            start = b.mul(index, b.extract_value(array.shape, 1))
            pointer = b.gep(array.data, [b.add(start, column)])
            return b.bitcast(pointer, vector(pointer.type.pointee).as_pointer())

        def splat(value: Any) -> Any:
            one = b.insert_element(vector(value.type)(ir.Undefined), value, ir.IntType(32)(0))
            return b.shuffle_vector(one, one, vector(ir.IntType(32))(None))

        octets = vector(ir.IntType(8))
        x, counts = b.load(at(codes, row), align=1), cgutils.alloca_once(b, octets)
        b.store(octets(None), counts)
        with cgutils.for_range_slice(b, begin, stop, begin.type(1)) as (pair, _):
            y = b.load(at(codes, b.load(b.gep(second.data, [pair]))), align=1)
            differ = b.and_(b.icmp_signed("!=", x, y), b.icmp_signed(">=", y, y.type(None)))
            b.store(b.add(b.load(counts), b.zext(differ, octets)), counts)
        is_new = b.icmp_signed(
            ">=", octets(list(range(CODES))), splat(b.trunc(skipped, ir.IntType(8)))
        )
        wanted = b.and_(is_new, b.icmp_signed(">=", x, x.type(None)))
        found = b.uitofp(b.select(wanted, b.load(counts), octets(None)), vector(ir.DoubleType()))
        sums = at(out, slot)
        b.store(b.fadd(b.load(sums, align=1), b.fmul(found, splat(values[2]))), sums, align=1)
        return context.get_dummy_value()

    return types.void(arrays, indices, weight), generate


@kernel
def add_nominal_sums(
    codes: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[slot] += weight * diff, for runs of pairs and at least CODES columns."""
    first, second, slots, weights = pairs
    n_columns = codes.shape[1]
    for start in range(0, n_columns, _SLAB_CODES):
        begin = end = 0
        for run in range(len(sizes)):
            end += sizes[run]
            after = min(run + 1, len(sizes) - 1)
            alike = (first[after] == first[run]) & (slots[after] == slots[run])
            if alike & (weights[after] == weights[run]) & (after > run):
                continue
            while begin < end and weights[run] != 0:
                stop = min(begin + _LONGEST_COUNT, end)
                for column in range(start, min(start + _SLAB_CODES, n_columns), CODES):
                    # The last vector overlaps the one before, so as not to read past the row.
                    here = min(column, n_columns - CODES)
                    indices = (first[run], begin, stop, slots[run], here, column - here)
                    _add_mismatches((codes, second, out), indices, weights[run])
                begin = stop
            begin = end
