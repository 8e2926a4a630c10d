"""The weighted diffs of a dense table's numbers, in an order that keeps their rows in cache."""

import numpy as np

from nearhit._backends.screens.terms import aligned_empty
from nearhit._core.blocks import Layout, Pairs
from nearhit._kernels import sums as kernels
from nearhit._kernels.sums import Runs

_LANES = 24, 16, 4, 1
_SHIFTS = 7, 10  # a band has from 2**7 to 2**10 rows
_PAIRS_PER_BAND = 10  # for each query row, at least
_VISITS_PER_ROW = 12  # which make it worth copying into a band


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
    starts, entries, second = np.empty((3, count + 1), np.int64)
    found = Runs(starts, entries, np.empty(count, np.uint16), second, np.empty(count))
    position = layout.position if shift else None
    n_runs = kernels.find_runs(pairs.arrays, pairs.run_sizes, position, shift, found)
    bands = found.bands[:n_runs]
    order = np.argsort(bands, kind="stable") if shift else slice(None)
    entries, begins, stops = entries[:n_runs][order], starts[:n_runs], starts[1 : n_runs + 1]
    runs = (pairs.first[entries], begins[order], stops[order], pairs.slots[entries])
    arguments = (numbers, *form, runs, (second, found.weights))
    if shift:
        band = aligned_empty((1 << shift, len(lanes)), np.float64)
        band_starts = np.append(0, np.cumsum(np.bincount(bands)))
        kernels.add_banded_sums(*arguments, (band_starts, layout.order, band), lanes, sums)
    else:
        kernels.add_numeric_sums(*arguments, lanes, sums)
    return sums


def _band_shift(pairs: Pairs, n_rows: int) -> int:
    """Where a large share of all rows is weighed, they are visited in bands. 0 for no bands."""
    if len(pairs.second) < _VISITS_PER_ROW * n_rows:
        return 0
    n_queries = int(np.count_nonzero(pairs.first[1:] != pairs.first[:-1])) + 1
    shift = max(
        (_PAIRS_PER_BAND * n_queries * n_rows // len(pairs.second)).bit_length(), _SHIFTS[0]
    )
    return shift if shift <= _SHIFTS[1] and n_rows >> shift < 2**16 else 0
