"""The weighted diffs of a dense table's numbers, in an order that keeps their rows in cache."""

import numpy as np

from nearhit._backends.screens.terms import aligned_empty
from nearhit._core.blocks import Layout, Pairs
from nearhit._kernels import sums as kernels
from nearhit._kernels.sums import BLOCK_COLUMNS, LONGEST_RUN, Runs
from nearhit._kernels.tiles import LANES

_LANES = 32 if LANES == 32 else 24, 16, 4, 1  # as many as the registers hold, twice
_SHIFTS = 7, 10  # a band has from 2**7 to 2**10 rows
_PAIRS_PER_BAND = 10  # for each query row, at least
_VISITS_PER_ROW = 12  # which make it worth copying into a band
_LONG_ENTRY = 64  # pairs
_NARROW_BLOCK = 128  # columns
_BYTES_IN_CACHE = 3 * 2**18


def numeric_sums(
    numbers: np.ndarray,
    form: tuple[np.ndarray | None, bool | None],
    layout: Layout,
    pairs: Pairs,
    n_slots: int,
) -> np.ndarray:
    """`form` is the kernels' `ramps` and `has_missing`."""
    sums, count = np.zeros((n_slots, numbers.shape[1])), len(pairs.second)
    lanes = (0,) * next(width for width in _LANES if width <= numbers.shape[1])
    shift = _band_shift(pairs, len(numbers))
    starts, entries = np.empty((2, count + 1), np.int32)
    # Narrow places, and one weight for a long run, leave the cache to the band.
    second = np.empty(count + LONGEST_RUN, np.uint16 if shift else np.int64)
    weights = None if shift and count > _LONG_ENTRY * len(pairs.first) else np.empty(count)
    found = Runs(starts, entries, np.empty(count, np.uint16), second)
    position = layout.position if shift else None
    n_runs = kernels.find_runs(pairs.arrays, pairs.run_sizes, position, shift, found, weights)
    bands = found.bands[:n_runs]
    order: np.ndarray | slice = slice(None)
    if shift:
        order = np.argsort(bands, kind="stable")
    elif np.array_equal(*np.array_split(pairs.first, 2)):
        # The same pairs come twice, for two slots. The second then finds their rows in cache.
        order = np.argsort(layout.position[pairs.first[entries[:n_runs]]], kind="stable")
    entries, edges = entries[:n_runs][order], starts[: n_runs + 1].astype(np.int64)
    runs = (pairs.first[entries], edges[:-1][order], edges[1:][order], pairs.slots[entries])
    arguments = (numbers, *form, runs, (second, weights))
    if shift:
        band = aligned_empty((1 << shift, len(lanes)), np.float64)
        band_starts = np.append(0, np.cumsum(np.bincount(bands)))
        by_run = pairs.weights[entries]
        kernels.add_banded_sums(*arguments, by_run, (band_starts, layout.order, band), lanes, sums)
    else:
        kernels.add_numeric_sums(*arguments, *_column_blocks(numbers), lanes, sums)
    return sums


def _column_blocks(numbers: np.ndarray) -> tuple[int, tuple[int, int]]:
    """How many columns to take at a time, and by how many pairs and columns to fetch ahead."""
    if numbers.shape[1] > BLOCK_COLUMNS and numbers[:, :_NARROW_BLOCK].nbytes <= _BYTES_IN_CACHE:
        return _NARROW_BLOCK, (0, _NARROW_BLOCK)  # a block of all rows then stays in cache
    return BLOCK_COLUMNS, (LONGEST_RUN, 0)


def _band_shift(pairs: Pairs, n_rows: int) -> int:
    """Where a large share of all rows is weighed, they are visited in bands. 0 for no bands."""
    if len(pairs.second) < _VISITS_PER_ROW * n_rows:
        return 0
    n_queries = int(np.count_nonzero(pairs.first[1:] != pairs.first[:-1])) + 1
    shift = max(
        (_PAIRS_PER_BAND * n_queries * n_rows // len(pairs.second)).bit_length(), _SHIFTS[0]
    )
    return shift if shift <= _SHIFTS[1] and n_rows >> shift < 2**16 else 0
