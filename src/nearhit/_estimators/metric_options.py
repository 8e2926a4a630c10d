"""The options that shape diff and distance, checked against a table."""

import datetime
import math
from functools import partial
from typing import Any

import numpy as np

from nearhit._core.metric import DiffFunction, Metric
from nearhit._data.table import Table, find_features
from nearhit._data.target import Target
from nearhit._scoring.rules.rule import NumberDiff
from nearhit._utils import options

DEFAULT_RAMP = (0.05, 0.10)
_RAMP_REMEDY = (
    "True, two shares of the range such as (0.05, 0.10), or a mapping from features to two "
    "thresholds in their own units"
)


def build_metric(
    table: Table,
    target: Target,
    *,
    ramp: Any,
    p: Any,
    feature_weights: Any,
    diff: Any,
    missing: Any,
) -> Metric:
    by_class = options.choice("missing", missing, ("class", "pooled")) == "class"
    weights, power = _weights(table, feature_weights), options.positive("p", p)
    if math.log(max(weights.sum(), 1)) / min(power, 1) > 600:
        raise ValueError(
            f"Distances overflow with p={p!r} and these feature_weights. "
            "Give a larger p or smaller weights."
        )
    return Metric.build(
        table,
        ramps=_ramps(table, ramp),
        weights=weights,
        p=power,
        labels=target.values if by_class and target.classes is not None else None,
        functions=_functions(table, diff),
    )


def target_diff(target: Target, ramp: Any) -> NumberDiff:
    """The diff of a numeric target between pairs of rows."""
    equal, different = _shares(ramp) or (0, 1)
    slope = 1 / (different - equal)
    return NumberDiff(target.values, slope, equal * slope)


def by_feature(table: Table, name: str, mapping: Any) -> dict[int, Any]:
    keys, values = [key for key, _ in mapping.items()], [value for _, value in mapping.items()]
    features = find_features(keys, table.names, table.n_features, name)
    return dict(zip(features.tolist(), values, strict=True))


def _weights(table: Table, option: Any) -> np.ndarray:
    weights: Any = np.ones(table.n_features)
    if options.is_keyed(option):
        given = by_feature(table, "feature_weights", option)
        weights = [given.get(feature, 1) for feature in range(table.n_features)]
    elif option is not None:
        weights = option
    weights = options.non_negative("feature_weights", weights, table.n_features, "feature")
    if weights.max() < 1e-100:
        raise ValueError("feature_weights are all 0, or nearly. Give some feature a weight near 1.")
    return weights


def _functions(table: Table, option: Any) -> dict[int, DiffFunction]:
    if option is None:
        return {}
    table = table.plain("The option diff")
    if callable(option):
        option = dict.fromkeys(range(table.n_features), option)
    if not hasattr(option, "items"):
        raise options.refuse("diff", option, "a function, or a mapping from features to functions")
    return {f: _checked(table, f, each) for f, each in by_feature(table, "diff", option).items()}


def _checked(table: Table, feature: int, function: Any) -> DiffFunction:
    """The user's function of their own values, as a function of stored ones."""
    name = f"diff for {table.label(feature)}"
    if not callable(function):
        raise options.refuse(name, function, "a function of two arrays of the column's values")
    return partial(_call, table, feature, name, function)


def _call(
    table: Table, feature: int, name: str, function: Any, ours: np.ndarray, theirs: np.ndarray
) -> np.ndarray:
    try:
        result = function(table.decode(feature, ours), table.decode(feature, theirs))
        result = np.asarray(result, np.float64)
    except Exception as error:
        error.add_note(f"This came from the {name}, which gets two arrays of values.")
        raise
    if result.shape != ours.shape:
        raise ValueError(
            f"The {name} returned shape {result.shape} for arrays of shape {ours.shape}. "
            "Return one number for each pair of values."
        )
    if not (inside := (result >= 0) & (result <= 1)).all():
        raise ValueError(f"The {name} returned {result[~inside][0]}. Return numbers from 0 to 1.")
    return result


def _shares(ramp: Any) -> tuple[float, float] | None:
    if ramp is None or hasattr(ramp, "items"):
        return None
    if isinstance(ramp, bool | np.bool_):
        return DEFAULT_RAMP if ramp else None
    thresholds = _thresholds(ramp)
    if thresholds is None or thresholds[1] > 1:
        raise options.refuse("ramp", ramp, _RAMP_REMEDY + "; the first must be the smaller")
    return thresholds


def _thresholds(pair: Any) -> tuple[float, float] | None:
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
        return None
    equal, different = pair
    if options.is_number(equal) and options.is_number(different) and 0 <= equal < different:
        return float(equal), float(different)
    return None


def _ramps(table: Table, ramp: Any) -> np.ndarray | None:
    if not hasattr(ramp, "items"):
        shares = _shares(ramp)
        return None if shares is None else np.outer(table.span, shares)
    ramps = np.full((len(table.span), 2), np.nan)
    for feature, pair in by_feature(table, "ramp", ramp).items():
        name = f"ramp for {table.label(feature)}"
        if table.is_nominal[feature]:
            raise ValueError(f"There is a {name}, which is nominal. Give ramps to numeric columns.")
        if table.is_time(feature):
            thresholds = _thresholds(_seconds(pair))
            remedy = "two durations, such as (timedelta(days=1), timedelta(days=7))"
        else:
            thresholds, remedy = _thresholds(pair), "two thresholds with 0 <= first < second"
        if thresholds is None:
            raise options.refuse(name, pair, remedy)
        ramps[table.place[feature]] = np.array(thresholds) / table.unit[table.place[feature]]
    return ramps


def _seconds(pair: Any) -> list[float] | None:
    kinds = datetime.timedelta | np.timedelta64
    if not isinstance(pair, tuple | list) or not all(isinstance(each, kinds) for each in pair):
        return None
    return [float(np.timedelta64(each) / np.timedelta64(1, "s")) for each in pair]
