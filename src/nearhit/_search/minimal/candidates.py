"""The features that may enter next, and what each would bring that is new."""

from dataclasses import replace

import numpy as np

from nearhit._data.levels import Columns
from nearhit._search.terms import Screen

_LEAST_NOVELTY = 0.02


class Candidates:
    """Some places among the columns, on some rows, of which the first are those of `target`."""

    def __init__(
        self, columns: Columns, features: np.ndarray, rows: np.ndarray, target: np.ndarray
    ) -> None:
        levels = columns[features]
        self.features, self.levels = features, replace(levels, codes=levels.codes[:, rows])
        self._screen = Screen(self.levels, np.arange(len(target)))
        self.positions = self._screen.positions(target)
        self._unshared = self.positions[:, : len(target)].copy()
        self._unshared -= self._unshared.mean(axis=1, keepdims=True)
        self._unshared /= np.linalg.norm(self._unshared, axis=1, keepdims=True) + 1e-9
        self.novelty = np.ones(len(features))  # the share that the chosen ones do not explain
        self._is_free = np.ones(len(features), bool)

    def at(self, features: list[int] | tuple[int, ...]) -> np.ndarray:
        return np.searchsorted(self.features, features)

    def take_out(self, features: list[int]) -> None:
        """By Gram and Schmidt's steps."""
        for at in self.at(features):
            own = self._unshared[at].copy()
            self._unshared -= np.outer(self._unshared @ own / (own @ own + 1e-6), own)
            self._is_free[at] = False
        self.novelty = np.einsum("ij,ij->i", self._unshared, self._unshared)

    def gains(self, errors: np.ndarray) -> np.ndarray:
        """A guess at the squares that each would explain: by its curve, or by what is new in it."""
        products = self._unshared @ errors.astype(np.float32)
        by_trend = (products**2).sum(axis=1) / (self.novelty + _LEAST_NOVELTY)
        return np.maximum(self._screen.gains(errors), by_trend)

    def leading(self, merits: np.ndarray, count: int) -> list[int]:
        order = np.argsort(-merits, kind="stable")
        return self.features[order[self._is_free[order]][:count]].tolist()
