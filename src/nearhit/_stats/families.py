"""Regressions of a target on a design: linear, multinomial logistic, and log-linear."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nearhit._stats.coded import are_tabular, weighted_products
from nearhit._stats.cumulants import Cumulants
from nearhit._stats.design import Design, Matrix
from nearhit._stats.solver import Solver

_MOST_STEPS = 80
_CONVERGED = 1e-4  # on the scale of a chi-square
_ROUNDING = 1e-14  # of the variance: what is left by an exact fit holds no evidence
_NEARLY_EXACT = 1e-3  # of the variance
_FEW_COLUMNS = 24
_QUICK_FALL = 0.2  # of the gain from step to step, while an older information still serves
_COEFFICIENTS_PER_STEP = 16  # a new information costs about a step for so many
_MOST_HALVINGS = 8
_FIRST_DAMPING, _LEAST_DAMPING = 1e-4, 1e-6
LARGEST_EXPONENT = 200.0

Cumulant = Callable[[float], float]
Secant = tuple[np.ndarray, np.ndarray]  # a step, and by how much the score fell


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

    def information(self, left: Matrix, right: Matrix) -> np.ndarray:
        """Between the coefficients of two designs, which are laid out output by output."""
        is_symmetric = right is left and left.shape[1] > _FEW_COLUMNS
        left, right, n_outputs = Design.of(left), Design.of(right), self.n_coupled
        firsts, seconds, place_of_pair = _pairs_of_outputs(n_outputs)
        if are_tabular(left.blocks):
            sums = weighted_products(right.blocks, left.blocks, self.weights[:, firsts, seconds])
        else:
            sums = self._products_by_rows(left, right, is_symmetric)
        return sums[place_of_pair].transpose(0, 3, 1, 2).reshape(n_outputs * left.shape[1], -1)

    def _products_by_rows(self, left: Design, right: Design, is_symmetric: bool) -> np.ndarray:
        """Pairs of outputs × the right columns × the left ones."""
        firsts, seconds, _ = _pairs_of_outputs(self.n_coupled)
        sums = np.zeros((len(firsts), right.shape[1], left.shape[1]))
        for rows in left.slices(right.shape[1] * (1 if is_symmetric else len(firsts))):
            theirs, weights = right[rows].T, self.weights[rows].T[firsts, seconds]
            if is_symmetric:  # such a product takes half the time
                for at, root in enumerate(np.sqrt(np.abs(weights))):
                    scaled = theirs * root
                    sums[at] += (scaled @ scaled.T) * (1 if firsts[at] == seconds[at] else -1)
            else:
                weighted = weights[:, None] * np.ascontiguousarray(theirs)
                sums += (weighted.reshape(-1, theirs.shape[1]) @ left.rows(rows)).reshape(
                    sums.shape
                )
        return sums

    def extended(self, information: np.ndarray, design: Design) -> np.ndarray:
        """The information of a design, from that of the one before it."""
        count, width = self.n_coupled, design.shape[1]
        new = self.information(design, design.added).reshape(count, width, count, -1)
        joined, known = np.empty((count, width) * 2), width - new.shape[3]
        joined[:, :known, :, :known] = information.reshape((count, known) * 2)
        joined[:, known:] = new.transpose(2, 3, 0, 1)
        joined[..., known:] = new
        return joined.reshape(count * width, -1)

    def variances(self, columns: np.ndarray) -> np.ndarray:
        """The information's diagonal, for a single output."""
        return self.weights[:, 0, 0] @ columns**2

    def centred(self, contrasts: np.ndarray) -> np.ndarray:
        """Without any part that the likelihood ignores."""
        return contrasts


class LinearFit(Fit):
    n_coupled = 1

    def information(self, left: Matrix, right: Matrix) -> np.ndarray:
        if right is left:
            return Design.of(left).gram
        return (Design.of(right)[:].T @ left).T

    def extended(self, information: np.ndarray, design: Design) -> np.ndarray:
        return design.gram


@cache
def _pairs_of_outputs(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first and second of each pair, and each pair's place in either order."""
    (firsts, seconds), places = np.triu_indices(count), np.empty((count, count), np.intp)
    places[firsts, seconds] = places[seconds, firsts] = np.arange(len(firsts))
    return firsts, seconds, places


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
        self, design: Matrix, start: Fit | None = None, information: np.ndarray | None = None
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
        self, design: Matrix, start: Fit | None = None, information: np.ndarray | None = None
    ) -> Fit:
        design, (n_rows, n_outputs) = Design.of(design), self.values.shape
        predictor = design @ design.solver((self.values.T @ design).T)
        errors = self.values - predictor
        if (np.einsum("ik,ik->k", errors, errors) < _NEARLY_EXACT * n_rows).any():
            # A second pass removes what the ridge left, which would be all of the residuals.
            predictor += design @ design.solver((errors.T @ design).T)
            errors = self.values - predictor
            errors[:, np.einsum("ik,ik->k", errors, errors) < _ROUNDING * n_rows] = 0
        residuals = standardized(errors, n_rows - design.solver.rank())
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
        self, design: Matrix, start: Fit | None = None, information: np.ndarray | None = None
    ) -> Fit:
        """Newton's method, with Levenberg's damping where a step fails.

        A shorter step would not do: a few rows of no weight can ask for one a million times too
        long. While an older information serves, the steps since then correct it.
        """
        design, fit = Design.of(design), start or self._at(self._first_guess())
        information = fit.information(design, design) if information is None else information
        solve, secants, damping = Solver(information), list[Secant](), 0.0
        score, before = (fit.residuals.T @ design).ravel(), np.inf
        for _ in range(_MOST_STEPS):
            gain = score @ (step := _corrected(solve, secants, score))
            is_due = len(secants) >= len(score) // _COEFFICIENTS_PER_STEP or gain < _CONVERGED
            if secants and is_due and (gain > _QUICK_FALL * before or damping):
                information, secants = fit.information(design, design), []
                damping = damping / 10 if damping > _LEAST_DAMPING else 0.0
                solve = Solver(information + damping * np.eye(len(score)))
                gain = score @ (step := solve(score))
            if (before := gain) < _CONVERGED:
                break
            move = design @ step.reshape(-1, design.shape[1]).T
            lengths = (0.5**halvings for halvings in range(_MOST_HALVINGS))
            trials = ((self._at(fit.predictor + each * move), each) for each in lengths)
            betters = (each for each in trials if each[0].log_likelihood > fit.log_likelihood)
            better, length = next(betters, (fit, 0))
            if length:
                fit, earlier, score = better, score, (better.residuals.T @ design).ravel()
                secants.append((length * step, earlier - score))
            else:
                if secants:
                    information, secants = fit.information(design, design), []
                damping = max(damping * 10, _FIRST_DAMPING)
                solve = Solver(information + damping * np.eye(len(score)))
        return fit


def _corrected(solve: Solver, secants: list[Secant], score: np.ndarray) -> np.ndarray:
    """The step of Broyden, Fletcher, Goldfarb and Shanno, by Nocedal's two loops."""
    known = [(step, fall, curve) for step, fall in secants if (curve := step @ fall) > 0]
    shares = []
    for step, fall, curve in reversed(known):
        shares.append(step @ score / curve)
        score = score - shares[-1] * fall
    found = solve(score)
    for step, fall, curve in known:
        found += (shares.pop() - fall @ found / curve) * step
    return found


class Logistic(NewtonFamily):
    """The outputs are all classes but the first."""

    def __init__(self, labels: np.ndarray) -> None:
        self.values = (labels == np.arange(1, labels.max() + 1)[:, None]).astype(np.float64).T

    def _first_guess(self) -> np.ndarray:
        shares = self.values.mean(axis=0)
        return np.broadcast_to(np.log(shares / (1 - shares.sum())), self.values.shape)

    def _at(self, predictor: np.ndarray) -> Fit:
        by_class = np.ascontiguousarray(predictor.T)  # sums along a short last axis are slow
        means, sums, total = _exponentials(by_class)
        means /= sums
        weights = means[:, None] * (np.eye(len(means))[:, :, None] - means)

        def cumulant_along(tilts: np.ndarray) -> Cumulant:
            tilts = np.ascontiguousarray(tilts.T)
            mean = np.vdot(means, tilts)
            return lambda step: _exponentials(by_class + step * tilts)[2] - total - step * mean

        log_likelihood = np.vdot(self.values.T, by_class) - total
        residuals, weights = self.values - means.T, weights.transpose(2, 0, 1)
        return Fit(predictor, residuals, weights, cumulant_along, log_likelihood)


def _exponentials(by_class: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The classes' odds and their sums, up to a factor for each row; and all the sums' logs."""
    if by_class.max() < LARGEST_EXPONENT:
        sums = (odds := np.exp(by_class)).sum(axis=0, initial=1)
        return odds, sums, np.log(sums).sum()
    top = by_class.max(axis=0, initial=0)
    # Odds that would underflow are slow to find, and make no difference.
    odds, first = (np.exp(np.maximum(each, -LARGEST_EXPONENT)) for each in (by_class - top, -top))
    sums = odds.sum(axis=0) + first
    return odds, sums, (top + np.log(sums)).sum()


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
        self, design: Matrix, start: Fit | None = None, information: np.ndarray | None = None
    ) -> Fit:
        fit = super().fit(design, start and self._at(start.predictor), information)
        dispersion = (fit.residuals**2).sum() / fit.weights.sum()
        return replace(fit, residuals=fit.residuals / np.sqrt(dispersion + 1e-6))
