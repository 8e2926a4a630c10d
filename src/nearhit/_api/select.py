"""`select`: a few columns to keep, from a file or a data frame."""

import math
from contextlib import suppress
from typing import Any

from nearhit._api.find import (
    GENOME_OPTIONS,
    cluster_at,
    search,
    searched_table,
    take_genome_options,
)
from nearhit._api.scoring import ReliefCall, refuse_options, take_test_options
from nearhit._io.loading.dataset import Dataset, load
from nearhit._io.loading.request import DESIGN_OPTIONS, READING_OPTIONS, Request
from nearhit._io.reading import Reading
from nearhit._io.settings import parse_size
from nearhit._results.findings import study_of
from nearhit._results.report import FEWEST_ROWS_FOR_FOLDS
from nearhit._results.selection import Selection
from nearhit._results.text import count_passed
from nearhit._search.accuracy import accuracy
from nearhit._search.cautions import warn_of_ids
from nearhit._search.minimal.selector import SelectMinimal
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import open_workers
from nearhit._utils.flags import takes_flag_names
from nearhit._utils.messages import Option, listing
from nearhit._utils.notes import Notes, taking_notes
from nearhit._utils.options import count
from nearhit._utils.remarks import refusal
from nearhit.metrics import chebyshev_threshold

_RUNNING = ("dependence", "random_state", "n_jobs", "verbose")
_OF_RELEVANT = ("alpha", "control", "pairs")
_OF_SEARCHES = {*READING_OPTIONS, *DESIGN_OPTIONS, *GENOME_OPTIONS, *_RUNNING, *_OF_RELEVANT}
_MINIMAL, _N_FOLDS = Option("method", "minimal"), 5

Chosen = tuple[Dataset, Reading, Any, Any]  # with the fitted selector, and the features' places


@takes_flag_names
def select(
    data: Any,
    target: Any = None,
    *,
    method: str | None = None,
    keep: int | None = None,
    n_resamples: int = 0,
    **options: Any,
) -> Selection:
    """Choose a few columns that predict the target well.

    Parameters
    ----------
    data, target
        As for `find`.
    method : str, optional
        "minimal", the default, is `SelectMinimal`. "relevant" keeps every column that `find`
        passes. A Relief method's name, or any of its options, keeps the best of that ranking.
    keep : int, optional
        How many features to keep. The default is as many as help to predict. A Relief method
        needs this, or a `threshold`, or `significance=True`.
    n_resamples : int, default=0
        Say how often each is chosen, over so many random halves of the rows.
    **options
        Any other flag of the command, with `_` for `-`, as for `find` and `rank`.

    Returns
    -------
    Selection

    Examples
    --------
    >>> import nearhit
    >>> nearhit.select("examples/subscribers.csv", "churn").names
    ['contract', 'plan', 'hours', 'months']
    """
    if keep is not None:
        count("keep", keep)
    count("n_resamples", n_resamples, least=0)
    if options.pop("independent", False):
        options["dependence"] = None
    options = {k: value for k, value in options.items() if value is not None or k == "dependence"}
    if not options.get("significance"):
        options.pop("significance", None)
    method = _method_for(method, options)
    if method != "minimal" and n_resamples:
        raise refusal(Option("n_resamples"), " needs ", _MINIMAL, ". Add that.")
    max_bytes = parse_size(options.get("max_size", "2GB"))
    with taking_notes() as notes:
        if method == "minimal":
            chosen = _minimal(data, target, keep, n_resamples, options, notes)
        elif method == "relevant":
            chosen = _relevant(data, target, keep, options, notes)
        else:
            chosen = _by_relief(data, target, method, keep, options, notes)
    dataset, reading, fitted, features = chosen
    return Selection(
        names=dataset.X.columns[sorted(features)].tolist(),
        selector=fitted,
        notes=list(notes),
        _data=dataset,
        _reading=reading,
        _max_bytes=max_bytes,
    )


def _method_for(method: str | None, options: dict[str, Any]) -> str:
    """An option that only a Relief method has asks for one."""
    others = [name for name in options if name not in _OF_SEARCHES]
    method = (method or ("auto" if others else "minimal")).lower()
    if method in ("minimal", "relevant") and (lacking := [n for n in others if n != "scheduler"]):
        fault = Option("method", method), " has no ", Option(lacking[0])
        raise refusal(*fault, ". Leave one of them out.")
    return method


def _minimal(
    data: Any,
    target: Any,
    keep: int | None,
    n_resamples: int,
    options: dict[str, Any],
    notes: Notes,
) -> Chosen:
    refuse_options(options, [*GENOME_OPTIONS, "pairs"], _MINIMAL)
    for name in options.keys() & {"alpha", "control", "scheduler"}:
        remedy = ". Add ", Option("method", "relevant"), "."
        raise refusal(Option(name), " does not apply to ", _MINIMAL, *remedy)
    running = {name: options.pop(name) for name in _RUNNING if name in options}
    dataset, reading = load(data, Request.of(target, options, running.get("verbose")), notes)
    has_folds = len(dataset.y) >= FEWEST_ROWS_FOR_FOLDS
    if keep is None and not has_folds:
        fault = f"{len(dataset.y)} rows are too few to choose a count. Give "
        raise refusal(fault, Option("keep"), " N.")
    fitted = SelectMinimal(
        keep,
        cv=_N_FOLDS if has_folds else "auto",
        n_resamples=n_resamples,
        task=dataset.task,
        categorical_features=dataset.nominal,
        **running,
    )
    with open_workers(fitted.n_jobs, fitted.verbose) as workers:
        warn_of_ids(study := study_of(dataset, fitted, workers))
        choices = fitted._fit_study(study, dataset.X)
        found = accuracy(study, choices) if choices and len(fitted.results_) else None
    for note in study.notes:
        notes.add(note)
    _note_steps(fitted, notes)
    if found:
        both = (
            f"{found.of_chosen:.3f} with such a list, {found.of_all:.3f} with {found.all_columns}"
        )
        notes.add(f"held-out {found.measure} of boosting: {both}")
    return dataset, reading, fitted, fitted.top_features_


def _note_steps(fitted: SelectMinimal, notes: Notes) -> None:
    if len(fitted.results_):
        measured = ", with the share of the target explained in held-out rows"
        notes.add(f"in order of entry{measured * (fitted.curve_ is not None)}:")
    for row in fitted.results_.to_dict("records"):
        parts = [f"  {row['step']}. {row['name']}"]
        if "gain" in row:
            gain = f"{row['gain']:+.1%} ± {row['standard_error']:.1%}"
            parts[0] += f": {row['explained']:.1%} ({gain})"
        if row["partners"]:
            parts.append(f"works with {listing(row['partners'])}")
        if "frequency" in row:
            parts.append(f"chosen in {row['frequency']:.0%} of resamples")
        if row["stand_ins"]:
            parts.append(f"stand-ins: {listing(row['stand_ins'], 4)}")
        notes.add("; ".join(parts))


def _relevant(
    data: Any, target: Any, keep: int | None, options: dict[str, Any], notes: Notes
) -> Chosen:
    genome_options, scheduler = take_genome_options(options), options.pop("scheduler", None)
    given = {name: options.pop(name) for name in (*_RUNNING, *_OF_RELEVANT) if name in options}
    selector = SelectRelevant(device="cpu" if scheduler is None else "dask", **given)
    selector._checked_options()
    with cluster_at(scheduler):
        dataset, reading = load(data, Request.of(target, options, selector.verbose), notes)
        if dataset.is_genome:
            found = search(dataset, selector, genome_options, notes)
            selector, features = found.selector, found.features
        else:
            with searched_table(dataset, selector, genome_options) as study:
                for note in (*study.notes, count_passed(selector)):
                    notes.add(note)
            features = selector.results_
    return dataset, reading, selector, features.query("selected").index[:keep]


def _by_relief(
    data: Any, target: Any, method: str, keep: int | None, options: dict[str, Any], notes: Notes
) -> Chosen:
    threshold, significance = options.pop("threshold", None), options.pop("significance", False)
    if significance == (keep is not None or threshold is not None):
        ways = Option("keep"), ", ", Option("threshold"), ", or else ", Option("significance", True)
        raise refusal("Say which features to keep: ", *ways, ".")
    alpha = options.pop("alpha", 0.05) if threshold == "bound" else None
    lowest = None if threshold in (None, "bound") else _as_score(threshold)
    test = take_test_options(options, significance)
    call = ReliefCall.of(target, method, options)
    dataset, reading = call.load(data, notes)
    if alpha is not None:
        n_queries = min(len(dataset.y), options.get("n_iterations", math.inf))
        lowest = float(chebyshev_threshold(n_queries, alpha=alpha))
        told = f"threshold: {lowest:.4f}, a loose bound; "
        notes.add(told, Option("significance", True), " finds far weaker signals")
    fitted, _ = call.fit(dataset, test, notes, n_features_to_select=keep, threshold=lowest)
    return dataset, reading, fitted, fitted.get_support(indices=True)


def _as_score(threshold: str | float) -> float:
    with suppress(ValueError):
        if math.isfinite(score := float(threshold)):
            return score
    raise refusal(Option("threshold"), f" is {threshold}. Give a score such as 0.05, or bound.")
