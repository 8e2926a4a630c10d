"""The part of the screen's estimates that comes from extreme values (see `_engine.tails`)."""

import numpy as np

from nearhit._kernels.jit import kernel

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, then each cell's other key and level


@kernel
def subtract_shared_tails(
    by_position: Cells,
    by_tail: Cells,
    positions: np.ndarray,
    stripe: tuple[int, int],
    out: np.ndarray,
) -> None:
    """out[i, j] -= twice the smaller excess, for each tail that holds both rows."""
    row_starts, tails, our_levels = by_position
    tail_starts, others, their_levels = by_tail
    for i in range(len(positions)):
        for cell in range(row_starts[positions[i]], row_starts[positions[i] + 1]):
            at, stop = tail_starts[tails[cell]], tail_starts[tails[cell] + 1]
            count = stop - at
            while count > 1:  # to within one entry of the stripe's first
                half = count >> 1
                at, count = at + half * (others[at + half] < stripe[0]), count - half
            at += others[at] < stripe[0]
            while at < stop and others[at] < stripe[1]:
                out[i, others[at] - stripe[0]] -= 2 * min(our_levels[cell], their_levels[at])
                at += 1
