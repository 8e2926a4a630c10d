"""The options that are given class by class."""

from typing import Any

import numpy as np

from nearhit._data.target import Target
from nearhit._utils import options
from nearhit._utils.messages import listing


def class_prior(option: Any, target: Target) -> np.ndarray:
    counts = target.counts
    if option is None:
        return counts / counts.sum()
    values = option
    if hasattr(option, "items"):
        keys, given = [key for key, _ in option.items()], [value for _, value in option.items()]
        values = [given[place] for place in _match_classes("class_prior", keys, target)]
    prior = options.non_negative("class_prior", values, len(counts), "class")
    if abs(prior.sum() - 1) > 1e-6 or np.count_nonzero(prior) < 2:
        remedy = "probabilities that sum to 1, with at least two above 0"
        raise options.refuse("class_prior", option, remedy)
    return prior


def _match_classes(name: str, labels: list[Any], target: Target) -> list[int]:
    """Where each class stands among the labels of an option."""
    assert target.classes is not None
    classes = target.classes.tolist()
    if len(labels) != len(classes) or set(labels) != set(classes):
        raise ValueError(
            f"{name} has the labels {listing([repr(label) for label in labels])}. "
            f"Give each class once: {listing([repr(label) for label in classes])}."
        )
    return [labels.index(label) for label in classes]


def cost_matrix(option: Any, target: Target) -> np.ndarray:
    """True classes in rows and predicted ones in columns, in the order of `classes_`."""
    count = len(target.counts)
    remedy = f"a {count} × {count} matrix of finite numbers, with a row and a column for each class"
    try:
        costs = np.array(option, np.float64)
    except (TypeError, ValueError):
        raise options.refuse("cost_matrix", option, remedy) from None
    if costs.shape != (count, count) or not np.isfinite(costs).all():
        raise options.refuse("cost_matrix", costs.tolist(), remedy)
    if hasattr(option, "columns"):
        columns = list(option.columns)
        rows = list(getattr(option, "index", columns))
        places = [_match_classes("cost_matrix", labels, target) for labels in (rows, columns)]
        costs = costs[np.ix_(*places)]
    if (costs < 0).any() or costs.diagonal().any() or not costs.any():
        remedy = "no negative cost, 0 on the diagonal, and at least one cost above 0"
        raise options.refuse("cost_matrix", costs.tolist(), remedy)
    return costs
