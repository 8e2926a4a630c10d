"""The prepared table."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from nearhit._data import scratch

_SAFE_SIZE = 1e100  # within this, and its inverse, no sum or reciprocal of a range overflows


@dataclass(frozen=True)
class Table:
    """Features in two row-major, read-only blocks. Either may be the user's own memory.

    numbers     float64, float32 or int8, with NaN for a missing value
    low, span   each numeric column's least value and range as stored; 0 for an empty column
    origin, unit
                the user's number is `origin + unit * stored`; times count in seconds
    codes       int8 or int32, below `n_codes`, with -1 for a missing value
    missing     missing values in each feature
    originals   by feature: the categories that codes index, unless each code is its own
                category; the earliest time of a column of dates or durations; and the origin
                of whole numbers that float64 can't hold
    is_mapped   whether the cells came from a memory-mapped file, so that copies go to files too
    """

    names: Sequence[str] | None
    is_nominal: np.ndarray
    missing: np.ndarray
    numbers: np.ndarray
    low: np.ndarray
    span: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    codes: np.ndarray
    n_codes: np.ndarray
    originals: Mapping[int, Any]
    is_mapped: bool = field(default=False, kw_only=True)

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    @property
    def n_features(self) -> int:
        return len(self.is_nominal)

    @cached_property
    def numeric(self) -> np.ndarray:
        """The feature that each column of `numbers` holds."""
        return np.flatnonzero(~self.is_nominal)

    @cached_property
    def nominal(self) -> np.ndarray:
        """The feature that each column of `codes` holds."""
        return np.flatnonzero(self.is_nominal)

    @cached_property
    def place(self) -> np.ndarray:
        """Each feature's column in its own block."""
        place = np.empty(self.n_features, np.intp)
        place[self.numeric], place[self.nominal] = range(len(self.low)), range(len(self.n_codes))
        return place

    def name(self, feature: int) -> str:
        """A column's name, or the one that scikit-learn would give it."""
        return self.names[feature] if self.names else f"x{feature}"

    def label(self, feature: int) -> str:
        return label(self.names, feature)

    def is_time(self, feature: int) -> bool:
        return isinstance(self.originals.get(feature), np.datetime64 | np.timedelta64)

    def stored(self, feature: int) -> tuple[np.ndarray, np.ndarray]:
        """One feature's cells as they are stored, and which of them are known."""
        if self.is_nominal[feature]:
            codes = self.codes[:, self.place[feature]]
            return codes, codes >= 0
        numbers = self.numbers[:, self.place[feature]]
        return numbers, numbers == numbers

    def decode(self, feature: int, stored: np.ndarray) -> np.ndarray:
        """The user's own values for known, stored cells of one feature."""
        original = self.originals.get(feature)
        if self.is_nominal[feature]:
            return stored.astype(np.int64) if original is None else original[stored]
        if original is not None and not self.is_time(feature):
            return (stored.astype(np.uint64) + original.astype(np.uint64)).astype(original.dtype)
        column = self.place[feature]
        numbers = self.origin[column] + self.unit[column] * stored.astype(np.float64)
        if original is None:
            return numbers
        return original + np.rint(numbers * 1e6).astype("timedelta64[us]")

    def plain(self, purpose: str) -> "Table":
        """This table with `numbers` and `codes`, or else an error that names the purpose."""
        return self

    def row_keys(self) -> np.ndarray:
        """Rows with equal keys are equal."""
        return np.column_stack([np.nan_to_num(self.numbers * 1.0, nan=np.inf), self.codes])

    def select(self, features: np.ndarray) -> "Table":
        """The table of some features, in the given order."""
        is_nominal = self.is_nominal[features]
        with scratch.on_disk(self.is_mapped):
            numbers = scratch.take(self.numbers, self.place[features[~is_nominal]], axis=1)
            codes = scratch.take(self.codes, self.place[features[is_nominal]], axis=1)
        described = self._described(features)
        return replace(self, **described, numbers=read_only(numbers), codes=read_only(codes))

    def _described(self, features: np.ndarray) -> dict[str, Any]:
        """All the fields of some features but their cells."""
        is_nominal = self.is_nominal[features]
        numeric, nominal = self.place[features[~is_nominal]], self.place[features[is_nominal]]
        kept, originals = features.tolist(), self.originals
        return {
            "names": [self.name(f) for f in kept],
            "is_nominal": is_nominal,
            "missing": self.missing[features],
            "low": self.low[numeric],
            "span": self.span[numeric],
            "origin": self.origin[numeric],
            "unit": self.unit[numeric],
            "n_codes": self.n_codes[nominal],
            "originals": {i: originals[f] for i, f in enumerate(kept) if f in originals},
        }

    def take(self, rows: np.ndarray) -> "Table":
        """The table of some rows. It keeps this table's ranges and categories."""
        rows = np.arange(self.n_rows)[rows]
        with scratch.on_disk(self.is_mapped):
            numbers = read_only(scratch.take(self.numbers, rows, axis=0))
            codes = read_only(scratch.take(self.codes, rows, axis=0))
        missing = np.zeros_like(self.missing)
        if self.missing.any():
            missing[self.numeric] = (numbers != numbers).sum(axis=0)
            missing[self.nominal] = (codes < 0).sum(axis=0)
        return replace(self, numbers=numbers, codes=codes, missing=missing)

    def shuffled(self, moving: np.ndarray, shuffle: np.ndarray) -> "Table":
        """The table in which row i has the `moving` features of row `shuffle[i]`."""

        def moved(block: np.ndarray, features: np.ndarray) -> np.ndarray:
            if not len(columns := np.flatnonzero(moving[features])):
                return block
            with scratch.on_disk(self.is_mapped):
                copy = scratch.empty(block.shape, block.dtype)
            copy[:] = block
            copy[:, columns] = block[np.ix_(shuffle, columns)]
            return read_only(copy)

        numbers, codes = moved(self.numbers, self.numeric), moved(self.codes, self.nominal)
        return replace(self, numbers=numbers, codes=codes)


def read_only(array: np.ndarray) -> np.ndarray:
    """A plain, aligned, row-major view that can't be written: one type for Numba to compile."""
    view = np.require(array, requirements=["C", "A", "E"]).view()
    view.flags.writeable = False
    return view


def safe_powers(size: np.ndarray) -> np.ndarray:
    """The power of two by which to divide each column of extreme size, which changes no digit."""
    extreme = (size > _SAFE_SIZE) | ((size > 0) & (size < 1 / _SAFE_SIZE))
    return np.where(extreme, np.frexp(size)[1] - 1, 0)


def label(names: Sequence[str] | None, feature: int) -> str:
    """How messages name a column."""
    return f"column {names[feature]!r}" if names else f"column {feature}"


def find_features(
    keys: Sequence[Any], names: Sequence[str] | None, n_features: int, option: str
) -> np.ndarray:
    """The positions of the columns that an option gives by name or by index."""
    positions = {name: position for position, name in enumerate(names or ())}
    found = []
    for key in keys:
        if isinstance(key, str) and key in positions:
            found.append(positions[key])
        elif isinstance(key, str) and not names:
            raise ValueError(
                f"{option} names {key!r}, but X has no column names. Give the column's index."
            )
        elif isinstance(key, str):
            close = difflib.get_close_matches(key, positions, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else "Give a column's name or index."
            raise ValueError(f"{option} names {str(key)!r}, which is no column of X. {hint}")
        elif (
            isinstance(key, Integral)
            and not isinstance(key, bool)
            and (-n_features <= int(key) < n_features)
        ):
            found.append(int(key) % n_features)
        else:
            raise ValueError(
                f"{option} holds {key!r}. Give column names, or indices from 0 to {n_features - 1}."
            )
    return np.array(found, np.intp)
