"""Chromosomes' names, which files spell in several ways."""

from collections.abc import Collection, Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

UNPLACED = "0"
PLINK_NUMBERS = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
# A key in the `attrs` of a genome's variants. The whole file shows it, and a part may not.
HAS_PLINK_NUMBERS = "has_plink_numbers"
_NO_AUTOSOMES = ["X", "Y", "XY", "MT", "PAR1", "PAR2", "Z", "W"]
_HUMAN, _MOUSE = [*map(str, range(1, 23)), "X", "Y"], [*map(str, range(1, 20)), "X", "Y"]
_REFSEQ = {
    f"NC_{first + at:06}": name
    for first, names in ((1, _HUMAN), (12920, ["MT"]), (67, _MOUSE), (5089, ["MT"]))
    for at, name in enumerate(names)
}
_OTHER_NAMES = {"M": "MT", "0X": "X", "0Y": "Y", "": UNPLACED}


@lru_cache(1024)
def plain_name(chromosome: str) -> str:
    name = chromosome.upper().removeprefix("CHR")
    name = _REFSEQ.get(name.partition(".")[0], name)
    return str(int(name)) if name.isdecimal() else _OTHER_NAMES.get(name, name)


def may_be_plink_numbers(names: Collection[str]) -> bool:
    """Whether 23 to 26 may stand for X, Y, XY and MT, beside these plain names."""
    return "X" not in names and not any(name.isdecimal() and int(name) > 26 for name in names)


def plain_names(chromosomes: Iterable[object]) -> np.ndarray:
    """With PLINK's 23 to 26 as X, Y, XY and MT, unless the species has more autosomes."""
    codes, distinct = pd.factorize(pd.Series(chromosomes))
    names = [plain_name(str(each)) for each in distinct]
    if getattr(chromosomes, "attrs", {}).get(HAS_PLINK_NUMBERS, may_be_plink_numbers(names)):
        names = [PLINK_NUMBERS.get(name, name) for name in names]
    return np.array(names, object)[codes]


def is_autosomal(chromosomes: Iterable[object]) -> np.ndarray:
    return ~pd.Series(plain_names(chromosomes)).isin(_NO_AUTOSOMES).to_numpy()
