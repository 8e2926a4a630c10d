"""A tile of plain numbers, pushed a strip at a time while that is still in the nearest cache."""

import numpy as np

from nearhit._relief.kernels.candidates import Lists, push
from nearhit._relief.kernels.tiles import LANES, add_minima
from nearhit._runtime.jit import plain_kernel

STRIP_ROWS = 32


@plain_kernel
def push_minima(
    term: tuple[np.ndarray, np.ndarray, int, np.ndarray],
    rows: tuple[int, int],
    columns: tuple[int, int],
    groups: tuple[np.ndarray, np.ndarray],
    lists: Lists,
    k: int,
    slack: int,
    space: tuple[np.ndarray, np.ndarray],
) -> None:
    """`term` is all rows' panels, its constants, its run and the rows' totals.

    `space` is a tile of STRIP_ROWS rows, and one for `find`.
    """
    (panels, constants, run, totals), (strip, places) = term, space
    for top in range(rows[0], rows[1], STRIP_ROWS):
        bottom, left = min(top + STRIP_ROWS, rows[1]), max(top, columns[0])
        ours = panels[top // LANES : (bottom + LANES - 1) // LANES]
        theirs = panels[left // LANES : (columns[1] + LANES - 1) // LANES]
        add_minima(
            (0, 0), (ours, theirs, constants, strip, run, -2, totals[top:], totals[left:], False)
        )
        push(strip, (top, bottom), (left, columns[1]), None, groups, lists, k, slack, places)
