"""Weighting against selection, by nested cross-validation."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from nearhit._relief.estimators import advice
from nearhit._relief.estimators.scorer import ScoringSelector, method_of, posed
from nearhit._relief.estimators.selector import Selector
from nearhit._relief.learners.backward import BackwardSelection
from nearhit._relief.learners.base import deal_folds, outcomes_of
from nearhit._relief.learners.removal import goodness
from nearhit._runtime.workers import Workers
from nearhit._utils import options
from nearhit._utils.messages import NearhitWarning

_PROCEDURES: dict[str, dict[str, Any]] = {
    "{}": {"weighted": True},
    "{}-W": {"weighted": True, "recompute": True},
    "{}(0,1)": {},
    "{}-W(0,1)": {"recompute": True},
    "leave(0,1)": {"criterion": "leave_one_out"},
}
_QUICK = ("{}", "{}(0,1)")
_FEWEST_ROWS = 20  # for a selector to fit on


class MeanScores(NamedTuple):
    """Means over the test folds. `curve` is the score with 1, 2, 3, ... features."""

    name: str
    score: float
    error: float
    size: float
    curve: np.ndarray | None


def compare_procedures(
    scorer: ScoringSelector,
    X: pd.DataFrame,
    y: pd.Series,
    *,
    name: str,
    n_folds: int,
    quick: bool,
    p: float,
    seed: int,
    verbose: bool,
    selectors: Sequence[Selector],
) -> list[MeanScores]:
    """The procedures, then 1-NN on each selector's features and on all, then a guess."""
    with posed(scorer, X, y, "nearhit compare") as problem:
        advice.check(problem)
    target, n_features = problem.target, X.shape[1]
    truth, folds = outcomes_of(y, target), deal_folds(target, n_folds, options.generator(seed))
    tests = [folds == fold for fold in range(n_folds)]
    if any(np.ptp(truth[~test]) == 0 for test in tests):
        raise ValueError(
            "Nearly all rows have the same target, so a fold is left with nothing to learn. "
            "Give more rows with other values."
        )

    n_classes = 0 if target.classes is None else len(target.classes)
    guesses = [np.bincount(truth[~t]).argmax() if n_classes else truth[~t].mean() for t in tests]
    chance = np.array(
        [goodness(np.array(g), truth[t], n_classes) for g, t in zip(guesses, tests, strict=True)]
    )

    chosen = _QUICK if quick else list(_PROCEDURES)
    outcomes, curves = [], {}
    progress = Workers(verbose=verbose).stage("comparing", (len(chosen) + len(selectors)) * n_folds)
    with warnings.catch_warnings(), progress as advance:
        warnings.simplefilter("ignore", NearhitWarning)  # the advice was given for all rows
        for key in chosen:
            model = BackwardSelection(scorer, p=p, cv=n_folds, random_state=seed)
            model.set_params(n_neighbors=1, scale="range", **_PROCEDURES[key])
            sizes, curves[key] = np.zeros(n_folds, np.intp), np.zeros((n_folds, n_features))
            for fold, test in enumerate(tests):
                sizes[fold] = model.fit(X[~test], y[~test]).n_features_
                curves[key][fold] = model.score_sizes(X[test], y[test])
                advance(1)
            scores = curves[key][np.arange(n_folds), sizes - 1]
            outcomes.append(_outcome(key.format(name), scores, sizes.mean(), curves[key].mean(0)))

        for selector in selectors if min((~test).sum() for test in tests) >= _FEWEST_ROWS else ():
            scores, sizes = chance.copy(), np.zeros(n_folds, np.intp)
            for fold, test in enumerate(tests):
                if len(kept := selector.fit(X[~test], y[~test]).get_support(indices=True)):
                    part, sizes[fold] = X.iloc[:, kept], len(kept)
                    model = _nearest_neighbor(scorer, selector.is_categorical_[kept], p)
                    model.fit(part[~test], y[~test])
                    scores[fold] = model.score_sizes(part[test], y[test])[-1]
                advance(1)
            outcomes.append(_outcome(type(selector).__name__, scores, sizes.mean()))
    return [
        *outcomes,
        _outcome("1-NN", curves["{}(0,1)"][:, -1], n_features),
        _outcome("commonest class" if n_classes else "mean", chance, 0),
    ]


def _nearest_neighbor(
    scorer: ScoringSelector, is_nominal: np.ndarray, p: float
) -> BackwardSelection:
    """At its full size this is 1-NN under the distance that the other procedures use."""
    scorer = clone(method_of(scorer)).set_params(categorical_features=is_nominal)
    return BackwardSelection(scorer, p=p, n_neighbors=1, scale="range")


def _outcome(
    name: str, scores: np.ndarray, size: float, curve: np.ndarray | None = None
) -> MeanScores:
    error = scores.std(ddof=1) / np.sqrt(len(scores))
    return MeanScores(name, float(scores.mean()), float(error), float(size), curve)
