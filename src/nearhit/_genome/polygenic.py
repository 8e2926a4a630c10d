"""A trait's mixed models: for variants without their own chromosome, and for pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from nearhit._data.genotypes import Genotypes
from nearhit._data.ranks import normal_scores
from nearhit._genome.calls import evenly, unit_columns
from nearhit._genome.effects import LARGEST_LOG_RATIO
from nearhit._genome.kinship import Kinship
from nearhit._search.study import Study
from nearhit._stats.clusters import Clusters
from nearhit._stats.covariance import Component, Covariance, Projection, times
from nearhit._stats.families import Family, Linear, Logistic
from nearhit._stats.mixed_model import MixedModel
from nearhit._stats.mixed_scores import MixedScores, TraitScores

_VARIANTS_OF_A_PROBE = 100
_VARIANTS_OF_PRODUCTS = 400
_MOST_OF_AN_AXIS = 0.04  # which is about the inflation that it can cause
_CLEAR_SCORE = 5.4  # a one-sided 1%, since a component that chance lets in only adds noise
_ALIKE = 0.97  # the correlation of two scales


@dataclass(frozen=True)
class _SameGroup:
    clusters: Clusters

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        return self.clusters.sums(columns)[self.clusters.groups]


@dataclass
class Polygenic:
    """`values` are a number in its own units, for effects.

    Without a matrix, the residuals are still exact. A column's variance is then taken as a multiple
    of what it is in unrelated people, beside the ancestry (GRAMMAR-gamma: Svishcheva, 2012).
    """

    X: Genotypes
    kinship: Kinship
    ancestry: np.ndarray
    family: Family
    covariates: np.ndarray
    groups: np.ndarray | None
    values: np.ndarray | None

    @cached_property
    def _of_groups(self) -> list[Component]:
        if (groups := self.groups) is None:
            return []
        if self.kinship.is_matrix:
            return [(groups[:, None] == groups).astype(self.kinship.dtype)]
        return [_SameGroup(Clusters(groups))]

    @cached_property
    def model(self) -> MixedModel:
        """With the kinship's squares where the trait follows them, as when litters share a nest."""
        additive = self._additive
        if not self._squares:
            return additive
        model = MixedModel(self.family, additive.design, self._components, additive)
        return model if model.score > _CLEAR_SCORE and model.variances[-1] else additive

    @property
    def _components(self) -> list[Component]:
        return [*self._additive.components, *self._squares]

    @cached_property
    def _additive(self) -> MixedModel:
        """The kinship alone can't hold a trait that differs much between populations.

        So an axis of ancestry is a covariate if it gives much of all variants' scores. The others
        would only cost power in families, but conjugate gradients converge sooner with them all.
        """
        components = [self.kinship.whole()] if self.kinship else []
        is_fixed = np.full(self.ancestry.shape[1], not self.kinship.is_matrix)
        while True:
            design = np.hstack([self.covariates, self.ancestry[:, is_fixed]])
            model = MixedModel(self.family, design, [*components, *self._of_groups])
            if is_fixed.all() or not (is_strong := self._are_strong(model) & ~is_fixed).any():
                return model
            is_fixed |= is_strong

    def _are_strong(self, model: MixedModel) -> np.ndarray:
        """For residuals r, the variants' squared scores add up to r'Kr."""
        residuals = model.scale * model.residuals
        product = times(model.components[0], residuals)
        along = (residuals @ self.ancestry) * (product @ self.ancestry) / len(residuals)
        return along > _MOST_OF_AN_AXIS * (residuals @ product)

    @cached_property
    def _targets(self) -> np.ndarray:
        return np.column_stack(
            [self.model.working, *([] if self.values is None else [self.values])]
        )

    def without(self, part: int) -> MixedScores:
        """For the variants of a part, with the kinship of the others."""
        model, targets, ancestry = self.model, self._targets, self.ancestry
        if not self.kinship.is_matrix:
            residuals, ratio = self._without_each
            return MixedScores(model, targets, residuals[:, part], _plain(model), ancestry, ratio)
        projection = model.projection
        if self.kinship and model.variances[1]:
            projection = model.projection_with([self.kinship.without(part), *model.components[1:]])
        return MixedScores(model, targets, projection @ targets, projection, ancestry)

    @cached_property
    def _without_each(self) -> tuple[np.ndarray, float]:
        """People × parts × targets; and the ratio of variances, from a sum of variants in each."""
        model, parts, rng = self.model, self.kinship.parts, np.random.default_rng(0)
        columns = np.empty((len(self.X), len(parts), self._targets.shape[1] + 1))
        columns[:, :, :-1] = self._targets[:, None]
        for part in range(len(parts)):
            own = evenly(np.flatnonzero(parts.of_variant == part), _VARIANTS_OF_A_PROBE)
            signs = rng.choice([-1.0, 1.0], len(own))
            columns[:, part, -1] = model.scale * (unit_columns(self.X, own) @ signs)
        left_out = np.arange(len(parts)).repeat(columns.shape[2])
        of_kinship = [self.kinship.operator(left_out)] if self.kinship else []
        projection = model.projection_with([*of_kinship, *self._of_groups])
        solved = (projection @ columns.reshape(len(columns), -1)).reshape(columns.shape)
        probes = columns[:, :, -1]
        ratio = (probes * solved[:, :, -1]).sum() / _plain(model).squares(probes).sum()
        return solved[:, :, :-1], float(ratio)

    def whole(self) -> MixedScores:
        """For the screen of pairs, whose own effects the kinship's squares would take up."""
        return self.scores(self._additive)

    def scores(self, model: MixedModel, ratio: float = 1.0) -> MixedScores:
        projection = model.projection if self.kinship.is_matrix else _plain(model)
        targets, residuals = model.working[:, None], model.residuals[:, None]
        return MixedScores(model, targets, residuals, projection, self.ancestry, ratio)

    @cached_property
    def _squares(self) -> list[Component]:
        return (
            [self._additive.components[0] ** 2] if self.kinship and self.kinship.is_matrix else []
        )

    def for_pairs(self, family: Family, main_effects: np.ndarray) -> MixedScores:
        """With the whole kinship, since a pair must add to all that its chromosomes add up to.

        Relatives share a pair's genotypes as they share a litter, by about the square of their
        kinship. So that is a further component.
        """
        components = self._components
        start = self.model if family is self.family else None
        model = MixedModel(family, np.hstack([self.model.design, main_effects]), components, start)
        is_exact = self.kinship.is_matrix or not components
        return self.scores(model, 1.0 if is_exact else self._ratio_of_products(model))

    def for_pairs_of(self, parts: tuple[int, int], whole: MixedScores) -> MixedScores:
        """The squares without the pairs of two parts, which would take up their own effects."""
        model = whole.model
        if not (self._squares and model.variances[-1]):
            return whole
        own = self.kinship.share(parts[0]) * self.kinship.share(parts[1]) * len(set(parts))
        projection = model.projection_with([*model.components[:-1], self._squares[0] - own])
        targets = model.working[:, None]
        return MixedScores(model, targets, projection @ targets, projection, self.ancestry)

    def _ratio_of_products(self, model: MixedModel) -> float:
        """How much the scores of many pairs vary, over what they would in unrelated people."""
        variants = self.kinship.parts.variants if self.kinship else np.arange(self.X.shape[1])
        columns = unit_columns(self.X, evenly(variants, _VARIANTS_OF_PRODUCTS), float)
        left, right = np.array_split(columns, 2, axis=1)
        scores = (left.T * (model.scale * model.residuals)) @ right
        variances = (left.T**2 * model.scale**2) @ right**2
        of_relatives = (scores**2).sum() / max(variances.sum(), 1e-300)
        probes = model.scale[:, None] * (left[:, : right.shape[1]] * right)[:, :8]
        of_model = model.projection.squares(probes).sum() / _plain(model).squares(probes).sum()
        return float(max(of_relatives if self.kinship else 0, of_model))


class Trait:
    """The models of a study's target: one, or one for each of more than two classes.

    The variants' statistics are divided by `inflation`.
    """

    inflation = 1.0

    def __init__(self, X: Genotypes, kinship: Kinship, study: Study) -> None:
        response, target = study.response, study.outcome.target
        self.kinship, self._values = kinship, None
        families = [response.null.family]
        if response.labels is not None and response.labels.max() > 1:
            classes = np.unique(response.labels)
            families = [Logistic((response.labels == each).astype(np.intp)) for each in classes]
        elif isinstance(families[0], Linear):
            self._values = target.low + target.span * target.values
        groups = None if study.dependence.are_rows_independent else study.dependence.units
        values = None if self._values is None else self._values - self._values.mean()
        design, self.ancestry = response.null.design, kinship.ancestry()
        self.models = [
            Polygenic(X, kinship, self.ancestry, each, design, groups, values) for each in families
        ]
        self.has_beta, first = len(families) == 1, self.models[0].model
        self.heritability = first.heritability if kinship and self.has_beta else np.nan

    def is_estimate(self, betas: np.ndarray) -> np.ndarray:
        limit = LARGEST_LOG_RATIO if self._values is None else np.inf
        return self.has_beta & (np.abs(betas) < limit)

    def without(self, part: int) -> TraitScores:
        return TraitScores([each.without(part) for each in self.models]).deflated(self.inflation)

    @cached_property
    def scales(self) -> dict[str, list[Family]]:
        """Effects that add on one don't on another. The first is that of the variants' tests."""
        own, values = [each.family for each in self.models], self._values
        if values is not None:
            others = {"raw": values} | ({"log": np.log(values)} if values.min() > 0 else {})
            return {"ranks": own} | {name: [_linear(each)] for name, each in others.items()}
        risks = [_linear(each.values[:, 0]) for each in own if isinstance(each, Logistic)]
        return {"log odds": own, "risk": risks} if risks else {"log hazard": own}

    @property
    def distinct_scales(self) -> list[str]:
        """The first, and for a skewed number those that could show a pair that its ranks hide."""
        (first, *others), values = self.scales, self._values
        if values is None:
            return [first]
        ranks = normal_scores(values)
        own = {name: cast(Linear, self.scales[name][0]).values[:, 0] for name in others}
        return [first, *(name for name in own if np.corrcoef(ranks, own[name])[0, 1] < _ALIKE)]

    def residuals(self, main_effects: np.ndarray) -> np.ndarray:
        """Rows × outputs, for the screen of pairs."""
        return TraitScores([each.whole() for each in self.models]).left_by(main_effects)


class PairScores:
    """A trait's tests of pairs on one scale. The models are fitted when they are first needed.

    The statistics that leave parts out are divided by `inflation`.
    """

    inflation = 1.0

    def __init__(self, trait: Trait, scale: str, main_effects: np.ndarray) -> None:
        self._trait, self._families, self._main_effects = trait, trait.scales[scale], main_effects
        self._last: tuple[tuple[int, int], TraitScores] | None = None

    @cached_property
    def whole(self) -> TraitScores:
        both = zip(self._trait.models, self._families, strict=True)
        return TraitScores([model.for_pairs(family, self._main_effects) for model, family in both])

    def parts_of(self, pair: tuple[int, int]) -> tuple[int, int]:
        first, second = sorted(self._trait.kinship.parts.of_variant[list(pair)].tolist())
        return first, second

    def without(self, parts: tuple[int, int]) -> TraitScores:
        if self._last is None or self._last[0] != parts:
            both = zip(self._trait.models, self.whole.models, strict=True)
            scores = TraitScores([model.for_pairs_of(parts, each) for model, each in both])
            self._last = parts, scores.deflated(self.inflation)
        return self._last[1]


def _linear(values: np.ndarray) -> Family:
    return Linear(((values - values.mean()) / values.std())[:, None])


def _plain(model: MixedModel) -> Projection:
    """As if the people were unrelated."""
    return Projection(Covariance([], np.ones(1), model.scale), model.scale[:, None] * model.design)
