"""A classifier of readable rules, whose literals ReliefF scores."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nearhit._data.new_rows import without_rows
from nearhit._data.table import Table
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.scorer import ScoringSelector
from nearhit._relief.learners.base import (
    Learner,
    at_least_zero,
    is_combined,
    refuse_options_by_class,
    require_pairs,
)
from nearhit._relief.learners.conditions import plain_text, rows_text, share_text
from nearhit._relief.learners.covering import Coverer
from nearhit._relief.learners.literals import Literal
from nearhit._relief.learners.row_weights import ClassWeight, row_weights
from nearhit._relief.scoring.contrast import DECIMALS
from nearhit._utils import options
from nearhit._utils.types import Features, Labels

_ALL = slice(None)


class _Clause(NamedTuple):
    """On a missing value, a literal holds with its chance in the whole training column."""

    literals: list[Literal]
    chances: list[float]


@documented
@dataclass(eq=False, repr=False)
class ReliefRuleClassifier(ClassifierMixin, Learner):
    """An ordered list of rules. The first that covers a row decides its class.

    Each rule grows by the literal that ReliefF, with the diff of `literal_scores`, finds best
    among the rows that it still covers. So it can start on a literal that says nothing alone.

    Parameters
    ----------
    estimator : nearhit scorer or None, default=None
        Finds the near rows, and sets the kinds of columns and the threads. None is `ReliefF()`.
    criterion : {"combined", "relief"}, default="combined"
        "combined" also grows each rule by information gain, and keeps the better of the two.
    max_literals : int or None, default=None
        The most literals in a rule.
    min_coverage : int, default=3
        The fewest rows of its class that a rule must cover.
    min_precision : float, default=0
        The share of a rule's rows that its class must exceed. With 0, a rule may only raise the
        probability of a rare class. 0.5 gives fewer rules, each of which predicts its class.
    prune : bool, default=True
        Drop the literals, and so the rules, that say less than they cost to name.
    smoothing : float, default=2
        Each rule predicts as if it had so many more rows like all those that reach it.
    class_weight : mapping, "balanced" or None, default=None
        A weight for the rows of each class. "balanced" gives all classes the same total.

    Attributes
    ----------
    rules_ : list of dict
        In order: `conditions`, a list of texts that must all hold; the `prediction`; the training
        `rows` that the rule decides; and its `precision` on them. The last has no conditions.
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.

    See Also
    --------
    literal_scores : Scores literals of your own.

    Notes
    -----
    Classes are covered from the rarest on, and the commonest is the default. A literal is a side of
    a cut, or a set of categories. Pruning drops each that, given the others, saves less information
    than 0.75 log(the number of possible literals). A pair of rows with a missing value does not
    count for that feature's literals.

    References
    ----------
    {paper}

    Examples
    --------
    >>> from nearhit import ReliefRuleClassifier
    >>> X, y = [[0, "a"], [0, "b"], [1, "a"], [1, "b"]] * 20, ["no", "yes", "yes", "no"] * 20
    >>> print(ReliefRuleClassifier().fit(X, y).export_text())
    if x0 > 0.5 and x1 = b: no (100% of 20 rows)
    else if x0 <= 0.5 and x1 = a: no (100% of 20 rows)
    else: yes (100% of 40 rows)
    """

    _task = "classification"

    estimator: ScoringSelector | None = None
    _: KW_ONLY
    criterion: str = "combined"
    max_literals: int | None = None
    min_coverage: int = 3
    min_precision: float = 0.0
    prune: bool = True
    smoothing: float = 2
    class_weight: ClassWeight = None

    def fit(self, X: Features, y: Labels, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the rules. X may hold text, dates and missing values.

        Only the ratios of `sample_weight` count, and a row of weight 0 is left out.
        """
        combine, smoothing = is_combined(self.criterion), at_least_zero("smoothing", self.smoothing)
        if (precision := at_least_zero("min_precision", self.min_precision)) >= 1:
            raise options.refuse("min_precision", self.min_precision, "a share below 1")
        most = self.max_literals
        most_literals = math.inf if most is None else options.count("max_literals", most)
        least = options.count("min_coverage", self.min_coverage)
        prune = options.flag("prune", self.prune)
        with self._posed(X, y) as problem:
            refuse_options_by_class(self.estimator)
            require_pairs(self.estimator, problem)
            table, target = problem.table, problem.target
            weights = row_weights(target, sample_weight, self.class_weight)
            limits = (precision, most_literals, least, prune)
            rules = [*Coverer(problem.quiet(), weights, combine, *limits).rules(), []]
        self._remember(X, without_rows(table), target)
        self._clauses = [
            _Clause(rule, [float(np.nanmean(literal.holds(table, _ALL))) for literal in rule])
            for rule in rules
        ]
        n_classes = len(self.classes_)
        decided = (weights * part for part in self._decided(table))
        counts = np.array([np.bincount(target.values, each, n_classes) for each in decided])
        everywhere = _shares(counts.sum(axis=0), np.zeros(n_classes))
        reaching = _shares(np.cumsum(counts[::-1], axis=0)[::-1], everywhere)
        self._shares = _shares(counts + smoothing * reaching, everywhere)
        winners = self._shares.round(DECIMALS).argmax(axis=1)
        self.rules_ = [
            {
                "conditions": [literal.text(table) for literal in rule],
                "prediction": self.classes_.tolist()[winner],
                "rows": float(own.sum()),
                "precision": float(_shares(own, everywhere)[winner]),
            }
            for rule, winner, own in zip(rules, winners, counts, strict=True)
        ]
        return self

    def predict_proba(self, X: Features) -> np.ndarray:
        """The smoothed shares of the classes under each row's rule, in the order of `classes_`."""
        table = self._new_rows(X, clip=False)
        total = np.zeros((table.n_rows, len(self.classes_)))
        for weights, shares in zip(self._decided(table), self._shares, strict=True):
            total += weights[:, None] * shares
        return total.round(DECIMALS)

    def predict(self, X: Features) -> np.ndarray:
        """The class with the largest share; of several, the first in `classes_`."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def export_text(self) -> str:
        """The rules as text, one on each line."""
        check_is_fitted(self)
        lines: list[str] = []
        for rule in self.rules_:
            start = ["else"] if lines else []
            if rule["conditions"]:
                start += ["if", " and ".join(rule["conditions"])]
            support = f"{share_text(rule['precision'])} of {rows_text(rule['rows'])}"
            verdict = f"{plain_text(rule['prediction'])} ({support})"
            lines.append(f"{' '.join(start) or 'always'}: {verdict}")
        return "\n".join(lines)

    def _decided(self, table: Table) -> Iterator[np.ndarray]:
        """How much of each row each rule decides."""
        left = np.ones(table.n_rows)
        for clause in self._clauses:
            covered = left.copy()
            for literal, chance in zip(*clause, strict=True):
                covered *= np.nan_to_num(literal.holds(table, _ALL), nan=chance)
            left = left - covered
            yield covered


def _shares(counts: np.ndarray, if_none: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=-1, keepdims=True)
    return np.where(totals > 0, counts / np.where(totals > 0, totals, 1), if_none)
