"""Warnings for the data on which Relief is known to mislead, and for jobs that can't fit."""

import numpy as np

from nearhit._data.compact import CompactTable
from nearhit._data.table import Table
from nearhit._data.target import Target
from nearhit._utils.memory import require_memory
from nearhit._utils.messages import listing, warn

_FEWEST_ROWS_FOR_IDS = 20
_STRONG_IMBALANCE = 10


def require_capacity(table: Table, n_slots: int) -> None:
    """Only the best k has more than a few slots."""
    require_memory(
        4 * 8 * n_slots * table.n_features,
        f"Keeping {n_slots:,} sums for each of {table.n_features:,} features",
        "Give n_neighbors a number in place of 'best', or give fewer features.",
    )


def warn_of_classes(target: Target, k: int) -> None:
    if target.classes is None:
        return
    counts, names = target.counts, target.classes.tolist()
    if len(small := np.flatnonzero(counts < max(k, 2))):
        shown = listing([f"{names[c]!r} ({counts[c]})" for c in small])
        remedy = "Lower n_neighbors, or merge" if counts.min() > 1 else "Merge"
        warn(
            f"Too few rows to find {k} neighbour(s) in class {shown}. Such a class gives all the "
            f"rows that it has, however far. {remedy} or drop the small classes."
        )
    if counts.max() >= _STRONG_IMBALANCE * counts.min():
        rare, common = counts.argmin(), counts.argmax()
        warn(
            f"Strong class imbalance: {names[rare]!r} has {counts[rare]} row(s) and "
            f"{names[common]!r} has {counts[common]}. That lifts every score, so a score above 0 "
            "is no sign of relevance. Compare features with each other, or test for significance."
        )


def warn_of_identifiers(table: Table) -> None:
    if table.n_rows < _FEWEST_ROWS_FOR_IDS:
        return
    if found := [table.label(f) for f in _suspects(table) if _is_identifier(table, f)]:
        warn(
            f"Each row has its own value in {listing(found)}, like an ID. If the rows are sorted "
            "by the target, an ID scores high for no real reason. Drop it (--ignore on the "
            "command line)."
        )


def _suspects(table: Table) -> list[int]:
    """Cheap tests over all columns, since there may be a million of them."""
    if isinstance(table, CompactTable):
        return table.may_identify.tolist()
    head = table.numbers[:12].astype(np.float64)
    steps = np.diff(head, axis=0)
    counts_up = (steps >= 1).all(axis=0) | (table.span == table.n_rows - 1)
    numeric = table.numeric[counts_up & (head == np.floor(head)).all(axis=0)]
    return sorted([*numeric, *table.nominal[table.n_codes >= 0.95 * table.n_rows]])


def _is_identifier(table: Table, feature: int) -> bool:
    cells, known = table.stored(feature)
    n_distinct = len(np.unique(cells[known]))
    if table.is_nominal[feature]:
        return n_distinct >= 0.95 * table.n_rows
    if table.is_time(feature) or n_distinct < table.n_rows or (cells != np.floor(cells)).any():
        return False
    return bool(
        (cells[1:] > cells[:-1]).all() or table.span[table.place[feature]] == len(cells) - 1
    )


def warn_of_unseen(table: Table, diffs: np.ndarray) -> None:
    """`diffs` holds each slot's sums."""
    silent = np.flatnonzero(~diffs.any(axis=0) & table.is_nominal)
    if isinstance(table, CompactTable):
        varying = silent[table.varies[silent]].tolist()
    else:
        varying = [feature for feature in silent.tolist() if _varies(table, feature)]
    if found := [table.label(feature) for feature in varying]:
        warn(
            f"No neighbours ever differ on {listing(found)}, which therefore scores 0 even if it "
            "matters. Try ramp=True, which lets numeric features count as much as "
            "nominal ones, or more neighbours."
        )


def _varies(table: Table, feature: int) -> bool:
    cells, known = table.stored(feature)
    return bool(known.any() and cells[known].min() < cells[known].max())
