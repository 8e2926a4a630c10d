"""`nearhit report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nearhit
from nearhit._cli.inputs import File, Input, sources, with_every_core
from nearhit._cli.messages import tell, with_flags
from nearhit._cli.outputs import (
    by_trait,
    checked_output,
    start_plotting,
)
from nearhit._cli.scoring import Scoring, Testing
from nearhit._cli.searching import DesignFlags


def report(
    file: File,
    /,
    *more_files: Path,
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
    more_files
        The rest of a genome that lies in several files, as in chr*.bed.
    output
        The page's name. Several traits get a page each.
    """
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--output {output} names no web page. End it in .html.")
    files = [file, *more_files]
    read = [each for path in files for each in sources(path, options, design, scoring)]
    checked_output(read, output)
    start_plotting()
    given = with_every_core(options, design, scoring, testing)
    if scoring.method or scoring.is_of_relief(testing):
        if more_files:
            raise ValueError("Relief's ranking takes one file. Give one, or leave out --method.")
        found = nearhit.rank(file, significance=True, **given)
    else:
        found = nearhit.find(files, **given)
    for result, paths in by_trait(found, read, output=output):
        with_flags(result, command).to_html(paths["output"])
        tell(f"wrote {paths['output']}")
