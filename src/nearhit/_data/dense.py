"""Cells stored in full."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearhit._data import scratch
from nearhit._data.storage import (
    ALL,
    Bounds,
    Column,
    Storage,
    as_codes,
    hash_floats,
    position_keys,
)


@dataclass(frozen=True)
class Dense(Storage):
    """Two row-major, read-only blocks. Either may be the user's own memory.

    numbers   float64, float32 or int8, with NaN for a missing value
    codes     int8 or int32, with -1 for a missing value
    """

    numbers: np.ndarray
    codes: np.ndarray
    is_mapped: bool = False

    @classmethod
    def of(cls, storage: Storage) -> "Dense":
        """Every cell of any storage. The caller sees to it that they are few."""
        if isinstance(storage, Dense):
            return storage
        numbers, codes = storage.cells(storage.numeric), as_codes(storage.cells(storage.nominal))
        return cls(storage.is_nominal, read_only(numbers), read_only(codes))

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    @property
    def varies(self) -> np.ndarray:
        unsigned = self.codes.view(f"u{self.codes.itemsize}")  # a missing code is then the largest
        return self.by_feature(
            np.fmin.reduce(self.numbers, axis=0) < np.fmax.reduce(self.numbers, axis=0),
            unsigned.min(axis=0) < self.codes.max(axis=0),
        ).astype(bool)

    def column(self, feature: int) -> Column:
        if self.is_nominal[feature]:
            codes = self.codes[:, self.place[feature]]
            return Column(codes, codes >= 0)
        numbers = self.numbers[:, self.place[feature]]
        return Column(numbers, numbers == numbers)

    def cells(self, features: np.ndarray, rows: slice = ALL) -> np.ndarray:
        is_nominal, (numeric, nominal) = self.is_nominal[features], self.places(features)
        numbers, codes = self.numbers[rows][:, numeric], self.codes[rows][:, nominal]
        cells = np.empty((len(features), len(numbers)))
        cells[~is_nominal], cells[is_nominal] = numbers.T, np.where(codes < 0, np.nan, codes).T
        return cells.T

    def count_missing(self) -> np.ndarray:
        numbers, codes = (self.numbers != self.numbers).sum(axis=0), (self.codes < 0).sum(axis=0)
        return self.by_feature(numbers, codes).astype(np.int64)

    def select(self, features: np.ndarray) -> Self:
        numeric, nominal = self.places(features)
        with scratch.on_disk(self.is_mapped):
            numbers = scratch.take(self.numbers, numeric, axis=1)
            codes = scratch.take(self.codes, nominal, axis=1)
        return replace(self.holding(numbers, codes), is_nominal=self.is_nominal[features])

    def take(self, rows: np.ndarray) -> Self:
        with scratch.on_disk(self.is_mapped):
            blocks = [scratch.take(block, rows, axis=0) for block in (self.numbers, self.codes)]
        return self.holding(*blocks)

    def shuffled(self, moving: np.ndarray, order: np.ndarray) -> Self:
        def moved(block: np.ndarray, features: np.ndarray) -> np.ndarray:
            if not len(columns := np.flatnonzero(moving[features])):
                return block
            copy = self._copy(block, block.dtype)
            copy[:, columns] = block[np.ix_(order, columns)]
            return copy

        return self.holding(moved(self.numbers, self.numeric), moved(self.codes, self.nominal))

    def clipped(self, bounds: Bounds) -> tuple[Self, np.ndarray]:
        numbers, codes, is_nominal = self.numbers, self.codes, self.is_nominal[bounds.features]
        numeric, nominal = self.places(bounds.features)
        if len(numeric):
            numbers = self._copy(numbers, np.dtype(np.float64))
            low, high = np.outer([-np.inf, np.inf], np.ones(numbers.shape[1]))
            low[numeric], high[numeric] = bounds.low[~is_nominal], bounds.high[~is_nominal]
            np.clip(numbers, low, high, out=numbers)
        if len(nominal):
            codes = self._copy(codes, codes.dtype)
            codes[:, nominal] = np.minimum(codes[:, nominal], bounds.high[is_nominal])
        return self.holding(numbers, codes), np.zeros(len(is_nominal))

    def row_hashes(self) -> np.ndarray:
        hashes, keys = np.zeros(self.n_rows, np.uint64), position_keys(self.n_features)
        for block, features in ((self.numbers, self.numeric), (self.codes, self.nominal)):
            for rows, columns in scratch.blocks(block):
                hashes[rows] += hash_floats(block[rows, columns]) @ keys[features[columns]]
        return hashes

    def check_unpacking(self, purpose: str) -> None:
        pass

    def holding(self, numbers: np.ndarray, codes: np.ndarray) -> Self:
        return replace(self, numbers=read_only(numbers), codes=read_only(codes))

    def _copy(self, block: np.ndarray, dtype: np.dtype) -> np.ndarray:
        with scratch.on_disk(self.is_mapped):
            copy = scratch.empty(block.shape, dtype)
        copy[:] = block
        return copy


def read_only(array: np.ndarray) -> np.ndarray:
    """A plain, aligned, row-major view that can't be written: one type for Numba to compile."""
    view = np.ascontiguousarray(array)
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view
