"""Choose among a node's proposed splits by the best small trees that they make together."""

import numpy as np

from nearhit._relief.learners.gains import GAIN_DECIMALS, RowSums

MOST_LEVELS = 4
_SPLIT_COST = 3.0  # nats, about what a split gains by chance
_MARGIN = 2.0  # nats by which a split must lead to beat that which gains most at once


def best_ahead(sides: np.ndarray, sums: RowSums, n_levels: int) -> int:
    """`sides` has a row for each split, of 1, 0 and NaN. The first is the one to beat.

    A split is worth the mean gain of the best trees of 1, 2, ... levels that start with it. So an
    early gain counts most, but the first split of an interaction gets credit for the later ones.
    """
    likelihoods, count = sums.likelihood(_crosstab(sides, sums)), len(sides)
    best, worth = likelihoods, np.zeros(count)
    for _ in range(n_levels):
        deeper = likelihoods.copy()
        for axis in range(count):
            below, ours = (each.reshape(3**axis, 3, -1) for each in (best, deeper))
            parted = below[:, 0] + below[:, 1] - _SPLIT_COST
            np.maximum(ours[:, 2], parted, out=ours[:, 2])
            worth[axis] += parted[-1, -1] / n_levels
        best = deeper
    lead = (worth - worth[0]).round(GAIN_DECIMALS)
    return int(lead.argmax()) if lead.max() > (_MARGIN if n_levels > 1 else 0) else 0


def _crosstab(sides: np.ndarray, sums: RowSums) -> np.ndarray:
    """The sums of each set of rows in which each split fails (0), holds (1), or does either (2)."""
    count = len(sides)
    cells = np.ravel_multi_index(tuple(np.nan_to_num(sides, nan=2).astype(np.intp)), (3,) * count)
    table = np.array([np.bincount(cells, terms, 3**count) for terms in sums.terms])
    for axis, share in enumerate(np.nanmean(sides, axis=1)):
        view = table.reshape(len(table) * 3**axis, 3, -1)
        # Until now, 2 held the rows with a missing value, which go both ways.
        view[:, 0] += (1 - share) * view[:, 2]
        view[:, 1] += share * view[:, 2]
        view[:, 2] = view[:, 0] + view[:, 1]
    return table
