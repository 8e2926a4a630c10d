"""Regressions of a target on a design: linear, multinomial logistic, and log-linear."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from nearhit._stats.cumulants import Cumulants

_MOST_STEPS = 60
_CONVERGED = 1e-4  # on the scale of a chi-square
_ROUNDING = 1e-14  # of the variance: what is left by an exact fit holds no evidence
_CELLS_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 2**16, 1024
_QUICK_FALL = 0.2  # of the gain from step to step, while an older information still serves
LARGEST_EXPONENT = 200.0

Cumulant = Callable[[float], float]


@dataclass(frozen=True)
class Fit:
    """`predictor` and `residuals` are rows × outputs, and `weights` rows × outputs × outputs.

    `cumulant_along` takes a tilt for each residual. For any multiple of those, its result gives the
    log of the mean of exp(their product with the residuals), if the model is true.
    """

    predictor: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray
    cumulant_along: Callable[[np.ndarray], Cumulant]
    log_likelihood: float

    @property
    def n_coupled(self) -> int:
        """How many outputs the information spans. Uncorrelated ones each have the same."""
        return self.weights.shape[1]

    def information(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Between the coefficients of two designs, which are laid out output by output."""
        n_outputs = self.n_coupled
        blocks = np.zeros((n_outputs, left.shape[1], n_outputs, right.shape[1]))
        step = max(_CELLS_AT_ONCE // max(right.shape[1], 1), _FEWEST_ROWS_AT_ONCE)
        for rows in (slice(start, start + step) for start in range(0, len(right), step)):
            theirs = right[rows]
            for k, m in combinations_with_replacement(range(n_outputs), 2):
                weights = self.weights[rows, k, m, None]
                if right is left:  # a symmetric product takes half the time
                    scaled = theirs * np.sqrt(np.abs(weights))
                    blocks[k, :, m] += (scaled.T @ scaled) * (1 if k == m else -1)
                else:
                    blocks[k, :, m] += left[rows].T @ (theirs * weights)
        for k, m in combinations(range(n_outputs), 2):
            blocks[m, :, k] = blocks[k, :, m]
        return blocks.reshape(n_outputs * left.shape[1], -1)

    def variances(self, columns: np.ndarray) -> np.ndarray:
        """The information's diagonal, for a single output."""
        return self.weights[:, 0, 0] @ columns**2

    def centred(self, contrasts: np.ndarray) -> np.ndarray:
        """Without any part that the likelihood ignores."""
        return contrasts


class LinearFit(Fit):
    n_coupled = 1

    def information(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left.T @ right


class Solver:
    """For a covariance matrix. A slight ridge lets columns repeat each other."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._ridge, ridged = 1e-7 + 1e-11 * matrix.diagonal().max(), matrix.astype(float)
        ridged.flat[:: len(matrix) + 1] += self._ridge
        # LAPACK itself, as SciPy's checks cost more than the many small systems of a search.
        self._root, failed = lapack.dpotrf(ridged.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("A covariance matrix is not positive definite.")

    def __call__(self, right: np.ndarray) -> np.ndarray:
        return lapack.dpotrs(self._root, right, lower=True)[0] if right.size else right

    def rank(self) -> int:
        inverse = lapack.dtrtri(self._root, lower=True)[0]
        return round(len(inverse) - self._ridge * (inverse**2).sum())


def standardized(residuals: np.ndarray, df: float) -> np.ndarray:
    """Uncorrelated, and each of variance 1."""
    covariance = residuals.T @ residuals / max(df, 1)
    if len(covariance) == 1:
        return residuals / np.sqrt(covariance + 1e-12)
    root = np.linalg.cholesky(covariance + 1e-12 * np.eye(len(covariance)))
    return residuals @ np.linalg.inv(root).T


class Family(ABC):
    knows_variance = True

    @abstractmethod
    def fit(
        self, design: np.ndarray, start: Fit | None = None, information: np.ndarray | None = None
    ) -> Fit:
        """The design holds an intercept, and all that `start` was fitted on.

        `information` is that of the whole design at `start`, if it is known.
        """

    def start_at(self, predictor: np.ndarray) -> Fit | None:
        """A start for `fit`, if the family needs one and this is better than none."""
        return None


class Linear(Family):
    """`values` are rows × outputs, of a variance near 1. Residuals come standardised.

    `unranked` is the target on its own scale, if the values are its normal scores.
    """

    knows_variance = False

    def __init__(self, values: np.ndarray, unranked: np.ndarray | None = None) -> None:
        self.values, self.unranked = values, unranked

    def fit(
        self, design: np.ndarray, start: Fit | None = None, information: np.ndarray | None = None
    ) -> Fit:
        products = design.T @ design if information is None else information
        n_rows, n_outputs = self.values.shape
        solve = Solver(products)
        predictor = design @ solve(design.T @ self.values)
        # A second pass removes what the ridge left, which would be all of an exact fit's residuals.
        predictor += design @ solve(design.T @ (self.values - predictor))
        rank = solve.rank()
        errors = self.values - predictor
        errors[:, np.einsum("ik,ik->k", errors, errors) < _ROUNDING * n_rows] = 0
        residuals = standardized(errors, n_rows - rank)
        tails = cache(lambda: [Cumulants(column) for column in residuals.T])

        def cumulant_along(tilts: np.ndarray) -> Cumulant:
            # Sorted look-ups are quick.
            by_output = list(zip(tails(), np.sort(tilts.T), strict=True))
            return lambda step: sum(tail.generating(step * own).sum() for tail, own in by_output)

        weights = np.broadcast_to(np.eye(n_outputs), (n_rows, n_outputs, n_outputs))
        return LinearFit(predictor, residuals, weights, cumulant_along, 0.0)


class NewtonFamily(Family):
    @abstractmethod
    def _at(self, predictor: np.ndarray) -> Fit: ...

    @abstractmethod
    def _first_guess(self) -> np.ndarray: ...

    def start_at(self, predictor: np.ndarray) -> Fit | None:
        starts = self._at(predictor), self._at(self._first_guess())
        return max(starts, key=lambda start: start.log_likelihood)

    def fit(
        self, design: np.ndarray, start: Fit | None = None, information: np.ndarray | None = None
    ) -> Fit:
        fit, before = start or self._at(self._first_guess()), np.inf
        solve = Solver(fit.information(design, design) if information is None else information)
        for _ in range(_MOST_STEPS):
            score = (fit.residuals.T @ design).ravel()
            step = solve(score)
            if score @ step > _QUICK_FALL * before:
                solve = Solver(fit.information(design, design))
                step = solve(score)
            if (before := score @ step) < _CONVERGED:
                break
            move = design @ step.reshape(-1, design.shape[1]).T
            trials = (self._at(fit.predictor + move / 2**halvings) for halvings in range(20))
            better = next((t for t in trials if t.log_likelihood > fit.log_likelihood), None)
            if better is None:
                break
            fit = better
        return fit


class Logistic(NewtonFamily):
    """The outputs are all classes but the first."""

    def __init__(self, labels: np.ndarray) -> None:
        self.values = (labels[:, None] == np.arange(1, labels.max() + 1)).astype(np.float64)

    def _first_guess(self) -> np.ndarray:
        shares = self.values.mean(axis=0)
        return np.broadcast_to(np.log(shares / (1 - shares.sum())), self.values.shape)

    def _at(self, predictor: np.ndarray) -> Fit:
        by_class = np.ascontiguousarray(predictor.T)  # sums along a short last axis are slow
        normalizer = _log_normalizer(by_class)
        means, total = np.exp(by_class - normalizer), normalizer.sum()
        weights = means[:, None] * (np.eye(len(means))[:, :, None] - means)

        def cumulant_along(tilts: np.ndarray) -> Cumulant:
            tilts = np.ascontiguousarray(tilts.T)
            mean = np.vdot(means, tilts)
            return lambda step: _log_normalizer(by_class + step * tilts).sum() - total - step * mean

        log_likelihood = np.vdot(self.values, predictor) - total
        residuals, weights = self.values - means.T, weights.transpose(2, 0, 1)
        return Fit(predictor, residuals, weights, cumulant_along, log_likelihood)


def _log_normalizer(by_class: np.ndarray) -> np.ndarray:
    top = by_class.max(axis=0, initial=0)
    return top + np.log(np.exp(-top) + np.exp(by_class - top).sum(axis=0))


class QuasiPoisson(NewtonFamily):
    """Effects multiply a mean that can't be negative. Residuals come scaled by the dispersion."""

    knows_variance = False

    def __init__(self, values: np.ndarray) -> None:
        self.values = values[:, None] / values.mean()

    def _first_guess(self) -> np.ndarray:
        return np.zeros(self.values.shape)

    def _at(self, predictor: np.ndarray) -> Fit:
        means = np.exp(np.minimum(predictor, LARGEST_EXPONENT))

        def cumulant_along(tilts: np.ndarray) -> Cumulant:
            variance = np.vdot(means, tilts**2)
            return lambda step: step**2 * variance / 2

        log_likelihood = (self.values * predictor - means).sum()
        return Fit(
            predictor, self.values - means, means[:, :, None], cumulant_along, log_likelihood
        )

    def fit(
        self, design: np.ndarray, start: Fit | None = None, information: np.ndarray | None = None
    ) -> Fit:
        fit = super().fit(design, start and self._at(start.predictor), information)
        dispersion = (fit.residuals**2).sum() / fit.weights.sum()
        return replace(fit, residuals=fit.residuals / np.sqrt(dispersion + 1e-6))
