"""Pieces of LLVM code that the kernels' intrinsics share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._runtime.jit import Intrinsic


@contextmanager
def as_long_as(
    b: ir.IRBuilder, condition: Callable[[], ir.Value], *, at_least_once: bool = False
) -> Iterator[None]:
    """A loop that stays as it is written. Unrolled, it would compile slowly and spill registers."""
    body, end = b.append_basic_block(), b.append_basic_block()
    b.cbranch(cgutils.true_bit if at_least_once else condition(), body, end)
    b.position_at_end(body)
    yield
    hints = [
        b.module.add_metadata(["llvm.loop.unroll.disable"]),
        b.module.add_metadata(["llvm.loop.isvectorized", ir.IntType(32)(1)]),
    ]
    loop = ir.MDValue(b.module, hints, name=str(len(b.module.metadata)))
    loop.operands = (loop, *hints)  # LLVM wants a loop's node to start with itself
    b.cbranch(condition(), body, end).set_metadata("llvm.loop", loop)
    b.position_at_end(end)


@contextmanager
def counting(
    b: ir.IRBuilder, start: ir.Value, stop: ir.Value, step: ir.Value, *, at_least_once: bool = False
) -> Iterator[ir.Value]:
    """Such a loop over a range."""
    at = cgutils.alloca_once_value(b, start)
    with as_long_as(b, lambda: b.icmp_signed("<", b.load(at), stop), at_least_once=at_least_once):
        yield (here := b.load(at))
        b.store(b.add(here, step), at)


def splat(b: ir.IRBuilder, value: ir.Value, count: int) -> ir.Value:
    word = ir.IntType(32)
    first = b.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, word(0))
    return b.shuffle_vector(first, first, ir.VectorType(word, count)(None))


def vector_at(b: ir.IRBuilder, data: ir.Value, at: ir.Value, count: int) -> ir.Value:
    kind = ir.VectorType(data.type.pointee, count)
    return b.load(b.bitcast(b.gep(data, [at]), kind.as_pointer()), align=1)


def widened(b: ir.IRBuilder, numbers: ir.Value) -> ir.Value:
    """A vector of any stored type as float64."""
    widen = b.sitofp if isinstance(numbers.type.element, ir.IntType) else b.fpext
    return widen(numbers, ir.VectorType(ir.DoubleType(), numbers.type.count))


def numeric_diff(
    b: ir.IRBuilder, x: ir.Value, y: ir.Value, ramp: Sequence[ir.Value] | None, has_missing: bool
) -> ir.Value:
    """|x - y|, or with a ramp, clip(|x - y| * slope - dead, 0, 1). A missing value gives 0."""
    kind, zero, one = ir.FunctionType(x.type, [x.type]), x.type(None), x.type(1.0)
    absolute = cgutils.get_or_insert_function(b.module, kind, f"llvm.fabs.v{x.type.count}f64")
    diff = b.call(absolute, [b.fsub(x, y)])
    if ramp:
        diff = b.fsub(b.fmul(diff, ramp[0], flags=["contract"]), ramp[1], flags=["contract"])
    if ramp or has_missing:
        diff = b.select(b.fcmp_ordered(">", diff, zero), diff, zero)
    return b.select(b.fcmp_ordered("<", diff, one), diff, one) if ramp else diff


def fetch(b: ir.IRBuilder, pointer: ir.Value) -> None:
    """Ask for a line to be brought into the cache. The pointer need not be valid."""
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    function = cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0")
    b.call(function, [b.bitcast(pointer, cgutils.voidptr_t), word(0), word(3), word(1)])


@intrinsic
def prefetch(_: object, array: types.Type, at: types.Type) -> Intrinsic:
    """The same, for a flat index into an array."""

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        fetch(b, b.gep(context.make_array(array)(context, b, values[0]).data, [values[1]]))
        return context.get_dummy_value()

    return types.void(array, types.int64), generate
