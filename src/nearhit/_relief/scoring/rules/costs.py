"""Costs of misclassification (§6.3) as factors on hits and misses, in CORElearn's forms.

`costs[y, c]` is the cost of predicting c when y is true.
"""

import numpy as np

from nearhit._relief.scoring.rules.nearest import prior_factors
from nearhit._relief.scoring.rules.rule import TargetDiff

COST_RULES = ("expected", "average", "expected_prior", "average_prior", "sample", "diff")


def expected_costs(costs: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """What getting a row of each class wrong is expected to cost."""
    return (prior_factors(prior) * costs).sum(axis=1)


def costly_prior(costs: np.ndarray, prior: np.ndarray) -> np.ndarray:
    weights = prior * expected_costs(costs, prior)
    return weights / weights.sum()


def cost_factors(rule: str, costs: np.ndarray, prior: np.ndarray) -> np.ndarray:
    if rule in ("expected", "average"):
        misses = costs * (prior_factors(prior) if rule == "expected" else 1 / (len(prior) - 1))
        return misses + np.diag(misses.sum(axis=1))
    if rule == "expected_prior":
        return prior_factors(costly_prior(costs, prior))
    if rule == "average_prior":
        return prior_factors(costs.sum(axis=1) / costs.sum())
    return prior_factors(prior)


def class_diff(costs: np.ndarray, labels: np.ndarray) -> TargetDiff:
    diffs = costs / costs.max()
    return lambda first, second: diffs[labels[first], labels[second]]


def kukar_factors(costs: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Only the miss is weighted, by the class's expected cost over the mean one."""
    prior = (counts + 1) / (counts.sum() + len(counts))
    expected = expected_costs(costs, prior)
    return np.column_stack([np.ones(len(counts)), expected / (prior @ expected)])


def sample_by_cost(
    labels: np.ndarray, shares: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Query rows with each class in its share: whole passes, then a random remainder."""
    sizes = np.diff(np.rint(np.cumsum(shares) * count), prepend=0).astype(int)
    drawn = [
        np.resize(rng.permutation(np.flatnonzero(labels == label)), size)
        for label, size in enumerate(sizes)
    ]
    return rng.permutation(np.concatenate(drawn))
