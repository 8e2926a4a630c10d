"""Tables whose cells stay in a form of their own, which only their own backend reads."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from nearhit._data.table import Table, read_only


class CompactColumns(ABC):
    """Named columns in a compact form, indexed as `[rows]` or `[rows, columns]`."""

    ndim = 2
    columns: Any

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def __getitem__(self, key: Any) -> Any: ...

    @abstractmethod
    def _count_missing(self) -> np.ndarray:
        """The missing values in each column."""

    def __len__(self) -> int:
        return self.shape[0]


@dataclass(frozen=True)
class CompactTable(Table, ABC):
    """It has no `numbers` and no `codes`, but all else that describes a column."""

    @abstractmethod
    def cells(self, features: np.ndarray) -> np.ndarray:
        """Some features' stored numbers or codes, as floats with NaN for a missing value."""

    @property
    @abstractmethod
    def varies(self) -> np.ndarray:
        """Which features have two known values."""

    @property
    @abstractmethod
    def may_identify(self) -> np.ndarray:
        """The features that could have a value of their own in nearly every row."""

    def stored(self, feature: int) -> tuple[np.ndarray, np.ndarray]:
        cells = self.cells(np.array([feature]))[:, 0]
        return self._as_codes(cells) if self.is_nominal[feature] else cells, cells == cells

    def row_keys(self) -> np.ndarray:
        return np.arange(self.n_rows)[:, None]

    def unpacked(self) -> Table:
        """Every cell, in an ordinary table. The caller sees to it that they are few."""
        described = {field.name: getattr(self, field.name) for field in fields(Table)}
        numbers, codes = self.cells(self.numeric), self._as_codes(self.cells(self.nominal))
        described.update(numbers=read_only(numbers), codes=read_only(codes))
        return Table(**described)

    def _as_codes(self, cells: np.ndarray) -> np.ndarray:
        is_narrow = not (cells > 127).any()
        return np.nan_to_num(cells, nan=-1).astype(np.int8 if is_narrow else np.int32)


def describe(
    names: Sequence[str] | None,
    is_nominal: np.ndarray,
    missing: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> dict[str, Any]:
    """The fields of a compact table, from each feature's least and greatest stored value."""
    numeric = ~is_nominal
    return {
        "names": names,
        "is_nominal": is_nominal,
        "missing": missing,
        "numbers": None,
        "low": low[numeric].astype(np.float64),
        "span": (high - low)[numeric].astype(np.float64),
        "origin": np.zeros(numeric.sum()),
        "unit": np.ones(numeric.sum()),
        "codes": None,
        "n_codes": high[is_nominal].astype(np.int64) + 1,
        "originals": {},
    }


def split_key(key: Any) -> tuple[Any, Any]:
    """An index as its rows and its columns."""
    parts = key if isinstance(key, tuple) else (key, ...)
    if len(parts) != 2:
        raise IndexError("Index by [rows] or by [rows, columns].")
    rows, columns = (slice(None) if part is Ellipsis else part for part in parts)
    return rows, columns
