"""Double selection (Belloni, Chernozhukov and Hansen, 2014).

A column that barely shows in the target can still bias the effect of one that it predicts.
"""

import math
from collections.abc import Collection

import numpy as np

from nearhit._search.drivers.model import Model, screened
from nearhit._search.study import Study
from nearhit._stats.evidence import beta_evidence

_BY_CHANCE = 0.4  # columns, in all, that are taken for one
_MOST_ADDED, _MOST_FOR_ONE, _N_CANDIDATES = 8, 3, 24
_ROWS_PER_COEFFICIENT = 8
_ALIKE = 0.5  # a squared correlation. What is closer measures the same thing.


def confounders(model: Model, places: list[int], excluded: Collection[int] = ()) -> list[int]:
    """The candidates that predict some of the members beside the rest, the first ones first."""
    study, whole = model.study, model.fit()
    unfit = [*model.members, *excluded, *study.structure_columns]
    for place in model.members:
        unfit += model.lookalikes(place, model.candidates.tolist(), _ALIKE)
    is_free, df = ~np.isin(model.candidates, unfit), whole.by_candidate[2]
    room = study.null.effective_rows / _ROWS_PER_COEFFICIENT - len(whole.indices)
    found, stored = list[int](), whole.indices[:0]
    for place in places:
        own = model.stored_coarse(place)
        own = own[:1] if model.costs.trend[model.at(place)] < math.inf else own
        for _ in range(_MOST_FOR_ONE):
            is_free &= df <= room - len(stored)
            if len(found) == _MOST_ADDED or not is_free.any():
                return found
            fit = model.fit_on(np.append(model.fit(place).indices, stored))
            shares, own_df = fit.predicting(own)
            evidence = beta_evidence(
                shares, np.maximum(own_df, 1) * len(own), fit.n_free * len(own)
            )
            evidence *= is_free & (shares < _ALIKE)
            if evidence.max() < math.log(len(study.columns) / _BY_CHANCE):
                break
            is_free[best := evidence.argmax()] = False
            found.append(int(model.candidates[best]))
            stored = np.append(stored, model.stored_coarse(found[-1]))
    return found


def with_confounders(study: Study, features: list[int], named: int) -> list[int]:
    """The features, among which is the named one, and further ones that predict it."""
    columns, residuals = study.columns, study.null.fit.residuals
    own, places = int(columns.place[named]), columns.place[features]
    if own < 0:  # in the rows that were drawn, it is constant
        return features
    model = Model(study, residuals / residuals.std())
    model.set_candidates(np.array([own]))
    for place in places[places >= 0].tolist():
        model.grow(place, model.basis(place).least)
    shapes = model.coarse(own)
    left = shapes - model.cross.combine((fit := model.fit(own)).indices, fit.slopes_of(shapes))
    gains = screened(study, np.arange(len(columns)), [left[:, :1]])[:, 0]
    likeliest = np.argsort(-gains, kind="stable")[:_N_CANDIDATES]
    model.set_candidates(np.append(likeliest, list(model.members)))
    return [*features, *columns.features[confounders(model, [own])].tolist()]
