"""Where the table starts among a file's first rows."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._data.text.dates import is_date
from nearhit._data.text.spellings import MISSING, as_number, is_no_answer, is_number
from nearhit._io.settings import Markers, Settings
from nearhit._utils.messages import Option, listing
from nearhit._utils.remarks import Remarks, counted, quoted, refusal

SAMPLE_ROWS = 200
_EDGE = 30  # of a wide table, so many columns at each end are judged
_MOST_TITLE_ROWS = 40
_YEAR = re.compile(r"(19|20)\d\d")

Row = Sequence[str]


class Start(NamedTuple):
    header: int | None
    first_data: int


def is_comment(line: str) -> bool:
    """Not so Excel's errors, a number such as `#12`, or a column that is named `#`."""
    return bool(re.match(r"#(?![A-Z/0]+[!?]|N/A|\d+\b|[,;|\t]|$)", line))


def usual_width(rows: Sequence[Row]) -> int:
    lengths = [len(row) for row in rows if len(row) > 1 and not is_comment(row[0])]
    return Counter(lengths or [max(map(len, rows), default=1)]).most_common(1)[0][0]


def edges(row: Row) -> Row:
    return row if len(row) <= 2 * _EDGE else [*row[:_EDGE], *row[-_EDGE:]]


def find_start(rows: Sequence[Row], settings: Settings, remarks: Remarks) -> Start:
    """`rows` start below those that the user skips."""
    sample, header = _Sample(rows, settings.na.get(None, Markers())), settings.header
    top = sample.top(settings)
    if header is not False and (commented := sample.commented_header(top)) is not None:
        _note_titles(rows[:commented], remarks)
        return Start(commented, max(top, _below_header(commented, rows, settings)))
    if header is None:
        header = _has_header(sample, top, settings.transpose, remarks)
    while not header and top and sample.is_sparse_data(top - 1):
        top -= 1
    _note_titles(rows[:top], remarks)
    if not header:
        return Start(None, top)
    if settings.header_rows is not None or settings.transpose:  # there, a row of text is a target
        return Start(top, _below_header(top, rows, settings))
    first = top + 1
    while first + 1 < len(rows) and first < top + _MOST_TITLE_ROWS and sample.is_heading(first):
        first += 1
    if first > top + 1:
        text = quoted(" ".join(filter(None, sample.cells[top + 1])))
        if first == top + 2 and sample.measured:
            remarks.warn(
                f"The row below the header ({text}) has text where the others have numbers, so it "
                "was skipped as a row of units. If it is data, give ",
                Option("header_rows", 1),
                ".",
            )
        else:
            remarks.refuse(
                f"The header seems to take {first - top} rows: the second is {text}. Give ",
                Option("header_rows", first - top),
                " to take the names from the first, or ",
                Option("header_rows", 1),
                " if the others are data.",
            )
    return Start(top, first)


def _below_header(top: int, rows: Sequence[Row], settings: Settings) -> int:
    if (first := top + (settings.header_rows or 1)) > len(rows):
        raise refusal("Nothing is left below ", Option("header_rows", settings.header_rows), ".")
    return first


def _has_header(sample: "_Sample", top: int, is_transposed: bool, remarks: Remarks) -> bool:
    row = sample.cells[top]
    first = listing([quoted(cell, 15) for cell in row if cell], 3)
    names, data = Option("header", True), Option("header", False)
    if sample.is_header(top):
        if 2 * sum(map(is_number, row)) >= sum(map(bool, row)):
            cause = f"The first row ({first}) holds numbers, but was taken as the header. Give "
            remarks.warn(cause, data, " if it is data, or ", names, " to confirm.")
        return True
    if sample.may_be_years(top) or is_transposed:
        cause = f"The first row ({first}) may hold names or data. Give "
        remarks.refuse(cause, names, " or ", data, ".")
        return True
    remarks.note(
        f"no header: the first row ({first}) looks like data, so columns are named 1, 2, 3, ... (",
        names,
        " if it holds names)",
    )
    return False


def _note_titles(rows: Sequence[Row], remarks: Remarks) -> None:
    if titles := [row for row in rows if any(cell.strip() for cell in row)]:
        title = quoted(" ".join(filter(None, titles[0])))
        remarks.note(f"skipped {counted(len(titles), 'row')} above the table: {title}")


class _Sample:
    """The first rows. Their later half shows which columns hold numbers or dates."""

    def __init__(self, rows: Sequence[Row], markers: Markers) -> None:
        self.rows, self.width, self.markers = rows, usual_width(rows), markers
        padded = ([*row[: self.width], *[""] * (self.width - len(row))] for row in rows)
        self.cells = [[cell.strip() for cell in edges(row)] for row in padded]
        filled = [r for r, row in enumerate(self.cells) if any(row)]
        if not filled:
            raise refusal("The file is empty: it has no values. Check the export that made it.")
        plain = (r for r in filled if not rows[r][0].startswith("#"))
        self.start = next(plain, filled[0]) if is_comment(rows[filled[0]][0]) else filled[0]
        filled = [r for r in filled if r >= self.start]
        body = list(zip(*(self.cells[r] for r in filled[len(filled) // 2 :]), strict=True))
        self.used = [c for c, column in enumerate(body) if any(column)]
        self.measured = [c for c in self.used if self._is_mostly(is_value, body[c])]
        self.of_numbers = {c for c in self.measured if self._is_mostly(is_number, body[c])}

    def top(self, settings: Settings) -> int:
        """The header, or else the first row that is mostly filled."""
        full = [r for r in range(self.start, len(self.rows)) if self._is_full(r)]
        top = full[0] if full and settings.skip is None else self.start
        if settings.skip is not None or settings.header_rows or settings.transpose:
            return top
        # A wide title, export details or group names may have come first.
        for r in full[1:_MOST_TITLE_ROWS]:
            n_values, n_texts = self._kinds(r)
            if n_texts and not n_values and self.cells[r] != self.cells[top]:
                lead = self._distinct(r) - max(map(self._distinct, range(top, r)))
                is_set_apart = not any(self.cells[r - 1]) and n_texts == len(self.measured)
                if lead > 0 or (lead == 0 and is_set_apart):
                    top = r
        return top

    def commented_header(self, top: int) -> int | None:
        """The last of the leading comments, if it has the names that the table lacks."""
        last = next((r for r in reversed(range(self.start)) if any(self.cells[r])), None)
        if last is None or top != self.start:
            return None
        fits = len(self.rows[last]) == self.width
        return last if fits and not self.is_header(top, if_unsure=False) else None

    def is_header(self, r: int, if_unsure: bool = True) -> bool:
        n_values, n_texts = self._kinds(r)
        below = [row for row in self.cells[r + 1 :] if any(row)]
        if n_texts or not below:
            return True
        if len(self.rows[r]) < self.width and not n_values:
            return True
        recurs = self._recurrences(r)
        if not n_values:
            return sum(recurs) <= 0.75 * len(recurs) if recurs else if_unsure
        if recurs:
            return not any(recurs)
        numbers = self._numbers([self.cells[r], *below])
        return _counts_up(numbers) or _stands_out(numbers)

    def _recurrences(self, r: int) -> list[bool]:
        """A name does not come again in its column, but a category does."""
        row, below = self.cells[r], [row for row in self.cells[r + 1 :] if any(row)]
        recurs = []
        for c in set(self.used) - set(self.measured):
            column = [other[c] for other in below]
            if row[c] not in MISSING and (row[c] in column or 4 * len(set(column)) <= len(column)):
                recurs.append(row[c] in column)
        return recurs

    def may_be_years(self, r: int) -> bool:
        """Whether a row's only numbers are years, above columns that hold other numbers."""
        columns = [c for c in self.of_numbers if self.cells[r][c]]
        below = [row[c] for row in self.cells[r + 1 :] for c in columns if row[c]]
        are_years = columns and all(_YEAR.fullmatch(self.cells[r][c]) for c in columns)
        n_years = sum(bool(_YEAR.fullmatch(cell)) for cell in below)
        return bool(are_years) and 2 * n_years < len(below) and not any(self._recurrences(r))

    def is_heading(self, r: int) -> bool:
        """Whether a row below the header holds units, questions or codes, and so is no data."""
        n_values, n_texts = self._kinds(r)
        if n_values or len(self.rows[r]) != self.width or self.cells[r] == self.cells[r - 1]:
            return False
        recurs = self._recurrences(r)
        if any(recurs) and (n_texts < 2 or all(recurs)):
            return False
        if not self.measured:
            return len(recurs) > 2 and len(self.rows) > 20
        return n_texts > 1 or (
            n_texts == 1 and (bool(recurs) or sum(map(bool, self.cells[r])) == 1)
        )

    def is_sparse_data(self, r: int) -> bool:
        return len(self.rows[r]) == self.width and self._kinds(r)[0] > 0 == self._kinds(r)[1]

    def _is_full(self, r: int) -> bool:
        row = self.rows[r]
        fits = len(row) >= self.width - 1 and not any(cell.strip() for cell in row[self.width :])
        return fits and 2 * sum(bool(self.cells[r][c]) for c in self.used) > len(self.used)

    def _distinct(self, r: int) -> int:
        return len(set(self.cells[r]) - {""})

    def _kinds(self, r: int) -> tuple[int, int]:
        """How many values, and how many texts, a row has in the measured columns."""
        row = self.cells[r]
        known = [c for c in self.measured if self._is_known(row[c])]
        n_values = sum(
            is_number(row[c]) or _is_bound(row[c]) or (c not in self.of_numbers and is_date(row[c]))
            for c in known
        )
        return n_values, len(known) - n_values

    def _is_known(self, cell: str) -> bool:
        return not is_no_answer(cell) and cell not in self.markers.declared

    def _is_mostly(self, is_kind: Callable[[str], bool], column: Row) -> bool:
        known = list(itertools.islice(filter(self._is_known, column), _EDGE))
        return sum(is_kind(cell) or _is_bound(cell) for cell in known) > 0.6 * len(known) and any(
            map(is_kind, known)
        )

    def _numbers(self, rows: Sequence[Row]) -> np.ndarray:
        columns = self.measured[:_EDGE]
        cells = [[as_number(row[c].replace(",", "."), ".") for c in columns] for row in rows[:50]]
        return np.array(cells, np.float64)


def _counts_up(numbers: np.ndarray) -> bool:
    """Whether the first row alone rises in equal steps, like years or pandas' own 0, 1, 2."""
    with np.errstate(invalid="ignore"):
        steps = np.diff(numbers)
        is_even = np.all((steps > 0) & np.isclose(steps, steps[:, :1]), axis=1).tolist()
    return bool(steps.shape[1] > 1 and is_even[0] and not any(is_even[1:]))


def _stands_out(numbers: np.ndarray) -> bool:
    """Whether the first row rises, and is mostly far from the values below, like wavelengths."""
    first, below = numbers[0], numbers[1:]
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    with np.errstate(invalid="ignore"):
        is_far = np.maximum(low - first, first - high) > high - low
        rises = len(first) > 1 and (np.diff(first) > 0).all()
    return bool(rises and len(below) > 3 and is_far.mean() > 0.5)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_bound(cell: str) -> bool:
    return is_number(cell.lstrip("<>=≤≥ ").removesuffix("+"))


def drop_empty_rows(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty or not (suspects := table.iloc[:, :2].isna().all(axis=1)).any():
        return table
    rows = table[suspects]
    empty = rows.index[rows.isna().all(axis=1)]
    return table.drop(index=empty) if len(empty) else table
