"""Pairs of rows that may be near, by values of one byte, and then their estimates of 16 bits.

x86 adds the absolute differences of eight bytes in one instruction, so a word here has eight
columns. Panels are `[panel, word, place]`, and `PLACES` says where each of a panel's rows lies.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._relief.kernels.candidates import Lists, add
from nearhit._relief.kernels.tiles import FLOAT_LANES, QUERIES, VECTOR_BITS, dot
from nearhit._relief.kernels.vectors import counting, splat, vector_at
from nearhit._runtime.jit import Intrinsic, lowest_bit, plain_kernel

ROWS = FLOAT_LANES  # of a panel, which is two vectors of words
# The two vectors' sums then join in the rows' order by one shuffle.
PLACES = [row % 4 // 2 * (ROWS // 2) + row // 4 * 2 + row % 2 for row in range(ROWS)]
VALUES_AT_ONCE = 16
STRIP = 32  # rows that are compared before their pairs are pushed

_I8, _I32, _I64 = (ir.IntType(bits) for bits in (8, 32, 64))
_INSTRUCTION = {128: "sse2.psad.bw", 256: "avx2.psad.bw", 512: "avx512.psad.bw.512"}[VECTOR_BITS]


def _byte_distances(b: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    """Word by word."""
    if (count := x.type.count) > VECTOR_BITS // 64:
        halves = (_lanes(range(at, at + count // 2)) for at in (0, count // 2))
        sums = [
            _byte_distances(b, *(b.shuffle_vector(v, v, each) for v in (x, y))) for each in halves
        ]
        return b.shuffle_vector(*sums, _lanes(range(count)))
    octets = ir.VectorType(_I8, 8 * count)
    kind = ir.FunctionType(x.type, [octets, octets])
    function = cgutils.get_or_insert_function(b.module, kind, f"llvm.x86.{_INSTRUCTION}")
    return b.call(function, [b.bitcast(x, octets), b.bitcast(y, octets)])


def _lanes(places: Sequence[int]) -> ir.Constant:
    return ir.VectorType(_I32, len(places))(list(places))


@intrinsic
def _within_bounds(_: object, arrays: types.Type, indices: types.Type) -> Intrinsic:
    """A bit for each of QUERIES rows and each row of a panel, set if either's bound holds the pair.

    `arrays` is (panels, our bounds, their bounds), and `indices` the first of our rows and of
    theirs, and the places of those two among the bounds.
    """

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        panels, ours, theirs = (
            context.make_array(kind)(context, b, value)
            for kind, value in zip(arrays, cgutils.unpack_tuple(b, values[0]), strict=True)
        )
        row, column, at_ours, at_theirs = cgutils.unpack_tuple(b, values[1])
        n_words, lane = b.extract_value(panels.shape, 1), b.and_(row, _I64(ROWS - 1))
        x = b.gep(panels.data, [b.add(b.mul(b.sub(row, lane), n_words), b.lshr(lane, _I64(1)))])
        y = b.gep(panels.data, [b.mul(column, n_words)])
        sums = [cgutils.alloca_once(b, ir.VectorType(_I64, ROWS)) for _ in range(QUERIES)]
        for total in sums:
            b.store(total.type.pointee(None), total)
        with counting(b, _I64(0), b.mul(n_words, _I64(ROWS)), _I64(ROWS), at_least_once=True) as at:
            words = vector_at(b, y, at, ROWS)
            for place, total in zip(PLACES, sums, strict=False):
                word = splat(b, b.load(b.gep(x, [b.add(at, _I64(place))])), ROWS)
                b.store(b.add(b.load(total), _byte_distances(b, word, words)), total)
        found, their_bounds = _I64(0), vector_at(b, theirs.data, at_theirs, ROWS)
        for query, total in enumerate(sums):
            halves = b.bitcast(b.load(total), ir.VectorType(_I32, 2 * ROWS))
            distances = b.shuffle_vector(halves, halves, _lanes([2 * each for each in PLACES]))
            own = splat(b, b.load(b.gep(ours.data, [b.add(at_ours, _I64(query))])), ROWS)
            bounds = b.select(b.icmp_signed(">", own, their_bounds), own, their_bounds)
            bits = b.bitcast(b.icmp_signed("<", distances, bounds), ir.IntType(ROWS))
            found = b.or_(found, b.shl(b.zext(bits, _I64), _I64(query * ROWS)))
        return found

    return types.uint64(arrays, types.UniTuple(types.int64, 4)), generate


@intrinsic
def _minima(_: object, values: types.Type, first: types.Type, second: types.Type) -> Intrinsic:
    """-2 times the sum of two rows' minima."""

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, given: Sequence[ir.Value]
    ) -> ir.Value:
        cells = context.make_array(values)(context, b, given[0])
        width, wide = b.extract_value(cells.shape, 1), ir.VectorType(_I32, VALUES_AT_ONCE // 2)
        rows = [b.gep(cells.data, [b.mul(row, width)]) for row in given[1:]]
        total = cgutils.alloca_once_value(b, wide(None))
        with counting(b, _I64(0), width, _I64(VALUES_AT_ONCE), at_least_once=True) as at:
            x, y = (vector_at(b, row, at, VALUES_AT_ONCE) for row in rows)
            least = b.select(b.icmp_signed("<", x, y), x, y)
            b.store(b.add(b.load(total), dot(b, least, x.type([-2] * VALUES_AT_ONCE))), total)
        name = f"llvm.vector.reduce.add.v{wide.count}i32"
        add_up = cgutils.get_or_insert_function(b.module, ir.FunctionType(_I32, [wide]), name)
        return b.call(add_up, [b.load(total)])

    return types.int32(values, types.int64, types.int64), generate


@plain_kernel
def push_near_pairs(
    coarse: tuple[np.ndarray, np.ndarray, float],
    fine: tuple[np.ndarray, np.ndarray],
    rows: tuple[int, int],
    columns: tuple[int, int],
    groups: tuple[np.ndarray, np.ndarray],
    lists: Lists,
    k: int,
    slack: int,
    space: tuple[np.ndarray, ...],
) -> None:
    """As `push` does with their tile, for two blocks of positions.

    coarse   the panels; each row's margin; and the bytes' steps for each unit of an estimate
    fine     the rows' values of 16 bits, and their totals
    space    int32 for STRIP + QUERIES bounds, and for the columns' and 2 ROWS more; two rows of
             uint64 for every panel of the columns and QUERIES of those rows; and twice as many
             rows of three int32
    """
    (panels, margins, steps), (values, totals), (by_position, ends) = coarse, fine, groups
    (our_bounds, their_bounds, masks, corners, near), limits, top = space, lists.limits, rows[0]
    while top < rows[1]:
        bottom = min((top & -STRIP) + STRIP, rows[1], ends[by_position[top]])
        left, theirs = max(top + 1, columns[0]), by_position[top] * lists.n_rows
        while left < columns[1]:
            right, ours = min(columns[1], ends[by_position[left]]), by_position[left] * lists.n_rows
            first_row, first_column, count = top & -QUERIES, left & -ROWS, np.uint64(0)
            for at in range(np.uint64(bottom - first_row)):
                row = np.uint64(first_row) + at
                our_bounds[at] = np.int32(limits[np.uint64(ours) + row] * steps) + margins[row]
            for at in range(np.uint64(right - first_column)):
                row = np.uint64(first_column) + at
                their_bounds[at] = np.int32(limits[np.uint64(theirs) + row] * steps) + margins[row]
            for i in range(first_row, bottom, QUERIES):
                for j in range(first_column, right, ROWS):
                    places = i, j, i - first_row, j - first_column
                    masks[count] = mask = _within_bounds((panels, our_bounds, their_bounds), places)
                    corners[count] = i << 32 | j
                    count += np.uint64(mask != 0)
            # One pair of each mask at a time. No branch then depends on a distance.
            while count:
                n_left = n_near = np.uint64(0)
                for at in range(count):
                    mask, corner = masks[at], np.int64(corners[at])
                    bit = lowest_bit(mask)
                    i = (corner >> 32) + bit // ROWS
                    j = (corner & 0xFFFFFFFF) + bit % ROWS
                    masks[n_left], corners[n_left] = mask & mask - np.uint64(1), corner
                    n_left += np.uint64(masks[n_left] != 0)
                    both = totals[np.uint64(i)] + totals[np.uint64(j)]
                    distance = np.int32(_minima(values, i, j) + both)
                    is_ours = (top <= i) & (i < bottom) & (left <= j) & (j < right) & (i < j)
                    near[n_near, 0], near[n_near, 1], near[n_near, 2] = ours + i, j, distance
                    n_near += np.uint64(is_ours & (distance <= limits[np.uint64(ours + i)]))
                    near[n_near, 0], near[n_near, 1], near[n_near, 2] = theirs + j, i, distance
                    n_near += np.uint64(is_ours & (distance <= limits[np.uint64(theirs + j)]))
                for at in range(n_near):
                    add(lists, np.int64(near[at, 0]), near[at, 1], near[at, 2], k, slack)
                count = n_left
            left = right
        top = bottom
