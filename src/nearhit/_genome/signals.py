"""Which variants that pass are separate signals, by testing each beside the stronger ones."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nearhit._data import planes as bits
from nearhit._data.genotypes import Genotypes
from nearhit._genome.association import alone, either
from nearhit._genome.calls import centred, genotype_terms
from nearhit._genome.clumps import Linkage
from nearhit._genome.polygenic import Trait
from nearhit._stats.mixed_scores import Hypothesis, TraitScores

SURE = -math.log(0.01)  # what a lead must add beside a variant, to rule that one out
_MOST_LEADS_BESIDE = 20


@dataclass
class Signals:
    """`tests` are those of `variant_tests`, and `least` the evidence that a signal needs.

    members     by lead: the other variants that pass, and that it explains
    stand_ins   by lead: those of them beside which it adds nothing sure
    """

    X: Genotypes
    tests: pd.DataFrame
    linkage: Linkage
    least: float
    members: dict[int, list[int]] = field(default_factory=dict)
    stand_ins: dict[int, list[int]] = field(default_factory=dict)

    def choose(self, trait: Trait) -> None:
        passed = self.tests["evidence"][self.tests["evidence"] >= self.least].round(6)
        ranked = passed.sort_index().sort_values(ascending=False, kind="stable").index.to_numpy()
        parts = trait.kinship.parts.of_variant[ranked]
        for part in pd.unique(parts).tolist():
            variants = ranked[parts == part].tolist()
            if len(variants) == 1 and not self._leads_near(variants[0]):
                self.members[variants[0]] = []
            else:
                self._choose_among(variants, trait.without(part))

    def _choose_among(self, variants: list[int], scores: TraitScores) -> None:
        for variant in variants:
            self._place(variant, scores)
        # A variant between two causes may be the strongest, and add nothing once both are in.
        for lead in [each for each in variants if each in self.members][:-1]:
            members = self.members.pop(lead)
            if self._place(lead, scores):
                self.members[lead] = members
            for member in () if lead in self.members else members:
                self._place(member, scores)
        for lead in (each for each in variants if each in self.members):
            members, others = self.members[lead], self._leads_near(lead)
            hypotheses = (self._hypothesis(lead, [member, *others]) for member in members)
            tests = zip(members, scores.test(hypotheses), strict=True)
            self.stand_ins[lead] = [member for member, test in tests if test.evidence < SURE]

    def _place(self, variant: int, scores: TraitScores) -> bool:
        """As a lead, which is returned, or with the lead that is closest."""
        if leads := self._leads_near(variant):
            trend, genotypes = scores.test(alone(self.X, variant, self.terms(leads)))
            if either(trend.evidence, genotypes.evidence) < self.least:
                self.members[leads[0]].append(variant)
                return False
        self.members[variant] = []
        return True

    def _hypothesis(self, lead: int, beside: list[int]) -> Hypothesis:
        """The test by which it passed."""
        return alone(self.X, lead, self.terms(beside))[int(self.tests.loc[lead, "peak"] >= 0)]

    def _leads_near(self, variant: int) -> list[int]:
        """Those that could give it part of its evidence, the likeliest first."""
        leads = np.array([lead for lead in self.members if lead != variant], np.intp)
        lent = self.linkage.closeness(variant, leads) * self.tests["evidence"][leads].to_numpy()
        order = np.argsort(-lent, kind="stable")[: np.count_nonzero(lent > 0.1)]
        return leads[order[:_MOST_LEADS_BESIDE]].tolist()

    def terms(self, variants: list[int], *, by_genotype: bool = False) -> np.ndarray:
        """Their dosages, and the heterozygotes of all or of those that passed by genotype."""
        own = np.array(variants, np.intp)
        bent = own[by_genotype | (self.tests["peak"][own].to_numpy() >= 0)]
        heterozygotes = genotype_terms(bits.calls_of(self.X._planes, bent))[:, len(bent) :]
        return np.hstack([centred(self.X._dosages_of(own).astype(float)), heterozygotes])
