"""Decide what each column holds: numbers, dates or categories."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nearhit._io.cleaning import missing, numbers, strays
from nearhit._io.cleaning.column import TextColumn
from nearhit._io.cleaning.dates import DateCells, as_compact_dates, is_date
from nearhit._io.cleaning.labels import merge_spellings
from nearhit._io.cleaning.spellings import MISSING, UNSAVED_FORMULA, decimal_mark, is_number
from nearhit._io.names import folded
from nearhit._io.reading import Reading, replace_columns, text_columns
from nearhit._io.remarks import Remarks, option_with, quoted
from nearhit._io.settings import DATE_ORDER_OPTION, Settings
from nearhit._utils.messages import Option

_WIDE = 1000
_CELLS_AT_ONCE = 2**21
_TASTE = 200  # distinct cells that show whether a column is worth parsing
_FEWEST_MEASUREMENTS = 11  # in text that a format declares as text


def type_columns(reading: Reading, settings: Settings, remarks: Remarks) -> pd.DataFrame:
    typist = _Typist(reading, settings, remarks)
    table = replace_columns(reading.table, typist.convert_text())
    table = with_declarations(table, settings, reading.decimal, remarks)
    names = table.columns.tolist()
    places = np.flatnonzero([dtype.kind in "if" for dtype in table.dtypes.tolist()])
    if settings.all_categorical or settings.categorical or settings.ignored:
        places = places[[not typist.is_kept(names[place]) for place in places.tolist()]]
    extremes = _extremes(table, places)
    codes = extremes[missing.may_be_code(extremes)]
    # PLINK's phenotype has codes of its own.
    is_guessed = [settings.markers(name).has_usual and name != "PHENOTYPE" for name in codes.index]
    changed = missing.without_codes(table, codes[np.array(is_guessed, bool)], remarks)
    if not reading.has_types:
        long = extremes.index[extremes.abs().between(2**53, 2**64)].unique()
        changed |= _with_every_digit(table[long].select_dtypes("float"), reading)
    if table.shape[1] <= _WIDE:  # a wider table holds measurements
        for name in extremes.index[extremes.between(19e6, 21e6)].unique():
            days = as_compact_dates(changed.get(name, table[name]))
            if days is not None and not settings.is_numeric(name):
                changed[name] = pd.Series(days, table.index)
    return replace_columns(table, changed)


def _extremes(table: pd.DataFrame, places: np.ndarray) -> pd.Series:
    """The least and the greatest value of some columns, both under its name."""
    step, parts = max(1, _CELLS_AT_ONCE // len(table)), []
    for start in range(0, len(places), step):
        block = table.iloc[:, places[start : start + step]]
        values = block.to_numpy(np.float64, na_value=np.nan)
        parts += [
            pd.Series(extreme.reduce(values), block.columns) for extreme in (np.fmin, np.fmax)
        ]
    return pd.concat(parts) if parts else pd.Series(dtype=np.float64)


def _with_every_digit(floats: pd.DataFrame, reading: Reading) -> dict[str, pd.Series]:
    """Long whole numbers, of which text or a missing value beside them has made floats."""
    exact = {}
    written = {} if floats.empty else reading.verbatim(floats.columns.tolist())
    for name, column in floats.items():
        cells = written[name].loc[column.dropna().index].astype(str).str.strip()
        if cells.str.fullmatch(r"-?\d+").all():
            with suppress(OverflowError, TypeError, ValueError):
                whole = pd.array([*map(int, cells)], "Int64" if column.min() < 0 else "UInt64")
                exact[name] = pd.Series(whole, cells.index).reindex(floats.index)
    return exact


def with_declarations(
    table: pd.DataFrame, settings: Settings, mark: str, remarks: Remarks
) -> pd.DataFrame:
    """Apply `na` and `numeric` to columns that have their types."""
    changed = {}
    for name in table.columns.tolist() if settings.na or settings.numeric else ():
        column, markers = table[name], settings.markers(name)
        if settings.is_numeric(name) and column.dtype.kind in "Ob":
            parsed = pd.to_numeric(column.astype(object), errors="coerce").astype(np.float64)
            if parsed.isna().all() and column.notna().any():
                remarks.refuse(Option("numeric"), f" names {name!r}, which holds no numbers.")
            changed[name] = column = parsed
        if markers.declared:
            changed[name] = missing.without_declared(column, markers, mark)
    return replace_columns(table, changed)


class _Typist:
    def __init__(self, reading: Reading, settings: Settings, remarks: Remarks) -> None:
        self.reading, self.settings, self.remarks = reading, settings, remarks
        self.spellings = missing.Spellings(reading, settings, remarks)
        self.target = folded(settings.target or reading.table.columns[-1])
        self.dates: list[tuple[TextColumn, DateCells]] = []

    def is_kept(self, name: str) -> bool:
        """Whether a column's cells are to stay as they are."""
        settings = self.settings
        if settings.all_categorical and folded(name) != self.target:
            return not settings.is_numeric(name)
        return settings.is_categorical(name) or settings.is_ignored(name)

    def convert_text(self) -> dict[str, ArrayLike]:
        """The values of the columns that are not right as they are."""
        table, settings, has_types = self.reading.table, self.settings, self.reading.has_types
        plain = self.reading.plain_text
        columns = {name: table[name] for name in text_columns(table) if name not in plain}
        if settings.na and not has_types:
            literal = [name for name in table.columns if not settings.markers(name).has_usual]
            columns |= self.spellings.as_written(literal)
        changed: dict[str, ArrayLike] = {}
        for name, cells in columns.items():
            is_text = not has_types or pd.api.types.infer_dtype(cells) == "string"
            if is_text and (values := self._convert(cells)) is not None:
                changed[name] = values
        for column, dates in self.dates:  # last, since one column may show the order of another
            changed[column.name] = self._as_dates(column, dates)
        return changed

    def _distinct(self, cells: pd.Series, but: Collection[str] = ()) -> TextColumn:
        markers = self.settings.markers(str(cells.name))
        usual = MISSING if markers.has_usual and not self.reading.has_types else {""}
        return TextColumn.of(cells, {*usual, *markers.declared} - {*but}, self.reading.row_word)

    def _convert(self, cells: pd.Series) -> np.ndarray | None:
        column = self._distinct(cells)
        name = column.name
        if not column.counts.any():
            return np.full(len(cells), np.nan)
        if UNSAVED_FORMULA in column.known() and not self.settings.is_ignored(name):
            self._refuse_formulas(column)
        if not self.is_kept(name):
            if self._is_mostly_dates(column):
                self.dates.append((column, DateCells(column.cells)))
                return None
            if (values := self._as_numbers(column)) is not None:
                return column.by_row(values)
        has_guessed = self.settings.markers(name).has_usual and not self.reading.has_types
        if has_guessed and not self.settings.is_ignored(name):
            written = self.spellings.with_na_as_label(column)
            if written is not None:
                return self._as_labels(self._distinct(written, but=["NA"]))
        labels = self._as_labels(column)
        is_same = column.counts.all() and column.cells == column.originals and cells.dtype != object
        return None if is_same else labels

    def _as_labels(self, column: TextColumn) -> np.ndarray:
        if not self.is_kept(column.name):
            merge_spellings(column, self.remarks)
        return column.by_row(np.array(column.cells, object))

    def _refuse_formulas(self, column: TextColumn) -> None:
        unsaved = np.array(column.cells, object) == UNSAVED_FORMULA
        row = column.example(unsaved).partition(" in ")[2]
        self.remarks.refuse(
            f"Column {column.name!r} has formulas with no saved value ({row}). Open the workbook "
            "in a spreadsheet and save it, or count them as missing with ",
            option_with("na", f"{column.name}={UNSAVED_FORMULA}"),
            ".",
        )
        column.counts[unsaved] = 0

    def _is_mostly_dates(self, column: TextColumn) -> bool:
        taste = [cell for cell in column.known(_TASTE) if re.search(r"\d", cell)]
        n_dates = sum(map(is_date, taste))
        is_rare = len(column.cells) > _TASTE and n_dates < _TASTE / 4
        return bool(n_dates) and not is_rare and n_dates > sum(map(is_number, taste))

    def _as_numbers(self, column: TextColumn) -> np.ndarray | None:
        """Each distinct cell as a number, if that is what the column holds."""
        is_forced = self.settings.is_numeric(column.name)
        if self.reading.has_types and not is_forced and not _spells_measurements(column):
            return None
        numbers.strip_unit(column, is_forced, self.remarks)
        if not is_forced and not _may_be_numbers(column):
            return None
        given = self.settings.decimal
        mark = given or decimal_mark(column.cells[: 10 * _TASTE]).proved or self.reading.decimal
        values = numbers.parse_numbers(column, mark, bool(given))
        bounds = numbers.fill_bounds(column, values, mark)
        if not strays.is_measured(column, values, is_forced, self.remarks):
            return None
        numbers.check_signs(column, values, is_forced, self.remarks)
        if bounds.any():
            self.remarks.warn_of_column(
                "A bound was read as its number, and a band as its middle, in ",
                column.name,
                column.example(bounds),
                ". To keep the column as categories, give ",
                option_with("categorical", column.name),
                ".",
            )
        return values

    def _as_dates(self, column: TextColumn, dates: DateCells) -> np.ndarray:
        own = Remarks()  # they count only if the column turns out to hold dates
        values = dates.parse(self._order(column.name, dates, own))
        if dates.years is None:
            own.refuse(
                f"The two-digit years of column {column.name!r} run round a whole century, so "
                "they can't be put in order. Write them with four digits, or give ",
                option_with("categorical", column.name),
                ".",
            )
        is_forced = self.settings.is_numeric(column.name)
        if not strays.is_measured(column, values, is_forced, self.remarks):
            return self._as_labels(column)
        self.remarks.take_over(own)
        if dates.years:
            first, last = min(dates.years.values()), max(dates.years.values())
            self.remarks.note(f"the two-digit years of {column.name!r} are {first} to {last}")
        return column.by_row(values)

    def _order(self, name: str, dates: DateCells, remarks: Remarks) -> str:
        """By the column's own cells, by the user, or by the file's other dates."""
        given = self.settings.date_order
        if len(dates.evidence) == 1 or not (dates.unclear or dates.evidence):
            return next(iter(dates.evidence), "dmy")
        if given:
            return given
        shown = {order: cell for _, other in self.dates for order, cell in other.evidence.items()}
        if len(shown) == 1 or (not shown and dates.has_dots):
            order = next(iter(shown), "dmy")
            remarks.note(
                f"the dates of {name!r} have the {'day' if order == 'dmy' else 'month'} first"
            )
            return order
        cause = f"Day and month can't be told apart in column {name!r} ({quoted(dates.unclear)})"
        if shown:
            both = " and ".join(map(quoted, (shown | dates.evidence).values()))
            cause = f"The order of day and month in column {name!r} is unclear: the file has {both}"
        remarks.refuse(cause, ". Give ", DATE_ORDER_OPTION, ".")
        return "mdy"


def _may_be_numbers(column: TextColumn) -> bool:
    """Bands with no number beside them are categories, which lose nothing."""
    taste = [cell for cell in column.known(_TASTE) if re.search(r"\d", cell)]
    return sum(map(is_number, taste)) >= (_TASTE / 4 if len(column.cells) > _TASTE else 1)


def _spells_measurements(column: TextColumn) -> bool:
    """Many numbers, some with decimals. Whole ones may be codes, stored as text on purpose."""
    taste = [cell for cell in column.known(_TASTE) if cell not in MISSING]
    has_decimals = any("." in cell for cell in taste)
    is_padded = any(re.match(r"0\d", cell) for cell in taste)
    are_many = len(taste) >= _FEWEST_MEASUREMENTS
    return are_many and has_decimals and not is_padded and all(map(is_number, taste))
