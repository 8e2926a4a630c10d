"""Write some of the input's columns again, so that they read back as they were read."""

import gzip
import sys
from pathlib import Path

import pandas as pd

from nearhit._data.text.spellings import MISSING, as_text, is_number
from nearhit._io.genomes.genetics import has_people
from nearhit._io.reading import Reading
from nearhit._io.source import check_size
from nearhit._io.writers.files import (
    as_text_cell,
    is_formula,
    print_lines,
    quote_returns,
    whole_file,
)
from nearhit._io.writers.typed_tables import as_arff, as_parquet, as_workbook, is_nominal
from nearhit._utils.extras import require
from nearhit._utils.messages import listing
from nearhit._utils.remarks import Remarks, option_with, quoted

_TEXT = ("", ".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".arff", ".raw")
_WITH_TYPES = {".arff": as_arff, ".parquet": as_parquet, ".xlsx": as_workbook}
_COPIES_OF_TEXT = 4  # while it is joined and encoded


def check_format(path: Path | None) -> None:
    suffix = _suffix(path)
    is_packed = path is not None and path.suffix.lower() == ".gz"
    if suffix == ".xlsx" and not is_packed:
        require("xlsxwriter", extra="excel", purpose="Writing Excel")
    elif suffix == ".parquet" and not is_packed:
        require("pyarrow", extra="parquet", purpose="Writing Parquet")
    elif suffix not in _TEXT:
        raise ValueError(
            f"--output can't be {path}. End it in .csv, .tsv, .xlsx, .parquet, .arff or .raw."
        )


def _suffix(path: Path | None) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix if path else ""


def write_columns(reading: Reading, names: list[str], path: Path | None, max_bytes: int) -> Remarks:
    """The target is the last of the `names`. Without a path, they go to standard output."""
    suffix, remarks = _suffix(path), Remarks()
    if suffix != ".parquet":
        size = sum(_repeated_text(reading.table[name]) for name in names)
        check_size(size * _COPIES_OF_TEXT, max_bytes, "With its repeated text, the table")
    if suffix == ".raw" and has_people(reading) and names[-1] == reading.table.columns[-1]:
        assert reading.ids is not None
        order = [*reading.ids.columns, names[-1], *names[:-1]]  # the format's own
        cells = reading.verbatim(order).rename(columns={names[-1]: "PHENOTYPE"})
    else:
        cells = reading.verbatim(names)
    cells = cells.loc[reading.table.index]
    if reading.has_types and suffix not in (".parquet", ".arff"):
        _warn_of_lost_types(reading.table[names], remarks)
    if set(reading.genotypes).intersection(names) and suffix not in (".parquet", ".arff", ".raw"):
        remarks.note("to read the genotypes back as categories, give --categorical all")
    if path is None and (sys.stdout.isatty() or reading.codec == "utf-8"):
        print_lines(_as_text(cells, reading, suffix, remarks), escape=sys.stdout.isatty())
        return remarks
    if suffix in _WITH_TYPES:
        data = _WITH_TYPES[suffix](cells, reading, remarks)
    else:
        data = _encoded(_as_text(cells, reading, suffix, remarks), reading.codec)
    if path is None:
        sys.stdout.buffer.writelines(data.splitlines(keepends=True))  # to notice a closed pipe
        return remarks
    with whole_file(path) as file:
        file.write(gzip.compress(data, 6) if path.suffix.lower() == ".gz" else data)
    return remarks


def _encoded(text: str, codec: str) -> bytes:
    """As it was read, so that a code page that passed for Windows-1252 loses no byte."""
    try:
        return text.encode(codec)
    except UnicodeEncodeError as error:  # a second file brought it
        raise ValueError(
            f"The table is in {codec}, which has no {quoted(text[error.start : error.end])}. "
            "Write .xlsx or .parquet, or save the table as UTF-8."
        ) from None


def _repeated_text(column: pd.Series) -> int:
    """Categories hold each text once, however many rows have it."""
    if column.dtype != "category":
        return 0
    return sum(len(str(label)) * count for label, count in column.value_counts().items())


def _warn_of_lost_types(table: pd.DataFrame, remarks: Remarks) -> None:
    """Text and workbooks can't declare that `7` is a category, or that `NA` is a label."""
    for name, column in table.items():
        labels = [*map(as_text, column.dropna().unique())] if is_nominal(column) else []
        if found := next((label for label in labels if label in MISSING), None):
            start, option = "A label will read back as missing in ", ("na", f"{name}=none")
        elif found := next(filter(is_number, labels), None):
            start, option = "Categories may read back as numbers in ", ("categorical", name)
        else:
            continue
        remedy = ". Write .parquet, or read this file with ", option_with(*option), "."
        remarks.warn_of_column(start, name, quoted(found), *remedy)


def _as_text(cells: pd.DataFrame, reading: Reading, suffix: str, remarks: Remarks) -> str:
    sep = reading.sep or ","
    if suffix in (".tsv", ".tab"):
        sep = "\t"
    elif (sep == " " and suffix != ".raw") or (suffix == ".csv" and sep != ";"):
        sep = ";" if reading.decimal == "," else ","
    header = [as_text_cell(name) for name in cells.columns]
    changed = [repr(new) for new, old in zip(header, cells.columns, strict=True) if new != old]
    if changed:
        remarks.note(f"so that they stay text, some names were written as {listing(changed, 3)}")
    for name, column in cells.items():
        is_text = name not in reading.table or reading.table[name].dtype.kind == "O"
        texts = column.unique() if is_text else ()
        if found := next((c for c in texts if isinstance(c, str) and is_formula(c)), None):
            remarks.warn(
                f"A spreadsheet would run {quoted(found)} in column {name!r} as a formula. "
                "To open the table in one, write it as .xlsx."
            )
            break
    names = header if reading.has_header else False
    return quote_returns(
        lambda quoting: cells.to_csv(
            sep=sep, header=names, index=False, lineterminator="\n", quoting=quoting
        )
    )
