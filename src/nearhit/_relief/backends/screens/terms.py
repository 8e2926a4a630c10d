"""Columns of one sort, packed into panels, with the tile kernel that compares them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from nearhit._data.scratch import aligned_empty
from nearhit._data.table import Table
from nearhit._relief.core.missing import MissingDiffs
from nearhit._relief.kernels import missing as missing_kernels
from nearhit._relief.kernels import tiles
from nearhit._relief.kernels.masks import WIDTH
from nearhit._relief.kernels.missing import COLUMNS_IN_CACHE, SQUARE
from nearhit._relief.kernels.tiles import LANES

_MOST_PLANE_CODES = 16
_FEWEST_PLANE_COLUMNS = 8
_CELLS_AT_ONCE = 2**18
_FEW_INCOMPLETE = 16  # rows to one
_OTHERS_IN_CACHE = 256
NO_START = np.zeros(0, np.int32)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def tile_width(n_columns: int) -> int:
    """Spare columns let whole vectors be read, and keep rows off the same cache sets."""
    return round_up(n_columns, WIDTH) + WIDTH + 16


def empty_tile(n_rows: int, n_columns: int) -> np.ndarray:
    return aligned_empty((round_up(n_rows, LANES), tile_width(n_columns)), np.int32)


def empty_panels(
    n_rows: int, n_words: int, lanes: int = LANES, dtype: DTypeLike = np.uint32
) -> np.ndarray:
    return aligned_empty((-(-n_rows // lanes), n_words, lanes), dtype)


def zero_panels(
    n_rows: int, n_words: int, lanes: int = LANES, dtype: DTypeLike = np.uint32
) -> np.ndarray:
    panels = empty_panels(n_rows, n_words, lanes, dtype)
    panels.fill(0)
    return panels


@dataclass(frozen=True)
class ScreenTerm:
    """One integer part of the distance. Its panels hold all rows, in the layout's order."""

    kernel: Callable[..., None]
    panels: np.ndarray
    run: int
    factor: int = 1
    depth: int = 1
    constants: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.uint32))

    @property
    def cost(self) -> float:
        """Of a word, against one of plain numbers."""
        return 1 if self.kernel in (tiles.add_minima, tiles.add_minima_32) else 2

    def row_block(self, start: int, stop: int) -> np.ndarray:
        return self.panels[start // LANES : -(-stop // LANES)]

    def gather(self, positions: np.ndarray) -> np.ndarray:
        """Panels of these rows. Spare lanes may hold any row."""
        if positions[0] % LANES == 0 and (np.diff(positions) == 1).all():
            return self.row_block(positions[0], positions[-1] + 1)
        panel, lane = np.divmod(np.resize(positions, round_up(len(positions), LANES)), LANES)
        words = self.panels[panel, :, lane].reshape(-1, LANES, self.panels.shape[1])
        return np.ascontiguousarray(words.transpose(0, 2, 1))

    def add(
        self,
        queries: np.ndarray,
        panels: np.ndarray,
        out: np.ndarray,
        starts: tuple[np.ndarray, np.ndarray] = (NO_START, NO_START),
        upper: bool = False,
    ) -> None:
        arguments = (queries, panels, self.constants, out, self.run, self.factor, *starts, upper)
        self.kernel((0,) * self.depth, arguments)


def plane_columns(table: Table, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The nominal columns worth bit planes (few codes, one weight), and that weight."""
    weights = weights[table.nominal]
    narrow = (table.n_codes <= _MOST_PLANE_CODES) & (weights > 0)
    values, counts = np.unique(weights[narrow], return_counts=True)
    if counts.max(initial=0) < _FEWEST_PLANE_COLUMNS:
        return np.zeros(0, np.intp), 0.0
    weight = float(values[counts.argmax()])
    return np.flatnonzero(narrow & (weights == weight)), weight


def plane_term(table: Table, columns: np.ndarray, order: np.ndarray, factor: int = 1) -> ScreenTerm:
    """Counts the columns in which two known codes differ, exactly."""
    n_bits = 2 if table.n_codes[columns].max() <= 4 else 4
    has_missing = bool(table.missing[table.nominal[columns]].any())
    depth, n_words = n_bits + has_missing, -(-len(columns) // 32)
    panels = zero_panels(len(order), n_words * depth)
    step = round_up(max(1, _CELLS_AT_ONCE // len(columns)), LANES)
    for start in range(0, len(order), step):
        codes = table.codes[order[start : start + step]]
        if len(columns) < codes.shape[1]:
            codes = codes.take(columns, axis=1)
        packed = np.zeros((round_up(len(codes), LANES), 4 * n_words), np.uint8)
        target = panels[start // LANES : (start + step) // LANES]
        for plane in range(depth):
            bits = codes >= 0 if plane == n_bits else (codes & (1 << plane)).astype(bool)
            packed[: len(codes), : -(-len(columns) // 8)] = np.packbits(bits, axis=1)
            words = packed.view(np.uint32).reshape(-1, LANES, n_words)
            target[:, plane::depth] = words.transpose(0, 2, 1)
    kernel = tiles.add_known_planes if has_missing else tiles.add_planes
    return ScreenTerm(kernel, panels, tiles.PLANE_RUN, factor, depth)


def add_missing(
    missing_diffs: MissingDiffs,
    terms: np.ndarray,
    rows: np.ndarray,
    others: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add what the missing cells of either side give to a tile, which has whole squares."""
    _add_one_side(missing_diffs, terms, rows, others, out)
    starts = missing_diffs.cells.indptr
    places = np.flatnonzero(starts[others + 1] > starts[others])
    if are_few := len(places) * _FEW_INCOMPLETE < len(others):
        others = others[places]
    # One more square to a row keeps rows off the same cache sets.
    theirs = np.zeros(
        (round_up(len(others), SQUARE), round_up(len(rows), SQUARE) + SQUARE), out.dtype
    )
    _add_one_side(missing_diffs, terms, others, rows, theirs)
    if are_few:
        out[: len(rows), places] += theirs[: len(places), : len(rows)].T
    else:
        missing_kernels.add_transposed(theirs, len(rows), out)


def _add_one_side(
    missing_diffs: MissingDiffs,
    terms: np.ndarray,
    rows: np.ndarray,
    others: np.ndarray,
    out: np.ndarray,
) -> None:
    others, index = np.append(others, others[:1].repeat(-len(others) % SQUARE)), missing_diffs.index
    # Spare columns keep rows off the same cache sets.
    looked_up = aligned_empty((COLUMNS_IN_CACHE, _OTHERS_IN_CACHE + 16), out.dtype)
    lists, starts = np.empty((2, COLUMNS_IN_CACHE), np.int64), missing_diffs.cells.indptr[rows]
    for left in range(0, len(others), _OTHERS_IN_CACHE):
        some = others[left : left + _OTHERS_IN_CACHE]
        space = looked_up, *lists, starts.astype(np.int64), some * missing_diffs.n_numeric
        missing_kernels.add_missing_tile(index, terms, rows, some, space, left, out)
