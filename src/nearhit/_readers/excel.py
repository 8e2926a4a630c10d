"""Excel and OpenDocument workbooks."""

import difflib
import io
import re
import zipfile
import zlib
from typing import Any

import numpy as np
import pandas as pd

from nearhit._readers import layout
from nearhit._readers.delimited import find_decimal
from nearhit._readers.reading import Reading, Remarks, Settings
from nearhit._readers.source import check_size, damaged
from nearhit._utils.extras import require
from nearhit._utils.messages import listing

_BYTES_PER_CELL = 32  # calamine lays out every cell between a sheet's furthest values


def read_excel(data: bytes, settings: Settings, remarks: Remarks) -> Reading:
    if data.startswith(b"PK"):
        _check_archive(data, settings.max_bytes)
    calamine = require("python_calamine", extra="excel", purpose="Reading Excel")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _choose_sheet(book, settings.sheet)
        cells = np.array(sheet.to_python(), object)
    except calamine.PasswordError:
        raise ValueError("The workbook has a password. Save a copy without one.") from None
    except calamine.CalamineError:
        raise damaged("Excel") from None
    if not cells.size:
        raise ValueError(f"The sheet {sheet.name!r} is empty. Choose another with --sheet.")
    others = [repr(name) for name in book.sheet_names if name != sheet.name]
    choice = f" (--sheet for {listing(others)})" if others and settings.sheet is None else ""
    remarks.assumed.append(f"read as Excel, sheet {sheet.name!r}{choice}")

    rows = [[_as_text(cell) for cell in row] for row in cells[: layout.SAMPLE_ROWS]]
    header_row, first = layout.find_start(rows, settings.header, remarks)
    texts = [[c for c in row if isinstance(c, str)] for row in cells[first : layout.SAMPLE_ROWS]]
    decimal = settings.decimal or find_decimal(texts, None, remarks)
    cells[cells == ""] = None
    numbers = pd.RangeIndex(len(cells)) + sheet.start[0] + 1
    table = layout.drop_empty_rows(pd.DataFrame(cells, index=numbers, dtype=object).iloc[first:])
    if table.empty:
        raise ValueError(f"The sheet {sheet.name!r} has no rows. Choose another with --sheet.")
    header = None if header_row is None else rows[header_row]
    table, _ = layout.name_columns(table, header, remarks)

    def verbatim(names: Any) -> pd.DataFrame:
        columns = {name: pd.array([*map(_narrow, table[name])], object) for name in names}
        return pd.DataFrame(columns, index=table.index, dtype=object)

    return Reading(table.infer_objects(), verbatim, has_header=header is not None, decimal=decimal)


def _narrow(cell: Any) -> Any:
    """A workbook stores 3 as 3.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else cell


def _as_text(cell: Any) -> str:
    return str(_narrow(cell))


def _choose_sheet(book: Any, wanted: str | int | None) -> Any:
    names = book.sheet_names
    if wanted is None:
        sheets = map(book.get_sheet_by_name, names)
        tables = (sheet for sheet in sheets if sheet.width > 1 and sheet.height > 2)
        return next(tables, None) or book.get_sheet_by_index(0)
    if wanted in names:
        return book.get_sheet_by_name(wanted)
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return book.get_sheet_by_index(int(wanted) - 1)
    close = difflib.get_close_matches(str(wanted), names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing([*map(repr, names)], 10)}."
    raise ValueError(f"The workbook has no sheet {wanted!r}. {hint}")


def _check_archive(data: bytes, limit: int) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            if "content.xml" not in names and not any(name.startswith("xl/") for name in names):
                raise ValueError("The file is a zip archive, but no workbook. Unzip it first.")
            check_size(sum(m.file_size for m in archive.infolist()), limit, "Unpacked, the file")
            for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, names):
                what = "Laid out up to its furthest cell, a sheet"
                check_size(_area(archive.read(name)) * _BYTES_PER_CELL, limit, what)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise damaged("Excel") from None


def _area(sheet: bytes) -> int:
    """Of the cells that hold something. A sheet's own claim also counts formatted ones."""
    last_row, letters = b"0", set()
    for cell in re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', sheet):
        letters.add(cell[1])
        last_row = cell[2]
    last = max(letters, key=lambda column: (len(column), column), default=b"")
    return int(last_row) * sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last)))
