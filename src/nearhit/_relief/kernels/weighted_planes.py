"""Integer distances between genotypes whose variants weigh differently (see `genomes.py`).

Two variants of a query row can hold 16 patterns of bits. What each adds against a strip of rows is
tabulated, so a query row then adds up one row of the table for every two variants.
"""

import numpy as np

from nearhit._relief.kernels.row_sums import add_rows
from nearhit._runtime.jit import plain_kernel

STRIP = 128  # rows
TABLE_SHAPES = (16 * 16, STRIP), (4 * 32, STRIP)


@plain_kernel
def add_weighted_estimates(
    queries: np.ndarray,
    panels: np.ndarray,
    terms: np.ndarray,
    space: tuple[np.ndarray, ...],
    upper: bool,
    out: np.ndarray,
) -> None:
    """out[i, j] += terms[variant, 0] where one plane differs, and terms[variant, 1] where both do.

    `terms` and `out` are int32. `space` is two int32 tables, for pairs of variants and for single
    ones; 2 × STRIP uint32; and 16 int64. With `upper`, cells below the diagonal may be skipped.
    """
    table, singles, words, wanted = space
    lanes, n_rows = panels.shape[2], len(panels) * panels.shape[2]
    for left in range(0, n_rows, STRIP):
        count = STRIP if left + STRIP < n_rows else n_rows - left
        for step in range(0, panels.shape[1], 2):
            for first in range(0, count, lanes):
                panel = (left + first) // lanes
                for lane in range(lanes):
                    at = np.uint64(first + lane)
                    words[0, at], words[1, at] = (
                        panels[panel, step, lane],
                        panels[panel, step + 1, lane],
                    )
            for row in range(4 * 32):  # a variant's four patterns
                bit = np.uint32(1 << (row >> 2))
                ours, more = np.uint32(bit * (row & 1)), np.uint32(bit * (row >> 1 & 1))
                one, two = terms[16 * step + (row >> 2), 0], terms[16 * step + (row >> 2), 1]
                for j in range(STRIP):
                    a, b = (words[0, j] & bit) != ours, (words[1, j] & bit) != more
                    singles[row, j] = two if a & b else one if a | b else np.int32(0)
            for row in range(16 * 16):
                low = np.uint64(8 * (row >> 4) + (row & 1) + (row >> 1 & 2))
                high = np.uint64(8 * (row >> 4) + 4 + (row >> 1 & 1) + (row >> 2 & 2))
                for j in range(STRIP):
                    table[row, j] = singles[low, j] + singles[high, j]
            panel = lane = 0
            for i in range(left + count if upper and left + count < len(out) else len(out)):
                x, y = (
                    np.int64(queries[panel, step, lane]),
                    np.int64(queries[panel, step + 1, lane]),
                )
                panel, lane = (panel, lane + 1) if lane + 1 < lanes else (panel + 1, 0)
                for pair in range(16):
                    wanted[pair] = 16 * pair + (x >> 2 * pair & 3) + 4 * (y >> 2 * pair & 3)
                add_rows((table, wanted, out), (i * out.shape[1] + left, count, 16))
