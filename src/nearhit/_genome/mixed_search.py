"""The search of a genome under the mixed model, from a `Study` to its tables."""

import math
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from nearhit._data.genotypes import Genotypes
from nearhit._genome.association import variant_tests
from nearhit._genome.clumps import Linkage
from nearhit._genome.epistasis import Pair, PairSearch
from nearhit._genome.genomic_control import inflation_of_pairs, inflation_of_variants, needs_control
from nearhit._genome.polygenic import PairScores, Trait
from nearhit._genome.signals import Signals
from nearhit._search.directions import Direction, outputs
from nearhit._search.pairs import LEADING_FEATURES, narrowed
from nearhit._search.study import Study
from nearhit._stats.evidence import as_pvalues
from nearhit._stats.multiplicity import holm

_PAIR_WEIGHT = 0.1  # of the variants' error rate; pairs that interact have a rate of their own
_MOST_MAIN_EFFECTS, _PEOPLE_PER_MAIN_EFFECT = 20, 20
_STILL_THERE = -math.log(0.001)  # on another scale
_DESCRIBED_BELOW, _FEW_VARIANTS = 0.05, 20


class MixedSearch:
    """Variants are known by their positions. Of copies, the first is tested for all."""

    def __init__(
        self,
        X: Genotypes,
        study: Study,
        trait: Trait,
        linkage: Linkage,
        pairs: str | None,
        alpha: float,
        control: str,
    ) -> None:
        self.X, self.study, self.trait, self.linkage, self.alpha = X, study, trait, linkage, alpha
        self.original = _originals(X, study)
        self.is_controlled = needs_control(X, trait, linkage.reach)
        if self.is_controlled:
            trait.inflation = inflation_of_variants(X, trait)
        variants = np.unique(self.original[self.original >= 0])
        strata = study.covariate_bins if pairs else {}
        self.tests = tests = variant_tests(X, variants, trait, strata, study.workers)
        self._n_partners = (len(variants) - 1 + len(strata)) * bool(pairs)
        self._weight = math.log(1 - _PAIR_WEIGHT * bool(self._n_partners))
        least = math.log(len(variants) / alpha)
        if control == "fdr":
            own = tests["evidence"].to_numpy() + self._weight
            least = own[false_discovery_control(as_pvalues(own)) <= alpha].min(initial=least) - 1e-9
        self.signals = Signals(X, tests, linkage, least - self._weight)
        self.signals.choose(trait)
        self.n_paired, self._pairs = 0, None
        if pairs and (places := self._places_to_pair(pairs == "auto")).size > 1:
            least = math.log(math.comb(len(study.columns), 2) / alpha)
            scales = [self._scales[name] for name in trait.distinct_scales]
            for scale in scales if self.is_controlled else ():
                scale.inflation = inflation_of_pairs(X, scale.whole)
            self.n_paired = len(places)
            self._pairs = PairSearch(X, scales, linkage, least, study.workers)
            self._pairs.run(study.columns, places, trait.residuals(self._main_effects))
            leads = np.flatnonzero(np.isin(study.columns.features, self._strongest_leads))
            strong = np.union1d(leads, places[:LEADING_FEATURES])
            self._pairs.run_on_other_scales(study.columns, strong if len(leads) > 1 else leads)

    @cached_property
    def _scales(self) -> dict[str, PairScores]:
        return {
            name: PairScores(self.trait, name, self._main_effects) for name in self.trait.scales
        }

    def _places_to_pair(self, is_narrowed: bool) -> np.ndarray:
        evidence = self.tests["evidence"].reindex(self.original[self.study.columns.features])
        ranked = np.argsort(-evidence.to_numpy().round(6), kind="stable")[: evidence.count()]
        return narrowed(ranked, len(self.X)) if is_narrowed else ranked

    @property
    def _strongest_leads(self) -> list[int]:
        most = min(_MOST_MAIN_EFFECTS, len(self.X) // _PEOPLE_PER_MAIN_EFFECT)
        return self.tests["evidence"][list(self.signals.members)].nlargest(most).index.tolist()

    @cached_property
    def _main_effects(self) -> np.ndarray:
        """Without them, two variants that follow a third would seem to interact."""
        return self.signals.terms(self._strongest_leads, by_genotype=True)

    def results(self) -> tuple[pd.DataFrame, dict[int, Direction]]:
        """As `SelectRelevant.results_`, but for `selected`; and the records behind the words."""
        tests, (paired, shares, names) = self.tests, self._with_partners()
        own = tests["evidence"].to_numpy() + self._weight
        evidence = np.maximum(own, paired)
        pvalues = as_pvalues(evidence)
        # Its own effect explains a variant best, unless that misses most.
        enough = np.minimum(evidence, np.maximum(math.log(len(own) / self.alpha), evidence / 2))
        is_paired = (own < enough) & (pvalues < 1)
        partners = [(name,) if is_so else () for name, is_so in zip(names, is_paired, strict=True)]
        table = pd.DataFrame(
            {
                "p": pvalues,
                "fwer_p": holm(pvalues, len(pvalues)),
                "q": false_discovery_control(pvalues),
                "search": np.where(is_paired, "pair", "alone").astype(object),
                "partners": partners,
                "effect": np.where(is_paired, shares, tests["share"]),
                "direction": "",
                "sign": np.sign(tests["beta"].fillna(0)).astype(np.int64) * self.trait.has_beta,
                "trend_p": np.where(tests["se"].notna(), as_pvalues(tests["trend"]), np.nan),
                "score": evidence / math.log(10),
                "tested": True,
            },
            tests.index,
        )
        level, leading = max(self.alpha, _DESCRIBED_BELOW), np.sort(evidence)[-_FEW_VARIANTS:][0]
        is_described = (table["q"] <= level) | ((pvalues <= level) & (evidence >= leading))
        table.loc[-1] = [1, 1, 1, "", (), 0, "", 0, np.nan, min(table["score"].min(), 0) - 1, False]
        table = table.loc[self.original].reset_index(drop=True).assign(confounded=False)
        table.insert(0, "name", self.X.columns.to_numpy())
        described = np.flatnonzero(np.isin(self.original, tests.index[is_described])).tolist()
        directions = {at: self._direction(at, table["partners"][at]) for at in described}
        table.loc[described, "direction"] = [*map(str, directions.values())]
        order = np.argsort(-table["score"].to_numpy().round(9), kind="stable")
        return table.iloc[order], directions

    def _with_partners(self) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Each variant's best interaction, after paying for all: evidence, share and partner."""
        tests = self.tests
        evidence, shares = (
            tests[key].to_numpy(copy=True) for key in ("by_stratum", "stratum_share")
        )
        partners = [self.study.name(place) if place >= 0 else "" for place in tests["stratum"]]
        for pair, test in self._pairs.tests.items() if self._pairs else ():
            for at, other in zip(tests.index.get_indexer(pair), reversed(pair), strict=True):
                if at >= 0 and test[0] > evidence[at]:
                    (evidence[at], shares[at]), partners[at] = test, self.X.columns[other]
        cost = math.log(self._n_partners / _PAIR_WEIGHT) if self._n_partners else np.inf
        return evidence - cost, shares, partners

    @cached_property
    def _more(self) -> list[str]:
        """By model. Many classes have the rarest pooled, as the first."""
        names = outputs(self.study.response)[0]
        return ["more of the rarest classes"] * (len(self.trait.models) - len(names)) + names

    def _direction(self, variant: int, partners: tuple[str, ...]) -> Direction:
        if partners:
            return Direction("", "depends", None, partners)
        output, peak, beta = (
            self.tests.at[self.original[variant], key] for key in ("output", "peak", "beta")
        )
        if peak >= 0:
            return Direction(self._more[int(output)], "at value", int(peak))
        return Direction(self._more[int(output)], "at high values" if beta > 0 else "at low values")

    def effects(self) -> np.ndarray:
        """Variants × (beta, se)."""
        found = self.tests[["beta", "se"]].reindex(self.original).to_numpy(copy=True)
        found[~self.trait.is_estimate(found[:, 0])] = np.nan
        return found

    def _pair_table(self, pairs: list[Pair]) -> pd.DataFrame:
        tests = self._pairs.tests if self._pairs else {}
        ranked = sorted(tests, key=lambda pair: -round(tests[pair][0], 6))
        evidence, shares = np.array([tests[pair] for pair in ranked]).reshape(-1, 2).T
        first, second = (
            pd.Series([self.X.columns[p[k]] for p in ranked], dtype=str) for k in (0, 1)
        )
        fwer = holm(pvalues := as_pvalues(evidence), math.comb(len(self.study.columns), 2))
        table = {"first": first, "second": second, "p": pvalues, "fwer_p": fwer, "effect": shares}
        return pd.DataFrame(table).iloc[[*map(ranked.index, pairs)]].reset_index(drop=True)

    def _strongest_first(self, pairs: list[Pair]) -> list[Pair]:
        tests = self._pairs.tests if self._pairs else {}
        return sorted(pairs, key=lambda pair: -round(tests[pair][0], 6))

    @property
    def _members(self) -> dict[Pair, list[Pair]]:
        return self._pairs.members if self._pairs else {}

    def interactions(self) -> pd.DataFrame:
        """As `SelectRelevant.pairs_`."""
        every = [pair for lead, members in self._members.items() for pair in (lead, *members)]
        return self._pair_table(self._strongest_first(every))

    def lead_pairs(self) -> pd.DataFrame:
        def named(pairs: list[Pair]) -> tuple[tuple[str, ...], ...]:
            return tuple(tuple(self.X.columns[list(pair)]) for pair in pairs)

        leads, search = self._strongest_first(list(self._members)), self._pairs
        least = search.least if search else 0
        scales: list[list[str]] = [[] for _ in leads]
        for scale in self.trait.scales if leads else ():
            tests = (
                search.test_on(self._scales[scale], [(lead, []) for lead in leads])
                if search
                else []
            )
            for found, (evidence, _) in zip(scales, tests, strict=True):
                found += [scale] * (evidence < min(_STILL_THERE, least / 2))
        stand_ins = [named(search.stand_ins(lead)) for lead in leads] if search else []
        return self._pair_table(leads).assign(
            linked=np.array([self.linkage.is_linked(*lead) for lead in leads], bool),
            members=pd.Series([named(self._members[lead]) for lead in leads], dtype=object),
            stand_ins=pd.Series(stand_ins, dtype=object),
            absent_on=pd.Series(map(tuple, scales), dtype=object),
        )

    def leaders(self) -> dict[int, int]:
        """For each variant that conditioning has placed, the one whose clump it joins."""
        found: dict[int, int] = {}
        for lead, members in self._members.items():
            ends = np.array(lead)
            for variant in {end for pair in members for end in pair} - {
                *np.ravel([*self._members])
            }:
                if (closeness := self.linkage.closeness(variant, ends)).any():
                    found[variant] = lead[closeness.argmax()]
        for variant, others in self.signals.members.items():
            found |= dict.fromkeys([variant, *others], variant)
        copies = np.flatnonzero(np.isin(self.original, list(found))).tolist()
        return {copy: found[self.original[copy]] for copy in copies}

    def stand_ins(self) -> pd.Series:
        """By variant: for a lead, its copies and the others that may be the cause in its place."""
        found: list[tuple[str, ...]] = [()] * self.X.shape[1]
        for lead in self.signals.members:
            is_one = np.isin(self.original, [lead, *self.signals.stand_ins.get(lead, ())])
            is_one[lead] = False
            found[lead] = tuple(self.X.columns[is_one])
        return pd.Series(found, dtype=object)


def _originals(X: Genotypes, study: Study) -> np.ndarray:
    """For each variant the one that is tested for it, or -1 if its known values don't vary."""
    columns, storage = study.columns, study.table.storage
    found = np.where(storage.varies, np.append(columns.features, -1)[columns.place], -1)
    if X._dosages is not None:
        held = np.flatnonzero(X._dosages.places >= 0)
        is_apart = np.isin(found, held)  # equal calls may hide different dosages
        found[is_apart] = np.flatnonzero(is_apart)
        found[held] = np.where(X._dosages.vary()[X._dosages.places[held]], held, found[held])
    if (found < 0).all():
        raise ValueError("No variant varies among these people. Give other variants.")
    return found
