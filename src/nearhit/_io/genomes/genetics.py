"""PLINK's and GAMETES' tables, known by their column names in any format; PLINK's phenotypes."""

import re

import numpy as np
import pandas as pd

from nearhit._data.text.spellings import as_text
from nearhit._io.cleaning.missing import without_declared
from nearhit._io.names import folded
from nearhit._io.reading import Reading
from nearhit._io.settings import Settings
from nearhit._utils.messages import Option, listing
from nearhit._utils.remarks import Remarks, counted, option_with, quoted

PLINK_PEOPLE = ["FID", "IID", "PAT", "MAT", "SEX"]
_GAMETES_NAME = re.compile(r"N\d+|(M\d+)?P\d+")
_MISSING_LABELS = ("-9", "NONE")  # beside the missing values that any table may have


def recognize_genotypes(reading: Reading, settings: Settings, remarks: Remarks) -> None:
    table = reading.table
    names = table.columns.tolist()
    if [name.lstrip("#") for name in names[:6]] == [*PLINK_PEOPLE, "PHENOTYPE"]:
        reading.ids, variants = table[names[:5]], names[6:]
        reading.table = table[variants]
        # The parser has made 0 of 0.0, which PLINK tells apart.
        has_zeros = table["PHENOTYPE"].dtype.kind == "f" and (table["PHENOTYPE"] == 0).any()
        written = reading.verbatim(["PHENOTYPE"]) if has_zeros else table
        if settings.phenotype is None:  # with another target, its phenotype is only a feature
            is_target = folded(settings.target or "PHENOTYPE") == "phenotype"
            told = remarks if is_target else Remarks()
            add_phenotype(reading, table["PHENOTYPE"], written["PHENOTYPE"], settings, told)
            reading.target = reading.target if is_target else None
        kind = f"PLINK .raw: {', '.join(PLINK_PEOPLE)} are no features;"
    elif names and _is_gametes(names):
        kind, variants = "GAMETES:", names[:-1]
    else:
        return
    counts = table[[name for name in variants if not settings.is_numeric(name)]]
    counts = counts.select_dtypes("number")
    values = counts.to_numpy(np.float32, na_value=np.nan)
    are_calls = (np.isin(values, (0, 1, 2)) | np.isnan(values)).all(axis=0)
    reading.genotypes = counts.columns[are_calls].tolist()
    remarks.note(f"{kind} {counted(len(reading.genotypes), 'column')} of genotypes")


def _is_gametes(names: list[str]) -> bool:
    return (
        names[0] == "N0" and names[-1] == "Class" and all(map(_GAMETES_NAME.fullmatch, names[:-1]))
    )


def has_people(reading: Reading) -> bool:
    return reading.ids is not None and "IID" in reading.ids


def add_phenotype(
    reading: Reading, cells: pd.Series, written: pd.Series, settings: Settings, remarks: Remarks
) -> None:
    """Make the target of a column, with PLINK's codes for a missing value taken out."""
    name = str(cells.name)
    markers = settings.markers(name)
    known = without_declared(_as_numbers(cells, remarks), markers, ".")
    if known.dtype.kind in "iuf" and markers.has_usual:
        known = known.mask(known == -9)
        is_near = known.between(-12, -6) & (known % 1 == 0)
        if "-9" not in markers.declared and is_near.any() and written.isin(["-9", -9]).any():
            remarks.refuse(
                f"{name!r} has -9 beside {as_text(float(known[is_near].iloc[0]))}. Give ",
                option_with("na", f"{name}=-9"),
                " if -9 is missing, as in PLINK, or ",
                option_with("na", f"{name}=none,NA"),
                " if it is a value.",
            )
    values = set(known.dropna()) if known.dtype.kind in "iuf" else set()
    if known.isna().all():
        where = settings.phenotype or "the file"
        remarks.refuse(
            f"No one has a phenotype in {where}. Give them in a ", Option("phenotype"), " file."
        )
    elif values == {0, 1}:
        remarks.warn(
            f"{name!r} holds 0 and 1, which were taken as two classes, as by PLINK's --1. "
            "By PLINK's default, 0 is missing and only controls are left."
        )
    elif {0, 2} <= values <= {0, 1, 2} and markers.has_usual:
        # To PLINK, any other spelling than 0, 1 and 2 makes a trait quantitative.
        spellings = {cell.strip() for cell in written.dropna().unique() if isinstance(cell, str)}
        has_decimals = any(re.fullmatch(r"[012]\.0*", cell) for cell in spellings)
        if has_decimals or settings.is_numeric(name):
            reading.task = "regression"
        elif name == "PHENOTYPE":
            known = known.mask(known == 0)
        else:
            remarks.refuse(
                f"{name!r} holds only 0, 1 and 2. Give ",
                option_with("na", f"{name}=0"),
                " if 0 is missing, as in PLINK's coding of controls and cases, or ",
                option_with("na", f"{name}=none,-9"),
                " if it is a value.",
            )
    reading.table = pd.concat([reading.table, known], axis=1)
    reading.target = name


def plink_spelling(reading: Reading) -> pd.Series:
    """The phenotype as text from which PLINK would take the same people."""
    known = reading.table[reading.target]
    has_decimals = known.dtype.kind in "iuf" and {0, 2} <= set(known.dropna()) <= {0, 1, 2}
    spelled = known.map("{:.1f}".format if has_decimals else as_text, na_action="ignore")
    return spelled.astype(object).fillna("NA")


def _as_numbers(cells: pd.Series, remarks: Remarks) -> pd.Series:
    """Unless most are labels."""
    if cells.dtype.kind != "O":
        return cells
    cells = cells.astype(object).mask(cells.isin(_MISSING_LABELS))
    numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
    text = cells[numbers.isna() & cells.notna()]
    if 2 * len(text) > cells.count() and not all(str(c).lower() in ("na", "nan") for c in text):
        return cells
    if strays := [quoted(c) for c in text.unique() if str(c).lower() not in ("na", "nan")]:
        remarks.warn(f"{cells.name!r} has {listing(strays, 3)} among numbers, which is missing.")
    return numbers
