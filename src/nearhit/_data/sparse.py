"""Sparse matrices and sparse data frames, as a table that stores no zero."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from nearhit._data.compact import CompactColumns, split_key
from nearhit._data.schema import label, safe_powers
from nearhit._data.storage import ALL, Bounds, Storage, ValueCounts, hash_floats, position_keys
from nearhit._data.table import Table
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import SELECT_FIRST, Message, Wording

_MOST_OWN_CODES = 2**15


@dataclass(frozen=True, eq=False)
class SparseColumns(CompactColumns):
    """Named columns. `categories` gives a nominal one's values, which its numbers index."""

    matrix: sparse.csr_array
    columns: Any
    categories: Sequence[Sequence[Any] | None] = field(repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __getitem__(self, key: Any) -> "SparseColumns":
        rows, columns = split_key(key)
        columns = np.arange(self.shape[1])[columns]
        categories = [self.categories[column] for column in columns.tolist()]
        return SparseColumns(self.matrix[rows][:, columns], self.columns[columns], categories)

    def _count_missing(self) -> np.ndarray:
        return _count_missing(self.matrix)


def is_sparse_frame(X: object) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(X, pandas.DataFrame):
        return False
    return pandas.SparseDtype in set(map(type, X.dtypes.tolist()))


def is_sparse(X: object) -> bool:
    return sparse.issparse(X) or isinstance(X, SparseColumns) or is_sparse_frame(X)


def refusal(purpose: str) -> ValueError:
    fault = " can't work on sparse data, which is never made dense unasked. "
    dense = Wording(
        "a dense table: X.toarray(), or X.sparse.to_dense() for a data frame", "a .csv file"
    )
    return ValueError(Message(purpose, fault, SELECT_FIRST, ", and give those as ", dense, "."))


@dataclass(frozen=True)
class Sparse(Storage):
    """`matrix` holds numbers and codes alike, sorted, with NaN where missing. The rest are 0."""

    matrix: sparse.csr_array

    @property
    def n_rows(self) -> int:
        return self.matrix.shape[0]

    @cached_property
    def by_column(self) -> sparse.csc_array:
        return self.matrix.tocsc()

    @property
    def varies(self) -> np.ndarray:
        low, high = _extremes(self.by_column)
        return high > low

    def cells(self, features: np.ndarray, rows: slice = ALL) -> np.ndarray:
        return self.by_column[:, features][rows].toarray()

    def count_missing(self) -> np.ndarray:
        return _count_missing(self.matrix)

    def value_counts(self, features: np.ndarray) -> Iterator[ValueCounts]:
        columns = self.by_column[:, features]
        sizes, numbers = np.diff(columns.indptr), np.arange(len(features))
        distinct, ranks = np.unique(np.append(columns.data, 0), return_inverse=True)
        # Features × distinct values, in which SciPy adds up the repeats. The zeros come last.
        owners = np.append(numbers.repeat(sizes), numbers)
        ranks = np.append(ranks[:-1], np.full(len(features), ranks[-1]))
        counts = np.append(np.ones(columns.nnz, np.int64), self.n_rows - sizes)
        found = sparse.csr_array(
            (counts * (distinct == distinct)[ranks], (owners, ranks)),
            (len(features), len(distinct)),
        )
        found.sum_duplicates()
        found.eliminate_zeros()
        yield ValueCounts(found.indptr, distinct[found.indices], found.data)

    def select(self, features: np.ndarray) -> Self:
        matrix = self.by_column[:, features].tocsr()
        return replace(self, is_nominal=self.is_nominal[features], matrix=matrix)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, matrix=self.matrix[rows])

    def shuffled(self, moving: np.ndarray, order: np.ndarray) -> Self:
        cells = self.matrix.tocoo()
        rows = np.where(moving[cells.col], np.argsort(order)[cells.row], cells.row)
        return replace(self, matrix=sparse.csr_array((cells.data, (rows, cells.col)), cells.shape))

    def clipped(self, bounds: Bounds) -> tuple[Self, np.ndarray]:
        low, high = np.outer([-np.inf, np.inf], np.ones(self.n_features))
        low[bounds.features], high[bounds.features] = bounds.low, bounds.high
        shifts, matrix = np.clip(0, low, high), self.matrix.copy()  # a clipped zero must stay 0
        features = matrix.indices
        matrix.data = np.clip(matrix.data, low[features], high[features]) - shifts[features]
        matrix.eliminate_zeros()
        return replace(self, matrix=matrix), shifts[bounds.features]

    def column_hashes(self, features: np.ndarray, rows: slice, low: np.ndarray) -> np.ndarray:
        return _hash_rows(self.matrix[rows].T)[features]

    def row_hashes(self) -> np.ndarray:
        return _hash_rows(self.matrix)

    def check_unpacking(self, purpose: str) -> None:
        raise refusal(purpose)


def _hash_rows(matrix: sparse.csr_array | sparse.csc_array) -> np.ndarray:
    hashed = type(matrix)((hash_floats(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
    return hashed @ position_keys(matrix.shape[1])


def encode_matrix(
    matrix: sparse.sparray | sparse.spmatrix, names: Sequence[str] | None, is_nominal: np.ndarray
) -> Table:
    """Entries of one cell add up, as in `toarray`. The given matrix is left as it is."""
    if matrix.dtype.kind == "c":
        raise ValueError("Complex data not supported: X is complex. Give its real part.")
    require_memory(
        120 * matrix.nnz + 250 * matrix.shape[1],
        f"Scoring {matrix.shape[1]:,} sparse features with {matrix.nnz:,} values",
        "Give fewer rows, or drop the empty and the rarest columns.",
    )
    columns = sparse.csc_array(matrix, copy=True)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    features = np.repeat(np.arange(columns.shape[1]), np.diff(columns.indptr))
    values = columns.data
    if values.dtype.kind in "iu" and (odd := (values > 2**53) | (values < -(2**53))).any():
        raise ValueError(
            f"A whole number in {label(names, features[odd.argmax()])} is beyond 2**53, which "
            "sparse data can't keep exactly. Give smaller numbers, or floats."
        )
    columns.data = values = values.astype(np.float64, copy=False)
    originals = _encode_categories(columns, features, is_nominal)
    if np.isinf(values).any():
        raise ValueError(
            f"There is an infinite value in {label(names, features[np.isinf(values).argmax()])}, "
            "which leaves it no range. Replace it with a finite number, or with NaN for missing."
        )
    low, high = _extremes(columns)
    power = safe_powers(np.maximum(-low, high))
    columns.data = np.ldexp(values, -power[features])
    low, high = np.ldexp(low, -power), np.ldexp(high, -power)
    table = Table.of(Sparse(is_nominal, columns.tocsr()), names, low, high)
    return replace(table, unit=np.ldexp(1.0, power[~is_nominal]), originals=originals)


def _encode_categories(
    columns: sparse.csc_array, features: np.ndarray, is_nominal: np.ndarray
) -> dict[int, Any]:
    """Give codes to the nominal values that are no small whole numbers. Zero keeps code 0."""
    values, originals = columns.data, {}
    is_odd = (values < 0) | (values > _MOST_OWN_CODES) | (values > np.floor(values))
    for feature in np.unique(features[is_odd & is_nominal[features]]).tolist():
        cells = values[columns.indptr[feature] : columns.indptr[feature + 1]]
        distinct, found = np.unique(cells[cells == cells], return_inverse=True)
        cells[cells == cells], originals[feature] = found + 1, np.append(0, distinct)
    return originals


def _count_missing(rows: sparse.csr_array) -> np.ndarray:
    return np.bincount(rows.indices[np.isnan(rows.data)], minlength=rows.shape[1])


def _extremes(columns: sparse.csc_array) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest known value, the zeros left out included."""
    sizes = np.diff(columns.indptr)
    filled = np.flatnonzero(sizes)
    zero = np.where(sizes[filled] < columns.shape[0], 0, np.nan)
    low, high = np.zeros((2, len(sizes)))
    for found, extreme in ((low, np.fmin), (high, np.fmax)):
        stored = extreme.reduceat(columns.data, columns.indptr[filled])
        found[filled] = np.nan_to_num(extreme(stored, zero))
    return low, high
