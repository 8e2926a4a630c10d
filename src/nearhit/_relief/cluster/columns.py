"""The ranges and categories of a table that nobody holds, from those of its blocks.

Each block is encoded alone, as any table is, and then moved onto the scales and codes of all.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearhit._data.dense import Dense
from nearhit._data.encoding import factorize
from nearhit._data.preparing import prepare
from nearhit._data.schema import label
from nearhit._data.table import Table
from nearhit._utils.types import Categorical


class Survey(NamedTuple):
    """The fields of a `Table`, each by feature. A column with no known cell has no say."""

    n_rows: int
    names: Sequence[str] | None
    is_nominal: np.ndarray
    missing: np.ndarray
    low: np.ndarray
    high: np.ndarray
    origin: np.ndarray
    unit: np.ndarray
    n_codes: np.ndarray
    originals: dict[int, Any]
    dtype: np.dtype

    @property
    def is_known(self) -> np.ndarray:
        return self.missing < self.n_rows

    def categories(self, feature: int) -> np.ndarray:
        return self.originals.get(feature, np.arange(self.n_codes[feature]))

    def is_time(self, feature: int) -> bool:
        return isinstance(self.originals.get(feature), np.datetime64 | np.timedelta64)

    def as_table(self) -> Table:
        """A table with no rows."""
        numeric, nominal, dtype = ~self.is_nominal, self.is_nominal, self.dtype
        if self.missing[numeric].any():
            dtype = np.result_type(dtype, np.float32)
        numbers = np.empty((0, numeric.sum()), dtype)
        codes = np.empty((0, nominal.sum()), np.int8 if self.n_codes.max() <= 128 else np.int32)
        high = np.where(nominal, self.n_codes - 1, self.high)
        table = Table.of(Dense(nominal, numbers, codes), self.names, self.low, high, self.missing)
        return replace(
            table, origin=self.origin[numeric], unit=self.unit[numeric], originals=self.originals
        )


def encode_block(block: np.ndarray | pd.DataFrame, categorical_features: Categorical) -> Table:
    if len(block) > 1:
        return prepare(block, categorical_features)
    twice = prepare(getattr(block, "iloc", block)[[0, 0]], categorical_features)
    return twice.take(np.arange(1))


def survey(table: Table) -> Survey:
    low, high, origin, unit = np.zeros((4, table.n_features))
    n_codes = np.zeros(table.n_features, np.int64)
    low[table.numeric], high[table.numeric] = table.low, table.low + table.span
    origin[table.numeric], unit[table.numeric] = table.origin, table.unit
    n_codes[table.nominal] = table.n_codes
    kinds = (table.n_rows, table.names, table.is_nominal, table.missing)
    scales = (low, high, origin, unit)
    return Survey(*kinds, *scales, n_codes, dict(table.originals), table.numbers.dtype)


def merge(*surveys: Survey) -> Survey:
    return reduce(_merge_two, surveys)


def _merge_two(a: Survey, b: Survey) -> Survey:
    _check_alike(a, b)
    both = a.is_known & b.is_known
    # The origin nearer to 0 leaves floats, whose origin is 0, as they are.
    from_b = np.where(both, abs(b.origin) < abs(a.origin), b.is_known)
    is_larger = _size(b) > _size(a)
    originals = {f: each for f, each in a.originals.items() if not from_b[f]}
    originals |= {f: each for f, each in b.originals.items() if from_b[f]}
    merged = a._replace(
        n_rows=a.n_rows + b.n_rows,
        is_nominal=np.where(from_b, b.is_nominal, a.is_nominal),
        missing=a.missing + b.missing,
        origin=np.where(from_b, b.origin, a.origin),
        unit=np.where(np.where(both, is_larger, from_b), b.unit, a.unit),
        n_codes=np.maximum(a.n_codes, b.n_codes),
        originals=originals,
    )
    for f in a.originals.keys() | b.originals.keys():
        if both[f] and a.is_nominal[f]:
            originals[f] = factorize(_side_by_side(a.categories(f), b.categories(f)))[0]
            merged.n_codes[f] = len(originals[f])

    ends, dtype = [], np.result_type(a.dtype, b.dtype)
    is_moved = np.zeros(len(both), bool)
    for each in (a, b):
        scale, shift = _conversion(each, merged)
        ends += [np.where(each.is_known, e * scale + shift, np.nan) for e in (each.low, each.high)]
        is_moved |= shift != 0
        dtype = np.dtype(np.float64) if (scale != 1).any() else dtype
    low, high = np.nan_to_num(np.fmin.reduce(ends)), np.nan_to_num(np.fmax.reduce(ends))
    # Only whole numbers move, and they must stay exact. So must those that moved before.
    top = np.maximum(-low, high)[is_moved | (merged.origin != 0)].max(initial=0)
    holds = np.int8 if top < 128 else np.float32 if top <= 2**24 else np.float64
    return merged._replace(low=low, high=high, dtype=np.result_type(dtype, holds))


def _size(columns: Survey) -> np.ndarray:
    return np.maximum(abs(columns.low), abs(columns.high)) * columns.unit


def _side_by_side(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    kinds = {first.dtype.kind, second.dtype.kind}
    are_alike = len(kinds) == 1 or kinds <= set("biuf")
    return np.concatenate([first, second], dtype=None if are_alike else object)


def _check_alike(a: Survey, b: Survey) -> None:
    if a.names != b.names or len(a.is_nominal) != len(b.is_nominal):
        raise ValueError("The partitions of X differ in their columns. Give all the same ones.")
    differs = a.is_nominal != b.is_nominal
    for feature in a.originals.keys() | b.originals.keys():
        differs[feature] |= a.is_time(feature) != b.is_time(feature)
    if len(found := np.flatnonzero(differs & a.is_known & b.is_known)):
        raise ValueError(
            f"The partitions of X disagree on whether {label(a.names, found[0])} holds numbers, "
            "times or text. Give it one dtype with astype."
        )


def _conversion(ours: Survey, common: Survey) -> tuple[np.ndarray, np.ndarray]:
    """By feature, a factor and a term that put stored numbers on the common scale."""
    counts = ours.is_known & ~ours.is_nominal
    shift = ours.origin - common.origin
    for feature, origin in ours.originals.items():
        if counts[feature] and ours.is_time(feature):
            tick = np.timedelta64(round(common.unit[feature] * 1e9), "ns")
            shift[feature] = (origin - common.originals[feature]) / tick
        elif counts[feature]:
            start = common.originals.get(feature, common.origin[feature])
            shift[feature] = int(origin) - int(start)
    scale = np.divide(ours.unit, common.unit, out=np.ones(len(shift)), where=counts)
    return scale, np.where(counts, shift, 0)


def conform(common: Survey, table: Table) -> Table:
    """A block's table on the scales and codes of all blocks."""
    ours, model = survey(table), common.as_table()
    numbers = np.empty((table.n_rows, model.numbers.shape[1]), model.numbers.dtype)
    codes = np.full((table.n_rows, model.codes.shape[1]), -1, model.codes.dtype)
    if numbers.dtype.kind == "f":
        numbers.fill(np.nan)

    known = np.flatnonzero(ours.is_known & ~ours.is_nominal)
    scale, shift = _conversion(ours, common)
    step = max(1, 2**18 // max(1, len(known)))
    for start in range(0, table.n_rows, step):
        rows = slice(start, start + step)
        cells = table.numbers[rows, table.place[known]]
        numbers[rows, model.place[known]] = cells * scale[known] + shift[known]

    known = np.flatnonzero(ours.is_known & ours.is_nominal)
    codes[:, model.place[known]] = table.codes[:, table.place[known]]
    for feature, categories in common.originals.items():
        if ours.is_known[feature] and ours.is_nominal[feature]:
            found = factorize(_side_by_side(categories, ours.categories(feature)))[1]
            recoded = np.append(found[len(categories) :], -1)
            codes[:, model.place[feature]] = recoded[table.column(feature)[0]]
    return model.holding(numbers, codes)
