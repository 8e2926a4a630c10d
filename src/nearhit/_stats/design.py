"""A regression's columns in blocks, so that a larger model copies nothing of a smaller one."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np

from nearhit._stats.coded import Block, Coded, are_tabular, weighted_products
from nearhit._stats.solver import Solver

_MOST_CELLS_WRITTEN_OUT = 2**21
_MOST_CELLS_ADDED = 2**15
_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 2**16, 512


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
        if not are_tabular((*self.blocks, *blocks)):
            blocks = Design.side_by_side(*blocks).blocks
        return Design(*self.blocks, *blocks, before=self)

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
        if are_tabular(self.blocks):
            gram[:, start:] = weighted_products(self.blocks, new.blocks, np.ones((len(self), 1)))[0]
        else:
            is_written_out = all(isinstance(block, np.ndarray) for block in self.blocks)
            is_at_once = is_written_out and len(self) * new.shape[1] <= _MOST_CELLS_WRITTEN_OUT
            for rows in [slice(None)] if is_at_once else self.slices(self.shape[1]):
                own = new[rows]
                shared = [each[rows].T @ own for each in blocks]
                gram[:, start:] += np.vstack([*shared, own.T @ own])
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
