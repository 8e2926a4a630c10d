"""Rows that were recorded twice, told from those that are equal by chance."""

import numpy as np

from nearhit._data.storage import hash_floats
from nearhit._scoring.problem import Problem

_SETS_FOR_A_COMMON_FACTOR = 20  # all their sizes are then even by a chance of one in a million


def independent_rows(problem: Problem) -> np.ndarray:
    """The rows without their repeats, unless chance explains those, as in a table of few values."""
    table = problem.metric.table  # in which IDs are constant
    keys = table.storage.row_hashes() + hash_floats(problem.target.values)
    _, firsts, sets, sizes = np.unique(keys, True, True, True)
    if len(firsts) == problem.n_rows:
        return np.arange(problem.n_rows)
    # Chance that matched a row on all columns would have matched another to it on half of them.
    is_alone = np.zeros(len(firsts), bool)
    features = np.flatnonzero(table.varies & (problem.metric.weights > 0))
    for half in (features[::2], features[1::2]) if len(features) > 1 else ():
        hashes = table.storage.select(half).row_hashes()[firsts]
        _, alike, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        is_alone |= counts[alike] == 1
    kept = np.where(is_alone | (is_alone[sizes > 1].mean() > 0.5), 1, sizes)
    if len(sizes) >= _SETS_FOR_A_COMMON_FACTOR:
        kept = np.minimum(kept, sizes // np.gcd.reduce(sizes))
    order = np.argsort(sets, kind="stable")
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes).repeat(sizes)
    return np.sort(order[ranks < kept.repeat(sizes)])
