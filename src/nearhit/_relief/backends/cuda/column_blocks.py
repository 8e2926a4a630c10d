"""The table on the device, as blocks: all rows of some columns.

Distances and sums both add over columns, so a table beyond the device's memory passes through a
block at a time. Widths never depend on what is free, and so neither do the scores.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from nearhit._relief.backends.cuda import device, pairs, tiles
from nearhit._relief.backends.cuda.device import DeviceArray
from nearhit._relief.backends.screens.terms import ScreenTerm
from nearhit._relief.core.custom_diffs import CustomDiff
from nearhit._relief.core.metric import Metric
from nearhit._relief.core.missing import MissingDiffs
from nearhit._relief.kernels import tiles as host_tiles

_ON_QUANTISED = {
    host_tiles.add_minima: "quantised",
    host_tiles.add_ramps: "ramps",
    host_tiles.add_mismatches: "mismatches",
}
_UNUSED = np.zeros((1, 1), np.uint16)


def _cut(start: int, stop: int, column_bytes: int, multiple: int = 1) -> Iterator[slice]:
    width = max(1, device.BLOCK_BYTES // (column_bytes * multiple)) * multiple
    return (slice(at, min(at + width, stop)) for at in range(start, stop, width))


class Cells:
    """Numbers or codes as they are stored, with each column's slope, dead zone and weight."""

    kind = "cells"

    def __init__(
        self, values: np.ndarray, constants: np.ndarray, features: np.ndarray, lowest: float
    ) -> None:
        self.features, self.lowest, self.is_searched = features, lowest, bool(constants[2].any())
        self._held = device.Held(lambda: (values, constants))

    def __call__(self) -> tuple:
        return *self._held(), self.lowest

    def add_to(self, out: DeviceArray, sides: tuple[DeviceArray, DeviceArray], p: float) -> None:
        if self.is_searched:
            kernel = "floats" if p == 1 else "squares" if p == 2 else "powers"
            tiles.add(kernel, *self._held(), sides, self.lowest, float(p), 1.0, out)


def cell_blocks(metric: Metric, weights: np.ndarray) -> list[Cells]:
    table, ones = metric.table, np.ones(len(metric.table.nominal))
    column_blocks = []
    for values, features, slope, dead, lowest in (
        (table.numbers, table.numeric, metric.slope, metric.dead, -math.inf),
        (table.codes, table.nominal, ones, 0 * ones, 0.0),
    ):
        constants = np.array([slope, dead, weights[features]])
        for here in _cut(0, len(features), table.n_rows * values.itemsize):
            column_blocks.append(Cells(values[:, here], constants[:, here], features[here], lowest))
    return column_blocks


class DeviceTerm:
    """The screen's quantised values or bit planes, with rows in the layout's order."""

    def __init__(self, term: ScreenTerm, words: slice) -> None:
        self.kernel = _ON_QUANTISED.get(term.kernel, f"{term.depth} planes")
        self.factor = 1 if term.kernel in _ON_QUANTISED else term.factor
        self._held = device.Held(_by_row, term, words)

    def add_to(
        self, out: DeviceArray, positions: tuple[DeviceArray, DeviceArray], weight: float = 1
    ) -> None:
        tiles.add(self.kernel, *self._held(), positions, 0.0, 1.0, self.factor * weight, out)


def _by_row(term: ScreenTerm, words: slice) -> tuple[np.ndarray, np.ndarray]:
    rows = np.ascontiguousarray(term.panels[:, words].transpose(0, 2, 1))
    rows = rows.reshape(-1, rows.shape[2])
    if term.kernel not in _ON_QUANTISED:
        return rows, _UNUSED
    quantised = rows.view(np.uint16)
    if not len(term.constants):  # these values are signed
        return quantised + np.uint16(2**15), np.zeros((1, quantised.shape[1]), np.uint16)
    return quantised, np.ascontiguousarray(term.constants[words].T).view(np.uint16)


def packed_blocks(term: ScreenTerm) -> list[DeviceTerm]:
    n_words = term.panels.shape[1]
    cuts = _cut(0, n_words, term.panels.nbytes // n_words, term.depth)
    return [DeviceTerm(term, words) for words in cuts]


class MissingBlock:
    """Some incomplete columns of one kind, with a table by slot of diffs or of terms."""

    kind = "missing"

    def __init__(
        self,
        missing_diffs: MissingDiffs,
        columns: slice,
        table: np.ndarray,
        index: device.Held | None = None,
    ) -> None:
        self.missing_diffs, self.columns, self.features = (
            missing_diffs,
            columns,
            missing_diffs.features[columns],
        )
        self._stride = len(self.features) if columns.start < missing_diffs.n_numeric else 0
        self._index = index or device.Held(_missing_index, missing_diffs, columns)
        self._host_table = table
        self._table = device.Held(lambda: (_slots_of(missing_diffs, columns, table),))

    def __call__(self) -> tuple:
        return (*self._index(), self._stride), self._table()[0]

    def with_table(self, table: np.ndarray) -> "MissingBlock":
        if table is self._host_table:
            return self
        return MissingBlock(self.missing_diffs, self.columns, table, self._index)

    def add_to(self, out: DeviceArray, sides: tuple[DeviceArray, DeviceArray]) -> None:
        device.for_each(pairs.add_missing_block, out.size, self(), sides, out)


def _slots_of(missing_diffs: MissingDiffs, columns: slice, table: np.ndarray) -> np.ndarray:
    n_rows, n_numeric = len(missing_diffs.donors), missing_diffs.n_numeric
    if columns.start < n_numeric:
        by_cell = table[:, : n_rows * n_numeric].reshape(len(table), n_rows, n_numeric)
        return by_cell[:, :, columns].reshape(len(table), -1)
    edges = np.append(missing_diffs.offsets, table.shape[1])
    return table[:, edges[columns.start - n_numeric] : edges[columns.stop - n_numeric]]


def _missing_index(missing_diffs: MissingDiffs, columns: slice) -> tuple[np.ndarray, ...]:
    cells = missing_diffs.cells[:, columns]
    offsets, codes = np.zeros(1, np.int64), np.zeros((1, 1), np.int8)
    if columns.start >= missing_diffs.n_numeric:
        nominal = slice(
            columns.start - missing_diffs.n_numeric, columns.stop - missing_diffs.n_numeric
        )
        offsets, codes = (
            missing_diffs.offsets[nominal] - missing_diffs.offsets[nominal.start],
            missing_diffs.codes[:, nominal],
        )
    is_missing = _slots_of(missing_diffs, columns, missing_diffs.is_missing[None])[0]
    starts, indices = cells.indptr.astype(np.int64), cells.indices.astype(np.int32)
    return (
        starts,
        indices,
        missing_diffs.donors.astype(np.int32),
        offsets.astype(np.int64),
        codes,
        is_missing,
    )


def steep_missing(ramp: CustomDiff) -> MissingDiffs | None:
    """The expected diffs of a steep ramp's column, which `Metric.missing_diffs` leaves out."""
    if ramp.known.all() or len(ramp.values) < 2:
        return None
    halves = ramp.between_missing[:, ramp.donors] / 2
    diffs, absent = np.where(ramp.known, ramp.from_missing[:, ramp.slots], halves), ~ramp.known
    cells, none = sparse.csr_array(absent[:, None]), np.zeros(0, np.intp)
    return MissingDiffs(
        np.array([ramp.feature]), cells, ramp.donors, none, none, diffs, absent, none
    )


def missing_blocks(missing_diffs: MissingDiffs | None) -> list[MissingBlock]:
    if missing_diffs is None:
        return []
    n_rows, n_donors, n_numeric = (
        len(missing_diffs.donors),
        len(missing_diffs.diffs),
        missing_diffs.n_numeric,
    )
    most_slots = int(
        np.diff(missing_diffs.offsets, append=len(missing_diffs.is_missing)).max(initial=0)
    )
    index_bytes = 8 * n_rows  # at most: a code and an index for each cell
    cuts = (
        *_cut(0, n_numeric, index_bytes + 8 * n_donors * n_rows),
        *_cut(n_numeric, len(missing_diffs.features), index_bytes + 8 * n_donors * most_slots),
    )
    return [MissingBlock(missing_diffs, columns, missing_diffs.diffs) for columns in cuts]
