"""Least squares from cached cross-products, so that trying a model takes no pass over the rows."""

from functools import cached_property

import numpy as np

from nearhit._stats.coded import Block, Coded
from nearhit._stats.design import Design
from nearhit._stats.evidence import beta_evidence
from nearhit._stats.solver import Solver

_RIDGE = 1e-8  # lets columns repeat each other
_NEW = 1e-4  # the least share of a column that counts as something new
_MOST_ROWS_WRITTEN_OUT = 2**15
_LEAST_LEFT = 1e-6  # of the targets. Below it, residuals are rounding errors.


def unit_columns(columns: np.ndarray) -> np.ndarray:
    """Centred, and of length 1."""
    columns = columns - columns.mean(axis=0)
    return columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-9)


def unit_block(by_level: np.ndarray, codes: np.ndarray) -> Coded:
    """`unit_columns` of columns that depend only on each row's level."""
    counts = np.bincount(codes, minlength=len(by_level))
    by_level = by_level - counts @ by_level / len(codes)
    return Coded(by_level / np.maximum(np.sqrt(counts @ by_level**2), 1e-9), codes)


class CrossProducts:
    """Of stored columns with each other, with the targets, and with blocks of candidates.

    All columns have a length of at most 1.
    """

    def __init__(self, targets: np.ndarray) -> None:
        self.n_rows, self.n_outputs = targets.shape
        self._written = np.zeros((0, self.n_rows))
        self.stored = self._candidates = Design(self._written.T)
        self.gram, self.with_candidates = np.zeros((2, 0, 0))
        self.set_targets(targets)

    def set_targets(self, targets: np.ndarray) -> None:
        self.targets, self.total = targets, float((targets**2).sum())
        self.sums = (targets.T @ self.stored).T
        self.candidate_sums = (targets.T @ self._candidates).T

    def set_candidates(self, blocks: list[Coded]) -> None:
        widths = np.array([block.by_level.shape[1] for block in blocks])
        self.starts, self.n_blocks = widths.cumsum() - widths, len(blocks)
        self._candidates = Design.side_by_side(*blocks)
        self.with_candidates = np.vstack(
            [each[:].T @ self._candidates for each in self.stored.blocks]
        )
        self.candidate_sums = (self.targets.T @ self._candidates).T
        self.by_width = []
        for width in np.unique(widths):
            which = np.flatnonzero(widths == width)
            grams = np.array([blocks[at].gram for at in which])
            self.by_width.append((which, self.starts[which, None] + np.arange(width), grams))

    def design(self, indices: np.ndarray) -> Design:
        """Some stored columns, each with a mean square of at most 1."""
        return self.stored.take(indices, self.n_rows**0.5)

    def store(self, columns: Block) -> np.ndarray:
        """Returns their indices."""
        start, stop, new = len(self.gram), len(self.gram) + columns.shape[1], columns[:].T
        if self.n_rows > _MOST_ROWS_WRITTEN_OUT:
            self.stored = Design(*self.stored.blocks, columns)
        else:  # a product with one array is quicker
            if stop > len(self._written):
                self._written = np.empty((2 * stop + 32, self.n_rows))
                self._written[:start] = self.stored[:].T
            self._written[start:stop] = new
            self.stored = Design(self._written[:stop].T)
        gram, self.gram = self.gram, np.empty((stop, stop))
        self.gram[:start, :start], self.gram[start:] = gram, new @ self.stored
        self.gram[:start, start:] = self.gram[start:, :start].T
        self.with_candidates = np.vstack([self.with_candidates, new @ self._candidates])
        self.sums = np.vstack([self.sums, new @ self.targets])
        return np.arange(start, stop)

    def combine(self, indices: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Rows × outputs."""
        spread = np.zeros((len(self.gram), slopes.shape[1]))
        np.add.at(spread, indices, slopes)
        return self.stored @ spread


class LeastSquares:
    """The targets on some of the stored columns. A gain is a fall in the sum of squares."""

    def __init__(self, products: CrossProducts, indices: np.ndarray) -> None:
        self.products, self.indices = products, indices
        self._solve = Solver(products.gram[indices][:, indices], _RIDGE)
        self._whiten, self._gains = self._solve.whiten, dict[bytes, tuple[float, float]]()
        self._explained = self._whiten(products.sums[indices])
        least = _LEAST_LEFT * products.total
        self.left = max(products.total - float((self._explained**2).sum()), least)
        self.n_free = max(products.n_rows - len(indices), 1)

    def slopes_of(self, values: np.ndarray) -> np.ndarray:
        """Those of any values, rows × outputs, on the model's columns."""
        return self._solve((values.T @ self.products.stored).T[self.indices])

    @cached_property
    def slopes(self) -> np.ndarray:
        return self._whiten(self._explained, back=True)

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.products.targets - self.products.combine(self.indices, self.slopes)

    def contribution(self, stored: np.ndarray) -> np.ndarray:
        """Rows × outputs: what some of the model's columns add to its fit."""
        is_own = np.isin(self.indices, stored)
        return self.products.combine(self.indices[is_own], self.slopes[is_own])

    @property
    def variance(self) -> float:
        return self.left / (self.n_free * self.products.n_outputs)

    def evidence(self, gain: np.ndarray | float, df: np.ndarray | float) -> np.ndarray:
        """Of the F test. Several outputs count as independent ones."""
        n_outputs, is_possible = self.products.n_outputs, (df > 0) & (df < self.n_free)
        df = (df * is_possible + 0.5 * (1 - is_possible)) * n_outputs
        return beta_evidence(gain / self.left, df, self.n_free * n_outputs) * is_possible

    def gain_of(self, stored: np.ndarray) -> tuple[float, float]:
        """That of further stored columns, and their degrees of freedom."""
        if not len(stored):
            return 0.0, 0.0
        if (key := stored.tobytes()) not in self._gains:
            gram, sums = self.products.gram[stored], self.products.sums[stored]
            shared = self._whiten(gram[:, self.indices].T)
            solve = Solver(gram[:, stored] - shared.T @ shared, _NEW)
            explained = solve.whiten(sums - shared.T @ self._explained)
            self._gains[key] = float(np.vdot(explained, explained)), float(solve.rank())
        return self._gains[key]

    @cached_property
    def by_candidate(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gain of each block's first column, that of all the block, and its df."""
        return self._by_candidate(self.products.candidate_sums, self._explained)

    def predicting(self, stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By candidate: the share that it adds to this model of some stored columns, and its df."""
        gram = self.products.gram
        explained = self._whiten(gram[np.ix_(self.indices, stored)])
        _, whole, df = self._by_candidate(self.products.with_candidates[stored].T, explained)
        return whole / max(gram[stored, stored].sum() - (explained**2).sum(), _NEW), df

    def _by_candidate(
        self, sums: np.ndarray, explained: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        products = self.products
        shared = self._whiten(products.with_candidates[self.indices]).T
        sums = sums - shared @ explained
        first, whole, df = np.zeros((3, products.n_blocks))
        for which, columns, grams in products.by_width:
            own = grams - shared[columns] @ shared[columns].mT
            whole[which], df[which] = _gains(own, sums[columns])
            first[which] = (sums[columns[:, 0]] ** 2).sum(axis=1) / (own[:, 0, 0] + _NEW)
        return first, whole, df


def _gains(grams: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inverse = np.linalg.inv(grams + _NEW * np.eye(grams.shape[1]))
    df = grams.shape[1] - _NEW * np.einsum("bii->b", inverse)
    return np.einsum("bik,bik->b", sums, inverse @ sums), df.round()
