"""Wrappers for wide tables, where many irrelevant features blur who is near whom."""

import itertools
import math
from typing import Any

import numpy as np
from scipy import sparse

from nearhit._core.workers import Workers, split
from nearhit._estimators.docstrings import public
from nearhit._estimators.meta import Wrapper
from nearhit._estimators.scorer import Problem
from nearhit._utils import options


@public
class TuRF(Wrapper):
    """Drop the worst features and score again, until few are left.

    The features that are left keep their last scores. The dropped ones are placed below them, the
    earlier the lower, on a scale that means nothing else.

    Parameters
    ----------
    {estimator}
    {selection}
    step : float or int, default=0.1
        The share or the count of the remaining features that each round drops. Features with
        equal scores stay or go together.

    Attributes
    ----------
    {fitted}
    n_rounds_ : int
        How often the features were scored.
    """

    step: Any

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_features_to_select: float | None = None,
        threshold: float | None = None,
        step: float = 0.1,
    ) -> None:
        self._store(locals())

    def _fit(self, problem: Problem, workers: Workers) -> tuple[np.ndarray, dict[str, Any]]:
        inner, n_features = self._inner(problem), problem.metric.table.n_features
        options.portion("step", self.step, n_features)
        active, dropped = np.arange(n_features), []
        keep = self._count_to_keep(n_features)
        with workers.stage("dropping features", n_features) as advance:
            scores = inner._score(problem, workers.quiet())
            while (leaving := self._leaving(scores, keep)).any():
                dropped.append((active[leaving], scores[leaving]))
                active = active[~leaving]
                scores = inner._score(problem.select(active), workers.quiet())
                advance(int(leaving.sum()))
            advance(len(active))

        final = np.empty(n_features)
        final[active] = scores
        floor = scores.min() if self.threshold is None else min(scores.min(), self.threshold)
        for age, (features, last) in enumerate(reversed(dropped), start=1):
            behind = (last.max() - last) / (2 * np.ptp(last) or 1)
            final[features] = floor - 0.01 * (np.ptp(scores) or 1) * (age + behind)
        return final, {"n_rounds_": len(dropped) + 1}

    def _leaving(self, scores: np.ndarray, keep: int) -> np.ndarray:
        most = len(scores) - keep
        if self.threshold is not None:
            most = min(max(most, int((scores < self.threshold).sum())), len(scores) - 1)
        if most <= 0:
            return np.zeros(len(scores), bool)
        count = min(most, options.portion("step", self.step, len(scores)))
        first_kept = np.partition(scores, count)[count]
        if first_kept == scores.min() and (scores == first_kept).sum() <= most:
            return scores == first_kept
        return scores < first_kept


@public
class VLSRelief(Wrapper):
    """Score random subsets of the features, and give each its best score.

    Two features that only work together are found only if a subset holds both.

    Parameters
    ----------
    {estimator}
    {selection}
    subset_size : int, float or None, default=None
        Features in a subset, as a count or a share. None is a fifth of them, and at least 10.
    n_subsets : int or None, default=None
        None takes as many as put every pair of features into some subset. A count covers every
        feature, and then draws subsets at random.
    random_state : int, generator or None, default=0
        Seeds the subsets.

    Attributes
    ----------
    {fitted}
    n_subsets_ : int
        How many subsets were scored.
    pair_coverage_ : float
        The share of all pairs of features that met in a subset.
    """

    subset_size: Any
    n_subsets: Any
    random_state: Any

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_features_to_select: float | None = None,
        threshold: float | None = None,
        subset_size: float | None = None,
        n_subsets: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def _fit(self, problem: Problem, workers: Workers) -> tuple[np.ndarray, dict[str, Any]]:
        inner, n_features = self._inner(problem), problem.metric.table.n_features
        subsets, best = self._subsets(n_features), np.full(n_features, -np.inf)
        with workers.stage("scoring subsets", len(subsets)) as advance:
            for subset in subsets:
                scores = inner._score(problem.select(subset), workers.quiet())
                best[subset] = np.maximum(best[subset], scores)
                advance(1)
        coverage = 1.0 if self.n_subsets is None else _pair_coverage(subsets, n_features)
        workers.say(f"{len(subsets)} subsets held {coverage:.1%} of all pairs of features")
        return best, {"n_subsets_": len(subsets), "pair_coverage_": coverage}

    def _subsets(self, n_features: int) -> list[np.ndarray]:
        size = max(10, 2 * math.ceil(n_features / 10))
        if self.subset_size is not None:
            size = max(2, options.portion("subset_size", self.subset_size, n_features))
        rng = options.generator(self.random_state)
        shuffled = rng.permutation(n_features)
        if self.n_subsets is not None:
            options.count("n_subsets", self.n_subsets, least=math.ceil(n_features / size))
        if size >= n_features:
            return [np.arange(n_features)]
        if self.n_subsets is None:
            halves = itertools.combinations(split(shuffled, size // 2), 2)
            return [np.sort(np.concatenate(pair)) for pair in halves]
        # The last block wraps around, so that it is as large as the others.
        blocks = list(np.resize(shuffled, (math.ceil(n_features / size), size)))
        blocks += [
            rng.choice(n_features, size, replace=False) for _ in range(self.n_subsets - len(blocks))
        ]
        return [np.sort(block) for block in blocks]


def _pair_coverage(subsets: list[np.ndarray], n_features: int) -> float:
    if n_features < 2:
        return 1.0
    members, size = np.concatenate(subsets), len(subsets[0])
    holds = sparse.csr_array(
        (np.ones(len(members), bool), members, np.arange(0, len(members) + 1, size))
    )
    held_by = holds.T.tocsr()
    met = sum(
        (held_by[rows.start : rows.stop] @ holds).nnz
        for rows in split(range(n_features), 2**22 / n_features)
    )
    return (met - n_features) / (n_features * (n_features - 1))


@public
class IterativeRelief(Wrapper):
    """Score again and again, with the scores so far as the features' weights in the distance.

    Parameters
    ----------
    {estimator}
    {selection}
    max_iter : int, default=10
        The most fits, the first one included.
    learning_rate : float, default=0.1
        How far the weights move towards the newest scores, after the first round.
    tol : float, default=1e-4
        Stop when no score moves by this much.

    Attributes
    ----------
    {fitted}
    n_iter_ : int
        How many fits were made.
    """

    max_iter: Any
    learning_rate: Any
    tol: Any

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_features_to_select: float | None = None,
        threshold: float | None = None,
        max_iter: int = 10,
        learning_rate: float = 0.1,
        tol: float = 1e-4,
    ) -> None:
        self._store(locals())

    def _fit(self, problem: Problem, workers: Workers) -> tuple[np.ndarray, dict[str, Any]]:
        max_iter = options.count("max_iter", self.max_iter)
        if not options.is_number(self.learning_rate) or not 0 < self.learning_rate <= 1:
            raise options.refuse("learning_rate", self.learning_rate, "a number above 0, up to 1")
        if not options.is_number(self.tol) or self.tol < 0:
            raise options.refuse("tol", self.tol, "a number of at least 0")
        inner = self._inner(problem)
        with workers.stage("reweighting", max_iter) as advance:
            scores, n_iter, moved = inner._score(problem, workers.quiet()), 1, np.inf
            weights = np.zeros(len(scores))
            while n_iter < max_iter and moved >= self.tol and scores.max() > 0:
                advance(1)
                goal = np.maximum(scores, 0) / scores.max()
                weights += (1 if n_iter == 1 else self.learning_rate) * (goal - weights)
                reweighted = problem.reweighted(problem.metric.weights * weights)
                before, scores = scores, inner._score(reweighted, workers.quiet())
                n_iter, moved = n_iter + 1, np.abs(scores - before).max()
            advance(max_iter - n_iter + 1)
        return scores, {"n_iter_": n_iter}
