"""The whole selection again on parts of the rows: its held-out accuracy, and its stability."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._runtime.workers import Workers
from nearhit._search.accuracy import Choice
from nearhit._search.minimal.forward import Forward
from nearhit._search.minimal.task import Task

_MOST_FEATURES = 50
_PATIENCE = 3  # further features that must bring nothing before the search ends
_PRICE = 0.01  # what each feature must bring, as a share of what the best count explains
_CLEAR = 2.5  # standard errors


class HeldOut(NamedTuple):
    """Row k has each independent unit's squared error, with k features that others chose."""

    losses: np.ndarray

    def fall(self, before: int, after: int) -> tuple[float, float]:
        """As a share of the error with no feature, and its standard error."""
        falls, first = self.losses[before] - self.losses[after], self.losses[0]
        share = falls.sum() / (total := max(first.sum(), 1e-300))
        return share, math.sqrt(len(falls)) * (falls - share * first).std(ddof=1) / total

    @property
    def best_count(self) -> int:
        return int(self.losses.sum(axis=1).argmin())

    @property
    def beats_chance(self) -> bool:
        share, error = self.fall(0, self.best_count)
        return share > _CLEAR * error

    @property
    def enough(self) -> int:
        """The fewest features, but at least one, within a standard error of the best value."""
        gains = self.losses[0].sum() - self.losses[1:].sum(axis=1)
        best = 1 + int((gains - _PRICE * max(gains.max(), 0) * np.arange(len(gains))).argmax())
        falls = ((count, *self.fall(count, best)) for count in range(1, best + 1))
        return next(count for count, share, error in falls if share <= error)

    def curve(self) -> pd.DataFrame:
        counts = pd.RangeIndex(len(self.losses), name="n_features")
        shares = [self.fall(0, count) for count in counts]
        return pd.DataFrame(shares, counts, ["explained", "standard_error"])


class Validation:
    """The folds' selections grow side by side."""

    def __init__(self, task: Task, n_folds: int, workers: Workers) -> None:
        self._task, self._workers = task, workers
        self._folds = task.folds(n_folds)
        self._paths = [Forward(task, *fold) for fold in self._folds]
        self._by_fold = [{0: path.held_out_losses} for path in self._paths]
        self._losses: list[np.ndarray] = []

    def up_to(self, count: int, most: float = math.inf) -> HeldOut:
        """A set counts only once all of it is in, and none may take a fold beyond `most`."""
        sizes = range(len(self._losses), count + 1)
        with self._workers.stage(f"trying up to {count} features", len(sizes)) as advance:
            for size in sizes:
                self._losses.append(
                    np.bincount(self._task.dependence.units, self._losses_at(size, most))
                )
                advance(1)
        return HeldOut(np.array(self._losses))

    def _losses_at(self, size: int, most: float) -> np.ndarray:
        losses = np.zeros(len(self._task.target))  # the first rows of a series are never held out
        for path, known, (_, rows) in zip(self._paths, self._by_fold, self._folds, strict=True):
            if len(path.chosen) < size:
                path.step(most - len(path.chosen))
                known[len(path.chosen)] = path.held_out_losses
            losses[rows] = known[max(each for each in known if each <= size)]
        return losses

    def choices(self, count: int) -> list[Choice]:
        features, rows = self._task.columns.features, self._task.rows
        return [
            Choice(features[path.chosen[:count]].tolist(), rows[fitted], rows[held_out])
            for path, (fitted, held_out) in zip(self._paths, self._folds, strict=True)
        ]

    def until_no_gain(self) -> HeldOut:
        most, found = min(_MOST_FEATURES, len(self._task.columns)), self.up_to(1)
        while True:
            count = max(found.enough + _PATIENCE, *(len(path.chosen) for path in self._paths))
            if (count := min(count, most)) < len(found.losses):
                return found
            found = self.up_to(count)


def frequencies(
    task: Task, count: int, n_resamples: int, advance: Callable[[int], None]
) -> np.ndarray:
    """The share of random halves of the rows, or of the groups, in which each column is chosen."""
    times = np.zeros(len(task.columns))
    for resample in range(n_resamples if count else 0):
        half = task.halves(1 + resample // 2)[resample % 2]
        times[Forward(task, half).run(count).chosen] += 1
        advance(1)
    return times / n_resamples
