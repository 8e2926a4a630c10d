"""What the screens of a dense table share: panels of quantised values, and tiles of estimates."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from nearhit._relief.backends.screens.terms import (
    NO_START,
    ScreenTerm,
    empty_panels,
    empty_tile,
    round_up,
    tile_width,
)
from nearhit._relief.core.blocks import Layout
from nearhit._relief.core.metric import Metric
from nearhit._relief.kernels.panels import WORDS, pack_quantised
from nearhit._relief.kernels.tiles import LANES
from nearhit._runtime.workers import Workers

LARGEST_WORD = 2**16 - 1
LARGEST_QUANTISED = 2**15 - 1  # of those that are subtracted
SQUEEZED = 0.015  # a mean spread, which for Gaussian columns is about 0.07
_CELLS_PER_TASK = 2**19
_DIFFS_PER_MISSING = 12


def mean_spread(metric: Metric, columns: np.ndarray) -> float:
    """Half the mean weighted diff of some numeric columns, from a small sample."""
    table, columns = metric.table, columns[:: -(-len(columns) // 128)]
    rows = np.arange(0, table.n_rows, -(-table.n_rows // 65))
    sample = np.nan_to_num(np.abs(np.diff(table.numbers[np.ix_(rows, columns)] * 1.0, axis=0)))
    weights = metric.weights[table.numeric[columns]]
    return float((sample * weights / table.span[columns]).mean()) / 2


class PanelScreen(ABC):
    """An estimate is the sum of the terms and of the two rows' `totals`, then finished."""

    unit: float
    error: float
    slack: int
    is_exact = False

    def __init__(self, metric: Metric, layout: Layout, workers: Workers, bits: int = 16) -> None:
        self.dtype, self.per_word = np.dtype(f"u{bits // 8}"), 32 // bits
        self.metric, self.layout, self.workers = metric, layout, workers
        self.terms: list[ScreenTerm] = []
        self.totals = np.zeros(round_up(metric.table.n_rows, LANES), np.int32)

    @abstractmethod
    def _finish(self, rows: np.ndarray, row_block: tuple[int, int], out: np.ndarray) -> None: ...

    def _pack(
        self,
        values: np.ndarray,
        columns: np.ndarray,
        low: np.ndarray,
        factor: np.ndarray,
        top: float = float(LARGEST_WORD),
        middle: int = 0,
        depth: int = 1,
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Panels, the rows' totals, and the largest sum of a row's rounding errors."""
        panels = empty_panels(len(values), round_up(-(-len(columns) // self.per_word), depth))
        # The threads write all the rest in full, and so share their page faults.
        panels[-1] = panels[:, -1] = 0
        totals, order = np.zeros_like(self.totals), self.layout.order
        chosen = None if len(columns) == values.shape[1] else columns
        step = round_up(_CELLS_PER_TASK // len(columns) + 1, LANES)

        def pack(start: int) -> float:
            rows, words = order[start : start + step], np.empty(WORDS, np.uint32)
            buffer, errors = (words.view(self.dtype), words), np.zeros(len(rows))
            out = (panels[start // LANES :], totals[start:], errors)
            pack_quantised(values, rows, chosen, (low, factor, top, middle), buffer, out)
            return float(errors.max())

        return panels, totals, max(self.workers.map(pack, range(0, len(order), step)))

    def _pack_codes(self, columns: np.ndarray) -> np.ndarray:
        ones = np.ones(len(columns))
        return self._pack(self.metric.table.codes, columns, -ones, ones)[0]

    def _round_constants(self, dead: np.ndarray, caps: np.ndarray) -> tuple[np.ndarray, float]:
        """A term's constants, and the sum of each column's larger rounding error."""
        dead, spare = np.minimum(dead, np.iinfo(self.dtype).max), len(caps) % self.per_word
        exact = np.pad([dead, caps], ((0, 0), (0, spare)))
        quantised = np.rint(exact)
        words = np.ascontiguousarray(quantised.astype(self.dtype).view(np.uint32).T)
        return words, float(np.abs(quantised - exact).max(axis=0).sum())

    def tile(
        self, ours: tuple[int, int], theirs: tuple[int, int], out: np.ndarray | None = None
    ) -> np.ndarray:
        """Estimates between two blocks of positions that start on a panel's edge.

        Within one block, only those above the diagonal.
        """
        order = self.layout.order
        queries = [term.row_block(*ours) for term in self.terms]
        totals = self.totals[ours[0] :]
        return self._estimate(order[slice(*ours)], queries, totals, ours == theirs, theirs, out)

    def estimates(self, rows: np.ndarray) -> np.ndarray:
        """The tile from any rows to all candidates."""
        return self.from_rows(rows)((0, len(self.layout.candidates)))

    def from_rows(self, rows: np.ndarray) -> Callable[..., np.ndarray]:
        """A function from a block, and perhaps a tile to reuse, to the tile of these rows."""
        positions = self.layout.position[rows]
        queries = [term.gather(positions) for term in self.terms]
        totals = np.resize(self.totals[positions], round_up(len(rows), LANES))
        return partial(self._estimate, rows, queries, totals, False)

    @property
    def diffs_per_pair(self) -> float:
        """The work on one pair of rows, in plain numeric diffs of 16 bits."""
        work = sum(2 * term.panels.shape[1] * term.cost for term in self.terms)
        missing_share = self.metric.table.missing.sum() / self.metric.table.n_rows
        return float(work + _DIFFS_PER_MISSING * missing_share)

    def _estimate(
        self,
        rows: np.ndarray,
        queries: list[np.ndarray],
        totals: np.ndarray,
        upper: bool,
        row_block: tuple[int, int],
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        if (
            out is None
            or len(out) < len(rows)
            or out.shape[1] < tile_width(row_block[1] - row_block[0])
        ):
            out = empty_tile(len(rows), row_block[1] - row_block[0])
        if not self.terms:
            out.fill(0)
        starts = (totals, self.totals[row_block[0] :])
        for term, panels in zip(self.terms, queries, strict=True):
            term.add(panels, term.row_block(*row_block), out, starts, upper)
            starts = (NO_START, NO_START)
        self._finish(rows, row_block, out)
        return out
