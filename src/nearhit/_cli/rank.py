"""`nearhit rank`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from nearhit._cli import results
from nearhit._cli.figures import check_plot, save_plot
from nearhit._cli.inputs import File, Input, check_count, load, sources
from nearhit._cli.messages import tell
from nearhit._cli.scoring import Scoring, fit, required_task
from nearhit._cli.significance import Testing
from nearhit._io.writers.files import check_outputs, format_of, write_result

_MOST_ROWS_ON_A_TERMINAL = 50
_FEWEST_FOR_POSITIONS = 1000


def rank(
    file: File,
    /,
    *,
    top: Annotated[int | None, Parameter(metavar="N")] = None,
    format: Literal["table", "csv", "json"] | None = None,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FILE")] = None,
    plot: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    plot_kind: Literal["bars", "position", "manhattan"] | None = None,
    significance: bool = False,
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
    """
    check_count("--top", top)
    output = None if str(output) == "-" else output
    check_outputs([*sources(file, options), *scoring.files], output=output, plot=plot)
    style = format or format_of(output)
    if plot:
        check_plot(plot)
    elif plot_kind:
        raise ValueError("--plot-kind needs a file to draw in. Add --plot FILE.")

    test = testing.arguments(significance)
    data = load(file, options, required_task(scoring, options))
    if plot_kind == "manhattan" and not data.is_genome:
        raise ValueError("--plot-kind manhattan needs the positions that come with a .bed file.")
    fitted, method = fit(scoring, data, test)
    n_features = data.X.shape[1]
    if plot:
        from nearhit.plot import by_position, manhattan, ranking

        usual = "position" if n_features >= _FEWEST_FOR_POSITIONS else "bars"
        kind = plot_kind or ("manhattan" if data.is_genome else usual)
        if kind == "manhattan":
            save_plot(lambda: manhattan(fitted, data.X, top=min(top or 5, 20)), plot)
        elif kind == "bars":
            save_plot(lambda: ranking(fitted, top=top or 20), plot)
        else:
            save_plot(lambda: by_position(fitted, top=min(top or 5, 20)), plot)

    if output is None and style == "table" and sys.stdout.isatty():
        features = results.Ranking(fitted, data, top or _MOST_ROWS_ON_A_TERMINAL)
        results.show(features)
        if top is None and len(features) < n_features:
            tell(f"the best {len(features)} of {n_features:,}; --top or --output gives more")
        return
    result = {"method": method, "task": data.task, "target": data.target, "rows": len(data.X)}
    text = results.render(result | {"features": results.Ranking(fitted, data, top)}, style)
    write_result(text, output)
