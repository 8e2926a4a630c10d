"""A column whose values mark rows that are alike, in the target and in other features."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearhit._data.levels import Columns
from nearhit._data.ranks import normal_scores
from nearhit._search.structure.witnesses import Witnesses
from nearhit._stats.clusters import FEWEST_GROUPS, Clusters
from nearhit._stats.curves import left_by, orthogonal, spline
from nearhit._stats.evidence import beta_evidence

_MOST_CANDIDATES = 200
_FEWEST_VALUES = 4
_LEAST_MEAN_SIZE = 1.5
_LEVEL = 0.02
_MANY_GROUPS = 25  # a measurement with so many values hardly has an effect that jumps at each
_ALIKE = 0.25  # the features' mean intraclass correlation
_DETERMINES, _LARGE_GROUP = 0.95, 100  # the target's intraclass correlation, and rows
_MOSTLY = 0.5
_HARMLESS_EXCESS = 0.1  # of a design effect
_NAME_OF_AN_ID = re.compile(
    r"(^|[\W_])(?i:id|subj(ect)?|patient|participant|person|animal|cluster)s?($|[\W_\d])|[a-z]I[Dd]$"
)


class Grouping(NamedTuple):
    """`likeness` is the product of the target's intraclass correlation and the features' mean."""

    place: int
    clusters: Clusters
    likeness: float


def labels(columns: Columns) -> Iterator[tuple[int, np.ndarray]]:
    """The place and codes of each column that might label groups or periods."""
    table, n_rows = columns.table, columns.n_rows
    is_rich = table.by_feature(table.span + 1, table.n_codes) >= _FEWEST_VALUES - 1
    for place in np.flatnonzero(is_rich[columns.features])[:_MOST_CANDIDATES].tolist():
        feature = np.array([columns.features[place]])
        start = np.nan_to_num(table.storage.cells(feature, slice(64)))
        if (start == np.floor(start)).all() and table.missing[feature[0]] <= n_rows / 20:
            values, known = table.column(feature[0])
            codes = np.unique(np.where(known, values, -np.inf), return_inverse=True)[1]
            are_whole = (np.floor(values) == values)[known].all()
            if are_whole and codes.max() < n_rows / _LEAST_MEAN_SIZE:
                yield place, codes


def find_groups(
    columns: Columns, residuals: np.ndarray, witnesses: Callable[[], Witnesses]
) -> Grouping | None:
    """The likeliest, with enough groups for a test if any has."""
    candidates, found = (
        [each for each in labels(columns) if each[1].max() >= _FEWEST_VALUES - 1],
        [],
    )
    least = np.log(max(len(candidates), 1) * residuals.shape[1] / _LEVEL)
    for place, codes in candidates:
        clusters, feature = Clusters(codes), int(columns.features[place])
        smooth = np.ones((len(codes), 1))
        if _intraclass(clusters, residuals, smooth)[1].max() < least:
            continue
        # What a number explains by its size is an effect. A label's size means nothing.
        is_named = bool(_NAME_OF_AN_ID.search(columns.table.name(feature)))
        if not (columns.table.is_nominal[feature] or is_named):
            n_pieces = int(np.clip(len(clusters.sizes) // 4, 1, 6))
            smooth = orthogonal(spline(normal_scores(codes), n_pieces))
        of_target, evidence = _intraclass(clusters, residuals, smooth)
        if (
            left_by(smooth, residuals).var() < _MOSTLY * residuals.var()
            and of_target.max() < _MOSTLY
        ):
            continue  # what a curve leaves of a strong effect is its own misfit
        others = witnesses().ranks[:, witnesses().places != place]
        if evidence.max() < least or not others.shape[1]:
            continue
        of_others, evidence = _intraclass(clusters, others, smooth)
        size = clusters.sizes @ clusters.sizes / len(codes)
        is_harmful = (size - 1) * of_target.max() * of_others > _HARMLESS_EXCESS
        is_harmful &= evidence > np.log(len(evidence) / _LEVEL)
        # A large category that sets the target, as a grade sets a rate, is its explanation.
        is_rule = of_target.max() > _DETERMINES and clusters.sizes.mean() > _LARGE_GROUP
        are_many = len(clusters.sizes) >= _MANY_GROUPS and not is_rule
        is_label = is_named or are_many or of_others.mean() >= _ALIKE
        if is_harmful.any() and is_label:
            found.append(Grouping(place, clusters, of_target.max() * of_others.mean()))
    return max(
        found,
        key=lambda each: (len(each.clusters.sizes) >= FEWEST_GROUPS, each.likeness),
        default=None,
    )


def find_periods(columns: Columns, clusters: Clusters) -> tuple[int, np.ndarray] | None:
    """The column of fewest values that no group has twice, as the year of a panel."""
    n_rows, found = columns.n_rows, []
    for place, codes in labels(columns):
        n_values = int(codes.max()) + 1
        if n_values <= 2 * clusters.sizes.max() and n_values < n_rows / 4:
            n_cells = len(np.unique(clusters.groups * n_values + codes))
            found += [(place, codes)] * (n_cells > 0.98 * n_rows)
    return min(found, key=lambda each: each[1].max(), default=None)


def _intraclass(
    clusters: Clusters, values: np.ndarray, smooth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's intraclass correlation beyond a basis that groups decide, and its F test."""
    left, n_rows, n_groups = left_by(smooth, values), len(values), len(clusters.sizes)
    df, n_free = n_groups - smooth.shape[1], n_rows - smooth.shape[1]
    total = (left**2).sum(axis=0)
    is_left = (total > 1e-9 * (values**2).sum(axis=0) + 1e-12) & (df > 0)
    shares = (1 / clusters.sizes) @ clusters.sums(left) ** 2 / np.where(is_left, total, np.inf)
    correlations = 1 - (1 - shares) * n_free / (n_rows - n_groups)
    return np.maximum(correlations, 0), beta_evidence(shares, max(df, 1), n_free)
