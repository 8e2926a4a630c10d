"""Float64 distances of chosen pairs of rows.

Numbers are float64, float32 or int8, with NaN for a missing value. Codes are int8 or int32,
negative for a missing value. A pair with a missing value adds nothing here. With `ramps`, which
holds slopes and dead zones, a numeric diff is clip(|x - y| * slope - dead, 0, 1). Without, it is |x
- y|, and the slope is left to the caller. `ramps` and `has_missing` are None where no column has
any, which compiles a shorter loop; so is `squared` unless p is 2.

Columns are taken a block at a time, so that rows which many pairs share stay in cache. Unsigned
indices spare the check for negative ones, and slices are avoided since each counts a reference.
"""

import numpy as np

from nearhit._kernels.jit import kernel

_BLOCK_BYTES = 8192


@kernel
def _diff(x: float, y: float, f: int, ramps: np.ndarray | None, has_missing: bool | None) -> float:
    diff: float = abs(np.float64(x) - np.float64(y))
    if ramps is not None:
        diff = diff * ramps[0, f] - ramps[1, f]
        diff = diff if diff > 0 else 0.0
        return diff if diff < 1 else 1.0
    if has_missing is not None:
        return diff if diff > 0 else 0.0
    return diff


@kernel
def add_numeric_distances(
    numbers: np.ndarray,
    ramps: np.ndarray | None,
    has_missing: bool | None,
    squared: bool | None,
    weights: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    out: np.ndarray,
) -> None:
    width = _BLOCK_BYTES // numbers.itemsize
    for start in range(0, numbers.shape[1], width):
        stop = min(start + width, numbers.shape[1])
        for pair in range(len(first)):
            i, j, total = first[pair], second[pair], 0.0
            for f in range(np.uint64(start), np.uint64(stop)):
                diff = _diff(numbers[i, f], numbers[j, f], f, ramps, has_missing)
                total += weights[f] * (diff if squared is None else diff * diff)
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
