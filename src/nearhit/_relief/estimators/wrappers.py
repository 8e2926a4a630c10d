"""Wrappers for wide tables, where many irrelevant features blur who is near whom."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.meta import Wrapper
from nearhit._relief.estimators.scorer import Fitted
from nearhit._relief.scoring.problem import Problem
from nearhit._runtime.workers import split
from nearhit._utils import options
from nearhit._utils.types import RandomState


@documented
@dataclass(eq=False, repr=False, kw_only=True)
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
    {verbose}

    Attributes
    ----------
    {fitted}
    {adjusted}
    n_rounds_ : int
        How often the features were scored.

    See Also
    --------
    IterativeRelief : Weighs features down in place of dropping them.

    References
    ----------
    {benchmark_paper}

    Examples
    --------
    {xor}
    >>> nearhit.TuRF(n_features_to_select=2).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    n_features_to_select: float | None = None
    threshold: float | None = None
    step: float = 0.1

    def _fit(self, problem: Problem) -> Fitted:
        inner, n_features = problem.quiet(), problem.n_features
        options.portion("step", self.step, n_features)
        active, dropped = np.arange(n_features), []
        keep = self._count_to_keep(n_features)
        with problem.workers.stage("dropping features", n_features) as advance:
            scores = inner.scores()
            while (leaving := self._leaving(scores, keep)).any():
                dropped.append((active[leaving], scores[leaving]))
                active = active[~leaving]
                scores = inner.select(active).scores()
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


@documented
@dataclass(eq=False, repr=False, kw_only=True)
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
    {verbose}

    Attributes
    ----------
    {fitted}
    {adjusted}
    n_subsets_ : int
        How many subsets were scored.
    pair_coverage_ : float
        The share of all pairs of features that met in a subset.

    See Also
    --------
    TuRF : Narrows the features down step by step.

    Examples
    --------
    {xor}
    >>> nearhit.VLSRelief(n_features_to_select=2, subset_size=4).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    n_features_to_select: float | None = None
    threshold: float | None = None
    subset_size: float | None = None
    n_subsets: int | None = None
    random_state: RandomState = 0

    def _fit(self, problem: Problem) -> Fitted:
        inner, n_features = problem.quiet(), problem.n_features
        subsets, best = self._subsets(n_features), np.full(n_features, -np.inf)
        with problem.workers.stage("scoring subsets", len(subsets)) as advance:
            for subset in subsets:
                scores = inner.select(subset).scores()
                best[subset] = np.maximum(best[subset], scores)
                advance(1)
        coverage = 1.0 if self.n_subsets is None else _pair_coverage(subsets, n_features)
        problem.workers.say(f"{len(subsets)} subsets held {coverage:.1%} of all pairs of features")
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


@documented
@dataclass(eq=False, repr=False, kw_only=True)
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
    {verbose}

    Attributes
    ----------
    {fitted}
    {adjusted}
    n_iter_ : int
        How many fits were made.

    See Also
    --------
    TuRF : Drops features in place of weighing them down.

    Examples
    --------
    {xor}
    >>> nearhit.IterativeRelief(n_features_to_select=2).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    n_features_to_select: float | None = None
    threshold: float | None = None
    max_iter: int = 10
    learning_rate: float = 0.1
    tol: float = 1e-4

    def _fit(self, problem: Problem) -> Fitted:
        max_iter = options.count("max_iter", self.max_iter)
        if not options.is_number(self.learning_rate) or not 0 < self.learning_rate <= 1:
            raise options.refuse("learning_rate", self.learning_rate, "a number above 0, up to 1")
        if not options.is_number(self.tol) or self.tol < 0:
            raise options.refuse("tol", self.tol, "a number of at least 0")
        inner = problem.quiet()
        with problem.workers.stage("reweighting", max_iter) as advance:
            scores, n_iter, moved = inner.scores(), 1, np.inf
            weights = np.zeros(len(scores))
            while n_iter < max_iter and moved >= self.tol and scores.max() > 0:
                advance(1)
                goal = np.maximum(scores, 0) / scores.max()
                weights += (1 if n_iter == 1 else self.learning_rate) * (goal - weights)
                before, scores = scores, inner.reweighted(inner.weights * weights).scores()
                n_iter, moved = n_iter + 1, np.abs(scores - before).max()
            advance(max_iter - n_iter + 1)
        return scores, {"n_iter_": n_iter}
