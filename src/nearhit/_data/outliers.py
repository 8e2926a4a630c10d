"""The range of a column without its far outliers."""

import numpy as np

from nearhit._data.storage import ValueCounts, count_values

FENCE = 2  # a far outlier lies this many interdecile ranges beyond the deciles
_MARGIN = 0.25  # of the other values' range; it keeps outliers apart from them


def robust_range(found: ValueCounts) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value to keep of each column. None may be empty."""
    starts, values, counts = found
    before = np.append(0, np.cumsum(counts))
    sizes = np.diff(before[starts])

    def entry_at(ranks: np.ndarray) -> np.ndarray:
        return np.searchsorted(before, before[starts[:-1]] + ranks, side="right") - 1

    low, high = (values[entry_at(ranks)] for ranks in _decile_ranks(sizes))
    # Where one value fills most of a column, as zeros do, the others have their own deciles.
    middle = entry_at(sizes // 2)
    skipped = np.where((2 * counts[middle] > sizes) & (counts[middle] < sizes), counts[middle], 0)
    for ranks in _decile_ranks(sizes - skipped):
        is_past = ranks >= before[middle] - before[starts[:-1]]
        decile = values[entry_at(ranks + skipped * is_past)]
        low, high = np.minimum(low, decile), np.maximum(high, decile)

    low, high = low - FENCE * (high - low), high + FENCE * (high - low)
    n_values = np.diff(starts)
    is_inside = (values >= low.repeat(n_values)) & (values <= high.repeat(n_values))
    inside = np.where(is_inside, values, np.nan)
    least, greatest = np.fmin.reduceat(inside, starts[:-1]), np.fmax.reduceat(inside, starts[:-1])
    margin = _MARGIN * (greatest - least)
    first, last = values[starts[:-1]], values[starts[1:] - 1]
    return (
        np.max([first, low, least - margin], axis=0),
        np.min([last, high, greatest + margin], axis=0),
    )


def clip_outliers(values: np.ndarray) -> np.ndarray:
    return np.clip(values, *robust_range(count_values(values[None].copy())))


def _decile_ranks(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sizes // 10, sizes - 1 - sizes // 10
