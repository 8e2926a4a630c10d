"""What every Relief method does in `fit`. A method supplies its rule."""

import math
import time
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearhit._data.encoding import prepare
from nearhit._data.target import Target, prepare_target
from nearhit._engine.engine import Engine
from nearhit._engine.metric import Metric
from nearhit._engine.workers import Workers
from nearhit._estimators import advice, options
from nearhit._estimators.metric_options import build_metric
from nearhit._estimators.selector import Selector
from nearhit._rules.copies import run_on_counts
from nearhit._rules.rule import Rule
from nearhit._rules.running import Estimate, run, run_sample


@dataclass(frozen=True)
class Problem:
    """Data prepared once, which wrappers and analyses then vary."""

    metric: Metric
    target: Target

    def select(self, features: np.ndarray) -> "Problem":
        return Problem(self.metric.select(features), self.target)

    def reweighted(self, weights: np.ndarray) -> "Problem":
        return Problem(self.metric.reweighted(weights), self.target)


class ScoringSelector(Selector):
    """A method or a wrapper: whatever can prepare data once, and then score variations of it."""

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
    def _workers(self) -> Workers: ...

    def fit(self, X: Any, y: Any) -> Self:
        """Score the features.

        Parameters
        ----------
        X : array, list of rows, or pandas, polars or Arrow table, of shape (n_rows, n_features)
            Numbers, text, categories, dates and gaps, with no encoding needed.
        y : array-like of shape (n_rows,)
            The target. Rows are matched by position.
        """
        problem = self._prepare(X, y)
        table, classes = problem.metric.table, problem.target.classes
        self._check_selection(table.n_features)
        with self._workers() as workers:
            self._check(problem)
            scores, fitted = self._fit(problem, workers)
        self._record(X, table, scores)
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
        target = prepare_target(y, table.n_rows, self._task())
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
        advice.require_room(problem.metric.table, rule.n_slots)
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

    def _workers(self) -> Workers:
        device = options.choice("device", self.device, ("cpu", "cuda"))
        return Workers(options.n_threads(self.n_jobs), bool(self.verbose), device)
