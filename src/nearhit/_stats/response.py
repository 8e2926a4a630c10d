"""The target, the covariates and the dependence: what every feature is tested against."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from scipy import stats

from nearhit._data.genotypes import Packed
from nearhit._data.levels import Columns, indicators, look_up, renumbered
from nearhit._data.outliers import clip_outliers
from nearhit._data.ranks import normal_scores
from nearhit._data.table import Table
from nearhit._stats.anova import Anova
from nearhit._stats.coded import Block, Coded
from nearhit._stats.covariates import covariate_basis, hazard_strata
from nearhit._stats.cox import Cox
from nearhit._stats.curves import left_by
from nearhit._stats.dependence import Dependence
from nearhit._stats.evidence import Test
from nearhit._stats.families import Family, Linear, Logistic, QuasiPoisson, standardized
from nearhit._stats.null_model import NullModel
from nearhit._stats.outcome import Outcome
from nearhit._stats.tables import ClassCounts, ResidualSums, Tabulator
from nearhit._utils.messages import Message, Option

MOST_CLASSES = 16
_MOST_SCREENED, _MOST_SUSPECTS = 2000, 30
_LEAST_LEFT_OF_CLASSES = 0.02  # of the variance, after the covariates
_LEAST_LEFT_OF_NUMBERS = 1e-6


@dataclass(frozen=True)
class Response:
    """`null` has the covariates alone.

    scales   other models of the target, in which effects may add though they don't in the null
    labels   for classes, of which the rarest may be pooled
    """

    outcome: Outcome
    null: NullModel
    scales: tuple[Family, ...]
    labels: np.ndarray | None

    @classmethod
    def of(
        cls, outcome: Outcome, covariates: Table | None, dependence: Dependence, columns: Columns
    ) -> "Response":
        values, labels, target = outcome.target.values, None, outcome.target
        basis, is_genome = np.ones((len(values), 1)), isinstance(columns.table.storage, Packed)
        if covariates is not None and target.classes is None:
            _refuse_the_target_itself(covariates, values)

        def basis_for(targets: np.ndarray) -> np.ndarray:
            if covariates is None:
                return basis
            suspects = partial(_suspects, columns, targets)
            return covariate_basis(covariates, is_genome, targets, suspects)

        family: Family
        scales: tuple[Family, ...] = ()
        if outcome.events is not None:
            family = Cox(values, outcome.events)
            if covariates is not None:
                basis = basis_for(family.fit(basis).residuals)
                family = family.stratified(
                    basis, hazard_strata(covariates, is_genome, outcome.events.sum())
                )
        elif target.classes is not None:
            family = Logistic(labels := _pooled(values))
            basis, scales = basis_for(family.values), (Linear(family.values),)
        else:
            own, ranked = ((v - v.mean()) / v.std() for v in (values, normal_scores(values)))
            basis = basis_for(np.column_stack([own, ranked]))
            family = Linear(
                _scores_to_test(own, ranked, basis)[:, None], clip_outliers(own)[:, None]
            )
            scales = (Linear(own[:, None]),)
            if target.low >= 0:
                scales += (QuasiPoisson(target.low / target.span + values),)
        null = NullModel(family, basis, dependence)
        if isinstance(family, Logistic) and covariates is not None:
            left = (null.fit.residuals**2).mean(axis=0).sum() / family.values.var(axis=0).sum()
            _require_variance(left, _LEAST_LEFT_OF_CLASSES)
        return cls(outcome, null, scales, labels)

    def under(self, dependence: Dependence) -> "Response":
        null = self.null
        return replace(self, null=NullModel(null.family, null.design, dependence, null.fit))

    @cached_property
    def null_for_terms(self) -> NullModel:
        """The null that features are added to. They would hide a season, yet leave some of it."""
        dependence = self.null.dependence.with_season_of(self.null.fit.residuals)
        return self.null if dependence is self.null.dependence else self.under(dependence).null

    @property
    def is_exchangeable(self) -> bool:
        """Whether rows are exchangeable, so that a table is the test, and no mere screen."""
        is_unadjusted = self.null.design.shape[1] == 1 and self.outcome.events is None
        return is_unadjusted and self.null.dependence.are_rows_independent

    @cached_property
    def anova(self) -> Anova | None:
        """The test of trends, if the classes are many and small."""
        labels, basis = self.outcome.target.values, self.null.design
        is_apt = self.labels is not None and self.null.dependence.are_rows_independent
        return Anova(labels, basis) if is_apt and Anova.suits(labels, basis) else None

    @cached_property
    def tabulator(self) -> Tabulator:
        return self.tabulator_for(self.null)

    def tabulator_for(self, null: NullModel) -> Tabulator:
        n_rows, n_columns = null.columns.shape
        residuals = standardized(null.fit.residuals, n_rows - n_columns)
        if self.labels is not None and n_columns == 1:
            return ClassCounts(residuals, self.labels)
        return ResidualSums(residuals)

    def least_effect(self, *bins: np.ndarray) -> float:
        """In a series, some features' own design effect, which still holds beside other features.

        Those hide a shared season in the residuals, but measure it only roughly.
        """
        null, known = self.null, self._design_effects
        if not null.variance.has_effective_rows:
            return 0.0
        for each in bins:
            if each.tobytes() not in known:
                own = left_by(null.design, indicators(each))
                known[each.tobytes()] = null.variance.design_effects(own) if own.size else own[0]
        effects = np.concatenate([known[each.tobytes()] for each in bins])
        return float(effects.mean()) if len(effects) else 0.0

    @cached_property
    def _design_effects(self) -> dict[bytes, np.ndarray]:
        return {}

    def within(self, strata: np.ndarray) -> Callable[[np.ndarray, float], Test]:
        """Tests whether a feature's bins differ within the strata that other features make.

        Evidence below the test's second argument may be overstated, up to that.
        """
        strata = renumbered(strata)
        n_strata, basis = int(strata.max()) + 1, self.null.design
        null = cache(lambda: self.null_for_terms.with_terms(Coded.indicators(strata)))

        def test(bins: np.ndarray, least: float) -> Test:
            if self.is_exchangeable:
                width = int(bins.max()) + 1
                tables = self.tabulator.tabulate((strata * width + bins)[None], n_strata * width)
                return self.tabulator.test(tables.reshape(-1, n_strata, width))
            own = Coded.indicators(bins)
            if n_strata * own.shape[1] > self.null.most_columns:
                return Test(np.zeros(()), np.zeros(()))
            floor = partial(self.least_effect, bins)
            found = null().test(_by_stratum(own, strata, basis), least=least, least_effect=floor)
            return found.with_share(least)

        return test


def _by_stratum(own: Coded, strata: np.ndarray, basis: np.ndarray) -> Block:
    """For each stratum, what the covariates leave of some columns there.

    Or a feature that follows a covariate would stand in for it within each stratum.
    """
    n_strata, n_levels = int(strata.max()) + 1, len(own.by_level)
    if basis.shape[1] == 1:
        left = own.by_level - np.bincount(own.codes) @ own.by_level / len(basis)
        by_cell = np.eye(n_strata)[:, None, :, None] * left[:, None]
        return Coded(by_cell.reshape(n_strata * n_levels, -1), strata * n_levels + own.codes)
    cells = np.zeros((len(basis), n_strata, own.shape[1]))
    cells[np.arange(len(basis)), strata] = left_by(basis, own[:])
    return cells.reshape(len(basis), -1)


def _suspects(columns: Columns, targets: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The trends of the features that most seem to add to a basis, as rows × features."""
    residuals = left_by(basis, targets)

    def trends(places: np.ndarray) -> np.ndarray:
        levels = columns[places]
        return look_up(levels.trend_of_level, levels.codes).T

    places = np.arange(0, len(columns), 1 + len(columns) // _MOST_SCREENED)
    if len(places) > _MOST_SUSPECTS:
        parts = (left_by(basis, trends(block)) for block in columns.blocks(places))
        fits = [((residuals.T @ own) ** 2).sum(0) / ((own**2).sum(0) + 1e-6) for own in parts]
        places = places[np.argsort(-np.concatenate(fits).round(6), kind="stable")[:_MOST_SUSPECTS]]
    return trends(places) if len(places) else basis[:, :0]


def _pooled(labels: np.ndarray) -> np.ndarray:
    counts = np.bincount(labels)
    if len(counts) <= MOST_CLASSES:
        return labels
    return np.maximum(MOST_CLASSES - 1 - np.argsort(-counts, kind="stable").argsort(), 0)[labels]


def _scores_to_test(values: np.ndarray, scores: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Normal scores of the target, or of its residuals if the covariates fit its own scale best."""
    if basis.shape[1] == 1:
        return scores
    own, ranked = left_by(basis, values), left_by(basis, scores)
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
