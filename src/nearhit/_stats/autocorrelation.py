"""Whether, and how, columns follow the order of their rows."""

import numpy as np
from scipy import fft, special

from nearhit._stats.evidence import beta_evidence, chi2_evidence

_FEWEST_ROWS = 8
_OVERLAP = np.log(2)  # what three tests that overlap pay
_LONGEST_PERIOD, _FEWEST_CYCLES = 60, 5
_LEVEL_OF_A_PERIOD = 1e-4  # a search asks hundreds of times


def power_spectrum(values: np.ndarray, length: int) -> np.ndarray:
    """Frequencies × columns, padded with zeros to a length."""
    waves = np.fft.rfft(values, length, axis=0)
    return waves.real**2 + waves.imag**2


def lagged_products(values: np.ndarray, max_lag: int) -> np.ndarray:
    """Lags from 0 × columns: the sum of each value times the one so many rows later."""
    length = fft.next_fast_len(len(values) + max_lag, real=True)
    return np.fft.irfft(power_spectrum(values, length), length, axis=0)[: max_lag + 1]


def autocorrelations(values: np.ndarray) -> np.ndarray:
    products = lagged_products(values, len(values))[:-1]
    return products / np.maximum(products[0], 1e-300)


def steady_period(correlations: np.ndarray) -> int | None:
    """Of a pattern that repeats, by whether the means of its phases differ."""
    periods = np.arange(2, min(_LONGEST_PERIOD, len(correlations) // _FEWEST_CYCLES) + 1)
    if not len(periods):
        return None
    sums = np.array([np.add.reduce(correlations[each::each]) for each in periods.tolist()])
    squares = periods * (1 + 2 * sums)
    evidence = chi2_evidence(squares, periods - 1)
    is_clear = evidence.max() > np.log(len(periods) / _LEVEL_OF_A_PERIOD)
    return int(periods[evidence.argmax()]) if is_clear else None


def are_white(values: np.ndarray, enough: float) -> np.ndarray:
    return against_white_noise(values, enough) < enough


def against_white_noise(values: np.ndarray, enough: float = np.inf) -> np.ndarray:
    """The evidence of a trend, slow waves, one strong period or likeness at some lag, by column.

    Evidence above `enough` may be understated, down to that.
    """
    n_rows, values = len(values), np.asfortranarray(values)  # sums along short rows are slow
    values = values - values.mean(axis=0)
    if n_rows < _FEWEST_ROWS:
        return np.zeros(values.shape[1])
    deviations = values.std(axis=0)
    values = values / np.where(deviations > 1e-9, deviations, np.inf)
    periodogram = power_spectrum(values, n_rows)[1:] / n_rows
    widths = 2 ** np.arange(int(np.log2(len(periodogram))))
    bands = 2 * periodogram.cumsum(axis=0)[widths - 1]
    line = np.arange(n_rows) - (n_rows - 1) / 2
    bands = np.vstack([(line @ values) ** 2 / (line @ line), bands])
    # The F test's tail, since in a short series a chi-square can't reach far.
    slow = beta_evidence(bands / n_rows, np.append(1, 2 * widths)[:, None], n_rows - 1)
    slow = slow.max(axis=0) - np.log(len(bands))
    peak = periodogram.max(axis=0) - np.log(len(periodogram))

    evidence = np.maximum(slow, peak) - _OVERLAP
    if (is_open := evidence < enough).any():
        evidence[is_open] = np.maximum(evidence[is_open], _by_lag(values[:, is_open]) - _OVERLAP)
    return evidence


def _by_lag(values: np.ndarray) -> np.ndarray:
    lags, count = np.arange(1, len(values) // 2 + 1)[:, None], values.shape[1]
    products = lagged_products(np.hstack([values, values**2]), len(lags))[1:]
    # Two rare values that happen to lie a lag apart must not count for much.
    z_scores = products[:, :count] / np.sqrt(np.maximum(products[:, count:], len(values) - lags))
    # The weights fall with the lag, so only a new record can lead.
    rows, columns = np.nonzero(z_scores == np.maximum.accumulate(z_scores, axis=0))
    weights, found = (1 / ((rows + 1) * (rows + 2)) + 1 / len(lags)) / 2, np.full(count, -np.inf)
    np.maximum.at(found, columns, np.log(weights) - special.log_ndtr(-z_scores[rows, columns]))
    return found
