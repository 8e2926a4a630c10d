"""The estimator that keeps a few features that predict well."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from nearhit._data.levels import Columns
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.selector import Ranking
from nearhit._runtime.workers import Verbose
from nearhit._search import cautions
from nearhit._search.accuracy import Choice
from nearhit._search.alone import search_alone
from nearhit._search.base import StudySelector
from nearhit._search.minimal.forward import Forward
from nearhit._search.minimal.stand_ins import find_stand_ins
from nearhit._search.minimal.task import Task
from nearhit._search.minimal.validation import HeldOut, Validation, frequencies
from nearhit._search.search import search
from nearhit._search.study import Study, open_workers
from nearhit._utils import options
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.messages import Message, Option, warn
from nearhit._utils.types import Categorical, Features, Labels, RandomState

_USUAL_FOLDS = 5
_ALPHA = 0.02  # a feature that passes alone is kept, even if the folds are too small to show it


@documented
@dataclass(eq=False, repr=False)
class SelectMinimal(StudySelector):
    """Keep a few features that together predict the target well, and no redundant one.

    Features enter one at a time, by what they add to those already chosen. A pair or a small set
    that only works together enters at once.

    Parameters
    ----------
    n_features_to_select : int, float or None, default=None
        A count, or a share of all features. None chooses the count by cross-validation, up to 50,
        and keeps no feature if none predicts.
    cv : int or "auto", default="auto"
        The folds that measure each step's gain. Each fold chooses its own features. "auto" is 5
        if the count is to be chosen. With a count it is none, which is several times as fast.
    n_resamples : int, default=0
        Choose again on so many random halves of the rows, to see how often each feature is chosen.
    {dependence}
    {task}
    categorical_features : "auto", "all", or list of names or indices, default="auto"
        Columns of numbers to take as categories. One of few values needs no declaring.
    random_state : int, generator or None, default=0
        Seeds the folds, the resamples, and the rows that are drawn from a long table.
    n_jobs : int or None, default=None
        Threads; -1 is one for each core. The results are the same for any number.
    verbose : bool or "auto", default=False
        Show progress on standard error. "auto" shows that of slow steps only.

    Attributes
    ----------
    results_ : pandas.DataFrame
        A row for each chosen feature, in order of entry, indexed by its position: `name`, `step`,
        the `partners` that it needs, and the `stand_ins` that it made redundant. With folds, also
        the step's held-out `gain`, its `standard_error`, and the share of the target `explained`
        so far. With resamples, the `frequency` with which it is chosen.
    top_features_ : ndarray of shape (n_selected,)
        The chosen features' indices, in order of entry.
    curve_ : pandas.DataFrame or None
        By number of features: the held-out share `explained`, and its `standard_error`.
    frequencies_ : ndarray of shape (n_features,) or None
        The share of the resamples in which each feature is chosen.
    feature_importances_ : ndarray of shape (n_features,)
        Each chosen feature's share of all the gains, on the rows that chose it; 0 for the others.
    is_categorical_ : ndarray of shape (n_features,)
        Which features were taken as nominal.
    is_id_ : ndarray of shape (n_features,)
        Which features were left out as IDs.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, if the target has any.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    See Also
    --------
    SelectRelevant : Keeps every feature that matters, redundant or not.

    Examples
    --------
    {xor}
    >>> nearhit.SelectMinimal().fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    n_features_to_select: float | None = None
    _: KW_ONLY
    cv: int | str = "auto"
    n_resamples: int = 0
    dependence: str | None = "auto"
    task: str = "auto"
    categorical_features: Categorical = "auto"
    random_state: RandomState = 0
    n_jobs: int | None = None
    verbose: Verbose = False
    results_: pd.DataFrame = field(init=False)

    def fit(
        self,
        X: Features,
        y: Labels,
        covariates: Features | None = None,
        groups: Labels | None = None,
        time: Labels | None = None,
    ) -> Self:
        """Choose the features.

        Parameters
        ----------
        X : array, table, sparse matrix or Genotypes, of shape (n_rows, n_features)
            Numbers, text, categories, dates and missing values, with no encoding needed.
        y : array-like of shape (n_rows,)
            Classes, numbers, or times to an event as `SelectRelevant` takes them.
        covariates : array-like or table of shape (n_rows, n_covariates), optional
            Features are chosen for what they add to these. Rows that lack one are left out.
        groups : array-like of shape (n_rows,), optional
            Rows with the same label stay in one fold, so that features must predict new groups.
        time : array-like of shape (n_rows,), optional
            Numbers or dates that give the order of a series, or the periods of a panel.
        """
        self._checked_options()
        for data in (X, y, covariates, groups, time):
            refuse_dask(data, "SelectMinimal")
        with open_workers(self.n_jobs, self.verbose) as workers:
            study = self._study(X, y, covariates, groups, workers, time)
            cautions.warn_of_ids(study)
            self._fit_study(study, X)
        return self

    def _checked_options(self) -> tuple[int, int]:
        return self._n_folds(), options.count("n_resamples", self.n_resamples, least=0)

    def _fit_study(self, study: Study, X: Features) -> list[Choice]:
        """Returns what each fold chose."""
        n_folds, n_resamples = self._checked_options()
        study.require_features()
        table, is_id = study.table, study.is_id
        task = Task.of(study, self._seed())
        path, validation = self._choose(task, n_folds, study)
        held_out = validation.up_to(len(path.chosen)) if validation else None
        with study.workers.stage("resampling", n_resamples) as advance:
            count = len(path.chosen)
            times = frequencies(task, count, n_resamples, advance) if n_resamples else None
        results = _results(task, path, held_out, times)

        self._note_study(study, X)
        self.curve_ = None if held_out is None else held_out.curve()
        self.frequencies_ = None if times is None else _by_feature(task.columns, times)
        gains = np.zeros(len(task.columns))
        for step in path.steps:
            gains[step.features] = max(step.gain, 0) / len(step.features)
        importances = _by_feature(task.columns, gains / (gains.sum() or 1))
        self._keep(Ranking(importances, np.array(results.index), table.is_nominal, is_id))
        self.results_ = results
        return validation.choices(len(path.chosen)) if validation else []

    def _n_folds(self) -> int:
        if isinstance(self.cv, str) and self.cv == "auto":
            return _USUAL_FOLDS if self.n_features_to_select is None else 0
        if not options.is_whole(self.cv) or self.cv < 2:
            raise options.refuse("cv", self.cv, "'auto', or a number of folds of at least 2")
        return self.cv

    def _choose(self, task: Task, n_folds: int, study: Study) -> tuple[Forward, Validation | None]:
        workers, are_rows = study.workers, task.dependence.are_rows_independent
        if (n_units := task.dependence.units.max() + 1) < (
            needed := max(n_folds, 2) * (1 + (n_folds > 0))
        ):
            held = f"{n_units} {'distinct row(s)' if are_rows else 'groups'}"
            fault = f"{held} are too few: it takes {needed}. Give more, or a smaller "
            raise ValueError(Message(fault, Option("cv"), "."))
        path, count = Forward(task, task.shuffled_rows()), self._count(task.columns)
        if count is not None:
            if not n_folds:
                return path.run(count), None
            (validation := Validation(task, n_folds, workers)).up_to(count, count)
            return path.run(count), validation
        validation = Validation(task, n_folds, workers)
        held_out = validation.until_no_gain()
        if _predicts(study, held_out):
            path.run(held_out.enough, may_finish_set=True)
        return path, validation

    def _count(self, columns: Columns) -> int | None:
        if (wanted := self.n_features_to_select) is None:
            return None
        count = options.portion("n_features_to_select", wanted, columns.table.n_features)
        if count > len(columns):
            fault = f" is {wanted}, but only {len(columns)} features vary and are not copies"
            warn(Option("n_features_to_select"), fault, ", so all those are kept. Ask for fewer.")
        return min(count, len(columns))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.top_features_)


def _predicts(study: Study, held_out: HeldOut) -> bool:
    """Held-out blocks of a series can't tell: unrelated trends predict each other for a while."""
    study, least = (
        replace(study, workers=study.workers.quiet()),
        math.log(len(study.columns) / _ALPHA),
    )
    if study.structure is not None and study.structure.order:
        return bool(search(study, "auto", _ALPHA, 0).evidence.max() > least)
    return held_out.beats_chance or bool(search_alone(study).evidence.max() > least)


def _by_feature(columns: Columns, values: np.ndarray) -> np.ndarray:
    spread = np.zeros(columns.table.n_features)
    spread[columns.features] = values
    return spread


def _results(
    task: Task, path: Forward, held_out: HeldOut | None, times: np.ndarray | None
) -> pd.DataFrame:
    """The features of one step share its figures."""
    features, name = task.columns.features, task.columns.table.name
    stand_ins = iter(find_stand_ins(task, path.chosen))
    rows: list[list[object]] = []
    for number, step in enumerate(path.steps, start=1):
        before, after = len(rows), len(rows) + len(step.features)
        figures = [*held_out.fall(before, after), held_out.fall(0, after)[0]] if held_out else []
        for place in step.features:
            partners = tuple(map(name, sorted(features[p] for p in step.partners if p != place)))
            others = tuple(map(name, next(stand_ins)))
            rows.append([name(features[place]), number, *figures, partners, others])
    titles = ["gain", "standard_error", "explained"] * (held_out is not None)
    results = pd.DataFrame(
        rows, features[path.chosen], ["name", "step", *titles, "partners", "stand_ins"]
    )
    return results if times is None else results.assign(frequency=times[path.chosen])
