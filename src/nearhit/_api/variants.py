"""`find_variants`: a study from its genotypes to its tables."""

import math
from numbers import Real

import pandas as pd
from sklearn.base import clone

from nearhit._data.genotypes import Genotypes, require_genotypes
from nearhit._genome import cautions
from nearhit._genome.clumps import Linkage, clump_pairs, clump_variants
from nearhit._genome.cohort import Cohort
from nearhit._genome.effects import additive_effects
from nearhit._genome.relatives import no_relatives, search_relatives, with_ids
from nearhit._genome.results import by_alleles, meanings, variant_table, with_tables
from nearhit._results.variants import VariantResults
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import open_workers
from nearhit._utils import options
from nearhit._utils.notes import carrying_warnings
from nearhit._utils.types import Features, Labels


@carrying_warnings
def find_variants(
    X: Genotypes,
    y: Labels,
    covariates: Features | None = None,
    groups: Labels | None = None,
    *,
    pcs: int = 0,
    relatives: str = "group",
    clump_r2: float = 0.1,
    clump_kb: float = 1000,
    estimator: SelectRelevant | None = None,
) -> VariantResults:
    """Test a genome's variants and their pairs, allowing for ancestry, relatives and linkage.

    Parameters
    ----------
    X : Genotypes
        As from `read_genotypes`.
    y : array-like of shape (n_people,)
        Classes, numbers or times to an event, as for `SelectRelevant`.
    covariates : table of shape (n_people, n_covariates), optional
        As from `read_covariates`. People who lack one are left out.
    groups : array-like of shape (n_people,), optional
        People with the same label need not be independent. Relatives are joined to these.
    pcs : int, default=0
        How many principal components to add to the covariates.
    relatives : {"group", "drop", "ignore"}, default="group"
        Test each family as a group; or drop people until none are related; or seek none.
    clump_r2, clump_kb : float, default=0.1 and 1000
        A variant joins a stronger one's clump if their r² is at least this, within so many
        thousand bases.
    estimator : SelectRelevant or None, default=None
        The search, with its `alpha`, `pairs`, `n_jobs` and `verbose`. None is `SelectRelevant()`.

    Returns
    -------
    VariantResults

    Examples
    --------
    >>> import nearhit
    >>> X, y = nearhit.read_genotypes("examples/study.bed", phenotype="examples/traits.txt")
    >>> nearhit.find_variants(X, y).signals["name"].tolist()
    ['snp51']
    """
    require_genotypes(X)
    pcs = options.count("pcs", pcs, least=0)
    options.choice("relatives", relatives, ("group", "drop", "ignore"))
    check_clumping(clump_r2, clump_kb)
    if not isinstance(estimator, SelectRelevant | None):
        raise options.refuse("estimator", estimator, "a SelectRelevant, or None")
    selector = clone(estimator or SelectRelevant())
    cohort = Cohort.of(X, y, covariates, groups)
    with open_workers(selector.n_jobs, selector.verbose, selector.device) as workers:
        found = no_relatives() if relatives == "ignore" else search_relatives(cohort.X, workers)
        related = with_ids(found.pairs, cohort.X)
        if relatives != "ignore":
            cohort = cohort.with_relatives(found, are_dropped=relatives == "drop")
        cohort = (cohort.with_components(pcs) if pcs else cohort).with_sex()
        X, covariates = cohort.X, cohort.covariates if cohort.covariates.shape[1] else None
        study = selector._study(X, cohort.y, covariates, cohort.groups, workers)
        directions, outcome = selector._fit_study(study, X), study.whole.outcome
        effects = additive_effects(X, study.whole.response, workers)

    results, linkage = selector.results_, Linkage(X, clump_r2, clump_kb)
    variants = variant_table(X, results, effects, clump_variants(linkage, results), outcome)
    variants.update({"direction": by_alleles(directions, X)})
    pairs = with_tables(clump_pairs(linkage, selector.pairs_), X, outcome)
    inflation = cautions.inflation(results["trend_p"].to_numpy())
    if not cohort.has_components:
        cautions.warn_of_inflation(inflation, int(results["trend_p"].count()))
    cautions.warn_of_missing_calls(variants, directions)
    cautions.warn_of_linked_pairs(pairs)
    of_beta, of_means = meanings(outcome)
    notes = [*cohort.notes, *study.notes, of_beta, f"genomic inflation: {inflation:.3f}"]
    people = pd.concat([cohort.X.people[["FID", "IID"]], cohort.covariates], axis=1)
    return VariantResults(
        variants=variants,
        pairs=pairs,
        means_title=of_means,
        inflation=inflation,
        relatives=related,
        people=people,
        selector=selector,
        notes=notes,
        target=name if isinstance(name := getattr(y, "name", None), str) else None,
    )


def check_clumping(r2: float, kb: float) -> None:
    for name, value, most, wanted in (
        ("clump_r2", r2, 1, "a number from 0 to 1"),
        ("clump_kb", kb, math.inf, "a distance of at least 0"),
    ):
        if not (isinstance(value, Real) and 0 <= value <= most):
            raise options.refuse(name, value, wanted)
