"""A backend that finds the k nearest through cheap estimates of the distances."""

from abc import abstractmethod

import numpy as np

from nearhit._backends.screens.protocols import Estimates
from nearhit._backends.screens.search import ScreenedSearch
from nearhit._core.backend import Backend, BlockMap
from nearhit._core.blocks import Need, Neighbors


class ScreeningBackend(Backend):
    @abstractmethod
    def screen(self, k: int) -> Estimates | None:
        """None if the metric's error has no bound."""

    @abstractmethod
    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Float64 distances of chosen pairs."""

    def nearest(self, k: int, need: Need) -> BlockMap[Neighbors]:
        k = self.layout.at_most(k)
        if (screen := self.screen(k)) is None:
            return super().nearest(k, need)
        return ScreenedSearch(self, screen, k, need, self.workers, self.block_size(True)).map
