"""Interaction proper: a pair's cells against effects that only add."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nearhit._data.levels import MOST_BINS, Columns, Levels
from nearhit._stats.coded import Coded
from nearhit._stats.evidence import Test
from nearhit._stats.families import Linear
from nearhit._stats.null_model import NullModel
from nearhit._stats.response import Response

_MAIN_EFFECT_LEVEL = 0.05  # family-wise
_MOST_MAIN_EFFECTS = 20
_MOST_COEFFICIENTS = 120
_ROWS_PER_COLUMN = 10
_MOST_CATEGORIES = 30
_FEWEST_IN_A_CELL = 5
_MOST_CELLS_KEPT = 2**23


class _Feature(NamedTuple):
    """`known` are the bins with missing values in the commonest, and `by_bin` their indicators."""

    main_effect: Coded
    bins: np.ndarray
    known: np.ndarray
    by_bin: np.ndarray

    @classmethod
    def of(cls, levels: Levels) -> "_Feature":
        bins = _modelled_bins(levels)
        of_bin = np.arange(MOST_BINS + 1, dtype=np.uint8)
        of_bin[0] = np.bincount(bins, bins > 0).argmax()
        by_bin = Coded.indicators(bins, of_bin).by_level
        return cls(_main_effect(levels), bins, of_bin[bins], by_bin)


class Additive:
    """The model that a pair must beat: the covariates and the clearest main effects.

    Without the others' main effects, two features that follow a third would seem to interact.
    """

    def __init__(self, columns: Columns, response: Response, alone: np.ndarray) -> None:
        self.columns, self.response = columns, response
        self.features: set[int] = set()
        self._prepared: dict[int, _Feature] = {}
        null = response.null_for_terms
        n_rows, n_outputs = null.fit.residuals.shape
        room = min(n_rows // _ROWS_PER_COLUMN, _MOST_COEFFICIENTS // n_outputs, null.most_columns)
        chosen = []
        for feature in np.argsort(-alone, kind="stable")[:_MOST_MAIN_EFFECTS].tolist():
            if alone[feature] < np.log(len(columns) / _MAIN_EFFECT_LEVEL):
                break
            if (terms := self._feature(feature).main_effect).shape[1] <= room:
                room -= terms.shape[1]
                self.features.add(feature)
                chosen.append(terms)
        if isinstance(null.family, Linear):  # the target's own scale has its own test
            null = NullModel(Linear(null.family.values), null.columns, null.dependence)
        self.null = null.with_terms(*chosen)

    @cached_property
    def _nulls(self) -> list[NullModel]:
        """On each scale. Linear ones come first, since they are quick."""
        design, dependence = self.null.columns, self.null.dependence
        others = [NullModel(family, design, dependence) for family in self.response.scales]
        return sorted([*others, self.null], key=lambda null: not isinstance(null.family, Linear))

    def _feature(self, place: int) -> _Feature:
        if (found := self._prepared.get(place)) is None:
            found = _Feature.of(self.columns[[place]])
            if len(self._prepared) * self.columns.n_rows < _MOST_CELLS_KEPT:
                self._prepared[place] = found
        return found

    def test(self, first: int, second: int, least: float = -np.inf) -> Test:
        """The weakest of the tests on each scale: the target's own, its log, and the model's.

        If one gives less evidence than `least`, the others are spared.
        """
        places = sorted((first, second))
        left, right = pair = [self._feature(place) for place in places]
        extra = [
            each.main_effect
            for place, each in zip(places, pair, strict=True)
            if place not in self.features
        ]
        # Where one is missing or pooled, the other may stand in for it, which is no interaction.
        for ours, theirs in (pair, pair[::-1]):
            if not ours.bins.all():
                extra.append(_within(theirs.main_effect, ours.bins == 0))
        codes = left.bins * np.uint8(MOST_BINS + 1) + right.bins
        sizes = np.bincount(codes, minlength=(MOST_BINS + 1) ** 2)
        extra.append(Coded(_small_cells(sizes), codes))
        products = (left.by_bin[:, None, :, None] * right.by_bin[:, None]).reshape(len(sizes), -1)
        cells = products[:, sizes @ products > 0].take(codes, axis=0)
        floor = partial(self.response.least_effect, left.known, right.known)
        first_null, *others = self._nulls
        test = partial(NullModel.test, columns=cells, beside=extra, least=least, least_effect=floor)
        weakest = test(first_null)
        for null in others:
            if weakest.evidence >= least:
                other = test(null, enough=float(weakest.evidence))
                weakest = min(weakest, other, key=lambda each: float(each.evidence))
        return weakest.with_share(least)


def _within(effect: Coded, is_kept: np.ndarray) -> Coded:
    """An intercept and an effect for some rows alone."""
    by_level = np.zeros(np.add(effect.by_level.shape, 1))
    by_level[1:, 0], by_level[1:, 1:] = 1, effect.by_level
    return Coded(by_level, (effect.codes + np.uint8(1)) * is_kept)


def _modelled_bins(levels: Levels) -> np.ndarray:
    """Categories that the main effect can't tell apart count as missing."""
    bins = levels.bins[0]
    is_pooled = not levels.is_ordered[0] and levels.n_values[0] > _MOST_CATEGORIES
    return np.where(bins == MOST_BINS, 0, bins) if is_pooled else bins


def _small_cells(sizes: np.ndarray) -> np.ndarray:
    """With a term each, they give no evidence, so that a few odd rows make no interaction."""
    cells = np.arange(len(sizes))
    is_known = (cells > MOST_BINS) & (cells % (MOST_BINS + 1) > 0)
    return 1.0 * (cells[:, None] == cells[is_known & (sizes > 0) & (sizes < _FEWEST_IN_A_CELL)])


def _main_effect(levels: Levels) -> Coded:
    """One feature's columns in an additive model: its levels, or its bins and a broken line.

    With the bins alone, what a correlated feature says of the place within a bin would pass for
    an interaction.
    """
    codes = levels.codes[0]
    if not levels.is_continuous[0]:
        return Coded.indicators(codes, np.minimum(np.arange(codes.max() + 1), _MOST_CATEGORIES))
    trend = levels.trend_of_level[0]
    n_pieces = int(np.clip(np.sqrt(len(codes)) / 5, 2, 12))
    knots = np.linspace(trend.min(), trend.max(), n_pieces + 1)
    if levels.n_values[0] <= n_pieces + 3:
        return Coded.indicators(codes)
    hats = np.stack([np.interp(trend, knots, peak) for peak in np.eye(len(knots))[1:]], axis=1)
    return Coded(np.hstack([Coded.indicators(codes, levels.bin_of_level[0]).by_level, hats]), codes)
