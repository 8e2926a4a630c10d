"""What workers do with a block of query rows and a part of the table.

They take two steps: to list the part's candidates, and, when all lists have merged, to add up the
diffs to those that the rule has chosen. A step that gets or gives None has found too many ties for
one block. Rows go by their number in the whole table.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from nearhit._relief.backends.choice import choose
from nearhit._relief.cluster.missing import MissingTables, with_rows
from nearhit._relief.cluster.rows import Rows, join
from nearhit._relief.core.backend import Backend
from nearhit._relief.core.blocks import Neighbors, Pairs, tie_reach
from nearhit._relief.core.metric import Metric
from nearhit._relief.scoring.rules.neighbor_weights import find_ties
from nearhit._relief.scoring.rules.rule import NearestRule, Sums
from nearhit._relief.scoring.running import Part, block_sums, block_sums_by_row, with_products
from nearhit._runtime.workers import Workers

Share = tuple[np.ndarray, np.ndarray] | None  # diffs and weights


class Block(NamedTuple):
    """Query rows, which may repeat; the cells of the distinct ones, in ascending order; and k."""

    rows: np.ndarray
    cells: Rows
    k: int


class NeighborArrays(NamedTuple):
    """The arrays of `Neighbors`, without what it caches. Dask can tell their size."""

    rows: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    distances: np.ndarray

    def open(self) -> Neighbors:
        return Neighbors(self.rows, (len(self.starts) - 1) // len(self.rows), *self[1:])


@dataclass(frozen=True)
class Plan:
    """What every worker knows. `metric` has every row's label, and no cells."""

    metric: Metric
    rule: NearestRule
    missing_diffs: MissingTables | None
    n_groups: int
    smallest_part: int
    most_entries: int
    with_errors: bool
    workers: Workers

    def backend(self, rows: np.ndarray, cells: Rows, groups: np.ndarray, n_queries: int) -> Backend:
        metric = with_rows(self.metric, cells, self.metric.labels[rows])
        # Left to itself, the metric would draw missing values from these rows alone.
        vars(metric)["missing_diffs"] = self.missing_diffs and self.missing_diffs.among(
            metric.table, cells, metric.labels
        )
        return choose(metric, groups, self.workers, n_queries)

    def is_too_many(self, n_entries: int, rows: np.ndarray) -> bool:
        return n_entries > self.most_entries and len(rows) > 1


def find_candidates(plan: Plan, block: Block, start: int, part: Rows) -> NeighborArrays | None:
    """Query rows from elsewhere join the part in a negative group, as nobody's neighbours."""
    own, distinct = np.arange(start, start + len(part)), np.unique(block.rows)
    guests = np.flatnonzero((distinct < start) | (distinct > own[-1]))
    present, groups = np.unique(plan.rule.groups[own], return_inverse=True)
    backend = plan.backend(
        np.append(own, distinct[guests]),
        join(part, block.cells.take(guests)),
        np.append(groups, np.full(len(guests), -1)),
        len(block.rows),
    )
    query_rows = np.where(
        (block.rows < start) | (block.rows > own[-1]),
        len(part) + np.searchsorted(distinct[guests], block.rows),
        block.rows - start,
    )
    pieces, n_entries = [], 0
    for found in backend.nearest(block.k, "distances")(lambda found: found, query_rows):
        pieces.append((found.sizes, found.members + start, found.distances))
        n_entries += len(found.members)
        if plan.is_too_many(n_entries, block.rows):
            return None
    found_sizes, members, distances = map(np.concatenate, zip(*pieces, strict=True))
    sizes = np.zeros((len(query_rows), plan.n_groups), np.int64)
    sizes[:, present] = found_sizes.reshape(len(query_rows), -1)
    return NeighborArrays(block.rows, np.append(0, np.cumsum(sizes)), members, distances)


def merge(plan: Plan, k: int, *lists: NeighborArrays | None) -> NeighborArrays | None:
    merged = lists[0]
    for other in lists[1:]:
        if merged is None or other is None:
            return None
        pair = merged.open(), other.open()
        distances = np.concatenate([each.distances for each in pair])
        order = np.lexsort((distances, np.concatenate([each.lists for each in pair])))
        members = np.concatenate([each.members for each in pair])[order]
        starts = merged.starts + other.starts
        found = replace(pair[0], starts=starts, members=members, distances=distances[order])
        kth = found.at_rank(k - 1)
        found = found.within(kth + tie_reach(kth, len(plan.rule.groups)))
        if plan.is_too_many(len(found.members), found.rows):
            return None
        merged = NeighborArrays(found.rows, found.starts, found.members, found.distances)
    return merged


def has_long_chain(plan: Plan, merged: NeighborArrays | None) -> bool:
    """Whether near-ties from several parts link up to more than one part's lists reach."""
    if merged is None:
        return False
    found = merged.open().regroup(np.zeros(plan.n_groups, np.intp), 1)
    firsts, sizes, _, _ = find_ties(found)
    nearest, furthest = found.distances[firsts], found.distances[firsts + sizes - 1]
    return bool((furthest - nearest > tie_reach(nearest, plan.smallest_part) / 2).any())


def add_diffs(
    plan: Plan, block: Block, merged: NeighborArrays | None, start: int, part: Rows
) -> Share:
    """This part's share of the diffs, and the weights of all parts; by row if errors are due."""
    if merged is None:
        return None
    own, distinct = range(start, start + len(part)), np.unique(block.rows)
    members = merged.members[(merged.members >= own.start) & (merged.members < own.stop)]
    members = np.setdiff1d(members, distinct)
    rows = np.append(distinct, members)
    order = np.argsort(rows)
    rows = rows[order]
    cells = join(block.cells, part.take(members - start)).take(order)
    backend = plan.backend(rows, cells, np.zeros(len(rows), np.intp), len(distinct))

    def share(pairs: Pairs, n_slots: int) -> np.ndarray:
        """The diffs of the pairs that end in this part."""
        first, second, slots, weights = pairs.one_by_one().arrays
        here = np.flatnonzero((second >= own.start) & (second < own.stop))
        if not len(here):
            return np.zeros((n_slots, plan.metric.table.n_features))
        first, second = np.searchsorted(rows, [first[here], second[here]])
        return backend.sums(Pairs(first, second, slots[here], weights[here]), n_slots)

    summing = block_sums_by_row if plan.with_errors else block_sums
    diffs, weights, *_ = summing(share, plan.rule, merged.open())
    return diffs, weights


def add_shares(*shares: Share) -> Share:
    if shares[0] is None:
        return None
    return reduce(np.add, (share[0] for share in shares if share)), shares[0][1]


def conclude(plan: Plan, n_rows: int, total: Share) -> Part | None:
    if total is None:
        return None
    if plan.with_errors:
        return with_products(plan.rule, *total)
    return Sums(total[0], total[1], n_rows), 0
