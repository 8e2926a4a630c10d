"""Columns that depend only on each row's level, and their products by way of tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearhit._stats.sums import sums_by_code

_FEW_BLOCKS, _FEW_COLUMNS, _MOST_LEVELS = 4, 3, 512
_WORTH_A_TABLE = 2**19  # multiplications
_ROWS_AT_ONCE = 2**15  # a longer sum of equal weights would round by more than the solver's ridge


@dataclass(frozen=True)
class Coded:
    """Columns that depend only on each row's level. They stand in for an array."""

    by_level: np.ndarray
    codes: np.ndarray
    __array_ufunc__ = None  # leaves `array @ coded` to this class

    @classmethod
    def indicators(cls, codes: np.ndarray, of_level: np.ndarray | None = None) -> "Coded":
        """Of the levels that occur, or of some groups of them, but for the commonest."""
        counts = np.bincount(codes, minlength=0 if of_level is None else len(of_level))
        of_level = np.arange(len(counts)) if of_level is None else of_level
        counts = np.bincount(of_level, counts)
        counts[counts.argmax()] = 0
        return cls((of_level[:, None] == np.flatnonzero(counts)).astype(float), codes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.by_level.shape[1]

    @property
    def gram(self) -> np.ndarray:
        counts = np.bincount(self.codes, minlength=len(self.by_level))
        return self.by_level.T * counts @ self.by_level

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.by_level.take(self.codes[rows], axis=0)

    def __rmatmul__(self, values: np.ndarray) -> np.ndarray:
        return sums_by_code(self.codes, values.T, len(self.by_level)).T @ self.by_level


Block = np.ndarray | Coded


def are_tabular(blocks: Sequence[Block]) -> bool:
    """Whether they are mostly a few wide coded blocks, whose products are quickest by tables."""
    coded = [each for each in blocks if isinstance(each, Coded)]
    if not 0 < len(coded) <= _FEW_BLOCKS:
        return False
    width = sum(each.shape[1] for each in coded)
    return (
        sum(each.shape[1] for each in blocks) <= width + _FEW_COLUMNS
        and max(len(each.by_level) for each in coded) <= _MOST_LEVELS
        and width > _FEW_COLUMNS * len(blocks)
        and len(coded[0].codes) * width**2 > _WORTH_A_TABLE * len(blocks)
    )


def weighted_products(
    left: Sequence[Block], right: Sequence[Block], weights: np.ndarray
) -> np.ndarray:
    """Columns of the weights × the left blocks' columns × the right ones'."""
    widths = (sum(block.shape[1] for block in side) for side in (left, right))
    total = np.zeros((weights.shape[1], *widths))
    for start in range(0, len(weights), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        ours, theirs = ([_some_rows(block, rows) for block in side] for side in (left, right))
        products = [[_products(own, other, weights[rows]) for other in theirs] for own in ours]
        total += np.concatenate([np.concatenate(each, axis=2) for each in products], axis=1)
    return total


def _some_rows(block: Block, rows: slice) -> Block:
    return Coded(block.by_level, block.codes[rows]) if isinstance(block, Coded) else block[rows]


def _products(left: Block, right: Block, weights: np.ndarray) -> np.ndarray:
    if isinstance(left, Coded) and isinstance(right, Coded):
        shape = len(left.by_level), len(right.by_level)
        cells = left.codes * np.intp(shape[1]) + right.codes
        tables = sums_by_code(cells, weights, shape[0] * shape[1]).T.reshape(-1, *shape)
        return left.by_level.T @ tables @ right.by_level
    if isinstance(left, Coded):
        return _products(right, left, weights).mT
    weighted = (weights[:, :, None] * left[:, None]).reshape(len(left), -1)
    return (weighted.T @ right).reshape(weights.shape[1], left.shape[1], right.shape[1])
