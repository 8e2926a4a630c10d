"""Rows that were recorded twice, told from those that are equal by chance."""

import numpy as np

from nearhit._data.storage import Storage

_SETS_FOR_A_COMMON_FACTOR = 20  # all their sizes are then even by a chance of one in a million


def independent_rows(storage: Storage, targets: np.ndarray) -> np.ndarray:
    """The rows without their repeats, unless chance explains those, as in a table of few values.

    `targets` are hashes of all else that a repeat must share.
    """
    keys, features = storage.row_hashes() + targets, np.flatnonzero(storage.varies)
    _, firsts, sets, sizes = np.unique(keys, True, True, True)
    if len(firsts) == storage.n_rows:
        return np.arange(storage.n_rows)
    is_alone, kept = _are_alone(storage, features, firsts), sizes
    if is_alone.mean() > 0.5:  # the table is far from having every combination of its values
        kept = np.where(is_alone | (is_alone[sizes > 1].mean() > 0.5), 1, sizes)
    if len(sizes) >= _SETS_FOR_A_COMMON_FACTOR:
        kept = np.minimum(kept, sizes // np.gcd.reduce(sizes))
    order = np.argsort(sets, kind="stable")
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes).repeat(sizes)
    return np.sort(order[ranks < kept.repeat(sizes)])


def _are_alone(storage: Storage, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which of some distinct rows half of the columns tell from all the others.

    Chance that matched such a row on every column would have matched another to it on that half.
    """
    if len(features) < 2:
        return np.zeros(len(rows), bool)

    def is_unique(half: np.ndarray) -> np.ndarray:
        hashes = storage.select(half).row_hashes()[rows]
        _, sets, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        return sizes[sets] == 1

    # Halved in two ways, since one half may determine the other, as in one-hot columns.
    left, right = map(is_unique, np.array_split(features, 2))
    return (left | right) & (is_unique(features[::2]) | is_unique(features[1::2]))
