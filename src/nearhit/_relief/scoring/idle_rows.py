"""Query rows that add nothing, since all their neighbours lie within the ramps' dead zones.

Outliers can stretch a dead zone over the bulk of a column. Most rows then tie at distance 0 without
being identical, and listing those ties would take most of a fit.
"""

import numpy as np

from nearhit._data.dense import Dense
from nearhit._data.storage import in_column_blocks
from nearhit._relief.core.blocks import TIE
from nearhit._relief.core.metric import Metric, ramp_diff
from nearhit._relief.scoring.row_sets import find_sets, mean_twins
from nearhit._relief.scoring.rules.rule import NearestRule, Rule
from nearhit._runtime.workers import Workers

_FEWEST_ROWS = 512
_SAMPLE = 65
_LEAST_SHARE = 0.1  # of the rows
# From a column's centre, in dead zones. Together they leave a margin for rounding.
_CORE, _BULK = 0.12, 0.87
_ROUNDING = 1e-14  # of a diff


def busy_rows(metric: Metric, rule: Rule, workers: Workers) -> np.ndarray | None:
    """The candidates that may add to a score. None for all."""
    if not isinstance(rule, NearestRule) or rule.target_diff or not _can_tell(metric):
        return None
    table, is_candidate = metric.table, rule.groups >= 0
    if not workers.takes_shortcut("idle", table.n_rows >= _FEWEST_ROWS):
        return None
    sample = np.random.default_rng(0).permutation(table.n_rows)[:_SAMPLE]
    centres = np.sort(table.numbers[sample], axis=0)[len(sample) // 2]
    twins = mean_twins(_find_bulks(metric, centres, sample)[0])
    if not workers.takes_shortcut("idle", twins >= _LEAST_SHARE**2 * _SAMPLE):
        return None
    sets, is_core = _find_bulks(metric, centres, slice(None))
    # A row is at 0 from the core rows of its set. With over k in each group, it has no others.
    n_groups, is_core = int(rule.groups.max()) + 1, is_core & is_candidate
    keys, counts = np.unique(sets[is_core] * n_groups + rule.groups[is_core], return_counts=True)
    n_full = np.bincount(keys[counts > rule.k] // n_groups, minlength=len(sets))
    is_idle = (n_full == n_groups)[sets] & is_candidate
    pays = is_idle.sum() >= _LEAST_SHARE * is_candidate.sum()
    if not (workers.takes_shortcut("idle", pays) and is_idle.any() and _ties_end_at_zero(metric)):
        return None
    workers.say(f"{is_idle.sum():,} rows differ from no neighbour, and are skipped")
    is_idle[np.argmax(is_candidate)] = False  # one row gives the sums their shape
    return np.flatnonzero(is_candidate & ~is_idle)


def _can_tell(metric: Metric) -> bool:
    """Whether a distance of 0 means diffs of 0."""
    table = metric.table
    if not metric.dead.any() or not isinstance(table.storage, Dense) or table.storage.is_mapped:
        return False
    if metric.functions or metric.p < 1 or table.missing.any():
        return False
    return bool((metric.weights[table.varies] ** (1 / metric.p) > 2 * TIE).all())


def _find_bulks(
    metric: Metric, centres: np.ndarray, rows: np.ndarray | slice
) -> tuple[np.ndarray, np.ndarray]:
    """Sets of rows that in each column agree or lie in its bulk; and which lie in its core."""
    numbers = metric.table.numbers[rows]
    apart = abs(numbers - centres.astype(np.float64)) * metric.slope
    is_bulk = apart <= _BULK * metric.dead
    sets, _ = find_sets([np.where(is_bulk, centres, numbers), metric.table.codes[rows]])
    return sets, ~(is_bulk & (apart > _CORE * metric.dead)).any(axis=1)


def _ties_end_at_zero(metric: Metric) -> bool:
    """Whether no diff is so small, beyond rounding, that its pair would tie with those at 0."""
    table, roots = metric.table, metric.weights ** (1 / metric.p)
    rounding = min(_ROUNDING, TIE / 2 / roots.sum())
    for some in in_column_blocks(np.flatnonzero(table.span > 0), table.n_rows):
        # Each column's distinct values, with two infinite ones after them.
        cells = np.full((len(some), table.n_rows + 2), np.inf)
        cells[:, :-2] = np.sort(table.numbers[:, some].T)
        is_kept = np.ones(cells.shape, bool)
        is_kept[:, 1:-1] = cells[:, 1:-1] != cells[:, :-2]
        beyond, sizes = cells[is_kept], is_kept.sum(axis=1)
        owners = some.repeat(sizes - 2)
        values, slope, dead = beyond[beyond < np.inf], metric.slope[owners], metric.dead[owners]
        # The values around the end of each one's dead zone.
        starts, ends = sizes.cumsum() - sizes, np.split(values + dead / slope, (sizes - 2).cumsum())
        places = np.concatenate(
            [
                start + beyond[start : start + size].searchsorted(own, side="right")
                for start, size, own in zip(starts.tolist(), sizes.tolist(), ends, strict=False)
            ]
        )
        diffs = ramp_diff(beyond[places + np.array([[-1], [0], [1]])] - values, slope, dead)
        least = 2 * TIE / roots[table.numeric[owners]]
        if ((diffs > rounding) & (diffs <= least)).any() or (diffs[2] <= least).any():
            return False
    return True
