"""How far the rows still depend on each other beside the model's members.

A target can be alike within neighbourhoods only because its drivers are. A test across the
neighbourhoods would then give up nearly all its power for nothing.
"""

from collections.abc import Collection

import numpy as np

from nearhit._search.drivers.basis import Basis, most_categories
from nearhit._search.drivers.model import Model
from nearhit._search.drivers.seasons import seasonal_label
from nearhit._search.study import Study
from nearhit._stats.clusters import Clusters
from nearhit._stats.dependence import Dependence, Independent
from nearhit._stats.serial import Panel, Serial

_SLIGHT = 2.0  # a design effect
_BENDS = 6
_MOST_USED = 0.5  # of the groups. A model that can fit their means leaves no dependence to see.


def dependence_beside(study: Study, places: Collection[int]) -> Dependence:
    """If one of the columns gives each group a level of its own, only their order is left."""
    dependence, n_rows = study.dependence, study.table.n_rows
    label = study.structure_columns[0] if study.structure_columns else None
    is_fitted = label in places and (
        study.table.is_nominal[study.columns.features[label]] or seasonal_label(study) is not None
    )
    if not is_fitted or dependence.units.max() >= most_categories(n_rows):
        return dependence
    return dependence.serial if isinstance(dependence, Panel) else Independent(n_rows)


def has_long_series(study: Study) -> bool:
    if isinstance(dependence := study.dependence, Panel):
        return bool(dependence.clusters.sizes.mean() >= len(dependence.clusters.sizes))
    return isinstance(dependence, Serial)


def curve_design_effect(study: Study, basis: Basis, residuals: np.ndarray) -> float:
    """By how much dependent rows overstate the evidence for a curve's bends."""
    if study.dependence.are_rows_independent:
        return 1.0
    own = study.structure and study.structure.exempt.get(study.columns.place[basis.feature])
    if isinstance(own, Serial) and own.cycle is not None:  # its own misfit is no dependence
        residuals = own.cycle.within(residuals)
    variance = study.dependence.variance(residuals, study.null.design)
    return max(float(variance.design_effects(basis.columns(basis.least, _BENDS)).mean()), 1)


def first_order_effects(errors: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Design effects if both are AR(1). Bartlett's sum misses slow waves that a fit took out."""
    values = np.column_stack([errors, contrasts])
    values = values - values.mean(axis=0)
    slopes = (values[1:] * values[:-1]).sum(axis=0) / np.maximum((values**2).sum(axis=0), 1e-300)
    # The estimate runs low (Kendall, 1954), and near 1 a small error would matter much.
    slopes += (1 + 4 * slopes) / len(values) + np.sqrt((1 - slopes**2) / len(values))
    both = np.clip(slopes[0], 0, 1) * np.clip(slopes[1:], 0, 1)
    return np.minimum((1 + both) / np.maximum(1 - both, 1e-9), len(values) / 4)


def slight_design_effects(model: Model) -> dict[int, float]:
    """Those of the members for which the rows are all but independent."""
    study, fit = model.study, model.fit()
    if not study.structure_columns or not model.members:
        return {}
    design, dependence = model.cross.stored.take(fit.indices), study.dependence
    if (used := Clusters(dependence.units).share_used_by(design)) > _MOST_USED:
        return {}
    shapes = {
        place: np.hstack([fit.contribution(own), model.coarse(place)])
        for place, own in model.members.items()
    }
    variance = dependence.variance(fit.residuals, design)
    effects = {
        place: 1 + max(variance.design_effects(each).max() - 1, 0) / (1 - used)
        for place, each in shapes.items()
    }
    return {place: effect for place, effect in effects.items() if effect < _SLIGHT}
