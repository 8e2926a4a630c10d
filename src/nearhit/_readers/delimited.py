"""Delimited text. The first rows show the dialect and layout, and pandas then parses it once."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from nearhit._readers import layout
from nearhit._readers.reading import Reading, Remarks, Settings, counted, quoted
from nearhit._readers.spellings import MISSING, decimal_mark, is_number

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
_SAMPLE_BYTES = 2**19
_FEWEST_SAMPLE_LINES = 8
_WIDE = 1000
_CALL = re.compile(r"[A-Za-z]{1,2}|--|[A-Z0-9.][/|][A-Z0-9.]")
_SPACED_NUMBERS = re.compile(r"(?<!\S)[-+]?[\d.]+ +[-+]?[\d.]+(?!\S)")


def read_delimited(data: bytes, encoding: str, settings: Settings, remarks: Remarks) -> Reading:
    lines = _first_lines(data)
    sep = settings.sep or _find_separator(lines)
    ends, rows = [0], []  # ends[r] lines come before row r
    for end, row in _records(iter(lines), sep):
        ends.append(end)
        rows.append(row)
    width = layout.usual_width(rows)
    if width < 2 and any(map(any, rows)):
        raise ValueError(
            f"The file has only one column, starting {quoted(lines[0].strip())}. Relief needs "
            "features and a target. If they are there, name the separator with --sep."
        )
    header_row, first = layout.find_start(rows, settings.header, remarks)
    decimal = settings.decimal or find_decimal(rows[first:], sep, remarks)
    kind = next((name for name, mark in SEPARATORS.items() if mark == sep), repr(sep))
    mark = "point" if decimal == "." else "comma"
    remarks.assumed.insert(0, f"read as {kind}-separated text, {encoding}, decimal {mark}")

    above = rows[first - 1] if first else []
    if settings.header is header_row is None and len(above) > 1 and above[0][:1] != "#":
        fits = len(above) == width or sep == " "
        if not fits:  # a header of another width is no title
            raise _ragged(ends[first] + 1, width, len(above))
    body = _Body(data, len("".join(lines[: ends[first]]).encode()), ends[first], sep, width)
    table = body.parse(decimal=decimal, na_values=list(MISSING))
    body.check_widths(table)
    table = layout.drop_empty_rows(table)
    if table.empty:
        raise ValueError("The file has a header but no rows. Check the export that made it.")
    header = None if header_row is None else _fit_header(rows[header_row], table, body)
    table, places = layout.name_columns(table, header, remarks)

    def verbatim(names: Sequence[str]) -> pd.DataFrame:
        columns = [places[name] for name in names]
        cells = body.parse(dtype=object, na_filter=False)
        return cells[columns].set_axis(names, axis=1)

    calls = _columns_of_calls(rows[first:], body) if width > _WIDE else set()
    settled = {name for name, place in places.items() if place in calls}
    return Reading(table, verbatim, "line", header is not None, decimal, sep, encoding, settled)


def _columns_of_calls(rows: list[list[str]], body: "_Body") -> set[int]:
    """Genotypes such as AG or 0/1. A look at each such column would outlast the parsing."""
    rows = [row for row in rows[:20] if len(row) == body.width]
    labels = {cell for cell in set().union(*rows) if cell in MISSING or _CALL.fullmatch(cell)}
    if not labels - MISSING or body.may_be_padded():
        return set()
    columns = enumerate(map(set, zip(*rows, strict=True)))
    return {place for place, cells in columns if cells <= labels and not cells <= MISSING}


def find_decimal(rows: Sequence[layout.Row], sep: str | None, remarks: Remarks) -> str:
    cells = dict.fromkeys(cell.strip() for row in rows for cell in layout.edges(row))
    if sep != ";" and not any("," in cell for cell in cells):
        return "."
    mark, ambiguous = decimal_mark(cells)
    if mark or not ambiguous or ("," not in ambiguous and sep != ";"):
        return mark or "."
    mark = "," if "," in ambiguous and sep == ";" else "."
    remarks.doubts.append(
        f"The mark in {ambiguous!r} may be a decimal mark or may group thousands. It was read as "
        f"{'the first' if mark in ambiguous else 'the second'}. Give --decimal point or comma."
    )
    return mark


class _Body:
    """The rows below the header."""

    def __init__(self, data: bytes, start: int, lines_above: int, sep: str, width: int) -> None:
        self.data, self.start, self.lines_above = data, start, lines_above
        self.sep, self.width = sep, width

    def _stream(self) -> io.BytesIO:
        stream = io.BytesIO(self.data)
        stream.seek(self.start)
        return stream

    def parse(self, **options: Any) -> pd.DataFrame:
        try:
            table = pd.read_csv(
                self._stream(),
                sep=r"\s+" if self.sep == " " else self.sep,
                header=None,
                names=range(self.width),
                skipinitialspace=True,
                skip_blank_lines=False,  # so that rows keep their line numbers
                keep_default_na=False,
                low_memory=False,  # in pieces, a column could get two types
                **options,
            )
        except pd.errors.ParserError as error:
            if "EOF inside string" in str(error):
                raise ValueError(
                    "A quotation mark is never closed, so the file may be truncated. "
                    "Save it again, or remove the stray mark."
                ) from None
            self._find_ragged_row()
            raise ValueError(f"The file can't be read as a table: {str(error).strip()}") from None
        if not isinstance(table.index, pd.RangeIndex):  # pandas' answer to a long first row
            self._find_ragged_row()
        return table.set_axis(pd.RangeIndex(len(table)) + self.lines_above + 1)

    def may_be_padded(self) -> bool:
        """Whether any cell may have space around it that the parser leaves there."""
        text = self.data[self.start :]
        if not text.isascii() or (self.sep != "\t" and b"\t" in text):
            return True
        ends = [' "', '" '] if self.sep == " " else [f" {self.sep}", " \r", " \n", ' "', '" ']
        return b" " in text and (text.endswith(b" ") or any(end.encode() in text for end in ends))

    def check_widths(self, table: pd.DataFrame) -> None:
        """pandas fills a short row with missing values, which would hide a truncated file."""
        if not table.iloc[:, -1].isna().any():
            return
        if self.sep != " " and self.sep.isascii() and b'"' not in self.data:
            # Several times quicker than bytes.count, for a byte this common.
            blocks = np.array_split(np.frombuffer(self.data, np.uint8, offset=self.start), 256)
            n_separators = sum(np.count_nonzero(block == ord(self.sep)) for block in blocks)
            if n_separators == len(table) * (self.width - 1):
                return
        self._find_ragged_row()

    def _find_ragged_row(self) -> None:
        for line, row in _records(io.TextIOWrapper(self._stream(), "utf-8"), self.sep):
            if len(row) > self.width or (len(row) < self.width and "".join(row).strip()):
                raise _ragged(self.lines_above + line, len(row), self.width, row)


def _ragged(line: int, length: int, width: int, row: Sequence[str] = ()) -> ValueError:
    start = f" ({quoted(' '.join(row), 30)})" if row else ""
    remedy = "Complete or delete it; the file may be truncated"
    if length > width:
        remedy = "Put quotes around values that hold the separator, or give --sep"
    return ValueError(
        f"Line {line}{start} has {counted(length, 'field')}, but the table has {width}. {remedy}."
    )


def _fit_header(header: list[str], table: pd.DataFrame, body: _Body) -> list[str]:
    if len(header) >= body.width:
        return header[: body.width]
    if len(header) == body.width - 1:
        if table.iloc[:, -1].isna().all():  # only the rows end in a separator
            return [*header, ""]
        # R's write.table gives the row names no header. They are text, or quoted, or 1, 2, 3.
        first = table.iloc[:, 0]
        is_text = first.dtype.kind == "O" or body.data.startswith(b'"', body.start)
        counts = (
            first.dtype.kind in "if" and first.iloc[0] in (0, 1) and (np.diff(first) == 1).all()
        )
        if first.is_unique and (is_text or counts):
            return ["", *header]
    raise _ragged(body.lines_above + 1, body.width, len(header))


def _first_lines(data: bytes) -> list[str]:
    lines: list[str] = []
    stream = io.BytesIO(data)
    for line in itertools.islice(stream, layout.SAMPLE_ROWS):
        lines.append(line.decode())
        if stream.tell() > _SAMPLE_BYTES and len(lines) >= _FEWEST_SAMPLE_LINES:
            break
    return lines


def _records(lines: Iterator[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error:
        raise ValueError(
            f"Line {reader.line_num} has a huge field. Close its quotation mark, or give --sep."
        ) from None


def _find_separator(lines: list[str]) -> str:
    """The one that gives rows of one width, and cells that look like single values.

    The sniffers of csv and clevercsv are misled by decimal commas and by spaces mixed with tabs,
    or take longer on a wide table than the parser does.
    """
    present = [sep for sep in SEPARATORS.values() if any(sep in line for line in lines)]
    return max(present, key=lambda sep: _plausibility(lines, sep), default=",")


def _plausibility(lines: list[str], sep: str) -> float:
    try:
        rows = [row for _, row in _records(iter(lines), sep) if row]
    except ValueError:
        return 0
    width = layout.usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    if width < 2:
        return 0
    foreign = set(",;\t|") - {sep}

    def singleness(cell: str) -> float:
        if not cell or is_number(cell):
            return 1
        return 0.1 if not foreign.isdisjoint(cell) or _SPACED_NUMBERS.search(cell) else 0.9

    picked = np.linspace(0, len(regular) - 1, 20).astype(int)
    cells = [cell.strip() for r in picked for cell in layout.edges(regular[r])]
    return len(regular) / len(rows) * fmean(map(singleness, cells)) * (0.7 if sep == " " else 1)
