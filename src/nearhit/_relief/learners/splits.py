"""Relief's splits of a node: it names the best features, and scores every way to part them."""

from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from nearhit._data.table import Table
from nearhit._relief.learners.conditions import Condition, Cut, Joined, OneOf, Quantity
from nearhit._relief.scoring.contrast import DECIMALS, Contrast

_CANDIDATES = 2  # a feature's score is not its best cut's, so the runner-up gets a chance
_OPERANDS = 4
_MOST_PARTS = 3
_CONSTRUCT_MARGIN = 1.1  # each operand must raise the score this much to be worth reading
_MOST_CATEGORIES_TRIED_IN_FULL = 8
_ALL = slice(None)


class Split(NamedTuple):
    score: float
    condition: Condition


@dataclass(frozen=True)
class Splitter:
    """`table` holds a node's rows. Each side must get `least` of them with a known value."""

    table: Table
    outcomes: np.ndarray
    n_classes: int
    contrast: Contrast
    least: int

    def best(self, ranking: np.ndarray, construct: bool) -> Split | None:
        splits = self.plain(ranking, _OPERANDS if construct else _CANDIDATES)
        return (construct and self.constructed(splits)) or _best_of(splits[:_CANDIDATES])

    def proposals(self, ranking: np.ndarray, construct: bool) -> list[Split]:
        splits = self.plain(ranking, _OPERANDS)
        return [*splits, built] if construct and (built := self.constructed(splits)) else splits

    def plain(self, ranking: np.ndarray, count: int) -> list[Split]:
        """The best split of each of the first features that have one."""
        splits = (
            self._by_sets(f) if self.table.is_nominal[f] else self._by_cut(Quantity((f,)))
            for f in ranking.tolist()
        )
        return list(islice(filter(None, splits), count))

    def constructed(self, splits: list[Split]) -> Split | None:
        best = _best_of(splits[:_CANDIDATES])
        if best is None or best.score <= 0:
            return None
        return _best_of([*self._arithmetic(splits, best), *self._logic(splits, best)])

    def _by_cut(self, quantity: Quantity) -> Split | None:
        profile = self.contrast.of_cuts(quantity.values(self.table, _ALL))
        allowed = np.flatnonzero(profile.is_cut[: max(len(profile.values) - self.least, 0)])
        allowed = allowed[allowed >= self.least - 1]
        if not len(allowed):
            return None
        scores = profile.scores[allowed]
        tied = allowed[scores == scores.max()]
        place = tied[len(tied) // 2]
        cut = quantity.between(self.table, *profile.values[place : place + 2].tolist())
        return Split(float(scores.max()), Cut(quantity, *cut))

    def _by_sets(self, feature: int) -> Split | None:
        codes, known = self.table.column(feature)
        present, found, counts = np.unique(codes[known], return_inverse=True, return_counts=True)
        if len(present) < 2:
            return None
        places = np.full(len(codes), np.nan)
        if len(present) <= _MOST_CATEGORIES_TRIED_IN_FULL:
            places[known] = found
            score, inside = self._try_all_sets(places, counts)
        else:
            ranks = np.argsort(np.argsort(self._leanings(found, known, counts), kind="stable"))
            places[known] = ranks[found]
            profile = self.contrast.of_cuts(places)
            below = np.arange(1, len(found))
            allowed = profile.is_cut & (np.minimum(below, len(found) - below) >= self.least)
            scores = np.where(allowed, profile.scores, -np.inf)
            score, inside = scores.max(), ranks <= profile.values[scores.argmax()]
        if score == -np.inf:
            return None
        return Split(float(score), OneOf.parting(feature, present[inside], present[~inside]))

    def _try_all_sets(self, places: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
        size, pairs = len(counts), self.contrast
        keys = np.nan_to_num(places[pairs.first] * size + places[pairs.second]).astype(np.intp)
        between = np.bincount(keys, pairs.weights, size * size).reshape(size, size)
        sets = np.arange(1, 2 ** (size - 1))[:, None] >> np.arange(size) & 1
        scores = ((sets @ (between + between.T)) * (1 - sets)).sum(axis=1).round(DECIMALS)
        scores[np.minimum(sets @ counts, (1 - sets) @ counts) < self.least] = -np.inf
        return scores.max(), sets[scores.argmax()] == 1

    def _leanings(self, found: np.ndarray, known: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """An order for many categories: by their mean target, or share of the largest class."""
        outcomes = self.outcomes[known]
        if self.n_classes:
            outcomes = outcomes == np.bincount(outcomes).argmax()
        return np.bincount(found, outcomes) / counts

    def _arithmetic(self, splits: list[Split], best: Split) -> list[Split]:
        """Sums and products, each lengthened for as long as that pays."""
        features = [split.condition.features[0] for split in splits]
        table, built = self.table, []
        numeric = sorted(f for f in features if not table.is_nominal[f] and not table.is_time(f))
        for operator in "+*":
            groups: list[tuple[int, ...]] = list(combinations(numeric, 2))
            last = best
            while groups and len(groups[0]) <= _MOST_PARTS:
                found = _best_of([self._by_cut(Quantity(group, operator)) for group in groups])
                if found is None or found.score <= last.score * _CONSTRUCT_MARGIN:
                    break
                last, held = found, found.condition.features
                built.append(found)
                groups = [tuple(sorted((*held, f))) for f in numeric if f not in held]
        return built

    def _logic(self, splits: list[Split], best: Split) -> list[Split]:
        """Conjunctions. The other side of each is a disjunction."""
        plain = [s.condition for s in splits if not isinstance(s.condition, Joined)]
        literals = [form for condition in plain for form in (condition, condition.negated())]
        groups: list[tuple[Cut | OneOf, ...]] = list(combinations(literals, 2))
        built, last = [], best
        for _ in range(_MOST_PARTS - 1):
            distinct = [g for g in groups if len({part.features for part in g}) == len(g)]
            found = _best_of([self._join(group) for group in distinct])
            if found is None or found.score <= last.score * _CONSTRUCT_MARGIN:
                break
            assert isinstance(found.condition, Joined)
            last, groups = found, [(*found.condition.parts, literal) for literal in literals]
            built.append(Split(found.score, self._facing_up(found.condition)))
        return built

    def _join(self, parts: tuple[Cut | OneOf, ...]) -> Split | None:
        condition = Joined(tuple(sorted(parts, key=lambda part: part.features)))
        sides = condition.holds(self.table, _ALL)
        if min((sides == 0).sum(), (sides == 1).sum()) < self.least:
            return None
        return Split(self.contrast.of_sides(sides), condition)

    def _facing_up(self, condition: Joined) -> Joined:
        """Of a condition and its negation, the one that holds for the higher targets."""
        sides = condition.holds(self.table, _ALL)
        is_up = self.outcomes[sides == 1].mean() >= self.outcomes[sides == 0].mean()
        return condition if is_up else condition.negated()


def _best_of(splits: list[Split] | list[Split | None]) -> Split | None:
    return max(filter(None, splits), key=lambda split: split.score, default=None)
