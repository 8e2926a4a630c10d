"""A scorer's pairs of near rows, kept so that they can score features that the table lacks.

A Relief score is a weighted sum of diffs over pairs, with misses positive and hits negative. So the
same pairs score a cut, a set of categories, a construct or a literal, with no new search.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nearhit._relief.core.backend import Backend
from nearhit._relief.core.blocks import Distances, Neighbors, Pairs
from nearhit._relief.scoring.rules.rule import Rule, Sums
from nearhit._relief.scoring.running import pair_sums

DECIMALS = 12  # shares and scores that agree this far are tied, in whatever order they summed


class CutScores(NamedTuple):
    """`scores[i]` is that of a cut between `values[i]` and `values[i + 1]`, which are sorted."""

    values: np.ndarray
    scores: np.ndarray
    order: np.ndarray

    @property
    def is_cut(self) -> np.ndarray:
        return self.values[:-1] < self.values[1:]


@dataclass(frozen=True)
class Contrast:
    """`first` is a query row, and `second` its neighbour. A pair with a NaN counts 0."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray

    def of_sides(self, sides: np.ndarray) -> float:
        """The score of a feature of 0s and 1s."""
        differ = np.abs(sides[self.first] - sides[self.second]) > 0
        return round(float((self.weights * differ).sum()), DECIMALS)

    def of_cuts(self, values: np.ndarray, covered: int = 0) -> CutScores:
        """The score of every cut at once: a pair counts from its lower value up to its higher.

        With `covered` -1 or 1, only pairs whose query row is below, or above, the cut count.
        """
        ours, theirs = values[self.first], values[self.second]
        rising = (ours < theirs).view(np.int8) if covered <= 0 else 0
        falling = (ours > theirs).view(np.int8) if covered >= 0 else 0
        signed, count = self.weights * (rising - falling), len(values)
        steps = np.bincount(self.first, signed, count) - np.bincount(self.second, signed, count)
        order = np.argsort(values)[: np.count_nonzero(values == values)]
        return CutScores(values[order], np.cumsum(steps[order])[:-1].round(DECIMALS), order)

    def among(self, chosen: np.ndarray) -> "Contrast":
        """The pairs within a mask of rows, which are numbered afresh."""
        kept, places = chosen[self.first] & chosen[self.second], np.cumsum(chosen) - 1
        return Contrast(places[self.first[kept]], places[self.second[kept]], self.weights[kept])


def find_contrast(
    backend: Backend, rule: Rule, rows: np.ndarray | None, pairs_per_row: int
) -> tuple[np.ndarray, Contrast]:
    """The features' scores, and the pairs behind them.

    Ties or a wide neighbourhood can pair a row with most others. Such blocks keep a random sample
    of their pairs, so that memory stays linear. The scores are exact all the same.
    """

    def reduce(block: Distances | Neighbors) -> tuple[Sums, list[Pairs]]:
        batches = [pairs.one_by_one() for pairs in rule.weigh(block)]
        sums = pair_sums(backend.sums, rule, batches, len(block.rows))
        share = pairs_per_row * len(block.rows) / max(sum(len(p.first) for p in batches), 1)
        if share < 1:
            batches = [_sample(pairs, share, int(block.rows[0])) for pairs in batches]
        return sums, batches

    rule.calibrate(backend, math.inf)
    total, kept = Sums(np.zeros(1), np.zeros(1), 0), []
    for sums, batches in rule.search(backend)(reduce, rows):
        total = total.plus(sums)
        kept += batches
    coefficients = rule.coefficients(total)
    parts = [Contrast(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))]
    for pairs in kept:
        weights = pairs.weights * coefficients[pairs.slots]
        if pairs.first is parts[-1].first:  # regression gives each pair once for each slot
            parts[-1] = replace(parts[-1], weights=parts[-1].weights + weights)
        else:
            parts.append(Contrast(pairs.first, pairs.second, weights))
    columns = zip(*((part.first, part.second, part.weights) for part in parts), strict=True)
    return rule.scores(total).round(DECIMALS), Contrast(*map(np.concatenate, columns))


def _sample(pairs: Pairs, share: float, seed: int) -> Pairs:
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(pairs.first)) < share)
    first, second, slots, weights, _ = pairs
    return Pairs(first[kept], second[kept], slots[kept], weights[kept] / share)
