"""Integer estimates of every Manhattan distance, with a bound on their error.

A distance D is estimated as d ≈ unit · D, and |d - unit · D| ≤ `error` for every pair:

- A number z, scaled so that its term is clip(|z - z'| - dead, 0, cap), is quantised to
  q = round(z). Then ||q - q'| - |z - z'|| ≤ |q - z| + |q' - z'|, and clipping can't increase that.
  So these columns add at most twice the largest sum of one row's rounding errors.
- An extreme number is split in two parts (see `tails.py`), and each is rounded so.
- Rounding `dead` and `cap` moves a ramp by at most the larger of their two rounding errors.
- A mismatch of nominal codes adds a rounded weight, and errs by that rounding.
- A missing number is quantised to 0, and a missing code is one more code. Each missing value then
  adds the rounded difference between its expected diff and that stand-in's: at most ½ more.

Two estimates that differ by more than `slack`, which is twice the error plus the reach of a chain
of ties, are therefore in their true order and not tied.

Values take 16 bits, or 32 where that leaves too many pairs uncertain.
"""

import math

import numpy as np

from nearhit._relief.backends.screens.panels import (
    LARGEST_QUANTISED,
    LARGEST_WORD,
    SQUEEZED,
    PanelScreen,
    mean_spread,
)
from nearhit._relief.backends.screens.tails import Tails, Windows, find_windows
from nearhit._relief.backends.screens.terms import (
    ScreenTerm,
    add_missing,
    plane_columns,
    plane_term,
)
from nearhit._relief.core.blocks import Layout, tie_reach
from nearhit._relief.core.metric import Metric
from nearhit._relief.kernels import tiles
from nearhit._relief.kernels.candidates import NO_LIMIT
from nearhit._runtime.workers import Workers

_LARGEST_REACH = 2**26  # of a chain of ties; as much again is left for the errors
LARGEST_DISTANCE = NO_LIMIT - 2 * _LARGEST_REACH
_SHORTEST_RUN, _LONGEST_RUN = 2, 32
_WORTH_A_LOOP = 8  # on x86, shorter runs of minima are no quicker than the shortest
_NEVER_WIDENED = 2**10
_KERNELS = {
    16: (tiles.add_minima, tiles.add_ramps, tiles.add_mismatches),
    32: (tiles.add_minima_32, tiles.add_ramps_32, tiles.add_mismatches_32),
}


def can_screen(metric: Metric) -> bool:
    return (
        metric.p == 1
        and not metric.functions
        and metric.table.n_codes.max(initial=0) < LARGEST_WORD
    )


class ManhattanScreen(PanelScreen):
    """`longest` is a bound on all distances, where one below the sum of the weights is known.

    `is_finest` says that few tiles will be asked for, so that precision counts more than speed.
    """

    def __init__(
        self,
        metric: Metric,
        layout: Layout,
        k: int,
        workers: Workers,
        with_tails: bool = True,
        bits: int = 16,
        longest: float = math.inf,
        is_finest: bool = False,
    ) -> None:
        super().__init__(metric, layout, workers, bits)
        self.bits, (self._minima, self._ramps, self._mismatches) = bits, _KERNELS[bits]
        table = metric.table
        self.tails: Tails | None = None
        self.error = 0.0

        weights = metric.weights[table.numeric]
        used = (weights > 0) & (metric.slope > 0)
        plain, ramped = np.flatnonzero(used & ~metric.ramped), np.flatnonzero(used & metric.ramped)
        planes, plane_weight = plane_columns(table, metric.weights)
        coded = np.setdiff1d(np.flatnonzero(metric.weights[table.nominal] > 0), planes)
        widest, windows = float(metric.weights.max()) or 1.0, None
        spread = mean_spread(metric, plain) if len(plain) else 0.0
        if with_tails and bits == 16 and len(plain) and spread < SQUEEZED * widest:
            windows = find_windows(metric, plain)
        if windows is not None:
            others = np.append(weights[ramped], metric.weights[table.nominal[coded]])
            widest, longest = max(windows.width, others.max(initial=0)), math.inf
        longest = min(max(longest, metric.weights.max()), metric.weights.sum())
        run = self._choose_run(len(plain), len(plain) + len(ramped), spread / widest, k)
        is_finest = is_finest or tiles.HAS_DOT_PRODUCT or (tiles.IS_X86 and run < _WORTH_A_LOOP)
        if is_finest and not len(ramped) + len(coded):
            run = _SHORTEST_RUN
        # Float64 rounding in the scaled numbers is far within the reach of a chain of ties.
        reach = float(tie_reach(longest, table.n_rows))
        most = min(LARGEST_DISTANCE / (longest or 1), _LARGEST_REACH / reach)
        self.unit = self._choose_unit(ramped, widest * run, most)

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
        if metric.missing_diffs is not None:
            self._add_missing(table.nominal[planes])

        self.slack = int(2 * self.error + reach * self.unit)
        self.is_exact = self.error < 1e-13 * self.unit

    @property
    def is_plain(self) -> bool:
        """Whether an estimate is only the distance of two rows of 16-bit values."""
        is_finished = self.tails is None and self.metric.missing_diffs is None
        return is_finished and [term.kernel for term in self.terms] == [tiles.add_minima]

    def _choose_unit(self, ramped: np.ndarray, largest_run: float, most: float) -> float:
        """At most `most`. `largest_run` is the most that a 16-bit sum must take."""
        metric, table = self.metric, self.metric.table
        heaviest = float(metric.weights.max())
        if heaviest == 0:
            return 1.0
        scale, largest = most * heaviest, LARGEST_DISTANCE
        if self.bits == 16:
            scale, largest = (
                min(scale, 2 * LARGEST_QUANTISED * heaviest / largest_run),
                LARGEST_QUANTISED,
            )
        if len(ramped):
            extent = (metric.slope * table.span * metric.weights[table.numeric])[ramped].max()
            scale = min(scale, largest * heaviest / extent)
        # Columns of 2, 3, 4, 5 or 7 evenly spaced values then fall on whole numbers.
        return (scale // 12 * 12 if scale >= 120 else scale) / heaviest

    def _choose_run(self, n_plain: int, n_numeric: int, spread: float, k: int) -> int:
        """Longer runs widen less often, but quantise more coarsely, which leaves more to refine."""
        if not n_plain:
            return _LONGEST_RUN // 2
        rows_per_list = len(self.layout.candidates) / len(self.layout.sizes)
        # The least of: widening, rows_per_list / run; and refining, k √a run / (scale · spread).
        best = math.sqrt(500 * rows_per_list * spread / (k * math.sqrt(n_numeric)))
        return 2 * int(np.clip(min(best, (n_plain + 3) // 2), _SHORTEST_RUN, _LONGEST_RUN) / 2)

    def _add_plain(self, columns: np.ndarray, windows: Windows | None) -> None:
        metric, table = self.metric, self.metric.table
        caps = self.unit * metric.weights[table.numeric[columns]]
        low, top = table.low[columns], float(caps.max())
        if windows is not None:
            low, top = windows.low, self.unit * windows.width
        factor = caps * metric.slope[columns]
        middle, depth, run = 0, 1, _NEVER_WIDENED
        if self.bits == 16:  # counted from their middle, values add up within an int16
            steps = max(math.ceil(top - 1e-6), 2)
            middle, depth = (steps + 1) // 2, 2
            run = min(2**14 // middle, (2**14 - 1) // (steps - middle), _NEVER_WIDENED)
        panels, self.totals, error = self._pack(
            table.numbers, columns, low, factor, top, middle, depth
        )
        self.error, self.middle = self.error + 2 * error, middle
        self.terms.append(ScreenTerm(self._minima, panels, run, -2, depth))
        if windows is not None:
            self.tails = Tails(metric, self.layout, columns, windows, self.unit)
            self.totals[: table.n_rows] += self.tails.totals
            self.error += 2 * self.tails.error

    def _add_ramped(self, columns: np.ndarray) -> None:
        table = self.metric.table
        caps = self.unit * self.metric.weights[table.numeric[columns]]
        factor, top = caps * self.metric.slope[columns], 2.0 ** (self.bits - 1) - 1
        panels, _, error = self._pack(table.numbers, columns, table.low[columns], factor, top)
        constants, of_constants = self._round_constants(caps * self.metric.dead[columns], caps)
        self.error += 2 * error + of_constants
        self.terms.append(
            ScreenTerm(self._ramps, panels, self._run_for(caps.max()), constants=constants)
        )

    def _add_coded(self, columns: np.ndarray) -> None:
        table, panels = self.metric.table, self._pack_codes(columns)
        caps = self.unit * self.metric.weights[table.nominal[columns]]
        constants, error = self._round_constants(0 * caps, caps)
        self.error += error
        self.terms.append(
            ScreenTerm(self._mismatches, panels, self._run_for(caps.max()), constants=constants)
        )

    def _add_missing(self, masked_features: np.ndarray) -> None:
        missing_diffs = self.metric.missing_diffs
        assert missing_diffs is not None
        has_stand_in = np.ones(self.metric.table.n_features)
        has_stand_in[masked_features] = 0
        self.quantised_missing = missing_diffs.quantised(
            has_stand_in, self.unit * self.metric.weights
        )
        self.error += np.diff(
            missing_diffs.cells.indptr
        ).max()  # ½ for each missing value of two rows

    def _finish(self, rows: np.ndarray, row_block: tuple[int, int], out: np.ndarray) -> None:
        if self.tails is not None:
            self.tails.subtract_shared(self.layout.position[rows], row_block, out)
        if (missing_diffs := self.metric.missing_diffs) is not None:
            add_missing(
                missing_diffs,
                self.quantised_missing,
                rows,
                self.layout.order[slice(*row_block)],
                out,
            )

    def _run_for(self, top: float) -> int:
        if self.bits == 32:
            return _NEVER_WIDENED
        return min(LARGEST_WORD // max(1, math.ceil(top - 1e-6)), _NEVER_WIDENED)
