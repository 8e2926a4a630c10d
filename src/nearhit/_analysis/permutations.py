"""Scores of the features that are not held, with their rows shuffled against all else.

The shuffle is applied the other way round, to the target and the held features. That is the same
test, and leaves the tested features' diffs where they are.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
from sklearn.base import clone

from nearhit._core.workers import Workers
from nearhit._estimators.scorer import Problem, Scorer, ScoringSelector
from nearhit._scoring.running import run
from nearhit._scoring.shuffled import ShuffledEngine, SplitDistances, can_reuse
from nearhit._utils.memory import require_memory

if TYPE_CHECKING:
    from nearhit._cluster.whole import Whole

_DIFFS_OF_A_SHORT_FIT = 2e9


def permuted_scores(
    scorer: ScoringSelector,
    problem: Problem,
    held: np.ndarray,
    seeds: np.ndarray,
    workers: Workers,
    title: str,
) -> np.ndarray:
    """Permutations × features that are not held. Each seed gives one permutation."""
    require_memory(
        3 * 8 * len(seeds) * int((~held).sum()),  # the p-values take two copies
        f"Testing {len(held):,} features with {len(seeds):,} permutations",
        "Give fewer permutations, or fewer features.",
    )
    if problem.place is not None:
        build = partial(_permuter, clone(scorer), held, len(seeds), None)
        results = cast("Whole", problem.place).map(build, seeds)
    else:
        # Threads take whole permutations, unless one is too long to wait for after Ctrl-C.
        table, threaded, serial = problem.metric.table, workers.quiet(), workers.serial()
        are_short = table.n_rows**2 * (table.n_features + 32) < _DIFFS_OF_A_SHORT_FIT
        outer, inner = (threaded, serial) if are_short else (serial, threaded)
        score = _permuter(scorer, held, len(seeds), (threaded, inner), problem)
        results = outer.map(score, seeds.tolist())

    scores = np.empty((len(seeds), np.count_nonzero(~held)))
    with workers.stage(title, len(seeds)) as advance:
        for number, found in enumerate(results):
            scores[number] = found
            advance(1)
    return scores


def _permuter(
    scorer: ScoringSelector,
    held: np.ndarray,
    n_shuffles: int,
    workers: tuple[Workers, Workers] | None,
    problem: Problem,
) -> Callable[[int], np.ndarray]:
    """A function from a seed to scores. `workers` are those that prepare it, and those in it."""
    table, target = problem.metric.table, problem.target
    preparing, inner = workers or (Workers(), Workers())
    split = None
    if isinstance(scorer, Scorer) and can_reuse(problem.metric, held):
        split = SplitDistances(problem.metric, held, preparing, n_shuffles)

    def score(seed: int) -> np.ndarray:
        shuffle = np.random.default_rng(seed).permutation(table.n_rows)
        if split is None or not isinstance(scorer, Scorer):
            return scorer._score(_shuffled(problem, held, shuffle), inner)[~held]
        moved = replace(target, values=target.values[shuffle])
        rule = scorer._rule(moved)
        engine = ShuffledEngine(split, shuffle, rule.groups, inner)
        return run(engine, rule, scorer._query_rows(moved)).scores

    return score


def _shuffled(problem: Problem, held: np.ndarray, shuffle: np.ndarray) -> Problem:
    """A new metric, so that the diffs of missing values follow the shuffled classes."""
    metric, table = problem.metric, problem.metric.table.shuffled(held, shuffle)
    return Problem(
        replace(metric, table=table, labels=metric.labels[shuffle]),
        replace(problem.target, values=problem.target.values[shuffle]),
    )
