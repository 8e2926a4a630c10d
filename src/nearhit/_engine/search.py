"""The k nearest rows of each group, through the screen: shortlist, then settle what is in doubt."""

from collections.abc import Callable, Iterator
from threading import Event
from typing import NamedTuple, TypeVar

import numpy as np

from nearhit._engine.blocks import Distances, Need, Neighbours, shortlist
from nearhit._engine.guesses import guess_limits
from nearhit._engine.panel_screen import PanelScreen
from nearhit._engine.route import Estimates, ScreeningRoute
from nearhit._engine.terms import round_up
from nearhit._engine.workers import Workers, split
from nearhit._kernels import shortlists
from nearhit._kernels.shortlists import NO_LIMIT, WIDTH

T = TypeVar("T")

_WIDEST_STRIPE = 1024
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

    @property
    def fits_all_rows(self) -> bool:
        """Whether every row's shortlists can be kept at once, so that each pair is met once."""
        per_row = self.n_groups * self.capacity
        return per_row <= _MOST_ENTRIES_PER_ROW or per_row * self.n_rows <= _MOST_ENTRIES

    def scan(self, rows: np.ndarray) -> Neighbours:
        """The neighbours of any rows, from their estimates to all candidates."""
        estimates = self.screen.estimates(rows)
        estimates[self.layout.own_cells(rows)] = NO_LIMIT
        block, slack = Distances(rows, self.layout, estimates), self.screen.slack
        return self.settle(shortlist(block, self.k, lambda kth: kth + slack, self.route.sort))

    def map_all(
        self, reduce: Callable[[Neighbours], T], workers: Workers, left_over: list[np.ndarray]
    ) -> Iterator[T]:
        """Reduce the neighbours of all candidates, but for the rows with too many ties to keep.

        Those are appended to `left_over`, to be scanned.
        """
        shape = (self.n_groups, self.n_rows, self.capacity)
        limits = np.full(self.n_groups * self.n_rows + WIDTH, NO_LIMIT, np.int32)
        lists = (
            np.empty(shape, np.int32),
            np.empty(shape, np.int32),
            np.zeros(shape[:2], np.int32),
            limits[:-WIDTH].reshape(shape[:2]),
        )
        if isinstance(self.screen, PanelScreen):
            guess_limits(self.screen, self.k, lists[3], workers)
        self._fill(lists, workers)

        def finish(positions: range) -> tuple[list[T], np.ndarray]:
            found, rest = self._collect(lists, positions)
            return [reduce(self.settle(found))] if len(found.rows) else [], rest

        n_features = self.route.metric.table.n_features
        size = min(
            _ENTRIES_PER_BLOCK // (self.n_groups * self.capacity),
            _SUMMED_DIFFS_PER_BLOCK // (self.n_groups * self.k * n_features),
        )
        for results, rest in workers.map(finish, split(range(self.n_rows), size), "scoring"):
            left_over.append(rest)
            yield from results

    def _fill(self, lists: tuple[np.ndarray, ...], workers: Workers) -> None:
        n_features = self.route.metric.table.n_features
        # A table is cut for threads only where its tiles stay worth a call.
        width = max(self.n_rows // 4, int((_DIFFS_PER_CALL / (n_features + 32)) ** 0.5))
        width = min(width, max(self.n_rows // 16, _WIDEST_STRIPE // 2), _WIDEST_STRIPE)
        width = min(width, int((_DIFFS_PER_TILE / n_features) ** 0.5))
        width = round_up(max(width, 1), 2 * WIDTH)
        stripes = [(s, min(s + width, self.n_rows)) for s in range(0, self.n_rows, width)]
        groups, ends = self.layout.groups[self.layout.candidates], self.layout.ends

        def offer(task: _Task) -> int:
            try:
                for earlier in task.after:
                    earlier.wait()
                for first, second in task.meetings:
                    ours, theirs = stripes[first], stripes[second]
                    tile, slack = self.screen.tile(ours, theirs), self.screen.slack
                    shortlists.offer(tile, ours, theirs, groups, ends, lists, self.k, slack)
            finally:
                task.done.set()
            return len(task.meetings)

        count = len(stripes)
        most = min(_DIFFS_PER_TASK // (width * width * (n_features + 32)), count / 4)
        with workers.stage("searching", count * (count + 1) // 2) as advance:
            for n_tiles in workers.stream(offer, _schedule(count, most)):
                advance(n_tiles)

    def _collect(
        self, lists: tuple[np.ndarray, ...], positions: range
    ) -> tuple[Neighbours, np.ndarray]:
        n_lists = len(positions) * self.n_groups
        complete, starts = np.empty(len(positions), bool), np.empty(n_lists + 1, np.int64)
        members = np.empty(n_lists * self.capacity, np.int64)
        distances = np.empty(n_lists * self.capacity)
        out = (complete, starts, members, distances)
        shortlists.collect((positions.start, positions.stop), lists, self.k, self.screen.slack, out)
        rows = self.layout.order[positions.start : positions.stop]
        starts = starts[: complete.sum() * self.n_groups + 1]
        members, distances = self.layout.order[members[: starts[-1]]], distances[: starts[-1]]
        found = Neighbours(rows[complete], self.n_groups, starts, members, distances)
        return found, rows[~complete]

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
    for turn in range(n_stripes):
        meetings = [(i, j) for i in range(n_stripes) if i <= (j := (turn - i) % n_stripes)]
        for some in split(meetings, most):
            stripes, done = {stripe for meeting in some for stripe in meeting}, Event()
            yield _Task(some, {last[stripe] for stripe in stripes if stripe in last}, done)
            last.update(dict.fromkeys(stripes, done))
