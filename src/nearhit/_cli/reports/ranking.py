"""The report on one Relief method's scores."""

import warnings
from typing import Any

import nearhit
from nearhit._cli import results
from nearhit._cli.inputs import Data
from nearhit._cli.reports.page import Picture, pair_pictures
from nearhit._cli.significance import verdict

_MOST_FEATURES, _MOST_PAIRS = 100, 10


def contents(fitted: Any, method: str, data: Data) -> dict[str, Any]:
    """`fitted` is a `SelectSignificant`."""
    features = results.Ranking(fitted, data)
    values = {
        "method": method,
        "verdict": verdict(fitted),
        "is_fdr": fitted.control == "fdr",
        "features": [f for f in features if f["rank"] <= _MOST_FEATURES or f["significant"]],
        "overview": [],
        "pairs": [],
    }
    if data.is_genome:
        caption = "Every variant's score along the genome."
        values["overview"] = [Picture.of(lambda: nearhit.plot.manhattan(fitted, data.X), caption)]
    if len(features) < 2:
        return values
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nearhit.NearhitWarning)  # the fit has given them
        found = nearhit.interactions(fitted.estimator, data.X, data.y)
    pairs = found[found["fwer_p"] <= fitted.alpha].head(_MOST_PAIRS)
    return values | {
        "pairs": pairs.to_dict("records"),
        "pair_scope": found.columns.name,
        "pair_pictures": pair_pictures(data, data.y, pairs.head(1)),
    }
