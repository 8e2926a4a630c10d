"""The findings as two data frames, by the table's own features."""

import math

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from nearhit._data.levels import Columns
from nearhit._search.directions import Direction, direction, direction_with
from nearhit._search.pairs import Interactions
from nearhit._search.search import WEIGHTS, SearchResult
from nearhit._search.study import Study
from nearhit._stats.evidence import as_pvalues
from nearhit._stats.multiplicity import holm

_DESCRIBED_BELOW = 0.05
_FEW_FEATURES = 20


def feature_results(
    study: Study, findings: SearchResult, alpha: float
) -> tuple[pd.DataFrame, dict[int, Direction], np.ndarray]:
    """A row for each feature, indexed by its position, best first. Copies share their results.

    With the records behind the words, and which features only dependent rows keep from passing.
    """
    columns = study.columns
    table, place, searches = columns.table, columns.place, findings.searches
    evidence, alone = findings.evidence, findings.alone
    pvalues = as_pvalues(evidence)
    by_search = np.array([search.values for search in searches.values()])
    # The simplest search that passes a feature explains it best, unless it misses most.
    enough = np.minimum(evidence, np.maximum(math.log(len(columns) / alpha), evidence / 2))
    found_by = np.where(pvalues < 1, (by_search >= enough).argmax(axis=0), 0)
    names = np.array(list(searches), object)[found_by]
    shares = np.array([search.shares for search in searches.values()])
    effects = np.where(names == "neighbors", shares.max(0), shares[found_by, np.arange(len(names))])

    def spread(values: np.ndarray, otherwise: object) -> np.ndarray:
        return np.append(values, np.array([otherwise], values.dtype))[place]

    def position(place: int) -> int:
        return int(columns.features[place]) if place < len(columns) else table.n_features + place

    qvalues, level = false_discovery_control(pvalues), max(alpha, _DESCRIBED_BELOW)
    leading = np.sort(evidence)[-_FEW_FEATURES:][0]
    is_described = (qvalues <= level) | ((pvalues <= level) & (evidence >= leading))
    partners: list[tuple[str, ...]] = [()] * table.n_features
    directions, records = [""] * table.n_features, {}
    for feature in np.flatnonzero(spread(pvalues, 1) < 1).tolist():
        at = int(place[feature])
        others = tuple(sorted(searches[names[at]].partners.get(at, ()), key=position))
        partners[feature] = tuple(map(study.name, others))
        if is_described[at]:
            is_alone = names[at] == "alone"
            records[feature] = (
                direction(study, feature) if is_alone else direction_with(study, feature, others)
            )
            directions[feature] = str(records[feature])
    fwer = holm(pvalues, len(pvalues))
    is_explained = (fwer > alpha) & (
        findings.naive > math.log(len(columns) / alpha / WEIGHTS["alone"])
    )
    confounded = spread(is_explained & (not study.dependence.are_rows_independent), False)
    for feature in np.flatnonzero(confounded & (study.structure is not None)).tolist():
        records[feature] = _confounded_by(study, int(place[feature]))
        directions[feature] = str(records[feature])
    results = pd.DataFrame(
        {
            "name": [table.name(feature) for feature in range(table.n_features)],
            "p": spread(pvalues, 1),
            "fwer_p": spread(fwer, 1),
            "q": spread(qvalues, 1),
            "search": spread(names, ""),
            "partners": partners,
            "effect": spread(effects, 0),
            "direction": directions,
            "sign": spread(alone.sign.astype(np.int64), 0),
            "trend_p": spread(as_pvalues(alone.trend_evidence), np.nan),
            "score": spread(evidence, min(evidence.min(), 0) - 1) / math.log(10),
        }
    )
    return results.sort_values("score", ascending=False, kind="stable"), records, confounded


def _confounded_by(study: Study, place: int) -> Direction:
    found = study.structure
    assert found is not None
    if place in found.columns and place not in found.exempt:
        return Direction("", "labels the groups")
    if not found.order:
        return Direction("", "differences between groups")
    return Direction(
        "", "a common trend, or differences between groups" if found.groups else "a common trend"
    )


def pair_results(columns: Columns, found: Interactions) -> pd.DataFrame:
    """Of a feature's copies, the first stands for all."""
    first, second = np.sort(columns.features[found.pairs], axis=1).T.tolist()
    pvalues, name = as_pvalues(found.evidence), columns.table.name
    return pd.DataFrame(
        {
            "first": pd.Series(map(name, first), dtype=str),
            "second": pd.Series(map(name, second), dtype=str),
            "p": pvalues,
            "fwer_p": holm(pvalues, math.comb(len(columns), 2)),
            "effect": found.shares,
        }
    )
