"""What holds a table's cells. Each storage has a backend that reads it as it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nearhit._data.schema import Kinds

ALL = slice(None)
_CELLS_AT_ONCE = 2**15


class Column(NamedTuple):
    """One feature's numbers or codes, and which of them are known."""

    values: np.ndarray
    known: np.ndarray


class ValueCounts(NamedTuple):
    """The distinct known values of some features, ascending, with how often each occurs.

    Those of the i-th feature run from `starts[i]` to `starts[i + 1]`.
    """

    starts: np.ndarray
    values: np.ndarray
    counts: np.ndarray


class Bounds(NamedTuple):
    """Some features, and the least and greatest number or code that each may keep."""

    features: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Storage(Kinds, ABC):
    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @property
    @abstractmethod
    def varies(self) -> np.ndarray:
        """Which features have two known values."""

    @abstractmethod
    def cells(self, features: np.ndarray, rows: slice = ALL) -> np.ndarray:
        """Rows × features: numbers and codes alike as floats, with NaN where missing."""

    @abstractmethod
    def count_missing(self) -> np.ndarray: ...

    @abstractmethod
    def select(self, features: np.ndarray) -> Self: ...

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self: ...

    @abstractmethod
    def shuffled(self, moving: np.ndarray, order: np.ndarray) -> Self:
        """Row i gets the `moving` features of row `order[i]`."""

    @abstractmethod
    def clipped(self, bounds: Bounds) -> tuple["Storage", np.ndarray]:
        """The clipped cells, and what was subtracted from each clipped feature to store it."""

    @abstractmethod
    def row_hashes(self) -> np.ndarray:
        """64 bits for each row, equal for equal rows."""

    @abstractmethod
    def check_unpacking(self, purpose: str) -> None:
        """Refuse, naming the purpose, if these cells may not be stored in full."""

    @property
    def is_mapped(self) -> bool:
        """Whether the cells came from a memory-mapped file, so that copies go to files too."""
        return False

    def column(self, feature: int) -> Column:
        cells = self.cells(np.array([feature]))[:, 0]
        return Column(as_codes(cells) if self.is_nominal[feature] else cells, cells == cells)

    def value_counts(self, features: np.ndarray) -> Iterator[ValueCounts]:
        """For a few of the features at a time."""
        for some in in_column_blocks(features, self.n_rows):
            yield count_values(self.cells(some).T.copy())

    def column_hashes(self, features: np.ndarray, rows: slice, low: np.ndarray) -> np.ndarray:
        """64 bits for each feature, equal if those rows lie equally far above its `low`."""
        keys = position_keys(self.n_rows)[rows]
        parts = [
            keys @ hash_floats(self.cells(some, rows) - low[some])
            for some in in_column_blocks(features, len(keys))
        ]
        return np.concatenate(parts)


def in_column_blocks(features: np.ndarray, n_rows: int) -> Iterator[np.ndarray]:
    width = max(1, _CELLS_AT_ONCE // max(n_rows, 1))
    return (features[start : start + width] for start in range(0, len(features), width))


def count_values(columns: np.ndarray) -> ValueCounts:
    """Of features × rows, which are sorted in place."""
    columns.sort(axis=1)
    is_first = np.ones(columns.shape, bool)
    np.not_equal(columns[:, 1:], columns[:, :-1], out=is_first[:, 1:])
    firsts = np.flatnonzero(is_first)
    values, counts = columns.ravel()[firsts], np.diff(firsts, append=columns.size)
    known = values == values
    starts = np.searchsorted(firsts[known], np.arange(len(columns) + 1) * columns.shape[1])
    return ValueCounts(starts, values[known].astype(np.float64), counts[known])


def as_codes(cells: np.ndarray) -> np.ndarray:
    return np.nan_to_num(cells, nan=-1).astype(np.int32 if (cells > 127).any() else np.int8)


def mix(words: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser: every bit of a word moves every bit of its hash."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def hash_floats(values: np.ndarray) -> np.ndarray:
    """Both zeros hash alike, and so do all NaNs."""
    return mix(np.fmin(values + 0.0, np.inf, dtype=np.float64).view(np.uint64))


def position_keys(count: int) -> np.ndarray:
    """Odd multipliers, which make a sum of hashes depend on where each stands."""
    return mix(np.arange(1, count + 1, dtype=np.uint64)) | np.uint64(1)
