"""Forward selection on some rows, with each step's errors on the rows that were held out."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from nearhit._data.levels import Columns
from nearhit._search.minimal.candidates import Candidates
from nearhit._search.minimal.joint import (
    MOST_MEMBERS,
    are_detectable,
    cost_of_choosing,
    find_sets,
)
from nearhit._search.minimal.ridge import Ridge
from nearhit._search.minimal.smoother import Smoother
from nearhit._search.minimal.task import Task
from nearhit._search.sets import cells_of
from nearhit._search.terms import Screen, Term

_FEWEST_CANDIDATES, _MOST_CANDIDATES, _MOST_CELLS = 200, 2000, 2**23
_TRIED_ALONE, _TRIED_BY_CONTRAST = 6, 3
_LARGE_GAIN = 0.02  # of the target's variance. Sets are sought once no single feature gives that.
_SLACK = 4.0  # a feature joins the distance unless that loses so much
_FEWEST_ROWS_TO_SMOOTH = 60
_FEW_ROWS = 120  # with so many, strength alone counts as much as the gain


class Step(NamedTuple):
    """`gain` is the fall in the fitted rows' squared error."""

    features: list[int]
    partners: tuple[int, ...]
    gain: float


class _Trial(NamedTuple):
    members: tuple[int, ...]
    ridge: Ridge
    is_in_distance: bool
    loss: float


class Forward:
    """Features are places among the task's columns."""

    def __init__(self, task: Task, fitted: np.ndarray, held_out: np.ndarray | None = None) -> None:
        self._task, self._n_fitted = task, len(fitted)
        self._rows = rows = fitted if held_out is None else np.concatenate([fitted, held_out])
        self._groups = task.dependence.units[rows]
        self._ridge = Ridge.of(task.target[rows], task.covariates[rows], len(fitted), self._groups)
        self._in_distance: list[int] = []
        self._sets: list[tuple[int, ...]] | None = None
        self._are_sets_final = False
        self._errors: np.ndarray
        self._smoother: Smoother
        self.chosen: list[int] = []
        self.steps: list[Step] = []

        columns, self._target = task.columns, self._ridge.residuals[: len(fitted)]
        self._target_variance = max((self._target**2).mean(), 1e-12)
        gains = task.workers.map(
            lambda block: Screen(columns[block], fitted).gains(self._target),
            columns.blocks(np.arange(len(columns))),
        )
        self._strength = np.concatenate(list(gains)) / self._target_variance
        self._take_candidates(np.zeros(0, np.intp))
        self._find_neighbors()

    @property
    def held_out_losses(self) -> np.ndarray:
        return (self._errors[self._n_fitted :] ** 2).sum(axis=1)

    def run(self, count: int, *, may_finish_set: bool = False) -> "Forward":
        count = min(count, len(self._task.columns))
        while len(self.chosen) < count:
            self.step(math.inf if may_finish_set else count - len(self.chosen))
        return self

    def step(self, room: float) -> None:
        """Add the best feature, or a set of at most `room` new ones."""
        if len(self.chosen) == len(self._candidates.features):
            self._take_candidates(self._candidates.features)
        loss = self._loss(self._errors)
        variance = max(loss / self._target.size, 1e-6 * self._target_variance)
        trials = self._singles(variance)
        gain = loss - min(trial.loss for trial in trials)
        # Sets show best once the strong features are in, but that may leave no room for them.
        if room > 1 and not self._are_sets_final:
            self._are_sets_final = not self._is_large(gain, variance)
            if self._are_sets_final or (self._sets is None and room <= MOST_MEMBERS):
                self._seek_sets()
        joint = [self._try(s, variance) for s in self._sets or () if 0 < len(self._new(s)) <= room]
        if self._sets:
            self._sets = [trial.members for trial in joint if trial.loss < loss]
        trials += joint

        def merit(trial: _Trial) -> float:
            return self._merit(trial, loss - trial.loss, variance)

        best = max(trials, key=merit)
        evidence = max(merit(best), *self._strength[list(best.members)])
        if room < math.inf and len(best.members) == 1 and evidence < self._by_chance:
            # A count must be filled, and this may be noise, which would harm the user's model.
            best = max(self._singles(variance, must_be_related=True), key=merit, default=best)

        new = self._new(best.members)
        self.chosen += new
        self._candidates.take_out(new)
        self._ridge = best.ridge
        self._errors = self._smoother.errors(self._ridge.errors())
        if best.is_in_distance:
            before = self._in_distance, self._smoother, self._errors
            self._in_distance = self._in_distance + new
            self._find_neighbors()
            # Each further dimension makes the neighbours less near in all the others.
            if self._loss(self._errors) > self._loss(before[2]) + _SLACK * variance:
                self._in_distance, self._smoother, self._errors = before
        self.steps.append(Step(new, best.members, loss - self._loss(self._errors)))
        if len(new) > 2:  # it may have hidden another from the neighbours
            self._sets, self._are_sets_final = None, False

    def _take_candidates(self, needed: np.ndarray) -> None:
        """The strongest alone, as many as the rows can tell apart, and those that are needed."""
        most = min(2 * self._n_fitted, _MOST_CANDIDATES, _MOST_CELLS // len(self._rows))
        most = max(most, _FEWEST_CANDIDATES, 2 * len(self.chosen))
        features = np.union1d(np.argsort(-self._strength, kind="stable")[:most], needed)
        self._candidates = Candidates(self._task.columns, features, self._rows, self._target)
        self._candidates.take_out(self.chosen)

    def _positions(self, features: list[int]) -> np.ndarray:
        return self._candidates.positions[self._candidates.at(features)]

    def _find_neighbors(self) -> None:
        positions = self._positions(self._in_distance)
        self._smoother = Smoother.of(positions, self._n_fitted, self._groups)
        self._errors = self._smoother.errors(self._ridge.errors())

    def _loss(self, errors: np.ndarray) -> float:
        return float((errors[: self._n_fitted] ** 2).sum())

    def _new(self, members: tuple[int, ...]) -> list[int]:
        return [feature for feature in members if feature not in self.chosen]

    def _is_large(self, gain: float, variance: float) -> bool:
        least = _LARGE_GAIN * self._target_variance * self._target.size
        return gain > max(least, self._by_chance * variance)

    @property
    def _by_chance(self) -> float:
        """A gain, in variances, that the luckiest of the features will hardly reach."""
        return 4 * math.log(len(self._task.columns))

    @property
    def _weight_of_strength(self) -> float:
        """With few rows the largest gain is mostly luck, and strength alone is the safer guide."""
        return (_FEW_ROWS / self._n_fitted) ** 2

    def _bonuses(self) -> np.ndarray:
        strength = np.maximum(self._strength[self._candidates.features], 0)
        return self._weight_of_strength * strength * np.sqrt(self._candidates.novelty)

    def _merit(self, trial: _Trial, gain: float, variance: float) -> float:
        """For each new feature. A set pays for being one among many more."""
        if len(trial.members) == 1:
            return gain / variance + self._bonuses()[self._candidates.at(trial.members)[0]]
        n_new, n_features = len(self._new(trial.members)), len(self._task.columns)
        cost = 2 * cost_of_choosing(n_features, len(trial.members))
        bonus = self._weight_of_strength * max(gain / self._target_variance, 0)
        return (gain / variance + bonus - cost) / n_new + 2 * math.log(n_features)

    def _singles(self, variance: float, *, must_be_related: bool = False) -> list[_Trial]:
        candidates = self._candidates
        guesses = candidates.gains(self._errors[: self._n_fitted]) / variance + self._bonuses()
        if must_be_related:
            is_related = self._strength[candidates.features] > self._by_chance
            tried = candidates.leading(np.where(is_related, guesses, -np.inf), _TRIED_ALONE)
            tried = [feature for feature in tried if self._strength[feature] > self._by_chance]
        else:
            tried = candidates.leading(guesses, _TRIED_ALONE)
        if self._in_distance and not must_be_related:
            contrasts = self._smoother.contrasts(self._ridge.errors(), candidates.positions)
            tried += candidates.leading(contrasts, _TRIED_BY_CONTRAST)
        return [self._try((feature,), variance) for feature in dict.fromkeys(tried)]

    def _try(self, members: tuple[int, ...], variance: float) -> _Trial:
        new, candidates = self._new(members), self._candidates
        terms = [Term.of(candidates.levels, at) for at in candidates.at(new)]
        if len(members) > 1:
            bins = self._task.columns[list(members)].bins[:, self._rows]
            terms.append(Term.of_cells(cells_of(bins)))
        ridge = self._ridge.plus(reduce(Term.beside, terms))
        errors = ridge.errors()
        if self._n_fitted < _FEWEST_ROWS_TO_SMOOTH:
            return _Trial(members, ridge, False, self._loss(errors))
        both = self._smoother.errors_without_and_with(errors, self._positions(new))
        apart, within = map(self._loss, both)
        return _Trial(members, ridge, within < apart + _SLACK * variance, min(apart, within))

    def _seek_sets(self) -> None:
        task, self._sets = self._task, []
        if not are_detectable(self._n_fitted, len(task.columns)):
            return
        fitted, errors = self._rows[: self._n_fitted], self._errors[: self._n_fitted]
        table, workers = task.columns.table.take(fitted), task.workers
        columns = Columns(table, task.columns.features, workers)
        places = task.columns.place[columns.features]
        found = find_sets(workers, columns, errors, self._strength[places], task.seed)
        self._sets = [tuple(places[list(members)].tolist()) for members in found]
        members = np.array([feature for each in self._sets for feature in each], np.intp)
        if not np.isin(members, self._candidates.features).all():
            self._take_candidates(np.union1d(self._candidates.features, members))
