"""A screen of every pair of three-level features.

Four counts and the margins give a pair's 3 × 3 table. One block of features is laid out row by row,
with a bit for each feature and level. Adding up the rows in which another feature has some level
then counts that level against the whole block, and the rows of its commonest level are never
visited. Rows come in runs that share their residuals, so counts give sums too.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nearhit._relief.kernels.vectors import counting
from nearhit._runtime.jit import kernel

BLOCK = 128
CHUNK = 2048  # rows, whose bits for a block stay in the cache
ROW_BYTES = 2 * BLOCK // 8
AT_ONCE = 8  # rows that are added in one step. Lists are filled up with an empty row.
_FITS_A_BYTE = 255 // AT_ONCE * AT_ONCE
_ROW_WORDS = ROW_BYTES // 8

_I64 = ir.IntType(64)
_ROW = ir.VectorType(_I64, _ROW_WORDS)


class Planes(NamedTuple):
    """The features are padded to whole blocks, and each kind of row to whole bytes.

    bits        `[block, eight rows, plane, feature]`: the rows that have level 1, and level 2
    runs        each one's first row, its end, and its row of `values`; none crosses a chunk's end
    values      residuals, of mean 0 and variance 1 in each column; float32, as are the rest
    margins     `[sum, plane, feature]`: the rows, and then each column's sum
    own, df     each feature's statistic alone, and its levels less one
    constants   the rows; the skew; the limit at no degree of freedom, and its rise with each
    """

    bits: np.ndarray
    runs: np.ndarray
    values: np.ndarray
    margins: np.ndarray
    own: np.ndarray
    df: np.ndarray
    constants: np.ndarray
    n_features: int


def _transposed(b: Any, rows: list[Any]) -> list[Any]:
    """Bit i of each byte of row k becomes bit k of that byte of row i."""
    rows = list(rows)
    for size, pattern in ((1, 0x55), (2, 0x33), (4, 0x0F)):
        shift, mask = (_ROW([each] * _ROW_WORDS) for each in (size, pattern * 0x0101010101010101))
        for low in (at for at in range(8) if not at & size):
            swapped = b.and_(b.xor(b.lshr(rows[low], shift), rows[low + size]), mask)
            rows[low + size] = b.xor(rows[low + size], swapped)
            rows[low] = b.xor(rows[low], b.shl(swapped, shift))
    return rows


def _row_at(b: Any, data: Any, word: Any) -> Any:
    return b.bitcast(b.gep(b.bitcast(data, _I64.as_pointer()), [word]), _ROW.as_pointer())


def _carries(b: Any, digit: Any, rows: list[Any]) -> list[Any]:
    """Add rows to a binary digit of the counts, two at a time, as a carry-save adder does."""
    carries = []
    for first, second in zip(rows[::2], rows[1::2] or [_ROW(None)], strict=True):
        odd, before = b.xor(first, second), b.load(digit)
        carries.append(b.or_(b.and_(first, second), b.and_(odd, before)))
        b.store(b.xor(odd, before), digit)
    return carries


@intrinsic
def _count(_: Any, cells: Any, rows: Any, ends: Any, out: Any) -> Any:
    """out = how many of the rows `rows[ends[0]:ends[1]]` of `cells` have each bit, in bytes."""

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        source, listed, target = (
            context.make_array(signature.args[at])(context, b, values[at]).data for at in (0, 1, 3)
        )
        digits = [cgutils.alloca_once_value(b, _ROW(None)) for _ in range(8)]
        start, stop = cgutils.unpack_tuple(b, values[2])
        with counting(b, start, stop, _I64(AT_ONCE)) as first:
            places = (b.gep(listed, [b.add(first, _I64(each))]) for each in range(AT_ONCE))
            added = [b.load(_row_at(b, source, b.zext(b.load(at), _I64)), align=1) for at in places]
            for digit in digits:
                added = _carries(b, digit, added)
        for at, counts in enumerate(_transposed(b, [b.load(digit) for digit in digits])):
            b.store(counts, _row_at(b, target, _I64(at * _ROW_WORDS)), align=1)
        return context.get_dummy_value()

    return types.void(cells, rows, ends, out), generate


@intrinsic
def _lay_out(_: Any, bits: Any, out: Any) -> Any:
    """Eight rows of `cells`, from their bytes of a block's planes."""

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        source, target = (
            context.make_array(kind)(context, b, value).data
            for kind, value in zip(signature.args, values, strict=True)
        )
        words = [_I64(at * _ROW_WORDS) for at in range(8)]
        rows = _transposed(b, [b.load(_row_at(b, source, at), align=1) for at in words])
        for at, row in zip(words, rows, strict=True):
            b.store(row, _row_at(b, target, at), align=1)
        return context.get_dummy_value()

    return types.void(bits, out), generate


@kernel
def list_rows(bits: np.ndarray, runs: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> None:
    """Of one block, as `scan_block` takes them. `rows` has AT_ONCE places to spare for a list."""
    count = 0
    for run in range(len(runs)):
        for i in range(BLOCK):
            for plane in range(2):
                for at in range(runs[run, 0] >> 3, runs[run, 1] >> 3):
                    byte, first = bits[at, plane, i], 8 * at % CHUNK
                    for bit in range(8 if byte else 0):
                        rows[np.uint64(count)] = (first + bit) * _ROW_WORDS
                        count += (byte >> bit) & 1
                while count % AT_ONCE:
                    rows[count] = CHUNK * _ROW_WORDS
                    count += 1
                starts[(run * BLOCK + i) * 2 + plane + 1] = count


@kernel
def _square(total: np.float32, size: np.float32, skew: np.float32) -> np.float32:
    return total * total / (max(size, np.float32(1)) + skew * abs(total))


@kernel
def _explain(
    sizes: np.ndarray,
    sums: np.ndarray,
    all_sizes: np.ndarray,
    all_sums: np.ndarray,
    i: int,
    start: int,
    constants: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add what feature i explains with each of a block, from four cells and the margins."""
    m1, m2, x1, x2 = all_sizes[0, i], all_sizes[1, i], all_sums[0, i], all_sums[1, i]
    n1, n2 = all_sizes[0, start : start + BLOCK], all_sizes[1, start : start + BLOCK]
    y1, y2 = all_sums[0, start : start + BLOCK], all_sums[1, start : start + BLOCK]
    m0, x0, skew = constants[0] - m1 - m2, -x1 - x2, constants[1]
    for j in range(BLOCK):
        a, b, c, d = sums[j], sums[BLOCK + j], sums[2 * BLOCK + j], sums[3 * BLOCK + j]
        e, f, g, h = sizes[j], sizes[BLOCK + j], sizes[2 * BLOCK + j], sizes[3 * BLOCK + j]
        u1, u2, v1, v2 = y1[j] - a - c, y2[j] - b - d, n1[j] - e - g, n2[j] - f - h
        first = _square(a, e, skew) + _square(b, f, skew) + _square(x1 - a - b, m1 - e - f, skew)
        second = _square(c, g, skew) + _square(d, h, skew) + _square(x2 - c - d, m2 - g - h, skew)
        rest = _square(u1, v1, skew) + _square(u2, v2, skew)
        out[j] += first + second + rest + _square(x0 - u1 - u2, m0 - v1 - v2, skew)


@kernel
def scan_block(
    bits: np.ndarray,
    runs: np.ndarray,
    values: np.ndarray,
    margins: np.ndarray,
    own: np.ndarray,
    df: np.ndarray,
    constants: np.ndarray,
    n_features: int,
    ours: int,
    theirs: int,
    starts: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    fours: np.ndarray,
    found: np.ndarray,
) -> int:
    """List the pairs of two blocks that exceed the limit, with their excess. Returns how many.

    `rows`, from `starts[run, feature, plane]` on, lists our rows by their first word in `cells`.
    That has room for a chunk, and then an empty row. `fours` is room to work in too.
    """
    base, rise = constants[2], constants[3]
    zero, one, n_found = np.float32(0), np.float32(1), 0
    counts, excess = np.empty(2 * BLOCK, np.uint8), np.empty(BLOCK, np.float32)
    their_own, their_df = own[theirs : theirs + BLOCK], df[theirs : theirs + BLOCK]
    end, n_ours, first_run = min(BLOCK, n_features - theirs), min(BLOCK, n_features - ours), 0
    while first_run < len(runs):
        end_run = first_run + 1
        while end_run < len(runs) and runs[end_run, 0] % CHUNK:
            end_run += 1
        for row in range(runs[first_run, 0], runs[end_run - 1, 1], 8):
            _lay_out(bits[theirs // BLOCK, row >> 3], cells[row % CHUNK * ROW_BYTES :])
        for i in range(n_ours):
            four = fours[i if first_run or end_run < len(runs) else 0]  # one chunk needs one place
            for k in range(0 if first_run else len(margins)):
                total = four[k]
                for j in range(4 * BLOCK):
                    total[j] = zero
            for run in range(first_run, end_run):
                for plane in range(2):
                    listed = (run * BLOCK + i) * 2 + plane
                    for at in range(starts[listed], starts[listed + 1], _FITS_A_BYTE):
                        _count(
                            cells, rows, (at, min(at + _FITS_A_BYTE, starts[listed + 1])), counts
                        )
                        for k in range(len(margins)):
                            value = values[runs[run, 2], k - 1] if k else one
                            total = four[k, 2 * plane * BLOCK :]
                            for j in range(2 * BLOCK):
                                total[j] += value * np.float32(counts[j])
            if end_run < len(runs):
                continue
            feature = ours + i
            least, slope = own[feature] + base, rise * df[feature]
            for j in range(BLOCK):
                excess[j] = -least - their_own[j] - slope * their_df[j]
            for k in range(1, len(margins)):
                _explain(
                    four[0], four[k], margins[0], margins[k], feature, theirs, constants, excess
                )
            n_above = 0
            for j in range(BLOCK):
                n_above += excess[j] > zero
            for j in range(max(feature + 1 - theirs, 0), end if n_above else 0):
                if excess[j] > zero:
                    found[n_found, 0], found[n_found, 1] = feature, theirs + j
                    found[n_found, 2] = excess[j]
                    n_found += 1
        first_run = end_run
    return n_found
