"""The F test of a feature among many small classes, where a chi-square's tail is far too long."""

import numpy as np

from nearhit._data.levels import indicators
from nearhit._stats.curves import left_by, orthogonal
from nearhit._stats.evidence import beta_evidence
from nearhit._stats.sums import sums_by_code

_SMALL_CLASS = 20
_MOST_CELLS = 2**24


class Anova:
    """The classes explain the feature, beside the covariates' orthogonal basis."""

    def __init__(self, labels: np.ndarray, basis: np.ndarray) -> None:
        self._basis, self._labels, self._sizes = basis, labels, np.bincount(labels)
        self._contrasts = None if basis.shape[1] == 1 else orthogonal(indicators(labels), basis)

    @staticmethod
    def suits(labels: np.ndarray, basis: np.ndarray) -> bool:
        n_classes = int(labels.max()) + 1
        fits = basis.shape[1] == 1 or n_classes * len(labels) <= _MOST_CELLS
        is_small = len(labels) < _SMALL_CLASS * n_classes
        return (
            n_classes > 2
            and is_small
            and fits
            and 2 * n_classes + basis.shape[1] <= len(labels) + 1
        )

    def evidence(self, features: np.ndarray) -> np.ndarray:
        """Of rows × features. With many ties it would be too bold."""
        n_rows, n_free = len(features), len(features) - self._basis.shape[1]
        left = left_by(self._basis, features)
        left /= np.maximum(left.std(axis=0), 1e-6)
        means = sums_by_code(self._labels, left, len(self._sizes)) / self._sizes[:, None]
        explained = self._sizes @ means**2
        df = len(self._sizes) - 1
        if self._contrasts is not None:
            explained = ((self._contrasts.T @ left) ** 2).sum(axis=0) / n_rows
            df = self._contrasts.shape[1]
        shares, scale = (
            explained / n_rows,
            self._scale_of_df(left) if self._contrasts is None else 1,
        )
        if not 0 < df < n_free:
            return np.zeros(len(shares))
        return beta_evidence(shares, scale * df, scale * n_free)

    def _scale_of_df(self, features: np.ndarray) -> np.ndarray:
        """It gives the statistic the variance that permutations would (Box and Watson, 1962)."""
        n, df = len(features), len(self._sizes) - 1
        kurtosis = (n - 1) / ((n - 2) * (n - 3)) * ((n + 1) * (features**4).mean(0) - 3 * (n - 1))
        leverages = self._sizes @ (1 / self._sizes - 1 / n) ** 2
        unevenness = leverages - df**2 / n - 2 * df * (n - df - 1) / (n * (n + 1))
        excess = kurtosis * unevenness * (n + 1) / (2 * df * (n - df - 1))
        return 1 / np.clip(1 + (n + 1) * excess / np.maximum(n - 1 - 2 * excess, 1e-6), 0.5, 1e3)
