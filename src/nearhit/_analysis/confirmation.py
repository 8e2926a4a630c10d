"""Test a feature by permuting it alone, which stays valid when all the others matter.

Its pairs of near rows are found without it. If it is independent of the target and of the other
features, every order of its rows is then as likely as the one observed, and needs no new search.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from nearhit._core.blocks import Pairs
from nearhit._core.workers import split
from nearhit._scoring.contrast import Contrast
from nearhit._scoring.problem import Problem

ROUNDING = 1e-11
_MOST_SEARCHES = 64  # more features share them
_PAIRS_PER_ROW = 128
_PAIRS_AT_ONCE = 2**17
_BATCH, _MOST_PERMUTATIONS = 111, 999
_ENOUGH_EXCEEDANCES = 20
_TAIL = 0.1  # of the permuted scores
_NORMAL_TAIL = 0.47  # a normal tail's mean excess over its 90th percentile, in deviations


def confirm(
    problem: Problem, features: np.ndarray, negligible: float, rng: np.random.Generator
) -> np.ndarray:
    """A p-value for each of some features, given best first. Below `negligible`, it is rough."""
    # Features that share a search lie far apart in rank, so that partners seldom do.
    places = [
        np.arange(i, len(features), _MOST_SEARCHES) for i in range(len(features))[:_MOST_SEARCHES]
    ]
    tasks = [(features[some], int(rng.integers(2**63))) for some in places]
    pvalues = np.ones(len(features))
    with problem.workers.stage("confirming", len(features)) as advance:
        found = problem.map(partial(_confirmer, negligible), tasks)
        for some, values in zip(places, found, strict=True):
            pvalues[some] = values
            advance(len(some))
    return pvalues


def _confirmer(
    negligible: float, problem: Problem
) -> Callable[[tuple[np.ndarray, int]], list[float]]:
    def test(task: tuple[np.ndarray, int]) -> list[float]:
        features, rng = task[0], np.random.default_rng(task[1])
        _, pairs = problem.without(features).pairs(None, _PAIRS_PER_ROW)
        alone = (problem.select(feature).unpacked() for feature in features[:, None])
        return [_pvalue(_scorer(each, pairs), problem.n_rows, negligible, rng) for each in alone]

    return test


def _scorer(feature: Problem, pairs: Contrast) -> Callable[[np.ndarray], np.ndarray]:
    """A function from orders of the feature's rows to its scores on these pairs."""
    sum_diffs, count = feature.sum_diffs(), len(pairs.first)

    def score(orders: np.ndarray) -> np.ndarray:
        scores = []
        for some in split(orders, _PAIRS_AT_ONCE / max(count, 1)):
            first, second = (
                some.take(rows, axis=1).ravel() for rows in (pairs.first, pairs.second)
            )
            slots, weights = np.arange(len(some)).repeat(count), np.tile(pairs.weights, len(some))
            scores.append(sum_diffs(Pairs(first, second, slots, weights), len(some))[:, 0])
        return np.concatenate(scores)

    return score if count else lambda orders: np.zeros(len(orders))


def _pvalue(
    score: Callable[[np.ndarray], np.ndarray],
    n_rows: int,
    negligible: float,
    rng: np.random.Generator,
) -> float:
    rows = np.arange(n_rows)
    observed, null = score(rows[None])[0], np.zeros(0)
    while True:
        orders = rng.permuted(np.broadcast_to(rows, (_BATCH, n_rows)), axis=1)
        null = np.append(null, score(orders))
        exceedances = int(np.count_nonzero(null >= observed - ROUNDING))
        pvalue = (exceedances + 1) / (len(null) + 1)
        if not exceedances:
            pvalue = min(pvalue, _tail_pvalue(observed, null))
        is_clear = pvalue <= negligible or exceedances >= _ENOUGH_EXCEEDANCES
        if is_clear or len(null) >= _MOST_PERMUTATIONS:
            return pvalue


def _tail_pvalue(observed: float, null: np.ndarray) -> float:
    """Beyond every permuted score, by an exponential tail, as a quadratic form has at worst."""
    edge = np.quantile(null, 1 - _TAIL)
    scale = max(np.maximum(null - edge, 0).mean() / _TAIL, _NORMAL_TAIL * null.std(), ROUNDING)
    return _TAIL * math.exp((edge - observed) / scale)
