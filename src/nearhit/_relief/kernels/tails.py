"""The part of the screen's estimates that comes from extreme values (see `screens.tails`)."""

import numpy as np

from nearhit._runtime.jit import kernel

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, then each cell's other key and excess


@kernel
def subtract_shared_tails(
    by_position: Cells,
    by_tail: Cells,
    positions: np.ndarray,
    row_block: tuple[int, int],
    out: np.ndarray,
) -> None:
    """out[i, j] -= twice the smaller excess, for each tail that holds both rows."""
    row_starts, tails, our_values = by_position
    tail_starts, others, their_values = by_tail
    for i in range(len(positions)):
        for cell in range(row_starts[positions[i]], row_starts[positions[i] + 1]):
            at, stop = tail_starts[tails[cell]], tail_starts[tails[cell] + 1]
            count = stop - at
            while count > 1:  # to within one entry of the block's first
                half = count >> 1
                at, count = at + half * (others[at + half] < row_block[0]), count - half
            at += others[at] < row_block[0]
            while at < stop and others[at] < row_block[1]:
                out[i, others[at] - row_block[0]] -= 2 * min(our_values[cell], their_values[at])
                at += 1
