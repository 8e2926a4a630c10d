"""The report on what `find` found, with a short list of the features."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import nearhit
from nearhit._cli.find_inputs import Study
from nearhit._cli.finding import Found
from nearhit._cli.reports.page import Picture, pair_pictures
from nearhit._stats.clusters import read_groups
from nearhit.plot._bins import FEW_ROWS, read_data
from nearhit.plot._canvas import label
from nearhit.plot._effect import Effect, draw_effect

_MOST_LEADS, _MOST_PAIRS = 6, 10
_MOST_ROWS, _NEAR_MISSES = 100, 10
_FEW_ROWS, _FEW_IN_A_CLASS = 150, 30
_MOST_NAMED = 5


class Level(NamedTuple):
    label: str
    value: str


class Lead(NamedTuple):
    """A feature that matters alone, and where the target is highest and lowest.

    `outcome` is the class whose share is given, if the target has classes.
    """

    name: str
    outcome: str | None
    highest: Level
    lowest: Level
    picture: Picture


def contents(found: Found, minimal: "nearhit.SelectMinimal | None") -> dict[str, Any]:
    study, fitted, genome = found.study, found.selector, found.genome
    rows = found.features if genome is None else genome.signals
    passed, pairs = rows[rows["selected"]], found.pairs
    n_linked = 0 if genome is None else int(pairs["linked"].sum())
    pairs = pairs if genome is None else pairs[~pairs["linked"]]
    values = {
        "alpha": fitted.alpha,
        "is_fdr": fitted.control == "fdr",
        "is_time": isinstance(study.y, np.ndarray),
        "covariates": [] if study.covariates is None else list(study.covariates),
        "has_groups": study.groups is not None,
        "n_passed": len(passed),
        "together": passed.head(_MOST_NAMED).query("search != 'alone'")["name"].tolist(),
        "features": rows.head(min(len(passed) + _NEAR_MISSES, _MOST_ROWS)).to_dict("records"),
        "n_pairs": len(pairs),
        "pairs": pairs.head(_MOST_PAIRS).to_dict("records"),
        "pair_pictures": pair_pictures(study.data, study.y, _pictured(pairs)),
        "scarce": _scarce(study),
    }
    if genome is not None:
        along = "Every variant's p-value along the genome. Arcs join the pairs that interact."
        chance = "The p-values of the variants' trends, against those that chance would give."
        return values | {
            "n_rows": len(genome.people),
            "covariates": list(genome.people)[2:],
            "inflation": genome.inflation,
            "n_linked": n_linked,
            "manhattan": Picture.of(partial(nearhit.plot.manhattan, genome, top=10), along),
            "qq": Picture.of(partial(nearhit.plot.qq, genome), chance),
        }
    steps = pd.DataFrame(columns=["name", "stand_ins"]) if minimal is None else minimal.results_
    has_trend = passed["trend_p"] <= fitted.alpha / len(rows)
    alone = passed.loc[has_trend | (passed["search"] == "alone"), "name"].tolist()
    values["leads"] = [_lead(study, name) for name in _distinct(alone, steps)[:_MOST_LEADS]]
    values["steps"] = steps.to_dict("records")
    if len(steps):
        caption = "Grey bars show what further columns would bring. Lines are standard errors."
        values["steps_picture"] = Picture.of(partial(nearhit.plot.selection, minimal), caption)
    return values


def _pictured(pairs: pd.DataFrame) -> pd.DataFrame:
    """The strongest pair, and the next that shares no feature with it, or else the second."""
    names = pairs[["first", "second"]]
    is_related = names[1:].isin(names[:1].to_numpy().ravel()).any(axis=1)
    return pd.concat([pairs[:1], pairs.loc[is_related.sort_values(kind="stable").index[:1]]])


def _distinct(names: list[str], steps: pd.DataFrame) -> list[str]:
    """A stand-in gives its place to the feature of the short list that it repeats."""
    owners = {each: step.name for step in steps.itertuples() for each in step.stand_ins}
    stands_for = (owners[name] if owners.get(name) in names else name for name in names)
    return list(dict.fromkeys(stands_for))


def _lead(study: Study, name: str) -> Lead:
    data = study.data.part([name])
    table, _, outcome = read_data(data.X, study.y, [name], data.task, data.nominal)
    groups = None if study.groups is None else read_groups(study.groups, table.n_rows)
    effect = Effect.of(table, 0, outcome, label(data.target, 30), groups)
    bins = np.flatnonzero(effect.sizes >= min(FEW_ROWS, np.sort(effect.sizes)[-2]))
    series = max(effect.estimates, key=lambda each: np.ptp(each.values[bins]))
    ordered = bins[np.argsort(series.values[bins], kind="stable")]
    lowest, highest = (
        Level(effect.labels[at], effect.shown(series.values[at])) for at in ordered[[0, -1]]
    )
    picture = Picture.of(partial(draw_effect, effect), f"{data.target} by {name}.")
    return Lead(name, series.name if effect.is_share else None, highest, lowest, picture)


def _scarce(study: Study) -> str | None:
    """What there are few of, if anything."""
    data = study.data
    if len(data.y) < _FEW_ROWS:
        return f"{len(data.y)} rows"
    if isinstance(study.y, np.ndarray):
        n_events = int(study.y["event"].sum())
        return f"{n_events} events" if n_events < _FEW_IN_A_CLASS else None
    if data.task == "classification":
        counts = data.y.value_counts().loc[lambda counts: counts > 0]
        if counts.min() < _FEW_IN_A_CLASS:
            return f"{counts.min()} row(s) where {data.target} is {counts.idxmin()}"
    return None
