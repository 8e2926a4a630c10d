"""Integer estimates of every Manhattan distance, with a bound on their error.

A distance D is estimated as d ≈ unit · D, and |d - unit · D| ≤ `error` for every pair:

- A number z, scaled so that its term is clip(|z - z'| - dead, 0, cap), becomes the level
  q = round(z). Then ||q - q'| - |z - z'|| ≤ |q - z| + |q' - z'|, and clipping can't increase that.
  So these columns add at most twice the largest sum of one row's rounding errors.
- An extreme number is split in two parts (see `tails.py`), and each is rounded so.
- Rounding `dead` and `cap` moves a ramp by at most the larger of their two rounding errors.
- A mismatch of nominal codes adds a rounded weight, and errs by that rounding.
- A missing number stands at level 0, and a missing code is one more code. Each gap then adds
  the rounded difference between its expected diff and that stand-in's: at most ½ more.

Two estimates that differ by more than `slack`, which is twice the error plus the reach of a chain
of ties, are therefore in their true order and not tied.
"""

import math
from collections.abc import Callable

import numpy as np

from nearhit._engine.blocks import Layout, tie_reach
from nearhit._engine.metric import Metric
from nearhit._engine.tails import Tails, Windows, find_windows
from nearhit._engine.terms import (
    NO_START,
    Term,
    add_gaps,
    aligned_empty,
    plane_columns,
    plane_term,
    round_up,
    zero_panels,
)
from nearhit._kernels import tiles
from nearhit._kernels.panels import pack_levels
from nearhit._kernels.shortlists import WIDTH
from nearhit._kernels.tiles import LANES

_LARGEST_SUM = 2**16 - 1
_LARGEST_RAMP_LEVEL = 2**15 - 1
_LARGEST_DISTANCE = 2**29  # twice this, and the slack, still fit an int32
_LONGEST_RUN = 32
_SQUEEZED = 0.015  # a spread, which for Gaussian columns is about 0.07


def can_screen(metric: Metric) -> bool:
    return (
        metric.p == 1
        and not metric.functions
        and metric.table.n_codes.max(initial=0) < _LARGEST_SUM
    )


class Screen:
    def __init__(self, metric: Metric, layout: Layout, k: int, with_tails: bool = True) -> None:
        self.metric, self.layout, table = metric, layout, metric.table
        self.terms: list[Term] = []
        self.tails: Tails | None = None
        self.error = 0.0
        self.totals = np.zeros(round_up(table.n_rows, LANES), np.int32)

        weights = metric.weights[table.numeric]
        used = (weights > 0) & (metric.slope > 0)
        plain, ramped = np.flatnonzero(used & ~metric.ramped), np.flatnonzero(used & metric.ramped)
        planes, plane_weight = plane_columns(table, metric.weights)
        coded = np.setdiff1d(np.flatnonzero(metric.weights[table.nominal] > 0), planes)
        widest, windows = float(metric.weights.max()) or 1.0, None
        spread = self._spread(plain) if len(plain) else 0.0
        if with_tails and len(plain) and spread < _SQUEEZED * widest:
            windows = find_windows(metric, plain)
        if windows is not None:
            others = np.append(weights[ramped], metric.weights[table.nominal[coded]])
            widest = max(windows.width, others.max(initial=0))
        run = self._choose_run(len(plain), len(plain) + len(ramped), spread / widest, k)
        self.unit = self._choose_unit(ramped, widest, run)

        if len(plain):
            self._add_plain(plain, windows)
        if len(ramped):
            self._add_ramped(ramped)
        if len(coded):
            self._add_coded(coded)
        if len(planes):
            factor = round(self.unit * plane_weight)
            self.error += len(planes) * abs(factor - self.unit * plane_weight)
            self.terms.append(plane_term(table, planes, layout.order, factor))
        if metric.gaps is not None:
            self._add_gaps(table.nominal[planes])

        # Float64 rounding in the scaled numbers is far within the reach of a chain of ties.
        reach = float(tie_reach(metric.weights.sum(), table.n_rows)) * self.unit
        self.slack = int(min(2 * self.error + reach, _LARGEST_DISTANCE))
        self.is_exact = self.error < 1e-13 * self.unit

    def _choose_unit(self, ramped: np.ndarray, widest: float, run: int) -> float:
        """`widest` is the largest term that a 16-bit sum must take."""
        metric, table = self.metric, self.metric.table
        heaviest = float(metric.weights.max())
        if heaviest == 0:
            return 1.0
        levels = min(
            _LARGEST_SUM / run * heaviest / widest,
            _LARGEST_DISTANCE / (metric.weights / heaviest).sum(),
        )
        if len(ramped):
            extent = (metric.slope * table.span * metric.weights[table.numeric])[ramped].max()
            levels = min(levels, _LARGEST_RAMP_LEVEL * heaviest / extent)
        # Columns of 2, 3, 4, 5 or 7 evenly spaced values then fall exactly on levels.
        return (levels // 12 * 12 if levels >= 120 else levels) / heaviest

    def _spread(self, plain: np.ndarray) -> float:
        """Half the mean weighted diff of a plain column, from a small sample."""
        table, columns = self.metric.table, plain[:: -(-len(plain) // 128)]
        rows = np.arange(0, table.n_rows, -(-table.n_rows // 65))
        sample = np.nan_to_num(np.abs(np.diff(table.numbers[np.ix_(rows, columns)] * 1.0, axis=0)))
        weights = self.metric.weights[table.numeric[columns]]
        return float((sample * self.metric.slope[columns] * weights).mean()) / 2

    def _choose_run(self, n_plain: int, n_numeric: int, spread: float, k: int) -> int:
        """Longer runs widen less often, but leave fewer levels, and so more pairs to settle."""
        if not n_plain:
            return _LONGEST_RUN // 2
        rows_per_list = len(self.layout.candidates) / len(self.layout.sizes)
        # The least of: widening, rows_per_list / run; and settling, k √a run / (levels · spread).
        best = math.sqrt(500 * rows_per_list * spread / (k * math.sqrt(n_numeric)))
        return int(np.clip(min(best, (n_plain + 1) // 2), 2, _LONGEST_RUN))

    def _pack(
        self,
        values: np.ndarray,
        columns: np.ndarray,
        low: np.ndarray,
        factor: np.ndarray,
        top: float = float(_LARGEST_SUM),
    ) -> tuple[np.ndarray, np.ndarray]:
        panels = zero_panels(len(values), (len(columns) + 1) // 2)
        totals, order = np.zeros_like(self.totals), self.layout.order
        chosen = None if len(columns) == values.shape[1] else columns
        self.error += 2 * pack_levels(values, order, chosen, low, factor, top, panels, totals)
        return panels, totals

    def _add_plain(self, columns: np.ndarray, windows: Windows | None) -> None:
        metric, table = self.metric, self.metric.table
        caps = self.unit * metric.weights[table.numeric[columns]]
        low, top = table.low[columns], float(caps.max())
        if windows is not None:
            low, top = windows.low, self.unit * windows.width
        factor = caps * metric.slope[columns]
        panels, self.totals = self._pack(table.numbers, columns, low, factor, top)
        self.terms.append(Term(tiles.add_minima, panels, _run_for(top), factor=-2))
        if windows is not None:
            self.tails = Tails(metric, self.layout, columns, windows, self.unit)
            self.totals[: table.n_rows] += self.tails.totals
            self.error += 2 * self.tails.error

    def _add_ramped(self, columns: np.ndarray) -> None:
        table = self.metric.table
        caps = self.unit * self.metric.weights[table.numeric[columns]]
        factor = caps * self.metric.slope[columns]
        panels, _ = self._pack(table.numbers, columns, table.low[columns], factor)
        dead = np.minimum(caps * self.metric.dead[columns], _LARGEST_SUM)
        constants = self._round_constants(dead, caps)
        self.terms.append(Term(tiles.add_ramps, panels, _run_for(caps.max()), constants=constants))

    def _add_coded(self, columns: np.ndarray) -> None:
        table, ones = self.metric.table, np.ones(len(columns))
        panels, _ = self._pack(table.codes, columns, -ones, ones)
        caps = self.unit * self.metric.weights[table.nominal[columns]]
        constants = self._round_constants(0 * caps, caps)
        self.terms.append(
            Term(tiles.add_mismatches, panels, _run_for(caps.max()), constants=constants)
        )

    def _round_constants(self, dead: np.ndarray, caps: np.ndarray) -> np.ndarray:
        exact = np.pad([dead, caps], ((0, 0), (0, len(caps) % 2)))
        levels = np.rint(exact)
        self.error += np.abs(levels - exact).max(axis=0).sum()
        return np.ascontiguousarray(levels.astype(np.uint16).view(np.uint32).T)

    def _add_gaps(self, masked_features: np.ndarray) -> None:
        gaps = self.metric.gaps
        assert gaps is not None
        has_stand_in = np.ones(self.metric.table.n_features)
        has_stand_in[masked_features] = 0
        exact = gaps.diffs - gaps.from_lowest * gaps.by_slot(has_stand_in)
        exact *= gaps.by_slot(self.unit * self.metric.weights)
        self.gap_levels = np.rint(exact, out=exact).astype(np.int32)
        self.error += np.diff(gaps.cells.indptr).max()  # ½ for each gap of two rows

    def tile(self, ours: tuple[int, int], theirs: tuple[int, int]) -> np.ndarray:
        """Estimates between two stripes of positions that start on a panel's edge.

        Within one stripe, only those above the diagonal.
        """
        order = self.layout.order
        queries = [term.stripe(*ours) for term in self.terms]
        totals = self.totals[ours[0] :]
        return self._estimate(order[slice(*ours)], queries, totals, theirs, ours == theirs)

    def estimates(self, rows: np.ndarray) -> np.ndarray:
        """Estimates from any rows to all candidates."""
        count = len(self.layout.candidates)
        return self.from_rows(rows)((0, count))[: len(rows), :count]

    def from_rows(self, rows: np.ndarray) -> Callable[[tuple[int, int]], np.ndarray]:
        """A function that gives the tile from these rows to any stripe."""
        positions = self.layout.position[rows]
        queries = [term.gather(positions) for term in self.terms]
        totals = np.resize(self.totals[positions], round_up(len(rows), LANES))
        return lambda stripe: self._estimate(rows, queries, totals, stripe, False)

    @property
    def diffs_per_pair(self) -> float:
        """The work on one pair of rows, in plain numeric diffs."""
        return sum(2 * term.panels.shape[1] for term in self.terms)

    def _estimate(
        self,
        rows: np.ndarray,
        queries: list[np.ndarray],
        totals: np.ndarray,
        stripe: tuple[int, int],
        upper: bool,
    ) -> np.ndarray:
        # Spare columns let whole vectors be read, and keep rows off the same cache sets.
        width = round_up(stripe[1] - stripe[0], WIDTH) + WIDTH + 16
        out = aligned_empty((round_up(len(rows), LANES), width), np.int32)
        if not self.terms:
            out.fill(0)
        starts = (totals, self.totals[stripe[0] :])
        for term, panels in zip(self.terms, queries, strict=True):
            term.add(panels, term.stripe(*stripe), out, starts, upper)
            starts = (NO_START, NO_START)
        if self.tails is not None:
            self.tails.subtract_shared(self.layout.position[rows], stripe, out)
        if (gaps := self.metric.gaps) is not None:
            add_gaps(gaps, self.gap_levels, rows, self.layout.order[slice(*stripe)], out)
        return out


def _run_for(top: float) -> int:
    return min(_LARGEST_SUM // max(1, math.ceil(top - 1e-6)), 2**10)
