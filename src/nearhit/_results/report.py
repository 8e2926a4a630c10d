"""The pictures and the short list on the page of a table's findings."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearhit._io.loading.dataset import Dataset
from nearhit._results.page import Picture, pair_pictures
from nearhit._results.search import pairs_to_draw
from nearhit._search.minimal.selector import SelectMinimal
from nearhit._search.selector import SelectRelevant
from nearhit._stats.clusters import read_groups
from nearhit._utils.messages import NearhitWarning
from nearhit.plot import selection
from nearhit.plot._bins import FEW_ROWS, read_data
from nearhit.plot._canvas import label, pyplot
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
    direction: str
    outcome: str | None
    highest: Extreme
    lowest: Extreme
    picture: Picture


def report_values(data: Dataset, fitted: SelectRelevant) -> dict[str, Any]:
    pyplot()  # a missing library should not wait for the short list
    passed = fitted.results_.query("selected").set_index("name")
    minimal = _short_list(data, fitted) if len(passed) else None
    steps = pd.DataFrame(columns=["name", "stand_ins"]) if minimal is None else minimal.results_
    is_alone = passed["search"] == "alone"
    has_trend = passed["trend_p"] <= fitted.alpha / fitted.n_features_in_
    # With covariates, a lead is described by its direction, which only those found alone have.
    alone = passed.index[is_alone | (has_trend & (data.covariates is None))].tolist()
    leads = _distinct(alone, steps)[:_MOST_LEADS]
    caption = "Grey bars show what further columns would bring. Lines are standard errors."
    return {
        "is_time": data.events is not None,
        "covariates": [] if data.covariates is None else list(data.covariates),
        "has_groups": data.groups is not None,
        "leads": [_lead(data, name, passed.loc[name, "direction"]) for name in leads],
        "pair_pictures": pair_pictures(data, pairs_to_draw(fitted.pairs_)),
        "steps": steps.to_dict("records"),
        "steps_picture": Picture.of(partial(selection, minimal), caption) if len(steps) else None,
    }


def _short_list(data: Dataset, fitted: SelectRelevant) -> SelectMinimal | None:
    if len(data.y) < FEWEST_ROWS_FOR_FOLDS:
        return None
    shared = ("task", "categorical_features", "random_state", "n_jobs", "verbose")
    minimal = SelectMinimal(**{name: getattr(fitted, name) for name in shared})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NearhitWarning)  # the search has given them
        return minimal.fit(data.X, data.outcome, data.covariates, data.groups)


def _distinct(names: list[str], steps: pd.DataFrame) -> list[str]:
    """A stand-in gives its place to the feature of the short list that it repeats."""
    owners = {each: step.name for step in steps.itertuples() for each in step.stand_ins}
    stands_for = (owners[name] if owners.get(name) in names else name for name in names)
    return list(dict.fromkeys(stands_for))


def _lead(data: Dataset, name: str, direction: str) -> Lead:
    data = data.part([name])
    table, _, outcome = read_data(data.X, data.outcome, [name], data.task, data.nominal)
    groups = None if data.groups is None else read_groups(data.groups, table.n_rows)
    effect = Effect.of(table, 0, outcome, label(data.target, 30), groups)
    bins = np.flatnonzero(effect.sizes >= min(FEW_ROWS, np.sort(effect.sizes)[-2]))
    series = max(effect.estimates, key=lambda each: np.ptp(each.values[bins]))
    ordered = bins[np.argsort(series.values[bins], kind="stable")]
    lowest, highest = (
        Extreme(effect.labels[at], effect.shown(series.values[at])) for at in ordered[[0, -1]]
    )
    picture = Picture.of(partial(draw_effect, effect), f"{data.target} by {name}.")
    return Lead(name, direction, series.name if effect.is_share else None, highest, lowest, picture)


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
