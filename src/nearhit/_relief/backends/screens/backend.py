"""A backend that finds the k nearest through cheap estimates of the distances."""

from abc import abstractmethod

import numpy as np

from nearhit._relief.backends.screens.protocols import DistanceScreen
from nearhit._relief.backends.screens.search import ScreenedSearch
from nearhit._relief.backends.screens.trial import FEWEST_ROWS, Trial
from nearhit._relief.core.backend import Backend, BlockMap
from nearhit._relief.core.blocks import Need, Neighbors


class ScreeningBackend(Backend):
    @abstractmethod
    def screen(self, k: int) -> DistanceScreen | None:
        """None if the metric's error has no bound."""

    def finer_screen(self, k: int, screen: DistanceScreen) -> DistanceScreen | None:
        """One that takes longer and leaves fewer pairs uncertain, if there is any."""
        return None

    @abstractmethod
    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Float64 distances of chosen pairs."""

    def nearest(self, k: int, need: Need) -> BlockMap[Neighbors]:
        k = self.layout.at_most(k)
        if (screen := self.screen(k)) is None:
            return super().nearest(k, need)
        n_rows, longest = len(self.layout.candidates), k
        if min(n_rows, self.job.n_queries or n_rows) >= FEWEST_ROWS:
            if (trial := self._best_trial(screen, k)) is None:
                return super().nearest(k, need)
            screen, longest = trial.screen, trial.longest
        size = self.block_size(True)
        return ScreenedSearch(self, screen, k, need, self.workers, size, longest)

    def _best_trial(self, screen: DistanceScreen, k: int) -> Trial | None:
        """Outliers or clusters can squeeze the distances together, to within a screen's slack."""
        trial, n_features = Trial.run(screen, self.layout, k), self.table.n_features
        is_coarse = 2 * trial.refining(n_features) > trial.cost(n_features)
        if is_coarse and (finer := self.finer_screen(k, screen)) is not None:
            trials = trial, Trial.run(finer, self.layout, k)
            trial = min(trials, key=lambda each: each.cost(n_features))
        return trial if trial.beats_float64(n_features) else None
