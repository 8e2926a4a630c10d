"""`find_variants`: a study from its genotypes to its tables."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from nearhit._data.genotypes import Genotypes, require_genotypes
from nearhit._genome import cautions
from nearhit._genome.analysis import GenomeAnalysis
from nearhit._genome.cohort import Cohort
from nearhit._genome.relatives import with_ids
from nearhit._genome.results import meanings
from nearhit._results.variants import VariantResults
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import check_dependence, open_workers
from nearhit._utils import options
from nearhit._utils.notes import carrying_warnings
from nearhit._utils.types import Features, Labels

_MANY_PEOPLE = 4000


def find_variants(
    X: Genotypes,
    y: Labels,
    covariates: Features | None = None,
    groups: Labels | None = None,
    *,
    dependence: str | None = "auto",
    pcs: int = 0,
    relatives: str = "group",
    clump_r2: float | None = None,
    clump_kb: float | None = None,
    estimator: SelectRelevant | None = None,
) -> Any:
    """Test a genome's variants and their pairs, allowing for ancestry, relatives and linkage.

    Parameters
    ----------
    X : Genotypes
        As from `read_genotypes`.
    y : array-like of shape (n_people,), or data frame of several traits
        Classes, numbers or times to an event, as for `SelectRelevant`. Several traits share the
        kinship, and each is tested in the people who have it.
    covariates : table of shape (n_people, n_covariates), optional
        As from `read_covariates`. People who lack one are left out.
    groups : array-like of shape (n_people,), optional
        People with the same label need not be independent, as those of one cage are not.
    dependence : "auto" or None, default="auto"
        "auto" is a mixed model of the kinship. None takes people as independent, beyond the
        components, the groups and the families, and searches as `SelectRelevant` does in a table.
    pcs : int, default=0
        How many principal components to add to the covariates.
    relatives : {"group", "drop", "ignore"}, default="group"
        List close relatives and keep them; or drop people until none are related; or seek none.
        With `dependence=None`, "group" tests each family as a group.
    clump_r2, clump_kb : float, optional
        By default, signals are told apart by testing each beside the stronger ones. With either
        of these, or `dependence=None`, a variant joins a stronger one's clump if their r² is at
        least 0.1, or as given, within 1,000 thousand bases, or as given.
    estimator : SelectRelevant or None, default=None
        The search, with its `alpha`, `control`, `pairs`, `n_jobs`, `device` and `verbose`.

    Returns
    -------
    VariantResults
        Or for several traits, a dict of those by name.

    Examples
    --------
    >>> import nearhit
    >>> X, y = nearhit.read_genotypes("examples/study.bed", phenotype="examples/traits.txt")
    >>> nearhit.find_variants(X, y).signals["name"].tolist()
    ['snp51']
    """
    require_genotypes(X)
    if not isinstance(estimator, SelectRelevant | None):
        raise options.refuse("estimator", estimator, "a SelectRelevant, or None")
    selector = estimator or SelectRelevant()
    with analysis_of(X, selector, dependence, pcs, relatives, clump_r2, clump_kb) as analysis:
        if not (isinstance(y, pd.DataFrame) and y.shape[1] > 1):
            return study_trait(analysis, selector, y, covariates, groups)
        if y.columns.has_duplicates:
            raise ValueError("Two traits in y have the same name. Rename one.")
        return {
            name: study_trait(analysis, selector, y[name], covariates, groups, has_gaps=True)
            for name in y
        }


@contextmanager
def analysis_of(
    X: Genotypes,
    selector: SelectRelevant,
    dependence: str | None = "auto",
    pcs: int = 0,
    relatives: str = "group",
    clump_r2: float | None = None,
    clump_kb: float | None = None,
) -> Iterator[GenomeAnalysis]:
    """It keeps its threads within the block."""
    check_dependence(dependence)
    pcs = options.count("pcs", pcs, least=0)
    options.choice("relatives", relatives, ("group", "drop", "ignore"))
    check_clumping(clump_r2, clump_kb)
    is_mixed = dependence is not None and selector.dependence is not None
    where = selector.n_jobs, selector.verbose, selector.device
    with open_workers(*where, has_large_products=len(X) >= _MANY_PEOPLE) as workers:
        X = X._with_nearest_calls()
        yield GenomeAnalysis(X, is_mixed, pcs, relatives, clump_r2, clump_kb, workers)


@carrying_warnings
def study_trait(
    analysis: GenomeAnalysis,
    estimator: SelectRelevant,
    y: Labels,
    covariates: Features | None,
    groups: Labels | None,
    has_gaps: bool = False,
    rows: np.ndarray | None = None,
) -> VariantResults:
    """`has_gaps` lets y, a Series, lack values. `rows` are the people whom y is of, if not all."""
    selector = clone(estimator)
    analysis.require_room(selector)
    cohort = Cohort.of(
        analysis.X if rows is None else analysis.X[rows], y, covariates, groups, has_gaps
    )
    cohort = cohort if rows is None else replace(cohort, rows=rows[cohort.rows])
    relatives = with_ids(analysis.relatives.take(cohort.rows).pairs, cohort.X)
    cohort = analysis.adjusted(cohort)
    found = analysis.search(cohort, selector)
    inflation = cautions.inflation(found.variants["trend_p"].to_numpy())
    of_beta, of_means = meanings(found.outcome)
    notes = [*cohort.notes, *found.notes, of_beta, f"genomic inflation: {inflation:.3f}"]
    return VariantResults(
        variants=found.variants,
        pairs=found.pairs,
        means_title=of_means,
        inflation=inflation,
        heritability=found.heritability,
        relatives=relatives,
        people=pd.concat([cohort.X.people[["FID", "IID"]], cohort.covariates], axis=1),
        selector=selector,
        notes=notes,
        target=name if isinstance(name := getattr(y, "name", None), str) else None,
    )


def check_clumping(r2: float | None, kb: float | None) -> None:
    for name, value, most, wanted in (
        ("clump_r2", r2, 1, "a number from 0 to 1"),
        ("clump_kb", kb, math.inf, "a distance of at least 0"),
    ):
        if value is not None and not (isinstance(value, Real) and 0 <= value <= most):
            raise options.refuse(name, value, wanted)
