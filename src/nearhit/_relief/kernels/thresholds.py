"""Rows of a tile of int32 estimates, against thresholds (see `screens.radius`).

A row has `ends[-1]` estimates, of which that at `own[row]`, to itself, doesn't count.
"""

import numpy as np

from nearhit._runtime.jit import plain_kernel


@plain_kernel
def find_moments(tile: np.ndarray, own: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    """Each row's mean and variance."""
    count = ends[len(ends) - 1]
    for row in range(len(own)):
        tile[row, own[row]], total, squares = 0, 0.0, 0.0
        for at in range(count):
            total += tile[row, at]  # exact, below 2**53
        mean = total / (count - 1)
        for first, stop in ((0, own[row]), (own[row] + 1, count)):
            for at in range(np.uint64(first), np.uint64(stop)):
                squares += (tile[row, at] - mean) * (tile[row, at] - mean)
        out[0, row], out[1, row] = mean, squares / (count - 1)


@plain_kernel
def count_between(
    tile: np.ndarray, ends: np.ndarray, lows: np.ndarray, highs: np.ndarray, out: np.ndarray
) -> None:
    """Add each row's estimates from its low to its high bound, which are int32 too."""
    for row in range(len(out)):
        low, high, count = lows[row], highs[row], np.int32(0)
        for at in range(ends[len(ends) - 1]):
            count = np.int32(count + ((tile[row, at] >= low) & (tile[row, at] <= high)))
        out[row] += count
