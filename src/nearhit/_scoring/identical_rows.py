"""Counts in place of identical rows, whose ties would otherwise make every list long.

Of each set of rows that agree in all features and in their group, two stay: one for itself, and one
for all the others. So each still meets a twin, at whatever distance missing values put between
them.
"""

import math
from collections.abc import Iterable
from copy import copy
from dataclasses import replace

import numpy as np

from nearhit._backends.choice import choose
from nearhit._core.blocks import Neighbors, Pairs
from nearhit._core.mean_diffs import SortedSets
from nearhit._core.metric import Metric
from nearhit._core.workers import Workers
from nearhit._data.dense import Dense
from nearhit._data.table import Table
from nearhit._scoring.rules.rule import NearestRule, NumberDiff, Rule, Sums
from nearhit._scoring.running import Estimate, run

_FEWEST_ROWS = 2000
_MOST_FEATURES = 128
_FEWEST_TWINS = 8  # of the average row
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class _Counted(NearestRule):
    """Another rule, on the rows that stay. `sets` numbers each row's set."""

    def __init__(self, rule: NearestRule, sets: np.ndarray, order: np.ndarray) -> None:
        self.sets, self.sizes = sets, np.bincount(sets)
        ends = np.cumsum(self.sizes)
        self.counts = np.zeros(len(sets))
        self.counts[order[ends - 1]] = self.sizes - 1
        self.counts[order[ends - self.sizes]] = 1
        self.groups = np.where(self.counts > 0, rule.groups, -1)
        # The k-th row may now be any entry of a list.
        self.k, self.need = rule.k, "order" if rule.need == "members" else rule.need
        self.rule, self.target_diff = copy(rule), rule.target_diff
        if isinstance(diff := rule.target_diff, NumberDiff):
            self.targets = SortedSets(diff.values, sets, diff.slope, diff.dead)
            self.rule.target_diff = self._mean_target_diff

    def _mean_target_diff(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        keys = self.sets[first] * len(self.sizes) + self.sets[second]
        distinct, places = np.unique(keys, return_inverse=True)
        return self.targets.between(*np.divmod(distinct, len(self.sizes)))[places]

    def weigh(self, block: Neighbors) -> Iterable[Pairs]:
        sets = self.sets[block.members]
        is_twin = sets == self.sets[block.queries]
        counts = np.where(is_twin, self.sizes[sets] - 1, self.counts[block.members])
        for pairs in self.rule.weigh(replace(block, counts=counts.astype(np.int64))):
            yield pairs._replace(weights=pairs.weights * self.counts[pairs.first])

    def scores(self, sums: Sums) -> np.ndarray:
        return self.rule.scores(sums._replace(n_rows=len(self.sets)))


def run_on_counts(metric: Metric, rule: Rule, workers: Workers) -> Estimate | None:
    """The scores of all rows, or None if too few of them are identical."""
    if not isinstance((table := metric.table).storage, Dense):
        return None
    if not isinstance(rule, NearestRule) or table.n_features > _MOST_FEATURES:
        return None
    if not workers.takes_shortcut(
        "counts", table.n_rows >= _FEWEST_ROWS and _has_twins(table, rule.groups)
    ):
        return None
    counted = _Counted(rule, *_find_sets(table, rule.groups, slice(None)))
    workers.say(f"counts in place of identical rows: {len(counted.sizes):,} are distinct")
    estimate = run(choose(metric, counted.groups, workers), counted)
    return estimate._replace(sums=estimate.sums._replace(n_rows=table.n_rows))


def _has_twins(table: Table, groups: np.ndarray) -> bool:
    """Judged from a sample, in which twins meet about 30 times at the threshold."""
    size = min(3 * math.isqrt(table.n_rows), table.n_rows)
    rows = np.sort(np.random.default_rng(0).choice(table.n_rows, size, replace=False))
    counts = np.bincount(_find_sets(table, groups, rows)[0])
    return bool(counts @ (counts - 1) / size**2 * table.n_rows >= _FEWEST_TWINS)


def _find_sets(
    table: Table, groups: np.ndarray, rows: np.ndarray | slice
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's set, and the rows in the order of their sets."""

    def words() -> Iterable[np.ndarray]:
        yield groups[rows].astype(np.uint64)
        for block in (table.numbers[rows], table.codes[rows]):
            yield from (column.view(f"u{column.itemsize}") for column in block.T)

    hashes = np.zeros(len(groups[rows]), np.uint64)
    for word in words():
        hashes = (hashes ^ word) * _MIXER
        hashes ^= hashes >> np.uint64(32)
    order = np.argsort(hashes, kind="stable")
    # The hash only brings equal rows together. Their cells decide.
    is_new = np.zeros(len(order), bool)
    for word in words():
        word = word[order]
        is_new[1:] |= word[1:] != word[:-1]
    sets = np.empty_like(order)
    sets[order] = np.cumsum(is_new)
    return sets, order
