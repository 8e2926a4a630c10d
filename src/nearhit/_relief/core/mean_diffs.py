"""Mean diffs over very many pairs of numbers, from sorted values and their running sums."""

import numpy as np

from nearhit._relief.core.metric import Metric


class SortedSets:
    """Numbers in sets 0, 1, 2, ..., none empty. A diff is clip(|x − y| × slope − dead, 0, 1)."""

    def __init__(self, values: np.ndarray, sets: np.ndarray, slope: float, dead: float) -> None:
        by_value = np.argsort(values)
        self.ascending, self.slope, self.dead = values[by_value], slope, dead
        self.keys = np.sort(sets[by_value] * len(values) + np.arange(len(values)))
        self.values, self.sizes = self.ascending[self.keys % len(values)], np.bincount(sets)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.means = np.add.reduceat(self.values, self.starts) / self.sizes
        # Centred on each set, the running sum returns to 0, and loses no digits.
        self.sums = np.append(0, np.cumsum(self.values - self.means.repeat(self.sizes)))

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each pair of sets, the mean diff of their numbers. None is paired with itself."""
        swap = self.sizes[first] > self.sizes[second]
        small, large = np.where(swap, second, first), np.where(swap, first, second)
        counts = self.sizes[small]
        pairs = np.arange(len(small)).repeat(counts)
        shifts = self.starts[small] - (np.cumsum(counts) - counts)
        points, sets = self.values[np.arange(len(pairs)) + shifts[pairs]], large[pairs]
        near, far = self.dead / self.slope, (self.dead + 1) / self.slope
        diffs = self.slope * (self._beyond(points, sets, near) - self._beyond(points, sets, far))
        n_pairs = counts * (self.sizes[large] - (small == large))
        return np.clip(np.bincount(pairs, diffs, len(small)) / np.maximum(n_pairs, 1), 0, 1)

    def _beyond(self, points: np.ndarray, sets: np.ndarray, width: float) -> np.ndarray | float:
        """Σ max(|point − value| − width, 0) over a set."""
        if width >= self.ascending[-1] - self.ascending[0]:
            return 0.0
        above = self.sizes[sets] * (self.means[sets] - points - width)
        return self._below(points - width, sets) + self._below(points + width, sets) + above

    def _below(self, points: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Σ max(point − value, 0) over a set."""
        keys = sets * len(self.values) + np.searchsorted(self.ascending, points)
        starts, stops = self.starts[sets], np.searchsorted(self.keys, keys)
        return (stops - starts) * (points - self.means[sets]) - self.sums[stops] + self.sums[starts]


def mean_distance(metric: Metric) -> float | None:
    """The mean distance of all pairs, column by column; None where it is no sum of such means."""
    table, total = metric.table, 0.0
    if metric.p != 1 or metric.functions or table.missing.any():
        return None
    one_set, n_pairs = np.zeros(table.n_rows, np.intp), table.n_rows * (table.n_rows - 1)
    for feature in np.flatnonzero(metric.weights).tolist():
        cells, column, mean = table.column(feature)[0], table.place[feature], 0.0
        if table.is_nominal[feature]:
            counts = np.bincount(cells)
            mean = 1 - float(counts @ (counts - 1)) / n_pairs
        elif metric.slope[column]:
            values = cells.astype(np.float64) - table.low[column]
            sets = SortedSets(values, one_set, metric.slope[column], metric.dead[column])
            mean = sets.between(one_set[:1], one_set[:1])[0]
        total += metric.weights[feature] * mean
    return total
