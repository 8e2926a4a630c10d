"""Warnings for what makes p-values mislead: leaks and too few groups."""

import numpy as np

from nearhit._data.levels import Columns
from nearhit._search.search import WEIGHTS
from nearhit._search.study import Study
from nearhit._stats.clusters import Clusters
from nearhit._stats.evidence import chi2_evidence
from nearhit._utils.messages import Option, listing, warn

_SHARE_OF_A_LEAK = 0.9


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
    if isinstance(study.dependence, Clusters) and chi2_evidence(n_groups - 1, 1) < np.log(
        n_features / alpha / WEIGHTS["alone"]
    ):
        warn(
            f"With {n_groups} ",
            Option("groups"),
            f", hardly any effect can pass among {n_features:,} features. Give more groups or "
            "fewer features.",
        )
