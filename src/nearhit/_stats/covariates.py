"""Covariates as the columns of a regression: a spline for each number, and each category apart."""

import re

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline

from nearhit._data.containers import as_array, as_frame, read_features
from nearhit._data.encoding import encode
from nearhit._data.levels import FEW_VALUES, indicators
from nearhit._data.table import Table
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import Message, Option, listing, warn
from nearhit._utils.types import Features

_DEGREE = 3
_MOST_PIECES = 16
_ROWS_PER_COLUMN = 10
_MOST_COLUMNS = 1000


def read_covariates(covariates: Features, n_rows: int) -> Table:
    if isinstance(covariates, pd.Series):
        covariates = covariates.to_frame()
    elif as_frame(covariates) is None:
        covariates = as_array(covariates, "covariates")
        covariates = covariates.reshape(-1, 1) if covariates.ndim < 2 else covariates
    source = read_features(covariates)
    if source.n_rows != n_rows or not source.n_features:
        fault = f" has {source.n_rows} row(s) and {source.n_features} column(s), but y has {n_rows}"
        remedy = " rows. Give the covariates' values, with one row for each target."
        raise ValueError(Message(Option("covariates"), fault, remedy))
    return encode(source)


def complete_rows(table: Table) -> np.ndarray:
    """A row that lacks a covariate can't be adjusted, and would bring its confounding in."""
    rows = np.flatnonzero(np.all([table.column(f).known for f in range(table.n_features)], axis=0))
    names = listing([table.label(covariate) for covariate in table.missing.nonzero()[0].tolist()])
    fault = f" lacks a value in {table.n_rows - len(rows):,} row(s), in {names}"
    if len(rows) < 2:
        raise ValueError(Message(Option("covariates"), fault, ". Leave out the empty covariate."))
    warn(Option("covariates"), fault, ". Those rows were left out; fill them in to keep them.")
    return rows


def is_component(name: str) -> bool:
    return bool(re.fullmatch(r"(?i)PC_?\d+(_AVG)?", name))


def covariate_basis(table: Table, is_genome: bool = False) -> np.ndarray:
    """Orthogonal columns of mean square 1, which span an intercept and all the covariates.

    A genome's principal components get a line each, as allele frequencies follow them in a line.
    """
    n_rows, affordable = table.n_rows, table.n_rows // (_ROWS_PER_COLUMN * table.n_features)
    n_pieces = int(np.clip(min(round(n_rows**0.25), affordable - _DEGREE + 1), 0, _MOST_PIECES))
    parts, n_columns = [np.ones((n_rows, 1))], 1
    for covariate in range(table.n_features):
        values = table.column(covariate).values
        distinct, codes = np.unique(values, return_inverse=True)
        is_discrete = table.is_nominal[covariate] or len(distinct) <= FEW_VALUES
        if is_genome and not is_discrete and is_component(table.name(covariate)):
            parts.append(((values - values.mean()) / values.std())[:, None])
            n_columns += 1
            continue
        n_columns += len(distinct) - 1 if is_discrete else n_pieces + _DEGREE - 1
        if n_columns > min(n_rows / 2, _MOST_COLUMNS):
            fault = (
                f" needs {n_columns:,} coefficients up to {table.label(covariate)}, which is too "
                f"many for {n_rows:,} rows. Give fewer covariates, or give a column of many "
                "categories as "
            )
            raise ValueError(Message(Option("covariates"), fault, Option("groups"), "."))
        job = f"Adjusting {n_rows:,} rows for {n_columns:,} coefficients"
        require_memory(32 * n_rows * n_columns, job, "Give fewer covariates.")
        parts.append(indicators(codes) if is_discrete else _spline(values, n_pieces))
    vectors, sizes, _ = np.linalg.svd(np.hstack(parts), full_matrices=False)
    return vectors[:, sizes > 1e-7 * sizes[0]] * np.sqrt(n_rows)


def _spline(values: np.ndarray, n_pieces: int) -> np.ndarray:
    """Cubic, with knots at quantiles, or a parabola if rows are few."""
    numbers = values.astype(np.float64)
    degree = _DEGREE if n_pieces else 2
    knots = np.unique(np.quantile(numbers, np.linspace(0, 1, max(n_pieces, 1) + 1)))
    return BSpline.design_matrix(numbers, np.pad(knots, degree, mode="edge"), degree).toarray()
