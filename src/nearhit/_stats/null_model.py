"""Rao's score test of some columns against a fitted model, with guards for its far tail."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize

from nearhit._stats.cox import Cox
from nearhit._stats.dependence import Dependence, Whitening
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


class _Whitened(NamedTuple):
    """A linear model of the filtered residuals, which serves every family."""

    whitening: Whitening
    null: "NullModel"


class _Score(NamedTuple):
    """Of contrasts that are uncorrelated with each other and with the design.

    own, theirs   outputs × columns × contrasts: their coefficients, and those of the design
    direction     rows × outputs: the step toward the fit that has them
    """

    values: np.ndarray
    own: np.ndarray
    theirs: np.ndarray
    direction: np.ndarray


class NullModel:
    """A model that is fitted once, and against which any further columns are tested.

    The statistic is the least of the score, of the likelihood ratio, and of the sandwich score if
    rows depend on each other or the family does not give the variance. Each alone is too bold for
    some data.
    """

    def __init__(
        self, family: Family, design: np.ndarray, dependence: Dependence, start: Fit | None = None
    ) -> None:
        self.family, self.design, self.dependence = family, design, dependence
        self.fit = family.fit(design, start)
        self.variance = dependence.variance(self.fit.residuals, design)
        self._solve = solver(self.fit.information(design, design))
        self._parent: NullModel | None = None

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

    def with_terms(self, *columns: np.ndarray, are_minor: bool = False) -> "NullModel":
        """The model with further columns. Minor ones hardly change how the residuals depend."""
        if not any(each.shape[1] for each in columns):
            return self
        null = NullModel(self.family, np.hstack([self.design, *columns]), self.dependence, self.fit)
        null._parent = self if are_minor else None
        return null

    def test(
        self,
        columns: np.ndarray,
        unranked: np.ndarray | None = None,
        *,
        least: float = -np.inf,
        f_tail: bool = False,
    ) -> Test:
        """Where the rows allow whitened tests too, the best of them pays for all.

        Ranks blur the changes from row to row, so those take any `unranked` columns. Evidence
        below `least` may be overstated, up to that. `f_tail` gives least squares on independent
        rows the F test's tail, which in few rows is far shorter than the chi-square's.
        """
        test = self._test(columns, least, f_tail)
        if not self.is_whitened or not columns.shape[1]:
            return test
        columns = columns if unranked is None else unranked
        tests = [test, *(null._test(each.apply(columns), least) for each, null in self._whitened)]
        best = max(each.evidence for each in tests)
        return Test(np.maximum(best - np.log(len(tests)), 0), test.share)

    @property
    def is_whitened(self) -> bool:
        return self.dependence.can_be_whitened

    @cached_property
    def _whitened(self) -> list[_Whitened]:
        """With minor terms, the parent's filters stay, and what they made of its design."""
        residuals, design = self.fit.residuals, self.design
        if isinstance(self.family, Linear) and self.family.unranked is not None:
            unranked = self.family.unranked
            residuals = unranked - design @ self._solve(design.T @ unranked)
        if self._parent is None:
            known = [
                (each, np.ones((len(design), 1))) for each in self.dependence.whitenings(residuals)
            ]
        else:
            known = [(each, null.design) for each, null in self._parent._whitened]
            design = design[:, self._parent.design.shape[1] :]
        found = []
        for whitening, before in known:
            values = whitening.apply(residuals)
            values /= np.maximum(values.std(axis=0), 1e-9)
            filtered = np.hstack([before, whitening.apply(design)])
            found.append(
                _Whitened(whitening, NullModel(Linear(values), filtered, whitening.dependence))
            )
        return found

    def _test(self, columns: np.ndarray, least: float, f_tail: bool = False) -> Test:
        if (found := self._score(columns)) is None:
            return Test(np.zeros(()), np.zeros(()))
        score, df, residuals = found.values @ found.values, len(found.values), self.fit.residuals
        share = share_explained(score, df, residuals.size)
        are_independent = self.dependence.are_rows_independent
        if are_independent and (bound := chi2_evidence(score, df)) < least:
            return Test(bound, share)
        statistic = self._guarded(columns, found)
        is_sparse = isinstance(self.family, Cox) and df > _FEW_FOR_COX
        if are_independent and self.family.knows_variance and not is_sparse:
            return Test(chi2_evidence(statistic, df), share)

        effect = self.variance.design_effect(found.direction, columns)
        terms = self._terms(columns, found, is_sparse or self.variance.takes_null_residuals)
        sandwich = found.values @ solver(self.variance.of_scores(terms, effect))(found.values)
        n_free = (residuals**2).sum()
        if f_tail and are_independent and isinstance(self.family, Linear) and n_free > df + 0.5:
            least_share = min(statistic / n_free, sandwich / (sandwich + n_free - df))
            return Test(beta_evidence(least_share, df, n_free), share_explained(score, df, n_free))
        evidence = chi2_evidence(statistic / effect, df)
        if self.variance.has_effective_rows:
            n_free = (len(residuals) - self.design.shape[1]) * residuals.shape[1]
            evidence = beta_evidence(statistic / n_free, df, max(n_free / effect - 1, df + 1e-3))
        return Test(np.minimum(evidence, chi2_evidence(sandwich, df)), share)

    def _score(self, columns: np.ndarray) -> _Score | None:
        residuals, n_outputs = self.fit.residuals, self.fit.residuals.shape[1]
        if not columns.shape[1]:
            return None
        shared = self.fit.information(self.design, columns)
        slopes = self._solve(shared)
        variances, axes = np.linalg.eigh(self.fit.information(columns, columns) - shared.T @ slopes)
        is_kept = variances > _LEAST_INFORMATION
        if not (df := int(is_kept.sum())):
            return None
        own = axes[:, is_kept] / np.sqrt(variances[is_kept])
        own, theirs = own.reshape(n_outputs, -1, df), (slopes @ own).reshape(n_outputs, -1, df)
        scores = np.tensordot(residuals.T @ columns, own)
        scores -= np.tensordot(residuals.T @ self.design, theirs)
        direction = columns @ (own @ scores).T - self.design @ (theirs @ scores).T
        return _Score(scores, own, theirs, self.fit.centred(direction))

    def _guarded(self, columns: np.ndarray, found: _Score) -> float:
        """The lesser of the score statistic and the likelihood ratio."""
        statistic = score = found.values @ found.values
        df, knows_variance = len(found.values), self.family.knows_variance
        if knows_variance and self.dependence.are_rows_independent and is_beyond_doubt(score, df):
            statistic = self._likelihood_ratio(columns)
        elif score > df and self._cumulant(found.direction, score)(1) > score / 2:
            if knows_variance and df > 1 and score > df + _WORTH_A_FIT and not self.is_whitened:
                statistic = min(score, self._likelihood_ratio(columns))
            else:
                statistic = min(score, self._ratio_along(found.direction, score))
        if knows_variance:  # both statistics run high where coefficients are many
            n_columns = self.design.shape[1] - 2 + df / len(found.own)
            statistic /= 1 + n_columns / self.effective_rows
        return statistic

    def _terms(self, columns: np.ndarray, found: _Score, are_of_null: bool) -> np.ndarray:
        """Rows × contrasts: what each row adds to each score."""
        terms = np.zeros((len(columns), len(found.values)))
        for k, errors in enumerate(self.fit.residuals.T):
            contrasts = self.fit.centred(columns @ found.own[k] - self.design @ found.theirs[k])
            if not are_of_null:
                # What the other rows fit is no error, but what a row fits of itself is.
                leverages = np.einsum("ij,ij->i", contrasts, contrasts)
                fitted = self.fit.weights[:, k] * (
                    found.direction - leverages[:, None] * self.fit.residuals
                )
                errors = errors - fitted.sum(axis=1)
            terms += errors[:, None] * contrasts
        return terms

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
