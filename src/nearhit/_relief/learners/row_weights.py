"""scikit-learn's `sample_weight` and `class_weight`, as one weight for each row."""

from collections.abc import Hashable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from nearhit._data.target import Target
from nearhit._utils import options
from nearhit._utils.messages import listing

ClassWeight = Mapping[Hashable, float] | str | None


def row_weights(
    target: Target, sample_weight: ArrayLike | None, class_weight: ClassWeight
) -> np.ndarray:
    """Those above 0 have a mean of 1, so their unit does not decide what counts as evidence."""
    n_rows = len(target.values)
    weights = np.ones(n_rows)
    if sample_weight is not None:
        weights = options.non_negative("sample_weight", sample_weight, n_rows, "row")
        weights /= weights.max() or 1
    if class_weight is not None:
        weights *= _by_class(target, weights, class_weight)[target.values]
    if not weights.any():
        raise ValueError(
            "Every row's weight is zero. Give some a sample_weight and a class_weight above 0."
        )
    return weights / weights[weights > 0].mean()


def _by_class(target: Target, weights: np.ndarray, class_weight: ClassWeight) -> np.ndarray:
    assert target.classes is not None
    classes = target.classes.tolist()
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(target.values, weights)
        return 1 / np.where(totals > 0, totals, 1)
    # A fold may lack a class, so another key is taken for a slip only if a class has no weight.
    if not isinstance(class_weight, Mapping) or (
        set(class_weight) - set(classes) and set(classes) - set(class_weight)
    ):
        names = listing(list(map(repr, classes)))
        remedy = f"'balanced', None, or a mapping from classes ({names}) to weights"
        raise options.refuse("class_weight", class_weight, remedy)
    given = [class_weight.get(label, 1) for label in classes]
    return options.non_negative("class_weight", given, len(classes), "class")
