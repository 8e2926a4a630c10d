"""How rows depend on each other. Tests, screens, folds and plots ask this, and never branch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, PredefinedSplit

from nearhit._stats.design import Matrix

Fold = tuple[np.ndarray, np.ndarray]  # the positions to fit, and those to hold out


class Variance:
    """That of sums over the rows, for one fit's residuals. These rows are independent.

    takes_null_residuals   whether the sandwich must, as a few large groups would fit themselves
    has_effective_rows     whether rows over the design effect count as a sample of that size
    least_design_effect    that any column can have
    """

    takes_null_residuals = has_effective_rows = False
    least_design_effect = 1.0

    @property
    def largest_statistic(self) -> float:
        """That the sandwich can give, with this design or any larger one."""
        return np.inf

    def design_effects(self, contrasts: np.ndarray) -> np.ndarray:
        """By how much the dependence multiplies the variance of each column's score."""
        return np.ones(contrasts.shape[1])

    def design_effect(self, direction: np.ndarray, columns: Matrix) -> float:
        """That of a test of some columns, whose fit lies in a direction of rows × outputs."""
        return mean_over_outputs(self.design_effects(direction), direction)

    def of_scores(self, terms: np.ndarray, design_effect: float) -> np.ndarray:
        """The sandwich estimate of the scores' covariance, from each row's term in each."""
        return design_effect * (terms.T @ terms)


def mean_over_outputs(effects: np.ndarray, direction: np.ndarray) -> float:
    """Each output counts by its share of the direction."""
    squares = np.einsum("ik,ik->k", direction, direction) + 1e-300
    return float(effects @ squares / squares.sum())


class Whitening(NamedTuple):
    """A linear filter of columns that takes most of the dependence out, and what it leaves."""

    apply: Callable[[np.ndarray], np.ndarray]
    dependence: "Dependence"


class Dependence(ABC):
    are_rows_independent = False

    @property
    @abstractmethod
    def units(self) -> np.ndarray:
        """Each row's unit, from 0. Different units are independent, or nearly so."""

    @abstractmethod
    def variance(self, residuals: np.ndarray, design: Matrix) -> Variance:
        """For the residuals, rows × outputs, of a fit on a design."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> "Dependence": ...

    @property
    def can_be_whitened(self) -> bool:
        """Whether there are further tests, of what changes together from row to row."""
        return False

    def whitenings(self, residuals: np.ndarray) -> list[Whitening]:
        return []

    def with_season_of(self, residuals: np.ndarray) -> "Dependence":
        """One whose filters always take out the steady pattern of these residuals, if any."""
        return self

    def folds(self, count: int, strata: np.ndarray, rows: np.ndarray) -> Iterator[Fold]:
        """Splits of all rows, which are given in random order. No unit is split."""
        splitter = GroupKFold(count, shuffle=True, random_state=0)
        return splitter.split(rows, groups=pd.factorize(self.units[rows])[0])


@dataclass(frozen=True)
class Independent(Dependence):
    n_rows: int
    are_rows_independent = True

    @property
    def units(self) -> np.ndarray:
        return np.arange(self.n_rows)

    def variance(self, residuals: np.ndarray, design: Matrix) -> Variance:
        return Variance()

    def take(self, rows: np.ndarray) -> "Independent":
        return Independent(len(rows))

    def folds(self, count: int, strata: np.ndarray, rows: np.ndarray) -> Iterator[Fold]:
        """Rows are dealt stratum by stratum, which also serves a class of fewer rows than folds."""
        dealt = np.argsort(strata[rows], kind="stable").argsort() % count
        return PredefinedSplit(dealt).split()
