"""Whether, and how, columns follow the order of their rows."""

import numpy as np
from scipy import fft, special

from nearhit._stats.evidence import beta_evidence, chi2_evidence

_FEWEST_ROWS = 8
_LONGEST_PERIOD, _FEWEST_CYCLES = 60, 5
_LEVEL_OF_A_PERIOD = 1e-4  # a search asks hundreds of times


def power_spectrum(values: np.ndarray, length: int) -> np.ndarray:
    """Frequencies × columns, padded with zeros to a length."""
    waves = fft.rfft(values, length, axis=0)
    return waves.real**2 + waves.imag**2


def lagged_products(values: np.ndarray) -> np.ndarray:
    """Lags × columns: the sum of each value times the one so many rows later."""
    length = fft.next_fast_len(2 * len(values), real=True)
    return fft.irfft(power_spectrum(values, length), length, axis=0)[: len(values)]


def autocorrelations(values: np.ndarray) -> np.ndarray:
    products = lagged_products(values)
    return products / np.maximum(products[0], 1e-300)


def steady_period(correlations: np.ndarray) -> int | None:
    """Of a pattern that repeats, by whether the means of its phases differ."""
    periods = np.arange(2, min(_LONGEST_PERIOD, len(correlations) // _FEWEST_CYCLES) + 1)
    if not len(periods):
        return None
    squares = [period * (1 + 2 * correlations[period::period].sum()) for period in periods]
    evidence = chi2_evidence(squares, periods - 1)
    is_clear = evidence.max() > np.log(len(periods) / _LEVEL_OF_A_PERIOD)
    return int(periods[evidence.argmax()]) if is_clear else None


def against_white_noise(values: np.ndarray) -> np.ndarray:
    """The evidence of a trend, slow waves, one strong period or likeness at some lag, by column."""
    n_rows, values = len(values), values - values.mean(axis=0)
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

    lags = np.arange(1, n_rows // 2 + 1)
    # Two rare values that happen to lie a lag apart must not count for much.
    variances = np.maximum(lagged_products(values**2)[lags], n_rows - lags[:, None])
    z_scores = lagged_products(values)[lags] / np.sqrt(variances)
    weights = (1 / (lags * (lags + 1)) + 1 / len(lags)) / 2
    by_lag = (np.log(weights)[:, None] - special.log_ndtr(-z_scores)).max(axis=0)
    return np.max([slow, peak, by_lag], axis=0) - np.log(2)  # the three overlap
