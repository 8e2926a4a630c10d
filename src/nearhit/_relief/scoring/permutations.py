"""Scores of the features that are not held, with their rows shuffled against all else.

The shuffle is applied the other way round, to the target and the held features. That is the same
test, and leaves the tested features' diffs where they are.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from nearhit._relief.scoring.problem import Problem
from nearhit._relief.scoring.running import run
from nearhit._relief.scoring.shuffled import ShuffledBackend, SplitDistances, can_reuse


def permuted_scores(problem: Problem, held: np.ndarray, seeds: np.ndarray) -> Iterator[np.ndarray]:
    """Each seed gives one permutation."""
    return problem.map(partial(_permuter, held, len(seeds)), seeds.tolist())


def _permuter(held: np.ndarray, n_shuffles: int, problem: Problem) -> Callable[[int], np.ndarray]:
    split = None
    if not problem.wrappers and can_reuse(problem.metric, held):
        split = SplitDistances(problem.metric, held, problem.workers, n_shuffles)

    def score(seed: int) -> np.ndarray:
        order = np.random.default_rng(seed).permutation(problem.n_rows)
        if split is None:
            return problem.shuffled(held, order).scores()[~held]
        moved = problem.with_target(replace(problem.target, values=problem.target.values[order]))
        rule = moved.rule
        backend = ShuffledBackend(split, order, rule.groups, problem.workers)
        return run(backend, rule, moved.query_rows).scores

    return score
