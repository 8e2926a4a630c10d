"""Dates, times and durations in their usual spellings."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

_FEWEST_COMPACT_DATES = 5  # fewer numbers may all be days by chance
_LAST_SHORT_YEAR = 2040
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_TIME = rf"(?:(?:T|,? +){_CLOCK}(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
_YEAR_LAST = re.compile(
    rf"(\d\d?)([-/]|\.(?=\d\d\.|\d\.\d{{4}}))(\d\d?)\2(?P<year>{_YEAR})({_TIME})", re.I
)
_NAMED_MONTH = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[-/ ]?{_MONTH}[-/, ]*|{_MONTH} {_DAY},? )(?P<year>{_YEAR})"
    + _TIME,
    re.I,
)
_YEAR_FIRST = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|(?:19|20)\d\d-(?:0\d|1[012])|{_MONTH}[- ]\d{{4}})" + _TIME,
    re.I,
)
_TIME_OF_DAY = re.compile(_CLOCK, re.I)
_SPAN = re.compile(r"(-?)(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?")
_DAYS = re.compile(r"-?\d+ days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)")  # as Python and pandas write
_NO_DATE = re.compile(r"[-0/.: ]+|(00?[-/.]0?1|0?1[-/.]00?)[-/.](19)?00( 0?0:00(:00)?)?")


def is_date(cell: str) -> bool:
    forms = _YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH, _TIME_OF_DAY, _SPAN, _DAYS
    return any(form.fullmatch(cell) for form in forms)


def is_no_date(cell: str) -> bool:
    """Zeros, which databases and spreadsheets show where a date is missing."""
    return bool(_NO_DATE.fullmatch(cell))


class DateCells:
    """A column's distinct cells, and what they show of the order of day and month.

    evidence   for each order, a cell that only it can read
    unclear    a cell that the orders read differently
    """

    def __init__(self, cells: Sequence[str]) -> None:
        self._cells = ["" if is_no_date(cell) and ":" not in cell[:3] else cell for cell in cells]
        self._matches = [_YEAR_LAST.fullmatch(c) or _NAMED_MONTH.fullmatch(c) for c in self._cells]
        self.evidence: dict[str, str] = {}
        self.unclear: str | None = None
        self.has_dots = False
        for date in self._matches:
            if date and date.re is _YEAR_LAST:
                first, second = int(date[1]), int(date[3])
                self.has_dots |= date[2] == "."
                if (first > 12) != (second > 12):
                    self.evidence.setdefault("dmy" if first > 12 else "mdy", date[0])
                elif first != second and first <= 12:
                    self.unclear = self.unclear or date[0]
        self.years = _full_years(date["year"] for date in self._matches if date)

    def parse(self, order: str) -> np.ndarray:
        """Moments in UTC, or durations, with NaT for other cells."""
        spelled = pd.Series(
            [*map(self._spelled, self._cells, self._matches, [order] * len(self._cells))],
            dtype=object,
        )
        if spelled.isna().all():  # no cell names a day
            if (durations := _as_durations(self._cells)) is not None:
                return durations
            clocks = [f"1970-01-01 {c}" if _TIME_OF_DAY.fullmatch(c) else None for c in self._cells]
            spelled = pd.Series(clocks, dtype=object)
        moments = np.full(len(spelled), np.datetime64("NaT", "us"))
        for form in ("ISO8601", "mixed"):  # the second is far slower, so it gets only what is left
            left = np.isnat(moments)
            parsed = pd.to_datetime(spelled[left], format=form, errors="coerce", utc=True)
            moments[left] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]")
        return moments

    def _spelled(self, cell: str, date: re.Match[str] | None, order: str) -> str | None:
        if date is None:
            return cell if _YEAR_FIRST.fullmatch(cell) else None
        year = (self.years or {}).get(date["year"], date["year"].rjust(4, "0"))
        if date.re is _NAMED_MONTH:
            return f"{cell[: date.start('year')]}{year}{cell[date.end('year') :]}"
        first, _, second, _, time = date.groups()
        is_day_first = int(first) > 12 or (order == "dmy" and int(second) <= 12)
        day, month = (first, second) if is_day_first else (second, first)
        return f"{year}-{month:0>2}-{day:0>2}{time}" if int(month) <= 12 else None


def _full_years(written: Iterable[str]) -> dict[str, int] | None:
    """Two-digit years in the centuries that keep them together. None if no choice does that."""
    years = set(written)
    short = np.array(sorted(int(year) for year in years if len(year) == 2))
    if not len(short):
        return {}
    if full := [int(year) for year in years if len(year) == 4]:
        last = max(max(full), min(int(np.median(full)) + 50, _LAST_SHORT_YEAR))
    else:
        steps = np.diff(short, append=short[0] + 100)
        if (steps == steps.max()).sum() > 1 and steps.max() < 10:
            return None
        latest = short[steps == steps.max()]
        last = int((_LAST_SHORT_YEAR - (_LAST_SHORT_YEAR - latest) % 100).max())
    return {f"{year:02}": last - (last - year) % 100 for year in short.tolist()}


def _as_durations(cells: Sequence[str]) -> np.ndarray | None:
    """None if no cell is beyond what a clock shows."""
    spans = [_SPAN.fullmatch(cell) for cell in cells]
    found = [span for span in spans if span]
    with_days = [cell if _DAYS.fullmatch(cell) else None for cell in cells]
    if not any(with_days) and not any(s[1] or int(s[2]) > 23 or (s[5] and not s[4]) for s in found):
        return None
    # 25:18 is minutes and seconds, unless other cells show that the column counts many hours.
    unit_of_two = 60 if any(with_days) or any(s[4] and int(s[2]) > 23 for s in found) else 1

    def seconds(span: re.Match[str]) -> float:
        sign, first, second, third, fraction = span.groups("")
        whole = (60 * int(first) + int(second)) * (60 if third else unit_of_two) + int(third or 0)
        return float(f"{sign}{whole}{fraction.replace(',', '.')}")

    counts = np.array([seconds(span) if span else np.nan for span in spans])
    durations = pd.to_timedelta(with_days, errors="coerce").to_numpy("timedelta64[us]", copy=True)
    fits = np.abs(counts) < 1e12
    durations[fits] = np.round(counts[fits] * 1e6).astype("timedelta64[us]")
    return durations


def as_compact_dates(column: pd.Series) -> np.ndarray | None:
    """Numbers such as 20240131 as days, if every one is a day of these two centuries."""
    head = column.iloc[:100].dropna()
    if head.empty or not head.between(19e6, 21e6).all():
        return None
    codes, numbers = pd.factorize(column)
    days = pd.to_datetime([f"{n:.10g}" for n in numbers], format="%Y%m%d", errors="coerce")
    if days.hasnans or len(days) < _FEWEST_COMPACT_DATES:
        return None
    return pd.api.extensions.take(days.to_numpy(), codes, allow_fill=True)
