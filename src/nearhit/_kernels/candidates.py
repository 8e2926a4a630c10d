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

from nearhit._kernels.jit import Intrinsic, helper, lowest_bit, plain_kernel

WIDTH = 32
NO_LIMIT = 2**31 - 2**28  # less an estimate, which may be a little below 0, it still fits
_EMPTY = NO_LIMIT + 1
_MOST_WORDS = 32  # of WIDTH columns, looked at in one go
PUSH_SPACE = _MOST_WORDS * (WIDTH + 1)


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


@helper
def _count_within(distances: np.ndarray, head: int, stop: int, bound: int) -> int:
    count = 0
    while head < stop:
        count += _count_bits(_at_most(distances, head, bound, None, 0))
        head += WIDTH
    return count


@helper
def _bound_rank(distances: np.ndarray, head: int, size: int, rank: int) -> int:
    """A bound with `rank` distances of a padded list within; more only if they tie at it."""
    least = largest = distances[np.uint64(head)]
    for at in range(np.uint64(head), np.uint64(head + size)):
        least = distances[at] if distances[at] < least else least
        largest = distances[at] if distances[at] > largest else largest
    low, high = np.int64(least), np.int64(largest)
    while low < high:
        middle = (low + high) >> 1
        count = _count_within(distances, head, head + size, middle)
        if count == rank:
            return middle
        low, high = (middle + 1, high) if count < rank else (low, middle)
    return int(high)


@helper
def _keep_within(
    distances: np.ndarray, members: np.ndarray, head: int, size: int, limit: int
) -> int:
    """Of a padded list."""
    kept = np.uint64(head)
    for first in range(head, head + size, WIDTH):
        bits = _at_most(distances, first, limit, None, 0)
        while bits:
            at = np.uint64(first + lowest_bit(bits))
            distances[kept], members[kept] = distances[at], members[at]
            kept, bits = kept + np.uint64(1), bits & bits - 1
    return int(np.int64(kept)) - head


@helper
def _pad(distances: np.ndarray, head: int, size: int) -> None:
    for at in range(np.uint64(head + size), np.uint64(head + size + (-size & WIDTH - 1))):
        distances[at] = _EMPTY


@helper
def _copy_sorted(
    distances: np.ndarray,
    members: np.ndarray,
    head: int,
    size: int,
    order: np.ndarray,
    space: np.ndarray,
    out: Sorted,
    which: int,
) -> None:
    """Counting the nearer entries sorts a short or tied list with no branch to mispredict.

    The list must be padded. `space` is two rows, each as long as the list.
    """
    starts, out_members, out_distances = out
    first, previous, rank = np.uint64(starts[which]), np.int32(_EMPTY), 0
    for entry in range(np.uint64(size)):
        distance = distances[np.uint64(head) + entry]
        if distance != previous:
            rank = _count_within(distances, head, head + size, distance - 1)
        space[0, entry], space[1, entry], previous = rank, 0, distance
    for entry in range(np.uint64(size)):
        at, nearer = np.uint64(head) + entry, np.uint64(space[0, entry])
        target = first + nearer + np.uint64(space[1, nearer])
        out_members[target], out_distances[target] = order[np.uint64(members[at])], distances[at]
        space[1, nearer] += 1
    starts[which + 1] = starts[which] + size


@helper
def _tighten(lists: Lists, which: int, k: int, slack: int) -> None:
    """Make room in a full list."""
    distances, capacity = lists.distances, lists.capacity
    head, crowd = which * capacity, capacity - capacity // 8
    limit = _bound_rank(distances, head, capacity, k) + slack
    if _count_within(distances, head, head + capacity, limit) > crowd:
        limit = _bound_rank(distances, head, capacity, crowd)
        limit -= _count_within(distances, head, head + capacity, limit) > crowd
    lists.sizes[which] = _keep_within(distances, lists.members, head, capacity, limit)
    if limit < lists.limits[which]:
        lists.limits[which] = limit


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
    rows have lists, and get every column but their own. `space` has PUSH_SPACE int64.
    """
    distances, members, sizes, limits, n_rows, capacity = lists
    for row in range(rows[0], rows[1]):
        place, theirs, column = np.uint64(row - rows[0]), 0, columns[0]
        origin = (row - rows[0]) * tile.shape[1] - columns[0]
        if own is None:
            theirs, column = groups[0][row] * n_rows, column if column > row else row + 1
        while column < columns[1]:
            group, stop = groups[0][column], column + _MOST_WORDS * WIDTH
            stop = stop if stop < columns[1] else columns[1]
            stop = stop if stop < groups[1][group] else groups[1][group]
            ours = np.uint64(group * n_rows + row)
            limit = limits[ours]
            # The long loop has no branch, and no store whose address must wait for its data.
            filled = np.int64(0)
            for word in range((stop - column + WIDTH - 1) // WIDTH):
                at = column + word * WIDTH
                if own is None:
                    bits = _at_most(tile, origin + at, limit, limits, theirs + at)
                else:
                    bits = _at_most(tile, origin + at, limit, None, 0)
                space[word] = bits
                filled |= np.int64(bits != 0) << word
            count = np.uint64(_MOST_WORDS)
            while filled:
                word = lowest_bit(filled)
                bits, base = space[np.uint64(word)], column + word * WIDTH
                filled &= filled - 1
                while bits:
                    space[count] = base + lowest_bit(bits)
                    count += np.uint64(1)
                    bits &= bits - 1
            for entry in range(np.uint64(_MOST_WORDS), count):
                other = space[entry]
                if other >= stop:
                    break
                distance = tile[place, np.uint64(other - columns[0])]
                if own is not None and other == own[row]:
                    continue
                for side in range(2 if own is None else 1):
                    which, member = (np.uint64(theirs + other), row) if side else (ours, other)
                    if distance <= limits[which]:
                        end = np.uint64(np.int64(which) * capacity + sizes[which])
                        distances[end], members[end] = distance, member
                        sizes[which] += 1
                        if sizes[which] == capacity:
                            _tighten(lists, np.int64(which), k, slack)
            column = stop


@plain_kernel
def guess(tile: np.ndarray, rank: int, smallest: np.ndarray) -> None:
    """Leave in `smallest[rank - 1]`, which is NO_LIMIT, each column's distance at that rank.

    Only the least of each few rows is ranked, which can only raise it.
    """
    step = len(tile) // (6 * rank)
    for row in range(len(tile)):
        for column in range(smallest.shape[1]):
            least, distance = smallest[rank, column], tile[row, column]
            smallest[rank, column] = distance if distance < least else least
        if step < 2 or row % step == step - 1 or row == len(tile) - 1:
            for place in range(rank, 0, -1):
                for column in range(smallest.shape[1]):
                    upper, lower = smallest[place - 1, column], smallest[place, column]
                    smallest[place - 1, column] = upper if upper < lower else lower
                    smallest[place, column] = lower if upper < lower else upper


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
    n_groups, done = len(sizes) // n_rows, 0
    for row in range(rows[0], rows[1]):
        whole = True
        for group in range(n_groups):
            which = group * n_rows + row
            head, size, reach = which * capacity, np.int64(sizes[which]), NO_LIMIT
            _pad(distances, head, size)
            _copy_sorted(distances, members, head, size, order, space, out, done + group)
            if size >= k:
                first = out[0][done + group]
                reach = np.int64(out[2][first + k - 1]) + slack
                out[0][done + group + 1] = first + _count_within(
                    distances, head, head + size, reach
                )
            whole &= reach <= limits[which]
        complete[row - rows[0]] = whole
        done += n_groups if whole else 0


@plain_kernel
def select(
    tile: np.ndarray,
    ends: np.ndarray,
    k: int,
    slack: int,
    order: np.ndarray,
    space: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: Sorted,
) -> bool:
    """The entries that may matter, from rows' estimates to all candidates. False if too many.

    A row's estimate to itself is NO_LIMIT. `space` is int32: two rows, and two more as one
    array, each WIDTH longer than the largest group.
    """
    distances, members, ranks = space
    head = np.int64(0)
    for which in range(len(out[0]) - 1):
        row, group = np.uint64(which // len(ends)), which % len(ends)
        at, stop = ends[group - 1] if group else 0, ends[group]
        size, limit, full = np.int64(0), NO_LIMIT - 1, 2 * k + WIDTH
        while at < stop:
            bits = _at_most(tile, np.int64(row) * tile.shape[1] + at, limit, None, 0)
            if at + WIDTH > stop:
                bits &= (1 << stop - at) - 1
            while bits:
                other = np.uint64(at + lowest_bit(bits))
                distances[np.uint64(size)], members[np.uint64(size)] = tile[row, other], other
                size, bits = size + 1, bits & bits - 1
            at += WIDTH
            if size >= full or (at >= stop and size > k):
                _pad(distances, head, size)
                lowered = _bound_rank(distances, head, size, k) + slack
                limit = lowered if lowered < limit else limit
                size = _keep_within(distances, members, head, size, limit)
                full = 2 * size + 8
        if out[0][which] + size > len(out[1]):
            return False
        _pad(distances, head, size)
        _copy_sorted(distances, members, head, size, order, ranks, out, which)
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
    count, flipped = np.uint64(0), (1 << WIDTH) - 1 if is_above else 0
    for which in range(len(starts) - 1):
        row, group = which // len(ends), which % len(ends)
        for at in range(ends[group - 1] if group else 0, ends[group], WIDTH):
            bits = _at_most(tile, row * tile.shape[1] + at, bounds[row], None, 0) ^ flipped
            if at + WIDTH > ends[group]:
                bits &= (1 << ends[group] - at) - 1
            if at <= own[row] < at + WIDTH:
                bits &= ~(1 << own[row] - at)
            while bits:
                members[count] = order[np.uint64(at + lowest_bit(bits))]
                count, bits = count + np.uint64(1), bits & bits - 1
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
