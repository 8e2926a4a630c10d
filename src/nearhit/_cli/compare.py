"""`nearhit compare`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import nearhit
from nearhit._cli.figures import check_plot, save_plot
from nearhit._cli.inputs import Data, File, Input, check_count, load, sources
from nearhit._cli.messages import tell
from nearhit._cli.scoring import Scoring, build, required_task
from nearhit._io.writers.files import as_csv, check_outputs, format_of, write_result

_MANY_DIFFS = 1e12  # some minutes of leave(0,1)


def compare(
    file: File,
    /,
    *,
    folds: Annotated[int, Parameter(metavar="N")] = 5,
    quick: bool = False,
    format: Literal["table", "csv", "json"] | None = None,
    output: Annotated[Path | None, Parameter(alias="-o", metavar="FILE")] = None,
    plot: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    options: Input = Input(),
    scoring: Scoring = Scoring(),
) -> None:
    """Compare weighting features with selecting them, by the nearest neighbour's accuracy.

    Each procedure chooses its features without the rows on which it is then tested.

    Parameters
    ----------
    file
        A table in any format that is read, or a PLINK .bed; - is standard input.
    folds
        How many folds, both for testing and, within each, for choosing the number of features.
    quick
        Of the procedures that remove features, run only the two that rank them once.
    format
        The default is a table, or what the name of the --output file says.
    output
        Write to this file in place of standard output.
    plot
        Draw the accuracy as features leave, in this .png, .svg, .pdf or .jpg file.
    """
    check_count("--folds", folds, least=2)
    if scoring.scheduler is not None:
        raise ValueError("--scheduler serves find, rank, select and report only. Leave it out.")
    output = None if str(output) == "-" else output
    check_outputs([*sources(file, options), *scoring.files], output=output, plot=plot)
    style = format or format_of(output)
    if plot:
        check_plot(plot)
    data = load(file, options, required_task(scoring, options))
    result, curves = _run(data, scoring, folds, quick)
    text = _render(result, style)
    write_result(text, output)
    if plot:
        save_plot(lambda: _draw(curves, result["measure"]), plot)


def _run(data: Data, scoring: Scoring, n_folds: int, quick: bool) -> tuple[dict[str, Any], Any]:
    from nearhit._data.containers import require_plain
    from nearhit._relief.learners.comparison import compare_procedures

    require_plain(data.X, "nearhit compare")
    n_rows, n_features = data.X.shape
    if n_rows < 2 * n_folds:
        raise ValueError(
            f"{n_rows} rows are too few for {n_folds} folds, which need 2 each. "
            "Give more rows or fewer --folds."
        )
    if not quick and (n_rows * n_features * n_folds) ** 2 / 4 > _MANY_DIFFS:
        tell("at this size, ranking again after each removal is slow; --quick leaves that out")
    scorer, method = build(scoring, data)
    scorer.set_params(**{name: False for name in scorer.get_params() if name.endswith("verbose")})
    given: dict[str, Any] = {"task": data.task, "categorical_features": data.nominal}
    given |= {"random_state": scoring.seed or 0, "n_jobs": scoring.jobs or -1}
    outcomes = compare_procedures(
        scorer,
        data.X.to_pandas() if data.is_genome else data.X,
        data.y,
        name=method,
        n_folds=n_folds,
        quick=quick,
        p=scoring.p or 1,
        seed=scoring.seed or 0,
        verbose=sys.stderr.isatty(),
        selectors=[kind(**given) for kind in (nearhit.SelectMinimal, nearhit.SelectRelevant)],
    )
    tell(f"method: {method}; {n_folds} folds, each of which chooses its size on {n_folds} more")
    result = {
        "method": method,
        "task": data.task,
        "target": data.target,
        "rows": n_rows,
        "folds": n_folds,
        "measure": "accuracy" if data.task == "classification" else "r2",
        "procedures": [
            {"name": o.name, "score": o.score, "standard_error": o.error, "features": o.size}
            for o in outcomes
        ],
    }
    return result, {o.name: o.curve for o in outcomes if o.curve is not None}


def _render(result: dict[str, Any], style: str) -> str:
    procedures = result["procedures"]
    if style == "json":
        return json.dumps(result, indent=2) + "\n"
    if style == "csv":
        return as_csv(procedures)
    measure, shape = ("accuracy", ".1%") if result["measure"] == "accuracy" else ("R²", ".3f")
    width = max(len(each["name"]) for each in procedures)
    lines = [f"{'procedure':{width}}  {measure:>8}  {'std. error':>10}  {'features':>8}"]
    lines += [
        f"{each['name']:{width}}  {each['score']:>8{shape}}  "
        f"{each['standard_error']:>10{shape}}  {each['features']:>8.1f}"
        for each in procedures
    ]
    return "\n".join(lines) + "\n"


def _draw(curves: dict[str, Any], measure: str) -> Any:
    from nearhit.plot import selection

    ax = selection(curves)
    ax.set_ylabel(f"{'Accuracy' if measure == 'accuracy' else 'R²'} on the test folds")
    return ax
