"""A feature's values as a few labelled bins, and the target within them."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from nearhit._data.containers import check_alignment
from nearhit._data.preparing import prepare
from nearhit._data.ranks import quantile_bins
from nearhit._data.schema import find_features
from nearhit._data.table import Table
from nearhit._data.target import Target
from nearhit._stats.dependence import Dependence, Variance
from nearhit._stats.outcome import Outcome, read_outcome
from nearhit._utils import options
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.types import Categorical, Features, Labels
from nearhit.plot._canvas import label, number

FEW_ROWS = 10  # a bin with fewer is drawn faintly
_MOST_CLASSES = 4
_Z = stats.norm.ppf(0.975)


class Bins(NamedTuple):
    """`of_row` is -1 where the value is missing. `middles` name each bin by one value."""

    of_row: np.ndarray
    labels: list[str]
    middles: list[str]
    is_nominal: bool


class BinMeans(NamedTuple):
    """By bin, with 95% intervals."""

    name: str
    values: np.ndarray
    low: np.ndarray
    high: np.ndarray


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
        middles = labels
    elif table.is_nominal[feature]:
        common, large = np.argsort(-counts, kind="stable"), np.flatnonzero(counts >= FEW_ROWS)
        if target is not None and len(large) >= most_values:
            ranks = (np.bincount(found, target[known]) / counts)[large].argsort().argsort()
            common = large[np.argsort(np.minimum(ranks, len(large) - 1.5 - ranks))]
        common = common[: most_values - 1]
        level = np.full(len(values), len(common))
        level[common] = range(len(common))
        middles = labels = [*texts(values[common]), "(others)"]
    else:
        before, quantiles = counts.cumsum() - counts, quantile_bins(counts, n_bins)
        if counts[0] > counts.sum() / 2:  # mostly zeros, say: the rest get bins of their own
            quantiles = np.append(-1, quantile_bins(counts[1:], n_bins // 2))
        _, firsts, level = np.unique(quantiles, return_index=True, return_inverse=True)
        lasts = np.append(firsts[1:], len(values)) - 1
        centres = np.searchsorted(before, (before[firsts] + before[lasts] + counts[lasts]) / 2) - 1
        lows, highs = np.reshape(texts(values[np.append(firsts, lasts)]), (2, -1)).tolist()
        labels = [a if a == b else f"{a} to {b}" for a, b in zip(lows, highs, strict=True)]
        middles = texts(values[centres])
    of_row = np.full(table.n_rows, -1)
    of_row[known] = level[found]
    return Bins(of_row, labels, middles, bool(table.is_nominal[feature]))


def measure_of(outcome: Outcome, target: str) -> str:
    """What `estimates` gives, as a title."""
    if outcome.events is not None:
        return "Events per unit of time"
    if outcome.target.classes is None:
        return f"Mean of {target}"
    if len(outcome.target.classes) == 2:
        return f"Share of rows where {target} is {label(outcome.target.classes[1], 30)}"
    return f"Share of each class of {target}"


def shown_classes(target: Target) -> list[int]:
    commonest = np.sort(np.argsort(-target.counts, kind="stable")[:_MOST_CLASSES]).tolist()
    return [1] if len(target.counts) == 2 else commonest


def variance_of_sum(variance: Variance, contrast: np.ndarray, errors: np.ndarray) -> float:
    """The sandwich estimate, for the sum of the errors that the contrast weighs."""
    effect = variance.design_effects(contrast[:, None])[0]
    return variance.of_scores((contrast * errors)[:, None], effect).item()


def estimates(
    outcome: Outcome, cells: np.ndarray, n_cells: int, dependence: Dependence
) -> list[BinMeans]:
    """A mean, a rate of events, the share of the second class, or those of the commonest classes.

    Intervals are Student's, Poisson's on the log scale, or Wilson's. Dependence widens them.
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

    if target.classes is None:
        numbers = target.low + target.span * target.values
        mean = means(numbers)
        if outcome.events is not None:
            rate = means(outcome.events) / np.where(mean > 0, mean, np.nan)
            effects = design_effects(outcome.events - np.nan_to_num(rate)[cells] * numbers)
            count = np.maximum(means(outcome.events) * sizes / effects, 1e-9)
            factor = np.exp(_Z / np.sqrt(np.maximum(count, 1)))
            high = np.where(rate > 0, rate * factor, 3 / (np.maximum(mean, 1e-300) * sizes))
            return [BinMeans("", rate, rate / factor, high)]
        errors, df = numbers - mean[cells], np.where(sizes > 1, sizes - 1, np.nan)
        margin = stats.t.ppf(0.975, df) * np.sqrt(means(errors**2) * design_effects(errors) / df)
        return [BinMeans("", mean, mean - margin, mean + margin)]

    found = []
    for code in shown_classes(target):
        share = means(is_member := target.values == code)
        n = sizes / design_effects(is_member - share[cells])
        middle = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
        margin = _Z * np.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2) / (1 + _Z**2 / n)
        found.append(BinMeans(label(target.classes[code]), share, middle - margin, middle + margin))
    return found
