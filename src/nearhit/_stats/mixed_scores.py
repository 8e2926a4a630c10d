"""Score tests under a mixed model, with guards for the far tail and for missing values."""

import math
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from itertools import islice, tee
from typing import NamedTuple

import numpy as np
from scipy import linalg

from nearhit._stats.covariance import Projection
from nearhit._stats.cumulants import Cumulants
from nearhit._stats.evidence import beta_evidence, chi2_evidence, share_explained
from nearhit._stats.families import standardized
from nearhit._stats.mixed_model import MixedModel, ratio_along
from nearhit._stats.solver import Solver

_LEAST_INFORMATION = 1e-3
_LEAST_SHARE_LEFT = 1e-4  # of a column's information; less is rounding
_CELLS_AT_ONCE = 2**17  # rows × hypotheses


class Hypothesis(NamedTuple):
    """That `columns` add nothing to `beside`. A row with NaN in `columns` is no evidence."""

    columns: np.ndarray
    beside: np.ndarray | None = None


class MixedTest(NamedTuple):
    """`beta` and `se` are those of a single column, in the units of the last target."""

    evidence: float = 0.0
    share: float = 0.0
    beta: float = np.nan
    se: float = np.nan


class MixedScores:
    """Tests of columns by their products with the residuals P y.

    targets      rows × the target that is tested, and then any other scale of it, for effects
    residuals    P times those
    projection   P, or else one that is `ratio` times it for the columns that will be tested
    ancestry     columns that the covariance stands for, along which variances may differ too
    inflation    by which every statistic is divided
    """

    inflation = 1.0

    def __init__(
        self,
        model: MixedModel,
        targets: np.ndarray,
        residuals: np.ndarray,
        projection: Projection,
        ancestry: np.ndarray,
        ratio: float = 1.0,
    ) -> None:
        self.model, self._projection, self._ratio = model, projection, ratio
        self._scale, self.weights = model.scale[:, None], model.scale**2
        self.residuals = self._scale * residuals
        self._totals = np.einsum("ij,ij->j", targets, residuals)
        # Exact duplicates leave fewer degrees of freedom than rows.
        self._n_free = min(model.working @ model.residuals, len(targets) - model.design.shape[1])
        basis = self._scale * np.hstack([model.design, ancestry])
        self._basis = linalg.orth(basis, 1e-7) / self._scale

    def screen(self, columns: np.ndarray, is_missing: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each centred column's evidence, share, beta and se, without the guards of the tail."""
        scaled = columns if self.model.is_linear else self._scale * columns
        variances = self._ratio * self._projection.squares(scaled)
        least = _LEAST_SHARE_LEFT * np.einsum("ij,ij->j", scaled, scaled)
        variances[variances <= np.maximum(least, _LEAST_INFORMATION)] = np.nan
        scores, excess = self.residuals.T @ columns, np.ones(len(variances))
        if is_missing.any():
            both = np.stack([self.residuals[:, 0] ** 2, self.weights])
            known = both.sum(axis=1)[:, None] - both @ is_missing
            excess = known[0] / np.maximum(known[1], 1e-9) * both[1].sum() / both[0].sum()
            excess = np.maximum(excess, 1)
        excess *= self.inflation
        squares, beta = np.nan_to_num(scores**2 / variances), scores[-1] / variances
        evidence, share = self._evidence(squares[0], excess, 1, self._totals[0], self._n_free)
        dispersion = self._dispersion(self._totals[-1] - squares[-1], self._n_free - 1)
        return evidence, share, beta, np.sqrt(excess * dispersion / variances)

    def test(self, hypotheses: Iterable[Hypothesis]) -> Iterator[MixedTest]:
        """Many share one product with the projection."""
        pending = map(self._completed, hypotheses)
        while batch := list(islice(pending, max(_CELLS_AT_ONCE // len(self.weights), 1))):
            weighed = self.weigh(np.hstack([terms for terms, *_ in batch]))
            ends = np.cumsum([terms.shape[1] for terms, *_ in batch])
            for each, own in zip(batch, np.split(weighed, ends[:-1], axis=1), strict=True):
                yield self._test(own, *each)

    def weigh(self, columns: np.ndarray) -> np.ndarray:
        return self._ratio * self._scale * (self._projection @ (self._scale * columns))

    def left_by(self, columns: np.ndarray) -> np.ndarray:
        """The residuals, beside some more columns."""
        if not columns.shape[1]:
            return self.residuals[:, 0]
        weighed, residuals = self.weigh(columns), self.residuals[:, 0]
        return residuals - weighed @ _inverse(columns.T @ weighed) @ (columns.T @ residuals)

    def _completed(self, hypothesis: Hypothesis) -> tuple[np.ndarray, int, np.ndarray]:
        """All terms, how many of them are not tested, and the rows that are evidence.

        The other rows get what the model's columns predict, and an intercept of their own.
        """
        columns, beside = hypothesis
        beside = columns[:, :0] if beside is None else beside
        if not (is_known := ~np.isnan(columns).any(axis=1)).all():
            basis, columns = np.hstack([self._basis, beside]), np.nan_to_num(columns)
            weighted = basis * (is_known * self.weights)[:, None]
            slopes = Solver(weighted.T @ basis)(weighted.T @ columns)
            columns[~is_known] = basis[~is_known] @ slopes
            beside = np.column_stack([beside, ~is_known])
        return np.hstack([beside, columns]), beside.shape[1], is_known

    def _test(self, weighed: np.ndarray, terms: np.ndarray, k: int, known: np.ndarray) -> MixedTest:
        products, scores = terms.T @ weighed, terms.T @ self.residuals
        inverse = _inverse(products[:k, :k])
        slopes, fitted = inverse @ products[:k, k:], inverse @ scores[:k]
        variances, axes = np.linalg.eigh(products[k:, k:] - products[k:, :k] @ slopes)
        least = _LEAST_SHARE_LEFT * products.diagonal()[k:].max(initial=0)
        is_kept = variances > max(least, _LEAST_INFORMATION)
        totals = self._totals - (scores[:k] * fitted).sum(axis=0)
        n_free = self._n_free - np.trace(inverse @ products[:k, :k])
        if not (df := int(is_kept.sum())) or n_free <= df + 1:
            return MixedTest()
        scores, axes = scores[k:] - slopes.T @ scores[:k], axes[:, is_kept]
        betas = (axes / variances[is_kept]) @ (axes.T @ scores)
        squares = (scores * betas).sum(axis=0)
        score, beta, excess = squares[0], betas[0, -1], 1.0
        variance = self._dispersion(totals[-1] - squares[-1], n_free - df) / variances[-1]
        if score > df:
            coefficients = np.append(-slopes @ betas[:, 0], betas[:, 0])
            direction = terms @ coefficients
            direction -= self._basis @ (self._basis.T @ (self.weights * direction))
            errors = self.residuals[:, 0] - weighed[:, :k] @ fitted[:, 0]
            excess = self._excess(direction, errors, weighed @ coefficients, known)
            statistic = score / self._dispersion(totals[0], n_free) / excess
            direction *= np.sqrt(statistic / max(self.weights @ direction**2, 1e-300))
            ratio = ratio_along(lambda step: self._cumulant(step * direction), statistic)
            variance, excess = variance * excess, excess * max(statistic / max(ratio, 1e-9), 1)
        variance, excess = variance * self.inflation, excess * self.inflation
        evidence, share = self._evidence(score, excess, df, totals[0], n_free)
        return MixedTest(float(evidence), float(share), beta, np.sqrt(variance))

    def _dispersion(self, squares: np.ndarray, n_free: float) -> np.ndarray | float:
        return np.maximum(squares, 1e-12) / n_free if self.model.is_linear else 1.0

    def _evidence(
        self, score: np.ndarray, excess: np.ndarray | float, df: int, total: float, n_free: float
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self.model.is_linear:
            return chi2_evidence(score / excess, df), share_explained(score, df, len(self.weights))
        share = np.minimum(score / max(total, 1e-12), 1)
        guarded = share / (share + excess * (1 - share))  # the F statistic over the excess
        return beta_evidence(guarded, df, n_free), share_explained(share * n_free, df, n_free)

    def _excess(
        self, direction: np.ndarray, errors: np.ndarray, fitted: np.ndarray, known: np.ndarray
    ) -> float:
        """By how much the rows that carry a test vary more than the rest, if they do."""
        squares, weights = errors**2 + 1e-300, self.weights
        found = [1.0, squares @ known / max(weights @ known, 1e-9) * weights.sum() / squares.sum()]
        if self.model.is_linear:
            leverages = direction**2 / max(direction @ direction, 1e-300)
            # What the other rows fit is no error, but what a row fits of itself is.
            left = (errors - fitted + leverages * errors) ** 2 + 1e-300
            by_ancestry = self._basis @ (self._basis.T @ left)
            found += [leverages @ left / left.mean(), leverages @ by_ancestry / left.mean()]
        return max(found)

    @cached_property
    def _tail(self) -> Cumulants:
        return Cumulants(self.residuals[:, 0])

    def _cumulant(self, tilts: np.ndarray) -> float:
        if self.model.is_linear:
            return self._tail.generating(tilts).sum()
        return self.model.fit.cumulant_along(tilts[:, None])(1)


class TraitScores(NamedTuple):
    """One model's tests. More than two classes have a model for each class against the rest, and
    the best of their tests pays for all."""

    models: list[MixedScores]

    @property
    def cost(self) -> float:
        return math.log(len(self.models))

    def deflated(self, inflation: float) -> "TraitScores":
        models = [*map(copy, self.models)]
        for model in models:
            model.inflation = inflation
        return TraitScores(models)

    def screen(self, columns: np.ndarray, is_missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A `MixedTest`'s fields × columns, and the model that gave each."""
        found = np.array([each.screen(columns, is_missing) for each in self.models])
        best = found[:, 0].argmax(axis=0)
        found = found[best, :, np.arange(len(best))].T
        # Šidák's correction keeps the null's p-values about even, which the inflation needs.
        p = np.exp(-np.clip(found[0], 1e-12, 30))
        found[0] -= np.log(-np.expm1(len(self.models) * np.log1p(-p)) / p)
        return found, best

    def test(self, hypotheses: Iterable[Hypothesis]) -> Iterator[MixedTest]:
        copies = zip(self.models, tee(hypotheses, len(self.models)), strict=True)
        for found in zip(*(each.test(own) for each, own in copies), strict=True):
            best = max(found, key=lambda each: each.evidence)
            yield best._replace(evidence=max(best.evidence - self.cost, 0))

    def left_by(self, columns: np.ndarray) -> np.ndarray:
        """Rows × outputs, uncorrelated and each of variance 1."""
        models = self.models[len(self.models) > 1 :]
        return standardized(np.column_stack([m.left_by(columns) for m in models]), len(columns))


def _inverse(products: np.ndarray) -> np.ndarray:
    """Of columns that may repeat each other or the design."""
    values, axes = np.linalg.eigh(products)
    is_kept = values > max(1e-6 * values.max(initial=0), _LEAST_INFORMATION**2)
    return (axes[:, is_kept] / values[is_kept]) @ axes[:, is_kept].T
