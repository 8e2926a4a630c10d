"""How rows depend on each other. Tests, screens, folds and plots ask this, and never branch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np


class Variance:
    """That of sums over the rows, for one fit's residuals. These rows are independent."""

    def design_effects(self, contrasts: np.ndarray) -> np.ndarray:
        """By how much the dependence multiplies the variance of each column's score."""
        return np.ones(contrasts.shape[1])

    def of_scores(self, terms: np.ndarray, design_effect: float) -> np.ndarray:
        """The sandwich estimate of the scores' covariance, from each row's term in each."""
        return design_effect * (terms.T @ terms)


class Dependence(ABC):
    are_rows_independent = False

    @property
    @abstractmethod
    def units(self) -> np.ndarray:
        """Each row's unit, from 0. Different units are independent, or nearly so."""

    @abstractmethod
    def variance(self, residuals: np.ndarray, design: np.ndarray) -> Variance:
        """For the residuals, rows × outputs, of a fit on a design."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> "Dependence": ...

    def folds(self, count: int, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's fold. No unit is split, and folds share the strata evenly where they can."""
        units = self.units
        order = rng.permutation(units.max() + 1)
        keys = strata if self.are_rows_independent else -np.bincount(units)
        return (order[np.argsort(keys[order], kind="stable")].argsort() % count)[units]


@dataclass(frozen=True)
class Independent(Dependence):
    n_rows: int
    are_rows_independent = True

    @property
    def units(self) -> np.ndarray:
        return np.arange(self.n_rows)

    def variance(self, residuals: np.ndarray, design: np.ndarray) -> Variance:
        return Variance()

    def take(self, rows: np.ndarray) -> "Independent":
        return Independent(len(rows))
