"""Each row's error, guessed from those of its nearest rows in the features chosen so far."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, spatial

_NEIGHBORS = 40
_MOST_DONORS = 3000
_SHARPNESS = 0.6  # a neighbour weighs exp(-this × its squared distance)
_PRIOR = 0.3  # the weight of a neighbour with no error, which tempers far and few neighbours


@dataclass(frozen=True)
class Smoother:
    """Rows × neighbours. All neighbours are among the first `n_fitted` rows."""

    neighbors: np.ndarray
    weights: np.ndarray
    n_fitted: int

    @classmethod
    def of(cls, positions: np.ndarray, n_fitted: int, groups: np.ndarray | None) -> "Smoother":
        """`positions` are features × rows. No row's neighbours are in its own group."""
        n_rows, points = positions.shape[1], positions.T
        if not len(positions):
            return cls(np.zeros((n_rows, 0), np.intp), np.zeros((n_rows, 0), np.float32), n_fitted)
        donors = points[: min(n_fitted, _MOST_DONORS)]
        ranks = list(range(1, min(_NEIGHBORS + 1, len(donors)) + 1))
        distances, neighbors = spatial.KDTree(donors, leafsize=32).query(points, ranks)
        own = np.arange(n_rows) if groups is None else groups
        weights = np.exp(-_SHARPNESS * distances.astype(np.float32) ** 2)
        return cls(neighbors, weights * (own[neighbors] != own[:, None]), n_fitted)

    def plus(self, positions: np.ndarray) -> "Smoother":
        """The same neighbours, weighed by further features too."""
        squares = sum((each[:, None] - each.take(self.neighbors)) ** 2 for each in positions)
        return replace(self, weights=self.weights * np.exp(np.float32(-_SHARPNESS) * squares))

    def _means(self, errors: np.ndarray) -> np.ndarray:
        sums = [np.vecdot(self.weights, each.take(self.neighbors)) for each in errors.T]
        return np.column_stack(sums) / (self.weights.sum(axis=1, keepdims=True) + _PRIOR)

    def errors(self, errors: np.ndarray) -> np.ndarray:
        """Less the neighbours' mean error, as far as that helps the fitted rows."""
        means, fitted = self._means(errors), slice(self.n_fitted)
        slope = np.vdot(means[fitted], errors[fitted]) / ((means[fitted] ** 2).sum() + 1e-12)
        return errors - np.clip(slope, 0, 2) * means

    def contrasts(self, errors: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Relief's contrast: how far neighbours that differ in each feature differ in error."""
        fitted = slice(self.n_fitted)
        means, weights = self._means(errors)[fitted], self.weights[fitted]
        theirs = errors[self.neighbors[fitted]] - means[:, None]
        unlike = -np.einsum("ik,ijk->ij", errors[fitted] - means, theirs)
        shares = weights / (weights.sum(axis=1, keepdims=True) + _PRIOR)
        values, starts = (shares * unlike).astype(np.float32), np.arange(len(shares) + 1)
        parts = values.ravel(), self.neighbors[fitted].ravel(), starts * shares.shape[1]
        pairs = sparse.csr_array(parts, (self.n_fitted,) * 2)
        cells = np.ascontiguousarray(positions[:, fitted].T)
        ends = pairs.sum(axis=0) + pairs.sum(axis=1)
        return ends @ cells**2 - 2 * np.einsum("ij,ij->j", cells, pairs @ cells)
