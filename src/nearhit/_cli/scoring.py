"""The options that say how to score, and the way from them to a fitted estimator."""

import re
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import nearhit
from nearhit._cli.costs import read_costs
from nearhit._cli.inputs import Data, Input
from nearhit._cli.messages import ARGUMENTS, as_flag, tell
from nearhit._cli.methods import DEFAULTS, Method, find_method
from nearhit._cli.significance import verdict
from nearhit._utils.messages import Option, listing

_OF_ANY_METHOD = ("method", "seed", "jobs", "scheduler")
_OF_WRAPPERS = {
    "step": "turf",
    **dict.fromkeys(["subset_size", "subsets"], "vls"),
    **dict.fromkeys(["max_iter", "learning_rate", "tol"], "iterative"),
}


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

    @property
    def relief_flags(self) -> list[str]:
        """Those that were given, and that only a Relief method takes."""
        given = (name for name, value in vars(self).items() if value is not None)
        return [as_flag(Option(name)) for name in given if name not in _OF_ANY_METHOD]

    @property
    def files(self) -> list[Path]:
        return [self.cost_matrix] if self.cost_matrix else []


def required_task(scoring: Scoring, options: Input) -> str | None:
    """The task that the chosen method insists on. Checks the choice before the file is read."""
    wrapper, scorer = _choose(scoring)
    _wrapper_arguments(scoring, wrapper)
    with _client(scoring):
        pass  # a wrong address should not wait for a large file
    if scorer is None:
        return None
    if scorer.task and options.task not in ("auto", scorer.task):
        raise ValueError(f"{scorer.title} does not do {options.task}. Change --task or the method.")
    _arguments(scoring, scorer)
    return scorer.task


def build(scoring: Scoring, data: Data, **selection: Any) -> tuple[Any, str]:
    """The unfitted estimator, and its name for people."""
    wrapper, scorer = _choose(scoring)
    scorer = scorer or DEFAULTS[data.task]
    common = {
        "task": data.task,
        "star": scorer.star,
        "n_jobs": -1,
        "verbose": sys.stderr.isatty() or "auto",
    }
    estimator = _set_known(getattr(nearhit, scorer.estimator)(), common)
    estimator.set_params(categorical_features=data.nominal, **_arguments(scoring, scorer))
    if scoring.cost_matrix:
        estimator.set_params(cost_matrix=read_costs(scoring.cost_matrix, data.y))
    if wrapper is None:
        return estimator.set_params(**selection), scorer.title
    estimator = getattr(nearhit, wrapper.estimator)(estimator, **selection)
    estimator.set_params(**_wrapper_arguments(scoring, wrapper))
    seed = {} if scoring.seed is None else {"random_state": scoring.seed}
    return _set_known(estimator, common | seed), wrapper.title


def fit(
    scoring: Scoring, data: Data, test: dict[str, Any] | None = None, **selection: Any
) -> tuple[Any, str]:
    """The fitted estimator, and its name for people. `test` wraps it in `SelectSignificant`."""
    from nearhit._relief.estimators.scorer import method_of

    estimator, title = build(scoring, data, **selection)
    if test is not None:
        estimator = nearhit.SelectSignificant(estimator, random_state=scoring.seed or 0, **test)
    with _client(scoring) as client:
        if client is None:
            estimator.fit(data.X, data.y)
        else:
            inner = method_of(estimator).set_params(device="dask")
            estimator.fit(data.X, data.y)
            inner.set_params(device="cpu")  # the client closes here
            tell(f"scored on the {len(client.nthreads())} worker(s) of {scoring.scheduler}")
    n_nominal = int(estimator.is_categorical_.sum())
    wrapper, scorer = _choose(scoring)
    around = f" around {(scorer or DEFAULTS[data.task]).title}" if wrapper else ""
    kinds = f"{data.X.shape[1] - n_nominal:,} numeric, {n_nominal:,} nominal"
    tell(f"method: {title}{around}; features: {kinds}")
    _tell_adjustments(estimator, data)
    if (n_used := getattr(estimator, "n_rows_used_", len(data.X))) < len(data.X):
        tell(f"the scores come from {n_used:,} of the {len(data.X):,} rows")
    if hasattr(estimator, "pair_coverage_") and not sys.stderr.isatty():  # else it has said so
        tell(f"the subsets held {estimator.pair_coverage_:.1%} of all pairs of features")
    if test is not None:
        tell(verdict(estimator))
    return estimator, title


def _tell_adjustments(fitted: Any, data: Data) -> None:
    names = data.X.columns
    if fitted.ramp_:
        tell("ramp: numbers count as equal within 5% of their range, and as different from 10% on")
    if getattr(fitted, "n_neighbors", None) == "auto" and fitted.n_neighbors_ > 10:
        tell(f"neighbours: {fitted.n_neighbors_} from each class, as the table is long and mixed")
    clipped = [*names[fitted.is_clipped_], *[data.target] * fitted.target_is_clipped_]
    if clipped:
        tell(f"far outliers clipped in: {listing(clipped)}")
    if copies := [
        (copy, first) for copy, first in enumerate(fitted.copy_of_.tolist()) if copy != first
    ]:
        shown = [f"{names[copy]} = {names[first]}" for copy, first in copies]
        tell(f"exact copies, counted once: {listing(shown)}")
    if n_repeats := getattr(fitted, "n_repeated_rows_", 0):
        tell(f"the test counts repeated rows once, which leaves out {n_repeats:,}")


def _client(scoring: Scoring) -> AbstractContextManager[Any]:
    if scoring.scheduler is None:
        return nullcontext()
    if scoring.device == "cuda":
        raise ValueError("A cluster's workers use their CPUs. Give --scheduler or --device cuda.")
    from nearhit._runtime.cluster import connect

    return connect(scoring.scheduler)


def _choose(scoring: Scoring) -> tuple[Method | None, Method | None]:
    """The wrapper, if any, and the scorer, unless the task decides it."""
    method, scorer = (
        find_method(scoring.method or "auto", "--method"),
        find_method(scoring.scorer or "auto", "--scorer"),
    )
    if scorer and scorer.wraps:
        raise ValueError(f"--scorer {scoring.scorer} is a wrapper itself. Give it as the --method.")
    if method and method.wraps:
        return method, scorer
    if scorer:
        raise ValueError("--scorer needs a wrapper around it: --method turf, vls or iterative.")
    return None, method


def _arguments(scoring: Scoring, method: Method) -> dict[str, Any]:
    given = {
        ARGUMENTS.get(field, field): value
        for field, value in vars(scoring).items()
        if value is not None and field not in ("method", "scorer", "scheduler", *_OF_WRAPPERS)
    }
    known = getattr(nearhit, method.estimator)().get_params()
    if lacking := [as_flag(Option(argument)) for argument in given if argument not in known]:
        raise ValueError(f"{method.title} has no {lacking[0]}. Leave it out, or change the method.")
    if re.fullmatch(r"-?\d+", given.get("n_neighbors", "")):
        given["n_neighbors"] = int(given["n_neighbors"])
    return given


def _wrapper_arguments(scoring: Scoring, wrapper: Method | None) -> dict[str, Any]:
    given = {}
    for field, owner in _OF_WRAPPERS.items():
        if (value := getattr(scoring, field)) is not None:
            if wrapper != find_method(owner, "--method"):
                raise ValueError(f"{as_flag(Option(field))} belongs to --method {owner}. Add that.")
            is_count = field in ("step", "subset_size") and value >= 1 and value % 1 == 0
            given[ARGUMENTS.get(field, field)] = int(value) if is_count else value
    return given


def _set_known(estimator: Any, arguments: dict[str, Any]) -> Any:
    known = estimator.get_params(deep=False)
    return estimator.set_params(**{name: arguments[name] for name in arguments if name in known})
