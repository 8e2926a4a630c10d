"""Nearest neighbours under a distance that Relief's scores weigh."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearhit._data.new_rows import without_rows
from nearhit._relief.core.blocks import Neighbors
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.scorer import ScoringSelector
from nearhit._relief.learners import tuning
from nearhit._relief.learners.base import Learner, outcomes_of
from nearhit._relief.learners.ranks import Ranks
from nearhit._relief.scoring.prediction import Search, Vote, distance_weights
from nearhit._relief.scoring.rules.neighbor_weights import find_ties
from nearhit._utils import options
from nearhit._utils.types import Features, Labels


@dataclass(eq=False, repr=False)
class _WeightedKNN(Learner):
    estimator: ScoringSelector | None = None
    _: KW_ONLY
    n_neighbors: int | str = "auto"
    weights: str = "kernel"
    scale: str = "rank"
    refine: bool = True
    p: float = 1

    def fit(self, X: Features, y: Labels) -> Self:
        """Weigh the features and keep the rows. X may hold text, dates and missing values."""
        k, p = tuning.check_count(self.n_neighbors), options.positive("p", self.p)
        is_uniform = options.choice("weights", self.weights, ("kernel", "uniform")) == "uniform"
        refine = options.flag("refine", self.refine)
        with self._posed(X, y) as given:
            ranks = Ranks.of(given, self.scale)
            problem, workers = ranks.of_problem(given), given.workers.quiet()
            outcomes, scores = outcomes_of(y, problem.target), problem.scores()
            search = Search.of(problem, outcomes, distance_weights(scores), p)
            is_used = problem.adjustments.counted_once(search.table.varies * 1.0) > 0
            if refine and is_used.any():
                search = search.reweighted(tuning.with_even_share(search.weights, is_used))
                search = search.reweighted(tuning.refined(search, problem.target.values, workers))
            vote = tuning.best_vote(search, k, is_uniform, workers)
        self._remember(X, without_rows(given.metric.table), problem.target)
        self._search, self._ranks, (self.n_neighbors_, self.bandwidth_) = search, ranks, vote
        self.feature_importances_, self.feature_weights_ = scores, search.weights
        return self

    def kneighbors(
        self,
        X: Features | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """The nearest training rows of each row of X, nearest first.

        Rows at the same distance come in the order of their values, so that shuffling the
        training rows changes only the indices.

        Parameters
        ----------
        X : table or None, default=None
            None takes each training row, which is then not its own neighbour.
        n_neighbors : int or None, default=None
            None is the model's own.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances, indices : ndarrays of shape (n_rows, n_neighbors)
            Only the indices, without `return_distance`.
        """
        check_is_fitted(self)
        k = self._vote().k if n_neighbors is None else options.count("n_neighbors", n_neighbors)
        table = self._search.table
        if k > (most := table.n_rows - (X is None)):
            raise options.refuse("n_neighbors", k, f"at most {most}, the rows to choose from")
        search = self._search if X is None else self._for_new(X)
        by_value = np.lexsort([search.outcomes, *table.numbers.T, *table.codes.T])
        ranks = np.argsort(by_value)

        def reduce(found: Neighbors) -> tuple[np.ndarray, np.ndarray]:
            ties = find_ties(found)
            order = np.lexsort((ranks[found.members], np.repeat(ties.firsts, ties.sizes)))
            kept = found.places < k
            return found.distances[kept], found.members[order][kept]

        with self._workers() as workers:
            parts = [(np.zeros(0), np.zeros(0, np.intp))]
            parts += search.map(reduce, k, "distances", workers)
        distances, indices = (np.hstack(part).reshape(-1, k) for part in zip(*parts, strict=True))
        return (distances, indices) if return_distance else indices

    def _vote(self) -> Vote:
        """A number for `n_neighbors` may be set after fitting, as in scikit-learn."""
        return Vote(tuning.check_count(self.n_neighbors) or self.n_neighbors_, self.bandwidth_)

    def _for_new(self, X: Features) -> Search:
        new = self._new_rows(X)
        return self._search.for_new(self._ranks.of_rows(new))

    def _means(self, X: Features) -> np.ndarray:
        search = self._for_new(X)
        with self._workers() as workers:
            return search.means(self._vote(), workers)


@documented
class WeightedKNNClassifier(ClassifierMixin, _WeightedKNN):
    """Vote among the nearest rows, with each feature weighed by its Relief score.

    Rows that tie for the last place share its vote, so the order of rows never matters.

    Parameters
    ----------
    estimator : nearhit scorer or None, default=None
        Gives the scores, and also the kinds of columns, the diffs and the threads.
        None is `ReliefF()`.
    n_neighbors : int or "auto", default="auto"
        How many rows vote. "auto" is up to 128 under a kernel, and else chooses by leaving
        one row out.
    weights : {"kernel", "uniform"}, default="kernel"
        "kernel" counts a neighbour by exp(-distance / bandwidth), and chooses the bandwidth by
        leaving one row out. "uniform" counts all alike.
    scale : {"rank", "range"}, default="rank"
        Whether numbers are compared, and scored, by their ranks or by their values.
    refine : bool, default=True
        Adjust the weights, from the scores on, so that each row's neighbours predict it better.
    p : float, default=1
        The distance is (sum of weight * diff ** p) ** (1 / p).

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The scores.
    feature_weights_ : ndarray of shape (n_features,)
        The weights in the distance. Refined ones sum to 1. Others are the scores with negative
        ones as 0, or all 1 if none is positive. IDs and later copies are 0.
    n_neighbors_ : int
        The number of neighbours in use.
    bandwidth_ : float
        The bandwidth in use. It is infinite if all neighbours count alike.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.

    See Also
    --------
    WeightedKNNRegressor : The same for a numeric target.

    Notes
    -----
    Refining is twenty steps of neighbourhood components analysis, held near the scores so that a
    few rows can't overturn them. It takes most of a fit's time. It and the choice of the bandwidth
    leave out at most 2,000 rows in turn.

    A column with your own `diff` or `ramp` keeps its values. A tied vote goes to the first of
    `classes_`, and `kneighbors` lists tied rows in the order of their values.

    Examples
    --------
    >>> from nearhit import WeightedKNNClassifier
    >>> X, y = [["a", 1], ["a", 9], ["b", 2], ["b", 8]], ["no", "no", "yes", "yes"]
    >>> WeightedKNNClassifier(n_neighbors=1).fit(X, y).predict([["b", None]]).tolist()
    ['yes']
    """

    _task = "classification"

    def predict_proba(self, X: Features) -> np.ndarray:
        """Each class's share of the vote, in the order of `classes_`."""
        return self._means(X)

    def predict(self, X: Features) -> np.ndarray:
        """The class with the largest share; of several, the first in `classes_`."""
        winners = self._means(X).argmax(axis=1)
        return self.classes_[winners]


@documented
class WeightedKNNRegressor(RegressorMixin, _WeightedKNN):
    """Average the nearest rows, with each feature weighed by its Relief score.

    Rows that tie for the last place share its weight, so the order of rows never matters.

    Parameters
    ----------
    estimator : nearhit scorer or None, default=None
        Gives the scores, and also the kinds of columns, the diffs and the threads.
        None is `RReliefF()`.
    n_neighbors : int or "auto", default="auto"
        How many rows are averaged. "auto" is up to 128 under a kernel, and else chooses by leaving
        one row out.
    weights : {"kernel", "uniform"}, default="kernel"
        "kernel" counts a neighbour by exp(-distance / bandwidth), and chooses the bandwidth by
        leaving one row out. "uniform" counts all alike.
    scale : {"rank", "range"}, default="rank"
        Whether numbers are compared, and scored, by their ranks or by their values.
    refine : bool, default=True
        Adjust the weights, from the scores on, so that each row's neighbours predict it better.
    p : float, default=1
        The distance is (sum of weight * diff ** p) ** (1 / p).

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The scores.
    feature_weights_ : ndarray of shape (n_features,)
        The weights in the distance. Refined ones sum to 1. Others are the scores with negative
        ones as 0, or all 1 if none is positive. IDs and later copies are 0.
    n_neighbors_ : int
        The number of neighbours in use.
    bandwidth_ : float
        The bandwidth in use. It is infinite if all neighbours count alike.

    See Also
    --------
    WeightedKNNClassifier : The same for classes.

    Examples
    --------
    >>> from nearhit import WeightedKNNRegressor
    >>> X, y = [[1], [2], [3], [10]], [1.0, 2.0, 4.0, 9.5]
    >>> WeightedKNNRegressor(n_neighbors=2, weights="uniform").fit(X, y).predict([[2.4]])
    array([3.])
    """

    _task = "regression"

    def predict(self, X: Features) -> np.ndarray:
        """The mean target of each row's neighbours."""
        return self._means(X)[:, 0]
