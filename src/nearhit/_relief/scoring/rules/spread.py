"""Rules that choose rows by where they lie in the spread of distances: SURF's kin, and MuRelief."""

import math
import time
from collections.abc import Iterable

import numpy as np

from nearhit._relief.core.backend import Backend, BlockMap
from nearhit._relief.core.blocks import Distances, Neighbors, Pairs
from nearhit._relief.core.mean_diffs import mean_distance
from nearhit._relief.core.thresholds import Sides, Thresholds, row_moments
from nearhit._relief.scoring.rules.nearest import miss_slots
from nearhit._relief.scoring.rules.rule import DistanceSource, NearestRule, Rule, TargetDiff

_FEWEST_ROWS_FOR_MEANS = 5000


class Radius(Rule):
    """Rows nearer than a threshold count as usual; with `star`, those beyond one count against.

    per_row     the mean distance and its deviation σ are the row's own, not those of all pairs
    dead_band   the thresholds lie σ/2 to each side of the mean, not on it
    soft        a row weighs tanh(2 × its distance from the threshold / σ), not 1
    """

    def __init__(
        self,
        groups: np.ndarray,
        target_diff: TargetDiff | None,
        *,
        star: bool,
        per_row: bool,
        dead_band: bool,
        soft: bool,
    ) -> None:
        self.groups, self.target_diff = groups, target_diff
        self.star, self.per_row, self.dead_band, self.soft = star, per_row, dead_band, soft
        self.signs = (-1, 1, 1, -1) if star else (-1, 1)

    def calibrate(self, source: DistanceSource, deadline: float) -> None:
        if self.per_row:
            return
        table = source.metric.table
        is_tall = table.n_rows >= max(_FEWEST_ROWS_FOR_MEANS, 10 * table.n_features)
        by_columns = source.workers.takes_shortcut("means", is_tall)
        by_columns &= not (self.dead_band or self.soft)
        if by_columns and (mean := mean_distance(source.metric)) is not None:
            self.overall = mean, 0.0  # SURF never looks at the deviation
            return
        # Under a time limit the rows that there is time for must be a fair sample.
        timed = deadline < math.inf
        rows = np.random.default_rng(0).permutation(len(self.groups)) if timed else None
        parts = []
        for part in source.map_distances(row_moments, rows):
            parts.append(part)
            if time.monotonic() >= deadline:
                break
        means, variances = np.hstack(parts)
        self.overall = means.mean(), variances.mean() + means.var()

    def search(self, backend: Backend) -> BlockMap[Sides]:
        overall, signs = None if self.per_row else self.overall, (-1, 1) if self.star else (-1,)
        return backend.within(Thresholds(overall, self.dead_band / 2, signs, self.soft))

    def weigh(self, block: Sides) -> Iterable[Pairs]:
        for side, found in enumerate(block.lists):
            softness = np.tanh(2 * found.distances) if self.soft else None
            for pairs in self.split(self._pairs(found, softness)):
                yield pairs._replace(slots=pairs.slots + 2) if side else pairs

    def _pairs(self, found: Neighbors, softness: np.ndarray | None) -> Pairs:
        slots = miss_slots(self.groups, found)
        totals = found.sizes
        if softness is not None and self.target_diff is not None:
            totals = np.bincount(found.lists, softness, len(found.sizes))
        counts = totals.reshape(slots.shape)
        pooled = np.where(slots, (counts * slots).sum(axis=1, keepdims=True), counts)
        first, weights = found.rows.repeat(found.n_groups), 1 / np.where(pooled > 0, pooled, 1)
        pairs = Pairs(first, found.members, slots.ravel(), weights.ravel(), found.sizes)
        if softness is None:
            return pairs
        pairs = pairs.one_by_one()
        return pairs._replace(weights=pairs.weights * softness)


class FarFromMean(Rule):
    """MuRelief: another rule, on the k hits and the k misses furthest from their mean distance."""

    def __init__(self, rule: NearestRule) -> None:
        self.rule, self.k = rule, rule.k
        self.groups, self.target_diff = rule.groups, rule.target_diff

    def weigh(self, block: Distances) -> Iterable[Pairs]:
        rows, layout, values, _ = block
        own = layout.own_cells(rows)
        values[own] = 0
        sums = np.add.reduceat(values, layout.ends - layout.sizes, axis=1)
        is_hit = self.groups[rows, None] == np.arange(len(layout.sizes))
        n_hits = layout.sizes[self.groups[rows], None] - 1
        n_misses = values.shape[1] - 1 - n_hits
        means = np.where(
            is_hit,
            sums / np.maximum(n_hits, 1),
            (sums * ~is_hit).sum(axis=1, keepdims=True) / np.maximum(n_misses, 1),
        )
        # Counted down from the largest distance, so that ties keep a tolerance of the same size.
        keys = values.max(axis=1, keepdims=True) - abs(
            values - np.repeat(means, layout.sizes, axis=1)
        )
        keys[own] = np.inf
        return self.rule.weigh(block._replace(values=keys).nearest(self.k))
