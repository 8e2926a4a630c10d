"""Weighted sums of diffs over chosen pairs of rows: out[slot] += weight * diff.

Numbers, codes, `ramps` and `has_missing` are as in `pairs.py`. The pairs of one query row make a
run, whose sums stay in registers for a vector of columns at a time. The last vector overlaps the
one before, so as not to read past the row, and its first `skipped` columns get nothing.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._kernels.jit import Intrinsic, kernel

CODES = 32
_LONGEST_COUNT = 64  # fits a byte, and that many rows' cache lines stay close
_LONGEST_RUN = 10  # rows of numbers that the processor fetches ahead side by side
BLOCK_COLUMNS = 1024

PairArrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class _Run:
    """Writes the code for one run and `width` columns.

    `indices` is (row, begin, stop, slot, column, skipped).
    """

    def __init__(
        self,
        context: BaseContext,
        b: ir.IRBuilder,
        kinds: ir.Value,
        values: Sequence[ir.Value],
        width: int,
    ) -> None:
        self.b, self.width = b, width
        self.cells, self.second, self.out, *self.others = (
            context.make_array(kind)(context, b, value) if isinstance(kind, types.Array) else None
            for kind, value in zip(kinds, cgutils.unpack_tuple(b, values[0]), strict=True)
        )
        self.row, self.begin, self.stop, self.slot, self.column, self.skipped = (
            cgutils.unpack_tuple(b, values[1])
        )
        self.doubles = self.vector(ir.DoubleType())

    def vector(self, element: ir.Type) -> ir.VectorType:
        return ir.VectorType(element, self.width)

    def splat(self, value: ir.Value) -> ir.Value:
        word = ir.IntType(32)
        one = self.b.insert_element(self.vector(value.type)(ir.Undefined), value, word(0))
        return self.b.shuffle_vector(one, one, self.vector(word)(None))

    def pointer(self, array: ir.Value, row: ir.Value) -> ir.Value:
        b = self.b
        at = b.gep(array.data, [b.add(b.mul(row, b.extract_value(array.shape, 1)), self.column)])
        return b.bitcast(at, self.vector(at.type.pointee).as_pointer())

    def load(self, array: ir.Value, row: ir.Value) -> ir.Value:
        return self.b.load(self.pointer(array, row), align=1)

    def entry(self, array: ir.Value, pair: ir.Value) -> ir.Value:
        return self.b.load(self.b.gep(array.data, [pair]))

    def pairs(self) -> AbstractContextManager[cgutils.Loop]:
        return cgutils.for_range_slice(self.b, self.begin, self.stop, self.begin.type(1))

    def add_to_slot(self, sums: ir.Value) -> None:
        b = self.b
        columns = self.vector(self.skipped.type)(list(range(self.width)))
        with b.if_else(b.icmp_signed("==", self.skipped, self.skipped.type(0))) as branches:
            for branch, overlaps in zip(branches, (False, True), strict=True):
                with branch:
                    added = sums
                    if overlaps:
                        is_new = b.icmp_signed(">=", columns, self.splat(self.skipped))
                        added = b.select(is_new, sums, self.doubles(None))
                    total = b.fadd(self.load(self.out, self.slot), added)
                    b.store(total, self.pointer(self.out, self.slot), align=1)


@intrinsic
def _add_mismatches(
    _: object, arrays: types.Type, indices: types.Type, weight: types.Type
) -> Intrinsic:
    """Count in bytes the rows that differ, then weigh. `arrays` is (codes, second, out)."""

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        run = _Run(context, b, arrays, values, CODES)
        octets = run.vector(ir.IntType(8))
        x, counts = run.load(run.cells, run.row), cgutils.alloca_once(b, octets)
        b.store(octets(None), counts)
        with run.pairs() as (pair, _):
            y = run.load(run.cells, run.entry(run.second, pair))
            differ = b.and_(b.icmp_signed("!=", x, y), b.icmp_signed(">=", y, y.type(None)))
            b.store(b.add(b.load(counts), b.zext(differ, octets)), counts)
        known = b.select(b.icmp_signed(">=", x, x.type(None)), b.load(counts), octets(None))
        run.add_to_slot(b.fmul(b.uitofp(known, run.doubles), run.splat(values[2])))
        return context.get_dummy_value()

    return types.void(arrays, indices, weight), generate


@intrinsic
def _add_diffs(_: object, arrays: types.Type, indices: types.Type, lanes: types.Type) -> Intrinsic:
    """`arrays` is (numbers, second, out, weights, ramps, missing values)."""

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        run = _Run(context, b, arrays, values, len(lanes))
        (weights, ramps, _), zero, one = run.others, run.doubles(None), run.doubles(1.0)
        kind = ir.FunctionType(run.doubles, [run.doubles])
        absolute = cgutils.get_or_insert_function(b.module, kind, f"llvm.fabs.v{run.width}f64")

        def numbers(row: ir.Value) -> ir.Value:
            widen = b.sitofp if isinstance(arrays[0].dtype, types.Integer) else b.fpext
            return widen(run.load(run.cells, row), run.doubles)

        x, sums = numbers(run.row), cgutils.alloca_once(b, run.doubles)
        b.store(zero, sums)
        with run.pairs() as (pair, _):
            diff = b.call(absolute, [b.fsub(x, numbers(run.entry(run.second, pair)))])
            if ramps is not None:
                slope, dead = (run.load(ramps, pair.type(which)) for which in (0, 1))
                diff = b.fsub(b.fmul(diff, slope, flags=["contract"]), dead, flags=["contract"])
            if ramps is not None or arrays[5] != types.none:
                diff = b.select(b.fcmp_ordered(">", diff, zero), diff, zero)  # NaN gives 0
            if ramps is not None:
                diff = b.select(b.fcmp_ordered("<", diff, one), diff, one)
            term = b.fmul(diff, run.splat(run.entry(weights, pair)), flags=["contract"])
            b.store(b.fadd(b.load(sums), term, flags=["contract"]), sums)
        run.add_to_slot(b.load(sums))
        return context.get_dummy_value()

    return types.void(arrays, indices, lanes), generate


@kernel
def find_runs(pairs: PairArrays, bands: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> int:
    """Where the stretches of one query row, slot and band of second rows begin, and how many."""
    first, second, slots, _ = pairs
    count = 0
    for at in range(len(first)):
        band = bands[second[at]]
        if (
            at == 0
            or (first[at] != first[at - 1]) | (slots[at] != slots[at - 1])
            or (band != keys[count - 1]) | (at - starts[count - 1] == _LONGEST_RUN)
        ):
            starts[count], keys[count] = at, band
            count += 1
    starts[count] = len(first)
    return count


@kernel
def add_numeric_sums(
    numbers: np.ndarray,
    ramps: np.ndarray | None,
    has_missing: bool | None,
    pairs: PairArrays,
    runs: tuple[np.ndarray, np.ndarray],
    lanes: tuple[int, ...],
    out: np.ndarray,
) -> None:
    """For runs, given as (begins, stops). A vector, as long as `lanes`, must fit in a row."""
    first, second, slots, weights = pairs
    n_columns = numbers.shape[1]
    for start in range(0, n_columns, BLOCK_COLUMNS):
        for run in range(len(runs[0])):
            begin, stop = runs[0][run], runs[1][run]
            row, slot = first[begin], slots[begin]
            for column in range(start, min(start + BLOCK_COLUMNS, n_columns), len(lanes)):
                here = min(column, n_columns - len(lanes))
                indices = (row, begin, stop, slot, here, column - here)
                _add_diffs((numbers, second, out, weights, ramps, has_missing), indices, lanes)


@kernel
def add_nominal_sums(
    codes: np.ndarray, pairs: PairArrays, sizes: np.ndarray, out: np.ndarray
) -> None:
    """For runs of `sizes` pairs with one weight, and at least CODES columns."""
    first, second, slots, weights = pairs
    n_columns = codes.shape[1]
    for start in range(0, n_columns, BLOCK_COLUMNS):
        begin = end = 0
        for run in range(len(sizes)):
            end += sizes[run]
            after = min(run + 1, len(sizes) - 1)
            alike = (first[after] == first[run]) & (slots[after] == slots[run])
            if alike & (weights[after] == weights[run]) & (after > run):
                continue
            while begin < end and weights[run] != 0:
                stop = min(begin + _LONGEST_COUNT, end)
                for column in range(start, min(start + BLOCK_COLUMNS, n_columns), CODES):
                    here = min(column, n_columns - CODES)
                    indices = (first[run], begin, stop, slots[run], here, column - here)
                    _add_mismatches((codes, second, out), indices, weights[run])
                begin = stop
            begin = end
