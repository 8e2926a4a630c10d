"""Relief, ReliefF and RReliefF (Robnik-Šikonja and Kononenko 2003, Figs. 1 to 3)."""

from collections.abc import Callable, Iterable

import numpy as np

from nearhit._engine.blocks import Neighbours, Pairs
from nearhit._rules.places import Places
from nearhit._rules.rule import NearestRule, Sums, mean_coefficients, split_by_target

TargetDiff = Callable[[np.ndarray, np.ndarray], np.ndarray]


def prior_factors(prior: np.ndarray) -> np.ndarray:
    """By own class and other class: 1 for hits, and P(other) / (1 - P(own)) for misses."""
    misses = prior * (1 - np.eye(len(prior)))
    rest = misses.sum(axis=1, keepdims=True)
    return np.divide(misses, rest, out=misses, where=rest > 0) + np.eye(len(prior))


def weighted_pairs(found: Neighbours, slots: np.ndarray, weights: np.ndarray) -> Pairs:
    """The entries that weigh anything, given a slot for each list."""
    kept = np.flatnonzero(weights)
    return Pairs(
        found.queries[kept], found.members[kept], found.by_entry(slots)[kept], weights[kept]
    )


class ByClass(NearestRule):
    """ReliefF: the k nearest of each class, weighed by `factors[own class, their class]`."""

    def __init__(self, labels: np.ndarray, places: Places, factors: np.ndarray) -> None:
        self.groups, self.places, self.factors = labels, places, factors
        self.k, self.need = places.k, places.need

    def weigh(self, block: Neighbours) -> Iterable[Pairs]:
        own = self.groups[block.rows]
        is_miss = own[:, None] != np.arange(block.n_groups)
        weights = self.places.weights(block) * block.by_entry(self.factors[own])
        yield weighted_pairs(block, is_miss.astype(np.intp), weights)


class HitOrMiss(NearestRule):
    """Relief: all other classes are one pool. `factors[own class]` weighs hits, then misses."""

    def __init__(self, labels: np.ndarray, k: int, factors: np.ndarray) -> None:
        self.groups, self.k, self.factors = labels, k, factors
        self.need = "members" if len(factors) == 2 else "distances"

    def weigh(self, block: Neighbours) -> Iterable[Pairs]:
        own = self.groups[block.rows]
        slots = (own[:, None] != np.arange(block.n_groups)).astype(np.intp)
        if block.n_groups > 2:
            block, slots = block.regroup(slots, 2), np.tile([0, 1], (len(own), 1))
        factors = self.factors[own[:, None], slots]
        yield weighted_pairs(block, slots, Places(self.k).weights(block) * block.by_entry(factors))


class Regression(NearestRule):
    """RReliefF: the k nearest of all rows, each a hit and a miss by shares."""

    def __init__(self, n_rows: int, places: Places, target_diff: TargetDiff) -> None:
        self.groups, self.places, self.target_diff = np.zeros(n_rows, np.intp), places, target_diff
        self.k, self.need = places.k, places.need

    def weigh(self, block: Neighbours) -> Iterable[Pairs]:
        slots = np.zeros(len(block.rows), np.intp)
        first, second, _, weights = weighted_pairs(block, slots, self.places.weights(block))
        return split_by_target(first, second, weights, self.target_diff(first, second))

    def coefficients(self, sums: Sums) -> np.ndarray:
        return mean_coefficients(sums)
