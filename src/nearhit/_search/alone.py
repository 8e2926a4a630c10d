"""Each feature alone: its trend, and its levels."""

from typing import NamedTuple

import numpy as np

from nearhit._data.levels import Columns, Levels, indicators, look_up
from nearhit._search.study import Study
from nearhit._stats.evidence import chi2_evidence, share_explained
from nearhit._stats.response import Response

_TREND_WEIGHT, _TREND_WEIGHT_IN_SMALL_CLASSES = 0.75, 0.95
_WORTH_A_REGRESSION = -np.log(0.02)
_FEW_FEATURES = 200
_FEW_TIES = 0.25  # of the rows, in the commonest level


class Alone(NamedTuple):
    """By feature. `sign` is that of the trend, or 0 without one. `naive` is about the evidence
    that independent rows would give."""

    evidence: np.ndarray
    share: np.ndarray
    trend_evidence: np.ndarray
    sign: np.ndarray
    naive: np.ndarray


def search_alone(study: Study) -> Alone:
    columns, response, workers = study.columns, study.response, study.workers
    # A screen misses what covariates and groups add to the power, so few features skip it.
    is_screened = response.is_exchangeable or len(columns) > _FEW_FEATURES
    least = _WORTH_A_REGRESSION if is_screened else -np.inf
    blocks = columns.blocks(np.arange(len(columns)))
    parts = workers.map(lambda some: _test(columns, some, response, least), blocks, "testing alone")
    found = Alone(*map(np.concatenate, zip(*parts, strict=True)))
    for place, dependence in study.structure.exempt.items() if study.structure else ():
        own = _test(columns, np.array([place]), response.under(dependence), least)
        for values, value in zip(found, own, strict=True):
            values[place] = value[0]
    return found


def _test(columns: Columns, places: np.ndarray, response: Response, least: float) -> Alone:
    """Tables give every feature's statistics. Evidence above `least` is checked by regression."""
    levels = columns[places]
    tabulator, null, width = response.tabulator, response.null, levels.counts.shape[1]
    tables = tabulator.tabulate(levels.codes, width)
    by_level = tabulator.test(tables[:, :, None])
    by_bin, share = by_level.evidence, by_level.share
    if (is_many := levels.has_many_numbers).any():
        grouping = levels.bin_of_level[:, :, None] == np.arange(4)
        thirds = tabulator.test(np.einsum("kfl,flb->kfb", tables, grouping)[:, :, None])
        by_bin = np.where(is_many, thirds.evidence, by_bin)
        # Quantiles of a few rows each explain much by luck, so a standard error is taken off.
        luck = np.sqrt(2 * levels.n_values) / np.maximum(len(null.design) - levels.n_values, 10)
        share = np.where(is_many, np.maximum((share - luck) / (1 - luck), thirds.share), share)

    slopes = (tabulator.sums(tables) * levels.trend_of_level).sum(axis=-1)
    squares, design_effects = _trend_variance(levels, response)
    score = (slopes**2).sum(axis=0) / np.maximum(squares * design_effects, 1e-6)
    by_trend, naive = chi2_evidence(
        [score, score * design_effects], len(slopes) * levels.is_ordered
    )
    # A whitened test may find what the dependence hides from this one.
    is_promising = np.maximum(by_trend, naive * null.is_whitened) > least
    naive = np.maximum(naive, by_bin + np.log(1 - _TREND_WEIGHT))
    share = np.maximum(share, share_explained(score, len(slopes), (tabulator.residuals**2).sum()))

    is_two_valued = (levels.n_values == 2) & (levels.counts[:, 0] == 0)
    has_anova = np.zeros(len(levels.codes), bool)
    if response.anova is not None:
        has_anova = levels.is_continuous & (
            levels.counts.max(axis=1) <= _FEW_TIES * len(null.design)
        )
        trends = look_up(levels.trend_of_level, levels.codes)
        by_trend[has_anova] = response.anova.evidence(trends[has_anova].T)
    for f in np.flatnonzero(levels.is_ordered & ~has_anova & is_promising):
        unranked = columns.numbers(places[f]) if null.is_whitened and is_many[f] else None
        by_trend[f] = null.test(levels.trend_of_level[f, levels.codes[f], None], unranked).evidence
    weight = np.where(has_anova, _TREND_WEIGHT_IN_SMALL_CLASSES, _TREND_WEIGHT)
    has_trend = levels.is_ordered & (levels.n_values > 1)
    to_beat = np.where(has_trend, by_trend + np.log(weight / (1 - weight)), -np.inf)
    are_independent = null.dependence.are_rows_independent
    for f in np.flatnonzero((by_bin > least) & ~is_two_valued & (not response.is_exchangeable)):
        codes = levels.bins[f] if is_many[f] else levels.codes[f]
        own = indicators(np.minimum(codes, min(null.most_columns, 255)))
        # The score bounds the likelihood ratio only while there is doubt.
        by_bin[f] = null.test(own, least=-np.inf if are_independent else to_beat[f]).evidence

    either = np.maximum(by_trend + np.log(weight), by_bin + np.log(1 - weight))
    evidence = np.where(is_two_valued, by_trend, np.where(has_trend, either, by_bin))
    sign = np.sign(slopes[0].round(6)) * (len(slopes) == 1)
    return Alone(evidence, share, np.where(has_trend, by_trend, np.nan), sign, naive)


def _trend_variance(levels: Levels, response: Response) -> tuple[np.ndarray, np.ndarray | float]:
    """The sum of squares of each trend that the covariates leave, and its design effect."""
    null, squares = response.null, (levels.counts * levels.trend_of_level**2).sum(axis=1)
    if (basis := null.design).shape[1] == 1 and null.dependence.are_rows_independent:
        return squares, 1.0
    trends = look_up(levels.trend_of_level, levels.codes)
    fitted = trends @ basis
    squares = squares - (fitted**2).sum(axis=1) / len(basis)
    if null.dependence.are_rows_independent:
        return squares, 1.0
    return squares, null.variance.design_effects(trends.T - basis @ (fitted.T / len(basis)))
