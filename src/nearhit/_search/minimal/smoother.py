"""Each row's error, guessed from those of its nearest rows in the features chosen so far."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, spatial

_NEIGHBORS = 40
_MOST_DONORS = 3000
_FEATURES_AT_ONCE = 128
_TOLERANCE = 0.5  # a neighbour may be so much farther than the true one of its rank
_JITTER = 0.01
_SHARPNESS = 0.6  # a neighbour weighs exp(-this × its squared distance)
_PRIOR = 0.3  # the weight of a neighbour with no error, which tempers far and few neighbours


@dataclass(frozen=True)
class Smoother:
    """Rows × neighbours. All neighbours are among the first `n_fitted` rows."""

    neighbors: np.ndarray
    weights: np.ndarray
    n_fitted: int

    @classmethod
    def of(cls, positions: np.ndarray, n_fitted: int, groups: np.ndarray) -> "Smoother":
        """`positions` are features × rows. No row's neighbours are in its own group."""
        n_rows, points = positions.shape[1], positions.T
        if not len(positions):
            return cls(np.zeros((n_rows, 0), np.intp), np.zeros((n_rows, 0), np.float32), n_fitted)
        # Otherwise all the rows of a tie would share the same few neighbours.
        points = points + _JITTER * np.random.default_rng(0).random(points.shape)
        donors = points[: min(n_fitted, _MOST_DONORS)]
        ranks = list(range(1, min(_NEIGHBORS + 1, len(donors)) + 1))
        distances, neighbors = spatial.KDTree(donors, leafsize=32).query(points, ranks, _TOLERANCE)
        weights = np.exp(-_SHARPNESS * distances.astype(np.float32) ** 2)
        return cls(neighbors, weights * (groups[neighbors] != groups[:, None]), n_fitted)

    def errors(self, errors: np.ndarray) -> np.ndarray:
        """Less the neighbours' mean error, as far as that helps the fitted rows."""
        return self._smoothed(errors, errors.T.take(self.neighbors, axis=1), self.weights)

    def errors_without_and_with(
        self, errors: np.ndarray, positions: np.ndarray
    ) -> list[np.ndarray]:
        """The second weighs the same neighbours by further features too."""
        squares = sum((each[:, None] - each.take(self.neighbors)) ** 2 for each in positions)
        narrower = self.weights * np.exp(np.float32(-_SHARPNESS) * squares)
        theirs = errors.T.astype(np.float32).take(self.neighbors, axis=1)
        return [self._smoothed(errors, theirs, weights) for weights in (self.weights, narrower)]

    def _smoothed(self, errors: np.ndarray, theirs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        means, fitted = _means(theirs, weights), slice(self.n_fitted)
        slope = np.vdot(means[fitted], errors[fitted]) / ((means[fitted] ** 2).sum() + 1e-12)
        return errors - np.clip(slope, 0, 2) * means

    def contrasts(self, errors: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Relief's contrast: how far neighbours that differ in each feature differ in error."""
        fitted = slice(self.n_fitted)
        theirs, weights = errors.T.take(self.neighbors[fitted], axis=1), self.weights[fitted]
        means = _means(theirs, weights)
        unlike = -np.einsum("ik,kij->ij", errors[fitted] - means, theirs - means.T[:, :, None])
        shares = weights / (weights.sum(axis=1, keepdims=True) + _PRIOR)
        values, starts = (shares * unlike).astype(np.float32), np.arange(len(shares) + 1)
        parts = values.ravel(), self.neighbors[fitted].ravel(), starts * shares.shape[1]
        pairs = sparse.csr_array(parts, (self.n_fitted,) * 2)
        ends, found = pairs.sum(axis=0) + pairs.sum(axis=1), []
        for start in range(0, len(positions), _FEATURES_AT_ONCE):
            cells = np.ascontiguousarray(positions[start : start + _FEATURES_AT_ONCE, fitted].T)
            found.append(ends @ cells**2 - 2 * np.einsum("ij,ij->j", cells, pairs @ cells))
        return np.concatenate(found)


def _means(theirs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows × outputs, from outputs × rows × neighbours."""
    return (np.einsum("kij,ij->ki", theirs, weights) / (np.einsum("ij->i", weights) + _PRIOR)).T
