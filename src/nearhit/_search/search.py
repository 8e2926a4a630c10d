"""Run the four searches, and put their evidence on one scale."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from nearhit._search.alone import Alone, search_alone
from nearhit._search.neighbors import BROAD, NEAR, Neighborhood
from nearhit._search.pairs import Interactions, search_pairs
from nearhit._search.sets import N_PROPOSED, propose, search_sets
from nearhit._search.study import Study
from nearhit._stats.evidence import Evidence

# The shares of the error rate. Those of searches that are not run go to the others.
WEIGHTS = {"alone": 0.5, "pair": 0.25, "set": 0.1, "neighbors": 0.15}
_ALONE_IN_SMALL_CLASSES = 4.5  # whose few rows leave the other searches hardly any power
MOST_FEATURES_FOR_NEIGHBORS = 2000  # beyond, the nearest rows are hardly nearer than the rest
_FEWEST_ROWS, _ROWS_PER_FEATURE, _MOST_ROWS = 4000, 150, 20_000
_FEW_FEATURES = 10  # neighbours are checked at p under one in so many, or in all the features
_MOST_DIFFS = 6e10
_MOST_ROWS_FOR_PROPOSALS = 2500


class SearchResult(NamedTuple):
    """By place among the columns. The searches' evidence has paid for their weights.

    `naive` is about the evidence that independent rows would give, alone or in a pair.
    """

    searches: dict[str, Evidence]
    alone: Alone
    interactions: Interactions
    naive: np.ndarray

    @property
    def evidence(self) -> np.ndarray:
        return _best(self.searches)


def _best(searches: dict[str, Evidence]) -> np.ndarray:
    return np.max([search.values for search in searches.values()], axis=0)


def search(study: Study, pairs: str | None, alpha: float, seed: int) -> SearchResult:
    columns, response, workers = study.columns, study.response, study.workers
    n_features = len(columns)
    has_neighbors = 1 < n_features <= MOST_FEATURES_FOR_NEIGHBORS
    is_run = {
        "alone": True,
        "pair": pairs is not None and n_features + len(study.covariate_bins) > 1,
        "set": n_features > 2,
        "neighbors": has_neighbors and response.is_exchangeable,
    }
    weights = WEIGHTS if response.anova is None else WEIGHTS | {"alone": _ALONE_IN_SMALL_CLASSES}
    total = sum(weight for name, weight in weights.items() if is_run[name])
    searches: dict[str, Evidence] = {}

    def add(name: str, found: Evidence) -> None:
        found.values = found.values + math.log(weights[name] / total)
        searches[name] = found

    def to_beat(name: str) -> np.ndarray:
        return _best(searches) - math.log(weights[name] / total)

    alone, interactions = search_alone(study), Interactions.none()
    add("alone", Evidence(alone.evidence, alone.share))
    naive = alone.naive
    if is_run["pair"]:
        narrow = pairs == "auto"
        added, interactions, in_pairs = search_pairs(
            study, alone.evidence, narrow=narrow, alpha=alpha
        )
        add("pair", added)
        naive = np.maximum(naive, in_pairs)

    near = partial(
        Neighborhood, workers.quiet(), columns, residuals=response.tabulator.residuals, seed=seed
    )

    def rescore(features: np.ndarray) -> np.ndarray:
        return near(features, k=NEAR, most_rows=_MOST_ROWS_FOR_PROPOSALS).contrast(NEAR).z_scores

    proposed = np.sort(np.argsort(-_best(searches), kind="stable")[:N_PROPOSED])
    if is_run["neighbors"] or (has_neighbors and n_features > N_PROPOSED):
        counts = (NEAR, BROAD) if is_run["neighbors"] else (NEAR,)
        most_rows = max(_FEWEST_ROWS, _ROWS_PER_FEATURE * n_features)
        most_rows = min(most_rows, _MOST_ROWS, math.isqrt(int(_MOST_DIFFS / n_features)))
        with workers.stage("finding neighbours", 2) as advance:
            every = near(np.arange(n_features), k=counts[-1], most_rows=most_rows)
            contrasts = {k: every.contrast(k) for k in counts}
            advance(1)
            proposed = propose(contrasts[NEAR].z_scores, rescore)
            advance(1)
    if is_run["set"]:
        add("set", search_sets(columns, response, proposed, to_beat("set")))
    if is_run["neighbors"]:
        cost = math.log(len(counts))
        doubted = math.log(max(n_features, _FEW_FEATURES) * total / weights["neighbors"])
        found = every.evidence(contrasts, to_beat("neighbors") + cost, doubted + cost)
        add("neighbors", Evidence(found - cost, np.zeros(n_features)))
    return SearchResult(searches, alone, interactions, naive)
