"""Linkage makes many finds of one signal. Each clump gathers them around the strongest."""

from collections.abc import Mapping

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
    """Variants, by position among the columns, are in one clump if both near and correlated.

    `reach` is the distance in bases within which two variants count as linked.
    """

    def __init__(self, X: Genotypes, r2: float, kb: float | None, reach: float = 0) -> None:
        self.X, self._least_r2, self.reach = X, r2, max(reach, _LINKED_BASES)
        self._most_bases = self.reach if kb is None else 1000 * kb
        names = plain_names(X.variants["chromosome"])
        self._chromosomes, self._bases = pd.factorize(names)[0], X.variants["position"].to_numpy()
        self._is_placed = (names != UNPLACED) & (self._bases > 0)
        self._unpacked: dict[int, np.ndarray] = {}

    def r2(self, variant: int, others: np.ndarray) -> np.ndarray:
        own = unit_columns(self.X, np.array([variant]), float)[:, 0]
        blocks = in_blocks(others, max(_CALLS_AT_ONCE // len(own), 1))
        found = np.concatenate(
            [[], *(own @ unit_columns(self.X, block, float) for block in blocks)]
        )
        return (found**2).round(10)  # so that a copy has exactly 1

    def _are_near(self, variant: int, others: np.ndarray, most_bases: float) -> np.ndarray:
        is_close = np.abs(self._bases[others] - self._bases[variant]) <= most_bases
        return is_close & (self._chromosomes[others] == self._chromosomes[variant])

    def around(self, lead: int, others: np.ndarray) -> np.ndarray:
        """Those of the others that belong to the lead's clump."""
        near = others[self._are_near(lead, others, self._most_bases)]
        return near[(self.r2(lead, near) >= self._least_r2) | (near == lead)]

    def is_linked(self, first: int, second: int) -> bool:
        """Whether the two together may tag a third variant, whatever the clumps' own limits."""
        other = np.array([second])
        is_near = self._is_placed[first] and self._are_near(first, other, self.reach)[0]
        return bool(is_near or self.r2(first, other)[0] >= _LINKED_R2)

    def closeness(self, variant: int, others: np.ndarray) -> np.ndarray:
        """The r², but 0 for a slight one with another chromosome.

        The others are leads, which every variant meets again, so their calls stay unpacked.
        """
        if missing := [other for other in others.tolist() if other not in self._unpacked]:
            columns = unit_columns(self.X, np.array(missing)).T.copy()
            self._unpacked |= dict(zip(missing, columns, strict=True))
        own = unit_columns(self.X, np.array([variant]))[:, 0]
        r2 = np.array([own @ self._unpacked[other] for other in others.tolist()], float) ** 2
        return r2 * (self._are_near(variant, others, np.inf) | (r2 >= _LINKED_R2))


def clump_variants(
    linkage: Linkage, results: pd.DataFrame, leaders: Mapping[int, int]
) -> pd.DataFrame:
    """`clump`, `r2` and `members`, for results that are best first and indexed by position.

    The variants in `leaders` are placed already: each leads a clump, or joins another's.
    """
    names, leads = linkage.X.columns.to_numpy(), results["selected"] | (results["p"] <= LEAD_P)
    clumps, r2 = np.full(len(names), -1), np.full(len(names), np.nan)
    ranked = results.index.to_numpy()
    free = ranked[(leads | (results["p"] <= MEMBER_P)) & ~results.index.isin(list(leaders))]
    for lead in ranked[leads | results.index.isin(list(leaders.values()))].tolist():
        if clumps[lead] < 0 and leaders.get(lead, lead) == lead:
            found = linkage.around(lead, free)
            clumps[found] = clumps[lead] = lead
            free = free[clumps[free] < 0]
    for variant in leaders:
        lead = variant
        while clumps[lead] < 0:
            lead = leaders[lead]
        clumps[variant] = clumps[lead]
    members: list[tuple[str, ...]] = [()] * len(names)
    clumped = ranked[clumps[ranked] >= 0]
    for lead, own in pd.Series(clumped).groupby(clumps[clumped]):
        found = own.to_numpy()
        r2[found], members[lead] = linkage.r2(lead, found), tuple(names[found[found != lead]])
    return pd.DataFrame({"clump": np.append(names, "")[clumps], "r2": r2, "members": members})


def clump_pairs(linkage: Linkage, pairs: pd.DataFrame) -> pd.DataFrame:
    """The lead pairs, with `linked` and `members`. A member has a variant in each lead's clump."""
    names = pairs[["first", "second"]].to_numpy()
    ends = linkage.X.columns.get_indexer(names.ravel()).reshape(-1, 2)
    is_linked = np.array([linkage.is_linked(*pair) for pair in ends.tolist()], bool)
    is_free, members = np.ones(len(pairs), bool), {}
    for lead in range(len(pairs)):
        if is_free[lead]:
            others = np.unique(ends[is_free])
            left, right = (np.isin(ends, linkage.around(end, others)) for end in ends[lead])
            is_member = (left & right[:, ::-1]).any(axis=1) & (is_linked == is_linked[lead])
            members[lead] = tuple(map(tuple, names[is_member & is_free][1:]))
            is_free &= ~is_member
    leads = pairs.assign(linked=is_linked).iloc[list(members)].reset_index(drop=True)
    none = pd.Series([()] * len(leads), dtype=object)
    members_of = pd.Series(list(members.values()), dtype=object)
    return leads.assign(members=members_of, stand_ins=none, absent_on=none)
