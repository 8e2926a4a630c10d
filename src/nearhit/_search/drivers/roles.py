"""What each column is to the drivers."""

import numpy as np
import pandas as pd

from nearhit._search.drivers.effects import EffectModel
from nearhit._search.drivers.model import screened
from nearhit._search.drivers.reversals import directions
from nearhit._search.drivers.search import DriverSearch

ROLE_COLUMNS = ("role", "reverses", "explained_by", "direction_alone", "adjusted_direction")
_MOST_EXPLAINING = 3
_LEAST_FALL, _ALSO_EXPLAINS = 0.25, 0.6  # of what a column tells, and of the largest fall


def roles(
    search: DriverSearch, results: pd.DataFrame, effects: list[EffectModel], alpha: float
) -> pd.DataFrame:
    """By feature, in the order of `results`, which are those of the search for related columns."""
    study = search.model.study
    columns, places = study.columns, study.columns.place.tolist()
    by_place = results.loc[columns.features]
    role = np.where(by_place["selected"], "explained", "unrelated").astype(object)
    role[by_place["confounded"].to_numpy()] = "untested"
    role[search.untested] = "untested"
    owners: dict[int, list[int]] = {}
    for driver in search.drivers:
        for place in driver.stand_ins:
            role[place] = "stand-in"
            owners.setdefault(place, []).append(driver.place)
    role[[driver.place for driver in search.drivers]] = "driver"
    explaining = _explaining(search, np.flatnonzero(role == "explained")) | owners
    is_judged = (role != "untested") & (by_place["selected"] | by_place["confounded"])
    alone, adjusted = directions(search, by_place[is_judged], owners, effects, alpha)

    found = np.append(role, "untested")[places]
    is_copy = (found == "driver") & (columns.features[places] != np.arange(len(places)))
    found[is_copy] = "stand-in"
    explained_by = [
        tuple(map(study.name, [at] if is_own else explaining.get(at, ())))
        for at, is_own in zip(places, is_copy, strict=True)
    ]
    words = ([str(told.get(at, "")) for at in places] for told in (alone, adjusted))
    values = found.astype(str), np.isin(places, list(alone)), explained_by, *words
    return pd.DataFrame(dict(zip(ROLE_COLUMNS, values, strict=True))).loc[results.index]


def _explaining(search: DriverSearch, places: np.ndarray) -> dict[int, list[int]]:
    """For each column, the drivers without whose fitted effects it would tell least."""
    model, drivers = search.model, [driver.place for driver in search.drivers]
    if not drivers or not len(places):
        return {}
    targets, rests = model.cross.targets, []
    additive = model.fit_on(np.concatenate([model.covariates, *model.members.values()]))
    for driver in search.drivers:
        if driver.partners:
            own = model.fit(driver.place).residuals - model.fit().residuals
        else:
            own = additive.contribution(model.members[driver.place])
        rests.append(targets - own)
    gains = screened(model.study, places, [targets, *rests])
    falls = 1 - gains[:, 1:] / np.maximum(gains[:, :1], 1e-9)
    least = np.maximum(_ALSO_EXPLAINS * falls.max(axis=1), _LEAST_FALL)
    return {
        place: [drivers[at] for at in np.argsort(-own)[:_MOST_EXPLAINING] if own[at] >= enough]
        for place, own, enough in zip(places.tolist(), falls, least, strict=True)
    }
