"""The filter that leaves of a series what its own past does not predict."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nearhit._data.dense import read_only
from nearhit._runtime.warm_up import takes_kernel
from nearhit._stats.autocorrelation import autocorrelations, steady_period
from nearhit._stats.clusters import Clusters

_WINDOWS = (1, 2, 3, 6, 16, 64)  # of earlier rows, whose means predict a row
_MOST_SEASONS = 2
_CLEAR_SEASON = 5.0  # standard errors
_SECONDS_PER_CELL = 1e-8  # in NumPy
_CELLS_AT_ONCE = 1024


class Filter(NamedTuple):
    """`period` is that of a steady pattern, whose phases' means it takes out."""

    apply: Callable[[np.ndarray], np.ndarray]
    period: int | None


class _Taps(NamedTuple):
    """The result at place p is the sum of weights[p, tap] × running_sums[p + starts[tap]].

    The running sums begin with as many zeros as the last start. The last weights serve all later
    places.
    """

    weights: np.ndarray
    starts: np.ndarray


class _Spans(NamedTuple):
    """Each row itself, the rows just before it, and each of the two that lie a season before.

    starts   as for `_Taps`
    ends     spans × 2: the taps whose difference is the span's sum
    shares   the first places × spans: one over their lengths
    """

    starts: np.ndarray
    ends: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, n_rows: int, seasons: list[int]) -> "_Spans":
        widths = [width for width in _WINDOWS if width == 1 or 8 * width < n_rows]
        lags = [season + step for season in seasons for step in (0, 1)]
        bounds = [(1, 0), *((0, -width) for width in widths), *((1 - lag, -lag) for lag in lags)]
        offsets, ends = np.unique(bounds, return_inverse=True)
        places = np.maximum(np.arange(widths[-1] + 1)[:, None, None] + bounds, 0)
        return cls(offsets - offsets[0], ends, 1 / np.maximum(places @ [1, -1], 1))

    def means(self, in_order: np.ndarray) -> np.ndarray:
        """Spans × places × outputs."""
        sums, n_rows = _running_sums(in_order, self.starts), len(in_order)
        means = np.empty((len(self.ends), *in_order.shape))
        for own, (stop, start), shares in zip(
            means, self.starts[self.ends], self.shares.T, strict=True
        ):
            np.subtract(sums[stop:][:n_rows], sums[start:][:n_rows], out=own)
            own[: len(shares)] *= shares[:, None]
            own[len(shares) :] *= shares[-1]
        return means

    def taps(self, weights: np.ndarray) -> _Taps:
        signs = np.subtract(*np.eye(len(self.starts))[self.ends.T])
        by_place = self.shares * weights @ signs
        by_place[0] = 0  # it has no past
        return _Taps(by_place, self.starts)


class Autoregression:
    """For rows in one order. Each row's place in it is `places`."""

    def __init__(self, order: np.ndarray, places: np.ndarray) -> None:
        self._order, self._places = order, places
        self._without_seasons = _Spans.of(len(order), [])

    def fit(self, residuals: np.ndarray, period: int | None, *, finds_seasons: bool) -> Filter:
        """The filter that whitens residuals, rows × outputs. A steady `period` may be known."""
        spans, seasons, phases = self._without_seasons, list[int](), None
        if period is not None:
            residuals = (phases := Clusters(self._places % period)).within(residuals)
        while True:
            means = spans.means(residuals.take(self._order, axis=0)).reshape(-1, residuals.size)
            products = means @ means.T
            slopes = np.linalg.lstsq(products[1:, 1:], products[1:, 0], rcond=1e-14)[0]
            weights = np.append(1, -slopes)
            if not finds_seasons or len(seasons) == _MOST_SEASONS:
                break
            left = (weights @ means).reshape(residuals.shape)
            correlations = autocorrelations(left).mean(axis=1)
            # An autoregression would leave a part of a pattern that repeats exactly.
            if phases is None and (period := steady_period(correlations)):
                phases = Clusters(self._places % period)
                residuals = phases.within(residuals)
                continue
            likeness = correlations[: len(left) // 2] * len(left) ** 0.5
            likeness[[0, *seasons]] = 0
            if likeness.max() < _CLEAR_SEASON:
                break
            seasons.append(int(likeness.argmax()))
            spans = _Spans.of(len(left), seasons)
        return Filter(partial(self._innovations, spans.taps(weights), phases), period)

    def _innovations(self, taps: _Taps, phases: Clusters | None, values: np.ndarray) -> np.ndarray:
        values, (n_rows, width) = read_only(values.astype(float, copy=False)), values.shape
        means = np.ones((1, n_rows)) @ values / n_rows if phases is None else phases.means(values)
        if width and takes_kernel(values.size * _SECONDS_PER_CELL):
            from nearhit._stats.kernels import TAPS_AT_ONCE, filter_rows

            spare = -len(taps.starts) % TAPS_AT_ONCE
            weights = np.hstack([taps.weights, np.zeros((len(taps.weights), spare))])
            starts = np.append(taps.starts, [0] * spare).astype(np.uint64)
            sums, out = np.empty((taps.starts[-1] + n_rows) * width), np.empty(values.shape)
            sums[: taps.starts[-1] * width] = 0
            space = sums, np.empty(max(_CELLS_AT_ONCE, width))
            filter_rows(values, self._order, means, weights, starts, space, out)
            return out

        centred = values.take(self._order, axis=0) - np.resize(means, values.shape)
        sums = _running_sums(centred, taps.starts)

        def weighted(weights: np.ndarray, count: int) -> np.ndarray:
            total = np.zeros((count, width))
            for weight, start in zip(weights, taps.starts, strict=True):
                total += weight * sums[start : start + count]
            return total

        out = weighted(taps.weights[-1], n_rows)
        out[: len(taps.weights)] = weighted(taps.weights.T[:, :, None], len(taps.weights))
        return out.take(self._places, axis=0)


def _running_sums(in_order: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sums = np.zeros((starts[-1] + len(in_order), in_order.shape[1]))
    np.cumsum(in_order, axis=0, out=sums[starts[-1] :])
    return sums
