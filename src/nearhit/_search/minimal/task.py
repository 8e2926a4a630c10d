"""The rows on which features are chosen, and how they are split."""

from dataclasses import dataclass

import numpy as np

from nearhit._data.levels import Columns
from nearhit._data.storage import hash_floats, mix
from nearhit._runtime.workers import Workers
from nearhit._search.study import Study
from nearhit._stats.clusters import Clusters
from nearhit._stats.dependence import Dependence, Fold

_USUAL_ROWS, _MOST_ROWS = 20_000, 200_000
_RARE_ROWS = 1000


@dataclass(frozen=True)
class Task:
    """`target` is rows × outputs: what the `covariates`, which hold an intercept, leave of it.

    strata   classes, which folds share evenly
    lots     a random number for each row, which its cells decide and not its place
    rows     their positions in the study
    """

    workers: Workers
    columns: Columns
    target: np.ndarray
    covariates: np.ndarray
    dependence: Dependence
    strata: np.ndarray
    lots: np.ndarray
    seed: int
    rows: np.ndarray

    @classmethod
    def of(cls, study: Study, seed: int) -> "Task":
        """A long table is sampled, but less so if a class or the event is rare."""
        columns, response, workers = study.columns, study.response, study.workers
        null, n_rows = response.null, columns.n_rows
        strata = response.labels if response.outcome.events is None else response.outcome.events
        strata = np.zeros(n_rows, np.intp) if strata is None else strata.astype(np.intp)
        rare_share = 1 - np.bincount(strata).max() / n_rows or 1
        most = int(np.clip(_RARE_ROWS / rare_share, _USUAL_ROWS, _MOST_ROWS))
        rows, lots = np.arange(n_rows), columns.row_hashes(np.arange(len(columns)), seed)[1]
        lots = mix(lots + hash_floats(study.outcome.target.values))
        if n_rows > most:
            rows = np.sort(np.argsort(lots, kind="stable")[:most])
            columns = Columns(columns.table.take(rows), columns.features, workers)
        dependence = study.dependence.take(rows)
        target, covariates = null.fit.residuals[rows], null.design[rows]
        by_row = strata[rows], lots[rows]
        return cls(workers.quiet(), columns, target, covariates, dependence, *by_row, seed, rows)

    def shuffled_rows(self, repeat: int = 0) -> np.ndarray:
        return np.argsort(mix(self.lots + np.uint64(repeat)), kind="stable")

    def folds(self, count: int) -> list[Fold]:
        """The rows to fit and those to hold out, in random order."""
        rows = self.shuffled_rows()
        folds = self.dependence.folds(count, self.strata, rows)
        return [(rows[fitted], rows[held_out]) for fitted, held_out in folds]

    def halves(self, repeat: int) -> list[np.ndarray]:
        """Random ones, of whole units."""
        rows, dependence = self.shuffled_rows(repeat), self.dependence
        dependence = dependence if dependence.are_rows_independent else Clusters(dependence.units)
        return [rows[half] for half, _ in dependence.folds(2, self.strata, rows)]
