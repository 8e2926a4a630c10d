"""What the engine asks of a backend, which is one way to compute on one kind of table."""

from typing import Protocol

import numpy as np

from nearhit._core.blocks import Layout, Pairs
from nearhit._core.metric import Metric
from nearhit._core.workers import Workers


class Estimates(Protocol):
    """Int32 estimates of distances, `unit` to 1. Two that differ by over `slack` are in order."""

    unit: float
    slack: int
    is_exact: bool

    def tile(self, ours: tuple[int, int], theirs: tuple[int, int]) -> np.ndarray:
        """Between two blocks of the layout's positions, with `shortlists.WIDTH` spare columns."""

    def estimates(self, rows: np.ndarray) -> np.ndarray:
        """From any rows to all candidates."""


class Backend(Protocol):
    name: str
    diffs_per_block: float
    metric: Metric
    layout: Layout

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """Float64 distances from any rows to all candidates."""

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        """For each slot, the weighted sum of each feature's diffs."""

    def sort(self, starts: np.ndarray, members: np.ndarray, distances: np.ndarray) -> None:
        """Sort each list by distance, in place."""


class ScreeningRoute(Backend, Protocol):
    """A backend that can find the k nearest through cheap estimates."""

    def screen(self, k: int, workers: Workers) -> Estimates | None:
        """None if the metric's error has no bound."""

    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Float64 distances of chosen pairs."""
