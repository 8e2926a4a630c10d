"""Some of a problem's rows: a node, a fold, or half a window."""

from dataclasses import replace

import numpy as np

from nearhit._core.workers import Workers
from nearhit._data.target import Target
from nearhit._estimators.scorer import Problem, ScoringSelector


def take_rows(problem: Problem, rows: np.ndarray) -> Problem:
    """Some rows as a problem of their own, without the classes that they lack."""
    values, classes = problem.target.values[rows], problem.target.classes
    if classes is not None:
        present, values = np.unique(values, return_inverse=True)
        classes = classes[present]
    target = replace(problem.target, values=values, classes=classes)
    return replace(problem, metric=problem.metric.take(rows), target=target)


def score_part(scorer: ScoringSelector, problem: Problem, workers: Workers) -> np.ndarray:
    """The scores of a problem that may have become too small to have any."""
    if np.ptp(problem.target.values) == 0:
        return np.zeros(problem.metric.table.n_features)
    return scorer._score(problem, workers)


def deal_folds(target: Target, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row. Classes are spread evenly, however small they are."""
    order = rng.permutation(len(target.values))
    if target.classes is not None:
        order = order[np.argsort(target.values[order], kind="stable")]
    folds = np.empty_like(order)
    folds[order] = np.arange(len(order)) % n_folds
    return folds
