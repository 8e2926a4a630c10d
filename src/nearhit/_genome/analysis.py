"""A genome's analysis, with or without the mixed model. Its traits share what they can."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._data.genotypes import Genotypes
from nearhit._genome import cautions
from nearhit._genome.clumps import Linkage, clump_pairs, clump_variants
from nearhit._genome.cohort import Cohort
from nearhit._genome.effects import additive_effects
from nearhit._genome.kinship import Kinship, bytes_of_mixed_model
from nearhit._genome.mixed_search import MixedSearch
from nearhit._genome.polygenic import Trait
from nearhit._genome.reach import reach_of_linkage
from nearhit._genome.relatives import Relatives, no_relatives, search_relatives
from nearhit._genome.results import by_alleles, variant_table, with_tables
from nearhit._runtime.memory import require_memory
from nearhit._runtime.workers import Workers
from nearhit._search.cautions import warn_of_leaks
from nearhit._search.directions import Direction
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import Study
from nearhit._stats.outcome import Outcome
from nearhit._utils.messages import Option

_CLUMP_R2, _CLUMP_KB = 0.1, 1000
_BYTES_OF_A_ROW = 1500  # of the results, in all their tables


class GenomeTables(NamedTuple):
    variants: pd.DataFrame
    pairs: pd.DataFrame
    outcome: Outcome
    notes: list[str]
    heritability: float = np.nan


@dataclass
class GenomeAnalysis:
    """The options are those of `find_variants`."""

    X: Genotypes
    is_mixed: bool
    pcs: int
    of_relatives: str
    clump_r2: float | None
    clump_kb: float | None
    workers: Workers

    @cached_property
    def relatives(self) -> Relatives:
        is_sought = self.of_relatives != "ignore"
        return search_relatives(self.X, self.workers) if is_sought else no_relatives()

    @cached_property
    def _kinship(self) -> Kinship:
        return Kinship(self.X, self.workers)

    @cached_property
    def _reach(self) -> float:
        return reach_of_linkage(self.X)

    def require_room(self, selector: SelectRelevant) -> None:
        n_people, n_variants = self.X.shape
        need = _BYTES_OF_A_ROW * n_variants + self.is_mixed * bytes_of_mixed_model(*self.X.shape)
        need += n_people * n_variants / 4 * (selector._checked_options()[1] == "all")
        require_memory(
            need,
            f"A study of {n_people:,} people × {n_variants:,} variants",
            "Take fewer variants with ",
            Option("extract"),
            ", or fewer people with ",
            Option("keep"),
            ".",
        )

    def adjusted(self, cohort: Cohort) -> Cohort:
        if self.of_relatives != "ignore":
            found = self.relatives.take(cohort.rows)
            cohort = cohort.with_relatives(found, self.of_relatives == "drop", not self.is_mixed)
        return (cohort.with_components(self.pcs) if self.pcs else cohort).with_sex()

    def search(self, cohort: Cohort, selector: SelectRelevant) -> GenomeTables:
        """It fits the selector."""
        covariates = cohort.covariates if cohort.covariates.shape[1] else None
        study = selector._study(cohort.X, cohort.y, covariates, cohort.groups, self.workers)
        search = self._mixed if self.is_mixed else self._independent
        found, directions = search(cohort, study, selector)
        found.variants.update({"direction": by_alleles(directions, cohort.X)})
        cautions.warn_of_inflation(found.variants, self._reach, self.is_mixed)
        cautions.warn_of_missing_calls(found.variants, directions)
        cautions.warn_of_linked_pairs(found.pairs)
        pairs = with_tables(found.pairs, cohort.X, found.outcome)
        last = ["stand_ins", "absent_on"]  # a result file gains fields only at its end
        return found._replace(pairs=pairs[sorted(pairs, key=last.__contains__)])

    def _by_distance(self, X: Genotypes) -> Linkage:
        r2 = _CLUMP_R2 if self.clump_r2 is None else self.clump_r2
        return Linkage(X, r2, _CLUMP_KB if self.clump_kb is None else self.clump_kb)

    def _independent(
        self, cohort: Cohort, study: Study, selector: SelectRelevant
    ) -> tuple[GenomeTables, dict[int, Direction]]:
        X, outcome = cohort.X, study.whole.outcome
        directions, linkage = selector._fit_study(study, X), self._by_distance(X)
        effects = additive_effects(X, study.whole.response, self.workers)
        clumps = clump_variants(linkage, selector.results_, {}).assign(stand_ins=[()] * X.shape[1])
        variants = variant_table(X, selector.results_, effects, clumps, outcome)
        pairs = clump_pairs(linkage, selector.pairs_)
        return GenomeTables(variants, pairs, outcome, [*study.notes]), directions

    def _mixed(
        self, cohort: Cohort, study: Study, selector: SelectRelevant
    ) -> tuple[GenomeTables, dict[int, Direction]]:
        study.require_features()
        X, (alpha, pairs) = cohort.X, selector._checked_options()
        tested = X[study.rows] if study.n_repeated_rows else X
        with self.workers.stage("fitting the mixed model", 2) as advance:
            kinship = self._kinship.take(cohort.rows[study.rows])
            advance(1)
            trait = Trait(tested, kinship, study)
            advance(1)
        linkage = Linkage(X, _CLUMP_R2, None, self._reach)
        search = MixedSearch(tested, study, trait, linkage, pairs, alpha, selector.control)
        results, directions = search.results()
        selector._note_results(study, X, results, search.interactions(), search.n_paired)
        results = selector.results_
        alone = results[results["search"] == "alone"].reindex(study.columns.features)
        warn_of_leaks(
            study.columns, alone["effect"].to_numpy(), (alone["fwer_p"] <= alpha).to_numpy()
        )
        if self.clump_r2 is None and self.clump_kb is None:
            clumps = clump_variants(linkage, results, search.leaders())
        else:
            clumps = clump_variants(self._by_distance(X), results, {})
        clumps["stand_ins"], outcome = search.stand_ins(), study.whole.outcome
        variants = variant_table(X, results, search.effects(), clumps, outcome)
        notes = [*study.notes, kinship.parts.note]
        if search.is_controlled:
            notes.append(
                "genomic control: these variants show more ancestry or kinship than they can "
                f"allow for, so their chi-squares were divided by {trait.inflation:.2f}, and the "
                "pairs' by their own inflation"
            )
        if np.isfinite(heritability := trait.heritability):
            notes.append(f"heritability: {heritability:.2f}")
        notes.append(f"variants count as linked within {linkage.reach / 1000:,.0f} kb")
        return GenomeTables(variants, search.lead_pairs(), outcome, notes, heritability), directions
