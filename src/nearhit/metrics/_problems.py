"""How hard a problem is, and how well scores separate what matters."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearhit._data.schema import find_features
from nearhit._relief.core.blocks import Distances
from nearhit._relief.estimators import advice
from nearhit._relief.estimators.meta import scorer_for
from nearhit._relief.estimators.scorer import ScoringSelector, pose_here, posed
from nearhit._relief.estimators.surf import SURF
from nearhit._relief.scoring.rules.neighbor_weights import NeighborWeights
from nearhit._relief.scoring.rules.rule import NumberDiff
from nearhit._runtime.workers import Workers
from nearhit._utils import options
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.types import Categorical, Features, Labels, Ramp
from nearhit.metrics._myopic import myopic_relieff, neg_split_mse


def concept_variation(
    X: Features,
    y: Labels,
    n_neighbors: int = 1,
    *,
    categorical_features: Categorical = "auto",
    ramp: Ramp = False,
    task: str = "auto",
) -> float:
    """How often the target changes when a feature does, among near rows (Eq. 40).

    For each row and feature, this takes the nearest rows with another value of that feature, and
    averages their diff in the target; ties share. Near 0 is an easy concept, 0.5 is as rough as a
    random Boolean one, and 1 is parity. A feature that is constant, or missing in the row, is left
    out of the mean.

    Parameters
    ----------
    X, y
        The table and its target, as for `fit`.
    n_neighbors : int, default=1
        How many such rows to average over.
    categorical_features, ramp, task
        As for `SURF`. The paper uses `ramp=True`. The columns are taken as they are.
    """
    k = options.count("n_neighbors", n_neighbors)
    scorer = SURF(categorical_features=categorical_features, scale="range", ramp=ramp, task=task)
    refuse_dask(X, "concept_variation")
    problem = pose_here(scorer, X, y, Workers())
    table, target = problem.table, problem.target

    def changes(block: Distances) -> tuple[float, int]:
        total, count = 0.0, 0
        for feature in range(table.n_features):
            cells, known = table.column(feature)
            differs = (cells[block.rows, None] != cells) & known & known[block.rows, None]
            has_other = differs.any(axis=1)
            if not has_other.any():
                continue
            others = block._replace(values=np.where(differs, block.values, np.inf))
            found = others.of_rows(has_other).nearest(k)
            found = found.within(np.full(len(found.rows), np.finfo(float).max))
            first, second = found.queries, found.members
            if target.classes is None:
                diffs = NumberDiff.of(target)(first, second)
            else:
                diffs = target.values[first] != target.values[second]
            total, count = (
                total + NeighborWeights(k).weights(found) @ diffs,
                count + len(found.rows),
            )
        return total, count

    total, count = np.sum(list(problem.distances(changes)), axis=0)
    return float(total / max(count, 1))


def boolean_concept_variation(X: Features, y: Labels) -> float:
    """The share of pairs of rows, one feature apart, whose classes differ (Eq. 39).

    On the whole truth table of a Boolean concept this is Rendell and Seshu's measure. On a sample
    it is taken over the pairs that are present.

    Parameters
    ----------
    X, y
        A table of two-valued features without missing values, and its classes.
    """
    refuse_dask(X, "boolean_concept_variation")
    scorer = SURF(categorical_features="all", scale="range", task="classification")
    problem = pose_here(scorer, X, y, Workers())
    table, labels = problem.table, problem.target.values
    for feature in range(table.n_features):
        if table.missing[feature] or len(np.unique(table.column(feature)[0])) > 2:
            raise ValueError(
                f"There are missing values or over two values in {table.label(feature)}. "
                "Use concept_variation for such tables."
            )

    def changes(block: Distances) -> tuple[int, int]:
        ours, theirs = np.nonzero(block.values == 1)
        return int((labels[block.rows[ours]] != labels[theirs]).sum()), len(ours)

    total, count = np.sum(list(problem.distances(changes)), axis=0)
    if count == 0:
        raise ValueError("No two rows are one feature apart. Use concept_variation for samples.")
    return float(total / count)


def separability(scores: ArrayLike, important: ArrayLike) -> float:
    """The worst important feature's score minus the best other one's (Eq. 41).

    Above 0, every important feature ranks above every other.

    Parameters
    ----------
    scores : array-like of shape (n_features,)
    important : indices, or a Boolean mask
    """
    inside, outside = _divide(scores, important)
    return float(inside.min() - outside.max())


def usability(scores: ArrayLike, important: ArrayLike) -> float:
    """The best important feature's score minus the best other one's (Eq. 42).

    Above 0, the first-ranked feature is an important one.

    Parameters
    ----------
    scores : array-like of shape (n_features,)
    important : indices, or a Boolean mask
    """
    inside, outside = _divide(scores, important)
    return float(inside.max() - outside.max())


def _divide(scores: ArrayLike, important: Any) -> tuple[np.ndarray, np.ndarray]:
    values, mask = np.asarray(scores, np.float64), np.asarray(important)
    if mask.dtype != bool:
        features = find_features(list(important), None, len(values), "important")
        mask = np.isin(np.arange(len(values)), features)
    if mask.shape != values.shape or mask.all() or not mask.any():
        raise options.refuse(
            "important", important, f"some, but not all, of {len(values)} features"
        )
    return values[mask], values[~mask]


def chebyshev_threshold(n_iterations: int, alpha: float = 0.05) -> float:
    """The bound 1 / √(alpha × n_iterations) on an irrelevant feature's score (§5.1).

    Pass it as `threshold`. It is very loose: it misses clear signals on balanced data, and still
    accepts noise under strong imbalance. Prefer `SelectSignificant`.

    Parameters
    ----------
    n_iterations : int
        How many query rows there were; by default, all of them.
    alpha : float, default=0.05
        The chance of accepting an irrelevant feature.
    """
    return 1 / math.sqrt(
        options.share("alpha", alpha) * options.count("n_iterations", n_iterations)
    )


def meta_features(
    X: Features, y: Labels, *, estimator: ScoringSelector | None = None
) -> dict[str, float]:
    """Numbers that describe a data set, for choosing a learner (§6.4).

    Parameters
    ----------
    X, y
        The table and its target, as for `fit`.
    estimator : scorer or None, default=None
        None is ReliefF for classes and RReliefF for numbers.

    Returns
    -------
    dict
        `n_rows`, `n_features`, `n_nominal`, `n_classes` (0 for regression), `missing_share`,
        `concept_variation`, `best_score`, `score_range`, and `myopic_correlation`. The last is the
        linear correlation with `myopic_relieff` or `neg_split_mse`: low where features interact,
        and NaN if either gives all features one score.
    """
    with posed(scorer_for(estimator, y, "meta_features"), X, y, "meta_features") as problem:
        advice.check(problem)
        table, classes, scores = problem.table, problem.target.classes, problem.scores()
    kinds = table.is_nominal
    myopic = (neg_split_mse if classes is None else myopic_relieff)(
        X, y, categorical_features=kinds
    )
    both_vary = np.ptp(scores) > 0 and np.ptp(myopic) > 0
    ramp, task = problem.adjustments.ramp, problem.target.task
    return {
        "n_rows": table.n_rows,
        "n_features": table.n_features,
        "n_nominal": len(table.nominal),
        "n_classes": 0 if classes is None else len(classes),
        "missing_share": float(table.missing.mean() / table.n_rows),
        "concept_variation": concept_variation(
            X, y, categorical_features=kinds, ramp=ramp, task=task
        ),
        "best_score": float(scores.max()),
        "score_range": float(np.ptp(scores)),
        "myopic_correlation": float(np.corrcoef(scores, myopic)[0, 1]) if both_vary else math.nan,
    }
