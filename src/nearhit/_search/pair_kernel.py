"""A screen of every pair of three-level features.

Four counts and the margins give a pair's 3 × 3 table. One block of features is spread to a byte a
cell, row by row. Adding up the rows in which another feature has some level then counts that level
against the whole block, and the rows of its commonest level are never visited. Rows come in runs
that share their residuals, so counts give sums too.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nearhit._runtime.jit import kernel

BLOCK = 256
CHUNK = 1536  # rows, whose bytes for a block stay in the cache
_FITS_A_NIBBLE, _FITS_A_BYTE = 15, 255

_I64 = ir.IntType(64)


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


@intrinsic
def _count(_: Any, cells: Any, rows: Any, ends: Any, out: Any) -> Any:
    """out = the sums of the low nibbles, and then of the high, of at most 255 rows of `cells`.

    Those are `rows[ends[0]:ends[1]]`.
    """

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        source, listed, target = (
            context.make_array(signature.args[at])(context, b, values[at]).data for at in (0, 1, 3)
        )
        start, stop = cgutils.unpack_tuple(b, values[2])
        row, step = ir.VectorType(ir.IntType(8), BLOCK), _I64(_FITS_A_NIBBLE)
        low, high = (b.bitcast(b.gep(target, [_I64(at)]), row.as_pointer()) for at in (0, BLOCK))
        both = cgutils.alloca_once(b, row)
        for total in (low, high):
            b.store(row(None), total, align=1)
        with cgutils.for_range_slice(b, start, stop, step) as (first, _):
            end = b.add(first, step)
            end = b.select(b.icmp_signed("<", end, stop), end, stop)
            b.store(row(None), both)
            with cgutils.for_range_slice(b, first, end, _I64(1)) as (at, _):
                place = b.mul(b.zext(b.load(b.gep(listed, [at])), _I64), _I64(BLOCK))
                theirs = b.load(b.bitcast(b.gep(source, [place]), row.as_pointer()), align=1)
                b.store(b.add(b.load(both), theirs), both)
            sums = b.load(both)
            nibbles = b.and_(sums, row([15] * BLOCK)), b.lshr(sums, row([4] * BLOCK))
            for total, nibble in zip((low, high), nibbles, strict=True):
                b.store(b.add(b.load(total, align=1), nibble), total, align=1)
        return context.get_dummy_value()

    return types.void(cells, rows, ends, out), generate


@kernel
def list_rows(bits: np.ndarray, runs: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> None:
    """Of one block, as `scan_block` takes them. `rows` has one place to spare."""
    count = 0
    for run in range(len(runs)):
        for i in range(BLOCK):
            for plane in range(2):
                for at in range(runs[run, 0] >> 3, runs[run, 1] >> 3):
                    byte, first = bits[at, plane, i], 8 * at % CHUNK
                    for bit in range(8 if byte else 0):
                        rows[np.uint64(count)] = first + bit
                        count += (byte >> bit) & 1
                starts[(run * BLOCK + i) * 2 + plane + 1] = count


@kernel
def _spread(bits: np.ndarray, start: int, cells: np.ndarray) -> None:
    """The chunk from a row on, with 1 for level 1 and 16 for level 2."""
    for row in range(min(CHUNK, 8 * len(bits) - start)):
        mask, out = np.uint8(1 << (row & 7)), cells[row * BLOCK :]
        first, second = bits[(start + row) >> 3, 0], bits[(start + row) >> 3, 1]
        for j in range(BLOCK):
            out[j] = (np.uint8(first[j] & mask) != 0) + 16 * (np.uint8(second[j] & mask) != 0)


@kernel
def _complete(
    four: np.ndarray, margins: np.ndarray, i: int, start: int, total: float, nine: np.ndarray
) -> None:
    """All nine cells of feature i against a block, from four cells and the margins."""
    x1, x2 = margins[0, i], margins[1, i]
    y1, y2 = margins[0, start : start + BLOCK], margins[1, start : start + BLOCK]
    for j in range(BLOCK):
        a, b, c, d = four[j], four[BLOCK + j], four[2 * BLOCK + j], four[3 * BLOCK + j]
        nine[j], nine[BLOCK + j], nine[2 * BLOCK + j], nine[3 * BLOCK + j] = a, b, c, d
        nine[4 * BLOCK + j], nine[5 * BLOCK + j] = x1 - a - b, x2 - c - d
        nine[6 * BLOCK + j], nine[7 * BLOCK + j] = y1[j] - a - c, y2[j] - b - d
        nine[8 * BLOCK + j] = total - x1 - x2 - y1[j] - y2[j] + a + b + c + d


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

    `rows`, from `starts[run, feature, plane]` on, lists our rows by their place in their chunk.
    `cells` and `fours` are room to work in.
    """
    n_rows, skew, base, rise = constants[0], constants[1], constants[2], constants[3]
    zero, one, n_found = np.float32(0), np.float32(1), 0
    counts, excess = np.empty(2 * BLOCK, np.uint8), np.empty(BLOCK, np.float32)
    sizes, sums = np.empty(9 * BLOCK, np.float32), np.empty(9 * BLOCK, np.float32)
    their_own, their_df = own[theirs : theirs + BLOCK], df[theirs : theirs + BLOCK]
    end, n_ours, first_run = min(BLOCK, n_features - theirs), min(BLOCK, n_features - ours), 0
    while first_run < len(runs):
        end_run = first_run + 1
        while end_run < len(runs) and runs[end_run, 0] % CHUNK:
            end_run += 1
        _spread(bits[theirs // BLOCK], runs[first_run, 0], cells)
        for i in range(n_ours):
            for k in range(0 if first_run else len(margins)):
                total = fours[i, k]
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
                            total = fours[i, k, 2 * plane * BLOCK :]
                            for j in range(2 * BLOCK):
                                total[j] += value * np.float32(counts[j])
        first_run = end_run
    for i in range(ours, ours + n_ours):
        first, four = max(i + 1 - theirs, 0), fours[i - ours]
        least, slope = own[i] + base, rise * df[i]
        for j in range(BLOCK):
            excess[j] = -least - their_own[j] - slope * their_df[j]
        _complete(four[0], margins[0], i, theirs, n_rows, sizes)
        for k in range(1, len(margins)):
            _complete(four[k], margins[k], i, theirs, zero, sums)
            for cell in range(9):
                size, total = sizes[cell * BLOCK :], sums[cell * BLOCK :]
                for j in range(BLOCK):
                    excess[j] += total[j] * total[j] / (max(size[j], one) + skew * abs(total[j]))
        n_above = 0
        for j in range(BLOCK):
            n_above += excess[j] > zero
        for j in range(first, end if n_above else 0):
            if excess[j] > zero:
                found[n_found, 0], found[n_found, 1], found[n_found, 2] = i, theirs + j, excess[j]
                n_found += 1
    return n_found
