"""What missing cells add, looked up in the tables of expected diffs (see `core.missing`).

`index` is (starts, columns, donors, n_numeric, offsets, codes). Row i lacks the incomplete columns
`columns[starts[i]:starts[i + 1]]`, in ascending order, and reads row `donors[i]` of the table.
Each kernel covers the missing values of the first row of a pair; the caller swaps the sides for the
rest.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._relief.kernels.row_sums import add_rows
from nearhit._relief.kernels.vectors import prefetch, vector_at
from nearhit._runtime.jit import Intrinsic, helper, plain_kernel

Index = tuple[np.ndarray, np.ndarray, np.ndarray, int, np.ndarray, np.ndarray]

COLUMNS_IN_CACHE = 256
_AHEAD = 3  # pairs
_ROWS_IN_CACHE = 64
SQUARE = 8  # rows and columns that are transposed in registers


@helper
def _slot(n_numeric: int, offsets: np.ndarray, codes: np.ndarray, g: int, row: int) -> np.uint64:
    if g < n_numeric:
        return np.uint64(row * n_numeric + g)
    nominal = np.uint64(g - n_numeric)
    return np.uint64(offsets[nominal] + codes[np.uint64(row), nominal])


def _transposed(b: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
    for size in (1, 2, 4):  # swap the off-diagonal blocks of this size
        low = [at + (SQUARE - size) * bool(at & size) for at in range(SQUARE)]
        masks = [ir.VectorType(ir.IntType(32), SQUARE)([at + s for at in low]) for s in (0, size)]
        vectors = [
            b.shuffle_vector(vectors[at & ~size], vectors[at | size], masks[bool(at & size)])
            for at in range(SQUARE)
        ]
    return vectors


@intrinsic
def _look_up_square(_: object, arrays: types.Type, indices: types.Type) -> Intrinsic:
    """A square of out[here + c, j + r] = table.flat[heads[j + r] + at], for adjacent slots c.

    `arrays` is (table, heads, out), and `indices` is (at, here, j).
    """

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        table, heads, out = (
            context.make_array(kind)(context, b, value)
            for kind, value in zip(arrays, cgutils.unpack_tuple(b, values[0]), strict=True)
        )
        (at, here, j), lines = cgutils.unpack_tuple(b, values[1]), range(SQUARE)
        starts = [b.load(b.gep(heads.data, [b.add(j, j.type(line))])) for line in lines]
        vectors = [vector_at(b, table.data, b.add(start, at), SQUARE) for start in starts]
        for line, vector in enumerate(_transposed(b, vectors)):
            row = b.mul(b.add(here, j.type(line)), b.extract_value(out.shape, 1))
            target = b.bitcast(b.gep(out.data, [b.add(row, j)]), vector.type.as_pointer())
            b.store(vector, target, align=1)
        return context.get_dummy_value()

    return types.void(arrays, types.UniTuple(types.int64, 3)), generate


@plain_kernel
def add_missing_tile(
    index: Index,
    table: np.ndarray,
    rows: np.ndarray,
    others: np.ndarray,
    space: tuple[np.ndarray, ...],
    left: int,
    out: np.ndarray,
) -> None:
    """out[i, left + j] += what rows[i] lacks, against others[j], which fill whole squares.

    Rows of a donor share look-ups. `space` is: for COLUMNS_IN_CACHE columns, their look-ups, whose
    those are, and a list; where each row's columns start; and each other's first numeric slot.
    """
    starts, columns, donors, n_numeric, offsets, codes = index
    looked_up, looked_up_for, wanted, cursors, heads = space
    for first in range(0, n_numeric + len(offsets), COLUMNS_IN_CACHE):
        for here in range(COLUMNS_IN_CACHE):
            looked_up_for[here] = -1
        for i in range(len(rows)):
            donor, at, stop, count = donors[rows[i]], cursors[i], starts[rows[i] + 1], 0
            while at < stop and columns[np.uint64(at)] < first + COLUMNS_IN_CACHE:
                wanted[np.uint64(count)] = here = columns[np.uint64(at)] - first
                at, count = at + 1, count + 1
                if looked_up_for[np.uint64(here)] == donor:
                    continue
                if first + (here | SQUARE - 1) < n_numeric:
                    here &= -SQUARE
                    slot = donor * table.shape[1] + first + here
                    for j in range(0, len(others), SQUARE):
                        _look_up_square((table, heads, looked_up), (slot, here, j))
                    for each in range(here, here + SQUARE):
                        looked_up_for[each] = donor
                else:
                    looked_up_for[here] = donor
                    for j in range(len(others)):
                        found = _slot(n_numeric, offsets, codes, first + here, others[j])
                        looked_up[here, j] = table[donor, found]
            cursors[i] = at
            if count:
                add_rows((looked_up, wanted, out), (i * out.shape[1] + left, len(others), count))


@intrinsic
def _add_square(
    _: object, theirs: types.Type, out: types.Type, i: types.Type, j: types.Type
) -> Intrinsic:
    """Add the square at theirs[j, i], transposed, to that at out[i, j]."""

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        def lines(which: int, row: ir.Value, column: ir.Value) -> list[ir.Value]:
            array = context.make_array(signature.args[which])(context, b, values[which])
            kind = ir.VectorType(array.data.type.pointee, SQUARE).as_pointer()
            width = b.extract_value(array.shape, 1)
            starts = (b.mul(b.add(row, row.type(line)), width) for line in range(SQUARE))
            return [b.bitcast(b.gep(array.data, [b.add(at, column)]), kind) for at in starts]

        vectors = _transposed(b, [b.load(line, align=1) for line in lines(0, values[3], values[2])])
        add = b.add if isinstance(out.dtype, types.Integer) else b.fadd
        for vector, line in zip(vectors, lines(1, values[2], values[3]), strict=True):
            b.store(add(b.load(line, align=1), vector), line, align=1)
        return context.get_dummy_value()

    return types.void(theirs, out, types.int64, types.int64), generate


@plain_kernel
def add_transposed(theirs: np.ndarray, n_rows: int, out: np.ndarray) -> None:
    """out[i, j] += theirs[j, i]. Both are row-major, and have room for whole squares."""
    for first in range(0, len(theirs), _ROWS_IN_CACHE):
        stop = first + _ROWS_IN_CACHE if first + _ROWS_IN_CACHE < len(theirs) else len(theirs)
        for i in range(0, n_rows, SQUARE):
            for j in range(first, stop, SQUARE):
                _add_square(theirs, out, i, j)


@plain_kernel
def add_missing_distances(
    index: Index, table: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    starts, columns, donors, n_numeric, offsets, codes = index
    for pair in range(len(first)):
        row, total = first[pair], 0.0
        ahead = second[pair + _AHEAD if pair + _AHEAD < len(first) else pair] * n_numeric
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            prefetch(table, donors[row] * table.shape[1] + ahead + columns[at])
            total += table[donors[row], _slot(n_numeric, offsets, codes, columns[at], second[pair])]
        out[pair] += total


@plain_kernel
def add_missing_sums(
    index: Index,
    table: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """out[slot, incomplete column] += weight * expected diff."""
    starts, columns, donors, n_numeric, offsets, codes = index
    first, second, slots, weights = pairs
    for pair in range(len(first)):
        row, other, slot, weight = first[pair], second[pair], slots[pair], weights[pair]
        donor = donors[row]
        ahead = second[pair + _AHEAD if pair + _AHEAD < len(first) else pair] * n_numeric
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            g = columns[at]
            prefetch(table, donor * table.shape[1] + ahead + g)
            out[slot, np.uint64(g)] += (
                weight * table[donor, _slot(n_numeric, offsets, codes, g, other)]
            )


@plain_kernel
def add_hinges(
    values: np.ndarray, below: np.ndarray, shares: np.ndarray, shifts: np.ndarray, out: np.ndarray
) -> None:
    """For each column's sorted values: `below` at two shifts of each, less that at two others.

    `below` is 0 before the first value, and rises by `shares` after each.
    """
    count = np.uint64(values.shape[1])
    for column in range(len(values)):
        knots = values[column]
        for which in range(4):
            shift, sign, at = shifts[column, which], 1.0 if which < 2 else -1.0, np.uint64(0)
            height, previous = 0.0, -np.inf
            for place in range(count):
                if knots[place] != previous:
                    previous = knots[place]
                    while at < count and knots[at] <= previous + shift:
                        at += np.uint64(1)
                    if at:
                        last = at - np.uint64(1)
                        rise = (previous + shift - knots[last]) * shares[column, last]
                        height = sign * (below[column, last] + rise)
                out[column, place] += height
