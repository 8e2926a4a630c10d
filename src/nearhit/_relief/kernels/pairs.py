"""Float64 distances of chosen pairs of rows.

Numbers are float64, float32 or int8, with NaN for a missing value. Codes are int8 or int32,
negative for a missing value. A pair with a missing value adds nothing here. With `ramps`, which
holds slopes and dead zones, a numeric diff is clip(|x - y| * slope - dead, 0, 1). Without, it is |x
- y|, and the slope is left to the caller. `ramps` and `has_missing` are None where no column has
any, which compiles a shorter loop; so is `squared` unless p is 2.

Columns are taken a block at a time, so that rows which many pairs share stay in cache.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._relief.kernels.vectors import counting, fetch, numeric_diff, vector_at, widened
from nearhit._runtime.jit import Intrinsic, plain_kernel


@intrinsic
def _distance(_: object, arrays: types.Type, indices: types.Type) -> Intrinsic:
    """`arrays` is (numbers, weights, ramps, has_missing, squared).

    `indices` is the two rows, the row to fetch, by how many columns further on, and where
    the columns start and stop.
    """

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        numbers, weights, ramps = (
            context.make_array(kind)(context, b, value).data if kind != types.none else None
            for kind, value in zip(arrays[:3], cgutils.unpack_tuple(b, values[0]), strict=False)
        )
        *rows, further, start, stop = cgutils.unpack_tuple(b, values[1])
        cells = context.make_array(arrays[0])(context, b, b.extract_value(values[0], 0))
        n_columns, result = b.extract_value(cells.shape, 1), ir.DoubleType()(0)
        x, y, ahead = (b.gep(numbers, [b.mul(row, n_columns)]) for row in rows)
        for width in (16, 4, 1):
            total = cgutils.alloca_once_value(b, ir.VectorType(ir.DoubleType(), width)(None))
            end = b.sub(stop, b.and_(b.sub(stop, start), stop.type(width - 1)))
            with counting(b, start, end, stop.type(width)) as f:
                for offset in range(0, width, 512 // arrays[0].dtype.bitwidth):
                    fetch(b, b.gep(ahead, [b.add(f, b.add(further, f.type(offset)))]))
                ours, theirs = (widened(b, vector_at(b, row, f, width)) for row in (x, y))
                ramp = ramps and [vector_at(b, ramps, at, width) for at in (f, b.add(f, n_columns))]
                diff = numeric_diff(b, ours, theirs, ramp, arrays[3] != types.none)
                diff = diff if arrays[4] == types.none else b.fmul(diff, diff)
                term = b.fmul(diff, vector_at(b, weights, f, width), flags=["contract"])
                b.store(b.fadd(b.load(total), term, flags=["contract"]), total)
            kind = ir.FunctionType(result.type, [result.type, total.type.pointee])
            name, start = f"llvm.vector.reduce.fadd.v{width}f64", end
            add_up = cgutils.get_or_insert_function(b.module, kind, name)
            result = b.call(add_up, [result, b.load(total)], fastmath=["reassoc"])
        return result

    return types.float64(arrays, types.UniTuple(types.int64, 6)), generate


@plain_kernel
def add_numeric_distances(
    numbers: np.ndarray,
    ramps: np.ndarray | None,
    has_missing: bool | None,
    squared: bool | None,
    weights: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    block: int,
    ahead: tuple[int, int],
    columns: tuple[int, int],
    out: np.ndarray,
) -> None:
    """For a range of columns. What lies `ahead` by (pairs, columns) is fetched meanwhile."""
    arrays, (start, end) = (numbers, weights, ramps, has_missing, squared), columns
    while start < end:
        stop = start + block if start + block < end else end
        for pair in range(len(first)):
            later = second[pair + ahead[0] if pair + ahead[0] < len(first) else pair]
            out[pair] += _distance(
                arrays, (first[pair], second[pair], later, ahead[1], start, stop)
            )
        start = stop


@plain_kernel
def add_nominal_distances(
    codes: np.ndarray, weights: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    for pair in range(len(first)):
        i, j, total = first[pair], second[pair], 0.0
        for f in range(codes.shape[1]):
            x, y = codes[i, f], codes[j, f]
            total += weights[f] * ((x != y) & ((x | y) >= 0))
        out[pair] += total
