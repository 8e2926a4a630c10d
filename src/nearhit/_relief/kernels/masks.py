"""WIDTH int32 values at a time against bounds, in portable LLVM vectors.

Arrays are indexed flat. Whole vectors are read, so an array needs WIDTH spare entries at its end.
A *padded* list is filled up to a multiple of WIDTH with EMPTY, which is above every bound.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._relief.kernels.vectors import as_long_as, counting, splat
from nearhit._runtime.jit import Intrinsic

WIDTH = 32
EMPTY = 2**31 - 1
LONGEST_FIND = 64 * WIDTH
_AT_ONCE = 4  # places that `find` writes before it asks whether there are more
FIND_SPACE = 2 * LONGEST_FIND + _AT_ONCE

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_I32, WIDTH)
_LANES = _VECTOR(list(range(WIDTH)))


class _Code:
    """An IR builder's few idioms."""

    def __init__(self, b: ir.IRBuilder) -> None:
        self.b = b

    def pointer(self, array: ir.Value, at: ir.Value) -> ir.Value:
        return self.b.bitcast(self.b.gep(array, [at]), _VECTOR.as_pointer())

    def load(self, array: ir.Value, at: ir.Value) -> ir.Value:
        return self.b.load(self.pointer(array, at), align=1)

    def splat(self, value: ir.Value) -> ir.Value:
        return splat(self.b, self.b.trunc(value, _I32), WIDTH)

    def at_most(self, values: ir.Value, bounds: ir.Value) -> ir.Value:
        return self.b.zext(self.b.bitcast(self.b.icmp_signed("<=", values, bounds), _I32), _I64)

    def any_at_most(self, values: ir.Value, bounds: ir.Value) -> ir.Value:
        """By the signs of differences, which fold cheaply. One that wraps gives a false alarm."""
        b, signs, width = self.b, self.b.sub(bounds, values), WIDTH
        while (width := width // 2) >= 8:
            low, high = (ir.VectorType(_I32, width)([*range(at, at + width)]) for at in (0, width))
            signs = b.and_(*(b.shuffle_vector(signs, signs, half) for half in (low, high)))
        are_above = b.bitcast(b.icmp_signed("<", signs, signs.type(None)), ir.IntType(8))
        return b.zext(b.icmp_signed("!=", are_above, are_above.type(-1)), _I64)

    def first(self, count: ir.Value, values: ir.Value) -> ir.Value:
        """EMPTY beyond so many."""
        is_kept = self.b.icmp_signed("<", _LANES, self.splat(count))
        return self.b.select(is_kept, values, _VECTOR(EMPTY))

    def extreme(self, sign: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return self.b.select(self.b.icmp_signed(sign, left, right), left, right)

    def reduce(self, name: str, values: ir.Value) -> ir.Value:
        b, kind = self.b, ir.FunctionType(_I32, [_VECTOR])
        name = f"llvm.vector.reduce.{name}.v{WIDTH}i32"
        return b.sext(b.call(cgutils.get_or_insert_function(b.module, kind, name), [values]), _I64)

    def variable(self, value: ir.Value) -> ir.Value:
        return cgutils.alloca_once_value(self.b, value)

    def pop_lowest(self, bits: ir.Value) -> ir.Value:
        """Clear a variable's lowest bit, and give its place."""
        b, value = self.b, self.b.load(bits)
        b.store(b.and_(value, b.sub(value, _I64(1))), bits)
        return b.cttz(value, ir.IntType(1)(0))


def _written(signature: Signature, write: Callable[..., ir.Value | None]) -> Intrinsic:
    """`write` gets a `_Code` and the arguments, of which an array is a pointer to its data."""

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        arguments = [
            context.make_array(kind)(context, b, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        result = write(_Code(b), *arguments)
        return context.get_dummy_value() if result is None else result

    return signature, generate


@intrinsic
def at_most(_: object, values: types.Type, at: types.Type, bound: types.Type) -> Intrinsic:
    """A bit for each of WIDTH values that is at most the bound."""

    def write(code: _Code, values: ir.Value, at: ir.Value, bound: ir.Value) -> ir.Value:
        return code.at_most(code.load(values, at), code.splat(bound))

    return _written(types.int64(values, types.int64, types.int64), write)


def _count(code: _Code, values: ir.Value, at: ir.Value, n: ir.Value, bound: ir.Value) -> ir.Value:
    b, count = code.b, code.variable(_I64(0))
    with counting(b, at, b.add(at, n), _I64(WIDTH)) as here:
        bits = code.at_most(code.load(values, here), code.splat(bound))
        b.store(b.add(b.load(count), b.ctpop(bits)), count)
    return b.load(count)


@intrinsic
def count_within(
    _: object, values: types.Type, at: types.Type, n: types.Type, bound: types.Type
) -> Intrinsic:
    """How many of a padded list's n values are at most the bound."""
    return _written(types.int64(values, *[types.int64] * 3), _count)


@intrinsic
def pad(_: object, values: types.Type, at: types.Type, n: types.Type) -> Intrinsic:
    """Pad a list of n values."""

    def write(code: _Code, values: ir.Value, at: ir.Value, n: ir.Value) -> None:
        b = code.b
        whole = b.and_(b.sub(code.extreme(">", n, _I64(1)), _I64(1)), _I64(-WIDTH))
        last = code.pointer(values, b.add(at, whole))
        b.store(code.first(b.sub(n, whole), b.load(last, align=1)), last, align=1)

    return _written(types.void(values, types.int64, types.int64), write)


def _by_counting(
    code: _Code, values: ir.Value, at: ir.Value, n: ir.Value, rank: ir.Value
) -> ir.Value:
    """The least of one vector's values that has `rank` within. No branch can be mispredicted."""
    b, vector, within = code.b, code.load(values, at), code.variable(_VECTOR(None))
    with counting(b, _I64(0), n, _I64(4)) as lane:
        for offset in range(4):
            other = code.splat(b.load(b.gep(values, [b.add(b.add(at, lane), _I64(offset))])))
            is_within = b.zext(b.icmp_signed("<=", other, vector), _VECTOR)
            b.store(b.add(b.load(within), is_within), within)
    is_enough = b.icmp_signed(">=", b.load(within), code.splat(rank))
    return code.reduce("smin", b.select(is_enough, vector, _VECTOR(EMPTY)))


def _by_bisection(
    code: _Code, values: ir.Value, at: ir.Value, n: ir.Value, rank: ir.Value
) -> ir.Value:
    b, least, largest = code.b, code.variable(_VECTOR(EMPTY)), code.variable(_VECTOR(-EMPTY))
    with counting(b, at, b.add(at, n), _I64(WIDTH)) as here:
        vector = code.load(values, here)
        b.store(code.extreme("<", b.load(least), vector), least)
        vector = b.select(b.icmp_signed("==", vector, _VECTOR(EMPTY)), _VECTOR(-EMPTY), vector)
        b.store(code.extreme(">", b.load(largest), vector), largest)
    low = code.variable(code.reduce("smin", b.load(least)))
    high = code.variable(code.reduce("smax", b.load(largest)))
    with as_long_as(b, lambda: b.icmp_signed("<", b.load(low), b.load(high))):
        middle = b.ashr(b.add(b.load(low), b.load(high)), _I64(1))
        count = _count(code, values, at, n, middle)
        above = b.add(middle, _I64(1))
        b.store(b.select(b.icmp_signed("<=", count, rank), above, b.load(low)), low)
        b.store(b.select(b.icmp_signed(">=", count, rank), middle, b.load(high)), high)
    return b.load(high)


@intrinsic
def bound_rank(
    _: object, values: types.Type, at: types.Type, n: types.Type, rank: types.Type
) -> Intrinsic:
    """A bound with `rank` values of a padded list within, or all; more only if they tie at it."""

    def write(code: _Code, values: ir.Value, at: ir.Value, n: ir.Value, rank: ir.Value) -> ir.Value:
        b, bound = code.b, code.variable(_I64(0))
        with b.if_else(b.icmp_signed("<=", n, _I64(WIDTH))) as (short, long):
            with short:
                b.store(_by_counting(code, values, at, n, rank), bound)
            with long:
                b.store(_by_bisection(code, values, at, n, rank), bound)
        return b.load(bound)

    return _written(types.int64(values, *[types.int64] * 3), write)


@intrinsic
def fold_minima(
    _: object, values: types.Type, at: types.Type, n: types.Type, out: types.Type, m: types.Type
) -> Intrinsic:
    """out[i] = the least of n values whose place is i modulo m, a multiple of WIDTH; or EMPTY."""

    def write(
        code: _Code, values: ir.Value, at: ir.Value, n: ir.Value, out: ir.Value, m: ir.Value
    ) -> None:
        b = code.b
        with counting(b, _I64(0), m, _I64(WIDTH)) as lane:
            least = code.variable(_VECTOR(EMPTY))
            with counting(b, lane, n, m) as place:
                vector = code.first(b.sub(n, place), code.load(values, b.add(at, place)))
                b.store(code.extreme("<", b.load(least), vector), least)
            b.store(b.load(least), code.pointer(out, lane), align=1)

    return _written(types.void(values, types.int64, types.int64, out, types.int64), write)


@intrinsic
def find(
    _: object,
    values: types.Type,
    at: types.Type,
    n: types.Type,
    bound: types.Type,
    own: types.Type,
    own_at: types.Type,
    out: types.Type,
) -> Intrinsic:
    """Write the places of those of n values that are at most the bound, and give their number.

    Unless `own` is None, each value also has a bound of its own there, from `own_at` on. Places
    then count 2 WIDTH for each vector: first against the common bound, then against their own.
    n is from 1 to LONGEST_FIND, and `out` has FIND_SPACE int32.
    """
    n_sides = 2 if isinstance(own, types.Array) else 1

    def write(code: _Code, *arguments: ir.Value) -> ir.Value:
        values, at, n, bound, own, own_at, out = arguments
        b, filled, count = code.b, code.variable(_I64(0)), code.variable(_I64(0))
        common, n_words = code.splat(bound), b.udiv(b.add(n, _I64(WIDTH - 1)), _I64(WIDTH))
        # The long loop has no branch and no store.
        with counting(b, _I64(0), n_words, _I64(1)) as word:
            place, limits = b.mul(word, _I64(WIDTH)), common
            if n_sides == 2:
                limits = code.extreme(">", common, code.load(own, b.add(own_at, place)))
            has_any = code.any_at_most(code.load(values, b.add(at, place)), limits)
            b.store(b.or_(b.load(filled), b.shl(has_any, word)), filled)
        with as_long_as(b, lambda: b.icmp_signed("!=", b.load(filled), _I64(0))):
            place, first = b.mul(code.pop_lowest(filled), _I64(WIDTH)), b.load(count)
            vector = code.first(b.sub(n, place), code.load(values, b.add(at, place)))
            bits = code.at_most(vector, common)
            if n_sides == 2:
                others = code.at_most(vector, code.load(own, b.add(own_at, place)))
                bits = b.or_(bits, b.shl(others, _I64(WIDTH)))
            left, base = code.variable(bits), b.mul(place, _I64(n_sides))
            b.store(b.add(first, b.ctpop(bits)), count)
            with counting(b, first, b.load(count), _I64(_AT_ONCE)) as entry:
                for offset in range(_AT_ONCE):
                    found = b.trunc(b.add(base, code.pop_lowest(left)), _I32)
                    b.store(found, b.gep(out, [b.add(entry, _I64(offset))]))
        return b.load(count)

    return _written(types.int64(values, *[types.int64] * 3, own, types.int64, out), write)
