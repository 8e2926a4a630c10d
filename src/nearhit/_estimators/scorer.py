"""What every Relief method does in `fit`. A method supplies its rule."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearhit._cluster.queries import Query
from nearhit._core.backend import Engine
from nearhit._core.metric import Metric
from nearhit._core.workers import Workers
from nearhit._data.preparing import prepare
from nearhit._data.table import Table
from nearhit._data.target import Target, prepare_target
from nearhit._estimators import advice
from nearhit._estimators.metric_options import build_metric
from nearhit._estimators.selector import Selector
from nearhit._scoring.identical_rows import run_on_counts
from nearhit._scoring.rules.rule import Rule
from nearhit._scoring.running import Estimate, run, run_sample
from nearhit._utils import options
from nearhit._utils.extras import require
from nearhit._utils.lazy import SERVED_BY_CLUSTERS, entry_point, is_dask, stand_in

if TYPE_CHECKING:
    from nearhit._cluster.partitioned import Partitioned
    from nearhit._cluster.whole import Whole


@dataclass(frozen=True)
class Problem:
    """Data prepared once, which wrappers and analyses then vary.

    `place` is how it lies on a cluster. If in parts, the metric's table here has no rows.
    """

    metric: Metric
    target: Target
    place: "Whole | Partitioned | None" = None

    def select(self, features: np.ndarray) -> "Problem":
        place = self.place and self.place.select(features)
        return Problem(self.metric.select(features), self.target, place)

    def reweighted(self, weights: np.ndarray) -> "Problem":
        place = self.place and self.place.reweighted(weights)
        return Problem(self.metric.reweighted(weights), self.target, place)


class ScoringSelector(Selector):
    """A method or a wrapper: whatever can prepare data once, and then score variations of it."""

    _needs_whole_table = False

    @abstractmethod
    def _prepare(self, X: Any, y: Any) -> Problem: ...

    @abstractmethod
    def _check(self, problem: Problem) -> None:
        """Refuse bad options, and warn of data that will mislead."""

    @abstractmethod
    def _score(self, problem: Problem, workers: Workers) -> np.ndarray:
        """The scores alone, with no advice and nothing stored."""

    @abstractmethod
    def _fit(self, problem: Problem, workers: Workers) -> tuple[np.ndarray, dict[str, Any]]:
        """The scores, and the other fitted attributes."""

    @abstractmethod
    def _chain(self, task: str) -> list[Any]:
        """This estimator and those within it. The last is the `Scorer`."""

    def _workers(self) -> Workers:
        scorer = self._chain("classification")[-1]
        if (device := scorer._device()) == "dask":
            raise ValueError(
                f"{entry_point()} can't use device='dask': only {SERVED_BY_CLUSTERS} runs on a "
                "cluster. Leave device out."
            )
        return Workers(options.n_threads(scorer.n_jobs), bool(scorer.verbose), device)

    @contextmanager
    def _job(self, X: Any, y: Any) -> Iterator[tuple[Problem, Workers]]:
        if is_dask(X) or is_dask(y) or self._chain("classification")[-1]._device() == "dask":
            require("distributed", extra="dask", purpose="Scoring on a cluster")
            from nearhit._estimators.on_cluster import pose_on_cluster

            with pose_on_cluster(self, X, y) as job:
                yield job
        else:
            problem = self._prepare(X, y)
            with self._workers() as workers:
                yield problem, workers

    def fit(self, X: Any, y: Any) -> Self:
        """Score the features.

        Parameters
        ----------
        X : array, list of rows, or pandas, polars or Arrow table, of shape (n_rows, n_features)
            Numbers, text, categories, dates and missing values, with no encoding needed. A Dask array or
            data frame is scored on the cluster of the open client.
        y : array-like of shape (n_rows,)
            The target. Rows are matched by position.
        """
        with self._job(X, y) as (problem, workers):
            table, classes = problem.metric.table, problem.target.classes
            self._check_selection(table.n_features)
            self._check(problem)
            scores, fitted = self._fit(problem, workers)
        self._record(stand_in(X), table, scores)
        if hasattr(self, "classes_"):
            del self.classes_
        for name, value in (fitted | ({} if classes is None else {"classes_": classes})).items():
            setattr(self, name, value)
        return self


class Scorer(ScoringSelector):
    categorical_features: Any
    ramp: Any
    p: Any
    feature_weights: Any
    diff: Any
    missing: Any
    n_iterations: Any
    max_time: Any
    random_state: Any
    n_jobs: Any
    device: Any
    verbose: Any

    def _task(self) -> str:
        return "classification"

    @abstractmethod
    def _rule(self, target: Target) -> Rule:
        """Check the method's own options, and give its rule."""

    def _prepare(self, X: Any, y: Any) -> Problem:
        table = prepare(X, self.categorical_features)
        return self._pose(table, prepare_target(y, table.n_rows, self._task()))

    def _pose(self, table: Table, target: Target) -> Problem:
        metric = build_metric(
            table,
            target,
            ramp=self.ramp,
            p=self.p,
            feature_weights=self.feature_weights,
            diff=self.diff,
            missing=self.missing,
        )
        return Problem(metric, target)

    def _check(self, problem: Problem) -> None:
        rule = self._rule(problem.target)
        self._query_rows(problem.target)
        advice.require_capacity(problem.metric.table, rule.n_slots)
        advice.warn_of_identifiers(problem.metric.table)
        advice.warn_of_classes(problem.target, getattr(rule, "k", 1))

    def _score(self, problem: Problem, workers: Workers) -> np.ndarray:
        return self._estimate(problem, workers, with_errors=False).scores

    def _fit(self, problem: Problem, workers: Workers) -> tuple[np.ndarray, dict[str, Any]]:
        scores, errors, sums = self._estimate(problem, workers, with_errors=True)
        advice.warn_of_unseen(problem.metric.table, sums.diffs)
        return scores, {"standard_errors_": errors, "n_rows_used_": sums.n_rows}

    def _estimate(self, problem: Problem, workers: Workers, with_errors: bool) -> Estimate:
        seconds = math.inf if self.max_time is None else self.max_time
        deadline = time.monotonic() + seconds
        rule, rows = self._rule(problem.target), self._query_rows(problem.target)
        if problem.place is not None:
            query = Query(rule, rows, deadline, with_errors and rows is not None)
            return problem.place.estimate(problem.metric, query, workers)
        if rows is None and (estimate := run_on_counts(problem.metric, rule, workers)):
            return estimate
        n_queries = None if rows is None else len(rows)
        engine = Engine(problem.metric, rule.groups, workers, n_queries, seconds)
        if rows is None or (self.max_time is None and not with_errors):
            return run(engine, rule, rows)
        return run_sample(engine, rule, rows, len(rule.groups), deadline)

    def _query_rows(self, target: Target) -> np.ndarray | None:
        """The rows that ask, in random order, or None for all."""
        rng, n_rows = options.generator(self.random_state), len(target.values)
        count = self._n_queries(n_rows)
        if self.max_time is not None:
            options.positive("max_time", self.max_time)
        elif count == n_rows:
            return None
        return rng.permutation(n_rows)[:count]

    def _n_queries(self, n_rows: int) -> int:
        if self.n_iterations is None:
            return n_rows
        return min(n_rows, options.count("n_iterations", self.n_iterations))

    def _chain(self, task: str) -> list[Any]:
        return [self]

    def _device(self) -> str:
        return options.choice("device", self.device, ("cpu", "cuda", "dask"))
