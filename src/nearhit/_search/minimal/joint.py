"""Pairs and small sets that explain what the chosen features leave, though no member does alone."""

import math
from itertools import combinations

import numpy as np

from nearhit._data.levels import Columns
from nearhit._runtime.workers import Workers
from nearhit._search.neighbors import NEAR, Neighborhood
from nearhit._search.pairs import MOST_WORK, ROWS_OF_OVERHEAD, needs_screen, pair_cells
from nearhit._search.scan import scan_pairs
from nearhit._search.search import MOST_FEATURES_FOR_NEIGHBORS
from nearhit._search.sets import N_PROPOSED, dense_bins, explained_by_subsets, propose
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.families import standardized
from nearhit._stats.tables import ResidualSums, beyond_additive

_ROWS_PER_FEATURE, _FEWEST_ROWS, _MOST_ROWS = 40, 800, 2000  # among which neighbours are sought
_MOST_SURVIVORS = 200
MOST_MEMBERS = 4
_MOST_FOUND = 8


def cost_of_choosing(n_features: int, size: int) -> float:
    """-ln of the chance that a given set is the one."""
    return math.log(math.comb(n_features, size))


def are_detectable(n_rows: int, n_features: int) -> bool:
    """Whether a pair that explains half of the target would stand out among all pairs."""
    return n_features > 1 and float(chi2_evidence(n_rows / 2, 4)) > cost_of_choosing(n_features, 2)


def find_sets(
    workers: Workers, columns: Columns, errors: np.ndarray, strength: np.ndarray, seed: int
) -> list[tuple[int, ...]]:
    """Those that beat chance, likeliest first. `strength` says which features to try if not all."""
    tabulator = ResidualSums(standardized(errors - errors.mean(axis=0), len(errors) - 1))
    found = _pairs(workers, columns, tabulator, strength)
    if 2 < len(columns) <= MOST_FEATURES_FOR_NEIGHBORS:
        found |= _larger_sets(workers, columns, tabulator, seed)
    ranked = sorted(found, key=found.__getitem__, reverse=True)
    return [members for members in ranked if found[members] > 0][:_MOST_FOUND]


def _pairs(
    workers: Workers, columns: Columns, tabulator: ResidualSums, strength: np.ndarray
) -> dict[tuple[int, ...], float]:
    if not needs_screen(len(columns), columns.n_rows):
        pairs = np.column_stack(np.triu_indices(len(columns), 1))
    else:
        most = math.isqrt(int(MOST_WORK / (columns.n_rows + ROWS_OF_OVERHEAD)))
        features = np.sort(np.argsort(-strength, kind="stable")[:most])
        pairs = scan_pairs(workers, columns, features, tabulator.residuals)[:_MOST_SURVIVORS]
    return likeliest_pairs(workers, columns, tabulator, pairs)


def likeliest_pairs(
    workers: Workers, columns: Columns, tabulator: ResidualSums, pairs: np.ndarray
) -> dict[tuple[int, ...], float]:
    """A few of them, with the evidence that they interact, less the cost of choosing one."""

    def test(block: np.ndarray) -> np.ndarray:
        cells, width = pair_cells(columns, block)
        tables = tabulator.tabulate(cells, width**2).reshape(-1, len(block), width, width)
        return chi2_evidence(*beyond_additive(tabulator.sizes(tables), tabulator.sums(tables)))

    evidence = np.concatenate([[], *workers.map(test, columns.blocks(pairs))])
    evidence -= cost_of_choosing(len(columns), 2)
    best = np.argsort(-evidence, kind="stable")[:_MOST_FOUND]
    return dict(zip(map(tuple, pairs[best].tolist()), evidence[best], strict=True))


def _larger_sets(
    workers: Workers, columns: Columns, tabulator: ResidualSums, seed: int
) -> dict[tuple[int, ...], float]:
    """Each member must add to the others, and the set is as likely as its weakest member."""

    def rescore(features: np.ndarray) -> np.ndarray:
        most_rows = min(max(_ROWS_PER_FEATURE * len(features), _FEWEST_ROWS), _MOST_ROWS)
        near = Neighborhood(
            workers, columns, features, tabulator.residuals, k=NEAR, most_rows=most_rows, seed=seed
        )
        return near.contrast(NEAR).z_scores

    proposed = np.arange(len(columns))
    if len(columns) > N_PROPOSED:
        proposed = propose(rescore(proposed), rescore)
    explained = explained_by_subsets(dense_bins(columns, proposed), tabulator, MOST_MEMBERS)
    found, n_outputs = {}, tabulator.residuals.shape[1]
    for members in sorted((each for each in explained if len(each) > 2), key=len):
        smaller = [explained[each] for each in combinations(members, len(members) - 1)]
        gains, n_cells = np.subtract(explained[members], smaller).T
        evidence = chi2_evidence(gains, n_cells * n_outputs).min()
        cost = cost_of_choosing(len(columns), len(members))
        found[tuple(proposed[list(members)].tolist())] = float(evidence - cost)
    return found
