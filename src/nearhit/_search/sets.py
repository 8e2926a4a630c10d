"""Small sets: what a feature adds to two to four others, among those that neighbours propose."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from nearhit._data.levels import Columns, renumbered
from nearhit._stats.evidence import Evidence, chi2_evidence
from nearhit._stats.response import Response
from nearhit._stats.tables import Tabulator, explained_squares

N_PROPOSED = 8
_N_PARTNERS = (2, 3, 4)
_HALVED_ABOVE = 40
_SHARE_KEPT = 0.8
_WORTH_A_REGRESSION = math.log(5)


def propose(z_scores: np.ndarray, rescore: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Drop the weakest features and find the neighbours again, as TuRF does."""
    kept = np.arange(len(z_scores))
    while len(kept) > N_PROPOSED:
        count = len(kept) // 2 if len(kept) > _HALVED_ABOVE else int(len(kept) * _SHARE_KEPT)
        best = np.argsort(-z_scores.round(8), kind="stable")[: max(count, N_PROPOSED)]
        kept = np.sort(kept[best])
        if len(kept) > N_PROPOSED:
            z_scores = rescore(kept)
    return kept


def explained_by_subsets(
    bins: list[np.ndarray], tabulator: Tabulator, largest: int
) -> dict[tuple[int, ...], tuple[float, int]]:
    """For each set of two or more features: the sum of squares of its cells, and their number."""
    widths = [int(each.max()) + 1 for each in bins]
    tables = _tables(bins, widths, tabulator, largest, (), np.zeros(len(bins[0]), np.intp), 1)
    return {
        members: (float(explained_squares(table[0], table[1:])), int(np.count_nonzero(table[0])))
        for members, table in tables
        if len(members) > 1
    }


def _tables(
    bins: list[np.ndarray],
    widths: list[int],
    tabulator: Tabulator,
    largest: int,
    members: tuple[int, ...],
    cells: np.ndarray,
    width: int,
) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Of a set and all that begin with it. Its own is a margin of that with the last feature."""
    if len(members) == largest:
        yield members, tabulator.sizes_and_sums(cells, width)
        return
    table = tabulator.sizes_and_sums(cells + bins[-1] * width, width * widths[-1])
    yield (*members, len(bins) - 1), table
    yield members, table.reshape(len(table), -1, width).sum(axis=1)
    for new in range(members[-1] + 1 if members else 0, len(bins) - 1):
        larger = (*members, new), cells * widths[new] + bins[new], width * widths[new]
        yield from _tables(bins, widths, tabulator, largest, *larger)


def dense_bins(columns: Columns, features: np.ndarray) -> list[np.ndarray]:
    return [renumbered(each) for each in columns[features].bins]


def cells_of(bins: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Each row's combination of some features' bins, numbered from 0."""
    return renumbered(np.ravel_multi_index(tuple(bins), [int(each.max()) + 1 for each in bins]))


def search_sets(
    columns: Columns, response: Response, proposed: np.ndarray, to_beat: np.ndarray
) -> Evidence:
    """Sums of squares choose each feature's likeliest set, which then gets the test.

    Evidence below a feature's `to_beat` may be overstated, up to that.
    """
    tabulator, best = response.tabulator, Evidence.none(len(columns))
    bins = dense_bins(columns, proposed)
    explained = explained_by_subsets(bins, tabulator, _N_PARTNERS[-1] + 1)
    n_others = len(columns) - 1
    sizes = [size for size in _N_PARTNERS if size < len(bins)]
    cost = {size: math.log(len(sizes) * math.comb(n_others, size)) for size in sizes}
    for member, feature in enumerate(proposed.tolist()):
        others = [each for each in range(len(bins)) if each != member]
        sets = [each for size in sizes for each in combinations(others, size)]
        squares, n_cells = np.array([explained[each] for each in sets]).T
        gain, df = np.array([explained[tuple(sorted((*s, member)))] for s in sets]).T
        gain, df = gain - squares, (df - n_cells) * tabulator.residuals.shape[1]
        left = np.maximum(1 - squares / tabulator.residuals.size, 0.1)
        likely = chi2_evidence(gain / left, df) - [cost[len(each)] for each in sets]
        if not response.is_exchangeable:
            likely[n_cells * bins[member].max() > response.null.most_columns] = -np.inf
        if likely.max() > (0 if response.is_exchangeable else _WORTH_A_REGRESSION):
            partners = sets[likely.round(8).argmax()]
            within = response.within(cells_of([bins[p] for p in partners]))
            test = within(bins[member], to_beat[feature] + cost[len(partners)])
            best.offer(feature, tuple(proposed[list(partners)].tolist()), test, cost[len(partners)])
    return best
