"""Results of tests, as -ln p, which does not underflow."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_SMALLEST_P = 1e-290


class Test(NamedTuple):
    """Of one test or of many. `share` is of the target's variance, less what chance explains."""

    evidence: np.ndarray
    share: np.ndarray


@dataclass
class Evidence:
    """One search's best test of each feature, after paying for all that it could have made."""

    values: np.ndarray
    shares: np.ndarray
    partners: dict[int, tuple[int, ...]] = field(default_factory=dict)

    @classmethod
    def none(cls, n_features: int) -> "Evidence":
        return cls(np.full(n_features, -np.inf), np.zeros(n_features))

    def offer(self, feature: int, partners: tuple[int, ...], test: Test, cost: float) -> None:
        if test.evidence - cost > self.values[feature]:
            self.values[feature], self.shares[feature] = test.evidence - cost, test.share
            self.partners[feature] = partners


def chi2_evidence(statistic: ArrayLike, df: ArrayLike) -> np.ndarray:
    """-ln of the chi-square tail, and 0 without a degree of freedom."""
    if isinstance(statistic, float) and isinstance(df, int) and df > 0:
        p = special.gammaincc(df / 2, max(statistic, 0) / 2)  # one test needs no arrays
        if p >= _SMALLEST_P:
            return -np.log(p)
    x, half = np.maximum(statistic, 0) / 2, np.where(np.greater(df, 0), df, 1) / 2
    p = special.gammaincc(half, x)
    evidence = -np.log(np.maximum(p, _SMALLEST_P))
    if (is_far := p < _SMALLEST_P).any():
        x = np.where(is_far, x, half + 1)
        # The tail's asymptotic series, summed as if it were geometric.
        far = x - (half - 1) * np.log(x) + special.gammaln(half) + np.log1p((1 - half) / x)
        evidence = np.where(is_far, far, evidence)
    return np.where(np.greater(df, 0), evidence, 0.0)


def beta_evidence(share: ArrayLike, df: ArrayLike, n_free: ArrayLike) -> np.ndarray:
    """That of the F test, where `df` of `n_free` dimensions explain this share of the squares."""
    if isinstance(share, float) and isinstance(df, int | float) and isinstance(n_free, int | float):
        p = special.betainc((n_free - df) / 2, df / 2, min(max(1 - share, 1e-12), 1))
        if p >= _SMALLEST_P:
            return -np.log(p)
    left, df = np.minimum(np.maximum(np.subtract(1, share), 1e-12), 1), np.asarray(df)
    p = special.betainc((n_free - df) / 2, df / 2, left)
    evidence = -np.log(np.maximum(p, _SMALLEST_P))
    if (is_far := p < _SMALLEST_P).any():
        far = chi2_evidence((df / 2 + 1 - n_free) * np.log(left), df)  # Bartlett's approximation
        evidence = np.where(is_far, far, evidence)
    return evidence


def is_beyond_doubt(score: ArrayLike, df: ArrayLike) -> np.ndarray:
    """Whether no error rate is at stake. The likelihood ratio then orders strong effects better."""
    return np.greater(score, np.multiply(df, 3) + 100)


def share_explained(score: ArrayLike, df: ArrayLike, total: float) -> np.ndarray:
    """`total` is the score statistic of a perfect fit."""
    share = np.subtract(score, df) / np.maximum(np.subtract(total, df), 1)
    return np.minimum(np.maximum(share, 0), 1)


def as_pvalues(evidence: np.ndarray) -> np.ndarray:
    return np.exp(-np.maximum(evidence, 0))
