"""Whole rows of estimates, in blocks that leave to later ones the pairs that they share."""

from threading import Lock

import numpy as np

from nearhit._relief.backends.screens.panels import PanelScreen
from nearhit._relief.backends.screens.terms import empty_tile
from nearhit._relief.kernels.tiles import LANES

_ROWS_AHEAD = 5800  # half its square is held at most, which is about 75 MB
_FEWEST_ROWS, _FEWEST_DIFFS = 64, 256  # for a copy to be quicker than the estimates


class SharedSquares:
    """For the layout's candidates in blocks of one size. They may come in any order."""

    def __init__(self, screen: PanelScreen, size: int) -> None:
        self._screen, self._size, self._lock = screen, size, Lock()
        self._n_rows = len(screen.layout.candidates)
        self._left: dict[int, dict[int, np.ndarray]] = {
            start: {} for start in range(0, self._n_rows, size)
        }

    @staticmethod
    def pay(screen: PanelScreen, size: int) -> bool:
        return size >= _FEWEST_ROWS and not size % LANES and screen.diffs_per_pair >= _FEWEST_DIFFS

    def estimates(self, rows: np.ndarray) -> np.ndarray:
        """The tile from one block to all candidates."""
        size, n_rows, start = self._size, self._n_rows, self._screen.layout.position[rows[0]]
        with self._lock:
            squares = self._left.pop(start)
        tile, estimate = empty_tile(len(rows), n_rows), self._screen.from_rows(rows)
        done = 0
        for first in (*sorted(squares), n_rows):
            if done < first:
                tile[: len(rows), done:first] = estimate((done, first))[: len(rows), : first - done]
            if first < n_rows:
                tile[: len(rows), first : (done := first + size)] = squares.pop(first).T
        for later in range(start + size, min(start + _ROWS_AHEAD, n_rows), size):
            # Spare columns keep its rows off the same cache sets while it is transposed.
            square = np.empty((size, size + 16), np.int32)[:, : min(size, n_rows - later)]
            square[:] = tile[:size, later : later + square.shape[1]]
            with self._lock:
                self._left.get(later, {})[start] = square
        return tile
