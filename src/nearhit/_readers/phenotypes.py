"""PLINK's phenotypes: their missing codes, and files of them that are matched by ID."""

import io
import os
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from nearhit._readers.genetics import known_phenotypes
from nearhit._readers.reading import CompactReading, Remarks, Settings, counted, quoted
from nearhit._readers.source import PARQUET_START, WORKBOOK_STARTS, read_bytes
from nearhit._readers.table import read
from nearhit._readers.text import as_utf8
from nearhit._utils.messages import listing

_HEADER = re.compile(rb"(?im)^(#?)(?:[^\n]*[ \t,;|])?[\"']?IID(?![^\s,;|\"'])")
_NO_PHENOTYPES = ("SID", "PAT", "MAT", "SEX")  # unless they are asked for
_HEAD_BYTES = 2**16
_MISSING_LABELS = ("-9", "NONE")  # beside the missing values that any table may have


def read_phenotypes(
    file: str | os.PathLike[str], people: pd.DataFrame, settings: Settings, remarks: Remarks
) -> pd.DataFrame:
    """A column for each phenotype, and a row for each of the people, in their order."""
    try:
        ids, table = _read(file, settings, remarks)
    except ValueError as error:
        raise ValueError(f"In the phenotype file {file}: {error}") from None
    ours = pd.MultiIndex.from_frame(people[ids.columns])
    theirs, by = pd.MultiIndex.from_frame(ids), " and ".join(ids.columns)
    is_ours = theirs.isin(ours)
    if not is_ours.any():
        raise ValueError(
            f"No {by} in {file} is in the .fam file. It has {quoted(' '.join(theirs[-1]))}, and "
            f"the .fam {quoted(' '.join(ours[-1]))}. Its first columns must be FID and IID, or a "
            "header must name them."
        )
    theirs, table = theirs[is_ours], table[is_ours]
    for keys, where in ((theirs, file), (ours[ours.isin(theirs)], "the .fam file")):
        if keys.has_duplicates:
            repeated = quoted(" ".join(keys[keys.duplicated()][0]))
            raise ValueError(
                f"{repeated} is in {where} twice. Give each person one row, and their own FID "
                "and IID."
            )
    strangers = f"; {len(ids) - len(table):,} more are not in the .fam file" * (not is_ours.all())
    remarks.assumed.append(f"matched {len(table):,} of {len(people):,} people by {by}{strangers}")
    return table.set_axis(theirs).reindex(ours).set_axis(people.index)


def _read(
    file: str | os.PathLike[str], settings: Settings, remarks: Remarks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns of IDs, as they are written, and the others."""
    data = read_bytes(file, settings.max_bytes)
    if not data.startswith((*WORKBOOK_STARTS, PARQUET_START)):
        data = as_utf8(data, settings.encoding)[0]
        # The last line that names the IDs, since a title above it may speak of them too.
        header = [None, *_HEADER.finditer(data[:_HEAD_BYTES])][-1]
        if header:  # PLINK 2 starts it with #, which would make it a comment
            data = data[header.start() : header.start(1)] + data[header.end(1) :]
        # PLINK splits at any run of tabs and spaces.
        widths = {len(line.split()) for line in data.splitlines() if line.strip()}
        is_spaced = len(widths) == 1 and min(widths) > 1 and not re.search(rb"[,;|\"]", data)
        sep = settings.sep or (" " if is_spaced else None)
        settings = replace(
            settings, sep=sep, encoding="utf-8", header=bool(header or settings.header)
        )
    reading, own = read(io.BytesIO(data), replace(settings, as_text=("FID", "IID", "1", "2")))
    if isinstance(reading, CompactReading):
        raise ValueError("It is sparse ARFF. Give delimited text, Excel or Parquet.")
    remarks.doubts += [f"In {file}: {doubt}" for doubt in own.doubts]
    names = reading.table.columns.tolist()
    keys = {name.lstrip("#").upper(): name for name in names}
    keys = {key: keys[key] for key in ("FID", "IID") if key in keys}
    if "IID" not in keys:
        keys = dict(zip(("FID", "IID"), names, strict=False))
    table = reading.table.drop(columns=list(keys.values()))
    if table.columns.empty:
        raise ValueError(
            f"It has only {counted(len(names), 'column')}. Give FID, IID and a phenotype, or "
            "start with a header such as: IID height"
        )
    if not reading.has_header:
        table.columns = [f"PHENO{number + 1}" for number in range(table.shape[1])]
    table = table[sorted(table.columns, key=lambda name: name.upper() in _NO_PHENOTYPES)]
    written = reading.verbatim(list(keys.values())).loc[table.index].map(_as_id)
    return written.set_axis(list(keys), axis=1), table


def _as_id(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def as_phenotype(cells: pd.Series, remarks: Remarks) -> pd.Series:
    """Numbers or categories, with PLINK's codes for a missing value made missing values."""
    if cells.dtype.kind == "O":
        cells = cells.astype(object).mask(cells.isin(_MISSING_LABELS))
        numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
        text = cells[numbers.isna() & cells.notna()]
        if 2 * len(text) > cells.count():
            return cells
        if strays := [quoted(c) for c in text.unique() if c.lower() not in ("na", "nan")]:
            remarks.doubts.append(
                f"{cells.name!r} has {listing(strays, 3)} among numbers, which counts as missing."
            )
        cells = numbers
    known = known_phenotypes(cells)
    if known.dtype.kind in "iuf" and set(known.dropna()) == {0, 1}:
        remarks.doubts.append(
            f"{cells.name!r} holds 0 and 1, which were taken as two classes, as by PLINK's --1. "
            "By PLINK's default, 0 is missing and only controls are left."
        )
    if cells.name != "PHENOTYPE" and (n_zeros := int((known.isna() & (cells == 0)).sum())):
        remarks.doubts.append(
            f"{cells.name!r} holds only 0, 1 and 2, so its {counted(n_zeros, 'zero')} counted as "
            "missing, as in PLINK's case-control coding. If 0 is a value, add 1 to every value."
        )
    return known
