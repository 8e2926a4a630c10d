"""Test a feature by permuting it alone, which stays valid when all the others matter.

It is scored on two sets of pairs that are found without it: near rows, which show what it does with
other features, and random rows, which show what it does alone. If it is independent of the target
and of the others, every order of its rows is as likely as the one observed, and needs no new
search.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import pearson3

from nearhit._data.target import Target
from nearhit._relief.scoring.contrast import Contrast
from nearhit._relief.scoring.problem import Problem

ROUNDING = 1e-11
_MOST_SEARCHES = 64  # more features share them
_PAIRS_PER_ROW = 128
_RANDOM_PAIRS, _RANDOM_PARTNERS = 2**14, 16  # the fewest in all, and for a row
_BATCH, _MOST_PERMUTATIONS = 111, 999
_ENOUGH_EXCEEDANCES = 20


class Confirmed(NamedTuple):
    """Each feature's p-values on the pairs of near rows and on those of random rows."""

    near: np.ndarray
    random: np.ndarray


def confirm(
    problem: Problem, features: np.ndarray, negligible: float, rng: np.random.Generator
) -> Confirmed:
    """For some features, given best first. A p-value below `negligible` is rough."""
    # Features that share a search lie far apart in rank, so that partners seldom do.
    n_searches = min(len(features), _MOST_SEARCHES)
    places = [np.arange(first, len(features), n_searches) for first in range(n_searches)]
    tasks = [(features[some], int(rng.integers(2**63))) for some in places]
    pvalues = np.ones((len(features), 2))
    with problem.workers.stage("confirming", len(features)) as advance:
        found = problem.map(lambda built: partial(_test, built, negligible), tasks)
        for some, values in zip(places, found, strict=True):
            pvalues[some] = values
            advance(len(some))
    return Confirmed(*pvalues.T)


def _test(problem: Problem, negligible: float, task: tuple[np.ndarray, int]) -> list[list[float]]:
    features, rng = task[0], np.random.default_rng(task[1])
    near = problem.without(features).pairs(None, _PAIRS_PER_ROW)[1]
    found = []
    for alone in (problem.select(feature).unpacked() for feature in features[:, None]):
        on_near = _pvalue(alone, near, negligible, rng)
        known = alone.take(np.flatnonzero(alone.table.column(0).known))
        pairs = _random_pairs(known.target, rng)
        found.append([on_near, _pvalue(known, pairs, negligible, rng)])
    return found


def _random_pairs(target: Target, rng: np.random.Generator) -> Contrast:
    """All pairs of a few rows. Each weighs by how much more than usual it differs in the target."""
    values, order = target.values, rng.permutation(len(target.values))
    n_partners = min(len(order) // 2, max(_RANDOM_PARTNERS, _RANDOM_PAIRS // len(order)))
    places = np.arange(len(order))[:, None] + np.arange(1, n_partners + 1)
    first, second = order.repeat(n_partners), order.take(places.ravel(), mode="wrap")
    diffs = np.abs(values[first] - values[second])
    diffs = diffs if target.classes is None else diffs > 0
    return Contrast(first, second, (diffs - diffs.mean()) / len(first))


def _pvalue(
    feature: Problem, pairs: Contrast, negligible: float, rng: np.random.Generator
) -> float:
    if not len(pairs.first):
        return 1.0
    rows, null = np.arange(feature.n_rows), np.zeros(0)
    while True:
        orders = rng.permuted(np.broadcast_to(rows, (_BATCH, len(rows))), axis=1)
        observed, *permuted = feature.permuted_scores(pairs, np.vstack([rows, orders]))
        null = np.append(null, permuted)
        exceedances = int(np.count_nonzero(null >= observed - ROUNDING))
        pvalue = (exceedances + 1) / (len(null) + 1)
        if not exceedances:
            pvalue = min(pvalue, _tail_pvalue(observed, null))
        is_clear = pvalue <= negligible or exceedances >= _ENOUGH_EXCEEDANCES
        if is_clear or len(null) >= _MOST_PERMUTATIONS:
            return pvalue


def _tail_pvalue(observed: float, null: np.ndarray) -> float:
    """Beyond every permuted score, by a gamma distribution with somewhat more than their skew."""
    deviation = max(null.std(), ROUNDING)
    skew = max(np.mean(((null - null.mean()) / deviation) ** 3), 0)
    skew = 1.2 * skew + 2.5 * math.sqrt(6 / len(null))  # the root is a skew's standard error
    return float(pearson3.sf((observed - null.mean()) / deviation, skew))
