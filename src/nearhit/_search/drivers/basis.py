"""A chosen column's own shape in a regression, which is as fine as the residuals ask for."""

import numpy as np
from scipy import linalg

from nearhit._data.levels import FEW_VALUES
from nearhit._data.ranks import midranks
from nearhit._data.table import Table

_MOST_WAVES, _MOST_CATEGORIES, _ROWS_PER_CATEGORY = 36, 100, 8
_PRICE = 3.0  # of a coefficient, between those of Akaike and of Schwarz


def most_categories(n_rows: int) -> int:
    """The rarest of any more share one coefficient."""
    return int(np.clip(n_rows // _ROWS_PER_CATEGORY, FEW_VALUES + 1, _MOST_CATEGORIES))


class Basis:
    """Orthonormal, centred functions of a column, of which the first few make a coarse curve.

    A number has a line, its rank, that squared, and then ever shorter cosines of the rank (Eubank
    and Speckman, 1990). A category, or one of few values, has a level of its own.

    values   the stored values that are told apart, in order
    codes    each row's place among them. Pooled categories come next, and then missing values.
    least    how many functions it always has
    """

    def __init__(self, table: Table, feature: int) -> None:
        cells, known = table.column(feature)
        self.values, found, counts = np.unique(cells[known], False, True, True)
        self.is_nominal = bool(table.is_nominal[feature])
        self.is_curve = not self.is_nominal and len(counts) > FEW_VALUES
        if self.is_nominal and len(counts) > (most := most_categories(table.n_rows)):
            kept = np.sort(np.argsort(-counts, kind="stable")[: most - 1])
            places = np.full(len(counts), len(kept))
            places[kept] = np.arange(len(kept))
            self.values, found = self.values[kept], places[found]
        self.codes = np.full(table.n_rows, found.max(initial=-1) + 1)
        self.codes[known] = found
        self.counts, self.has_missing = np.bincount(self.codes), not known.all()
        functions = self._curves(counts) if self.is_curve else np.eye(len(self.counts))[:, 1:]
        functions = functions - self.counts @ functions / table.n_rows
        functions /= np.sqrt(self.counts @ functions**2)
        weighted = functions * np.sqrt(self.counts)[:, None]
        # The ridge shrinks to nothing a function that repeats those before it.
        root = np.linalg.cholesky(weighted.T @ weighted + 1e-8 * np.eye(functions.shape[1]))
        self.functions = linalg.solve_triangular(root, functions.T, lower=True).T
        self.least = 1 + self.has_missing if self.is_curve else functions.shape[1]

    def _curves(self, counts: np.ndarray) -> np.ndarray:
        ranks, line = midranks(counts), self.values.astype(np.float64)
        most = min(int(4 + np.sqrt(counts.sum()) / 3), len(counts) - 1, _MOST_WAVES)
        waves = np.cos(np.pi * ranks[:, None] * np.arange(3, most))
        curves = np.column_stack([(line - line[0]) / np.ptp(line), ranks, ranks**2, waves])
        return linalg.block_diag(curves, 1)[:, np.arange(-1, most)] if self.has_missing else curves

    def columns(self, start: int, stop: int) -> np.ndarray:
        return self.functions[:, start:stop][self.codes]

    def size_for(self, residuals: np.ndarray, size: int) -> int:
        """At least `size`. The residuals, rows × outputs, have a variance of 1."""
        if size >= self.functions.shape[1]:
            return self.functions.shape[1]
        sums = np.column_stack([np.bincount(self.codes, each) for each in residuals.T])
        gains = ((self.functions[:, size:].T @ sums) ** 2).sum(axis=1) - _PRICE * sums.shape[1]
        return size + int(np.append(0, gains.cumsum()).argmax())
