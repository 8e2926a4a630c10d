"""Tests on contingency tables, many at once.

Tables are `[sum, table, stratum, cell]`. A test asks whether the cells of each stratum differ.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from nearhit._data.levels import offset
from nearhit._stats.cumulants import Cumulants
from nearhit._stats.evidence import (
    Test,
    chi2_evidence,
    is_beyond_doubt,
    share_explained,
)
from nearhit._stats.sums import sums_by_code

_FEW_CELLS = 12


class Tabulator(ABC):
    """`residuals` are rows × outputs, uncorrelated and each of variance 1."""

    def __init__(self, residuals: np.ndarray) -> None:
        self.residuals = residuals

    @abstractmethod
    def tabulate(self, cells: np.ndarray, width: int) -> np.ndarray:
        """`[sum, table, cell]`, from each table's cell for each row."""

    @abstractmethod
    def sizes(self, tables: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def sums(self, tables: np.ndarray) -> np.ndarray:
        """Of the residuals, output by output."""

    @abstractmethod
    def sizes_and_sums(self, cells: np.ndarray, width: int) -> np.ndarray:
        """Of one table's cells: the sizes first, and then each output's sums."""

    @abstractmethod
    def test(self, tables: np.ndarray) -> Test: ...


class ClassCounts(Tabulator):
    """The lesser of Pearson's statistic and the likelihood ratio: each is too bold in some
    sparse tables."""

    def __init__(self, residuals: np.ndarray, labels: np.ndarray) -> None:
        super().__init__(residuals)
        self.labels = labels
        self._by_class = residuals[np.unique(labels, return_index=True)[1]]
        self._summed = np.vstack([np.ones(len(self._by_class)), self._by_class.T])

    def sizes_and_sums(self, cells: np.ndarray, width: int) -> np.ndarray:
        counts = np.bincount(self.labels * width + cells, minlength=len(self._by_class) * width)
        return self._summed @ counts.reshape(-1, width)

    def tabulate(self, cells: np.ndarray, width: int) -> np.ndarray:
        size, n_classes = len(cells) * width, len(self._by_class)
        if width * n_classes <= _FEW_CELLS and len(cells) > _FEW_CELLS:  # count bits, not cells
            bits = np.array([np.packbits(cells == each, axis=1) for each in range(width)])
            classes = np.packbits(self.labels == np.arange(n_classes)[:, None], axis=1)
            counts = np.bitwise_count(bits & classes[:, None, None]).sum(axis=3, dtype=np.int32)
            return counts.mT.astype(np.float64, order="C")
        places = offset(cells, width)
        places += self.labels * size
        counts = np.bincount(places.ravel(), minlength=n_classes * size)
        return counts.reshape(n_classes, -1, width).astype(np.float64)

    def sizes(self, tables: np.ndarray) -> np.ndarray:
        return tables.sum(axis=0)

    def sums(self, tables: np.ndarray) -> np.ndarray:
        return (self._by_class.T @ tables.reshape(len(tables), -1)).reshape(-1, *tables.shape[1:])

    def test(self, tables: np.ndarray) -> Test:
        sizes, by_class = tables.sum(axis=0), tables.sum(axis=-1)
        totals = np.maximum(sizes.sum(axis=-1), 1)
        expected = np.maximum((by_class / totals)[..., None] * sizes, 1e-300)
        # With n - 1 for n, the statistic has its exact mean in a stratum of any size.
        pearson = (((tables - expected) ** 2 / expected).sum((0, -1)) * (1 - 1 / totals)).sum(-1)
        ratio = 2 * special.xlogy(tables, tables / expected).sum((0, -1, -2))
        df = (_splits(sizes, -1) * _splits(by_class, 0)).sum(-1)
        share = share_explained(pearson, df, self.residuals.size - self.residuals.shape[1])
        statistic = np.where(is_beyond_doubt(pearson, df), ratio, np.minimum(pearson, ratio))
        return Test(chi2_evidence(statistic, df), share)


class ResidualSums(Tabulator):
    """The lesser of the explained sum of squares and the residuals' own likelihood ratio.

    A cell that varies more than the whole is judged by its own variance.
    """

    def __init__(self, residuals: np.ndarray) -> None:
        super().__init__(residuals)
        self._tails = [Cumulants(column) for column in residuals.T]
        squares = (residuals**2).mean(axis=1)
        self._summed = np.column_stack([np.ones(len(residuals)), residuals, squares])

    def sizes_and_sums(self, cells: np.ndarray, width: int) -> np.ndarray:
        return sums_by_code(cells, self._summed, width).T[:-1]

    def tabulate(self, cells: np.ndarray, width: int) -> np.ndarray:
        return sums_by_code(cells, self._summed, width).transpose(2, 0, 1).copy()

    def sizes(self, tables: np.ndarray) -> np.ndarray:
        return tables[0]

    def sums(self, tables: np.ndarray) -> np.ndarray:
        return tables[1:-1]

    def test(self, tables: np.ndarray) -> Test:
        sizes, sums, squares = tables[0], tables[1:-1], tables[-1]
        totals = sizes.sum(axis=-1, keepdims=True)
        means = sums / np.maximum(sizes, 1)
        centres = sums.sum(axis=-1, keepdims=True) / np.maximum(totals, 1)
        explained = sizes * ((means - centres) ** 2).sum(axis=0)
        variances = np.maximum(squares / np.maximum(sizes, 1) - (means**2).mean(axis=0), 1)
        ratio = sum(
            2 * (sizes * (tail.rate(mean) - tail.rate(centre))).sum((-1, -2))
            for tail, mean, centre in zip(self._tails, means, centres, strict=True)
        )
        df = _splits(sizes, -1).sum(-1) * len(sums)
        statistic = np.minimum((explained / variances).sum((-1, -2)), ratio)
        share = share_explained(explained.sum((-1, -2)), df, (self.residuals**2).sum())
        return Test(chi2_evidence(statistic, df), share)


def _splits(counts: np.ndarray, axis: int) -> np.ndarray:
    return np.maximum(np.count_nonzero(counts, axis=axis) - 1, 0)


def explained_squares(sizes: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """By the means of the cells along the last axis."""
    return (sums**2 / np.maximum(sizes, 1)).sum((0, -1))


def beyond_additive(sizes: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum of squares against row and column effects that add, and its degrees of freedom."""
    by_row, by_column = np.maximum(sizes.sum(axis=2), 1), sizes.sum(axis=1)
    shares, row_sums = sizes / by_row[:, :, None], sums.sum(axis=3)
    normal = np.eye(sizes.shape[2]) * (by_column[:, None] + 1e-7) - shares.mT @ sizes
    left = (sums.sum(axis=2) - np.einsum("ktr,trc->ktc", row_sums, shares)).transpose(1, 2, 0)
    additive = explained_squares(by_row, row_sums)
    additive += (left * np.linalg.solve(normal, left)).sum((1, 2))
    df = np.count_nonzero(sizes, axis=(1, 2)) - _splits(sizes.sum(axis=2), 1)
    df -= _splits(by_column, 1) + 1
    return explained_squares(sizes, sums).sum(axis=-1) - additive, df * len(sums)
