"""`load`: from a file or a data frame to the arguments of `fit`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from nearhit._data.compact import CompactColumns
from nearhit._data.genotypes import Genotypes
from nearhit._data.text.spellings import as_text
from nearhit._io.formats.statfiles import is_statfile
from nearhit._io.loading.counts import as_counts, refuse_undeclared_counts, row_numbers
from nearhit._io.loading.design import ColumnFinder
from nearhit._io.loading.events import as_events, check_times
from nearhit._io.loading.frames import is_file, read_frame, with_values
from nearhit._io.loading.request import Request
from nearhit._io.loading.roles import as_target, assign_roles
from nearhit._io.reading import Reading
from nearhit._io.source import Source
from nearhit._io.table import read
from nearhit._utils.messages import Option, listing, warn
from nearhit._utils.notes import Notes
from nearhit._utils.remarks import Remarks, counted, refusal


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target.

    X            a data frame, genotypes or sparse columns, each with methods of its own
    nominal      the estimators' `categorical_features`
    source       the file's name, for a report
    is_counted   whether the rows were written out from counts
    beside       the table's own columns that gave covariates, groups, times, events or counts
    """

    X: Any
    y: pd.Series
    task: str
    nominal: str | list[str]
    source: str
    events: np.ndarray | None = None
    covariates: pd.DataFrame | None = None
    groups: pd.Series | None = None
    is_counted: bool = False
    beside: tuple[str, ...] = ()
    time: pd.Series | None = None

    @property
    def target(self) -> str:
        return str(self.y.name)

    @property
    def outcome(self) -> pd.Series | np.ndarray:
        """The `y` of `fit`."""
        if self.events is None:
            return self.y
        return np.rec.fromarrays(
            [self.events, self.y.to_numpy()], [("event", bool), ("time", float)]
        )

    @property
    def is_genome(self) -> bool:
        return isinstance(self.X, Genotypes)

    def part(self, names: list[str]) -> Self:
        """With these features only."""
        X = getattr(self.X, "iloc", self.X)[:, self.X.columns.get_indexer(names)]
        if isinstance(self.nominal, str):
            return replace(self, X=X)
        return replace(self, X=X, nominal=[name for name in self.nominal if name in names])

    def count_missing(self) -> np.ndarray:
        X = self.X
        return X._count_missing() if isinstance(X, CompactColumns) else X.isna().sum().to_numpy()


def open_data(data: Any, request: Request) -> Any:
    return Source(data, request.settings) if is_file(data) else data


def read_data(opened: Any, request: Request, remarks: Remarks) -> Reading:
    if not isinstance(opened, Source | Reading):
        opened = read_frame(opened, request.settings, remarks)
    return read(opened, request.settings, remarks)


def load(
    data: Any, request: Request, notes: Notes, task: str | None = None
) -> tuple[Dataset, Reading]:
    """`task` is the one that a method insists on. The reading serves to write columns again."""
    opened, remarks = open_data(data, request), Remarks()
    reading = read_data(opened, request, remarks)
    request = with_values(reading, data, request, remarks)
    roles = assign_roles(reading, request)
    remarks.raise_refusal()

    column = reading.in_full([roles.target]).table[roles.target]
    counts = np.ones(len(column), np.intp)
    if roles.counts is not None:
        counts = as_counts(reading, roles.counts)
    rows = np.repeat(np.arange(len(column)), counts)
    task = task if request.event is None else "regression"
    y, task = as_target(column.iloc[rows], reading, roles, request, task, remarks)
    remarks.raise_refusal()
    if roles.counts is not None:
        remarks.note(f"{len(column):,} rows of counts in {roles.counts} stand for {len(rows):,}")
    pass_on(remarks, notes)
    if n_dropped := len(rows) - len(y):
        notes.add(f"dropped {counted(n_dropped, 'row')} without a target")
    notes.add(f"target: {roles.target} ({task}); {counted(len(y), 'row')}")

    finder, events, groups = ColumnFinder(reading, roles, request), None, None
    if request.event is not None:
        status = finder.column(request.event, "event")
        check_times(column.iloc[rows], status.iloc[rows])
        status, codes = status.loc[y.index], _codes_of_labels(opened, request, status)
        codes = None if codes is None else codes.loc[y.index]
        events = as_events(status, codes, request.event_value).to_numpy()
        where = listing(sorted(map(as_text, status[events].unique())))
        notes.add(
            f"{roles.target} is the time to an event, which happened in {events.sum():,} rows",
            f", where {status.name} is {where}" * bool(where),
        )
    if request.groups is not None:
        groups = finder.column(request.groups, "groups").loc[y.index]
        notes.add(f"groups: {groups.nunique():,}, by {groups.name}")
    time = None if request.time is None else finder.column(request.time, "time").loc[y.index]
    covariates = finder.covariates(remarks := Remarks())
    pass_on(remarks, notes)
    if covariates is not None:
        covariates = covariates.loc[y.index]
        notes.add(f"covariates: {listing(covariates.columns.tolist(), 12)}")

    others = {*finder.taken, *finder.joined}
    if roles.counts is not None and reading.packed is None:
        numbers = row_numbers(reading.table[[*roles.features, roles.target]])
        for name in {*numbers} - others - {roles.target}:
            notes.add(f"left out {name}, which numbers the rows of counts")
            others.add(name)
    if not (features := [name for name in roles.features if name not in others]):
        raise refusal(
            "No feature is left to test. Name fewer columns in ", Option("covariates"), "."
        )
    if request.counts is None and groups is None and time is None and reading.packed is None:
        refuse_undeclared_counts(reading.table, roles, features)

    is_used = reading.table.index.isin(y.index)
    X = reading.features(is_used, features)
    if roles.counts is not None:
        X = getattr(X, "iloc", X)[np.repeat(np.arange(len(X)), counts[is_used])]
    # The reader has judged the columns that it left as text.
    is_text = {name for name, dtype in reading.table.dtypes.items() if dtype.kind == "O"}
    nominal = [name for name in features if name in roles.nominal or name in is_text]
    beside = dict.fromkeys([*finder.taken, roles.counts])
    return Dataset(
        X,
        y,
        task,
        "all" if nominal == features else nominal,
        source_name(data),
        events,
        covariates,
        groups,
        roles.counts is not None,
        tuple(name for name in beside if name is not None and name in reading.names),
        time,
    ), reading


def source_name(data: Any) -> str:
    if not isinstance(data, str | os.PathLike):
        return ""
    return "standard input" if str(data) == "-" else Path(data).name


def pass_on(remarks: Remarks, notes: Notes) -> None:
    for assumption in remarks.assumed:
        notes.add(assumption)
    for warning in remarks.warnings:
        warn(warning)


def _codes_of_labels(opened: Any, request: Request, labels: pd.Series) -> pd.Series | None:
    """A Stata, SPSS or SAS column's own numbers, where the reader gave their labels."""
    if not (isinstance(opened, Source) and is_statfile(opened) and labels.dtype == "category"):
        return None
    settings = replace(request.settings, numeric=[str(labels.name)], categorical=(), phenotype=None)
    return read(opened, settings, Remarks()).table.get(labels.name)
