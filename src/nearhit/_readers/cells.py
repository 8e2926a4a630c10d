"""Decide what each column of text holds: numbers, dates or categories."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from nearhit._readers.dates import as_compact_dates, as_dates, is_date
from nearhit._readers.reading import Reading, Settings, quoted
from nearhit._readers.spellings import (
    MISSING,
    MISSING_AMONG_NUMBERS,
    as_number,
    decimal_mark,
    is_number,
    other_mark,
)
from nearhit._utils.messages import listing

_MOST_CODES = 10  # so few whole numbers beside text are categories, as in 2, 3, 4, "5+"
_MOST_LABELS = 1000
_WIDE = 1000
_TASTE = 200  # distinct cells that show whether a column is worth parsing

_DOUBTS = {
    "missing": "Text among the numbers or dates of {} was read as missing. Correct it, or keep the "
    "column as categories with --categorical.",
    "codes": "Text among the numbers of {} makes the column nominal. Correct it, or confirm with "
    "--categorical.",
    "unit": "The unit was left off the numbers of {}. If they are categories, give --categorical.",
    "order": "Day and month can't be told apart in {}. Give --date-order dmy or mdy.",
    "labels": "Two spellings count as two categories in {}. If they mean the same, correct one.",
}


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")


def type_columns(
    reading: Reading, settings: Settings, *, declared: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """The typed table and its doubts. Text that the format `declared` may only become dates."""
    table, typist = reading.table, _Typist(reading, settings, declared)
    changed = {}
    for name, dtype in zip(table.columns.tolist(), table.dtypes.tolist(), strict=True):
        if name in reading.settled or dtype.kind != "O" or dtype.name == "category":
            continue
        column = table[name]
        if declared and pd.api.types.infer_dtype(column) != "string":
            continue
        if (typed := typist.convert(name, column)) is not None:
            changed[name] = typed
    if table.shape[1] <= _WIDE:  # a wider table holds measurements
        for name, column in table.items():
            if not settings.keeps_as_text(name) and (days := as_compact_dates(column)) is not None:
                changed[name] = days
    doubts = [_DOUBTS[kind].format(listing(found, 3)) for kind, found in typist.found.items()]
    return replace_columns(table, changed), doubts


def replace_columns(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """All at once: one by one takes quadratic time on a wide table."""
    if not columns:
        return table
    parts = [table.drop(columns=list(columns)), pd.DataFrame(columns, index=table.index)]
    return pd.concat(parts, axis=1)[table.columns]


class _Typist:
    """Works on a column's distinct cells, of which there are often few."""

    def __init__(self, reading: Reading, settings: Settings, declared: bool) -> None:
        self.reading, self.settings, self.declared = reading, settings, declared
        self.missing: Collection[str] = ("",) if declared else MISSING
        self.found: dict[str, list[str]] = defaultdict(list)

    def convert(self, name: str, column: pd.Series) -> Any:
        """The column's values, or None if they are right as they are."""
        codes, uniques = column.array.factorize()
        originals = np.asarray(uniques, object).tolist()
        cells = [clean(cell if isinstance(cell, str) else _spell(cell)) for cell in originals]
        counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]
        known = np.array([cell not in self.missing for cell in cells], bool)
        if not known.any():
            return np.full(len(codes), np.nan)
        if not self.settings.keeps_as_text(name):
            values = self._measure(name, cells, originals, codes, counts * known)
            if values is not None:
                return pd.api.extensions.take(values, codes, allow_fill=True)
            self._find_misspelling(name, cells, counts * known)
        if known.all() and cells == originals and column.dtype != object:
            return None
        labels = np.array(cells, object)
        labels[~known] = np.nan
        return pd.api.extensions.take(labels, codes, allow_fill=True)

    def _measure(
        self,
        name: str,
        cells: list[str],
        originals: list[Any],
        codes: np.ndarray,
        counts: np.ndarray,
    ) -> np.ndarray | None:
        """Each distinct cell as a number or a date, if that is what most of the column is."""
        if not self.declared and (unit := _shared_unit(cells)):
            cells = [cell.removesuffix(unit).rstrip() for cell in cells]
            self.found["unit"].append(f"column {name!r} ({quoted(unit)})")
        taste = [cell for cell in cells[:_TASTE] if re.search(r"\d", cell)]
        n_numbers = 0 if self.declared else sum(map(is_number, taste))
        n_dates = sum(map(is_date, taste))
        if not n_numbers + n_dates or (len(cells) > _TASTE and n_numbers + n_dates < _TASTE / 4):
            return None
        guess = None
        if n_dates > n_numbers:
            values, guess = as_dates(cells, self.settings.date_order)
        else:
            values = self._numbers(cells, originals)
        parsed = values == values
        stray = ~parsed & (counts > 0) & [cell not in MISSING_AMONG_NUMBERS for cell in cells]
        if counts[parsed].sum() <= counts[stray].sum():
            return None
        if guess:
            self.found["order"].append(f"column {name!r} ({guess})")
        if stray.any():
            first, more = stray.argmax(), counts[stray].sum() - 1
            row = f"{self.reading.row_word} {self.reading.table.index[(codes == first).argmax()]}"
            place = f"{quoted(cells[first])} in {row}" + (f", and {more} more" if more else "")
            are_codes = (
                values.dtype.kind == "f"
                and parsed.sum() <= min(_MOST_CODES, counts[parsed].sum() / 2)
                and (values[parsed] == np.floor(values[parsed])).all()
            )
            self.found["codes" if are_codes else "missing"].append(f"column {name!r} ({place})")
            if are_codes:
                return None
        return values

    def _numbers(self, cells: list[str], originals: list[Any]) -> np.ndarray:
        written = [cell for cell in cells[: 10 * _TASTE] if "," in cell or "." in cell]
        given = self.settings.decimal
        mark = given or decimal_mark(written)[0] or self.reading.decimal
        numbers = []
        for cell, original in zip(cells, originals, strict=True):
            number = original if type(original) in (int, float) else as_number(cell, mark)
            if number is None and not given:
                number = as_number(cell, other_mark(mark))
            numbers.append(number)
        return np.array(numbers, np.float64)

    def _find_misspelling(self, name: str, cells: list[str], counts: np.ndarray) -> None:
        """A rare twin of a common word. Aa and AA are genotypes, so two letters are too few."""
        seen: dict[str, int] = {}
        for place in np.argsort(-counts, kind="stable") if len(cells) <= _MOST_LABELS else ():
            key = unicodedata.normalize("NFKC", cells[place]).casefold().rstrip(".")
            common = seen.setdefault(key, place)
            is_word = sum(map(str.isalpha, key)) > 2 or key == "no"
            if (
                is_word
                and cells[common] != cells[place]
                and 0 < 2 * counts[place] <= counts[common]
            ):
                twins = f"{quoted(cells[common])}, {quoted(cells[place])}"
                self.found["labels"].append(f"column {name!r} ({twins})")
                return


def _shared_unit(cells: list[str]) -> str | None:
    """The `kg` of a column of many values such as `12.5 kg`."""
    known = [cell for cell in cells[:_TASTE] if cell not in MISSING]
    match = len(known) > _MOST_CODES and re.fullmatch(r"[-+\d.,]+ ?([^\W\d]\D*|°\w?)", known[0])
    if not match:
        return None
    unit = match[1]
    is_shared = all(c.endswith(unit) and is_number(c.removesuffix(unit).rstrip()) for c in known)
    return unit if is_shared else None


def _spell(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
