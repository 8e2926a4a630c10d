"""Sequential backward selection for 1-NN (Sotoca, Sánchez and Pla)."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nearhit._core.workers import Workers
from nearhit._data.containers import missing_cells, read_target
from nearhit._data.encoding import factorize
from nearhit._estimators.docstrings import public
from nearhit._estimators.scorer import Problem, ScoringSelector
from nearhit._estimators.selector import Selector
from nearhit._learners import removal
from nearhit._learners.base import Learner, for_classes, outcomes_of
from nearhit._learners.parts import deal_folds, take_rows
from nearhit._learners.removal import Path, goodness
from nearhit._scoring.prediction import Search, for_prediction
from nearhit._utils import options
from nearhit._utils.messages import warn

CRITERIA = ("relief", "leave_one_out", "single_feature")


@public
class BackwardSelection(Learner, Selector):
    """Drop features one by one, and keep the subset on which the nearest neighbour does best.

    ===============  =======================================
    Procedure        Options
    ===============  =======================================
    ReliefF          `weighted=True`
    ReliefF-W        `weighted=True, recompute=True`
    ReliefF(0,1)     the defaults
    ReliefF-W(0,1)   `recompute=True`
    leave(0,1)       `criterion="leave_one_out"`
    ===============  =======================================

    Parameters
    ----------
    estimator : nearhit scorer or None, default=None
        Gives the scores, and also the kinds of columns, the diffs and the threads.
        None is `ReliefF()` for classes and `RReliefF()` for numbers.
    recompute : bool, default=False
        Score the remaining features again after each removal.
    weighted : bool, default=False
        Weigh the distance by the scores, with negative ones as 0.
    criterion : {"relief", "leave_one_out", "single_feature"}, default="relief"
        Which feature leaves: that of the lowest score, that whose removal leaves the best
        leave-one-out accuracy, or that which is least accurate alone. The last two are unweighted.
    p : float, default=1
        The neighbour's distance is (sum of weight * diff ** p) ** (1 / p).
    cv : int or "leave_one_out", default=5
        How each size is validated. Folds repeat the whole removal without their own rows.
        "leave_one_out" is quicker, but flatters, since each row has helped to set the order.
    random_state : int, generator or None, default=0
        Seeds the folds.

    Attributes
    ----------
    removal_order_ : ndarray of shape (n_features,)
        All feature indices, from the first to leave to the last one left.
    validation_scores_ : ndarray of shape (n_features,)
        The accuracy (R² for numbers) with 1, 2, 3, ... features.
    n_features_ : int
        The smallest size with the best validation score.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, if the target has any.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        recompute: bool = False,
        weighted: bool = False,
        criterion: str = "relief",
        p: float = 1,
        cv: int | str = 5,
        random_state: Any = 0,
    ) -> None:
        self.estimator, self.recompute, self.weighted = estimator, recompute, weighted
        self.criterion, self.p, self.cv, self.random_state = criterion, p, cv, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Find the order of removal, and choose the size. X may hold text, dates and missing values."""
        self._check_options()
        scorer, problem = self._pose(X, y)
        outcomes, target = outcomes_of(y, problem.target), problem.target
        n_features = problem.metric.table.n_features
        n_classes = 0 if target.classes is None else len(target.classes)
        metric = for_prediction(problem.metric, np.ones(n_features), float(self.p))
        search = Search.within(metric, outcomes, n_classes)
        with scorer._workers() as workers:
            if workers.device == "cuda":
                warn(
                    "device='cuda' serves the Relief scores, but the validation of each subset "
                    "runs on the CPU. Give the scorer n_jobs=-1 to speed that up."
                )
            path = self._find_path(scorer, problem, search, workers.quiet())
            if self.cv == "leave_one_out" or len(outcomes) < 4:
                predictions = path.predictions(search, workers.quiet())
            else:
                predictions = self._cross_predict(scorer, problem, search, workers)
        self._remember(X, metric.table, target)
        self._scorer, self._path = scorer, path
        self._metric, self._known = metric, (outcomes, n_classes)
        self.removal_order_ = path.best_first[::-1].copy()
        self.validation_scores_ = goodness(predictions, outcomes, n_classes)
        self.n_features_ = int(self.validation_scores_.argmax()) + 1
        return self

    def weights_at(self, size: int) -> np.ndarray:
        """Each feature's weight in the distance when `size` are left; 0 for those that are gone."""
        check_is_fitted(self)
        if options.count("size", size) > self.n_features_in_:
            raise options.refuse("size", size, f"at most {self.n_features_in_}, the features of X")
        features, kept = self._path.subset(size)
        weights = np.zeros(self.n_features_in_)
        weights[features] = kept
        return weights

    def predict(self, X: Any) -> np.ndarray:
        """What the nearest training row says, on the chosen subset. Tied rows vote."""
        search = self._search(X).select(*self._path.subset(self.n_features_))
        with self._scorer._workers() as workers:
            predictions = search.predictions(1, workers)
        return self.classes_[predictions] if search.n_classes else predictions

    def score(self, X: Any, y: Any) -> float:
        """The accuracy (R² for numbers) of `predict`."""
        search = self._search(X).select(*self._path.subset(self.n_features_))
        truth = self._truth(y, len(search.query_rows))
        with self._scorer._workers() as workers:
            return float(goodness(search.predictions(1, workers), truth, search.n_classes))

    def score_sizes(self, X: Any, y: Any) -> np.ndarray:
        """The accuracy (R² for numbers) on other rows with 1, 2, 3, ... features.

        The largest of these is no fair estimate, since those rows would have chosen it.
        """
        search = self._search(X)
        truth = self._truth(y, len(search.query_rows))
        with self._scorer._workers() as workers:
            predictions = self._path.predictions(search, workers.quiet())
        return goodness(predictions, truth, search.n_classes)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self._path.best_first[: self.n_features_])

    def _check_options(self) -> None:
        options.positive("p", self.p)
        options.generator(self.random_state)
        options.choice("criterion", self.criterion, CRITERIA)
        for name in ("recompute", "weighted"):
            if options.flag(name, getattr(self, name)) and self.criterion != "relief":
                raise ValueError(
                    f"{name}=True needs Relief's scores, which criterion={self.criterion!r} does "
                    f"not use. Give {name}=False, or criterion='relief'."
                )
        is_count = options.is_whole(self.cv) and int(self.cv) >= 2
        if not is_count and not (isinstance(self.cv, str) and self.cv == "leave_one_out"):
            raise options.refuse("cv", self.cv, "a number of folds, at least 2, or 'leave_one_out'")

    def _find_path(
        self, scorer: ScoringSelector, problem: Problem, search: Search, workers: Workers
    ) -> Path:
        if self.criterion == "leave_one_out":
            return removal.by_leaving_out(search, workers)
        if self.criterion == "single_feature":
            return removal.by_single_features(search, workers)
        rank = removal.by_relief_again if self.recompute else removal.by_relief
        path = rank(scorer, problem, workers)
        return path if self.weighted else Path.unweighted(path.best_first)

    def _cross_predict(
        self, scorer: ScoringSelector, problem: Problem, search: Search, workers: Workers
    ) -> np.ndarray:
        metric = search.metric
        n_folds = min(int(self.cv), metric.table.n_rows)
        folds = deal_folds(problem.target, n_folds, options.generator(self.random_state))
        predictions = np.empty((metric.table.n_features, len(folds)))
        with workers.stage("validating", n_folds) as advance:
            for fold in range(n_folds):
                train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
                part, known = metric.take(train), (search.outcomes[train], search.n_classes)
                inner, quiet = Search.within(part, *known), workers.quiet()
                fewer = take_rows(problem, train)
                fitting = for_classes(scorer, problem.target, fewer.target)
                path = self._find_path(fitting, fewer, inner, quiet)
                held_out = Search.of_new(part, metric.table.take(test), *known)
                predictions[:, test] = path.predictions(held_out, quiet)
                advance(1)
        return predictions

    def _search(self, X: Any) -> Search:
        new = self._new_rows(X)
        return Search.of_new(self._metric, new, *self._known)

    def _truth(self, y: Any, n_rows: int) -> np.ndarray:
        """The target as `_known` holds it. A class that training never saw is always missed."""
        piece = read_target(y)
        if len(piece.values) != n_rows or n_rows == 0 or missing_cells(piece).any():
            raise ValueError("Give at least one row, and a known target in y for each row of X.")
        if not self._known[1]:
            return piece.values[:, 0].astype(np.float64)
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        labels, found = factorize(piece.values[:, 0])
        return np.array([places.get(label, -1) for label in labels.tolist()])[found]
