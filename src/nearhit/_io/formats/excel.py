"""Excel and OpenDocument workbooks."""

import datetime as dt
import io
import zipfile
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from nearhit._data.text.numbers import find_decimal
from nearhit._data.text.spellings import UNSAVED_FORMULA, as_text
from nearhit._io.cleaning import layout
from nearhit._io.cleaning.finishing import finish_untyped, without_footnotes
from nearhit._io.formats.xlsx import Archive
from nearhit._io.names import name_columns
from nearhit._io.reading import Reading, replace_columns
from nearhit._io.settings import Settings
from nearhit._io.source import Source, check_size, damaged
from nearhit._utils.extras import require
from nearhit._utils.messages import Option, did_you_mean, listing
from nearhit._utils.remarks import Remarks, refusal

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ParseError, RuntimeError, LookupError)
_BYTES_PER_CELL = 32
_DAY = dt.timedelta(days=1)
_NEAR = 50 * 365 * _DAY  # a plain number that is so near a column's dates is one too


class _Grid(NamedTuple):
    """A sheet's cells from A1 on, with "" for an empty one."""

    name: str
    cells: np.ndarray
    merged: list[tuple[slice, slice]]
    epoch: dt.datetime


def is_workbook(source: Source) -> bool:
    return source.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    grid = _load(source.data, settings, remarks)
    cells = grid.cells
    for rows, columns in grid.merged:  # only downwards for now, or a title would fill its row
        cells[rows, columns.start] = cells[rows.start, columns.start]
    filled = cells != ""
    kept = np.flatnonzero(filled.any(axis=1))
    kept = kept[kept >= (settings.skip or 0)]
    kept = kept[: max(len(kept) - (settings.skip_footer or 0), 0)]
    if not len(kept):
        raise refusal(
            f"The sheet {grid.name!r} is empty. Choose another with ", Option("sheet"), "."
        )
    top, end, left = kept[0], kept[-1] + 1, filled[kept].any(axis=0).argmax()

    def texts(rows: np.ndarray) -> list[list[str]]:
        return [[as_text(cell).removesuffix(" 00:00:00") for cell in row] for row in rows]

    sample = cells[top:end, left:][: layout.SAMPLE_ROWS]
    header_row, first = layout.find_start(texts(sample), settings, remarks)
    typed_in = [[cell if isinstance(cell, str) else "" for cell in row] for row in sample[first:]]
    decimal = settings.decimal or find_decimal(typed_in, None, remarks)
    body = cells[top + first : end, left:]

    def as_table() -> pd.DataFrame:
        numbers = pd.RangeIndex(len(body)) + top + first + 1
        values = body.copy()
        values[body == ""] = None
        return pd.DataFrame(values, numbers, dtype=object)

    table = layout.drop_empty_rows(as_table())
    if settings.skip_footer is None:
        table = without_footnotes(table, remarks)
    if table.empty:
        raise refusal(
            f"The sheet {grid.name!r} has no rows. Choose another with ", Option("sheet"), "."
        )
    if grid.merged:
        for rows, columns in grid.merged:
            cells[rows, columns] = cells[rows.start, columns.start]
        table = as_table().loc[table.index]
    header = None if header_row is None else texts(sample[[header_row]])[0]
    table = name_columns(table, header, remarks).table
    mended = {name: _on_one_scale(column, grid.epoch) for name, column in table.items()}
    table = replace_columns(table, {n: found for n, found in mended.items() if found is not None})

    def verbatim(names: Sequence[str]) -> pd.DataFrame:
        columns = {name: pd.array([*map(_narrow, table[name])], object) for name in names}
        return pd.DataFrame(columns, index=table.index, dtype=object)

    reading = Reading(table.infer_objects(), verbatim, has_header=bool(header), decimal=decimal)
    return finish_untyped(reading, settings, remarks)


def _narrow(cell: object) -> object:
    """A workbook stores 3 as 3.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16 else cell


def _load(data: bytes, settings: Settings, remarks: Remarks) -> _Grid:
    calamine = require("python_calamine", extra="excel", purpose="Reading Excel")
    try:
        archive = Archive(data, settings.max_bytes) if data.startswith(b"PK") else None
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _choose_sheet(book, archive, settings.sheet, calamine.SheetVisibleEnum.Visible)
        unsaved = archive.unsaved_formulas(sheet.name) if archive else []
        height, width = np.max([sheet.end or (0, 0), *unsaved], axis=0) + 1
        check_size(height * width * _BYTES_PER_CELL, settings.max_bytes, "Laid out, the sheet")
        values, ranges = np.array(sheet.to_python(), object), sheet.merged_cell_ranges or []
    except calamine.PasswordError:
        raise refusal("The workbook has a password. Save a copy without one.") from None
    except (calamine.CalamineError, UnicodeError, *_DAMAGE):
        raise damaged("Excel") from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which can't be imported
            raise
        raise damaged("Excel") from None
    cells = np.full((height, width), "", object)
    if sheet.start:
        cells[sheet.start[0] :, sheet.start[1] :][: len(values), : values.shape[1]] = values
    for place in unsaved:
        cells[place] = UNSAVED_FORMULA
    merged = [
        (slice(top, bottom + 1), slice(left, right + 1))
        for (top, left), (bottom, right) in ranges
        if top < height and left < width
    ]
    remarks.note_format(f"Excel, sheet {sheet.name!r}")
    others = [repr(name) for name in book.sheet_names if name != sheet.name]
    if others and settings.sheet is None:
        remarks.note(Option("sheet"), f" chooses another: {listing(others)}")
    is_late = archive is not None and archive.counts_from_1904
    epoch = dt.datetime(1904, 1, 1) if is_late else dt.datetime(1899, 12, 30)
    return _Grid(sheet.name, cells, merged, epoch)


def _choose_sheet(
    book: "CalamineWorkbook", archive: Archive | None, wanted: str | int | None, visible: object
) -> "CalamineSheet":
    def load(name: str) -> "CalamineSheet":
        if archive:
            archive.check_sheet(name)
        return book.get_sheet_by_name(name)

    names = book.sheet_names
    if wanted is None:
        shown = [about.name for about in book.sheets_metadata if about.visible == visible] or names
        tables = (sheet for sheet in map(load, shown) if sheet.width > 1 and sheet.height > 2)
        return next(tables, None) or load(shown[0])
    if wanted in names:
        return load(str(wanted))
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return load(names[int(wanted) - 1])
    hint = did_you_mean(str(wanted), names, f"It has {listing([*map(repr, names)], 10)}.")
    raise refusal(f"The workbook has no sheet {wanted!r}. {hint}")


def _on_one_scale(column: pd.Series, epoch: dt.datetime) -> pd.Series | None:
    """Dates, times and durations are all counts of days, which each cell's format dresses up.

    None if the column's cells agree already.
    """
    kinds = set(map(type, column)) - {type(None), str, bool}
    if len(kinds) < 2 or kinds <= {int, float}:
        return None
    moments = {cell: _as_moment(cell) for cell in column if isinstance(cell, dt.date)}
    # Excel counts a 29 February 1900, so days before it are one nearer to the epoch.
    spans = {c: m - epoch - _DAY * (m < dt.datetime(1900, 3, 1)) for c, m in moments.items()}
    dates = [moments[cell] for cell, span in spans.items() if span > 366 * _DAY]
    earliest, latest = (min(dates) - _NEAR, max(dates)) if dates else (epoch, epoch)
    are_numbers = 2 * sum(type(cell) in (int, float) for cell in column) > column.count()

    def convert(cell: object) -> object:
        if isinstance(cell, dt.time):
            span = dt.datetime.combine(epoch, cell) - epoch
        elif isinstance(cell, dt.date):
            span = spans[cell]
        elif type(cell) in (int, float) and abs(days := float(cell)) < 2e6:  # type: ignore[arg-type]
            span = dt.timedelta(seconds=round(days * 86400, 3))
        elif isinstance(cell, dt.timedelta):
            span = cell
        else:
            return cell
        if not dates:
            return (cell if isinstance(cell, float) else span / _DAY) if are_numbers else span
        if not span:  # what a formula gives for an empty date
            return None
        is_near = earliest - epoch <= span <= latest - epoch + _NEAR and span > 366 * _DAY
        return epoch + span if is_near else moments.get(cell, cell)  # type: ignore[call-overload]

    return pd.Series([*map(convert, column)], column.index, object)


def _as_moment(day: dt.date) -> dt.datetime:
    return day if isinstance(day, dt.datetime) else dt.datetime.combine(day, dt.time())
