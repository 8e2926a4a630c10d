"""What a rule is, and how one is run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearhit._engine.blocks import Need, Pairs
from nearhit._engine.engine import Engine
from nearhit._engine.metric import Metric
from nearhit._engine.workers import Workers

T = TypeVar("T")

SAME, DIFFERENT = 0, 1  # the slots of pairs that agree in the target, and of those that don't

# Far finer than the scores' accuracy. It makes equal scores equal, whichever route gave them.
DECIMALS = 13


class Sums(NamedTuple):
    """Per slot: the weighted diffs of each feature, and the weights. `n_rows` rows asked."""

    diffs: np.ndarray
    weights: np.ndarray
    n_rows: int

    def plus(self, other: "Sums") -> "Sums":
        return Sums(
            self.diffs + other.diffs, self.weights + other.weights, self.n_rows + other.n_rows
        )


class Rule(ABC):
    """`groups` divides the rows for the search: by class, or not at all."""

    groups: np.ndarray
    n_slots = 2

    @abstractmethod
    def search(
        self, engine: Engine, reduce: Callable[[Any], T], rows: np.ndarray | None
    ) -> Iterator[T]:
        """Reduce each block of whatever `weigh` takes."""

    @abstractmethod
    def weigh(self, block: Any) -> Iterable[Pairs]: ...

    def coefficients(self, sums: Sums) -> np.ndarray:
        """What each slot's diffs count in the score."""
        return np.array([-1, 1]) / sums.n_rows

    def scores(self, sums: Sums) -> np.ndarray:
        return np.einsum("s,sf->f", self.coefficients(sums), sums.diffs)

    def sums(self, engine: Engine, block: Any) -> Sums:
        diffs = np.zeros((self.n_slots, engine.metric.table.n_features))
        weights = np.zeros(self.n_slots)
        for pairs in self.weigh(block):
            diffs += engine.sums(pairs, self.n_slots)
            weights += np.bincount(pairs.slots, pairs.weights, self.n_slots)
        return Sums(diffs, weights, len(block.rows))


class NearestRule(Rule):
    """A rule over the k nearest rows of each group."""

    k: int
    need: Need

    def search(
        self, engine: Engine, reduce: Callable[[Any], T], rows: np.ndarray | None
    ) -> Iterator[T]:
        return engine.map_nearest(reduce, self.k, self.need, rows)


def split_by_target(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, target_diffs: np.ndarray
) -> Iterator[Pairs]:
    """Fig. 3: a pair differs in the target by a share, and agrees by the rest."""
    for slot, shares in ((SAME, 1 - target_diffs), (DIFFERENT, target_diffs)):
        yield Pairs(first, second, np.full(len(first), slot), weights * shares)


def mean_coefficients(sums: Sums) -> np.ndarray:
    """Fig. 3: each slot's mean diff, or 0 if the slot is empty but for rounding."""
    filled = sums.weights > 1e-13 * sums.n_rows
    return np.divide([-1, 1], sums.weights, out=np.zeros(len(filled)), where=filled)


def total_sums(
    metric: Metric, rule: Rule, workers: Workers, rows: np.ndarray | None = None
) -> Sums:
    """Run a rule for some query rows, or for all."""
    engine = Engine(metric, rule.groups, workers, None if rows is None else len(rows))
    total = Sums(np.zeros(1), np.zeros(1), 0)
    for part in rule.search(engine, lambda block: rule.sums(engine, block), rows):
        total = total.plus(part)
    return total


def final_scores(rule: Rule, sums: Sums) -> np.ndarray:
    return np.round(rule.scores(sums), DECIMALS) + 0.0  # adding 0 drops the sign of a zero
