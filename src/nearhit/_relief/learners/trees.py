"""Trees whose splits Relief chooses (Robnik-Šikonja and Kononenko 2003, §5.2)."""

import math
from dataclasses import KW_ONLY, dataclass
from inspect import cleandoc
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearhit._data.new_rows import without_rows
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.scorer import ScoringSelector
from nearhit._relief.learners import pruning
from nearhit._relief.learners.base import (
    Learner,
    at_least_zero,
    is_combined,
    outcomes_of,
    require_pairs,
)
from nearhit._relief.learners.conditions import number_texts, plain_text, rows_text, share_text
from nearhit._relief.learners.growth import Grower, Limits, Node, descend, smoothed
from nearhit._relief.learners.row_weights import ClassWeight, row_weights
from nearhit._relief.scoring.contrast import DECIMALS
from nearhit._utils import options
from nearhit._utils.types import Features, Labels, RandomState

Tree = TypeVar("Tree", bound=type)

_SHARED = """\
criterion : {{"combined", "relief"}}, default="combined"
        "combined" lets Relief and information gain propose splits, and takes that which does best
        a few levels ahead. "relief" takes Relief's best, as the paper does.
    max_depth : int or None, default=None
        The most splits on the way to a leaf.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split: a count, or a share of all.
    min_samples_leaf : int or float, default=5
        The fewest rows on each side of a split, not counting those with a missing value.
    max_features : int, float, "sqrt", "log2" or None, default=None
        How many features, drawn at random, a node may split on. None is all.
    max_leaf_nodes : int or None, default=None
        Keep the purest subtree that has at most so many leaves.
    ccp_alpha : float, default=0
        The cost of a leaf in cost-complexity pruning, on scikit-learn's scale.
    prune : bool or "error", default=True
        Undo the splits that chance explains. "error" undoes those that are not expected to lower
        the error, as C4.5 does, and so also those that only sharpen probabilities.
    smoothing : float, default={smoothing}
        Each node predicts as if it had so many more rows that follow its parent's prediction.
    construct : bool, default=False
        Also split on conjunctions, disjunctions, sums and products of a node's best features.
    random_state : int, generator or None, default=0
        Seeds the draw of `max_features`.{more}

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The scores of each feature's splits times their rows, scaled to sum to 1. Under "combined",
        a split scores at least the share of its node's impurity that it removes."""

_CLASS_WEIGHT = """
    class_weight : mapping, "balanced" or None, default=None
        A weight for the rows of each class. "balanced" gives all classes the same total."""


def _documented(tree: Tree) -> Tree:
    default = tree()
    more = _CLASS_WEIGHT * hasattr(default, "class_weight")
    shared = _SHARED.format(smoothing=default.smoothing, more=more)
    tree.__doc__ = cleandoc(tree.__doc__ or "").replace("{shared}", cleandoc(shared))
    return documented(tree)


@dataclass(eq=False, repr=False)
class _ReliefTree(Learner):
    estimator: ScoringSelector | None = None
    _: KW_ONLY
    criterion: str = "combined"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 5
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    ccp_alpha: float = 0.0
    prune: bool | str = True
    smoothing: float = 2
    construct: bool = False
    random_state: RandomState = 0

    def fit(self, X: Features, y: Labels, sample_weight: ArrayLike | None = None) -> Self:
        """Grow and prune the tree. X may hold text, dates and missing values.

        Only the ratios of `sample_weight` count, and a row of weight 0 is left out.
        """
        construct, combine = options.flag("construct", self.construct), is_combined(self.criterion)
        if not isinstance(self.prune, bool | np.bool_) and self.prune != "error":
            raise options.refuse("prune", self.prune, "True, False or 'error'")
        alpha, smoothing = (at_least_zero(n, getattr(self, n)) for n in ("ccp_alpha", "smoothing"))
        if self.max_leaf_nodes is not None:
            options.count("max_leaf_nodes", self.max_leaf_nodes, least=2)
        with self._posed(X, y) as problem:
            require_pairs(self.estimator, problem)
            table, outcomes = problem.table, outcomes_of(y, problem.target)
            weights = row_weights(
                problem.target, sample_weight, getattr(self, "class_weight", None)
            )
            limits = self._limits(int(np.count_nonzero(weights)), table.n_features)
            rng = options.generator(self.random_state)
            grower = Grower(problem.quiet(), outcomes, weights, limits, combine, construct, rng)
            nodes = grower.grow()
        if self.prune == "error":
            nodes = pruning.by_expected_error(nodes, bool(grower.n_classes))
        elif self.prune:
            n_tried = min(limits.n_features, int(problem.metric.table.varies.sum()))
            nodes = pruning.by_likelihood(nodes, bool(grower.n_classes), n_tried)
        nodes = pruning.by_complexity(nodes, alpha)
        if self.max_leaf_nodes is not None:
            nodes = pruning.to_leaf_count(nodes, self.max_leaf_nodes)
        self._remember(X, without_rows(table), problem.target)
        self._nodes, self.feature_importances_ = nodes, _importances(nodes, table.n_features)
        self._predictions = smoothed(nodes, smoothing)
        return self

    def apply(self, X: Features) -> np.ndarray:
        """The leaf that each row reaches; with missing values, that which most of it reaches."""
        table = self._new_rows(X, clip=False)
        leaves, most = np.zeros(table.n_rows, np.intp), np.zeros(table.n_rows)
        for leaf, rows, weights in descend(self._nodes, table):
            more = weights > most[rows]
            leaves[rows[more]], most[rows[more]] = leaf, weights[more]
        return leaves

    def get_depth(self) -> int:
        """The most splits on the way to a leaf."""
        check_is_fitted(self)
        return max(node.depth for node in self._nodes)

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        check_is_fitted(self)
        return pruning.count_leaves(self._nodes)

    def export_text(self) -> str:
        """The tree as indented text, with a line for each branch."""
        check_is_fitted(self)
        nodes, verdicts, lines = self._nodes, self._verdicts(), []
        if len(nodes) == 1:
            return f"always: {verdicts[0]}"
        branches = self._branches()
        for place, node in enumerate(nodes[1:], start=1):
            line = "|   " * (node.depth - 1) + branches[place]
            lines.append(line if node.children else f"{line}: {verdicts[place]}")
        return "\n".join(lines)

    def _branches(self) -> dict[int, str]:
        """The condition that leads to each node but the root."""
        texts = {}
        for node in self._nodes:
            if node.condition is not None:
                first, second = node.children
                texts[first] = node.condition.text(self._table)
                texts[second] = node.condition.negated().text(self._table)
        return texts

    def _verdicts(self) -> list[str]:
        """What each node predicts, and on which training rows."""
        nodes, predictions = self._nodes, self._predictions
        if self._task == "regression":
            leaves = [place for place, node in enumerate(nodes) if not node.children]
            texts = np.array(number_texts(predictions[:, 0].tolist()), object)
            texts[leaves] = number_texts(predictions[leaves, 0].tolist())
            return [f"{t} ({rows_text(node.size)})" for t, node in zip(texts, nodes, strict=True)]
        return [
            f"{plain_text(self.classes_[best])} "
            f"({share_text(node.value[best])} of {rows_text(node.size)})"
            for node, best in zip(nodes, predictions.round(DECIMALS).argmax(axis=1), strict=True)
        ]

    def _values(self, X: Features) -> np.ndarray:
        table = self._new_rows(X, clip=False)
        values = np.zeros((table.n_rows, len(self._nodes[0].value)))
        for leaf, rows, weights in descend(self._nodes, table):
            values[rows] += weights[:, None] * self._predictions[leaf]
        return values

    def _limits(self, n_rows: int, n_features: int) -> Limits:
        wanted = self.max_features
        if isinstance(wanted, str):
            roots = {"sqrt": math.sqrt, "log2": math.log2}
            wanted = max(1, int(roots[options.choice("max_features", wanted, roots)](n_features)))
        return Limits(
            math.inf if self.max_depth is None else options.count("max_depth", self.max_depth),
            _count_or_share("min_samples_split", self.min_samples_split, n_rows, 2),
            _count_or_share("min_samples_leaf", self.min_samples_leaf, n_rows, 1),
            _count_or_share("max_features", 1.0 if wanted is None else wanted, n_features, 1),
        )


def _count_or_share(name: str, value: Any, total: int, least: int) -> int:
    if options.is_whole(value) and value >= least:
        return int(value)
    if options.is_number(value) and not options.is_whole(value) and 0 < value <= 1:
        return max(least, math.ceil(value * total))
    raise options.refuse(name, value, f"a whole number of at least {least}, or a share up to 1.0")


def _importances(nodes: list[Node], n_features: int) -> np.ndarray:
    totals = np.zeros(n_features)
    for node in nodes:
        if node.condition is not None:
            features = list(node.condition.features)
            totals[features] += node.size * max(node.score, 0) / len(features)
    return totals / totals.sum() if totals.any() else totals


@_documented
@dataclass(eq=False, repr=False, kw_only=True)
class ReliefTreeClassifier(ClassifierMixin, _ReliefTree):
    """A decision tree that sees interactions: Relief proposes splits that greed would miss.

    Parameters
    ----------
    estimator : nearhit scorer or None, default=None
        Scores each node's rows, and sets the kinds of columns and the threads. None is `ReliefF()`.
    {shared}
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.

    See Also
    --------
    ReliefTreeRegressor : The same for a numeric target.
    ReliefRuleClassifier : A list of rules in place of a tree.

    Notes
    -----
    Information gain proposes the best split of its three best features, and Relief that of its four
    best, scoring each split as a column of 0s and 1s. The split that gains most at once wins,
    unless another starts clearly better trees of up to four levels. Categories are ordered by their
    target and cut like a number; Relief tries every set of up to 8. Missing values go both ways, in
    training too.

    Pruning works from the leaves up, since the first split of an interaction gains nothing alone.
    `construct=True` joins up to three of a node's four best features, in their own units, and each
    further one must raise the score by a tenth.

    Only the ratios of `sample_weight` count. A row of weight 0 is left out, but a weight of 2 is
    not a repeated row. Trees, rules and the discretiser use the scorer within a wrapper, and refuse
    `n_neighbors="best"`. They sample the pairs of a row that has over 256 (64 in the discretiser),
    and only then can the order of the rows matter.

    References
    ----------
    {paper}

    Examples
    --------
    >>> from nearhit import ReliefTreeClassifier
    >>> X, y = [[0, "a"], [0, "b"], [1, "a"], [1, "b"]] * 20, ["no", "yes", "yes", "no"] * 20
    >>> print(ReliefTreeClassifier().fit(X, y).export_text())
    x0 <= 0.5
    |   x1 = a: no (100% of 20 rows)
    |   x1 = b: yes (100% of 20 rows)
    x0 > 0.5
    |   x1 = a: yes (100% of 20 rows)
    |   x1 = b: no (100% of 20 rows)
    """

    _task = "classification"
    class_weight: ClassWeight = None

    def predict_proba(self, X: Features) -> np.ndarray:
        """The classes' shares in each row's leaf, smoothed, in the order of `classes_`."""
        return self._values(X).round(DECIMALS)

    def predict(self, X: Features) -> np.ndarray:
        """The class with the largest share; of several, the first in `classes_`."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


@_documented
@dataclass(eq=False, repr=False, kw_only=True)
class ReliefTreeRegressor(RegressorMixin, _ReliefTree):
    """A regression tree that sees interactions: Relief proposes splits that greed would miss.

    Parameters
    ----------
    estimator : nearhit scorer or None, default=None
        Scores each node's rows, and sets the kinds of columns and the threads.
        None is `RReliefF()`.
    {shared}

    See Also
    --------
    ReliefTreeClassifier : The same for classes.

    References
    ----------
    {paper}

    Examples
    --------
    >>> from nearhit import ReliefTreeRegressor
    >>> X, y = [[0, "a"], [0, "b"], [1, "a"], [1, "b"]] * 20, [1.5, 4.5, 4.5, 1.5] * 20
    >>> ReliefTreeRegressor().fit(X, y).predict([[1, "a"], [1, "b"]])
    array([4.5, 1.5])
    """

    _task = "regression"
    smoothing: float = 0

    def predict(self, X: Features) -> np.ndarray:
        """The mean target in each row's leaf."""
        return self._values(X)[:, 0]
