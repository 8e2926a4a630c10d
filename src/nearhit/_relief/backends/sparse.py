"""Distances and sums on a sparse table, through its stored entries alone."""

import math

import numpy as np
from scipy import sparse

from nearhit._data.sparse import Sparse
from nearhit._relief.core.backend import Backend, Job
from nearhit._relief.core.blocks import Pairs
from nearhit._relief.core.metric import Metric, SteepRamp, ramp_diff
from nearhit._relief.core.missing import find_donors
from nearhit._relief.kernels import sparse_rows
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import Option

_CELLS_AT_ONCE = 2**19
_MERGE_COST = 4  # of an entry of a row in a pair, against that of an entry in a column


class SparseBackend(Backend):
    name = "sparse"
    diffs_per_block = math.inf  # a pair costs its entries, however many features there are

    def __init__(self, job: Job, storage: Sparse) -> None:
        super().__init__(job)
        metric, table, layout, self.matrix = job.metric, self.table, job.layout, storage.matrix
        matrix, sizes = storage.matrix, np.diff(storage.matrix.indptr)
        features, owners = matrix.indices.astype(np.uint32), np.arange(table.n_rows).repeat(sizes)
        # Codes are whole numbers, so with a slope of 1 any two differ by 1.
        slopes, dead = table.by_feature(metric.slope, 1), table.by_feature(metric.dead, 0)
        alone = ramp_diff(np.abs(np.nan_to_num(matrix.data)), slopes[features], dead[features])

        numbered = (np.arange(matrix.nnz), matrix.indices, matrix.indptr)
        entries = sparse.csr_array(numbered, matrix.shape).tocsc()
        expected, donors = _expect(metric, np.isnan(matrix.data), entries, owners, alone)
        alone[(np.diff(entries.indptr) == table.n_rows)[features]] = 0  # it meets no zero
        terms = metric.weights[features] * alone**metric.p

        self._rows = (matrix.indptr.astype(np.int64), features, matrix.data, alone)
        self._diffs = (slopes, dead, expected, donors)
        self._columns = (
            entries.indptr.astype(np.int64),
            layout.position[entries.indices].astype(np.uint32),
            entries.data,
            matrix.data[entries.data],
            terms[entries.data],
        )
        self._lengths = np.bincount(owners, terms, table.n_rows).astype(np.float64)
        self._shared_per_row = np.square(np.diff(entries.indptr) * 1.0).sum() / table.n_rows
        self._most = 2 * int(sizes.max())

    def distances(self, rows: np.ndarray) -> np.ndarray:
        order, total = self.layout.order, np.empty((len(rows), self.table.n_rows))
        metric = (self.metric.weights, float(self.metric.p), self._most)
        sparse_rows.fill_totals(
            self._rows, self._diffs, self._columns, metric, self._lengths, rows, order, total
        )
        return self.metric.root(total[:, : len(self.layout.candidates)])

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        sums = np.zeros((n_slots, self.table.n_features))
        each, matrix = pairs.one_by_one().arrays, self.matrix
        n_runs = np.count_nonzero(np.diff(each.first) | np.diff(each.slots)) + 1
        by_column = n_runs * self._shared_per_row + n_slots * (matrix.nnz + len(self._lengths))
        if by_column < _MERGE_COST * len(each.first) * matrix.nnz / len(self._lengths):
            order = self.layout.order
            sparse_rows.add_sums_by_column(
                self._rows, self._diffs, self._columns, order, each, sums
            )
        else:
            sparse_rows.add_sums(self._rows, self._diffs, self._most, each, sums)
        return sums


def _expect(
    metric: Metric,
    is_missing: np.ndarray,
    entries: sparse.csc_array,
    owners: np.ndarray,
    alone: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The diff of each donor's missing value to each entry, and each row's donor.

    This also fills `alone` for missing values. A few incomplete columns at a time are tabulated as
    on every other backend.
    """
    table = metric.table
    if not is_missing.any():
        return np.zeros((0, 0)), np.zeros(table.n_rows, np.intp)
    for feature, function in metric.functions.items():
        if isinstance(function, SteepRamp) and table.missing[feature]:
            raise ValueError(
                f"The ramp for {table.label(feature)} is too narrow for sparse data with missing "
                "values. Make it at least a thousandth of the column's range."
            )
    donors, members = find_donors(metric.labels, np.bincount(owners, is_missing, table.n_rows) > 0)
    require_memory(
        8 * len(members) * len(owners),
        f"Expecting the missing values of {len(members) - 1} classes among {len(owners):,} values",
        "Give ",
        Option("missing", "pooled"),
        ".",
    )
    expected = np.zeros((len(members) - 1, len(owners)))
    one_of_each = np.array([np.flatnonzero(rows)[0] for rows in members[:-1]])
    incomplete, step = np.flatnonzero(table.missing), max(1, _CELLS_AT_ONCE // table.n_rows)
    for start in range(0, len(incomplete), step):
        part = metric.select(incomplete[start : start + step])
        if (missing_diffs := part.on(part.table.unpacked()).missing_diffs) is None:
            continue
        stored = entries[:, incomplete[start + missing_diffs.features]]
        columns = np.arange(len(missing_diffs.features)).repeat(np.diff(stored.indptr))
        rows, here = stored.indices, stored.data
        # A class with no missing value in these columns has no donor among them, and needs none.
        diffs = missing_diffs.diffs[missing_diffs.donors[one_of_each]]
        expected[:, here] = diffs[:, missing_diffs.slots(columns, rows)] * np.where(
            is_missing[here], 2, 1
        )
        is_stored = np.zeros(stored.shape, bool)
        is_stored[rows, columns] = True
        zeros = missing_diffs.slots(columns, is_stored.argmin(axis=0)[columns])
        alone[here] = np.where(is_missing[here], diffs[donors[rows], zeros], alone[here])
    return expected, donors
