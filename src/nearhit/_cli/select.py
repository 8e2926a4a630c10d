"""`nearhit select`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import nearhit
from nearhit._cli.figures import check_plot, save_plot
from nearhit._cli.find_inputs import load_study
from nearhit._cli.finding import Design, files_read, find_in
from nearhit._cli.inputs import Data, File, Input, check_count, load
from nearhit._cli.messages import tell
from nearhit._cli.minimal import as_search, fit_minimal, refuse_design, tell_steps
from nearhit._cli.scoring import Scoring, fit, required_task
from nearhit._cli.significance import Testing
from nearhit._io.writers.files import check_outputs, write_result

if TYPE_CHECKING:
    import numpy as np

_STUDY_FLAGS = ("covar", "covar_name", "groups", "event")


def select(
    file: File,
    /,
    *,
    keep: Annotated[int | None, Parameter(metavar="N")] = None,
    resamples: Annotated[int, Parameter(metavar="N", show_default=False)] = 0,
    threshold: Annotated[str | None, Parameter(metavar="SCORE", allow_leading_hyphen=True)] = None,
    significance: bool = False,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FILE")] = None,
    plot: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    options: Input = Input(),
    design: Design = Design(),
    scoring: Scoring = Scoring(),
    testing: Testing = Testing(),
) -> None:
    """Write a few columns that predict the target well, and the target, with values unchanged.

    --method relevant keeps every column that matters. Any other method, or an option of Relief,
    keeps the best of that ranking.

    Parameters
    ----------
    file
        A table or a genome, in any format that is read; - is standard input.
    keep
        How many features to keep. The default is as many as help to predict.
    resamples
        Say how often each is chosen, over so many random halves of the rows.
    threshold
        The lowest Relief score to keep, or bound for the loose bound 1/√(alpha × rows).
    significance
        Keep the features whose Relief scores are higher than chance would give.
    output
        A .csv, .tsv, .xlsx, .parquet, .arff or .raw file; add .gz to compress text. A .snplist
        gets the names only, for --extract. The default is standard output.
    plot
        Draw the held-out accuracy as features enter, in this .png, .svg, .pdf or .jpg file.
    """
    from nearhit._io.writers.tables import check_format

    check_count("--keep", keep)
    check_count("--resamples", resamples, least=0)
    output = None if str(output) == "-" else output
    check_outputs([*files_read(file, options, design), *scoring.files], output=output, plot=plot)
    if not _is_list(output):
        check_format(output)
    of_relief = {"--threshold": threshold is not None, "--significance": significance}
    of_relief["--permutations"] = testing.permutations is not None
    relief_flags = [*scoring.relief_flags, *filter(of_relief.get, of_relief)]
    method = (
        scoring.method or ("auto" if relief_flags or scoring.scheduler else "minimal")
    ).lower()
    if method in ("minimal", "relevant") and relief_flags:
        raise ValueError(f"--method {method} has no {relief_flags[0]}. Leave one of them out.")
    if method != "minimal" and (plot or resamples):
        raise ValueError(f"--{'plot' if plot else 'resamples'} needs --method minimal. Add that.")

    beside = []
    if method == "minimal":
        _check_minimal(design, scoring, testing, plot)
        study = load_study(file, options, *(getattr(design, name) for name in _STUDY_FLAGS))
        data, beside = study.data, study.names
        tell_steps(fitted := fit_minimal(study, scoring, keep, resamples))
        if plot and len(fitted.results_):
            save_plot(lambda: nearhit.plot.selection(fitted), plot)
        features = fitted.top_features_
    elif method == "relevant":
        found = find_in(file, options, as_search(design, scoring, testing))
        data, beside = found.data, found.study.names
        features = found.features.index[found.features["selected"]][:keep]
    else:
        refuse_design(design, "a Relief method")
        data, features = _by_relief(file, options, scoring, testing, keep, threshold, significance)
    _write(data, data.X.columns[sorted(features)].tolist(), beside, output, options)


def _check_minimal(design: Design, scoring: Scoring, testing: Testing, plot: Path | None) -> None:
    refuse_design(design, "--method minimal", allowed=_STUDY_FLAGS)
    for name, value in (vars(testing) | {"scheduler": scoring.scheduler}).items():
        if value is not None:
            raise ValueError(f"--{name} does not apply to --method minimal. Add --method relevant.")
    if plot:
        check_plot(plot)


def _by_relief(
    file: Path,
    options: Input,
    scoring: Scoring,
    testing: Testing,
    keep: int | None,
    threshold: str | None,
    significance: bool,
) -> tuple[Data, "np.ndarray"]:
    if significance == (keep is not None or threshold is not None):
        raise ValueError(
            "Say which features to keep: --keep N, --threshold SCORE, or else --significance."
        )
    is_bound = threshold == "bound"
    lowest = None if threshold is None or is_bound else _parse_score(threshold)
    test = (replace(testing, alpha=None) if is_bound else testing).arguments(significance)
    data = load(file, options, required_task(scoring, options))
    if is_bound:
        lowest = _bound(len(data.X), scoring.iterations, testing.alpha)
    fitted, _ = fit(scoring, data, test, n_features_to_select=keep, threshold=lowest)
    return data, fitted.get_support(indices=True)


def _is_list(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".snplist"


def _write(
    data: Data, kept: list[str], beside: list[str], output: Path | None, options: Input
) -> None:
    """`beside` are the table's own columns of events, groups and covariates."""
    from nearhit._io.remarks import counted
    from nearhit._io.settings import parse_size
    from nearhit._io.writers.tables import write_columns
    from nearhit._utils.messages import listing

    if not kept:
        raise ValueError("No feature passed, so nothing was written. Use --keep N for the best N.")
    if _is_list(output):
        if not data.is_genome:
            raise ValueError("A .snplist names a genome's variants. For a table, write a .csv.")
        write_result("".join(f"{name}\n" for name in kept), output)
        tell(f"wrote the names of {counted(len(kept), 'variant')}")
        return
    names = [*kept, *beside, data.target]
    reading = data.in_full(names)
    remarks = write_columns(reading, names, output, parse_size(options.max_size))
    for note in remarks.assumed:
        tell(note)
    for warning in remarks.warnings:
        tell(warning, "warning")
    n_rows = len(reading.table)
    also = ", those without a target too" if n_rows > len(data.X) else ""
    tell(f"wrote {listing(names[:-1], 10)}, and the target; {counted(n_rows, 'row')}{also}")


def _parse_score(text: str) -> float:
    try:
        score = float(text)
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise ValueError(f"--threshold is {text}. Give a score such as 0.05, or bound.")
    return score


def _bound(n_rows: int, iterations: int | None, alpha: float | None) -> float:
    n_queries = n_rows if iterations is None else min(iterations, n_rows)
    bound = nearhit.metrics.chebyshev_threshold(n_queries, alpha=0.05 if alpha is None else alpha)
    tell(f"threshold: {bound:.4f}, a loose bound; --significance finds far weaker signals")
    return float(bound)
