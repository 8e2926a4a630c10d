"""`read_table`: choose the reader by a file's content, and finish the table."""

import os
import re
import sys
from collections.abc import Collection
from dataclasses import replace
from typing import IO, Any, Literal

import numpy as np
import pandas as pd

from nearhit._readers.arff import ArffFile, is_arff, read_arff
from nearhit._readers.cells import replace_columns, type_columns
from nearhit._readers.delimited import SEPARATORS, read_delimited
from nearhit._readers.excel import read_excel
from nearhit._readers.genetics import BED_START, recognize_genotypes
from nearhit._readers.layout import drop_empty_rows
from nearhit._readers.parquet import read_parquet
from nearhit._readers.reading import CompactReading, Reading, Remarks, Settings
from nearhit._readers.source import PARQUET_START, WORKBOOK_STARTS, parse_size, read_bytes
from nearhit._readers.sparse_arff import as_sparse_frame, read_sparse_arff
from nearhit._readers.text import as_utf8
from nearhit._readers.totals import find_totals
from nearhit._utils.messages import warn

File = str | os.PathLike[str] | IO[Any]

_FLAGS_IN_PYTHON = {
    "--no-header": "header=False",
    "--header": "header=True",
    "--date-order dmy or mdy": "date_order='dmy' or 'mdy'",
    "--decimal point or comma": "decimal='.' or ','",
    "--max-size": "`max_size`",
    **{
        f"--{name}": f"`{name}`"
        for name in ("sep", "encoding", "sheet", "categorical", "target", "phenotype")
    },
}


def read_table(
    file: File,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | int | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    categorical: Collection[str] = (),
    max_size: int | str = "2GB",
    verbose: bool = False,
) -> pd.DataFrame:
    """Read delimited text, Excel, Parquet, ARFF, GAMETES or PLINK `.raw`, with no cleaning first.

    The content decides the format, not the name. Whatever is doubtful gets a `NearhitWarning`.

    Parameters
    ----------
    file : path, open file, or "-" for standard input
        It may be compressed with gzip, bzip2 or xz.
    sep : str, optional
        One character, or "comma", "semicolon", "tab", "pipe" or "space" (runs of spaces and tabs).
    encoding : str, optional
        Needed for anything but UTF-8, UTF-16 and Windows-1252.
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether the table's first row holds names. Without one, columns are named "1", "2", ...
    sheet : str or int, optional
        An Excel sheet's name, or its number from 1. The default is the first with a table.
    date_order : {"dmy", "mdy"}, optional
        How to read 01/02/2024, where the column does not show it.
    categorical : collection of str, optional
        Columns to return as categories, whatever they look like.
    max_size : int or str, default="2GB"
        The most bytes to accept, before and after unpacking.
    verbose : bool, default=False
        Print what was assumed on standard error.

    Returns
    -------
    pandas.DataFrame
        Numbers, dates, text and categories, ready for any scorer. PLINK's five leading columns
        are the index, and its phenotype comes last. Sparse ARFF gives sparse columns.
    """
    categorical = [categorical] if isinstance(categorical, str) else list(categorical)
    try:
        settings = check_settings(
            Settings(parse_size(max_size), sep, encoding, decimal, header, sheet, date_order)
        )
        reading, remarks = read(file, replace(settings, as_text=categorical))
    except ValueError as error:
        raise ValueError(in_python(str(error))) from None
    for assumption in remarks.assumed if verbose else ():
        print(f"nearhit: {in_python(assumption)}", file=sys.stderr)
    for doubt in remarks.doubts:
        warn(in_python(doubt))
    table = as_sparse_frame(reading) if isinstance(reading, CompactReading) else reading.table
    if absent := [name for name in categorical if name not in table.columns]:
        raise ValueError(f"categorical names {absent[0]!r}, which is no column of the file.")
    if isinstance(reading, CompactReading):
        full = reading.narrow(categorical).table
        return table.assign(**{n: pd.Categorical(full[n]) for n in categorical})
    calls = pd.CategoricalDtype([0, 1, 2])
    codes = table[reading.genotypes].to_numpy(np.float32, na_value=np.nan).T
    nominal = {
        name: pd.Categorical.from_codes(column, dtype=calls)
        for name, column in zip(
            reading.genotypes, np.nan_to_num(codes, nan=-1).astype(np.int8), strict=True
        )
    }
    table = replace_columns(table, nominal | {n: table[n].astype("category") for n in categorical})
    if reading.people is None:
        return table.reset_index(drop=True)
    return table.set_axis(pd.MultiIndex.from_frame(reading.people))


def in_python(message: str) -> str:
    """Readers word their remedies for the command line."""
    return re.sub("|".join(_FLAGS_IN_PYTHON), lambda flag: _FLAGS_IN_PYTHON[flag[0]], message)


def check_settings(settings: Settings) -> Settings:
    sep, decimal = settings.sep, settings.decimal
    if sep is not None:
        sep = {**SEPARATORS, r"\t": "\t", r"\s+": " "}.get(sep, sep)
        if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
            raise ValueError(f"--sep is {sep!r}. Give one character, or {', '.join(SEPARATORS)}.")
    if decimal is not None:
        decimal = {"point": ".", "comma": ","}.get(decimal, decimal)
        if decimal not in (".", ","):
            raise ValueError(f"The decimal mark is {decimal!r}. Give --decimal point or comma.")
    if settings.date_order not in (None, "dmy", "mdy"):
        raise ValueError(f"The order is {settings.date_order!r}. Give --date-order dmy or mdy.")
    if settings.header is not None and not isinstance(settings.header, bool):
        raise ValueError(f"header is {settings.header!r}. Give True, False or None.")
    return replace(settings, sep=sep, decimal=decimal)


def read(file: File, settings: Settings) -> tuple[Reading | CompactReading, Remarks]:
    data, remarks = read_bytes(file, settings.max_bytes), Remarks()
    if data.startswith(BED_START):
        raise ValueError(
            "This is a PLINK .bed, which needs its .bim and .fam beside it. Give the unpacked "
            "file's name to a command, or to nearhit.read_plink."
        )
    is_workbook = data.startswith(WORKBOOK_STARTS)
    if settings.sheet is not None and not is_workbook:
        raise ValueError("The file is no workbook, so it has no sheets. Leave out --sheet.")
    if is_workbook:
        reading = _finish(read_excel(data, settings, remarks), settings, remarks)
    elif data.startswith(PARQUET_START) and b"\0" in data[:4096]:
        reading = read_parquet(data, settings, remarks)
        reading.table, doubts = type_columns(reading, settings, declared=True)
        remarks.doubts += doubts
    else:
        data, encoding = as_utf8(data, settings.encoding)
        if is_arff(data):
            arff = ArffFile(data, encoding, remarks)
            if arff.is_sparse:
                return read_sparse_arff(arff, settings), remarks
            reading = read_arff(arff, settings)
        else:
            reading = _finish(read_delimited(data, encoding, settings, remarks), settings, remarks)
    if reading.table.empty:
        raise ValueError("The file has no rows of values. Check the export that made it.")
    recognize_genotypes(reading, remarks)
    return reading, remarks


def _finish(reading: Reading, settings: Settings, remarks: Remarks) -> Reading:
    """For formats that declare no types, and that people edit by hand."""
    typed, doubts = type_columns(reading, settings)
    n_rows, doubts_of_totals = find_totals(reading.table, typed, reading.row_word)
    if n_rows < len(typed):  # the total's label was no stray text after all
        reading.table = reading.table.iloc[:n_rows]
        typed, doubts = type_columns(reading, settings)
    remarks.doubts += doubts + doubts_of_totals
    reading.table = drop_empty_rows(typed)
    return reading
