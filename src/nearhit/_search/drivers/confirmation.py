"""The test of a column beside the rest of the model, in the target's own family."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearhit._search.drivers.leftover import dependence_beside
from nearhit._search.drivers.model import Members, Model
from nearhit._search.sets import cells_of
from nearhit._stats.anova import Anova
from nearhit._stats.clusters import Clusters
from nearhit._stats.curves import orthogonal
from nearhit._stats.dependence import Dependence, Independent
from nearhit._stats.families import Family, Fit, Linear
from nearhit._stats.null_model import NullModel
from nearhit._stats.serial import Serial
from nearhit._stats.solver import Solver

_WORK_IN_FULL = 2e6  # rows × coefficients²
_NO_PLACE = -2
_FEW_TIES = 0.25  # of the rows
_MOSTLY_TOGETHER = 2.0  # times the evidence that a column has by itself


class Verdict(NamedTuple):
    """-ln p, after paying for each test of the column; and the set in which it acts, if any."""

    evidence: float
    members: Members = ()


class Confirmation:
    """`fit` is the family's, on the model as it is now. Members may be dropped afterwards.

    slight_effects   the design effects of members whose rows may be taken as independent
    """

    def __init__(self, model: Model, family: Family, fit: Fit, needed: float) -> None:
        self._model, self._family, self._needed = model, family, needed
        self._root = math.sqrt(model.cross.n_rows)
        self._predictor, self._weights = fit.predictor, np.einsum("ikk->i", fit.weights)
        self._information = np.zeros((0, 0))
        self.slight_effects: dict[int, float] = {}

    def test(self, place: int, without: Collection[int] = ()) -> Verdict:
        """Beside all members but those `without`."""
        model = self._model
        best = own = Verdict(self._by_itself(place, without, is_slight=False))
        if place in self.slight_effects:
            other = self._by_itself(place, without, is_slight=True) - math.log(2)
            best = own = Verdict(max(own.evidence, other))
        least = _MOSTLY_TOGETHER * own.evidence if own.evidence > self._needed else own.evidence
        by_itself, sets = model.evidences_of(place, *without)
        for members, guess in sorted(sets.items(), key=lambda each: -each[1]):
            if own.evidence < self._needed or guess > _MOSTLY_TOGETHER * by_itself:
                evidence = self._in_set(place, members, without) - model.cost_of_set(members)
                if evidence > max(least, best.evidence):
                    best = Verdict(evidence, members)
                if best.members and best.evidence > self._needed:
                    break
        return best

    def passes(self, place: int, without: Collection[int], level: float) -> bool:
        """Whether a column that is no member has so much evidence."""
        return any(each >= level for each in self._shapes(place, without, False, level))

    def adds_to_all(self, stored: np.ndarray, level: float) -> bool:
        """Whether some stored columns have so much evidence, if rows are independent."""
        columns = self._model.cross.design(stored)[:]
        null, share = self._null([_NO_PLACE], columns, is_slight=True)
        return share * self._evidence(null, columns, level / share) >= level

    def passes_if_independent(self, place: int, level: float) -> bool:
        null, share = self._null(
            [place], coarse := self._model.coarse(place) * self._root, is_slight=True
        )
        tests = (self._evidence(null, each, level / share) for each in (coarse[:, :1], coarse))
        return any(share * each > level for each in tests)

    def _by_itself(self, place: int, without: Collection[int], *, is_slight: bool) -> float:
        return max(self._shapes(place, without, is_slight))

    def _shapes(
        self, place: int, without: Collection[int], is_slight: bool, least: float = -math.inf
    ) -> Iterator[float]:
        """Its trend's evidence, then its shape's. What is below `least` or the first is a bound."""
        model, coarse = self._model, self._model.coarse(place) * self._root
        null, share = self._null([place, *without], coarse, is_slight)
        costs = (each[model.at(place)] for each in model.costs)
        for columns, cost in zip((coarse[:, :1], coarse), costs, strict=True):
            if cost < math.inf:
                yield (
                    found := share * self._evidence(null, columns, (least + cost) / share) - cost
                )
                least = max(least, found)

    def _in_set(self, place: int, members: Members, without: Collection[int]) -> float:
        """Cells that return with a cycle, such as a working day's hours, are a cycle themselves."""
        model, study = self._model, self._model.study
        cells, exempt = model.cross.design(model.cells(members))[:], None
        for member in members:
            own = study.structure.exempt.get(member) if study.structure else None
            if isinstance(own, Serial) and own.cycle is not None:
                codes = cells_of([own.cycle.groups, *map(study.bins, members)])
                exempt = replace(own, cycle=Clusters(codes))
        is_slight = exempt is None and place in self.slight_effects
        null, share = self._null([place, *without], cells, is_slight, exempt)
        return share * self._evidence(null, cells)

    def evidence(self, columns: np.ndarray, *without: int) -> tuple[float, np.ndarray]:
        """That columns of length 1 add to the model less some members, and what that leaves."""
        columns = columns * self._root
        null, share = self._null(list(without), columns, without[0] in self.slight_effects)
        return share * self._evidence(null, columns), null.fit.residuals

    def _evidence(self, null: NullModel, columns: np.ndarray, least: float = -math.inf) -> float:
        study = self._model.study
        if study.response.anova is not None and columns.shape[1] == 1:
            counts = np.unique(columns, return_counts=True)[1]
            if counts.max() <= _FEW_TIES * len(columns):
                anova = Anova(study.outcome.target.values, orthogonal(null.design))
                return float(anova.evidence(columns)[0])
        return float(null.test(columns, least=least, f_tail=True).evidence)

    def _null(
        self,
        without: list[int],
        tested: np.ndarray,
        is_slight: bool,
        exempt: Dependence | None = None,
    ) -> tuple[NullModel, float]:
        """And the share of a statistic that is left, if the design hides how many rows it uses.

        A large design is cut down to its fit, and to what it tells of the tested columns. For
        least squares that gives the same score, and for the others it does to the first order.
        """
        model, cross = self._model, self._model.cross
        fit = model.fit(*without)
        dependence = (
            Independent(cross.n_rows) if is_slight else exempt or self._dependence_for(without)
        )
        effect = self.slight_effects.get(without[0], 1.0) if is_slight else 1.0
        n_columns, n_few = len(fit.indices), 1 + 2 * cross.n_outputs + tested.shape[1]
        start = None
        if cross.n_rows * n_columns**2 < _WORK_IN_FULL or n_columns < 1.5 * n_few:
            if not isinstance(self._family, Linear):
                predictor = cross.combine(fit.indices, fit.slopes_of(self._predictor))
                start = self._family.start_at(predictor)
            return NullModel(self._family, cross.design(fit.indices), dependence, start), 1 / effect
        if isinstance(self._family, Linear):
            slopes = np.hstack([fit.slopes, fit.slopes_of(tested)])
        else:
            slopes = self._weighted_slopes(fit.indices, self._predictor, tested)
            predictor = cross.combine(fit.indices, slopes[:, : cross.n_outputs])
            start, slopes = self._family.start_at(predictor), np.hstack([slopes, fit.slopes])
        few = cross.combine(fit.indices, np.hstack([0 * slopes[:, :1], slopes]))
        few -= few.mean(axis=0)  # or a constant, scaled up, would swamp the solver's ridge
        few /= np.maximum(np.sqrt(np.einsum("ij,ij->j", few, few) / len(few)), 1e-6)
        few[:, 0] = 1
        null = NullModel(self._family, few, dependence, start)
        return null, 1 / effect / (1 + (n_columns - few.shape[1]) / null.effective_rows)

    def _dependence_for(self, without: list[int]) -> Dependence:
        """Whether groups differ is not tested across those groups."""
        study, place = self._model.study, without[0]
        left = dependence_beside(study, {place, *self._model.members}.difference(without[1:]))
        if study.structure is None or place not in study.structure.exempt:
            return left
        is_label = left is not study.dependence and place == study.structure_columns[0]
        return left if is_label else study.structure.exempt[place]

    def _weighted_slopes(self, indices: np.ndarray, *values: np.ndarray) -> np.ndarray:
        stored = self._model.cross.stored
        if indices.max() >= (known := len(self._information)):
            new = np.zeros((stored.shape[1] - known, stored.shape[1]))
            for rows in stored.slices(len(new)):
                part = stored[rows]
                new += (part[:, known:].T * self._weights[rows]) @ part
            self._information = np.block([[self._information, new[:, :known].T], [new]])
        sums = np.vstack([(each * self._weights[:, None]).T @ stored for each in values]).T
        return Solver(self._information[np.ix_(indices, indices)])(sums[indices])
