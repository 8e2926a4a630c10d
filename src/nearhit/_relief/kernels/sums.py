"""Weighted sums of diffs over chosen pairs of rows: out[slot] += weight * diff.

Numbers, codes, `ramps` and `has_missing` are as in `pairs.py`. The pairs of one query row make a
run, whose sums stay in registers for a vector of columns at a time. The last vector overlaps the
one before, so as not to read past the row, and its first `skipped` columns get nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from nearhit._relief.kernels.vectors import counting, fetch, numeric_diff, splat, widened
from nearhit._runtime.jit import Intrinsic, plain_kernel

CODES = 32
_LONGEST_COUNT = 64  # fits a byte, and that many rows' cache lines stay close
LONGEST_RUN = 10  # rows of numbers that the processor fetches ahead side by side
BLOCK_COLUMNS = 1024

PairArrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Runs(NamedTuple):
    """The pairs that weigh anything, in runs of one query row, slot and band of second rows.

    starts    where each run's pairs begin, and where the last one's end
    entries   each run's entry in `first` and `slots`
    second    each pair's second row, or where there are bands, its place in the band
    """

    starts: np.ndarray
    entries: np.ndarray
    bands: np.ndarray
    second: np.ndarray


class _Run:
    """Writes the code for one run and `width` columns, from `offset` past its column on.

    `indices` is (row, begin, stop, slot, column, skipped).
    """

    def __init__(
        self,
        context: BaseContext,
        b: ir.IRBuilder,
        kinds: ir.Value,
        values: Sequence[ir.Value],
        width: int,
        offset: int = 0,
    ) -> None:
        self.b, self.width = b, width
        self.cells, self.second, self.out, *self.others = (
            context.make_array(kind)(context, b, value) if isinstance(kind, types.Array) else None
            for kind, value in zip(kinds, cgutils.unpack_tuple(b, values[0]), strict=True)
        )
        self.row, self.begin, self.stop, self.slot, self.column, self.skipped = (
            cgutils.unpack_tuple(b, values[1])
        )
        self.column = b.add(self.column, self.column.type(offset))
        self.offset, self.doubles = offset, self.vector(ir.DoubleType())

    def vector(self, element: ir.Type) -> ir.VectorType:
        return ir.VectorType(element, self.width)

    def splat(self, value: ir.Value) -> ir.Value:
        return splat(self.b, value, self.width)

    def pointer(self, array: ir.Value, row: ir.Value) -> ir.Value:
        b = self.b
        at = b.gep(array.data, [b.add(b.mul(row, b.extract_value(array.shape, 1)), self.column)])
        return b.bitcast(at, self.vector(at.type.pointee).as_pointer())

    def load(self, array: ir.Value, row: ir.Value) -> ir.Value:
        return self.b.load(self.pointer(array, row), align=1)

    def entry(self, array: ir.Value, pair: ir.Value) -> ir.Value:
        return self.b.load(self.b.gep(array.data, [pair]))

    def numbers(self, row: ir.Value) -> ir.Value:
        return widened(self.b, self.load(self.cells, row))

    def fetch(self, pair: ir.Value, more_pairs: ir.Value, more_columns: ir.Value) -> None:
        b = self.b
        row = self.entry(self.second, b.add(pair, more_pairs))
        start = self.pointer(self.cells, row)
        cells = b.bitcast(start, start.type.pointee.element.as_pointer())
        fetch(b, b.gep(cells, [more_columns]))

    def in_band(self, band: ir.Value, place: ir.Value, n_lanes: int) -> ir.Value:
        b = self.b
        at = b.add(b.mul(place, place.type(n_lanes)), place.type(self.offset))
        return b.bitcast(b.gep(band.data, [at]), self.doubles.as_pointer())


def _add_to_slot(parts: Sequence[_Run], sums: Sequence[ir.Value]) -> None:
    b, skipped = parts[0].b, parts[0].skipped
    with b.if_else(b.icmp_signed("==", skipped, skipped.type(0))) as branches:
        for branch, overlaps in zip(branches, (False, True), strict=True):
            with branch:
                for run, added in zip(parts, sums, strict=True):
                    if overlaps:
                        columns = list(range(run.offset, run.offset + run.width))
                        columns = run.vector(skipped.type)(columns)
                        is_new = b.icmp_signed(">=", columns, run.splat(skipped))
                        added = b.select(is_new, added, run.doubles(None))
                    total = b.fadd(run.load(run.out, run.slot), added)
                    b.store(total, run.pointer(run.out, run.slot), align=1)


def _parts(
    context: BaseContext, b: ir.IRBuilder, kinds: ir.Value, values: Sequence[ir.Value], n_lanes: int
) -> list[_Run]:
    """LLVM keeps a vector in registers only if its length is a power of 2."""
    width = math.gcd(n_lanes, 8)
    return [_Run(context, b, kinds, values, width, at) for at in range(0, n_lanes, width)]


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
        with cgutils.for_range_slice(b, run.begin, run.stop, run.begin.type(1)) as (pair, _):
            y = run.load(run.cells, run.entry(run.second, pair))
            differ = b.and_(b.icmp_signed("!=", x, y), b.icmp_signed(">=", y, y.type(None)))
            b.store(b.add(b.load(counts), b.zext(differ, octets)), counts)
        known = b.select(b.icmp_signed(">=", x, x.type(None)), b.load(counts), octets(None))
        _add_to_slot([run], [b.fmul(b.uitofp(known, run.doubles), run.splat(values[2]))])
        return context.get_dummy_value()

    return types.void(arrays, indices, weight), generate


@intrinsic
def _add_diffs(
    _: object,
    arrays: types.Type,
    indices: types.Type,
    lanes: types.Type,
    ahead: types.Type,
    weight: types.Type,
) -> Intrinsic:
    """`arrays` is (numbers, second, out, weights, ramps, missing values, band).

    Without a band, the numbers that lie `ahead` by (pairs, columns) are fetched meanwhile.
    `weight` is that of all pairs, if they have none of their own.
    """

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        parts = _parts(context, b, arrays, values, len(lanes))
        run = parts[0]
        weights, ramps, _, band = run.others
        ours = [part.numbers(run.row) for part in parts]
        sums = [cgutils.alloca_once_value(b, run.doubles(None)) for _ in parts]
        with counting(b, run.begin, run.stop, run.begin.type(1)) as pair:
            other = b.zext(run.entry(run.second, pair), pair.type)
            weight = run.splat(values[4] if weights is None else run.entry(weights, pair))
            for part, x, total in zip(parts, ours, sums, strict=True):
                if band is None:
                    y = part.numbers(other)
                    if not part.offset * arrays[0].dtype.bitwidth % 512:  # once for each line
                        part.fetch(pair, *cgutils.unpack_tuple(b, values[3]))
                else:
                    y = b.load(part.in_band(band, other, len(lanes)), align=1)
                ramp = None if ramps is None else [part.load(ramps, pair.type(i)) for i in (0, 1)]
                diff = numeric_diff(b, x, y, ramp, arrays[5] != types.none)
                term = b.fmul(diff, weight, flags=["contract"])
                b.store(b.fadd(b.load(total), term, flags=["contract"]), total)
        _add_to_slot(parts, [b.load(total) for total in sums])
        return context.get_dummy_value()

    return types.void(arrays, indices, lanes, ahead, types.float64), generate


@intrinsic
def _copy_to_band(
    _: object, arrays: types.Type, indices: types.Type, lanes: types.Type
) -> Intrinsic:
    """A vector of the run's row, to the place that its slot gives."""

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        for part in _parts(context, b, arrays, values, len(lanes)):
            target = part.in_band(part.others[-1], part.slot, len(lanes))
            b.store(part.numbers(part.row), target, align=1)
        return context.get_dummy_value()

    return types.void(arrays, indices, lanes), generate


@intrinsic
def _fetch(
    _: object, numbers: types.Type, row: types.Type, column: types.Type, lanes: types.Type
) -> Intrinsic:
    """Ask for a vector of a row to be brought into the cache. It may reach past the array."""

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        cells = context.make_array(numbers)(context, b, values[0])
        at = b.add(b.mul(values[1], b.extract_value(cells.shape, 1)), values[2])
        for offset in range(0, len(lanes) + 1, 512 // numbers.dtype.bitwidth):
            fetch(b, b.gep(cells.data, [b.add(at, at.type(offset))]))
        return context.get_dummy_value()

    return types.void(numbers, types.int64, types.int64, lanes), generate


@plain_kernel
def find_runs(
    pairs: PairArrays,
    sizes: np.ndarray,
    position: np.ndarray | None,
    shift: int,
    out: Runs,
    out_weights: np.ndarray | None,
) -> np.uint64:
    """Returns how many. A band is 2**shift positions; without any, runs are kept short.

    `out_weights` gets each pair's weight. If it is None, no run goes beyond its entry.
    """
    first, second, slots, weights = pairs
    starts, entries, bands, others = out
    n_runs = pair = end = np.uint64(0)
    one, band, room = np.uint64(1), 0, 0
    for entry in range(len(sizes)):
        is_new = entry and (first[entry] != first[entry - 1]) | (slots[entry] != slots[entry - 1])
        if out_weights is None or is_new:
            room = 0
        begin, end, weight = end, end + np.uint64(sizes[entry]), weights[entry]
        for at in range(begin, end if weight else begin):
            other, theirs = second[at], 0
            if position is not None:
                other = position[np.uint64(other)]
                other, theirs = other & (1 << shift) - 1, other >> shift
            if (room == 0) | (theirs != band):
                starts[n_runs], entries[n_runs], bands[n_runs] = pair, entry, theirs
                n_runs, band, room = n_runs + one, theirs, LONGEST_RUN if position is None else -1
            if out_weights is not None:
                out_weights[pair] = weight
            others[pair], pair, room = other, pair + one, room - 1
    starts[n_runs] = pair
    return n_runs


@plain_kernel
def add_numeric_sums(
    numbers: np.ndarray,
    ramps: np.ndarray | None,
    has_missing: bool | None,
    runs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    pairs: tuple[np.ndarray, np.ndarray],
    block: int,
    ahead: tuple[int, int],
    lanes: tuple[int, ...],
    columns: tuple[int, int],
    out: np.ndarray,
) -> None:
    """`runs` is (rows, begins, stops, slots), and `pairs` the second rows and the weights.

    `lanes` is zeros. A vector of as many columns must fit in the range `columns`, which holds whole
    vectors unless it ends the row. `block` columns are taken at a time, and there must be spare
    second rows for as many pairs as are fetched `ahead`.
    """
    rows, begins, stops, slots = runs
    arrays = (numbers, pairs[0], out, pairs[1], ramps, has_missing, None)
    last, step = numbers.shape[1] - len(lanes), block // len(lanes) * len(lanes)
    for start in range(columns[0], columns[1], step):
        for run in range(len(rows)):
            row, begin, stop, slot, column = rows[run], begins[run], stops[run], slots[run], start
            while column < start + step and column < columns[1]:
                here = column if column < last else last
                _add_diffs(arrays, (row, begin, stop, slot, here, column - here), lanes, ahead, 0.0)
                column += len(lanes)


@plain_kernel
def add_banded_sums(
    numbers: np.ndarray,
    ramps: np.ndarray | None,
    has_missing: bool | None,
    runs: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    pairs: tuple[np.ndarray, np.ndarray | None],
    by_run: np.ndarray,
    bands: tuple[np.ndarray, np.ndarray, np.ndarray],
    lanes: tuple[int, ...],
    columns: tuple[int, int],
    out: np.ndarray,
) -> None:
    """The same, for runs that are sorted by band. Pairs without weights take those `by_run`.

    `bands` is where each band's runs start, the rows by position, and space for a vector of each
    of a band's rows, which stays in cache while all query rows visit it.
    """
    rows, begins, stops, slots = runs
    starts, order, band = bands
    arrays = (numbers, pairs[0], out, pairs[1], ramps, has_missing, band)
    last, zero = numbers.shape[1] - len(lanes), np.int64(0)
    for which in range(len(starts) - 1):
        first = which * len(band)
        count = len(band) if first + len(band) < len(order) else len(order) - first
        for column in range(
            columns[0], columns[1] * (starts[which] < starts[which + 1]), len(lanes)
        ):
            here = column if column < last else last
            for place in range(count):
                row = order[np.uint64(first + place)]
                _copy_to_band(arrays, (row, zero, zero, place, here, zero), lanes)
            ahead, then = first, column + len(lanes)
            if here == last:
                ahead, then = first + len(band), 0
            for run in range(starts[which], starts[which + 1]):
                # What is needed next arrives a little at a time, while these sums are taken.
                if run - starts[which] < len(band) and ahead < len(order):
                    _fetch(numbers, order[ahead], then, lanes)
                    ahead += 1
                _fetch(numbers, rows[run + 1 if run + 1 < len(rows) else run], here, lanes)
                indices = (rows[run], begins[run], stops[run], slots[run], here, column - here)
                _add_diffs(arrays, indices, lanes, None, by_run[run])


@plain_kernel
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
