"""The staged permutation test."""

import math
from typing import Any

import numpy as np
from scipy.stats import false_discovery_control
from sklearn.utils.validation import check_is_fitted

from nearhit._analysis.permutations import permuted_scores
from nearhit._core.workers import Workers
from nearhit._estimators.docstrings import public
from nearhit._estimators.meta import Wrapper
from nearhit._estimators.scorer import Problem
from nearhit._utils import options
from nearhit._utils.messages import warn

_HOLD_ABOVE = 6  # standard deviations over the permuted mean
_ROUNDING = 1e-11


@public
class SelectSignificant(Wrapper):
    """Keep the features whose scores are higher than chance would give.

    Permuting the target only tests that no feature matters, and accepts too much noise when some
    do. So features that stand out clearly are held to the target, and the others are tested again
    in their presence. Rows must be exchangeable: no relatives, repeated measures or time series.

    Parameters
    ----------
    {estimator}
    alpha : float, default=0.05
        The error rate to allow.
    control : {"fwer", "fdr"}, default="fwer"
        What `alpha` bounds: the chance of keeping any irrelevant feature, or their expected share
        among those kept.
    n_permutations : int, default=999
        In each stage. No p-value can be below 1 / (n_permutations + 1).
    random_state : int, generator or None, default=0
        Seeds the permutations.

    Attributes
    ----------
    pvalues_ : ndarray of shape (n_features,)
        Each feature's own p-value, not corrected for the number of features.
    fwer_pvalues_ : ndarray of shape (n_features,)
        Family-wise p-values, from the largest standardised score of each permutation.
    qvalues_ : ndarray of shape (n_features,)
        Benjamini-Hochberg q-values.
    n_stages_ : int
        How many stages ran.
    {fitted}
    """

    alpha: Any
    control: Any
    n_permutations: Any
    random_state: Any
    fwer_pvalues_: np.ndarray
    qvalues_: np.ndarray
    _needs_whole_table = True

    def __init__(
        self,
        estimator: Any = None,
        *,
        alpha: float = 0.05,
        control: str = "fwer",
        n_permutations: int = 999,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def _check_selection(self, n_features: int) -> None:
        alpha = options.share("alpha", self.alpha)
        options.choice("control", self.control, ("fwer", "fdr"))
        if 1 / (options.count("n_permutations", self.n_permutations) + 1) > alpha:
            self._warn_of_too_few(1, "nothing can pass")
        scorer = self.estimator
        while scorer is not None:
            if getattr(scorer, "max_time", None) is not None:
                raise ValueError(
                    "With max_time, each permutation would use other rows. Give n_iterations."
                )
            scorer = getattr(scorer, "estimator", None)

    def _warn_of_too_few(self, n_tests: int, consequence: str) -> None:
        warn(
            f"With n_permutations={self.n_permutations}, {consequence} at alpha={self.alpha}. "
            f"Give at least {math.ceil(n_tests / self.alpha - 1e-9) - 1}."
        )

    def _score(self, problem: Problem, workers: Workers) -> np.ndarray:
        return self._inner(problem)._score(problem, workers)

    def _fit(self, problem: Problem, workers: Workers) -> tuple[np.ndarray, dict[str, Any]]:
        rng, count = options.generator(self.random_state), self.n_permutations
        scores, n_stages = self._inner(problem)._fit(problem, workers.quiet())[0], 0
        held, (pvalues, family) = np.zeros(len(scores), bool), np.ones((2, len(scores)))
        while not held.all():
            n_stages += 1
            seeds, title = rng.integers(2**63, size=count), f"permuting, stage {n_stages}"
            null = permuted_scores(self._inner(problem), problem, held, seeds, workers, title)
            tested = np.flatnonzero(~held)
            pvalues[tested], family[tested] = _pvalues(scores[tested], null)
            excess = scores[tested] - null.mean(axis=0)
            clear = excess > _HOLD_ABOVE * null.std(axis=0) + _ROUNDING
            if not clear.any():
                break
            held[tested[clear]] = True

        qvalues, least = false_discovery_control(pvalues), 1 / (count + 1)
        if self.control == "fdr" and pvalues.min() <= least <= self.alpha < qvalues.min():
            self._warn_of_too_few(len(scores), f"no lone feature among {len(scores)} can pass")
        fitted = {"pvalues_": pvalues, "fwer_pvalues_": family, "qvalues_": qvalues}
        return scores, fitted | {"n_stages_": n_stages}

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        values = self.qvalues_ if self.control == "fdr" else self.fwer_pvalues_
        return values <= self.alpha * (1 + 1e-12)


def _pvalues(observed: np.ndarray, null: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's own, and the family-wise ones."""
    scores = np.vstack([observed, null])
    own = (scores >= observed - _ROUNDING).mean(axis=0)
    deviations = scores.std(axis=0)
    scores -= scores.mean(axis=0)
    scores /= np.where(deviations > _ROUNDING, deviations, np.inf)
    largest = np.sort(scores.max(axis=1))
    family = (len(largest) - np.searchsorted(largest, scores[0] - 1e-9)) / len(largest)
    return own, np.maximum(family, own)
