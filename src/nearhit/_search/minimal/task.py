"""The rows on which features are chosen, and how they are split."""

from dataclasses import dataclass

import numpy as np

from nearhit._data.levels import Columns
from nearhit._relief.scoring.problem import Problem
from nearhit._search.response import Response

_USUAL_ROWS, _MOST_ROWS = 20_000, 200_000
_RARE_ROWS = 1000


@dataclass(frozen=True)
class Task:
    """`target` is rows × outputs: what the `covariates`, which hold an intercept, leave of it.

    strata   classes, which folds share evenly
    """

    problem: Problem
    columns: Columns
    target: np.ndarray
    covariates: np.ndarray
    groups: np.ndarray | None
    strata: np.ndarray
    seed: int

    @classmethod
    def of(cls, problem: Problem, columns: Columns, response: Response, seed: int) -> "Task":
        """A long table is sampled, but less so if a class or the event is rare."""
        null, n_rows = response.null, columns.n_rows
        strata = response.labels if response.outcome.events is None else response.outcome.events
        strata = np.zeros(n_rows, np.intp) if strata is None else strata.astype(np.intp)
        rare_share = 1 - np.bincount(strata).max() / n_rows or 1
        most = int(np.clip(_RARE_ROWS / rare_share, _USUAL_ROWS, _MOST_ROWS))
        rows = np.arange(n_rows)
        if n_rows > most:
            rows = np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False))
            columns = Columns(columns.table.take(rows), columns.features, problem.workers)
        groups = None if null.groups is None else np.unique(null.groups[rows], False, True)[1]
        target, covariates = null.fit.residuals[rows], null.design[rows]
        return cls(problem.quiet(), columns, target, covariates, groups, strata[rows], seed)

    @property
    def units(self) -> np.ndarray:
        """Each row's group, or its own number: units are independent of each other."""
        return np.arange(len(self.target)) if self.groups is None else self.groups

    def shuffled_rows(self) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(len(self.target))

    def folds(self, count: int, repeat: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit and those to hold out, in random order. No group is split."""
        generator, units = np.random.default_rng([self.seed, repeat]), self.units
        order = generator.permutation(units.max() + 1)
        keys = self.strata if self.groups is None else -np.bincount(units)
        fold_of_unit = order[np.argsort(keys[order], kind="stable")].argsort() % count
        rows = self.shuffled_rows()
        folds = fold_of_unit[units[rows]]
        return [(rows[folds != fold], rows[folds == fold]) for fold in range(count)]
