"""Rows that follow each other, as in a time series or a panel, and the long-run variance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from scipy import fft
from sklearn.model_selection import TimeSeriesSplit

from nearhit._data.containers import read_target
from nearhit._data.preparing import prepare
from nearhit._stats.autocorrelation import (
    are_white,
    autocorrelations,
    power_spectrum,
)
from nearhit._stats.autoregression import Autoregression
from nearhit._stats.clusters import Clusters
from nearhit._stats.curves import left_by, orthogonal
from nearhit._stats.dependence import Dependence, Fold, Variance, Whitening, mean_over_outputs
from nearhit._stats.design import Matrix
from nearhit._utils.messages import Message, Option
from nearhit._utils.types import Labels

_N_BLOCKS = 24
_SLOW_WAVES, _RISE_OF_A_WALK = 10, 15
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
    is_by_class  whether the target's classes lie in blocks, so that only slow waves can mimic them
    cycle       the places in a cycle, such as hours of the day, while that cycle is being tested
    period      that of a steady pattern, if it is known
    """

    order: np.ndarray
    sort_keys: np.ndarray | None = None
    is_by_class: bool = False
    is_whitened: bool = False
    cycle: Clusters | None = None
    period: int | None = None

    @cached_property
    def places(self) -> np.ndarray:
        """Each row's place in the order."""
        return self.order.argsort()

    @cached_property
    def units(self) -> np.ndarray:
        return self.places * min(_N_BLOCKS, len(self.order)) // len(self.order)

    def variance(self, residuals: np.ndarray, design: Matrix) -> Variance:
        if self.cycle is not None and self.is_whitened:
            residuals = self.cycle.within(residuals)
        return LongRunVariance(self, residuals)

    def take(self, rows: np.ndarray) -> "Serial":
        keys = None if self.sort_keys is None else orthogonal(self.sort_keys[rows])
        return replace(self, order=self.places[rows].argsort(), sort_keys=keys, period=None)

    def folds(self, count: int, strata: np.ndarray, rows: np.ndarray) -> Iterator[Fold]:
        """Each block of the later half is predicted from the rows before it."""
        in_order = self.places[rows].argsort()
        splits = TimeSeriesSplit(count, test_size=max(len(rows) // (2 * count), 1)).split(rows)
        return ((np.sort(in_order[fitted]), in_order[held_out]) for fitted, held_out in splits)

    @property
    def can_be_whitened(self) -> bool:
        return not self.is_whitened

    def whitenings(self, residuals: np.ndarray) -> list[Whitening]:
        """By the residuals' own autoregression, as Cochrane and Orcutt's method does."""
        residuals = residuals if self.cycle is None else self.cycle.within(residuals)
        found = self._autoregression.fit(residuals, self.period, finds_seasons=self.cycle is None)
        return [Whitening(found.apply, self._whitened)]

    def with_season_of(self, residuals: np.ndarray) -> "Serial":
        period = self._autoregression.fit(residuals, self.period, finds_seasons=True).period
        return self if period == self.period else replace(self, period=period)

    @cached_property
    def _autoregression(self) -> Autoregression:
        return Autoregression(self.order, self.places)

    @cached_property
    def _whitened(self) -> "Serial":
        return replace(self, sort_keys=None, is_whitened=True)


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
        weights = (
            autocorrelations(self.residuals.take(self.serial.order, axis=0)) / overlap[:, None]
        )
        weights[0] /= 2
        spectrum = 4 * np.fft.rfft(weights, self._length, axis=0).real / self._length
        spectrum[[0, -1]] /= 2
        return spectrum

    @cached_property
    def _length(self) -> int:
        return 2 * fft.next_fast_len(len(self.residuals), real=True)

    def design_effects(self, contrasts: np.ndarray) -> np.ndarray:
        """Bartlett's factor over all lags, so that it sees seasons and periods of a panel too."""
        effects, keys = self._bartlett(contrasts), self.serial.sort_keys
        if keys is not None and (is_raised := effects > 1).any():
            left = self._left_by_keys(contrasts[:, is_raised])
            own = effects[is_raised]
            if self.serial.is_by_class:
                own = np.minimum(own, _beside_blocks(left, keys.shape[1]))
            effects[is_raised] = np.where(are_white(left, _NOT_WHITE), 1, own)
        return effects

    def _bartlett(self, contrasts: np.ndarray) -> np.ndarray:
        power = power_spectrum(contrasts.take(self.serial.order, axis=0), self._length)
        squares = np.maximum(np.einsum("ij,ij->j", contrasts, contrasts), 1e-300)
        return np.maximum((self._spectrum.T @ power).max(axis=0) / squares, 1)

    def _left_by_keys(self, columns: np.ndarray) -> np.ndarray:
        assert self.serial.sort_keys is not None
        return left_by(self.serial.sort_keys, columns).take(self.serial.order, axis=0)

    def design_effect(self, direction: np.ndarray, columns: Matrix) -> float:
        """A fit of many columns may be white noise although the feature behind them is not."""
        if (keys := self.serial.sort_keys) is None:
            return super().design_effect(direction, columns)
        feature = self._left_by_keys(columns @ np.ones((columns.shape[1], 1)))
        if are_white(feature, _NOT_WHITE):
            return super().design_effect(direction, columns)
        effect = mean_over_outputs(self._bartlett(direction), direction)
        if self.serial.is_by_class and effect > 1:
            left = np.hstack([feature, self._left_by_keys(direction)])
            return min(effect, float(_beside_blocks(left, keys.shape[1]).max()))
        return effect


def _beside_blocks(left: np.ndarray, n_keys: int) -> np.ndarray:
    """A bound on the design effect of columns, from what blocks of rows leave of them.

    A column's own steps between the blocks would count against it in Bartlett's factor. The power
    of its slowest waves within them gives the factor too, unless it goes on rising toward yet
    slower ones. So it is raised by their share of the variance, up to a random walk's.
    """
    count = max(_SLOW_WAVES, 2 * n_keys)
    slow = 2 * power_spectrum(left, len(left))[1 : count + 1].sum(axis=0) / len(left)
    squares = (left**2).sum(axis=0)
    shares = np.divide(slow, squares, out=np.zeros(len(slow)), where=squares > 1e-9)
    return np.maximum(shares * len(left) / (2 * count) * (1 + _RISE_OF_A_WALK * shares), 1)


@dataclass(frozen=True)
class Panel(Dependence):
    """Groups whose rows also follow each other, or share the ups and downs of their periods."""

    clusters: Clusters
    serial: Serial
    periods: Clusters | None = None

    @property
    def units(self) -> np.ndarray:
        return self.clusters.units

    def variance(self, residuals: np.ndarray, design: Matrix) -> Variance:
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
            left = Panel(self.clusters.demeaned, cast(Serial, left))
        found = [Whitening(lambda values: second.apply(first.apply(values)), left)]
        if self.periods is not None:
            found.append(Whitening(self.periods.within, self._plain_clusters))
        return found

    def with_season_of(self, residuals: np.ndarray) -> "Panel":
        serial = self.serial.with_season_of(self.clusters.within(residuals))
        return self if serial is self.serial else replace(self, serial=serial)

    @cached_property
    def _plain_clusters(self) -> Clusters:
        return Clusters(self.units)


class PanelVariance(Variance):
    takes_null_residuals = True

    def __init__(self, panel: Panel, residuals: np.ndarray, design: Matrix) -> None:
        self._clusters, within = panel.clusters, panel.clusters.within(residuals)
        self._by_group = panel.clusters.variance(residuals, design)
        self._in_order = panel.serial.variance(residuals, design)
        self._within = panel.serial.variance(within, design)
        self._share_within = (within**2).sum() / max((residuals**2).sum(), 1e-300)

    @property
    def largest_statistic(self) -> float:
        return self._by_group.largest_statistic

    def design_effects(self, contrasts: np.ndarray) -> np.ndarray:
        """That of the groups plus that of the order within them, or else that of the order."""
        within = self._clusters.within(contrasts)
        shares = (within**2).sum(axis=0) / np.maximum((contrasts**2).sum(axis=0), 1e-300)
        excess = (self._within.design_effects(within) - 1) * shares * self._share_within
        both = self._by_group.design_effects(contrasts) + excess
        return np.maximum(both, self._in_order.design_effects(contrasts))

    def of_scores(self, terms: np.ndarray, design_effect: float) -> np.ndarray:
        by_group = self._by_group.of_scores(terms, design_effect)
        ratio = design_effect * np.vdot(terms, terms) / max(np.trace(by_group), 1e-300)
        return by_group * max(ratio, 1)
