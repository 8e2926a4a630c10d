"""Whether columns of text hold numbers or dates, and which."""

import re
from dataclasses import dataclass, field

import numpy as np

from nearhit._data.text import numbers, strays
from nearhit._data.text.column import TextColumn
from nearhit._data.text.dates import DateCells, is_date
from nearhit._data.text.spellings import decimal_mark, is_number
from nearhit._utils.remarks import Remarks, quoted

TASTE = 200  # distinct cells that show whether a column is worth parsing


@dataclass
class TextParser:
    """For the columns of one table. `decimal` and `date_order` are the user's own word.

    usual_decimal   the mark of a column that does not show its own
    orders          by column, the order of day and month, where that mattered
    """

    remarks: Remarks
    usual_decimal: str = "."
    decimal: str | None = None
    date_order: str | None = None
    dates: list[tuple[TextColumn, DateCells]] = field(default_factory=list)
    orders: dict[str, str] = field(default_factory=dict)

    def holds_back(self, column: TextColumn) -> bool:
        """Whether it is mostly dates. Those wait, as one column may show the order of another."""
        taste = [cell for cell in column.known(TASTE) if re.search(r"\d", cell)]
        n_dates = sum(map(is_date, taste))
        is_rare = len(column.cells) > TASTE and n_dates < TASTE / 4
        if are_dates := bool(n_dates) and not is_rare and n_dates > sum(map(is_number, taste)):
            self.dates.append((column, DateCells(column.cells)))
        return are_dates

    def mark(self, column: TextColumn) -> str:
        return self.decimal or decimal_mark(column.cells[: 10 * TASTE]).proved or self.usual_decimal

    def as_numbers(self, column: TextColumn, is_forced: bool = False) -> np.ndarray | None:
        """A number for each row, if that is what the column holds."""
        numbers.strip_unit(column, is_forced, self.remarks)
        if not is_forced and not _may_be_numbers(column):
            return None
        mark = self.mark(column)
        values = numbers.parse_numbers(column, mark, bool(self.decimal))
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
                column.remedy("categorical"),
                ".",
            )
        return column.by_row(values)

    def as_dates(
        self, column: TextColumn, dates: DateCells, is_forced: bool = False
    ) -> np.ndarray | None:
        """The same for one of `dates`, once all columns have been seen."""
        own = Remarks()  # they count only if the column turns out to hold dates
        values = dates.parse(order := self._order(column, dates, own))
        if dates.evidence or dates.unclear:
            self.orders[column.name] = order
        if dates.years is None:
            own.refuse(
                f"The two-digit years of column {column.name!r} run round a whole century, so "
                "they can't be put in order. Write them with four digits, or give ",
                column.remedy("categorical"),
                ".",
            )
        if not strays.is_measured(column, values, is_forced, self.remarks):
            return None
        self.remarks.take_over(own)
        if dates.years:
            first, last = min(dates.years.values()), max(dates.years.values())
            self.remarks.note(f"the two-digit years of {column.name!r} are {first} to {last}")
        return column.by_row(values)

    def _order(self, column: TextColumn, dates: DateCells, remarks: Remarks) -> str:
        """By the column's own cells, by the user, or by the file's other dates."""
        name, given = column.name, self.date_order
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
        remarks.refuse(cause, ". Give ", column.remedy("date_order"), ".")
        return "mdy"


def _may_be_numbers(column: TextColumn) -> bool:
    """Bands with no number beside them are categories, which lose nothing."""
    taste = [cell for cell in column.known(TASTE) if re.search(r"\d", cell)]
    return sum(map(is_number, taste)) >= (TASTE / 4 if len(column.cells) > TASTE else 1)
