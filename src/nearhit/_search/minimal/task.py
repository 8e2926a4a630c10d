"""The rows on which features are chosen, and how they are split."""

from dataclasses import dataclass

import numpy as np

from nearhit._data.levels import Columns
from nearhit._runtime.workers import Workers
from nearhit._search.study import Study
from nearhit._stats.dependence import Dependence

_USUAL_ROWS, _MOST_ROWS = 20_000, 200_000
_RARE_ROWS = 1000


@dataclass(frozen=True)
class Task:
    """`target` is rows × outputs: what the `covariates`, which hold an intercept, leave of it.

    strata   classes, which folds share evenly
    """

    workers: Workers
    columns: Columns
    target: np.ndarray
    covariates: np.ndarray
    dependence: Dependence
    strata: np.ndarray
    seed: int

    @classmethod
    def of(cls, study: Study, seed: int) -> "Task":
        """A long table is sampled, but less so if a class or the event is rare."""
        columns, response, workers = study.columns, study.response, study.workers
        null, n_rows = response.null, columns.n_rows
        strata = response.labels if response.outcome.events is None else response.outcome.events
        strata = np.zeros(n_rows, np.intp) if strata is None else strata.astype(np.intp)
        rare_share = 1 - np.bincount(strata).max() / n_rows or 1
        most = int(np.clip(_RARE_ROWS / rare_share, _USUAL_ROWS, _MOST_ROWS))
        rows = np.arange(n_rows)
        if n_rows > most:
            rows = np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False))
            columns = Columns(columns.table.take(rows), columns.features, workers)
        dependence = study.dependence.take(rows)
        target, covariates = null.fit.residuals[rows], null.design[rows]
        return cls(workers.quiet(), columns, target, covariates, dependence, strata[rows], seed)

    def shuffled_rows(self) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(len(self.target))

    def folds(self, count: int, repeat: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit and those to hold out, in random order. No group is split."""
        rows, rng = self.shuffled_rows(), np.random.default_rng([self.seed, repeat])
        folds = self.dependence.folds(count, self.strata, rng)[rows]
        return [(rows[folds != fold], rows[folds == fold]) for fold in range(count)]
