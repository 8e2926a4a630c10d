"""`nearhit select`."""

from typing import Annotated

from cyclopts import Parameter

import nearhit
from nearhit._cli.inputs import File, Input, sources, with_every_core
from nearhit._cli.outputs import Image, Output, checked_output, save_plot
from nearhit._cli.scoring import Scoring, Testing
from nearhit._cli.searching import DesignFlags


def select(
    file: File,
    /,
    *,
    keep: Annotated[int | None, Parameter(metavar="N")] = None,
    resamples: Annotated[int, Parameter(metavar="N", show_default=False)] = 0,
    threshold: Annotated[str | None, Parameter(metavar="SCORE", allow_leading_hyphen=True)] = None,
    significance: bool = False,
    output: Output = None,
    plot: Image = None,
    options: Input = Input(),
    design: DesignFlags = DesignFlags(),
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
    from nearhit._results.selection import check_output

    output = checked_output(sources(file, options, design, scoring), output, plot=plot)
    check_output(output)
    given = with_every_core(options, design, scoring, testing)
    is_relief = scoring.is_of_relief(testing) or significance or threshold or scoring.scheduler
    if plot and (scoring.method or ("auto" if is_relief else "minimal")).lower() != "minimal":
        raise ValueError("--plot needs --method minimal. Add that.")
    chosen = nearhit.select(
        file,
        keep=keep,
        n_resamples=resamples,
        threshold=threshold,
        significance=significance,
        **given,
    )
    if chosen.names:
        save_plot(lambda: nearhit.plot.selection(chosen.selector), plot)
    chosen.write(output)
