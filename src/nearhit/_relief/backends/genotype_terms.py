"""What each variant adds to a distance or a sum, for known calls and for missing ones."""

from typing import NamedTuple

import numpy as np

from nearhit._data import planes as bits
from nearhit._data.genotypes import Packed
from nearhit._data.scratch import aligned_empty
from nearhit._data.table import Table
from nearhit._relief.backends.screens.terms import zero_panels
from nearhit._relief.core.metric import Metric, ramp_diff
from nearhit._relief.core.missing import draw_chances, find_donors
from nearhit._relief.kernels import genomes
from nearhit._relief.kernels.tiles import LANES
from nearhit._relief.kernels.weighted_planes import STRIP, TABLE_SHAPES, add_weighted_estimates

_APART = np.abs(np.arange(3)[:, None] - np.arange(3))
_WORDS_AT_ONCE = 2**16


def step_diffs(metric: Metric) -> np.ndarray:
    """3 × variants: the diff of two calls that lie 0, 1 and 2 apart."""
    diffs = np.ones((3, metric.table.n_features))
    diffs[:, metric.table.numeric] = ramp_diff(np.arange(3)[:, None], metric.slope, metric.dead)
    diffs[0] = 0
    return diffs


class MissingCalls(NamedTuple):
    """As `kernels.genomes` takes them. Two missing calls each add half of their diff."""

    places: genomes.Index
    diffs: np.ndarray

    def terms(self, metric: Metric) -> np.ndarray:
        halves = np.where(np.arange(self.diffs.shape[2]) < 3, 1, 2)
        return (self.diffs * halves) ** metric.p * (metric.weights[:, None] / halves)


def find_missing(storage: Packed, labels: np.ndarray, steps: np.ndarray) -> MissingCalls:
    n_blocks = -(-storage.planes.shape[2] * bits.WORD // genomes.BLOCK)
    starts = np.empty((storage.n_rows, n_blocks + 1), np.int64)
    variants = np.empty(storage.count_missing().sum(), np.uint32)
    genomes.list_missing(storage.planes, starts, variants)
    donors, members = find_donors(labels, starts[:, -1] > starts[:, 0])
    counts = [
        storage.counts
        if rows.all()
        else bits.count_calls(storage.planes, storage.n_features, np.flatnonzero(rows))
        for rows in members
    ]
    chances = draw_chances(np.array(counts))
    to_calls = np.einsum("dgv,vcg->dgc", chances, steps[_APART])
    to_missing = np.einsum("dgc,egc->dge", to_calls, chances) / 2
    diffs = np.ascontiguousarray(np.concatenate([to_calls, to_missing], axis=2))
    return MissingCalls((starts, variants, donors.astype(np.int64)), diffs)


class Panels:
    """The planes as the tile kernels read them, changed so that most variants weigh alike.

    A variant that adds nothing is all 0. An additive one with a range of 1 is stretched to the
    calls 0 and 2. A missing value counts as a fourth call, which `corrections` puts right.

    by_one, by_two   what each variant adds where two rows differ in one plane, and in both
    """

    def __init__(self, table: Table, storage: Packed, terms: np.ndarray, order: np.ndarray) -> None:
        self._raised, self._lowered = np.zeros((2, table.n_features), bool)
        self._raised[table.numeric] = (table.span == 1) & (table.low == 0)
        self._lowered[table.numeric] = (table.span == 1) & (table.low == 1)
        stretched = self._raised | self._lowered
        self.by_two = np.where(stretched, terms[1], terms[2]) * storage.varies
        used = self.by_two > 0
        # No two known calls of a stretched variant differ in one plane, so any term will do.
        usual = terms[1][used & ~stretched].max(initial=0) or self.by_two.max() / 2
        self.by_one = np.where(stretched, usual, terms[1]) * used
        self.is_uniform = not used.any() or not (
            np.ptp(self.by_one[used]) or np.ptp(self.by_two[used])
        )
        self.words = self._pack(storage.planes, order, used)

    def _pack(self, planes: np.ndarray, order: np.ndarray, used: np.ndarray) -> np.ndarray:
        n_words = planes.shape[2]
        kept, raised, lowered = (
            bits.as_mask(chosen, n_words) for chosen in (used, self._raised, self._lowered)
        )
        panels = zero_panels(len(order), 4 * n_words)
        step = max(1, _WORDS_AT_ONCE // (n_words * LANES))
        for start in range(0, len(panels), step):
            target = panels[start : start + step]
            rows = np.resize(order[start * LANES : (start + step) * LANES], len(target) * LANES)
            block = planes[rows] & kept
            block[:, 1] |= block[:, 0] & raised
            block[:, 0] &= block[:, 1] | ~lowered
            halves = block.view(np.uint32).reshape(len(target), LANES, 2, -1)
            target.reshape(len(target), -1, 2, LANES)[:] = halves.transpose(0, 3, 2, 1)
        return panels

    def corrections(self, missing_terms: np.ndarray) -> np.ndarray:
        """The terms of missing calls against the panels' calls, less what the planes counted."""
        table = missing_terms.copy()
        table[:, self._raised, 2] = table[:, self._raised, 1]
        table[:, self._lowered, 0] = table[:, self._lowered, 1]
        table[:, :, :3] -= np.column_stack([self.by_one, self.by_two, self.by_one])
        table[:, self.by_two == 0] = 0
        return table


class RoundedTerms:
    """What the panels' variants add, rounded to whole parts of 1 / `unit`."""

    def __init__(self, panels: Panels, unit: float) -> None:
        self.terms = np.zeros((16 * panels.words.shape[1], 2), np.int32)
        exact = np.column_stack([panels.by_one, panels.by_two])
        self.terms[: len(exact)] = np.rint(exact * unit)

    def add(self, queries: np.ndarray, panels: np.ndarray, upper: bool, out: np.ndarray) -> None:
        tables = (aligned_empty(shape, np.int32) for shape in TABLE_SHAPES)
        space = *tables, np.empty((2, STRIP), np.uint32), np.empty(16, np.int64)
        add_weighted_estimates(queries, panels, self.terms, space, upper, out)
