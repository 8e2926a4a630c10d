"""Features as the columns of a regression, and a quick guess at what each would add."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from nearhit._data.levels import Levels, indicators, look_up, offset
from nearhit._runtime.workers import in_blocks
from nearhit._stats.coded import Coded

_CELLS_AT_ONCE = 2**17
_WAVES = np.arange(1, 6)
# Each wave is penalised more than the last, so that few rows fit little more than a trend.
_WAVE_PENALTIES = 2.0 * _WAVES**3
LEVEL_PENALTY = 8.0  # as if each category had so many more rows, of no effect


def _level_penalty(n_levels: np.ndarray | int) -> np.ndarray:
    """Many categories share one feature's allowance, or a column like a country would fit all."""
    return np.maximum(LEVEL_PENALTY, n_levels)


class Term(NamedTuple):
    """Rows × columns, and each column's penalty."""

    columns: np.ndarray
    penalties: np.ndarray

    @classmethod
    def of_cells(cls, cells: np.ndarray) -> "Term":
        columns = indicators(cells)
        return cls(columns, np.full(columns.shape[1], _level_penalty(columns.shape[1] + 1)))

    @classmethod
    def of(cls, levels: Levels, at: int) -> "Term":
        columns, penalties = cls.by_level(levels, at)
        return cls(columns[levels.codes[at]], penalties)

    @classmethod
    def by_level(cls, levels: Levels, at: int) -> "Term":
        """Cosines of a number's rank, or a column for each category, with a row for each level."""
        if not levels.is_ordered[at] or levels.n_values[at] <= 2:
            columns = Coded.indicators(levels.codes[at], np.arange(levels.counts.shape[1])).by_level
            penalty = _level_penalty((count := columns.shape[1]) + 1) / (4 if count == 1 else 1)
            return cls(columns, np.full(count, penalty))
        waves = _WAVES[: levels.n_values[at] - 1]
        columns = np.cos(np.pi * levels.midranks[at, :, None] * waves)
        columns[0], penalties = 0, _WAVE_PENALTIES[: len(waves)]
        if levels.counts[at, 0]:
            columns = np.column_stack([columns, np.arange(len(columns)) == 0])
            penalties = np.append(penalties, LEVEL_PENALTY)
        return cls(columns, penalties)

    def beside(self, other: "Term") -> "Term":
        return Term(*map(np.hstack, zip(self, other, strict=True)))


class Screen:
    """Many features on some rows. It knows nothing of the features already chosen."""

    def __init__(self, levels: Levels, rows: np.ndarray) -> None:
        self.levels = levels
        self._rows = rows
        self._parts = in_blocks(np.arange(len(levels.codes)), max(_CELLS_AT_ONCE // len(rows), 1))
        self.sizes = self.sums(None)
        self._curved = np.flatnonzero(levels.is_ordered & (levels.n_values > 2))
        sizes = self.sizes[self._curved, 1:32, None]  # numbers have at most 31 levels
        waves = np.cos(np.pi * levels.midranks[self._curved, 1:32, None] * _WAVES, dtype=np.float32)
        waves -= (sizes * waves).sum(1, keepdims=True) / np.maximum(sizes.sum(1, keepdims=True), 1)
        squares = (sizes * waves**2).sum(axis=1)
        is_used = levels.n_values[self._curved, None] > _WAVES
        self._waves = waves * np.sqrt(is_used / (squares + _WAVE_PENALTIES))[:, None]
        self._shares = 1 / (self.sizes + _level_penalty(levels.n_values[:, None]))
        self._shares[self._curved, 1:] = 0
        self.df = (self.sizes * self._shares * (1 - self.sizes / len(rows))).sum(axis=1)
        self.df[self._curved] += (is_used * squares / (squares + _WAVE_PENALTIES)).sum(axis=1)

    def sums(self, values: np.ndarray | None) -> np.ndarray:
        """Features × levels. With no values, the counts."""
        width, found = self.levels.counts.shape[1], []
        spread = None if values is None else np.tile(values, len(self._parts[0]))
        for part in self._parts:
            cells = offset(self.levels.codes[part].take(self._rows, axis=1), width).ravel()
            weights = None if spread is None else spread[: len(cells)]
            found.append(np.bincount(cells, weights, len(part) * width))
        return np.concatenate(found).reshape(-1, width)

    def gains(self, residuals: np.ndarray) -> np.ndarray:
        """The sum of squares that each would explain, less what chance would."""
        explained = np.zeros(len(self.sizes))
        for column in residuals.T:
            sums = self.sums(column - column.mean())
            explained += (sums**2 * self._shares).sum(axis=1)
            by_wave = (sums[self._curved, None, 1:32] @ self._waves)[:, 0]
            explained[self._curved] += (by_wave**2).sum(axis=1)
        return explained - self.df * residuals.var(axis=0).sum()

    def positions(self, target: np.ndarray) -> np.ndarray:
        """Features × all rows, of variance 1: ranks, with categories in the order of `target`."""
        leading = target @ np.linalg.eigh(target.T @ target)[1][:, -1]
        of_level, is_nominal = self.levels.midranks.copy(), ~self.levels.is_ordered
        if is_nominal.any():
            means = (self.sums(leading) / (self.sizes + LEVEL_PENALTY))[is_nominal]
            means[self.levels.counts[is_nominal] == 0] = np.inf
            of_level[is_nominal] = stats.rankdata(means, "ordinal", axis=1)
        shares = self.levels.counts / self.levels.codes.shape[1]
        of_level -= (shares * of_level).sum(axis=1, keepdims=True)
        of_level /= np.sqrt((shares * of_level**2).sum(axis=1, keepdims=True)) + 1e-12
        positions = np.empty(self.levels.codes.shape, np.float32)
        for part in self._parts:
            positions[part] = look_up(of_level[part], self.levels.codes[part])
        return positions
