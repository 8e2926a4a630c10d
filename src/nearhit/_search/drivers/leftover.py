"""Whether groups that were found among the rows are still there beside the model's members.

A target can be alike within neighbourhoods only because its drivers are. A test across the
neighbourhoods would then give up nearly all its power for nothing.
"""

from collections.abc import Collection

import numpy as np
from scipy import sparse

from nearhit._search.drivers.basis import most_categories
from nearhit._search.drivers.model import Model
from nearhit._search.study import Study
from nearhit._stats.dependence import Dependence, Independent
from nearhit._stats.families import solver
from nearhit._stats.serial import Panel

_SLIGHT = 1.5  # a design effect
_MOST_USED = 0.5  # of the groups. A model that can fit their means leaves no dependence to see.


def dependence_beside(study: Study, places: Collection[int]) -> Dependence:
    """If one of the columns gives each group a level of its own, only their order is left."""
    dependence, n_rows = study.dependence, study.table.n_rows
    label = study.structure_columns[0] if study.structure_columns else None
    is_fitted = label in places and study.table.is_nominal[study.columns.features[label]]
    if not is_fitted or dependence.units.max() >= most_categories(n_rows):
        return dependence
    return dependence.serial if isinstance(dependence, Panel) else Independent(n_rows)


def slight_design_effects(model: Model) -> dict[int, float]:
    """Those of the members for which the rows are all but independent."""
    study, fit = model.study, model.fit()
    if not study.structure_columns or not model.members:
        return {}
    design, units = model.cross.columns[fit.indices].T, study.dependence.units
    sizes = np.bincount(units)
    sums = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units))))) @ design
    gram = model.cross.gram[np.ix_(fit.indices, fit.indices)]
    used = np.trace(solver(gram)(sums.T @ (sums / sizes[:, None]))) / len(sizes)
    if used > _MOST_USED:
        return {}
    variance = study.dependence.variance(fit.residuals, design)
    shapes = (
        np.hstack([fit.contribution(own), model.coarse(at)]) for at, own in model.members.items()
    )
    effects = [1 + (variance.design_effects(each).max() - 1) / (1 - used) for each in shapes]
    return {
        at: max(each, 1) for at, each in zip(model.members, effects, strict=True) if each < _SLIGHT
    }
