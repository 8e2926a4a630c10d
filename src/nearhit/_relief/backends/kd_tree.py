"""The k nearest through a k-d tree for each group, which pays for many rows of few features."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from nearhit._relief.core.backend import Job
from nearhit._relief.core.blocks import Neighbors, tie_reach
from nearhit._relief.kernels import boxes
from nearhit._relief.kernels.boxes import FAN, LEAF
from nearhit._relief.kernels.tiles import LANES
from nearhit._runtime.memory import fits_in_memory
from nearhit._runtime.workers import split

T = TypeVar("T")

_MOST_FEATURES = 32
_MOST_NEIGHBOURS = 512  # lists are kept sorted by insertion
_ENTRIES_PER_BLOCK = 2**16
_TRIAL_QUERIES = 64

# Rough costs in nanoseconds. They only decide which search runs.
_WORTH_COMPILING = 1e8
_BUILDING = 100, 50  # a row: at all, and for each feature
_VISIT = 45, 4
_INSERTIONS = 60, 1  # for each of a list's k rows: at all, and for each other one
_SCREENED_PAIR = 0.25, 0.02  # with 16 lanes
_PUSHES = 100  # for each of a list's k rows


class TreeSearch:
    """Nodes are numbered before leaves, and the children of a node follow each other."""

    def __init__(self, job: Job, k: int) -> None:
        self.metric, self.layout, self.workers, self.k = job.metric, job.layout, job.workers, k
        metric, table = job.metric, job.metric.table
        self.numeric = np.flatnonzero((metric.weights[table.numeric] > 0) & (metric.slope > 0))
        self.nominal = np.flatnonzero(metric.weights[table.nominal] > 0)
        features = np.append(table.numeric[self.numeric], table.nominal[self.nominal])
        caps, count = metric.weights[features] ** (1 / metric.p), len(self.numeric)
        # Codes spaced wider than the cap differ by exactly the cap.
        self.factors = caps * np.append(metric.slope[self.numeric], [2.0] * len(self.nominal))
        dead = np.append(metric.dead[self.numeric] * caps[:count], np.zeros(len(self.nominal)))
        clips = np.array([dead, caps]) if len(self.nominal) or metric.ramped.any() else None
        self.caps, self.form = caps, (self.factors, clips, True if metric.p == 2 else None)
        self.tree = self._build()

    def _points(self, rows: np.ndarray) -> np.ndarray:
        table = self.metric.table
        numbers = table.numbers[rows].take(self.numeric, axis=1).astype(np.float64)
        codes = table.codes[rows].take(self.nominal, axis=1)
        return np.hstack([numbers, codes])

    def _build(self) -> tuple[np.ndarray, ...]:
        leaves: list[np.ndarray] = []
        rows, nodes, roots, n_nodes = [], [], [], 0
        for part in self.layout.parts:
            members = self.layout.candidates[part]
            points, order = _halve(self._points(members).T, self.factors, self.caps)
            # Leaves count from -1 down until the nodes are known.
            first, count = -1 - sum(map(len, leaves)), len(order) // LEAF
            children = np.arange(first, first - count, -1)
            rows.append(np.append(members, -1)[np.minimum(order, len(members))])
            leaves.append(points.reshape(len(points), count, LEAF).transpose(1, 0, 2))
            lows, highs = np.fmin.reduce(leaves[-1], axis=2), np.fmax.reduce(leaves[-1], axis=2)
            while True:
                lows, highs = _by_parent(lows), _by_parent(highs)
                sizes = np.minimum(len(children) - np.arange(0, len(children), FAN), FAN)
                nodes.append((children[::FAN], sizes, lows, highs))
                children, n_nodes = n_nodes + np.arange(len(lows)), n_nodes + len(lows)
                if len(children) == 1:
                    break
                lows, highs = lows.min(axis=2), highs.max(axis=2)
            roots.append(n_nodes - 1)
        children, *others = (
            np.ascontiguousarray(np.concatenate(p)) for p in zip(*nodes, strict=True)
        )
        children = np.where(children < 0, n_nodes - 1 - children, children)
        points = np.ascontiguousarray(np.concatenate(leaves))
        return np.array(roots), children, *others, points, np.concatenate(rows)

    def map(self, reduce: Callable[[Neighbors], T], rows: np.ndarray | None) -> Iterator[T]:
        """Reduce the neighbours of `rows`, in their order; or of all, nearby ones together."""
        if rows is None:
            rows = self.tree[-1][self.tree[-1] >= 0]
        blocks = split(rows, _ENTRIES_PER_BLOCK / (len(self.layout.sizes) * self.k))

        def search(block: np.ndarray) -> list[T]:
            return [reduce(found) for found, _ in self._search(block)]

        for results in self.workers.map(search, blocks, "searching"):
            yield from results

    def count_visits(self) -> float:
        """The leaves and nodes that a row measures, on average."""
        rows = np.random.default_rng(0).choice(self.layout.candidates, _TRIAL_QUERIES)
        return sum(visits for _, visits in self._search(rows)) / len(rows)

    def _search(self, rows: np.ndarray) -> Iterator[tuple[Neighbors, int]]:
        """Ties can make a list as long as its group, so a block may come in parts."""
        metric, n_groups, n_rows = self.metric, len(self.layout.sizes), len(self.layout.candidates)
        reach, points = (1 + float(tie_reach(1.0, n_rows))) ** metric.p - 1, self._points(rows)
        capacity = max(2 * _ENTRIES_PER_BLOCK, n_rows) + LEAF
        while len(rows):
            starts = np.empty(len(rows) * n_groups + 1, np.int64)
            members, sums = np.empty(capacity, np.int64), np.empty(capacity)
            queries, out = (np.array(rows), points), (starts, members, sums)
            done, visits = boxes.search(queries, self.tree, self.form, self.k, reach, out)
            starts = starts[: done * n_groups + 1]
            distances = metric.root(sums[: starts[-1]])
            yield (
                Neighbors(rows[:done], n_groups, starts, members[: starts[-1]], distances),
                visits,
            )
            rows, points = rows[done:], points[done:]


def _halve(
    points: np.ndarray, factors: np.ndarray, caps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sort columns × rows into leaves, by halving along the widest column again and again.

    Returns the points and their order. Whatever fills the last leaf is NaN, and numbered on.
    """
    n_columns, count = points.shape
    size = LEAF * 2 ** max(math.ceil(math.log2(count / LEAF)), 0)
    order, filler = np.arange(size), np.full((n_columns, size - count), np.nan)
    points = np.ascontiguousarray(np.hstack([points, filler]))
    while size > LEAF and n_columns:
        nodes = points.reshape(n_columns, -1, size)
        sample = nodes[:, :, :: max(size // 64, 1)]
        widths = np.fmax.reduce(sample, axis=2) - np.fmin.reduce(sample, axis=2)
        widest = np.minimum(widths * factors[:, None], caps[:, None]).argmax(axis=0)
        keys = nodes[widest, np.arange(nodes.shape[1])]
        moves = np.argpartition(keys, size // 2, axis=1) + np.arange(0, keys.size, size)[:, None]
        size //= 2
        moves = moves.ravel()[: -(-count // size) * size]
        points, order = points.take(moves, axis=1), order[moves]
    used = -(-count // LEAF) * LEAF
    return points[:, :used], order[:used]


def _by_parent(edges: np.ndarray) -> np.ndarray:
    """Boxes × columns as nodes × columns × FAN. The last box fills the last node."""
    places = np.minimum(np.arange(-(-len(edges) // FAN) * FAN), len(edges) - 1)
    return edges[places].reshape(len(places) // FAN, FAN, edges.shape[1]).transpose(0, 2, 1)


def build_tree(job: Job, k: int) -> TreeSearch | None:
    """A tree, if trial queries show that it beats the flat search."""
    metric, layout, n_queries = job.metric, job.layout, job.n_queries
    n_columns, n_rows = int(np.count_nonzero(metric.weights)), len(layout.candidates)
    if n_columns > _MOST_FEATURES or k > _MOST_NEIGHBOURS or not layout.sizes.all():
        return None
    if metric.table.missing.any() or not fits_in_memory(40 * n_rows * (n_columns + 1)):
        return None

    def cost(parts: tuple[float, float], count: int = n_columns) -> float:
        return parts[0] + parts[1] * count

    n_entries = len(layout.sizes) * k
    n_pairs = n_rows / 2 if n_queries is None else n_rows
    flat = n_pairs * cost(_SCREENED_PAIR) * min(16 / LANES, 1) + n_entries * _PUSHES
    # With many features the tree is likely to lose, so trying it must cost next to nothing.
    margin = 3 if 64 * 2**n_columns < layout.sizes.mean() else 20
    least = max(margin * n_rows * cost(_BUILDING), _WORTH_COMPILING)
    if not job.workers.takes_shortcut("tree", flat * (n_queries or n_rows) > least):
        return None
    tree = TreeSearch(job, k)
    walk = tree.count_visits() * cost(_VISIT) + n_entries * cost(_INSERTIONS, k)
    return tree if job.workers.takes_shortcut("tree", walk < flat) else None
