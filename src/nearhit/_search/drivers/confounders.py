"""Double selection (Belloni, Chernozhukov and Hansen, 2014) for the effect of a named column.

A column that barely shows in the target can still bias that effect, if it predicts the named one.
"""

import math

import numpy as np

from nearhit._search.drivers.least_squares import unit_columns
from nearhit._search.drivers.model import Model, coarse_columns, screened
from nearhit._search.study import Study

_LEVEL = 0.05
_MOST_ADDED, _N_CANDIDATES, _MOST_OUTPUTS = 8, 24, 8
_ROWS_PER_COEFFICIENT = 8
_LEAST_LEFT = 0.5  # of what the named column varies. What leaves less measures the same thing.


def with_confounders(study: Study, features: list[int], named: int) -> list[int]:
    """The features, among which is the named one, and further ones that predict it beside them."""
    columns = study.columns
    own, places = int(columns.place[named]), columns.place[features]
    free = np.setdiff1d(np.arange(len(columns)), [*places, *study.structure_columns])
    if own < 0 or not len(free):
        return features
    levels = columns[[own]]
    by_level, codes = coarse_columns(levels, 0)
    targets = by_level[:, : 1 if levels.is_ordered[0] else _MOST_OUTPUTS][codes]
    model = Model(study, unit_columns(targets) * math.sqrt(len(targets)))

    def enter(place: int) -> None:
        basis, fit = model.basis(place), model.fit()
        model.grow(place, basis.size_for(fit.residuals / math.sqrt(fit.variance), basis.least))

    for place in places[(places != own) & (places >= 0)].tolist():
        enter(place)
    gains = screened(study, free, [model.fit().residuals])[:, 0]
    model.set_candidates(free[np.argsort(-gains, kind="stable")[:_N_CANDIDATES]])
    least_left, added = _LEAST_LEFT * model.fit().left, list[int]()
    is_untried = np.ones(len(model.candidates), bool)
    while len(added) < _MOST_ADDED:
        evidence = model.evidence(model.fit()) * is_untried
        if evidence.max() < math.log(len(free) / _LEVEL):
            break
        is_untried[best := evidence.argmax()] = False
        enter(place := int(model.candidates[best]))
        fit = model.fit()
        has_room = _ROWS_PER_COEFFICIENT * len(fit.indices) <= study.null.effective_rows
        if has_room and fit.left >= least_left:
            added.append(int(columns.features[place]))
        else:
            model.drop(place)
    return [*features, *added]
