"""Sums of squares as distances."""

import numpy as np

from nearhit._runtime.jit import kernel


@kernel
def take_roots(tile: np.ndarray, factor: int) -> None:
    """Round factor × √cell in place. Float32 adds less than 0.1 to the error, below 2**19."""
    cells, scale = tile.reshape(-1), np.float32(factor)
    for at in range(len(cells)):
        square = np.float32(max(cells[at], np.int32(0)))  # spare cells may hold anything
        cells[at] = np.int32(np.sqrt(square) * scale + np.float32(0.5))
