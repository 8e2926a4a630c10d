"""Containers whose columns are too many for a data frame."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np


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


def split_key(key: Any) -> tuple[Any, Any]:
    """An index as its rows and its columns."""
    parts = key if isinstance(key, tuple) else (key, ...)
    if len(parts) != 2:
        raise IndexError("Index by [rows] or by [rows, columns].")
    rows, columns = (slice(None) if part is Ellipsis else part for part in parts)
    return rows, columns
