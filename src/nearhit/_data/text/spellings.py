"""How people write missing values and numbers."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"]
    + [f"#{error}" for error in ("N/A", "DIV/0!", "VALUE!", "NUM!", "REF!", "NAME?", "NULL!")]
)
# These may be categories, so they are missing values only among numbers or dates.
MISSING_AMONG_NUMBERS = frozenset(["-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "\\N"])
UNSAVED_FORMULA = "#UNSAVED!"  # stands in a workbook's cell whose formula was never computed

_NO_ANSWER = re.compile(
    r"[*.:?#_…\-–—]+|[\[(][a-z]{1,2}[\])]|(?-i:None)|n[./ ]?[ad]\.?|k\.? ?a\.?|nan|null|tb[acd]"
    r"|\W?(missing|unknown|unk|refused|declined|suppressed|withheld|redacted|confidential|blank"
    r"|error|pending|skipped|undisclosed|unavailable|do(n.?t| not) know|prefer not to \w+"
    r"|no (answer|data|response|value)"
    r"|not (a(vail|pplic)able|answered|done|given|known|measured|recorded|reported|stated))\W?",
    re.IGNORECASE,
)
_CODES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|HKD|SGD|INR|KRW|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|BGN"
    "|RUB|UAH|TRY|ILS|AED|SAR|EGP|ZAR|NGN|KES|BRL|MXN|ARS|CLP|COP|PEN|IDR|MYR|THB|PHP|VND|TWD|PKR"
    r"|kr\.?|zł|Kč|Ft|Rs\.?|Rp|RM|Fr\.|lei"
)
_SIGN = r"(?:[A-Z]{1,3} ?)?\$|[£¤¥฿\u20a0-\u20c0%元円]"
# A code needs a space or decimals beside it, since CAD12 is more likely a name than a sum.
_SPELLED = re.compile(
    rf"(\()?([-+]?)({_SIGN}|(?:{_CODES})(?= |\d+[.,]))? ?([-+]?)([\d.,' ]*\d[.,]?)([eE][-+]?\d+)?"
    rf" ?({_SIGN}|(?:(?<= )|(?<=[.,]\d\d))(?:{_CODES}))?(?(1)\))"
)
_SAME_UNIT = {"US$": "$", "US $": "$", "USD": "$", "EUR": "€", "GBP": "£", "INR": "₹"}
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{other}' ])\d{{3}}(\2\d{{3}})*{lakhs})([{mark}]\d*)?")
    for mark, other, lakhs in ((".", ",", r"|[1-9]\d?(,\d\d)+,\d{3}"), (",", ".", ""))
}
_PLAIN_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})


class Marks(NamedTuple):
    """The decimal mark that some cells prove, and a cell that reads both ways, such as `1,234`."""

    proved: str | None
    ambiguous: str | None


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")


def is_no_answer(cell: str) -> bool:
    """Whether a cell says that there is no value, as `**` and `refused` do."""
    return cell in MISSING or cell in MISSING_AMONG_NUMBERS or bool(_NO_ANSWER.fullmatch(cell))


def as_text(cell: object) -> str:
    """A workbook stores 3 as 3.0, and so does pandas beside a missing value."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def _parts(cell: str) -> re.Match[str] | None:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS)
    if cell.endswith("-") and cell[:1].isdigit():  # as accounting systems write it
        cell = "-" + cell[:-1]
    return _SPELLED.fullmatch(cell)


def as_number(cell: str, mark: str) -> float | None:
    """The number in a cell such as `1,234.5`, `12%` or `($3)`, given the decimal mark."""
    if not (match := _parts(cell)):
        return float(cell) if cell.lower() in ("inf", "-inf", "infinity", "-infinity") else None
    bracket, sign, before, late_sign, digits, exponent, after = match.groups("")
    if (sign and late_sign) or not _DIGITS[mark].fullmatch(digits):
        return None
    number = float(re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + exponent)
    number = number / 100 if "%" in (before, after) else number
    return -number if bracket or "-" in (sign, late_sign) else number


def unit_of(cell: str) -> str:
    """A number's currency or per cent sign, if it has one."""
    match = None if cell[-1:].isdigit() and cell[0].isdigit() else _parts(cell)
    unit = (match[7] or match[3] or "") if match else ""
    return _SAME_UNIT.get(unit, unit)


def is_number(cell: str) -> bool:
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():  # most cells, at a tenth of the cost
        return True
    return as_number(cell, ".") is not None or as_number(cell, ",") is not None


def decimal_mark(cells: Iterable[str]) -> Marks:
    lead, ambiguous = 0, None
    for cell in cells:
        if "," in cell or "." in cell:
            point, comma = as_number(cell, "."), as_number(cell, ",")
            lead += (comma is None) - (point is None)
            if point is not None and comma is not None and point != comma:
                ambiguous = ambiguous or cell
    return Marks("." if lead > 0 else "," if lead < 0 else None, ambiguous)
