"""Single passes over a row-major table, where NumPy would take several."""

import numpy as np

from nearhit._runtime.jit import strict_kernel


@strict_kernel
def widen_ranges(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """So that they hold each column's values. A NaN makes both ends NaN."""
    for row in range(0, len(values), 2):
        first, second = values[row], values[min(row + 1, len(values) - 1)]
        for column in range(len(low)):
            x, y, least, most = first[column], second[column], low[column], high[column]
            least, most = (
                x if (x < least) | (x != x) else least,
                x if (x > most) | (x != x) else most,
            )
            low[column] = y if (y < least) | (y != y) else least
            high[column] = y if (y > most) | (y != y) else most


@strict_kernel
def count_tails(
    values: np.ndarray, lower: np.ndarray, upper: np.ndarray, below: np.ndarray, above: np.ndarray
) -> None:
    """Add how many of each column's values lie at or beyond each bound."""
    for row in range(len(values)):
        for column in range(len(lower)):
            below[column] += values[row, column] <= lower[column]
            above[column] += values[row, column] >= upper[column]
