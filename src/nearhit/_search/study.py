"""A table, its target and its covariates, prepared once for every search and picture."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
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
from nearhit._runtime.blas import one_blas_thread
from nearhit._runtime.workers import Verbose, Workers
from nearhit._search.needs import require_memory_to_prepare
from nearhit._search.structure.detection import Structure, find_structure
from nearhit._stats.clusters import FEWEST_GROUPS, Clusters, dependence_of
from nearhit._stats.covariates import among_features, complete_rows, covariate_bins, read_covariates
from nearhit._stats.dependence import Dependence
from nearhit._stats.null_model import NullModel
from nearhit._stats.outcome import Outcome, read_outcome
from nearhit._stats.repeats import repeat_sets
from nearhit._stats.response import Response
from nearhit._stats.serial import read_time
from nearhit._utils import options
from nearhit._utils.extras import require
from nearhit._utils.lazy import is_dask
from nearhit._utils.messages import Message, Option, Wording, warn
from nearhit._utils.types import Categorical, Features, Labels

_FEWEST_LEADING, _MOST_LEADING, _LEADING_CELLS = 4, 64, 2**21
_BINS_KEPT = 2**22  # bytes


@contextmanager
def open_workers(
    n_jobs: int | None,
    verbose: Verbose,
    device: str = "cpu",
    *data: object,
    has_large_products: bool = False,
) -> Iterator[Workers]:
    """Threads, and the open cluster if the device or some of the data call for one.

    BLAS keeps its own threads only for large products, as those of a biobank's genomes are.
    """
    options.choice("device", device, ("cpu", "dask"))
    blas = nullcontext() if has_large_products else one_blas_thread()
    with blas, Workers(options.n_threads(n_jobs), verbose) as workers:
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
    with_repeats
              where repeated rows count once in the tests, the study that has them all, as groups
    structure what gives the dependence, if it was sought
    """

    columns: Columns
    outcome: Outcome
    covariates: Table | None
    dependence: Dependence
    rows: np.ndarray
    is_id: np.ndarray
    workers: Workers
    notes: tuple[Message, ...] = ()
    with_repeats: "Study | None" = None
    structure: Structure | None = None

    @classmethod
    def of(
        cls,
        X: Features,
        y: Labels,
        covariates: Features | None = None,
        groups: Labels | None = None,
        time: Labels | None = None,
        *,
        dependence: str | None = "auto",
        task: str = "auto",
        categorical_features: Categorical = "auto",
        workers: Workers | None = None,
        are_counted: bool = False,
    ) -> Self:
        """`are_counted` says that the rows were written out from a table of frequencies, so that
        equal rows are different units, and their order means nothing."""
        options.choice("task", task, ("auto", "classification", "regression"))
        for name, by_row in {
            "y": y,
            "covariates": covariates,
            "groups": groups,
            "time": time,
        }.items():
            check_alignment(X, by_row, name)
        check_dependence(dependence, time)
        workers = workers or Workers()
        if workers.cluster is not None:
            from nearhit._data.dask_blocks import gathered

            X, y, covariates, groups, time = gathered(
                workers.cluster, X, y, covariates, groups, time
            )
        outcome = read_outcome(y, task)
        n_rows = len(outcome.target.values)
        adjusting = None
        if covariates is not None:
            adjusting = read_covariates(covariates, n_rows, categorical_features)
            categorical_features = among_features(categorical_features, X, adjusting)
        declared, times = dependence_of(groups, n_rows), read_time(time, n_rows)
        table = prepare(X, categorical_features)
        if table.n_rows != n_rows:
            raise ValueError(
                f"X has {table.n_rows} rows but y has {n_rows}. Give one target for each row."
            )
        # Rows with different times are no repeats of each other.
        study = cls.of_table(
            table, outcome, adjusting, declared, workers, are_counted or time is not None
        )
        if dependence is None or (are_counted and time is None):
            return study
        return study.with_structure(None if times is None else times[study.rows])

    @classmethod
    def of_table(
        cls,
        table: Table,
        outcome: Outcome,
        covariates: Table | None,
        dependence: Dependence,
        workers: Workers,
        are_distinct: bool = False,
    ) -> Self:
        require_memory_to_prepare(outcome)
        is_id, rows = _find_ids(table), np.arange(table.n_rows)
        if covariates is not None and covariates.missing.any():
            rows = complete_rows(covariates)
            table, outcome = table.take(rows), outcome.take(rows)
            covariates, dependence = covariates.take(rows), dependence.take(rows)
            _require_varying(outcome)
        columns = Columns(table, np.flatnonzero(~is_id), workers)
        study = cls(columns, outcome, covariates, dependence, rows, is_id, workers)
        # With groups, repeats need no look, since their group already makes them one.
        may_repeat = dependence.are_rows_independent and len(columns) and not are_distinct
        return study._with_repeats_once() if may_repeat else study

    def with_structure(self, time: np.ndarray | None = None) -> Self:
        """With the dependence that the rows show. That of a genome is its kinship."""
        if not len(self.columns) or (isinstance(self.table.storage, Packed) and time is None):
            return self
        found = find_structure(self.columns, self.is_id, self.response, time)
        if found.dependence is self.dependence and not found.few_groups:
            return self
        worth = self.response.under(found.dependence).null.n_independent_rows
        if found.order and worth < FEWEST_GROUPS:
            warn(
                f"The target changes so slowly that the rows are worth only about {worth:.0f} "
                "independent ones. Only changes from row to row can be tested, and not whether "
                "columns rise and fall together over longer spans."
            )
        notes = (*self.notes, *found.notes(worth))
        if (whole := self.with_repeats) is not None and (found.groups or found.order):
            whole = replace(whole, dependence=found.dependence.take(whole.dependence.units))
        return replace(
            self, dependence=found.dependence, structure=found, notes=notes, with_repeats=whole
        )

    @property
    def structure_columns(self) -> tuple[int, ...]:
        """The places of the columns that define groups or periods."""
        return self.structure.columns if self.structure else ()

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            columns=Columns(self.table.take(rows), np.flatnonzero(~self.is_id), self.workers),
            outcome=self.outcome.take(rows),
            covariates=self.covariates and self.covariates.take(rows),
            dependence=self.dependence.take(rows),
            rows=self.rows[rows],
            with_repeats=None,
            structure=None,
        )

    def _with_repeats_once(self) -> Self:
        """A repeat has the same features, target and covariates as another row."""
        keys, storage = hash_floats(self.outcome.target.values), self.table.storage
        if self.outcome.events is not None:
            keys += self.outcome.events
        if self.covariates is not None:
            keys += self.covariates.storage.row_hashes()
        n_leading = np.clip(_LEADING_CELLS // len(keys), _FEWEST_LEADING, _MOST_LEADING)
        leading = storage.select(self.columns.features[:n_leading]).row_hashes()
        if np.diff(np.sort(keys + leading)).all():
            return self
        sets = repeat_sets(storage.select(self.columns.features), keys)
        firsts, groups = np.unique(sets, return_inverse=True)
        if len(firsts) == len(keys):
            return self
        note = Message(f"{len(keys) - len(firsts):,} repeated rows add no evidence to the tests")
        whole = replace(self, dependence=Clusters(groups))
        return replace(self.take(firsts), notes=(*self.notes, note), with_repeats=whole)

    @property
    def whole(self) -> "Study":
        """For rates and effects, which repeated rows must not move."""
        return self.with_repeats or self

    @property
    def n_repeated_rows(self) -> int:
        return len(self.whole.rows) - len(self.rows)

    @property
    def table(self) -> Table:
        return self.columns.table

    @cached_property
    def response(self) -> Response:
        return Response.of(self.outcome, self.covariates, self.dependence, self.columns)

    @cached_property
    def covariate_bins(self) -> dict[int, np.ndarray]:
        """Covariates can be features' partners. Their places follow those of the columns."""
        if self.covariates is None:
            return {}
        found = covariate_bins(self.covariates, isinstance(self.table.storage, Packed))
        return {len(self.columns) + covariate: bins for covariate, bins in found.items()}

    def bins(self, place: int) -> np.ndarray:
        return self._bins(place) if place < len(self.columns) else self.covariate_bins[place]

    @cached_property
    def _bins(self) -> Callable[[int], np.ndarray]:
        columns = self.columns
        return lru_cache(_BINS_KEPT // columns.n_rows)(lambda place: columns[[place]].bins[0])

    def name(self, place: int) -> str:
        if place < len(self.columns):
            return self.table.name(self.columns.features[place])
        assert self.covariates is not None
        covariate, names = place - len(self.columns), self.covariates.names
        return names[covariate] if names else f"covariate {covariate}"

    @property
    def null(self) -> NullModel:
        """The target's model on the covariates alone."""
        return self.response.null

    def require_features(self) -> None:
        if not len(self.columns):
            raise ValueError("No feature varies, IDs aside. Give X a column that does.")


def check_dependence(dependence: object, time: object = None) -> None:
    if dependence is not None and not (isinstance(dependence, str) and dependence == "auto"):
        raise options.refuse("dependence", dependence, "'auto', or None for independent rows")
    if dependence is None and time is not None:
        none = Wording("dependence=None", "--independent")
        raise ValueError(
            Message(Option("time"), " and ", none, " contradict each other. Give one.")
        )


def _find_ids(table: Table) -> np.ndarray:
    """As the scorers find them. A genome is spared the look."""
    most_values = table.by_feature(table.span + 1, table.n_codes)
    if (most_values < (table.n_rows - table.missing) / 2).all():
        return np.zeros(table.n_features, bool)
    return Adjustments.robust(table, profile(table), ()).is_id


def _require_varying(outcome: Outcome) -> None:
    if not outcome.varies:
        fault = ", the target does not vary. Leave out the covariate that is mostly missing."
        raise ValueError(Message("In the rows that have all ", Option("covariates"), fault))
