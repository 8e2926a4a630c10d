"""A backend that finds the k nearest through cheap estimates of the distances."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

import numpy as np

from nearhit._backends.screens.protocols import Estimates
from nearhit._backends.screens.search import ScreenedSearch
from nearhit._core.backend import Backend, Job
from nearhit._core.blocks import Need, Neighbors

T = TypeVar("T")


class NeighborSearch(Protocol):
    def map(self, reduce: Callable[[Neighbors], T], rows: np.ndarray | None) -> Iterator[T]: ...


class ScreeningBackend(Backend):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._searches: dict[tuple[int, Need], NeighborSearch | None] = {}
        self._lock = threading.Lock()

    @abstractmethod
    def screen(self, k: int) -> Estimates | None:
        """None if the metric's error has no bound."""

    @abstractmethod
    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Float64 distances of chosen pairs."""

    def search(self, k: int, need: Need) -> NeighborSearch | None:
        """None leaves the search to exact distances."""
        if (screen := self.screen(k)) is None:
            return None
        return ScreenedSearch(self, screen, k, need, self.workers, self.block_size(True))

    def map_nearest(
        self, reduce: Callable[[Neighbors], T], k: int, need: Need, rows: np.ndarray | None = None
    ) -> Iterator[T]:
        key = self.layout.at_most(k), need
        with self._lock:  # a cluster's worker serves many tasks with what the first one built
            if key not in self._searches:
                self._searches[key] = self.search(*key)
        if (search := self._searches[key]) is None:
            return super().map_nearest(reduce, k, need, rows)
        return search.map(reduce, rows)
