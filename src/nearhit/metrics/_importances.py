"""Scores for tools that take importances to be at least 0."""

import numpy as np

from nearhit._relief.estimators.selector import Selector


def nonnegative_scores(fitted: Selector) -> np.ndarray:
    """A fitted scorer's scores, shifted so that the lowest is 0. Give it as `importance_getter`.

    `RFE` squares importances and `SelectFromModel` drops their sign, so by default both take the
    most negative score for a good one. Here IDs, and constant or empty columns, are 0 too.

    Examples
    --------
    >>> import nearhit
    >>> X, y = [[0, 0], [1, 4], [3, 1], [4, 3]], [0, 0, 1, 1]
    >>> getter = nearhit.metrics.nonnegative_scores
    >>> getter(nearhit.ReliefF(n_neighbors=1).fit(X, y))
    array([1., 0.])
    """
    scores, order = fitted.feature_importances_, fitted.top_features_
    shifted = np.empty(len(scores))
    shifted[order] = np.minimum.accumulate(scores[order])  # those that rank last score no higher
    return shifted - shifted.min()
