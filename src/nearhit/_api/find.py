"""`find`: which features matter, from a file or a data frame."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from nearhit._api.variants import analysis_of, check_clumping, study_trait
from nearhit._genome.analysis import GenomeAnalysis
from nearhit._io.loading.dataset import Dataset, load
from nearhit._io.loading.request import Request
from nearhit._io.loading.traits import Traits, load_traits, may_name_several, with_more_files
from nearhit._results.findings import Findings, study_of
from nearhit._results.report import scarcity
from nearhit._results.variants import VariantResults
from nearhit._runtime.cluster import connect
from nearhit._runtime.workers import Verbose
from nearhit._search.drivers.results import Drivers
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import Study, open_workers
from nearhit._stats.outcome import read_outcome
from nearhit._utils.flags import takes_flag_names
from nearhit._utils.messages import Caution, Option
from nearhit._utils.notes import LOGGER, Notes, taking_notes
from nearhit._utils.options import count
from nearhit._utils.remarks import message_of, refusal
from nearhit._utils.types import RandomState

Found = TypeVar("Found", bound=Findings | VariantResults)
GENOME_OPTIONS = ("pcs", "relatives", "clump_r2", "clump_kb")


@takes_flag_names
def find(
    data: Any,
    target: Any = None,
    *,
    covariates: Any = None,
    groups: Any = None,
    time: Any = None,
    event: Any = None,
    event_value: Any = None,
    counts: Any = None,
    ignore: Any = None,
    dependence: str | None = "auto",
    alpha: float = 0.05,
    control: str = "fwer",
    pairs: str | None = "auto",
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    verbose: Verbose = False,
    **options: Any,
) -> Any:
    """Say which features drive the target and by how much, which are related, and which interact.

    A data frame is read as its file would be. The target, covariates, groups, time, event and
    counts are each given as a column's name, or as values. A Series takes the place of the column
    whose name it has.

    Parameters
    ----------
    data : path, or pandas or polars data frame
        A table or a genome, in any format that the command reads. A genome may be a list of paths.
    target : name or values, optional
        What to explain. The default is the last column, or the first of a `phenotype` file. Rows
        without a target are dropped. A genome may have several, of its `phenotype` file: a list
        of names, or text such as "LDL,HDL" or "T1-T20".
    covariates : names, paths or values, optional
        Features are tested for what they add to these. A file is joined by ID, and `covar_name`
        picks some of its columns.
    groups : name or values, optional
        Rows with the same label need not be independent, as one patient's visits are not.
    time : name or values, optional
        Numbers or dates that give the order of a series, or the periods of a panel.
    event : name or values, optional
        The target is a time, and this says whether the event happened then or the time is
        censored: 1 or 0, yes or no, or 2 or 1 as in R.
    event_value : value or list of values, optional
        What marks the event in that column. Every other value is censored.
    counts : name or values, optional
        How many observations each row stands for, in a table of frequencies. "none" says that
        each row is one, in a table that looks like frequencies.
    ignore : name or list of names, optional
        Columns to leave out.
    dependence, alpha, control, pairs, random_state, n_jobs, device, verbose
        As for `SelectRelevant`.
    scheduler : str, optional
        Scan the pairs on the Dask cluster at this address.
    **options
        Any other flag of the command, with `_` for `-`: `task`, `categorical`, `numeric`, `na`,
        `phenotype` and those of `read_table`; for a genome, the filters of `read_genotypes`, and
        `pcs`, `relatives`, `clump_r2` and `clump_kb` as for `find_variants`.

    Returns
    -------
    Findings
        Or `VariantResults`, for a genome; or for several traits, a dict of those by name.

    Examples
    --------
    >>> import nearhit, pandas as pd
    >>> table = pd.read_csv("examples/subscribers.csv")
    >>> found = nearhit.find(table, "churn", covariates=["months", "years"])
    >>> found.pairs[["first", "second"]]
      first second
    0  plan  hours
    """
    genome_options = take_genome_options(options)
    dependence = None if options.pop("independent", False) else dependence
    options |= {"covariates": covariates, "groups": groups, "counts": counts, "ignore": ignore}
    request = Request.of(
        target, options | {"time": time, "event": event, "event_value": event_value}, verbose
    )
    selector = SelectRelevant(
        alpha,
        control=control,
        pairs=pairs,
        dependence=dependence,
        random_state=random_state,
        n_jobs=n_jobs,
        device=device if scheduler is None else "dask",
        verbose=verbose,
    )
    selector._checked_options()
    data, request = with_more_files(data, request)
    with taking_notes() as notes, cluster_at(scheduler):
        if not may_name_several(data, request):
            return search(load(data, request, notes)[0], selector, genome_options, notes)
        found = _search_traits(load_traits(data, request, notes), selector, genome_options)
    return found.popitem()[1] if len(found) == 1 and isinstance(target, str) else found


def _search_traits(
    traits: Traits, selector: SelectRelevant, genome_options: dict[str, Any]
) -> dict[str, VariantResults]:
    found = {}
    for data in traits.datasets:
        try:
            read_outcome(data.outcome, data.task)
        except ValueError as error:
            raise refusal(f"For {data.target!r}: ", message_of(error)) from None
    with analysis_of(traits.X, selector, **genome_options) as analysis:
        for data, rows, notes in traits.each():
            LOGGER.info(f"searching for {data.target}")
            found[data.target] = _told(_search_genome(data, analysis, selector, rows), data, notes)
    return found


def _search_genome(
    data: Dataset,
    analysis: GenomeAnalysis,
    selector: SelectRelevant,
    rows: np.ndarray | None = None,
) -> VariantResults:
    if data.time is not None:
        raise refusal(Option("time"), " does not apply to a genome. Leave it out.")
    selector.set_params(task=data.task, categorical_features=data.nominal)
    return study_trait(analysis, selector, data.outcome, data.covariates, data.groups, rows=rows)


def take_genome_options(options: dict[str, Any]) -> dict[str, Any]:
    """They are checked before a large file is read."""
    taken = {name: options.pop(name) for name in GENOME_OPTIONS if name in options}
    count("pcs", taken.get("pcs", 0), least=0)
    check_clumping(taken.get("clump_r2", 0), taken.get("clump_kb", 0))
    return taken


def cluster_at(scheduler: str | None) -> AbstractContextManager[Any]:
    return nullcontext() if scheduler is None else connect(scheduler)


def search(
    data: Dataset, selector: SelectRelevant, genome_options: dict[str, Any], notes: Notes
) -> Findings | VariantResults:
    found: Findings | VariantResults
    if data.is_genome:
        with analysis_of(data.X, selector, **genome_options) as analysis:
            found = _search_genome(data, analysis, selector)
    else:
        with searched_table(data, selector, genome_options) as study:
            drivers = Drivers.of(study, selector)
        found = Findings(
            notes=[*study.notes, *drivers.notes],
            pairs=selector.pairs_,
            selector=selector,
            _data=data,
            _study=study,
            _drivers=drivers,
        )
    return _told(found, data, notes)


def _told(found: Found, data: Dataset, notes: Notes) -> Found:
    """With all the notes, and with what it is of."""
    for note in found.notes:
        (notes.append if isinstance(note, Caution) else notes.add)(note)
    for line in found._verdict():
        notes.add(line)
    about: dict[str, Any] = {"target": data.target, "source": data.source, "scarce": scarcity(data)}
    return replace(found, notes=list(notes), **about)


@contextmanager
def searched_table(
    data: Dataset, selector: SelectRelevant, genome_options: dict[str, Any]
) -> Iterator[Study]:
    """Fit the selector. The study keeps its threads within the block."""
    if genome_options:
        fault = " applies only to a .bed, .pgen, VCF, BCF or BGEN. Leave it out."
        raise refusal(Option(next(iter(genome_options))), fault)
    selector.set_params(task=data.task, categorical_features=data.nominal)
    with open_workers(selector.n_jobs, selector.verbose, selector.device) as workers:
        selector._fit_study(study := study_of(data, selector, workers), data.X)
        yield study
