"""Lists of the rows that may be among the k nearest, by integer screen distance.

A list holds *every* row pushed so far at a distance up to its limit, and the limit only falls, so
rows may be pushed in any order. The limit follows the k-th distance plus the slack. If more rows
than fit lie within that, it falls further, and the list may end up short: `collect` says so, and
memory stays bounded under any ties.
"""

from typing import NamedTuple

import numpy as np

from nearhit._relief.kernels.masks import (
    LONGEST_FIND,
    WIDTH,
    at_most,
    bound_rank,
    count_within,
    find,
    fold_minima,
    pad,
)
from nearhit._runtime.jit import helper, lowest_bit, plain_kernel

NO_LIMIT = 2**31 - 2**28


class Lists(NamedTuple):
    """One list for each group and row, in that order, all int32 and flat.

    The capacity is a multiple of WIDTH. Tiles and `limits` have WIDTH spare entries at their ends,
    for whole vectors to read.
    """

    distances: np.ndarray
    members: np.ndarray
    sizes: np.ndarray
    limits: np.ndarray
    n_rows: int
    capacity: int


# Sorted lists, laid end to end: their starts, and the entries' rows and estimates.
Sorted = tuple[np.ndarray, np.ndarray, np.ndarray]


@helper
def _keep_within(
    distances: np.ndarray, members: np.ndarray, head: int, size: int, limit: int
) -> np.int64:
    """Of a padded list."""
    kept, first = np.uint64(head), head
    while first < head + size:
        bits = at_most(distances, first, limit)
        while bits:
            at = np.uint64(first + lowest_bit(bits))
            distances[kept], members[kept] = distances[at], members[at]
            kept, bits = kept + np.uint64(1), bits & bits - 1
        first += WIDTH
    return np.int64(kept) - head


@helper
def _copy_sorted(
    entries: tuple[np.ndarray, np.ndarray, int, int],
    k: int,
    slack: int,
    order: np.ndarray,
    space: np.ndarray,
    out: Sorted,
    which: int,
) -> np.int64 | int:
    """Copy out a list's entries up to the k-th plus the slack, and give that limit.

    `entries` is (distances, members, head, size), and `space` two rows as long as the list.
    Counting the nearer entries sorts a short or tied list with no branch to mispredict.
    """
    distances, members, head, size = entries
    starts, out_members, out_distances = out
    pad(distances, head, size)
    first, previous, rank = starts[which], NO_LIMIT + 1, 0
    for entry in range(np.uint64(size)):
        distance = distances[np.uint64(head) + entry]
        if distance != previous:
            rank = count_within(distances, head, size, distance - 1)
        space[0, entry], space[1, entry], previous = rank, 0, distance
    for entry in range(np.uint64(size)):
        at, nearer = np.uint64(head) + entry, np.uint64(space[0, entry])
        target = np.uint64(first + space[1, nearer]) + nearer
        out_members[target], out_distances[target] = order[np.uint64(members[at])], distances[at]
        space[1, nearer] += 1
    limit = np.int64(out_distances[first + k - 1]) + slack if size >= k else NO_LIMIT
    starts[which + 1] = first + count_within(distances, head, size, limit)
    return limit


@helper
def _tighten(lists: Lists, which: int, k: int, slack: int) -> None:
    """Keep the k nearest and the slack, or else as many as leave room."""
    distances, members, sizes, limits, _, capacity = lists
    head, size, crowd = which * capacity, np.int64(sizes[which]), capacity - (capacity >> 3)
    pad(distances, head, size)
    limit = bound_rank(distances, head, size, k) + slack
    if size == capacity and count_within(distances, head, size, limit) > crowd:
        limit = bound_rank(distances, head, size, crowd)
        limit -= count_within(distances, head, size, limit) > crowd
    sizes[which] = _keep_within(distances, members, head, size, limit)
    if limit < limits[which]:
        limits[which] = limit


@helper
def add(lists: Lists, which: int, member: int, distance: int, k: int, slack: int) -> None:
    """To one list, if it lies within the limit."""
    distances, members, sizes, limits, _, capacity = lists
    it = np.uint64(which)
    if distance <= limits[it]:
        end = np.uint64(which * capacity + sizes[it])
        distances[end], members[end] = distance, member
        sizes[it] += 1
        # Tightening well before a list is full spares more pushes than it costs.
        if (sizes[it] == capacity) | (sizes[it] == k + ((capacity - k) * 3 >> 3)):
            _tighten(lists, which, k, slack)


@plain_kernel
def push(
    tile: np.ndarray,
    rows: tuple[int, int],
    columns: tuple[int, int],
    own: np.ndarray | None,
    groups: tuple[np.ndarray, np.ndarray],
    lists: Lists,
    k: int,
    slack: int,
    space: np.ndarray,
) -> None:
    """Push each pair row < column of a tile to both of its rows, which are sorted by group.

    `groups` is each position's group, and where each group ends. Unless `own` is None, only the
    rows have lists, and get every column but their own. A tile has at most LONGEST_FIND columns,
    and `space` is for `find`.
    """
    limits, n_rows = lists.limits, lists.n_rows
    (top, bottom), (left, right), (by_position, ends) = rows, columns, groups
    for row in range(top, bottom):
        place, column, theirs = np.uint64(row - top), left, 0
        if own is None:
            column, theirs = left if left > row else row + 1, by_position[row] * n_rows
        while column < right:
            at, group = (row - top) * tile.shape[1] + column - left, by_position[column]
            stop, ours = right if right < ends[group] else ends[group], group * n_rows + row
            if own is None:
                count = find(tile, at, stop - column, limits[ours], limits, theirs + column, space)
            else:
                count = find(tile, at, stop - column, limits[ours], None, 0, space)
            for entry in range(np.uint64(count)):
                found = np.int64(space[entry])
                if own is None:  # arithmetic picks the side, since a branch would be a coin's toss
                    other = column + (found >> 1 & -WIDTH | found & WIDTH - 1)
                    is_theirs = -np.int64(found & WIDTH != 0)
                    which = ours + (theirs + other - ours & is_theirs)
                    member = other + (row - other & is_theirs)
                else:
                    which, other = ours, column + found
                    member = other
                    if other == own[row]:
                        continue
                add(lists, which, member, tile[place, np.uint64(other - left)], k, slack)
            column = stop


@plain_kernel
def take_out(rows: tuple[int, int], lists: Lists, k: int, slack: int, out: np.ndarray) -> int:
    """Cut some rows' lists to what may matter, and lay them end to end. Gives their length.

    `out` has a row for the distances, and one for the members.
    """
    distances, members, sizes, limits, n_rows, capacity = lists
    count = 0
    for first in range(0, len(sizes), n_rows):
        for which in range(first + rows[0], first + rows[1]):
            head, size = which * capacity, np.int64(sizes[which])
            if size > k:
                pad(distances, head, size)
                limit = bound_rank(distances, head, size, k) + slack
                if limit < limits[which]:
                    sizes[which] = _keep_within(distances, members, head, size, limit)
                    limits[which] = limit
            for at in range(head, head + sizes[which]):
                out[0, count], out[1, count] = distances[at], members[at]
                count += 1
    return count


@plain_kernel
def merge(
    rows: tuple[int, int], lists: Lists, k: int, slack: int, counts: np.ndarray, entries: np.ndarray
) -> None:
    """Push what `take_out` gave. `counts` is its lists' sizes, as groups × rows."""
    stop = 0
    for group in range(len(counts)):
        for row in range(rows[0], rows[1]):
            which, start = group * lists.n_rows + row, stop
            stop += counts[group, row - rows[0]]
            for at in range(start, stop):
                add(lists, which, entries[1, at], entries[0, at], k, slack)


@plain_kernel
def collect(
    rows: tuple[int, int],
    lists: Lists,
    k: int,
    slack: int,
    order: np.ndarray,
    space: np.ndarray,
    complete: np.ndarray,
    out: Sorted,
) -> None:
    """Copy out, row by row, the entries that may matter. Rows with a short list are left out.

    `order` turns positions into rows, and `space` is int32, 2 × the capacity.
    """
    distances, members, sizes, limits, n_rows, capacity = lists
    done = np.int64(0)
    for row in range(rows[0], rows[1]):
        whole, which, following = True, row, done
        while which < len(sizes):
            entries = (distances, members, which * capacity, np.int64(sizes[which]))
            whole &= _copy_sorted(entries, k, slack, order, space, out, following) <= limits[which]
            which, following = which + n_rows, following + 1
        complete[row - rows[0]] = whole
        done = following if whole else done


@plain_kernel
def select(
    tile: np.ndarray,
    ends: np.ndarray,
    k: int,
    slack: int,
    order: np.ndarray,
    space: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: Sorted,
) -> bool:
    """The entries that may matter, from rows' estimates to all candidates. False if too many.

    A row's estimate to itself is NO_LIMIT. `space` is int32: one for `find`; two rows, and two
    more as one array, each 2 k + WIDTH longer than the largest group.
    """
    places, distances, members, ranks = space
    head, n_lanes = np.int64(0), (2 * k + WIDTH - 1) & -WIDTH
    row = group = 0
    for which in range(len(out[0]) - 1):
        at, stop, size = ends[group - 1] if group else 0, ends[group], np.int64(0)
        # The k-th of some lanes' minima is at least the k-th of all, and far quicker to find.
        fold_minima(tile, row * tile.shape[1] + at, stop - at, distances, n_lanes)
        limit = bound_rank(distances, head, n_lanes, k) + slack
        limit = limit if limit < NO_LIMIT else NO_LIMIT - 1
        while at < stop:
            count = stop - at if stop - at < LONGEST_FIND else LONGEST_FIND
            count = find(tile, row * tile.shape[1] + at, count, limit, None, 0, places)
            for entry in range(np.uint64(count)):
                other, end = np.uint64(at + places[entry]), np.uint64(size) + entry
                distances[end], members[end] = tile[np.uint64(row), other], other
            size, at = size + count, at + LONGEST_FIND
        if size > n_lanes:
            pad(distances, head, size)
            lowered = bound_rank(distances, head, size, k) + slack
            if lowered < limit:
                size = _keep_within(distances, members, head, size, lowered)
        if out[0][which] + size > len(out[1]):
            return False
        _copy_sorted((distances, members, head, size), k, slack, order, ranks, out, which)
        row, group = (row, group + 1) if group + 1 < len(ends) else (row + 1, 0)
    return True


@plain_kernel
def list_beyond(
    tile: np.ndarray,
    ends: np.ndarray,
    bounds: np.ndarray,
    own: np.ndarray,
    is_above: bool,
    order: np.ndarray,
    out: tuple[np.ndarray, np.ndarray],
) -> None:
    """Unsorted lists of the other rows whose estimates are at most each row's bound, or above."""
    starts, members = out
    count = np.uint64(0)
    for which in range(len(starts) - 1):
        row, group = which // len(ends), which % len(ends)
        estimates, bound, first = tile[row], bounds[row], ends[group - 1] if group else 0
        for start, stop in (
            (first, min(ends[group], own[row])),
            (max(first, own[row] + 1), ends[group]),
        ):
            # A third of all rows is listed, so a branch would often be mispredicted.
            for at in range(np.uint64(start), np.uint64(stop)):
                members[count] = order[at]
                count += np.uint64((estimates[at] > bound) == is_above)
        starts[which + 1] = count


@plain_kernel
def sort_lists(starts: np.ndarray, members: np.ndarray, distances: np.ndarray) -> None:
    """Sort each list by distance, in place. Shell's sort suits short, tied or nearly sorted."""
    for which in range(len(starts) - 1):
        head, stop = starts[which], starts[which + 1]
        step, at = 1, head + 1
        while at < stop and distances[np.uint64(at - 1)] <= distances[np.uint64(at)]:
            at += 1
        if at >= stop:
            continue
        while step * 12 < stop - head:
            step = step * 3 + 1
        while step:
            for at in range(head + step, stop):
                member, distance = members[np.uint64(at)], distances[np.uint64(at)]
                while at - step >= head and distances[np.uint64(at - step)] > distance:
                    members[np.uint64(at)] = members[np.uint64(at - step)]
                    distances[np.uint64(at)] = distances[np.uint64(at - step)]
                    at -= step
                members[np.uint64(at)], distances[np.uint64(at)] = member, distance
            step //= 3
