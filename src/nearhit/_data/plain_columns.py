"""Quick proofs that a numeric column has no far outlier and is no ID, which spare sorting it."""

from collections.abc import Iterator

import numpy as np

from nearhit._data.dense import Dense
from nearhit._data.outliers import FENCE
from nearhit._data.table import Table
from nearhit._runtime.warm_up import takes_kernel

MANY_VALUES = 20
HEAD = 32  # rows that most often tell all that is needed
_CELLS_IN_CACHE = 2**16
_SECONDS_PER_CELL, _PARTS = 1e-9, 6
_FEW_OPEN = 0.1  # of the columns: only those are then read on
_WORTH_SORTING = 0.001  # of the columns: so few are sorted sooner than all are read on


def count_plain_values(table: Table) -> np.ndarray:
    """Each numeric column's distinct values, up to MANY_VALUES; 0 where there is no proof."""
    if not isinstance(table.storage, Dense) or not len(table.numeric):
        return np.zeros(len(table.numeric), int)
    n_known = table.n_rows - table.missing[table.numeric]
    return _count_two_or_three(table, n_known) + MANY_VALUES * _is_continuous(table, n_known)


def _is_continuous(table: Table, n_known: np.ndarray) -> np.ndarray:
    if table.numbers.dtype.kind != "f":
        return np.zeros(len(n_known), bool)
    head = table.numbers[:HEAD].T.copy()
    head.sort(axis=1)
    is_plain = _count((head[:, 1:] > head[:, :-1]).T) >= MANY_VALUES - 1
    is_plain &= (table.numbers[:4] > np.floor(table.numbers[:4])).any(axis=0)
    # If each decile lies so far from a centre, both ends are within the fences.
    middle = table.low + table.span / 2
    centre = (middle + head[:, head.shape[1] // 2]) / 2
    reach = 1.001 * (table.span / 2 + np.abs(centre - middle)) / (1 + 2 * FENCE)
    return _fill_both_tails(table.numbers, centre - reach, centre + reach, n_known // 10, is_plain)


def _fill_both_tails(
    numbers: np.ndarray, lower: np.ndarray, upper: np.ndarray, least: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """Those of some columns that were seen to have over `least` values at or beyond each bound."""
    below, above = np.zeros((2, len(lower)), np.int64)
    is_compiled = numbers.dtype == np.float64 and takes_kernel(numbers.size * _SECONDS_PER_CELL)
    is_open = asked
    for block in np.array_split(numbers, _PARTS) if is_compiled else _row_blocks(numbers):
        if is_open.mean() <= _WORTH_SORTING:
            break
        if is_compiled:
            from nearhit._data.kernels import count_tails

            count_tails(block, lower, upper, below, above)
        elif is_open.mean() > _FEW_OPEN:
            below += _count(block <= lower)
            above += _count(block >= upper)
        else:
            cells = block.take(some := np.flatnonzero(is_open), axis=1)
            below[some] += _count(cells <= lower[some])
            above[some] += _count(cells >= upper[some])
        is_open = asked & (np.minimum(below, above) <= least)
    return asked & ~is_open


def _count_two_or_three(table: Table, n_known: np.ndarray) -> np.ndarray:
    """For columns that hold only the ends of their range and its middle, as genotypes do."""
    low, middle, high = (table.low + np.outer([0, 0.5, 1], table.span)).astype(table.numbers.dtype)
    middle = np.where(middle == table.low + table.span / 2, middle, low)
    at_ends, in_middle = np.zeros((2, len(n_known)), np.int64)
    first = table.numbers[0]
    if ((first == low) | (first == middle) | (first == high)).mean() < 0.5:
        return at_ends
    for block in _row_blocks(table.numbers):
        at_ends += _count((block == low) | (block == high))
        in_middle += _count(block == middle)
    in_middle *= middle > low
    return np.where(at_ends + in_middle == n_known, 2 + (in_middle > 0), 0)


def _row_blocks(numbers: np.ndarray) -> Iterator[np.ndarray]:
    step = min(max(HEAD, _CELLS_IN_CACHE // numbers.shape[1]), 255)
    return (numbers[start : start + step] for start in range(0, len(numbers), step))


def _count(are_true: np.ndarray) -> np.ndarray:
    """By column, of at most 255 rows."""
    return are_true.view(np.uint8).sum(axis=0, dtype=np.uint8)
