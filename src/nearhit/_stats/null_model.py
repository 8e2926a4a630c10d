"""Rao's score test of some columns against a fitted model, with guards for its far tail."""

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
from nearhit._stats.families import Cumulant, Family, Fit, Linear, Logistic, Solver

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

    own, theirs   coupled outputs × columns × contrasts: their coefficients, and those of the design
    direction     rows × outputs: the step toward the fit that has them
    blocks        the information between the design and the columns, and that of the columns
    """

    values: np.ndarray
    own: np.ndarray
    theirs: np.ndarray
    direction: np.ndarray
    blocks: tuple[np.ndarray, np.ndarray]


class NullModel:
    """A model that is fitted once, and against which any further columns are tested.

    The statistic is the least of the score, of the likelihood ratio, and of the sandwich score if
    rows depend on each other or the family does not give the variance. Each alone is too bold for
    some data.
    """

    def __init__(
        self,
        family: Family,
        design: np.ndarray,
        dependence: Dependence,
        start: Fit | None = None,
        information: np.ndarray | None = None,
    ) -> None:
        self.family, self.design, self.dependence = family, design, dependence
        if information is None and isinstance(family, Linear):
            information = design.T @ design
        self.fit = family.fit(design, start, information)
        if information is None or not isinstance(family, Linear):  # the fit has moved the weights
            information = self.fit.information(design, design)
        self.variance = dependence.variance(self.fit.residuals, design)
        self._information, self._solve = information, Solver(information)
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
        null = self._with(self.family, *columns)
        null._parent = self if are_minor else None
        return null

    def _with(self, family: Family, *columns: np.ndarray) -> "NullModel":
        design = np.hstack([self.design, *columns])
        information = self._joined(*self._blocks(design[:, self.design.shape[1] :]))
        return NullModel(family, design, self.dependence, self.fit, information)

    def _blocks(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.fit.information(self.design, columns), self.fit.information(columns, columns)

    def _joined(self, shared: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The information of the design and further columns, from its blocks."""
        count, width = self.fit.n_coupled, self.design.shape[1]
        joined = np.empty((count, width + len(own) // count) * 2)
        joined[:, :width, :, :width] = self._information.reshape(count, width, count, width)
        joined[:, :width, :, width:] = shared.reshape(count, width, count, -1)
        joined[:, width:, :, :width] = shared.T.reshape(count, -1, count, width)
        joined[:, width:, :, width:] = own.reshape(count, len(own) // count, count, -1)
        return joined.reshape(len(own) + len(shared), -1)

    def test(
        self,
        columns: np.ndarray,
        unranked: np.ndarray | None = None,
        *,
        least: float = -np.inf,
        f_tail: bool = False,
        least_effect: float = 0.0,
    ) -> Test:
        """Where the rows allow whitened tests too, the best of them pays for all.

        Ranks blur the changes from row to row, so those take any `unranked` columns. Evidence
        below `least` may be overstated, up to that. `f_tail` gives least squares on independent
        rows the F test's tail, which in few rows is far shorter than the chi-square's.
        `least_effect` is a floor on the design effect of the test that is not whitened.
        """
        if not self.is_whitened or not columns.shape[1]:
            return self._test(columns, least, f_tail, least_effect)
        cost = np.log(1 + len(self._whitened))
        best, share = self._test(columns, least + cost, f_tail, least_effect)
        for whitening, null in self._whitened:
            filtered = whitening.apply(columns if unranked is None else unranked)
            best = max(best, null._test(filtered, max(least + cost, float(best))).evidence)
        return Test(np.maximum(best - cost, 0), share)

    @property
    def is_whitened(self) -> bool:
        return self.dependence.can_be_whitened

    @cached_property
    def _whitened(self) -> list[_Whitened]:
        """With minor terms, the parent's filters stay, and what they made of its design."""
        residuals, design = self.fit.residuals, self.design
        if isinstance(self.family, Linear) and self.family.unranked is not None:
            residuals = Linear(self.family.unranked).fit(design, None, self._information).residuals

        def target(whitening: Whitening) -> Linear:
            values = whitening.apply(residuals)
            return Linear(values / np.maximum(values.std(axis=0), 1e-9))

        if self._parent is not None:
            minor = design[:, self._parent.design.shape[1] :]
            return [
                _Whitened(each, null._with(target(each), each.apply(minor)))
                for each, null in self._parent._whitened
            ]
        found = []
        for each in self.dependence.whitenings(residuals):
            filtered = np.hstack([np.ones((len(design), 1)), each.apply(design)])
            found.append(_Whitened(each, NullModel(target(each), filtered, each.dependence)))
        return found

    def _test(
        self, columns: np.ndarray, least: float, f_tail: bool = False, least_effect: float = 0.0
    ) -> Test:
        if (found := self._score(columns)) is None:
            return Test(np.zeros(()), np.zeros(()))
        score, df, residuals = found.values @ found.values, len(found.values), self.fit.residuals
        share = share_explained(score, df, residuals.size)
        are_independent = self.dependence.are_rows_independent
        if are_independent and (bound := chi2_evidence(score, df)) < least:
            return Test(bound, share)
        is_sparse = isinstance(self.family, Cox) and df > _FEW_FOR_COX
        if are_independent and self.family.knows_variance and not is_sparse:
            return Test(chi2_evidence(self._guarded(columns, found), df), share)

        effect = max(self.variance.design_effect(found.direction, columns), least_effect)
        if not are_independent and (bound := self._tail(score, df, effect)) < least:
            return Test(bound, share)
        terms = self._terms(columns, found, is_sparse or self.variance.takes_null_residuals)
        sandwich = found.values @ Solver(self.variance.of_scores(terms, effect))(found.values)
        if (by_sandwich := chi2_evidence(sandwich, df)) < least and not f_tail:
            return Test(by_sandwich, share)
        statistic, n_free = self._guarded(columns, found), (residuals**2).sum()
        if f_tail and are_independent and isinstance(self.family, Linear) and n_free > df + 0.5:
            least_share = min(statistic / n_free, sandwich / (sandwich + n_free - df))
            return Test(beta_evidence(least_share, df, n_free), share_explained(score, df, n_free))
        return Test(np.minimum(self._tail(statistic, df, effect), by_sandwich), share)

    def _tail(self, statistic: float, df: int, design_effect: float) -> np.ndarray:
        if not self.variance.has_effective_rows:
            return chi2_evidence(statistic / design_effect, df)
        n_free = (len(self.design) - self.design.shape[1]) * self.fit.residuals.shape[1]
        return beta_evidence(statistic / n_free, df, max(n_free / design_effect - 1, df + 1e-3))

    def _score(self, columns: np.ndarray) -> _Score | None:
        if not columns.shape[1]:
            return None
        shared, total = blocks = self._blocks(columns)
        slopes = self._solve(shared)
        variances, axes = np.linalg.eigh(total - shared.T @ slopes)
        is_kept = variances > _LEAST_INFORMATION
        if not (count := int(is_kept.sum())):
            return None
        own = axes[:, is_kept] / np.sqrt(variances[is_kept])
        theirs, residuals = slopes @ own, self.fit.residuals.T
        scores = (residuals @ columns).reshape(-1, len(own)) @ own
        scores -= (residuals @ self.design).reshape(-1, len(theirs)) @ theirs
        direction = columns @ (scores @ own.T).reshape(len(residuals), -1).T
        direction -= self.design @ (scores @ theirs.T).reshape(len(residuals), -1).T
        own, theirs = (each.reshape(self.fit.n_coupled, -1, count) for each in (own, theirs))
        return _Score(scores.ravel(), own, theirs, self.fit.centred(direction), blocks)

    def _guarded(self, columns: np.ndarray, found: _Score) -> float:
        """The lesser of the score statistic and the likelihood ratio."""
        statistic = score = found.values @ found.values
        df, knows_variance = len(found.values), self.family.knows_variance
        if knows_variance and self.dependence.are_rows_independent and is_beyond_doubt(score, df):
            statistic = self._likelihood_ratio(columns, found)
        elif score > df and (cumulant := self._cumulant(found.direction, score))(1) > score / 2:
            if knows_variance and df > 1 and score > df + _WORTH_A_FIT and not self.is_whitened:
                statistic = min(score, self._likelihood_ratio(columns, found))
            else:
                statistic = min(score, _best_ratio(cumulant, score))
        if knows_variance:  # both statistics run high where coefficients are many
            n_columns = self.design.shape[1] - 2 + df / len(found.own)
            statistic /= 1 + n_columns / self.effective_rows
        return statistic

    def _terms(self, columns: np.ndarray, found: _Score, are_of_null: bool) -> np.ndarray:
        """Rows × contrasts: what each row adds to each score."""
        residuals, n_coupled = self.fit.residuals, len(found.own)
        terms = np.zeros((len(columns), residuals.shape[1] // n_coupled, found.own.shape[2]))
        for k in range(n_coupled):
            contrasts = columns @ found.own[k]
            contrasts -= self.design @ found.theirs[k]
            contrasts, errors = self.fit.centred(contrasts), residuals[:, k::n_coupled]
            if not are_of_null:
                # What the other rows fit is no error, but what a row fits of itself is.
                leverages = np.einsum("ij,ij->i", contrasts, contrasts)
                fitted = found.direction - leverages[:, None] * residuals
                errors = errors - np.einsum("ikm,im->ik", self.fit.weights[:, k::n_coupled], fitted)
            terms += errors[:, :, None] * contrasts[:, None]
        return terms.reshape(len(terms), -1)

    def _likelihood_ratio(self, columns: np.ndarray, found: _Score) -> float:
        if self.design.size + columns.size > _MOST_CELLS:  # a refit would copy them all
            score = found.values @ found.values
            return _best_ratio(self._cumulant(found.direction, score), score)
        design = np.hstack([self.design, columns])
        fit = self.family.fit(design, self.fit, self._joined(*found.blocks))
        return 2 * (fit.log_likelihood - self.fit.log_likelihood)

    def _cumulant(self, direction: np.ndarray, score: float) -> Cumulant:
        """That of the score, by the step in a direction, scaled to the score's own variance."""
        scale = score / np.einsum("ik,ikm,im->", direction, self.fit.weights, direction)
        along = self.fit.cumulant_along(direction)
        return lambda step: scale * along(step)


def _best_ratio(cumulant: Cumulant, score: float) -> float:
    """The likelihood ratio at the best step in one direction, which needs no fit."""

    def loss(step: float) -> float:
        return 2 * (cumulant(step) - step * score)

    return -optimize.minimize_scalar(loss, bounds=(0, 2), options={"xatol": 1e-3}).fun
