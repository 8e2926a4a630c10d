"""How much each of the k nearest counts, with ties shared."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearhit._relief.core.blocks import TIE, Need, Neighbors, Pairs


class Ties(NamedTuple):
    """The runs of equal distances: each one's first entry, size, list, and place in that list."""

    firsts: np.ndarray
    sizes: np.ndarray
    lists: np.ndarray
    places: np.ndarray


def find_ties(found: Neighbors) -> Ties:
    distances, count = found.distances, len(found.distances)
    begins = np.empty(count + 1, bool)
    np.not_equal(distances[1:], distances[:-1], out=begins[1:-1])
    heads = np.zeros(count + 1, bool)
    heads[found.starts] = True
    edges = np.flatnonzero(begins | heads)
    # Only where two distances differ at all is the tolerance worth computing.
    here, before, is_head = distances[edges[:-1]], distances[edges[:-1] - 1], heads[edges[:-1]]
    apart = is_head | (here - before > TIE * np.maximum(here, 1))
    if not apart.all():
        edges, is_head = edges[np.append(apart, True)], is_head[apart]
    lists = np.flatnonzero(found.sizes)[np.cumsum(is_head) - 1]
    return Ties(edges[:-1], edges[1:] - edges[:-1], lists, edges[:-1] - found.starts[lists])


@dataclass(frozen=True)
class NeighborWeights:
    k: int
    kind: str = "uniform"
    sigma: float = 20.0
    tied_ranks: str = "average"

    @property
    def need(self) -> Need:
        needs: dict[str, Need] = {"uniform": "members", "rank": "order"}
        return needs.get(self.kind, "distances")

    def weights(self, found: Neighbors) -> np.ndarray:
        """Each entry's weight. Those of a list sum to 1 (Eq. 10)."""
        _, sizes, weights = self._runs(found)
        return np.repeat(weights, sizes)

    def pairs(self, found: Neighbors, slots: np.ndarray, totals: np.ndarray) -> Pairs:
        """The weighted pairs, given each list's slot and total weight."""
        lists, sizes, weights = self._runs(found)
        first, weights = found.rows.repeat(found.n_groups)[lists], weights * totals.ravel()[lists]
        return Pairs(first, found.members, slots.ravel()[lists], weights, sizes)

    def _runs(self, found: Neighbors) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Entries of one weight: their list, their number, and that weight."""
        counts = found.counts
        if self.kind == "uniform" and counts is None and not self._ties_at_edge(found):
            k = min(self.k, len(found.members))
            counted, long = np.minimum(found.sizes, k), np.flatnonzero(found.sizes > k)
            # What lies beyond the k-th is a run that weighs nothing.
            lists = np.insert(np.arange(len(counted)), long + 1, long)
            sizes, weights = counted[lists], 1 / np.maximum(counted, 1)[lists]
            beyond = long + np.arange(1, len(long) + 1)
            sizes[beyond], weights[beyond] = found.sizes[long] - k, 0
            return lists, sizes, weights
        firsts, sizes, lists, places = find_ties(found)
        n_rows = sizes
        if counts is not None:
            before = np.append(0, np.cumsum(counts))
            n_rows = before[firsts + sizes] - before[firsts]
            places = before[firsts] - before[found.starts[lists]]
        shares, factors = self._shares(places, n_rows), counts
        if self.kind in ("distance", "squared_distance"):
            closeness = _closeness(found, 1 if self.kind == "distance" else 2)
            factors = closeness if counts is None else closeness * counts
        if factors is not None:
            shares = np.repeat(shares / n_rows, sizes) * factors
            lists, sizes = found.lists, np.ones_like(found.lists)
        return lists, sizes, shares / sizes / np.bincount(lists, shares)[lists]

    def _shares(self, places: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
        """What the rows of each tie weigh together, given its first place."""
        k = min(self.k, int((places + n_rows).max(initial=0)))
        begins, ends = np.minimum(places, k), np.minimum(places + n_rows, k)
        if self.kind != "rank":
            return (ends - begins).astype(np.float64)
        with np.errstate(over="ignore"):
            by_place = np.append(np.exp(-np.square(np.arange(k) / self.sigma)), 0)
        if self.tied_ranks == "min":
            return (ends - begins) * by_place[begins]
        from_place = np.cumsum(by_place[::-1])[
            ::-1
        ]  # the small weights first, to keep their digits
        return from_place[begins] - from_place[ends]

    def _ties_at_edge(self, found: Neighbors) -> bool:
        """Whether any list's k-th row ties with the next."""
        after = found.starts[np.flatnonzero(found.sizes > self.k)] + min(self.k, len(found.members))
        here, before = found.distances[after], found.distances[after - 1]
        return bool((here - before <= TIE * np.maximum(here, 1)).any())


def _closeness(found: Neighbors, power: int) -> np.ndarray:
    """Eq. 36 and 37, relative to the nearest row that is no duplicate. A duplicate counts 2."""
    apart = found.distances > TIE
    nearest = np.full(len(found.sizes), np.inf)
    np.minimum.at(nearest, found.lists[apart], found.distances[apart])
    factors = np.full(len(apart), 2.0)
    factors[apart] = (found.by_entry(nearest)[apart] / found.distances[apart]) ** power
    return factors
