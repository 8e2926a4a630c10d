"""Cut a grown tree back. Every method works from the leaves up.

The first split of an interaction gains nothing by itself, so a split is judged by all below it.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from nearhit._relief.learners.conditions import OneOf
from nearhit._relief.learners.gains import CATEGORY_COST
from nearhit._relief.learners.growth import Node

_CONFIDENCE = 0.05
_LEAF_COST = 6  # Mallows has 2, but each split was the best of many
_CUT_COST = 2.5  # nats, about what one column's best cut gains by chance
# Among few rows of many features no split would pass, though the best is still the best guess.
_MOST_COST_PER_ROW = 1 / 8


def by_likelihood(nodes: list[Node], is_classifier: bool, n_features: int) -> list[Node]:
    """Keep the splits that gain more than the best of so many features would by chance."""
    most = max(_MOST_COST_PER_ROW * nodes[0].size, _CUT_COST)
    to_split = np.full(len(nodes), min(_CUT_COST + math.log(max(n_features, 1)), most))
    for place, node in enumerate(nodes):
        if isinstance(sets := node.condition, OneOf):  # which has fewer ways to part, or more
            to_split[place] += CATEGORY_COST * (len(sets.inside) + len(sets.outside)) - _CUT_COST
    if not is_classifier:
        return _by_variance(nodes, 2 * to_split)
    costs = np.array([node.size * special.entr(node.value).sum() for node in nodes])
    return _cheapest(nodes, costs, to_split)


def by_expected_error(nodes: list[Node], is_classifier: bool) -> list[Node]:
    """Keep the splits that should lower the error on new rows."""
    sizes = np.array([node.size for node in nodes])
    if is_classifier:
        # The upper confidence limit of each node's error rate, as in C4.5.
        right = sizes * np.array([node.value.max() for node in nodes])
        return _cheapest(
            nodes, sizes * special.betaincinv(sizes - right + 1, right, 1 - _CONFIDENCE)
        )
    return _by_variance(nodes, np.full(len(nodes), _LEAF_COST))


def _by_variance(nodes: list[Node], to_split: np.ndarray) -> list[Node]:
    """Mallows's Cp: each split must explain more than a multiple of the noise about it."""
    errors = np.array([node.size * node.impurity for node in nodes])
    left, leaves, costs = errors.copy(), np.ones(len(nodes)), np.zeros(len(nodes))
    for place, node in reversed(list(enumerate(nodes))):
        if node.children:
            error, count, cost = (each[list(node.children)].sum() for each in (left, leaves, costs))
            noise, cost = error / max(node.size - count, 1), cost + to_split[place]
            if errors[place] - error > cost * noise + 1e-12 * errors[0]:
                left[place], leaves[place], costs[place] = error, count, cost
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


def _cheapest(
    nodes: list[Node], costs: np.ndarray, to_split: np.ndarray | None = None
) -> list[Node]:
    """`costs` holds what each node would cost as a leaf, and `to_split` what its split adds."""
    splits = np.zeros(len(nodes), bool)
    for place, node in reversed(list(enumerate(nodes))):
        below = costs[list(node.children)].sum() + (0 if to_split is None else to_split[place])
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
