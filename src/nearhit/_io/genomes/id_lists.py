"""PLINK's lists of people and of variants, and how a person's IDs are matched."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from nearhit._data.text.spellings import clean
from nearhit._io.settings import Ids, Settings
from nearhit._io.source import Source
from nearhit._utils.messages import Option
from nearhit._utils.remarks import message_of, refusal

NO_FAMILY = "0"
_FIELD = re.compile(r'"([^"]*)"|([^\s,;"]+)')


def _lines(file: str | os.PathLike[str], option: str) -> list[str]:
    if (path := Path(file).expanduser()).is_file() and not path.stat().st_size:
        return []  # as PLINK writes a list of none
    try:
        return [line for line in map(clean, Source(file, Settings()).lines()) if line]
    except ValueError as error:
        raise refusal(Option(option), f" {file}: ", message_of(error)) from None


def _fields(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in _FIELD.findall(line)]


def listed_variants(ids: Ids, option: str) -> set[str]:
    """As in PLINK, every word of a file is a name. A name may itself hold a comma or semicolon."""
    if not isinstance(ids, str | os.PathLike):
        return set(map(str, ids))
    return {word.strip('",;') for line in _lines(ids, option) for word in line.split()} - {""}


def listed_people(ids: Ids, option: str) -> pd.DataFrame:
    """FID and IID, or IID alone: the columns that a header names, or else the first."""
    if isinstance(ids, pd.DataFrame):
        rows = [list(map(str, row)) for row in [ids.columns, *ids.to_numpy()]]
    elif isinstance(ids, str | os.PathLike):
        rows = list(filter(None, map(_fields, _lines(ids, option))))
    else:
        rows = [list(map(str, each)) if isinstance(each, tuple) else [str(each)] for each in ids]
    for at, row in enumerate(rows):
        if "IID" in (header := [name.lstrip("#").upper() for name in row]):
            places = {key: header.index(key) for key in ("FID", "IID") if key in header}
            rows = rows[at + 1 :]
            break
    else:
        places = {"FID": 0, "IID": 1} if any(len(row) > 1 for row in rows) else {"IID": 0}
    if short := next((row for row in rows if len(row) <= max(places.values())), None):
        fault = f" has the line {' '.join(short)!r}. Give FID and IID on every line, or IID alone."
        raise refusal(Option(option), fault)
    return pd.DataFrame(
        {key: [row[at] for row in rows] for key, at in places.items()}, dtype=object
    )


def comparable(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A genome's IDs and a list's, with the same columns.

    A VCF has one ID a person, which PLINK makes of the IID or of FID_IID.
    """
    if "FID" in theirs and (ours["FID"] != NO_FAMILY).any():
        return ours[["FID", "IID"]], theirs
    spellings = [theirs["IID"], *([theirs["FID"] + "_" + theirs["IID"]] if "FID" in theirs else [])]
    best = max(spellings, key=lambda ids: ours["IID"].isin(ids).sum())
    return ours[["IID"]], best.to_frame("IID")


def is_listed(people: pd.DataFrame, listed: pd.DataFrame) -> np.ndarray:
    ours, theirs = map(pd.MultiIndex.from_frame, comparable(people, listed))
    return ours.isin(theirs)
