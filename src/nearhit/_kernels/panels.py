"""Copy rows into the panels that the tile kernels read. Lanes without a row are left alone.

`columns` picks from `values`, and may be None for all of them, which vectorises better.
"""

import numpy as np

from nearhit._kernels.jit import kernel

_WORDS = 256  # transposed at a time, so that the panel's part stays in cache


@kernel
def pack_quantised(
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray | None,
    low: np.ndarray,
    factor: np.ndarray,
    top: float,
    panels: np.ndarray,
    totals: np.ndarray,
) -> float:
    """Round clip((value - low) * factor, 0, top) to uint16, two to a word, with NaN as 0.

    Adds each row's quantised values to `totals`, and returns the largest sum of a row's rounding
    errors.
    """
    lanes, count = panels.shape[2], len(low)
    quantised = np.empty(2 * _WORDS, np.uint16)
    words = quantised.view(np.uint32)
    errors = np.zeros(len(rows))
    for head in range(0, len(rows), lanes):
        panel = panels[head // lanes]
        for first in range(0, count, 2 * _WORDS):
            size = min(2 * _WORDS, count - first)
            lows, factors = low[first:], factor[first:]
            quantised[min(size, 2 * _WORDS - 1)] = 0
            for place in range(head, min(head + lanes, len(rows))):
                row = values[rows[place]]
                part = row[first:]
                total, error = 0.0, 0.0
                for f in range(size):
                    value = part[f] if columns is None else row[columns[first + f]]
                    exact = (np.float64(value) - lows[f]) * factors[f]
                    exact = exact if exact > 0 else 0.0
                    exact = exact if exact < top else top
                    rounded = np.int32(exact + 0.5)
                    quantised[f] = rounded
                    total += rounded
                    error += abs(exact - rounded)
                totals[place] += np.int64(total)
                errors[place] += error
                target = panel[first // 2 :]
                lane = np.uint64(place - head)
                for word in range((size + 1) // 2):
                    target[word, lane] = words[word]
    worst = 0.0
    for error in errors:
        worst = max(worst, error)
    return worst


@kernel
def pack_floats(
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    low: np.ndarray,
    factor: np.ndarray,
    negative_is_missing: bool,
    panels: np.ndarray,
) -> None:
    """Store (value - low) * factor, with NaN for a missing value."""
    lanes = panels.shape[2]
    for place in range(len(rows)):
        row, panel, lane = values[rows[place]], panels[place // lanes], np.uint64(place % lanes)
        for f in range(len(columns)):
            value = np.float64(row[np.uint64(columns[f])])
            is_missing = negative_is_missing and value < 0
            panel[f, lane] = np.nan if is_missing else (value - low[f]) * factor[f]
