"""`SelectMinimal` and the search of `find`, for the commands that also take Relief's options."""

import sys
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import nearhit
from nearhit._cli.find_inputs import Study
from nearhit._cli.finding import Design, Search
from nearhit._cli.messages import as_flag, tell
from nearhit._cli.scoring import Scoring
from nearhit._cli.significance import Testing
from nearhit._utils.messages import Option, listing

if TYPE_CHECKING:
    from nearhit import SelectMinimal

N_FOLDS = 5
FEWEST_ROWS_FOR_FOLDS = 4 * N_FOLDS


def as_search(design: Design, scoring: Scoring, testing: Testing) -> Search:
    given: dict[str, Any] = {"alpha": testing.alpha, "control": testing.control}
    given |= {"seed": scoring.seed, "jobs": scoring.jobs, "scheduler": scoring.scheduler}
    return Search(**vars(design), **{k: v for k, v in given.items() if v is not None})


def refuse_design(design: Design, method: str, allowed: Collection[str] = ()) -> None:
    for name, value in vars(design).items():
        if value != getattr(Design, name) and name not in allowed:
            raise ValueError(f"{as_flag(Option(name))} does not apply to {method}. Leave one out.")


def fit_minimal(
    study: Study, scoring: Scoring, count: int | None = None, n_resamples: int = 0
) -> "SelectMinimal":
    data = study.data
    if count is None and len(data.X) < FEWEST_ROWS_FOR_FOLDS:
        raise ValueError(f"{len(data.X)} rows are too few to choose a count. Give --keep N.")
    return nearhit.SelectMinimal(
        count,
        cv=N_FOLDS if len(data.X) >= FEWEST_ROWS_FOR_FOLDS else "auto",
        n_resamples=n_resamples,
        task=data.task,
        categorical_features=data.nominal,
        random_state=scoring.seed or 0,
        n_jobs=-1 if scoring.jobs is None else scoring.jobs,
        verbose=sys.stderr.isatty() or "auto",
    ).fit(data.X, study.y, study.covariates, study.groups)


def tell_steps(fitted: "SelectMinimal") -> None:
    if len(fitted.results_):
        measured = ", with the share of the target explained in held-out rows"
        tell(f"in order of entry{measured * (fitted.curve_ is not None)}:")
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
        tell("; ".join(parts))
