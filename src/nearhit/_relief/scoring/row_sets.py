"""Sets of rows that agree in every cell."""

import numpy as np

from nearhit._data.storage import mix, position_keys
from nearhit._runtime.workers import split

_CELLS_AT_ONCE = 2**16


def find_sets(blocks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's set, and the rows in the order of their sets. The blocks stand side by side."""
    blocks = [block for block in blocks if block.shape[1]]
    n_rows, width = len(blocks[0]), sum(block.shape[1] for block in blocks)
    parts, hashes = split(range(n_rows), _CELLS_AT_ONCE / width), np.zeros(n_rows, np.uint64)
    for block in blocks:
        hashes, keys = mix(hashes), position_keys(block.shape[1])
        for part in parts:
            cells = _bits(block[part.start : part.stop]).astype(np.uint64)
            # A product carries bits only upward, and round floats differ in their highest alone.
            hashes[part.start : part.stop] += (cells ^ cells >> np.uint64(32)) @ keys
    order = np.argsort(hashes, kind="stable")
    is_new = np.append(False, np.diff(hashes[order]) != 0)
    # The hash only brings equal rows together. Their cells decide.
    for places in split(np.flatnonzero(~is_new)[1:], _CELLS_AT_ONCE / width):
        for block in blocks:
            ours, before = _bits(block[order[places]]), _bits(block[order[places - 1]])
            is_new[places] |= (ours != before).any(axis=1)
    sets = np.empty_like(order)
    sets[order] = np.cumsum(is_new)
    return sets, order


def _bits(cells: np.ndarray) -> np.ndarray:
    """Equal for equal cells, though zeros and missing values come with either sign."""
    if cells.dtype.kind == "f":
        cells = cells + 0
        cells[cells != cells] = np.nan
    return cells.view(f"u{cells.itemsize}")


def mean_twins(sets: np.ndarray) -> float:
    """How many other rows share the average row's set."""
    counts = np.bincount(sets)
    return float(counts @ (counts - 1) / len(sets))
