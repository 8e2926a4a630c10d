"""`nearhit compare`."""

from typing import Annotated, Literal

from cyclopts import Parameter

import nearhit
from nearhit._cli.inputs import File, Input, sources, with_every_core
from nearhit._cli.outputs import (
    Destination,
    Image,
    Output,
    checked_output,
    save_plot,
)
from nearhit._cli.scoring import Scoring


def compare(
    file: File,
    /,
    *,
    folds: Annotated[int, Parameter(metavar="N")] = 5,
    quick: bool = False,
    format: Literal["table", "csv", "json"] | None = None,
    output: Output = None,
    plot: Image = None,
    options: Input = Input(),
    scoring: Scoring = Scoring(),
) -> None:
    """Compare weighting features with selecting them, by the nearest neighbour's accuracy.

    Each procedure chooses its features without the rows on which it is then tested.

    Parameters
    ----------
    file
        A table in any format that is read, or a PLINK .bed; - is standard input.
    folds
        How many folds, both for testing and, within each, for choosing the number of features.
    quick
        Of the procedures that remove features, run only the two that rank them once.
    format
        The default is a table, or what the name of the --output file says.
    output
        Write to this file in place of standard output.
    plot
        Draw the accuracy as features leave, in this .png, .svg, .pdf or .jpg file.
    """
    output = checked_output(sources(file, options, scoring), output, plot=plot)
    destination = Destination.of(output, format)
    result = nearhit.compare(file, folds=folds, quick=quick, **with_every_core(options, scoring))
    destination.write(result)
    save_plot(result.plot, plot)
