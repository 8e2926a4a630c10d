"""`nearhit find`."""

import math
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

import nearhit
from nearhit._cli import find_results
from nearhit._cli.figures import check_plot, save_plot
from nearhit._cli.find_inputs import covariate_file, load_study
from nearhit._cli.inputs import Data, File, Input, check_count, sources
from nearhit._cli.messages import tell
from nearhit._cli.outputs import check_outputs, format_of, write_result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nearhit import SelectRelevant

_TEST = Group("Test", sort_key=2)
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
    covar: Annotated[
        tuple[str, ...],
        Parameter(alias="--covariates", group=_TEST, metavar="NAMES|FILE", show_default=False),
    ] = (),
    groups: Annotated[str | None, Parameter(group=_TEST, metavar="NAME")] = None,
    event: Annotated[str | None, Parameter(group=_TEST, metavar="NAME")] = None,
    pairs: Annotated[Literal["auto", "all", "none"], Parameter(group=_TEST)] = "auto",
    alpha: Annotated[float, Parameter(group=_TEST)] = 0.05,
    control: Annotated[Literal["fwer", "fdr"], Parameter(group=_TEST)] = "fwer",
    seed: Annotated[int, Parameter(group=_TEST, metavar="N")] = 0,
    jobs: Annotated[int, Parameter(group=_TEST, metavar="N", show_default=False)] = -1,
    scheduler: Annotated[str | None, Parameter(group=_TEST, metavar="ADDRESS")] = None,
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
    covar
        Test what matters beyond these columns, with commas between, or beyond all those of a
        second file, joined by ID.
    groups
        The column that says which rows belong together, such as a patient's ID.
    event
        The target is a time, and this column says whether the event happened then (1) or not (0).
    pairs
        auto tests every pair up to about a minute's work, and then those of the strongest features.
    alpha
        The error rate to allow.
    control
        What alpha bounds: fwer is the chance of any false discovery, and fdr their expected share.
    seed
        Seeds the rows that the neighbour search draws from a long table.
    jobs
        Threads. The default is one for each core; the results are the same for any number.
    scheduler
        Scan the pairs on the Dask cluster at this address, such as tcp://HOST:8786.
    """
    from nearhit._cluster.cluster import connect
    from nearhit._utils.options import share

    check_count("--top", top)
    share("alpha", alpha)
    output = None if str(output) == "-" else output
    inputs = [*sources(file, options), *filter(None, [covariate_file(covar)])]
    check_outputs(inputs, output=output, plot=plot)
    style = format or format_of(output)
    if plot:
        check_plot(plot)

    with nullcontext() if scheduler is None else connect(scheduler):
        data, y, covariates, labels = load_study(file, options, covar, groups, event)
        fitted = nearhit.SelectRelevant(
            alpha,
            control=control,
            pairs=None if pairs == "none" else pairs,
            task=data.task,
            categorical_features=data.nominal,
            random_state=seed,
            n_jobs=jobs,
            device="cpu" if scheduler is None else "dask",
            verbose=sys.stderr.isatty() or "auto",
        ).fit(data.X, y, covariates, labels)
    _tell_verdict(fitted)
    if plot:
        save_plot(lambda: _draw(fitted, data, top), plot)

    if output is None and style == "table" and sys.stdout.isatty():
        usual = fitted.get_support().sum() + _NEAR_MISSES_ON_A_TERMINAL
        count = top or min(usual, _MOST_ROWS_ON_A_TERMINAL)
        find_results.show(fitted, data, count)
        if top is None and count < fitted.n_features_in_:
            tell(f"the best {count} of {fitted.n_features_in_:,}; --top or --output gives more")
    else:
        write_result(find_results.render(fitted, data, top, style), output)


def _tell_verdict(fitted: "SelectRelevant") -> None:
    if fitted.n_repeated_rows_:
        tell(f"repeated rows count once, which leaves out {fitted.n_repeated_rows_:,}")
    rate = "false discovery rate" if fitted.control == "fdr" else "family-wise error rate"
    tell(
        f"{fitted.get_support().sum():,} of {fitted.n_features_in_:,} features are significant "
        f"at a {rate} of {100 * fitted.alpha:g}%"
    )
    if n_pairs := math.comb(fitted.n_features_in_pairs_, 2):
        tell(f"pairs that interact: {len(fitted.pairs_):,} of {n_pairs:,}")


def _draw(fitted: "SelectRelevant", data: Data, top: int | None) -> "Axes":
    """Bars, or a genome by position, with a line where a lone feature passes."""
    from nearhit.plot import manhattan, ranking
    from nearhit.plot._canvas import ACCENT, MUTED

    results, title = fitted.results_, "−log10 p"
    scores = results.set_index("name")["score"].clip(lower=0)
    line = math.log10((results["search"] != "").sum() / fitted.alpha)
    if data.is_genome:
        ax = manhattan(scores, data.X, top=min(int(results["selected"].sum()), _MOST_NAMED))
        ax.axhline(line, color=ACCENT, linewidth=0.8, linestyle="--")
        ax.set_ylabel(title)
        return ax
    ax = ranking(scores, top=top or _MOST_BARS)
    for bar, text, score, passes in zip(
        ax.patches, ax.texts, scores, results["selected"], strict=False
    ):
        text.set_text(f"{score:.1f}")
        if not passes:
            bar.set_facecolor(MUTED)
            text.set_color("black")
    ax.axvline(line, color=ACCENT, linewidth=0.8, linestyle="--")
    ax.set_xlabel(f"{title}. Grey bars are not significant.")
    return ax
