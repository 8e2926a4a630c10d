"""What every reader takes and gives."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nearhit._data.compact import CompactColumns
from nearhit._io.settings import Settings
from nearhit._io.source import Source
from nearhit._utils.remarks import Remarks

Columns = Callable[[Sequence[str]], pd.DataFrame]


class PackedColumns(NamedTuple):
    """Columns that are too many for a data frame.

    unpack   gives a few of them in full
    dates    those that hold seconds since 1970
    """

    columns: CompactColumns
    unpack: Columns
    dates: Sequence[str] = ()


@dataclass
class Reading:
    """A table, and what is needed to write some of it again as it was.

    table        the columns that are held in full, labelled by each row's line or number
    verbatim     gives the named columns, for the same labels, with cells as the file has them
    packed       the columns that come before those of the table, in a sparse file or a genome
    row_word     what a row's label counts, for messages
    has_labels   whether `verbatim` also has `ROW_LABELS`
    has_types    whether the format declares them, so that text is meant as text
    plain_text   columns of text that need no second look
    genotypes    columns of numbers that the format makes nominal
    ids          columns that name the rows and are no features, such as PLINK's first five
    target       the column to explain, where the file itself says which
    task         what the file says of that column
    is_sparse    whether the file left out its zeros
    """

    table: pd.DataFrame
    verbatim: Columns
    row_word: str = "row"
    has_header: bool = True
    decimal: str = "."
    sep: str | None = None
    codec: str = "utf-8"
    packed: PackedColumns | None = None
    has_labels: bool = False
    has_types: bool = False
    plain_text: Collection[str] = ()
    genotypes: list[str] = field(default_factory=list)
    ids: pd.DataFrame | None = None
    target: str | None = None
    task: str | None = None
    is_sparse: bool = False

    @property
    def names(self) -> list[str]:
        packed = [] if self.packed is None else self.packed.columns.columns.tolist()
        return [*packed, *self.table.columns.tolist()]

    def in_full(self, names: Sequence[str]) -> "Reading":
        """A reading whose table has these columns."""
        if self.packed is None:
            return self
        unpacked = [name for name in names if name not in self.table]
        table = pd.concat([self.packed.unpack(unpacked), self.table], axis=1)
        return replace(self, table=table, packed=None, genotypes=unpacked * (not self.is_sparse))

    def features(self, rows: np.ndarray, names: list[str]) -> pd.DataFrame | CompactColumns:
        """The named columns, for the rows under a mask, in the form that they are held in."""
        if self.packed is None:
            return self.table[names] if rows.all() else self.table.loc[rows, names]
        columns = self.packed.columns
        return columns[rows, columns.columns.get_indexer(names)]

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.table.index[row]}"


class Reader(NamedTuple):
    matches: Callable[[Source], bool]
    read: Callable[[Source, Settings, Remarks], Reading]


def replace_columns(table: pd.DataFrame, columns: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """All at once: one by one takes quadratic time on a wide table."""
    if not columns:
        return table
    parts = [table.drop(columns=list(columns)), pd.DataFrame(columns, index=table.index)]
    return pd.concat(parts, axis=1)[table.columns]


def text_columns(table: pd.DataFrame) -> list[str]:
    kinds = zip(table.columns.tolist(), table.dtypes.tolist(), strict=True)
    return [name for name, dtype in kinds if dtype.kind == "O" and dtype.name != "category"]


def whole_if_possible(target: pd.Series) -> pd.Series:
    """Whole numbers again, where missing values or a workbook made floats of them."""
    is_whole = target.dtype.kind == "f" and (target % 1 == 0).all() and target.abs().max() < 2**53
    return target.astype("int64") if is_whole else target
