"""Which columns and rows take part: no IDs, and no repeats that can't be chance."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearhit._data.genotypes import Packed
from nearhit._data.levels import Columns
from nearhit._data.profile import profile
from nearhit._data.storage import hash_floats
from nearhit._data.table import Table
from nearhit._data.target import Target
from nearhit._relief.repeats import independent_rows
from nearhit._relief.scoring.adjustments import Adjustments
from nearhit._relief.scoring.problem import Problem
from nearhit._search.response import Outcome, Response
from nearhit._stats.covariates import complete_rows
from nearhit._utils.messages import Message, Option

_LEADING_FEATURES = 64


def find_ids(table: Table) -> np.ndarray:
    """As the scorers find them. A genome is spared the look."""
    most_values = table.by_feature(table.span + 1, table.n_codes)
    if (most_values < (table.n_rows - table.missing) / 2).all():
        return np.zeros(table.n_features, bool)
    return Adjustments.robust(table, profile(table), ()).is_id


class Prepared(NamedTuple):
    columns: Columns
    response: Response
    n_repeated_rows: int


def prepare_tests(
    problem: Problem,
    is_id: np.ndarray,
    outcome: Outcome,
    covariates: Table | None = None,
    groups: np.ndarray | None = None,
) -> Prepared:
    """With groups, repeats stay, since their group already makes them one."""
    if covariates is not None and covariates.missing.any():
        rows = complete_rows(covariates)
        problem = replace(problem, placement=None).take(rows)
        outcome, covariates = outcome.take(rows), covariates.take(rows)
        groups = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
        if np.ptp(outcome.target.values) == 0 or not (
            outcome.events is None or outcome.events.any()
        ):
            fault = ", the target does not vary. Leave out the covariate that is mostly missing."
            raise ValueError(Message("In the rows that have all ", Option("covariates"), fault))
    table, features = problem.table, np.flatnonzero(~is_id)
    columns = Columns(table, features, problem.workers)
    if groups is None and len(columns):
        rows = _rows_to_test(problem, columns, outcome, covariates)
        if len(rows) < table.n_rows:
            outcome, covariates = outcome.take(rows), covariates and covariates.take(rows)
            columns = Columns(table.take(rows), features, problem.workers)
    response = Response.of(outcome, covariates, groups, isinstance(table.storage, Packed))
    return Prepared(columns, response, table.n_rows - columns.n_rows)


def _rows_to_test(
    problem: Problem, columns: Columns, outcome: Outcome, covariates: Table | None
) -> np.ndarray:
    """A repeat has the same features, target and covariates as another row."""
    keys = hash_floats(outcome.target.values)
    if outcome.events is not None:
        keys += outcome.events
    if covariates is not None:
        keys += covariates.storage.row_hashes()
    leading = columns.table.storage.select(columns.features[:_LEADING_FEATURES])
    if len(np.unique(keys + leading.row_hashes())) == len(keys):
        return np.arange(len(keys))
    target = Target(np.unique(keys, return_inverse=True)[1].astype(np.float64))
    distinct = replace(problem, target=target, placement=None).select(columns.features)
    return independent_rows(distinct)
