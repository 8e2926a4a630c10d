"""The rows on either side of thresholds that follow from the mean and spread of the distances."""

from typing import NamedTuple

import numpy as np

from nearhit._relief.core.blocks import TIE, Distances, Neighbors

_CELLS_IN_CACHE = 2**15


class Sides(NamedTuple):
    """Unsorted lists of the near rows, and perhaps of the far ones.

    Their distances, if wanted, count from the threshold outward, in deviations.
    """

    lists: list[Neighbors]

    @property
    def rows(self) -> np.ndarray:
        return self.lists[0].rows

    def of_rows(self, which: np.ndarray) -> "Sides":
        return Sides([found.of_rows(which) for found in self.lists])


class Thresholds(NamedTuple):
    """Near rows lie `shift` deviations below the mean distance, and far ones as far above.

    overall   the mean and the variance of all distances, or None for each row's own
    signs     -1 for the near rows, and then 1 if the far ones are wanted too
    """

    overall: tuple[float, float] | None
    shift: float
    signs: tuple[int, ...]
    with_distances: bool

    def moments(self, block: Distances) -> np.ndarray:
        if self.overall is None:
            return row_moments(block)
        return np.outer(self.overall, np.ones(len(block.rows)))

    def centres(self, moments: np.ndarray) -> np.ndarray:
        """Sides × rows."""
        return moments[0] + np.outer(self.signs, self.shift * np.sqrt(moments[1]))

    def edges(self, moments: np.ndarray) -> np.ndarray:
        """The same, past the distances that tie with a threshold."""
        centres = self.centres(moments)
        return centres + np.array(self.signs)[:, None] * TIE * np.maximum(centres, 1)

    def sides(self, block: Distances) -> Sides:
        moments, lists = self.moments(block), []
        deviations = np.sqrt(np.where(moments[1] > 0, moments[1], 1))
        each = zip(self.signs, self.centres(moments), self.edges(moments)[:, :, None], strict=True)
        for sign, centres, edges in each:
            chosen = block.values < edges if sign < 0 else block.values > edges
            found = block.select(chosen, self.with_distances)
            if self.with_distances:
                counts = np.diff(found.starts[:: found.n_groups])
                found.distances[:] -= centres.repeat(counts)
                found.distances[:] *= (sign / deviations).repeat(counts)
            lists.append(found)
        return Sides(lists)


def row_moments(block: Distances) -> np.ndarray:
    """The mean and the variance of each row's distances to the others."""
    rows, layout, values, _ = block
    means, squares = moments = np.empty((2, len(rows)))
    count, step = values.shape[1] - 1, max(1, _CELLS_IN_CACHE // values.shape[1])
    own = layout.own_cells(rows)
    values[own] = 0
    means[:] = values.sum(axis=1) / count
    values[own] = means
    for start in range(0, len(rows), step):
        centred = values[start : start + step] - means[start : start + step, None]
        squares[start : start + step] = np.einsum("ij,ij->i", centred, centred) / count
    values[own] = np.inf
    return moments
