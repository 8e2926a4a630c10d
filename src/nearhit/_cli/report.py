"""`nearhit report`."""

import warnings
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nearhit
from nearhit._cli.figures import start_plotting
from nearhit._cli.finding import Design, files_read, find_in
from nearhit._cli.inputs import File, Input, load
from nearhit._cli.messages import tell
from nearhit._cli.minimal import FEWEST_ROWS_FOR_FOLDS, as_search, fit_minimal, refuse_design
from nearhit._cli.scoring import Scoring, fit, required_task
from nearhit._cli.significance import Testing
from nearhit._io.writers.files import check_outputs, whole_file


def report(
    file: File,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", metavar="FILE")] = Path("report.html"),
    options: Input = Input(),
    design: Design = Design(),
    scoring: Scoring = Scoring(),
    testing: Testing = Testing(),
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
    check_outputs([*files_read(file, options, design), *scoring.files], output=output)
    start_plotting()
    from nearhit._cli.reports import findings, page, ranking

    if scoring.method or scoring.relief_flags or testing.permutations is not None:
        refuse_design(design, "a Relief method")
        data = load(file, options, required_task(scoring, options))
        template = "ranking"
        values = ranking.contents(*fit(scoring, data, testing.arguments(True)), data)
    else:
        found, minimal = find_in(file, options, as_search(design, scoring, testing)), None
        data, template = found.data, "genome" if found.genome else "findings"
        has_finds = found.features["selected"].any()
        if has_finds and not found.genome and len(data.X) >= FEWEST_ROWS_FOR_FOLDS:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", nearhit.NearhitWarning)  # the search has given them
                minimal = fit_minimal(found.study, scoring)
        values = findings.contents(found, minimal)
    text = page.render(
        template, "standard input" if str(file) == "-" else file.name, data, **values
    )
    with whole_file(output) as stream:
        stream.write(text.encode(errors="backslashreplace"))
    tell(f"wrote {output}")
