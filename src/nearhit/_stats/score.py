"""Rao's score test of some columns against a fitted model, with guards for its far tail."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from nearhit._stats.cox import Cox
from nearhit._stats.dependence import Dependence, Variance
from nearhit._stats.design import Design
from nearhit._stats.evidence import beta_evidence, chi2_evidence, is_beyond_doubt, share_explained
from nearhit._stats.families import Cumulant, Family, Fit, Linear
from nearhit._stats.solver import Solver

_LEAST_INFORMATION = 1e-3  # a row of a balanced class has 0.25
_MOST_CELLS_REFITTED = 2**25
_WORTH_A_FIT = 10
_UNFINISHED = 0.01  # on the scale of a chi-square
_FEW_FOR_COX = 4  # with more columns, single long times carry the score


class Null(Protocol):
    family: Family
    fit: Fit
    columns: Design
    dependence: Dependence
    variance: Variance

    @property
    def effective_rows(self) -> float: ...


class Score:
    """Of contrasts that are uncorrelated with each other and with the null's design.

    `design` has the tested columns beside the null's, and `information` is all of its own at the
    null's fit. `solve` is for the null's part of that.

    The statistic is the least of the score, of the likelihood ratio, and of the sandwich score if
    rows depend on each other or the family does not give the variance. Each alone is too bold for
    some data.
    """

    def __init__(
        self,
        null: Null,
        design: Design,
        information: np.ndarray,
        solve: Solver,
    ) -> None:
        self._null, self._columns = null, design.added
        self._design, self._information = design, information
        count, known = null.fit.n_coupled, null.columns.shape[1]
        blocks = information.reshape((count, design.shape[1]) * 2)[..., known:]
        shared = blocks[:, :known].reshape(count * known, -1)
        slopes = solve(shared)
        own = _standardizing(blocks[:, known:].reshape(shared.shape[1], -1) - shared.T @ slopes)
        # Coupled outputs × the design's columns × contrasts.
        self._contrasts = np.empty((count, design.shape[1], own.shape[1]))
        self._contrasts[:, :known] = -(slopes @ own).reshape(count, known, own.shape[1])
        self._contrasts[:, known:] = own.reshape(count, design.shape[1] - known, own.shape[1])
        self._flat = self._contrasts.reshape(count * design.shape[1], own.shape[1])
        scores = null.fit.residuals.T @ design
        self._values = scores.reshape(-1, len(self._flat)) @ self._flat
        self._left_to_fit, self._solve = scores[:, :known].ravel(), solve
        self._statistic, self._df = np.vdot(self._values, self._values), self._values.size

    def share(self, f_tail: bool) -> np.ndarray:
        residuals = self._null.fit.residuals
        total = (residuals**2).sum() if f_tail and self._has_f_tail else residuals.size
        return share_explained(self._statistic, self._df, total)

    @property
    def _has_f_tail(self) -> bool:
        null = self._null
        is_plain = null.dependence.are_rows_independent and isinstance(null.family, Linear)
        return is_plain and (null.fit.residuals**2).sum() > self._df + 0.5

    @property
    def _is_beyond_doubt(self) -> bool:
        is_plain = self._null.family.knows_variance and self._null.dependence.are_rows_independent
        return is_plain and bool(is_beyond_doubt(self._statistic, self._df))

    def bounds(
        self, f_tail: bool = False, least_effect: Callable[[], float] = float
    ) -> Iterator[float]:
        """On the evidence, from the cheapest on. The last is the evidence itself."""
        null, variance, score, df = self._null, self._null.variance, self._statistic, self._df
        if not df:
            yield 0.0
            return
        bound = self._tail(score, variance.least_design_effect)
        if not (f_tail and (self._has_f_tail or self._is_beyond_doubt)):
            yield bound
        if variance.largest_statistic < score:
            yield (bound := min(bound, float(chi2_evidence(variance.largest_statistic, df))))
        slopes = (self._values @ self._flat.T).reshape(null.fit.residuals.shape[1], -1)
        direction = null.fit.centred(self._design @ slopes.T)
        is_sparse = isinstance(null.family, Cox) and df > _FEW_FOR_COX
        are_independent = null.dependence.are_rows_independent
        if are_independent and null.family.knows_variance and not is_sparse:
            yield float(chi2_evidence(self._guarded(direction), df))
            return

        if (floor := least_effect()) > 1:
            yield (bound := min(bound, self._tail(score, floor)))
        effect = max(variance.design_effect(direction, self._columns), floor)
        if not are_independent:
            yield (bound := min(bound, self._tail(score, effect)))
        terms = self._terms(direction, is_sparse or variance.takes_null_residuals)
        values = self._values.ravel()
        sandwich = values @ Solver(variance.of_scores(terms, effect))(values)
        del terms
        if f_tail and self._has_f_tail:
            n_free = (null.fit.residuals**2).sum()
            share = min(self._guarded(direction) / n_free, sandwich / (sandwich + n_free - df))
            yield float(beta_evidence(share, df, n_free))
            return
        yield min(bound, by_sandwich := float(chi2_evidence(sandwich, df)))
        yield min(self._tail(self._guarded(direction), effect), by_sandwich)

    def _tail(self, statistic: float, design_effect: float) -> float:
        null, df = self._null, self._df
        if not null.variance.has_effective_rows:
            return float(chi2_evidence(statistic / design_effect, df))
        n_free = (len(null.columns) - null.columns.shape[1]) * null.fit.residuals.shape[1]
        n_effective = max(n_free / design_effect - 1, df + 1e-3)
        return float(beta_evidence(statistic / n_free, df, n_effective))

    def _guarded(self, direction: np.ndarray) -> float:
        """The lesser of the score statistic and the likelihood ratio."""
        null, df, knows_variance = self._null, self._df, self._null.family.knows_variance
        statistic = score = self._statistic
        if self._is_beyond_doubt:
            statistic = self._likelihood_ratio(direction)
        elif score > df and (cumulant := self._cumulant(direction))(1) > score / 2:
            is_worth_a_fit = df > 1 and score > df + _WORTH_A_FIT
            if knows_variance and is_worth_a_fit and not null.dependence.can_be_whitened:
                statistic = min(score, self._likelihood_ratio(direction))
            else:
                statistic = min(score, _best_ratio(cumulant, score))
        if knows_variance:  # both statistics run high where coefficients are many
            n_columns = null.columns.shape[1] - 2 + df / null.fit.n_coupled
            statistic /= 1 + n_columns / null.effective_rows
        return statistic

    def _terms(self, direction: np.ndarray, are_of_null: bool) -> np.ndarray:
        """Rows × contrasts: what each row adds to each score."""
        fit = self._null.fit
        for k, slopes in enumerate(self._contrasts):
            contrasts = fit.centred(self._design @ slopes)
            errors = fit.residuals[:, k :: fit.n_coupled]
            if not are_of_null:
                # What the other rows fit is no error, but what a row fits of itself is.
                leverages = np.einsum("ij,ij->i", contrasts, contrasts)
                fitted = direction - leverages[:, None] * fit.residuals
                errors = errors - np.einsum(
                    "ikm,im->ik", fit.weights[:, k :: fit.n_coupled], fitted
                )
            if errors.shape[1] == 1:
                contrasts *= errors
            else:
                contrasts = (errors[:, :, None] * contrasts[:, None]).reshape(len(errors), -1)
            if k == 0:
                terms = contrasts
            else:
                terms += contrasts
        return terms

    def _likelihood_ratio(self, direction: np.ndarray) -> float:
        null, design = self._null, self._design
        # Where classes all but separate, a fit never ends, and a longer one would always gain.
        is_unfinished = self._left_to_fit @ self._solve(self._left_to_fit) > _UNFINISHED
        if is_unfinished or design.shape[0] * design.shape[1] > _MOST_CELLS_REFITTED:
            return _best_ratio(self._cumulant(direction), self._statistic)
        fit = null.family.fit(design, null.fit, self._information)
        return 2 * (fit.log_likelihood - null.fit.log_likelihood)

    def _cumulant(self, direction: np.ndarray) -> Cumulant:
        """That of the score, by the step in a direction, scaled to the score's own variance."""
        fit = self._null.fit
        scale = self._statistic / np.einsum("ik,ikm,im->", direction, fit.weights, direction)
        along = fit.cumulant_along(direction)
        return lambda step: scale * along(step)


def _standardizing(covariance: np.ndarray) -> np.ndarray:
    """Combinations that are uncorrelated and of variance 1, but for those that tell nothing."""
    root, failed = lapack.dpotrf(covariance, lower=True)
    if not failed:
        inverse = lapack.dtrtri(root, lower=True)[0].T
        if np.vdot(inverse, inverse) < 1 / _LEAST_INFORMATION:  # then no eigenvalue is less
            return inverse
    variances, axes = np.linalg.eigh(covariance)
    is_kept = variances > _LEAST_INFORMATION
    return axes[:, is_kept] / np.sqrt(variances[is_kept])


def _best_ratio(cumulant: Cumulant, score: float) -> float:
    """The likelihood ratio at the best step in one direction, which needs no fit."""

    def loss(step: float) -> float:
        return 2 * (cumulant(step) - step * score)

    return -optimize.minimize_scalar(loss, bounds=(0, 2), options={"xatol": 1e-3}).fun
