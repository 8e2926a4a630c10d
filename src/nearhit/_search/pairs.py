"""Pairs: what each feature adds to another, and which two interact."""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from nearhit._data.levels import Columns
from nearhit._runtime.workers import Workers
from nearhit._search.interactions import Additive
from nearhit._search.scan import scan_pairs
from nearhit._search.study import Study
from nearhit._stats.evidence import Evidence, Test, chi2_evidence
from nearhit._stats.tables import beyond_additive
from nearhit._utils.messages import Option, warn

MOST_WORK = 4e12  # pairs × rows
_WORK_WITHOUT_SCREEN = 3e7
ROWS_OF_OVERHEAD = 500  # a table costs as much as counting so many rows
LEADING_FEATURES = 50
_PARTNERS_TRIED = 2
_WORTH_A_REGRESSION = math.log(20)
_SCREEN_MARGIN = 0.75  # of the evidence that an interaction needs
_ROWS_OF_REGRESSIONS = 3e6
_FEWEST_REGRESSIONS, _MOST_REGRESSIONS = 100, 1000


class Interactions(NamedTuple):
    """The significant pairs, strongest first, as pairs × 2 places among the columns."""

    pairs: np.ndarray
    evidence: np.ndarray
    shares: np.ndarray
    n_searched: int

    @classmethod
    def none(cls) -> "Interactions":
        return cls(np.zeros((0, 2), np.intp), np.zeros(0), np.zeros(0), 0)


def search_pairs(
    study: Study, alone: np.ndarray, *, narrow: bool, alpha: float
) -> tuple[Evidence, Interactions, np.ndarray]:
    """With the evidence that each feature's best table gives, if that is taken as the test."""
    columns, response, workers = study.columns, study.response, study.workers
    with_covariates = _with_covariates(study)
    if len(columns) < 2:
        return _best_partners(study, alone, *with_covariates), Interactions.none(), 0 * alone
    additive = Additive(columns, response, alone)
    tabulator, adjusted = response.tabulator, response.tabulator_for(additive.null)
    ranked = np.argsort(-alone, kind="stable")
    if narrow:
        ranked = narrowed(ranked, columns.n_rows)
    is_screened = needs_screen(len(ranked), columns.n_rows)
    leading = ranked[:LEADING_FEATURES] if is_screened else ranked
    pairs = every_pair(leading)
    if len(leading) < len(ranked):
        survivors = scan_pairs(workers, columns, np.sort(ranked), adjusted.residuals)
        pairs = np.unique(np.vstack([pairs, survivors]), axis=0)

    def tabulate(block: np.ndarray) -> tuple[np.ndarray, ...]:
        cells, width = pair_cells(columns, block)
        shape = (-1, len(block), width, width)
        tables = tabulator.tabulate(cells, width**2).reshape(shape)
        both_ways = tabulator.test(np.stack([tables.mT, tables], axis=2))
        if additive.features:
            tables = adjusted.tabulate(cells, width**2).reshape(shape)
        known = tables[:, :, 1:, 1:]
        return *both_ways, chi2_evidence(
            *beyond_additive(adjusted.sizes(known), adjusted.sums(known))
        )

    parts = workers.map(tabulate, columns.blocks(pairs), "testing pairs")
    evidence, shares, screened = map(np.concatenate, zip(*parts, strict=True))
    with_features = pairs.ravel(), pairs[:, ::-1].ravel(), evidence.ravel(), shares.ravel()
    added = _best_partners(study, alone, *map(np.append, with_features, with_covariates))
    least = math.log(math.comb(len(columns), 2) / alpha)
    found = _confirmed(workers, additive, pairs, screened, least)
    by_tables = np.zeros(len(columns))
    np.maximum.at(by_tables, pairs.ravel(), evidence.ravel() - math.log(2 * len(columns)))
    return added, found._replace(n_searched=len(ranked)), by_tables


def every_pair(places: np.ndarray) -> np.ndarray:
    return np.sort(places)[np.column_stack(np.triu_indices(len(places), 1))]


def needs_screen(n_features: int, n_rows: int) -> bool:
    return math.comb(n_features, 2) * (n_rows + ROWS_OF_OVERHEAD) > _WORK_WITHOUT_SCREEN


def pair_cells(columns: Columns, pairs: np.ndarray) -> tuple[np.ndarray, int]:
    """Pairs × rows: each row's cell in a square table of the two features' bins; and its width."""
    features, places = np.unique(pairs, return_inverse=True)
    bins, (first, second) = columns[features].bins, places.reshape(-1, 2).T
    width = int(bins.max()) + 1
    return bins[first] * np.uint8(width) + bins[second], width


def narrowed(ranked: np.ndarray, n_rows: int) -> np.ndarray:
    most = max(math.isqrt(int(2 * MOST_WORK / (n_rows + ROWS_OF_OVERHEAD))), LEADING_FEATURES)
    if most < len(ranked):
        warn(
            f"Pairs were sought among the {most:,} features that are strongest alone, and the "
            f"other {len(ranked) - most:,} were left out. Give ",
            Option("pairs", "all"),
            f" to test every pair, in about {(len(ranked) / most) ** 2:,.1f} times as long.",
        )
    return ranked[:most]


def _with_covariates(study: Study) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each feature with each covariate, and the evidence and share that it has in its bins."""
    columns, tabulator, found = study.columns, study.response.tabulator, study.covariate_bins

    def test(block: np.ndarray) -> np.ndarray:
        bins, tests = columns[block].bins, []
        for strata in found.values():
            shape = (-1, len(block), int(strata.max()) + 1, int(bins.max()) + 1)
            tables = tabulator.tabulate(strata * np.uint8(shape[3]) + bins, shape[2] * shape[3])
            tests.append(tabulator.test(tables.reshape(shape)))
        return np.array(tests).transpose(2, 0, 1)

    features = np.arange(len(columns) * bool(found))
    parts = study.workers.map(test, columns.blocks(features), "testing with covariates")
    evidence, shares = np.vstack([np.zeros((0, len(found), 2)), *parts]).reshape(-1, 2).T
    partners = np.tile(np.array(list(found), np.intp), len(features))
    return features.repeat(len(found)), partners, evidence, shares


def _best_partners(
    study: Study,
    alone: np.ndarray,
    features: np.ndarray,
    partners: np.ndarray,
    evidence: np.ndarray,
    shares: np.ndarray,
) -> Evidence:
    """The tables' evidence and shares say what each feature adds to a partner."""
    columns, response, workers = study.columns, study.response, study.workers
    cost = math.log(len(columns) - 1 + len(study.covariate_bins))
    order = np.lexsort((-evidence.round(8), features))
    rank = np.arange(len(order)) - np.searchsorted(features[order], features[order])
    best = Evidence.none(len(columns))
    if response.is_exchangeable:
        tried = order[rank == 0]
        results = list(map(Test, evidence[tried], shares[tried]))
    else:
        tried = order[rank < _PARTNERS_TRIED]
        enough = np.maximum(alone[features[tried]], _WORTH_A_REGRESSION)
        tried = tried[evidence[tried] - cost > enough]
        tried = tried[np.argsort(partners[tried], kind="stable")]

        def confirm(partner: int) -> list[Test]:
            test = response.within(study.bins(partner))
            own = features[tried[partners[tried] == partner]].tolist()
            return [test(study.bins(feature), alone[feature] + cost) for feature in own]

        tests = workers.map(confirm, np.unique(partners[tried]).tolist(), "adjusting pairs")
        results = list(chain.from_iterable(tests))
    for at, test in zip(tried, results, strict=True):
        best.offer(int(features[at]), (int(partners[at]),), test, cost)
    return best


def _confirmed(
    workers: Workers, additive: Additive, pairs: np.ndarray, screened: np.ndarray, least: float
) -> Interactions:
    tried = np.flatnonzero(screened > _SCREEN_MARGIN * least)
    tried = tried[np.argsort(-screened[tried], kind="stable")]
    most = int(_ROWS_OF_REGRESSIONS / additive.columns.n_rows)
    most = min(max(most, _FEWEST_REGRESSIONS), _MOST_REGRESSIONS)
    if len(tried) > most and screened[tried[most]] > least:
        warn(
            f"{len(tried):,} pairs may interact, and only the {most:,} likeliest were tested for "
            "it. Give fewer features to have the others tested."
        )
    pairs = pairs[tried[:most]]
    tests = workers.map(
        lambda pair: additive.test(pair[0], pair[1], least), pairs.tolist(), "testing interactions"
    )
    evidence, shares = np.array(list(tests)).reshape(-1, 2).T
    order = np.argsort(-evidence, kind="stable")[: np.count_nonzero(evidence >= least)]
    return Interactions(pairs[order], evidence[order], shares[order], 0)
