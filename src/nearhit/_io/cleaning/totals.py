"""A spreadsheet's rows of totals, which would stretch every column's range."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._io.reading import Reading, text_columns
from nearhit._io.settings import Settings
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, counted, option_with, quoted

_SUM = r"(?:grand|sub|zwischen|gesamt)?[- ]?(?:totals?|totaal|totale|sum|summe|gesamt|ergebnis)"
_MEAN = r"mean|average|avg|mittelwert"
_LABEL = rf"(?i)(?:.*[ (])?(?:{_SUM}|{_MEAN})\W*|(?:{_SUM}|{_MEAN})[ :(].*|all|overall"
_BARE_SUM, _BARE_MEAN = re.compile(rf"{_SUM}\W*", re.I), re.compile(rf"({_MEAN})\W*", re.I)
_FEWEST_ROWS = 3
_MOST_COLUMNS, _MOST_TEXT_COLUMNS, _MOST_CHECKED = 50, 4, 2000


class _Label(NamedTuple):
    column: str
    text: str


def find_totals(
    reading: Reading, typed: pd.DataFrame, settings: Settings, remarks: Remarks
) -> list[int]:
    """The positions of the rows to leave out. Only those whose arithmetic holds are."""
    labels = _labelled_rows(reading.table)
    numbers = typed.iloc[:, :_MOST_COLUMNS].select_dtypes("number", exclude="timedelta")
    if numbers.empty or len(typed) <= _FEWEST_ROWS:
        return []
    sums = _Sums(numbers, list(labels))
    holding = {row for row in list(labels)[:_MOST_CHECKED] if sums.hold(row, labels[row].text)}
    by_text: dict[str, list[int]] = {}
    for row, label in labels.items():
        by_text.setdefault(label.text, []).append(row)
    totals: list[int] = []
    for rows in by_text.values():
        checked = rows if len(labels) <= _MOST_CHECKED else sorted(holding.intersection(rows))
        failing = [row for row in checked if row not in holding]
        if checked and not failing:
            totals += [row for row in rows if row in holding or sums.hold(row, labels[row].text)]
        elif failing and _is_meant_as_total(labels[rows[0]], rows, reading.table, sums):
            _refuse(reading, failing[0], labels[failing[0]], settings, remarks)
    ends = [row for row in (0, len(typed) - 1) if row not in labels]
    totals += [row for row in ends if sums.hold(row, None)]
    if totals:
        first = min(totals)
        text = f" ({quoted(labels[first].text)})" if first in labels else ""
        others = f", with {counted(len(totals) - 1, 'more row')} of totals" * (len(totals) > 1)
        place = reading.place(first).capitalize()
        remarks.warn(f"{place}{text} is a total of other rows, so it was left out{others}.")
    return totals


def _labelled_rows(table: pd.DataFrame) -> dict[int, _Label]:
    labels = {}
    for name in reversed(text_columns(table.iloc[:, :_MOST_COLUMNS])[:_MOST_TEXT_COLUMNS]):
        column = table[name]
        distinct = pd.Series(column.dropna().unique())
        found = distinct[distinct.astype(str).str.strip().str.fullmatch(_LABEL)]
        for row in np.flatnonzero(column.isin(found)).tolist() if len(found) else ():
            labels[row] = _Label(name, str(column.iat[row]).strip())
    return dict(sorted(labels.items()))


class _Sums:
    """Compares a row with the others: all of them, and those up to the next row with a label."""

    def __init__(self, numbers: pd.DataFrame, labelled: list[int]) -> None:
        self._numbers, self.n_rows = numbers, len(numbers)
        self._labelled = np.array(labelled, int)
        self._data = np.delete(np.arange(self.n_rows), self._labelled)
        self._whole = self._summary(self._data)

    def _values(self, rows: np.ndarray | list[int]) -> np.ndarray:
        return self._numbers.iloc[rows].to_numpy(np.float64, na_value=np.nan)

    def _summary(self, rows: np.ndarray) -> np.ndarray:
        """For each column: the sum, the known values, and those that are not 0."""
        summary = np.zeros((3, self._numbers.shape[1]))
        for place, (_, column) in enumerate(self._numbers.items()):
            values = column.to_numpy(np.float64, na_value=np.nan)
            values = values if len(rows) == len(values) else values[rows]
            values = values[values == values]
            with np.errstate(all="ignore"):
                summary[:, place] = values.sum(), len(values), np.count_nonzero(values)
        return summary

    def _groups(self, row: int) -> Iterator[np.ndarray]:
        yield self._whole
        at = int(np.searchsorted(self._data, row))
        for side in (self._data[:at][::-1], self._data[at:]):
            if len(side):
                breaks = np.flatnonzero(np.abs(np.diff(side[: _MOST_CHECKED * 50])) > 1)
                yield self._summary(side[: breaks[0] + 1] if len(breaks) else side)

    def hold(self, row: int, label: str | None) -> bool:
        cells = self._values([row])[0]
        known = cells == cells
        if label is None:
            total, _, n_nonzero = self._whole
            with np.errstate(all="ignore"):
                is_sum = np.isclose(cells, total - cells, rtol=1e-3, atol=0)
            matches = (is_sum & (cells != 0) & (n_nonzero > _FEWEST_ROWS)).sum()
            # One match alone may be chance in a small table.
            return bool(2 * matches >= known.sum() and matches >= (1 if self.n_rows > 20 else 2))
        if not known.any():
            return bool(_BARE_SUM.fullmatch(label)) and row >= self._data.max(initial=0)
        is_mean = bool(re.search(_MEAN, label, re.I))
        for total, count, _ in self._groups(row):
            with np.errstate(all="ignore"):
                is_sum = np.isclose(cells, total, rtol=1e-3, atol=0) & (not is_mean)
                mean = total / count
                is_rounded = (cells % 1 != 0) & np.isclose(cells, np.round(mean, 1), rtol=1e-9)
                is_average = np.isclose(cells, mean, rtol=1e-3, atol=0) | is_rounded
            matches = ((is_sum | (is_average & (count >= _FEWEST_ROWS))) & (cells != 0)).sum()
            # A film may be called Total Recall, be of an average year, or equal the row above.
            sums = (is_sum & (cells != 0) & ((count > 1) | is_sum[known].all())).any()
            is_sure = sums or (is_mean and matches > 1)
            if matches and (is_sure or _BARE_MEAN.fullmatch(label)) and 2 * matches >= known.sum():
                return True
        return False

    def stand_out(self, rows: list[int]) -> bool:
        """Whether these rows are larger than all others in most columns."""
        others = self._values(self._data[:_MOST_CHECKED])
        if not len(others):
            return False
        return bool((np.fmax.reduce(self._values(rows)) > np.fmax.reduce(others)).mean() > 0.5)


def _is_meant_as_total(label: _Label, rows: list[int], table: pd.DataFrame, sums: _Sums) -> bool:
    """And not as a category such as `total knee replacement`, or a rating of `average`."""
    is_at_an_end = len(rows) == 1 and (rows[0] == 0 or rows[0] >= len(table) - _FEWEST_ROWS)
    if _BARE_MEAN.fullmatch(label.text):
        return is_at_an_end
    if _BARE_SUM.fullmatch(label.text):
        return sums.stand_out(rows)
    group = _BARE_SUM.sub("", label.text).strip(" :()")
    return len(rows) == 1 and group != label.text and bool((table[label.column] == group).any())


def _refuse(
    reading: Reading, row: int, label: _Label, settings: Settings, remarks: Remarks
) -> None:
    cause = (
        f"{reading.place(row).capitalize()} ({quoted(label.text)}) looks like a row of totals, but "
        "the other rows don't add up to it."
    )
    if settings.is_categorical(label.column) or settings.all_categorical:
        remarks.warn(cause, " It was kept.")
        return
    n_below = len(reading.table) - row + (settings.skip_footer or 0)
    skip = (", or give ", Option("skip_footer", n_below)) if n_below <= 10 else ()
    kept = option_with("categorical", label.column) if label.column else "the column a name"
    remarks.refuse(cause, " Delete it", *skip, ". If it is data, give ", kept, ".")
