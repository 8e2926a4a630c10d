"""What the default scale and ramp must know of each column: outliers, IDs, copies, few values."""

import re
from typing import NamedTuple

import numpy as np

from nearhit._data.outliers import robust_range
from nearhit._data.plain_columns import HEAD, MANY_VALUES, count_plain_values
from nearhit._data.storage import ValueCounts, hash_floats, mix
from nearhit._data.table import Table

_FEWEST_ROWS_FOR_IDS = 20
_DISTINCT_IN_IDS = 0.95  # of a nominal column's known cells
_SPARSEST_NUMBERING = 4  # numbers to a row, as in a fold of a fold of a numbered table
_EXPECTED_TIES = 9  # measurements would then have none by a chance of e⁻⁹
_NAME_OF_AN_ID = re.compile(r"(?i:(^|[\W_])id($|[\W_])|^(index|row|unnamed: 0)$)|[a-z]I[Dd]$")
_ROUNDING = 4  # units in the last place


class Profile(NamedTuple):
    """By feature, so that the profiles of some columns at a time can be joined.

    low, high      the stored range without far outliers; NaN where that is the whole range
    n_values       distinct known numbers, up to MANY_VALUES; 2 for a nominal column that varies
    is_id          the column names its rows
    is_numbering   whole numbers, too close together to be all different by chance
    hashes         equal for exact copies. Two of a million others meet by a chance of 3e-8.
    """

    low: np.ndarray
    high: np.ndarray
    n_values: np.ndarray
    is_id: np.ndarray
    is_numbering: np.ndarray
    hashes: np.ndarray


def profile(table: Table, *, whole_hashes: bool = False) -> Profile:
    """Without `whole_hashes`, hashes compare only within this table, which is much quicker."""
    varies = table.varies
    low, high = np.full((2, table.n_features), np.nan)
    is_id, is_numbering = np.zeros((2, table.n_features), bool)
    plain = count_plain_values(table)
    n_values = np.where(varies, table.by_feature(plain, 2), 1).astype(int)
    n_known = table.n_rows - table.missing
    is_long = n_known >= _FEWEST_ROWS_FOR_IDS

    has_many_codes = table.n_codes >= _DISTINCT_IN_IDS * n_known[table.nominal]
    needs_counting = table.by_feature(plain == 0, has_many_codes).astype(bool)
    waiting = np.flatnonzero(needs_counting & varies & (is_long | ~table.is_nominal))
    for found in table.storage.value_counts(waiting) if len(waiting) else ():
        n_distinct = np.diff(found.starts)
        features, waiting = np.split(waiting, [len(n_distinct)])
        is_nominal, n_cells = table.is_nominal[features], n_known[features]
        is_id[features] = is_nominal & (n_distinct >= _DISTINCT_IN_IDS * n_cells)
        n_values[features] = np.where(is_nominal, 2, np.minimum(n_distinct, MANY_VALUES))
        low[features], high[features] = np.where(is_nominal, np.nan, _narrowed(found))
        is_whole = np.logical_and.reduceat(
            found.values == np.floor(found.values), found.starts[:-1]
        )
        is_suspect = is_whole & ~is_nominal & is_long[features] & (n_distinct == n_cells)
        for place in np.flatnonzero(is_suspect):
            feature, values = features[place], found.values[slice(*found.starts[place : place + 2])]
            if not table.is_time(feature) and table.unit[table.place[feature]] == 1:
                is_id[feature] = bool(_NAME_OF_AN_ID.search(table.name(feature)))
                is_numbering[feature] = _is_numbering(values)

    is_rounding = (table.span > 0) & (table.span <= _rounding(table))
    for ends in (low, high):
        ends[table.numeric[is_rounding]] = table.low[is_rounding]
    n_values[table.numeric[is_rounding]] = 1
    hashes = _hashes(table, np.flatnonzero(varies), whole_hashes)
    return Profile(low, high, n_values, is_id, is_numbering, hashes)


def _narrowed(found: ValueCounts) -> np.ndarray:
    low, high = robust_range(found)
    first, last = found.values[found.starts[:-1]], found.values[found.starts[1:] - 1]
    return np.where((low > first) | (high < last), [low, high], np.nan)


def _rounding(table: Table) -> np.ndarray:
    """How far rounding alone may spread a column, as it does 0.3 and 0.1 + 0.2."""
    return _ROUNDING * np.spacing(np.abs(table.low))


def _is_numbering(ascending: np.ndarray) -> bool:
    count, width = len(ascending), ascending[-1] - ascending[0] + 1
    expected_ties = count * (count - 1) / (2 * width)
    return bool(width <= _SPARSEST_NUMBERING * count and expected_ties >= _EXPECTED_TIES)


def _hashes(table: Table, features: np.ndarray, are_whole: bool) -> np.ndarray:
    """Ever more rows are hashed of the columns that still look like another."""
    hashes, low = np.zeros(table.n_features, np.uint64), table.by_feature(table.low, 0)
    least = table.origin + table.unit * table.low
    for described in ((least, np.nan), (table.unit, 0), (table.span, table.n_codes)):
        hashes = mix(hashes + hash_floats(table.by_feature(*described)))
    start, stop = 0, HEAD
    while start < table.n_rows:
        if not are_whole:
            _, sets, sizes = np.unique(hashes[features], return_inverse=True, return_counts=True)
            features = features[sizes[sets] > 1]
        if not len(features):
            break
        rows = slice(start, stop)
        hashes[features] = mix(hashes[features] + table.storage.column_hashes(features, rows, low))
        start, stop = stop, 8 * stop
    return hashes
