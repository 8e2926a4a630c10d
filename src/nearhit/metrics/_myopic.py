"""Scores that look at one feature at a time, in CORElearn's forms.

Each drops the rows in which the feature is missing, and serves as a `SelectKBest` score function.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import entr

from nearhit._data.containers import check_alignment
from nearhit._data.preparing import prepare
from nearhit._data.target import prepare_target
from nearhit._utils.types import Categorical, Features, Labels

_FEWEST_BELOW, _FEWEST_ABOVE = 2, 3


def myopic_relieff(
    X: Features, y: Labels, *, categorical_features: Categorical = "auto"
) -> np.ndarray:
    """ReliefF with every row as a neighbour (Eq. 17): a normalised kin of the Gini gain.

    A numeric feature takes its best threshold with at least 2 rows below it and 3 above.

    Parameters
    ----------
    X, y
        A table and its classes, as for `ReliefF.fit`.
    categorical_features
        As for `ReliefF`.
    """
    return _best_partitions(X, y, categorical_features, _myopic_relieff)


def gain_ratio(X: Features, y: Labels, *, categorical_features: Categorical = "auto") -> np.ndarray:
    """Each feature's information gain over its own entropy, as in C4.5.

    A numeric feature takes its best threshold with at least 2 rows below it and 3 above.

    Parameters
    ----------
    X, y
        A table and its classes, as for `ReliefF.fit`.
    categorical_features
        As for `ReliefF`.
    """
    return _best_partitions(X, y, categorical_features, _gain_ratio)


def neg_split_mse(
    X: Features, y: Labels, *, categorical_features: Categorical = "auto"
) -> np.ndarray:
    """Minus the mean squared error left by each feature's best two-way split, as in CART.

    The sign makes higher better. A feature that can't be split leaves the target's variance.

    Parameters
    ----------
    X, y
        A table and its numeric target, as for `RReliefF.fit`.
    categorical_features
        As for `RReliefF`.
    """
    check_alignment(X, y)
    table = prepare(X, categorical_features)
    target = prepare_target(y, table.n_rows, "regression")
    errors = np.empty(table.n_features)
    for feature in range(table.n_features):
        cells, known = table.column(feature)
        found = np.unique(cells[known], return_inverse=True)[1]
        if not found.any():
            errors[feature] = target.values.var()
            continue
        centred = target.values[known] - target.values[known].mean()
        counts, sums = np.bincount(found), np.bincount(found, centred)
        order = np.argsort(sums / counts) if table.is_nominal[feature] else slice(None)
        below, left = counts[order].cumsum()[:-1], sums[order].cumsum()[:-1]
        errors[feature] = centred.var() - (left**2 / (below * (len(centred) - below))).max()
    return -np.maximum(errors, 0) * target.span**2


def _best_partitions(
    X: Features,
    y: Labels,
    categorical_features: Categorical,
    score: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """`score` takes counts by partition, part and class."""
    check_alignment(X, y)
    table = prepare(X, categorical_features)
    target = prepare_target(y, table.n_rows, "classification")
    scores, n_classes = np.zeros(table.n_features), len(target.counts)
    for feature in range(table.n_features):
        cells, known = table.column(feature)
        values, found = np.unique(cells[known], return_inverse=True)
        counts = np.bincount(
            found * n_classes + target.values[known], minlength=len(values) * n_classes
        )
        counts = counts.reshape(-1, n_classes)
        if len(values) < 2 or np.count_nonzero(counts.sum(axis=0)) < 2:
            continue
        partitions = counts[None]
        if not table.is_nominal[feature]:
            below = counts.cumsum(axis=0)
            partitions = np.stack([below, below[-1] - below], axis=1)
            partitions = partitions[
                (partitions.sum(axis=2) >= (_FEWEST_BELOW, _FEWEST_ABOVE)).all(axis=1)
            ]
        if len(partitions):
            scores[feature] = score(partitions / known.sum()).max()
    return scores


def _myopic_relieff(joint: np.ndarray) -> np.ndarray:
    same_class = np.square(joint.sum(axis=1)).sum(axis=1)
    same_value = np.square(joint.sum(axis=2)).sum(axis=1)
    both = np.square(joint).sum(axis=(1, 2))
    return (both - same_class * same_value) / (same_class * (1 - same_class))


def _gain_ratio(joint: np.ndarray) -> np.ndarray:
    of_class, of_value = entr(joint.sum(axis=1)).sum(axis=1), entr(joint.sum(axis=2)).sum(axis=1)
    return (of_class + of_value - entr(joint).sum(axis=(1, 2))) / of_value
