"""Each feature as a few levels, which no increasing transform of its numbers changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from nearhit._data import scratch
from nearhit._data.dense import Dense
from nearhit._data.outliers import clip_outliers
from nearhit._data.ranks import midranks, quantile_bins
from nearhit._data.storage import mix, position_keys
from nearhit._data.table import Table
from nearhit._runtime.workers import Workers, in_blocks

FEW_VALUES = 5
MOST_VALUES_APART = 10  # when a feature is tested alone
QUANTILES = 30  # a multiple of 3, so that thirds are whole levels
MOST_CATEGORIES = 250
MOST_BINS = 7
_CELLS_AT_ONCE = 2**18
_MOST_CELLS_KEPT = 2**28


@dataclass(frozen=True)
class Levels:
    """Features × rows. Level 0 is a missing value, and `counts` is features × levels.

    Numbers keep their order, as distinct values or as quantiles. Many categories go from the
    commonest to the rarest. Bins are the coarser levels that pairs and sets use.
    """

    codes: np.ndarray
    counts: np.ndarray
    is_ordered: np.ndarray

    @cached_property
    def n_values(self) -> np.ndarray:
        return np.count_nonzero(self.counts[:, 1:], axis=1)

    @cached_property
    def is_continuous(self) -> np.ndarray:
        return self.is_ordered & (self.n_values > FEW_VALUES)

    @cached_property
    def has_many_numbers(self) -> np.ndarray:
        return self.is_ordered & (self.n_values > MOST_VALUES_APART)

    @cached_property
    def midranks(self) -> np.ndarray:
        """By level, as a share of the known cells; 0.5 for a missing value."""
        known = self.counts[:, 1:]
        return np.column_stack(
            [np.full(len(known), 0.5), np.where(known > 0, midranks(known), 0.5)]
        )

    @cached_property
    def thirds(self) -> np.ndarray:
        """By level, from 1."""
        thirds = np.zeros(self.counts.shape, np.int64)
        thirds[:, 1:] = 1 + np.minimum(quantile_bins(self.counts[:, 1:], 3), 2)
        return thirds

    @cached_property
    def bin_of_level(self) -> np.ndarray:
        """Few values stay apart, many numbers go in thirds, and rare categories together."""
        own = np.minimum(np.arange(self.counts.shape[1]), MOST_BINS)
        return np.where(self.is_continuous[:, None], self.thirds, own).astype(np.uint8)

    @cached_property
    def bins(self) -> np.ndarray:
        if self.counts.shape[1] <= FEW_VALUES + 1:
            return self.codes
        return look_up(self.bin_of_level, self.codes)

    @cached_property
    def trend_of_level(self) -> np.ndarray:
        """Centred: even steps for few values, as for an allele's copies, or normal scores."""
        steps, known = np.arange(self.counts.shape[1]), self.counts[:, 1:]
        trend = np.where(self.is_continuous[:, None], special.ndtri(self.midranks), steps)
        trend -= ((trend[:, 1:] * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None]
        return trend * (steps > 0) * self.is_ordered[:, None]


def look_up(tables: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row of `codes` through its own row of `tables`."""
    if len(tables) == 1:
        return tables[0].take(codes)
    return tables.take(offset(codes, tables.shape[1]))


def offset(codes: np.ndarray, width: int) -> np.ndarray:
    """Codes below `width`, moved so that no two rows share one."""
    return codes + np.arange(0, len(codes) * width, width)[:, None]


def indicators(codes: np.ndarray) -> np.ndarray:
    """Rows × the codes that occur, but for the commonest."""
    counts = np.bincount(codes)
    counts[counts.argmax()] = 0
    return (codes == np.flatnonzero(counts)[:, None]).astype(np.float64).T


def renumbered(codes: np.ndarray) -> np.ndarray:
    """From 0 in the same order, with none skipped."""
    if codes.max() > 4 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return (np.bincount(codes).astype(bool).cumsum() - 1).take(codes)


def _count(codes: np.ndarray) -> np.ndarray:
    width = int(codes.max()) + 1
    if width <= FEW_VALUES:
        return np.stack([(codes == code).sum(axis=1, dtype=np.int32) for code in range(width)], 1)
    flat = np.bincount(offset(codes, width).ravel(), minlength=len(codes) * width)
    return flat.reshape(-1, width).astype(np.int32)


def _ranks(cells: np.ndarray) -> np.ndarray:
    """Whole numbers from 1 in the order of each row's cells, and 0 for NaN."""
    if np.fmin.reduce(cells, axis=None) >= 0 and np.fmax.reduce(cells, axis=None) < QUANTILES:
        known = np.fmax(cells, -1)
        if ((small := known.astype(np.int8)) == known).all():
            return np.ascontiguousarray(small + 1).view(np.uint8)
    order = np.argsort(cells, axis=1)
    ordered, ranks = np.take_along_axis(cells, order, 1), np.ones(cells.shape, np.int32)
    ranks[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    np.put_along_axis(ranks, order, ranks.cumsum(axis=1) * (ordered == ordered), 1)
    return ranks


def levels_of(table: Table, features: np.ndarray) -> Levels:
    codes, is_nominal = _ranks(table.storage.cells(features).T), table.is_nominal[features]
    counts = _count(codes)
    known = counts[:, 1:].astype(np.int64)
    levels, n_values = (known > 0).cumsum(axis=1), np.count_nonzero(known, axis=1)
    if (is_fine := ~is_nominal & (n_values > QUANTILES)).any():
        quantiles = np.minimum(quantile_bins(known[is_fine], QUANTILES), QUANTILES - 1)
        # Ties leave some quantiles empty, and levels are numbered without those.
        quantiles = np.maximum.accumulate(np.where(known[is_fine] > 0, quantiles, -1), axis=1)
        levels[is_fine] = (np.diff(quantiles, prepend=-1) > 0).cumsum(axis=1)
    if (is_many := is_nominal & (n_values > FEW_VALUES)).any():
        places = np.argsort(-known[is_many], axis=1, kind="stable").argsort(axis=1)
        levels[is_many] = np.minimum(places + 1, MOST_CATEGORIES)
    if ((levels != np.arange(1, counts.shape[1])) & (known > 0)).any():
        codes = look_up(np.pad(levels, ((0, 0), (1, 0))).astype(np.uint8), codes)
        counts = _count(codes)
    has_labels = np.array([feature in table.originals for feature in features.tolist()])
    is_ordered = ~is_nominal | (n_values <= 2) | ~(is_many | has_labels)
    return Levels(codes.astype(np.uint8, copy=False), counts, is_ordered)


def _hashes(rows: np.ndarray) -> np.ndarray:
    """Of each row's bytes. Zeros at its end change nothing."""
    cells = np.ascontiguousarray(rows).view(np.uint8)
    words = np.pad(cells, ((0, 0), (0, -cells.shape[1] % 8))).view(np.uint64)
    return mix(words) @ position_keys(words.shape[1])


class Columns:
    """The distinct features that vary, in an order that their cells decide.

    So no result depends on the order of the table's columns, not even by rounding.

    features     their positions in the table
    place        each of the table's features among them, which copies share; -1 if left out
    signatures   a hash of each one's counts
    """

    def __init__(self, table: Table, candidates: np.ndarray, workers: Workers) -> None:
        self.table, self.n_rows = table, table.n_rows
        # A byte for each cell would be many times the size of a genome or a sparse matrix.
        self._is_kept = (
            isinstance(table.storage, Dense) or len(candidates) * self.n_rows <= _MOST_CELLS_KEPT
        )
        with scratch.on_disk(table.storage.is_mapped):
            self._codes = scratch.empty((len(candidates) * self._is_kept, self.n_rows), np.uint8)
        self._is_ordered, varies = np.zeros((2, len(candidates)), bool)
        contents, signatures = np.zeros((2, len(candidates)), np.uint64)

        def read(block: np.ndarray) -> np.ndarray:
            levels = levels_of(table, candidates[block])
            if self._is_kept:
                self._codes[block] = levels.codes
            self._is_ordered[block] = levels.is_ordered
            varies[block] = np.count_nonzero(levels.counts, axis=1) > 1
            contents[block] = _hashes(levels.codes) + levels.is_ordered
            signatures[block] = _hashes(levels.counts)
            return levels.counts

        blocks = self.blocks(np.arange(len(candidates)))
        counts = list(workers.map(read, blocks, "ranking the values"))
        width = max((each.shape[1] for each in counts), default=1)
        self._counts = np.zeros((len(candidates), width), np.int32)
        for block, each in zip(blocks, counts, strict=True):
            self._counts[block, : each.shape[1]] = each

        varying = np.flatnonzero(varies)
        _, firsts, sets = np.unique(contents[varying], return_index=True, return_inverse=True)
        order = np.argsort(signatures[varying[firsts]], kind="stable")
        self._sources = varying[firsts[order]]
        self.features, self.signatures = candidates[self._sources], signatures[self._sources]
        self.place = np.full(table.n_features, -1)
        self.place[candidates[varying]] = order.argsort()[sets]

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, places: np.ndarray | list[int]) -> Levels:
        if not self._is_kept:
            return levels_of(self.table, self.features[places])
        sources = self._sources[places]
        counts = self._counts[sources]
        width = np.flatnonzero(counts.any(axis=0))[-1] + 1
        return Levels(self._codes[sources], counts[:, :width], self._is_ordered[sources])

    def numbers(self, place: int) -> np.ndarray:
        """A number's standardised column, with far outliers pulled in and 0 where it is missing."""
        values, known = self.table.column(self.features[place])
        found, own = np.zeros((self.n_rows, 1)), clip_outliers(values[known].astype(np.float64))
        found[known, 0] = (own - own.mean()) / (own.std() or 1)
        return found

    def commonest(self, places: np.ndarray) -> np.ndarray:
        """How many rows have each feature's commonest level."""
        return self._counts.max(axis=1)[self._sources[places]]

    def row_hashes(self, places: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Of each row's levels in some features: one that tells rows apart, and one for drawing
        rows, which the order of neither the rows nor the columns changes."""
        contents, lots = np.zeros((2, self.n_rows), np.uint64)
        keys = position_keys(len(places))
        for block in self.blocks(np.arange(len(places))):
            levels = self[places[block]]
            of_level = np.arange(levels.counts.shape[1], dtype=np.uint64) + np.uint64(seed)
            hashes = look_up(mix(of_level + self.signatures[places[block], None]), levels.codes)
            contents += keys[block] @ hashes
            lots += hashes.sum(axis=0)
        return contents, mix(lots)

    def blocks(self, items: np.ndarray) -> list[np.ndarray]:
        """So many at a time that their cells stay in the cache."""
        return in_blocks(items, max(1, _CELLS_AT_ONCE // max(self.n_rows, 128)))
