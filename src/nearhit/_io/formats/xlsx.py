"""What only the XML of an .xlsx shows: a sheet's size before it is loaded, and unsaved formulas."""

import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree

from nearhit._io.source import check_size
from nearhit._utils.remarks import refusal

_BYTES_PER_CELL = 32  # calamine lays out every cell between a sheet's furthest values
_BYTES_PER_LETTER = 5  # it copies shared text into each cell, and so do Python and pandas
_SMALL_AREA, _MOST_EMPTY = 2**21, 100
_CELL = rb'<(?:\w+:)?c(?=[^>]*? r="([A-Z]+)(\d+)")'
_FILLED = re.compile(_CELL + rb"[^>/]*>")
_SHARED = re.compile(rb' t="s"[^>]*>\s*<(?:\w+:)?v>(\d+)<')
_FORMULA = re.compile(
    _CELL + rb"([^>/]*)>\s*<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[\w:]+>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)


class Archive:
    """The parts of a zipped workbook. Only an .xlsx has the sheets that are looked into."""

    def __init__(self, data: bytes, limit: int) -> None:
        self._zip, self._limit = zipfile.ZipFile(io.BytesIO(data)), limit
        self._names = self._zip.namelist()
        if "content.xml" not in self._names and not any(n.startswith("xl/") for n in self._names):
            raise refusal("The file is a zip archive, but no workbook. Unzip it first.")
        check_size(sum(m.file_size for m in self._zip.infolist()), limit, "Unpacked, the file")
        self._book = self._part("xl/workbook.xml")
        self.counts_from_1904 = bool(re.search(rb'date1904="(1|true)"', self._book))

    def _part(self, name: str) -> bytes:
        return self._zip.read(name) if name in self._names else b""

    def _sheet(self, name: str) -> bytes:
        if not self._book:
            return b""
        links = ElementTree.fromstring(self._part("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): link.get("Target", "") for link in links}
        for sheet in ElementTree.fromstring(self._book).iterfind(".//{*}sheet"):
            if sheet.get("name") == name:
                link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
                return self._part(posixpath.join("/xl", parts.get(link, "")).lstrip("/"))
        return b""

    def check_sheet(self, name: str) -> None:
        sheet = self._sheet(name)
        n_cells, last_row, letters = 0, b"0", {b""}
        for n_cells, cell in enumerate(_FILLED.finditer(sheet), start=1):  # noqa: B007
            letters.add(cell[1])
            last_row = cell[2]
        last_column = max(letters, key=_column_number)
        area = int(last_row) * _column_number(last_column)
        if area > max(_SMALL_AREA, _MOST_EMPTY * n_cells):
            raise refusal(
                f"The sheet {name!r} has {n_cells:,} values, but they reach row {int(last_row):,} "
                f"and column {last_column.decode()}. Delete the stray cells far from the table."
            )
        check_size(area * _BYTES_PER_CELL, self._limit, "Laid out up to its furthest cell, a sheet")
        strings = re.split(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>", self._part("xl/sharedStrings.xml"))
        if n_cells * max(map(len, strings)) * _BYTES_PER_LETTER > self._limit:
            sizes = {str(number).encode(): len(text) for number, text in enumerate(strings)}
            size = sum(sizes.get(cell[1], 0) for cell in _SHARED.finditer(sheet))
            check_size(size * _BYTES_PER_LETTER, self._limit, "With its repeated text, a sheet")

    def unsaved_formulas(self, name: str) -> list[tuple[int, int]]:
        """The rows and columns, from 0, of formulas that no spreadsheet has computed."""
        sheet = self._sheet(name)
        formulas = _FORMULA.findall(sheet) if re.search(rb"<(\w+:)?f[ >]", sheet) else []
        # Some programs save 0 for every formula, and ask the spreadsheet to compute them all.
        are_dummies = b'fullCalcOnLoad="1"' in self._book and all(f[3] == b"0" for f in formulas)
        return [
            (int(row) - 1, _column_number(letters) - 1)
            for letters, row, attributes, value in formulas
            if are_dummies or not (value or b't="str"' in attributes)
        ]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
