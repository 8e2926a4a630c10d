"""Sequential backward selection for 1-NN (Sotoca, Sánchez and Pla)."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Self

import numpy as np
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    check_cv,
)
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearhit._data.containers import missing_cells, read_target
from nearhit._data.encoding import factorize
from nearhit._data.new_rows import without_rows
from nearhit._data.target import Target
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.relief import RReliefF
from nearhit._relief.estimators.scorer import ScoringSelector
from nearhit._relief.estimators.selector import Selector
from nearhit._relief.learners import removal, tuning
from nearhit._relief.learners.base import Learner, deal_folds, outcomes_of
from nearhit._relief.learners.ranks import Ranks
from nearhit._relief.learners.removal import Path, goodness
from nearhit._relief.scoring.prediction import Search, Vote
from nearhit._relief.scoring.problem import Problem
from nearhit._utils import options
from nearhit._utils.messages import Option, warn
from nearhit._utils.types import Features, Labels, RandomState

CRITERIA = ("relief", "leave_one_out", "single_feature")
Fold = tuple[np.ndarray, np.ndarray]


@documented
@dataclass(eq=False, repr=False)
class BackwardSelection(Learner, Selector):
    """Drop features one by one, and keep the subset on which the nearest neighbour does best.

    With `scale="range"` and `n_neighbors=1`, these are the procedures of Sotoca, Sánchez and Pla:

    ===============  =======================================
    Procedure        Options
    ===============  =======================================
    ReliefF          `weighted=True`
    ReliefF-W        `weighted=True, recompute=True`
    ReliefF(0,1)     no others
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
    n_neighbors : int or "auto", default="auto"
        How many rows predict, on the chosen subset; the nearer count more. "auto" is up to 128.
        Sizes are always compared by the one nearest row.
    scale : {"rank", "range"}, default="rank"
        Whether numbers are compared, and scored, by their ranks or by their values.
    p : float, default=1
        The neighbour's distance is (sum of weight * diff ** p) ** (1 / p).
    cv : int, scikit-learn splitter, list of (train, test) indices or "leave_one_out", default=5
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
    n_neighbors_ : int
        The number of neighbours that predict.
    bandwidth_ : float
        A neighbour counts by exp(-distance / bandwidth).
    classes_ : ndarray of shape (n_classes,)
        The sorted classes, if the target has any.

    See Also
    --------
    WeightedKNNClassifier : Weighs all features in place of dropping some.

    Notes
    -----
    The paper's words describe leave(0,1) as `criterion="single_feature"`, but its table fits
    "leave_one_out". Its squared distance is `p=2`. Of features that tie, the later column leaves
    first. `recompute=True` and "leave_one_out" are slow on wide tables. Where a class is rare, the
    nearest row's accuracy is a poor guide to the size.

    `fit(X, y, groups)` keeps each group in one fold. scikit-learn takes this for a classifier until
    it is fitted to numbers, and so stratifies its folds.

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
    n_neighbors: int | str = "auto"
    scale: str = "rank"
    p: float = 1
    cv: int | str | BaseCrossValidator | Iterable[Fold] = 5
    random_state: RandomState = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._is_for_classes():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _is_for_classes(self) -> bool:
        """Until a fit has seen the target, only a scorer for numbers says that it is not."""
        if self.__sklearn_is_fitted__():
            return hasattr(self, "classes_")
        scorer: object = self.estimator
        while hasattr(scorer, "estimator"):
            scorer = scorer.estimator
        return not isinstance(scorer, RReliefF) and getattr(scorer, "task", "") != "regression"

    def fit(self, X: Features, y: Labels, groups: Labels | None = None) -> Self:
        """Find the order of removal, and choose the size.

        X is as for a scorer. `groups` go to the splitter; a number of folds keeps each together.
        """
        self._check_options()
        k = tuning.check_count(self.n_neighbors)
        with self._posed(X, y) as given:
            ranks = Ranks.of(given, self.scale)
            problem, workers = ranks.of_problem(given), given.workers.quiet()
            outcomes = outcomes_of(y, problem.target)
            folds = self._folds(problem.target, outcomes, groups)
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
            if folds is None:
                predictions, truth = path.predictions(search, workers), outcomes
            else:
                predictions = self._cross_predict(problem, search, folds)
                truth = np.concatenate([outcomes[test] for _, test in folds])
            scores = goodness(predictions, truth, search.n_classes)
            size = int(scores.argmax()) + 1
            vote = tuning.best_vote(search.select(*path.subset(size)), k, False, workers)
        self._remember(X, without_rows(given.metric.table), problem.target)
        self._search, self._path, self._is_excluded = search, path, problem.adjustments.is_id
        self._ranks, (self.n_neighbors_, self.bandwidth_) = ranks, vote
        self.removal_order_ = path.best_first[::-1].copy()
        self.validation_scores_, self.n_features_ = scores, size
        self.__dict__.pop("results_", None)
        return self

    def _result_columns(self) -> dict[str, np.ndarray]:
        """`accuracy` is that of the features up to each rank."""
        ranks = self._path.best_first.argsort()
        accuracy = self.validation_scores_[ranks]
        return {"rank": ranks + 1, "accuracy": accuracy, "selected": self.get_support()}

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
        """What the nearest training rows say, on the chosen subset."""
        means = self._means(X)
        return self.classes_[means.argmax(axis=1)] if self._search.n_classes else means[:, 0]

    @available_if(_is_for_classes)
    def predict_proba(self, X: Features) -> np.ndarray:
        """Each class's share of the vote, in the order of `classes_`."""
        return self._means(X)

    def score(self, X: Features, y: Labels) -> float:
        """The accuracy (R² for numbers) of `predict`."""
        means, n_classes = self._means(X), self._search.n_classes
        predictions = means.argmax(axis=1) if n_classes else means[:, 0]
        return float(goodness(predictions, self._truth(y, len(means)), n_classes))

    def score_sizes(self, X: Features, y: Labels) -> np.ndarray:
        """The nearest row's accuracy (R² for numbers) on other rows, with 1, 2, 3, ... features.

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

    def _folds(
        self, target: Target, outcomes: np.ndarray, groups: Labels | None
    ) -> list[Fold] | None:
        """None leaves one row out."""
        cv, n_rows = self.cv, len(outcomes)
        if isinstance(cv, str) and cv == "leave_one_out":
            if groups is not None:
                raise options.refuse("cv", cv, "a number of folds or a splitter, to use groups")
            return None
        if isinstance(cv, Integral) and int(cv) >= 2:
            if groups is None:
                rng, n_folds = options.generator(self.random_state), min(int(cv), n_rows)
                dealt = PredefinedSplit(deal_folds(target, n_folds, rng))
                return list(dealt.split()) if n_rows >= 4 else None
            cv = (GroupKFold if target.classes is None else StratifiedGroupKFold)(int(cv))
        elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
            remedy = "a number of folds of at least 2, a scikit-learn splitter, or 'leave_one_out'"
            raise options.refuse("cv", cv, remedy)
        rows = np.arange(n_rows)
        splits = check_cv(cv).split(rows[:, None], outcomes, groups)
        folds = [(rows[train], rows[test]) for train, test in splits]
        if not folds or not all(len(train) and len(test) for train, test in folds):
            raise options.refuse("cv", cv, "folds that each have training rows and test rows")
        return folds

    def _find_path(self, problem: Problem, search: Search) -> Path:
        if self.criterion == "leave_one_out":
            return removal.by_leaving_out(search, problem.workers)
        if self.criterion == "single_feature":
            return removal.by_single_features(search, problem.workers)
        path = (removal.by_relief_again if self.recompute else removal.by_relief)(problem)
        return path if self.weighted else Path.unweighted(path.best_first)

    def _cross_predict(self, problem: Problem, search: Search, folds: list[Fold]) -> np.ndarray:
        """Sizes × the test rows of one fold after another."""
        quiet, predictions = problem.quiet(), []
        with problem.workers.stage("validating", len(folds)) as advance:
            for train, test in folds:
                inner = search.take(train)
                path = self._find_path(quiet.take(train), inner)
                held_out = inner.for_new(search.table.take(test))
                predictions.append(path.predictions(held_out, quiet.workers))
                advance(1)
        return np.hstack(predictions)

    def _for_new(self, X: Features) -> Search:
        new = self._new_rows(X)
        return self._search.for_new(self._ranks.of_rows(new))

    def _means(self, X: Features) -> np.ndarray:
        search = self._for_new(X).select(*self._path.subset(self.n_features_))
        with self._workers() as workers:
            return search.means(Vote(self.n_neighbors_, self.bandwidth_), workers)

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
