"""What each column is to the drivers, and whether its direction turns round beside them."""

import math

import numpy as np
import pandas as pd

from nearhit._search.directions import Direction, direction
from nearhit._search.drivers.least_squares import LeastSquares, unit_columns
from nearhit._search.drivers.model import screened
from nearhit._search.drivers.search import DriverSearch

ROLE_COLUMNS = ("role", "reverses", "explained_by", "direction_alone", "adjusted_direction")
_MOST_EXPLAINING = 3
_LEAST_FALL, _ALSO_EXPLAINS = 0.25, 0.6  # of what a column tells, and of the largest fall
_WORTH_A_TEST = 2.0


def roles(search: DriverSearch, results: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """By feature, in the order of `results`, which are those of the search for related columns."""
    study = search.model.study
    columns, name = study.columns, study.name
    by_feature = results.sort_index()
    by_place = by_feature.iloc[columns.features]
    related = np.flatnonzero(by_place["selected"])
    role = np.where(by_place["selected"], "explained", "unrelated").astype(object)
    role[by_place["confounded"].to_numpy()] = "untested"
    role[np.setdiff1d(np.arange(len(columns)), search.ranked)] = "untested"
    role[search.left_out] = "untested"
    owners: dict[int, list[int]] = {}
    for driver in search.drivers:
        for place in driver.stand_ins:
            role[place] = "stand-in"
            owners.setdefault(place, []).append(driver.place)
    role[[driver.place for driver in search.drivers]] = "driver"
    explaining = _explaining(search, np.flatnonzero(role == "explained")) | owners

    is_reversed, told, told_alone = np.zeros(len(columns), bool), {}, {}
    is_alone = (by_place["search"] == "alone") & by_place["trend_p"].isna()
    has_direction = (is_alone | (by_place["trend_p"] <= alpha / len(columns))).to_numpy()
    judged = [p for p in np.intersect1d(related, search.model.candidates) if has_direction[p]]
    beside = _Beside(search)
    for place in judged:
        level = alpha if role[place] == "driver" else alpha / len(judged)
        without = owners.get(place, [])[:1]
        if role[place] != "untested" and beside.reverses(place, without, level):
            alone, adjusted = (
                direction(study, columns.features[place]),
                beside.direction(place, without),
            )
            if _are_opposite(alone, adjusted):
                is_reversed[place], told[place], told_alone[place] = True, adjusted, alone
    for driver in search.drivers:
        if driver.place not in told:
            partners = tuple(map(name, driver.partners))
            told[driver.place] = (
                Direction("", "depends", None, partners)
                if partners
                else beside.direction(driver.place, [])
            )

    place = columns.place
    is_copy = (place >= 0) & (columns.features[place] != np.arange(len(place)))
    found = np.append(role, "untested")[place]
    of_copies = is_copy & (found == "driver")
    found[of_copies] = "stand-in"
    frame = pd.DataFrame(
        {
            "role": found.astype(str),
            "reverses": np.append(is_reversed, False)[place],
            "explained_by": [
                tuple(map(name, [at] if is_own else explaining.get(at, ())))
                for at, is_own in zip(place.tolist(), of_copies, strict=True)
            ],
            "direction_alone": [str(told_alone.get(at, "")) for at in place.tolist()],
            "adjusted_direction": [str(told.get(at, "")) for at in place.tolist()],
        }
    )
    return frame.loc[results.index]


def _are_opposite(alone: Direction, adjusted: Direction) -> bool:
    """A curve that only bends differently has not turned round."""
    places = {alone.place, adjusted.place}
    is_other_value = places == {"at value"} and alone.value != adjusted.value
    return alone.more == adjusted.more and (
        is_other_value or places == {"at high values", "at low values"}
    )


def _explaining(search: DriverSearch, places: np.ndarray) -> dict[int, list[int]]:
    """For each column, the drivers without whose fitted effects it would tell least."""
    model, drivers = search.model, [driver.place for driver in search.drivers]
    if not drivers or not len(places):
        return {}
    whole, parts = model.fit(), []
    additive = model.fit_on(np.concatenate([model.covariates, *model.members.values()]))
    for driver in search.drivers:
        is_own = np.isin(additive.indices, model.members[driver.place])
        own = model.cross.combine(additive.indices[is_own], additive.slopes[is_own])
        parts.append(
            model.fit(driver.place).residuals - whole.residuals if driver.partners else own
        )
    targets = model.cross.targets
    gains = screened(model.study, places, [targets, *(targets - part for part in parts)])
    falls = 1 - gains[:, 1:] / np.maximum(gains[:, :1], 1e-9)
    least = np.maximum(_ALSO_EXPLAINS * falls.max(axis=1), _LEAST_FALL)
    return {
        place: [drivers[at] for at in np.argsort(-own)[:_MOST_EXPLAINING] if own[at] >= enough]
        for place, own, enough in zip(places.tolist(), falls, least, strict=True)
    }


class _Beside:
    """A column beside the model's other members, less those in whose place it stands."""

    def __init__(self, search: DriverSearch) -> None:
        self._model, self._confirmation = search.model, search.confirmation
        self._target = search.model.study.null.fit.residuals
        self._residuals: dict[LeastSquares, np.ndarray] = {}

    def _left_by(self, fit: LeastSquares) -> np.ndarray:
        if fit not in self._residuals:
            fitted = self._model.cross.combine(fit.indices, fit.slopes_of(self._target))
            self._residuals[fit] = self._target - fitted
        return self._residuals[fit]

    def reverses(self, place: int, without: list[int], level: float) -> bool:
        """Whether the target clearly goes against the column's trend, or its levels' means."""
        model, own = self._model, self._model.coarse(place)
        fit = model.fit(place, *without)
        if model.evidence(fit)[model.at(place)] < _WORTH_A_TEST:
            return False
        own = own[:, :1] if model.costs.trend[model.at(place)] < math.inf else own
        alone = own @ np.linalg.lstsq(own.T @ own, own.T @ self._target, rcond=1e-8)[0]
        if np.vdot(alone, self._left_by(fit)) >= 0:
            return False
        strongest = unit_columns(alone[:, [alone.var(axis=0).argmax()]])
        return self._confirmation.evidence(strongest, place, *without) > -math.log(level)

    def direction(self, place: int, without: list[int]) -> Direction:
        """From its partial residuals."""
        model = self._model
        fit, own = model.fit(place, *without), model.members.get(place)
        own = model.stored_coarse(place) if own is None else own
        both = model.fit_on(np.append(fit.indices, own))
        others = model.cross.combine(fit.indices, both.slopes_of(self._target)[: len(fit.indices)])
        feature = int(model.study.columns.features[place])
        return direction(model.study, feature, residuals=self._target - others)
