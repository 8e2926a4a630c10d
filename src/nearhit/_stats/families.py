"""Regressions of a target on a design: linear, multinomial logistic, and log-linear."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg

from nearhit._stats.cumulants import Cumulants

_MOST_STEPS = 60
_CONVERGED = 1e-4  # on the scale of a chi-square
LARGEST_EXPONENT = 200.0


@dataclass(frozen=True)
class Fit:
    """`predictor` and `residuals` are rows × outputs, and `weights` rows × outputs × outputs.

    `cumulant` takes a tilt for each residual, and gives the log of the mean of exp(their
    product), if the model is true.
    """

    predictor: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray
    cumulant: Callable[[np.ndarray], float]
    log_likelihood: float

    def information(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Between the coefficients of two designs, which are laid out output by output."""
        weights, n_outputs = self.weights, self.weights.shape[1]
        blocks = np.zeros((n_outputs, left.shape[1], n_outputs, right.shape[1]))
        for k, m in combinations_with_replacement(range(n_outputs), 2):
            blocks[k, :, m] = blocks[m, :, k] = left.T @ (right * weights[:, k, m, None])
        return blocks.reshape(n_outputs * left.shape[1], -1)

    def variances(self, columns: np.ndarray) -> np.ndarray:
        """The information's diagonal, for a single output."""
        return self.weights[:, 0, 0] @ columns**2

    def centred(self, contrasts: np.ndarray) -> np.ndarray:
        """Without any part that the likelihood ignores."""
        return contrasts


class LinearFit(Fit):
    def information(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.kron(np.eye(self.weights.shape[1]), left.T @ right)


def solver(matrix: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """For a covariance matrix. A slight ridge lets columns repeat each other."""
    ridge = 1e-7 + 1e-11 * matrix.diagonal().max()
    factor = linalg.cho_factor(matrix + ridge * np.eye(len(matrix)), check_finite=False)
    return lambda right: linalg.cho_solve(factor, right, check_finite=False)


def standardized(residuals: np.ndarray, df: float) -> np.ndarray:
    """Uncorrelated, and each of variance 1."""
    covariance = residuals.T @ residuals / max(df, 1)
    root = np.linalg.cholesky(covariance + 1e-12 * np.eye(len(covariance)))
    return residuals @ np.linalg.inv(root).T


class Family(ABC):
    knows_variance = True

    @abstractmethod
    def fit(self, design: np.ndarray, start: Fit | None = None) -> Fit:
        """The design holds an intercept, and all that `start` was fitted on."""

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

    def fit(self, design: np.ndarray, start: Fit | None = None) -> Fit:
        products, (n_rows, n_outputs) = design.T @ design, self.values.shape
        solve = solver(products)
        predictor = design @ solve(design.T @ self.values)
        # A second pass removes what the ridge left, which would be all of an exact fit's residuals.
        predictor += design @ solve(design.T @ (self.values - predictor))
        rank = round(np.trace(solve(products)))
        residuals = standardized(self.values - predictor, n_rows - rank)
        tails = [Cumulants(column) for column in residuals.T]

        def cumulant(tilts: np.ndarray) -> float:
            return sum(each.generating(tilts[:, k]).sum() for k, each in enumerate(tails))

        weights = np.broadcast_to(np.eye(n_outputs), (n_rows, n_outputs, n_outputs))
        return LinearFit(predictor, residuals, weights, cumulant, 0.0)


class NewtonFamily(Family):
    @abstractmethod
    def _at(self, predictor: np.ndarray) -> Fit: ...

    @abstractmethod
    def _first_guess(self) -> np.ndarray: ...

    def start_at(self, predictor: np.ndarray) -> Fit | None:
        starts = self._at(predictor), self._at(self._first_guess())
        return max(starts, key=lambda start: start.log_likelihood)

    def fit(self, design: np.ndarray, start: Fit | None = None) -> Fit:
        fit = start or self._at(self._first_guess())
        for _ in range(_MOST_STEPS):
            score = (fit.residuals.T @ design).ravel()
            step = solver(fit.information(design, design))(score)
            if score @ step < _CONVERGED:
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
        normalizer = _log_normalizer(predictor)
        means, total = np.exp(predictor - normalizer[:, None]), normalizer.sum()
        weights = means[:, :, None] * (np.eye(means.shape[1]) - means[:, None])

        def cumulant(tilts: np.ndarray) -> float:
            return _log_normalizer(predictor + tilts).sum() - total - (means * tilts).sum()

        log_likelihood = (self.values * predictor).sum() - total
        return Fit(predictor, self.values - means, weights, cumulant, log_likelihood)


def _log_normalizer(predictor: np.ndarray) -> np.ndarray:
    top = np.maximum(predictor.max(axis=1), 0)
    return top + np.log(np.exp(-top) + np.exp(predictor - top[:, None]).sum(axis=1))


class QuasiPoisson(NewtonFamily):
    """Effects multiply a mean that can't be negative. Residuals come scaled by the dispersion."""

    knows_variance = False

    def __init__(self, values: np.ndarray) -> None:
        self.values = values[:, None] / values.mean()

    def _first_guess(self) -> np.ndarray:
        return np.zeros(self.values.shape)

    def _at(self, predictor: np.ndarray) -> Fit:
        means = np.exp(np.minimum(predictor, LARGEST_EXPONENT))

        def cumulant(tilts: np.ndarray) -> float:
            return (means * tilts**2).sum() / 2

        log_likelihood = (self.values * predictor - means).sum()
        return Fit(predictor, self.values - means, means[:, :, None], cumulant, log_likelihood)

    def fit(self, design: np.ndarray, start: Fit | None = None) -> Fit:
        fit = super().fit(design, start and self._at(start.predictor))
        dispersion = (fit.residuals**2).sum() / fit.weights.sum()
        return replace(fit, residuals=fit.residuals / np.sqrt(dispersion + 1e-6))
