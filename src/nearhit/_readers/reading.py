"""What every reader takes and gives."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import pandas as pd

from nearhit._data.compact import CompactColumns


@dataclass(frozen=True)
class Settings:
    """What the user has said about a file. None leaves it to the reader."""

    max_bytes: int
    sep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    date_order: str | None = None
    as_text: Collection[str] = ()  # columns whose text is not to be read as numbers or dates

    def keeps_as_text(self, name: str) -> bool:
        return any(name.casefold() == kept.casefold() for kept in self.as_text)


@dataclass
class Remarks:
    """Kept until the table is read, so that a refusal comes alone."""

    assumed: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


@dataclass
class Reading:
    """A table, and what is needed to write some of it again as it was.

    table       labelled by each row's line in the file, or by its number
    verbatim    gives the named columns, for the same labels, with cells as the file has them
    row_word    what a row's label counts, for messages
    settled     columns of text that need no second look
    genotypes   columns of numbers that the format makes nominal
    people      PLINK's leading columns, which are no features
    is_sparse   whether the file left out its zeros
    """

    table: pd.DataFrame
    verbatim: Callable[[Sequence[str]], pd.DataFrame]
    row_word: str = "row"
    has_header: bool = True
    decimal: str = "."
    sep: str | None = None
    encoding: str = "utf-8"
    settled: Collection[str] = ()
    genotypes: list[str] = field(default_factory=list)
    people: pd.DataFrame | None = None
    is_sparse: bool = False


@dataclass
class CompactReading:
    """A file whose columns are too many for a data frame.

    X        the columns that can be features
    names    all columns
    narrow   gives a few of them in full
    dates    the columns of X that hold seconds since 1970
    """

    X: CompactColumns
    names: list[str]
    narrow: Callable[[Sequence[str]], Reading]
    people: pd.DataFrame | None = None
    dates: Sequence[str] = ()


def whole_if_possible(target: pd.Series) -> pd.Series:
    """Whole numbers again, where missing values or a workbook made floats of them."""
    is_whole = target.dtype.kind == "f" and (target % 1 == 0).all() and target.abs().max() < 2**53
    return target.astype("int64") if is_whole else target


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(text: object, most: int = 40) -> str:
    """A cell or a line, short enough for a message."""
    text = str(text)
    return repr(text if len(text) <= most else text[: most - 3] + "...")
