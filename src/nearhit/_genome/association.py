"""Each variant under the mixed model: its dosage, its genotypes, and with each covariate."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from nearhit._data import planes as bits
from nearhit._data.genotypes import Genotypes
from nearhit._data.levels import indicators
from nearhit._genome.calls import FEWEST_IN_A_CELL, centred, genotype_terms
from nearhit._genome.effects import WORTH_A_FIT
from nearhit._genome.polygenic import Trait
from nearhit._runtime.workers import Workers, in_blocks
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.mixed_scores import Hypothesis, MixedScores, TraitScores

_TREND_WEIGHT = 0.9
_WORTH_THE_GUARDS = -math.log(0.005)
_WORTH_A_TEST = -math.log(0.001)  # for the tests beside the trend
_CALLS_AT_ONCE, _FEWEST_AT_ONCE = 2**20, 64


def variant_tests(
    X: Genotypes,
    variants: np.ndarray,
    trait: Trait,
    strata: Mapping[int, np.ndarray],
    workers: Workers,
) -> pd.DataFrame:
    """Indexed by the variants. `strata` are the bins of covariates that effects may depend on.

    evidence, share    of the trend and the genotypes together
    trend, beta, se    the additive test's evidence and estimate
    output             the class that it is of, if there are more than two
    peak               where the genotypes tell more than the trend, the one with the most; or -1
    stratum, by_stratum, stratum_share
                       the covariate on which its effect most depends, and that test
    """
    parts, found = trait.kinship.parts.of_variant[variants], []
    size = max(_CALLS_AT_ONCE // len(X), _FEWEST_AT_ONCE)
    with workers.stage("testing variants", len(variants)) as advance:
        for part in np.unique(parts).tolist():
            test = partial(_test, X, trait.without(part), strata, trait.ancestry)
            for table in workers.map(test, in_blocks(variants[parts == part], size)):
                found.append(table)
                advance(len(table))
    return pd.concat(found).loc[variants]


def alone(X: Genotypes, variant: int, beside: np.ndarray | None = None) -> list[Hypothesis]:
    """Its trend, and its genotypes."""
    own = np.array([variant])
    calls = bits.calls_of(X._planes, own)
    terms, cells = genotype_terms(calls), np.nan_to_num(calls[:, 0], nan=3).astype(np.intp)
    terms[(cells == 3) | (np.bincount(cells) < FEWEST_IN_A_CELL)[cells]] = np.nan
    dosages = X._dosages_of(own).astype(float)
    return [Hypothesis(dosages - np.nanmean(dosages), beside), Hypothesis(terms, beside)]


def either(trend: np.ndarray | float, genotypes: np.ndarray | float) -> np.ndarray:
    return np.maximum(trend + np.log(_TREND_WEIGHT), genotypes + np.log(1 - _TREND_WEIGHT))


def _test(
    X: Genotypes,
    scores: TraitScores,
    strata: Mapping[int, np.ndarray],
    ancestry: np.ndarray,
    variants: np.ndarray,
) -> pd.DataFrame:
    """A screen gives every variant's trend. Those that show promise get the full tests."""
    dosages = X._dosages_of(variants)
    calls = dosages if X._dosages is None else bits.calls_of(X._planes, variants)
    columns = centred(dosages).astype(float)
    (trend, share, beta, se), output = scores.screen(columns, np.isnan(dosages))
    by_genotype = np.max([_by_genotype(each, calls) for each in scores.models], axis=0)
    genotypes, peak = np.zeros(len(variants)), np.full(len(variants), -1)

    model = scores.models[0].model
    is_stepped = len(scores.models) == 1 and not model.is_linear
    tried = np.flatnonzero((trend > _WORTH_THE_GUARDS) | (by_genotype > _WORTH_A_TEST))
    tests = scores.test(each for variant in variants[tried] for each in alone(X, variant))
    for at, own, by_cell in zip(tried, tests, tests, strict=True):
        trend[at], share[at], beta[at], se[at] = own
        genotypes[at] = by_cell.evidence
        if is_stepped and abs(own.beta) > WORTH_A_FIT * own.se:
            beta[at], se[at] = model.refitting(columns[:, at]) * [own.beta, own.se]
        if either(-np.inf, by_cell.evidence) > either(own.evidence, -np.inf):
            share[at] = by_cell.share
            output[at], peak[at] = _peak(scores, calls[:, at])

    stratum, within = np.full(len(variants), -1), np.zeros((2, len(variants)))
    for key, bins in strata.items():
        screened = np.max([_by_stratum(each, columns, bins) for each in scores.models], axis=0)
        tried = np.flatnonzero(screened > 2 * _WORTH_A_TEST)
        hypotheses = (_within(dosages[:, at], bins, ancestry) for at in tried)
        for at, test in zip(tried, scores.test(hypotheses), strict=True):
            if test.evidence > within[0, at]:
                stratum[at], within[:, at] = key, test[:2]
    table = {"evidence": either(trend, genotypes), "share": share, "trend": trend, "beta": beta}
    table |= {"se": se, "output": output, "peak": peak, "stratum": stratum}
    return pd.DataFrame(table | {"by_stratum": within[0], "stratum_share": within[1]}, variants)


def _between(sums: np.ndarray, sizes: np.ndarray, model: MixedScores) -> np.ndarray:
    """About the evidence that some cells differ, from cells × variants of scores and variances."""
    residuals = model.residuals[:, 0]
    squares = (sums**2 / np.maximum(sizes, 1e-9)).sum(axis=0)
    squares -= sums.sum(axis=0) ** 2 / np.maximum(sizes.sum(axis=0), 1e-9)
    return chi2_evidence(squares * model.weights.sum() / (residuals @ residuals), len(sums) - 1)


def _by_genotype(model: MixedScores, calls: np.ndarray) -> np.ndarray:
    both = np.stack([model.residuals[:, 0], model.weights]).astype(np.float32)
    sums, sizes = np.stack([both @ (calls == copies) for copies in range(3)], axis=1)
    return _between(sums.astype(float), sizes.astype(float), model)


def _by_stratum(model: MixedScores, columns: np.ndarray, bins: np.ndarray) -> np.ndarray:
    is_in = bins == np.arange(bins.max() + 1)[:, None]
    sums, sizes = (is_in * model.residuals[:, 0]) @ columns, (is_in * model.weights) @ columns**2
    return _between(sums, sizes, model)


def _within(dosages: np.ndarray, bins: np.ndarray, ancestry: np.ndarray) -> Hypothesis:
    """A covariate's effect may differ with ancestry, for which the variant must not stand in."""
    own, levels = dosages[:, None] - np.nanmean(dosages, dtype=float), indicators(bins)
    with_ancestry = (levels[:, :, None] * ancestry[:, None]).reshape(len(bins), -1)
    return Hypothesis(own * levels, np.hstack([np.nan_to_num(own), levels, with_ancestry]))


def _peak(scores: TraitScores, calls: np.ndarray) -> tuple[int, int]:
    is_in = calls == np.arange(3)[:, None]
    sizes = np.maximum(is_in.sum(axis=1), 1)
    residuals = np.array([model.residuals[:, 0] for model in scores.models])
    z = (residuals / residuals.std(axis=1, keepdims=True)) @ is_in.T / np.sqrt(sizes)
    output, peak = np.unravel_index(z.argmax(), z.shape)
    return int(output), int(peak)
