"""PLINK's and GAMETES' tables, known by their column names in any format."""

import re

import numpy as np
import pandas as pd

from nearhit._readers.reading import Reading, Remarks, counted

BED_START = b"\x6c\x1b"
PLINK_PEOPLE = ["FID", "IID", "PAT", "MAT", "SEX"]
_GAMETES_NAME = re.compile(r"N\d+|(M\d+)?P\d+")


def recognize_genotypes(reading: Reading, remarks: Remarks) -> None:
    table = reading.table
    names = table.columns.tolist()
    if [name.lstrip("#") for name in names[:6]] == [*PLINK_PEOPLE, "PHENOTYPE"]:
        reading.people, variants = table[names[:5]], names[6:]
        phenotype = known_phenotypes(table["PHENOTYPE"])
        reading.table = pd.concat([table[variants], phenotype], axis=1)
        kind = f"PLINK .raw: {', '.join(PLINK_PEOPLE)} are no features;"
    elif _is_gametes(names):
        kind, variants = "GAMETES:", names[:-1]
    else:
        return
    counts = table[variants].select_dtypes("number")
    values = counts.to_numpy(np.float32, na_value=np.nan)
    are_calls = (np.isin(values, (0, 1, 2)) | np.isnan(values)).all(axis=0)
    reading.genotypes = counts.columns[are_calls].tolist()
    remarks.assumed.append(f"{kind} {counted(len(reading.genotypes), 'column')} of genotypes")


def _is_gametes(names: list[str]) -> bool:
    return (
        names[0] == "N0" and names[-1] == "Class" and all(map(_GAMETES_NAME.fullmatch, names[:-1]))
    )


def known_phenotypes(phenotype: pd.Series) -> pd.Series:
    """PLINK writes -9 for a missing value, and also 0 where 1 and 2 are control and case."""
    known = phenotype.mask(phenotype == -9)
    return known.mask(known == 0) if {0, 2} <= set(known.dropna()) <= {0, 1, 2} else known
