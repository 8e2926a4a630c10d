"""A regression's columns in blocks, so that a larger model copies nothing of a smaller one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from nearhit._stats.solver import Solver
from nearhit._stats.sums import sums_by_code

_MOST_CELLS_WRITTEN_OUT = 2**21
_MOST_CELLS_ADDED = 2**15
_FEW_BLOCKS, _FEW_COLUMNS, _MOST_LEVELS, _WORTH_A_TABLE = 4, 3, 512, 2**19
_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 2**16, 512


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


def _are_tabular(blocks: tuple[Block, ...]) -> bool:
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


def _some_rows(block: Block, rows: slice) -> Block:
    return Coded(block.by_level, block.codes[rows]) if isinstance(block, Coded) else block[rows]


def _weighted_products(left: Block, right: Block, weights: np.ndarray) -> np.ndarray:
    if isinstance(left, Coded) and isinstance(right, Coded):
        shape = len(left.by_level), len(right.by_level)
        cells = left.codes * np.intp(shape[1]) + right.codes
        tables = sums_by_code(cells, weights, shape[0] * shape[1]).T.reshape(-1, *shape)
        return left.by_level.T @ tables @ right.by_level
    if isinstance(left, Coded):
        return _weighted_products(right, left, weights).mT
    weighted = (weights[:, :, None] * left[:, None]).reshape(len(left), -1)
    return (weighted.T @ right).reshape(weights.shape[1], left.shape[1], right.shape[1])


def _product(
    block: Block, rows: slice, slopes: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    if isinstance(block, Coded):
        return np.take(block.by_level @ slopes, block.codes[rows], 0, out, mode="clip")
    return np.dot(block[rows], slopes, out)  # unlike `@`, it is quick with a single column too


class Design:
    """Blocks side by side. `before` is the design of all but the last few, if there is one."""

    __array_ufunc__ = None

    def __init__(self, *blocks: Block, before: "Design | None" = None) -> None:
        self.blocks, self._before = blocks, before
        self._edges = [0, *accumulate(block.shape[1] for block in blocks)]
        self.shape = blocks[0].shape[0], self._edges[-1]
        self._gram: np.ndarray | None = None
        self._solver: Solver | None = None

    @classmethod
    def of(cls, columns: "Matrix") -> "Design":
        return columns if isinstance(columns, Design) else cls(columns)

    @classmethod
    def side_by_side(cls, *blocks: Block) -> "Design":
        """Small blocks are written out as one, since a product with it is quicker."""
        design = cls(*blocks)
        is_small = design.shape[0] * design.shape[1] <= _MOST_CELLS_WRITTEN_OUT
        return cls(design[:]) if is_small else design

    def beside(self, *blocks: Block) -> "Design":
        if not _are_tabular((*self.blocks, *blocks)):
            blocks = Design.side_by_side(*blocks).blocks
        return Design(*self.blocks, *blocks, before=self)

    @property
    def is_tabular(self) -> bool:
        return _are_tabular(self.blocks)

    def weighted_products(self, other: "Design", weights: np.ndarray) -> np.ndarray:
        """Columns of the weights × its own columns × the other's, block by block."""
        total = np.zeros((weights.shape[1], self.shape[1], other.shape[1]))
        for start in range(0, len(self), _MOST_CELLS_ADDED):  # longer sums would round too much
            rows = slice(start, start + _MOST_CELLS_ADDED)
            ours, theirs = ([_some_rows(b, rows) for b in each.blocks] for each in (self, other))
            products = [[_weighted_products(a, b, weights[rows]) for b in theirs] for a in ours]
            total += np.concatenate([np.concatenate(each, axis=2) for each in products], axis=1)
        return total

    def take(self, columns: np.ndarray, scale: float = 1.0) -> "Design":
        """Some columns, multiplied by a scale."""
        owners, blocks = np.searchsorted(self._edges, columns, "right") - 1, list[Block]()
        starts = [0, *(np.flatnonzero(np.diff(owners)) + 1), len(columns)]
        for start, stop in pairwise(starts):
            block = self.blocks[owner := owners[start]]
            own = columns[start:stop] - self._edges[owner]
            if isinstance(block, Coded):
                blocks.append(Coded(block.by_level[:, own] * scale, block.codes))
            else:
                blocks.append(taken := block.T[own].T)
                taken *= scale
        return Design(*blocks)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        parts = [block[rows] for block in self.blocks]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def __matmul__(self, slopes: np.ndarray) -> np.ndarray:
        if len(self.blocks) == 1:
            return _product(self.blocks[0], slice(None), slopes)
        total = np.empty((len(self), slopes.shape[1]))
        step = max(_MOST_CELLS_ADDED // max(slopes.shape[1], 1), _FEWEST_ROWS_AT_ONCE)
        owns = [slopes[start:stop] for start, stop in pairwise(self._edges)]
        for rows in (slice(start, start + step) for start in range(0, len(self), step)):
            _product(self.blocks[0], rows, owns[0], total[rows])
            for block, own in zip(self.blocks[1:], owns[1:], strict=True):
                total[rows] += _product(block, rows, own)
        return total

    def __rmatmul__(self, values: np.ndarray) -> np.ndarray:
        if len(self.blocks) == 1:
            return values @ self.blocks[0]
        if any(isinstance(each, Coded) for each in self.blocks):
            values = np.asfortranarray(values)  # as each block's sums would have it
        return np.concatenate([values @ block for block in self.blocks], axis=1)

    def rows(self, rows: slice) -> "Design":
        return Design(*(block[rows] for block in self.blocks))

    def slices(self, width: int) -> Iterator[slice]:
        """So many rows at a time that an array of this width stays in the cache."""
        step = max(_CELLS_AT_ONCE // max(width, 1), _FEWEST_ROWS_AT_ONCE)
        return (slice(start, start + step) for start in range(0, len(self), step))

    @property
    def added(self) -> "Design":
        """What it has beyond the design before."""
        return Design(*self.blocks[len(self._before.blocks) if self._before is not None else 0 :])

    @property
    def gram(self) -> np.ndarray:
        """The designs before it that still lack theirs get it too, in the same pass."""
        if self._gram is None:
            lacking = [self]
            while (known := lacking[-1]._before) is not None and known._gram is None:
                lacking.append(known)
            gram = self._gram_beyond(known)
            for each in lacking:
                each._gram = gram[: each.shape[1], : each.shape[1]]
        assert self._gram is not None
        return self._gram

    def _gram_beyond(self, known: "Design | None") -> np.ndarray:
        blocks, start = ((), 0) if known is None else (known.blocks, known.shape[1])
        new, gram = Design(*self.blocks[len(blocks) :]), np.zeros((self.shape[1],) * 2)
        if self.is_tabular:
            gram[:, start:] = self.weighted_products(new, np.ones((len(self), 1)))[0]
        else:
            is_written_out = all(isinstance(block, np.ndarray) for block in self.blocks)
            is_at_once = is_written_out and len(self) * new.shape[1] <= _MOST_CELLS_WRITTEN_OUT
            for rows in [slice(None)] if is_at_once else self.slices(self.shape[1]):
                own = new[rows]
                gram[:, start:] += np.vstack(
                    [*(each[rows].T @ own for each in blocks), own.T @ own]
                )
        if known is not None:
            gram[:start, :start], gram[start:, :start] = known.gram, gram[:start, start:].T
        return gram

    @property
    def solver(self) -> Solver:
        """Of least squares."""
        if self._solver is None:
            self._solver = Solver(self.gram)
        return self._solver


Matrix = np.ndarray | Design
