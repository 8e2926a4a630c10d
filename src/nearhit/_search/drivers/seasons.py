"""The seasons and the trend of a series, as sines and cosines.

Without them in the model, each column that shares them would add as a noisy measure of them.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from scipy import fft, ndimage, optimize

from nearhit._search.drivers.least_squares import unit_columns
from nearhit._search.sets import cells_of
from nearhit._search.structure.order import cycles
from nearhit._search.study import Study
from nearhit._stats.autocorrelation import power_spectrum
from nearhit._stats.clusters import Clusters
from nearhit._stats.dependence import Dependence
from nearhit._stats.design import Matrix
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.families import Linear
from nearhit._stats.serial import Serial

ADDS = 3.0  # the evidence that the waves must have beside the columns
_MOST_WAVES, _ROWS_PER_WAVE, _FEWEST_CYCLES = 12, 20, 3
_NEIGHBORS = 15  # frequencies on each side, which tell the noise
_PADDING, _MOST_IN_A_TREND = 4, 6
_WANDERS = 0.85  # a correlation from row to row
_MOST_SEASONS, _STEADY_STEPS = 60, 0.9
_FAR_ROUGHER = 3.0
_BY_CHANCE = 0.2  # waves in a series that has none. They must still add to the model.


def seasonal_label(study: Study) -> int | None:
    """The feature that labels groups although it counts up and starts again, as the month does."""
    if not study.structure_columns or isinstance(study.dependence, Serial):
        return None
    place, groups = study.structure_columns[0], study.dependence.units
    is_cycle = groups.max() < _MOST_SEASONS and (np.diff(groups) % (groups.max() + 1) == 1).mean()
    return int(study.columns.features[place]) if is_cycle > _STEADY_STEPS else None


def counted_cycles(study: Study) -> dict[int, np.ndarray]:
    """By place, the codes of the columns that count a series' cycles."""
    serial = study.dependence
    return dict(cycles(study.columns, serial.order)) if isinstance(serial, Serial) else {}


def shared_waves(study: Study, counted: list[np.ndarray]) -> np.ndarray:
    """Rows × waves of length 1, which the target follows. Rows that are no series have none.

    The seasons of the `counted` cycles are left to their columns.
    """
    if not isinstance(serial := study.dependence, Serial):
        return np.zeros((study.table.n_rows, 0))
    residuals = study.null.fit.residuals
    return np.hstack([_trend(residuals[serial.order]), *_seasons(residuals, serial, counted)])[
        serial.places
    ]


def is_sorted_by_target(study: Study, serial: Dependence, design: Matrix) -> bool:
    """Whether the target is far smoother than what a design leaves of it.

    That is the work of a sorting. Waves or a filter would take a part of each column's effect.
    """
    target = study.null.fit.residuals
    assert isinstance(serial, Serial)
    errors = target - Linear(target).fit(design).predictor
    own, left = (np.abs(np.diff(each[serial.order], axis=0)).mean() for each in (target, errors))
    return bool(left > _FAR_ROUGHER * own)


def _trend(series: np.ndarray) -> np.ndarray:
    """A line and the slowest cosines. A series that wanders needs none, as its filter has them."""
    times = (np.arange(len(series))[:, None] + 0.5) / len(series)
    count = min(len(series) // (2 * _ROWS_PER_WAVE), _MOST_IN_A_TREND)
    waves = unit_columns(np.hstack([times, np.cos(np.pi * times * np.arange(2, count + 1))]))
    left = series - waves @ np.linalg.lstsq(waves, series)[0]
    gain = ((series**2).sum() - (left**2).sum()) / max(series.var(), 1e-300)
    drifts = chi2_evidence(gain, waves.shape[1] * series.shape[1]) > ADDS
    return waves if drifts and _persistence(left) < _WANDERS else waves[:, :0]


def _persistence(series: np.ndarray) -> float:
    return np.vdot(series[1:], series[:-1]) / max(np.vdot(series, series), 1e-300)


def _seasons(
    residuals: np.ndarray, serial: Serial, counted: list[np.ndarray]
) -> Iterator[np.ndarray]:
    """A sine and a cosine for each peak in the periodogram."""
    if (most := len(residuals) // _ROWS_PER_WAVE) < 2:
        return
    for pair in combinations_with_replacement(counted, 2):
        residuals = Clusters(cells_of(pair)).within(residuals)
    series = residuals[serial.order]
    for _ in range(min(most, _MOST_WAVES)):
        if (frequency := _peak(series)) is None:
            return
        yield (wave := _wave_near(frequency, series))
        series = series - wave @ np.linalg.lstsq(wave, series)[0]


def _peak(series: np.ndarray) -> float | None:
    """In cycles per row. Slow drifts are filtered out first, as they would pass for peaks."""
    series = series - series.mean(axis=0)
    length = _PADDING * fft.next_fast_len(len(series), real=True)
    power = power_spectrum(series[1:] - _persistence(series) * series[:-1], length).sum(axis=1)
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
