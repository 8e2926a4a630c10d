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
        self._fitted = self.positions[:, : len(target)]
        squares = np.einsum("ij,ij->i", self._fitted, self._fitted)
        spread = squares - self._fitted.sum(axis=1) ** 2 / len(target)
        self._scales = np.where(spread > 1e-4 * squares, np.maximum(spread, 1e-9) ** -0.5, 0)
        self._chosen = np.full((1, len(target)), len(target) ** -0.5)  # orthonormal
        self.novelty = 1.0 * (self._scales > 0)  # the share that the chosen ones do not explain
        self._is_free = np.ones(len(features), bool)

    def at(self, features: list[int] | tuple[int, ...]) -> np.ndarray:
        return np.searchsorted(self.features, features)

    def take_out(self, features: list[int]) -> None:
        """By Gram and Schmidt's steps."""
        for at in self.at(features):
            own = self._unshared(self._fitted[at] * self._scales[at])
            own /= np.sqrt(own @ own + 1e-6)
            self._chosen = np.vstack([self._chosen, own])
            self.novelty = np.maximum(self.novelty - self._products(own[:, None])[:, 0] ** 2, 0)
            self._is_free[at] = False

    def _unshared(self, values: np.ndarray) -> np.ndarray:
        return values - self._chosen.T @ (self._chosen @ values)

    def _products(self, values: np.ndarray) -> np.ndarray:
        return self._fitted @ values.astype(np.float32) * self._scales[:, None]

    def gains(self, errors: np.ndarray) -> np.ndarray:
        """A guess at the squares that each would explain: by its curve, or by what is new in it."""
        products = self._products(self._unshared(errors))
        by_trend = (products**2).sum(axis=1) / (self.novelty + _LEAST_NOVELTY)
        return np.maximum(self._screen.gains(errors), by_trend)

    def leading(self, merits: np.ndarray, count: int) -> list[int]:
        order = np.argsort(-merits, kind="stable")
        return self.features[order[self._is_free[order]][:count]].tolist()
