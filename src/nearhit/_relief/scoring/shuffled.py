"""A backend for a table some of whose features are shuffled against the others.

Manhattan distance is a sum over features, so D = D_rest[i, j] + D_held[π(i), π(j)]. Both matrices
are computed once, and D_rest is sorted once. The rest's rows stay in place, and so do its diffs.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from nearhit._relief.backends.choice import choose
from nearhit._relief.core.backend import Backend, BlockMap, Job
from nearhit._relief.core.blocks import Layout, Need, Neighbors, Pairs, tie_reach
from nearhit._relief.core.metric import Metric
from nearhit._runtime.workers import Workers

MOST_ROWS = 2500  # the matrices then take at most 175 MB
_MOST_ENTRIES = 2**17


def can_reuse(metric: Metric, held: np.ndarray) -> bool:
    """A missing value that draws from its class has another diff under every shuffle."""
    table = metric.table
    follows_labels = table.missing[~held].any() and np.ptp(metric.labels) > 0
    return metric.p == 1 and table.n_rows <= MOST_ROWS and not follows_labels


def _all_distances(backend: Backend) -> np.ndarray:
    count = backend.metric.table.n_rows
    matrix = np.empty((count, count))
    for rows, values in backend.map_distances(lambda block: (block.rows, block.values)):
        matrix[rows] = values
    return matrix


class SplitDistances:
    def __init__(self, metric: Metric, held: np.ndarray, workers: Workers, n_shuffles: int) -> None:
        count = metric.table.n_rows
        one_group = np.zeros(count, np.intp)
        self.backend = choose(
            metric.select(np.flatnonzero(~held)), one_group, workers, count * n_shuffles
        )
        self.rest = _all_distances(self.backend)
        self.patterns, self.between = one_group, np.zeros((1, 1))
        if held.any():
            self._hold(metric.select(np.flatnonzero(held)), workers)
        self.reach = float(tie_reach(metric.weights.sum(), count))

    def _hold(self, metric: Metric, workers: Workers) -> None:
        """Rows that agree on the held features share a pattern, which keeps the matrix in cache."""
        table = metric.table
        distances = _all_distances(choose(metric, self.patterns, workers))
        keys = np.column_stack([table.storage.row_hashes().view(np.int64), metric.labels])
        _, firsts, self.patterns = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        lasts = np.zeros_like(firsts)
        np.maximum.at(lasts, self.patterns, np.arange(table.n_rows))
        self.between = distances[np.ix_(firsts, lasts)]

    @cached_property
    def sorted_rest(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.rest, axis=1)[:, :-1].astype(np.int32)
        return order, np.take_along_axis(self.rest, order, axis=1)


class ShuffledBackend(Backend):
    """Row i has the held features of row `shuffle[i]`. Sums cover the other features only."""

    def __init__(
        self, parts: SplitDistances, shuffle: np.ndarray, groups: np.ndarray, workers: Workers
    ) -> None:
        super().__init__(Job(parts.backend.metric, Layout(groups), workers))
        self.parts, self.patterns = parts, parts.patterns[shuffle]
        self.is_compiled = parts.backend.is_compiled

    def distances(self, rows: np.ndarray) -> np.ndarray:
        others = self.layout.candidates
        values = self.parts.rest[rows].take(others, axis=1)
        values += self.parts.between[self.patterns[rows]].take(self.patterns[others], axis=1)
        return values

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        return self.parts.backend.sums(pairs, n_slots)

    def block_size(self, is_sample: bool) -> int:
        return self.parts.backend.block_size(is_sample)

    def nearest(self, k: int, need: Need) -> BlockMap[Neighbors]:
        if not self.is_compiled:
            return super().nearest(k, need)
        return lambda reduce, rows: map(reduce, self._walk(rows, self.layout.at_most(k)))

    def _walk(self, rows: np.ndarray | None, k: int) -> Iterator[Neighbors]:
        from nearhit._relief.kernels.walks import walk

        layout, parts, n_groups = self.layout, self.parts, len(self.layout.sizes)
        rows = np.arange(len(self.patterns)) if rows is None else rows
        fixed, varying = parts.sorted_rest, (self.patterns, parts.between)
        while len(rows):
            starts = np.empty(len(rows) * n_groups + 1, np.int64)
            members, distances = np.empty(_MOST_ENTRIES, np.int64), np.empty(_MOST_ENTRIES)
            out = (starts, members, distances)
            done = walk(rows, fixed, varying, layout.groups, layout.sizes, k, parts.reach, out)
            starts = starts[: done * n_groups + 1]
            count = starts[-1]
            yield Neighbors(rows[:done], n_groups, starts, members[:count], distances[:count])
            rows = rows[done:]
