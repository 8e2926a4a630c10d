"""Decide what each column holds: numbers, dates or categories."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nearhit._data.text.column import TextColumn
from nearhit._data.text.dates import as_compact_dates
from nearhit._data.text.parser import TASTE, TextParser
from nearhit._data.text.spellings import MISSING, UNSAVED_FORMULA, is_number
from nearhit._io.cleaning import missing
from nearhit._io.cleaning.labels import merge_spellings
from nearhit._io.names import folded
from nearhit._io.reading import Reading, replace_columns, text_columns
from nearhit._io.settings import Settings
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, option_with

_WIDE = 1000
_CELLS_AT_ONCE = 2**21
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
        self.parser = TextParser(remarks, reading.decimal, settings.decimal, settings.date_order)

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
        for column, dates in self.parser.dates:
            values = self.parser.as_dates(column, dates, settings.is_numeric(column.name))
            changed[column.name] = self._as_labels(column) if values is None else values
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
            if self.parser.holds_back(column):
                return None
            is_forced = self.settings.is_numeric(name)
            is_free = is_forced or not self.reading.has_types or _spells_measurements(column)
            if is_free and (values := self.parser.as_numbers(column, is_forced)) is not None:
                return values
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


def _spells_measurements(column: TextColumn) -> bool:
    """Many numbers, some with decimals. Whole ones may be codes, stored as text on purpose."""
    taste = [cell for cell in column.known(TASTE) if cell not in MISSING]
    has_decimals = any("." in cell for cell in taste)
    is_padded = any(re.match(r"0\d", cell) for cell in taste)
    are_many = len(taste) >= _FEWEST_MEASUREMENTS
    return are_many and has_decimals and not is_padded and all(map(is_number, taste))
