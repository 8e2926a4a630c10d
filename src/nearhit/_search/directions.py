"""How a feature matters, in a few words."""

import numpy as np

from nearhit._data.genotypes import Packed
from nearhit._data.levels import MOST_CATEGORIES, Columns
from nearhit._search.response import MOST_CLASSES, Response
from nearhit._stats.families import Logistic

_MOSTLY_A_TREND = 0.6  # of what the bins explain


def direction(columns: Columns, response: Response, feature: int) -> str:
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
        return f"{more} where {'missing' if sums[0] > 0 else 'not missing'}"

    if levels.n_values[0] > 2 and (
        isinstance(table.storage, Packed) or not table.is_nominal[feature]
    ):
        trend = levels.trend_of_level[0, levels.codes[0]]
        slope = trend @ residuals[:, output]
        if slope**2 >= _MOSTLY_A_TREND * squares[1:].sum() * (trend @ trend):
            return f"{more} at {'high' if slope > 0 else 'low'} values"
        if is_many:
            means = (sums / np.maximum(sizes, 1))[1:][sizes[1:] > 0]
            if len(means) < 3 or (np.diff(means) > 0).all() or (np.diff(means) < 0).all():
                return f"{more} at {'high' if means[-1] > means[0] else 'low'} values"
            return f"{more} at {'middle values' if means[1] > means[0] else 'both ends'}"
    if highest in (0, MOST_CATEGORIES):
        return f"{more} {'at rare values' if highest else 'where missing'}"
    stored = table.column(feature).values[[(bins == highest).argmax()]]
    return f"{more} at {shown(table.decode(feature, stored).tolist()[0], 'value ')}"


def shown(value: object, before_others: str = "") -> str:
    """Text in quotes."""
    if isinstance(value, str):
        return f"'{value}'"
    return before_others + (f"{value:.10g}" if isinstance(value, float) else str(value))


def _outputs(response: Response) -> tuple[list[str], np.ndarray]:
    """What a positive residual means, for each column of residuals."""
    residuals, target = response.null.fit.residuals, response.outcome.target
    if not isinstance(response.null.model, Logistic):
        return ["higher" if response.outcome.events is None else "earlier events"], residuals
    assert response.labels is not None and target.classes is not None
    rows = np.unique(response.labels, return_index=True)[1]
    names = [
        f"more {shown(name, 'of class ')}" for name in target.classes[target.values[rows]].tolist()
    ]
    if len(names) == 2 or len(target.classes) > MOST_CLASSES:
        return names[1:], residuals
    return names, np.column_stack([-residuals.sum(axis=1), residuals])
