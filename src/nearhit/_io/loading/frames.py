"""A data frame, read as its file would be, and columns that are given as values."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from nearhit._data.containers import as_frame, check_alignment
from nearhit._io.cleaning.cells import type_columns
from nearhit._io.cleaning.finishing import finish_untyped
from nearhit._io.loading.request import Request, is_name
from nearhit._io.names import name_columns, unique_names
from nearhit._io.reading import Reading
from nearhit._io.settings import LAYOUT_OPTIONS, Settings
from nearhit._utils.messages import Option, listing
from nearhit._utils.remarks import Remarks, refusal


def is_file(data: object) -> bool:
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "read")


def read_frame(data: Any, settings: Settings, remarks: Remarks) -> Reading:
    """A named index is a column, as it is in a file. Rows are labelled by their position."""
    if not isinstance(data, pd.DataFrame) and as_frame(data) is None:
        raise TypeError(
            f"data is a {type(data).__name__}. Give a path, or a pandas or polars data frame. "
            "SelectRelevant takes arrays, and find_variants takes Genotypes."
        )
    layout = (option for option in LAYOUT_OPTIONS if option != "transpose")
    settings.rule_out("a data frame", *layout, "encoding")
    settings.filters.rule_out()
    table = _as_pandas(data)
    if levels := [name for name in table.index.names if name is not None and name not in table]:
        table = table.reset_index(levels)
    if table.empty:
        raise refusal("The data frame is empty. Give it rows and columns.")
    table = table.reset_index(drop=True)
    table = name_columns(table, [*map(str, table.columns)], remarks).table
    objects = table.select_dtypes(object, exclude="string").items()
    if nested := [
        name for name, cells in objects if not all(isinstance(c, Hashable) for c in cells)
    ]:
        remarks.warn(f"Lists and records can't be scored, so {listing(nested)} was left out.")
        table = table.drop(columns=nested)
    return finish_untyped(Reading(table, lambda names: table[list(names)]), settings, remarks)


def with_values(reading: Reading, data: Any, request: Request, remarks: Remarks) -> Request:
    """Add the columns that were given as values to the reading, and name them in the request.

    A Series takes the place of the column whose name it has, since it was made from that.
    """
    is_frame = not (is_file(data) or isinstance(data, Reading))
    labels = pd.RangeIndex(len(data)) if is_frame else reading.table.index
    given = {
        role: getattr(request, role) for role in ("target", "event", "groups", "time", "counts")
    }
    if isinstance(y := request.target, np.ndarray) and len(y.dtype.names or ()) == 2:
        given["event"], given["target"] = (pd.Series(y[name], name=name) for name in y.dtype.names)
    given["covariates"] = None if _are_names(request.covariates) else request.covariates
    columns: dict[str, pd.Series] = {}
    names: dict[str, Any] = {}
    for role, values in given.items():
        if values is None or is_name(values):
            continue
        check_alignment(data, values, role)
        table = _as_table(values, role, len(labels))
        for name, cells in table.items():
            taken = [*columns] if isinstance(name, str) else [*reading.names, *columns]
            name = unique_names([*taken, name if isinstance(name, str) else role], Remarks())[-1]
            columns[name] = cells.set_axis(labels).loc[reading.table.index]
            if name in reading.names:
                remarks.note(f"{name!r} comes from the Series in ", Option(role), ", not the table")
            names[role] = [*names.get(role, ()), name] if role == "covariates" else name
    if columns:
        _add_columns(reading, pd.DataFrame(columns), request.settings, remarks)
    if "target" in names and reading.target is not None:
        if reading.target not in columns:
            reading.table = reading.table.drop(columns=reading.target)
        reading.target = reading.task = None
    return replace(request, **names)


def _are_names(values: Any) -> bool:
    is_list = isinstance(values, list | tuple | set | pd.Index)
    return is_list and all(isinstance(each, str | os.PathLike) for each in values)


def _as_table(values: Any, role: str, n_rows: int) -> pd.DataFrame:
    series = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(series, nw.Series) and not isinstance(values, pd.Series):
        table = _as_pandas(series.to_frame().to_native()).rename(columns={"": 0})
    else:
        table = _as_pandas(values).infer_objects()
    if len(table) != n_rows:
        fault = f" has {len(table):,} rows, but the data has {n_rows:,}. Give a value for each row."
        raise refusal(Option(role), fault)
    if table.shape[1] != 1 and role != "covariates":
        raise refusal(Option(role), f" has {table.shape[1]} columns. Give one.")
    return table


def _as_pandas(data: Any) -> pd.DataFrame:
    """By way of NumPy, since polars' own way needs pyarrow."""
    if isinstance(data, pd.DataFrame) or (frame := as_frame(data)) is None:
        table = pd.DataFrame(data)
        # Arrow's numbers lack some of NumPy's arithmetic.
        kinds = ((n, kind) for n, kind in table.dtypes.items() if isinstance(kind, pd.ArrowDtype))
        numbers = {name: float for name, kind in kinds if kind.kind in "iuf"}
        return table.astype(numbers) if numbers else table
    columns = {}
    for name, kind in frame.schema.items():
        cells = frame[name].to_list() if kind.is_nested() else frame[name].to_numpy()
        columns[name] = pd.Categorical(cells) if kind in (nw.Categorical, nw.Enum) else cells
    return pd.DataFrame(columns)


def _add_columns(
    reading: Reading, cells: pd.DataFrame, settings: Settings, remarks: Remarks
) -> None:
    typed = type_columns(Reading(cells, lambda names: cells[list(names)]), settings, remarks)
    reading.table = pd.concat(
        [reading.table.drop(columns=[*cells], errors="ignore"), typed], axis=1
    )
    of_table = reading.verbatim

    def verbatim(names: Sequence[str]) -> pd.DataFrame:
        own = of_table([name for name in names if name not in cells]).loc[cells.index]
        return pd.concat([own, cells], axis=1)[list(names)]

    reading.verbatim = verbatim
