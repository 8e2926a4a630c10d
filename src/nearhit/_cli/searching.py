"""The flags of the search that `find` runs."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter

_TEST, _GENOME = Group("Test", sort_key=2), Group("Test of a genome", sort_key=2.5)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class DesignFlags:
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
    time
        The column of numbers or dates that gives the order of a series, or a panel's periods.
    independent
        Take the rows as independent, --groups aside, and seek no order or groups among them.
    event
        The target is a time, and this column says whether the event happened then (1) or not (0).
    event_value
        What marks the event in that column, with commas between. Any other value is censored.
    counts
        The column that says how many observations each row stands for, or none.
    pairs
        auto tests every pair up to about a minute's work, and then those of the strongest features.
    pcs
        Add so many principal components to the covariates, for ancestry.
    relatives
        List close relatives and keep them, drop people until none are related, or seek none.
    clump_r2
        Clump variants by this least r² with a stronger one, and not by conditioning on it.
    clump_kb
        The same, by the farthest that they may lie from it, in thousands of bases.
    """

    covar: Annotated[
        tuple[str, ...],
        Parameter(alias="--covariates", group=_TEST, metavar="NAMES|FILE", show_default=False),
    ] = ()
    covar_name: Annotated[
        tuple[str, ...], Parameter(group=_TEST, metavar="NAMES", show_default=False)
    ] = ()
    groups: Annotated[str | None, Parameter(group=_TEST, metavar="NAME")] = None
    time: Annotated[str | None, Parameter(group=_TEST, metavar="NAME")] = None
    independent: Annotated[bool, Parameter(group=_TEST)] = False
    event: Annotated[str | None, Parameter(group=_TEST, metavar="NAME")] = None
    event_value: Annotated[
        str | None, Parameter(group=_TEST, metavar="VALUE", allow_leading_hyphen=True)
    ] = None
    counts: Annotated[str | None, Parameter(group=_TEST, metavar="NAME")] = None
    pairs: Annotated[Literal["auto", "all", "none"], Parameter(group=_TEST)] = "auto"
    pcs: Annotated[int, Parameter(group=_GENOME, metavar="K")] = 0
    relatives: Annotated[Literal["group", "drop", "ignore"], Parameter(group=_GENOME)] = "group"
    clump_r2: Annotated[float | None, Parameter(name="--clump-r2", group=_GENOME, metavar="R2")] = (
        None
    )
    clump_kb: Annotated[float | None, Parameter(group=_GENOME, metavar="KB")] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SearchFlags(DesignFlags):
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
