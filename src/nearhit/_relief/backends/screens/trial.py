"""How well a screen separates a few rows' neighbours from the rest, which decides how to search."""

from dataclasses import dataclass

import numpy as np

from nearhit._relief.backends.screens.protocols import DistanceScreen
from nearhit._relief.core.blocks import Layout
from nearhit._relief.kernels.candidates import NO_LIMIT

FEWEST_ROWS = 256  # a search among fewer, or for fewer, is too short to be worth a trial
_ROWS = 16

# Rough costs in plain diffs of 16 bits. They only decide which search runs.
_REFINING = 4000, 20  # a pair: at all, and for each feature
_IN_FLOAT64 = 250, 8  # the same, where all pairs are computed in tiles


@dataclass(frozen=True)
class Trial:
    """`sizes` is rows × groups: how many candidates lie within the slack of the k-th."""

    screen: DistanceScreen
    layout: Layout
    k: int
    sizes: np.ndarray

    @classmethod
    def run(cls, screen: DistanceScreen, layout: Layout, k: int) -> "Trial":
        rows = np.random.default_rng(0).choice(layout.candidates, _ROWS)
        tile, sizes = screen.estimates(rows)[:_ROWS], np.tile(layout.sizes, (_ROWS, 1))
        tile[layout.own_cells(rows)] = NO_LIMIT
        for group in np.flatnonzero(layout.sizes > k):
            part = tile[:, layout.parts[group]]
            kth = np.partition(part, k - 1, axis=1)[:, k - 1 : k]
            sizes[:, group] = np.count_nonzero(part <= kth + screen.slack, axis=1)
        return cls(screen, layout, k, sizes)

    @property
    def longest(self) -> int:
        """A length that holds all the lists of most rows."""
        return int(np.sort(self.sizes.max(axis=1))[-1 - _ROWS // 8])

    def refining(self, n_features: int) -> float:
        """The cost of a row's uncertain pairs. About as many lie before the k-th as past it."""
        if self.screen.is_exact:
            return 0
        excess = np.maximum(self.sizes - self.k, 0)
        uncertain = (excess + np.minimum(excess, self.k)).sum() / _ROWS
        return float(uncertain * (_REFINING[0] + _REFINING[1] * n_features))

    def cost(self, n_features: int) -> float:
        """Of one row's search, if each pair is computed once."""
        tiles = len(self.layout.candidates) / 2 * self.screen.diffs_per_pair
        return tiles + self.refining(n_features)

    def beats_float64(self, n_features: int) -> bool:
        in_float64 = len(self.layout.candidates) * (_IN_FLOAT64[0] + _IN_FLOAT64[1] * n_features)
        return self.refining(n_features) < in_float64
