"""Covariates as the columns of a regression: a curve for each number, and each category apart."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from nearhit._data.containers import as_array, as_frame, read_features
from nearhit._data.encoding import encode
from nearhit._data.levels import FEW_VALUES, indicators, levels_of
from nearhit._data.ranks import quantile_bins
from nearhit._data.table import Table
from nearhit._stats.curves import DEGREE, Curve, orthogonal, refined, require_room
from nearhit._utils.messages import Message, Option, listing, warn
from nearhit._utils.types import Categorical, Features

_MOST_PIECES = 16
_ROWS_PER_COLUMN = 10
_MOST_COLUMNS = 1000
_MOST_CELLS_OF_CURVES = 2**26
_COPIES, _COPIES_OF_CURVES = 4, 8  # of the columns, at the peak


def read_covariates(covariates: Features, n_rows: int, categorical: Categorical = "auto") -> Table:
    """Those that `categorical` names are categories."""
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
    named = [] if isinstance(categorical, str) else np.asarray(categorical, object).ravel().tolist()
    return encode(source, [name for name in source.names or () if name in named] or "auto")


def among_features(categorical: Categorical, X: Features, covariates: Table) -> Categorical:
    """Without the names that only covariates have."""
    if isinstance(categorical, str) or not isinstance(categorical, Iterable):
        return categorical
    others = set(covariates.names or ()).difference(getattr(X, "columns", ()))
    return [key for key in categorical if key not in others]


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


def covariate_basis(
    table: Table,
    is_genome: bool,
    targets: np.ndarray,
    suspects: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Orthogonal columns of mean square 1, which span an intercept and all the covariates.

    The curves must fit the `targets`, and the features that `suspects` gives for a rough basis.
    A genome's principal components get a line each, as allele frequencies follow them in a line.
    """
    n_rows, affordable = table.n_rows, table.n_rows // (_ROWS_PER_COLUMN * table.n_features)
    n_pieces = int(np.clip(min(round(n_rows**0.25), affordable - DEGREE + 1), 0, _MOST_PIECES))
    parts, n_columns, curves = [np.ones((n_rows, 1))], 1, list[Curve]()
    for covariate in range(table.n_features):
        values = table.column(covariate).values
        distinct, codes = np.unique(values, return_inverse=True)
        is_discrete = table.is_nominal[covariate] or len(distinct) <= FEW_VALUES
        if is_genome and not is_discrete and is_component(table.name(covariate)):
            parts.append(((values - values.mean()) / values.std())[:, None])
            n_columns += 1
            continue
        n_columns += len(distinct) - 1 if is_discrete else n_pieces + DEGREE - 1
        if n_columns > min(n_rows / 2, _MOST_COLUMNS):
            fault = (
                f" needs {n_columns:,} coefficients up to {table.label(covariate)}, which is too "
                f"many for {n_rows:,} rows. Give fewer covariates, or give a column of many "
                "categories as "
            )
            raise ValueError(Message(Option("covariates"), fault, Option("groups"), "."))
        n_copies = _COPIES_OF_CURVES if curves or not is_discrete else _COPIES
        require_room(n_rows, n_columns, n_copies)
        if not is_discrete:
            curves.append(Curve(values, n_pieces))
        parts.append(indicators(codes) if is_discrete else curves[-1].columns())
    basis = orthogonal(np.hstack(parts))
    most = min(n_rows // 3, _MOST_COLUMNS, basis.shape[1] + _MOST_CELLS_OF_CURVES // n_rows)
    return refined(basis, curves, targets, suspects(basis), most) if curves else basis


def covariate_bins(table: Table, is_genome: bool) -> dict[int, np.ndarray]:
    """By covariate that varies, but for a genome's principal components."""
    bins = levels_of(table, np.arange(table.n_features)).bins
    return {
        covariate: np.unique(own, return_inverse=True)[1].astype(np.uint8)
        for covariate, own in enumerate(bins)
        if np.ptp(own) and not (is_genome and is_component(table.name(covariate)))
    }


def hazard_strata(table: Table, is_genome: bool, n_events: int) -> list[np.ndarray]:
    """For each covariate that might stratify Cox's model, its categories or its quantiles."""
    found, n_bins = [], int(np.clip(np.sqrt(n_events) / 1.5, 2, 30))
    for covariate in covariate_bins(table, is_genome):
        _, codes, counts = np.unique(table.column(covariate).values, False, True, True)
        is_discrete = table.is_nominal[covariate] or len(counts) <= FEW_VALUES
        found.append(codes if is_discrete else quantile_bins(counts, n_bins)[codes])
    return found
