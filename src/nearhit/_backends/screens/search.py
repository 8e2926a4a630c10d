"""Each group's k nearest rows, through a screen: list candidates, then refine the uncertain."""

from collections.abc import Callable, Iterator
from itertools import chain, count
from threading import Event
from typing import NamedTuple, TypeVar

import numpy as np

from nearhit._backends.screens.limits import guess_limits
from nearhit._backends.screens.panels import PanelScreen
from nearhit._backends.screens.protocols import Estimates, Refiner
from nearhit._backends.screens.terms import round_up
from nearhit._core.blocks import Distances, Need, Neighbors, find_candidates
from nearhit._core.workers import Workers, in_blocks, split
from nearhit._kernels import candidates
from nearhit._kernels.candidates import NO_LIMIT, WIDTH, Lists
from nearhit._kernels.tiles import LANES
from nearhit._utils.memory import fits_in_memory

T = TypeVar("T")
RowBlock = tuple[int, int]

_WIDEST_BLOCK = 1024
_MOST_QUERIES = 256
_DIFFS_PER_CALL = 2**23
_DIFFS_PER_TILE = 2**31
_DIFFS_PER_TASK = 2**28
_ENTRIES_PER_BLOCK = 2**17
_SUMMED_DIFFS_PER_BLOCK = 2**26
_MOST_ENTRIES = 2**25  # in all candidate lists, unless they are as few as _MOST_ENTRIES_PER_ROW
_MOST_ENTRIES_PER_ROW = 512


class ScreenedSearch:
    """`size` is how many rows at a time may be scanned, by their estimates to all candidates."""

    def __init__(
        self, backend: Refiner, screen: Estimates, k: int, need: Need, workers: Workers, size: int
    ) -> None:
        self.backend, self.layout, self.k, self.need = backend, backend.layout, k, need
        self.screen, self.workers, self.size = screen, workers, size
        self.capacity = round_up(2 * k + 12, WIDTH)
        self.n_groups, self.n_rows = len(self.layout.sizes), len(self.layout.candidates)
        self.groups = self.layout.groups[self.layout.candidates]

    def map(self, reduce: Callable[[Neighbors], T], rows: np.ndarray | None) -> Iterator[T]:
        if rows is None and self._fits_all_rows:
            return self._map_all(reduce)
        return self._map_rows(reduce, self.layout.candidates if rows is None else rows)

    @property
    def _fits_all_rows(self) -> bool:
        """Whether all candidate lists can be kept at once, so that each pair is computed once."""
        per_row = self.n_groups * self.capacity
        are_few = per_row <= _MOST_ENTRIES_PER_ROW or per_row * self.n_rows <= _MOST_ENTRIES
        return are_few and fits_in_memory(16 * per_row * self.n_rows)  # in half of what is free

    def scan(self, rows: np.ndarray) -> Neighbors:
        """The neighbours of any rows, from their estimates to all candidates."""
        estimates = self.screen.estimates(rows)
        estimates[self.layout.own_cells(rows)] = NO_LIMIT
        block, slack = Distances(rows, self.layout, estimates, self.backend.sort), self.screen.slack
        return self.refine(find_candidates(block, self.k, lambda kth: kth + slack))

    def _map_all(self, reduce: Callable[[Neighbors], T]) -> Iterator[T]:
        """Reduce the neighbours of all candidates, computing each pair once.

        Rows whose lists end up short, as under many ties, are then scanned.
        """
        lists, workers = self._empty_lists(self.n_rows), self.workers
        if isinstance(self.screen, PanelScreen):
            guess_limits(self.screen, self.k, lists.limits, workers)
        self._fill(lists, workers)

        def finish(positions: range) -> tuple[list[T], np.ndarray]:
            rows = self.layout.order[positions.start : positions.stop]
            found, complete = self._collect(lists, positions, rows)
            return [reduce(self.refine(found))] if len(found.rows) else [], rows[~complete]

        n_features = self.backend.metric.table.n_features
        most = min(
            _ENTRIES_PER_BLOCK // (self.n_groups * self.capacity),
            _SUMMED_DIFFS_PER_BLOCK // (self.n_groups * self.k * n_features),
        )
        left_over = []
        for results, rest in workers.map(finish, split(range(self.n_rows), most), "scoring"):
            left_over.append(rest)
            yield from results
        yield from self._map_scans(reduce, np.concatenate(left_over), workers)

    def _map_rows(self, reduce: Callable[[Neighbors], T], rows: np.ndarray) -> Iterator[T]:
        """Reduce the neighbours of any rows, in their order."""
        workers, size = self.workers, self.size
        n_features = self.backend.metric.table.n_features
        most = min(_DIFFS_PER_TILE / (self.n_rows * (n_features + 32)), _MOST_QUERIES)
        most = min(most, _ENTRIES_PER_BLOCK / (self.n_groups * self.capacity))
        if not isinstance(screen := self.screen, PanelScreen) or most < 2 * size:
            return self._map_scans(reduce, rows, workers)

        def search(block: np.ndarray) -> list[T]:
            if (found := self._search(screen, block, size)) is not None:
                return [reduce(found)]
            return list(self._map_scans(reduce, block, workers.serial()))

        blocks = in_blocks(rows, int(most) // LANES * LANES or int(most))
        return chain.from_iterable(workers.map(search, blocks, "scanning"))

    def _map_scans(
        self, reduce: Callable[[Neighbors], T], rows: np.ndarray, workers: Workers
    ) -> Iterator[T]:
        return workers.map(lambda b: reduce(self.scan(b)), in_blocks(rows, self.size), "scanning")

    def _search(self, screen: PanelScreen, rows: np.ndarray, most_scans: int) -> Neighbors | None:
        """Through candidate lists; None if too many rows have more ties than those keep."""
        lists, own = self._empty_lists(len(rows)), self.layout.position[rows]
        estimate, tile, everyone = screen.from_rows(rows), None, (0, len(rows))
        for start in range(0, self.n_rows, _WIDEST_BLOCK // 2):
            row_block = (start, min(start + _WIDEST_BLOCK // 2, self.n_rows))
            tile = estimate(row_block, tile)
            self._push(tile, everyone, row_block, own, lists)
        found, complete = self._collect(lists, range(len(rows)), rows)
        if np.count_nonzero(~complete) > most_scans:
            return None
        if complete.all():
            return self.refine(found)
        found = self.refine(found).followed_by(self.scan(rows[~complete]))
        return found.of_rows(np.argsort(np.argsort(~complete, kind="stable")))

    def _empty_lists(self, n_rows: int) -> Lists:
        shape = (self.n_groups, n_rows, self.capacity)
        limits = np.full(self.n_groups * n_rows + WIDTH, NO_LIMIT, np.int32)
        return Lists(
            np.empty(shape, np.int32),
            np.empty(shape, np.int32),
            np.zeros(shape[:2], np.int32),
            limits[:-WIDTH].reshape(shape[:2]),
        )

    def _push(
        self,
        tile: np.ndarray,
        ours: RowBlock,
        theirs: RowBlock,
        own: np.ndarray | None,
        lists: Lists,
    ) -> None:
        groups, ends = self.groups, self.layout.ends
        candidates.push(tile, ours, theirs, own, groups, ends, lists, self.k, self.screen.slack)

    def _fill(self, lists: Lists, workers: Workers) -> None:
        n_features = self.backend.metric.table.n_features
        # A table is cut for threads only where its tiles stay worth a call.
        width = max(self.n_rows // 4, int((_DIFFS_PER_CALL / (n_features + 32)) ** 0.5))
        width = min(width, max(self.n_rows // 16, _WIDEST_BLOCK // 2), _WIDEST_BLOCK)
        width = min(width, int((_DIFFS_PER_TILE / n_features) ** 0.5))
        width = round_up(max(width, 1), 2 * WIDTH)
        row_blocks = [(s, min(s + width, self.n_rows)) for s in range(0, self.n_rows, width)]

        def push(task: _Task) -> int:
            try:
                for earlier in task.after:
                    earlier.wait()
                for first, second in task.tiles:
                    ours, theirs = row_blocks[first], row_blocks[second]
                    self._push(self.screen.tile(ours, theirs), ours, theirs, None, lists)
            finally:
                task.done.set()
            return len(task.tiles)

        n_blocks = len(row_blocks)
        most = min(_DIFFS_PER_TASK // (width * width * (n_features + 32)), n_blocks / 8)
        with workers.stage("searching", n_blocks * (n_blocks + 1) // 2) as advance:
            for n_tiles in workers.stream(push, _schedule(n_blocks, most)):
                advance(n_tiles)

    def _collect(
        self, lists: Lists, positions: range, rows: np.ndarray
    ) -> tuple[Neighbors, np.ndarray]:
        """The rows whose lists are complete, and which those are."""
        n_lists = len(positions) * self.n_groups
        complete, starts = np.empty(len(positions), bool), np.empty(n_lists + 1, np.int64)
        members = np.empty(n_lists * self.capacity, np.int64)
        distances = np.empty(n_lists * self.capacity)
        out = (complete, starts, members, distances)
        candidates.collect((positions.start, positions.stop), lists, self.k, self.screen.slack, out)
        starts = starts[: complete.sum() * self.n_groups + 1]
        members, distances = self.layout.order[members[: starts[-1]]], distances[: starts[-1]]
        return Neighbors(rows[complete], self.n_groups, starts, members, distances), complete

    def refine(self, found: Neighbors) -> Neighbors:
        """Turn sorted estimates into distances, exact wherever the rule could tell."""
        uncertain = np.flatnonzero(not self.screen.is_exact and self._is_uncertain(found))
        np.divide(found.distances, self.screen.unit, out=found.distances)
        if len(uncertain):
            first, second = found.queries[uncertain], found.members[uncertain]
            found.distances[uncertain] = self.backend.pair_distances(first, second)
            found.sort(self.backend.sort)
        return found

    def _is_uncertain(self, found: Neighbors) -> np.ndarray:
        estimates, slack = found.distances, self.screen.slack
        if self.need == "members":
            return estimates >= found.by_entry(found.at_rank(self.k) - slack)
        if self.need == "order":
            close = (np.diff(estimates, prepend=0) <= slack) & (found.places > 0)
            return close | np.roll(close, -1)
        return np.ones(len(estimates), bool)


class _Task(NamedTuple):
    tiles: list[tuple[int, int]]
    after: set[Event]
    done: Event


def _schedule(n_blocks: int, most: float) -> Iterator[_Task]:
    """In round r, blocks i and r - i make a tile, so no two tiles of a round share a row.

    A task waits for the last ones on its blocks. Every list then sees its rows in one order,
    for any number of threads.
    """
    last: dict[int, Event] = {}
    last_used, clock = [0] * n_blocks, count(1)
    for turn in range(n_blocks):
        tiles = [(i, j) for i in range(n_blocks) if i <= (j := (turn - i) % n_blocks)]
        tiles.sort(key=lambda tile: max(last_used[row_block] for row_block in tile))
        for first, second in tiles:  # so the blocks that have rested longest go first
            last_used[first] = last_used[second] = next(clock)
        for some in split(tiles, most):
            row_blocks, done = {row_block for tile in some for row_block in tile}, Event()
            yield _Task(
                some, {last[row_block] for row_block in row_blocks if row_block in last}, done
            )
            last.update(dict.fromkeys(row_blocks, done))
