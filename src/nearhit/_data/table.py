"""The prepared table: a schema, and a storage that holds the cells."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from nearhit._data.dense import Dense
from nearhit._data.schema import Schema
from nearhit._data.storage import Bounds, Column, Storage


@dataclass(frozen=True)
class Table(Schema):
    """`missing` counts each feature's missing values."""

    missing: np.ndarray
    storage: Storage

    @classmethod
    def of(
        cls,
        storage: Storage,
        names: Sequence[str] | None,
        low: np.ndarray,
        high: np.ndarray,
        missing: np.ndarray | None = None,
    ) -> Self:
        """From each feature's least and greatest number or code, stored as the user gave it."""
        numeric = storage.numeric
        return cls(
            is_nominal=storage.is_nominal,
            names=names,
            low=low[numeric].astype(np.float64),
            span=(high - low)[numeric].astype(np.float64),
            origin=np.zeros(len(numeric)),
            unit=np.ones(len(numeric)),
            n_codes=high[storage.nominal].astype(np.int64) + 1,
            originals={},
            missing=storage.count_missing() if missing is None else missing,
            storage=storage,
        )

    @property
    def n_rows(self) -> int:
        return self.storage.n_rows

    @property
    def schema(self) -> Schema:
        return Schema(**{field.name: getattr(self, field.name) for field in fields(Schema)})

    @property
    def dense(self) -> Dense:
        """The storage, for code that is given dense tables only."""
        assert isinstance(self.storage, Dense)
        return self.storage

    @property
    def numbers(self) -> np.ndarray:
        return self.dense.numbers

    @property
    def codes(self) -> np.ndarray:
        return self.dense.codes

    @property
    def varies(self) -> np.ndarray:
        """Which features have two known values."""
        varies = self.by_feature(self.span > 0, self.n_codes > 1).astype(bool)
        return varies & self.storage.varies if self.n_rows and len(self.nominal) else varies

    def column(self, feature: int) -> Column:
        return self.storage.column(feature)

    def unpacked(self, purpose: str | None = None) -> Self:
        """With all its cells in full. Given a purpose, that is refused by name if they are many."""
        if purpose is not None:
            self.storage.check_unpacking(purpose)
        dense = Dense.of(self.storage)
        return self if dense is self.storage else replace(self, storage=dense)

    def holding(self, numbers: np.ndarray, codes: np.ndarray) -> Self:
        """The same schema, and the same counts of missing values, with other rows."""
        return replace(self, storage=self.dense.holding(numbers, codes))

    def select(self, features: np.ndarray) -> Self:
        """The table of some features, in the given order."""
        numeric, nominal = self.places(features)
        kept, originals, formats = features.tolist(), self.originals, self.formats or {}
        return replace(
            self,
            is_nominal=self.is_nominal[features],
            names=[self.name(f) for f in kept],
            low=self.low[numeric],
            span=self.span[numeric],
            origin=self.origin[numeric],
            unit=self.unit[numeric],
            n_codes=self.n_codes[nominal],
            originals={i: originals[f] for i, f in enumerate(kept) if f in originals},
            formats={i: formats[f] for i, f in enumerate(kept) if f in formats},
            missing=self.missing[features],
            storage=self.storage.select(features),
        )

    def take(self, rows: np.ndarray) -> Self:
        """The table of some rows. It keeps this table's ranges and categories."""
        storage = self.storage.take(np.arange(self.n_rows)[rows])
        missing = storage.count_missing() if self.missing.any() else self.missing
        return replace(self, storage=storage, missing=missing)

    def shuffled(self, moving: np.ndarray, order: np.ndarray) -> Self:
        """The table in which row i has the `moving` features of row `order[i]`."""
        return replace(self, storage=self.storage.shuffled(moving, order))

    def clipped(self, bounds: Bounds) -> Self:
        if not len(bounds.features):
            return self
        storage, shifts = self.storage.clipped(bounds)
        is_nominal, (numeric, nominal) = (
            self.is_nominal[bounds.features],
            self.places(bounds.features),
        )
        low, span, origin, n_codes = map(np.copy, (self.low, self.span, self.origin, self.n_codes))
        low[numeric] = (bounds.low - shifts)[~is_nominal]
        span[numeric] = (bounds.high - bounds.low)[~is_nominal]
        origin[numeric] += shifts[~is_nominal] * self.unit[numeric]
        n_codes[nominal] = bounds.high[is_nominal] + 1
        return replace(self, storage=storage, low=low, span=span, origin=origin, n_codes=n_codes)
