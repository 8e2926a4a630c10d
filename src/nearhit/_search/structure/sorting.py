"""The columns by which a file was sorted, which give independent rows the look of a series."""

import math

import numpy as np

from nearhit._data.levels import FEW_VALUES, Columns, indicators
from nearhit._data.ranks import normal_scores
from nearhit._search.sets import cells_of
from nearhit._stats.curves import orthogonal, spline

_MOST_LEVELS = 12  # a key with more values gets a curve, unless they are categories
_MOST_KEYS = 8
_FEWEST_FACTORS = 3  # two may be the years and months of a series
_SHORTEST_RUNS = 4  # on average, for an order within them to be no chance
_SHORTEST_IN_A_DESIGN = 1.2
_MOST_CELLS = 2**24

Key = tuple[np.ndarray, bool]  # a column's codes, and whether it is nominal


def is_sorted(codes: np.ndarray, is_nominal: bool, runs: np.ndarray | None = None) -> bool:
    """Within each run of rows. Categories may come in any order, if each is all together."""
    runs = np.zeros(len(codes), np.intp) if runs is None else runs
    steps = np.diff(codes)[np.diff(runs) == 0]
    if (steps >= 0).all() or (steps <= 0).all():
        return bool(steps.any())
    n_blocks = np.count_nonzero(steps) + runs[-1] + 1
    if not (is_nominal or codes.max() < _MOST_LEVELS) or 2 * n_blocks > len(codes):
        return False
    return bool(n_blocks == len(np.unique(runs * (codes.max() + 1) + codes)))


def sort_keys(columns: Columns, places: np.ndarray, target: list[Key]) -> tuple[list[Key], bool]:
    """One column, then others within its runs, and the factors of an experiment that repeat in a
    fixed pattern. With whether they account for any pattern in the target: so they do if it is
    among them, or if they are a factorial design, whose interactions make patterns too."""
    table, free = columns.table, {-1 - at: key for at, key in enumerate(target)}
    for feature in columns.features[places].tolist():
        values, known = table.column(feature)
        codes = np.unique(np.where(known, values, np.inf), return_inverse=True)[1]
        free[feature] = codes, bool(table.is_nominal[feature])
    if factors := _factorial([key for feature, key in free.items() if feature >= 0]):
        return factors, True
    is_target_first = any(is_sorted(*key) or is_periodic(key[0]) for key in target)
    periodic = [f for f in free if f >= 0 and is_periodic(free[f][0], FEW_VALUES)]
    keys = {} if is_target_first else {feature: free.pop(feature) for feature in periodic}
    runs = np.zeros(columns.n_rows, np.intp)
    while len(keys) < _MOST_KEYS:
        shortest = _SHORTEST_IN_A_DESIGN if _are_crossed([*keys.values()]) else _SHORTEST_RUNS
        if (runs[-1] + 1) * shortest > len(runs):
            break
        if not (found := [feature for feature in free if is_sorted(*free[feature], runs)]):
            break
        # Of columns that all rise, such as a year and a population, one is the key at most.
        if runs.any() or not is_target_first:
            first = min(found, key=lambda feature: np.count_nonzero(np.diff(free[feature][0])))
        elif (first := found[0]) >= 0:
            break
        keys[first] = free.pop(first)
        if not runs.any():
            free = {f: each for f, each in free.items() if f not in found or not is_sorted(*each)}
        runs = np.append(0, ((np.diff(runs) != 0) | (np.diff(keys[first][0]) != 0)).cumsum())
    has_target = is_target_first or min(keys, default=0) < 0
    features = [key for feature, key in keys.items() if feature >= 0]
    return features + target * has_target, has_target or _are_crossed(features)


def _are_crossed(keys: list[Key]) -> bool:
    """As the factors of a design are, even if some of its runs were lost."""
    factors = [codes for codes, _ in keys if codes.max() < _MOST_LEVELS][:_FEWEST_FACTORS]
    n_cells = math.prod(int(codes.max()) + 1 for codes in factors)
    return len(factors) == _FEWEST_FACTORS and cells_of(factors).max() + 1 > n_cells / 2


def _factorial(columns: list[Key]) -> list[Key]:
    """Three or more that run through every combination of their few values, in a fixed pattern."""
    factors, cells = list[Key](), np.zeros(1, np.intp)
    for codes, is_nominal in columns:
        if codes.max() < _MOST_LEVELS and (is_periodic(codes) or is_sorted(codes, is_nominal)):
            crossed = cells * (codes.max() + 1) + codes
            sizes = np.bincount(crossed, minlength=(cells.max() + 1) * (codes.max() + 1))
            if sizes.min() == sizes.max():
                factors, cells = [*factors, (codes, is_nominal)], crossed
    return factors if len(factors) >= _FEWEST_FACTORS else []


def is_periodic(codes: np.ndarray, most_values: int = _MOST_LEVELS) -> bool:
    if codes.max() >= most_values:
        return False
    returns = np.flatnonzero((codes[1:] == codes[0]) & (codes[:-1] != codes[0])) + 1
    period = returns[0] if len(returns) else len(codes)
    return 2 * period <= len(codes) and bool((codes[period:] == codes[:-period]).all())


def basis_of(keys: list[Key], design: np.ndarray) -> np.ndarray:
    """It spans the design, and any effect of the keys that there are rows enough to fit."""
    n_rows, parts, factors = len(design), [design], []
    most = min(n_rows // 3, _MOST_CELLS // n_rows)
    for codes, is_nominal in keys:
        if codes.max() < (most if is_nominal else _MOST_LEVELS):
            factors.append(codes)
        else:
            n_pieces = min(round(n_rows ** (1 / 3)), most)
            parts.append(spline(normal_scores(codes), n_pieces))
    if factors and (cells := cells_of(factors)).max() < most:
        factors = [cells]
    return orthogonal(np.hstack([*parts, *map(indicators, factors)]))
