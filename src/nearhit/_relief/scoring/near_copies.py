"""Columns that nearly repeat each other, and together would decide alone who is near.

They are compared by Escoufier's RV coefficient. That is r² for two numbers, and a nominal column
enters as the indicators of its categories.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from nearhit._data.dense import Dense
from nearhit._data.table import Table
from nearhit._runtime.workers import split

# Sums a function over the blocks of a table's rows, wherever they lie.
AddUp = Callable[[Callable[[Table], np.ndarray]], np.ndarray]

_MOST_COLUMNS = 256  # in a wider table, a block of copies seldom outweighs the rest
_MOST_CATEGORIES = 10
_MOST_CODES = 128  # codes above this leave no gaps, so they stand for too many categories
_LEAST_RV, _RAMP_WIDTH = 0.25, 0.5
_BEYOND_CHANCE = 20  # rows × RV, which for unrelated numbers is χ² with one degree of freedom
_HARMLESS_NUMBERS = 3  # so few numeric near copies outweigh nothing, and keep the papers' scores
_CELLS_AT_ONCE = 2**16
_ROUNDING = 0.01  # far more than single precision moves a likeness


def find_likeness(
    table: Table, n_rows: int, may_be_copies: np.ndarray, add_up: AddUp | None = None
) -> np.ndarray | None:
    """Features × features, from 0 to 1 for near copies. None if there are none, or it is wide."""
    if table.n_features > _MOST_COLUMNS or n_rows <= _BEYOND_CHANCE:
        return None
    add_up = add_up or (lambda function: function(table))
    is_plain = table.by_feature(table.span > 0, table.n_codes <= _MOST_CODES) > 0
    features = np.flatnonzero(may_be_copies & is_plain)
    if len(features) < 2:
        return None

    # A column is a number, or one category of a nominal feature.
    totals = add_up(partial(_totals, features))
    is_column = totals > 0
    is_column[is_column.sum(axis=1) > _MOST_CATEGORIES] = False
    owners, codes = np.nonzero(is_column)
    if not 0 < len(owners) <= _MOST_COLUMNS:
        return None
    owners = features[owners]
    means = totals[is_column] / (n_rows - table.missing[owners])

    def likeness_in(dtype: type) -> np.ndarray:
        products = add_up(partial(_products, owners, codes, means, dtype))
        return _likeness(table, n_rows, owners, products)

    # Most tables have none, which single precision shows in half the time.
    if likeness_in(np.float32).max() < -_ROUNDING or (found := likeness_in(np.float64)).max() <= 0:
        return None
    return np.clip(found, 0, 1) + np.eye(len(found))


def _likeness(table: Table, n_rows: int, owners: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Not yet clipped, and -1 for a feature with itself."""
    cells = (owners[:, None] * table.n_features + owners).ravel()
    squares = np.bincount(cells, (products**2).ravel(), table.n_features**2)
    squares = squares.reshape(table.n_features, -1)
    sizes = np.sqrt(np.where(squares.diagonal() > 0, squares.diagonal(), np.inf))
    # Cutting two numbers into categories about squares their coefficient.
    are_cut, chance = np.outer(table.is_nominal, table.is_nominal), _BEYOND_CHANCE / n_rows
    least = np.maximum(_LEAST_RV, np.where(are_cut, chance**0.5, chance))
    coefficients = squares / np.outer(sizes, sizes)
    np.sqrt(coefficients, out=coefficients, where=are_cut)
    likeness = (coefficients - least) / np.minimum(_RAMP_WIDTH, 1 - least)
    np.fill_diagonal(likeness, -1)
    return likeness


def shared(weights: np.ndarray, likeness: np.ndarray, is_nominal: np.ndarray) -> np.ndarray:
    """Near copies share the weight of their heaviest, in proportion to their own."""
    alike = likeness * weights
    counts = np.divide(alike.sum(1), alike.max(1), out=np.ones(len(weights)), where=weights > 0)
    harmless = np.where(is_nominal, 1, _HARMLESS_NUMBERS)
    return weights * (1 + np.clip(counts - harmless, 0, 1) * (1 / counts - 1))


def _blocks(table: Table, features: np.ndarray) -> Iterator[np.ndarray]:
    """Codes, and numbers as shares of their ranges. The features may repeat."""
    low, scale = (
        table.by_feature(table.low, 0)[features],
        1 / table.by_feature(table.span, 1)[features],
    )
    are_numbers = isinstance(table.storage, Dense) and len(features) == len(table.numeric)
    are_numbers = are_numbers and np.array_equal(features, table.numeric)
    for rows in split(np.arange(table.n_rows), _CELLS_AT_ONCE / len(features)):
        if are_numbers:
            cells = table.numbers[rows[0] : rows[-1] + 1] - low
        else:
            cells = table.storage.take(rows).cells(features) - low
        yield np.multiply(cells, scale, out=cells)


def _totals(features: np.ndarray, table: Table) -> np.ndarray:
    """Features × codes: how often each category comes, or in the first place a number's sum."""
    totals, nominal = (
        np.zeros((len(features), _MOST_CODES)),
        np.flatnonzero(table.is_nominal[features]),
    )
    add_up = np.nansum if table.missing.any() else np.sum
    for cells in _blocks(table, features):
        totals[:, 0] += add_up(cells, axis=0) * ~table.is_nominal[features]
        if len(nominal):
            places = cells[:, nominal] + _MOST_CODES * nominal
            counts = np.bincount(places[places == places].astype(np.intp), minlength=totals.size)
            totals += counts.reshape(totals.shape)
    return totals


def _products(
    owners: np.ndarray, codes: np.ndarray, means: np.ndarray, dtype: type, table: Table
) -> np.ndarray:
    """Of the centred columns, in which a missing value is the mean."""
    products, nominal = np.zeros((len(owners), len(owners))), table.is_nominal[owners]
    for cells in _blocks(table, owners):
        is_missing = np.isnan(cells) if table.missing.any() else slice(0)
        cells[:, nominal] = cells[:, nominal] == codes[nominal]
        centred = np.subtract(cells, means, out=np.empty(cells.shape, dtype))
        centred[is_missing] = 0
        products += centred.T @ centred
    return products
