"""The k nearest rows of each group, through the screen: shortlist, then settle what is in doubt."""

from collections.abc import Callable, Iterator
from itertools import chain, count
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearhit._engine.blocks import Distances, Need, Neighbours, shortlist
from nearhit._engine.guesses import guess_limits
from nearhit._engine.panel_screen import PanelScreen
from nearhit._engine.route import Estimates, ScreeningRoute
from nearhit._engine.terms import round_up
from nearhit._engine.workers import Workers, in_blocks, split
from nearhit._kernels import shortlists
from nearhit._kernels.shortlists import NO_LIMIT, WIDTH
from nearhit._kernels.tiles import LANES
from nearhit._memory import fits_in_memory

T = TypeVar("T")
Stripe = tuple[int, int]

_WIDEST_STRIPE = 1024
_MOST_QUERIES = 256
_DIFFS_PER_CALL = 2**23
_DIFFS_PER_TILE = 2**31
_DIFFS_PER_TASK = 2**28
_ENTRIES_PER_BLOCK = 2**17
_SUMMED_DIFFS_PER_BLOCK = 2**26
_MOST_ENTRIES = 2**25  # in all shortlists, unless they are as few as _MOST_ENTRIES_PER_ROW
_MOST_ENTRIES_PER_ROW = 512


class ScreenedSearch:
    def __init__(self, route: ScreeningRoute, screen: Estimates, k: int, need: Need) -> None:
        self.route, self.layout, self.k, self.need = route, route.layout, k, need
        self.screen = screen
        self.capacity = round_up(2 * k + 12, WIDTH)
        self.n_groups, self.n_rows = len(self.layout.sizes), len(self.layout.candidates)
        self.groups = self.layout.groups[self.layout.candidates]

    @property
    def fits_all_rows(self) -> bool:
        """Whether every row's shortlists can be kept at once, so that each pair is met once."""
        per_row = self.n_groups * self.capacity
        are_few = per_row <= _MOST_ENTRIES_PER_ROW or per_row * self.n_rows <= _MOST_ENTRIES
        return are_few and fits_in_memory(16 * per_row * self.n_rows)  # in half of what is free

    def scan(self, rows: np.ndarray) -> Neighbours:
        """The neighbours of any rows, from their estimates to all candidates."""
        estimates = self.screen.estimates(rows)
        estimates[self.layout.own_cells(rows)] = NO_LIMIT
        block, slack = Distances(rows, self.layout, estimates), self.screen.slack
        return self.settle(shortlist(block, self.k, lambda kth: kth + slack, self.route.sort))

    def map_all(
        self, reduce: Callable[[Neighbours], T], workers: Workers, size: int
    ) -> Iterator[T]:
        """Reduce the neighbours of all candidates, meeting each pair once.

        Rows whose lists end up short, as under many ties, are then scanned, `size` at a time.
        """
        lists = self._empty_lists(self.n_rows)
        if isinstance(self.screen, PanelScreen):
            guess_limits(self.screen, self.k, lists[3], workers)
        self._fill(lists, workers)

        def finish(positions: range) -> tuple[list[T], np.ndarray]:
            rows = self.layout.order[positions.start : positions.stop]
            found, complete = self._collect(lists, positions, rows)
            return [reduce(self.settle(found))] if len(found.rows) else [], rows[~complete]

        n_features = self.route.metric.table.n_features
        most = min(
            _ENTRIES_PER_BLOCK // (self.n_groups * self.capacity),
            _SUMMED_DIFFS_PER_BLOCK // (self.n_groups * self.k * n_features),
        )
        left_over = []
        for results, rest in workers.map(finish, split(range(self.n_rows), most), "scoring"):
            left_over.append(rest)
            yield from results
        yield from self._map_scans(reduce, np.concatenate(left_over), workers, size)

    def map_rows(
        self, reduce: Callable[[Neighbours], T], rows: np.ndarray, workers: Workers, size: int
    ) -> Iterator[T]:
        """Reduce the neighbours of any rows, in their order. A scan takes `size` rows at a time."""
        n_features = self.route.metric.table.n_features
        most = min(_DIFFS_PER_TILE / (self.n_rows * (n_features + 32)), _MOST_QUERIES)
        most = min(most, _ENTRIES_PER_BLOCK / (self.n_groups * self.capacity))
        if not isinstance(screen := self.screen, PanelScreen) or most < 2 * size:
            return self._map_scans(reduce, rows, workers, size)

        def search(block: np.ndarray) -> list[T]:
            if (found := self._search(screen, block, size)) is not None:
                return [reduce(found)]
            return list(self._map_scans(reduce, block, workers.serial(), size))

        blocks = in_blocks(rows, int(most) // LANES * LANES or int(most))
        return chain.from_iterable(workers.map(search, blocks, "scanning"))

    def _map_scans(
        self, reduce: Callable[[Neighbours], T], rows: np.ndarray, workers: Workers, size: int
    ) -> Iterator[T]:
        return workers.map(lambda b: reduce(self.scan(b)), in_blocks(rows, size), "scanning")

    def _search(self, screen: PanelScreen, rows: np.ndarray, most_scans: int) -> Neighbours | None:
        """Through shortlists; None if too many of the rows have more ties than those can keep."""
        lists, own = self._empty_lists(len(rows)), self.layout.position[rows]
        estimate, tile, everyone = screen.from_rows(rows), None, (0, len(rows))
        for start in range(0, self.n_rows, _WIDEST_STRIPE // 2):
            stripe = (start, min(start + _WIDEST_STRIPE // 2, self.n_rows))
            tile = estimate(stripe, tile)
            self._offer(tile, everyone, stripe, own, lists)
        found, complete = self._collect(lists, range(len(rows)), rows)
        if np.count_nonzero(~complete) > most_scans:
            return None
        if complete.all():
            return self.settle(found)
        found = self.settle(found).followed_by(self.scan(rows[~complete]))
        return found.of_rows(np.argsort(np.argsort(~complete, kind="stable")))

    def _empty_lists(self, n_rows: int) -> tuple[np.ndarray, ...]:
        shape = (self.n_groups, n_rows, self.capacity)
        limits = np.full(self.n_groups * n_rows + WIDTH, NO_LIMIT, np.int32)
        return (
            np.empty(shape, np.int32),
            np.empty(shape, np.int32),
            np.zeros(shape[:2], np.int32),
            limits[:-WIDTH].reshape(shape[:2]),
        )

    def _offer(
        self, tile: np.ndarray, ours: Stripe, theirs: Stripe, own: Any, lists: tuple[Any, ...]
    ) -> None:
        groups, ends = self.groups, self.layout.ends
        shortlists.offer(tile, ours, theirs, own, groups, ends, lists, self.k, self.screen.slack)

    def _fill(self, lists: tuple[np.ndarray, ...], workers: Workers) -> None:
        n_features = self.route.metric.table.n_features
        # A table is cut for threads only where its tiles stay worth a call.
        width = max(self.n_rows // 4, int((_DIFFS_PER_CALL / (n_features + 32)) ** 0.5))
        width = min(width, max(self.n_rows // 16, _WIDEST_STRIPE // 2), _WIDEST_STRIPE)
        width = min(width, int((_DIFFS_PER_TILE / n_features) ** 0.5))
        width = round_up(max(width, 1), 2 * WIDTH)
        stripes = [(s, min(s + width, self.n_rows)) for s in range(0, self.n_rows, width)]

        def offer(task: _Task) -> int:
            try:
                for earlier in task.after:
                    earlier.wait()
                for first, second in task.meetings:
                    ours, theirs = stripes[first], stripes[second]
                    self._offer(self.screen.tile(ours, theirs), ours, theirs, None, lists)
            finally:
                task.done.set()
            return len(task.meetings)

        n_stripes = len(stripes)
        most = min(_DIFFS_PER_TASK // (width * width * (n_features + 32)), n_stripes / 8)
        with workers.stage("searching", n_stripes * (n_stripes + 1) // 2) as advance:
            for n_tiles in workers.stream(offer, _schedule(n_stripes, most)):
                advance(n_tiles)

    def _collect(
        self, lists: tuple[np.ndarray, ...], positions: range, rows: np.ndarray
    ) -> tuple[Neighbours, np.ndarray]:
        """The rows whose lists are complete, and which those are."""
        n_lists = len(positions) * self.n_groups
        complete, starts = np.empty(len(positions), bool), np.empty(n_lists + 1, np.int64)
        members = np.empty(n_lists * self.capacity, np.int64)
        distances = np.empty(n_lists * self.capacity)
        out = (complete, starts, members, distances)
        shortlists.collect((positions.start, positions.stop), lists, self.k, self.screen.slack, out)
        starts = starts[: complete.sum() * self.n_groups + 1]
        members, distances = self.layout.order[members[: starts[-1]]], distances[: starts[-1]]
        return Neighbours(rows[complete], self.n_groups, starts, members, distances), complete

    def settle(self, found: Neighbours) -> Neighbours:
        """Turn sorted estimates into distances, exact wherever the rule could tell."""
        doubts = np.flatnonzero(not self.screen.is_exact and self._in_doubt(found))
        np.divide(found.distances, self.screen.unit, out=found.distances)
        if len(doubts):
            first, second = found.queries[doubts], found.members[doubts]
            found.distances[doubts] = self.route.pair_distances(first, second)
            found.sort(self.route.sort)
        return found

    def _in_doubt(self, found: Neighbours) -> np.ndarray:
        estimates, slack = found.distances, self.screen.slack
        if self.need == "members":
            return estimates >= found.by_entry(found.at_place(self.k) - slack)
        if self.need == "order":
            close = (np.diff(estimates, prepend=0) <= slack) & (found.places > 0)
            return close | np.roll(close, -1)
        return np.ones(len(estimates), bool)


class _Task(NamedTuple):
    meetings: list[tuple[int, int]]
    after: set[Event]
    done: Event


def _schedule(n_stripes: int, most: float) -> Iterator[_Task]:
    """In round r, stripe i meets stripe r - i, so no two tiles of a round share a row.

    A task waits for the last ones on its stripes. Every list then sees its offers in one order,
    for any number of threads.
    """
    last: dict[int, Event] = {}
    last_used, clock = [0] * n_stripes, count(1)
    for turn in range(n_stripes):
        meetings = [(i, j) for i in range(n_stripes) if i <= (j := (turn - i) % n_stripes)]
        meetings.sort(key=lambda meeting: max(last_used[stripe] for stripe in meeting))
        for first, second in meetings:  # so the stripes that have rested longest go first
            last_used[first] = last_used[second] = next(clock)
        for some in split(meetings, most):
            stripes, done = {stripe for meeting in some for stripe in meeting}, Event()
            yield _Task(some, {last[stripe] for stripe in stripes if stripe in last}, done)
            last.update(dict.fromkeys(stripes, done))
