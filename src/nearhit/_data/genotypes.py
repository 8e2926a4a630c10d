"""Genotypes as users hold them, and as the engine does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from nearhit._data import planes as bits
from nearhit._data.compact import CompactColumns, split_key
from nearhit._data.dosages import Dosages
from nearhit._data.schema import find_features
from nearhit._data.storage import ALL, Bounds, Storage, ValueCounts, mix, position_keys
from nearhit._data.table import Table
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import SELECT_FIRST, Message

if TYPE_CHECKING:
    import pandas as pd

_CALLS_AT_ONCE = 2**21
MOST_UNPACKED = 2**24  # calls, for whatever needs a byte or more for each


class Genotypes(CompactColumns):
    """People × variants at two bits a call, as `read_plink` returns them.

    `X[rows]` and `X[rows, variants]` take slices, positions or masks, and variants also by name.
    `numpy.asarray(X)` counts the first allele, in float32 with NaN for a missing call.

    Attributes
    ----------
    variants : pandas.DataFrame
        `chromosome`, `position`, `allele1` and `allele2`, indexed by name.
    people : pandas.DataFrame
        `FID`, `IID`, `PAT`, `MAT` and `SEX`, as text.
    additive : bool
        Whether a call counts as a number, and not as a category.

    See Also
    --------
    read_plink : Reads them from a PLINK fileset.

    Examples
    --------
    >>> import nearhit
    >>> X, y = nearhit.read_plink("examples/study.bed")
    >>> X[:100, :30]
    <Genotypes of 100 people × 30 variants, nominal>
    """

    _dosages: Dosages | None = None  # older pickles have none

    def __init__(
        self,
        planes: np.ndarray,
        variants: "pd.DataFrame",
        people: "pd.DataFrame",
        additive: bool,
        dosages: Dosages | None = None,
    ) -> None:
        self._planes, self.variants, self.people, self.additive = planes, variants, people, additive
        self.columns, self._dosages = variants.index, dosages

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.people), len(self.variants)

    def __repr__(self) -> str:
        kind = "additive" if self.additive else "nominal"
        return "<Genotypes of {:,} people × {:,} variants, {}>".format(*self.shape, kind)

    def __getitem__(self, key: Any) -> Any:
        rows, columns = split_key(key)
        if not isinstance(rows, slice) and np.asarray(rows).dtype.kind == "U":
            raise IndexError("The first index takes people by position. For variants: X[:, names].")
        if np.asarray(columns).dtype.kind in "UO" and not isinstance(columns, slice):
            names = np.atleast_1d(columns).tolist()
            found = find_features(names, self.columns.tolist(), self.shape[1], "The index")
            columns = found.reshape(np.shape(columns))
        rows, columns = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[columns]
        shape, rows, columns = rows.shape + columns.shape, rows.ravel(), columns.ravel()
        planes = self._planes
        if not np.array_equal(rows, np.arange(self.shape[0])):
            planes = bits.empty_planes(len(rows), self.shape[1])
            self._planes.take(rows, axis=0, out=planes, mode="clip")
        if not np.array_equal(columns, np.arange(self.shape[1])):
            planes = bits.take_variants(planes, columns)
        people = self.people.iloc[rows].reset_index(drop=True)
        dosages = self._dosages
        if dosages is not None and planes is not self._planes:
            dosages = dosages.take(rows, columns)
        part = Genotypes(planes, self.variants.iloc[columns], people, self.additive, dosages)
        return part if len(shape) == 2 else np.asarray(part).reshape(shape)[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("Genotypes are packed, so an array of them is always a copy.")
        require_memory(
            self.shape[0] * self.shape[1] * max(4, np.dtype(dtype or "f4").itemsize + 4),
            "An array of {:,} people × {:,} variants".format(*self.shape),
            SELECT_FIRST,
            ".",
        )
        calls = bits.calls_of(self._planes, np.arange(self.shape[1]))
        if np.dtype(dtype).kind in "iub" and np.isnan(calls).any():
            raise ValueError(f"Some calls are missing, which {np.dtype(dtype)} can't hold.")
        return calls if dtype is None else calls.astype(dtype, copy=False)

    def to_pandas(self) -> "pd.DataFrame":
        """A data frame, indexed by the people, with categories or, if additive, numbers."""
        import pandas as pd

        table = pd.DataFrame(np.asarray(self), pd.MultiIndex.from_frame(self.people), self.columns)
        return table if self.additive else table.astype(pd.CategoricalDtype([0, 1, 2]))

    def _dosages_of(self, variants: np.ndarray) -> np.ndarray:
        """People × variants, in float32: each dosage to 0.004, or else the call, or else NaN."""
        values = bits.calls_of(self._planes, variants)
        if self._dosages is not None:
            self._dosages.fill(values, variants)
        return values

    def _with_nearest_calls(self) -> "Genotypes":
        """A missing call that has a dosage becomes the whole number nearest to that."""
        if self._dosages is None:
            return self
        planes, n_variants = bits.empty_planes(*self.shape), self.shape[1]
        step = bits.WORD * max(_CALLS_AT_ONCE // bits.WORD // len(self), 1)
        for start in range(0, n_variants, step):
            variants = np.arange(start, min(start + step, n_variants))
            calls = bits.calls_of(self._planes, variants)
            np.copyto(calls, np.rint(self._dosages_of(variants)), where=np.isnan(calls))
            bits.store(planes, start, np.nan_to_num(calls, nan=-1).astype(np.int8))
        return Genotypes(planes, self.variants, self.people, self.additive, self._dosages)

    def _count_missing(self) -> np.ndarray:
        return len(self) - bits.count_calls(self._planes, self.shape[1]).sum(axis=1)


def require_few_calls(n_people: int, n_variants: int, purpose: str) -> None:
    if n_people * n_variants > MOST_UNPACKED:
        fault = (
            f" can't work on packed genotypes, and {n_people:,} people × {n_variants:,} "
            f"variants are over the {MOST_UNPACKED:,} calls that are unpacked for it. "
        )
        raise ValueError(Message(purpose, fault, SELECT_FIRST, "."))


@dataclass(frozen=True)
class Packed(Storage):
    """`planes` holds the calls, and `counts` how often each variant has 0, 1 and 2."""

    planes: np.ndarray
    counts: np.ndarray

    @property
    def n_rows(self) -> int:
        return len(self.planes)

    @property
    def varies(self) -> np.ndarray:
        return np.count_nonzero(self.counts, axis=1) > 1

    def cells(self, features: np.ndarray, rows: slice = ALL) -> np.ndarray:
        return bits.calls_of(self.planes[rows], features)

    def count_missing(self) -> np.ndarray:
        return self.n_rows - self.counts.sum(axis=1)

    def value_counts(self, features: np.ndarray) -> Iterator[ValueCounts]:
        counts = self.counts[features]
        starts = np.append(0, np.count_nonzero(counts, axis=1).cumsum())
        yield ValueCounts(starts, counts.nonzero()[1].astype(np.float64), counts[counts > 0])

    def select(self, features: np.ndarray) -> Self:
        planes, counts = bits.take_variants(self.planes, features), self.counts[features]
        return replace(self, is_nominal=self.is_nominal[features], planes=planes, counts=counts)

    def take(self, rows: np.ndarray) -> Self:
        counts = bits.count_calls(self.planes, self.n_features, rows)
        return replace(self, planes=self.planes[rows], counts=counts)

    def shuffled(self, moving: np.ndarray, order: np.ndarray) -> Self:
        if not moving.any():
            return self
        mask = bits.as_mask(moving, self.planes.shape[2])
        planes, words = self.planes.copy(), np.flatnonzero(mask)
        part = planes[:, :, words]
        planes[:, :, words] = (part & ~mask[words]) | (part[order] & mask[words])
        return replace(self, planes=planes)

    def clipped(self, bounds: Bounds) -> NoReturn:
        raise AssertionError("Calls of 0, 1 and 2 have no far outlier, and make no ID.")

    def row_hashes(self) -> np.ndarray:
        keys = position_keys(self.planes[0].size)
        return np.array([mix(person.ravel()) @ keys for person in self.planes])

    def check_unpacking(self, purpose: str) -> None:
        require_few_calls(self.n_rows, self.n_features, purpose)


def encode_genotypes(X: Genotypes, is_nominal: np.ndarray) -> Table:
    counts = bits.count_calls(X._planes, X.shape[1])
    low, high = (counts > 0).argmax(axis=1), (np.arange(3) * (counts > 0)).max(axis=1)
    return Table.of(Packed(is_nominal, X._planes, counts), X.columns.tolist(), low, high)


def require_genotypes(X: object) -> None:
    if not isinstance(X, Genotypes):
        raise ValueError(f"X is a {type(X).__name__}. Give the X of read_genotypes.")
