"""The pictures and the short list on the page of a table's findings."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearhit._io.loading.dataset import Dataset
from nearhit._results.page import Picture, pair_pictures
from nearhit._results.search import pairs_to_draw
from nearhit._search.minimal.selector import SelectMinimal
from nearhit._search.selector import SelectRelevant
from nearhit._search.study import Study
from nearhit.plot import selection
from nearhit.plot._bins import FEW_ROWS
from nearhit.plot._canvas import label
from nearhit.plot._effect import Effect, draw_effect

FEWEST_ROWS_FOR_FOLDS = 20
_MOST_LEADS = 6
_FEW_ROWS, _FEW_IN_A_CLASS = 150, 30


class Extreme(NamedTuple):
    label: str
    value: str


class Lead(NamedTuple):
    """A feature that matters alone, and where the target is highest and lowest.

    `outcome` is the class whose share is given, if the target has classes.
    """

    name: str
    outcome: str | None
    highest: Extreme
    lowest: Extreme
    picture: Picture


def report_values(data: Dataset, study: Study, fitted: SelectRelevant) -> dict[str, Any]:
    passed = fitted.results_.query("selected")
    steps, steps_picture = pd.DataFrame(columns=["name", "stand_ins"]), None
    if len(passed) and study.table.n_rows >= FEWEST_ROWS_FOR_FOLDS:
        minimal = SelectMinimal(random_state=fitted.random_state)
        minimal._fit_study(study, data.X)
        if len(steps := minimal.results_):
            caption = "Grey bars show what further columns would bring. Lines are standard errors."
            steps_picture = Picture.of(partial(selection, minimal), caption)
    has_trend = passed["trend_p"] <= fitted.alpha / fitted.n_features_in_
    alone = passed.loc[has_trend | (passed["search"] == "alone"), "name"].tolist()
    leads = data.X.columns.get_indexer(_distinct(alone, steps)[:_MOST_LEADS]).tolist()
    pairs = pairs_to_draw(fitted.pairs_)
    return {
        "is_time": data.events is not None,
        "covariates": [] if data.covariates is None else list(data.covariates),
        "are_rows_independent": study.dependence.are_rows_independent,
        "leads": [_lead(study, feature, data.target) for feature in leads],
        "pair_pictures": pair_pictures(study.whole.table, study.whole.outcome, data.target, pairs),
        "steps": steps.to_dict("records"),
        "steps_picture": steps_picture,
    }


def _distinct(names: list[str], steps: pd.DataFrame) -> list[str]:
    """A stand-in gives its place to the feature of the short list that it repeats."""
    owners = {each: step.name for step in steps.itertuples() for each in step.stand_ins}
    stands_for = (owners[name] if owners.get(name) in names else name for name in names)
    return list(dict.fromkeys(stands_for))


def _lead(study: Study, feature: int, target: str) -> Lead:
    study = study.whole
    design = None if study.covariates is None else study.null.design
    effect = Effect.of(
        study.table, feature, study.outcome, label(target, 30), study.dependence, design
    )
    bins = np.flatnonzero(effect.sizes >= min(FEW_ROWS, np.sort(effect.sizes)[-2]))
    series = max(effect.estimates, key=lambda each: np.ptp(each.values[bins]))
    ordered = bins[np.argsort(series.values[bins], kind="stable")]
    lowest, highest = (
        Extreme(effect.labels[at], effect.shown(series.values[at])) for at in ordered[[0, -1]]
    )
    picture = Picture.of(partial(draw_effect, effect), f"{target} by {effect.feature}.")
    return Lead(effect.feature, series.name if effect.is_share else None, highest, lowest, picture)


def scarcity(data: Dataset) -> str:
    """What there are few of, if anything."""
    if len(data.y) < _FEW_ROWS:
        return f"{len(data.y)} rows"
    if data.events is not None:
        return f"{data.events.sum()} events" if data.events.sum() < _FEW_IN_A_CLASS else ""
    if data.task == "classification":
        counts = data.y.value_counts().loc[lambda counts: counts > 0]
        if counts.min() < _FEW_IN_A_CLASS:
            return f"{counts.min()} row(s) where {data.target} is {counts.idxmin()}"
    return ""
