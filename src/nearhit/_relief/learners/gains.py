"""Information gain: what a split says of the target by itself, in nats."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from nearhit._data.table import Table
from nearhit._relief.learners.conditions import Cut, OneOf, Quantity
from nearhit._relief.scoring.contrast import DECIMALS
from nearhit._runtime.workers import split

GAIN_DECIMALS = 8  # gains that agree this far are tied, in whatever order they summed
CATEGORY_COST = 1 / np.pi  # what each further category gives the best of all sets by chance
_CELLS_AT_ONCE = 2**18


@dataclass(frozen=True)
class RowSums:
    """What each row, on the last axis, adds to a set's sums.

    Those are the weights of its classes; or its weight and its weighted, standardised number.
    """

    terms: np.ndarray
    is_classes: bool

    @classmethod
    def of(cls, outcomes: np.ndarray, weights: np.ndarray, is_classes: bool) -> "RowSums":
        if is_classes:
            return cls((outcomes == np.unique(outcomes)[:, None]) * weights, True)
        centred = outcomes - np.average(outcomes, weights=weights)
        spread = np.sqrt(np.average(centred**2, weights=weights))
        return cls(np.array([weights, weights * centred / (spread or 1)]), False)

    def likelihood(self, sums: np.ndarray) -> np.ndarray:
        """The log-likelihood of sets that each predict their own mean, but for a constant."""
        if not self.is_classes:
            return sums[1] ** 2 / (2 * np.maximum(sums[0], 1e-12))
        sums = np.maximum(sums, 0)  # a difference of sums may round to below 0
        sizes = sums.sum(axis=0)
        return xlogy(sums, sums).sum(axis=0) - xlogy(sizes, sizes)

    def of_cuts(self, order: np.ndarray, n_known: np.ndarray) -> np.ndarray:
        """For each order of the rows, the gain of a cut after each of its first `n_known`."""
        below = np.cumsum(self.terms[:, order], axis=2)
        whole = np.take_along_axis(below, n_known[None, :, None] - 1, axis=2)
        parts = self.likelihood(below) + self.likelihood(whole - below)
        return (parts - self.likelihood(whole))[:, :-1].round(GAIN_DECIMALS)

    def leanings(self, codes: np.ndarray) -> np.ndarray:
        """Categories as their mean target, or their share of the largest class; NaN if missing."""
        terms, sizes = self.terms, codes.max(axis=1, initial=0) + 2
        ours = terms[terms.sum(axis=1).argmax()] if self.is_classes else terms[1]
        weights = terms.sum(axis=0) if self.is_classes else terms[0]
        keys = (codes + 1 + (np.cumsum(sizes) - sizes)[:, None]).ravel()
        top, bottom = (np.bincount(keys, np.tile(row, len(codes)))[keys] for row in (ours, weights))
        return np.where(codes < 0, np.nan, (top / bottom).reshape(codes.shape).round(DECIMALS))


class Gain(NamedTuple):
    nats: float
    condition: Cut | OneOf


def best_gains(
    table: Table, features: np.ndarray, sums: RowSums, least: int, count: int
) -> list[Gain]:
    """The best split of each of the `count` best features. Of equals, the earlier comes first.

    Each side must get `least` rows with a known value.
    """
    if not len(features):
        return []
    batches = split(features, _CELLS_AT_ONCE / sums.terms.size)
    found = [_best_cuts(table, batch, sums, least) for batch in batches]
    gains, lows, highs = np.hstack(found)
    best = np.argsort(-gains, kind="stable")[:count]
    return [
        Gain(float(gains[i]), _condition(table, int(features[i]), sums, lows[i], highs[i]))
        for i in best[gains[best] > -np.inf]
    ]


def _best_cuts(table: Table, features: np.ndarray, sums: RowSums, least: int) -> np.ndarray:
    """Each feature's best gain, and the values on either side of that cut."""
    values, is_nominal = table.dense.cells(features).T, table.is_nominal[features]
    codes = table.codes.T[table.place[features[is_nominal]]].astype(np.intp)
    values[is_nominal] = sums.leanings(codes)
    order = np.argsort(values, axis=1)
    values, n_known = np.take_along_axis(values, order, axis=1), (values == values).sum(axis=1)
    below = np.arange(1, table.n_rows)
    allowed = (values[:, :-1] < values[:, 1:]) & (below >= least)
    allowed &= n_known[:, None] - below >= least
    gains = np.where(allowed, sums.of_cuts(order, n_known), -np.inf)
    each, places = np.arange(len(features)), gains.argmax(axis=1)
    best = gains[each, places]
    n_categories = (np.diff(np.sort(codes), prepend=-1) > 0).sum(axis=1)
    best[is_nominal] -= CATEGORY_COST * (n_categories - 2)
    return np.array([best, values[each, places], values[each, places + 1]])


def _condition(table: Table, feature: int, sums: RowSums, low: float, high: float) -> Cut | OneOf:
    if not table.is_nominal[feature]:
        quantity = Quantity((feature,))
        return Cut(quantity, *quantity.between(table, float(low), float(high)))
    codes = table.column(feature)[0].astype(np.intp)
    leanings = sums.leanings(codes[None])[0]
    return OneOf.parting(feature, codes[leanings <= low], codes[leanings >= high])
