"""A regression's columns in blocks, so that a larger model copies nothing of a smaller one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from nearhit._stats.solver import Solver

_MOST_CELLS_WRITTEN_OUT = 2**21
_MOST_CELLS_ADDED = 2**18
_FEW_COLUMNS = 3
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
        n_levels, n_rows = len(self.by_level), len(self.codes)
        if 0 < len(values) <= _FEW_COLUMNS:
            return [np.bincount(self.codes, each, n_levels) for each in values] @ self.by_level
        parts = np.ones(n_rows), self.codes.astype(np.int32), np.arange(n_rows + 1, dtype=np.int32)
        return (sparse.csc_array(parts, (n_levels, n_rows)) @ values.T).T @ self.by_level


Block = np.ndarray | Coded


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
        return Design(*self.blocks, *Design.side_by_side(*blocks).blocks, before=self)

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
        total, step = np.empty((len(self), slopes.shape[1])), _MOST_CELLS_ADDED // slopes.shape[1]
        owns = [slopes[start:stop] for start, stop in pairwise(self._edges)]
        for rows in (slice(start, start + step) for start in range(0, len(self), step)):
            _product(self.blocks[0], rows, owns[0], total[rows])
            for block, own in zip(self.blocks[1:], owns[1:], strict=True):
                total[rows] += _product(block, rows, own)
        return total

    def __rmatmul__(self, values: np.ndarray) -> np.ndarray:
        if len(values) > _FEW_COLUMNS and any(isinstance(each, Coded) for each in self.blocks):
            values = np.asfortranarray(values)  # as each sparse product would have it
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
        if self._gram is None:
            new, gram = self.added, np.zeros((self.shape[1],) * 2)
            known = self.shape[1] - new.shape[1]
            is_written_out = all(isinstance(block, np.ndarray) for block in self.blocks)
            for rows in [slice(None)] if is_written_out else self.slices(self.shape[1]):
                own = new[rows]
                gram[known:, known:] += own.T @ own
                if self._before is not None:
                    gram[known:, :known] += own.T @ self._before.rows(rows)
            if self._before is not None:
                gram[:known, :known] = self._before.gram
                gram[:known, known:] = gram[known:, :known].T
            self._gram = gram
        return self._gram

    @property
    def solver(self) -> Solver:
        """Of least squares."""
        if self._solver is None:
            self._solver = Solver(self.gram)
        return self._solver


Matrix = np.ndarray | Design
