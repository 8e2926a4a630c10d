"""Chromosomes' names, which files spell in several ways."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

UNPLACED = "0"
PLINK_NUMBERS = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_NO_AUTOSOMES = ["X", "Y", "XY", "MT", "PAR1", "PAR2", "Z", "W"]


@lru_cache(1024)
def plain_name(chromosome: str) -> str:
    name = chromosome.upper().removeprefix("CHR")
    return str(int(name)) if name.isdecimal() else {"M": "MT", "": UNPLACED}.get(name, name)


def plain_names(chromosomes: Iterable[object]) -> np.ndarray:
    """With PLINK's 23 to 26 as X, Y, XY and MT, unless the species has more autosomes."""
    codes, distinct = pd.factorize(pd.Series(chromosomes))
    names = [plain_name(str(each)) for each in distinct]
    if "X" not in names and not any(name.isdecimal() and int(name) > 26 for name in names):
        names = [PLINK_NUMBERS.get(name, name) for name in names]
    return np.array(names, object)[codes]


def is_autosomal(chromosomes: Iterable[object]) -> np.ndarray:
    return ~pd.Series(plain_names(chromosomes)).isin(_NO_AUTOSOMES).to_numpy()
