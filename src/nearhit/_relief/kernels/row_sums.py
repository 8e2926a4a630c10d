"""Sums of rows that are looked up in a small table, kept in registers."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._relief.kernels.tiles import LANES
from nearhit._relief.kernels.vectors import counting, vector_at
from nearhit._runtime.jit import Intrinsic

_SUMMED_BITS = 128 * LANES  # eight registers


@intrinsic
def add_rows(_: object, arrays: types.Type, indices: types.Type) -> Intrinsic:
    """Add the rows wanted[:count] of a table to n cells of `out`. `indices` is (at, n, count).

    `arrays` is (table, wanted, out). n is a multiple of 8.
    """

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        table, wanted, out = (
            context.make_array(kind)(context, b, value)
            for kind, value in zip(arrays, cgutils.unpack_tuple(b, values[0]), strict=True)
        )
        at, n, count = cgutils.unpack_tuple(b, values[1])
        add, start = b.add if isinstance(arrays[2].dtype, types.Integer) else b.fadd, n.type(0)
        line = b.gep(out.data, [at])
        for width in (_SUMMED_BITS // arrays[2].dtype.bitwidth, 8):
            stop = b.and_(n, n.type(-width))
            with counting(b, start, stop, n.type(width)) as j:
                total = cgutils.alloca_once_value(b, vector_at(b, line, j, width))
                with counting(b, n.type(0), count, n.type(1)) as entry:
                    row = b.mul(
                        b.load(b.gep(wanted.data, [entry])), b.extract_value(table.shape, 1)
                    )
                    b.store(
                        add(b.load(total), vector_at(b, table.data, b.add(row, j), width)), total
                    )
                b.store(b.load(total), b.bitcast(b.gep(line, [j]), total.type), align=1)
            start = stop
        return context.get_dummy_value()

    return types.void(arrays, types.UniTuple(types.int64, 3)), generate
