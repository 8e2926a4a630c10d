"""Cox's proportional hazards with Breslow's baseline, of which each stratum has its own."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from nearhit._data.levels import indicators
from nearhit._runtime.workers import split
from nearhit._stats.design import Design, Matrix
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.families import LARGEST_EXPONENT, Cumulant, Fit, NewtonFamily
from nearhit._stats.solver import Solver

_CROSSING_LEVEL = 0.05
_EVENTS_PER_STRATUM = 5
_CELLS_AT_ONCE = 2**21


class Cox(NewtonFamily):
    """A moment is a distinct time within a stratum."""

    def __init__(
        self, times: np.ndarray, events: np.ndarray, strata: np.ndarray | None = None
    ) -> None:
        self.times, self.events, rows = times, events.astype(float), np.arange(len(times))
        self.strata = np.zeros(len(times), np.intp) if strata is None else strata
        keys = self.strata * len(times) + np.unique(times, return_inverse=True)[1]
        keys, self.moments = np.unique(keys, return_inverse=True)
        starts = np.searchsorted(keys // len(times), np.arange(self.strata.max() + 2))
        self._runs = [slice(*ends) for ends in pairwise(starts)]
        self._by_moment = sparse.csr_array((np.ones(len(times)), (self.moments, rows)))
        self.n_events = self._by_moment @ self.events

    def at_risk(self, values: np.ndarray) -> np.ndarray:
        """By moment: the sum of the values of the rows that are still followed."""
        sums = self._by_moment @ values
        return np.concatenate([sums[run][::-1].cumsum(axis=0)[::-1] for run in self._runs])

    def _first_guess(self) -> np.ndarray:
        return np.zeros((len(self.events), 1))

    def _at(self, predictor: np.ndarray) -> "CoxFit":
        logs = np.clip(predictor[:, 0], -LARGEST_EXPONENT, LARGEST_EXPONENT)
        at_risk = self.at_risk(risks := np.exp(logs))
        baseline = np.concatenate([(self.n_events / at_risk)[run].cumsum() for run in self._runs])
        expected = baseline[self.moments] * risks

        def cumulant_along(tilts: np.ndarray) -> Cumulant:
            own, mean = tilts[:, 0], expected @ tilts[:, 0]
            return lambda step: (
                expected @ np.expm1(np.minimum(step * own, LARGEST_EXPONENT)) - step * mean
            )

        log_likelihood = self.events @ logs - self.n_events @ np.log(at_risk)
        residuals, weights = (self.events - expected)[:, None], expected[:, None, None]
        return CoxFit(
            predictor, residuals, weights, cumulant_along, log_likelihood, self, risks, at_risk
        )

    def stratified(self, design: np.ndarray, candidates: list[np.ndarray]) -> "Cox":
        """By each of some codes whose levels have hazards that are not proportional."""
        fit, strata = self.fit(design), self.strata
        assert isinstance(fit, CoxFit)
        evidence = np.array([fit.against_proportional_hazards(codes) for codes in candidates])
        for at in np.argsort(-evidence)[: (evidence > -np.log(_CROSSING_LEVEL)).sum()]:
            finer = np.unique(strata * len(strata) + candidates[at], return_inverse=True)[1]
            if not strata.any() or finer.max() < self.events.sum() / _EVENTS_PER_STRATUM:
                strata = finer
        return Cox(self.times, self.events, strata) if strata.any() else self


@dataclass(frozen=True)
class CoxFit(Fit):
    """The residuals are the martingale ones, and the weights each row's expected events."""

    family: Cox
    risks: np.ndarray
    at_risk: np.ndarray

    def _means(self, columns: Matrix) -> np.ndarray:
        """By moment, over those at risk."""
        design = Design.of(columns)
        means = np.empty((len(self.at_risk), design.shape[1]))
        # A few columns at a time, since each step makes a copy.
        for some in split(np.arange(design.shape[1]), _CELLS_AT_ONCE / len(design)):
            part = design if len(some) == design.shape[1] else design.take(some)
            means[:, some[0] : some[-1] + 1] = self.family.at_risk(part[:] * self.risks[:, None])
        means /= self.at_risk[:, None]
        return means

    def information(self, left: Matrix, right: Matrix) -> np.ndarray:
        ours = self._means(left)
        theirs = ours if right is left else self._means(right)
        # For a constant the two parts cancel, and long sums' rounding must not leave less than 0.
        n_events = self.family.n_events * (1 - len(self.risks) * np.finfo(float).eps)
        return super().information(left, right) - (ours.T * n_events) @ theirs

    def variances(self, columns: np.ndarray) -> np.ndarray:
        return super().variances(columns) - self.family.n_events @ self._means(columns) ** 2

    def centred(self, contrasts: np.ndarray) -> np.ndarray:
        strata, weights = self.family.strata, self.weights[:, 0, 0]
        sums = sparse.csr_array((weights, (strata, np.arange(len(strata))))) @ contrasts
        return contrasts - (sums / np.maximum(np.bincount(strata, weights), 1e-12)[:, None])[strata]

    def against_proportional_hazards(self, codes: np.ndarray) -> float:
        """Whether Schoenfeld's residuals follow a parabola in the rank of the time."""
        rows, columns = np.flatnonzero(self.family.events), indicators(codes)
        residuals = columns[rows] - self._means(columns)[self.family.moments[rows]]
        times = self.family.times[rows]
        ranks = np.searchsorted(np.sort(times), times) / len(rows)
        shapes = np.column_stack([ranks, (ranks - 0.5) ** 2])
        terms = ((shapes - shapes.mean(axis=0))[:, :, None] * residuals[:, None]).reshape(
            len(rows), -1
        )
        if not terms.size:
            return 0.0
        scores = terms.sum(axis=0)
        return float(chi2_evidence(scores @ Solver(terms.T @ terms)(scores), terms.shape[1]))


def concordance(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> float:
    """Harrell's C: the share of pairs in which the earlier event has the higher risk."""
    agreeing = n_pairs = 0.0
    for rows in np.array_split(np.flatnonzero(events), 1 + events.sum() * len(times) // 2**22):
        own = times[rows, None]
        is_later = (times > own) | ((times == own) & ~events)
        agreeing += (is_later * np.sign(risks[rows, None] - risks)).sum()
        n_pairs += is_later.sum()
    return float(0.5 + agreeing / max(2 * n_pairs, 1))
