"""The text of a table in memory, read as that of its file would be."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nearhit._data.schema import TextFormat
from nearhit._data.text import numbers
from nearhit._data.text.column import TextColumn
from nearhit._data.text.dates import DateCells, is_no_date
from nearhit._data.text.parser import TASTE, TextParser
from nearhit._data.text.spellings import MISSING, decimal_mark, is_number, unit_of
from nearhit._utils.messages import warn
from nearhit._utils.remarks import Remarks, quoted, refusal

_FEWEST_WHOLE_NUMBERS = 31  # fewer may be grades, or chromosomes


def read_text(
    columns: Mapping[int, tuple[np.ndarray, np.ndarray]], names: Sequence[str] | None
) -> dict[int, tuple[np.ndarray, TextFormat]]:
    """By feature, the values and format of those that hold numbers or dates.

    Each comes as its distinct known cells, and every row's index among them or -1.
    """
    parser, found, features = TextParser(remarks := Remarks()), {}, {}
    for feature, (categories, codes) in columns.items():
        if _are_codes(categories, len(codes)):
            continue
        column = _as_column(categories, codes, names[feature] if names else f"x{feature}")
        features[column.name], own = feature, replace(parser, remarks=Remarks())
        if parser.holds_back(column):
            continue
        if (values := own.as_numbers(column)) is not None:
            _warn_of_commas(column, own.remarks)
            remarks.take_over(own.remarks)
            found[feature] = values, TextFormat(parser.mark(column), units=_units(column))
        remarks.refusals += own.remarks.refusals
    for column, dates in parser.dates:
        if (values := parser.as_dates(column, dates)) is not None:
            format = TextFormat(date_order=parser.orders.get(column.name), years=dates.years)
            found[features[column.name]] = values, format
    if remarks.refusals:
        raise refusal(remarks.refusals[0])
    for warning in remarks.warnings:
        warn(warning)
    return found


def read_text_like(
    format: TextFormat, categories: np.ndarray, codes: np.ndarray, name: str
) -> np.ndarray:
    """New rows, however few, as those of training were read. Words are missing values."""
    column = _as_column(categories, codes, name)
    written = column.cells.copy()
    if format.decimal is None:
        dates = DateCells(column.cells)
        dates.years = {**(dates.years or {}), **(format.years or {})}
        values = dates.parse(format.date_order or next(iter(dates.evidence), "dmy"))
        if dates.unclear and not format.date_order and len(dates.evidence) != 1:
            values[written.index(dates.unclear)] = "NaT"
    else:
        numbers.strip_unit(column, True, Remarks())
        values = numbers.parse_numbers(column, format.decimal, is_mark_given=False)
        numbers.fill_bounds(column, values, format.decimal)
        allowed = format.units if "%" in format.units else format.units | {""}
        for place, cell in enumerate(column.cells):
            unit = unit_of(cell) if cell == written[place] else column.unit
            if unit not in allowed and values[place] != 0:
                values[place] = np.nan
    for place in np.flatnonzero((values != values) & (column.counts > 0)).tolist():
        if any(map(str.isdigit, written[place])) and not is_no_date(written[place]):
            held = "dates" if format.decimal is None else "numbers"
            raise ValueError(
                f"In training, column {name!r} held {held} as text, but {quoted(written[place])} "
                "is not written as they were. Correct it, or give None for a missing value."
            )
    return column.by_row(values)


def _as_column(categories: np.ndarray, codes: np.ndarray, name: str) -> TextColumn:
    cells = [
        each.decode("latin-1") if isinstance(each, bytes) else each for each in categories.tolist()
    ]
    by_row = np.fromiter([*cells, None], object)[codes]
    column = TextColumn.of(pd.Series(by_row, name=name, dtype=object), MISSING, "row")
    return replace(column, is_from_file=False)


def _are_codes(categories: np.ndarray, n_rows: int) -> bool:
    """Postcodes and the like, or IDs. Whole numbers are text in memory because someone meant it."""
    sample = categories[:: -(-len(categories) // TASTE)]
    cells = _as_column(sample, np.arange(len(sample)), "").cells
    whole = list(filter(is_number, cells))
    if 2 * len(whole) <= len(cells) or not all(map(str.isdigit, whole)):
        return False
    is_padded = any(len(number) > 1 and number[0] == "0" for number in whole)
    is_one_width = len(whole[0]) >= 5 and len(set(map(len, whole))) == 1
    n_values = len(categories)
    return is_padded or is_one_width or n_values < _FEWEST_WHOLE_NUMBERS or n_values == n_rows


def _units(column: TextColumn) -> frozenset[str]:
    return frozenset([column.unit] if column.unit else map(unit_of, column.known()))


def _warn_of_commas(column: TextColumn, remarks: Remarks) -> None:
    mark, unclear = decimal_mark(column.cells[: 10 * TASTE])
    if not mark and unclear and "," in unclear:
        start = "A comma was taken to group thousands in "
        remarks.warn_of_column(start, column.name, quoted(unclear), ". If not, make it a point.")
