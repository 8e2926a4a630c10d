"""Copy rows into the panels that the tile kernels read. Lanes without a row are left alone.

`columns` picks from `values`, and may be None for all of them, which vectorises better.
"""

import numpy as np

from nearhit._relief.kernels.vectors import prefetch
from nearhit._runtime.jit import plain_kernel

WORDS = 256  # transposed at a time, so that the panel's part stays in cache


@plain_kernel
def pack_quantised(
    values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray | None,
    scaling: tuple[np.ndarray, np.ndarray, float, int],
    buffer: tuple[np.ndarray, np.ndarray],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Round clip((value - low) * factor, 0, top), with NaN as 0, and subtract `middle`.

    `scaling` holds those four. `buffer` is two views of WORDS words: as uint16 or uint32, which
    the values become, and as words. `out` is the panels, and each row's sum of quantised values
    and of rounding errors.
    """
    low, factor, top, middle = scaling
    quantised, words = buffer
    panels, totals, errors = out
    lanes, per_word = panels.shape[2], len(quantised) // WORDS
    for head in range(0, len(rows), lanes):
        for first in range(0, len(low), len(quantised)):
            size = len(low) - first
            if size < len(quantised):
                quantised[size] = 0
            else:
                size = len(quantised)
            for place in range(head, head + lanes if head + lanes < len(rows) else len(rows)):
                row, total, error = np.uint64(rows[place]), 0.0, 0.0
                later = (
                    rows[place + 1 if place + 1 < len(rows) else place] * values.shape[1] + first
                )
                for at in range(later, later + size if columns is None else 0, 8):
                    prefetch(values, at)
                for at in range(np.uint64(size)):
                    f = np.uint64(first) + at
                    value = values[row, f] if columns is None else values[row, columns[f]]
                    exact = (np.float64(value) - low[f]) * factor[f]
                    exact = exact if exact > 0 else 0.0
                    exact = exact if exact < top else top
                    rounded = np.int32(exact + 0.5)
                    quantised[at] = rounded - np.int32(middle)
                    total += rounded
                    error += abs(exact - rounded)
                totals[place] += np.int64(total) - middle * size
                errors[place] += error
                panel, lane = np.uint64(head // lanes), np.uint64(place - head)
                for word in range(np.uint64((size + per_word - 1) // per_word)):
                    panels[panel, np.uint64(first // per_word) + word, lane] = words[word]


@plain_kernel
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
