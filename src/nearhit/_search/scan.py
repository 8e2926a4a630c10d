"""The screen of every pair: features as three levels in bit planes, and rows sorted by residual."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from nearhit._data.levels import Columns, Levels, look_up
from nearhit._data.scratch import aligned_empty
from nearhit._runtime.memory import require_memory
from nearhit._runtime.workers import Workers
from nearhit._utils.messages import Option

if TYPE_CHECKING:
    from nearhit._search.pair_kernel import Planes

_WORK_OF_A_TASK = 1.2e10  # pairs × rows
_CUTS = np.array([-2.5, -1.0, 0.0, 1.0, 2.5])  # of standardised residuals
_SURVIVORS_PER_FEATURE = 1.0  # by chance
_MOST_SURVIVORS_PER_FEATURE = 5
_FEWEST_SURVIVORS = 2000


def scan_pairs(
    workers: Workers, columns: Columns, features: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """The pairs whose cells explain the most beyond what the two features explain alone."""
    from nearhit._search.pair_kernel import BLOCK  # importing Numba takes a while

    n_pairs = len(features) * (len(features) - 1) / 2
    expected = max(_SURVIVORS_PER_FEATURE * len(features), _FEWEST_SURVIVORS)
    features = features[np.argsort(-columns.commonest(features), kind="stable")]  # the least work
    planes = pack(columns, features, residuals, min(expected / n_pairs, 0.5))
    starts = range(0, len(features), BLOCK)
    step = max(1, int(_WORK_OF_A_TASK / (BLOCK**2 * columns.n_rows)))
    tasks = [
        (start, starts[at : at + step])
        for place, start in enumerate(starts)
        for at in range(place, len(starts), step)
    ]
    results = workers.spread(scan_blocks, planes, tasks)
    most, parts, n_held = int(_MOST_SURVIVORS_PER_FEATURE * expected), [], 0
    with workers.stage("scanning pairs", len(tasks)) as advance:
        for found in results:
            parts.append(found)
            if (n_held := n_held + len(found)) > 2 * most:
                parts, n_held = [_best(parts, most)], most
            advance(1)
    return np.sort(features[_best(parts, most)[:, :2].astype(np.intp)], axis=1)


def _best(parts: list[np.ndarray], most: int) -> np.ndarray:
    found = np.vstack(parts)
    return found[np.argsort(-found[:, 2], kind="stable")[:most]]


def scan_blocks(planes: "Planes", task: tuple[int, range]) -> np.ndarray:
    """Rows of two features, and of how far their statistic exceeds its limit."""
    from nearhit._search.pair_kernel import AT_ONCE, BLOCK, CHUNK, ROW_BYTES, list_rows, scan_block

    found, (ours, others) = np.empty((BLOCK**2, 3)), task
    bits = planes.bits[ours // BLOCK]
    starts = np.zeros(len(planes.runs) * 2 * BLOCK + 1, np.int64)
    rows = np.empty(np.bitwise_count(bits).sum(dtype=np.int64) + AT_ONCE * len(starts), np.uint16)
    list_rows(bits, planes.runs, starts, rows)
    cells = aligned_empty(((CHUNK + 1) * ROW_BYTES,), np.uint8)
    cells[-ROW_BYTES:] = 0
    fours = aligned_empty((BLOCK, len(planes.margins), 4 * BLOCK), np.float32)
    held = starts, rows, cells, fours, found
    return np.vstack([found[: scan_block(*planes, ours, each, *held)].copy() for each in others])


def three_levels(levels: Levels) -> np.ndarray:
    """Bins from 0 to 2. Further bins join the last, and the commonest becomes 0, as do missing
    values."""
    of_level = np.clip(levels.bin_of_level, 1, 3) - np.uint8(1)
    is_spread = levels.is_ordered & (levels.n_values > 3)
    of_level[is_spread] = levels.thirds[is_spread] - 1
    sizes = (levels.counts[:, 1:, None] * (of_level[:, 1:, None] == np.arange(3))).sum(axis=1)
    of_level = ((of_level - sizes.argmax(axis=1)[:, None]) % 3).astype(np.uint8)
    of_level[:, 0] = 0
    return look_up(of_level, levels.codes)


def rounded(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's kind, and each kind's residuals: a few values that stand in for all."""
    distinct, kinds = np.unique(residuals.round(9), axis=0, return_inverse=True)
    if len(distinct) > len(_CUTS) + residuals.shape[1]:
        largest = np.abs(residuals).argmax(axis=1)
        steps = np.searchsorted(_CUTS, residuals[np.arange(len(residuals)), largest])
        kinds = np.unique(largest * (len(_CUTS) + 1) + steps, return_inverse=True)[1]
    sizes = np.bincount(kinds)
    values = np.stack([np.bincount(kinds, column) / sizes for column in residuals.T], axis=1)
    values -= sizes @ values / len(kinds)
    return kinds, values / np.maximum(np.sqrt(sizes @ values**2 / len(kinds)), 1e-6)


def pack(columns: Columns, features: np.ndarray, residuals: np.ndarray, chance: float) -> "Planes":
    """With limits that a pair of irrelevant features exceeds by about that chance."""
    from nearhit._search.pair_kernel import BLOCK, CHUNK, Planes

    kinds, values = rounded(residuals)
    sizes, (n_rows, n_outputs) = np.bincount(kinds), residuals.shape
    n_bytes = -(-sizes // 8)
    firsts, order = np.cumsum(n_bytes) - n_bytes, np.argsort(kinds, kind="stable")
    n_padded = -(-len(features) // BLOCK) * BLOCK
    require_memory(
        2 * n_padded * int(n_bytes.sum()),
        f"Testing every pair of {len(features):,} features in {n_rows:,} rows",
        "Give fewer features, or ",
        Option("pairs", "auto"),
        ".",
    )
    bits = np.zeros((n_padded // BLOCK, n_bytes.sum(), 2, BLOCK), np.uint8)
    counts = np.zeros((2, n_padded, len(sizes)))
    for block in columns.blocks(np.arange(len(features))):
        bins = three_levels(columns[features[block]]).take(order, axis=1)
        parts = np.split(bins, sizes.cumsum()[:-1], axis=1)
        packed = np.dstack([np.packbits([p == 1, p == 2], 2, bitorder="little") for p in parts])
        bits[block // BLOCK, :, :, block % BLOCK] = packed.transpose(1, 2, 0)
        counts[:, block] = np.add.reduceat(np.bitwise_count(packed).astype(np.int32), firsts, 2)

    # Bernstein's bound: skew lets a small cell's sum stray further than its size suggests.
    skew = np.abs(sizes @ values**3).max() / n_rows / 3
    margins = np.concatenate([counts.sum(axis=2)[None], (counts @ values).transpose(2, 0, 1)])
    rest = np.append(n_rows, np.zeros(n_outputs))[:, None] - margins.sum(axis=1)
    cells = np.concatenate([margins, rest[:, None]], axis=1)
    own = (cells[1:] ** 2 / (np.maximum(cells[0], 1) + skew * np.abs(cells[1:]))).sum((0, 1))
    one, four = special.chdtri(np.array([1, 4]) * n_outputs, chance)
    edges = np.union1d(8 * np.append(firsts, n_bytes.sum()), np.arange(0, 8 * n_bytes.sum(), CHUNK))
    runs = np.column_stack(
        [edges[:-1], edges[1:], np.searchsorted(8 * firsts, edges[:-1], "right") - 1]
    )
    df = np.count_nonzero(cells[0], axis=0) - 1
    constants = np.array([n_rows, skew, one - (four - one) / 3, (four - one) / 3])
    values, margins, own, df, constants = (
        np.ascontiguousarray(each, np.float32) for each in (values, margins, own, df, constants)
    )
    return Planes(bits, runs, values, margins, own, df, constants, len(features))
