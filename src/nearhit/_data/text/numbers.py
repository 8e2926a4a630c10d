"""The numbers in a column of text, with their units, bounds and bands."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from nearhit._data.text.column import DECIMAL_OPTION, TextColumn
from nearhit._data.text.spellings import (
    as_number,
    decimal_mark,
    is_no_answer,
    is_number,
    other_mark,
    unit_of,
)
from nearhit._utils.messages import Wording
from nearhit._utils.remarks import Remarks, quoted

_FEWEST_WITH_A_UNIT = 11  # fewer are as likely sizes or doses, which are categories
_MOST_UNITS = 3
_MOST_BANDS = 30  # more are codes, such as those of parts
_WITH_UNIT = re.compile(r"([-+\d.,]*\d)( ?)([^\W\d]\D*|°\w?)")
_BOUND = re.compile(
    r"(?:(?P<low>>=?|≥|over |above |more than |at least )|<=?|≤|under |below |less than |up to )"
    r" ?(?P<after>.+)|(?P<before>.+?) ?(?:(?P<plus>\+| (?:and|or) (?:over|more|above|older))"
    r"| (?:and|or) (?:under|less|below|fewer|younger))",
    re.IGNORECASE,
)
_BAND = re.compile(r"(.*?\d) ?(?:[-–—]| to ) ?(\D{0,3}\d.*)")


def find_decimal(rows: Iterable[Sequence[str]], sep: str | None, remarks: Remarks) -> str:
    """The file's decimal mark, from its first rows."""
    rows = [[cell.strip() for cell in row] for row in rows]
    cells = dict.fromkeys(cell for row in rows for cell in row)
    if sep == "," and not any("," in cell for cell in cells):
        return "."
    mark, ambiguous = decimal_mark(cells)
    if mark or not ambiguous:
        return mark or "."
    place = next(row.index(ambiguous) for row in rows if ambiguous in row)
    beside = [row[place] for row in rows if len(row) > place]
    # 1.681 is a decimal, unless it stands beside such as 414.
    has_hundreds = any(re.fullmatch(r"\W?[1-9]\d\d", cell) for cell in beside)
    if "," not in ambiguous and sep != ";" and (sep == "," or not has_hundreds):
        return "."
    # Those who write decimal commas separate by semicolons, and would give 332 its decimals too.
    has_small = any(re.fullmatch(r"\W?\d{1,3}", cell) for cell in beside)
    if sep == "," or (sep != ";" and has_small and "," in ambiguous):
        cause = f"The comma in {ambiguous!r} was taken to group thousands. If it is not so, give "
        remarks.warn(cause, Wording("decimal=','", "--decimal comma"), ".")
    else:
        cause = f"The mark in {ambiguous!r} may be a decimal mark or may group thousands. Give "
        remarks.refuse(cause, DECIMAL_OPTION, ".")
    return "."


def parse_numbers(column: TextColumn, mark: str, is_mark_given: bool) -> np.ndarray:
    """Each distinct cell as a number, or NaN."""
    numbers = []
    for cell, original in zip(column.cells, column.originals, strict=True):
        number = original if type(original) in (int, float) else as_number(cell, mark)
        if number is None and not is_mark_given:
            number = as_number(cell, other_mark(mark))
        numbers.append(number)
    return np.where(column.counts > 0, np.array(numbers, np.float64), np.nan)


def fill_bounds(column: TextColumn, numbers: np.ndarray, mark: str) -> np.ndarray:
    """Read `<2` and `65+` as their bounds, and `20-29` as its middle. Gives which cells were."""
    bounds: dict[int, float] = {}
    bands: dict[int, float] = {}
    sides: dict[float, set[bool]] = {}
    for place in np.flatnonzero(np.isnan(numbers) & (column.counts > 0)).tolist():
        cell = column.cells[place]
        if match := _BOUND.fullmatch(cell):
            if (bound := as_number(match["after"] or match["before"], mark)) is not None:
                bounds[place] = bound
                sides.setdefault(bound, set()).add(bool(match["low"] or match["plus"]))
        elif match := _BAND.fullmatch(cell):
            low, high = (as_number(end, mark) for end in match.groups())
            if low is not None and high is not None and low < high:
                bands[place] = (low + high) / 2
    # <30 and >30 would become the same number.
    found = {place: bound for place, bound in bounds.items() if len(sides[bound]) == 1}
    found |= bands if len(bands) <= _MOST_BANDS else {}
    numbers[list(found)] = list(found.values())
    return np.isin(np.arange(len(numbers)), list(found))


def check_signs(column: TextColumn, numbers: np.ndarray, is_forced: bool, remarks: Remarks) -> None:
    """Two currencies, or per cent beside plain numbers, are on no one scale."""
    places = np.flatnonzero((numbers == numbers) & (numbers != 0)).tolist()
    units = {place: unit_of(column.cells[place]) for place in places}
    examples = {unit: column.cells[place] for place, unit in reversed(units.items())}
    if "%" not in examples:
        examples.pop("", None)  # people leave a currency off
    if len(examples) < 2:
        return
    if is_forced:
        numbers[[place for place, unit in units.items() if unit == "%"]] *= 100
        return
    first, second, *_ = map(quoted, examples.values())
    remarks.refuse(
        f"Column {column.name!r} has numbers in different units: {first} and {second}. Convert "
        "them, or give ",
        column.remedy("numeric"),
        " to take the numbers without their signs.",
    )


def strip_unit(column: TextColumn, is_forced: bool, remarks: Remarks) -> None:
    """Take the `kg` off a column of many values such as `12.5 kg`."""
    matches = {}
    for place in np.flatnonzero(column.counts).tolist():
        cell = column.cells[place]
        if (match := _WITH_UNIT.fullmatch(cell)) and is_number(match[1]) and not is_number(cell):
            matches[place] = match
        elif not is_forced and not is_no_answer(cell):
            return
    if len(matches) < (1 if is_forced else _FEWEST_WITH_A_UNIT):
        return
    units = {m[3].removesuffix("s") or m[3]: m[0] for m in matches.values()}
    if len(units) == 1:
        for place, with_unit in matches.items():
            column.cells[place] = with_unit[1]
        (column.unit,) = units
        if not is_forced:
            remarks.warn_of_column(
                "The unit was left off the numbers of ",
                column.name,
                quoted(with_unit[3]),
                ". If they are categories, give ",
                column.remedy("categorical"),
                ".",
            )
    # Seats such as 12A are codes; a space or decimals show a measurement.
    elif len(units) <= _MOST_UNITS and any(m[2] or "." in m[1] for m in matches.values()):
        first, second, *_ = map(quoted, units.values())
        remarks.refuse(
            f"Column {column.name!r} has numbers in different units: {first} and {second}. "
            "Convert them to one, or give ",
            column.remedy("categorical"),
            ".",
        )
