"""Relief, ReliefF and RReliefF (Robnik-Šikonja and Kononenko 2003, Figs. 1 to 3)."""

from collections.abc import Iterable

import numpy as np

from nearhit._relief.core.blocks import TIE, Neighbors, Pairs
from nearhit._relief.scoring.rules.neighbor_weights import NeighborWeights
from nearhit._relief.scoring.rules.rule import NearestRule, TargetDiff


def prior_factors(prior: np.ndarray) -> np.ndarray:
    """By own class and other class: 1 for hits, and P(other) / (1 - P(own)) for misses."""
    misses = prior * (1 - np.eye(len(prior)))
    rest = misses.sum(axis=1, keepdims=True)
    return np.divide(misses, rest, out=misses, where=rest > 0) + np.eye(len(prior))


def miss_slots(groups: np.ndarray, found: Neighbors) -> np.ndarray:
    """For each query row and group, SAME or DIFFERENT."""
    return (groups[found.rows, None] != np.arange(found.n_groups)).astype(np.intp)


class ByGroup(NearestRule):
    """The k nearest of each group, weighed by `factors[own group, their group]`.

    ReliefF has a group for each class. RReliefF has one group and a `target_diff`. With `merit`,
    each diff counts as its share of the pair's distance.
    """

    def __init__(
        self,
        groups: np.ndarray,
        places: NeighborWeights,
        factors: np.ndarray,
        target_diff: TargetDiff | None = None,
        merit: bool = False,
    ) -> None:
        self.groups, self.places, self.factors = groups, places, factors
        self.target_diff, self.merit = target_diff, merit
        self.k, self.need = places.k, "distances" if merit else places.need

    def weigh(self, block: Neighbors) -> Iterable[Pairs]:
        slots, factors = miss_slots(self.groups, block), self.factors[self.groups[block.rows]]
        if not self.merit:
            return [Pairs.joined(list(self.split(self.places.pairs(block, slots, factors))))]
        weights = self.places.weights(block) * block.by_entry(factors)
        weights /= np.where(block.distances > TIE, block.distances, np.inf)
        return [Pairs(block.queries, block.members, block.by_entry(slots), weights)]


def regression(n_rows: int, places: NeighborWeights, target_diff: TargetDiff) -> ByGroup:
    return ByGroup(np.zeros(n_rows, np.intp), places, np.ones((1, 1)), target_diff)


class HitOrMiss(NearestRule):
    """Relief: all other classes are one pool. `factors[own class]` weighs hits, then misses."""

    def __init__(self, labels: np.ndarray, k: int, factors: np.ndarray) -> None:
        self.groups, self.k, self.factors = labels, k, factors
        self.need = "members" if len(factors) == 2 else "distances"

    def weigh(self, block: Neighbors) -> Iterable[Pairs]:
        slots = miss_slots(self.groups, block)
        if block.n_groups > 2:
            block, slots = block.regroup(slots, 2), np.tile([0, 1], (len(block.rows), 1))
        factors = self.factors[self.groups[block.rows, None], slots]
        yield NeighborWeights(self.k).pairs(block, slots, factors)
