"""Parquet, Excel and ARFF. They get the values as they were read, or the table is refused."""

import io
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nearhit._data.text.spellings import as_text
from nearhit._io.reading import Reading
from nearhit._utils.remarks import Remarks, quoted

if TYPE_CHECKING:
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

_LARGEST_SHEET = (1_048_575, 16_384)
_LONGEST_CELL = 32_767
_EXACT_IN_A_FLOAT = 2**53
_FIRST_EXCEL_DAY = pd.Timestamp("1900-03-01")  # before it, spreadsheets disagree or have none
_PADDED, _LONG = r"\s*-?0\d+\s*", r"\s*-?\d{17,}\s*"  # digits that a number, or a float, loses
_ARFF_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})


def is_nominal(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "O")


def _values(written: pd.Series, reading: Reading, remarks: Remarks) -> pd.Series:
    """A column as it was read, but with every digit that the file has, and its zones as UTC."""
    typed = reading.table[written.name]
    kind = pd.api.types.infer_dtype(written)
    if typed.dtype.kind in "iuf" and not reading.has_types:
        code = f"{_PADDED}|{_LONG}" if typed.dtype.kind == "f" else _PADDED
        if kind == "string" and written[typed.notna()].str.fullmatch(code).any():
            return written.mask(typed.isna())
        if (typed.dropna() % 1 == 0).all() and typed.abs().max() < _EXACT_IN_A_FLOAT:
            return typed.astype("Int64")
    if kind == "decimal":
        return written.astype(object).mask(typed.isna())
    if isinstance(typed.dtype, pd.DatetimeTZDtype):
        remarks.note(
            f"the times of {written.name!r} were converted to UTC, as the format has no zones"
        )
        return typed.dt.tz_convert(None)
    return typed


def as_parquet(cells: pd.DataFrame, reading: Reading, remarks: Remarks) -> bytes:
    if not reading.has_types:
        cells = pd.DataFrame(
            {name: _values(column, reading, remarks) for name, column in cells.items()}
        )
    genotypes = set(reading.genotypes).intersection(cells.columns)
    cells = cells.astype(dict.fromkeys(genotypes, pd.CategoricalDtype([0, 1, 2])))
    return bytes(cells.to_parquet(index=False))


def _has_whole_milliseconds(column: pd.Series) -> bool:
    return bool((column.dropna() == column.dropna().dt.floor("ms")).all())


def as_arff(cells: pd.DataFrame, reading: Reading, remarks: Remarks) -> bytes:
    lines, columns, omitted = ["@relation selected"], [], []
    for name, written in cells.items():
        values = _values(written, reading, remarks)
        kind, tokens, zero = _attribute(values, name in reading.genotypes, remarks)
        lines.append(f"@attribute {_quote(name)} {kind}")
        columns.append(tokens.astype(object).fillna("?"))
        omitted.append(zero)

    def as_row(cells: tuple[str, ...]) -> str:
        if not reading.is_sparse:
            return ",".join(cells)
        return "{" + ",".join(f"{i} {c}" for i, c in enumerate(cells) if c != omitted[i]) + "}"

    return "\n".join([*lines, "@data", *map(as_row, zip(*columns, strict=True)), ""]).encode()


def _quote(label: object) -> str:
    return f"'{as_text(label).translate(_ARFF_ESCAPES)}'"


def _attribute(
    column: pd.Series, is_genotype: bool, remarks: Remarks
) -> tuple[str, pd.Series, str | None]:
    """A column's type, its tokens, and the one that a sparse row leaves out."""

    def refusal(what: str) -> ValueError:
        return ValueError(f"ARFF can't hold the {what} of {column.name!r}. Write .parquet or .csv.")

    kind, known = column.dtype.kind, column.dropna()
    if kind == "M":
        if not _has_whole_milliseconds(column):
            raise refusal("fractions of a millisecond")
        tokens = pd.Series(np.datetime_as_string(column.to_numpy(), "ms"), column.index)
        return "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\"", tokens.mask(column.isna()), None
    if kind == "m":
        remarks.note(
            f"the durations of {column.name!r} were written in seconds, as ARFF has no others"
        )
        column = column / pd.Timedelta(seconds=1)
    elif kind in "iu" and ((known > _EXACT_IN_A_FLOAT) | (known < -_EXACT_IN_A_FLOAT)).any():
        raise refusal("long whole numbers")
    if column.dtype.kind in "iuf" or pd.api.types.infer_dtype(column) == "decimal":
        tokens = column.astype(object).map(lambda n: str(n).removesuffix(".0"), na_action="ignore")
        return ("{0,1,2}", tokens, None) if is_genotype else ("numeric", tokens, "0")
    labels = [*map(_quote, column.cat.categories if column.dtype == "category" else known.unique())]
    tokens = column.astype(object).map(_quote, na_action="ignore")
    return "{" + ",".join(labels) + "}", tokens, next(iter(labels), None)


class _InFull(float):
    """XlsxWriter formats a number with 16 digits, and some need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).removesuffix(".0")


def as_workbook(cells: pd.DataFrame, reading: Reading, remarks: Remarks) -> bytes:
    import xlsxwriter

    if any(size > most for size, most in zip(cells.shape, _LARGEST_SHEET, strict=True)):
        raise ValueError("The table is too large for an Excel sheet. Write .csv or .parquet.")
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, (name, written) in enumerate(cells.items()):
            column, form = _values(written, reading, remarks), None
            if column.dtype.kind in "mM":
                pattern = _time_pattern(column.dropna())
                form = pattern and book.add_format({"num_format": pattern})
            _write_cell(sheet, 0, place, name, None)
            for row, cell in column.astype(object).reset_index(drop=True).dropna().items():
                _write_cell(sheet, row + 1, place, cell, form)
        sheet.autofit()
    return file.getvalue()


def _time_pattern(known: pd.Series) -> str | None:
    """How Excel is to show dates or durations. None if it can't hold them, so they go as text."""
    is_duration = known.dtype.kind == "m"
    least = pd.Timedelta(0) if is_duration else _FIRST_EXCEL_DAY
    if (known < least).any() or not _has_whole_milliseconds(known):
        return None
    if is_duration:
        return "[h]:mm:ss"
    return "yyyy-mm-dd" if (known == known.dt.normalize()).all() else "yyyy-mm-dd hh:mm:ss"


def _write_cell(
    sheet: "Worksheet", row: int, place: int, cell: object, form: "Format | None"
) -> None:
    if form:
        sheet.write_datetime(row, place, cell, form)
    elif isinstance(cell, bool | np.bool_):
        sheet.write_boolean(row, place, bool(cell))
    elif isinstance(cell, int | float | Decimal) and _is_a_float(cell):
        sheet.write_number(row, place, _InFull(cell))
    elif len(text := str(cell)) <= _LONGEST_CELL:
        sheet.write_string(row, place, text)  # never a formula or a link
    else:
        raise ValueError(f"{quoted(text)} is too long for an Excel cell. Write .csv or .parquet.")


def _is_a_float(number: float | Decimal) -> bool:
    if isinstance(number, Decimal):
        return Decimal(repr(float(number))) == number
    return (
        bool(np.isfinite(number)) if isinstance(number, float) else abs(number) <= _EXACT_IN_A_FLOAT
    )
