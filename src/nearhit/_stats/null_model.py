"""Rao's score test of some columns against a fitted model, with guards for its far tail."""

from functools import cached_property

import numpy as np
from scipy import optimize, sparse

from nearhit._stats.evidence import (
    Test,
    chi2_evidence,
    is_beyond_doubt,
    share_explained,
)
from nearhit._stats.families import Fit, Logistic, Model, information, solver

_LEAST_INFORMATION = 1e-3  # a row of a balanced class has 0.25
_MOST_COEFFICIENTS = 300
_MOST_CELLS = 2**25
_WORTH_A_FIT = 10


class Null:
    """A model that is fitted once, and against which any further columns are tested.

    The statistic is the least of the score, of the likelihood ratio, and of the sandwich score if
    there are groups or the model does not give the variance. Each alone is too bold for some data.
    """

    def __init__(
        self, model: Model, design: np.ndarray, groups: np.ndarray | None, start: Fit | None = None
    ) -> None:
        self.model, self.design, self.groups = model, design, groups
        self.fit = model.fit(design, start)
        self._solve = solver(information(design, design, self.fit.weights))

    @cached_property
    def effective_rows(self) -> float:
        """The rows of a numeric target, or of two even classes, that would tell as much."""
        variance = np.einsum("ikk->", self.fit.weights)
        if isinstance(self.model, Logistic):
            return max(float(4 * variance), 1.0)
        return max(float(variance), 1.0)

    @property
    def most_columns(self) -> int:
        """How many columns one test can afford, in time and in rows."""
        n_rows, n_outputs = self.fit.residuals.shape
        most = min(_MOST_COEFFICIENTS, _MOST_CELLS // n_rows, int(self.effective_rows / 5))
        return max(8, most // n_outputs)

    def beside(self, *columns: np.ndarray) -> "Null":
        """The model with further columns."""
        if not any(each.shape[1] for each in columns):
            return self
        return Null(self.model, np.hstack([self.design, *columns]), self.groups, self.fit)

    def test(self, columns: np.ndarray) -> Test:
        residuals, weights = self.fit.residuals, self.fit.weights
        n_rows, n_outputs = residuals.shape
        if not columns.shape[1]:
            return Test(np.zeros(()), np.zeros(()))
        shared = information(self.design, columns, weights)
        slopes = self._solve(shared)
        variances, axes = np.linalg.eigh(information(columns, columns, weights) - shared.T @ slopes)
        is_kept = variances > _LEAST_INFORMATION
        if not (df := int(is_kept.sum())):
            return Test(np.zeros(()), np.zeros(()))
        # Coefficients of contrasts that are uncorrelated with each other and with the design.
        own = axes[:, is_kept] / np.sqrt(variances[is_kept])
        own, theirs = own.reshape(n_outputs, -1, df), (slopes @ own).reshape(n_outputs, -1, df)
        scores = np.tensordot(residuals.T @ columns, own)
        scores -= np.tensordot(residuals.T @ self.design, theirs)
        direction = columns @ (own @ scores).T - self.design @ (theirs @ scores).T
        statistic = score = scores @ scores
        if self.model.knows_variance and self.groups is None and is_beyond_doubt(score, df):
            statistic = self._likelihood_ratio(columns)
        elif score > df and 2 * self.fit.cumulant(direction) > score:  # the ratio may be less
            if self.model.knows_variance and df > 1 and score > df + _WORTH_A_FIT:
                statistic = min(score, self._likelihood_ratio(columns))
            else:
                statistic = min(score, self._ratio_along(direction, score))
        if self.model.knows_variance:  # both statistics run high where coefficients are many
            statistic /= 1 + (self.design.shape[1] - 2 + df / n_outputs) / self.effective_rows
        if self.groups is not None or not self.model.knows_variance:
            terms = np.zeros((n_rows, df))
            for k in range(n_outputs):
                contrasts, errors = columns @ own[k] - self.design @ theirs[k], residuals[:, k]
                if self.groups is None:
                    # What the other rows fit is no error, but what a row fits of itself is.
                    leverages = np.einsum("ij,ij->i", contrasts, contrasts)
                    errors = errors - (direction[:, k] - leverages * errors)
                terms += errors[:, None] * contrasts
            if self.groups is not None:
                terms = self._membership @ terms / np.sqrt(self._share_of_free_groups)
                squares = (direction**2).sum(axis=0) + 1e-300
                statistic /= np.average(self.design_effects(direction), weights=squares)
            statistic = min(statistic, scores @ solver(terms.T @ terms)(scores))
        return Test(chi2_evidence(statistic, df), share_explained(score, df, residuals.size))

    def _likelihood_ratio(self, columns: np.ndarray) -> float:
        fit = self.model.fit(np.hstack([self.design, columns]), self.fit)
        return 2 * (fit.log_likelihood - self.fit.log_likelihood)

    def _ratio_along(self, direction: np.ndarray, score: float) -> float:
        """The likelihood ratio at the best step in one direction, which needs no fit."""

        def loss(step: float) -> float:
            return 2 * (self.fit.cumulant(step * direction) - step * score)

        return -optimize.minimize_scalar(loss, bounds=(0, 2), options={"xatol": 1e-3}).fun

    @cached_property
    def _membership(self) -> sparse.csr_array:
        assert self.groups is not None
        rows = np.arange(len(self.groups))
        return sparse.csr_array((np.ones(len(rows)), (self.groups, rows)))

    @cached_property
    def _share_of_free_groups(self) -> float:
        """Columns of the design that vary between groups each use one up."""
        sums, sizes = self._membership @ self.design, self._membership.sum(axis=1)
        used = np.trace(solver(self.design.T @ self.design)(sums.T @ (sums / sizes[:, None])))
        return max(1 - used / len(sizes), 1e-9)

    @cached_property
    def _intraclass_correlation(self) -> float:
        residuals, sizes = self.fit.residuals, self._membership.sum(axis=1)
        squares = max((residuals**2).sum(), 1e-300)
        products = ((self._membership @ residuals) ** 2).sum() - squares
        return float(np.clip(products / max(sizes @ (sizes - 1), 1) * sizes.sum() / squares, 0, 1))

    @cached_property
    def _shared_membership(self) -> sparse.csr_array:
        """Of the groups of more than one row, which in a genome study are few."""
        return self._membership[np.flatnonzero(self._membership.sum(axis=1) > 1)]

    def design_effects(self, contrasts: np.ndarray) -> np.ndarray:
        """How much the groups inflate each column's variance, if their rows are equally alike."""
        if self.groups is None:
            return np.ones(contrasts.shape[1])
        shared, squares = self._shared_membership, np.einsum("ij,ij->j", contrasts, contrasts)
        within = contrasts[shared.indices]
        products = ((shared @ contrasts) ** 2).sum(axis=0) - np.einsum("ij,ij->j", within, within)
        excess = self._intraclass_correlation * products / np.maximum(squares, 1e-300)
        return np.maximum(1 + excess, 1e-3)
