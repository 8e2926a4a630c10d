"""Float64 distances and sums through the compiled kernels."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearhit._engine.blocks import Layout, Pairs
from nearhit._engine.metric import Metric
from nearhit._engine.terms import (
    Term,
    add_gaps,
    aligned_empty,
    plane_columns,
    plane_term,
    round_up,
    zero_panels,
)
from nearhit._kernels import gaps as gap_kernels
from nearhit._kernels import pairs as pair_kernels
from nearhit._kernels import shortlists, tiles
from nearhit._kernels.panels import pack_floats
from nearhit._kernels.tiles import FLOAT_LANES, LANES

_SLAB_COLUMNS = 192
_STRIPE_ROWS = 1024
_NO_FLOAT_START = np.zeros(0)


class _Slab(NamedTuple):
    """Some columns, scaled so that a term is clip(|x - y| - dead, 0, cap) ** p."""

    kernel: Any
    values: np.ndarray
    columns: np.ndarray
    low: np.ndarray
    factor: np.ndarray
    constants: np.ndarray
    is_nominal: bool

    def pack(self, rows: np.ndarray) -> np.ndarray:
        """Panels are made as they are needed, so that no float64 copy of the table exists."""
        panels = zero_panels(len(rows), len(self.columns), FLOAT_LANES, np.float64)
        pack_floats(self.values, rows, self.columns, self.low, self.factor, self.is_nominal, panels)
        return panels


class CompiledRoute:
    name = "compiled"
    diffs_per_block = 1e9

    def __init__(self, metric: Metric, layout: Layout) -> None:
        self.metric, self.layout, self.table = metric, layout, metric.table
        self.dead = metric.dead if metric.ramped.any() else None
        self.numeric_weights = metric.weights[self.table.numeric]
        self.nominal_weights = metric.weights[self.table.nominal]

    @staticmethod
    def sort(starts: np.ndarray, members: np.ndarray, distances: np.ndarray) -> None:
        shortlists.sort_lists(starts, members, distances)

    def distances(self, rows: np.ndarray) -> np.ndarray:
        metric, others = self.metric, self.layout.candidates
        shape = (round_up(len(rows), LANES), round_up(len(others), LANES) + 8)
        total = aligned_empty(shape, np.float64)
        if self._planes is None:
            total.fill(0)
        else:
            term, weight = self._planes
            counts = np.zeros(shape, np.int32)
            term.add(term.gather(self.layout.position[rows]), term.stripe(0, len(others)), counts)
            np.multiply(counts, weight, out=total)
        for slab in self._slabs:
            queries = slab.pack(rows)
            for start in range(0, len(others), _STRIPE_ROWS):
                panels = slab.pack(others[start : start + _STRIPE_ROWS])
                out = total[:, start : start + len(panels) * FLOAT_LANES]
                starts = (_NO_FLOAT_START, _NO_FLOAT_START)
                slab.kernel((0,), (queries, panels, slab.constants, out, 2**10, 1, *starts, False))
        if metric.gaps is not None:
            add_gaps(metric.gaps, metric.gap_terms, rows, others, total)
        return metric.root(total[: len(rows), : len(others)])

    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Manhattan distances of chosen pairs."""
        metric, table, total = self.metric, self.table, np.zeros(len(first))
        if len(table.numeric):
            pair_kernels.add_numeric_distances(
                table.numbers, metric.slope, self.dead, self.numeric_weights, first, second, total
            )
        if len(table.nominal):
            pair_kernels.add_nominal_distances(
                table.codes, self.nominal_weights, first, second, total
            )
        if (gaps := metric.gaps) is not None:
            gap_kernels.add_gap_distances(gaps.index, metric.gap_terms, first, second, total)
            gap_kernels.add_gap_distances(gaps.index, metric.gap_terms, second, first, total)
        return total

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        metric, table = self.metric, self.table
        sums = np.empty((n_slots, table.n_features))
        if len(table.numeric):
            part = np.zeros((n_slots, len(table.numeric)))
            pair_kernels.add_numeric_sums(table.numbers, metric.slope, self.dead, (*pairs,), part)
            sums[:, table.numeric] = part * metric.slope if self.dead is None else part
        if len(table.nominal):
            part = np.zeros((n_slots, len(table.nominal)))
            pair_kernels.add_nominal_sums(table.codes, (*pairs,), part)
            sums[:, table.nominal] = part
        if (gaps := metric.gaps) is not None:
            part = np.zeros((n_slots, len(gaps.features)))
            for side in (pairs, pairs._replace(first=pairs.second, second=pairs.first)):
                gap_kernels.add_gap_sums(gaps.index, gaps.diffs, (*side,), part)
            sums[:, gaps.features] += part
        return sums

    @cached_property
    def _planes(self) -> tuple[Term, float] | None:
        columns, weight = plane_columns(self.table, self.metric.weights)
        return (plane_term(self.table, columns, self.layout.order), weight) if weight else None

    @cached_property
    def _slabs(self) -> list[_Slab]:
        metric, table = self.metric, self.table
        clipped = tiles.add_clipped if metric.p == 1 else tiles.add_clipped_squares
        slabs = []

        numeric = np.flatnonzero((self.numeric_weights > 0) & (metric.slope > 0))
        is_plain = metric.p == 1 and self.dead is None and not table.missing[table.numeric].any()
        for start in range(0, len(numeric), _SLAB_COLUMNS):
            columns = numeric[start : start + _SLAB_COLUMNS]
            caps = self.numeric_weights[columns] ** (1 / metric.p)
            constants = np.column_stack([metric.dead[columns] * caps, caps])
            kernel, factor = (
                tiles.add_absolutes if is_plain else clipped,
                metric.slope[columns] * caps,
            )
            slabs.append(
                _Slab(kernel, table.numbers, columns, table.low[columns], factor, constants, False)
            )

        in_planes = plane_columns(table, metric.weights)[0]
        coded = np.setdiff1d(np.flatnonzero(self.nominal_weights > 0), in_planes)
        for start in range(0, len(coded), _SLAB_COLUMNS):
            # Codes spaced wider than the cap differ by exactly the cap.
            columns = coded[start : start + _SLAB_COLUMNS]
            caps = self.nominal_weights[columns] ** (1 / metric.p)
            constants = np.column_stack([0 * caps, caps])
            slabs.append(_Slab(clipped, table.codes, columns, 0 * caps, 2 * caps, constants, True))
        return slabs
