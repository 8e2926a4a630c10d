"""Cut a grown tree back. Every method works from the leaves up.

The first split of an interaction gains nothing by itself, so a split is judged by all below it.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from nearhit._learners.growth import Node

_CONFIDENCE = 0.05
_LEAF_COST = 6  # Mallows has 2, but each split was the best of many


def by_expected_error(nodes: list[Node], is_classifier: bool) -> list[Node]:
    """Keep the splits that should lower the error on new rows."""
    sizes = np.array([node.size for node in nodes])
    if is_classifier:
        # The upper confidence limit of each node's error rate, as in C4.5.
        right = sizes * np.array([node.value.max() for node in nodes])
        return _cheapest(
            nodes, sizes * special.betaincinv(sizes - right + 1, right, 1 - _CONFIDENCE)
        )
    # Mallows's Cp: each further leaf must explain more than a multiple of the noise about it.
    errors = sizes * np.array([node.impurity for node in nodes])
    left, leaves = errors.copy(), np.ones(len(nodes))
    for place, node in reversed(list(enumerate(nodes))):
        if node.children:
            error, count = left[list(node.children)].sum(), leaves[list(node.children)].sum()
            noise = error / max(node.size - count, 1)
            if errors[place] - error > _LEAF_COST * (count - 1) * noise + 1e-12 * errors[0]:
                left[place], leaves[place] = error, count
    return _keep(nodes, leaves > 1)


def by_complexity(nodes: list[Node], alpha: float) -> list[Node]:
    """The subtree with the least impurity plus `alpha` for each leaf, as in CART."""
    return _cheapest(nodes, _impurities(nodes) + alpha)


def to_leaf_count(nodes: list[Node], most: int) -> list[Node]:
    """The subtree with the least impurity among those with at most so many leaves."""
    if count_leaves(nodes) <= most:
        return nodes
    # For each node and budget of 1, 2, ... leaves: the least impurity, and the first child's part.
    least, to_first = [np.array([each]) for each in _impurities(nodes)], {}
    for place, node in reversed(list(enumerate(nodes))):
        if node.children:
            first, second = (least[child] for child in node.children)
            best = np.full(min(len(first) + len(second), most), least[place][0])
            to_first[place] = np.zeros(len(best), np.intp)
            for count, impurity in enumerate(first[: len(best) - 1], start=1):
                totals = impurity + second[: len(best) - count]
                better = count + np.flatnonzero(totals < best[count : count + len(totals)])
                best[better], to_first[place][better] = totals[better - count], count
            least[place] = best
    budgets = np.ones(len(nodes), np.intp)
    budgets[0] = least[0].argmin() + 1
    splits = np.zeros(len(nodes), bool)
    for place, node in enumerate(nodes):
        if node.children and (part := to_first[place][budgets[place] - 1]):
            splits[place], budgets[list(node.children)] = True, (part, budgets[place] - part)
    return _keep(nodes, splits)


def count_leaves(nodes: list[Node]) -> int:
    return (len(nodes) + 1) // 2


def _impurities(nodes: list[Node]) -> np.ndarray:
    return np.array([node.size * node.impurity for node in nodes]) / nodes[0].size


def _cheapest(nodes: list[Node], costs: np.ndarray) -> list[Node]:
    """`costs` holds what each node would cost as a leaf."""
    splits = np.zeros(len(nodes), bool)
    for place, node in reversed(list(enumerate(nodes))):
        below = costs[list(node.children)].sum()
        if node.children and below < costs[place] * (1 - 1e-12):
            costs[place], splits[place] = below, True
    return _keep(nodes, splits)


def _keep(nodes: list[Node], splits: np.ndarray) -> list[Node]:
    """The tree in which only some nodes split, numbered in the order in which it is read."""
    order, waiting = [], [0]
    while waiting:
        order.append(place := waiting.pop())
        waiting += reversed(nodes[place].children) if splits[place] else ()
    places = {old: new for new, old in enumerate(order)}
    return [
        replace(nodes[old], children=tuple(places[child] for child in nodes[old].children))
        if splits[old]
        else replace(nodes[old], condition=None, children=())
        for old in order
    ]
