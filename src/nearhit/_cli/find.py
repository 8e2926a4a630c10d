"""`nearhit find`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import nearhit
from nearhit._cli.inputs import File, Input, sources, with_every_core
from nearhit._cli.outputs import (
    Destination,
    Image,
    Output,
    Top,
    by_trait,
    checked_output,
    save_plot,
)
from nearhit._cli.searching import SearchFlags


def find(
    file: File,
    /,
    *more_files: Path,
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
    more_files
        The rest of a genome that lies in several files, as in chr*.bed.
    top
        Give only the best N features. The default is all, but on a terminal those that pass and
        a few more.
    format
        The default is a table, or what the name of the --output file says.
    output
        Write to this file in place of standard output. Several traits get a file each.
    plot
        Draw the p-values in this .png, .svg, .pdf or .jpg file.
    qq
        Draw the p-values of the trends against those of chance, in a file of the same kinds.
    """
    read = [each for path in (file, *more_files) for each in sources(path, options, search)]
    output = checked_output(read, output, plot=plot, qq=qq)
    destination = Destination.of(output, format, top)
    found = nearhit.find([file, *more_files], **with_every_core(options, search))
    for result, paths in by_trait(found, read, output=output, plot=plot, qq=qq):
        save_plot(partial(result.plot, top=top) if top else result.plot, paths["plot"])
        if qq is not None:
            save_plot(partial(nearhit.plot.qq, result.features["trend_p"]), paths["qq"])
        if output is not None or result is found:
            replace(destination, path=paths["output"]).write(result)
    if output is None and isinstance(found, dict):
        destination.write_traits(found)
