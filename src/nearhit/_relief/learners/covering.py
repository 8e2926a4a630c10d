"""Learn an ordered list of rules, by covering one class after another."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from nearhit._data.table import Table
from nearhit._relief.learners.conditions import Cut, OneOf
from nearhit._relief.learners.gains import GAIN_DECIMALS
from nearhit._relief.learners.literals import Literal, best_literal, greedy_literal
from nearhit._relief.scoring.problem import Problem

_LITERAL_COST = 0.75  # of a plain code's length, since many candidates are nearly the same
_MOST_FAILURES = 3  # rules in a row that are not worth keeping, before a class is left

Chooser = Callable[[Problem, np.ndarray, np.ndarray, int], Literal | None]


@dataclass(frozen=True)
class Coverer:
    """If `is_combined`, each rule is also grown by information gain, and the better one stays."""

    problem: Problem
    weights: np.ndarray
    is_combined: bool
    least_precision: float
    most_literals: float
    least_rows: int
    prune: bool

    @property
    def table(self) -> Table:
        return self.problem.table

    def rules(self) -> Iterator[list[Literal]]:
        """Rules for the rarest class first. The commonest is left to the default."""
        target, left = self.problem.target, np.flatnonzero(self.weights)
        choosers: list[Chooser] = [*[greedy_literal] * self.is_combined, best_literal]
        # By rows, since class weights make no class easier to describe.
        counts = np.bincount(target.values[left], minlength=len(target.counts))
        for wanted in np.argsort(counts, kind="stable")[:-1]:
            is_positive, seeds, failures = target.values == wanted, left, 0
            while failures < _MOST_FAILURES:
                grown = [found for c in choosers if (found := self._grow(seeds, is_positive, c))]
                if not grown:
                    break
                short = (
                    [self._shorten(g, left, is_positive) for g in grown] if self.prune else grown
                )
                worth = [self._worth(rule, left, is_positive) for rule in short]
                rule = short[int(np.argmax(worth))]
                covered = self._covers(rule, left)
                if max(worth) > -math.inf:
                    yield [self._of_seen(literal) for literal in _merged(rule)]
                    left, failures = left[~covered], 0
                    seeds = np.intersect1d(seeds, left)
                else:
                    # Without these rows, the next attempt takes another way.
                    seeds = seeds[~(self._covers(grown[-1], seeds) & is_positive[seeds])]
                    failures += 1

    def _worth(self, rule: list[Literal], rows: np.ndarray, is_positive: np.ndarray) -> float:
        """The nats that a rule saves, less those that it costs; -inf if it is not to be kept."""
        covered = self._covers(rule, rows)
        kept, dropped = (self._totals(rows[each], is_positive) for each in (covered, ~covered))
        if not rule or kept[1] <= self.least_precision * kept.sum():
            return -math.inf
        return round(_information(kept, dropped) - len(rule) * self._literal_cost, GAIN_DECIMALS)

    def _totals(self, rows: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
        """The weights of the negative rows, and of the positive ones."""
        return np.bincount(is_positive[rows], self.weights[rows], 2)

    def _of_seen(self, literal: Literal) -> Literal:
        """Small whole numbers are their own codes, so some codes may stand for no category."""
        if isinstance(literal, Cut):
            return literal
        seen = set(np.unique(self.table.column(literal.feature)[0]).tolist())
        sides = (tuple(sorted(seen.intersection(s))) for s in (literal.inside, literal.outside))
        return OneOf(literal.feature, *sides)

    def _covers(self, rule: list[Literal], rows: np.ndarray) -> np.ndarray:
        covered = np.ones(len(rows), bool)
        for literal in rule:
            covered &= literal.holds(self.table, rows) == 1
        return covered

    def _grow(self, rows: np.ndarray, is_positive: np.ndarray, choose: Chooser) -> list[Literal]:
        rule: list[Literal] = []
        while len(rule) < self.most_literals:
            ours = is_positive[rows]
            if ours.all() or ours.sum() < self.least_rows:
                break
            part = self.problem.take(rows).rescaled()
            if (literal := choose(part, ours, self.weights[rows], self.least_rows)) is None:
                break
            rule.append(literal)
            rows = rows[self._covers([literal], rows)]
        return rule

    def _shorten(
        self, rule: list[Literal], rows: np.ndarray, is_positive: np.ndarray
    ) -> list[Literal]:
        """Drop the weakest literal while it says less, given the others, than it costs to name."""
        rule = list(rule)
        fails = np.array([literal.holds(self.table, rows) != 1 for literal in rule])
        while rule:
            n_failed = fails.sum(axis=0)
            kept = self._totals(rows[n_failed == 0], is_positive)
            dropped = (self._totals(rows[(n_failed == 1) & fail], is_positive) for fail in fails)
            gains = [_information(kept, each) for each in dropped]
            weakest = len(rule) - 1 - int(np.argmin(gains[::-1]))
            if gains[weakest] > self._literal_cost:
                break
            del rule[weakest]
            fails = np.delete(fails, weakest, axis=0)
        return rule

    @cached_property
    def _literal_cost(self) -> float:
        """In nats."""
        cells = map(self.table.column, range(self.table.n_features))
        n_literals = sum(2 * len(np.unique(values[known])) for values, known in cells)
        return _LITERAL_COST * math.log(n_literals)


def _information(kept: np.ndarray, dropped: np.ndarray) -> float:
    """The nats that parting two sets' totals saves, if the first is the richer in positives."""
    if kept[1] * dropped[0] <= dropped[1] * kept[0]:
        return 0.0
    return _nats(kept + dropped) - _nats(kept) - _nats(dropped)


def _nats(totals: np.ndarray) -> float:
    return float(-xlogy(totals, totals / totals.sum()).sum())


def _merged(rule: list[Literal]) -> list[Literal]:
    """One literal for each nominal feature, and one for each side of a numeric one."""
    merged: dict[tuple[int, bool], Literal] = {}
    for literal in rule:
        key = (literal.features[0], isinstance(literal, Cut) and not literal.is_below)
        earlier = merged.get(key)
        if isinstance(literal, OneOf) and isinstance(earlier, OneOf):
            outside = sorted({*literal.outside, *earlier.outside})
            inside = sorted({*literal.inside} & {*earlier.inside})
            literal = OneOf(literal.feature, tuple(inside), tuple(outside))
        merged[key] = literal  # a later cut was found within the earlier, so it is the tighter
    return [merged[key] for key in sorted(merged, key=lambda key: (key[0], not key[1]))]
