"""Linkage makes many finds of one signal. Each clump gathers them around the strongest."""

import numpy as np
import pandas as pd

from nearhit._data.chromosomes import UNPLACED, plain_names
from nearhit._data.genotypes import Genotypes
from nearhit._genome.calls import unit_columns
from nearhit._runtime.workers import in_blocks

LEAD_P, MEMBER_P = 1e-4, 0.01  # the defaults of PLINK's --clump
_LINKED_BASES, _LINKED_R2 = 1_000_000, 0.1
_CALLS_AT_ONCE = 2**20


class Linkage:
    """Variants, by position among the columns, are in one clump if both near and correlated."""

    def __init__(self, X: Genotypes, r2: float, kb: float) -> None:
        self.X, self._least_r2, self._most_bases = X, r2, 1000 * kb
        names = plain_names(X.variants["chromosome"])
        self._chromosomes, self._bases = pd.factorize(names)[0], X.variants["position"].to_numpy()
        self._is_placed = (names != UNPLACED) & (self._bases > 0)

    def _r2(self, variant: int, others: np.ndarray) -> np.ndarray:
        own = unit_columns(self.X, np.array([variant]), float)[:, 0]
        blocks = in_blocks(others, max(_CALLS_AT_ONCE // len(own), 1))
        found = np.concatenate(
            [[], *(own @ unit_columns(self.X, block, float) for block in blocks)]
        )
        return (found**2).round(10)  # so that a copy has exactly 1

    def _are_near(self, variant: int, others: np.ndarray, most_bases: float) -> np.ndarray:
        is_close = np.abs(self._bases[others] - self._bases[variant]) <= most_bases
        return is_close & (self._chromosomes[others] == self._chromosomes[variant])

    def around(self, lead: int, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the others that belong to the lead's clump, and their r² with it."""
        near = others[self._are_near(lead, others, self._most_bases)]
        r2 = self._r2(lead, near)
        is_member = (r2 >= self._least_r2) | (near == lead)
        return near[is_member], r2[is_member]

    def is_linked(self, first: int, second: int) -> bool:
        """Whether the two together may tag a third variant, whatever the clumps' own limits."""
        other = np.array([second])
        is_near = self._is_placed[first] and self._are_near(first, other, _LINKED_BASES)[0]
        return bool(is_near or self._r2(first, other)[0] >= _LINKED_R2)


def clump_variants(linkage: Linkage, results: pd.DataFrame) -> pd.DataFrame:
    """`clump`, `r2` and `members`, for results that are best first and indexed by position."""
    names, leads = linkage.X.columns.to_numpy(), results["selected"] | (results["p"] <= LEAD_P)
    clumps, r2 = np.full(len(names), "", object), np.full(len(names), np.nan)
    members: list[tuple[str, ...]] = [()] * len(names)
    free = results.index[leads | (results["p"] <= MEMBER_P)].to_numpy()
    for lead in results.index[leads].tolist():
        if not clumps[lead]:
            found, r2_found = linkage.around(lead, free)
            clumps[found], r2[found] = names[lead], r2_found
            members[lead] = tuple(names[found[found != lead]])
            free = free[~np.isin(free, found)]
    return pd.DataFrame({"clump": clumps, "r2": r2, "members": members})


def clump_pairs(linkage: Linkage, pairs: pd.DataFrame) -> pd.DataFrame:
    """The lead pairs, with `linked` and `members`. A member has a variant in each lead's clump."""
    names = pairs[["first", "second"]].to_numpy()
    ends = linkage.X.columns.get_indexer(names.ravel()).reshape(-1, 2)
    is_linked = np.array([linkage.is_linked(*pair) for pair in ends.tolist()], bool)
    is_free, members = np.ones(len(pairs), bool), {}
    for lead in range(len(pairs)):
        if is_free[lead]:
            others = np.unique(ends[is_free])
            left, right = (np.isin(ends, linkage.around(end, others)[0]) for end in ends[lead])
            is_member = (left & right[:, ::-1]).any(axis=1) & (is_linked == is_linked[lead])
            members[lead] = tuple(map(tuple, names[is_member & is_free][1:]))
            is_free &= ~is_member
    leads = pairs.assign(linked=is_linked).iloc[list(members)].reset_index(drop=True)
    return leads.assign(members=pd.Series(list(members.values()), dtype=object))
