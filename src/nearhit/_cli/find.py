"""`nearhit find`."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import nearhit
from nearhit._cli import find_results
from nearhit._cli.figures import check_plot, save_plot
from nearhit._cli.finding import Found, Search, files_read, find_in
from nearhit._cli.inputs import File, Input, check_count
from nearhit._cli.messages import tell
from nearhit._io.writers.files import check_outputs, format_of, write_result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS_ON_A_TERMINAL = 50
_NEAR_MISSES_ON_A_TERMINAL = 5
_MOST_BARS, _MOST_NAMED = 20, 10


def find(
    file: File,
    /,
    *,
    top: Annotated[int | None, Parameter(metavar="N")] = None,
    format: Literal["table", "csv", "json"] | None = None,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FILE")] = None,
    plot: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    qq: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    search: Search = Search(),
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
    check_count("--top", top)
    output = None if str(output) == "-" else output
    check_outputs(files_read(file, options, search), output=output, plot=plot, qq=qq)
    style = format or format_of(output)
    for flag, path in {"--plot": plot, "--qq": qq}.items():
        if path:
            check_plot(path, flag)

    found = find_in(file, options, search)
    if plot:
        save_plot(lambda: draw(found, top), plot)
    if qq:
        save_plot(lambda: nearhit.plot.qq(found.features["trend_p"]), qq)

    if output is None and style == "table" and sys.stdout.isatty():
        rows = find_results.one_for_each_signal(found)
        usual = rows["selected"].sum() + _NEAR_MISSES_ON_A_TERMINAL
        count = top or min(usual, _MOST_ROWS_ON_A_TERMINAL)
        find_results.show(found, count)
        if top is None and count < len(rows):
            tell(f"the best {count} of {len(rows):,}; --top or --output gives more")
    else:
        write_result(find_results.render(found, top, style), output)


def draw(found: Found, top: int | None = None) -> "Axes":
    """Bars, or a genome by position, with a line where a lone feature passes."""
    from nearhit.plot import manhattan, ranking
    from nearhit.plot._canvas import ACCENT, MUTED

    if found.genome is not None:
        return manhattan(found.genome, top=_MOST_NAMED)
    results = found.features
    scores = results.set_index("name")["score"].clip(lower=0)
    line = math.log10((results["search"] != "").sum() / found.selector.alpha)
    ax = ranking(scores, top=top or _MOST_BARS)
    for bar, text, score, passes in zip(
        ax.patches, ax.texts, scores, results["selected"], strict=False
    ):
        text.set_text(f"{score:.1f}")
        if not passes:
            bar.set_facecolor(MUTED)
            text.set_color("black")
    ax.axvline(line, color=ACCENT, linewidth=0.8, linestyle="--")
    ax.set_xlabel("−log10 p. Grey bars are not significant.")
    return ax
