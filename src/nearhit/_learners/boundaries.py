"""The cuts of one numeric column that its pairs of near rows support.

The pairs are found without the column. If it says nothing that the other columns don't, its values
are then exchangeable among the rows, and shuffling them shows how high a cut scores by chance.
"""

import math
from dataclasses import dataclass

import numpy as np

from nearhit._scoring.contrast import Contrast

_SHUFFLES_FOR_A_VERDICT = 30
_FEWEST_ROWS = 5  # in a bin


@dataclass(frozen=True)
class _Interval:
    """The known values between two cuts, and the pairs that lie within it."""

    values: np.ndarray
    contrast: Contrast

    def best_cut(self, values: np.ndarray) -> tuple[float, float]:
        """The most that a cut scores above a random split of its sizes, and the value below it."""
        profile, count = self.contrast.of_cuts(values), len(values)
        below = np.arange(1, count)
        parted = 2 * below * (count - below) / (count * (count - 1))
        allowed = profile.is_cut & (np.minimum(below, count - below) >= _FEWEST_ROWS)
        gains = np.where(allowed, profile.scores - parted * self.contrast.weights.sum(), -np.inf)
        return float(gains.max()), float(profile.values[gains.argmax()])

    def significant_cut(self, alpha: float, rng: np.random.Generator) -> tuple[float, float] | None:
        if len(self.values) < 2 * _FEWEST_ROWS:
            return None
        gain, cut = self.best_cut(self.values)
        if gain <= 1e-9:
            return None
        # A cut that beats 1 / alpha - 1 shuffles is significant. Most lose to one of the first few.
        chance: list[float] = []
        while len(chance) + 1 < 1 / alpha:
            chance.append(self.best_cut(rng.permutation(self.values))[0])
            if chance[-1] >= gain - 1e-9:
                return None
            if len(chance) == _SHUFFLES_FOR_A_VERDICT and gain > _out_of_reach(chance, alpha):
                break
        return gain, cut


def _out_of_reach(chance: list[float], alpha: float) -> float:
    """Twice as far out as Gumbel's law, which maxima follow, puts a chance of `alpha`."""
    return float(np.mean(chance) - 2 * np.std(chance) * math.sqrt(6) / math.pi * math.log(alpha))


def find_cuts(
    values: np.ndarray, contrast: Contrast, alpha: float, most: float, rng: np.random.Generator
) -> list[float]:
    """The highest value of each bin but the last. The cut that gains most is made first."""

    def between(low: float, high: float) -> _Interval:
        chosen = (low < values) & (values <= high)
        return _Interval(values[chosen], contrast.among(chosen))

    edges, proposals = [-np.inf, np.inf], {}
    untried = [(-np.inf, np.inf)]
    while len(edges) - 2 < most:
        for bounds in untried:
            if proposal := between(*bounds).significant_cut(alpha, rng):
                proposals[bounds] = proposal
        if not proposals:
            break
        low, high = max(proposals, key=proposals.__getitem__)
        cut = proposals.pop((low, high))[1]
        edges, untried = sorted([*edges, cut]), [(low, cut), (cut, high)]

    # An early cut was placed without the later ones, and they may have made it needless.
    place = 1
    while len(edges) > 3 and place < len(edges) - 1:
        around = between(edges[place - 1], edges[place + 1])
        if proposal := around.significant_cut(alpha, rng):
            edges[place], place = proposal[1], place + 1
        else:
            del edges[place]
    return edges[1:-1]
