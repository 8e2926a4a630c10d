"""Text among numbers or dates: missing values, a sign that all are codes, or a cause to ask."""

import re

import numpy as np

from nearhit._data.text.column import TextColumn
from nearhit._data.text.dates import is_no_date
from nearhit._data.text.spellings import MISSING, MISSING_AMONG_NUMBERS, is_no_answer
from nearhit._utils.remarks import Remarks

_FEW_CODES = 10  # so few whole numbers are categories beside any label, as in 2, 3, 4, "5more"
_MOST_CODES = 30  # and so many beside a repeated one, as chromosomes are
_FEW_LABELS = 3
_FEWEST_MEASUREMENTS = 5
_MUCH = 0.2  # of a column's known cells


def is_measured(column: TextColumn, values: np.ndarray, is_forced: bool, remarks: Remarks) -> bool:
    """Whether the column holds its `values`, and the cells that have none are missing."""
    counts, are_numbers = column.counts, values.dtype.kind == "f"
    parsed = (values == values) & (counts > 0)
    stray = ~parsed & (counts > 0)
    for place in np.flatnonzero(stray).tolist():
        cell = column.cells[place]
        is_usual = cell in MISSING or cell in MISSING_AMONG_NUMBERS
        stray[place] = not (is_usual or (not are_numbers and is_no_date(cell)))
    if not parsed.any() or not stray.any():
        return bool(parsed.any())
    labels = stray.copy()
    labels[stray] = [not is_no_answer(column.cells[place]) for place in np.flatnonzero(stray)]
    with_digits = labels.copy()
    with_digits[labels] = [bool(re.search(r"\d", column.cells[p])) for p in np.flatnonzero(labels)]
    n_distinct, n_parsed = parsed.sum(), counts[parsed].sum()
    are_whole = are_numbers and bool((values[parsed] == np.floor(values[parsed])).all())
    are_repeated = are_whole and n_distinct <= 0.6 * n_parsed
    is_mostly_text = counts[stray].sum() >= n_parsed
    is_repeated = labels & (counts > 1)
    are_answers = counts[is_repeated].sum() >= _MUCH * counts.sum() and not with_digits.any()

    if is_forced:
        pass
    elif are_answers and 1 < is_repeated.sum() <= _FEW_LABELS:
        if n_distinct <= _MOST_CODES:
            _warn_of_labels(column, labels, remarks)
            return False
        _ask(column, is_repeated, "numbers" if are_numbers else "dates", remarks)
        return True
    elif is_mostly_text:
        are_many = n_distinct >= _FEWEST_MEASUREMENTS and not (are_repeated and labels.any())
        is_one_marker = stray.sum() == 1 and not labels.any()
        if with_digits.any() or stray.sum() > _FEW_LABELS or not (are_many or is_one_marker):
            return False
    elif are_whole and _are_codes(column, labels, with_digits, n_distinct, are_repeated):
        _warn_of_labels(column, labels, remarks)
        return False
    elif with_digits.any():
        _ask(column, with_digits, "numbers" if are_numbers else "dates", remarks)
        return True
    elif are_repeated and is_repeated.any():
        _ask(column, is_repeated, "numbers", remarks)
        return True
    remarks.warn_of_column(
        "Text among the numbers or dates of ",
        column.name,
        column.example(stray),
        " was read as missing. To keep the column as categories, give ",
        column.remedy("categorical"),
        ".",
    )
    return True


def _are_codes(
    column: TextColumn,
    labels: np.ndarray,
    with_digits: np.ndarray,
    n_numbers: int,
    are_repeated: bool,
) -> bool:
    if with_digits.sum() > _FEW_CODES:  # such as tickets, or diagnoses
        return True
    names = [column.cells[place] for place in np.flatnonzero(with_digits & (column.counts > 1))]
    if are_repeated and 0 < sum(map(str.isalnum, names)) == with_digits.sum():
        return True  # as family 14A, which recurs like the others and so is no slip
    most = _MOST_CODES if (column.counts[labels] > 1).any() else _FEW_CODES
    return bool(are_repeated and labels.any() and n_numbers <= most)


def _warn_of_labels(column: TextColumn, labels: np.ndarray, remarks: Remarks) -> None:
    remarks.warn_of_column(
        "Text among the numbers of ",
        column.name,
        column.example(labels),
        " makes the column nominal. If the text marks missing values, give ",
        column.remedy("numeric"),
        ".",
    )


def _ask(column: TextColumn, cells: np.ndarray, kind: str, remarks: Remarks) -> None:
    remarks.refuse(
        f"Column {column.name!r} has text among its {kind} that may hold a value "
        f"({column.example(cells)}). Correct it; or give ",
        column.remedy("numeric"),
        " to count it as missing, or ",
        column.remedy("categorical"),
        " if the column holds categories.",
    )
