"""`nearhit find`."""

from typing import Literal

import nearhit
from nearhit._cli.inputs import File, Input, sources, with_every_core
from nearhit._cli.outputs import Destination, Image, Output, Top, checked_output, save_plot
from nearhit._cli.searching import SearchFlags


def find(
    file: File,
    /,
    *,
    top: Top = None,
    format: Literal["table", "csv", "json"] | None = None,
    output: Output = None,
    plot: Image = None,
    qq: Image = None,
    search: SearchFlags = SearchFlags(),
    options: Input = Input(),
) -> None:
    """Say which features matter, how, and how surely, and which pairs interact.

    Parameters
    ----------
    file
        A table or a genome, in any format that rank reads; - is standard input.
    top
        Give only the best N features. The default is all, but on a terminal those that pass and
        a few more.
    format
        The default is a table, or what the name of the --output file says.
    output
        Write to this file in place of standard output.
    plot
        Draw the p-values in this .png, .svg, .pdf or .jpg file.
    qq
        Draw the p-values of the trends against those of chance, in a file of the same kinds.
    """
    output = checked_output(sources(file, options, search), output, plot=plot, qq=qq)
    destination = Destination.of(output, format, top)
    found = nearhit.find(file, **with_every_core(options, search))
    save_plot(lambda: found.plot(top=top) if top else found.plot(), plot)
    save_plot(lambda: nearhit.plot.qq(found.features["trend_p"]), qq)
    destination.write(found)
