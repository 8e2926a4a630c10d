"""Float64 work on chosen pairs of rows: their distances, and weighted sums of their diffs.

Numbers are float64, float32 or int8, with NaN for a gap. Codes are int8 or int32, negative for a
gap. A pair with a gap adds nothing here. A numeric diff is |x - y| * slope, or with a ramp
clip(|x - y| * slope - dead, 0, 1); `dead` is None where no column has one.

Columns are taken a slab at a time, so that rows which many pairs share stay in cache.
"""

from typing import Any

import numpy as np

from nearhit._kernels.jit import kernel

_SLAB_BYTES = 8192


@kernel
def _gap(x: float, y: float) -> float:
    gap = abs(np.float64(x) - np.float64(y))
    return gap if gap > 0 else 0.0


@kernel
def _ramp(gap: float, slope: float, dead: float) -> float:
    diff = gap * slope - dead
    diff = diff if diff > 0 else 0.0
    return diff if diff < 1 else 1.0


@kernel
def add_numeric_distances(
    numbers: np.ndarray,
    slope: np.ndarray,
    dead: Any,
    weights: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    out: np.ndarray,
) -> None:
    width = _SLAB_BYTES // numbers.itemsize
    for start in range(0, numbers.shape[1], width):
        slopes, scales = slope[start : start + width], weights[start:]
        for pair in range(len(first)):
            x, y = numbers[first[pair], start:], numbers[second[pair], start:]
            total = 0.0
            if dead is None:
                for f in range(len(slopes)):
                    total += _gap(x[f], y[f]) * slopes[f] * scales[f]
            else:
                deads = dead[start:]
                for f in range(len(slopes)):
                    total += _ramp(_gap(x[f], y[f]), slopes[f], deads[f]) * scales[f]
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
def add_numeric_sums(
    numbers: np.ndarray,
    slope: np.ndarray,
    dead: Any,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """out[slot] += weight * diff. Without a ramp the caller applies the slope afterwards."""
    first, second, slots, weights = pairs
    width = _SLAB_BYTES // numbers.itemsize
    for start in range(0, numbers.shape[1], width):
        size = min(width, numbers.shape[1] - start)
        at = 0
        while at < len(first):
            # Up to five pairs share the loads of their query row and of the sums.
            last = at
            while (
                last < min(at + 4, len(first) - 1)
                and first[last + 1] == first[at]
                and slots[last + 1] == slots[at]
            ):
                last += 1
            x, sums = numbers[first[at], start:], out[slots[at], start:]
            y0, w0 = numbers[second[at], start:], weights[at]
            if last == at and dead is None:
                for f in range(size):
                    sums[f] += w0 * _gap(x[f], y0[f])
                at += 1
                continue
            e1, e2, e3 = min(at + 1, last), min(at + 2, last), min(at + 3, last)
            y1, w1 = numbers[second[e1], start:], weights[e1] * (at + 1 <= last)
            y2, w2 = numbers[second[e2], start:], weights[e2] * (at + 2 <= last)
            y3, w3 = numbers[second[e3], start:], weights[e3] * (at + 3 <= last)
            y4, w4 = numbers[second[last], start:], weights[last] * (at + 4 <= last)
            if dead is None:
                for f in range(size):
                    sums[f] += (
                        w0 * _gap(x[f], y0[f])
                        + w1 * _gap(x[f], y1[f])
                        + w2 * _gap(x[f], y2[f])
                        + w3 * _gap(x[f], y3[f])
                        + w4 * _gap(x[f], y4[f])
                    )
            else:
                slopes, deads = slope[start:], dead[start:]
                for f in range(size):
                    sums[f] += (
                        w0 * _ramp(_gap(x[f], y0[f]), slopes[f], deads[f])
                        + w1 * _ramp(_gap(x[f], y1[f]), slopes[f], deads[f])
                        + w2 * _ramp(_gap(x[f], y2[f]), slopes[f], deads[f])
                        + w3 * _ramp(_gap(x[f], y3[f]), slopes[f], deads[f])
                        + w4 * _ramp(_gap(x[f], y4[f]), slopes[f], deads[f])
                    )
            at = last + 1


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
