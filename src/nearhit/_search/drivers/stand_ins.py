"""The columns that can't be told from a driver: beside them it adds nothing sure, or hardly any."""

import math

import numpy as np

from nearhit._search.drivers.confirmation import Verdict
from nearhit._search.drivers.model import Members, screened
from nearhit._search.drivers.stepwise import NEAR_COPY, NEXT_TO_NOTHING, Stepwise

_MOST_LEFT = 2 / 3  # of a driver's gain, beside a stand-in. Otherwise it was just barely sure.
_LEFT_BY_A_RIVAL, _MOST_RIVALS = 0.25, 3  # which get fine curves
_ALIKE = 0.25  # a squared correlation


class StandIns:
    def __init__(self, stepwise: Stepwise, drivers: list[int], needed: float) -> None:
        self._model, self._drivers, self._needed = stepwise.model, drivers, needed
        self._near_copies, model, ranked = stepwise.near_copies, stepwise.model, stepwise.ranked
        if drivers and len(ranked) > len(model.candidates):
            trends = [model.coarse(place)[:, :1] for place in drivers]
            likeness = screened(model.study, ranked, trends).max(axis=1)
            count = min(stepwise.most_candidates, (likeness > _ALIKE).sum())
            closest = ranked[np.argsort(-likeness, kind="stable")[:count]]
            model.set_candidates(np.concatenate([model.candidates, closest]))

    def of(self, place: int, verdict: Verdict) -> list[int]:
        """The closest first."""
        model = self._model
        by_itself, in_sets = model.evidences_of(place)
        # Least squares knows nothing of uneven variances or of dependent rows, and the test does.
        guess = in_sets[verdict.members] if verdict.members else by_itself
        needed = self._needed * max(guess / verdict.evidence, 1)
        if verdict.members:
            found = self._in_set(place, verdict.members, needed)
        else:
            found = self._by_itself(place, needed)
        found += [each for each in self._near_copies.get(place, ()) if each not in found]
        return [each for each in found if each not in self._drivers]

    def _by_itself(self, place: int, needed: float) -> list[int]:
        model = self._model
        rest, own = model.fit(place), model.stored_coarse(place)
        costs = (each[model.at(place)] for each in model.costs)
        tests = [test for test in zip((own[:1], own), costs, strict=True) if test[1] < math.inf]
        theirs, evidence = rest.by_candidate[1], np.full(len(model.candidates), -np.inf)
        for columns, cost in tests:
            gain, df = rest.gain_of(columns)
            both = gain + model.fit_on(np.append(rest.indices, columns)).by_candidate[1]
            shares = np.maximum(both - theirs, 0) / np.maximum(rest.left - theirs, 1e-12)
            evidence = np.maximum(evidence, rest.evidence(shares * rest.left, df) - cost)
        chance = df * model.fit().variance
        left = (both - theirs - chance) / max(gain - chance, 1e-12)
        is_rival = (model.evidence(rest) > needed / 2) & (left < _MOST_LEFT)
        is_rival &= ~np.isin(model.candidates, self._drivers)
        stands_in = is_rival & ((evidence < needed) | (left < NEXT_TO_NOTHING))
        order = np.argsort(left, kind="stable")
        for at in order[(is_rival & ~stands_in & (left < _LEFT_BY_A_RIVAL))[order]][:_MOST_RIVALS]:
            fit = model.with_curve(rest, int(model.candidates[at]))
            stands_in[at] = all(fit.evidence(*fit.gain_of(c)) - cost < needed for c, cost in tests)
        return model.candidates[order[stands_in[order]]].tolist()

    def _in_set(self, place: int, members: Members, needed: float) -> list[int]:
        model = self._model
        rest, cells = model.fit(place), model.cells(members)
        others = np.setdiff1d(model.candidates, [*self._drivers, *members]).tolist()
        found = model.lookalikes(place, others, NEAR_COPY)
        rivals = model.lookalikes(place, others, _ALIKE)[len(found) :]
        for rival in rivals[:_MOST_RIVALS]:
            theirs = tuple(sorted(rival if each == place else each for each in members))
            fit = model.fit_on(np.append(rest.indices, model.cells(theirs)))
            gain, df = fit.gain_of(cells)
            is_sure = fit.evidence(gain, df) - model.cost_of_set(members) > needed
            if not is_sure and gain - df * fit.variance < _MOST_LEFT * rest.gain_of(cells)[0]:
                found.append(rival)
        return found
