"""From a Relief method's name and options to a fitted estimator."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import nearhit
from nearhit._api.find import GENOME_OPTIONS, cluster_at
from nearhit._api.methods import DEFAULTS, NamedMethod, find_method
from nearhit._io.costs import read_costs
from nearhit._io.loading.dataset import Dataset, load
from nearhit._io.loading.request import DESIGN_OPTIONS, READING_OPTIONS, Request, is_name
from nearhit._io.reading import Reading
from nearhit._relief.estimators.scorer import method_of
from nearhit._results.text import permutation_verdict
from nearhit._runtime.workers import Verbose
from nearhit._search.significant import SelectSignificant
from nearhit._utils.messages import Option, listing
from nearhit._utils.notes import Notes
from nearhit._utils.remarks import refusal

TEST_OPTIONS = ("alpha", "control", "n_permutations")
_OF_WRAPPERS = {
    "step": "turf",
    **dict.fromkeys(["subset_size", "n_subsets"], "vls"),
    **dict.fromkeys(["max_iter", "learning_rate", "tol"], "iterative"),
}


@dataclass(frozen=True)
class ReliefCall:
    """A method and its data's options, checked before the file is read.

    `scorer` is None where the task decides it. `arguments` are its own and the wrapper's.
    """

    request: Request
    wrapper: NamedMethod | None
    scorer: NamedMethod | None
    arguments: dict[str, Any]
    scheduler: str | None
    verbose: Verbose

    @classmethod
    def of(cls, target: Any, method: str | None, options: dict[str, Any]) -> Self:
        given = {name: value for name, value in options.items() if value is not None}
        refuse_options(given, [*DESIGN_OPTIONS, *GENOME_OPTIONS, "pairs"], "a Relief method")
        scheduler, verbose = given.pop("scheduler", None), given.pop("verbose", False)
        reading = {name: given.pop(name) for name in READING_OPTIONS if name in given}
        request = Request.of(target, reading | {"counts": False}, verbose)
        wrapper, scorer = _choose(method, given.pop("scorer", None))
        call = cls(request, wrapper, scorer, given, scheduler, verbose)
        call._wrapper_arguments()
        if scheduler is not None and given.get("device") == "cuda":
            both = Option("scheduler"), " or ", Option("device", "cuda")
            raise refusal("A cluster's workers use their CPUs. Give ", *both, ".")
        with cluster_at(scheduler):
            pass  # a wrong address should not wait for a large file
        if scorer is not None:
            if scorer.task and request.task not in ("auto", scorer.task):
                fault = f"{scorer.title} does not do {request.task}. Change "
                raise refusal(fault, Option("task"), " or the method.")
            call._scorer_arguments(scorer)
        return call

    @property
    def seed(self) -> Any:
        return self.arguments.get("random_state", 0)

    def load(self, data: Any, notes: Notes) -> tuple[Dataset, Reading]:
        return load(data, self.request, notes, self.scorer.task if self.scorer else None)

    def build(self, data: Dataset, **selection: Any) -> tuple[Any, str]:
        """The unfitted estimator, and its name for people."""
        scorer = self.scorer or DEFAULTS[data.task]
        common = {"task": data.task, "star": scorer.star, "verbose": self.verbose}
        common["n_jobs"] = self.arguments.get("n_jobs")
        arguments = self._scorer_arguments(scorer)
        if is_name(costs := arguments.get("cost_matrix")):
            arguments["cost_matrix"] = read_costs(Path(str(costs)), data.y)
        estimator = _set_known(getattr(nearhit, scorer.estimator)(), common)
        estimator.set_params(categorical_features=data.nominal, **arguments)
        if self.wrapper is None:
            return estimator.set_params(**selection), scorer.title
        estimator = getattr(nearhit, self.wrapper.estimator)(estimator, **selection)
        estimator.set_params(**self._wrapper_arguments())
        return _set_known(estimator, common | {"random_state": self.seed}), self.wrapper.title

    def fit(
        self, data: Dataset, test: dict[str, Any] | None, notes: Notes, **selection: Any
    ) -> tuple[Any, str]:
        """As `build`, but fitted. `test` has the arguments of a `SelectSignificant` around it."""
        estimator, title = self.build(data, **selection)
        if test is not None:
            estimator = SelectSignificant(estimator, random_state=self.seed, **test)
        with cluster_at(self.scheduler) as client:
            if client is None:
                estimator.fit(data.X, data.y)
            else:
                inner = method_of(estimator).set_params(device="dask")
                estimator.fit(data.X, data.y)
                inner.set_params(device="cpu")  # the client closes here
                notes.add(f"scored on the {len(client.nthreads())} worker(s) of {self.scheduler}")
        n_nominal = int(estimator.is_categorical_.sum())
        around = f" around {(self.scorer or DEFAULTS[data.task]).title}" if self.wrapper else ""
        kinds = f"{data.X.shape[1] - n_nominal:,} numeric, {n_nominal:,} nominal"
        notes.add(f"method: {title}{around}; features: {kinds}")
        _note_adjustments(estimator, data, notes)
        if hasattr(estimator, "pair_coverage_") and self.verbose is not True:  # else it has said so
            notes.add(f"the subsets held {estimator.pair_coverage_:.1%} of all pairs of features")
        if test is not None:
            notes.add(permutation_verdict(estimator))
        return estimator, title

    def _scorer_arguments(self, scorer: NamedMethod) -> dict[str, Any]:
        given = {name: value for name, value in self.arguments.items() if name not in _OF_WRAPPERS}
        known = getattr(nearhit, scorer.estimator)().get_params()
        if lacking := [Option(name) for name in given if name not in known]:
            remedy = ". Leave it out, or change the method."
            raise refusal(f"{scorer.title} has no ", lacking[0], remedy)
        if re.fullmatch(r"-?\d+", str(given.get("n_neighbors"))):
            given["n_neighbors"] = int(given["n_neighbors"])
        return given

    def _wrapper_arguments(self) -> dict[str, Any]:
        given = {name: self.arguments[name] for name in _OF_WRAPPERS if name in self.arguments}
        for name, value in given.items():
            if self.wrapper != find_method(owner := _OF_WRAPPERS[name], "method"):
                raise refusal(Option(name), " belongs to ", Option("method", owner), ". Add that.")
            if name in ("step", "subset_size") and value >= 1 and value % 1 == 0:
                given[name] = int(value)
        return given


def take_test_options(options: dict[str, Any], is_wanted: bool) -> dict[str, Any] | None:
    """The arguments of `SelectSignificant`, or None for no test."""
    given = {name: value for name in TEST_OPTIONS if (value := options.pop(name, None)) is not None}
    if options.pop("independent", False) or options.pop("dependence", "auto") is None:
        given["dependence"] = None
    if given and not is_wanted:
        fault = " belongs to the test. Add "
        name = next(iter(given)).replace("dependence", "independent")
        raise refusal(Option(name), fault, Option("significance", True), ".")
    return given if is_wanted else None


def refuse_options(options: dict[str, Any], names: list[str], method: str | Option) -> None:
    for name in names:
        if options.get(name) is not None:
            raise refusal(Option(name), " does not apply to ", method, ". Leave one out.")


def _choose(
    method: str | None, scorer: str | None
) -> tuple[NamedMethod | None, NamedMethod | None]:
    """The wrapper, if any, and the scorer, unless the task decides it."""
    outer, inner = find_method(method or "auto", "method"), find_method(scorer or "auto", "scorer")
    if inner and inner.wraps:
        fault = " is a wrapper itself. Give it as the "
        raise refusal(Option("scorer", scorer), fault, Option("method"), ".")
    if outer and outer.wraps:
        return outer, inner
    if inner:
        fault = " needs a wrapper around it: "
        raise refusal(Option("scorer"), fault, Option("method", "turf"), ", vls or iterative.")
    return None, outer


def _note_adjustments(fitted: Any, data: Dataset, notes: Notes) -> None:
    names = data.X.columns
    if fitted.ramp_:
        notes.add(
            "ramp: numbers count as equal within 5% of their range, and as different from 10% on"
        )
    if getattr(fitted, "n_neighbors", None) == "auto" and fitted.n_neighbors_ > 10:
        count = fitted.n_neighbors_
        notes.add(f"neighbours: {count} from each class, as the table is long and mixed")
    if clipped := [*names[fitted.is_clipped_], *[data.target] * fitted.target_is_clipped_]:
        notes.add(f"far outliers clipped in: {listing(clipped)}")
    firsts = enumerate(fitted.copy_of_.tolist())
    if copies := [f"{names[copy]} = {names[first]}" for copy, first in firsts if copy != first]:
        notes.add(f"exact copies, counted once: {listing(copies)}")
    if n_repeats := getattr(fitted, "n_repeated_rows_", 0):
        notes.add(f"the test counts repeated rows once, which leaves out {n_repeats:,}")
    if (n_used := getattr(fitted, "n_rows_used_", len(data.X))) < len(data.X):
        notes.add(f"the scores come from {n_used:,} of the {len(data.X):,} rows")


def _set_known(estimator: Any, arguments: dict[str, Any]) -> Any:
    known = estimator.get_params(deep=False)
    return estimator.set_params(**{name: arguments[name] for name in arguments if name in known})
