"""Nearest neighbours under a distance that Relief's scores weigh."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearhit._core.blocks import Neighbors
from nearhit._estimators.docstrings import public
from nearhit._learners.base import Learner, outcomes_of
from nearhit._scoring.prediction import Search, distance_weights, for_prediction
from nearhit._scoring.rules.neighbor_weights import find_ties
from nearhit._utils import options


class _WeightedKNN(Learner):
    _task: str

    def __init__(self, estimator: Any = None, *, n_neighbors: int = 5, p: float = 1) -> None:
        self.estimator, self.n_neighbors, self.p = estimator, n_neighbors, p

    def fit(self, X: Any, y: Any) -> Self:
        """Score the features and keep the rows. X may hold text, dates and missing values."""
        options.count("n_neighbors", self.n_neighbors)
        p = options.positive("p", self.p)
        scorer, problem = self._pose(X, y, self._task)
        outcomes = outcomes_of(y, problem.target)
        with scorer._workers() as workers:
            scores = scorer._score(problem, workers)
        metric = for_prediction(problem.metric, distance_weights(scores), p)
        self._remember(X, metric.table, problem.target)
        self.feature_importances_, self.feature_weights_ = scores, metric.weights
        self._scorer, self._metric, self._outcomes = scorer, metric, outcomes
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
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
        search = self._search(X) if X is not None else Search.within(self._metric, *self._known)
        by_value = np.lexsort([self._outcomes, *self._table.numbers.T, *self._table.codes.T])
        ranks = np.argsort(by_value)

        def reduce(found: Neighbors) -> tuple[np.ndarray, np.ndarray]:
            ties = find_ties(found)
            order = np.lexsort((ranks[found.members], np.repeat(ties.firsts, ties.sizes)))
            kept = found.places < k
            return found.distances[kept], found.members[order][kept]

        with self._scorer._workers() as workers:
            parts = [(np.zeros(0), np.zeros(0, np.intp))]
            parts += search.map(reduce, k, "distances", workers)
        distances, indices = (np.hstack(part).reshape(-1, k) for part in zip(*parts, strict=True))
        return (distances, indices) if return_distance else indices

    @property
    def _known(self) -> tuple[np.ndarray, int]:
        return self._outcomes, len(getattr(self, "classes_", ()))

    def _search(self, X: Any) -> Search:
        new = self._new_rows(X)
        return Search.of_new(self._metric, new, *self._known)

    def _means(self, X: Any) -> np.ndarray:
        search = self._search(X)
        with self._scorer._workers() as workers:
            return search.means(options.count("n_neighbors", self.n_neighbors), workers)


@public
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
        The scores with negative ones as 0, or all 1 if none is positive.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.

    Examples
    --------
    >>> from nearhit import WeightedKNNClassifier
    >>> X, y = [["a", 1], ["a", 9], ["b", 2], ["b", 8]], ["no", "no", "yes", "yes"]
    >>> WeightedKNNClassifier(n_neighbors=1).fit(X, y).predict([["b", None]]).tolist()
    ['yes']
    """

    _task = "classification"

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the vote, in the order of `classes_`."""
        return self._means(X)

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest share; of several, the first in `classes_`."""
        winners = self._means(X).argmax(axis=1)
        return self.classes_[winners]


@public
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
        The scores with negative ones as 0, or all 1 if none is positive.
    """

    _task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        """The mean target of each row's neighbours."""
        return self._means(X)[:, 0]
