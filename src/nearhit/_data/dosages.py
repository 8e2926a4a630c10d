"""Imputed dosages at one byte each, for the variants whose calls don't tell them."""

from typing import NamedTuple

import numpy as np

_STEPS = 127  # to a copy, so that 0, 1 and 2 are exact, and one code is left for a missing value
_MISSING = 255
_VALUES = np.append(np.arange(_MISSING) / _STEPS, np.nan).astype(np.float32)


def as_bytes(dosages: np.ndarray) -> np.ndarray:
    """Of dosages from 0 to 2, with NaN for none."""
    return np.nan_to_num(np.rint(dosages * _STEPS), nan=_MISSING).astype(np.uint8)


def differ(codes: np.ndarray, calls: np.ndarray) -> bool:
    """Whether some known dosage says more than its call, which is negative if missing."""
    return bool(((codes != _MISSING) & (codes != calls.astype(np.int16) * _STEPS)).any())


class Dosages(NamedTuple):
    """`codes` are variants × people, and `places` give each variant's row in them, or -1."""

    codes: np.ndarray
    places: np.ndarray

    def take(self, people: np.ndarray, variants: np.ndarray) -> "Dosages | None":
        places = self.places[variants]
        if not (is_held := places >= 0).any():
            return None
        codes = self.codes[np.ix_(places[is_held], people)]
        return Dosages(codes, np.where(is_held, is_held.cumsum() - 1, -1))

    def vary(self) -> np.ndarray:
        """By row of `codes`: whether its known dosages differ."""
        highest = [row.max(where=row != _MISSING, initial=0) for row in self.codes]
        return self.codes.min(axis=1) < highest

    def fill(self, calls: np.ndarray, variants: np.ndarray) -> None:
        """Put the known dosages in place of these variants' calls, which are people × variants."""
        held = np.flatnonzero(self.places[variants] >= 0)
        values = _VALUES[self.codes[self.places[variants[held]]]].T
        calls[:, held] = np.where(values == values, values, calls[:, held])
