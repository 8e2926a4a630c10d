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

from nearhit._kernels.jit import kernel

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


@kernel
def add_nominal_sums(
    codes: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """out[slot] += weight * diff. Pairs of one weight are counted in bytes first."""
    first, second, slots, weights = pairs
    counts = np.zeros(_SLAB_BYTES, np.uint8)
    for start in range(0, codes.shape[1], _SLAB_BYTES):
        size = min(_SLAB_BYTES, codes.shape[1] - start)
        counted = 0
        for at in range(len(first)):
            x, y = codes[first[at], start:], codes[second[at], start:]
            for f in range(size):
                counts[f] += (x[f] != y[f]) & ((x[f] | y[f]) >= 0)
            counted += 1
            if (
                counted == 255
                or at + 1 == len(first)
                or weights[at + 1] != weights[at]
                or slots[at + 1] != slots[at]
            ):
                sums, weight = out[slots[at], start:], weights[at]
                for f in range(size):
                    sums[f] += weight * np.int32(counts[f])
                for f in range(size):
                    counts[f] = 0
                counted = 0
