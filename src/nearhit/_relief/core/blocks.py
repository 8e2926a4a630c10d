"""What passes between a backend and a rule, for one block of query rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

TIE = 1e-11  # distances this close, relative to max(1, distance), are equal

# What a rule must know of the k nearest: which rows they are, their order, or how far they are.
Need = Literal["members", "order", "distances"]
Sorter = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


class PairArrays(NamedTuple):
    """`Pairs` as the kernels take them."""

    first: np.ndarray
    second: np.ndarray
    slots: np.ndarray
    weights: np.ndarray


class Pairs(NamedTuple):
    """Each pair of rows adds its weight times its diffs to the sums of one slot.

    With `sizes`, that many pairs in a row share one entry of `first`, `slots` and `weights`.
    """

    first: np.ndarray
    second: np.ndarray
    slots: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray | None = None

    @classmethod
    def joined(cls, batches: Sequence["Pairs"]) -> "Pairs":
        if len(batches) == 1:
            return batches[0]
        arrays = (batch.one_by_one().arrays for batch in batches)
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    @property
    def arrays(self) -> PairArrays:
        return PairArrays(self.first, self.second, self.slots, self.weights)

    @property
    def run_sizes(self) -> np.ndarray:
        return np.ones_like(self.first) if self.sizes is None else self.sizes

    def from_both_sides(self) -> tuple[PairArrays, PairArrays]:
        arrays = self.one_by_one().arrays
        return arrays, arrays._replace(first=arrays.second, second=arrays.first)

    def one_by_one(self) -> "Pairs":
        """An entry for each pair that weighs anything."""
        first, second, slots, weights, sizes = self
        if sizes is None:
            return self
        if not weights.all():
            second, sizes = second[np.repeat(weights != 0, sizes)], sizes * (weights != 0)
        return Pairs(first.repeat(sizes), second, slots.repeat(sizes), weights.repeat(sizes))


class Layout:
    """Rows sorted by group. Those of a negative group come last, and are nobody's neighbours."""

    def __init__(self, groups: np.ndarray) -> None:
        self.groups = groups
        self.sizes = np.bincount(groups[groups >= 0])
        self.ends = np.cumsum(self.sizes)
        self.parts = [
            slice(end - size, end) for end, size in zip(self.ends, self.sizes, strict=True)
        ]
        # Narrow keys take NumPy's radix sort.
        keys = np.where(groups < 0, len(self.sizes), groups).astype(
            np.min_scalar_type(len(self.sizes))
        )
        self.order = np.argsort(keys, kind="stable")
        self.candidates = self.order[: self.ends[-1]]
        self.position = np.empty_like(self.order)
        self.position[self.order] = np.arange(len(groups))

    @cached_property
    def by_position(self) -> np.ndarray:
        """The group of each candidate."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def at_most(self, k: int) -> int:
        """No list of neighbours is longer than the largest group."""
        return min(k, int(self.sizes.max()))

    def own_cells(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where rows meet themselves, in a block of rows × candidates."""
        among = np.flatnonzero(self.groups[rows] >= 0)
        return among, self.position[rows[among]]


class Distances(NamedTuple):
    """Distances from `rows` to `layout.candidates`, infinite from a row to itself."""

    rows: np.ndarray
    layout: Layout
    values: np.ndarray
    sort: Sorter

    def of_rows(self, which: np.ndarray) -> "Distances":
        return self._replace(rows=self.rows[which], values=self.values[which])

    def nearest(self, k: int) -> "Neighbors":
        n_rows = len(self.layout.candidates)
        return find_candidates(self, k, lambda kth: kth + tie_reach(kth, n_rows))

    def select(self, chosen: np.ndarray, with_distances: bool = True) -> "Neighbors":
        """The chosen cells as unsorted lists. No row is its own neighbour."""
        rows, layout, values, _ = self
        chosen[layout.own_cells(rows)] = False
        flat, row_starts = np.flatnonzero(chosen), np.arange(len(rows)) * values.shape[1]
        ends = np.searchsorted(flat, row_starts[:, None] + layout.ends)
        counts = np.diff(ends[:, -1], prepend=0)
        columns = np.subtract(flat, np.repeat(row_starts, counts), out=flat)
        distances = np.zeros(0)
        if with_distances:
            distances = values[chosen].astype(np.float64, copy=False)
        starts = np.concatenate([[0], ends.ravel()])
        return Neighbors(rows, len(layout.sizes), starts, layout.candidates[columns], distances)


@dataclass(frozen=True)
class Neighbors:
    """A list for each query row and group, in that order, laid end to end.

    The lists that a rule gets are sorted, and hold the k nearest, all rows that tie with them,
    and perhaps a few more. Beyond the rule's `Need`, a distance may be an estimate. With `counts`,
    an entry stands for that many identical rows.
    """

    rows: np.ndarray
    n_groups: int
    starts: np.ndarray
    members: np.ndarray
    distances: np.ndarray
    counts: np.ndarray | None = None

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def by_entry(self, by_list: np.ndarray) -> np.ndarray:
        return np.repeat(by_list.ravel(), self.sizes)

    @cached_property
    def lists(self) -> np.ndarray:
        return self.by_entry(np.arange(len(self.sizes)))

    @cached_property
    def places(self) -> np.ndarray:
        return np.arange(len(self.members)) - self.by_entry(self.starts[:-1])

    @cached_property
    def queries(self) -> np.ndarray:
        return self.by_entry(np.repeat(self.rows, self.n_groups))

    def at_rank(self, place: int) -> np.ndarray:
        """Each list's distance at a place, or infinity if it is shorter."""
        found = np.full(len(self.sizes), np.inf)
        long_enough = np.flatnonzero(self.sizes > place)
        found[long_enough] = self.distances[self.starts[long_enough] + place]
        return found

    def sort(self, sorter: Sorter) -> "Neighbors":
        sorter(self.starts, self.members, self.distances)
        return self

    def within(self, bounds: np.ndarray) -> "Neighbors":
        """The entries up to a distance for each list."""
        if (is_kept := self.distances <= self.by_entry(bounds)).all():
            return self
        kept = np.flatnonzero(is_kept)
        starts = np.searchsorted(kept, self.starts)
        return self._take(kept, self.n_groups, starts)

    def of_rows(self, which: np.ndarray) -> "Neighbors":
        """The lists of some of the query rows, by their places in `rows`."""
        lists = (which[:, None] * self.n_groups + np.arange(self.n_groups)).ravel()
        starts = np.append(0, np.cumsum(sizes := self.sizes[lists]))
        entries = np.arange(starts[-1]) + np.repeat(self.starts[lists] - starts[:-1], sizes)
        return replace(self._take(entries, self.n_groups, starts), rows=self.rows[which])

    def followed_by(self, other: "Neighbors") -> "Neighbors":
        return Neighbors(
            np.append(self.rows, other.rows),
            self.n_groups,
            np.append(self.starts[:-1], other.starts + self.starts[-1]),
            np.append(self.members, other.members),
            np.append(self.distances, other.distances),
        )

    def regroup(self, groups: np.ndarray, n_groups: int) -> "Neighbors":
        """Merge each row's lists, given the new group of each. Distances must be exact."""
        lists = self.by_entry(groups + n_groups * np.arange(len(self.rows))[:, None])
        order = np.lexsort((self.distances, lists))
        starts = np.searchsorted(lists[order], np.arange(len(self.rows) * n_groups + 1))
        return self._take(order, n_groups, starts)

    def _take(self, entries: np.ndarray, n_groups: int, starts: np.ndarray) -> "Neighbors":
        members = self.members[entries]
        distances = self.distances[entries] if len(self.distances) else self.distances
        counts = None if self.counts is None else self.counts[entries]
        return Neighbors(self.rows, n_groups, starts, members, distances, counts)


def sort_with_numpy(starts: np.ndarray, members: np.ndarray, distances: np.ndarray) -> None:
    order = np.lexsort((distances, np.repeat(np.arange(len(starts) - 1), np.diff(starts))))
    members[:], distances[:] = members[order], distances[order]


def tie_reach(distances: np.ndarray | float, n_rows: int) -> np.ndarray:
    """How far past a distance a chain of ties can lead: each row may add one link."""
    return 2 * TIE * n_rows * np.maximum(1, distances)


def find_candidates(
    block: Distances, k: int, reach: Callable[[np.ndarray], np.ndarray]
) -> Neighbors:
    """From full rows of distances, each group's rows up to `reach(the k-th distance)`."""
    rows, layout, values, sort = block
    chosen = np.ones(values.shape, bool)
    n_lanes = max(4 * k, 128)
    for columns, size in zip(layout.parts, layout.sizes.tolist(), strict=True):
        if size <= k:
            continue
        part = sample = values[:, columns]
        if size >= 2 * n_lanes:
            # The k-th of many lanes' minima is at least the k-th of all, and far quicker to find.
            sample = part[:, : size - size % n_lanes].reshape(len(rows), -1, n_lanes).min(axis=1)
        bounds = reach(np.partition(sample, k - 1, axis=1)[:, k - 1].astype(np.float64))
        if values.dtype.kind == "i":
            bounds = np.minimum(bounds, np.iinfo(values.dtype).max).astype(values.dtype)
        np.less_equal(part, bounds[:, None], out=chosen[:, columns])
    found = block.select(chosen)
    return found.sort(sort).within(reach(found.at_rank(k - 1)))
