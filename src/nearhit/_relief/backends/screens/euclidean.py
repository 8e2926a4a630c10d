"""Integer estimates of every Euclidean distance, with a bound on their error.

Numbers are quantised as for Manhattan distance, and the squares of their terms are summed
exactly. By the triangle inequality the root of that sum errs by at most the lengths of three
vectors of rounding errors: those of the two rows, and that of the columns' constants.
"""

import math

import numpy as np

from nearhit._relief.backends.screens.panels import (
    LARGEST_QUANTISED,
    SQUEEZED,
    PanelScreen,
    mean_spread,
)
from nearhit._relief.backends.screens.terms import ScreenTerm
from nearhit._relief.core.blocks import Layout, tie_reach
from nearhit._relief.core.metric import Metric
from nearhit._relief.kernels import tiles
from nearhit._relief.kernels.roots import take_roots
from nearhit._runtime.workers import Workers

_LARGEST_SUM = 2**30  # which leaves room for rounding up
_FINER = 16  # steps of a root to one step of a quantised value
_NEVER_WIDENED = 2**20


def can_screen_squares(metric: Metric) -> bool:
    """Missing values can't be quantised, and heavy tails would leave most pairs uncertain."""
    table = metric.table
    if metric.p != 2 or table.missing.any() or table.n_codes.max(initial=0) > LARGEST_QUANTISED:
        return False
    used = np.flatnonzero((metric.weights[table.numeric] > 0) & (metric.slope > 0))
    return len(used) > 0 and mean_spread(metric, used) > SQUEEZED * metric.weights.max()


class EuclideanScreen(PanelScreen):
    def __init__(self, metric: Metric, layout: Layout, workers: Workers) -> None:
        super().__init__(metric, layout, workers)
        table, roots = metric.table, np.sqrt(metric.weights)
        numeric = np.flatnonzero((roots[table.numeric] > 0) & (metric.slope > 0))
        coded = np.flatnonzero(roots[table.nominal] > 0)
        extent = (metric.slope * table.span * roots[table.numeric]).max(initial=roots.max())
        scale = min(math.sqrt(_LARGEST_SUM / metric.weights.sum()), LARGEST_QUANTISED / extent)

        caps = scale * roots[table.numeric[numeric]]
        factor = caps * metric.slope[numeric]
        panels, _, error = self._pack(table.numbers, numeric, table.low[numeric], factor)
        # No rounding error exceeds ½, so its square is at most half of it.
        of_rows, of_constants = math.sqrt(error / 2), 0.0
        if metric.ramped.any():
            constants, of_constants = self._round_constants(caps * metric.dead[numeric], caps)
            term = ScreenTerm(tiles.add_ramp_squares, panels, _NEVER_WIDENED, constants=constants)
        else:
            term = ScreenTerm(tiles.add_squares, panels, _NEVER_WIDENED)
        self.terms.append(term)
        if len(coded):
            caps = scale * roots[table.nominal[coded]]
            constants, error = self._round_constants(0 * caps, caps)
            panels, kernel = self._pack_codes(coded), tiles.add_mismatch_squares
            self.terms.append(ScreenTerm(kernel, panels, _NEVER_WIDENED, constants=constants))
            of_constants += error

        self.unit = _FINER * scale
        self.error = _FINER * (2 * of_rows + math.sqrt(of_constants / 2)) + 1  # 1 for the root's
        reach = float(tie_reach(math.sqrt(metric.weights.sum()), table.n_rows)) * self.unit
        self.slack = int(min(2 * self.error + reach, _LARGEST_SUM // 2))

    def _finish(self, rows: np.ndarray, row_block: tuple[int, int], out: np.ndarray) -> None:
        take_roots(out, _FINER)
