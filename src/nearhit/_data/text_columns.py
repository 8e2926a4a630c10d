"""Columns of text that are plainly numbers or dates, and would mislead as categories."""

import re

import numpy as np

from nearhit._utils.messages import Message, Option, Wording

_FEWEST_VALUES, _FEWEST_WHOLE_NUMBERS = 11, 31  # fewer may be grades, or chromosomes
_SAMPLE = 200
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")


def refuse_measurements(categories: np.ndarray, n_rows: int, label: str) -> None:
    """`categories` are the distinct known values of a column that nobody has called nominal."""
    if len(categories) < _FEWEST_VALUES:
        return
    sample = categories[:: -(-len(categories) // _SAMPLE)].tolist()
    texts = [
        (each.decode("latin-1") if isinstance(each, bytes) else str(each)).strip()
        for each in sample
    ]
    for kind, pattern, convert in (
        ("numbers", _NUMBER, "to_numeric"),
        ("dates", _DATE, "to_datetime"),
    ):
        found = [text for text in texts if pattern.fullmatch(text)]
        is_plain = len(texts) - len(found) <= max(2, len(texts) // 20)
        if is_plain and not _are_codes(found, len(categories), n_rows):
            remedy = Wording(
                f'Convert it with pandas.{convert}(column, errors="coerce"), or read the file '
                "with nearhit.read_table",
                "Give --numeric",
            )
            fault = f"In {label}, {kind} such as {found[0]!r} are text or stand among text. "
            option = Option("categorical_features")
            raise ValueError(
                Message(fault, remedy, ". If they are categories, name it in ", option, ".")
            )


def _are_codes(numbers: list[str], n_values: int, n_rows: int) -> bool:
    """Postcodes and the like, or IDs."""
    if not all(map(str.isdigit, numbers)):
        return False
    is_padded = any(len(number) > 1 and number[0] == "0" for number in numbers)
    is_one_width = len(numbers[0]) >= 5 and len(set(map(len, numbers))) == 1
    return is_padded or is_one_width or n_values < _FEWEST_WHOLE_NUMBERS or n_values == n_rows
