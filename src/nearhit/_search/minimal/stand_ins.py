"""The features that a chosen one has made redundant."""

import numpy as np

from nearhit._data.levels import look_up
from nearhit._search.minimal.task import Task
from nearhit._search.terms import Screen

_LEAST_SHARE = 0.4
_BEYOND_CHANCE = 2.5  # times the log of the number of comparisons, on the scale of a chi-square


def find_stand_ins(task: Task, chosen: list[int]) -> list[list[int]]:
    """For each chosen place, the table's features that explain most of it, closest first.

    A feature stands in for one only. Categories count in the order of the target's mean.
    """
    columns, rows = task.columns, np.arange(task.columns.n_rows)
    if not chosen:
        return []
    positions = Screen(columns[chosen], rows).positions(task.target)

    def shares_of(block: np.ndarray) -> np.ndarray:
        levels = columns[block]
        ranks = look_up(levels.midranks.astype(np.float32), levels.codes)
        ranks -= ranks.mean(axis=1, keepdims=True)
        shares = (ranks @ positions.T) ** 2 / (len(rows) ** 2 * ranks.var(axis=1)[:, None] + 1e-9)
        for at in np.flatnonzero(~levels.is_ordered | (levels.counts[:, 0] > 0)):
            sizes, n_levels = np.maximum(levels.counts[at], 1), np.count_nonzero(levels.counts[at])
            sums = np.array([np.bincount(levels.codes[at], p, len(sizes)) for p in positions])
            left = (len(rows) - (sums**2 / sizes).sum(axis=1)) / max(len(rows) - n_levels, 1)
            shares[at] = 1 - left if 2 * n_levels < len(rows) else shares[at]
        return shares

    blocks = columns.blocks(np.arange(len(columns)))
    shares = np.vstack(list(task.workers.map(shares_of, blocks)))
    least = max(_LEAST_SHARE, _BEYOND_CHANCE * np.log(20 * shares.size) / len(rows))
    shares[chosen] = 2 * np.eye(len(chosen))  # for their exact copies, which share a place
    features = np.setdiff1d(np.flatnonzero(columns.place >= 0), columns.features[chosen])
    best, owners = (each[columns.place[features]] for each in (shares.max(1), shares.argmax(1)))
    close = np.argsort(-best, kind="stable")[: np.count_nonzero(best >= min(least, 1))]
    return [features[close[owners[close] == owner]].tolist() for owner in range(len(chosen))]
