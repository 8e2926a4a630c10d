"""`nearhit select`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nearhit
from nearhit._cli.inputs import File, Input, load, sources
from nearhit._cli.messages import tell
from nearhit._cli.outputs import check_outputs
from nearhit._cli.scoring import Scoring, fit, required_task, worded_in_flags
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
        Delimited text, Excel, Parquet, ARFF, GAMETES, or PLINK .bed or .raw; - is standard input.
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
    from nearhit._readers.reading import counted
    from nearhit._warnings import listing

    if significance == (keep is not None or threshold is not None):
        raise ValueError(
            "Say which features to keep: --keep N, --threshold SCORE, or else --significance."
        )
    if threshold not in (None, "bound") and not re.fullmatch(
        r"-?\d*\.?\d+(e-?\d+)?", threshold or ""
    ):
        raise ValueError(f"--threshold is {threshold}. Give a score such as 0.05, or bound.")
    alpha = testing.alpha
    test = (replace(testing, alpha=None) if threshold == "bound" else testing).arguments(
        significance
    )
    if keep is not None and keep < 1:
        raise ValueError(f"--keep is {keep}. Give a whole number of at least 1.")
    output = None if str(output) == "-" else output
    check_outputs(sources(file, options), output=output)
    check_format(output)
    data = load(file, options, required_task(scoring, options))
    lowest = None if threshold in (None, "bound") else float(threshold or 0)
    if threshold == "bound":
        with worded_in_flags():
            n_queries = min(scoring.iterations or len(data.X), len(data.X))
            lowest = nearhit.metrics.chebyshev_threshold(
                n_queries, 0.05 if alpha is None else alpha
            )
        tell(f"threshold: {lowest:.4f}, a loose bound; --significance finds far weaker signals")
    fitted, _ = fit(scoring, data, test, n_features_to_select=keep, threshold=lowest)
    kept = data.X.columns[fitted.get_support()].tolist()
    if not kept:
        raise ValueError("No feature passed, so nothing was written. Use --keep N for the best N.")
    reading = data.in_full([*kept, data.target])
    write_columns(reading, [*kept, data.target], output)
    n_rows = len(reading.table)
    also = ", those without a target too" if n_rows > len(data.X) else ""
    tell(f"wrote {listing(kept, 10)}, and the target; {counted(n_rows, 'row')}{also}")
