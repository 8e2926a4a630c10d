"""Sequential backward selection for 1-NN (Sotoca, Sánchez and Pla)."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nearhit._data.containers import missing_cells, read_target
from nearhit._data.encoding import factorize
from nearhit._estimators.docstrings import documented
from nearhit._estimators.scorer import ScoringSelector
from nearhit._estimators.selector import Selector
from nearhit._learners import removal
from nearhit._learners.base import Learner, deal_folds, outcomes_of
from nearhit._learners.removal import Path, goodness
from nearhit._scoring.prediction import Search
from nearhit._scoring.problem import Problem
from nearhit._utils import options
from nearhit._utils.messages import Option, warn
from nearhit._utils.types import Features, Labels, RandomState

CRITERIA = ("relief", "leave_one_out", "single_feature")


@documented
@dataclass(eq=False, repr=False)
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

    See Also
    --------
    WeightedKNNClassifier : Weighs all features in place of dropping some.

    Examples
    --------
    {xor}
    >>> nearhit.BackwardSelection().fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    estimator: ScoringSelector | None = None
    _: KW_ONLY
    recompute: bool = False
    weighted: bool = False
    criterion: str = "relief"
    p: float = 1
    cv: int | str = 5
    random_state: RandomState = 0

    def fit(self, X: Features, y: Labels) -> Self:
        """Find the order of removal, and choose the size. X is as for a scorer."""
        self._check_options()
        with self._posed(X, y) as problem:
            outcomes = outcomes_of(y, problem.target)
            search = Search.of(problem, outcomes, np.ones(problem.n_features), float(self.p))
            if problem.workers.device == "cuda":
                warn(
                    Option("device", "cuda"),
                    " serves the Relief scores, but the validation of each subset runs on the CPU. "
                    "Give the scorer ",
                    Option("n_jobs", -1),
                    " to speed that up.",
                )
            path = self._find_path(problem.quiet(), search)
            if self.cv == "leave_one_out" or len(outcomes) < 4:
                predictions = path.predictions(search, problem.workers.quiet())
            else:
                predictions = self._cross_predict(problem, search)
        self._remember(X, search.table, problem.target)
        self._search, self._path, self._is_excluded = search, path, problem.adjustments.is_id
        self.removal_order_ = path.best_first[::-1].copy()
        self.validation_scores_ = goodness(predictions, outcomes, search.n_classes)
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

    def predict(self, X: Features) -> np.ndarray:
        """What the nearest training row says, on the chosen subset. Tied rows vote."""
        search = self._for_new(X).select(*self._path.subset(self.n_features_))
        with self._workers() as workers:
            predictions = search.predictions(1, workers)
        return self.classes_[predictions] if search.n_classes else predictions

    def score(self, X: Features, y: Labels) -> float:
        """The accuracy (R² for numbers) of `predict`."""
        search = self._for_new(X).select(*self._path.subset(self.n_features_))
        truth = self._truth(y, len(search.query_rows))
        with self._workers() as workers:
            return float(goodness(search.predictions(1, workers), truth, search.n_classes))

    def score_sizes(self, X: Features, y: Labels) -> np.ndarray:
        """The accuracy (R² for numbers) on other rows with 1, 2, 3, ... features.

        The largest of these is no fair estimate, since those rows would have chosen it.
        """
        search = self._for_new(X)
        truth = self._truth(y, len(search.query_rows))
        with self._workers() as workers:
            predictions = self._path.predictions(search, workers.quiet())
        return goodness(predictions, truth, search.n_classes)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        kept = self._path.best_first[: self.n_features_]
        return np.isin(np.arange(self.n_features_in_), kept) & ~self._is_excluded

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

    def _find_path(self, problem: Problem, search: Search) -> Path:
        if self.criterion == "leave_one_out":
            return removal.by_leaving_out(search, problem.workers)
        if self.criterion == "single_feature":
            return removal.by_single_features(search, problem.workers)
        path = (removal.by_relief_again if self.recompute else removal.by_relief)(problem)
        return path if self.weighted else Path.unweighted(path.best_first)

    def _cross_predict(self, problem: Problem, search: Search) -> np.ndarray:
        n_folds, quiet = min(int(self.cv), problem.n_rows), problem.quiet()
        folds = deal_folds(problem.target, n_folds, options.generator(self.random_state))
        predictions = np.empty((problem.n_features, len(folds)))
        with problem.workers.stage("validating", n_folds) as advance:
            for fold in range(n_folds):
                train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
                inner = search.take(train)
                path = self._find_path(quiet.take(train), inner)
                held_out = inner.for_new(search.table.take(test))
                predictions[:, test] = path.predictions(held_out, quiet.workers)
                advance(1)
        return predictions

    def _for_new(self, X: Features) -> Search:
        new = self._new_rows(X)
        return self._search.for_new(new)

    def _truth(self, y: Labels, n_rows: int) -> np.ndarray:
        """The target as the search holds it. A class that training never saw is always missed."""
        piece = read_target(y)
        if len(piece.values) != n_rows or n_rows == 0 or missing_cells(piece).any():
            raise ValueError("Give at least one row, and a known target in y for each row of X.")
        if not self._search.n_classes:
            return piece.values[:, 0].astype(np.float64)
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        labels, found = factorize(piece.values[:, 0])
        return np.array([places.get(label, -1) for label in labels.tolist()])[found]
