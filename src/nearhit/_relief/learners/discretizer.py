"""Discretisation by Relief (Robnik-Šikonja and Kononenko 2003, §5.3)."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from nearhit._data.new_rows import without_rows
from nearhit._data.table import Table
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.meta import scorer_for
from nearhit._relief.estimators.relief import RReliefF
from nearhit._relief.estimators.scorer import ScoringSelector
from nearhit._relief.learners.base import Learner, is_combined, require_pairs
from nearhit._relief.learners.boundaries import CutCriterion, Cutter
from nearhit._relief.learners.conditions import Quantity
from nearhit._relief.scoring.prediction import distance_weights
from nearhit._relief.scoring.problem import Problem
from nearhit._utils import options
from nearhit._utils.types import Features, Labels, RandomState

_LEAST_WEIGHT = 0.01  # of the largest, so that weak features still break ties
_NEIGHBORS_FOR_NUMBERS = 30  # fewer than usual, since there is a search for each column
_PAIRS_PER_ROW = 64
_MOST_SHARED_VARIANCE = 0.5  # with a column of the context
_MOST_QUERY_ROWS = 2000  # so that time grows with the rows, and not with their square


@documented
@dataclass(eq=False, repr=False)
class ReliefDiscretizer(OneToOneFeatureMixin, TransformerMixin, Learner):
    """Cut numeric columns where the target changes, over all rows or among rows that are alike.

    It finds cuts that matter only together with other features, and chooses their number itself.
    A column that shows no such cut stays one bin.

    Parameters
    ----------
    estimator : nearhit scorer or None, default=None
        Finds the near rows, and sets the kinds of columns and the threads.
        None is `ReliefF()` for classes and `RReliefF(n_neighbors=30)` for numbers.
    criterion : {"combined", "relief"}, default="combined"
        "combined" first makes the cuts that information gain supports, and then Relief's between
        them. "relief" makes only Relief's, and so leaves uncut a column that others can replace.
    alpha : float, default=0.05
        About the chance that a table of pure noise gets any cut. More gives more cuts.
    max_bins : int or None, default=None
        The most bins in a column.
    random_state : int, generator or None, default=0
        Seeds the shuffles that test each cut, and the sample of a long table's rows.

    Attributes
    ----------
    bin_edges_ : ndarray of ndarrays, of shape (n_features,)
        Each numeric column's least value, its cuts and its greatest value. Empty for the others.
    n_bins_ : ndarray of shape (n_features,)
        Each column's number of bins, or of categories.
    categories_ : ndarray of ndarrays, of shape (n_features,)
        Each nominal column's categories, in the order of their codes. Empty for the others.

    See Also
    --------
    ReliefTreeClassifier : Cuts each part of the table in its own way.

    Notes
    -----
    A cut is kept if it beats shuffles of the column, and the search goes on in both halves. At the
    end each cut is placed and tested again between its neighbours. Columns that closely follow the
    one being cut play no part in which rows are near. A bin holds at least 5 rows. Each numeric
    column takes a search from up to 2,000 rows, so thousands of columns are slow.

    References
    ----------
    {paper}

    Examples
    --------
    {xor}
    >>> nearhit.ReliefDiscretizer().fit(X, y).n_bins_
    array([1, 2, 1, 1, 2, 1])
    """

    estimator: ScoringSelector | None = None
    _: KW_ONLY
    criterion: str = "combined"
    alpha: float = 0.05
    max_bins: int | None = None
    random_state: RandomState = 0

    def fit(self, X: Features, y: Labels) -> Self:
        """Find the cuts. X may hold text, dates and missing values."""
        alpha, rng = options.share("alpha", self.alpha), options.generator(self.random_state)
        most = math.inf if self.max_bins is None else options.count("max_bins", self.max_bins, 2)
        combine = is_combined(self.criterion)
        with self._posed(X, y) as problem:
            require_pairs(self.estimator, problem)
            table, cuts = problem.table, {}
            varying = table.numeric[problem.metric.table.span > 0].tolist()
            context = _in_context(_sampled(problem.quiet(), rng), rng)
            alone = CutCriterion.alone(problem.target.values, problem.target.classes is not None)
            alike = _correlated(table)
            level = alpha / max(len(varying), 1) / (1 + combine)
            with problem.workers.stage("cutting", len(varying)) as advance:
                for feature in varying:
                    values = Quantity((feature,)).values(table, slice(None))
                    plain = Cutter(values, alone, level, rng)
                    tops = plain.cuts([], most - 1) if combine else []
                    if len(tops) < min(most, len(np.unique(values))) - 1:
                        _, pairs = context.without(alike(feature)).pairs(None, _PAIRS_PER_ROW)
                        both = Cutter(values, CutCriterion.in_context(pairs), level, rng).cuts(
                            tops, most - 1
                        )
                        tops = plain.settled(both, set(both) - set(tops)) if both != tops else tops
                    cuts[feature] = _place_cuts(table, feature, values, tops)
                    advance(1)
        self._remember(X, without_rows(table), problem.target)
        self._describe(table, cuts)
        return self

    def transform(self, X: Features) -> np.ndarray:
        """Each number's bin and each category's code, from 0.

        Missing values and unseen categories are NaN. A number on a cut goes to the bin above it,
        and one beyond the edges to the nearest bin.
        """
        table = self._new_rows(X, clip=False)
        result = np.full((table.n_rows, table.n_features), np.nan)
        for feature, marks in enumerate(self._marks):
            cells, known = table.column(feature)
            if table.is_nominal[feature]:
                known = np.isin(cells, marks)
                result[known, feature] = np.searchsorted(marks, cells[known])
            else:
                result[known, feature] = np.searchsorted(marks, cells[known], side="right")
        return result

    def _estimator_for(self, y: Labels) -> ScoringSelector:
        scorer = scorer_for(self.estimator, y, type(self).__name__)
        if self.estimator is None and isinstance(scorer, RReliefF):
            scorer.n_neighbors = _NEIGHBORS_FOR_NUMBERS
        return scorer

    def _describe(self, table: Table, cuts: dict[int, np.ndarray]) -> None:
        """`_marks` holds each column's stored cuts, or the codes that it has."""
        self.bin_edges_, self.categories_ = np.empty((2, table.n_features), object)
        self._marks = []
        for feature, place in enumerate(table.place.tolist()):
            self.bin_edges_[feature] = self.categories_[feature] = np.zeros(0)
            if table.is_nominal[feature]:
                codes, known = table.column(feature)
                marks = np.unique(codes[known])
                self.categories_[feature] = table.decode(feature, marks)
            else:
                marks, low = cuts.get(feature, np.zeros(0)), table.low[place]
                high = np.fmax.reduce(table.numbers[:, place], initial=low)
                self.bin_edges_[feature] = table.decode(feature, np.array([low, *marks, high]))
            self._marks.append(marks)
        self.n_bins_ = np.array([len(marks) for marks in self._marks]) + ~table.is_nominal


def _sampled(problem: Problem, rng: np.random.Generator) -> Problem:
    """A long table's query rows are a sample, unless the scorer has drawn its own."""
    if problem.n_rows <= _MOST_QUERY_ROWS or problem.query_rows is not None:
        return problem
    rows = rng.permutation(problem.n_rows)[:_MOST_QUERY_ROWS]
    return replace(problem, method=problem.method._replace(query_rows=lambda _: rows))


def _correlated(table: Table) -> Callable[[int], np.ndarray]:
    """From a numeric feature to those that follow it closely, itself among them.

    Rows that are near in those are near in it too. Hits lie nearer than misses, so any cut would
    part more misses, and shuffles would not show that.
    """
    ranks = rankdata(table.numbers, axis=0, nan_policy="omit")
    ranks = np.nan_to_num(ranks - ((ranks == ranks).sum(axis=0) + 1) / 2)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)
    return lambda feature: table.numeric[
        (ranks[:, table.place[feature]] @ ranks) ** 2 > _MOST_SHARED_VARIANCE
    ]


def _in_context(problem: Problem, rng: np.random.Generator) -> Problem:
    """Rows should be near in the features that matter.

    Only scores well above those of a shuffled target count. Otherwise the luck that lifted two
    noise columns together would also give each the context in which to be cut.
    """
    shuffled = replace(problem.target, values=rng.permutation(problem.target.values))
    luck = problem.with_target(shuffled).scores()
    weights = distance_weights(problem.scores() - luck.max() - np.ptp(luck))
    return problem.reweighted(np.maximum(weights / weights.max(), _LEAST_WEIGHT) * problem.weights)


def _place_cuts(table: Table, feature: int, values: np.ndarray, tops: list[float]) -> np.ndarray:
    """A round number between each bin's highest value and the next."""
    cuts = []
    for top in tops:
        following = float(values[values > top].min())
        cut = Quantity((feature,)).between(table, top, following)[0]
        cuts.append(cut if cut > top else following)
    return np.array(cuts)
