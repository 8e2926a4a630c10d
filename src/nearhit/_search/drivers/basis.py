"""A chosen column's own shape in a regression, which is as fine as the residuals ask for."""

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from nearhit._data.levels import FEW_VALUES
from nearhit._data.ranks import midranks
from nearhit._data.table import Table

_MOST_WAVES, _MOST_CATEGORIES, _ROWS_PER_CATEGORY = 36, 100, 8
_MOST_STEPS = 2048  # of a curve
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
    size     how many it can have
    """

    def __init__(self, table: Table, feature: int, has_levels: bool = False) -> None:
        self.feature = feature
        cells, known = table.column(feature)
        self.values, found, counts = np.unique(cells[known], False, True, True)
        self.is_nominal = bool(table.is_nominal[feature])
        self.is_curve = not (self.is_nominal or has_levels) and len(counts) > FEW_VALUES
        if self.is_nominal and len(counts) > (most := most_categories(table.n_rows)):
            kept = np.sort(np.argsort(-counts, kind="stable")[: most - 1])
            places = np.full(len(counts), len(kept))
            places[kept] = np.arange(len(kept))
            self.values, found = self.values[kept], places[found]
        self.codes = np.full(table.n_rows, found.max(initial=-1) + 1, np.int32)
        self.codes[known] = found
        self.counts, self.has_missing = np.bincount(self.codes).astype(np.int32), not known.all()
        self._line, self._steps = (
            np.zeros(len(self.counts)),
            np.arange(len(self.counts), dtype=np.int32),
        )
        if self.is_curve:
            self._orthonormalize(self._curves(counts))
        else:
            self._orthonormalize(np.eye(len(self.counts))[:, 1:])
        self.size = self._by_step.shape[1]
        self.least = 1 + self.has_missing if self.is_curve else self.size

    def _curves(self, counts: np.ndarray) -> np.ndarray:
        """By step. Many values share steps, and `_line` keeps what the line varies within those."""
        ranks, line, n_values = midranks(counts), self.values.astype(np.float64), len(counts)
        line = (line - line[0]) / np.ptp(line)
        if n_values > _MOST_STEPS:
            # By the mean of two ranks, so that neither ties nor rare values are lumped much.
            middles = (ranks + np.arange(n_values) / n_values) / 2
            steps = np.unique((middles * _MOST_STEPS).astype(np.intp), return_inverse=True)[1]
            self._steps[:n_values], self._steps[n_values:] = steps, steps[-1] + 1
            sizes, exact = np.bincount(steps, counts), line
            ranks, line = (np.bincount(steps, counts * each) / sizes for each in (ranks, line))
            self._line[:n_values] = exact - line[steps]
        most = min(int(4 + np.sqrt(counts.sum()) / 3), len(ranks) - 1, _MOST_WAVES)
        waves = np.cos(np.pi * ranks[:, None] * np.arange(3, most))
        curves = np.column_stack([line, ranks, ranks**2, waves])
        return linalg.block_diag(curves, 1)[:, np.arange(-1, most)] if self.has_missing else curves

    def _orthonormalize(self, functions: np.ndarray) -> None:
        counts = np.bincount(self._steps, self.counts)
        functions = functions - counts @ functions / counts.sum()
        weighted = functions * np.sqrt(counts)[:, None]
        is_line = 1.0 * (np.arange(functions.shape[1]) == self.has_missing)
        gram = weighted.T @ weighted + np.diag(is_line * (self.counts @ self._line**2))
        # The ridge shrinks to nothing a function that repeats those before it.
        root = np.linalg.cholesky(gram + 1e-8 * np.diag(gram.diagonal()))
        solved = linalg.solve_triangular(root, np.vstack([functions, is_line]).T, lower=True).T
        self._by_step, self._by_line = solved[:-1], solved[-1]

    def at(self, codes: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Codes × some of the functions."""
        found = self._by_step[:, start:stop].take(self._steps.take(codes), axis=0)
        if len(self._by_step) < len(self._steps) and found.size:
            # In place, as the product would be as large again.
            found = blas.dger(
                1.0, self._by_line[start:stop], self._line[codes], a=found.T, overwrite_a=True
            ).T
        return found

    def columns(self, start: int, stop: int) -> np.ndarray:
        return self.at(self.codes, start, stop)

    def curve(self, slopes: np.ndarray) -> np.ndarray:
        """By code: the first functions, each times its slope."""
        by_step = self._by_step[:, : len(slopes)] @ slopes
        return by_step.take(self._steps) + self._line * (self._by_line[: len(slopes)] @ slopes)

    def size_for(self, residuals: np.ndarray, size: int) -> int:
        """At least `size`. The residuals, rows × outputs, have a variance of 1."""
        if size >= self.size:
            return self.size
        steps = self._steps[self.codes]
        sums = self._by_step.T @ np.column_stack([np.bincount(steps, e) for e in residuals.T])
        sums += np.outer(self._by_line, self._line[self.codes] @ residuals)
        gains = (sums[size:] ** 2).sum(axis=1) - _PRICE * sums.shape[1]
        return size + int(np.append(0, gains.cumsum()).argmax())
