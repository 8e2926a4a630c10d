"""Nearest neighbours under a distance that Relief's scores weigh."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearhit._core.blocks import Neighbors
from nearhit._estimators.docstrings import documented
from nearhit._estimators.scorer import ScoringSelector
from nearhit._learners.base import Learner, outcomes_of
from nearhit._scoring.prediction import Search, distance_weights
from nearhit._scoring.rules.neighbor_weights import find_ties
from nearhit._utils import options
from nearhit._utils.types import Features, Labels


@dataclass(eq=False, repr=False)
class _WeightedKNN(Learner):
    _task: ClassVar[str]

    estimator: ScoringSelector | None = None
    _: KW_ONLY
    n_neighbors: int = 5
    p: float = 1

    def fit(self, X: Features, y: Labels) -> Self:
        """Score the features and keep the rows. X may hold text, dates and missing values."""
        options.count("n_neighbors", self.n_neighbors)
        p = options.positive("p", self.p)
        with self._posed(X, y, self._task) as problem:
            outcomes, scores = outcomes_of(y, problem.target), problem.scores()
        self._search = Search.of(problem, outcomes, distance_weights(scores), p)
        self._remember(X, self._search.table, problem.target)
        self.feature_importances_, self.feature_weights_ = scores, self._search.weights
        return self

    def kneighbors(
        self,
        X: Features | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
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
        k = options.count("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        if k > (most := self._table.n_rows - (X is None)):
            raise options.refuse("n_neighbors", k, f"at most {most}, the rows to choose from")
        search = self._search if X is None else self._search.for_new(self._new_rows(X))
        by_value = np.lexsort([search.outcomes, *self._table.numbers.T, *self._table.codes.T])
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

    def _means(self, X: Features) -> np.ndarray:
        new = self._new_rows(X)
        search = self._search.for_new(new)
        with self._workers() as workers:
            return search.means(options.count("n_neighbors", self.n_neighbors), workers)


@documented
class WeightedKNNClassifier(ClassifierMixin, _WeightedKNN):
    """Vote among the nearest rows, with each feature weighed by its Relief score.

    Rows that tie for the last place share its vote, so the order of rows never matters.

    Parameters
    ----------
    estimator : nearhit scorer or None, default=None
        Gives the scores, and also the kinds of columns, the diffs and the threads.
        None is `ReliefF()`.
    n_neighbors : int, default=5
        How many rows vote. All do, if there are fewer.
    p : float, default=1
        The distance is (sum of weight * diff ** p) ** (1 / p).

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The scores.
    feature_weights_ : ndarray of shape (n_features,)
        The scores with negative ones as 0, or all 1 if none is positive. IDs and later copies are
        0.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.

    See Also
    --------
    WeightedKNNRegressor : The same for a numeric target.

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
    n_neighbors : int, default=5
        How many rows are averaged. All are, if there are fewer.
    p : float, default=1
        The distance is (sum of weight * diff ** p) ** (1 / p).

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The scores.
    feature_weights_ : ndarray of shape (n_features,)
        The scores with negative ones as 0, or all 1 if none is positive. IDs and later copies are
        0.

    See Also
    --------
    WeightedKNNClassifier : The same for classes.

    Examples
    --------
    >>> from nearhit import WeightedKNNRegressor
    >>> X, y = [[1], [2], [3], [10]], [1.0, 2.0, 4.0, 9.5]
    >>> WeightedKNNRegressor(n_neighbors=2).fit(X, y).predict([[2.4]])
    array([3.])
    """

    _task = "regression"

    def predict(self, X: Features) -> np.ndarray:
        """The mean target of each row's neighbours."""
        return self._means(X)[:, 0]
