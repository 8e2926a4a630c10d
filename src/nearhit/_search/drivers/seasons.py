"""The seasons of a series that no column counts, as sines and cosines.

Without them in the model, each column that shares the season would add as a noisy measure of it.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy import fft, ndimage, optimize

from nearhit._search.drivers.least_squares import unit_columns
from nearhit._search.sets import cells_of
from nearhit._search.structure.order import cycles
from nearhit._search.study import Study
from nearhit._stats.autocorrelation import power_spectrum
from nearhit._stats.clusters import Clusters
from nearhit._stats.serial import Serial

ADDS = 3.0  # the evidence that a wave must have beside the columns
_MOST_WAVES, _ROWS_PER_WAVE, _FEWEST_CYCLES = 12, 20, 3
_NEIGHBORS = 15  # frequencies on each side, which tell the noise
_PADDING = 4
_BY_CHANCE = 0.2  # waves in a series that has none. They must still add to the model.


def season_waves(study: Study) -> list[np.ndarray]:
    """A sine and a cosine of length 1 for each peak in the target's periodogram."""
    if not isinstance(serial := study.dependence, Serial):
        return []
    residuals, n_rows = study.null.fit.residuals, len(serial.order)
    if n_rows < 2 * _ROWS_PER_WAVE or _peak(residuals[serial.order]) is None:
        return []
    calendar = [codes for _, codes in cycles(study.columns, serial.order)]
    for pair in combinations_with_replacement(calendar, 2):
        residuals = Clusters(cells_of(list(pair))).within(residuals)
    series, found = residuals[serial.order], list[np.ndarray]()
    while len(found) < min(_MOST_WAVES, n_rows // _ROWS_PER_WAVE):
        if (frequency := _peak(series)) is None:
            break
        wave = _wave_near(frequency, series)
        series = series - wave @ np.linalg.lstsq(wave, series)[0]
        found.append(wave[serial.places])
    return found


def _peak(series: np.ndarray) -> float | None:
    """In cycles per row. Slow drifts are filtered out first, as they would pass for peaks."""
    series = series - series.mean(axis=0)
    slope = np.vdot(series[1:], series[:-1]) / max(np.vdot(series, series), 1e-300)
    length = _PADDING * fft.next_fast_len(len(series), real=True)
    power = power_spectrum(series[1:] - slope * series[:-1], length).sum(axis=1)
    medians = ndimage.median_filter(power[::_PADDING], 2 * _NEIGHBORS + 1, mode="mirror")
    noise = np.maximum(medians.repeat(_PADDING)[: len(power)], 1e-300) / np.log(2)
    is_clear = power > noise * np.log(len(power) / _BY_CHANCE)
    is_clear[: _PADDING * _FEWEST_CYCLES] = False
    return float((power * is_clear).argmax() / length) if is_clear.any() else None


def _wave_near(frequency: float, series: np.ndarray) -> np.ndarray:
    def wave(shift: float) -> np.ndarray:
        angles = 2 * np.pi * (frequency + shift / len(series)) * np.arange(len(series))
        return unit_columns(np.column_stack([np.cos(angles + 1), np.sin(angles + 1)]))

    def loss(shift: float) -> float:
        changes = np.diff(wave(shift), axis=0)
        sums = changes.T @ np.diff(series, axis=0)
        return -np.vdot(sums, np.linalg.lstsq(changes.T @ changes, sums, rcond=1e-8)[0])

    bounds = -1 / _PADDING, 1 / _PADDING
    return wave(optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 0.003}).x)
