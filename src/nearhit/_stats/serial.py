"""Rows that follow each other, as in a time series or a panel, and the long-run variance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np
import pandas as pd
from scipy import fft
from sklearn.model_selection import TimeSeriesSplit

from nearhit._data.containers import read_target
from nearhit._data.preparing import prepare
from nearhit._stats.autocorrelation import against_white_noise, autocorrelations
from nearhit._stats.clusters import Clusters
from nearhit._stats.curves import left_by, orthogonal
from nearhit._stats.dependence import Dependence, Fold, Variance, Whitening
from nearhit._utils.messages import Message, Option
from nearhit._utils.types import Labels

_N_BLOCKS = 24
_WINDOWS = (1, 2, 3, 6, 16, 64)  # of earlier rows, whose means predict a row
_MOST_SEASONS = 2
_CLEAR_SEASON = 5.0  # standard errors
_NOT_WHITE = -np.log(0.02)


def read_time(time: Labels | None, n_rows: int) -> np.ndarray | None:
    """Numbers in the order of the rows' times. Text is read as a feature's would be."""
    if time is None:
        return None
    if np.ndim(time) != 1 or len(piece := read_target(time).values[:, 0]) != n_rows:  # type: ignore[arg-type]
        fault = f" must be one column, with a number or a date for each of the {n_rows} rows."
        raise ValueError(Message(Option("time"), fault))
    table = prepare(pd.DataFrame({"time": piece}))
    if table.is_nominal[0] or table.missing[0]:
        fault = f"lacks {table.missing[0]:,} value(s)" if table.missing[0] else "holds labels"
        raise ValueError(Message(Option("time"), f" {fault}. Give each row a number or a date."))
    return table.column(0).values


@dataclass(frozen=True)
class Serial(Dependence):
    """`order` lists the rows from first to last.

    sort_keys   an orthogonal basis of the columns by which the file was sorted, if it was. What is
                white noise beside them owes its order to the sorting alone.
    cycle       the places in a cycle, such as hours of the day, while that cycle is being tested
    """

    order: np.ndarray
    sort_keys: np.ndarray | None = None
    is_whitened: bool = False
    cycle: Clusters | None = None

    @cached_property
    def units(self) -> np.ndarray:
        return self.order.argsort() * min(_N_BLOCKS, len(self.order)) // len(self.order)

    def variance(self, residuals: np.ndarray, design: np.ndarray) -> Variance:
        if self.cycle is not None and self.is_whitened:
            residuals = self.cycle.within(residuals)
        return LongRunVariance(self, residuals)

    def take(self, rows: np.ndarray) -> "Serial":
        keys = None if self.sort_keys is None else orthogonal(self.sort_keys[rows])
        return replace(self, order=self.order.argsort()[rows].argsort(), sort_keys=keys)

    def folds(self, count: int, strata: np.ndarray, rows: np.ndarray) -> Iterator[Fold]:
        """Each block of the later half is predicted from the rows before it."""
        in_order = self.order.argsort()[rows].argsort()
        splits = TimeSeriesSplit(count, test_size=max(len(rows) // (2 * count), 1)).split(rows)
        return ((np.sort(in_order[fitted]), in_order[held_out]) for fitted, held_out in splits)

    @property
    def can_be_whitened(self) -> bool:
        return not self.is_whitened

    def whitenings(self, residuals: np.ndarray) -> list[Whitening]:
        """By the residuals' own autoregression, as Cochrane and Orcutt's method does."""
        residuals = residuals if self.cycle is None else self.cycle.within(residuals)
        series, seasons = residuals[self.order], list[int]()
        while True:
            past = np.column_stack([each.ravel() for each in _past(series, seasons)])
            slopes = np.linalg.lstsq(past, series.ravel(), rcond=1e-8)[0]
            left = (series.ravel() - past @ slopes).reshape(series.shape)
            likeness = autocorrelations(left).mean(axis=1)[: len(series) // 2] * len(series) ** 0.5
            likeness[[0, *seasons]] = 0
            if self.cycle or len(seasons) == _MOST_SEASONS or likeness.max() < _CLEAR_SEASON:
                break
            seasons.append(int(likeness.argmax()))
        innovations = partial(self._innovations, slopes, seasons)
        return [Whitening(innovations, replace(self, sort_keys=None, is_whitened=True))]

    def _innovations(
        self, slopes: np.ndarray, seasons: list[int], values: np.ndarray
    ) -> np.ndarray:
        series = values[self.order] - values.mean(axis=0)
        left, found = series.copy(), np.empty_like(series)
        for slope, past in zip(slopes, _past(series, seasons), strict=True):
            left -= slope * past
        left[0] = 0  # it has no past
        found[self.order] = left
        return found


def _past(series: np.ndarray, seasons: list[int]) -> Iterator[np.ndarray]:
    """Means of the rows just before each row, and the two rows that lie a season before."""
    n_rows, widths = len(series), [w for w in _WINDOWS if w == 1 or 8 * w < len(series)]
    sums, at = np.pad(series.cumsum(axis=0), ((widths[-1] + 1, 0), (0, 0))), np.arange(n_rows)
    for width in widths:
        before = sums[widths[-1] - width :][:n_rows]
        yield (sums[widths[-1] : -1] - before) / np.clip(at, 1, width)[:, None]
    for lag in (season + step for season in seasons for step in (0, 1)):
        yield np.pad(series[:-lag], ((lag, 0), (0, 0)))


@dataclass(frozen=True)
class LongRunVariance(Variance):
    serial: Serial
    residuals: np.ndarray
    has_effective_rows = True

    @cached_property
    def _spectrum(self) -> np.ndarray:
        """Frequencies × outputs: what each wave of a column adds to its design effect."""
        n_rows = len(self.residuals)
        overlap = 1 - np.arange(n_rows) / n_rows
        weights = autocorrelations(self.residuals[self.serial.order]) / overlap[:, None]
        weights[0] /= 2
        spectrum = 4 * fft.rfft(weights, self._length, axis=0).real / self._length
        spectrum[[0, -1]] /= 2
        return spectrum

    @cached_property
    def _length(self) -> int:
        return 2 * fft.next_fast_len(len(self.residuals), real=True)

    def design_effects(self, contrasts: np.ndarray) -> np.ndarray:
        """Bartlett's factor over all lags, so that it sees seasons and periods of a panel too."""
        order, keys = self.serial.order, self.serial.sort_keys
        power = np.abs(fft.rfft(contrasts[order], self._length, axis=0)) ** 2
        squares = np.maximum(np.einsum("ij,ij->j", contrasts, contrasts), 1e-300)
        effects = np.maximum((self._spectrum.T @ power).max(axis=0) / squares, 1)
        if keys is not None:
            effects[against_white_noise(left_by(keys, contrasts)[order]) < _NOT_WHITE] = 1
        return effects

    def design_effect(self, direction: np.ndarray, columns: np.ndarray) -> float:
        """A fit of many columns may be white noise although the feature behind them is not."""
        keys, feature = self.serial.sort_keys, columns.sum(axis=1, keepdims=True)
        if (
            keys is None
            or against_white_noise(left_by(keys, feature)[self.serial.order]) < _NOT_WHITE
        ):
            return super().design_effect(direction, columns)
        unsorted = replace(self, serial=replace(self.serial, sort_keys=None))
        return unsorted.design_effect(direction, columns)


@dataclass(frozen=True)
class Panel(Dependence):
    """Groups whose rows also follow each other, or share the ups and downs of their periods."""

    clusters: Clusters
    serial: Serial
    periods: Clusters | None = None

    @property
    def units(self) -> np.ndarray:
        return self.clusters.units

    def variance(self, residuals: np.ndarray, design: np.ndarray) -> Variance:
        return PanelVariance(self, residuals, design)

    def take(self, rows: np.ndarray) -> "Panel":
        return Panel(
            self.clusters.take(rows),
            self.serial.take(rows),
            self.periods and self.periods.take(rows),
        )

    @property
    def can_be_whitened(self) -> bool:
        return self.clusters.can_be_whitened

    def whitenings(self, residuals: np.ndarray) -> list[Whitening]:
        """The changes within groups; and the differences within periods, if those are known."""
        (first,), sizes = self.clusters.whitenings(residuals), self.clusters.sizes
        (second,) = self.serial.whitenings(first.apply(residuals))
        left = second.dependence
        if sizes.mean() < len(sizes):  # a few long series would be too few groups
            left = Panel(Clusters(self.units, is_demeaned=True), cast(Serial, left))
        found = [Whitening(lambda values: second.apply(first.apply(values)), left)]
        if self.periods is not None:
            found.append(Whitening(self.periods.within, Clusters(self.units)))
        return found


class PanelVariance(Variance):
    takes_null_residuals = True

    def __init__(self, panel: Panel, residuals: np.ndarray, design: np.ndarray) -> None:
        self._clusters, within = panel.clusters, panel.clusters.within(residuals)
        self._by_group = panel.clusters.variance(residuals, design)
        self._in_order = panel.serial.variance(residuals, design)
        self._within = panel.serial.variance(within, design)
        self._share_within = (within**2).sum() / max((residuals**2).sum(), 1e-300)

    def design_effects(self, contrasts: np.ndarray) -> np.ndarray:
        """That of the groups plus that of the order within them, or else that of the order."""
        within = self._clusters.within(contrasts)
        shares = (within**2).sum(axis=0) / np.maximum((contrasts**2).sum(axis=0), 1e-300)
        excess = (self._within.design_effects(within) - 1) * shares * self._share_within
        both = self._by_group.design_effects(contrasts) + excess
        return np.maximum(both, self._in_order.design_effects(contrasts))

    def of_scores(self, terms: np.ndarray, design_effect: float) -> np.ndarray:
        by_group = self._by_group.of_scores(terms, design_effect)
        ratio = design_effect * (terms**2).sum() / max(np.trace(by_group), 1e-300)
        return by_group * max(ratio, 1)
