"""The k nearest rows of each group, by a walk down a tree of boxes (see `backends.kd_tree`).

`form` is (factors, clips, squared). A term is |x - y| * factor; unless they are None, `clips` makes
that clip(term - dead, 0, cap), and `squared` squares it. A term grows with the difference, so the
differences to a box bound the distance to every row in it.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._runtime.jit import Intrinsic, kernel, lowest_bit

LEAF = 32  # rows
FAN = 16  # children of a node
_STACK = 16 * FAN


@intrinsic
def _measure(
    _: object, arrays: types.Type, form: types.Type, which: types.Type, limit: types.Type
) -> Intrinsic:
    """Sums of terms from a point to the rows of a leaf, or to a node's boxes, into `out`.

    `arrays` is (point, lows, highs, out), and rows have no `highs`. Returns a bit for each
    sum up to the limit.
    """

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        def unpack(which: int) -> list[ir.Value]:
            parts = zip(signature.args[which], cgutils.unpack_tuple(b, values[which]), strict=True)
            return [
                context.make_array(kind)(context, b, x) if isinstance(kind, types.Array) else None
                for kind, x in parts
            ]

        (point, lows, highs, out), (factors, clips, _) = unpack(0), unpack(1)
        word, lanes = ir.IntType(64), LEAF if highs is None else FAN
        vector, n_columns = ir.VectorType(ir.DoubleType(), lanes), b.extract_value(lows.shape, 1)
        kind = ir.FunctionType(vector, [vector])
        absolute = cgutils.get_or_insert_function(b.module, kind, f"llvm.fabs.v{lanes}f64")

        def splat(value: ir.Value) -> ir.Value:
            one = b.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
            return b.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None))

        def constant(array: ir.Value, at: ir.Value) -> ir.Value:
            return splat(b.load(b.gep(array.data, [at])))

        def load(array: ir.Value, column: ir.Value) -> ir.Value:
            at = b.mul(b.add(b.mul(values[2], n_columns), column), word(lanes))
            return b.load(b.bitcast(b.gep(array.data, [at]), vector.as_pointer()), align=1)

        def pick(sign: str, left: ir.Value, right: ir.Value) -> ir.Value:
            return b.select(b.fcmp_ordered(sign, left, right), left, right)

        total = cgutils.alloca_once(b, vector)
        b.store(vector(None), total)
        with cgutils.for_range(b, n_columns) as loop:
            x, nearest = constant(point, loop.index), load(lows, loop.index)
            if highs is not None:
                nearest = pick("<", pick(">", x, nearest), load(highs, loop.index))
            difference = b.call(absolute, [b.fsub(x, nearest)])
            term = b.fmul(difference, constant(factors, loop.index), flags=["contract"])
            if clips is not None:
                term = pick(">", b.fsub(term, constant(clips, loop.index)), vector(None))
                term = pick("<", term, constant(clips, b.add(n_columns, loop.index)))
            if form[2] != types.none:
                term = b.fmul(term, term, flags=["contract"])
            b.store(b.fadd(b.load(total), term, flags=["contract"]), total)
        b.store(b.load(total), b.bitcast(out.data, vector.as_pointer()), align=1)
        within = b.fcmp_ordered("<=", b.load(total), splat(values[3]))
        return b.zext(b.bitcast(within, ir.IntType(lanes)), word)

    return types.int64(arrays, form, types.int64, types.float64), generate


@kernel
def search(
    queries: tuple[np.ndarray, np.ndarray],
    tree: tuple[np.ndarray, ...],
    form: tuple[np.ndarray, np.ndarray | None, bool | None],
    k: int,
    reach: float,
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[int, int]:
    """Fill `out`, which is (starts, members, sums), with sorted lists for as many queries as fit.

    `queries` is (rows, points). A list holds all rows up to `reach` × max(1, sum) past its k-th.
    Returns the number of queries done, and of the leaves and nodes that were measured.
    """
    roots, children, n_children, lows, highs, leaves, rows = tree
    starts, members, sums = out
    measured, point = np.empty(LEAF), np.empty(leaves.shape[1])
    waiting, bounds = np.empty(_STACK, np.int64), np.empty(_STACK)
    one, visits = np.uint64(1), 0
    starts[0] = 0
    for query in range(len(queries[0])):
        for column in range(len(point)):
            point[column] = queries[1][query, column]
        for group in range(len(roots)):
            head = end = np.uint64(starts[query * len(roots) + group])
            limit, top = np.inf, np.uint64(1)
            waiting[0], bounds[0] = roots[group], 0.0
            while top:
                top -= one
                node = waiting[top]
                if bounds[top] > limit:
                    continue
                visits += 1
                if node < len(children):
                    bits = _measure((point, lows, highs, measured), form, node, limit)
                    bits &= (1 << n_children[node]) - 1
                    bottom = top
                    while bits:  # the nearest child ends on top
                        lane, at = lowest_bit(bits), top
                        bound = measured[np.uint64(lane)]
                        while at > bottom and bounds[at - one] < bound:
                            waiting[at], bounds[at] = waiting[at - one], bounds[at - one]
                            at -= one
                        waiting[at], bounds[at] = children[node] + lane, bound
                        bits, top = bits & (bits - 1), top + one
                    continue
                if end + LEAF > len(members):
                    return query, visits
                leaf = node - len(children)
                bits = _measure((point, leaves, None, measured), form, leaf, limit)
                while bits:
                    lane, at = lowest_bit(bits), end
                    total, row = measured[np.uint64(lane)], rows[np.uint64(leaf * LEAF + lane)]
                    bits &= bits - 1
                    if (total > limit) | (row < 0) | (row == queries[0][query]):
                        continue
                    while at > head and sums[at - one] > total:
                        members[at], sums[at] = members[at - one], sums[at - one]
                        at -= one
                    members[at], sums[at] = row, total
                    end += one
                    if end - head >= k:
                        kth = sums[head + np.uint64(k - 1)]
                        limit = kth + reach * max(kth, 1.0)
                        while sums[end - one] > limit:
                            end -= one
            starts[query * len(roots) + group + 1] = end
    return len(queries[0]), visits
