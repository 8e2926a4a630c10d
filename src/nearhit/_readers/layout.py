"""Where the table starts among a file's first rows, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._readers.cells import clean
from nearhit._readers.dates import is_date
from nearhit._readers.reading import Remarks, counted, quoted
from nearhit._readers.spellings import MISSING, MISSING_AMONG_NUMBERS, as_number, is_number
from nearhit._utils.messages import listing

SAMPLE_ROWS = 200
_EDGE = 30  # of a wide table, so many columns at each end are judged
_MOST_TITLE_ROWS = 40
_UNNAMED = re.compile(r"Unnamed: \d+")  # pandas' word for no name

Row = Sequence[str]


class Start(NamedTuple):
    header: int | None
    first_data: int


def usual_width(rows: Sequence[Row]) -> int:
    lengths = [len(row) for row in rows if len(row) > 1 and not row[0].startswith("#")]
    return Counter(lengths or [max(map(len, rows), default=1)]).most_common(1)[0][0]


def edges(row: Row) -> Row:
    return row if len(row) <= 2 * _EDGE else [*row[:_EDGE], *row[-_EDGE:]]


def find_start(rows: Sequence[Row], header: bool | None, remarks: Remarks) -> Start:
    sample = _Sample(rows)
    top = sample.top()
    first = listing([quoted(cell, 15) for cell in sample.cells[top] if cell], 3)
    if header is None:
        header = sample.is_header(top)
        if not header:
            remarks.assumed.append(
                f"no header: the first row ({first}) looks like data, so columns are named "
                "1, 2, 3, ... (--header if it holds names)"
            )
        elif 2 * sum(map(is_number, sample.cells[top])) >= sum(map(bool, sample.cells[top])):
            remarks.doubts.append(
                f"The first row ({first}) holds numbers, but was taken as the header. "
                "Give --no-header if it is data, or --header to confirm."
            )
    while not header and top and sample.is_sparse_data(top - 1):
        top -= 1
    if titles := [row for row in rows[:top] if any(cell.strip() for cell in row)]:
        title = quoted(" ".join(filter(None, titles[0])))
        remarks.assumed.append(f"skipped {counted(len(titles), 'row')} above the table: {title}")
    if header and top + 2 < len(rows) and sample.is_units(top + 1):
        units = quoted(" ".join(filter(None, sample.cells[top + 1])))
        remarks.doubts.append(
            f"The row below the header ({units}) has text where the others have numbers, so it "
            "was skipped as a row of units. Delete it, or correct it if it is data."
        )
        return Start(top, top + 2)
    return Start(top, top + 1) if header else Start(None, top)


class _Sample:
    """The first rows. Their later half shows which columns hold numbers or dates."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows, self.width = rows, usual_width(rows)
        padded = ([*row[: self.width], *[""] * (self.width - len(row))] for row in rows)
        self.cells = [[cell.strip() for cell in edges(row)] for row in padded]
        filled = [row for row in self.cells if any(row)]
        if not filled:
            raise ValueError("The file is empty: it has no values. Check the export that made it.")
        body = list(zip(*filled[len(filled) // 2 :], strict=True))
        self.used = [c for c, column in enumerate(body) if any(column)]
        self.measured = [c for c in self.used if _is_measured(body[c])]

    def top(self) -> int:
        """The header, or else the first row that is mostly filled."""
        full = [r for r in range(len(self.rows)) if self._is_full(r)]
        top = full[0] if full else next(r for r, row in enumerate(self.cells) if any(row))
        # A wide title, export details or group names may have come first.
        for r in full[1:_MOST_TITLE_ROWS]:
            n_values, n_texts = self._kinds(r)
            if n_texts and not n_values and self.cells[r] != self.cells[top]:
                lead = self._distinct(r) - max(map(self._distinct, range(top, r)))
                is_set_apart = not any(self.cells[r - 1]) and n_texts == len(self.measured)
                if lead > 0 or (lead == 0 and is_set_apart):
                    top = r
        return top

    def is_header(self, r: int) -> bool:
        n_values, n_texts = self._kinds(r)
        row, below = self.cells[r], [row for row in self.cells[r + 1 :] if any(row)]
        if n_texts or not below:
            return True
        if len(self.rows[r]) < self.width and not n_values:
            return True
        # A name does not come again in its column, but a category does.
        recurs = []
        for c in set(self.used) - set(self.measured):
            column = [other[c] for other in below]
            if row[c] not in MISSING and (row[c] in column or 4 * len(set(column)) <= len(column)):
                recurs.append(row[c] in column)
        if not n_values:
            return sum(recurs) <= 0.75 * len(recurs)
        if recurs:
            return not any(recurs)
        numbers = self._numbers([row, *below])
        return _counts_up(numbers) or _stands_out(numbers)

    def is_units(self, r: int) -> bool:
        n_values, n_texts = self._kinds(r)
        is_alone = n_texts == 1 == sum(map(bool, self.cells[r]))
        return not n_values and (n_texts > 1 or is_alone) and len(self.rows[r]) == self.width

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
        known = _known([self.cells[r][c] for c in self.measured])
        n_values = sum(map(_is_value, known))
        return n_values, len(known) - n_values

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


def _known(cells: Row) -> list[str]:
    return [cell for cell in cells if cell not in MISSING and cell not in MISSING_AMONG_NUMBERS]


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_measured(column: Row) -> bool:
    known = _known(column)[:_EDGE]
    return sum(map(_is_value, known)) > 0.6 * len(known)


def name_columns(
    table: pd.DataFrame, header: Row | None, remarks: Remarks
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Name the columns and drop those that are none. Also gives each name's place in the file."""
    given = [""] * table.shape[1] if header is None else [clean(name) for name in header]
    given = ["" if _UNNAMED.fullmatch(name) else name for name in given]
    unnamed = np.flatnonzero([not name for name in given])
    suspects = unnamed[table.iloc[0].isna().to_numpy()[unnamed]] if len(unnamed) else ()
    empty = {place for place in suspects if table.iloc[:, place].isna().all()}
    places = [place for place in range(len(given)) if place not in empty]
    if header is not None and not given[places[0]] and _labels_rows(table.iloc[:, places[0]]):
        remarks.assumed.append("left out the unnamed first column, which labels the rows")
        places = places[1:]
    names = [given[place] or str(number) for number, place in enumerate(places, start=1)]
    names = unique_names(names, remarks)
    table = table if len(places) == table.shape[1] else table.iloc[:, places]
    return table.set_axis(names, axis=1), dict(zip(names, places, strict=True))


def _labels_rows(column: pd.Series) -> bool:
    column = column.dropna().infer_objects()
    if column.dtype.kind not in "iuf":
        return bool(column.dtype.kind == "O" and column.is_unique)
    return bool((column % 1 == 0).all() and (column.is_unique or column.diff().eq(1).mean() > 0.8))


def unique_names(names: list[str], remarks: Remarks) -> list[str]:
    if pd.Index(names, object).is_unique:
        return names
    taken, seen, unique, renamed = set(names), Counter[str](), [], []
    for name in names:
        new = name
        while seen[name] and new in taken:
            new = f"{name}.{seen[name]}"
            seen[name] += new in taken
        if new != name:
            renamed.append(f"{name!r} as {new!r}")
        seen[name] += 1
        taken.add(new)
        unique.append(new)
    if renamed:
        remarks.doubts.append(f"Repeated column names were kept apart: {listing(renamed)}.")
    return unique


def drop_empty_rows(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty or not (suspects := table.iloc[:, 0].isna()).any():
        return table
    rows = table[suspects]
    empty = rows.index[rows.isna().all(axis=1)]
    return table.drop(index=empty) if len(empty) else table
