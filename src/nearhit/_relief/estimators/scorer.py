"""What every Relief method does in `fit`. A method supplies its rule."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

import numpy as np

from nearhit._data.containers import check_alignment
from nearhit._data.preparing import prepare
from nearhit._data.profile import Profile, profile
from nearhit._data.table import Table
from nearhit._data.target import Target, infer_task, prepare_target
from nearhit._relief.backends.choice import check_device
from nearhit._relief.estimators import advice
from nearhit._relief.estimators.distance_options import DistanceOptions, measure
from nearhit._relief.estimators.selector import Selector
from nearhit._relief.scoring.adjustments import Adjustments
from nearhit._relief.scoring.problem import Method, Problem
from nearhit._relief.scoring.rules.rule import Rule
from nearhit._runtime.workers import Verbose, Workers
from nearhit._utils import options
from nearhit._utils.extras import require
from nearhit._utils.lazy import SERVED_BY_CLUSTERS, is_dask, refuse_dask, stand_in
from nearhit._utils.types import Features, Labels, RandomState

Fitted = tuple[np.ndarray, dict[str, object]]  # the scores, and the other fitted attributes


class ScoringSelector(Selector):
    """A method, or a wrapper around one."""

    verbose: Verbose
    _needs_whole_table = False

    @abstractmethod
    def _fit(self, problem: Problem) -> Fitted:
        """A wrapper gets the problem of the estimator within it."""

    @abstractmethod
    def _chain(self, task: str) -> tuple[list["ScoringSelector"], "Scorer"]:
        """The wrappers, from the innermost to this one, and the method."""

    def _scores(self, problem: Problem) -> np.ndarray:
        return self._fit(problem)[0]

    def fit(self, X: Features, y: Labels) -> Self:
        """Score the features.

        Parameters
        ----------
        X : array, list of rows, or pandas, polars or Arrow table, of shape (n_rows, n_features)
            Numbers, text, categories, dates and missing values, with no encoding needed. A Dask
            array or data frame is scored on the cluster of the open client.
        y : array-like of shape (n_rows,)
            The target. Rows are paired by position.
        """
        with posed_anywhere(self, X, y) as problem:
            self._check_selection(problem.n_features)
            advice.check(problem)
            scores, fitted = self._fit(problem.inner())
        self._record(stand_in(X), problem, scores)
        self.__dict__.pop("classes_", None)
        if problem.target.classes is not None:
            self.classes_ = problem.target.classes
        adjusted = problem.adjustments
        self.ramp_, self.target_is_clipped_ = adjusted.ramp, adjusted.clips_target
        self.is_clipped_, self.is_id_ = adjusted.is_clipped, adjusted.is_id
        self.copy_of_ = adjusted.copy_of
        self.__dict__.update(fitted)
        return self


@dataclass(eq=False, repr=False)
class Scorer(DistanceOptions, ScoringSelector):
    n_features_to_select: float | None = None
    _: KW_ONLY
    threshold: float | None = None
    n_iterations: int | None = None
    max_time: float | None = None
    random_state: RandomState = 0
    n_jobs: int | None = None
    device: str = "cpu"
    verbose: Verbose = False

    @abstractmethod
    def _rule(self, target: Target) -> Rule:
        """Check the method's own options, and give its rule."""

    def _for_table(self, adjustments: Adjustments) -> Self:
        """With any option fixed whose default depends on the table."""
        return self

    def _target(self, y: Labels, n_rows: int) -> Target:
        return prepare_target(y, n_rows, "classification", is_declared=False)

    def _fit(self, problem: Problem) -> Fitted:
        scores, errors, sums = problem.estimate(with_errors=True)
        advice.warn_of_unseen(problem, sums.diffs)
        return scores, {"standard_errors_": errors, "n_rows_used_": sums.n_rows}

    def _query_rows(self, target: Target) -> np.ndarray | None:
        """In random order, or None for all."""
        rng, n_rows = options.generator(self.random_state), len(target.values)
        count = self._n_queries(n_rows)
        return (
            None if self.max_time is None and count == n_rows else rng.permutation(n_rows)[:count]
        )

    def _n_queries(self, n_rows: int) -> int:
        if self.n_iterations is None:
            return n_rows
        return min(n_rows, options.count("n_iterations", self.n_iterations))

    def _chain(self, task: str) -> tuple[list[ScoringSelector], "Scorer"]:
        return [], self


def method_of(estimator: ScoringSelector) -> Scorer:
    """The scorer within any wrappers, for the options that are the same for both tasks."""
    return estimator._chain("classification")[1]


def workers_for(estimator: ScoringSelector, purpose: str) -> Workers:
    """The threads and the device that an estimator asks for, on this machine."""
    scorer = method_of(estimator)
    if (device := options.choice("device", scorer.device, ("cpu", "cuda", "dask"))) == "dask":
        raise ValueError(
            f"{purpose} can't use device='dask': only {SERVED_BY_CLUSTERS} runs on a "
            "cluster. Leave device out."
        )
    check_device(device)
    return Workers(options.n_threads(scorer.n_jobs), _verbosity(estimator), device)


def pose_here(estimator: ScoringSelector, X: Features, y: Labels, workers: Workers) -> Problem:
    check_alignment(X, y)
    table = prepare(X, method_of(estimator).categorical_features)
    return _pose(estimator, workers, table, y, table.n_rows, partial(profile, table))


@contextmanager
def posed(estimator: ScoringSelector, X: Features, y: Labels, purpose: str) -> Iterator[Problem]:
    """The estimator's problem, for as long as its threads last. Errors name the purpose."""
    for data in (X, y):
        refuse_dask(data, purpose)
    with workers_for(estimator, purpose) as workers:
        yield pose_here(estimator, X, y, workers)


@contextmanager
def posed_anywhere(estimator: ScoringSelector, X: Features, y: Labels) -> Iterator[Problem]:
    """The same, on the open cluster if the data or the device calls for one."""
    wrappers, scorer = estimator._chain("classification")
    if not (is_dask(X) or is_dask(y) or scorer.device == "dask"):
        with posed(estimator, X, y, type(estimator).__name__) as problem:
            yield problem
        return
    if options.choice("device", scorer.device, ("cpu", "cuda", "dask")) == "cuda":
        raise ValueError(
            "device='cuda' takes no Dask collection: a cluster's workers use their CPUs. "
            "Leave device out, or call .compute() if the data fits here."
        )
    check_alignment(X, y)
    require("distributed", extra="dask", purpose="Scoring on a cluster")
    from nearhit._relief.cluster.placing import on_cluster

    pose = partial(_pose, estimator, Workers(verbose=_verbosity(estimator)))
    whole = next((type(each).__name__ for each in wrappers if each._needs_whole_table), None)
    with on_cluster(X, y, scorer.categorical_features, pose, whole) as problem:
        yield problem


def _pose(
    estimator: ScoringSelector,
    workers: Workers,
    table: Table,
    y: Labels,
    n_rows: int,
    find_profile: Callable[[], Profile],
) -> Problem:
    wrappers, scorer = estimator._chain("classification")
    if wrappers:  # only a default scorer depends on the task
        wrappers, scorer = estimator._chain(infer_task(y))
    metric, target, adjustments, weights = measure(
        scorer, table, scorer._target(y, n_rows), find_profile
    )
    seconds = math.inf if scorer.max_time is None else options.positive("max_time", scorer.max_time)
    scorer = scorer._for_table(adjustments)
    method = Method(type(scorer).__name__, scorer._rule, scorer._query_rows, seconds)
    around = tuple(each._scores for each in wrappers)
    return Problem(table, metric, target, method, adjustments, weights, workers, around)


def _verbosity(estimator: ScoringSelector) -> Verbose:
    """The most that the estimator, or one within it, asks for."""
    wrappers, scorer = estimator._chain("classification")
    given = [each.verbose for each in (*wrappers, scorer) if each.verbose]
    return "auto" if set(given) == {"auto"} else bool(given)
