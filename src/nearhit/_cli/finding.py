"""The work of `nearhit find`, from its options to what it found, apart from showing that."""

import math
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from cyclopts import Group, Parameter

import nearhit
from nearhit._cli.find_inputs import Study, covariate_files, load_study
from nearhit._cli.inputs import Data, Input, check_count, sources
from nearhit._cli.messages import TRANSCRIPT, as_flag, tell
from nearhit._utils.messages import Option

if TYPE_CHECKING:
    import pandas as pd

    from nearhit import SelectRelevant, VariantResults

_TEST, _GENOME = Group("Test", sort_key=2), Group("Test of a genome", sort_key=2.5)
_FOR_GENOMES = ("pcs", "relatives", "clump_r2", "clump_kb")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Design:
    """The options that `select` and `report` share with `find`.

    Parameters
    ----------
    covar
        Test what matters beyond these columns, with commas between, or beyond those of a second
        file, joined by ID. Repeat it for several files, such as an .eigenvec.
    covar_name
        Take only these columns of the files in --covar, such as AGE,PC1-PC4.
    groups
        The column that says which rows belong together, such as a patient's ID.
    event
        The target is a time, and this column says whether the event happened then (1) or not (0).
    pairs
        auto tests every pair up to about a minute's work, and then those of the strongest features.
    pcs
        Add so many principal components to the covariates, for ancestry.
    relatives
        Test each family as a group, drop people until none are related, or seek no relatives.
    clump_r2
        The least r² at which a variant joins the clump of a stronger one.
    clump_kb
        The farthest that it may lie from that one, in thousands of bases.
    """

    covar: Annotated[
        tuple[str, ...],
        Parameter(alias="--covariates", group=_TEST, metavar="NAMES|FILE", show_default=False),
    ] = ()
    covar_name: Annotated[
        tuple[str, ...], Parameter(group=_TEST, metavar="NAMES", show_default=False)
    ] = ()
    groups: Annotated[str | None, Parameter(group=_TEST, metavar="NAME")] = None
    event: Annotated[str | None, Parameter(group=_TEST, metavar="NAME")] = None
    pairs: Annotated[Literal["auto", "all", "none"], Parameter(group=_TEST)] = "auto"
    pcs: Annotated[int, Parameter(group=_GENOME, metavar="K")] = 0
    relatives: Annotated[Literal["group", "drop", "ignore"], Parameter(group=_GENOME)] = "group"
    clump_r2: Annotated[float, Parameter(name="--clump-r2", group=_GENOME, metavar="R2")] = 0.1
    clump_kb: Annotated[float, Parameter(group=_GENOME, metavar="KB")] = 1000


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Search(Design):
    """
    Parameters
    ----------
    alpha
        The error rate to allow.
    control
        What alpha bounds: fwer is the chance of any false discovery, and fdr their expected share.
    seed
        Seeds the rows that the neighbour search draws from a long table.
    jobs
        Threads. The default is one for each core; the results are the same for any number.
    scheduler
        Scan the pairs on the Dask cluster at this address, such as tcp://HOST:8786.
    """

    alpha: Annotated[float, Parameter(group=_TEST)] = 0.05
    control: Annotated[Literal["fwer", "fdr"], Parameter(group=_TEST)] = "fwer"
    seed: Annotated[int, Parameter(group=_TEST, metavar="N")] = 0
    jobs: Annotated[int, Parameter(group=_TEST, metavar="N", show_default=False)] = -1
    scheduler: Annotated[str | None, Parameter(group=_TEST, metavar="ADDRESS")] = None


class Found(NamedTuple):
    """`genome` is None for a table. `notes` are all that was told, as (kind, text)."""

    study: Study
    selector: "SelectRelevant"
    genome: "VariantResults | None"
    notes: list[tuple[str, str]]

    @property
    def data(self) -> Data:
        return self.study.data

    @property
    def features(self) -> "pd.DataFrame":
        return self.selector.results_ if self.genome is None else self.genome.variants

    @property
    def pairs(self) -> "pd.DataFrame":
        """Of a genome, the leads of their clumps."""
        return self.selector.pairs_ if self.genome is None else self.genome.pairs


def files_read(file: Path, options: Input, design: Design) -> list[Path]:
    return [*sources(file, options), *covariate_files(design.covar)]


def find_in(file: Path, options: Input, search: Search) -> Found:
    from nearhit._api.variants import check_clumping
    from nearhit._runtime.cluster import connect
    from nearhit._utils.options import share

    share("alpha", search.alpha)
    check_count("--pcs", search.pcs, least=0)
    check_clumping(search.clump_r2, search.clump_kb)
    n_told, genome = len(TRANSCRIPT.messages), None
    for_genomes = {name: getattr(search, name) for name in _FOR_GENOMES}
    with nullcontext() if search.scheduler is None else connect(search.scheduler):
        study = load_study(
            file, options, search.covar, search.covar_name, search.groups, search.event
        )
        data, y, covariates, groups, _ = study
        selector = nearhit.SelectRelevant(
            search.alpha,
            control=search.control,
            pairs=None if search.pairs == "none" else search.pairs,
            task=data.task,
            categorical_features=data.nominal,
            random_state=search.seed,
            n_jobs=search.jobs,
            device="cpu" if search.scheduler is None else "dask",
            verbose=sys.stderr.isatty() or "auto",
        )
        if data.is_genome:
            genome = nearhit.find_variants(
                data.X, y, covariates, groups, **for_genomes, estimator=selector
            )
            selector = genome.selector
        elif name := next((n for n, v in for_genomes.items() if v != getattr(Search, n)), None):
            flag = as_flag(Option(name))
            raise ValueError(
                f"{flag} applies only to a .bed, .pgen, VCF, BCF or BGEN. Leave it out."
            )
        else:
            selector.fit(data.X, y, covariates, groups)
    _tell_verdict(selector, genome)
    return Found(study, selector, genome, TRANSCRIPT.messages[n_told:])


def _tell_verdict(fitted: "SelectRelevant", genome: "VariantResults | None") -> None:
    from nearhit._io.remarks import counted

    for note in genome.notes if genome else ():
        tell(note)
    if fitted.n_repeated_rows_:
        tell(f"repeated rows count once, which leaves out {fitted.n_repeated_rows_:,}")
    rate = "false discovery rate" if fitted.control == "fdr" else "family-wise error rate"
    n_passed, n_pairs = fitted.get_support().sum(), len(fitted.pairs_)
    in_clumps = f", in {counted(len(genome.signals), 'clump')}" if genome and n_passed else ""
    tell(
        f"{n_passed:,} of {fitted.n_features_in_:,} {'variants' if genome else 'features'} are "
        f"significant at a {rate} of {100 * fitted.alpha:g}%{in_clumps}"
    )
    in_clumps = ""
    if genome and n_pairs:
        leads = genome.pairs[~genome.pairs["linked"]]
        n_pairs = sum(1 + len(members) for members in leads["members"])
        in_clumps = f", in {counted(len(leads), 'clump')}" * bool(n_pairs)
    if n_tested := math.comb(fitted.n_features_in_pairs_, 2):
        tell(f"pairs that interact: {n_pairs:,} of {n_tested:,}{in_clumps}")
