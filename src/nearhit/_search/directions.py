"""How a feature matters: a record, and its few words."""

from typing import Literal, NamedTuple

import numpy as np

from nearhit._data.genotypes import Packed
from nearhit._data.levels import MOST_CATEGORIES, Columns
from nearhit._stats.families import Logistic
from nearhit._stats.response import MOST_CLASSES, Response

_MOSTLY_A_TREND = 0.6  # of what the bins explain


Place = Literal[
    "at high values",
    "at low values",
    "at middle values",
    "at both ends",
    "at rare values",
    "where missing",
    "where not missing",
    "at value",
]


class Direction(NamedTuple):
    """Where a feature alone has `more` of the target. `value` is the user's, for "at value"."""

    more: str
    place: Place
    value: object = None

    def __str__(self) -> str:
        place = f"at {shown(self.value, 'value ')}" if self.place == "at value" else self.place
        return f"{self.more} {place}"


def direction(columns: Columns, response: Response, feature: int) -> Direction:
    """Where the target is highest, or a class or the event most frequent, given the covariates."""
    levels, table = columns[[columns.place[feature]]], columns.table
    is_many = levels.has_many_numbers[0]
    bins = levels.bins[0] if is_many else levels.codes[0]
    sizes, (names, residuals) = np.bincount(bins), _outputs(response)
    sums = np.stack([np.bincount(bins, column) for column in residuals.T])
    squares = sums**2 / np.maximum(sizes, 1)
    output = (squares.sum(axis=1) / np.maximum(residuals.var(axis=0), 1e-12)).argmax()
    sums, squares, more = sums[output], squares[output], names[output]
    highest = (sums / np.sqrt(np.maximum(sizes, 1))).argmax()
    if squares[0] > squares[1:].sum():
        return Direction(more, "where missing" if sums[0] > 0 else "where not missing")

    if levels.n_values[0] > 2 and (
        isinstance(table.storage, Packed) or not table.is_nominal[feature]
    ):
        trend = levels.trend_of_level[0, levels.codes[0]]
        slope = trend @ residuals[:, output]
        if slope**2 >= _MOSTLY_A_TREND * squares[1:].sum() * (trend @ trend):
            return Direction(more, "at high values" if slope > 0 else "at low values")
        if is_many:
            means = (sums / np.maximum(sizes, 1))[1:][sizes[1:] > 0]
            if len(means) < 3 or (np.diff(means) > 0).all() or (np.diff(means) < 0).all():
                return Direction(
                    more, "at high values" if means[-1] > means[0] else "at low values"
                )
            return Direction(more, "at middle values" if means[1] > means[0] else "at both ends")
    if highest in (0, MOST_CATEGORIES):
        return Direction(more, "at rare values" if highest else "where missing")
    stored = table.column(feature).values[[(bins == highest).argmax()]]
    return Direction(more, "at value", table.decode(feature, stored).tolist()[0])


def shown(value: object, before_others: str = "") -> str:
    """Text in quotes."""
    if isinstance(value, str):
        return f"'{value}'"
    return before_others + (f"{value:.10g}" if isinstance(value, float) else str(value))


def _outputs(response: Response) -> tuple[list[str], np.ndarray]:
    """What a positive residual means, for each column of residuals."""
    residuals, target = response.null.fit.residuals, response.outcome.target
    if not isinstance(response.null.family, Logistic):
        return ["higher" if response.outcome.events is None else "earlier events"], residuals
    assert response.labels is not None and target.classes is not None
    rows = np.unique(response.labels, return_index=True)[1]
    names = [
        f"more {shown(name, 'of class ')}" for name in target.classes[target.values[rows]].tolist()
    ]
    if len(names) == 2 or len(target.classes) > MOST_CLASSES:
        return names[1:], residuals
    return names, np.column_stack([-residuals.sum(axis=1), residuals])
