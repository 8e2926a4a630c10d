"""Column names: those that a file gives, and those that an option asks for."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._data.text.spellings import clean
from nearhit._utils.messages import Option, did_you_mean, listing
from nearhit._utils.remarks import Remarks, refusal

ROW_LABELS = ""  # stands for an unnamed first column that labels the rows
_UNNAMED = re.compile(r"Unnamed: \d+")  # pandas' word for no name


class Named(NamedTuple):
    """A table with names, and the place in the file of each."""

    table: pd.DataFrame
    places: dict[str, int]


def folded(name: str) -> str:
    return clean(name).casefold()


def split_names(values: Iterable[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def find_names(values: Iterable[str], names: list[str], option: str, hint: str = "") -> list[str]:
    """A name that holds a comma is given whole, with a flag of its own."""
    wanted = [name for v in values for name in ([v] if v in names else split_names([v]))]
    return [find_name(name, names, option, hint) for name in wanted]


def find_name(wanted: str, names: Collection[str], option: str, hint: str = "") -> str:
    if wanted in names:
        return wanted
    if (wanted := clean(wanted)) in names:
        return wanted
    if len(twins := [name for name in names if folded(name) == folded(wanted)]) == 1:
        return twins[0]
    hint = did_you_mean(wanted, names, hint or f"It has {listing([*map(repr, names)], 8)}.")
    raise refusal(Option(option), f" names {wanted!r}, which is no column of the file. {hint}")


def name_columns(table: pd.DataFrame, header: Sequence[str] | None, remarks: Remarks) -> Named:
    """Name the columns, and drop those that are none."""
    given = [""] * table.shape[1] if header is None else [clean(name) for name in header]
    given = ["" if _UNNAMED.fullmatch(name) else name for name in given]
    unnamed = np.flatnonzero([not name for name in given])
    suspects = unnamed[table.iloc[0].isna().to_numpy()[unnamed]] if len(unnamed) else ()
    empty = {place for place in suspects if table.iloc[:, place].isna().all()}
    places = [place for place in range(len(given)) if place not in empty]
    first = places[0]
    has_labels = header is not None and not given[first] and _labels_rows(table.iloc[:, first])
    names = [given[place] or str(n) for n, place in enumerate(places[has_labels:], start=1)]
    if not names:
        raise refusal("The file has row labels, but no values. Check the export that made it.")
    names = [ROW_LABELS] * has_labels + unique_names(names, remarks)
    table = table if len(places) == table.shape[1] else table.iloc[:, places]
    return Named(table.set_axis(names, axis=1), dict(zip(names, places, strict=True)))


def _labels_rows(column: pd.Series) -> bool:
    column = column.dropna().infer_objects()
    if column.dtype.kind not in "iuf":
        return bool(column.dtype.kind == "O" and column.is_unique)
    return bool((column % 1 == 0).all() and (column.is_unique or column.diff().eq(1).mean() > 0.8))


def unique_names(names: list[str], remarks: Remarks) -> list[str]:
    if pd.Index(names, object).is_unique:
        return names
    taken, seen, unique, renamed = set(names), Counter[str](), [], []
    for name in names:
        new = name
        while seen[name] and new in taken:
            new = f"{name}.{seen[name]}"
            seen[name] += new in taken
        if new != name:
            renamed.append(f"{name!r} as {new!r}")
        seen[name] += 1
        taken.add(new)
        unique.append(new)
    if renamed:
        remarks.warn(f"Repeated column names were kept apart: {listing(renamed)}.")
    return unique
