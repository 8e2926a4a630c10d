"""`nearhit inspect`."""

from typing import Literal

import nearhit
from nearhit._cli.inputs import File, Input, arguments, sources
from nearhit._cli.outputs import Destination, Output, Top, checked_output

_MOST_COLUMNS_ON_A_TERMINAL = 50


def inspect(
    file: File,
    /,
    *,
    top: Top = None,
    format: Literal["table", "json"] | None = None,
    output: Output = None,
    options: Input = Input(),
) -> None:
    """Show how a file is read, and what is in doubt. Works on files that the others refuse.

    Parameters
    ----------
    file
        A table in any format that is read, or a PLINK .bed; - is standard input.
    top
        Describe only the first N columns, and the target. The default is 50 on a terminal, and
        else 10,000.
    format
        The default is a table, or JSON for an --output file that ends in .json.
    output
        Write to this file in place of standard output.
    """
    output = checked_output(sources(file, options), output)
    suffix = output.suffix.lower() if output else ""
    if format is None and suffix not in ("", ".json", ".txt"):
        raise ValueError(f"--output can't write this result as {suffix}. Use .json or .txt.")
    destination, given = Destination.of(output, format), arguments(options)
    if top is not None or destination.is_terminal:
        given["top"] = _MOST_COLUMNS_ON_A_TERMINAL if top is None else top
    destination.write(nearhit.inspect(file, **given))
