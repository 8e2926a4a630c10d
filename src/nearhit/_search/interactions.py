"""Interaction proper: a pair's cells against effects that only add."""

from functools import cached_property

import numpy as np

from nearhit._data.levels import MOST_BINS, Columns, Levels, indicators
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


class Additive:
    """The model that a pair must beat: the covariates and the clearest main effects.

    Without the others' main effects, two features that follow a third would seem to interact.
    """

    def __init__(self, columns: Columns, response: Response, alone: np.ndarray) -> None:
        self.columns, self.response = columns, response
        self.features: set[int] = set()
        null = response.null
        n_rows, n_outputs = null.fit.residuals.shape
        room = min(n_rows // _ROWS_PER_COLUMN, _MOST_COEFFICIENTS // n_outputs, null.most_columns)
        chosen = []
        for feature in np.argsort(-alone, kind="stable")[:_MOST_MAIN_EFFECTS].tolist():
            if alone[feature] < np.log(len(columns) / _MAIN_EFFECT_LEVEL):
                break
            if (terms := main_effect(columns[[feature]])).shape[1] <= room:
                room -= terms.shape[1]
                self.features.add(feature)
                chosen.append(terms)
        if isinstance(null.family, Linear):  # the target's own scale has its own test
            null = NullModel(Linear(null.family.values), null.design, null.dependence)
        self.null = null.with_terms(*chosen)

    @cached_property
    def _on_other_scales(self) -> list[NullModel]:
        design, dependence = self.null.design, self.null.dependence
        return [NullModel(family, design, dependence) for family in self.response.scales]

    def test(self, first: int, second: int, least: float = -np.inf) -> Test:
        """The weakest of the tests on each scale: the target's own, its log, and the model's.

        If one gives less evidence than `least`, the others are spared.
        """
        pair = {feature: self.columns[[feature]] for feature in sorted((first, second))}
        extra = [main_effect(pair[feature]) for feature in pair if feature not in self.features]
        bins = [_modelled_bins(levels) for levels in pair.values()]
        # Where one is missing or pooled, the other may stand in for it, which is no interaction.
        for ours, theirs in zip(bins, reversed(pair.values()), strict=True):
            if not ours.all():
                extra.append(with_intercept(main_effect(theirs)) * (ours == 0)[:, None])
        extra.append(_small_cells(*bins))
        left, right = map(_known_indicators, bins)
        cells = (left[:, :, None] * right[:, None]).reshape(len(left), -1)
        cells = cells[:, cells.any(axis=0)]
        floor = self.response.least_effect(np.hstack([left, right]))
        weakest = Test(np.array(np.inf), np.zeros(()))
        for null in (*self._on_other_scales, self.null):
            if weakest.evidence >= least:
                fuller = null.with_terms(*extra, are_minor=True)
                test = fuller.test(cells, least=least, least_effect=floor)
                weakest = test if test.evidence < weakest.evidence else weakest
        return weakest


def with_intercept(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns)), columns])


def _modelled_bins(levels: Levels) -> np.ndarray:
    """Categories that the main effect can't tell apart count as missing."""
    bins = levels.bins[0]
    is_pooled = not levels.is_ordered[0] and levels.n_values[0] > _MOST_CATEGORIES
    return np.where(bins == MOST_BINS, 0, bins) if is_pooled else bins


def _small_cells(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """With a term each, they give no evidence, so that a few odd rows make no interaction."""
    cells = first.astype(np.intp) * (int(second.max()) + 1) + second
    sizes = np.bincount(cells, (first > 0) & (second > 0))
    return cells[:, None] == np.flatnonzero((sizes > 0) & (sizes < _FEWEST_IN_A_CELL))


def _known_indicators(bins: np.ndarray) -> np.ndarray:
    commonest = np.bincount(bins, bins > 0).argmax()
    return indicators(np.where(bins > 0, bins, commonest))


def main_effect(levels: Levels) -> np.ndarray:
    """One feature's columns in an additive model: its levels, or its bins and a broken line.

    With the bins alone, what a correlated feature says of the place within a bin would pass for
    an interaction.
    """
    codes = levels.codes[0]
    if not levels.is_continuous[0]:
        return indicators(np.minimum(codes, _MOST_CATEGORIES))
    trend = levels.trend_of_level[0]
    n_pieces = int(np.clip(np.sqrt(len(codes)) / 5, 2, 12))
    knots = np.linspace(trend.min(), trend.max(), n_pieces + 1)
    if levels.n_values[0] <= n_pieces + 3:
        return indicators(codes)
    hats = np.stack([np.interp(trend, knots, peak) for peak in np.eye(len(knots))[1:]], axis=1)
    return np.hstack([indicators(levels.bins[0]), hats[codes]])
