"""Build the working model: forward, backward and with swaps, at a lenient level.

A column that is too weak to be a driver still sharpens the tests of those that are. Members get
fine curves and products, so that no other column enters only to mend their misfit.
"""

import math
from functools import cached_property

import numpy as np

from nearhit._search.drivers.confirmation import Confirmation
from nearhit._search.drivers.leftover import curve_design_effect, has_long_series
from nearhit._search.drivers.model import Members, Model, screened
from nearhit._search.drivers.products import add_product_of_pair, add_products
from nearhit._search.drivers.seasons import ADDS, counted_cycles, is_sorted_by_target, shared_waves
from nearhit._search.minimal.joint import likeliest_pairs
from nearhit._search.pairs import every_pair
from nearhit._search.sets import cells_of
from nearhit._search.study import Study
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.families import Family, Fit, Linear, Logistic, standardized
from nearhit._stats.tables import ResidualSums

_BY_CHANCE = 0.4  # columns, in all, that may enter the model
_MOST_LENIENT = 0.1
_MOST_ROUNDS = 5
_MOST_MEMBERS, _MOST_COEFFICIENTS, _ROWS_PER_COEFFICIENT = 50, 500, 3
_FEWEST_CANDIDATES, _MOST_CANDIDATES, _MOST_CELLS = 24, 240, 2**22
_MOST_OUTPUTS = 3  # of a logistic model. With more, a linear one of the classes' shares serves.
_MOST_PAIRED, _MOST_REFUSALS = 80, 6
_COARSEST, _ROWS_PER_WAVE = 1, 250
_SEPARATED = 0.4  # of the classes' variance, left by least squares
_CLEARLY_BETTER = 0.95
_MANY_LEVELS, _MOST_REPLACEMENTS = 8, 3
NEXT_TO_NOTHING = 0.02  # of what some columns explain
NEAR_COPY, _MAY_SWAP = 0.9, 0.25  # squared correlations


class Stepwise:
    """`family` and `fit` are those of the finished model.

    null_residuals   what the covariates leave of the target, with a variance of 1
    left_out         the places that would add to it, but for which it has no room
    near_copies      by member, the columns that measure the same thing and add next to nothing
    """

    def __init__(
        self, study: Study, ranked: np.ndarray, proposals: list[Members], alpha: float
    ) -> None:
        """`ranked` are all the places, the likeliest first."""
        self._study, self.ranked, self._proposals, self._alpha = study, ranked, proposals, alpha
        self.family: Family = study.null.family
        null, n_rows = study.null.fit, study.columns.n_rows
        if isinstance(self.family, Logistic) and (
            self.family.values.shape[1] > _MOST_OUTPUTS or study.response.anova is not None
        ):
            self.family = Linear(self.family.values)
            null = self.family.fit(study.null.design)
        self._scale = null.residuals.std()
        self.null_residuals = null.residuals / self._scale
        self.model = Model(study, self.null_residuals)
        self._lenient = -math.log(min(_BY_CHANCE / len(study.columns), _MOST_LENIENT))
        self._needed = math.log(len(study.columns) / alpha)
        n_free = n_rows - study.null.design.shape[1]
        self._room = study.null.design.shape[1] + min(
            max(n_free // _ROWS_PER_COEFFICIENT, min(4, n_free - 2)), _MOST_COEFFICIENTS
        )
        self.most_candidates = int(
            np.clip(_MOST_CELLS // n_rows, _FEWEST_CANDIDATES, _MOST_CANDIDATES)
        )
        self._dropped: set[int] = set()
        self._unconfirmed: set[int] = set()
        self._is_series = has_long_series(study)
        self._cycles, self._waves = counted_cycles(study), dict[Members, np.ndarray]()
        self.near_copies: dict[int, list[int]] = {}
        self.fit: Fit = null
        self._fitted = self.model.covariates
        self._build()

    def _build(self) -> None:
        model = self.model
        for round in range(_MOST_ROUNDS):
            before = model.fit().indices
            self.take_candidates(np.zeros(0, np.intp))
            # A group's label would fit all that differs between the groups, so it comes last.
            self._add_members(self._study.structure_columns[:1] if round == 0 else ())
            if round == 0:
                self._choose_scale()
                self._propose_pairs()
            self._choose_seasons()
            self._drop_near_copies()
            self._add_sets()
            self._refit()
            for place in model.members:
                self._refine(place)
            add_products(model, self._room)
            self._drop_members()
            if (round or not self._study.structure_columns) and np.array_equal(
                before, model.fit().indices
            ):
                break
        self._refit()

    @property
    def left_out(self) -> np.ndarray:
        model = self.model
        if self._nearly_separates:
            return model.candidates[:0]
        adding = model.candidates[model.evidence(model.fit()) > self._needed]
        return np.setdiff1d(adding, [*model.members, *self._dropped, *self._unconfirmed])

    def take_candidates(self, needed: np.ndarray) -> None:
        """Of many columns: the likeliest, and those that seem to add most to the model."""
        model, places, half = self.model, self.ranked, self.most_candidates // 2
        if len(places) > self.most_candidates:
            gains = screened(self._study, places, [model.fit().residuals])[:, 0]
            adding = places[np.argsort(-gains, kind="stable")[:half]]
            proposed = [each for members in self._proposals for each in members]
            places = np.concatenate([places[:half], adding, [*model.members, *proposed], needed])
        model.set_candidates(places[places < len(self._study.columns)].astype(np.intp))

    def _has_room(self, n_columns: int) -> bool:
        return len(self.model.fit().indices) + n_columns <= self._room

    def _add_members(self, waiting: Members) -> None:
        model = self.model
        refused = [*self._dropped, *waiting]
        most_refused = len(refused) + _MOST_REFUSALS
        while len(model.members) < _MOST_MEMBERS:
            if len(refused) > most_refused and self._nearly_separates:
                return
            is_free = ~np.isin(model.candidates, [*model.members, *refused])
            evidence = np.where(is_free, model.evidence(model.fit()), -np.inf)
            if evidence.max() < self._lenient:
                return
            best = int(model.candidates[evidence.argmax()])
            if self._may_enter(best):
                self._enter(best)
                if model.lookalikes(best, model.members, NEAR_COPY):
                    self._drop_near_copies()
                    refused += self._dropped.difference(refused)
            else:
                refused.append(best)

    @property
    def _nearly_separates(self) -> bool:
        fit = self.model.fit()
        return isinstance(self.family, Logistic) and fit.left < _SEPARATED * fit.products.total

    @cached_property
    def _confirmation(self) -> Confirmation:
        """It keeps cross-products until the family or its fit changes."""
        return Confirmation(self.model, self.family, self.fit, self._needed)

    def _may_enter(self, place: int, *without: int) -> bool:
        """Least squares takes unrelated series for related, and mends what a logit would not miss.

        Such members would leave the tests of the others wrong, or without power.
        """
        if not self._has_room(self.model.basis(place).least):
            return False
        if not self._is_series and not self._nearly_separates:
            return True
        if self._confirmation.passes(place, without, self._lenient):
            return True
        self._unconfirmed.add(place)
        return False

    def _enter(self, place: int, *without: int) -> None:
        self.model.grow(place, self.model.basis(place).least)
        self._refine(place, *without)

    def _refine(self, place: int, *without: int) -> None:
        model, size = self.model, len(self.model.members[place])
        if model.basis(place).is_curve:
            fit = model.fit(*without)
            variance = fit.variance
            if self._is_series:
                variance *= curve_design_effect(self._study, model.basis(place), fit.residuals)
            wanted = model.basis(place).size_for(fit.residuals / math.sqrt(variance), size)
            # Half of the room is kept for further members.
            if (wanted := min(wanted, size + (self._room - len(fit.indices)) // 2)) > size:
                model.grow(place, wanted)
        if self._nearly_separates:  # fine curves would part the classes by luck
            most = _COARSEST + int(self._study.null.effective_rows / _ROWS_PER_WAVE)
            for member, own in model.members.items():
                if model.basis(member).is_curve:
                    model.members[member] = own[: model.basis(member).least + most]

    def _choose_scale(self) -> None:
        """A number is modelled by its ranks, unless effects add clearly better on its own scale."""
        study, model = self._study, self.model
        if study.outcome.target.classes is not None or study.outcome.events is not None:
            return
        own, fit = study.response.scales[0], model.fit()
        targets = own.fit(study.null.design).residuals
        left = targets - model.cross.combine(fit.indices, fit.slopes_of(targets))
        ranked = np.abs(fit.residuals).sum() / np.abs(self.null_residuals).sum()
        if np.abs(left).sum() / np.abs(targets).sum() < _CLEARLY_BETTER * ranked:
            self.family = own
            vars(self).pop("_confirmation", None)
            model.set_targets(targets)

    def _refit(self) -> None:
        """Least squares then goes on from the residuals that the target's own family leaves."""
        model, indices = self.model, self.model.fit().indices
        if isinstance(self.family, Linear) or np.array_equal(indices, self._fitted):
            return
        start = None
        if self._fitted is not model.covariates:
            slopes = model.fit().slopes_of(self.fit.predictor)
            start = self.family.start_at(model.cross.combine(indices, slopes))
        self.fit, self._fitted = self.family.fit(model.cross.design(indices), start), indices
        vars(self).pop("_confirmation", None)
        fitted = model.cross.combine(indices, model.fit().slopes_of(self.null_residuals))
        model.set_targets(fitted + self.fit.residuals / self._scale)

    def _choose_seasons(self) -> None:
        """After the members, so that a column which is the season itself keeps its place."""
        model = self.model
        if (
            own := tuple(each for each in self._cycles if each in model.members)
        ) not in self._waves:
            counted = [self._cycles[each] for each in own]
            self._waves[own] = model.cross.store(shared_waves(self._study, counted))
        model.seasons = (waves := self._waves[own])[:0]
        if len(waves) and self._has_room(len(waves)):
            fit = model.fit()
            if fit.evidence(*fit.gain_of(waves)) > ADDS and not is_sorted_by_target(
                self._study,
                self._study.dependence,
                model.cross.design(np.append(fit.indices, waves)),
            ):
                model.seasons = waves

    def _propose_pairs(self) -> None:
        """Some stand out only once the members' own effects are gone."""
        study, model = self._study, self.model
        if not model.members or self._is_series or len(study.columns) < 2:
            return
        places = np.union1d(self.ranked[:_MOST_PAIRED], list(model.members))
        pairs = every_pair(places)
        errors = standardized(model.fit().residuals, model.fit().n_free)
        found = likeliest_pairs(study.workers, study.columns, ResidualSums(errors), pairs)
        new = [pair for pair in found if found[pair] > 0]
        self._proposals = [*self._proposals, *new]
        model.set_candidates(np.append(model.candidates, np.array(new, np.intp)))

    def _add_sets(self) -> None:
        model, n_columns = self.model, len(self._study.columns) + len(self._study.covariate_bins)
        untried = {
            members: cells_of([self._study.bins(each) for each in members])
            for members in self._proposals
            if members not in model.sets and self._dropped.isdisjoint(members)
        }
        while untried:
            fit, merits = model.fit(), {}
            for members, cells in untried.items():
                sums = np.array([np.bincount(cells, each) for each in fit.residuals.T])
                gain = (sums**2 / np.bincount(cells)).sum() / fit.variance
                # As if the members' own effects were in the model, since they may be.
                df = max(cells.max() - 2 * len(members), 1) * len(sums)
                cost = math.log(math.comb(n_columns, len(members)))
                merits[members] = float(chi2_evidence(gain, df)) - cost
            best = max(merits, key=merits.__getitem__)
            if merits[best] < -math.log(self._alpha):
                return
            self._try_set(best, int(untried.pop(best).max()))

    def _try_set(self, members: Members, n_cells: int) -> None:
        """Each column that the set brings in must add to its partners' cells."""
        model, n_columns = self.model, len(self._study.columns)
        new = [each for each in members if each < n_columns and each not in model.members]
        if not self._has_room(n_cells + sum(model.basis(each).least for each in new)):
            return
        own = (model.stored_curve(each, 0, model.basis(each).least) for each in new)
        if not all(model.fit().gain_of(each)[1] for each in own):
            return  # beside a coarser copy of itself, a member's effects could not be told
        least = model.cost_of_set(members) + self._lenient
        for place in members:
            rest = model.cells(tuple(each for each in members if each != place))
            fit = model.fit_on(np.concatenate([model.fit().indices, rest]))
            if place < n_columns and fit.evidence(*fit.gain_of(model.cells(members))) < least:
                return
        if self._nearly_separates and not self._confirmation.adds_to_all(
            model.cells(members), least
        ):
            return
        for place in new:
            model.grow(place, model.basis(place).least)
        model.sets = [*(each for each in model.sets if not set(each) < set(members)), members]
        if len(members) == 2 and max(members) < n_columns and self._has_room(1):
            add_product_of_pair(model, members)

    def _drop_members(self) -> None:
        """The weakest first. One that is dropped stays out, so that the search ends."""
        model = self.model
        evidence = {place: model.evidence_of(place) for place in model.members}
        for place in sorted(evidence, key=evidence.__getitem__):
            if model.evidence_of(place) < self._lenient:
                self._drop(place)
            elif not model.sets_with(place):
                self._swap(place)

    def _drop_near_copies(self) -> None:
        """Beside each other, two measures of one thing would both have meaningless effects."""
        model = self.model
        while len(model.members) > 1:
            places = np.array([p for p in model.members if model.costs.trend[model.at(p)] < np.inf])
            trends = [model.stored_coarse(place)[0] for place in places.tolist()]
            are_alike = model.cross.gram[np.ix_(trends, trends)] ** 2 > NEAR_COPY
            groups = {
                place: places[alike].tolist()
                for place, alike in zip(places.tolist(), are_alike, strict=True)
                if alike.sum() > 1
            }
            shares = {p: model.gain(p) / max(model.gain(*g), 1e-12) for p, g in groups.items()}
            if min(shares.values(), default=1) >= NEXT_TO_NOTHING:
                return
            weakest = min(shares, key=shares.__getitem__)
            kept = max(set(groups[weakest]) - {weakest}, key=model.gain)
            # The first to enter may lead only because the other's curve was too coarse.
            rest = model.fit(kept, weakest)
            ours, theirs = (model.with_curve(rest, each).left for each in (kept, weakest))
            if ours - theirs > 2 * self._needed * rest.variance and not model.sets_with(kept):
                kept, weakest = weakest, kept
                self._refine(kept, weakest)
            self._drop(weakest)
            copies = [weakest, *self.near_copies.pop(weakest, ())]
            self.near_copies[kept] = [*copies, *self.near_copies.get(kept, ())]

    def _swap(self, place: int) -> None:
        """For a better one. A category of many levels may give way to the few that it lumps."""
        model, is_wide = self.model, self._is_wide(place)
        free = np.setdiff1d(model.candidates, [*model.members, *self._dropped]).tolist()
        if not is_wide and not model.lookalikes(place, free, _MAY_SWAP):
            return
        for _ in range(_MOST_REPLACEMENTS if is_wide else 1):
            evidence = model.evidence(model.fit(place))
            is_free = ~np.isin(model.candidates, [*model.members, *self._dropped])
            rivals = np.where(is_free, evidence, -np.inf)
            best, own = int(model.candidates[rivals.argmax()]), evidence[model.at(place)]
            least = min(own, self._needed) if is_wide else own
            if rivals.max() <= least or not self._may_enter(best, place):
                return
            self._enter(best, place)
            if model.evidence_of(place) < (self._needed if is_wide else self._lenient):
                self._drop(place)
                return

    def _is_wide(self, place: int) -> bool:
        """Whether it has a level for each of many values, or a curve that is nearly as free."""
        basis, size = self.model.basis(place), len(self.model.members[place])
        return size > (
            max(_MANY_LEVELS // 2, len(basis.values) // 5) if basis.is_curve else _MANY_LEVELS
        )

    def _drop(self, place: int) -> None:
        self.model.drop(place)
        self._dropped.add(place)
