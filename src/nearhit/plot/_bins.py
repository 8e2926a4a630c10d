"""A feature's values as a few labelled bins, and the target within them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from nearhit._data.containers import check_alignment
from nearhit._data.preparing import prepare
from nearhit._data.ranks import quantile_bins
from nearhit._data.schema import find_features
from nearhit._data.table import Table
from nearhit._search.drivers.effects import OTHERS, Estimates
from nearhit._search.drivers.results import shown_classes
from nearhit._stats.cox import Cox
from nearhit._stats.dependence import Dependence, Variance
from nearhit._stats.outcome import Outcome, read_outcome
from nearhit._utils import options
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.types import Categorical, Features, Labels
from nearhit.plot._canvas import label, number

FEW_ROWS = 10  # a bin with fewer is drawn faintly
_CALENDAR = (
    [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ],
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"],
)
_Z = stats.norm.ppf(0.975)


class Bins(NamedTuple):
    """`of_row` is -1 where the value is missing.

    middle_rows   for each bin, a row that has its median
    middles       the user's own values in those rows
    own_order     that of categories which have one, such as months
    """

    of_row: np.ndarray
    labels: list[str]
    middle_rows: np.ndarray
    middles: np.ndarray
    is_nominal: bool
    own_order: np.ndarray | None


def target_name(y: Labels) -> str:
    name = getattr(y, "name", None)
    return label(name, 30) if isinstance(name, str) and name else "the target"


def read_data(
    X: Features, y: Labels, keys: list[str | int], task: str, categorical_features: Categorical
) -> tuple[Table, list[int], Outcome]:
    refuse_dask(X, "A plot")
    check_alignment(X, y)
    table = prepare(X, categorical_features)
    outcome = read_outcome(
        y, options.choice("task", task, ("auto", "classification", "regression"))
    )
    if (n_rows := len(outcome.target.values)) != table.n_rows:
        raise ValueError(f"X has {table.n_rows} rows but y has {n_rows}. Give a target for each.")
    return table, find_features(keys, table.names, table.n_features, "The plot").tolist(), outcome


def bins_of(
    table: Table, feature: int, n_bins: int, most_values: int, target: np.ndarray | None = None
) -> Bins:
    """Many numbers go in bins of equal counts.

    Of many categories the commonest stay apart, or those with the highest and lowest `target`.
    """
    cells, known = table.column(feature)
    if not known.any():
        raise ValueError(f"There is no value in {table.label(feature)}. Choose another.")
    values, found, counts = np.unique(cells[known], return_inverse=True, return_counts=True)

    def texts(stored: np.ndarray) -> list[str]:
        decoded = table.decode(feature, stored)
        if decoded.dtype.kind == "M":
            return np.datetime_as_string(decoded, unit="auto").tolist()
        for digits in (3, 4, 5, 6, 8, 17):  # as few as tell the values apart
            shown = [
                number(v, digits) if isinstance(v, float) else label(v, 30)
                for v in decoded.tolist()
            ]
            if len(set(shown)) == len(set(stored.tolist())):
                return shown
        return shown

    if len(values) <= most_values:
        level, labels = np.arange(len(values)), texts(values)
    elif table.is_nominal[feature]:
        common, large = np.argsort(-counts, kind="stable"), np.flatnonzero(counts >= FEW_ROWS)
        if target is not None and len(large) >= most_values:
            ranks = (np.bincount(found, target[known]) / counts)[large].argsort().argsort()
            common = large[np.argsort(np.minimum(ranks, len(large) - 1.5 - ranks))]
        common = common[: most_values - 1]
        level = np.full(len(values), len(common))
        level[common] = range(len(common))
        labels = [*texts(values[common]), OTHERS]
    else:
        quantiles = quantile_bins(counts, n_bins)
        if counts[0] > counts.sum() / 2:  # mostly zeros, say: the rest get bins of their own
            quantiles = np.append(-1, quantile_bins(counts[1:], n_bins // 2))
        _, firsts, level = np.unique(quantiles, return_index=True, return_inverse=True)
        lasts = np.append(firsts[1:], len(values)) - 1
        lows, highs = np.reshape(texts(values[np.append(firsts, lasts)]), (2, -1)).tolist()
        labels = [a if a == b else f"{a} to {b}" for a, b in zip(lows, highs, strict=True)]
    of_row = np.full(table.n_rows, -1)
    of_row[known] = level[found]
    sizes, rows = (
        np.bincount(level[found]),
        np.flatnonzero(known)[np.lexsort((found, level[found]))],
    )
    rows = rows[sizes.cumsum() - sizes // 2 - 1]
    middles, is_nominal = table.decode(feature, cells[rows]), bool(table.is_nominal[feature])
    # Two values, and spans of time, read best as categories.
    is_named = is_nominal or len(values) <= 2 or middles.dtype.kind == "m"
    order = np.arange(len(labels)) if not is_nominal else _own_order(table, feature, labels)
    return Bins(of_row, labels, rows, middles, is_named, order)


def _own_order(table: Table, feature: int, labels: list[str]) -> np.ndarray | None:
    """That of the calendar, of numbers, or in which the categories were declared."""
    texts = [text.lower() for text in labels]
    for names in _CALENDAR:
        places = [[at for at, name in enumerate(names) if name.startswith(t)] for t in texts]
        if all(len(each) == 1 for each in places) and min(map(len, texts)) >= 3:
            return np.argsort(np.ravel(places))
    declared = table.originals.get(feature)
    if declared is None or [*map(str, declared)] != sorted(map(str, declared)):
        return None if OTHERS in labels else np.arange(len(labels))
    return None


def measure_of(outcome: Outcome, target: str) -> str:
    """What `estimates` gives, as a title."""
    if outcome.events is not None:
        return "Hazard ratio to all rows"
    if outcome.target.classes is None:
        return f"Mean of {target}"
    if len(outcome.target.classes) == 2:
        return f"Share of rows where {target} is {label(outcome.target.classes[1], 30)}"
    return f"Share of each class of {target}"


def variance_of_sum(variance: Variance, contrast: np.ndarray, errors: np.ndarray) -> float:
    """The sandwich estimate, for the sum of the errors that the contrast weighs."""
    effect = variance.design_effects(contrast[:, None])[0]
    return variance.of_scores((contrast * errors)[:, None], effect).item()


def estimates(
    outcome: Outcome, cells: np.ndarray, n_cells: int, dependence: Dependence
) -> dict[Any, Estimates]:
    """By class, or else under None: a share, a mean, or the events over those expected.

    Intervals are Wilson's, Student's, or Poisson's on the log scale. Dependence widens them.
    """
    target, sizes = outcome.target, np.bincount(cells, minlength=n_cells).astype(float)
    sizes[sizes == 0] = np.nan

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(cells, values, n_cells) / sizes

    def design_effects(errors: np.ndarray) -> np.ndarray:
        variance = dependence.variance(errors[:, None], np.ones((len(errors), 1)))
        robust = [
            variance_of_sum(variance, 1.0 * (cells == each), errors) for each in range(n_cells)
        ]
        return np.maximum(robust / np.maximum(np.bincount(cells, errors**2, n_cells), 1e-300), 1)

    if outcome.events is not None:
        fit = Cox(target.values, outcome.events).fit(np.ones((len(cells), 1)))
        ratio = means(outcome.events) / np.maximum(means(fit.weights[:, 0, 0]), 1e-12)
        count = means(outcome.events) * sizes / design_effects(fit.residuals[:, 0])
        factor = np.exp(_Z / np.sqrt(np.maximum(count, 1)))
        return {None: Estimates(ratio, ratio / factor, ratio * factor)}
    if target.classes is None:
        mean = means(numbers := target.low + target.span * target.values)
        errors, df = numbers - mean[cells], np.where(sizes > 1, sizes - 1, np.nan)
        margin = stats.t.ppf(0.975, df) * np.sqrt(means(errors**2) * design_effects(errors) / df)
        return {None: Estimates(mean, mean - margin, mean + margin)}

    found = {}
    for code in sorted(shown_classes(target)):
        share = means(is_member := target.values == code)
        n = sizes / design_effects(is_member - share[cells])
        middle = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
        margin = _Z * np.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2) / (1 + _Z**2 / n)
        found[target.classes.tolist()[code]] = Estimates(share, middle - margin, middle + margin)
    return found
