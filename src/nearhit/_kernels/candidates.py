"""Lists of the rows that may be among the k nearest, by integer screen distance.

A list holds *every* row pushed so far at a distance up to its limit, and the limit only falls, so
rows may be pushed in any order. The limit follows the k-th distance plus the slack. If more rows
than fit lie within that, it falls further, and the list may end up short: `collect` says so, and
memory stays bounded under any ties.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._kernels.jit import Intrinsic, kernel

WIDTH = 32
NO_LIMIT = 2**31 - 2**28  # less an estimate, which may be a little below 0, it still fits
_EMPTY = NO_LIMIT + 1
_MOST_WORDS = 32  # of WIDTH columns, looked at in one go


class Lists(NamedTuple):
    """One list for each group and row, all int32. The capacity is a multiple of WIDTH.

    Tiles and `limits` have WIDTH spare entries at their ends, for whole vectors to read.
    """

    distances: np.ndarray  # [group, row, capacity]
    members: np.ndarray
    sizes: np.ndarray  # [group, row]
    limits: np.ndarray


@intrinsic
def _at_most(
    _: object,
    values: types.Type,
    at: types.Type,
    bound: types.Type,
    others: types.Type,
    others_at: types.Type,
) -> Intrinsic:
    """A bit for each of WIDTH values, from flat index `at`, that is at most `bound`.

    Or at most its own entry of `others`, from `others_at`, unless that is None.
    """

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        # The signs of eight differences take one instruction to gather; wider masks take many.
        vector, word = ir.VectorType(ir.IntType(32), 8), ir.IntType(64)

        def load(which: int, offset: int) -> ir.Value:
            array = context.make_array(signature.args[which])(context, b, arguments[which])
            pointer = b.gep(array.data, [b.add(arguments[which + 1], word(offset))])
            return b.load(b.bitcast(pointer, vector.as_pointer()), align=1)

        common = context.cast(b, arguments[2], bound, types.int32)
        common = b.insert_element(vector(ir.Undefined), common, ir.IntType(32)(0))
        common, beyond = b.shuffle_vector(common, common, vector(None)), word(0)
        for offset in range(0, WIDTH, vector.count):
            limit = common
            if isinstance(others, types.Array):
                own = load(3, offset)
                limit = b.select(b.icmp_signed(">", own, common), own, common)
            signs = b.icmp_signed("<", b.sub(limit, load(0, offset)), vector(None))
            bits = b.zext(b.bitcast(signs, ir.IntType(vector.count)), word)
            beyond = b.or_(beyond, b.shl(bits, word(offset)))
        return b.xor(beyond, word(2**WIDTH - 1))

    return types.int64(values, types.int64, bound, others, types.int64), generate


@intrinsic
def _count_bits(_: object, bits: types.Type) -> Intrinsic:
    return types.int64(types.int64), lambda context, b, signature, arguments: b.ctpop(arguments[0])


@intrinsic
def _lowest_bit(_: object, bits: types.Type) -> Intrinsic:
    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        return b.cttz(arguments[0], ir.IntType(1)(1))

    return types.uint64(types.int64), generate


@kernel
def _count_within(distances: np.ndarray, head: int, capacity: int, bound: int) -> int:
    count = 0
    for at in range(head, head + capacity, WIDTH):
        count += _count_bits(_at_most(distances, at, bound, None, 0))
    return count


@kernel
def _bound_rank(
    distances: np.ndarray, head: int, capacity: int, low: int, high: int, rank: int
) -> int:
    """A bound from `low` to `high` with `rank` distances within; more only if they tie at it."""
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
    least, largest = np.int32(NO_LIMIT), np.int32(0)
    for at in range(np.uint64(head), np.uint64(head + capacity)):
        least, largest = min(least, distances[at]), max(largest, distances[at])
    limit = _bound_rank(distances, head, capacity, np.int64(least), np.int64(largest), k) + slack
    crowd = capacity - capacity // 8
    if _count_within(distances, head, capacity, limit) > crowd:
        limit = _bound_rank(distances, head, capacity, np.int64(least), limit, crowd)
        if _count_within(distances, head, capacity, limit) > crowd:
            limit -= 1
    kept = np.uint64(head)
    for at in range(np.uint64(head), np.uint64(head + capacity)):
        distance = distances[at]
        distances[kept], members[kept] = distance, members[at]
        kept += np.uint64(distance <= limit)
    return int(np.int64(kept)) - head, limit


@kernel
def push(
    tile: np.ndarray,
    rows: tuple[int, int],
    columns: tuple[int, int],
    own: np.ndarray | None,
    groups: np.ndarray,
    group_ends: np.ndarray,
    lists: Lists,
    k: int,
    slack: int,
) -> None:
    """Push each pair row < column of a tile to both of its rows, which are sorted by group.

    Unless `own` is None, only the rows have lists, and get every column but their own.
    """
    n_rows, capacity = lists.distances.shape[1:]
    distances, members = lists.distances.reshape(-1), lists.members.reshape(-1)
    sizes, limits, flat = lists.sizes.reshape(-1), lists.limits.reshape(-1), tile.reshape(-1)
    words, found = np.empty(_MOST_WORDS, np.int64), np.empty(_MOST_WORDS * WIDTH, np.int64)
    for row in range(rows[0], rows[1]):
        origin = (row - rows[0]) * tile.shape[1] - columns[0]
        theirs, column = 0, columns[0]
        if own is None:
            theirs, column = groups[row] * n_rows, max(column, row + 1)
        while column < columns[1]:
            group = groups[column]
            stop = min(columns[1], group_ends[group], column + _MOST_WORDS * WIDTH)
            ours = np.uint64(group * n_rows + row)
            limit = limits[ours]
            # The long loop has no branch, and no store whose address must wait for its data.
            filled = np.int64(0)
            for word in range((stop - column + WIDTH - 1) // WIDTH):
                at = column + word * WIDTH
                if own is None:
                    bits = _at_most(flat, origin + at, limit, limits, theirs + at)
                else:
                    bits = _at_most(flat, origin + at, limit, None, 0)
                words[word] = bits
                filled |= np.int64(bits != 0) << word
            count = np.uint64(0)
            while filled:
                first = _lowest_bit(filled)
                bits, base = words[first], column + np.int64(first) * WIDTH
                filled &= filled - 1
                while bits:
                    found[count] = base + np.int64(_lowest_bit(bits))
                    count += np.uint64(1)
                    bits &= bits - 1
            for entry in range(count):
                other = found[entry]
                if other >= stop:
                    break
                distance = flat[np.uint64(origin + other)]
                if own is not None and other == own[row]:
                    continue
                for side in range(2 if own is None else 1):
                    which, member = (np.uint64(theirs + other), row) if side else (ours, other)
                    if distance > limits[which]:
                        continue
                    head, size = np.int64(which) * capacity, np.int64(sizes[which])
                    distances[np.uint64(head + size)] = distance
                    members[np.uint64(head + size)] = member
                    size += 1
                    if size == capacity:
                        size, lowered = _tighten(distances, members, head, capacity, k, slack)
                        limits[which] = min(limits[which], lowered)
                    sizes[which] = size
            column = stop


@kernel
def guess(
    tile: np.ndarray,
    sample: np.ndarray,
    ends: np.ndarray,
    ranks: np.ndarray,
    columns: tuple[int, int],
    slack: int,
    limits: np.ndarray,
) -> None:
    """Set each column's limit for each group to its distance at a rank among the sample's rows."""
    width = columns[1] - columns[0]
    for at in range(len(sample)):
        if columns[0] <= sample[at] < columns[1]:
            tile[at, sample[at] - columns[0]] = NO_LIMIT
    smallest = np.empty((ranks.max() + 1, width), np.int32)
    for group in range(len(ends)):
        first, rank = ends[group - 1] if group else 0, ranks[group]
        if first == ends[group]:
            continue
        # Only the least of each few rows is ranked, which can only raise a limit.
        step = max((ends[group] - first) // (6 * rank), 1)
        for place in range(rank + 1):
            for column in range(width):
                smallest[place, column] = NO_LIMIT
        for begin in range(first, ends[group], step):
            for at in range(begin, min(begin + step, ends[group])):
                for column in range(width):
                    smallest[rank, column] = min(smallest[rank, column], tile[at, column])
            for place in range(rank, 0, -1):
                for column in range(width):
                    upper, lower = smallest[place - 1, column], smallest[place, column]
                    smallest[place - 1, column] = min(upper, lower)
                    smallest[place, column] = max(upper, lower)
        for column in range(width):
            limits[group, columns[0] + column] = min(smallest[rank - 1, column] + slack, NO_LIMIT)


@kernel
def collect(
    rows: tuple[int, int],
    lists: Lists,
    k: int,
    slack: int,
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Copy out, row by row and sorted, the entries that may matter.

    `out` is (complete, starts, members, distances). Rows with a short list are left out.
    """
    n_groups, n_rows, capacity = lists.distances.shape
    distances, members = lists.distances.reshape(-1), lists.members.reshape(-1)
    complete, starts, out_members, out_distances = out
    ranks, tied = np.empty(capacity, np.uint64), np.empty(capacity, np.uint64)
    done = 0
    starts[0] = 0
    for row in range(rows[0], rows[1]):
        whole = True
        for group in range(n_groups):
            head, size = (group * n_rows + row) * capacity, np.int64(lists.sizes[group, row])
            padded, first = (size + WIDTH - 1) // WIDTH * WIDTH, starts[done + group]
            for at in range(np.uint64(head + size), np.uint64(head + padded)):
                distances[at] = _EMPTY
            # Counting the nearer entries sorts a short list with no branch to mispredict.
            for entry in range(size):
                nearer = distances[np.uint64(head + entry)] - 1
                ranks[entry], tied[entry] = _count_within(distances, head, padded, nearer), 0
            for entry in range(size):
                source = np.uint64(head + entry)
                target = np.uint64(first) + ranks[entry] + tied[ranks[entry]]
                tied[ranks[entry]] += np.uint64(1)
                out_members[target], out_distances[target] = members[source], distances[source]
            limit, reach = lists.limits[group, row], NO_LIMIT
            if size >= k:
                reach = min(int(out_distances[first + k - 1]) + slack, NO_LIMIT)
            whole &= reach <= limit
            starts[done + group + 1] = first + _count_within(distances, head, padded, reach)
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
