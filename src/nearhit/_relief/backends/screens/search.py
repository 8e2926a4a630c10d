"""Each group's k nearest rows, through a screen: list candidates, then refine the uncertain.

1. Numbers are quantised to 16 bits, and categories packed into bit planes. `manhattan` and
   `euclidean` prove bounds on the error of these integer distances.
2. Trial rows show how many pairs that error leaves uncertain. If too many, the screen takes
   32 bits, or the search takes float64 distances.
3. A sample of each group gives each row a guess of how far its k nearest lie.
4. Each pair is computed once, in tiles, and pushed to both rows' lists. A list holds every row
   within its limit, so pairs may come in any order, and a cluster's lists can merge. In a long
   table of plain numbers, `prefilter` rules out most pairs first.
5. A row with more ties than its list holds, or with too low a guess, is scanned again.
6. Only candidates within the error bound of a rank that matters are refined to float64.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, count
from threading import Event
from typing import NamedTuple, TypeVar

import numpy as np

from nearhit._relief.backends.screens.limits import guess_limits
from nearhit._relief.backends.screens.lists import CandidateLists, RowBlock, scan, scan_few
from nearhit._relief.backends.screens.panels import PanelScreen
from nearhit._relief.backends.screens.prefilter import Prefilter
from nearhit._relief.backends.screens.protocols import DistanceScreen, Refiner
from nearhit._relief.backends.screens.terms import round_up
from nearhit._relief.core.blocks import Need, Neighbors
from nearhit._relief.kernels.masks import WIDTH
from nearhit._relief.kernels.tiles import LANES
from nearhit._runtime.memory import fits_in_memory
from nearhit._runtime.workers import Workers, in_blocks, split

T = TypeVar("T")

ROW_BLOCK_EDGE = 2 * WIDTH
_WIDEST_BLOCK = 1024
_MOST_QUERIES = 256
_WHOLE_ROWS = 64  # with blocks this tall, a scan of whole rows is quicker than lists
_DIFFS_PER_CALL = 2**23
_DIFFS_PER_TILE = 2**31
_DIFFS_PER_TASK = 2**28
_ENTRIES_PER_BLOCK = 2**17
_SUMMED_DIFFS = 2**26, 2**29  # in a block: enough to be worth a task, and the most
_SHARING_ROWS = 160
_FEW_LEFT_OVER = 0.02  # lists to a row
_MOST_ENTRIES = 2**25  # in all candidate lists, unless they are as few as _MOST_ENTRIES_PER_ROW
_MOST_ENTRIES_PER_ROW = 512
_DIFFS_PER_ENTRY = 1500  # take as long as a place in a candidate list, beyond what a scan takes


class ScreenedSearch:
    """`size` is how many rows at a time may be scanned, by their estimates to all candidates.

    Ties and the slack make lists longer than k: for most rows, up to `longest`.
    """

    def __init__(
        self,
        backend: Refiner,
        screen: DistanceScreen,
        k: int,
        need: Need,
        workers: Workers,
        size: int,
        longest: int = 0,
    ) -> None:
        self.backend, self.layout, self.k, self.need = backend, backend.layout, k, need
        self.screen, self.workers, self.size = screen, workers, size
        self.capacity = round_up(max(2 * k + 12, longest * 5 // 4), WIDTH)
        self.longest = max(longest, k) + 2
        self.n_groups, self.n_rows = len(self.layout.sizes), len(self.layout.candidates)

    def __call__(self, reduce: Callable[[Neighbors], T], rows: np.ndarray | None) -> Iterator[T]:
        if rows is None and self.lists_pay:
            return self._map_all(reduce)
        return self._map_rows(reduce, self.layout.candidates if rows is None else rows)

    @cached_property
    def lists_pay(self) -> bool:
        """Whether to keep all candidate lists at once, so that each pair is computed once."""
        per_row = self.n_groups * self.capacity
        if per_row * _DIFFS_PER_ENTRY > self.n_rows / 2 * self.screen.diffs_per_pair:
            return self.workers.takes_shortcut("lists", False)
        are_few = per_row <= _MOST_ENTRIES_PER_ROW or per_row * self.n_rows <= _MOST_ENTRIES
        return are_few and fits_in_memory(16 * per_row * self.n_rows)  # in half of what is free

    def scan(self, rows: np.ndarray) -> Neighbors:
        """The neighbours of any rows, from their estimates to all candidates."""
        return self.refine(scan(self.screen, self.layout, rows, self.k, self.longest))

    def _map_all(self, reduce: Callable[[Neighbors], T]) -> Iterator[T]:
        """Reduce the neighbours of all candidates, computing each pair once."""
        lists = self.empty_lists(self.n_rows)
        self.guess(lists, (0, self.n_rows))
        self._fill(lists, self.workers)
        yield from self.map_lists(reduce, lists, range(self.n_rows))

    def guess(self, lists: CandidateLists, rows: RowBlock) -> None:
        if isinstance(self.screen, PanelScreen):
            guess_limits(self.screen, self.k, lists.limits, rows, self.workers)

    def map_lists(
        self, reduce: Callable[[Neighbors], T], lists: CandidateLists, positions: range
    ) -> Iterator[T]:
        """Reduce filled lists. Rows whose lists are short, as under many ties, are scanned."""

        def finish(positions: range) -> tuple[list[T], np.ndarray]:
            rows = self.layout.order[positions.start : positions.stop]
            found, complete = lists.collect(positions, rows)
            return [reduce(self.refine(found))] if len(found.rows) else [], rows[~complete]

        n_features = self.backend.metric.table.n_features
        most, workers = _ENTRIES_PER_BLOCK // (self.n_groups * self.capacity), self.workers
        if self.backend.shares_columns:  # each block reads the whole table, so they are few
            workers = workers.serial()
        else:
            # The more rows are summed together, the more neighbours they share in the cache.
            rows = np.divide(_SUMMED_DIFFS, self.n_groups * self.k * n_features)
            most = min(most, np.clip(_SHARING_ROWS, *rows))
        blocks, left_over = split(positions, most), []
        with self.workers.stage("scoring", len(blocks)) as advance:
            for results, rest in workers.map(finish, blocks):
                advance(1)
                left_over.append(rest)
                yield from results
        yield from self._map_left_over(reduce, np.concatenate(left_over), len(positions))

    def _map_left_over(
        self, reduce: Callable[[Neighbors], T], rows: np.ndarray, among: int
    ) -> Iterator[T]:
        if len(rows) * self.n_groups > _FEW_LEFT_OVER * among:
            return self._map_scans(reduce, rows, self.workers)

        def search(block: np.ndarray) -> T:
            found = scan_few(self.screen, self.layout, block, self.k, self.backend.sort)
            return reduce(self.refine(found))

        return self.workers.map(search, in_blocks(rows, self.size))

    def _map_rows(self, reduce: Callable[[Neighbors], T], rows: np.ndarray) -> Iterator[T]:
        """Reduce the neighbours of any rows, in their order."""
        workers, size = self.workers, self.size
        n_features = self.backend.metric.table.n_features
        most = min(_DIFFS_PER_TILE / (self.n_rows * (n_features + 32)), _MOST_QUERIES)
        most = min(most, _ENTRIES_PER_BLOCK / (self.n_groups * self.capacity))
        if (
            not isinstance(screen := self.screen, PanelScreen)
            or most < 2 * size
            or size >= _WHOLE_ROWS
        ):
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
        lists, own = self.empty_lists(len(rows)), self.layout.position[rows]
        estimate, tile, everyone = screen.from_rows(rows), None, (0, len(rows))
        for start in range(0, self.n_rows, _WIDEST_BLOCK // 2):
            row_block = (start, min(start + _WIDEST_BLOCK // 2, self.n_rows))
            tile = estimate(row_block, tile)
            lists.push(tile, everyone, row_block, own)
        found, complete = lists.collect(range(len(rows)), rows)
        if np.count_nonzero(~complete) > most_scans:
            return None
        if complete.all():
            return self.refine(found)
        found = self.refine(found).followed_by(self.scan(rows[~complete]))
        return found.of_rows(np.argsort(np.argsort(~complete, kind="stable")))

    def empty_lists(self, n_rows: int) -> CandidateLists:
        return CandidateLists(self.layout, n_rows, self.capacity, self.k, self.screen.slack)

    def row_blocks(self, rows: RowBlock) -> list[RowBlock]:
        """The sides of tiles. The rows must start on a multiple of ROW_BLOCK_EDGE."""
        n_features = self.backend.metric.table.n_features
        # A table is cut for threads only where its tiles stay worth a call.
        width = max(self.n_rows // 4, int((_DIFFS_PER_CALL / (n_features + 32)) ** 0.5))
        width = min(width, max(self.n_rows // 16, _WIDEST_BLOCK // 2), _WIDEST_BLOCK)
        width = min(width, int((_DIFFS_PER_TILE / n_features) ** 0.5))
        width = round_up(max(width, 1), ROW_BLOCK_EDGE)
        return [(start, min(start + width, rows[1])) for start in range(*rows, width)]

    def push(
        self, lists: CandidateLists, ours: RowBlock, theirs: RowBlock, tile: np.ndarray | None
    ) -> np.ndarray | None:
        """The pairs of two blocks. Takes a tile to reuse, and gives one."""
        if self._prefilter is None:
            lists.push(tile := self.screen.tile(ours, theirs, tile), ours, theirs)
        else:
            self._prefilter.push(lists, ours, theirs)
        return tile

    @cached_property
    def _prefilter(self) -> Prefilter | None:
        return Prefilter.of(self.screen, self.k)

    def _fill(self, lists: CandidateLists, workers: Workers) -> None:
        n_features = self.backend.metric.table.n_features
        row_blocks = self.row_blocks((0, self.n_rows))
        width = row_blocks[0][1]

        def push(task: _Task) -> int:
            try:
                for earlier in task.after:
                    earlier.wait()
                tile = None
                for first, second in task.tiles:
                    ours, theirs = row_blocks[first], row_blocks[second]
                    tile = self.push(lists, ours, theirs, tile)
            finally:
                task.done.set()
            return len(task.tiles)

        n_blocks = len(row_blocks)
        most = min(_DIFFS_PER_TASK // (width * width * (n_features + 32)), n_blocks / 8)
        with workers.stage("searching", n_blocks * (n_blocks + 1) // 2) as advance:
            for n_tiles in workers.stream(push, _schedule(n_blocks, most)):
                advance(n_tiles)

    def refine(self, found: Neighbors) -> Neighbors:
        """Turn sorted estimates into distances, exact wherever the rule could tell."""
        uncertain = np.flatnonzero(not self.screen.is_exact and self._is_uncertain(found))
        np.divide(found.distances, self.screen.unit, out=found.distances)
        if len(uncertain):
            counts = np.diff(np.searchsorted(uncertain, found.starts[:: found.n_groups]))
            first, second = found.rows.repeat(counts), found.members[uncertain]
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
