"""`nearhit report`."""

import math
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from nearhit._cli import results
from nearhit._cli.figures import plot_bytes, start_plotting
from nearhit._cli.inputs import Data, File, Input, load, sources
from nearhit._cli.messages import TRANSCRIPT, tell
from nearhit._cli.outputs import check_outputs, whole_file
from nearhit._cli.page import Page, Picture, render
from nearhit._cli.scoring import Scoring, fit, required_task
from nearhit._cli.significance import Testing, verdict

_MOST_FEATURES = 100
_MOST_PAIRS = 10


def report(
    file: File,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", metavar="FILE")] = Path("report.html"),
    options: Input = Input(),
    scoring: Scoring = Scoring(),
    testing: Testing = Testing(),
) -> None:
    """Write one web page with the ranking, which scores are real, and which features interact.

    Parameters
    ----------
    file
        A table in any format that is read, or a PLINK .bed; - is standard input.
    output
        The page's name.
    """
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--output {output} names no web page. End it in .html.")
    check_outputs(sources(file, options), output=output)
    start_plotting()
    data = load(file, options, required_task(scoring, options))
    fitted, method = fit(scoring, data, testing.arguments(True))
    features = results.Ranking(fitted, data)
    pairs, scope, pictures = _interactions(fitted, data)
    overview = []
    if data.is_genome:
        from nearhit.plot import manhattan

        image = plot_bytes(lambda: manhattan(fitted, data.X), "svg")
        overview = [Picture(image, "Every variant's score along the genome.")]
    page = Page(
        source="standard input" if str(file) == "-" else file.name,
        target=data.target,
        method=method,
        n_rows=len(data.X),
        n_features=len(features),
        verdict=verdict(fitted),
        control=fitted.control,
        alpha=fitted.alpha,
        features=[f for f in features if f["rank"] <= _MOST_FEATURES or f["significant"]],
        overview=overview,
        pairs=pairs,
        pair_scope=scope,
        pictures=pictures,
        transcript=TRANSCRIPT,
    )
    with whole_file(output) as stream:
        stream.write(render(page).encode(errors="backslashreplace"))
    tell(f"wrote {output}")


def _interactions(fitted: Any, data: Data) -> tuple[list[Any], str | None, list[Picture]]:
    import warnings

    import nearhit

    if data.X.shape[1] < 2:
        return [], None, []
    scorer, X = fitted.estimator, data.X
    scope = None
    if hasattr(scorer, "estimator"):  # a wrapper has narrowed the field for its method
        X = data.columns(fitted.top_features_[:20])
        kinds = fitted.is_categorical_[fitted.top_features_[:20]]
        scorer = scorer.estimator.set_params(categorical_features=kinds)
        scope = f"among the best {X.shape[1]} of {data.X.shape[1]} features"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nearhit.NearhitWarning)  # the fit has given them
        pairs = nearhit.interactions(scorer, X, data.y)
    if scope:  # chosen with the target's help, so the pairs that were left out count too
        pairs["fwer_p"] = (pairs["p"] * math.comb(data.X.shape[1], 2)).clip(upper=1)
    first, second = pairs.iloc[0, :2]

    def grid() -> Any:
        kinds: dict[str, Any] = {"task": data.task, "categorical_features": data.nominal}
        return nearhit.plot.pair(data.X, data.y, first, second, **kinds)

    heat_map = plot_bytes(lambda: nearhit.plot.interactions(pairs), "svg")
    pictures = [
        Picture(heat_map, "Every pair. Red pairs work together; blue ones repeat each other.")
    ]
    both = data.in_full([first, second, data.target]).table[[first, second, data.target]]
    if both.notna().all(axis=1).any():
        caption = f"{data.target} by {first} and {second}, the strongest pair."
        pictures.insert(0, Picture(plot_bytes(grid, "svg"), caption))
    return (
        list(pairs.drop(columns="p").head(_MOST_PAIRS).itertuples(index=False)),
        pairs.columns.name or scope,
        pictures,
    )
