"""What the learners share: their scorer, the parts of a problem, and rows met after fitting."""

import warnings
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nearhit._data.containers import for_scikit_learn, read_features, read_target, require_plain
from nearhit._data.new_rows import encode_like
from nearhit._data.table import Table
from nearhit._data.target import Target, infer_task
from nearhit._estimators import advice
from nearhit._estimators.class_options import class_prior, cost_matrix
from nearhit._estimators.meta import resolve
from nearhit._estimators.scorer import Problem, Scorer, ScoringSelector
from nearhit._estimators.selector import Estimator
from nearhit._utils import options

S = TypeVar("S", bound=ScoringSelector)

DECIMALS = 12  # shares and accuracies that agree this far are tied, in whatever order they summed


class Learner(Estimator):
    """`_table` holds the training columns' kinds, categories and ranges after a `fit`."""

    estimator: Any
    _table: Table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_table")

    def _pose(self, X: Any, y: Any, task: str = "auto") -> tuple[ScoringSelector, Problem]:
        scorer, problem = pose(self.estimator, X, y, task, type(self).__name__)
        if task != "auto" and len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected. It was flattened."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        advice.warn_of_identifiers(problem.metric.table)
        return scorer, problem

    def _remember(self, X: Any, table: Table, target: Target) -> None:
        validate_data(self, for_scikit_learn(X), skip_check_array=True)
        self.n_features_in_, self._table = table.n_features, table
        if target.classes is not None:
            self.classes_ = target.classes
        elif hasattr(self, "classes_"):
            del self.classes_

    def _new_rows(self, X: Any, *, clip: bool = True) -> Table:
        check_is_fitted(self)
        require_plain(X, type(self).__name__)
        source = read_features(X)
        if isinstance(X, np.ndarray) and X.dtype.names:
            if source.names != self._table.names:
                raise ValueError(f"X has the fields {source.names}, not those it had in training.")
        elif source.n_rows or hasattr(X, "shape"):
            validate_data(self, for_scikit_learn(X), reset=False, skip_check_array=True)
        return encode_like(self._table, source, clip=clip)


def pose(
    estimator: Any, X: Any, y: Any, task: str, learner: str
) -> tuple[ScoringSelector, Problem]:
    """A learner's own copy of its scorer, set to its task, and the data as that prepares them."""
    require_plain(X, learner)
    scorer = clone(resolve(estimator, infer_task(y) if task == "auto" else task))
    for name, value in scorer.get_params().items() if task != "auto" else ():
        if _last(name) == "task" and value == "auto":
            scorer.set_params(**{name: task})
        elif _last(name) == "estimator" and value is None:
            scorer.set_params(**{name: resolve(None, task)})
    problem = plain_problem(scorer._prepare(X, y), learner)
    if task not in ("auto", problem.target.task):
        remedy = f"a scorer for {task}, such as {resolve(None, task)!r}, or None"
        raise options.refuse("estimator", estimator, remedy)
    return scorer, problem


def plain_problem(problem: Problem, purpose: str) -> Problem:
    """The problem on a table that has all its cells at hand."""
    return replace(problem, metric=problem.metric.on(problem.metric.table.plain(purpose)))


def pairing_scorer(scorer: Any, target: Target) -> Scorer:
    """A wrapper such as TuRF has no pairs of rows of its own, but the scorer within it does."""
    while not isinstance(scorer, Scorer):
        scorer = resolve(scorer.estimator, target.task)
    if not scorer._rule(target).is_additive:
        remedy = "one whose score is a sum over pairs of rows: a number for n_neighbors"
        raise options.refuse("estimator", scorer, remedy)
    return scorer


def options_by_class(scorer: ScoringSelector) -> dict[str, Any]:
    """The priors and costs that are set, at any depth of wrappers."""
    given = scorer.get_params().items()
    return {n: v for n, v in given if _last(n) in ("class_prior", "cost_matrix") and v is not None}


def for_classes(scorer: S, whole: Target, part: Target) -> S:
    """The scorer for a part of the rows, with priors and costs for the classes that remain."""
    if part.classes is None or whole.classes is None or len(part.classes) == len(whole.classes):
        return scorer
    if not (given := options_by_class(scorer)):
        return scorer
    remaining = set(part.classes.tolist())
    kept = np.flatnonzero([label in remaining for label in whole.classes.tolist()])
    for name, option in given.items():
        if _last(name) == "class_prior":
            prior = class_prior(option, whole)[kept]
            given[name] = prior / prior.sum() if np.count_nonzero(prior) > 1 else None
        else:
            costs = cost_matrix(option, whole)[np.ix_(kept, kept)]
            given[name] = costs if costs.any() else None
    return clone(scorer).set_params(**given)


def _last(name: str) -> str:
    return name.rpartition("__")[2]


def outcomes_of(y: Any, target: Target) -> np.ndarray:
    """What a learner predicts: indices of classes, or the numbers in the user's own units."""
    if target.classes is not None:
        return target.values
    values = read_target(y).values[:, 0]
    if values.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Turn it into numbers, such as days, first.")
    return values.astype(np.float64)
