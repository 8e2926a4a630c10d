"""Dates and times in their usual spellings."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

_FEWEST_COMPACT_DATES = 5  # fewer numbers may all be days by chance
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_TIME = rf"(?:(?:T|,? +){_CLOCK}(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/]|\.(?=\d\d\.|\d\.\d{{4}}))(\d\d?)\2({_YEAR})({_TIME})", re.I)
_TIME_OF_DAY = re.compile(_CLOCK, re.I)
_UNAMBIGUOUS = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|(?:19|20)\d\d-(?:0\d|1[012])|{_MONTH}[- ]\d{{4}}"
    rf"|(?:[a-z]{{3,9}},? )?(?:{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}|{_MONTH} {_DAY},? {_YEAR}))"
    + _TIME,
    re.I,
)


def is_date(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in (_UNAMBIGUOUS, _YEAR_LAST, _TIME_OF_DAY))


def as_dates(cells: Sequence[str], order: str | None) -> tuple[np.ndarray, str | None]:
    """Moments in UTC, with NaT for other cells; and what had to be guessed, if anything."""
    year_last = [_YEAR_LAST.fullmatch(cell) for cell in cells]
    guess = None
    if order is None and any(year_last):
        order, guess = _order([match for match in year_last if match])
    spelled = pd.Series(
        [
            _year_first(match, order) if match else _dated(cell)
            for cell, match in zip(cells, year_last, strict=True)
        ],
        dtype=object,
    )
    moments = np.full(len(cells), np.datetime64("NaT", "us"))
    for form in ("ISO8601", "mixed"):  # the second is far slower, so it gets only what is left
        left = np.isnat(moments)
        parsed = pd.to_datetime(spelled[left], format=form, errors="coerce", utc=True)
        moments[left] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]")
    return moments, guess


def as_compact_dates(column: pd.Series) -> np.ndarray | None:
    """Numbers such as 20240131 as days, if every one is a day of these two centuries."""
    if column.dtype.kind not in "if":
        return None
    head = column.iloc[:100].dropna()
    if head.empty or not head.between(19e6, 21e6).all():
        return None
    codes, numbers = pd.factorize(column)
    days = pd.to_datetime([f"{n:.10g}" for n in numbers], format="%Y%m%d", errors="coerce")
    if days.hasnans or len(days) < _FEWEST_COMPACT_DATES:
        return None
    return pd.api.extensions.take(days.to_numpy(), codes, allow_fill=True)


def _order(dates: list[re.Match[str]]) -> tuple[str, str | None]:
    day_first = sum(int(date[1]) > 12 for date in dates)
    month_first = sum(int(date[3]) > 12 for date in dates)
    if day_first or month_first:
        return "dmy" if day_first >= month_first else "mdy", None
    order, first = ("dmy", "day") if dates[0][2] == "." else ("mdy", "month")
    unclear = next((date[0] for date in dates if int(date[1]) != int(date[3])), None)
    return order, unclear and f"{unclear!r} was read with the {first} first"


def _year_first(date: re.Match[str], order: str | None) -> str | None:
    first, _, second, year, time = date.groups()
    day, month = (first, second) if order == "dmy" else (second, first)
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # as POSIX has it
    return f"{year}-{month:0>2}-{day:0>2}{time}" if int(month) <= 12 else None


def _dated(cell: str) -> str | None:
    if _UNAMBIGUOUS.fullmatch(cell):
        return cell
    return f"1970-01-01 {cell}" if _TIME_OF_DAY.fullmatch(cell) else None
