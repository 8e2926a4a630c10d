"""What the learners share: their problem, its folds, and rows met after fitting."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearhit._data.containers import read_features, read_target, require_plain
from nearhit._data.new_rows import encode_like
from nearhit._data.table import Table
from nearhit._data.target import Target
from nearhit._relief.estimators import advice
from nearhit._relief.estimators.meta import resolve, scorer_for
from nearhit._relief.estimators.scorer import ScoringSelector, posed, workers_for
from nearhit._relief.estimators.selector import Estimator
from nearhit._relief.scoring.contrast import Contrast
from nearhit._relief.scoring.problem import Problem
from nearhit._runtime.workers import Workers
from nearhit._utils import options
from nearhit._utils.types import Features, Labels


class Learner(Estimator):
    """`_table` holds the training columns' kinds, categories and ranges after a `fit`."""

    estimator: ScoringSelector | None
    _table: Table
    _task: ClassVar[str] = "auto"

    def set_params(self, **params: object) -> Self:
        """Set options. One such as `estimator__n_neighbors` also serves the default scorer."""
        is_nested = any(name.startswith("estimator__") for name in params)
        if is_nested and self._task != "auto" and params.get("estimator", self.estimator) is None:
            params["estimator"] = resolve(None, self._task)
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_table")

    @contextmanager
    def _posed(self, X: Features, y: Labels) -> Iterator[Problem]:
        name = type(self).__name__
        with learning_problem(self._estimator_for(y), X, y, self._task, name) as problem:
            if hasattr(self, "predict") and len(getattr(y, "shape", ())) == 2:
                message = "A column-vector y was passed when a 1d array was expected."
                warnings.warn(f"{message} It was flattened.", DataConversionWarning, stacklevel=4)
            advice.note_ids(problem)
            yield problem

    def _estimator_for(self, y: Labels) -> ScoringSelector | None:
        return self.estimator

    def _workers(self) -> Workers:
        """For predictions."""
        return workers_for(self._scorer, type(self).__name__)

    def _remember(self, X: Features, table: Table, target: Target) -> None:
        self._note_columns(X)
        self.n_features_in_, self._table = table.n_features, table
        self._scorer = clone(resolve(self.estimator, target.task))
        if target.classes is not None:
            self.classes_ = target.classes
        elif hasattr(self, "classes_"):
            del self.classes_

    def _new_rows(self, X: Features, *, clip: bool = True) -> Table:
        check_is_fitted(self)
        require_plain(X, type(self).__name__)
        source = read_features(X)
        if isinstance(X, np.ndarray) and X.dtype.names:
            if source.names != self._table.names:
                raise ValueError(f"X has the fields {source.names}, not those it had in training.")
        elif source.n_rows or hasattr(X, "shape"):
            self._check_columns(X)
        return encode_like(self._table, source, clip=clip)


@contextmanager
def learning_problem(
    estimator: ScoringSelector | None, X: Features, y: Labels, task: str, learner: str
) -> Iterator[Problem]:
    """The problem of a scorer that is set to the learner's task, with all its cells at hand."""
    require_plain(X, learner)
    scorer = clone(
        scorer_for(estimator, y, learner) if task == "auto" else resolve(estimator, task)
    )
    for name, value in scorer.get_params().items() if task != "auto" else ():
        if _last(name) == "task" and value == "auto":
            scorer.set_params(**{name: task})
        elif _last(name) == "estimator" and value is None:
            scorer.set_params(**{name: resolve(None, task)})
    with posed(scorer, X, y, learner) as problem:
        if task not in ("auto", problem.target.task):
            remedy = f"a scorer for {task}, such as {resolve(None, task)!r}, or None"
            raise options.refuse("estimator", estimator, remedy)
        yield problem.unpacked(learner)


def is_combined(criterion: object) -> bool:
    """Whether information gain has a say beside Relief."""
    return options.choice("criterion", criterion, ("combined", "relief")) == "combined"


def at_least_zero(name: str, value: float) -> float:
    if not options.is_number(value) or value < 0:
        raise options.refuse(name, value, "a number of at least 0")
    return float(value)


def weighted(pairs: Contrast, weights: np.ndarray) -> Contrast:
    """Each query row's pairs count by its weight."""
    return replace(pairs, weights=pairs.weights * (weights / weights.mean())[pairs.first])


def require_pairs(estimator: ScoringSelector | None, problem: Problem) -> None:
    if not problem.rule.is_additive:
        remedy = "one whose score is a sum over pairs of rows: a number for n_neighbors"
        raise options.refuse("estimator", estimator, remedy)


def refuse_options_by_class(estimator: ScoringSelector | None) -> None:
    for name, value in estimator.get_params().items() if estimator is not None else ():
        if _last(name) in ("class_prior", "cost_matrix") and value is not None:
            raise ValueError(
                f"The estimator has a {name}, but a literal parts one class from all the "
                "others together. Leave that option out."
            )


def deal_folds(target: Target, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row. Classes are spread evenly, however small they are."""
    order = rng.permutation(len(target.values))
    if target.classes is not None:
        order = order[np.argsort(target.values[order], kind="stable")]
    folds = np.empty_like(order)
    folds[order] = np.arange(len(order)) % n_folds
    return folds


def _last(name: str) -> str:
    return name.rpartition("__")[2]


def outcomes_of(y: Labels, target: Target) -> np.ndarray:
    """What a learner predicts: indices of classes, or the numbers in the user's own units."""
    if target.classes is not None:
        return target.values
    values = read_target(y).values[:, 0]
    if values.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Turn it into numbers, such as days, first.")
    return values.astype(np.float64)
