"""Distances from many rows to many rows, in portable LLVM vectors.

Rows are stored in *panels*, `[panel, step, lane]`: a lane is a row and a step is one word of it.
A word is a float64, one quantised value or two of 16 bits, or a bit each of 32 nominal columns.
Four query rows against one panel make a tile, whose sums stay in registers.

Every kernel adds one kind of term to `out[query, row]`, and takes the same arguments:

queries, panels   uint32 with LANES lanes, or float64 with FLOAT_LANES
constants         `[step, 2]` words, for the terms that need them
out               int32 or float64, with room for every lane of the panels; its rows, a multiple of
                  QUERIES, may be fewer than the queries' lanes
run               steps that fit a 16-bit sum (8-bit for planes) before it must be widened
factor            what a sum is multiplied by; for minima of integers it is always -2
two starts        one offset a query and one a row, which are added too unless they are empty;
                  with them, an int32 `out` need not be initialised
upper             may skip the tiles that lie wholly below the diagonal
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.codegen import get_host_cpu_features
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._relief.kernels.vectors import counting, splat
from nearhit._runtime.jit import Intrinsic, plain_kernel

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
VECTOR_BITS = 512 if "+avx512bw" in _FEATURES else 256 if "+avx2" in _FEATURES else 128
# Whether one instruction multiplies 16-bit numbers and adds them to a 32-bit sum.
HAS_DOT_PRODUCT = ("+avx512vnni" if VECTOR_BITS == 512 else "+avxvnni") in _FEATURES
IS_X86 = binding.get_process_triple().startswith("x86")
LANES = 2 * VECTOR_BITS // 32
FLOAT_LANES = LANES // 2
QUERIES = 4
PLANE_RUN = 255 // 8  # a byte counts up to eight bits a step
_STEPS_IN_CACHE = 192

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))


def _llvm(b: ir.IRBuilder, name: str, *values: ir.Value) -> ir.Value:
    kind = values[0].type
    element = "f64" if isinstance(kind.element, ir.DoubleType) else str(kind.element)
    signature = ir.FunctionType(kind, [value.type for value in values])
    function = cgutils.get_or_insert_function(
        b.module, signature, f"llvm.{name}.v{kind.count}{element}"
    )
    return b.call(function, values)


# A term maps the words of a query (x) and of a panel (y), and two constants, to what a step adds.


def _minimum(b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], *_: object) -> ir.Value:
    return _llvm(b, "umin", x[0], y[0])


def _ramp(
    b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], dead: ir.Value, cap: ir.Value
) -> ir.Value:
    difference = _llvm(b, "abs", b.sub(x[0], y[0]), ir.IntType(1)(0))
    return _llvm(b, "umin", _llvm(b, "usub.sat", difference, dead), cap)


def _mismatch(
    b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], _: object, weight: ir.Value
) -> ir.Value:
    return b.select(b.icmp_unsigned("==", x[0], y[0]), weight.type(None), weight)


def _difference(b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], *_: object) -> ir.Value:
    return b.sub(x[0], y[0])


def dot(b: ir.IRBuilder, x: ir.Value, y: ir.Value) -> ir.Value:
    """The sums of adjacent products of int16, as int32: one x86 instruction."""
    count = x.type.count
    products = b.mul(*(b.sext(each, ir.VectorType(_I32, count)) for each in (x, y)))
    even, odd = (ir.VectorType(_I32, count // 2)(list(range(i, count, 2))) for i in (0, 1))
    return b.add(*(b.shuffle_vector(products, products, half) for half in (even, odd)))


def _two_minima(b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], *_: object) -> ir.Value:
    return b.add(_llvm(b, "smin", x[0], y[0]), _llvm(b, "smin", x[1], y[1]))


def _squared(step: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    """For each word, the sum of the squares of another term's two halves."""

    def squared(
        b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], *constants: ir.Value
    ) -> ir.Value:
        count = 2 * x[0].type.count
        ours, theirs, dead, cap = (
            b.bitcast(words, ir.VectorType(_I16, count)) for words in (x[0], y[0], *constants)
        )
        term = step(b, [ours], [theirs], dead, cap)
        return dot(b, term, term)

    return squared


def _differing_bits(b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value]) -> ir.Value:
    bits = b.xor(x[0], y[0])
    for left, right in zip(x[1:], y[1:], strict=True):
        bits = b.or_(bits, b.xor(left, right))
    return bits


def _planes(b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], *_: object) -> ir.Value:
    return _llvm(b, "ctpop", _differing_bits(b, x, y))


def _known_planes(b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], *_: object) -> ir.Value:
    both_known = b.and_(x[-1], y[-1])
    return _llvm(b, "ctpop", b.and_(_differing_bits(b, x[:-1], y[:-1]), both_known))


def _float_minimum(b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], *_: object) -> ir.Value:
    return b.select(b.fcmp_ordered("<", x[0], y[0]), x[0], y[0])


def _clipped(
    b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], dead: ir.Value, cap: ir.Value
) -> ir.Value:
    difference, zero = b.fsub(_llvm(b, "fabs", b.fsub(x[0], y[0])), dead), dead.type(None)
    difference = b.select(b.fcmp_ordered(">", difference, zero), difference, zero)  # NaN gives 0
    return b.select(b.fcmp_ordered("<", difference, cap), difference, cap)


def _clipped_square(
    b: ir.IRBuilder, x: list[ir.Value], y: list[ir.Value], dead: ir.Value, cap: ir.Value
) -> ir.Value:
    difference = _clipped(b, x, y, dead, cap)
    return b.fmul(difference, difference, flags=["contract"])


class _Term(NamedTuple):
    step: Callable[..., ir.Value]
    element: ir.Type


_TERMS = {
    "minimum": _Term(_two_minima, _I16),
    "ramp": _Term(_ramp, _I16),
    "mismatch": _Term(_mismatch, _I16),
    "minimum_32": _Term(_minimum, _I32),
    "ramp_32": _Term(_ramp, _I32),
    "mismatch_32": _Term(_mismatch, _I32),
    "square": _Term(_squared(_difference), _I32),
    "ramp_square": _Term(_squared(_ramp), _I32),
    "mismatch_square": _Term(_squared(_mismatch), _I32),
    "planes": _Term(_planes, _I8),
    "known_planes": _Term(_known_planes, _I8),
    "float_minimum": _Term(_float_minimum, ir.DoubleType()),
    "clipped": _Term(_clipped, ir.DoubleType()),
    "clipped_square": _Term(_clipped_square, ir.DoubleType()),
}


class _Emitter:
    """Writes the loops around one term."""

    def __init__(self, b: ir.IRBuilder, term: _Term, depth: int, arguments: list[ir.Value]) -> None:
        self.b, self.term, self.depth = b, term, depth
        self.queries, self.panels, self.constants, self.out = arguments[:4]
        self.run, self.factor, self.query_start, self.row_start, self.upper = arguments[4:]
        self.exact = isinstance(term.element, ir.DoubleType)
        self.scales_early = term.step is _float_minimum
        self.lanes = FLOAT_LANES if self.exact else LANES
        self.wide = ir.VectorType(term.element if self.exact else _I32, self.lanes)
        parts = 1 if self.exact else 32 // term.element.width
        self.narrow = ir.VectorType(term.element, self.lanes * parts)
        self.totals = [cgutils.alloca_once(b, self.wide) for _ in range(QUERIES)]
        self.runs = [cgutils.alloca_once(b, self.narrow) for _ in range(QUERIES)]
        self.words = b.extract_value(self.panels.shape, 1)

    def emit(self) -> None:
        b, lanes = self.b, _I64(self.lanes)
        n_queries = b.mul(b.extract_value(self.queries.shape, 0), lanes)
        n_queries = self._smaller(n_queries, b.extract_value(self.out.shape, 0))
        n_rows = b.mul(b.extract_value(self.panels.shape, 0), lanes)
        stride = _I64(_STEPS_IN_CACHE // self.depth * self.depth)
        with cgutils.for_range_slice(b, _I64(0), self.words, stride) as (first, _):
            last = self._smaller(b.add(first, stride), self.words)
            # As many panels as stay in cache are taken side by side, so that `out` is written in
            # long stretches.
            width = b.mul(b.udiv(stride, b.sub(last, first)), lanes)
            with cgutils.for_range_slice(b, _I64(0), n_rows, width) as (left, _):
                right = self._smaller(b.add(left, width), n_rows)
                stop = b.select(self.upper, self._smaller(right, n_queries), n_queries)
                with (
                    counting(b, _I64(0), stop, _I64(QUERIES)) as query,
                    counting(b, left, right, lanes) as row,
                ):
                    self._tile(query, row, first, last)

    def _tile(self, query: ir.Value, row: ir.Value, first: ir.Value, last: ir.Value) -> None:
        b, step = self.b, _I64(self.depth)
        x, y = self._row(self.queries, query), self._row(self.panels, row)
        totals = partial(self._totals, query, row, b.icmp_signed("==", first, _I64(0)))
        if self.term.step is not _two_minima:
            with totals():
                return self._sum_runs(x, y, first, last)
        # The commonest term has its own code where the totals and the runs need not both be held.
        is_one_run = b.icmp_signed("<=", b.sub(last, first), b.mul(self.run, step))
        with b.if_else(is_one_run) as (one, several):
            with one:
                self._sum_run(x, y, first, last)
                with totals():
                    self._add_runs()
            with several, totals(), b.if_else(b.icmp_signed("==", self.run, _I64(1))) as lengths:
                with lengths[0], counting(b, first, last, step, at_least_once=True) as word:
                    self._step(x, y, word, self.totals, self._widen)
                with lengths[1]:
                    self._sum_runs(x, y, first, last)

    @contextmanager
    def _totals(self, query: ir.Value, row: ir.Value, is_first: ir.Value) -> Iterator[None]:
        """Sets the totals to what the sums add to, and stores them afterwards."""
        b = self.b
        width = b.sdiv(b.extract_value(self.out.strides, 0), self.out.itemsize)
        has_start = b.icmp_signed(">", b.extract_value(self.row_start.shape, 0), _I64(0))
        places = (b.add(b.mul(b.add(query, _I64(each)), width), row) for each in range(QUERIES))
        targets = [self._vector(self.out.data, at, 0, self.wide) for at in places]
        with b.if_else(b.and_(is_first, has_start)) as (fresh, begun):
            with fresh:
                theirs = b.load(self._vector(self.row_start.data, row, 0, self.wide), align=1)
                for offset, (target, total) in enumerate(zip(targets, self.totals, strict=True)):
                    ours = self._repeat(self.query_start.data, query, offset)
                    start = self._add(b.bitcast(ours, self.wide), theirs)
                    b.store(
                        self._add(b.load(target, align=1), start) if self.exact else start, total
                    )
            with begun:
                for target, total in zip(targets, self.totals, strict=True):
                    b.store(b.load(target, align=1), total)
        yield
        for target, total in zip(targets, self.totals, strict=True):
            b.store(b.load(total), target, align=1)

    def _sum_runs(self, x: ir.Value, y: ir.Value, first: ir.Value, last: ir.Value) -> None:
        b, stride = self.b, self.b.mul(self.run, _I64(self.depth))
        with counting(b, first, last, stride, at_least_once=True) as begin:
            self._sum_run(x, y, begin, self._smaller(b.add(begin, stride), last))
            self._add_runs()

    def _sum_run(self, x: ir.Value, y: ir.Value, begin: ir.Value, end: ir.Value) -> None:
        for run in self.runs:
            self.b.store(self.narrow(None), run)
        with counting(self.b, begin, end, _I64(self.depth), at_least_once=True) as word:
            # Scaled here, a minimum joins its sum in one multiply-add. That frees the adders, on
            # which some processors also take float minima.
            self._step(x, y, word, self.runs, self._scale if self.scales_early else None)

    def _add_runs(self) -> None:
        for total, run in zip(self.totals, self.runs, strict=True):
            self.b.store(self._add(self.b.load(total), self._widen(self.b.load(run))), total)

    def _step(
        self,
        x: ir.Value,
        y: ir.Value,
        word: ir.Value,
        sums: list[ir.Value],
        finish: Callable[[ir.Value], ir.Value] | None,
    ) -> None:
        b = self.b
        at = b.mul(word, _I64(self.lanes))
        planes = [plane * self.lanes for plane in range(self.depth)]
        theirs = [b.load(self._vector(y, at, plane, self.narrow), align=1) for plane in planes]
        at_constants = b.mul(word, _I64(2))
        constants = [self._repeat(self.constants.data, at_constants, which) for which in (0, 1)]
        for query, total in enumerate(sums):
            ours = [self._repeat(x, at, plane + query) for plane in planes]
            term = self.term.step(b, ours, theirs, *constants)
            b.store(self._add(b.load(total), finish(term) if finish else term), total)

    def _scale(self, total: ir.Value) -> ir.Value:
        b = self.b
        if self.exact:
            factor = splat(b, b.sitofp(self.factor, self.term.element), self.lanes)
            return b.fmul(total, factor, flags=["contract"])
        if self.term.step is _minimum:  # whose factor is always -2, and then costs no product
            return b.mul(total, self.wide([-2] * self.lanes))
        return b.mul(total, splat(b, b.trunc(self.factor, _I32), self.lanes))

    def _widen(self, run: ir.Value) -> ir.Value:
        """Add up the narrow sums that share a lane, and scale them."""
        b, value = self.b, self.b.bitcast(run, self.wide)
        if self.scales_early:
            return value
        if self.term.step is _two_minima:
            return dot(b, run, self.narrow([-2] * self.narrow.count))
        if self.exact:
            return self._scale(value)
        for bits, mask in ((8, 0x00FF00FF), (16, 0x0000FFFF)):
            if bits >= self.term.element.width:
                keep = self.wide([mask] * self.lanes)
                high = b.lshr(value, self.wide([bits] * self.lanes))
                value = b.add(b.and_(value, keep), b.and_(high, keep))
        return self._scale(value)

    def _row(self, panels: ir.Value, row: ir.Value) -> ir.Value:
        b = self.b
        lane = b.urem(row, _I64(self.lanes))
        return b.gep(panels.data, [b.add(b.mul(b.sub(row, lane), self.words), lane)])

    def _vector(self, data: ir.Value, at: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
        return self.b.bitcast(self.b.gep(data, [self.b.add(at, _I64(offset))]), kind.as_pointer())

    def _repeat(self, data: ir.Value, at: ir.Value, offset: int) -> ir.Value:
        b = self.b
        word = b.load(b.gep(data, [b.add(at, _I64(offset))]))
        return b.bitcast(splat(b, word, self.lanes), self.narrow)

    def _add(self, left: ir.Value, right: ir.Value) -> ir.Value:
        if self.exact:
            return self.b.fadd(left, right, flags=["contract"])
        return self.b.add(left, right)

    def _smaller(self, left: ir.Value, right: ir.Value) -> ir.Value:
        return self.b.select(self.b.icmp_signed("<", left, right), left, right)


@intrinsic(prefer_literal=True)
def _add_tiles(
    _: object, name: types.Type, planes: types.Type, arguments: types.Type
) -> Intrinsic | None:
    if not isinstance(name, types.StringLiteral):
        return None

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        unpacked = [
            context.make_array(kind)(context, b, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(arguments, cgutils.unpack_tuple(b, values[2]), strict=True)
        ]
        _Emitter(b, _TERMS[name.literal_value], len(planes), unpacked).emit()
        return context.get_dummy_value()

    return types.void(name, planes, arguments), generate


# `planes` has one entry for each word that a step reads. Only its length, a type, matters.
Arguments = tuple[
    np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int, np.ndarray, np.ndarray, bool
]


@plain_kernel
def add_minima(planes: tuple[int, ...], arguments: Arguments) -> None:
    """min(x, y) of int16, two words a step. |x - y| = x + y - 2 min(x, y) then costs little."""
    _add_tiles("minimum", planes, arguments)


@plain_kernel
def add_ramps(planes: tuple[int, ...], arguments: Arguments) -> None:
    """clip(|x - y| - dead, 0, cap), for quantised values below 2**15."""
    _add_tiles("ramp", planes, arguments)


@plain_kernel
def add_mismatches(planes: tuple[int, ...], arguments: Arguments) -> None:
    """The second constant where x and y differ."""
    _add_tiles("mismatch", planes, arguments)


@plain_kernel
def add_minima_32(planes: tuple[int, ...], arguments: Arguments) -> None:
    """These three take one value to a word, below 2**31. Their sums may wrap on the way."""
    _add_tiles("minimum_32", planes, arguments)


@plain_kernel
def add_ramps_32(planes: tuple[int, ...], arguments: Arguments) -> None:
    _add_tiles("ramp_32", planes, arguments)


@plain_kernel
def add_mismatches_32(planes: tuple[int, ...], arguments: Arguments) -> None:
    _add_tiles("mismatch_32", planes, arguments)


@plain_kernel
def add_squares(planes: tuple[int, ...], arguments: Arguments) -> None:
    """(x - y)², for quantised values below 2**15."""
    _add_tiles("square", planes, arguments)


@plain_kernel
def add_ramp_squares(planes: tuple[int, ...], arguments: Arguments) -> None:
    _add_tiles("ramp_square", planes, arguments)


@plain_kernel
def add_mismatch_squares(planes: tuple[int, ...], arguments: Arguments) -> None:
    _add_tiles("mismatch_square", planes, arguments)


@plain_kernel
def add_planes(planes: tuple[int, ...], arguments: Arguments) -> None:
    """The number of columns that differ in any bit plane."""
    _add_tiles("planes", planes, arguments)


@plain_kernel
def add_known_planes(planes: tuple[int, ...], arguments: Arguments) -> None:
    """The same, over the columns that the last plane marks as known in both rows."""
    _add_tiles("known_planes", planes, arguments)


@plain_kernel
def add_float_minima(planes: tuple[int, ...], arguments: Arguments) -> None:
    """min(x, y) in float64, without missing values."""
    _add_tiles("float_minimum", planes, arguments)


@plain_kernel
def add_clipped(planes: tuple[int, ...], arguments: Arguments) -> None:
    """clip(|x - y| - dead, 0, cap) in float64, and 0 where either is NaN."""
    _add_tiles("clipped", planes, arguments)


@plain_kernel
def add_clipped_squares(planes: tuple[int, ...], arguments: Arguments) -> None:
    """The square of the same."""
    _add_tiles("clipped_square", planes, arguments)
