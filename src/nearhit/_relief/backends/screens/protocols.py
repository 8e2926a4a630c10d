"""The two halves of a screened search: cheap estimates, and exact distances where they fail."""

from typing import Protocol

import numpy as np

from nearhit._relief.core.blocks import Layout
from nearhit._relief.core.metric import Metric


class DistanceScreen(Protocol):
    """Int32 estimates of distances, `unit` to 1. Two that differ by over `slack` are in order."""

    unit: float
    slack: int
    is_exact: bool

    @property
    def diffs_per_pair(self) -> float:
        """The work on one pair of rows, in plain numeric diffs of 16 bits."""

    def tile(
        self, ours: tuple[int, int], theirs: tuple[int, int], out: np.ndarray | None = None
    ) -> np.ndarray:
        """Between two blocks of the layout's positions, with `masks.WIDTH` spare columns.

        `out` is an earlier tile, which may be reused.
        """

    def estimates(self, rows: np.ndarray) -> np.ndarray:
        """Such a tile from any rows to all candidates."""


class Refiner(Protocol):
    """What a search through estimates needs of its backend."""

    metric: Metric
    layout: Layout
    shares_columns: bool

    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Float64 distances of chosen pairs."""

    def sort(self, starts: np.ndarray, members: np.ndarray, distances: np.ndarray) -> None: ...
