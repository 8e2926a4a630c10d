"""The table on the card, as slabs: all rows of some columns.

Distances and sums both add over columns, so a table beyond the card's memory passes through a slab
at a time. Widths never depend on what is free, and so neither do the scores.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from nearhit._cuda import card, pairs, tiles
from nearhit._engine.gaps import Gaps
from nearhit._engine.metric import Metric
from nearhit._engine.own_diffs import OwnDiff
from nearhit._engine.terms import Term
from nearhit._kernels import tiles as host_tiles

_ON_LEVELS = {
    host_tiles.add_minima: "levels",
    host_tiles.add_ramps: "ramps",
    host_tiles.add_mismatches: "mismatches",
}
_UNUSED = np.zeros((1, 1), np.uint16)


def _cut(start: int, stop: int, column_bytes: int, multiple: int = 1) -> Iterator[slice]:
    width = max(1, card.SLAB_BYTES // (column_bytes * multiple)) * multiple
    return (slice(at, min(at + width, stop)) for at in range(start, stop, width))


class Cells:
    """Numbers or codes as they are stored, with each column's slope, dead zone and weight."""

    kind = "cells"

    def __init__(
        self, values: np.ndarray, constants: np.ndarray, features: np.ndarray, lowest: float
    ) -> None:
        self.features, self.lowest, self.is_searched = features, lowest, bool(constants[2].any())
        self._held = card.Held(lambda: (values, constants))

    def __call__(self) -> tuple[Any, ...]:
        return *self._held(), self.lowest

    def add_to(self, out: Any, sides: tuple[Any, Any], p: float) -> None:
        if self.is_searched:
            kernel = "floats" if p == 1 else "squares" if p == 2 else "powers"
            tiles.add(kernel, *self._held(), sides, self.lowest, float(p), 1.0, out)


def cell_slabs(metric: Metric, weights: np.ndarray) -> list[Cells]:
    table, ones = metric.table, np.ones(len(metric.table.nominal))
    slabs = []
    for values, features, slope, dead, lowest in (
        (table.numbers, table.numeric, metric.slope, metric.dead, -math.inf),
        (table.codes, table.nominal, ones, 0 * ones, 0.0),
    ):
        constants = np.array([slope, dead, weights[features]])
        for here in _cut(0, len(features), table.n_rows * values.itemsize):
            slabs.append(Cells(values[:, here], constants[:, here], features[here], lowest))
    return slabs


class Packed:
    """The screen's levels or bit planes, with rows in the layout's order."""

    def __init__(self, term: Term, words: slice) -> None:
        self.kernel = _ON_LEVELS.get(term.kernel, f"{term.depth} planes")
        self.factor = 1 if term.kernel in _ON_LEVELS else term.factor
        self._held = card.Held(_by_row, term, words)

    def add_to(self, out: Any, positions: tuple[Any, Any], weight: float = 1) -> None:
        tiles.add(self.kernel, *self._held(), positions, 0.0, 1.0, self.factor * weight, out)


def _by_row(term: Term, words: slice) -> tuple[np.ndarray, np.ndarray]:
    rows = np.ascontiguousarray(term.panels[:, words].transpose(0, 2, 1))
    rows = rows.reshape(-1, rows.shape[2])
    if term.kernel not in _ON_LEVELS:
        return rows, _UNUSED
    levels = rows.view(np.uint16)
    if not len(term.constants):
        return levels, np.zeros((1, levels.shape[1]), np.uint16)
    return levels, np.ascontiguousarray(term.constants[words].T).view(np.uint16)


def packed_slabs(term: Term) -> list[Packed]:
    n_words = term.panels.shape[1]
    cuts = _cut(0, n_words, term.panels.nbytes // n_words, term.depth)
    return [Packed(term, words) for words in cuts]


class GapSlab:
    """Some gappy columns of one kind, with a table by slot: of diffs, terms or levels."""

    kind = "gaps"

    def __init__(
        self, gaps: Gaps, columns: slice, table: np.ndarray, index: card.Held | None = None
    ) -> None:
        self.gaps, self.columns, self.features = gaps, columns, gaps.features[columns]
        self._stride = len(self.features) if columns.start < gaps.n_numeric else 0
        self._index = index or card.Held(_gap_index, gaps, columns)
        self._host_table = table
        self._table = card.Held(lambda: (_slots_of(gaps, columns, table),))

    def __call__(self) -> tuple[Any, ...]:
        return (*self._index(), self._stride), self._table()[0]

    def with_table(self, table: np.ndarray) -> "GapSlab":
        if table is self._host_table:
            return self
        return GapSlab(self.gaps, self.columns, table, self._index)

    def add_to(self, out: Any, sides: tuple[Any, Any]) -> None:
        card.for_each(pairs.add_gap_block, out.size, self(), sides, out)


def _slots_of(gaps: Gaps, columns: slice, table: np.ndarray) -> np.ndarray:
    n_rows, n_numeric = len(gaps.donors), gaps.n_numeric
    if columns.start < n_numeric:
        by_cell = table[:, : n_rows * n_numeric].reshape(len(table), n_rows, n_numeric)
        return by_cell[:, :, columns].reshape(len(table), -1)
    edges = np.append(gaps.offsets, table.shape[1])
    return table[:, edges[columns.start - n_numeric] : edges[columns.stop - n_numeric]]


def _gap_index(gaps: Gaps, columns: slice) -> tuple[np.ndarray, ...]:
    cells = gaps.cells[:, columns]
    offsets, codes = np.zeros(1, np.int64), np.zeros((1, 1), np.int8)
    if columns.start >= gaps.n_numeric:
        nominal = slice(columns.start - gaps.n_numeric, columns.stop - gaps.n_numeric)
        offsets, codes = gaps.offsets[nominal] - gaps.offsets[nominal.start], gaps.codes[:, nominal]
    is_gap = _slots_of(gaps, columns, gaps.is_gap[None])[0]
    starts, indices = cells.indptr.astype(np.int64), cells.indices.astype(np.int32)
    return starts, indices, gaps.donors.astype(np.int32), offsets.astype(np.int64), codes, is_gap


def steep_gaps(ramp: OwnDiff) -> Gaps | None:
    """The expected diffs of a steep ramp's column, which `Metric.gaps` leaves out."""
    if ramp.known.all() or len(ramp.values) < 2:
        return None
    halves = ramp.between_gaps[:, ramp.donors] / 2
    diffs, absent = np.where(ramp.known, ramp.from_gap[:, ramp.slots], halves), ~ramp.known
    cells, none = sparse.csr_array(absent[:, None]), np.zeros(0, np.intp)
    return Gaps(np.array([ramp.feature]), cells, ramp.donors, none, none, diffs, absent, none)


def gap_slabs(gaps: Gaps | None) -> list[GapSlab]:
    if gaps is None:
        return []
    n_rows, n_donors, n_numeric = len(gaps.donors), len(gaps.diffs), gaps.n_numeric
    most_slots = int(np.diff(gaps.offsets, append=len(gaps.is_gap)).max(initial=0))
    index_bytes = 8 * n_rows  # at most: a code and an index for each cell
    cuts = (
        *_cut(0, n_numeric, index_bytes + 8 * n_donors * n_rows),
        *_cut(n_numeric, len(gaps.features), index_bytes + 8 * n_donors * most_slots),
    )
    return [GapSlab(gaps, columns, gaps.diffs) for columns in cuts]
