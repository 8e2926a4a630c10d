"""A missing cell is a random draw from its column's known values, and its diff is the expected one.

These are tabulated once, so that the backends only look them up.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearhit._data import scratch
from nearhit._data.table import Table
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import Option

_CELLS_AT_ONCE = 2**15
_WORTH_A_KERNEL = 2**28  # pairs of rows × columns, which a compiled backend takes anyway


@dataclass(frozen=True)
class MissingDiffs:
    """If row i lacks incomplete column g, its diff to row j is `diffs[donors[i], slots(g, j)]`.

    The numeric incomplete columns come first, with a slot for each cell, row by row. A nominal one
    has a slot for each code, and one for each donor's missing value.

    features      the feature of each incomplete column
    cells         sparse, rows × incomplete columns: where the missing values are
    donors        for each row, the set of rows that it draws from
    offsets, codes
                  each nominal column's first slot, and each of its cells' slot from there
    is_missing    the slots of missing values; two of them each add half of their diff
    from_lowest   each slot's diff to what the screen puts in a missing value's place
    """

    features: np.ndarray
    cells: sparse.csr_array
    donors: np.ndarray
    offsets: np.ndarray
    codes: np.ndarray
    diffs: np.ndarray
    is_missing: np.ndarray
    from_lowest: np.ndarray

    @property
    def n_numeric(self) -> int:
        return len(self.features) - len(self.offsets)

    @property
    def index(self) -> tuple[np.ndarray | int, ...]:
        cells = self.cells
        return cells.indptr, cells.indices, self.donors, self.n_numeric, self.offsets, self.codes

    def slots(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        slots = rows * self.n_numeric + columns
        if len(self.offsets):
            nominal = np.maximum(columns - self.n_numeric, 0)
            coded = self.offsets[nominal] + self.codes[rows, nominal]
            slots = np.where(columns < self.n_numeric, slots, coded)
        return slots

    def by_slot(self, by_feature: np.ndarray) -> np.ndarray:
        values, count = by_feature[self.features], self.n_numeric
        if (values == values[0]).all():
            return values[:1]
        sizes = np.diff(self.offsets, append=len(self.is_missing))
        by_slot, n_cells = (
            scratch.empty(self.is_missing.shape, values.dtype),
            len(self.donors) * count,
        )
        by_slot[:n_cells].reshape(len(self.donors), count)[:] = values[:count]
        by_slot[n_cells:] = values[count:].repeat(sizes)
        return by_slot

    def weighted(self, weights: np.ndarray, p: float) -> np.ndarray:
        """The table as terms of the distance."""
        if p == 1 and (weights == 1).all():
            return self.diffs
        terms = scratch.empty(self.diffs.shape, np.float64)
        terms[:] = self.diffs
        if p != 1:
            np.multiply(terms, 2, out=terms, where=self.is_missing)
            terms **= p
            np.multiply(terms, 0.5, out=terms, where=self.is_missing)
        terms *= self.by_slot(weights)
        return terms

    def quantised(self, has_stand_in: np.ndarray, units: np.ndarray) -> np.ndarray:
        """The table less the stand-ins' diffs, in whole units. Both arguments are by feature."""
        quantised = scratch.empty(self.diffs.shape, np.int32)
        stand_in, units = (
            np.broadcast_to(self.by_slot(each), self.is_missing.shape)
            for each in (has_stand_in, units)
        )
        for start in range(0, len(units), _CELLS_AT_ONCE):
            here = slice(start, start + _CELLS_AT_ONCE)
            exact = self.diffs[:, here] - self.from_lowest[here] * stand_in[here]
            quantised[:, here] = np.rint(exact * units[here])
        return quantised


def find_donors(labels: np.ndarray, has_missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's donor, and for each donor which rows it draws from; last, the whole column."""
    wanted = np.unique(labels[has_missing])
    donors = np.minimum(np.searchsorted(wanted, labels), len(wanted) - 1)
    members = np.where(wanted[:, None] < 0, labels >= 0, labels == wanted[:, None])
    return donors, np.vstack([members, labels >= 0])


def _or_pooled(counts: np.ndarray) -> np.ndarray:
    """A class with no known value draws from the whole column, which is the last of `counts`."""
    is_empty = ~counts[:-1].any(axis=-1, keepdims=True)
    return np.where(is_empty, counts[-1], counts[:-1]) if is_empty.any() else counts[:-1]


def draw_chances(counts: np.ndarray) -> np.ndarray:
    counts = _or_pooled(counts)
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


def tabulate_missing(
    table: Table,
    incomplete: np.ndarray,
    labels: np.ndarray,
    slope: np.ndarray,
    dead: np.ndarray,
    ramped: np.ndarray,
) -> MissingDiffs:
    numeric, nominal = (
        np.flatnonzero(incomplete[table.numeric]),
        np.flatnonzero(incomplete[table.nominal]),
    )
    codes = scratch.take(table.codes, nominal, axis=1)
    absent = scratch.empty((table.n_rows, len(numeric) + len(nominal)), bool)
    height = max(1, 32 * _CELLS_AT_ONCE // table.n_features)
    for top in range(0, table.n_rows, height):
        here = slice(top, top + height)
        absent[here, : len(numeric)] = np.isnan(_columns(table.numbers[here], numeric))
    np.less(codes, 0, out=absent[:, len(numeric) :])
    flat = np.flatnonzero(absent)  # SciPy would find both indices, which takes far longer
    starts = np.searchsorted(flat, np.arange(table.n_rows + 1) * absent.shape[1])
    index = np.int32 if max(len(flat), *absent.shape) < 2**31 else np.int64
    places = (flat % absent.shape[1]).astype(index), starts.astype(index)
    cells = sparse.csr_array((np.ones(len(flat), bool), *places), absent.shape)
    donors, members = find_donors(labels, np.diff(cells.indptr) > 0)
    n_donors, n_cells = len(members) - 1, table.n_rows * len(numeric)
    sizes = table.n_codes[nominal] + n_donors
    offsets = n_cells + np.cumsum(sizes) - sizes
    n_slots = int(n_cells + sizes.sum())
    require_memory(
        0 if table.storage.is_mapped else (12 * n_donors + 9) * n_slots,
        f"Expecting missing values for {n_donors} class(es) in {int(incomplete.sum()):,} columns",
        "Give ",
        Option("missing", "pooled"),
        ", fewer rows or columns, or a memory-mapped array.",
    )
    diffs = scratch.empty((n_donors, n_slots), np.float64)
    is_missing, from_lowest = scratch.empty((n_slots,), bool), scratch.empty((n_slots,), np.float64)
    is_missing[n_cells:], from_lowest[n_cells:] = False, 0
    step = max(1, _CELLS_AT_ONCE // table.n_rows)

    shape, is_large = (table.n_rows, len(numeric)), table.n_rows * n_cells > _WORTH_A_KERNEL
    is_missing[:n_cells].reshape(shape)[:] = absent[:, : len(numeric)]
    for start in range(0, len(numeric), max(step, 8)):
        here = slice(start, start + max(step, 8))
        columns = numeric[here]
        scaled = _columns(table.numbers, columns).T.astype(np.float64, order="C")
        scaled -= table.low[columns, None]
        scaled *= slope[columns, None]
        ramps = dead[columns, None] if ramped[columns].any() else None
        expected = _numeric(scaled, ramps, members, donors, is_large)
        for donor in range(n_donors):
            diffs[donor, :n_cells].reshape(shape)[:, here] = expected[donor].T
    height = max(1, _CELLS_AT_ONCE // max(len(numeric), 1))
    scaling = table.low[numeric], slope[numeric], dead[numeric]
    for top in range(0, table.n_rows if len(numeric) else 0, height):
        here = slice(top, top + height)
        lowest = (_columns(table.numbers[here], numeric) - scaling[0]) * scaling[1] - scaling[2]
        np.minimum(np.fmax(lowest, 0), 1, out=from_lowest[:n_cells].reshape(shape)[here])

    for n_values in np.unique(table.n_codes[nominal]):
        alike = np.flatnonzero(table.n_codes[nominal] == n_values)
        for start in range(0, len(alike), step):
            columns = alike[start : start + step]
            slots = offsets[columns, None] + np.arange(n_values + n_donors)
            diffs[:, slots] = _nominal(codes[:, columns].T, n_values, members)
            from_lowest[slots[:, :n_values]], is_missing[slots[:, n_values:]] = 1, True
    codes = scratch.row_major(codes, np.int8 if sizes.max(initial=0) <= 127 else np.int32)
    rows, columns = np.nonzero(absent[:, len(numeric) :])
    codes[rows, columns] = table.n_codes[nominal[columns]] + donors[rows]

    features = np.concatenate([table.numeric[numeric], table.nominal[nominal]])
    return MissingDiffs(features, cells, donors, offsets, codes, diffs, is_missing, from_lowest)


def _columns(numbers: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """A view where they are adjacent."""
    if len(ascending) and ascending[-1] - ascending[0] == len(ascending) - 1:
        return numbers[:, ascending[0] : ascending[-1] + 1]
    return numbers.take(ascending, axis=1)


def _between_missing(expected: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Half the diff of two missing values, by donor, column and the other's donor."""
    return np.einsum("agv,bgv->agb", expected, chances) / 2


def _nominal(codes: np.ndarray, n_values: int, members: np.ndarray) -> np.ndarray:
    """Diffs by donor, column and slot."""
    width = n_values + 1
    keys = codes + (np.arange(len(codes))[:, None] * width + 1)
    counts = [np.bincount(keys[:, rows].ravel(), minlength=len(codes) * width) for rows in members]
    chances = draw_chances(np.reshape(counts, (len(members), len(codes), width))[:, :, 1:])
    return np.concatenate([1 - chances, _between_missing(1 - chances, chances)], axis=2)


def _numeric(
    scaled: np.ndarray,
    dead: np.ndarray | None,
    members: np.ndarray,
    donors: np.ndarray,
    is_large: bool,
) -> np.ndarray:
    """Diffs by donor, column and row. In sorted order, running sums give them all at once."""
    top, known = np.fmax.reduce(scaled, axis=1, keepdims=True), scaled == scaled
    scaled = np.fmin(scaled, top)
    order, flat, values = _sort(scaled, top)
    counts = known.take(flat)[None]
    if len(members) > 2 or not members.all():
        counts = _or_pooled(members.take(order, axis=1) & counts)
    chances = counts.astype(np.float64)
    mass = np.cumsum(counts, axis=2, dtype=np.int32)
    share = 1 / np.maximum(mass[:, :, -1:], 1)
    moment = np.cumsum(chances * values, axis=2)
    below = (values * mass - moment) * share  # E max(value - draw, 0)
    if dead is not None:
        expected = _under_ramps(values, below, dead, top, mass * share if is_large else None)
    else:
        expected = 2 * below - values + moment[:, :, -1:] * share
    expected[expected < 1e-14 * np.maximum(top, 1)] = 0  # what cancelling leaves of a true 0
    by_row = np.empty(expected.shape)
    for donor, table in zip(by_row, expected, strict=True):
        donor.ravel()[flat] = table
    columns, rows = np.divmod(np.flatnonzero(~known), known.shape[1])
    by_row[:, columns, rows] = _between_missing(expected, chances * share)[:, columns, donors[rows]]
    return by_row


def _sort(scaled: np.ndarray, top: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's order, the same as flat indices, and its values, which are from 0 to `top`."""
    bits, heads = scaled.shape[1].bit_length(), np.arange(len(scaled))[:, None] * scaled.shape[1]
    # Sorting keys that end in their row is far quicker than argsort, and most often exact.
    order = (scaled * (2.0 ** (62 - bits) / np.maximum(top, 1e-200))).astype(np.int64)
    order <<= bits
    order |= np.arange(scaled.shape[1])
    order.sort(axis=1)
    order &= (1 << bits) - 1
    values = scaled.take(flat := order + heads)
    if (values[:, 1:] < values[:, :-1]).any():
        order = np.argsort(scaled, axis=1)
        values = scaled.take(flat := order + heads)
    return order, flat, values


def _under_ramps(
    values: np.ndarray,
    below: np.ndarray,
    dead: np.ndarray,
    top: np.ndarray,
    slopes: np.ndarray | None,
) -> np.ndarray:
    """A ramp is a sum of four hinges, and `below` is linear between the sorted values.

    With its `slopes` there, a kernel takes the place of NumPy.
    """
    near, far = np.minimum(dead, top), np.minimum(dead + 1, top)
    shifts = np.stack([-near, near, -far, far], axis=1)
    expected = np.broadcast_to(far - near, below.shape).copy()
    if slopes is not None:
        from nearhit._relief.kernels.missing import add_hinges

        for own, rises, out in zip(below, slopes, expected, strict=True):
            add_hinges(values, own, rises, shifts[:, :, 0], out)
        return expected
    knots = np.hstack([values, 2 * top + 1])
    heights = np.concatenate([below, below[:, :, -1:] + top + 1], axis=2)
    for donor, column in np.ndindex(below.shape[:2]):
        points = values[column] + shifts[column]
        hinges = np.interp(points, knots[column], heights[donor, column], left=0)
        expected[donor, column] += [1.0, 1.0, -1.0, -1.0] @ hinges
    return expected
