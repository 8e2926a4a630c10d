"""`nearhit select`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nearhit
from nearhit._cli.inputs import File, Input, check_count, load, sources
from nearhit._cli.messages import tell
from nearhit._cli.outputs import check_outputs
from nearhit._cli.scoring import Scoring, fit, required_task
from nearhit._cli.significance import Testing


def select(
    file: File,
    /,
    *,
    keep: Annotated[int | None, Parameter(metavar="N")] = None,
    threshold: Annotated[str | None, Parameter(metavar="SCORE", allow_leading_hyphen=True)] = None,
    significance: bool = False,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FILE")] = None,
    options: Input = Input(),
    scoring: Scoring = Scoring(),
    testing: Testing = Testing(),
) -> None:
    """Write a table's best columns and its target, with their values unchanged.

    Parameters
    ----------
    file
        A table in any format that is read, or a PLINK .bed; - is standard input.
    keep
        How many features to keep.
    threshold
        The lowest score to keep, or bound for the loose bound 1/√(alpha × rows).
    significance
        Keep the features whose scores are higher than chance would give.
    output
        A .csv, .tsv, .xlsx, .parquet, .arff or .raw file; add .gz to compress text. The default
        is standard output.
    """
    from nearhit._cli.tables import check_format, write_columns
    from nearhit._readers.remarks import counted
    from nearhit._readers.settings import parse_size
    from nearhit._utils.messages import listing

    if significance == (keep is not None or threshold is not None):
        raise ValueError(
            "Say which features to keep: --keep N, --threshold SCORE, or else --significance."
        )
    check_count("--keep", keep)
    is_bound = threshold == "bound"
    lowest = None if threshold is None or is_bound else _parse_score(threshold)
    test = (replace(testing, alpha=None) if is_bound else testing).arguments(significance)
    output = None if str(output) == "-" else output
    check_outputs(sources(file, options), output=output)
    check_format(output)
    data = load(file, options, required_task(scoring, options))
    if is_bound:
        lowest = _bound(len(data.X), scoring.iterations, testing.alpha)
    fitted, _ = fit(scoring, data, test, n_features_to_select=keep, threshold=lowest)
    kept = data.X.columns[fitted.get_support()].tolist()
    if not kept:
        raise ValueError("No feature passed, so nothing was written. Use --keep N for the best N.")
    reading = data.in_full([*kept, data.target])
    write_columns(reading, [*kept, data.target], output, parse_size(options.max_size))
    n_rows = len(reading.table)
    also = ", those without a target too" if n_rows > len(data.X) else ""
    tell(f"wrote {listing(kept, 10)}, and the target; {counted(n_rows, 'row')}{also}")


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
