"""What a table's columns are, apart from their cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from nearhit._utils.messages import Message, Option, did_you_mean

_SAFE_SIZE = 1e100  # within this, and its inverse, no sum or reciprocal of a range overflows


class TextFormat(NamedTuple):
    """How a column of text spelled its numbers or, with no `decimal` mark, its dates."""

    decimal: str | None = None
    units: frozenset[str] = frozenset()
    date_order: str | None = None
    years: Mapping[str, int] | None = None  # for those of two digits


@dataclass(frozen=True)
class Kinds:
    """Which features are nominal. Numeric and nominal ones are each numbered among themselves."""

    is_nominal: np.ndarray

    @property
    def n_features(self) -> int:
        return len(self.is_nominal)

    @cached_property
    def numeric(self) -> np.ndarray:
        return np.flatnonzero(~self.is_nominal)

    @cached_property
    def nominal(self) -> np.ndarray:
        return np.flatnonzero(self.is_nominal)

    @cached_property
    def place(self) -> np.ndarray:
        """Each feature's position among those of its kind."""
        place = np.empty(self.n_features, np.intp)
        for features in (self.numeric, self.nominal):
            place[features] = np.arange(len(features))
        return place

    def places(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the numeric ones among some features, and those of the nominal ones."""
        is_nominal = self.is_nominal[features]
        return self.place[features[~is_nominal]], self.place[features[is_nominal]]

    def by_feature(self, numeric: np.ndarray | float, nominal: np.ndarray | float) -> np.ndarray:
        values = np.empty(self.n_features)
        values[self.numeric], values[self.nominal] = numeric, nominal
        return values


@dataclass(frozen=True)
class Schema(Kinds):
    """Numbers are stored as they are or from an origin, and categories as codes.

    low, span   each numeric column's least value and range as stored; 0 for an empty column
    origin, unit
                the user's number is `origin + unit * stored`; times count in seconds
    n_codes     each nominal column's codes lie below this
    originals   by feature: the categories that codes index, unless each code is its own
                category; the earliest time of a column of dates or durations; and the origin
                of whole numbers that float64 can't hold
    formats     by feature, for the numbers and dates that came as text
    """

    names: Sequence[str] | None
    low: np.ndarray
    span: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    n_codes: np.ndarray
    originals: Mapping[int, Any]
    formats: Mapping[int, TextFormat] | None = field(default=None, kw_only=True)

    def name(self, feature: int) -> str:
        """A column's name, or the one that scikit-learn would give it."""
        return self.names[feature] if self.names else f"x{feature}"

    def label(self, feature: int) -> str:
        return label(self.names, feature)

    def is_time(self, feature: int) -> bool:
        return isinstance(self.originals.get(feature), np.datetime64 | np.timedelta64)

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


def safe_powers(size: np.ndarray) -> np.ndarray:
    """The power of two by which to divide each column of extreme size, which changes no digit."""
    extreme = (size > _SAFE_SIZE) | ((size > 0) & (size < 1 / _SAFE_SIZE))
    return np.where(extreme, np.frexp(size)[1] - 1, 0)


def label(names: Sequence[str] | None, feature: int) -> str:
    """How messages name a column."""
    return f"column {names[feature]!r}" if names else f"column {feature}"


def find_features(
    keys: Sequence[object], names: Sequence[str] | None, n_features: int, option: str
) -> np.ndarray:
    """The positions of the columns that an option gives by name or by index."""
    positions = {name: position for position, name in enumerate(names or ())}

    def find(key: object) -> int:
        if isinstance(key, str) and key in positions:
            return positions[key]
        if isinstance(key, str) and not names:
            fault = f" names {key!r}, but X has no column names. Give the column's index."
        elif isinstance(key, str):
            hint = did_you_mean(key, positions, "Give a column's name or index.")
            fault = f" names {str(key)!r}, which is no column of X. {hint}"
        elif (
            isinstance(key, Integral)
            and not isinstance(key, bool)
            and int(key) in range(-n_features, n_features)
        ):
            return int(key) % n_features
        else:
            fault = f" holds {key!r}. Give column names, or indices from 0 to {n_features - 1}."
        raise ValueError(Message(Option(option), fault))

    return np.array([find(key) for key in keys], np.intp)
