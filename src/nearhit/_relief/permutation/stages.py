"""The staged permutation test: features that stand out are held, and the others tested again."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearhit._relief.permutation.confirmation import ROUNDING
from nearhit._relief.scoring.permutations import permuted_scores
from nearhit._relief.scoring.problem import Problem
from nearhit._runtime.memory import require_memory

_HOLD_ABOVE = 6  # standard deviations over the permuted mean


class Staged(NamedTuple):
    """Each feature's own and family-wise p-value, and the most permutations in a stage."""

    pvalues: np.ndarray
    family: np.ndarray
    n_stages: int
    n_permutations: int


def run_stages(
    problem: Problem,
    scores: np.ndarray,
    count: int,
    rng: np.random.Generator,
    lone_pvalue: float = 1.0,
) -> Staged:
    """A stage takes `count` permutations, and more if a lone feature could reach `lone_pvalue`."""
    require_memory(
        3 * 8 * count * len(scores),  # the p-values take two copies
        f"Testing {len(scores):,} features with {count:,} permutations",
        "Give fewer permutations, or fewer features.",
    )
    held, (pvalues, family) = np.zeros(len(scores), bool), np.ones((2, len(scores)))
    n_stages, most = 0, count
    while not held.all():
        n_stages, tested = n_stages + 1, np.flatnonzero(~held)
        observed, title = scores[tested], f"permuting, stage {n_stages}"
        null = np.array(list(_permuted(problem, held, count, rng, title)))
        exceedances, done = (null >= observed - ROUNDING).sum(axis=0), count
        is_clear = observed - null.mean(axis=0) > _HOLD_ABOVE * null.std(axis=0) + ROUNDING
        # Under Benjamini and Hochberg's rule, each clear feature eases the way for the others.
        n_clear = max(1, int(held.sum() + is_clear.sum()))
        wanted = math.ceil(1 / (lone_pvalue * n_clear) - 1e-9) - 1
        if wanted > count and not exceedances.all():
            for found in _permuted(problem, held, wanted - count, rng, f"{title}, further"):
                exceedances, done = exceedances + (found >= observed - ROUNDING), done + 1
                if exceedances.all():
                    break
        pvalues[tested], most = (exceedances + 1) / (done + 1), max(most, done)
        family[tested] = np.maximum(family_pvalues(observed, null), pvalues[tested])
        if not is_clear.any():
            break
        held[tested[is_clear]] = True
    return Staged(pvalues, family, n_stages, most)


def family_pvalues(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """From the largest standardised score of each permutation."""
    scores = np.vstack([observed, null])
    deviations = scores.std(axis=0)
    scores -= scores.mean(axis=0)
    scores /= np.where(deviations > ROUNDING, deviations, np.inf)
    largest = np.sort(scores.max(axis=1))
    return (len(largest) - np.searchsorted(largest, scores[0] - 1e-9)) / len(largest)


def _permuted(
    problem: Problem, held: np.ndarray, count: int, rng: np.random.Generator, title: str
) -> Iterator[np.ndarray]:
    with problem.workers.stage(title, count) as advance:
        for scores in permuted_scores(problem, held, rng.integers(2**63, size=count)):
            advance(1)
            yield scores
