"""Estimators that are built around another scorer."""

from typing import Any

from nearhit._core.workers import Workers
from nearhit._data.target import infer_task
from nearhit._estimators.relief import ReliefF, RReliefF
from nearhit._estimators.scorer import Problem, ScoringSelector
from nearhit._utils import options


def resolve(estimator: Any, task: str) -> ScoringSelector:
    """The user's scorer, or the default one for the task. Neither is ever fitted or changed."""
    if estimator is None:
        return ReliefF() if task == "classification" else RReliefF()
    if not isinstance(estimator, ScoringSelector):
        raise options.refuse("estimator", estimator, "a nearhit scorer such as ReliefF(), or None")
    return estimator


def prepare_for(estimator: Any, X: Any, y: Any) -> tuple[ScoringSelector, Problem]:
    scorer = resolve(estimator, infer_task(y))
    return scorer, scorer._prepare(X, y)


class Wrapper(ScoringSelector):
    """`estimator` holds the scoring options, threads and progress among them."""

    estimator: Any

    def _inner(self, problem: Problem) -> ScoringSelector:
        return resolve(self.estimator, problem.target.task)

    def _prepare(self, X: Any, y: Any) -> Problem:
        return prepare_for(self.estimator, X, y)[1]

    def _check(self, problem: Problem) -> None:
        self._inner(problem)._check(problem)

    def _score(self, problem: Problem, workers: Workers) -> Any:
        return self._fit(problem, workers)[0]

    def _chain(self, task: str) -> list[Any]:
        return [self, *resolve(self.estimator, task)._chain(task)]
