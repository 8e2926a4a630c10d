"""Relief's contrast as a test: do near rows that differ in a feature differ more in the target?

The neighbours are chosen without the target. So if the target is independent of the features, the
contrast is a quadratic form in the residuals, whose moments are known.
"""

from copy import copy
from functools import cached_property, partial

import numpy as np
from scipy import sparse, special

from nearhit._data.dense import Dense, read_only
from nearhit._data.levels import Columns, look_up
from nearhit._data.table import Table
from nearhit._relief.core.blocks import Neighbors
from nearhit._relief.scoring.nearest_rows import nearest
from nearhit._runtime.workers import Workers, in_blocks
from nearhit._stats.evidence import chi2_evidence

NEAR, BROAD = 15, 60
_STEPS = 32  # between the ends of a feature's ranks. A power of two keeps distances exact.
_WEIGHT_OF_RANKS = 2.0  # their mean diff is then about that of categories
_MOST_TIED = 4  # times as many neighbours as were asked for
_DIFFS_AT_ONCE = 2**17
_MORE_SKEW = 1.2  # stands in for the fourth moment
_NEARLY_NORMAL = 2.0


class Neighborhood:
    """The distinct rows of some features, or a sample of them, and each one's nearest.

    Rows that are equal in all these features become one, with their residuals summed.
    """

    def __init__(
        self,
        workers: Workers,
        columns: Columns,
        features: np.ndarray,
        residuals: np.ndarray,
        *,
        k: int,
        most_rows: int,
        seed: int,
    ) -> None:
        assert most_rows <= 2**16 and _MOST_TIED * k < 2**8
        rows, self.residuals = _distinct_rows(columns, features, residuals, most_rows, seed)
        self.cells = np.empty((len(rows), len(features)), np.uint8)
        self.is_nominal = np.empty(len(features), bool)
        for block in columns.blocks(np.arange(len(features))):
            levels = columns[features[block]]
            codes, is_nominal = levels.codes[:, rows], ~levels.is_continuous
            steps = look_up(np.rint(levels.midranks * _STEPS).astype(np.uint8), codes)
            self.cells[:, block] = np.where(is_nominal[:, None], codes, steps).T
            self.is_nominal[block] = is_nominal
        self._workers, self._weights = workers, np.where(self.is_nominal, 1.0, _WEIGHT_OF_RANKS)
        self._lists = self._search(self._weights, k)

    def _search(self, weights: np.ndarray, k: int) -> np.ndarray:
        parts = nearest(self._table(), weights, k, self._workers, partial(_lists, k))
        lists = np.concatenate(list(parts))
        lists.sort()
        return lists

    def without(self, feature: int, k: int) -> "Neighborhood":
        """With neighbours in whose choice one feature has no say."""
        other = copy(self)
        other._lists = self._search(self._weights * (np.arange(len(self._weights)) != feature), k)
        return other

    def _table(self) -> Table:
        is_nominal = self.is_nominal
        numbers, codes = self.cells[:, ~is_nominal].view(np.int8), self.cells[:, is_nominal]
        codes = codes.view(np.int8) if codes.max(initial=0) < 128 else codes.astype(np.int32)
        high = np.where(is_nominal, self.cells.max(axis=0), _STEPS).astype(np.float64)
        storage = Dense(is_nominal, read_only(numbers), read_only(codes))
        return Table.of(storage, None, np.zeros(len(is_nominal)), high)

    def evidence(
        self, contrasts: dict[int, "ContrastTest"], to_beat: np.ndarray, doubted: float
    ) -> np.ndarray:
        """Each feature's best of some contrasts, which are given by their count of neighbours.

        Where rows lie sparsely, neighbours differ more in every feature, and in the target if any
        other feature matters. So evidence above `doubted` must hold on neighbours that were found
        without the feature.
        """
        found, best_counts = np.zeros(len(to_beat)), np.zeros(len(to_beat), int)
        for k, contrast in contrasts.items():
            evidence = contrast.evidence(np.maximum(to_beat, found))
            found, best_counts = (
                np.maximum(found, evidence),
                np.where(evidence > found, k, best_counts),
            )
        for feature in np.flatnonzero(found > np.maximum(to_beat, doubted)).tolist():
            k, only = int(best_counts[feature]), np.full(len(found), np.inf)
            only[feature] = to_beat[feature]
            again = self.without(feature, k).contrast(k).evidence(only)
            found[feature] = min(found[feature], again[feature])
        return found

    def contrast(self, k: int) -> "ContrastTest":
        """A neighbour's weight falls in a line with its rank, to 0 after the k-th. Ties share."""
        lists, n_as_near = self._lists.compress(self._lists & 0xFFFF < k << 8), np.arange(2**8)
        before, after = k - np.arange(k)[:, None], np.maximum(k - n_as_near, 0)
        by_ranks = (before**2 - after**2) / np.maximum(n_as_near - (k - before), 1)
        pairs = lists >> 16
        is_first = np.append(True, pairs[1:] != pairs[:-1])[: len(pairs)]
        weights = np.bincount(is_first.cumsum() - 1, by_ranks.take(lists & 0xFFFF))
        pairs = pairs.compress(is_first)
        return ContrastTest(self, pairs >> 16, pairs & 0xFFFF, weights)


def _distinct_rows(
    columns: Columns, features: np.ndarray, residuals: np.ndarray, most: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """A row's own cells decide whether it is drawn, so the order of the rows does not."""
    contents, lots = columns.row_hashes(features, seed)
    _, rows, sets, sizes = np.unique(contents, True, True, True)
    sums = np.stack([np.bincount(sets, column) for column in residuals.T], axis=1)
    drawn = np.argsort(lots[rows], kind="stable")[:most]
    return rows[drawn], (sums / np.sqrt(sizes)[:, None])[drawn]


def _lists(k: int, block: Neighbors) -> np.ndarray:
    """Each pair as one number, which sorts quickly: 16 bits for each row, the lesser first, and 8
    each for how many are nearer and how many at least as near."""
    sizes = np.diff(block.starts)
    owners, distances = np.arange(len(sizes)).repeat(sizes), np.rint(block.distances * _STEPS)
    is_first = np.ones(len(owners), bool)
    is_first[1:] = (owners[1:] != owners[:-1]) | (distances[1:] != distances[:-1])
    edges, ties = np.append(np.flatnonzero(is_first), len(owners)), is_first.cumsum() - 1
    n_nearer, n_as_near = edges[ties] - block.starts[owners], edges[ties + 1] - block.starts[owners]
    rows, members = block.rows[owners].astype(np.int64), block.members
    pairs = np.minimum(rows, members) << 16 | np.maximum(rows, members)
    lists = pairs << 16 | n_nearer << 8 | n_as_near
    return lists.compress((n_nearer < k) & (n_as_near <= _MOST_TIED * k))


class ContrastTest:
    """Over pairs of near rows, each of which is listed once, in order."""

    def __init__(
        self, near: Neighborhood, first: np.ndarray, second: np.ndarray, weights: np.ndarray
    ) -> None:
        self.near, self.first, self.second = near, first, second
        self.weights = weights / max(weights.sum(), 1)
        unlike = -np.einsum(
            "ik,ik->i", near.residuals.take(first, 0), near.residuals.take(second, 0)
        )
        self.unlike = unlike - self.weights @ unlike

    def _diffs(self, pairs: slice, features: slice) -> np.ndarray:
        cells, is_nominal = self.near.cells[:, features], self.near.is_nominal[features]
        ours, theirs = cells.take(self.first[pairs], 0), cells.take(self.second[pairs], 0)
        largest = np.where(is_nominal, 1, _STEPS).astype(np.uint8)
        return np.minimum(np.maximum(ours, theirs) - np.minimum(ours, theirs), largest).astype(
            float
        )

    @cached_property
    def z_scores(self) -> np.ndarray:
        """By the plain variance, which is good for a ranking."""
        n_pairs, n_features = len(self.first), self.near.cells.shape[1]
        sums, squares, weights = np.zeros((3, n_features)), np.zeros(n_features), self.weights
        factors = np.stack([weights * self.unlike, weights, weights**2])
        step = max(1, _DIFFS_AT_ONCE // n_features)
        for start in range(0, n_pairs, step):
            pairs = slice(start, start + step)
            diffs = self._diffs(pairs, slice(None))
            sums += factors[:, pairs] @ diffs
            squares += factors[2, pairs] @ np.square(diffs, out=diffs)
        products, means, weighted = sums
        squares += means * (means * (weights @ weights) - 2 * weighted)
        return products / np.sqrt(np.maximum(squares * (weights @ self.unlike**2), 1e-20))

    def evidence(self, to_beat: np.ndarray) -> np.ndarray:
        """One-sided. A feature that can't beat its other evidence is not tested."""
        evidence = -special.log_ndtr(-self.z_scores)
        is_far = self.z_scores > _NEARLY_NORMAL
        is_tested = is_far & (evidence > to_beat)
        for feature in np.flatnonzero(is_tested).tolist():
            evidence[feature] = min(evidence[feature], self._in_far_tail(feature, to_beat[feature]))
        return np.where(is_far & ~is_tested, 0, evidence)

    def _sharing_a_row(self, values: np.ndarray) -> float:
        """The sum of the products of values, over different pairs with a row in common."""
        n_rows = len(self.near.cells)
        by_row = np.bincount(self.first, values, n_rows) + np.bincount(self.second, values, n_rows)
        return max(by_row @ by_row - 2 * values @ values, 0)

    @cached_property
    def _moments(self) -> tuple[float, float, float]:
        """Of `unlike`: its mean square and cube, and its mean product in pairs that share a row."""
        weights, unlike = self.weights, self.unlike
        sharing = self._sharing_a_row(weights * unlike) / (self._sharing_a_row(weights) or 1)
        return weights @ unlike**2, np.abs(unlike) @ unlike**2 / len(unlike), sharing

    def _in_far_tail(self, feature: int, to_beat: float) -> float:
        """By a chi-square with the skew of the quadratic form."""
        first, second, (n_rows, n_outputs) = self.first, self.second, self.near.residuals.shape
        diffs = self._diffs(slice(None), slice(feature, feature + 1))[:, 0]
        diffs = self.weights * (diffs - self.weights @ diffs)
        terms, squares, (spread, cubes, sharing) = diffs * self.unlike, diffs @ diffs, self._moments
        # Mantel's term: a rare value makes all of a row's diffs large, and other features' effects
        # make all its pairs alike.
        shared = self._sharing_a_row(diffs) * sharing
        variance = max(squares * spread, terms @ terms) + shared
        z = terms.sum() / np.sqrt(variance)
        third = np.abs(diffs) @ diffs**2 * cubes / spread**1.5
        if _skewed_evidence(z, third / squares**1.5) <= to_beat:  # more skew would only lower it
            return 0.0
        upper = sparse.csr_array(
            (-diffs, second, first.searchsorted(np.arange(n_rows + 1))), (n_rows,) * 2
        )
        blocks = (upper[rows] for rows in in_blocks(np.arange(n_rows), 2048))
        triangles = sum((block @ upper).multiply(block).sum() for block in blocks)
        third += 6 * max(triangles, 0) / n_outputs**0.5
        return _skewed_evidence(z, third / squares**1.5)


def _skewed_evidence(z: float, skew: float) -> float:
    df = 8 / (_MORE_SKEW * skew) ** 2
    return float(chi2_evidence(df + z * np.sqrt(2 * df), df))
