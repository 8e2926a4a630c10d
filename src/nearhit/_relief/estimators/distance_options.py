"""The options that shape diff and distance. Each is declared, described and applied here."""

import datetime
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearhit._data.midranks import rank_shares, ranked
from nearhit._data.profile import Profile
from nearhit._data.schema import find_features
from nearhit._data.table import Table
from nearhit._data.target import Target
from nearhit._relief.core.custom_diffs import UserDiff
from nearhit._relief.core.metric import DiffFunction, Metric
from nearhit._relief.scoring.adjustments import Adjustments, needs_ramp
from nearhit._utils import options
from nearhit._utils.messages import Message, Option
from nearhit._utils.types import Categorical, Ramp

DEFAULT_RAMP = (0.05, 0.10)
_RAMP_REMEDY = (
    "'auto', True, False, two shares of the range such as (0.05, 0.10), or a mapping from features "
    "to two thresholds in their own units"
)

DESCRIPTION = """\
categorical_features : "auto", "all", or a list of names, indices or Booleans, default="auto"
    Text, categorical and Boolean columns are always nominal. This names numbers that are too.
scale : {"robust", "range", "rank"}, default="robust"
    "robust" clips far outliers, in a numeric target too, leaves IDs out, and counts copies, exact
    or near, once in the distance. "range" takes every column as it is, as the papers do. "rank" is
    "robust" with ranks in place of clipped numbers, so that skew does not flatten a column.
ramp : "auto", bool, (float, float) or mapping, default="auto"
    Numeric differences up to a first threshold count as 0, and from a second on as 1. True is
    5% and 10% of each range, and a pair gives other shares; both also apply to a numeric target.
    "auto" is True where columns of many values stand beside nominal or few-valued ones.
    A mapping gives single features two thresholds in their own units.
p : float, default=1
    The power of the distance: 1 is Manhattan and 2 is Euclidean.
feature_weights : array-like, mapping or None, default=None
    Each feature's weight in the distance. They shape the search only.
diff : function, mapping or None, default=None
    Your own diff, for all features or by feature. It gets two equally long arrays of known values,
    the query rows' and their neighbours', and returns numbers from 0 to 1. It may be asymmetric.
missing : {"pooled", "class"}, default="pooled"
    A missing value stands for a random known value of its column: from all rows, or, as in the
    papers, from the row's class. That lets the class leak into columns that are mostly empty."""


@dataclass(eq=False, repr=False, kw_only=True)
class DistanceOptions:
    categorical_features: Categorical = "auto"
    scale: str = "robust"
    ramp: Ramp = "auto"
    p: float = 1
    feature_weights: ArrayLike | Mapping[Any, float] | None = None
    diff: DiffFunction | Mapping[Any, DiffFunction] | None = None
    missing: str = "pooled"


def measure(
    given: DistanceOptions, table: Table, target: Target, find_profile: Callable[[], Profile]
) -> tuple[Metric, Target, Adjustments, np.ndarray]:
    """The metric, the target on its scale, what was adjusted, and the weights as given."""
    scale = options.choice("scale", given.scale, ("robust", "range", "rank"))
    is_robust, is_ranked = scale != "range", scale == "rank"
    by_class = options.choice("missing", given.missing, ("pooled", "class")) == "class"
    weights, power = _weights(table, given.feature_weights), options.positive("p", given.p)
    if math.log(max(weights.sum(), 1)) / min(power, 1) > 600:
        remedy = " and these feature_weights. Give a larger p or smaller weights."
        raise ValueError(Message("Distances overflow with ", Option("p", given.p), remedy))
    functions, ramp = _functions(table, given.diff), given.ramp
    own_ramps = by_feature(table, "ramp", ramp) if hasattr(ramp, "items") else {}
    is_auto = isinstance(ramp, str) and ramp == "auto"
    shares = None if is_auto else _shares(ramp)

    adjustments = Adjustments.none(table.n_features)
    profile = find_profile() if is_robust or is_auto else None
    if profile is not None and is_robust:
        adjustments = Adjustments.robust(table, profile, {*functions, *own_ramps})
    if is_ranked:  # only what becomes constant is clipped
        ends = np.where(adjustments.low == adjustments.high, adjustments.low, np.nan)
        adjustments = replace(adjustments, low=ends, high=ends)
    if profile is not None and is_auto:
        counted = ~adjustments.is_id
        counted[list(functions)] = False
        shares = DEFAULT_RAMP if needs_ramp(table, profile.n_values * counted) else None

    clips_target = False
    if target.classes is None:
        target = replace(target, is_robust=is_robust, ramp=shares or target.ramp)
        if is_ranked:
            target = replace(target, values=rank_shares(target.values[None])[0])
        clipped = target.with_numbers(target.values)
        if clips_target := clipped.span < 1 and not is_ranked:
            target = replace(target, values=clipped.values)
    table = table.clipped(adjustments.bounds)
    if is_ranked:
        table = ranked(table, np.setdiff1d(table.numeric[table.span > 0], [*functions, *own_ramps]))
    adjustments = adjustments.with_near_copies(table, table.n_rows)
    metric = Metric.build(
        table,
        ramps=_own_ramps(table, own_ramps) if shares is None else np.outer(table.span, shares),
        weights=adjustments.in_distance(weights),
        p=power,
        labels=target.values if by_class and target.classes is not None else None,
        functions=functions,
    )
    used = ramp if own_ramps else shares or False
    adjustments = replace(adjustments, ramp=used, is_ramp_auto=is_auto, clips_target=clips_target)
    return metric, target, adjustments, weights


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
    table.storage.check_unpacking("The option diff")
    if callable(option):
        option = dict.fromkeys(range(table.n_features), option)
    if not hasattr(option, "items"):
        raise options.refuse("diff", option, "a function, or a mapping from features to functions")
    return {f: _checked(table, f, each) for f, each in by_feature(table, "diff", option).items()}


def _checked(table: Table, feature: int, function: object) -> DiffFunction:
    """The user's function of their own values, as a function of stored ones."""
    name = f"diff for {table.label(feature)}"
    if not callable(function):
        raise options.refuse(name, function, "a function of two arrays of the column's values")
    return UserDiff(table.schema, feature, function)


def _shares(ramp: Ramp) -> tuple[float, float] | None:
    if ramp is None or hasattr(ramp, "items"):
        return None
    if isinstance(ramp, bool | np.bool_):
        return DEFAULT_RAMP if ramp else None
    thresholds = _thresholds(ramp)
    if thresholds is None or thresholds[1] > 1:
        raise options.refuse("ramp", ramp, _RAMP_REMEDY + "; the first must be the smaller")
    return thresholds


def _thresholds(pair: object) -> tuple[float, float] | None:
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
        return None
    equal, different = pair
    if options.is_number(equal) and options.is_number(different) and 0 <= equal < different:
        return float(equal), float(different)
    return None


def _own_ramps(table: Table, given: dict[int, object]) -> np.ndarray:
    ramps = np.full((len(table.span), 2), np.nan)
    for feature, pair in given.items():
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


def _seconds(pair: object) -> list[float] | None:
    kinds = datetime.timedelta | np.timedelta64
    if not isinstance(pair, tuple | list) or not all(isinstance(each, kinds) for each in pair):
        return None
    return [float(np.timedelta64(each) / np.timedelta64(1, "s")) for each in pair]
