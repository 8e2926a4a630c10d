"""ReliefF for the literals of a rule (Robnik-Šikonja and Kononenko 2003, §5.4).

The diff is asymmetric: diff(L, R, N) is 1 if literal L covers the query row R but not its
neighbour N, and else 0. Query rows are those of the rule's class. So a literal gains where it keeps
such a row and drops its nearest misses, and loses where it keeps the row but drops its nearest
hits.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from nearhit._data.containers import as_array, as_frame
from nearhit._data.table import Table
from nearhit._data.target import Target
from nearhit._relief.estimators.scorer import ScoringSelector
from nearhit._relief.learners.base import (
    learning_problem,
    refuse_options_by_class,
    require_pairs,
    weighted,
)
from nearhit._relief.learners.conditions import Cut, OneOf, Quantity
from nearhit._relief.learners.gains import RowSums, best_gains
from nearhit._relief.scoring.contrast import DECIMALS, Contrast
from nearhit._relief.scoring.problem import Problem
from nearhit._runtime.memory import require_memory
from nearhit._runtime.workers import split
from nearhit._utils import options
from nearhit._utils.messages import listing
from nearhit._utils.types import Features, Labels

Literal = Cut | OneOf

_CELLS_AT_ONCE = 2**20
_ALL = slice(None)


def literal_scores(
    coverage: Features,
    y: Labels,
    *,
    positive: object = None,
    X: Features | None = None,
    estimator: ScoringSelector | None = None,
) -> np.ndarray:
    """Score candidate literals for a rule that is to cover one class.

    A literal's score is the mean, over the rows R of that class, of: the share of R's nearest
    misses that it does not cover, less the same share of R's nearest hits, if it covers R, and
    0 if it does not. A perfect literal scores 1. A literal and its negation score differently.

    Parameters
    ----------
    coverage : Boolean array, data frame or sparse matrix, of shape (n_rows, n_literals)
        Whether each literal holds for each row. Give only the rows that the rule covers so far.
        A sparse matrix is made dense.
    y : array-like of shape (n_rows,)
        The classes.
    positive : label or None, default=None
        The rule's class; all others are misses. None is the last in sorted order, such as 1.
    X : table of shape (n_rows, n_features) or None, default=None
        The features in which rows are near. None counts the literals on which two rows differ.
    estimator : nearhit scorer or None, default=None
        Finds and weighs the neighbours. None is `ReliefF()`.

    Returns
    -------
    scores : ndarray of shape (n_literals,)

    See Also
    --------
    ReliefRuleClassifier : Learns rules by these scores.

    Examples
    --------
    >>> from nearhit import literal_scores
    >>> literal_scores([[1, 0, 1], [1, 0, 0], [0, 1, 1], [0, 1, 0]], [1, 1, 0, 0])
    array([ 1.  ,  0.  , -0.25])
    """
    covers = _read_coverage(coverage)
    rows = covers if X is None else X
    with learning_problem(estimator, rows, y, "classification", "literal_scores") as problem:
        refuse_options_by_class(estimator)
        require_pairs(estimator, problem)
        if problem.n_rows != len(covers):
            raise ValueError(f"coverage has {len(covers)} rows. Give one for each row of X.")
        assert problem.target.classes is not None
        classes = problem.target.classes.tolist()
        if positive is not None and positive not in classes:
            remedy = f"one of {listing(list(map(repr, classes)))}"
            raise options.refuse("positive", positive, remedy)
        wanted = len(classes) - 1 if positive is None else classes.index(positive)
        pairs = _class_contrast(problem, problem.target.values == wanted)
    count = len(covers)
    weights = sparse.csr_array((pairs.weights, (pairs.first, pairs.second)), shape=(count, count))
    scores = [
        (covers[:, some] * (weights @ (1.0 - covers[:, some]))).sum(axis=0)
        for some in split(np.arange(covers.shape[1]), _CELLS_AT_ONCE / count)
    ]
    return np.concatenate(scores).round(DECIMALS) + 0.0


def _class_contrast(problem: Problem, is_positive: np.ndarray) -> Contrast:
    """The pairs of the rows of one class, against all the others as one."""
    problem = problem.with_target(Target(is_positive.astype(np.intp), np.arange(2)))
    drawn = problem.query_rows
    if drawn is None or not is_positive[drawn].any():
        drawn = np.arange(len(is_positive))
    return problem.pairs(drawn[is_positive[drawn]])[1]


def greedy_literal(
    problem: Problem, is_positive: np.ndarray, weights: np.ndarray, least: int
) -> Literal | None:
    """The richer side of the split that gains most, if it keeps `least` positive rows."""
    table, features = problem.table, np.flatnonzero(~problem.adjustments.is_id)
    for _, condition in best_gains(
        table, features, RowSums.of(is_positive, weights, True), least, 1
    ):
        sides = condition.holds(table, _ALL)
        no, yes = (np.average(is_positive[sides == s], weights=weights[sides == s]) for s in (0, 1))
        literal = condition if yes > no else condition.negated()
        if is_positive[sides == (yes > no)].sum() < least:
            break
        if isinstance(literal, Cut):
            return literal
        others = set(range(table.n_codes[table.place[literal.feature]])) - set(literal.inside)
        return replace(literal, outside=tuple(sorted(others)))
    return None


def best_literal(
    problem: Problem, is_positive: np.ndarray, weights: np.ndarray, least: int
) -> Literal | None:
    """The literal that scores highest, of those that drop a miss and keep `least` positive rows."""
    table, pairs = problem.table, weighted(_class_contrast(problem, is_positive), weights)
    best: tuple[float, Literal | None] = (-np.inf, None)
    for feature in np.flatnonzero(~problem.adjustments.is_id).tolist():
        find = _best_category if table.is_nominal[feature] else _best_cut
        for is_direct in (True, False):
            found = find(table, feature, pairs, is_positive, least, is_direct, best[0])
            best = found or best
    return best[1]


def _best_cut(
    table: Table,
    feature: int,
    pairs: Contrast,
    is_positive: np.ndarray,
    least: int,
    is_below: bool,
    to_beat: float,
) -> tuple[float, Literal] | None:
    quantity = Quantity((feature,))
    profile = pairs.of_cuts(quantity.values(table, _ALL), -1 if is_below else 1)
    if len(profile.values) < 2:
        return None
    classes = np.array([is_positive[profile.order], ~is_positive[profile.order]])
    below = classes.cumsum(axis=1)[:, :-1]
    above = classes.sum(axis=1, keepdims=True) - below
    kept, dropped = (below, above) if is_below else (above, below)
    scores = np.where(
        profile.is_cut & (kept[0] >= least) & (dropped[1] > 0), profile.scores, -np.inf
    )
    if scores.max() <= to_beat:
        return None
    tied = np.flatnonzero(scores == scores.max())
    place = tied[len(tied) // 2]
    cut = quantity.between(table, *profile.values[place : place + 2].tolist())
    return float(scores.max()), Cut(quantity, *cut, is_below)


def _best_category(
    table: Table,
    feature: int,
    pairs: Contrast,
    is_positive: np.ndarray,
    least: int,
    is_equal: bool,
    to_beat: float,
) -> tuple[float, Literal] | None:
    codes, known = table.column(feature)
    size = int(table.n_codes[table.place[feature]])
    if not known.any():
        return None
    ours, theirs = codes[pairs.first], codes[pairs.second]
    differ = (ours != theirs) & (ours >= 0) & (theirs >= 0)
    scores = np.bincount((ours if is_equal else theirs)[differ], pairs.weights[differ], size)
    equal = np.array(
        [np.bincount(codes[known & c], minlength=size) for c in (is_positive, ~is_positive)]
    )
    unequal = equal.sum(axis=1, keepdims=True) - equal
    kept, dropped = (equal, unequal) if is_equal else (unequal, equal)
    scores = np.where((kept[0] >= least) & (dropped[1] > 0), scores.round(DECIMALS), -np.inf)
    if scores.max() <= to_beat:
        return None
    code = int(scores.argmax())
    literal = OneOf(feature, (code,), tuple(other for other in range(size) if other != code))
    return float(scores.max()), literal if is_equal else literal.negated()


def _read_coverage(coverage: Any) -> np.ndarray:
    if sparse.issparse(coverage):
        require_memory(
            (coverage.dtype.itemsize + 3) * math.prod(coverage.shape),
            "Holding coverage in full",
            "Give fewer literals at a time, with the same X.",
        )
        coverage = coverage.toarray()
    frame = as_frame(coverage)
    cells = as_array(coverage, "coverage") if frame is None else frame.to_numpy()
    try:
        is_boolean = cells.dtype == bool or bool(((cells == 0) | (cells == 1)).all())
    except TypeError:  # pandas' NA is neither true nor false
        is_boolean = False
    if cells.ndim != 2 or not cells.size or not is_boolean:
        raise ValueError(
            "coverage must be a table of rows × literals that holds only True and False, or 1 and "
            "0. Give False where it is unknown whether a literal holds."
        )
    return cells.astype(bool, copy=False)
