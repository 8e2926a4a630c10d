"""The flags of the Relief methods, and of their permutation test."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter


@Parameter(name="*", group=Group("Scoring", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Scoring:
    """
    Parameters
    ----------
    method
        auto is relieff for classes and rrelieff for regression. select also has minimal and
        relevant. Others: relief, surf, multisurf,
        swrf (these three also starred, as in multisurfstar), murelief, contextualmerit, and the
        wrappers turf, vls and iterative.
    scorer
        The method inside a wrapper. The options below apply to it.
    neighbors
        How many neighbours, or best. The default is 10 (up to 70 in a long, mixed table), and 70
        for rrelieff.
    neighbor_weights
        How much each neighbour counts. The default is uniform, and rank for rrelieff.
    sigma
        How fast rank weights fall. The default is 20.
    scale
        robust, the default, clips far outliers, leaves IDs out and counts exact copies once. range
        takes every column as it is. rank compares ranks, which suits skewed columns.
    ramp
        Count numeric differences below 5% of the range as 0 and above 10% as 1, so that numeric
        and nominal features compare fairly. The default is to do so where a table has both.
    p
        The power of the distance: 1, the default, is Manhattan and 2 is Euclidean.
    missing
        A missing value stands for a known one from all rows, the default, or from the row's class.
    cost_matrix
        A table of what each error costs, for relieff: true classes in the first column, and a
        column for each predicted class.
    step
        turf: the share or the count of the features that each round drops. The default is 0.1.
    subset_size
        vls: features in a subset, as a count or a share. The default is a fifth.
    subsets
        vls: how many subsets. The default puts every pair of features into one.
    max_iter
        iterative: the most fits. The default is 10.
    learning_rate
        iterative: how far the weights move towards the newest scores. The default is 0.1.
    tol
        iterative: stop when no score moves by this much. The default is 0.0001.
    iterations
        Find the neighbours of only so many rows, drawn at random.
    max_time
        Stop after about so many seconds, and score from the rows done by then.
    seed
        Seeds random draws. The default is 0.
    jobs
        Threads. The default is one for each core; the scores are the same for any number.
    device
        cuda scores on an NVIDIA GPU, and needs the cuda extra. The default is cpu.
    scheduler
        Score on the Dask cluster at this address, such as tcp://HOST:8786. It needs the dask extra,
        and serves every command but compare.
    """

    method: Annotated[str | None, Parameter(metavar="NAME")] = None
    scorer: Annotated[str | None, Parameter(metavar="NAME")] = None
    neighbors: Annotated[str | None, Parameter(alias="-k", metavar="K")] = None
    neighbor_weights: Literal["uniform", "rank", "distance", "squared_distance"] | None = None
    sigma: float | None = None
    scale: Literal["robust", "range", "rank"] | None = None
    ramp: Annotated[bool | None, Parameter(negative="--no-ramp")] = None
    p: float | None = None
    missing: Literal["class", "pooled"] | None = None
    cost_matrix: Annotated[Path | None, Parameter(metavar="FILE")] = None
    step: float | None = None
    subset_size: float | None = None
    subsets: Annotated[int | None, Parameter(metavar="N")] = None
    max_iter: Annotated[int | None, Parameter(metavar="N")] = None
    learning_rate: float | None = None
    tol: float | None = None
    iterations: Annotated[int | None, Parameter(metavar="N")] = None
    max_time: Annotated[float | None, Parameter(metavar="SECONDS")] = None
    seed: Annotated[int | None, Parameter(metavar="N")] = None
    jobs: Annotated[int | None, Parameter(metavar="N")] = None
    device: Literal["cpu", "cuda"] | None = None
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None

    def is_of_relief(self, testing: "Testing") -> bool:
        """Whether a flag was given that only a Relief method takes."""
        given = {name for name, value in vars(self).items() if value is not None}
        return testing.permutations is not None or not given <= {
            "method",
            "seed",
            "jobs",
            "scheduler",
        }


@Parameter(name="*", group=Group("Significance", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Testing:
    """
    Parameters
    ----------
    alpha
        The error rate to allow. The default is 0.05.
    control
        What alpha bounds: fwer, the default, is the chance of any false discovery, and fdr their
        expected share.
    permutations
        How many in each stage of the test. The default is 999, or more if fdr needs them.
    """

    alpha: float | None = None
    control: Literal["fwer", "fdr"] | None = None
    permutations: Annotated[int | None, Parameter(metavar="N")] = None
