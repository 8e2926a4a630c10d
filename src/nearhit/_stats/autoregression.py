"""The filter that leaves of a series what its own past does not predict."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearhit._stats.autocorrelation import autocorrelations, steady_period
from nearhit._stats.clusters import Clusters

_WINDOWS = (1, 2, 3, 6, 16, 64)  # of earlier rows, whose means predict a row
_MOST_SEASONS = 2
_CLEAR_SEASON = 5.0  # standard errors
_RUN = 8  # rows whose running sums are taken in turn


class Filter(NamedTuple):
    """`period` is that of a steady pattern, whose phases' means it takes out."""

    apply: Callable[[np.ndarray], np.ndarray]
    period: int | None


class _Spans(NamedTuple):
    """Each row itself, the rows just before it, and each of the two that lie a season before.

    ends     rows × ends: where the running sums that bound the spans lie
    signs    spans × ends: how those give the spans' sums
    shares   rows × spans: one over their lengths
    """

    ends: np.ndarray
    signs: np.ndarray
    shares: np.ndarray


class Autoregression:
    """For rows in one order. Each row's place in it is `places`."""

    def __init__(self, order: np.ndarray, places: np.ndarray) -> None:
        self._order, self._places = order, places
        self._n_runs = len(order) // _RUN + 1
        padded = np.zeros(self._n_runs * _RUN, np.intp)
        padded[1 : len(order) + 1] = order
        self._by_step = padded.reshape(-1, _RUN).T.copy()
        self._without_seasons = self._spans([])

    def fit(self, residuals: np.ndarray, period: int | None, *, finds_seasons: bool) -> Filter:
        """The filter that whitens residuals, rows × outputs. A steady `period` may be known."""
        spans, seasons, phases = self._without_seasons, list[int](), None
        if period is not None:
            residuals = (phases := Clusters(self._places % period)).within(residuals)
        while True:
            sums = self._running_sums(residuals).T.take(spans.ends, axis=1)
            means = (sums @ spans.signs.T * spans.shares).reshape(residuals.size, -1)
            products = means.T @ means
            slopes = np.linalg.lstsq(products[1:, 1:], products[1:, 0], rcond=1e-14)[0]
            weights = np.append(1, -slopes)
            if not finds_seasons or len(seasons) == _MOST_SEASONS:
                break
            left = (means @ weights).reshape(-1, len(residuals)).T.take(self._order, axis=0)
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
            spans = self._spans(seasons)
        taps = spans.shares @ (weights[:, None] * spans.signs)
        taps[self._order[0]] = 0  # it has no past
        starts = np.arange(0, taps.size + 1, taps.shape[1], dtype=spans.ends.dtype)
        shape = len(taps), self._by_step.size
        matrix = sparse.csr_array((taps.ravel(), spans.ends.ravel(), starts), shape)

        def innovations(values: np.ndarray) -> np.ndarray:
            if phases is not None:
                return matrix @ self._running_sums(phases.within(values))
            return matrix @ self._running_sums(values, np.ones(len(values)) @ values / len(values))

        return Filter(innovations, period)

    def _running_sums(self, values: np.ndarray, means: np.ndarray | None = None) -> np.ndarray:
        """Of the rows before each place, as [step within a run, run].

        NumPy's `cumsum` takes one cell at a time, and adding whole slices is far quicker.
        """
        sums = values.take(self._by_step, axis=0).astype(float, copy=False)
        if means is not None:
            sums -= np.tile(means, (self._n_runs, 1))
        sums[0, 0] = 0
        for step in range(1, _RUN):
            sums[step] += sums[step - 1]
        sums[:, 1:] += sums[-1, :-1].cumsum(axis=0)
        return sums.reshape(self._by_step.size, -1)

    def _spans(self, seasons: list[int]) -> _Spans:
        widths = [width for width in _WINDOWS if width == 1 or 8 * width < len(self._order)]
        lags = [season + step for season in seasons for step in (0, 1)]
        bounds = [(1, 0), *((0, -width) for width in widths), *((1 - lag, -lag) for lag in lags)]
        offsets, of_span = np.unique(bounds, return_inverse=True)
        signs = np.eye(len(offsets))[of_span[:, 0]] - np.eye(len(offsets))[of_span[:, 1]]
        places = np.maximum(self._places[:, None] + offsets, 0).astype(np.int32)
        runs = places // _RUN
        ends = (places - runs * _RUN) * self._n_runs + runs
        return _Spans(ends, signs, 1 / np.maximum(places @ signs.T, 1))
