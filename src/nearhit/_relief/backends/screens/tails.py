"""Extreme values, kept apart lest they squeeze all others into a few quantised values.

A number is its part within a window plus its excess beyond, and |x - y| is the sum of their
differences. Excesses add to their rows' totals, less twice the smaller where two lie in one tail.
"""

from typing import NamedTuple

import numpy as np

from nearhit._relief.core.blocks import Layout
from nearhit._relief.core.metric import Metric
from nearhit._relief.kernels.tails import subtract_shared_tails
from nearhit._runtime.workers import split

_SAMPLE = 256
_BEYOND = 4  # of the sample, on each side
_LEAST_GAIN = 3
_CELLS_AT_ONCE = 2**18


class Windows(NamedTuple):
    """Each column's lower edge as stored, and their common width in weighted diffs."""

    low: np.ndarray
    width: float


def find_windows(metric: Metric, columns: np.ndarray) -> Windows | None:
    """Windows that hold nearly all values, if they are much narrower than the ranges."""
    table = metric.table
    if table.n_rows < _SAMPLE:
        return None
    rows = np.sort(np.random.default_rng(0).choice(table.n_rows, _SAMPLE, replace=False))
    low, weights = table.low[columns], metric.weights[table.numeric[columns]]
    sample = np.fmax(
        table.numbers[rows].T[columns], low[:, None]
    )  # a missing value stands at the lowest
    sample.sort(axis=1)
    first, last, scale = (
        sample[:, _BEYOND],
        sample[:, -1 - _BEYOND],
        weights * metric.slope[columns],
    )
    width = float(((last - first) * scale).max())
    if width * _LEAST_GAIN > weights.max():
        return None
    width = max(width, 1e-6 * weights.max())
    return Windows(np.maximum(first - (width / scale - (last - first)) / 2, low), width)


class Tails:
    """The cells beyond the windows, quantised: by position, and by tail."""

    def __init__(
        self, metric: Metric, layout: Layout, columns: np.ndarray, windows: Windows, unit: float
    ) -> None:
        table = metric.table
        factor = unit * metric.weights[table.numeric[columns]] * metric.slope[columns]
        high, parts = windows.low + unit * windows.width / factor, []
        for block in split(range(table.n_rows), _CELLS_AT_ONCE / len(table.low)):
            values = table.numbers[layout.order[block.start : block.stop]].take(columns, axis=1)
            values = np.fmax(values, table.low[columns])
            cells = np.flatnonzero((values < windows.low) | (values > high))
            parts.append((cells + block.start * len(columns), values.ravel()[cells]))
        cells, values = map(np.concatenate, zip(*parts, strict=True))
        positions, places = np.divmod(cells, len(columns))
        is_high = values > high[places]
        exact = abs(values - np.where(is_high, high[places], windows.low[places])) * factor[places]
        quantised, tails = np.rint(exact).astype(np.int32), 2 * places + is_high
        self.totals = np.bincount(positions, quantised, table.n_rows).astype(np.int32)
        self.error = float(np.bincount(positions, abs(exact - quantised), 1).max())
        order = np.argsort(tails, kind="stable")
        self.by_position = _starts(positions, table.n_rows), tails, quantised
        self.by_tail = _starts(tails, 2 * len(columns)), positions[order], quantised[order]

    def subtract_shared(
        self, positions: np.ndarray, row_block: tuple[int, int], out: np.ndarray
    ) -> None:
        subtract_shared_tails(self.by_position, self.by_tail, positions, row_block, out)


def _starts(keys: np.ndarray, count: int) -> np.ndarray:
    return np.append(0, np.cumsum(np.bincount(keys, minlength=count)))
