"""Rows that were recorded twice, told from those that are equal by chance.

A row's pattern is its features. Repeats share a pattern that chance would hardly give twice, and
the target too.
"""

import numpy as np
from scipy import special, stats

from nearhit._data.storage import Storage
from nearhit._stats.clusters import FEWEST_GROUPS

_SETS_FOR_A_COMMON_FACTOR = 20  # all their sizes are then even by a chance of one in a million
_MOST_ROWS_PER_PATTERN = 10  # beyond, the table has few patterns by its nature
_MOST_BY_CHANCE = 3.0  # rows of a pattern
_FALSE_DISCOVERY_RATE = 0.5
_MOST_DISAGREEMENT = 0.6  # of what rows that are unrelated would show in their targets
_LARGEST_SETS = 3
_FEW_SINGLES = 0.25  # of the patterns


def repeat_sets(storage: Storage, targets: np.ndarray) -> np.ndarray:
    """For each row, the first that it repeats, or itself. `targets` are hashes of all that a repeat
    must share but the features."""
    firsts = _of_whole_copies(storage.row_hashes() + targets)
    rows, places = np.unique(firsts, return_inverse=True)
    storage = storage.take(rows) if len(rows) < len(firsts) else storage
    return rows[_beyond_chance(storage, targets[rows])][places]


def _of_whole_copies(keys: np.ndarray) -> np.ndarray:
    """Where the table is there several times over."""
    _, sets, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    n_copies = np.gcd.reduce(sizes) if len(sizes) >= _SETS_FOR_A_COMMON_FACTOR else 1
    order, starts = np.argsort(sets, kind="stable"), (np.cumsum(sizes) - sizes)[sets]
    return order[starts + (order.argsort() - starts) % (sizes // n_copies)[sets]]


def _beyond_chance(storage: Storage, targets: np.ndarray) -> np.ndarray:
    n_rows, features = storage.n_rows, np.flatnonzero(storage.varies)
    patterns, n_alike = _sets(hashes := storage.row_hashes())
    sets, n_equal = _sets(hashes + targets)
    n_patterns, rows = patterns.max() + 1, np.arange(n_rows)
    is_saturated = n_patterns < max(FEWEST_GROUPS, n_rows / _MOST_ROWS_PER_PATTERN)
    if n_equal.max() == 1 or len(features) < 2 or is_saturated:
        return rows

    expected = np.maximum(_by_chance(storage, features, n_alike), n_alike - n_equal)
    firsts = np.unique(sets, return_index=True)[1]
    pvalues = np.where(n_equal > 1, special.pdtrc(n_equal - 2, expected), 1)[firsts]
    is_repeat = (stats.false_discovery_control(pvalues) <= _FALSE_DISCOVERY_RATE)[sets]
    # With few single rows, the table has about all the patterns that it can have (Good and Turing).
    # Then a pattern must be far from all others.
    most = _MOST_BY_CHANCE if (n_alike == 1).sum() > _FEW_SINGLES * n_patterns else 1 / n_rows
    is_repeat &= (expected <= most) & _agree_beyond_chance(targets, n_alike, n_equal)
    for row in firsts[np.argsort(-n_equal[firsts])[:_LARGEST_SETS]].tolist():
        if not np.nan_to_num(storage.cells(features, slice(row, row + 1))).any():
            is_repeat[sets == sets[row]] = False  # many units have nothing to report
    return np.where(is_repeat, firsts[sets], rows)


def _sets(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's set of equal keys, and its size."""
    _, sets, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sets, sizes[sets]


def _by_chance(storage: Storage, features: np.ndarray, n_alike: np.ndarray) -> np.ndarray:
    """How many rows would match each on all columns, judged by those that match it on half."""
    expected = np.zeros(len(n_alike))
    # Halved in two ways, since one half may determine the other, as in one-hot columns.
    for halves in (np.array_split(features, 2), (features[::2], features[1::2])):
        left, right = (_sets(storage.select(half).row_hashes())[1] - n_alike for half in halves)
        neither = len(n_alike) - n_alike - left - right
        expected = np.maximum(expected, (left + 0.5) * (right + 0.5) / (neither + 0.5))
    return expected


def _agree_beyond_chance(
    targets: np.ndarray, n_alike: np.ndarray, n_equal: np.ndarray
) -> np.ndarray:
    """Among patterns about as common as a row's own. In some of many, targets agree by luck."""
    octaves = np.log2(n_alike).astype(np.intp)
    unlike = np.bincount(octaves, (n_alike - n_equal) / np.maximum(n_alike - 1, 1))
    by_chance = np.bincount(octaves) * (1 - _sets(targets)[1].mean() / len(targets))
    return (unlike <= _MOST_DISAGREEMENT * by_chance)[octaves]
