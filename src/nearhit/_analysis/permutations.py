"""Scores of the features that are not held, with their rows shuffled against all else.

The shuffle is applied the other way round, to the target and the held features. That is the same
test, and leaves the tested features' diffs where they are.
"""

from dataclasses import replace

import numpy as np

from nearhit._engine.shuffled import ShuffledEngine, SplitDistances, can_reuse
from nearhit._engine.workers import Workers
from nearhit._estimators.scorer import Problem, Scorer, ScoringSelector
from nearhit._memory import require_memory
from nearhit._rules.running import run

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
    table, target = problem.metric.table, problem.target
    require_memory(
        3 * 8 * len(seeds) * int((~held).sum()),  # the p-values take two copies
        f"Testing {table.n_features:,} features with {len(seeds):,} permutations",
        "Give fewer permutations, or fewer features.",
    )
    split = None
    if isinstance(scorer, Scorer) and can_reuse(problem.metric, held):
        split = SplitDistances(problem.metric, held, workers.quiet(), len(seeds))

    # Threads take whole permutations, unless one is too long to wait for after Ctrl-C.
    are_short = table.n_rows**2 * (table.n_features + 32) < _DIFFS_OF_A_SHORT_FIT
    threaded, serial = workers.quiet(), workers.serial()
    outer, inner = (threaded, serial) if are_short else (serial, threaded)

    def score(seed: int) -> np.ndarray:
        shuffle = np.random.default_rng(seed).permutation(table.n_rows)
        if split is None or not isinstance(scorer, Scorer):
            return scorer._score(_shuffled(problem, held, shuffle), inner)[~held]
        moved = replace(target, values=target.values[shuffle])
        rule = scorer._rule(moved)
        engine = ShuffledEngine(split, shuffle, rule.groups, inner)
        return run(engine, rule, scorer._query_rows(moved)).scores

    scores = np.empty((len(seeds), np.count_nonzero(~held)))
    with workers.stage(title, len(seeds)) as advance:
        for number, found in enumerate(outer.map(score, seeds.tolist())):
            scores[number] = found
            advance(1)
    return scores


def _shuffled(problem: Problem, held: np.ndarray, shuffle: np.ndarray) -> Problem:
    """A new metric, so that the diffs of gaps follow the shuffled classes."""
    metric, table = problem.metric, problem.metric.table.shuffled(held, shuffle)
    return Problem(
        replace(metric, table=table, labels=metric.labels[shuffle]),
        replace(problem.target, values=problem.target.values[shuffle]),
    )
