"""A screen of every pair of three-level features, by population counts.

Four counts and the margins give a pair's 3 × 3 table. Features lie along the vector lanes, so no
sum crosses lanes. Rows come in runs that share their residuals, so counts give sums too.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from nearhit._kernels.jit import kernel

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_COUNTS_WHOLE_WORDS = "+avx512vpopcntdq" in _FEATURES  # other processors count bytes faster

WORD = 32
LANES = 16
BLOCK = 256
LONGEST_RUN = 255 // 8  # words, whose counts then fit a byte

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class Planes(NamedTuple):
    """The features are padded to whole blocks. All numbers are float32.

    words       `[tile, word, plane, lane]`: the rows that have level 1, and level 2
    runs        each one's first word, its end, and its row of `values`
    values      residuals, of mean 0 and variance 1 in each column
    margins     `[sum, plane, feature]`: the rows, and then each column's sum
    own, df     each feature's statistic alone, and its levels less one
    constants   the rows; the skew; the limit at no degree of freedom, and its rise with each
    """

    words: np.ndarray
    runs: np.ndarray
    values: np.ndarray
    margins: np.ndarray
    own: np.ndarray
    df: np.ndarray
    constants: np.ndarray
    n_features: int


@intrinsic
def _count(_: Any, words: Any, indices: Any, out: Any) -> Any:
    """out[cell, at:at + LANES] = the four counts of one feature against a tile, over some words.

    `indices` is (feature, tile, first word, end, at).
    """

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(words)(context, b, values[0])
        target = context.make_array(out)(context, b, values[2])
        feature, tile, start, stop, at = cgutils.unpack_tuple(b, values[1])
        lanes, n_words = ir.VectorType(_I32, LANES), b.extract_value(source.shape, 1)
        counted = lanes if _COUNTS_WHOLE_WORDS else ir.VectorType(_I8, 4 * LANES)
        name = f"llvm.ctpop.v{counted.count}{counted.element}"
        ctpop = cgutils.get_or_insert_function(b.module, ir.FunctionType(counted, [counted]), name)
        totals = [cgutils.alloca_once(b, counted) for _ in range(4)]
        for total in totals:
            b.store(counted(None), total)

        def address(tile: Any, word: Any, plane: int, lane: Any) -> Any:
            row = b.add(b.shl(b.add(b.mul(tile, n_words), word), _I64(1)), _I64(plane))
            return b.gep(source.data, [b.add(b.mul(row, _I64(LANES)), lane)])

        own_tile, own_lane = b.udiv(feature, _I64(LANES)), b.urem(feature, _I64(LANES))
        with cgutils.for_range_slice(b, start, stop, _I64(1)) as (word, _):
            for p in (0, 1):
                one = b.load(address(own_tile, word, p, own_lane))
                ours = b.insert_element(lanes(ir.Undefined), one, _I32(0))
                ours = b.shuffle_vector(ours, ours, lanes(None))
                for q in (0, 1):
                    theirs = b.bitcast(address(tile, word, q, _I64(0)), lanes.as_pointer())
                    both = b.bitcast(b.and_(ours, b.load(theirs, align=4)), counted)
                    total = totals[2 * p + q]
                    b.store(b.add(b.load(total), b.call(ctpop, [both])), total)

        floats = ir.VectorType(ir.FloatType(), LANES)
        for cell, total in enumerate(totals):
            sums = b.bitcast(b.load(total), lanes)
            for shift, mask in () if _COUNTS_WHOLE_WORDS else ((8, 0x00FF00FF), (16, 0xFFFF)):
                high = b.and_(b.lshr(sums, lanes([shift] * LANES)), lanes([mask] * LANES))
                sums = b.add(b.and_(sums, lanes([mask] * LANES)), high)
            place = b.gep(target.data, [b.add(at, _I64(cell * BLOCK))])
            b.store(b.sitofp(sums, floats), b.bitcast(place, floats.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(words, indices, out), generate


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
    words: np.ndarray,
    runs: np.ndarray,
    values: np.ndarray,
    margins: np.ndarray,
    own: np.ndarray,
    df: np.ndarray,
    constants: np.ndarray,
    n_features: int,
    ours: int,
    theirs: int,
    found: np.ndarray,
) -> int:
    """List the pairs of two blocks that exceed the limit, with their excess. Returns how many."""
    n_rows, skew, base, rise = constants[0], constants[1], constants[2], constants[3]
    zero, one, n_found = np.float32(0), np.float32(1), 0
    counts, four = np.zeros(4 * BLOCK, np.float32), np.empty((len(margins), 4 * BLOCK), np.float32)
    sizes, sums = np.empty(9 * BLOCK, np.float32), np.empty(9 * BLOCK, np.float32)
    excess = np.empty(BLOCK, np.float32)
    their_own, their_df = own[theirs : theirs + BLOCK], df[theirs : theirs + BLOCK]
    end = min(BLOCK, n_features - theirs)
    for i in range(ours, min(ours + BLOCK, n_features)):
        first = max(i + 1 - theirs, 0)
        for run in range(len(runs)):
            for at in range(first - first % LANES, end, LANES):
                _count(words, (i, (theirs + at) // LANES, runs[run, 0], runs[run, 1], at), counts)
            for k in range(len(margins)):
                value, total = values[runs[run, 2], k - 1] if k else one, four[k]
                for j in range(4 * BLOCK):
                    total[j] = (total[j] if run else zero) + value * counts[j]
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
