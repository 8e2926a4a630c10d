"""What every Relief method does in `fit`. A method supplies its rule."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearhit._data.encoding import prepare
from nearhit._data.target import Target, prepare_target
from nearhit._engine.metric import Metric
from nearhit._engine.workers import Workers
from nearhit._estimators import advice, options
from nearhit._estimators.metric_options import build_metric
from nearhit._estimators.selector import Selector
from nearhit._rules.rule import Rule, final_scores, total_sums


@dataclass(frozen=True)
class Problem:
    """Data prepared once, which wrappers and analyses then vary."""

    metric: Metric
    target: Target


class Scorer(Selector):
    categorical_features: Any
    ramp: Any
    p: Any
    feature_weights: Any
    missing: Any
    n_iterations: Any
    random_state: Any
    n_jobs: Any
    verbose: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments as they are, as scikit-learn requires."""
        for name, value in arguments.items():
            if value is not self:
                setattr(self, name, value)

    def _task(self) -> str:
        return "classification"

    @abstractmethod
    def _rule(self, target: Target) -> Rule:
        """Check the method's own options, and give its rule."""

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
        table, rule = problem.metric.table, self._rule(problem.target)
        self._check_selection(table.n_features)
        rows = self._query_rows(problem.target)
        with self._workers() as workers:
            self._advise(problem)
            sums = total_sums(problem.metric, rule, workers, rows)
        advice.warn_of_unseen(table, sums.diffs)
        self._record(X, table, final_scores(rule, sums))
        self.is_categorical_ = table.is_nominal
        if problem.target.classes is not None:
            self.classes_ = problem.target.classes
        return self

    def _prepare(self, X: Any, y: Any) -> Problem:
        table = prepare(X, self.categorical_features)
        target = prepare_target(y, table.n_rows, self._task())
        metric = build_metric(
            table,
            target,
            ramp=self.ramp,
            p=self.p,
            feature_weights=self.feature_weights,
            missing=self.missing,
        )
        return Problem(metric, target)

    def _advise(self, problem: Problem) -> None:
        advice.warn_of_identifiers(problem.metric.table)
        advice.warn_of_classes(problem.target, getattr(self._rule(problem.target), "k", 1))

    def _score(self, problem: Problem, workers: Workers) -> np.ndarray:
        """The scores alone, with no advice and nothing stored."""
        rule = self._rule(problem.target)
        rows = self._query_rows(problem.target)
        return final_scores(rule, total_sums(problem.metric, rule, workers, rows))

    def _query_rows(self, target: Target) -> np.ndarray | None:
        """The rows that ask, or None for all."""
        rng, n_rows = options.generator(self.random_state), len(target.values)
        if self.n_iterations is None or options.count("n_iterations", self.n_iterations) >= n_rows:
            return None
        return rng.permutation(n_rows)[: self.n_iterations]

    def _workers(self) -> Workers:
        return Workers(options.n_threads(self.n_jobs), bool(self.verbose))
