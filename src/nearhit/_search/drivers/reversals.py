"""A column's direction beside the drivers, and whether that is opposite to its direction alone."""

import math

import numpy as np
import pandas as pd

from nearhit._search.directions import Direction, direction
from nearhit._search.drivers.effects import EffectModel
from nearhit._search.drivers.least_squares import unit_columns
from nearhit._search.drivers.model import Model
from nearhit._search.drivers.search import DriverSearch

_WORTH_A_TEST = 2.0


def directions(
    search: DriverSearch,
    related: pd.DataFrame,
    owners: dict[int, list[int]],
    effects: list[EffectModel],
    alpha: float,
) -> tuple[dict[int, Direction], dict[int, Direction]]:
    """By place: the direction alone of what reverses, and the adjusted one of that and the drivers.

    `related` are rows of the search's results. A stand-in takes the place of its first owner.
    """
    model, study = search.model, search.model.study
    alone, adjusted = {}, {}
    for driver in search.drivers:
        feature = int(study.columns.features[driver.place])
        if driver.partners:
            partners = tuple(map(study.name, driver.partners))
            adjusted[driver.place] = Direction("", "depends", None, partners)
        elif len(effects) == 1:
            residuals = effects[0].partial_residuals(feature)
            adjusted[driver.place] = direction(effects[0].study, feature, residuals=residuals)
        else:
            adjusted[driver.place] = _by_least_squares(model, driver.place, [])

    has_levels = related["trend_p"].isna() & (related["search"] == "alone")
    has_trend = related["trend_p"] <= alpha / len(study.columns)
    places = study.columns.place[related.index[has_levels | has_trend | related["confounded"]]]
    judged, drivers = np.intersect1d(places, model.candidates).tolist(), set(adjusted)
    for place in judged:
        without = owners.get(place, [])[:1]
        if model.evidence(model.fit(place, *without))[model.at(place)] < _WORTH_A_TEST:
            continue
        crude = direction(study, int(study.columns.features[place]))
        beside = adjusted.get(place) or _by_least_squares(model, place, without)
        level = alpha if place in drivers else alpha / len(judged)
        if _are_opposite(crude, beside) and _goes_against(search, place, without, level):
            alone[place], adjusted[place] = crude, beside
    return alone, adjusted


def _by_least_squares(model: Model, place: int, without: list[int]) -> Direction:
    """From the column's partial residuals."""
    target, fit = model.study.null.fit.residuals, model.fit(place, *without)
    own = model.members[place] if place in model.members else model.stored_coarse(place)
    slopes = model.fit_on(np.append(fit.indices, own)).slopes_of(target)[: len(fit.indices)]
    residuals = target - model.cross.combine(fit.indices, slopes)
    return direction(model.study, int(model.study.columns.features[place]), residuals=residuals)


def _are_opposite(alone: Direction, adjusted: Direction) -> bool:
    """A curve that only bends differently has not turned round."""
    places = {alone.place, adjusted.place}
    is_other_value = places == {"at value"} and alone.value != adjusted.value
    return alone.more == adjusted.more and (
        is_other_value or places == {"at high values", "at low values"}
    )


def _goes_against(search: DriverSearch, place: int, without: list[int], level: float) -> bool:
    """Whether the target clearly opposes the column's trend alone, or its levels' means alone."""
    model, own = search.model, search.model.coarse(place)
    own = own[:, :1] if model.costs.trend[model.at(place)] < math.inf else own
    targets = search.null_residuals
    alone = own @ np.linalg.lstsq(own.T @ own, own.T @ targets, rcond=1e-8)[0]
    strongest = unit_columns(alone[:, [alone.var(axis=0).argmax()]])
    evidence, residuals = search.confirmation.evidence(strongest, place, *without)
    return bool(np.vdot(alone, residuals) < 0 and evidence > -math.log(level))
