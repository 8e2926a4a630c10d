"""Missing values that only their column shows: codes such as -999, and NA where it is a label."""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from nearhit._data.text.column import TextColumn
from nearhit._data.text.spellings import MISSING, as_number, as_text
from nearhit._io.reading import Reading
from nearhit._io.settings import Markers, Settings
from nearhit._utils.remarks import Remarks, counted, option_with

_NINES = [float("9" * n + tail) for n in range(2, 11) for tail in ("", ".9", ".99")]
_CODES = np.array([-9, -9.9, -9.99, -999.25, *_NINES, *np.negative(_NINES)])
_FAR = 3  # times the range of the other values
_MOST_COMPARED = 200  # columns that show how the file writes a missing value
_REGIONS = {"EU", "APAC", "EMEA", "LATAM", "APJ", "ANZ", "MEA"}
_NO_CODES = re.compile(r"[ACGT]{2}|[AB]{2}|[DI]{2}|NO|ON|OK|UP")  # genotypes, and words


class Spellings:
    """Looks at how the file spells the missing values that its parser has already taken out."""

    def __init__(self, reading: Reading, settings: Settings, remarks: Remarks) -> None:
        self._reading, self._settings, self._remarks = reading, settings, remarks

    def as_written(self, names: list[str]) -> dict[str, pd.Series]:
        """Those of the columns that have missing values, with the file's cells."""
        table = self._reading.table
        names = [name for name in names if table[name].hasnans]
        return dict(self._reading.verbatim(names).loc[table.index].items()) if names else {}

    @cached_property
    def _incomplete(self) -> dict[str, pd.Series]:
        table = self._reading.table
        return self.as_written(table.columns[table.isna().any()].tolist()[:_MOST_COMPARED])

    def with_na_as_label(self, column: TextColumn) -> pd.Series | None:
        """The column as written, if NA in it is a code like the others: a region, or Namibia."""
        name, labels = column.name, column.known(1000)
        has_short = any(len(cell) == 2 and not _NO_CODES.fullmatch(cell) for cell in labels)
        are_codes = has_short and all(re.fullmatch("[A-Z]{2,5}", cell) for cell in labels)
        is_region = not _REGIONS.isdisjoint(labels)
        if not (are_codes or is_region) or "NA" in self._settings.markers(name).declared:
            return None
        written = self._incomplete.get(name, self._reading.table[name])
        if "NA" not in (spelled := _missing_in(written)):
            return None
        # A parser takes NA out of text, but a workbook's table still has it.
        others = (
            self._reading.table.items() if column.row_word == "row" else self._incomplete.items()
        )
        is_marker = any(other != name and "NA" in _missing_in(cells) for other, cells in others)
        if is_marker and not is_region:
            return None
        if is_marker or not (is_region or len(spelled) > 1):
            self._remarks.refuse(
                f"NA in column {name!r} may be a missing value, or a label like {labels[0]!r}. "
                "Give ",
                option_with("na", f"{name}=NA"),
                " if it is missing, or ",
                option_with("na", f"{name}=none"),
                " if it is a label.",
            )
            return None
        self._remarks.warn_of_column(
            "NA was kept as a label in ",
            name,
            f"beside {labels[0]!r}",
            ". If it is missing, give ",
            option_with("na", f"{name}=NA"),
            ".",
        )
        return written


def _missing_in(cells: pd.Series) -> set[str]:
    distinct = cells.unique() if cells.dtype.kind == "O" else ()
    return {"" if pd.isna(cell) else str(cell).strip() for cell in distinct} & MISSING


def without_declared(column: pd.Series, markers: Markers, mark: str) -> pd.Series:
    """A column of any type, less the values that the user has declared missing."""
    declared: Collection[object] = markers.declared
    if isinstance(column.dtype, pd.CategoricalDtype):
        found = [label for label in column.cat.categories if as_text(label) in declared]
        return column.cat.remove_categories(found)
    if column.dtype.kind in "iuf":
        numbers = (as_number(cell, each) for cell in markers.declared for each in (".", mark))
        declared = [number for number in numbers if number is not None]
    elif column.dtype.kind == "M":
        is_zoned = column.dt.tz is not None
        days = pd.to_datetime([*markers.declared], errors="coerce", format="ISO8601", utc=True)
        declared = days.dropna() if is_zoned else days.dropna().tz_localize(None)
    return column.mask(column.isin(declared))


def may_be_code(extremes: pd.Series) -> pd.Series:
    return extremes.isin(_CODES)


def without_codes(table: pd.DataFrame, codes: pd.Series, remarks: Remarks) -> dict[str, pd.Series]:
    """The columns of numbers in which a far, repeated code of nines marks missing values."""
    changed: dict[str, pd.Series] = {}
    for name, code in codes.items():
        column = changed.get(name, table[name])
        is_code = (column == code).fillna(False).astype(bool)
        rest, count = column[~is_code].dropna(), int(is_code.sum())
        rest = rest[~rest.isin(_CODES[np.abs(_CODES) > abs(code)])]
        if rest.empty or (low := float(rest.min())) == (high := float(rest.max())):
            continue
        distance = max(low - code, code - high) / (high - low)
        is_far = distance > _FAR or code < 0 <= low
        spelled = as_text(code)
        detail = f"{spelled} in {counted(count, 'row')}, beside {low:g} to {high:g}"
        # Where most rows have it, 999 is an answer such as "never", which tells rows apart.
        if is_far and (code <= -99 or 1 < count <= len(column) / 2):
            changed[name] = column.mask(is_code)
            start, remedy = "A code of nines was read as missing in ", ". To keep it, give "
            remarks.warn_of_column(
                start, name, detail, remedy, option_with("na", f"{name}=none"), "."
            )
        elif is_far or (distance > 1 and count > 1):
            start, remedy = (
                "Nines were kept as a number in ",
                ". If they mark missing values, give ",
            )
            option = option_with("na", f"{name}={spelled}")
            remarks.warn_of_column(start, name, detail, remedy, option, ".")
    return changed
