"""From a screen's estimates to each row's sorted candidates, through the compiled kernels."""

from typing import NamedTuple

import numpy as np

from nearhit._relief.backends.screens.protocols import DistanceScreen
from nearhit._relief.core.blocks import Distances, Layout, Neighbors, Sorter, find_candidates
from nearhit._relief.kernels import candidates
from nearhit._relief.kernels.candidates import NO_LIMIT, Lists, Sorted
from nearhit._relief.kernels.masks import FIND_SPACE, WIDTH

RowBlock = tuple[int, int]
_SPARE = 2**16  # entries


class PartialLists(NamedTuple):
    """Some rows' lists from some tiles. `limits` and `sizes` are groups × rows."""

    limits: np.ndarray
    sizes: np.ndarray
    entries: np.ndarray


class CandidateLists:
    """Lists of a fixed capacity, for `n_rows` rows. Tiles may be pushed in any order."""

    def __init__(self, layout: Layout, n_rows: int, capacity: int, k: int, slack: int) -> None:
        self.layout, self.k, self.slack = layout, k, slack
        count = len(layout.sizes) * n_rows
        distances, members = np.empty((2, count * capacity), np.int32)
        limits = np.full(count + WIDTH, NO_LIMIT, np.int32)
        self.lists = Lists(distances, members, np.zeros(count, np.int32), limits, n_rows, capacity)
        self.limits = limits[:count].reshape(-1, n_rows)

    def push(
        self, tile: np.ndarray, ours: RowBlock, theirs: RowBlock, own: np.ndarray | None = None
    ) -> None:
        """To the rows of both sides; or to ours alone, given their own positions."""
        groups, space = (self.layout.by_position, self.layout.ends), np.empty(FIND_SPACE, np.int32)
        candidates.push(tile, ours, theirs, own, groups, self.lists, self.k, self.slack, space)

    def take_out(self, rows: RowBlock) -> PartialLists:
        sizes = self.lists.sizes.reshape(self.limits.shape)[:, slice(*rows)]
        entries = np.empty((2, sizes.sum()), np.int32)
        count = candidates.take_out(rows, self.lists, self.k, self.slack, entries)
        limits = self.limits[:, slice(*rows)]
        return PartialLists(limits.copy(), sizes.copy(), entries[:, :count].copy())

    def merge(self, rows: RowBlock, part: PartialLists) -> None:
        """Beyond either's limit, a merged list may lack rows."""
        limits = self.limits[:, slice(*rows)]
        np.minimum(limits, part.limits, out=limits)
        # A message's arrays may be read-only or unaligned, and each kind would be compiled anew.
        candidates.merge(
            rows, self.lists, self.k, self.slack, part.sizes.copy(), part.entries.copy()
        )

    def collect(self, places: range, rows: np.ndarray) -> tuple[Neighbors, np.ndarray]:
        """The rows whose lists are complete, and which those are."""
        n_lists, capacity = len(rows) * len(self.limits), self.lists.capacity
        complete, space = np.empty(len(rows), bool), np.empty((2, capacity), np.int32)
        out, block = _empty(n_lists, n_lists * capacity), (places.start, places.stop)
        order = self.layout.order
        candidates.collect(block, self.lists, self.k, self.slack, order, space, complete, out)
        return _filled(rows[complete], len(self.limits), out), complete


def scan(
    screen: DistanceScreen, layout: Layout, rows: np.ndarray, k: int, size: float
) -> Neighbors:
    """Any rows' candidates, however many tie. `size` is a guess at a list's mean length."""
    tile, n_lists = screen.estimates(rows), len(rows) * len(layout.sizes)
    tile[layout.own_cells(rows)] = NO_LIMIT
    rest = np.empty((4, int(layout.sizes.max()) + 2 * k + WIDTH), np.int32)
    space = np.empty(FIND_SPACE, np.int32), rest[0], rest[1], rest[2:]
    while True:
        out = _empty(n_lists, min(int(size * n_lists) + _SPARE, len(rows) * len(layout.candidates)))
        if candidates.select(tile, layout.ends, k, screen.slack, layout.order, space, out):
            return _filled(rows, len(layout.sizes), out)
        size *= 4


def scan_few(
    screen: DistanceScreen, layout: Layout, rows: np.ndarray, k: int, sort: Sorter
) -> Neighbors:
    """The same in NumPy, for so few lists that they are not worth compiling `select`."""
    values = screen.estimates(rows)[: len(rows), : len(layout.candidates)]
    values[layout.own_cells(rows)] = NO_LIMIT
    return find_candidates(Distances(rows, layout, values, sort), k, lambda kth: kth + screen.slack)


def _empty(n_lists: int, n_entries: int) -> Sorted:
    return np.zeros(n_lists + 1, np.int64), np.empty(n_entries, np.int64), np.empty(n_entries)


def _filled(rows: np.ndarray, n_groups: int, out: Sorted) -> Neighbors:
    starts = out[0][: len(rows) * n_groups + 1]
    return Neighbors(rows, n_groups, starts, out[1][: starts[-1]], out[2][: starts[-1]])
