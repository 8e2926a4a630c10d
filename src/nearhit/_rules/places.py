"""How much each of the k nearest counts, with ties shared."""

from dataclasses import dataclass

import numpy as np

from nearhit._engine.blocks import TIE, Need, Neighbours


def tie_groups(found: Neighbours) -> tuple[np.ndarray, np.ndarray]:
    """The first entry and the size of each run of equal distances."""
    distances = found.distances
    begins = found.places == 0
    begins[1:] |= distances[1:] - distances[:-1] > TIE * np.maximum(distances[1:], 1)
    firsts = np.flatnonzero(begins)
    return firsts, np.diff(firsts, append=len(distances))


@dataclass(frozen=True)
class Places:
    k: int
    kind: str = "uniform"
    sigma: float = 20.0
    tied_ranks: str = "average"

    @property
    def need(self) -> Need:
        needs: dict[str, Need] = {"uniform": "members", "rank": "order"}
        return needs.get(self.kind, "distances")

    def weights(self, found: Neighbours, totals: np.ndarray | None = None) -> np.ndarray:
        """Each entry's weight. Those of a list sum to 1 (Eq. 10), or to its entry in `totals`."""
        firsts, sizes = tie_groups(found)
        places = found.places[firsts]
        shares = np.clip(min(self.k, len(found.members)) - places, 0, sizes).astype(np.float64)
        if self.kind == "rank" and len(firsts):
            with np.errstate(over="ignore"):
                by_place = np.exp(-np.square(np.arange(found.sizes.max()) / self.sigma))
            by_place[self.k :] = 0
            if self.tied_ranks == "min":
                shares *= by_place[places]
            else:
                shares = np.add.reduceat(by_place[found.places], firsts)
        lists = found.lists[firsts]
        if self.kind in ("distance", "squared_distance"):
            closeness = _closeness(found, 1 if self.kind == "distance" else 2)
            shares, lists, sizes = (
                np.repeat(shares / sizes, sizes) * closeness,
                found.lists,
                np.ones_like(found.lists),
            )
        scale = np.bincount(lists, shares, len(found.sizes))[lists] * sizes
        return np.repeat(shares / scale * (1 if totals is None else totals.ravel()[lists]), sizes)


def _closeness(found: Neighbours, power: int) -> np.ndarray:
    """Eq. 36 and 37, relative to the nearest row that is no duplicate. A duplicate counts 2."""
    apart = found.distances > TIE
    nearest = np.full(len(found.sizes), np.inf)
    np.minimum.at(nearest, found.lists[apart], found.distances[apart])
    factors = np.full(len(apart), 2.0)
    factors[apart] = (found.by_entry(nearest)[apart] / found.distances[apart]) ** power
    return factors
