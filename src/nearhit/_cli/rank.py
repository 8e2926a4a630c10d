"""`nearhit rank`."""

from typing import Literal

import nearhit
from nearhit._cli.inputs import File, Input, sources, with_every_core
from nearhit._cli.outputs import Destination, Image, Output, Top, checked_output, save_plot
from nearhit._cli.scoring import Scoring, Testing


def rank(
    file: File,
    /,
    *,
    top: Top = None,
    format: Literal["table", "csv", "json"] | None = None,
    output: Output = None,
    plot: Image = None,
    plot_kind: Literal["bars", "position", "manhattan"] | None = None,
    significance: bool = False,
    independent: bool = False,
    options: Input = Input(),
    scoring: Scoring = Scoring(),
    testing: Testing = Testing(),
) -> None:
    """Rank the features of a table, best first.

    Parameters
    ----------
    file
        A table in any format that is read, or a PLINK .bed; - is standard input.
    top
        Give only the best N. The default is all, but 50 in the table on a terminal.
    format
        The default is a table, or what the name of the --output file says.
    output
        Write to this file in place of standard output.
    plot
        Draw the scores in this .png, .svg, .pdf or .jpg file.
    plot_kind
        The default is bars, but from 1,000 features on every score by its position, and for a .bed
        a Manhattan plot.
    significance
        Test which scores are higher than chance would give, by permuting the rows.
    independent
        In that test, take the rows as independent, and seek no order or groups among them.
    """
    output = checked_output(sources(file, options, scoring), output, plot=plot)
    destination = Destination.of(output, format, top)
    if plot_kind and not plot:
        raise ValueError("--plot-kind needs a file to draw in. Add --plot FILE.")
    scores = nearhit.rank(
        file,
        significance=significance,
        independent=independent,
        **with_every_core(options, scoring, testing),
    )
    save_plot(lambda: scores.plot(plot_kind, top=top), plot)
    destination.write(scores)
