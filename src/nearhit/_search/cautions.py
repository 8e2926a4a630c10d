"""Warnings for what makes p-values mislead: leaks, undeclared groups and too few groups."""

import numpy as np

from nearhit._data.levels import Columns, look_up
from nearhit._data.table import Table
from nearhit._search.search import WEIGHTS
from nearhit._search.study import Study
from nearhit._stats.clusters import FEWEST_GROUPS
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.response import Response
from nearhit._utils.messages import Option, listing, warn

_SHARE_OF_A_LEAK = 0.9
_MOST_SUSPECTS = 30
_MOST_WITNESSES = 40
_MOST_ROWS = 50_000
_TARGET_SHARE_OF_GROUPS = 0.1
_FEATURE_SHARE_OF_GROUPS = 0.4


def warn_of_ids(study: Study) -> None:
    if ids := [study.table.label(feature) for feature in np.flatnonzero(study.is_id).tolist()]:
        warn(f"Left out as an ID, since each row has its own value: {listing(ids)}.")


def warn_of_leaks(columns: Columns, shares: np.ndarray, is_significant: np.ndarray) -> None:
    is_leak = np.append(is_significant & (shares >= _SHARE_OF_A_LEAK), False)[columns.place]
    if leaks := [columns.table.label(feature) for feature in np.flatnonzero(is_leak).tolist()]:
        warn(
            f"The target is all but determined by {listing(leaks)}, as it would be by a leak. If "
            "that is known only once the target is, leave it out."
        )


def warn_of_few_groups(study: Study, alpha: float) -> None:
    """No statistic across groups can exceed their number."""
    n_groups, n_features = int(study.dependence.units.max()) + 1, len(study.columns)
    if n_groups < study.table.n_rows and chi2_evidence(n_groups - 1, 1) < np.log(
        n_features / alpha / WEIGHTS["alone"]
    ):
        warn(
            f"With {n_groups} ",
            Option("groups"),
            f", hardly any effect can pass among {n_features:,} features. Give more groups or "
            "fewer features.",
        )


def likely_groups(columns: Columns, response: Response, ranked: np.ndarray) -> int:
    """The place of a column of many labels, within which both the target and the other features
    vary little, or -1."""
    table, rows = columns.table, slice(_MOST_ROWS)
    suspects = ranked[: 10 * _MOST_SUSPECTS]
    most_values = table.by_feature(table.span + 1, table.n_codes)[columns.features[suspects]]
    suspects = suspects[most_values >= FEWEST_GROUPS]
    likeliest, highest = -1, _FEATURE_SHARE_OF_GROUPS
    for suspect in suspects.tolist():
        feature = int(columns.features[suspect])
        values, known = (each[rows] for each in table.column(feature))
        if not known.all() or (values != np.floor(values)).any():
            continue
        codes = np.unique(values, return_inverse=True)[1]
        if not FEWEST_GROUPS <= codes.max() + 1 <= len(codes) / 2:
            continue
        # What a number explains by its size is an effect. A label's size means nothing.
        fifths = (
            np.zeros_like(codes) if table.is_nominal[feature] else 5 * codes // (codes.max() + 1)
        )
        if _share(response.tabulator.residuals[rows].T, codes, fifths) < _TARGET_SHARE_OF_GROUPS:
            continue
        others = np.arange(min(len(columns), _MOST_WITNESSES))
        if len(others := others[others != suspect]):
            levels = columns[others]
            share = _share(look_up(levels.midranks, levels.codes[:, rows]), codes, fifths)
            if share > highest:
                likeliest, highest = suspect, share
    return likeliest


def warn_of_groups(table: Table, feature: int) -> None:
    warn(
        f"Rows with the same value of {table.label(feature)} are alike in the target and in "
        "most features, as repeated measures are. If they are not independent, the p-values "
        "are too small: give that column as ",
        Option("groups"),
        ".",
    )


def _share(variables: np.ndarray, fine: np.ndarray, coarse: np.ndarray) -> float:
    """The mean share of the variance within the coarse levels that the fine ones explain."""

    def within(codes: np.ndarray) -> np.ndarray:
        sizes = np.bincount(codes)
        means = [np.bincount(codes, each) / np.maximum(sizes, 1) for each in variables]
        squares = ((variables - np.array(means)[:, codes]) ** 2).sum(axis=1)
        return squares / (len(codes) - np.count_nonzero(sizes)) + 1e-12

    return float(np.mean(1 - within(fine) / within(coarse)))
