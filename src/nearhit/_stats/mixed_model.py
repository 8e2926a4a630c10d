"""A mixed model's variances, by REML with average information.

Classes and times are linearised around the fit, and fitted again in turn: penalised
quasi-likelihood (Breslow and Clayton, 1993).
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, optimize

from nearhit._stats.covariance import Component, Covariance, Projection, are_matrices, times
from nearhit._stats.cox import Cox
from nearhit._stats.families import Family, Fit, Linear, NewtonFamily
from nearhit._stats.solver import Solver

_PROBES_OF_MATRICES, _PROBES = 100, 12  # k of them add 1/k to the estimates' variance
_FIRST_GUESS = 0.3
_LEAST_NOISE = 0.02  # of what the design leaves
_MOST_STEPS, _BOLD_STEPS = 30, 6
_CONVERGED = 0.02  # on the scale of a chi-square
_LARGEST_VARIANCE = 4.0  # of log odds or log hazards
_LONGEST_STEP = 1.5  # of those
_LEAST_WEIGHT = 1e-8
_NEARLY = 0.97


class MixedModel:
    """A family of one output, with a random effect for each component.

    variances   the noise's, and then each component's
    scale       the root of each row's weight
    working     the target as a linear model sees it, times `scale`
    residuals   `projection @ working`
    score       the chi-square of the first step: from `start`, the test of the further components
    """

    score = 0.0

    def __init__(
        self,
        family: Family,
        design: np.ndarray,
        components: Sequence[Component],
        start: "MixedModel | None" = None,
    ) -> None:
        """`start` is of the same family, with some of the design and the first components."""
        self.family, self.design, self.components = family, design, components
        self.is_linear, self.fit = isinstance(family, Linear), family.fit(design)
        total = 1.0
        if isinstance(family, Linear):
            total = max(float((family.values - self.fit.predictor).var()), 1e-12)
        shares = np.full(len(components), _FIRST_GUESS / max(len(components), 1))
        self.variances = total * np.append(1 - self.is_linear * shares.sum(), shares)
        if start is not None:
            self.variances = np.pad(start.variances, (0, len(components) - len(start.components)))
            self.fit = self.fit if self.is_linear else start.fit
        n_probes = _PROBES_OF_MATRICES if are_matrices(components) else _PROBES
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(design), n_probes))
        for step in range(_MOST_STEPS):
            self._linearise()
            self.projection = self.projection_with(components)
            solved = self.projection @ np.column_stack([self.working, probes])
            self.residuals = solved[:, 0]
            if step + 1 == _MOST_STEPS or not self._improve(solved, probes, total, step):
                break

    def projection_with(self, components: Sequence[Component]) -> Projection:
        covariance = Covariance(components, self.variances, self.scale)
        return Projection(covariance, self.scale[:, None] * self.design)

    @property
    def heritability(self) -> float:
        """The first component's share. For classes and times it is that of a latent liability."""
        noise = np.pi**2 / (6 if isinstance(self.family, Cox) else 3)
        noise = self.variances[0] if self.is_linear else noise
        return float(self.variances[1] / (noise + self.variances[1:].sum()))

    def refitting(self, column: np.ndarray) -> np.ndarray:
        """By what a column's estimate and its error are multiplied when it is fitted to the end,
        and not by one step of Newton's method. The random effects are held fixed."""
        design, last = np.column_stack([self.design, column]), np.eye(self.design.shape[1] + 1)[-1]
        before = self._with_fitted_design
        after = self.family.fit(design, before)
        linear = design.T @ (before.weights[:, 0] * design)  # without Cox's risk sets
        rows = [Solver(each)(last) for each in (linear, after.information(design, design))]
        step = rows[0] @ (design.T @ before.residuals[:, 0])
        beta = Solver(design.T @ design)(last) @ (design.T @ (after.predictor - before.predictor))
        is_clear = step**2 > rows[0][-1]
        return np.array([beta[0] / step, np.sqrt(rows[1][-1] / rows[0][-1])]) ** is_clear

    @cached_property
    def _with_fitted_design(self) -> Fit:
        return self.family.fit(self.design, self.fit)

    def _linearise(self) -> None:
        fit = self.fit
        self.scale = np.sqrt(np.maximum(fit.weights[:, 0, 0], _LEAST_WEIGHT))
        if isinstance(self.family, Linear):
            self.working = self.family.values[:, 0]
        else:
            self.working = self.scale * fit.predictor[:, 0] + fit.residuals[:, 0] / self.scale

    def _improve(self, solved: np.ndarray, probes: np.ndarray, total: float, step: int) -> bool:
        """Returns whether that was worth a step. Random probes give the traces."""
        if not self.components:
            return False
        scale, first = self.scale[:, None], int(not self.is_linear)
        effects = [times(each, scale * solved) for each in self.components]
        products = np.array([solved, *(scale * each for each in effects)][first:])
        traces = np.einsum("kij,ij->k", products[:, :, 1:], probes) / probes.shape[1]
        own = products[:, :, 0].T
        gradient, information = self.residuals @ own - traces, own.T @ (self.projection @ own)
        before = self.variances[first:]
        least = np.append(_LEAST_NOISE * total, np.zeros(len(effects)))[first:]
        after = least + _bounded_step(before - least, gradient, information)
        pace, gain, move = 1.0 if step < _BOLD_STEPS else 0.5, 0.0, np.zeros(len(scale))
        if isinstance(self.family, NewtonFamily):
            after = np.minimum(after, np.minimum(2 * before + 0.5, _LARGEST_VARIANCE))
            random = self.variances[1:] @ np.array(effects)[:, :, 0]
            fixed = self.working - self.residuals - self.scale * random
            design = scale * self.design
            move = random + self.design @ Solver(design.T @ design)(design.T @ fixed)
            move = np.clip(move - self.fit.predictor[:, 0], -_LONGEST_STEP, _LONGEST_STEP)
            gain = np.average(move**2, weights=self.scale**2) * 100
        promise = gradient @ (after - before) / 2
        self.score = self.score if step else promise
        if max(gain, promise) < _CONVERGED:
            return False
        self.variances[first:] += pace * (after - before)
        if isinstance(self.family, NewtonFamily):
            self.fit = self.family._at(self.fit.predictor + pace * move[:, None])
        return True


def _bounded_step(start: np.ndarray, gradient: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Where Newton's step ends, if no value may be negative."""
    ridge = 1e-6 * np.trace(information) + 1e-9
    root = linalg.cholesky((information + information.T) / 2 + ridge * np.eye(len(start)))
    return optimize.nnls(root, root @ start + linalg.solve_triangular(root, gradient, "T"))[0]


def ratio_along(cumulant: Callable[[float], float], score: float) -> float:
    """The likelihood ratio at the best step in one direction, or nearly, where Newton's is good."""

    def loss(step: float) -> float:
        return 2 * (cumulant(step) - step * score)

    if (ratio := -loss(1)) > _NEARLY * score:
        return ratio
    return -optimize.minimize_scalar(loss, bounds=(0, 2), options={"xatol": 1e-3}).fun
