"""How a feature matters: a record, and its few words."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from nearhit._data.genotypes import Packed
from nearhit._data.levels import FEW_VALUES, MOST_CATEGORIES, Levels
from nearhit._search.sets import cells_of
from nearhit._search.study import Study
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.response import MOST_CLASSES, Response
from nearhit._stats.tables import beyond_additive, explained_squares

_MOSTLY_A_TREND = 0.6  # of what a few values explain
_MOSTLY_STEADY = 0.9  # of what the levels explain
_MOSTLY_ADDS = 0.75  # of what it explains within its partners' cells
_CLEAR = -np.log(0.001)
_ENDS = 0.15  # of the ranks

Place = Literal[
    "at high values",
    "at low values",
    "at middle values",
    "at both ends",
    "at rare values",
    "where missing",
    "where not missing",
    "at value",
    "around value",
    "depends",
    "a common trend",
    "differences between groups",
    "a common trend, or differences between groups",
    "labels the groups",
]


class Direction(NamedTuple):
    """Where a feature has `more` of the target, with its `partners` held fixed; or that it depends
    on them. `value` is the user's own."""

    more: str
    place: Place
    value: object = None
    partners: tuple[str, ...] = ()

    def __str__(self) -> str:
        partners, place = ", ".join(self.partners), str(self.place)
        if self.place == "depends":
            return f"depends on {partners or 'other features'}"
        if self.place == "labels the groups":
            return place
        if not self.more:
            return f"can't be told from {place}"
        if self.place == "at value":
            place = f"at {shown(self.value, 'value ')}"
        elif self.place == "around value":
            place = f"around {shown(self.value)}"
        return f"{self.more} {place}" + f", with {partners} held fixed" * bool(partners)


def shown(value: object, before_others: str = "") -> str:
    """Text in quotes."""
    if isinstance(value, str):
        return f"'{value}'"
    return before_others + (f"{value:.10g}" if isinstance(value, float) else str(value))


def direction_with(study: Study, feature: int, partners: tuple[int, ...]) -> Direction:
    """For a feature that was found with others, which its effect may only add to."""
    names, tabulator = tuple(map(study.name, partners)), study.response.tabulator
    bins = study.bins(int(study.columns.place[feature])).astype(np.intp)
    strata = cells_of([0 * bins, *map(study.bins, partners)])
    shape = (-1, 1, int(strata.max()) + 1, int(bins.max()) + 1)
    tables = tabulator.tabulate((strata * shape[3] + bins)[None], shape[2] * shape[3])
    sizes, sums = tabulator.sizes(tables.reshape(shape)), tabulator.sums(tables.reshape(shape))
    within = explained_squares(sizes, sums).sum() - explained_squares(sizes.sum(2), sums.sum(3))[0]
    interaction, df = (each[0] for each in beyond_additive(sizes, sums))
    adding = within - interaction
    is_clear = chi2_evidence([adding, interaction], [bins.max() * len(sums), df]) > _CLEAR
    if not is_clear[0] or (is_clear[1] and adding < _MOSTLY_ADDS * (within - df)):
        return Direction("", "depends", None, names)
    return direction(study, feature, strata)._replace(partners=names)


def direction(
    study: Study,
    feature: int,
    strata: np.ndarray | None = None,
    residuals: np.ndarray | None = None,
) -> Direction:
    """Where the target is highest, or a class or the event most frequent, given the covariates.

    `residuals` take the place of those that the covariates leave.
    """
    names, residuals = outputs(study.response, residuals)
    if strata is not None:
        means = np.stack([np.bincount(strata, each) for each in residuals.T], axis=1)
        residuals = residuals - (means / np.bincount(strata)[:, None])[strata]
    residuals = residuals / np.maximum(residuals.std(axis=0), 1e-9)
    levels, table = study.columns[[study.columns.place[feature]]], study.table
    codes, sizes = levels.codes[0], levels.counts[0]
    sums = np.stack([np.bincount(codes, each, len(sizes)) for each in residuals.T])
    squares = sums**2 / np.maximum(sizes, 1)
    output = squares.sum(axis=1).argmax()
    sums, squares, more = sums[output], squares[output], names[output]
    trend = levels.trend_of_level[0, 1:] * levels.is_ordered[0]
    by_trend = (trend @ sums[1:]) ** 2 / max(sizes[1:] @ trend**2, 1e-9)
    if sizes[0] and squares[0] > max(squares[1:].sum() - levels.n_values[0], by_trend):
        return Direction(more, "where missing" if sums[0] > 0 else "where not missing")

    known = np.flatnonzero(sizes[1:]) + 1
    sizes = sizes[known]
    means = sums[known] / sizes - sums[known].sum() / sizes.sum()
    # Each mean shrinks by its share of noise, so that a few lucky rows are not the highest.
    spread = max(sizes @ means**2 - len(known) + 1, 1) / sizes.sum()
    peak = int((means * sizes / (sizes + 1 / spread)).argmax())
    place: Place = "at rare values" if known[peak] == MOST_CATEGORIES else "at value"
    if len(known) > 2 and (isinstance(table.storage, Packed) or not table.is_nominal[feature]):
        place = _shape(levels, known, means, peak)
    if place not in ("at value", "around value"):
        return Direction(more, place)
    stored = np.sort(table.column(feature).values[codes == known[peak]])
    if place == "at value" and stored[0] != stored[-1]:
        place = "around value"
    return Direction(more, place, table.decode(feature, stored[[len(stored) // 2]]).tolist()[0])


def _shape(levels: Levels, known: np.ndarray, means: np.ndarray, peak: int) -> Place:
    """Of the means of a number's levels, where the target has a variance of 1."""
    sizes, ranks = levels.counts[0, known], levels.midranks[0, known]
    trend, total = levels.trend_of_level[0, known], sizes @ means**2
    slope = (sizes * trend) @ means
    steady = isotonic_regression(means, weights=sizes, increasing=slope > 0).x
    misfit = sizes @ (means - steady) ** 2
    is_noise = chi2_evidence(misfit, len(known) - 1) < _CLEAR and misfit - len(known) < total / 3
    is_steady = is_noise or misfit < (1 - _MOSTLY_STEADY) * total
    if len(known) <= FEW_VALUES:
        is_steady &= slope**2 >= _MOSTLY_A_TREND * total * (sizes @ trend**2)
    if is_steady:
        return "at high values" if slope > 0 else "at low values"
    if not levels.has_many_numbers[0]:
        return "at value"
    is_low, is_high = ranks <= max(_ENDS, ranks[0]), ranks >= min(1 - _ENDS, ranks[-1])
    if not (is_low | is_high)[peak]:
        return "at middle values" if 1 / 3 < ranks[peak] < 2 / 3 else "around value"
    if min((sizes * means)[is_low].sum(), (sizes * means)[is_high].sum()) > 0:
        return "at both ends"
    return "at high values" if is_high[peak] else "at low values"


def outputs(
    response: Response, residuals: np.ndarray | None = None
) -> tuple[list[str], np.ndarray]:
    """What a positive residual means, for each column of residuals."""
    target = response.outcome.target
    residuals = response.null.fit.residuals if residuals is None else residuals
    if response.labels is None or target.classes is None:
        return ["higher" if response.outcome.events is None else "earlier events"], residuals
    rows = np.unique(response.labels, return_index=True)[1]
    names = [
        f"more {shown(name, 'of class ')}" for name in target.classes[target.values[rows]].tolist()
    ]
    if len(names) == 2 or len(target.classes) > MOST_CLASSES:
        return names[1:], residuals
    return names, np.column_stack([-residuals.sum(axis=1), residuals])
