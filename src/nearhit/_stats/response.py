"""The target, the covariates and the dependence: what every feature is tested against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from nearhit._data.levels import indicators
from nearhit._data.ranks import normal_scores
from nearhit._data.table import Table
from nearhit._stats.covariates import covariate_basis
from nearhit._stats.dependence import Dependence
from nearhit._stats.evidence import Test
from nearhit._stats.families import Cox, Family, Linear, Logistic, standardized
from nearhit._stats.null_model import NullModel
from nearhit._stats.outcome import Outcome
from nearhit._stats.tables import ClassCounts, ResidualSums, Tabulator
from nearhit._utils.messages import Message, Option

MOST_CLASSES = 16
_LEAST_LEFT_OF_CLASSES = 0.02  # of the variance, after the covariates
_LEAST_LEFT_OF_NUMBERS = 1e-6


@dataclass(frozen=True)
class Response:
    """`null` has the covariates alone.

    own_scale   the target as it is, on which effects may add although they don't in the null's
    labels      for classes, of which the rarest may be pooled
    """

    outcome: Outcome
    null: NullModel
    own_scale: Family | None
    labels: np.ndarray | None

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        covariates: Table | None,
        dependence: Dependence,
        is_genome: bool = False,
    ) -> "Response":
        values, labels = outcome.target.values, None
        basis = (
            np.ones((len(values), 1))
            if covariates is None
            else covariate_basis(covariates, is_genome)
        )
        if covariates is not None and outcome.target.classes is None:
            _refuse_the_target_itself(covariates, values)
        family: Family
        if outcome.events is not None:
            family, own_scale = Cox(values, outcome.events), None
        elif outcome.target.classes is not None:
            labels = _pooled(values)
            family = Logistic(labels)
            own_scale = Linear(family.values)
        else:
            own_scale = Linear(((values - values.mean()) / values.std())[:, None])
            family = Linear(_scores_to_test(own_scale.values[:, 0], basis)[:, None])
        null = NullModel(family, basis, dependence)
        if isinstance(family, Logistic) and covariates is not None:
            left = (null.fit.residuals**2).mean(axis=0).sum() / family.values.var(axis=0).sum()
            _require_variance(left, _LEAST_LEFT_OF_CLASSES)
        return cls(outcome, null, own_scale, labels)

    @property
    def is_exchangeable(self) -> bool:
        """Whether rows are exchangeable, so that a table is the test, and no mere screen."""
        null = self.null
        is_unadjusted = null.design.shape[1] == 1 and self.outcome.events is None
        return is_unadjusted and null.dependence.are_rows_independent

    @cached_property
    def tabulator(self) -> Tabulator:
        return self.tabulator_for(self.null)

    def tabulator_for(self, null: NullModel) -> Tabulator:
        n_rows, n_columns = null.design.shape
        residuals = standardized(null.fit.residuals, n_rows - n_columns)
        if self.labels is not None and n_columns == 1:
            return ClassCounts(residuals, self.labels)
        return ResidualSums(residuals)

    def test_within(self, strata: np.ndarray, bins: np.ndarray) -> Test:
        """Whether a feature's bins differ within the strata that other features make."""
        strata = np.unique(strata, return_inverse=True)[1]
        n_strata, width = int(strata.max()) + 1, int(bins.max()) + 1
        if self.is_exchangeable:
            tables = self.tabulator.tabulate((strata * width + bins)[None], n_strata * width)
            return self.tabulator.test(tables.reshape(-1, n_strata, width))
        own, basis = indicators(bins), self.null.design
        if n_strata * own.shape[1] > self.null.most_columns:
            return Test(np.zeros(()), np.zeros(()))
        # Otherwise a feature that follows a covariate would stand in for it within each stratum.
        own -= basis @ (basis.T @ own) / len(basis)
        within = (strata[:, None] == np.arange(n_strata))[:, :, None] * own[:, None]
        return self.null.with_terms(indicators(strata)).test(within.reshape(len(basis), -1))


def _pooled(labels: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels)
    if len(counts) <= MOST_CLASSES:
        return labels
    return np.maximum(MOST_CLASSES - 1 - np.argsort(-counts, kind="stable").argsort(), 0)[labels]


def _scores_to_test(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Normal scores of the target, or of its residuals if the covariates fit its own scale best."""
    scores = normal_scores(values)
    scores = (scores - scores.mean()) / scores.std()
    if basis.shape[1] == 1:
        return scores
    own, ranked = (each - basis @ (basis.T @ each) / len(basis) for each in (values, scores))
    _require_variance(min(own.var(), ranked.var()), _LEAST_LEFT_OF_NUMBERS)
    # Ranks of residuals would break ties by the covariates, and by nothing else.
    has_ties = np.unique(values, return_counts=True)[1].max() > 0.1 * len(values)
    return scores if has_ties or ranked.var() < own.var() else normal_scores(own.round(9))


def _refuse_the_target_itself(covariates: Table, values: np.ndarray) -> None:
    """On another scale, which a spline would follow only nearly."""
    ranks = stats.rankdata(values)
    for covariate in covariates.numeric.tolist():
        own = stats.rankdata(covariates.column(covariate).values)
        if (own == ranks).all() or (own == len(ranks) + 1 - ranks).all():
            raise _determined()


def _require_variance(left: float, least: float) -> None:
    if left < least:
        raise _determined()


def _determined() -> ValueError:
    fault = " determine the target, so nothing is left for a feature to explain. Leave out "
    remedy = "the covariate that is the target, or is computed from it."
    return ValueError(Message("The columns in ", Option("covariates"), fault, remedy))
