"""The options that are given class by class."""

from typing import Any

import numpy as np

from nearhit._data.target import Target
from nearhit._utils import options
from nearhit._utils.messages import listing


def class_prior(option: Any, target: Target) -> np.ndarray:
    """Where the rows are a part that lacks some classes, those of the classes that remain."""
    if option is not None:
        prior = _all_priors(option, target)[_present(target)]
        if np.count_nonzero(prior) > 1:
            return prior if target.all_classes is None else prior / prior.sum()
    return target.counts / target.counts.sum()


def _all_classes(target: Target) -> list[object]:
    classes = target.classes if target.all_classes is None else target.all_classes
    assert classes is not None
    return classes.tolist()


def _present(target: Target) -> np.ndarray:
    assert target.classes is not None
    remaining = set(target.classes.tolist())
    return np.flatnonzero([label in remaining for label in _all_classes(target)])


def _all_priors(option: Any, target: Target) -> np.ndarray:
    values = option
    if hasattr(option, "items"):
        keys, given = [key for key, _ in option.items()], [value for _, value in option.items()]
        values = [given[place] for place in _match_classes("class_prior", keys, target)]
    prior = options.non_negative("class_prior", values, len(_all_classes(target)), "class")
    if abs(prior.sum() - 1) > 1e-6 or np.count_nonzero(prior) < 2:
        remedy = "probabilities that sum to 1, with at least two above 0"
        raise options.refuse("class_prior", option, remedy)
    return prior


def _match_classes(name: str, labels: list[Any], target: Target) -> list[int]:
    """Where each class stands among the labels of an option."""
    classes = _all_classes(target)
    if len(labels) != len(classes) or set(labels) != set(classes):
        raise ValueError(
            f"{name} has the labels {listing([repr(label) for label in labels])}. "
            f"Give each class once: {listing([repr(label) for label in classes])}."
        )
    return [labels.index(label) for label in classes]


def cost_matrix(option: Any, target: Target) -> np.ndarray | None:
    """True classes in rows and predicted ones in columns, in the order of `classes_`.

    None if there is none, or if no cost remains among the classes of a part of the rows.
    """
    if option is None:
        return None
    count = len(_all_classes(target))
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
    costs = costs[np.ix_(_present(target), _present(target))]
    return costs if costs.any() else None
