"""A table, its target and its covariates, prepared once for every search and picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nearhit._data.containers import check_alignment
from nearhit._data.genotypes import Packed
from nearhit._data.levels import Columns
from nearhit._data.preparing import prepare
from nearhit._data.profile import profile
from nearhit._data.storage import hash_floats
from nearhit._data.table import Table
from nearhit._relief.scoring.adjustments import Adjustments
from nearhit._runtime.workers import Verbose, Workers
from nearhit._stats.clusters import dependence_of
from nearhit._stats.covariates import complete_rows, read_covariates
from nearhit._stats.dependence import Dependence
from nearhit._stats.null_model import NullModel
from nearhit._stats.outcome import Outcome, read_outcome
from nearhit._stats.repeats import independent_rows
from nearhit._stats.response import Response
from nearhit._utils import options
from nearhit._utils.extras import require
from nearhit._utils.lazy import is_dask
from nearhit._utils.messages import Message, Option
from nearhit._utils.types import Categorical, Features, Labels

_LEADING_FEATURES = 64


@contextmanager
def open_workers(
    n_jobs: int | None, verbose: Verbose, device: str = "cpu", *data: object
) -> Iterator[Workers]:
    """Threads, and the open cluster if the device or some of the data call for one."""
    options.choice("device", device, ("cpu", "dask"))
    with Workers(options.n_threads(n_jobs), verbose) as workers:
        if device == "cpu" and not any(map(is_dask, data)):
            yield workers
            return
        require("distributed", extra="dask", purpose="Scoring on a cluster")
        from nearhit._runtime.cluster import open_cluster

        asked_by = "A Dask collection" if any(map(is_dask, data)) else "device='dask'"
        with open_cluster(asked_by) as workers.cluster:
            yield workers


@dataclass(frozen=True)
class Study:
    """All of it is about the rows that are tested, and lasts as long as the workers' threads.

    rows      their positions among those that were given
    columns   the features that are tested: no ID and no constant, and each set of copies once
    notes     what was assumed, dropped and allowed for
    """

    columns: Columns
    outcome: Outcome
    covariates: Table | None
    dependence: Dependence
    rows: np.ndarray
    is_id: np.ndarray
    workers: Workers
    n_repeated_rows: int = 0
    notes: tuple[Message, ...] = ()

    @classmethod
    def of(
        cls,
        X: Features,
        y: Labels,
        covariates: Features | None = None,
        groups: Labels | None = None,
        *,
        task: str = "auto",
        categorical_features: Categorical = "auto",
        workers: Workers | None = None,
        are_counted: bool = False,
    ) -> Self:
        """`are_counted` says that the rows were written out from a table of frequencies, so that
        equal rows are different units, and their order means nothing."""
        options.choice("task", task, ("auto", "classification", "regression"))
        for name, by_row in {"y": y, "covariates": covariates, "groups": groups}.items():
            check_alignment(X, by_row, name)
        workers = workers or Workers()
        if workers.cluster is not None:
            from nearhit._data.dask_blocks import gathered

            X, y, covariates, groups = gathered(workers.cluster, X, y, covariates, groups)
        outcome = read_outcome(y, task)
        n_rows = len(outcome.target.values)
        adjusting = None if covariates is None else read_covariates(covariates, n_rows)
        dependence = dependence_of(groups, n_rows)
        table = prepare(X, categorical_features)
        if table.n_rows != n_rows:
            raise ValueError(
                f"X has {table.n_rows} rows but y has {n_rows}. Give one target for each row."
            )
        return cls.of_table(table, outcome, adjusting, dependence, workers, are_counted)

    @classmethod
    def of_table(
        cls,
        table: Table,
        outcome: Outcome,
        covariates: Table | None,
        dependence: Dependence,
        workers: Workers,
        are_counted: bool = False,
    ) -> Self:
        is_id, rows, notes = _find_ids(table), np.arange(table.n_rows), []
        if covariates is not None and covariates.missing.any():
            rows = complete_rows(covariates)
            table, outcome = table.take(rows), outcome.take(rows)
            covariates, dependence = covariates.take(rows), dependence.take(rows)
            _require_varying(outcome)
        features, n_repeats = np.flatnonzero(~is_id), 0
        columns = Columns(table, features, workers)
        # With groups, repeats stay, since their group already makes them one.
        if dependence.are_rows_independent and len(columns) and not are_counted:
            kept = _without_repeats(columns, outcome, covariates)
            if n_repeats := len(rows) - len(kept):
                outcome, covariates = outcome.take(kept), covariates and covariates.take(kept)
                columns = Columns(table.take(kept), features, workers)
                rows, dependence = rows[kept], dependence.take(kept)
                notes.append(Message(f"repeated rows count once, which leaves out {n_repeats:,}"))
        return cls(
            columns, outcome, covariates, dependence, rows, is_id, workers, n_repeats, tuple(notes)
        )

    @property
    def table(self) -> Table:
        return self.columns.table

    @cached_property
    def response(self) -> Response:
        is_genome = isinstance(self.table.storage, Packed)
        return Response.of(self.outcome, self.covariates, self.dependence, is_genome)

    @property
    def null(self) -> NullModel:
        """The target's model on the covariates alone."""
        return self.response.null

    def require_features(self) -> None:
        if not len(self.columns):
            raise ValueError("No feature varies, IDs aside. Give X a column that does.")


def _find_ids(table: Table) -> np.ndarray:
    """As the scorers find them. A genome is spared the look."""
    most_values = table.by_feature(table.span + 1, table.n_codes)
    if (most_values < (table.n_rows - table.missing) / 2).all():
        return np.zeros(table.n_features, bool)
    return Adjustments.robust(table, profile(table), ()).is_id


def _require_varying(outcome: Outcome) -> None:
    if np.ptp(outcome.target.values) == 0 or not (outcome.events is None or outcome.events.any()):
        fault = ", the target does not vary. Leave out the covariate that is mostly missing."
        raise ValueError(Message("In the rows that have all ", Option("covariates"), fault))


def _without_repeats(columns: Columns, outcome: Outcome, covariates: Table | None) -> np.ndarray:
    """A repeat has the same features, target and covariates as another row."""
    keys, storage = hash_floats(outcome.target.values), columns.table.storage
    if outcome.events is not None:
        keys += outcome.events
    if covariates is not None:
        keys += covariates.storage.row_hashes()
    leading = storage.select(columns.features[:_LEADING_FEATURES])
    if len(np.unique(keys + leading.row_hashes())) == len(keys):
        return np.arange(len(keys))
    return independent_rows(storage.select(columns.features), keys)
