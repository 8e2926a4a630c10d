"""Delimited text. The first rows show the dialect and layout, and pandas then parses it once."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd

from nearhit._data.text.numbers import find_decimal
from nearhit._data.text.spellings import MISSING, is_number
from nearhit._io.cleaning import layout
from nearhit._io.cleaning.finishing import finish_untyped, without_footnotes
from nearhit._io.formats import wide
from nearhit._io.names import name_columns
from nearhit._io.reading import Reading
from nearhit._io.settings import SEPARATORS, Settings
from nearhit._io.source import Source, require_room
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Part, Remarks, counted, quoted, refusal

_MOST_FOOTER_LINES = 30
_SAMPLE_BYTES = 2**19
_FEWEST_SAMPLE_LINES = 8
_MOST_COMMENTS = 10_000
_WIDE = 1000
_BYTES_PER_CELL = 24  # while pandas parses: two pointers, and the value
_SHORT = 64  # lines; with more, pandas is quicker even on a wide table
_CALL = re.compile(r"[A-Za-z]{1,2}|--|[A-Z0-9.][/|][A-Z0-9.]")
_SPACED_NUMBERS = re.compile(r"(?<!\S)[-+]?[\d.]+ +[-+]?[\d.]+(?!\S)")


def read_delimited(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    return finish_untyped(read_cells(source, settings, remarks), settings, remarks)


def read_cells(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    data, n_skipped = _without_footer(source.text.utf8, settings.skip_footer), settings.skip or 0
    stream = _lines(data, 0)
    offset = sum(len(line.encode()) for line in itertools.islice(stream, n_skipped))
    lines = _first_lines(stream)
    sep = settings.sep or _find_separator(lines)
    ends, rows = [0], []  # ends[r] lines come before row r
    for end, row in _records(lines, sep):
        ends.append(end)
        is_split_comment = sep == " " and len(row) > 1 and row[0] == "#"
        rows.append([f"# {row[1]}", *row[2:]] if is_split_comment else row)
    if not any(map(any, rows)) and (settings.skip or settings.skip_footer):
        raise refusal("Nothing is left after ", Option("skip" if n_skipped else "skip_footer"), ".")
    width = layout.usual_width(rows)
    if width < 2 and any(map(any, rows)):
        raise refusal(
            f"The file has only one column, starting {quoted(lines[0].strip())}. Relief needs "
            "features and a target. If they are there, name the separator with ",
            Option("sep"),
            ".",
        )
    header_row, first = layout.find_start(rows, settings, remarks)
    decimal = settings.decimal or find_decimal(map(layout.edges, rows[first:]), sep, remarks)
    kind = next((name for name, mark in SEPARATORS.items() if mark == sep), repr(sep))
    mark = "point" if decimal == "." else "comma"
    remarks.note_format(f"{kind}-separated text, {source.text.encoding}, decimal {mark}")

    start = offset + len("".join(lines[: ends[first]]).encode())
    body = _Body(data, start, n_skipped + ends[first], sep, width, settings.skip_footer or 0)
    above = rows[first - 1] if first else []
    if settings.header is header_row is None and len(above) > 1 and above[0][:1] != "#":
        fits = len(above) == width or sep == " "
        if not fits:  # a header of another width is no title
            raise _misfit(body, len(above))
    table = layout.drop_empty_rows(body.values(decimal))
    if settings.skip_footer is None:
        table = without_footnotes(table, remarks)
    body.check_widths(table)
    if table.empty:
        raise refusal("The file has a header but no rows. Check the export that made it.")
    header = None if header_row is None else _fit_header(rows[header_row], table, body)
    table, places = name_columns(table, header, remarks)

    def verbatim(names: Sequence[str]) -> pd.DataFrame:
        columns = [places[name] for name in names]
        cells = body.parse(usecols=columns or [0], dtype=object, na_filter=False)
        return cells[columns].set_axis(names, axis=1)

    calls = _columns_of_calls(rows[first:], body) if width > _WIDE and not settings.na else set()
    return Reading(
        table,
        verbatim,
        row_word="line",
        has_header=header is not None,
        decimal=decimal,
        sep=sep,
        codec=source.text.codec,
        plain_text={name for name, place in places.items() if place in calls},
    )


def _lines(data: bytes, start: int) -> Iterator[str]:
    stream = io.BytesIO(data)
    stream.seek(start)
    return io.TextIOWrapper(stream, "utf-8", newline="")


def _without_footer(data: bytes, n_lines: int | None) -> bytes:
    """Lines that are blank, or hold only separators, don't count."""
    end = len(data)
    while n_lines and end:
        start = data.rfind(b"\n", 0, end - 1) + 1
        start = max(start, data.rfind(b"\r", start, end - 1) + 1)
        n_lines -= bool(data[start:end].strip(b' \t\r\n,;|"'))
        end = start
    return data[:end]


def _columns_of_calls(rows: list[list[str]], body: "_Body") -> set[int]:
    """Genotypes such as AG or 0/1. A look at each such column would outlast the parsing."""
    rows = [row for row in rows[:20] if len(row) == body.width]
    labels = {cell for cell in set().union(*rows) if cell in MISSING or _CALL.fullmatch(cell)}
    if not labels - MISSING or body.may_be_padded():
        return set()
    columns = enumerate(map(set, zip(*rows, strict=True)))
    return {place for place, cells in columns if cells <= labels and not cells <= MISSING}


@dataclass
class _Body:
    """The rows below the header."""

    data: bytes
    start: int
    lines_above: int
    sep: str
    width: int
    lines_below: int

    def values(self, decimal: str) -> pd.DataFrame:
        """The cells, with the columns of numbers as numbers."""
        options = {"decimal": decimal, "na_values": list(MISSING)}
        require_room(len(self.data) + _BYTES_PER_CELL * self._most_cells())
        if self.width <= _WIDE:
            return self.parse(**options)
        if self._is_short_and_plain():

            def parse(text: bytes, width: int) -> pd.DataFrame:
                return _read_csv(io.BytesIO(text), ",", width, **options)

            rows = (row for _, row in _records(_lines(self.data, self.start), self.sep))
            with suppress(ValueError):  # the usual way finds the cause
                if (table := wide.parse_rows(rows, self.width, decimal, parse)) is not None:
                    return self._numbered(table)
        return self.parse(**options).copy()  # which joins the columns of one type in one block

    def _most_cells(self) -> int:
        n_lines = self.data.count(b"\n")
        if b'"' not in self.data:
            return n_lines * self.width
        # A quoted cell may hold many lines.
        return min(n_lines * self.width, n_lines + self.data.count(self.sep.encode()))

    def _is_short_and_plain(self) -> bool:
        """Whether there are few lines, which `_records` splits as pandas does."""
        data, start = self.data, self.start
        if next(itertools.islice(_lines(data, start), _SHORT, None), None) is not None:
            return False
        n_quotes = data.count(b'"', start)
        has_other_spaces = not data.isascii() or (n_quotes and b"\t" in data)
        return n_quotes % 2 == 0 and not (self.sep == " " and has_other_spaces)

    def parse(self, **options: object) -> pd.DataFrame:
        stream = io.BytesIO(self.data)
        stream.seek(self.start)
        try:
            table = _read_csv(stream, self.sep, self.width, **options)
        except pd.errors.ParserError as error:
            if "out of memory" in str(error):
                raise MemoryError from None
            if "EOF inside string" in str(error):
                raise refusal(
                    "A quotation mark is never closed, so the file may be truncated. "
                    "Save it again, or remove the stray mark."
                ) from None
            self._find_ragged_row()
            raise refusal(f"The file can't be read as a table: {str(error).strip()}") from None
        if not isinstance(table.index, pd.RangeIndex):  # pandas' answer to a long first row
            self._find_ragged_row()
        return self._numbered(table)

    def _numbered(self, table: pd.DataFrame) -> pd.DataFrame:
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
        if not table.iloc[:, -1].hasnans:
            return
        if self.sep != " " and self.sep.isascii() and b'"' not in self.data:
            # Several times quicker than bytes.count, for a byte this common.
            blocks = np.array_split(np.frombuffer(self.data, np.uint8, offset=self.start), 256)
            n_separators = sum(np.count_nonzero(block == ord(self.sep)) for block in blocks)
            if n_separators == len(table) * (self.width - 1):
                return
        self._find_ragged_row(last_line=table.index[-1])

    def _find_ragged_row(self, last_line: float = np.inf) -> None:
        records = _records(_lines(self.data, self.start), self.sep)
        for number, (line, row) in enumerate(records, start=self.lines_above + 1):
            is_short = len(row) < self.width and "".join(row).strip() and number <= last_line
            if len(row) > self.width or is_short:
                rest = (other for _, other in records if "".join(other).strip())
                footer = [row, *itertools.islice(rest, _MOST_FOOTER_LINES)]
                raise self._ragged(self.lines_above + line, footer)

    def _ragged(self, line: int, rows: list[list[str]]) -> ValueError:
        """`rows` are the ragged one and those that follow it."""
        length = len(rows[0])
        remedy: list[Part] = ["Complete or delete it; the file may be truncated."]
        if length > self.width:
            remedy = [
                "Put quotes around values that hold the separator, or give ",
                Option("sep"),
                ".",
            ]
        if len(rows) <= _MOST_FOOTER_LINES and 2 * [*map(len, rows)].count(self.width) < len(rows):
            skip = Option("skip_footer", len(rows) + self.lines_below)
            remedy += [" If it starts notes below the table, give ", skip, "."]
        return refusal(
            f"Line {line} ({quoted(' '.join(rows[0]), 30)}) has {counted(length, 'field')}, but "
            f"the table has {self.width}. ",
            *remedy,
        )


def _read_csv(stream: io.BytesIO, sep: str, width: int, **options: object) -> pd.DataFrame:
    return pd.read_csv(
        stream,
        sep=r"\s+" if sep == " " else sep,
        header=None,
        names=range(width),
        skipinitialspace=True,
        skip_blank_lines=False,  # so that rows keep their line numbers
        keep_default_na=False,
        low_memory=False,  # in pieces, a column could get two types
        **options,
    )


def _misfit(body: _Body, n_names: int) -> ValueError:
    return refusal(
        f"Line {body.lines_above + 1} has {counted(body.width, 'field')}, but the table has "
        f"{n_names} in the line above. Give each column a name, or ",
        Option("skip", body.lines_above),
        " if that line is no header.",
    )


def _fit_header(header: list[str], table: pd.DataFrame, body: _Body) -> list[str]:
    if body.sep == " ":  # NumPy writes the names as a comment
        header = [header[0].removeprefix("# "), *header[1:]]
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
    raise _misfit(body, len(header))


def _first_lines(stream: Iterator[str]) -> list[str]:
    lines: list[str] = []
    n_lines = size = 0  # below the leading comments
    for line in stream:
        lines.append(line)
        if n_lines or not layout.is_comment(line) or len(lines) > _MOST_COMMENTS:
            n_lines, size = n_lines + 1, size + len(line)
        if n_lines >= (_FEWEST_SAMPLE_LINES if size > _SAMPLE_BYTES else layout.SAMPLE_ROWS):
            break
    return lines


def _records(lines: Iterable[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its last line."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error:
        cause = f"Line {reader.line_num} has a huge field. Close its quotation mark, or give "
        raise refusal(cause, Option("sep"), ".") from None


def _find_separator(lines: list[str]) -> str:
    """The one that gives rows of one width, and cells that look like single values.

    The sniffers of csv and clevercsv are misled by decimal commas and by spaces mixed with tabs,
    or take longer on a wide table than the parser does.
    """
    lines = [line for line in lines if not layout.is_comment(line)] or lines
    present = [sep for sep in SEPARATORS.values() if any(sep in line for line in lines)]
    return max(present, key=lambda sep: _plausibility(lines, sep), default=",")


def _plausibility(lines: list[str], sep: str) -> float:
    try:
        rows = [row for _, row in _records(lines, sep) if row]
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
