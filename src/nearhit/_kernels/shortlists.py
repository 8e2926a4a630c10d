"""Shortlists of the rows that may be among the k nearest, by integer screen distance.

There is one list for each group and row: `distances` and `members` are `[group, row, capacity]`,
`sizes` and `limits` are `[group, row]`, all int32. The capacity is a multiple of WIDTH, and tiles
and `limits` have WIDTH spare entries at their ends for whole vectors to read.

A list holds *every* row offered so far at a distance up to its limit, and the limit only falls.
So offers may come in any order, and a list merges into another by being offered to it. The limit
follows the k-th distance plus the slack. If more rows than fit lie within that, it falls further,
and the list may end up short: `collect` says so, and memory stays bounded under any ties.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nearhit._kernels.jit import kernel

WIDTH = 32
NO_LIMIT = 2**31 - 2
_EMPTY = NO_LIMIT + 1


@intrinsic
def _at_most(_: Any, values: Any, at: Any, bounds: Any, bounds_at: Any) -> Any:
    """A bit for each of WIDTH values, from flat index `at`, that is at most its bound.

    `bounds` is one number, or an array that is read from flat index `bounds_at`.
    """

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), WIDTH)

        def load(which: int) -> Any:
            array = context.make_array(signature.args[which])(context, b, arguments[which])
            pointer = b.gep(array.data, [arguments[which + 1]])
            return b.load(b.bitcast(pointer, vector.as_pointer()), align=1)

        if isinstance(bounds, types.Array):
            right = load(2)
        else:
            bound = context.cast(b, arguments[2], bounds, types.int32)
            first = b.insert_element(vector(ir.Undefined), bound, ir.IntType(32)(0))
            right = b.shuffle_vector(first, first, vector(None))
        bits = b.bitcast(b.icmp_signed("<=", load(0), right), ir.IntType(WIDTH))
        return b.zext(bits, ir.IntType(64))

    return types.int64(values, types.int64, bounds, types.int64), generate


@intrinsic
def _count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, b, signature, arguments: b.ctpop(arguments[0])


@intrinsic
def _lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        return b.cttz(arguments[0], ir.IntType(1)(1))

    return types.uint64(types.int64), generate


@kernel
def _count_within(distances: np.ndarray, head: int, capacity: int, bound: int) -> int:
    count = 0
    for at in range(head, head + capacity, WIDTH):
        count += _count_bits(_at_most(distances, at, bound, 0))
    return count


@kernel
def _bound_rank(distances: np.ndarray, head: int, capacity: int, high: int, rank: int) -> int:
    """A bound, up to `high`, with `rank` distances within it; more only if they tie at it."""
    low = 0
    while low < high:
        middle = (low + high) >> 1
        count = _count_within(distances, head, capacity, middle)
        if count == rank:
            return middle
        low, high = (middle + 1, high) if count < rank else (low, middle)
    return high


@kernel
def _tighten(
    distances: np.ndarray, members: np.ndarray, head: int, capacity: int, k: int, slack: int
) -> tuple[int, int]:
    """Make room in a full list, and return its new size and a limit."""
    largest = np.int32(0)
    for at in range(np.uint64(head), np.uint64(head + capacity)):
        largest = max(largest, distances[at])
    limit = _bound_rank(distances, head, capacity, np.int64(largest), k) + slack
    crowd = capacity - capacity // 8
    if _count_within(distances, head, capacity, limit) > crowd:
        limit = _bound_rank(distances, head, capacity, limit, crowd)
        if _count_within(distances, head, capacity, limit) > crowd:
            limit -= 1
    kept = np.uint64(head)
    for at in range(np.uint64(head), np.uint64(head + capacity)):
        distance = distances[at]
        distances[kept], members[kept] = distance, members[at]
        kept += np.uint64(distance <= limit)
    return int(np.int64(kept)) - head, limit


@kernel
def offer(
    tile: np.ndarray,
    rows: tuple[int, int],
    columns: tuple[int, int],
    groups: np.ndarray,
    group_ends: np.ndarray,
    lists: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    k: int,
    slack: int,
) -> None:
    """Offer each pair row < column of a tile to both of its rows, which are sorted by group."""
    n_rows, capacity = lists[0].shape[1:]
    distances, members = lists[0].reshape(-1), lists[1].reshape(-1)
    sizes, limits, flat = lists[2].reshape(-1), lists[3].reshape(-1), tile.reshape(-1)
    found = np.empty((columns[1] - columns[0]) * 2 + 1, np.uint32)
    for row in range(rows[0], rows[1]):
        origin = (row - rows[0]) * tile.shape[1] - columns[0]
        theirs = groups[row] * n_rows
        column = max(columns[0], row + 1)
        while column < columns[1]:
            group = groups[column]
            stop = min(columns[1], group_ends[group])
            ours = np.uint64(group * n_rows + row)
            limit = limits[ours]
            # Finding first and storing afterwards keeps the branches of the two apart.
            count = np.uint64(0)
            for at in range(column, stop, WIDTH):
                valid = (1 << min(WIDTH, stop - at)) - 1
                bits = _at_most(flat, origin + at, limit, 0) & valid
                bits |= (_at_most(flat, origin + at, limits, theirs + at) & valid) << WIDTH
                while bits:
                    bit = _lowest_bit(bits)
                    found[count] = (at + (bit & 31)) * 2 + (bit >> 5)
                    count += np.uint64(1)
                    bits &= bits - 1
            for entry in range(count):
                other, is_theirs = np.int64(found[entry] >> 1), found[entry] & 1
                distance = flat[np.uint64(origin + other)]
                target = np.uint64(theirs + other) if is_theirs else ours
                if distance > limits[target]:
                    continue
                head, size = np.int64(target) * capacity, np.int64(sizes[target])
                distances[np.uint64(head + size)] = distance
                members[np.uint64(head + size)] = row if is_theirs else other
                size += 1
                if size == capacity:
                    size, lowered = _tighten(distances, members, head, capacity, k, slack)
                    limits[target] = min(limits[target], lowered)
                sizes[target] = size
            column = stop


@kernel
def collect(
    rows: tuple[int, int],
    lists: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    k: int,
    slack: int,
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Copy out, row by row, the entries that may matter.

    `out` is (complete, starts, members, distances). Rows with a short list are left out.
    """
    n_groups, n_rows, capacity = lists[0].shape
    distances, members = lists[0].reshape(-1), lists[1].reshape(-1)
    complete, starts, out_members, out_distances = out
    done = 0
    starts[0] = 0
    for row in range(rows[0], rows[1]):
        count, whole = np.uint64(starts[done]), True
        for group in range(n_groups):
            head, size = (group * n_rows + row) * capacity, lists[2][group, row]
            limit, largest = np.int64(lists[3][group, row]), np.int32(0)
            for at in range(np.uint64(head), np.uint64(head + size)):
                largest = max(largest, distances[at])
            for at in range(np.uint64(head + size), np.uint64(head + capacity)):
                distances[at] = _EMPTY
            bound = _bound_rank(distances, head, capacity, np.int64(largest), k)
            kth = np.int32(0)
            for at in range(np.uint64(head), np.uint64(head + capacity)):
                kth = max(kth, distances[at] if distances[at] <= bound else np.int32(0))
            if limit != NO_LIMIT and (size < k or kth + slack > limit):
                whole = False
            for at in range(np.uint64(head), np.uint64(head + size)):
                out_members[count], out_distances[count] = members[at], distances[at]
                count += np.uint64(distances[at] <= kth + slack)
            starts[done + group + 1] = count
        complete[row - rows[0]] = whole
        done += n_groups if whole else 0


@kernel
def sort_lists(starts: np.ndarray, members: np.ndarray, distances: np.ndarray) -> None:
    """Sort each list by distance, in place. Shell's sort suits short, tied or nearly sorted."""
    for which in range(len(starts) - 1):
        head, stop = starts[which], starts[which + 1]
        step = 1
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
