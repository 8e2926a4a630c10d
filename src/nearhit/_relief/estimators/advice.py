"""Warnings for data on which Relief misleads, and refusals of jobs that can't be done."""

import math

import numpy as np

from nearhit._data.target import Target
from nearhit._relief.scoring.problem import Problem
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import Message, Option, Wording, listing, warn

_STRONG_IMBALANCE = 10


def check(problem: Problem) -> None:
    """Refuse bad options before the work starts, and warn of data that will mislead."""
    rule, _ = problem.rule, problem.query_rows
    require_memory(  # only the best k has more than a few slots
        4 * 8 * rule.n_slots * problem.n_features,
        f"Keeping {rule.n_slots:,} sums for each of {problem.n_features:,} features",
        "Give ",
        Option("n_neighbors"),
        " a number in place of 'best', or give fewer features.",
    )
    note_ids(problem)
    _warn_of_classes(problem.target, getattr(rule, "k", 1))


def require_fixed_rows(problem: Problem) -> None:
    """For whatever compares one scoring with another."""
    if problem.method.max_time < math.inf:
        fault = ", the rows used would be left to chance. Give "
        raise ValueError(Message("With ", Option("max_time"), fault, Option("n_iterations"), "."))


def note_ids(problem: Problem) -> None:
    if ids := [problem.table.label(f) for f in np.flatnonzero(problem.adjustments.is_id).tolist()]:
        warn(
            f"Left out as an ID, since each row has its own value: {listing(ids)}. If it is a "
            "measurement, give ",
            Option("scale", "range"),
            ", which takes every column as it is.",
        )


def _warn_of_classes(target: Target, k: int) -> None:
    if target.classes is None:
        return
    counts, names = target.counts, target.classes.tolist()
    if len(small := np.flatnonzero(counts < max(k, 2))):
        shown = listing([f"{names[c]!r} ({counts[c]})" for c in small])
        warn(
            f"Too few rows to find {k} neighbour(s) in class {shown}. Such a class gives all the "
            "rows that it has, however far. ",
            *(("Lower ", Option("n_neighbors"), ", or merge") if counts.min() > 1 else ("Merge",)),
            " or drop the small classes.",
        )
    if counts.max() >= _STRONG_IMBALANCE * counts.min():
        rare, common = counts.argmin(), counts.argmax()
        warn(
            f"Strong class imbalance: {names[rare]!r} has {counts[rare]} row(s) and "
            f"{names[common]!r} has {counts[common]}. That lifts every score, so a score above 0 "
            "is no sign of relevance. Compare features with each other, or ",
            Wording("test for significance.", "go by the significance test (--significance)."),
        )


def warn_of_unseen(problem: Problem, diffs: np.ndarray) -> None:
    """`diffs` holds each slot's sums."""
    table = problem.metric.table
    is_unseen = ~diffs.any(axis=0) & table.is_nominal
    if not table.n_rows or not is_unseen.any():  # in parts on a cluster, it has no rows here
        return
    if found := [
        table.label(feature) for feature in np.flatnonzero(is_unseen & table.varies).tolist()
    ]:
        warn(
            f"No neighbours ever differ on {listing(found)}, which therefore scores 0 even if it "
            "matters. Give more neighbours, or use MultiSURF, which looks further."
        )
