"""What missing cells add, looked up in the tables of expected diffs (see `_core.missing`).

`index` is (starts, columns, donors, n_numeric, offsets, codes). Row i lacks the incomplete columns
`columns[starts[i]:starts[i + 1]]`, in ascending order, and reads row `donors[i]` of the table.
Each kernel covers the missing values of the first row of a pair; the caller swaps the sides for the
rest.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._kernels.jit import Intrinsic, helper, kernel, plain_kernel

Index = tuple[np.ndarray, np.ndarray, np.ndarray, int, np.ndarray, np.ndarray]

_COLUMNS_IN_CACHE = 128
_ROWS_IN_CACHE = 64
SQUARE = 8  # rows and columns that are transposed in registers


@helper
def _slot(n_numeric: int, offsets: np.ndarray, codes: np.ndarray, g: int, row: int) -> np.uint64:
    if g < n_numeric:
        return np.uint64(row * n_numeric + g)
    nominal = np.uint64(g - n_numeric)
    return np.uint64(offsets[nominal] + codes[np.uint64(row), nominal])


@kernel
def add_missing_tile(
    index: Index, table: np.ndarray, rows: np.ndarray, others: np.ndarray, out: np.ndarray
) -> None:
    """out[i, j] += what rows[i] lacks, against others[j]. Rows of a donor share look-ups."""
    starts, columns, donors, n_numeric, offsets, codes = index
    nothing = np.uint64(_COLUMNS_IN_CACHE)  # a row of zeros, which fills up a set of four
    looked_up = np.empty((_COLUMNS_IN_CACHE + 1, len(others)), out.dtype)
    for j in range(len(others)):
        looked_up[nothing, j] = 0
    looked_up_for = np.empty(_COLUMNS_IN_CACHE, np.int64)
    wanted, cursors = np.empty(_COLUMNS_IN_CACHE + 3, np.uint64), np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        cursors[i] = starts[rows[i]]
    for first in range(0, n_numeric + len(offsets), _COLUMNS_IN_CACHE):
        for g in range(_COLUMNS_IN_CACHE):
            looked_up_for[g] = -1
        for i in range(len(rows)):
            donor, stop, count = np.uint64(donors[rows[i]]), starts[rows[i] + 1], 0
            while cursors[i] < stop and columns[cursors[i]] < first + _COLUMNS_IN_CACHE:
                g = columns[cursors[i]]
                wanted[count] = here = np.uint64(g - first)
                cursors[i], count = cursors[i] + 1, count + 1
                if looked_up_for[here] != donor:
                    looked_up_for[here] = donor
                    for j in range(len(others)):
                        slot = _slot(n_numeric, offsets, codes, g, others[j])
                        looked_up[here, j] = table[donor, slot]
            wanted[count] = wanted[count + 1] = wanted[count + 2] = nothing
            for at in range(0, count, 4):
                a, b, c, d = wanted[at], wanted[at + 1], wanted[at + 2], wanted[at + 3]
                for j in range(len(others)):
                    two = looked_up[a, j] + looked_up[b, j]
                    out[i, j] += two + looked_up[c, j] + looked_up[d, j]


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

        vectors = [b.load(line, align=1) for line in lines(0, values[3], values[2])]
        for size in (1, 2, 4):  # swap the off-diagonal blocks of this size
            low = [at + (SQUARE - size) * bool(at & size) for at in range(SQUARE)]
            masks = [
                ir.VectorType(ir.IntType(32), SQUARE)([at + s for at in low]) for s in (0, size)
            ]
            vectors = [
                b.shuffle_vector(vectors[at & ~size], vectors[at | size], masks[bool(at & size)])
                for at in range(SQUARE)
            ]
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
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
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
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            g = columns[at]
            out[slot, np.uint64(g)] += (
                weight * table[donor, _slot(n_numeric, offsets, codes, g, other)]
            )
