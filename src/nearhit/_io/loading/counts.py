"""Tables of frequencies, in which each row stands for many."""

import math

import numpy as np
import pandas as pd

from nearhit._data.genotypes import Genotypes
from nearhit._data.text.spellings import as_text
from nearhit._io.loading.roles import Roles
from nearhit._io.reading import Reading
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import Option
from nearhit._utils.remarks import quoted, refusal

_BYTES_IN_A_ROW, _BYTES_IN_A_CELL = 400, 60  # at the peak of a search
_WIDEST_GRID = 64
_TASTE = 2000  # rows


def as_counts(reading: Reading, name: str) -> np.ndarray:
    if isinstance(reading.packed and reading.packed.columns, Genotypes):
        raise refusal(Option("counts"), " does not apply to a genome. Leave it out.")
    cells = reading.in_full([name]).table[name]
    counts = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if len(odd := np.flatnonzero(~(np.isfinite(counts) & (counts == np.abs(counts.round()))))):
        cell = cells.iloc[odd[0]]
        held = "no value" if pd.isna(cell) else quoted(as_text(cell))
        fault = f" names {name!r}, which has {held} in {reading.place(odd[0])}. Give each row a "
        raise refusal(Option("counts"), fault, "whole number of at least 0. Weights are no counts.")
    require_memory(
        counts.sum() * (_BYTES_IN_A_ROW + _BYTES_IN_A_CELL * len(reading.names)),
        f"Written out, the table has {counts.sum():,.0f} rows, and",
        "Check that ",
        Option("counts"),
        " names a column of frequencies, or use a larger machine.",
    )
    return counts.astype(np.intp)


def row_numbers(table: pd.DataFrame) -> list[str]:
    """The columns that only number the rows, which the others tell apart anyway."""
    numbers = _numbering(table)
    rest = table.drop(columns=numbers)
    return numbers if numbers and rest.shape[1] > 1 and not rest.duplicated().any() else []


def _numbering(table: pd.DataFrame) -> list[str]:
    places = np.arange(len(table))
    return [
        name
        for name, cells in table.select_dtypes("number").items()
        if any(np.array_equal(cells.to_numpy(float, na_value=np.nan), places + n) for n in (0, 1))
    ]


def refuse_undeclared_counts(table: pd.DataFrame, roles: Roles, features: list[str]) -> None:
    """A column that is ignored may be part of the grid, or a remark beside it."""
    if table.shape[1] > _WIDEST_GRID:
        return
    if _may_be_a_grid(used := table[[*roles.features, roles.target]]):
        for part in (table, used):
            _refuse_grid(part, roles.target, features)


def _may_be_a_grid(table: pd.DataFrame) -> bool:
    """The first rows of most tables already hold too many values, which spares counting all."""
    head = table.iloc[:_TASTE]
    sizes = head.drop(columns=_numbering(head)).nunique(dropna=False)
    return math.prod(sorted(sizes.tolist())[:-1]) <= len(table)


def _refuse_grid(table: pd.DataFrame, target: str, features: list[str]) -> None:
    """In a complete grid that includes the target, no other column can be related to it."""
    table = table.drop(columns=[name for name in row_numbers(table) if name != target])
    sizes = table.nunique(dropna=False)
    for name in table.columns.intersection(features):
        others = sizes.drop(name)
        if (others > 1).sum() < 2 or math.prod(others.tolist()) != len(table):
            continue
        cells = table[name]
        is_whole = cells.dtype.kind in "iuf" and ((cells % 1 == 0) & (cells >= 0)).all()
        # A factor of an experiment has each of its levels equally often.
        is_factor = sizes[name] < len(table) and cells.value_counts().nunique() == 1
        if is_whole and not is_factor and not table[others.index].duplicated().any():
            raise refusal(
                f"Each combination of {target!r} and the other columns has one row, beside the "
                f"whole numbers of {name!r}, as in a table of frequencies. If it is one, give ",
                Option("counts", name),
                ". If each row is one observation, give ",
                Option("counts", "none"),
                ".",
            )
