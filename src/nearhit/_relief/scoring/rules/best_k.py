"""Each feature's highest uniform score over all k (§3.4), from one pass over sorted rows."""

from collections.abc import Iterable

import numpy as np

from nearhit._relief.core.blocks import Distances, Neighbors, Pairs
from nearhit._relief.scoring.rules.nearest import ByGroup, miss_slots
from nearhit._relief.scoring.rules.neighbor_weights import find_ties
from nearhit._relief.scoring.rules.rule import Rule, Sums, reciprocal


class BestK(Rule):
    """There is a slot for each side (hit or miss), group and place.

    A pair spreads its weight over the places of its tie. It adds where they begin and subtracts
    where they end, so one running sum gives each place's diffs, and a second those of the first k.
    """

    is_additive = False

    def __init__(self, rule: ByGroup) -> None:
        self.groups, self.factors, self.target_diff = rule.groups, rule.factors, rule.target_diff
        self.sizes, self.rule = np.bincount(self.groups), rule
        self.offsets = np.cumsum(self.sizes + 1) - (self.sizes + 1)
        self.side = len(self.groups) + len(self.sizes)

    @property
    def n_slots(self) -> int:
        return 2 * self.side

    def additive(self) -> Rule:
        return self.rule

    def weigh(self, block: Distances) -> Iterable[Pairs]:
        found = _sorted(block)
        _, sizes, _, places = find_ties(found)
        begins, lengths = np.repeat(places, sizes), np.repeat(sizes, sizes)
        begins += found.by_entry(np.tile(self.offsets, len(found.rows)))
        weights = found.by_entry(self.factors[self.groups[found.rows]]) / lengths
        sides = found.by_entry(miss_slots(self.groups, found))
        for pairs in self.split(Pairs(found.queries, found.members, sides, weights)):
            slots = pairs.slots * self.side + begins
            yield pairs._replace(slots=slots)
            yield pairs._replace(slots=slots + lengths, weights=-pairs.weights)

    def scores(self, sums: Sums) -> np.ndarray:
        is_regression = self.target_diff is not None
        by_k = np.zeros((self.sizes.max() - is_regression, sums.diffs.shape[1]))
        for side, sign in enumerate(self.signs):
            for offset, size in zip(self.offsets, self.sizes, strict=True):
                count = size - (is_regression or side == 0)  # a row is not its own neighbour
                if count == 0:
                    continue
                here = slice(side * self.side + offset, side * self.side + offset + count)
                means, ks = sums.diffs[here].cumsum(axis=0).cumsum(axis=0), np.arange(1, count + 1)
                weights = (
                    sums.weights[here].cumsum().cumsum() / ks
                    if is_regression
                    else sums.n_rows + 0.0 * ks
                )
                means *= (sign * reciprocal(weights, sums.n_rows) / ks)[:, None]
                by_k[:count] += means
                by_k[count:] += means[-1]  # a class that has run out keeps its mean
        return by_k.max(axis=0)


def _sorted(block: Distances) -> Neighbors:
    rows, layout, values, _ = block
    order = np.hstack([part.start + np.argsort(values[:, part], axis=1) for part in layout.parts])
    distances = np.take_along_axis(values, order, axis=1)
    is_other = distances < np.inf
    sizes = layout.sizes - (layout.groups[rows, None] == np.arange(len(layout.sizes)))
    starts = np.concatenate([[0], np.cumsum(sizes)])
    members = layout.candidates[order[is_other]]
    return Neighbors(rows, len(layout.sizes), starts, members, distances[is_other])
