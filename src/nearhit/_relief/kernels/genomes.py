"""Work on genotypes in two bit planes (see `_data.planes`), with no call ever unpacked.

Two calls that differ do so in one plane (by 1) or in both (by 2). With `either`, a kernel counts
the variants that differ in either plane, and without it those that differ in both.

`index` is (starts, variants, donors). In block s of BLOCK variants, row i lacks the calls
`variants[starts[i, s]:starts[i, s + 1]]`. Such a missing call at g has, to another row's call, the
diff `table[donors[i], g, slot]`: the slot is the call, or 3 plus the other's donor if that is a
missing value too.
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

Index = tuple[np.ndarray, np.ndarray, np.ndarray]
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_BLOCK_WORDS = 64
BLOCK = 64 * _BLOCK_WORDS
_ONE, _LOW_BITS, _ALL = np.uint64(1), np.uint64(0x0101010101010101), np.uint64(2**64 - 1)
_I32, _I64 = ir.IntType(32), ir.IntType(64)


@kernel
def list_missing(planes: np.ndarray, starts: np.ndarray, variants: np.ndarray) -> None:
    count = 0
    for row in range(len(planes)):
        for word in range(planes.shape[2]):
            if word % _BLOCK_WORDS == 0:
                starts[row, word // _BLOCK_WORDS] = count
            missing = planes[row, 1, word] & ~planes[row, 0, word]
            while missing:
                variants[count] = 64 * word + lowest_bit(missing)
                count, missing = count + 1, missing & (missing - _ONE)
        starts[row, -1] = count


@intrinsic(prefer_literal=True)
def _add_missing_lanes(
    _: object, lanes: types.Type, arrays: types.Type, indices: types.Type
) -> Intrinsic:
    """One row's missing values, against those rows of one panel that have one donor.

    `arrays` is (variants, table, panels, the panels' donors, out), and `indices` (begin, end, own
    donor, their donor, panel, row of out).
    """

    def generate(
        context: BaseContext, b: ir.IRBuilder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        variants, table, panels, donors, out = (
            context.make_array(kind)(context, b, value)
            for kind, value in zip(arrays, cgutils.unpack_tuple(b, values[1]), strict=True)
        )
        begin, end, donor, other, panel, row = cgutils.unpack_tuple(b, values[2])
        count, element = len(lanes), table.data.type.pointee
        add = b.add if isinstance(element, ir.IntType) else b.fadd

        def splat(value: ir.Value) -> ir.Value:
            one = b.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _I32(0))
            return b.shuffle_vector(one, one, ir.VectorType(_I32, count)(None))

        def vector(array: ir.Value, at: ir.Value) -> ir.Value:
            kind = ir.VectorType(array.data.type.pointee, count)
            return b.bitcast(b.gep(array.data, [at]), kind.as_pointer())

        def size(array: ir.Value, axis: int) -> ir.Value:
            return b.extract_value(array.shape, axis)

        nothing = ir.VectorType(element, count)(None)
        total = cgutils.alloca_once_value(b, nothing)
        b.store(nothing, total)
        with cgutils.for_range_slice(b, begin, end, _I64(1)) as (at, _):
            variant = b.zext(b.load(b.gep(variants.data, [at])), _I64)
            word = b.add(b.mul(panel, size(panels, 1)), b.shl(b.lshr(variant, _I64(5)), _I64(1)))
            shift = splat(b.trunc(b.and_(b.not_(variant), _I64(31)), _I32))
            some, more = (
                b.icmp_signed("<", b.shl(b.load(words, align=1), shift), shift.type(None))
                for words in (
                    vector(panels, b.mul(b.add(word, _I64(plane)), _I64(count))) for plane in (0, 1)
                )
            )
            first = b.mul(b.add(b.mul(donor, size(table, 1)), variant), size(table, 2))
            zero, one, two, missing = (
                splat(b.load(b.gep(table.data, [b.add(first, slot)])))
                for slot in (_I64(0), _I64(1), _I64(2), b.add(other, _I64(3)))
            )
            term = b.select(some, b.select(more, two, one), b.select(more, missing, zero))
            b.store(add(b.load(total), term), total)
        lane = b.mul(panel, _I64(count))
        theirs = b.load(vector(donors, lane), align=1)
        wanted = b.icmp_signed("==", theirs, splat(b.trunc(other, _I32)))
        sums = vector(out, b.add(b.mul(row, size(out, 1)), lane))
        b.store(add(b.load(sums, align=1), b.select(wanted, b.load(total), nothing)), sums, align=1)
        return context.get_dummy_value()

    return types.void(lanes, arrays, indices), generate


@kernel
def add_missing_tile(
    lanes: tuple[int, ...],
    index: Index,
    table: np.ndarray,
    rows: np.ndarray,
    panels: np.ndarray,
    panel_donors: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i, j] += the missing values of rows[i] against lane j of the panels.

    `lanes` has an entry for each lane of a panel, and `panel_donors` an int32 for each of them all.
    """
    starts, variants, donors = index
    arrays = (variants, table, panels, panel_donors, out)
    for column_block in range(starts.shape[1] - 1):
        for panel in range(len(panels)):
            for other in range(len(table)):
                is_there = False
                for lane in range(len(lanes)):
                    is_there |= panel_donors[panel * len(lanes) + lane] == other
                for i in range(len(rows) if is_there else 0):
                    row = rows[i]
                    indices = (
                        starts[row, column_block],
                        starts[row, column_block + 1],
                        donors[row],
                        other,
                    )
                    _add_missing_lanes(lanes, arrays, (*indices, panel, i))


@kernel
def add_weighted_tile(
    queries: np.ndarray, panels: np.ndarray, weights: np.ndarray, either: bool, out: np.ndarray
) -> None:
    """out[i, j] += the weights of the differing variants, looked up for eight at a time."""
    lanes, loose = panels.shape[2], np.uint32(2**32 - 1 if either else 0)
    sums = np.zeros(16 * 256)
    for first in range(0, panels.shape[1], 8):
        for byte in range(16):
            for bit in range(8):
                weight, at = weights[16 * first + 8 * byte + bit], 256 * byte
                for lower in range(1 << bit):
                    sums[at + (1 << bit) + lower] = sums[at + lower] + weight
        for panel in range(len(panels)):
            theirs = panels[panel, first : first + 8]
            for i in range(len(out)):
                ours = queries[i // lanes, first : first + 8]
                own = np.uint64(i % lanes)
                for lane in range(np.uint64(lanes)):
                    total = 0.0
                    for word in range(4):
                        some = ours[2 * word, own] ^ theirs[2 * word, lane]
                        more = ours[2 * word + 1, own] ^ theirs[2 * word + 1, lane]
                        mask = np.int64((some & more) | ((some | more) & loose))
                        for byte in range(4):
                            found = (mask >> 8 * byte) & 255
                            total += sums[np.uint64(1024 * word + 256 * byte + found)]
                    out[i, np.uint64(panel * lanes) + np.uint64(lane)] += total


@kernel
def _differing(planes: np.ndarray, i: int, j: int, word: int, loose: bool) -> np.uint64:
    """The variants of one word that both rows know, and in which they differ."""
    x, xx, y, yy = planes[i, 0, word], planes[i, 1, word], planes[j, 0, word], planes[j, 1, word]
    some, more = x ^ y, xx ^ yy
    return ((some & more) | ((some | more) & loose)) & (x | ~xx) & (y | ~yy)


@kernel
def add_known_distances(
    planes: np.ndarray,
    weights: np.ndarray,
    either: bool,
    first: np.ndarray,
    second: np.ndarray,
    out: np.ndarray,
) -> None:
    """`weights` is `[bit, word]`."""
    loose = _ALL if either else np.uint64(0)
    masks = np.empty(planes.shape[2], np.uint64)
    for pair in range(len(first)):
        i, j, total = first[pair], second[pair], 0.0
        for word in range(np.uint64(len(masks))):
            masks[word] = _differing(planes, i, j, word, loose)
        for bit in range(64):
            chosen = _ONE << np.uint64(bit)
            for word in range(np.uint64(len(masks))):
                weight = weights[bit, word]
                total += weight if masks[word] & chosen else 0.0
        out[pair] += total


@kernel
def add_known_sums(
    planes: np.ndarray, either: bool, pairs: Pairs, sizes: np.ndarray, out: np.ndarray
) -> None:
    """out[slot, variant % 8, variant // 8] += weight, wherever two known calls differ.

    A run of pairs with one weight is first counted in bytes, eight variants to an addition.
    """
    first, second, slots, weights = pairs
    loose = _ALL if either else np.uint64(0)
    counts = np.zeros(8 * _BLOCK_WORDS, np.uint64)
    counted = counts.view(np.uint8)
    for start in range(0, planes.shape[2], _BLOCK_WORDS):
        n_words, offset = np.uint64(min(_BLOCK_WORDS, planes.shape[2] - start)), np.uint64(start)
        begin = end = 0
        for run in range(len(sizes)):
            end += sizes[run]
            after = min(run + 1, len(sizes) - 1)
            i, slot, weight = first[run], slots[run], weights[run]
            if after > run and (first[after], slots[after], weights[after]) == (i, slot, weight):
                continue
            while begin < end and weight != 0:
                stop = min(begin + 255, end)
                for pair in range(begin, stop):
                    j = second[pair]
                    for word in range(n_words):
                        mask = _differing(planes, i, j, offset + word, loose)
                        for bit in range(8):
                            at = np.uint64(bit * _BLOCK_WORDS) + word
                            counts[at] += (mask >> np.uint64(bit)) & _LOW_BITS
                for bit in range(8):
                    here, there = np.uint64(8 * bit * _BLOCK_WORDS), np.uint64(8 * start)
                    for byte in range(np.uint64(8) * n_words):
                        out[slot, bit, there + byte] += weight * np.int32(counted[here + byte])
                        counted[here + byte] = 0
                begin = stop
            begin = end


@kernel
def _slot(planes: np.ndarray, row: int, variant: int, missing_slot: int) -> int:
    word, bit = np.uint64(variant) >> np.uint64(6), np.uint64(variant) & np.uint64(63)
    some, more = (planes[row, 0, word] >> bit) & _ONE, (planes[row, 1, word] >> bit) & _ONE
    return missing_slot if more > some else some + more


@kernel
def add_missing_distances(
    planes: np.ndarray,
    index: Index,
    table: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    out: np.ndarray,
) -> None:
    """The missing values of the first rows only."""
    starts, variants, donors = index
    for pair in range(len(first)):
        i, j, total = first[pair], second[pair], 0.0
        donor, missing_slot = donors[i], np.uint64(3 + donors[j])
        for at in range(np.uint64(starts[i, 0]), np.uint64(starts[i, -1])):
            total += table[donor, variants[at], _slot(planes, j, variants[at], missing_slot)]
        out[pair] += total


@kernel
def add_missing_sums(
    planes: np.ndarray, index: Index, table: np.ndarray, pairs: Pairs, out: np.ndarray
) -> None:
    """out[slot, variant] += weight × expected diff, for the first rows' missing calls only."""
    starts, variants, donors = index
    first, second, slots, weights = pairs
    for column_block in range(starts.shape[1] - 1):
        for pair in range(len(first)):
            i, j, weight = np.uint64(first[pair]), np.uint64(second[pair]), weights[pair]
            slot, donor = np.uint64(slots[pair]), np.uint64(donors[i])
            missing_slot = np.uint64(3 + donors[j])
            for at in range(
                np.uint64(starts[i, column_block]), np.uint64(starts[i, column_block + 1])
            ):
                variant = variants[at]
                found = table[donor, variant, _slot(planes, j, variant, missing_slot)]
                out[slot, variant] += weight * found
