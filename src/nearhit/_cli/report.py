"""`nearhit report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nearhit
from nearhit._cli.inputs import File, Input, sources, with_every_core
from nearhit._cli.messages import tell, with_flags
from nearhit._cli.outputs import (
    checked_output,
    start_plotting,
)
from nearhit._cli.scoring import Scoring, Testing
from nearhit._cli.searching import DesignFlags


def report(
    file: File,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", metavar="FILE")] = Path("report.html"),
    options: Input = Input(),
    design: DesignFlags = DesignFlags(),
    scoring: Scoring = Scoring(),
    testing: Testing = Testing(),
    command: Annotated[str, Parameter(parse=False)] = "",
) -> None:
    """Write one web page on what matters and how, what acts together, and which few to keep.

    With --method, or another option of Relief, the page gives that method's ranking.

    Parameters
    ----------
    file
        A table or a genome, in any format that is read; - is standard input.
    output
        The page's name.
    """
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--output {output} names no web page. End it in .html.")
    checked_output(sources(file, options, design, scoring), output)
    start_plotting()
    given = with_every_core(options, design, scoring, testing)
    if scoring.method or scoring.is_of_relief(testing):
        with_flags(nearhit.rank(file, significance=True, **given), command).to_html(output)
    else:
        with_flags(nearhit.find(file, **given), command).to_html(output)
    tell(f"wrote {output}")
