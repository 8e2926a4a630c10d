"""Rao's score test of some columns against a fitted model, with guards for its far tail."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import optimize

from nearhit._stats.cox import Cox
from nearhit._stats.dependence import Dependence
from nearhit._stats.evidence import (
    Test,
    beta_evidence,
    chi2_evidence,
    is_beyond_doubt,
    share_explained,
)
from nearhit._stats.families import Family, Fit, Linear, Logistic, solver

_LEAST_INFORMATION = 1e-3  # a row of a balanced class has 0.25
_MOST_COEFFICIENTS = 300
_MOST_CELLS = 2**25
_WORTH_A_FIT = 10
_FEW_FOR_COX = 4  # with more columns, single long times carry the score


class NullModel:
    """A model that is fitted once, and against which any further columns are tested.

    The statistic is the least of the score, of the likelihood ratio, and of the sandwich score if
    rows depend on each other or the family does not give the variance. Each alone
    is too bold for some data.
    """

    def __init__(
        self, family: Family, design: np.ndarray, dependence: Dependence, start: Fit | None = None
    ) -> None:
        self.family, self.design, self.dependence = family, design, dependence
        self.fit = family.fit(design, start)
        self.variance = dependence.variance(self.fit.residuals, design)
        self._solve = solver(self.fit.information(design, design))

    @cached_property
    def effective_rows(self) -> float:
        """The rows of a numeric target, or of two even classes, that would tell as much."""
        variance = np.einsum("ikk->", self.fit.weights)
        if isinstance(self.family, Logistic):
            return max(float(4 * variance), 1.0)
        return max(float(variance), 1.0)

    @property
    def n_independent_rows(self) -> float:
        """What the rows are worth for testing a column that depends on them as the target does."""
        return len(self.design) / max(self.variance.design_effects(self.fit.residuals).mean(), 1)

    @property
    def most_columns(self) -> int:
        """How many columns one test can afford, in time and in rows."""
        n_rows, n_outputs = self.fit.residuals.shape
        most = min(_MOST_COEFFICIENTS, _MOST_CELLS // n_rows, int(self.effective_rows / 5))
        return max(8, most // n_outputs)

    def with_terms(self, *columns: np.ndarray) -> "NullModel":
        """The model with further columns."""
        if not any(each.shape[1] for each in columns):
            return self
        return NullModel(self.family, np.hstack([self.design, *columns]), self.dependence, self.fit)

    def test(
        self, columns: np.ndarray, unranked: np.ndarray | None = None, *, f_tail: bool = False
    ) -> Test:
        """Where the rows allow a whitened test too, the better of the two pays for both.

        Ranks blur the changes from row to row, so that test takes any `unranked` columns.
        `f_tail` gives least squares on independent rows the F test's tail, which in few rows is
        far shorter than the chi-square's.
        """
        test = self._test(columns, f_tail)
        if self._whitened is None or not columns.shape[1]:
            return test
        whiten, null = self._whitened
        whitened = null._test(whiten(columns if unranked is None else unranked))
        evidence = np.maximum(test.evidence, whitened.evidence)
        return Test(np.maximum(evidence - np.log(2), 0), test.share)

    @property
    def is_whitened(self) -> bool:
        return self._whitened is not None

    @cached_property
    def _whitened(self) -> "tuple[Callable[[np.ndarray], np.ndarray], NullModel] | None":
        """A linear model of the filtered residuals, which serves every family."""
        residuals, design = self.fit.residuals, self.design
        if self.dependence.are_rows_independent:
            return None
        if isinstance(self.family, Linear) and self.family.unranked is not None:
            residuals = Linear(self.family.unranked).fit(design).residuals
        if (whitening := self.dependence.whitening(residuals)) is None:
            return None
        if not isinstance(self.family, Linear) and residuals.shape[1] == 1:
            design = np.hstack([design, design * self.fit.weights[:, 0]])  # the fit's own error
        values = whitening.apply(residuals)
        values /= np.maximum(values.std(axis=0), 1e-9)
        design = np.column_stack([np.ones(len(design)), whitening.apply(design)])
        return whitening.apply, NullModel(Linear(values), design, whitening.dependence)

    def _test(self, columns: np.ndarray, f_tail: bool = False) -> Test:
        residuals, weights = self.fit.residuals, self.fit.weights
        n_rows, n_outputs = residuals.shape
        if not columns.shape[1]:
            return Test(np.zeros(()), np.zeros(()))
        shared = self.fit.information(self.design, columns)
        slopes = self._solve(shared)
        variances, axes = np.linalg.eigh(self.fit.information(columns, columns) - shared.T @ slopes)
        is_kept = variances > _LEAST_INFORMATION
        if not (df := int(is_kept.sum())):
            return Test(np.zeros(()), np.zeros(()))
        # Coefficients of contrasts that are uncorrelated with each other and with the design.
        own = axes[:, is_kept] / np.sqrt(variances[is_kept])
        own, theirs = own.reshape(n_outputs, -1, df), (slopes @ own).reshape(n_outputs, -1, df)
        scores = np.tensordot(residuals.T @ columns, own)
        scores -= np.tensordot(residuals.T @ self.design, theirs)
        direction = columns @ (own @ scores).T - self.design @ (theirs @ scores).T
        direction = self.fit.centred(direction)
        statistic = score = scores @ scores
        are_independent = self.dependence.are_rows_independent
        if self.family.knows_variance and are_independent and is_beyond_doubt(score, df):
            statistic = self._likelihood_ratio(columns)
        elif (
            score > df and self._cumulant(direction, score)(1) > score / 2
        ):  # the ratio may be less
            if self.family.knows_variance and df > 1 and score > df + _WORTH_A_FIT:
                statistic = min(score, self._likelihood_ratio(columns))
            else:
                statistic = min(score, self._ratio_along(direction, score))
        if self.family.knows_variance:  # both statistics run high where coefficients are many
            statistic /= 1 + (self.design.shape[1] - 2 + df / n_outputs) / self.effective_rows
        is_sparse = isinstance(self.family, Cox) and df > _FEW_FOR_COX
        if is_sparse or not are_independent or not self.family.knows_variance:
            terms = np.zeros((n_rows, df))
            for k in range(n_outputs):
                contrasts, errors = (
                    self.fit.centred(columns @ own[k] - self.design @ theirs[k]),
                    residuals[:, k],
                )
                if are_independent and not is_sparse:
                    # What the other rows fit is no error, but what a row fits of itself is.
                    leverages = np.einsum("ij,ij->i", contrasts, contrasts)
                    errors = errors - weights[:, k, k] * (direction[:, k] - leverages * errors)
                terms += errors[:, None] * contrasts
            squares = (direction**2).sum(axis=0) + 1e-300
            effect = np.average(self.variance.design_effects(direction), weights=squares)
            sandwich = self.variance.of_scores(terms, effect)
            robust, n_free = scores @ solver(sandwich)(scores), (residuals**2).sum()
            if f_tail and are_independent and isinstance(self.family, Linear) and n_free > df + 0.5:
                share = min(statistic / n_free, robust / (robust + n_free - df))
                return Test(beta_evidence(share, df, n_free), share_explained(score, df, n_free))
            statistic = min(statistic / effect, robust)
        return Test(chi2_evidence(statistic, df), share_explained(score, df, residuals.size))

    def _likelihood_ratio(self, columns: np.ndarray) -> float:
        fit = self.family.fit(np.hstack([self.design, columns]), self.fit)
        return 2 * (fit.log_likelihood - self.fit.log_likelihood)

    def _cumulant(self, direction: np.ndarray, score: float) -> Callable[[float], float]:
        """That of the score, by the step in a direction, scaled to the score's own variance."""
        scale = score / np.einsum("ik,ikm,im->", direction, self.fit.weights, direction)
        return lambda step: scale * self.fit.cumulant(step * direction)

    def _ratio_along(self, direction: np.ndarray, score: float) -> float:
        """The likelihood ratio at the best step in one direction, which needs no fit."""
        cumulant = self._cumulant(direction, score)

        def loss(step: float) -> float:
            return 2 * (cumulant(step) - step * score)

        return -optimize.minimize_scalar(loss, bounds=(0, 2), options={"xatol": 1e-3}).fun
