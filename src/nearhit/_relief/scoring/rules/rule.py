"""What a rule is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from nearhit._data.target import Target
from nearhit._relief.core.backend import Backend, BlockMap
from nearhit._relief.core.blocks import Distances, Need, Neighbors, Pairs
from nearhit._relief.core.metric import Metric, ramp_diff
from nearhit._runtime.workers import Workers

T = TypeVar("T")

SAME, DIFFERENT = 0, 1  # the slots of pairs that agree in the target, and of those that don't

TargetDiff = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class NumberDiff:
    """The diff of a numeric target between pairs of rows."""

    values: np.ndarray
    slope: float
    dead: float

    @classmethod
    def of(cls, target: Target) -> "NumberDiff":
        equal, different = target.ramp
        slope = 1 / (different - equal)
        return cls(target.values, slope, equal * slope)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return ramp_diff(abs(self.values[first] - self.values[second]), self.slope, self.dead)


class DistanceSource(Protocol):
    """A backend, or a cluster of them."""

    @property
    def metric(self) -> Metric: ...

    @property
    def workers(self) -> Workers: ...

    def map_distances(
        self, reduce: Callable[[Distances], T], rows: np.ndarray | None = None
    ) -> Iterator[T]: ...


class Sums(NamedTuple):
    """Per slot: each feature's weighted diffs, and the weights, of `n_rows` query rows."""

    diffs: np.ndarray
    weights: np.ndarray
    n_rows: int

    def plus(self, other: "Sums") -> "Sums":
        return Sums(
            self.diffs + other.diffs, self.weights + other.weights, self.n_rows + other.n_rows
        )


class Rule(ABC):
    """A score is the sum over slots of sign × weighted diffs, over the number of query rows.

    groups        divides the rows for the search: by class, or not at all
    target_diff   if there is one, `weigh` splits pairs by it, and a slot's diffs are divided by
                  its own total weight (Fig. 3)
    is_additive   whether each query row has a term of its own in the score
    """

    groups: np.ndarray
    signs: tuple[int, ...] = (-1, 1)
    target_diff: TargetDiff | None = None
    is_additive = True

    @property
    def n_slots(self) -> int:
        return len(self.signs)

    @abstractmethod
    def weigh(self, block: Any) -> Iterable[Pairs]:
        """The weighted pairs of one block of query rows."""

    def search(self, backend: Backend) -> BlockMap[Any]:
        """The blocks that `weigh` takes: by default, of the distances to all rows."""
        return backend.map_distances

    def calibrate(self, source: DistanceSource, deadline: float) -> None:  # noqa: B027
        """Learn what the rule must know of all rows before it can weigh any."""

    def additive(self) -> "Rule":
        """This rule, or the closest one whose score is a sum over pairs of rows."""
        return self

    def coefficients(self, sums: Sums) -> np.ndarray:
        """What each slot's diffs count in the score."""
        if self.target_diff is None:
            return np.array(self.signs) / sums.n_rows
        return np.array(self.signs) * reciprocal(sums.weights, sums.n_rows)

    def scores(self, sums: Sums) -> np.ndarray:
        return np.einsum("s,sf->f", self.coefficients(sums), sums.diffs)

    def split(self, pairs: Pairs) -> Iterator[Pairs]:
        """Pairs as they are, or each as a hit and as a miss, by its share of the target's diff."""
        if self.target_diff is None:
            yield pairs
            return
        pairs = pairs.one_by_one()
        differs = self.target_diff(pairs.first, pairs.second)
        for slot, shares in ((SAME, 1 - differs), (DIFFERENT, differs)):
            yield pairs._replace(slots=np.full(len(shares), slot), weights=pairs.weights * shares)


class NearestRule(Rule):
    """A rule over the k nearest rows of each group."""

    k: int
    need: Need

    def search(self, backend: Backend) -> BlockMap[Neighbors]:
        return backend.nearest(self.k, self.need)


def reciprocal(weights: np.ndarray, n_rows: int) -> np.ndarray:
    """1 / weight, or 0 for a slot that is empty but for rounding."""
    return np.divide(1, weights, out=np.zeros(weights.shape), where=weights > 1e-13 * n_rows)
