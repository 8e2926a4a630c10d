"""A spreadsheet's closing rows of totals, which would stretch every column's range."""

import re

import numpy as np
import pandas as pd

_LABEL = re.compile(
    r"((grand|sub) ?)?(totals?|totaal|totale|sum|summe|gesamt|mean|average)\W*", re.I
)
_MOST_CLOSING_ROWS = 3
_FEWEST_ROWS = 3
_MOST_COLUMNS = 50


def find_totals(written: pd.DataFrame, typed: pd.DataFrame, row_word: str) -> tuple[int, list[str]]:
    """How many rows are data, and the doubts. Only rows whose arithmetic holds are left out."""
    n_rows = len(typed)
    numbers = typed.iloc[:, :_MOST_COLUMNS].select_dtypes("number", exclude="timedelta")
    doubts = []
    for row in range(max(n_rows - _MOST_CLOSING_ROWS, _FEWEST_ROWS), n_rows):
        label = _label(written, row)
        place = f"{row_word.capitalize()} {typed.index[row]}" + (f" ({label!r})" if label else "")
        below = range(row + 1, n_rows)
        if all(_label(written, r) for r in below) and _adds_up(numbers, row, label is not None):
            also = " and what follows" if below else ""
            return row, [f"{place} is a total of the rows above, so it{also} was left out."]
        if label:
            doubts.append(f"{place} looks like a total row, but was kept. Delete it if it is one.")
    return n_rows, doubts


def _label(table: pd.DataFrame, row: int) -> str | None:
    for place, cell in enumerate(table.iloc[row, :_MOST_COLUMNS]):
        is_label = isinstance(cell, str) and _LABEL.fullmatch(cell.strip())
        if is_label and (table.iloc[:, place] == cell).sum() == 1:
            return str(cell).strip()
    return None


def _adds_up(numbers: pd.DataFrame, row: int, is_labelled: bool) -> bool:
    cells = numbers.iloc[row].dropna()
    matches = 0
    with np.errstate(all="ignore"):
        for name, cell in cells.items():
            above = numbers[name].to_numpy(np.float64, na_value=np.nan)[:row]
            above = above[above == above]
            if np.count_nonzero(above) >= _FEWEST_ROWS and cell != 0:
                wanted = [above.sum(), above.mean()] if is_labelled else [above.sum()]
                matches += bool(np.isclose(cell, wanted, rtol=1e-3, atol=0).any())
    # One match alone may be chance in a small table.
    return 2 * matches >= len(cells) and matches >= (1 if is_labelled or row >= 20 else 2)
