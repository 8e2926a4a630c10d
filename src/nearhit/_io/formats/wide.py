"""The numbers of a short, wide text file, parsed row by row.

pandas spends as long on a column as on hundreds of cells, and keeps a block for each, which slows
every later step. So columns of plain numbers are parsed here, to the same values and types, and
pandas gets only the others.
"""

import csv
import io
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from nearhit._data.text.spellings import MISSING

_WHOLE, _FRACTION, _OTHER = range(3)  # what a cell's characters allow it to be
_LONGEST_WHOLE = 15  # characters, which float64 holds exactly


def parse_rows(
    rows: Iterable[list[str]], width: int, decimal: str, parse: Callable[[bytes, int], pd.DataFrame]
) -> pd.DataFrame | None:
    """None if the rows are better left to pandas altogether.

    `parse` is pandas on a text with commas between the cells of so many columns.
    """
    lines, numbers = [], []
    kinds = np.zeros(width, np.uint8)
    for row in rows:
        row += [""] * (width - len(row))
        lines.append(line := "\n".join(row))
        if line.count("\n") != width - 1:  # too many cells, or one of several lines
            return None
        values, found = _parse_row(row, line, decimal)
        numbers.append(values)
        np.maximum(kinds, found, out=kinds)
        if 2 * np.count_nonzero(kinds == _OTHER) > width:
            return None
    if not numbers:
        return None
    parts = []
    for kind, dtype in ((_WHOLE, np.int64), (_FRACTION, np.float64)):
        columns = np.flatnonzero(kinds == kind)
        cells = np.stack([values[columns] for values in numbers], axis=1).astype(dtype, copy=False)
        parts.append(pd.DataFrame(cells.T, columns=columns, copy=False))
    if others := np.flatnonzero(kinds == _OTHER).tolist():
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        for line in lines:
            writer.writerow(map(line.split("\n").__getitem__, others))
        parts.append(parse(text.getvalue().encode(), len(others)).set_axis(others, axis=1))
    return pd.concat(parts, axis=1).sort_index(axis=1)


def _parse_row(row: list[str], line: str, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number and kind. A missing value makes its column one of fractions."""
    by_byte = np.full(256, _OTHER, np.uint8)
    by_byte[list(b"0123456789+-\n")], by_byte[list(f"{decimal}eE".encode())] = _WHOLE, _FRACTION
    characters = np.frombuffer(f"{line}\n".encode(), np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    lengths = np.diff(ends, prepend=-1) - 1
    kinds = np.maximum.reduceat(by_byte[characters], ends - lengths)
    kinds[(kinds == _WHOLE) & (lengths > _LONGEST_WHOLE)] = _OTHER
    cells = np.array(row if decimal == "." else line.replace(decimal, ".").split("\n"), object)
    values, plain = np.full(len(row), np.nan), (kinds != _OTHER) & (lengths > 0)
    values[plain] = pd.to_numeric(cells[plain], errors="coerce")
    rest = np.flatnonzero(~np.isfinite(values))
    kinds[rest] = [_FRACTION if row[place] in MISSING else _OTHER for place in rest.tolist()]
    return values, kinds
