"""Loops that NumPy takes in several passes. Each adds in NumPy's order, and gives its very bits."""

import numpy as np

from nearhit._runtime.jit import strict_kernel

TAPS_AT_ONCE = 8


@strict_kernel
def add_by_code(codes: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """out[table, codes[table, row]] += values[row]"""
    width = values.shape[1]
    for table in range(len(codes)):
        own, sums = codes[table], out[table]
        if width > 4:
            for row in range(len(own)):
                code = np.uint64(own[row])
                for column in range(width):
                    sums[code, column] += values[row, column]
            continue
        for row in range(len(own)):  # starting a loop would take longer than these few sums
            code = np.uint64(own[row])
            sums[code, 0] += values[row, 0]
            if width > 1:
                sums[code, 1] += values[row, 1]
            if width > 2:
                sums[code, 2] += values[row, 2]
            if width > 3:
                sums[code, 3] += values[row, 3]


@strict_kernel
def filter_rows(
    values: np.ndarray,
    order: np.ndarray,
    means: np.ndarray,
    taps: np.ndarray,
    starts: np.ndarray,
    space: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """See `autoregression._Taps`. `space` is flat: the running sums, and some rows of results."""
    sums, results = space
    width, place, phase = np.uint64(values.shape[1]), 0, 0
    end = np.uint64(len(sums)) - np.uint64(len(order)) * width
    while place < len(order):
        is_steady = place >= len(taps) - 1
        rows = order[place : place + (len(results) // values.shape[1] if is_steady else 1)]
        for row in rows:
            own, centre = values[row], means[phase]
            for column in range(width):
                sums[end + column] = sums[end - width + column] + (own[column] - centre[column])
            end, phase = end + width, phase + 1 if phase + 1 < len(means) else 0
        size, weights = len(rows) * values.shape[1], taps[len(taps) - 1 if is_steady else place]
        results[:size] = 0
        for tap in range(0, len(starts), TAPS_AT_ONCE):
            w0, w1, w2, w3, w4, w5, w6, w7 = weights[tap : tap + TAPS_AT_ONCE]
            a, b, c, d, e, f, g, h = starts[tap : tap + TAPS_AT_ONCE]
            now = sums[place * values.shape[1] :]
            s0, s1, s2, s3 = now[a * width :], now[b * width :], now[c * width :], now[d * width :]
            s4, s5, s6, s7 = now[e * width :], now[f * width :], now[g * width :], now[h * width :]
            for at in range(size):
                half = results[at] + w0 * s0[at] + w1 * s1[at] + w2 * s2[at] + w3 * s3[at]
                results[at] = half + w4 * s4[at] + w5 * s5[at] + w6 * s6[at] + w7 * s7[at]
        for at in range(len(rows)):
            target, first = out[rows[at]], np.uint64(at) * width
            for column in range(width):
                target[column] = results[first + column]
        place += len(rows)
