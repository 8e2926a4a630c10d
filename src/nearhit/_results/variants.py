"""What a genome's study found."""

from dataclasses import dataclass, field

import pandas as pd

from nearhit._search.selector import SelectRelevant


@dataclass(frozen=True, eq=False)
class VariantResults:
    """What `find_variants` found.

    Attributes
    ----------
    variants : pandas.DataFrame
        A row for each variant, best first, with the columns of `SelectRelevant.results_`, and:
        `chromosome`, `position`, `allele1` and `allele2`; the first allele's `frequency` and
        `count` among the `n` people with a call; its additive effect `beta`, with the standard
        error `se`; the lead of its `clump` and its `r2` with that; and a lead's other `members`.
    signals : pandas.DataFrame
        The rows of the leads that are significant: one for each signal.
    pairs : pandas.DataFrame
        The lead pairs that interact, as in `SelectRelevant.pairs_`, and: whether the two are
        `linked`, and so may only tag a third variant; the pairs that are `members` of its clump;
        and two 3 × 3 tables, by copies of the first variant's `allele1` and then of the second's.
        `counts` has the people, and `means` their mean target, or their share of cases or events.
    means_title : str
        Which of those `means` holds, such as "share of class 2".
    inflation : float
        The genomic inflation factor λ of `trend_p`.
    relatives : pandas.DataFrame
        The pairs of relatives, as from `find_relatives`.
    people : pandas.DataFrame
        Those who were tested, by `FID` and `IID`, with their covariates and components.
    selector : SelectRelevant
        The fitted search.
    notes : list of str
        What was done and assumed, for a section on methods.

    Examples
    --------
    >>> import nearhit
    >>> found = nearhit.find_variants(*nearhit.read_genotypes("examples/study.bed"))
    >>> found.pairs.loc[0, ["first", "second", "linked"]].tolist()
    ['snp18', 'snp84', np.False_]
    """

    variants: pd.DataFrame = field(repr=False)
    pairs: pd.DataFrame = field(repr=False)
    means_title: str = field(repr=False)
    inflation: float
    relatives: pd.DataFrame = field(repr=False)
    people: pd.DataFrame = field(repr=False)
    selector: SelectRelevant = field(repr=False)
    notes: list[str]

    @property
    def signals(self) -> pd.DataFrame:
        variants = self.variants
        return variants[variants["selected"] & (variants["clump"] == variants["name"])]
