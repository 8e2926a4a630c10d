"""What missing cells add, looked up in the tables of expected diffs (see `_engine.gaps`).

`index` is (starts, columns, donors, offsets, slots). Row i lacks the gappy columns
`columns[starts[i]:starts[i + 1]]`, in ascending order. Such a column g adds
`table[donors[i], offsets[g] + slots[g, j]]` against row j. Each kernel covers the gaps of the
first row of a pair; the caller swaps the sides for the rest.
"""

import numpy as np

from nearhit._kernels.jit import kernel

Index = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_COLUMNS_IN_CACHE = 128


@kernel
def add_gap_tile(
    index: Index, table: np.ndarray, rows: np.ndarray, others: np.ndarray, out: np.ndarray
) -> None:
    """out[i, j] += the gaps of rows[i] against others[j]. Rows of a donor share look-ups."""
    starts, columns, donors, offsets, slots = index
    looked_up = np.empty((_COLUMNS_IN_CACHE, len(others)), out.dtype)
    looked_up_for = np.empty(_COLUMNS_IN_CACHE, np.int64)
    cursors = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        cursors[i] = starts[rows[i]]
    for first in range(0, len(offsets), _COLUMNS_IN_CACHE):
        for g in range(_COLUMNS_IN_CACHE):
            looked_up_for[g] = -1
        for i in range(len(rows)):
            donor, stop, sums = donors[rows[i]], starts[rows[i] + 1], out[i]
            while cursors[i] < stop and columns[cursors[i]] < first + _COLUMNS_IN_CACHE:
                g = columns[cursors[i]]
                cursors[i] += 1
                values = looked_up[g - first]
                if looked_up_for[g - first] != donor:
                    looked_up_for[g - first] = donor
                    expected, slot = table[donor, offsets[g] :], slots[g]
                    for j in range(len(others)):
                        values[j] = expected[np.uint64(slot[np.uint64(others[j])])]
                for j in range(len(others)):
                    sums[j] += values[j]


@kernel
def add_gap_distances(
    index: Index, table: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    starts, columns, donors, offsets, slots = index
    for pair in range(len(first)):
        row, other = first[pair], second[pair]
        for at in range(starts[row], starts[row + 1]):
            g = columns[at]
            out[pair] += table[donors[row], offsets[g] + slots[g, other]]


@kernel
def add_gap_sums(
    index: Index,
    table: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """out[slot, gappy column] += weight * expected diff."""
    starts, columns, donors, offsets, slots = index
    first, second, out_slots, weights = pairs
    for pair in range(len(first)):
        row, other = first[pair], second[pair]
        for at in range(starts[row], starts[row + 1]):
            g = columns[at]
            diff = table[donors[row], offsets[g] + slots[g, other]]
            out[out_slots[pair], g] += weights[pair] * diff
