"""One-feature scores to set beside Relief's, and measures of problems and of rankings.

Examples
--------
>>> from nearhit import metrics
>>> metrics.gain_ratio([["a", "u"], ["a", "v"], ["b", "u"], ["b", "v"]], [0, 0, 1, 1])
array([1., 0.])
"""

from nearhit.metrics._importances import nonnegative_scores
from nearhit.metrics._myopic import gain_ratio, myopic_relieff, neg_split_mse
from nearhit.metrics._problems import (
    boolean_concept_variation,
    chebyshev_threshold,
    concept_variation,
    meta_features,
    separability,
    usability,
)

__all__ = [
    "boolean_concept_variation",
    "chebyshev_threshold",
    "concept_variation",
    "gain_ratio",
    "meta_features",
    "myopic_relieff",
    "neg_split_mse",
    "nonnegative_scores",
    "separability",
    "usability",
]
