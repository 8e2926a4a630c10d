"""From the working model to the drivers."""

import math
from dataclasses import dataclass

import numpy as np

from nearhit._search.drivers.confirmation import Confirmation, Verdict
from nearhit._search.drivers.leftover import has_long_series, slight_design_effects
from nearhit._search.drivers.model import Members, Model
from nearhit._search.drivers.seasons import seasonal_label
from nearhit._search.drivers.stand_ins import StandIns
from nearhit._search.drivers.stepwise import Stepwise
from nearhit._search.study import Study
from nearhit._stats.evidence import as_pvalues
from nearhit._stats.multiplicity import holm

_WORTH_A_TEST = 0.5  # of the evidence that is needed
_CLEAR_IF_INDEPENDENT = 2.5  # of the evidence that is needed
_ALIKE = 0.5  # a squared correlation
_HIDDEN = 1.25  # how many times its evidence a member must have without the others that fail


@dataclass(frozen=True)
class Driver:
    """Columns are places in the study. `share` is of the target, beyond all other members."""

    place: int
    p: float
    fwer_p: float
    share: float
    partners: Members
    stand_ins: list[int]


class DriverSearch:
    """`drivers` come strongest first. The `model` has them, and members too weak to be sure of.

    left_out   the places that would add to the model, but for which it has no room
    untested   those, and the labels of groups
    """

    def __init__(
        self, study: Study, ranked: np.ndarray, proposals: list[Members], alpha: float
    ) -> None:
        """`ranked` are all the places, the likeliest first."""
        stepwise = Stepwise(study, ranked, proposals, alpha)
        self.model: Model = stepwise.model
        self.left_out = stepwise.left_out
        self.null_residuals = stepwise.null_residuals
        self._needed = math.log(len(study.columns) / alpha)
        self.confirmation = Confirmation(self.model, stepwise.family, stepwise.fit, self._needed)
        self.confirmation.slight_effects = slight_design_effects(self.model)
        # The number of a group is no driver, unless its curve leaves nothing of the groups.
        labels = set(study.structure_columns).difference(
            study.structure.exempt if study.structure else (), self.confirmation.slight_effects
        )
        if seasonal_label(study) is not None:
            labels.discard(study.structure_columns[0])
        for place in labels.intersection(self.model.members):
            self.model.drop(place)
        self.untested = [*labels, *self.left_out]
        verdicts = self._uncover({place: self._test(place) for place in self.model.members})
        pvalues = as_pvalues(np.array([verdict.evidence for verdict in verdicts.values()]))
        fwer = holm(pvalues, len(study.columns))
        passed = {
            place: (p, fwer_p)
            for place, p, fwer_p in zip(verdicts, pvalues.tolist(), fwer.tolist(), strict=True)
            if fwer_p <= alpha
        }
        stand_ins = StandIns(stepwise, list(passed), self._needed)
        sets = [verdicts[place].members for place in passed]
        drivers = [
            Driver(
                place,
                *pvalues,
                max(self.model.gain(place), 0) / self.model.cross.total,
                tuple(sorted({each for s in sets if place in s for each in s} - {place})),
                [
                    each
                    for each in stand_ins.of(place, verdicts[place])
                    if each not in labels and self._holds_up(each, place, verdicts[place])
                ],
            )
            for place, pvalues in passed.items()
        ]
        self.drivers = sorted(drivers, key=lambda driver: (-driver.share, driver.p))

    def _holds_up(self, stand_in: int, place: int, verdict: Verdict) -> bool:
        """Least squares would take any series that shares a driver's trend."""
        model = self.model
        if not has_long_series(model.study) or verdict.members or stand_in not in model.candidates:
            return True
        if model.lookalikes(place, [stand_in], _ALIKE):
            return True
        return self.confirmation.test(stand_in, [place]).evidence > _WORTH_A_TEST * self._needed

    def _test(self, place: int, *without: int) -> Verdict:
        is_likely = self.model.evidence_of(place, *without) > _WORTH_A_TEST * self._needed
        return self.confirmation.test(place, without) if is_likely else Verdict(0.0)

    def _uncover(self, verdicts: dict[int, Verdict]) -> dict[int, Verdict]:
        """Members that fail may hide each other. If one passes without the rest, those must go."""
        model, needed = self.model, self._needed
        failing = [place for place in verdicts if verdicts[place].evidence < needed]
        # One that fails only for its dependent rows must stay, or its proxy would pass.
        staying = {
            place
            for place in failing
            if not model.study.dependence.are_rows_independent
            and self.confirmation.passes_if_independent(place, _CLEAR_IF_INDEPENDENT * needed)
        }
        uncovered: list[int] = []
        while len(failing) + len(uncovered) > 1 and failing:
            apart = {
                place: [each for each in failing if each not in model.partners(place) | staying]
                for place in failing
            }
            found = {
                place: self._test(place, *others).evidence
                for place, others in apart.items()
                if (others or uncovered) and model.evidence_of(place, *others) > needed
            }
            found = {p: e for p, e in found.items() if e > _HIDDEN * verdicts[p].evidence}
            if not found or max(found.values()) < needed:
                break
            uncovered.append(best := max(found, key=found.__getitem__))
            failing.remove(best)
        if not uncovered:
            return verdicts
        needed_by = {each for place in uncovered for each in model.partners(place)}
        for place in set(failing) - needed_by - staying:
            model.drop(place)
        return {
            place: self._test(place) if verdicts[place].evidence < needed else verdicts[place]
            for place in model.members
        }
