"""The cuts of one numeric column that the target supports, alone or among near rows.

The pairs of near rows are found without the column. If it says nothing, its values are then
exchangeable among the rows, and shuffling them shows how high a cut scores by chance.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np

from nearhit._relief.learners.gains import RowSums
from nearhit._relief.scoring.contrast import Contrast

_FEWEST_ROWS = 5  # in a bin
_SHUFFLES = (3, 16, 64)  # in all, at each look
_CELLS_AT_ONCE = 2**16

# From orders of some rows, one on each line, to the gain of a cut after each row but the last.
Gains = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class CutCriterion:
    """`gains` serves the rows of a mask. For one order of all rows, it handles `cells` numbers."""

    gains: Callable[[np.ndarray], Gains]
    cells: int

    @classmethod
    def alone(cls, outcomes: np.ndarray, is_classes: bool) -> "CutCriterion":
        """Information gain."""

        def among(chosen: np.ndarray) -> Gains:
            count = np.count_nonzero(chosen)
            sums = RowSums.of(outcomes[chosen], np.ones(count), is_classes)
            return partial(sums.of_cuts, n_known=np.array([count]))

        return cls(among, len(outcomes) * (int(outcomes.max()) + 1 if is_classes else 2))

    @classmethod
    def in_context(cls, contrast: Contrast) -> "CutCriterion":
        """How far a cut's Relief score lies above that of a random split of its sizes."""
        return cls(lambda chosen: partial(_excess, contrast.among(chosen)), len(contrast.first))


def _excess(pairs: Contrast, orders: np.ndarray) -> np.ndarray:
    count = orders.shape[1]
    places = np.empty_like(orders)
    np.put_along_axis(places, orders, np.arange(orders.size).reshape(orders.shape), axis=1)
    ours, theirs = places.take(pairs.first, axis=1), places.take(pairs.second, axis=1)
    weights = np.broadcast_to(pairs.weights, ours.shape).ravel()
    steps = np.bincount(np.minimum(ours, theirs).ravel(), weights, orders.size)
    steps -= np.bincount(np.maximum(ours, theirs).ravel(), weights, orders.size)
    below = np.arange(1, count)
    parted = 2 * below * (count - below) / (count * (count - 1))
    return steps.reshape(orders.shape).cumsum(axis=1)[:, :-1] - parted * pairs.weights.sum()


@dataclass(frozen=True)
class Cutter:
    """Each test of a cut has the level `alpha`. A cut is named by the highest value below it."""

    values: np.ndarray
    evidence: CutCriterion
    alpha: float
    rng: np.random.Generator
    tested: dict[tuple[float, float], tuple[float, float] | None] = field(default_factory=dict)

    def cuts(self, fixed: Sequence[float], most: float) -> list[float]:
        """The fixed cuts and further ones, of which that which gains most is made first."""
        edges = [-math.inf, *fixed, math.inf]
        while len(edges) - 2 < most:
            if not (proposals := list(filter(None, map(self._test, pairwise(edges))))):
                break
            edges = sorted([*edges, max(proposals)[1]])
        return self.settled(edges[1:-1], fixed)

    def settled(self, cuts: Sequence[float], fixed: Collection[float]) -> list[float]:
        """An early cut was placed without the later ones, and they may have made it needless."""
        edges, place = [-math.inf, *cuts, math.inf], 1
        while place < len(edges) - 1:
            if edges[place] in fixed:
                place += 1
            elif proposal := self._test((edges[place - 1], edges[place + 1])):
                edges[place], place = proposal[1], place + 1
            else:
                del edges[place]
        return edges[1:-1]

    def _test(self, ends: tuple[float, float]) -> tuple[float, float] | None:
        if ends not in self.tested:
            self.tested[ends] = self._significant_cut(*ends)
        return self.tested[ends]

    def _significant_cut(self, low: float, high: float) -> tuple[float, float] | None:
        """The gain and the place of the best cut between two others, if it beats chance."""
        chosen = (low < self.values) & (self.values <= high)
        order = np.argsort(values := self.values[chosen], kind="stable")
        values, count = values[order], len(order)
        allowed = np.flatnonzero(values[:-1] < values[1:])
        allowed = allowed[np.minimum(allowed + 1, count - allowed - 1) >= _FEWEST_ROWS]
        if not len(allowed):
            return None
        gains = self.evidence.gains(chosen)
        observed = gains(order[None])[0, allowed]

        def shuffle(times: int) -> np.ndarray:
            orders = self.rng.permuted(np.tile(order, (times, 1)), axis=1)
            batches = np.array_split(orders, math.ceil(times / max(at_once, 1)))
            return np.concatenate([gains(batch)[:, allowed].max(axis=1) for batch in batches])

        at_once = _CELLS_AT_ONCE * len(chosen) // (count * max(self.evidence.cells, 1))
        gain = float(observed.max())
        if gain > 1e-9 and _beats_chance(gain, shuffle, self.alpha):
            return gain, float(values[allowed[observed.argmax()]])
        return None


def _beats_chance(gain: float, shuffle: Callable[[int], np.ndarray], alpha: float) -> bool:
    """Most cuts lose to one of the first few shuffles, and most others lie far beyond them all."""
    chance, (_, some, most) = np.zeros(0), _SHUFFLES
    for count in _SHUFFLES:
        chance = np.append(chance, shuffle(count - len(chance)))
        if np.count_nonzero(chance >= gain * (1 - 1e-7)) > alpha * most:
            return False
        lead = gain - chance.mean()
        if count == some and not 0.5 * _reach(chance, alpha) < lead <= 1.5 * _reach(chance, alpha):
            break
    return bool(lead > _reach(chance, alpha))


def _reach(chance: np.ndarray, alpha: float) -> float:
    """How far above their mean one more of some maxima lies, with a chance of about `alpha`.

    They follow Gumbel's law, whose scale is estimated. Like Student's t, the tail allows for that.
    """
    scale, freedom = chance.std(ddof=1) * math.sqrt(6) / math.pi, len(chance) / 1.1
    return float(scale * (freedom * (alpha ** (-1 / freedom) - 1) - np.euler_gamma))
