"""Rules out most pairs of a table of plain numbers by values of one byte, at half the work.

A value v of the screen is m c + r, with a byte c. Then |v - v'| ≥ m |c - c'| - |r| - |r'|. So a
pair whose bytes lie further apart than a list's limit and both rows' remainders is not for it.
"""

import numpy as np

from nearhit._data.scratch import aligned_empty
from nearhit._relief.backends.screens.lists import CandidateLists, RowBlock
from nearhit._relief.backends.screens.manhattan import ManhattanScreen
from nearhit._relief.backends.screens.protocols import DistanceScreen
from nearhit._relief.backends.screens.terms import empty_panels, round_up
from nearhit._relief.core.blocks import Layout
from nearhit._relief.core.metric import Metric
from nearhit._relief.kernels import tiles
from nearhit._relief.kernels.byte_pairs import PLACES, ROWS, STRIP, VALUES_AT_ONCE, push_near_pairs

_MOST_COLUMNS = 1024  # beyond, a block's rows leave the cache
_CELLS_AT_ONCE = 2**15
_FEWEST_ROWS, _TRIAL_ROWS = 4000, 8
_LIMIT_AT = 3  # times k: about where the lists' limits lie during a search
_LEAST_LOOKS = 2 * _LIMIT_AT
# Rough costs in plain diffs of 16 bits: for a pair at all, and for each column.
_SAVED, _SECOND_LOOK = (8, 0.42), (550, 2.6)


def suits(metric: Metric, layout: Layout, k: int) -> bool:
    """Whether a table is of the kind and the shape for it."""
    table = metric.table
    is_plain = not (len(table.nominal) or table.missing.any() or metric.ramped.any())
    is_long = len(layout.candidates) >= _FEWEST_ROWS and table.n_features <= _MOST_COLUMNS
    may_pay = _saves(_LEAST_LOOKS * k * len(layout.sizes), layout, table.n_features)
    return tiles.IS_X86 and is_plain and is_long and may_pay and not table.storage.is_mapped


def _saves(n_looks: float, layout: Layout, n_columns: float) -> bool:
    """If so many of a row's pairs need a second look."""
    saved, spent = (at_all + each * n_columns for at_all, each in (_SAVED, _SECOND_LOOK))
    return n_looks * spent < len(layout.candidates) / 2 * saved


class Prefilter:
    """For a screen that `is_plain`."""

    def __init__(self, screen: ManhattanScreen) -> None:
        self._screen, panels, step = screen, screen.terms[0].panels, _step(screen)
        n_rows, n_words = len(panels) * panels.shape[2], panels.shape[1]
        width, lanes = round_up(n_words, VALUES_AT_ONCE // 2), panels.shape[2]
        self._values = aligned_empty((n_rows, 2 * width), np.int16)
        coarse = empty_panels(n_rows, -(-n_words // 4), ROWS, np.uint64)
        remainders = np.empty(n_rows, np.int32)
        height = round_up(_CELLS_AT_ONCE // (2 * width), lanes)
        for top in range(0, n_rows, height):
            values = self._values[top : top + height]
            words = values.view(np.uint32).reshape(-1, lanes, width)
            words[:, :, :n_words] = panels[top // lanes :][: len(words)].mT
            words[:, :, n_words:] = 0
            steps = (values + np.int16(step // 2)) // np.int16(step)
            # These sums are exact in single precision, and a product is the quickest way to them.
            left = np.abs(values - steps * np.int16(step)).astype(np.float32)
            remainders[top : top + height] = left @ np.ones(2 * width, np.float32)
            octets = (steps + np.int16(128)).astype(np.uint8).view(np.uint64)
            by_panel = octets.reshape(-1, ROWS, octets.shape[1])[:, :, : coarse.shape[1]]
            coarse[top // ROWS : (top + height) // ROWS, :, PLACES] = by_panel.mT
        # Three more make a bound strict, though it is rounded down twice.
        self._coarse = coarse, (remainders + remainders.max()) // step + 3, 1 / step

    @classmethod
    def of(cls, screen: DistanceScreen, k: int) -> "Prefilter | None":
        """None where it can't serve, or would not pay."""
        if not (tiles.IS_X86 and isinstance(screen, ManhattanScreen) and screen.is_plain):
            return None
        return cls(screen) if screen.workers.takes_shortcut("bytes", _pays(screen, k)) else None

    def push(self, lists: CandidateLists, ours: RowBlock, theirs: RowBlock) -> None:
        layout, n_columns = self._screen.layout, theirs[1] - theirs[0] + 2 * ROWS
        bounds = np.zeros(STRIP + tiles.QUERIES, np.int32), np.zeros(n_columns, np.int32)
        found = np.empty((2, len(bounds[0]) * n_columns // (tiles.QUERIES * ROWS)), np.uint64)
        fine, groups = (self._values, self._screen.totals), (layout.by_position, layout.ends)
        given = self._coarse, fine, ours, theirs, groups, lists.lists, lists.k, lists.slack
        push_near_pairs(*given, (*bounds, *found, np.empty((found.size, 3), np.int32)))


def _step(screen: ManhattanScreen) -> int:
    return max(-(-screen.middle // 127), 2)


def _pays(screen: ManhattanScreen, k: int) -> bool:
    """By how many pairs of a few rows would need a second look."""
    layout, n_columns = screen.layout, screen.diffs_per_pair
    if not suits(screen.metric, layout, k):
        return False
    tile = screen.estimates(np.random.default_rng(0).choice(layout.candidates, _TRIAL_ROWS))
    n_looks, margin = 0, screen.slack + _step(screen) * n_columns / 2
    for part, size in zip(layout.parts, layout.sizes.tolist(), strict=True):
        own, rank = tile[:_TRIAL_ROWS, part], min(_LIMIT_AT * k, size - 1)
        if size:
            n_looks += int((own <= np.partition(own, rank)[:, [rank]] + margin).sum())
    return _saves(n_looks / _TRIAL_ROWS, layout, n_columns)
