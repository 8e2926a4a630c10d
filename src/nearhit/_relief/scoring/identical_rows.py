"""Counts in place of identical rows, whose ties would otherwise make every list long.

Of each set of rows that agree in all features and in their group, two stay: one for itself, and one
for all the others. So each still meets a twin, at whatever distance missing values put between
them. A query row of a sample that is neither of the two asks as nobody's neighbour.

Numbers that a ramp can't tell apart agree too.
"""

import math
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from nearhit._data.dense import Dense
from nearhit._data.storage import ALL, in_column_blocks
from nearhit._relief.backends.choice import choose
from nearhit._relief.core.blocks import Neighbors, Pairs
from nearhit._relief.core.mean_diffs import SortedSets
from nearhit._relief.core.metric import Metric, ramp_diff
from nearhit._relief.scoring.row_sets import find_sets, mean_twins
from nearhit._relief.scoring.rules.rule import NearestRule, NumberDiff, Sums
from nearhit._relief.scoring.running import Estimate, Query, run_query
from nearhit._runtime.workers import Workers

_FEWEST_ROWS = 2000
_FEWEST_CELLS = 2**18  # in a table of fewer rows
_FEWEST_TWINS = 8  # of the average row
_FIRST_COLUMNS = 64  # most often show that there are no twins


class _Counted(NearestRule):
    """Another rule, on the rows that stay. `sets` numbers each row's set.

    Unless the query rows are a sample, those that stay ask for all.
    """

    def __init__(
        self, rule: NearestRule, sets: np.ndarray, order: np.ndarray, is_sample: bool
    ) -> None:
        self.sets, self.sizes, self.is_sample = sets, np.bincount(sets), is_sample
        ends = np.cumsum(self.sizes)
        self.firsts, self.lasts = order[ends - self.sizes], order[ends - 1]
        self.counts = np.zeros(len(sets), np.int64)
        self.counts[self.lasts] = self.sizes - 1
        self.counts[self.firsts] = 1
        self.groups = np.where(self.counts > 0, rule.groups, -1)
        # The k-th row may now be any entry of a list.
        self.k, self.need = rule.k, "order" if rule.need == "members" else rule.need
        self.rule, self.target_diff = copy(rule), rule.target_diff
        if isinstance(diff := rule.target_diff, NumberDiff):
            values = diff.values
            if is_sample:  # each row is also a set of its own
                alone = len(self.sizes) + np.arange(len(sets))
                values, sets = np.tile(values, 2), np.append(sets, alone)
            targets = SortedSets(values, sets, diff.slope, diff.dead)
            self.rule.target_diff = partial(self._mean_target_diff, targets)

    def _mean_target_diff(
        self, targets: SortedSets, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        n_sets, ours, theirs = len(self.sizes), self.sets[first], self.sets[second]
        keys = (first + n_sets if self.is_sample else ours) * n_sets + theirs
        distinct, places = np.unique(keys, return_inverse=True)
        means = targets.between(*np.divmod(distinct, n_sets))[places]
        if self.is_sample:  # a row's mean diff to its own set has counted itself
            own = np.flatnonzero(ours == theirs)
            means[own] *= self.sizes[ours[own]] / (self.sizes[ours[own]] - 1)
        return means

    def weigh(self, block: Neighbors) -> Iterable[Pairs]:
        sets, counts = self.sets[block.members], self.counts[block.members]
        twins = np.flatnonzero(sets == self.sets[block.queries])
        # One twin stands for all: the last, unless that is the query row.
        lasts = self.lasts[sets[twins]]
        stands = (block.members[twins] == lasts) | (block.queries[twins] == lasts)
        counts[twins] = (self.sizes[sets[twins]] - 1) * stands
        for pairs in self.rule.weigh(replace(block, counts=counts)):
            repeats = 1 if self.is_sample else self.counts[pairs.first]
            yield pairs._replace(weights=pairs.weights * repeats)

    def scores(self, sums: Sums) -> np.ndarray:
        return self.rule.scores(sums if self.is_sample else sums._replace(n_rows=len(self.sets)))


def run_on_counts(metric: Metric, query: Query, workers: Workers) -> Estimate | None:
    """The scores, or None if too few rows are identical."""
    table, rule, rows = metric.table, query.rule, query.rows
    if not isinstance(table.storage, Dense) or not isinstance(rule, NearestRule):
        return None
    is_large = table.n_rows >= _FEWEST_ROWS or table.n_rows * table.n_features >= _FEWEST_CELLS
    if not workers.takes_shortcut("counts", is_large and _has_twins(metric, rule.groups)):
        return None
    sets, order = _find_sets(metric, rule.groups, ALL, ALL)
    if not workers.takes_shortcut("counts", 2 * mean_twins(sets) >= _FEWEST_TWINS):
        return None
    counted = _Counted(rule, sets, order, rows is not None)
    workers.say(f"counts in place of identical rows: {len(counted.sizes):,} are distinct")
    backend = choose(metric, counted.groups, workers, None if rows is None else len(rows))
    estimate = run_query(backend, query._replace(rule=counted))
    if rows is None:
        return estimate._replace(sums=estimate.sums._replace(n_rows=table.n_rows))
    return estimate


def _has_twins(metric: Metric, groups: np.ndarray) -> bool:
    """Judged from a sample, in which twins meet about 30 times at the threshold."""
    size = min(3 * math.isqrt(len(groups)), len(groups))
    rows = np.sort(np.random.default_rng(0).choice(len(groups), size, replace=False))
    return all(
        mean_twins(_find_sets(metric, groups, rows, columns)[0]) * len(groups) / size
        >= _FEWEST_TWINS
        for columns in (slice(_FIRST_COLUMNS), ALL)
    )


def _merge_clusters(metric: Metric, numbers: np.ndarray, columns: slice) -> np.ndarray:
    """One value for each cluster that lies within a ramp's dead zone, and far from all others."""
    if metric.functions or metric.table.storage.is_mapped:
        return numbers
    merged = numbers
    for some in in_column_blocks(np.flatnonzero(metric.ramped[columns]), len(numbers)):
        values = np.sort(numbers[:, some].T).astype(np.float64)
        slope, dead = metric.slope[some, None], metric.dead[some, None]
        is_first = ~(ramp_diff(np.diff(values, prepend=-np.inf), slope, dead) < 1)  # or missing
        is_last = np.roll(is_first, -1, axis=1)
        places, lows, highs = np.nonzero(is_first)[0], values[is_first], values[is_last]
        is_narrow = (highs > lows) & (
            ramp_diff(highs - lows, slope[places, 0], dead[places, 0]) == 0
        )
        if is_narrow.any() and merged is numbers:
            merged = numbers.copy()
        for column, low, high in zip(
            some[places[is_narrow]], lows[is_narrow], highs[is_narrow], strict=True
        ):
            cells = merged[:, column]
            cells[(cells >= low) & (cells <= high)] = low
    return merged


def _find_sets(
    metric: Metric, groups: np.ndarray, rows: np.ndarray | slice, columns: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's set, and the rows in the order of their sets. `columns` are the first few."""
    numbers = _merge_clusters(metric, metric.table.numbers[rows, columns], columns)
    return find_sets([groups[rows, None], numbers, metric.table.codes[rows, columns]])
