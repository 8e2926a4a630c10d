"""How people write missing values and numbers."""

import re
import unicodedata
from collections.abc import Iterable

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"]
    + [f"#{error}" for error in ("N/A", "DIV/0!", "VALUE!", "NUM!", "REF!", "NAME?", "NULL!")]
)
# These may be categories, so they are missing values only among numbers or dates.
MISSING_AMONG_NUMBERS = frozenset(["-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "\\N"])

_UNIT = r"[$€£¥%]"
_SPELLED = re.compile(
    rf"(\()?([-+]?){_UNIT}? ?([-+]?)([\d.,' ]*\d[.,]?)([eE][-+]?\d+)? ?({_UNIT}?)(?(1)\))"
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{other}' ])\d{{3}}(\2\d{{3}})*)([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_PLAIN_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def as_number(cell: str, mark: str) -> float | None:
    """The number in a cell such as `1,234.5`, `12%` or `($3)`, given the decimal mark."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS)
    if cell.endswith("-") and cell[:1].isdigit():  # as accounting systems write it
        cell = "-" + cell[:-1]
    if not (match := _SPELLED.fullmatch(cell)):
        return float(cell) if cell.lower() in ("inf", "-inf", "infinity", "-infinity") else None
    bracket, sign, late_sign, digits, exponent, unit = match.groups("")
    if (sign and late_sign) or not _DIGITS[mark].fullmatch(digits):
        return None
    number = float(re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + exponent)
    number = number / 100 if unit == "%" else number
    return -number if bracket or "-" in (sign, late_sign) else number


def is_number(cell: str) -> bool:
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():  # most cells, at a tenth of the cost
        return True
    return as_number(cell, ".") is not None or as_number(cell, ",") is not None


def decimal_mark(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """The mark that the cells prove, if any; and a cell that reads both ways, such as `1,234`."""
    lead, ambiguous = 0, None
    for cell in cells:
        if "," in cell or "." in cell:
            point, comma = as_number(cell, "."), as_number(cell, ",")
            lead += (comma is None) - (point is None)
            if point is not None and comma is not None:
                ambiguous = ambiguous or cell
    return "." if lead > 0 else "," if lead < 0 else None, ambiguous
