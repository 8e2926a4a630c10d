"""Float64 distances and sums on the card."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearhit._cuda import card, tiles
from nearhit._cuda import pairs as pair_kernels
from nearhit._cuda.slabs import (
    Cells,
    GapSlab,
    Packed,
    cell_slabs,
    gap_slabs,
    packed_slabs,
    steep_gaps,
)
from nearhit._engine.blocks import Layout, Pairs
from nearhit._engine.compiled_route import CompiledRoute
from nearhit._engine.metric import Metric, is_steep_ramp
from nearhit._engine.screen import Screen, can_screen
from nearhit._engine.terms import plane_columns, plane_term
from nearhit._engine.workers import Workers

_CELLS_TO_HOST = 2**22
_SUMS_PER_BLOCK = 2**22
_MOST_QUERIES = 2**16  # far within the 65,535 tiles that a grid may be high
_TASKS_PER_SUM = 2**20
_SHORTEST_SEGMENT = 16
_LANES_PER_PAIR = 32


class Plan(NamedTuple):
    """Runs of pairs, sorted by slot and laid end to end, then cut into segments of one slot.

    cuts, first_runs   where each segment begins, and in which run
    ends, shifts       where each run ends, and how far from there its rows lie in `second`
    """

    cuts: np.ndarray
    first_runs: np.ndarray
    ends: np.ndarray
    shifts: np.ndarray
    first: np.ndarray
    weights: np.ndarray
    second: np.ndarray


def _plan(pairs: Pairs, n_features: int) -> tuple[Plan, np.ndarray, np.ndarray] | None:
    """A plan, the slots that get anything, and the edges of their segments."""
    sizes = np.ones(len(pairs.first), np.int64) if pairs.sizes is None else pairs.sizes
    runs = np.flatnonzero((pairs.weights != 0) & (sizes > 0))
    if not len(runs):
        return None
    runs = runs[np.argsort(pairs.slots[runs], kind="stable")]
    ends, slots = np.cumsum(sizes[runs], dtype=np.int64), pairs.slots[runs]
    lasts, count = np.flatnonzero(np.diff(slots, append=-1)), int(ends[-1])
    length = max(_SHORTEST_SEGMENT, math.isqrt(count) // 4, count * n_features // _TASKS_PER_SUM)
    cuts = np.union1d(np.arange(0, count, length), ends[lasts])
    plan = Plan(
        cuts,
        np.searchsorted(ends, cuts[:-1], side="right"),
        ends,
        np.cumsum(sizes, dtype=np.int64)[runs] - ends,
        pairs.first[runs].astype(np.int32),
        pairs.weights[runs].astype(np.float64),
        pairs.second.astype(np.int32),
    )
    return plan, slots[lasts], np.searchsorted(cuts, np.append(0, ends[lasts]))


def _refuse_functions(metric: Metric) -> None:
    """Steep ramps are the engine's own functions, and exact here since cells stay unscaled."""
    table = metric.table
    for feature, function in metric.functions.items():
        if not is_steep_ramp(function):
            raise ValueError(
                f"device='cuda' can't run your own diff, which {table.label(feature)} has. "
                "Leave out diff, or give device='cpu'."
            )


def zeros(shape: tuple[int, int], dtype: Any = np.float64) -> Any:
    out = card.empty(shape, dtype)
    card.for_each(tiles.clear, out.size, out)
    return out


class CudaRoute:
    diffs_per_block: float = 2**40
    sort = staticmethod(CompiledRoute.sort)

    def __init__(self, metric: Metric, layout: Layout) -> None:
        _refuse_functions(metric)
        metric = metric.on(metric.table.plain("device='cuda'"))
        self.name, self.metric, self.layout = card.name(), metric, layout
        self._plane_columns, self._plane_weight = plane_columns(metric.table, metric.weights)
        outside_planes = metric.weights.copy()
        outside_planes[metric.table.nominal[self._plane_columns]] = 0
        self.gaps = gap_slabs(metric.gaps)
        self._cells = cell_slabs(metric, outside_planes)
        self._steep = [slab for own in metric.own_diffs for slab in gap_slabs(steep_gaps(own))]
        self._slabs: list[Cells | GapSlab] = [*self._cells, *self.gaps, *self._steep]
        self._others = card.upload(layout.candidates, np.int32)
        self._positions = card.upload(np.arange(len(layout.candidates)), np.int32)

    def block_size(self, by_row: bool, most_rows: int | None = None) -> int:
        """Query rows to a block. Chosen rows may be summed `by_row`, which takes host memory."""
        n_rows, n_features = len(self.layout.candidates), self.metric.table.n_features
        size = min(int(self.diffs_per_block) // (n_rows * n_features), _MOST_QUERIES)
        size = max(min(size, _SUMS_PER_BLOCK // n_features) if by_row else size, tiles.TILE)
        size = min(size, _CELLS_TO_HOST // n_rows if most_rows is None else most_rows)
        return size - size % tiles.TILE or max(size, 1)

    def sides(self, rows: np.ndarray) -> tuple[Any, Any]:
        return card.upload(rows, np.int32), self._others

    def positions(self, rows: np.ndarray) -> tuple[Any, Any]:
        return card.upload(self.layout.position[rows], np.int32), self._positions

    def distances(self, rows: np.ndarray) -> np.ndarray:
        with card.TURN:
            return self.distances_on_card(rows).copy_to_host()

    def distances_on_card(self, rows: np.ndarray) -> Any:
        out, sides = zeros((len(rows), len(self.layout.candidates))), self.sides(rows)
        for cells in self._cells:
            cells.add_to(out, sides, self.metric.p)
        for planes in self._planes:
            planes.add_to(out, self.positions(rows), self._plane_weight)
        for gaps in self._gap_terms:
            gaps.add_to(out, sides)
        if self.metric.p != 1:
            card.for_each(tiles.raise_to, out.size, out, 1 / self.metric.p)
        return out

    def screen(self, k: int, workers: Workers) -> Screen | None:
        return (
            Screen(self.metric, self.layout, k, workers, with_tails=False)
            if can_screen(self.metric)
            else None
        )

    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Manhattan distances of chosen pairs."""
        n_lanes = min(_LANES_PER_PAIR, self.metric.table.n_features)
        with card.TURN:
            parts = zeros((len(first) * n_lanes, 1))
            rows = card.upload(first, np.int32), card.upload(second, np.int32)
            for slab, weights in zip(self._slabs, self._weights, strict=True):
                kernel = pair_kernels.KERNELS[f"distances of {slab.kind}"]
                card.for_each(kernel, parts.size, slab(), weights, *rows, parts)
            return _add_up(parts, card.upload(np.arange(len(first) + 1) * n_lanes))[:, 0]

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        sums = np.zeros((n_slots, self.metric.table.n_features))
        if (planned := _plan(pairs, sums.shape[1])) is None:
            return sums
        plan, slots, edges = planned
        with card.TURN:
            arrays, starts = tuple(map(card.upload, plan)), card.upload(edges)
            for slab in self._slabs:
                parts = card.empty((len(plan.first_runs), len(slab.features)))
                kernel = pair_kernels.KERNELS[f"sums of {slab.kind}"]
                card.for_each(kernel, parts.size, slab(), arrays, parts)
                sums[np.ix_(slots, slab.features)] += _add_up(parts, starts)
        return sums

    @cached_property
    def _weights(self) -> list[Any]:
        return [card.upload(self.metric.weights[s.features], np.float64) for s in self._slabs]

    @cached_property
    def _gap_terms(self) -> list[GapSlab]:
        metric = self.metric
        steep = [s.with_table(s.gaps.weighted(metric.weights, metric.p)) for s in self._steep]
        return [slab.with_table(metric.gap_terms) for slab in self.gaps] + steep

    @cached_property
    def _planes(self) -> list[Packed]:
        if not self._plane_weight:
            return []
        return packed_slabs(plane_term(self.metric.table, self._plane_columns, self.layout.order))


def _add_up(parts: Any, starts: Any) -> np.ndarray:
    out = card.empty((len(starts) - 1, parts.shape[1]))
    card.for_each(pair_kernels.add_up, out.size, parts, starts, out)
    return out.copy_to_host()
