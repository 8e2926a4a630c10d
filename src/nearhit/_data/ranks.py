"""Mean ranks and bins, from how often each of a column's distinct values occurs."""

import numpy as np
from scipy import special


def midranks(counts: np.ndarray) -> np.ndarray:
    """Each value's mean rank as a share of all, along the last axis."""
    return (counts.cumsum(axis=-1) - counts / 2) / np.maximum(counts.sum(axis=-1), 1)[..., None]


def quantile_bins(counts: np.ndarray, n_bins: int) -> np.ndarray:
    """Each value's bin, from 0, along the last axis. Bins have nearly equal counts.

    A value in over half of the rows, such as zero, counts as a third of them. Otherwise it would
    leave the other values hardly a bin.
    """
    rest = counts.sum(axis=-1, keepdims=True) - counts
    counts = np.where(counts > rest, (rest + 1) // 2, counts)
    twice = 2 * counts.cumsum(axis=-1, dtype=np.int64) - counts
    return n_bins * twice // np.maximum(2 * counts.sum(axis=-1, dtype=np.int64), 1)[..., None]


def normal_scores(values: np.ndarray) -> np.ndarray:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return special.ndtri(midranks(counts))[codes]
