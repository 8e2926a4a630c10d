"""The working model: its members, their curves, their products, and the cells of their sets."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nearhit._data.levels import Levels
from nearhit._search.drivers.basis import Basis, most_categories
from nearhit._search.drivers.least_squares import CrossProducts, LeastSquares, unit_block
from nearhit._search.drivers.seasons import seasonal_label
from nearhit._search.sets import cells_of
from nearhit._search.study import Study
from nearhit._search.terms import Screen, Term
from nearhit._stats.coded import Block, Coded

Members = tuple[int, ...]

# The shares of a column's error rate. Pairs and sets share theirs among all that it could be in.
_TREND, _SHAPE, _PAIR, _SETS = 0.42, 0.18, 0.28, 0.12
_TREND_IN_SMALL_CLASSES, _SHAPE_IN_SMALL_CLASSES = 0.57, 0.03
_SIZES_OF_SETS = 3


class Tests(NamedTuple):
    """By candidate: -ln of the weights of its trend's test and of its shape's."""

    trend: np.ndarray
    shape: np.ndarray


def coarse_columns(levels: Levels, at: int) -> Coded:
    """The shapes that a column is tested for. If it has a trend, that comes first."""
    codes, each = levels.codes[at], np.arange(levels.counts.shape[1])
    if not levels.is_ordered[at]:
        columns = Coded.indicators(codes, np.minimum(each, most_categories(len(codes)))).by_level
    else:
        columns, trend = Term.by_level(levels, at).columns, levels.trend_of_level[at]
        if levels.n_values[at] > 2:
            columns[:, 0] = trend
        elif levels.n_values[at] == 2:
            columns = np.column_stack([trend, each == 0][: columns.shape[1]])
    return unit_block(columns, codes)


class Model:
    """Columns are places in the study, and covariates may be in sets too.

    members    the indices of each one's stored columns
    sets       those whose cells have a term each
    products   pairs of members, or one and a covariate, and the index of each product's column
    seasons    the stored waves of a series' seasons and trend, unless the members explain them
    """

    def __init__(self, study: Study, targets: np.ndarray) -> None:
        self.study, self.cross = study, CrossProducts(targets)
        self.covariates = self.cross.store(study.null.design / math.sqrt(len(targets)))
        self.members: dict[int, np.ndarray] = {}
        self.sets: list[Members] = []
        self.products: list[tuple[Members, np.ndarray]] = []
        self.seasons = self.covariates[:0]
        self._seasonal = seasonal_label(study)
        self._bases: dict[int, Basis] = {}
        self._coarse: dict[int, Coded] = {}
        self._stored: dict[Hashable, np.ndarray] = {}
        self._fits: dict[bytes, LeastSquares] = {}
        self.candidates = np.zeros(0, np.intp)

    def set_targets(self, targets: np.ndarray) -> None:
        self.cross.set_targets(targets)
        self._fits.clear()

    def set_candidates(self, places: np.ndarray) -> None:
        if np.array_equal(places := np.unique(places), self.candidates):
            return
        self.candidates, levels = places, self.study.columns[places]
        if self._seasonal is not None:
            is_ordered = levels.is_ordered & (self.study.columns.features[places] != self._seasonal)
            levels = replace(levels, is_ordered=is_ordered)
        self._coarse = {
            place: self._coarse[place] if place in self._coarse else coarse_columns(levels, at)
            for at, place in enumerate(places.tolist())
        }
        self.cross.set_candidates(list(self._coarse.values()))
        self._fits.clear()
        trend, shape = _TREND, _SHAPE
        if self.study.response.anova is not None:
            trend, shape = _TREND_IN_SMALL_CLASSES, _SHAPE_IN_SMALL_CLASSES
        has_trend = levels.is_ordered & (levels.n_values > 1)
        has_both = has_trend & [each.by_level.shape[1] > 1 for each in self._coarse.values()]
        either = -math.log(trend + shape)
        self.costs = Tests(
            np.where(has_both, -math.log(trend), np.where(has_trend, either, np.inf)),
            np.where(has_both, -math.log(shape), np.where(has_trend, np.inf, either)),
        )

    def at(self, place: int) -> int:
        return int(np.searchsorted(self.candidates, place))

    def coarse(self, place: int) -> np.ndarray:
        return self._coarse[place][:]

    def basis(self, place: int) -> Basis:
        if place not in self._bases:
            feature = int(self.study.columns.features[place])
            self._bases[place] = Basis(self.study.table, feature, feature == self._seasonal)
        return self._bases[place]

    def cell_columns(self, members: Iterable[int]) -> Coded:
        cells = Coded.indicators(cells_of([self.study.bins(each) for each in members]))
        return unit_block(cells.by_level, cells.codes.astype(np.uint16))

    def cells(self, members: Members) -> np.ndarray:
        return self._store(members, partial(self.cell_columns, members))

    def stored_coarse(self, place: int) -> np.ndarray:
        return self._store(place, lambda: self._coarse[place])

    def stored_curve(self, place: int, start: int, stop: int) -> np.ndarray:
        make = partial(self.basis(place).columns, start, stop)
        return self._store((place, range(start, stop)), make)

    def _store(self, key: Hashable, make: Callable[[], Block]) -> np.ndarray:
        if key not in self._stored:
            self._stored[key] = self.cross.store(make())
        return self._stored[key]

    def grow(self, place: int, size: int) -> None:
        """Give a column so many functions, which makes it a member."""
        own = self.members.get(place, np.zeros(0, np.intp))
        self.members[place] = np.append(own, self.stored_curve(place, len(own), size))

    def drop(self, place: int) -> None:
        del self.members[place]
        self.products = [each for each in self.products if place not in each[0]]
        self.sets = [each for each in self._sets_without({place}) if len(each) > 1]
        self.sets = [each for each in self.sets if each[0] < len(self.study.columns)]

    def _sets_without(self, places: set[int]) -> list[Members]:
        rests = (tuple(each for each in members if each not in places) for members in self.sets)
        return [rest for rest in dict.fromkeys(rests) if rest]

    def sets_with(self, place: int) -> list[Members]:
        return [members for members in self.sets if place in members]

    def partners(self, place: int) -> set[int]:
        """With the column itself."""
        return {place}.union(*self.sets_with(place))

    def blocks(self, *without: int) -> list[np.ndarray]:
        """The stored columns, term by term. The others in a set keep their own cells."""
        return [
            self.covariates,
            self.seasons,
            *(own for place, own in self.members.items() if place not in without),
            *(self.cells(members) for members in self._sets_without(set(without))),
            *(own for members, own in self.products if set(without).isdisjoint(members)),
        ]

    def fit(self, *without: int) -> LeastSquares:
        return self.fit_on(np.concatenate(self.blocks(*without)))

    def fit_on(self, indices: np.ndarray) -> LeastSquares:
        if (key := indices.tobytes()) not in self._fits:
            self._fits[key] = LeastSquares(self.cross, indices)
        return self._fits[key]

    def with_curve(self, fit: LeastSquares, place: int) -> LeastSquares:
        """A fit with one more column, whose curve is as fine as the residuals ask for."""
        basis = self.basis(place)
        size = basis.size_for(fit.residuals / math.sqrt(self.fit().variance), basis.least)
        return self.fit_on(np.append(fit.indices, self.stored_curve(place, 0, size)))

    def evidence(self, fit: LeastSquares) -> np.ndarray:
        """By candidate: that it adds to a fit by itself, if rows are independent."""
        first, whole, df = fit.by_candidate
        by_trend, by_shape = fit.evidence(np.array([first, whole]), np.array([df > 0, df]))
        return np.maximum(by_trend - self.costs.trend, by_shape - self.costs.shape)

    def cost_of_set(self, members: Members) -> float:
        n_others = len(self.study.columns) - 1 + len(self.study.covariate_bins)
        weight = _PAIR if len(members) == 2 else _SETS / _SIZES_OF_SETS
        return math.log(math.comb(n_others, len(members) - 1) / weight)

    def evidences_of(self, place: int, *without: int) -> tuple[float, dict[Members, float]]:
        """That a member adds to the others by itself, and that it does in each of its sets."""
        fit, own = self.fit(place, *without), self.stored_coarse(place)
        costs = (each[self.at(place)] for each in self.costs)
        tests = zip((own[:1], own), costs, strict=True)
        by_itself = max(fit.evidence(*fit.gain_of(c)) - cost for c, cost in tests if cost < np.inf)
        return float(by_itself), {
            members: float(fit.evidence(*fit.gain_of(self.cells(members))))
            - self.cost_of_set(members)
            for members in self.sets_with(place)
            if set(without).isdisjoint(members)
        }

    def evidence_of(self, place: int, *without: int) -> float:
        by_itself, in_sets = self.evidences_of(place, *without)
        return max([by_itself, *in_sets.values()])

    def gain(self, *places: int) -> float:
        """What some members add to the others, less what chance would."""
        whole, rest = self.fit(), self.fit(*places)
        return rest.left - whole.left * rest.n_free / whole.n_free

    def lookalikes(self, place: int, others: Iterable[int], least: float) -> list[int]:
        """Those whose shapes explain at least this share of one of its own, the closest first."""
        cross, own = self.cross, self.stored_coarse(place)
        squares = np.add.reduceat(cross.with_candidates[own] ** 2, cross.starts, axis=1).max(axis=0)
        found = {each: squares[self.at(each)] for each in others if each != place}
        return sorted((each for each in found if found[each] >= least), key=lambda e: -found[e])


def screened(study: Study, places: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
    """Places × values, each rows × outputs: the sum of squares that a column alone explains."""
    columns, rows = study.columns, np.arange(study.columns.n_rows)

    def gains(block: np.ndarray) -> np.ndarray:
        screen = Screen(columns[block], rows)
        return np.column_stack([screen.gains(each) for each in values])

    return np.vstack(list(study.workers.map(gains, columns.blocks(places))))
