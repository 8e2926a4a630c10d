"""The methods of Robnik-Šikonja and Kononenko (2003), which take the k nearest rows."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nearhit._data.target import Target, prepare_target
from nearhit._relief.estimators.class_options import class_prior, cost_matrix
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.scorer import Fitted, Scorer
from nearhit._relief.scoring.adjustments import Adjustments
from nearhit._relief.scoring.problem import Problem
from nearhit._relief.scoring.rules import costs
from nearhit._relief.scoring.rules.best_k import BestK
from nearhit._relief.scoring.rules.nearest import ByGroup, HitOrMiss, prior_factors, regression
from nearhit._relief.scoring.rules.neighbor_weights import NeighborWeights
from nearhit._relief.scoring.rules.rule import NumberDiff, Rule
from nearhit._utils import options
from nearhit._utils.types import Labels

_USUAL_K, _PAPERS_K = 10, 70
_ROWS_PER_NEIGHBOR = 150


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class Relief(Scorer):
    """Score features by each row's nearest hit and nearest miss (Kira and Rendell 1992).

    With more than two classes, the nearest miss comes from any other class.

    Parameters
    ----------
    {selection}
    {cost_matrix}
        Each miss is then weighed by the expected cost of its query row's class (Kukar's Relief).
    {scoring}

    Attributes
    ----------
    {fitted}
    {adjusted}
    {sampled}

    See Also
    --------
    ReliefF : Takes several neighbours, and so is steadier.

    References
    ----------
    {paper}

    Examples
    --------
    {xor}
    >>> nearhit.Relief(2).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    cost_matrix: ArrayLike | None = None

    def _rule(self, target: Target) -> Rule:
        factors = np.ones((len(target.counts), 2))
        if (matrix := cost_matrix(self.cost_matrix, target)) is not None:
            factors = costs.kukar_factors(matrix, target.counts)
        return HitOrMiss(target.values, 1, factors)


@dataclass(eq=False, repr=False, kw_only=True)
class _KNearest(Scorer):
    n_neighbors: int | str = "auto"
    neighbor_weights: str = "uniform"
    sigma: float = 20
    tied_ranks: str = "average"

    @property
    def _is_best(self) -> bool:
        return isinstance(self.n_neighbors, str) and self.n_neighbors == "best"

    def _k(self, target: Target) -> int:
        if self._is_best:
            return _USUAL_K  # for whatever needs pairs of rows
        if isinstance(self.n_neighbors, str):
            raise options.refuse("n_neighbors", self.n_neighbors, "a whole number, or 'best'")
        return options.count("n_neighbors", self.n_neighbors)

    def _neighbor_weights(self, target: Target) -> NeighborWeights:
        kinds = ("uniform", "rank", "distance", "squared_distance")
        return NeighborWeights(
            self._k(target),
            options.choice("neighbor_weights", self.neighbor_weights, kinds),
            options.positive("sigma", self.sigma),
            options.choice("tied_ranks", self.tied_ranks, ("average", "min")),
        )


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ReliefF(_KNearest):
    """Score features for classification by each row's k nearest rows of every class.

    A feature gains where it differs from near rows of other classes, and loses where it differs
    from near rows of the same class. Scores lie between -1 and 1.

    Parameters
    ----------
    {selection}
    n_neighbors : int, "auto" or "best", default="auto"
        Neighbours from each class. "auto" is 10, and up to 70 in a long table for which
        `ramp="auto"` chose the ramp. "best" gives each feature its highest score over all counts,
        with uniform weights.
    neighbor_weights : {"uniform", "rank", "distance", "squared_distance"}, default="uniform"
        A neighbour counts 1, exp(-(rank / sigma)²), 1 / distance or 1 / distance².
    sigma : float, default=20
        How fast rank weights fall.
    tied_ranks : {"average", "min"}, default="average"
        Tied rows share the weights of their ranks, or all start from that of the first.
    class_prior : array-like, mapping or None, default=None
        The classes' probabilities, which weigh the misses. None takes their shares of the rows.
    {cost_matrix}
    cost_rule : str, default="expected"
        How costs enter. "expected" and "average" weigh misses by them, in units of cost;
        "expected_prior" and "average_prior" change the priors; "sample" draws more query rows
        from costly classes; "diff" takes a cost as the pair's diff in the target.
    merit : bool, default=False
        Count each diff as its share of the pair's distance.
    {scoring}

    Attributes
    ----------
    {fitted}
    {adjusted}
    {sampled}
    n_neighbors_ : int or "best"
        The number of neighbours that was used.

    See Also
    --------
    RReliefF : The same for a numeric target.
    SelectSignificant : Which of the scores are higher than chance.

    References
    ----------
    {paper}

    Examples
    --------
    >>> from nearhit import ReliefF
    >>> X, y = [[0, 0], [1, 4], [3, 1], [4, 3]], [0, 0, 1, 1]
    >>> ReliefF(n_neighbors=1).fit(X, y).feature_importances_
    array([ 0.5, -0.5])
    """

    class_prior: ArrayLike | Mapping[Any, float] | None = None
    cost_matrix: ArrayLike | None = None
    cost_rule: str = "expected"
    merit: bool = False

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.n_neighbors, str) and self.n_neighbors == "auto"

    def _for_table(self, adjustments: Adjustments) -> Self:
        if not self._is_auto or (adjustments.is_ramp_auto and adjustments.ramp):
            return self
        fixed = copy(self)
        fixed.n_neighbors = _USUAL_K
        return fixed

    def _k(self, target: Target) -> int:
        """In a long mixed table, ten neighbours would all agree on its correlated columns."""
        if not self._is_auto:
            return super()._k(target)
        most = min(len(target.values) // _ROWS_PER_NEIGHBOR, target.counts.min() // _USUAL_K)
        return int(np.clip(most, _USUAL_K, _PAPERS_K))

    def _fit(self, problem: Problem) -> Fitted:
        scores, fitted = super()._fit(problem)
        k = self._for_table(problem.adjustments)._k(problem.target)
        return scores, fitted | {"n_neighbors_": "best" if self._is_best else k}

    def _rule(self, target: Target) -> Rule:
        prior, labels = class_prior(self.class_prior, target), target.values
        factors, class_diff = prior_factors(prior), None
        cost_rule = options.choice("cost_rule", self.cost_rule, costs.COST_RULES)
        if (matrix := cost_matrix(self.cost_matrix, target)) is not None:
            if not (prior @ matrix @ prior):
                raise ValueError(
                    "cost_matrix has costs only where class_prior is 0. Change either."
                )
            factors = costs.cost_factors(cost_rule, matrix, prior)
            class_diff = costs.class_diff(matrix, labels) if cost_rule == "diff" else None
        merit = options.flag("merit", self.merit)
        if merit + self._is_best + (class_diff is not None) > 1:
            raise ValueError(
                "n_neighbors='best', merit=True and cost_rule='diff' don't combine. Give just one."
            )
        rule = ByGroup(labels, self._neighbor_weights(target), factors, class_diff, merit)
        return BestK(rule) if self._is_best else rule

    def _query_rows(self, target: Target) -> np.ndarray | None:
        rows = super()._query_rows(target)
        if self.cost_rule != "sample" or (matrix := cost_matrix(self.cost_matrix, target)) is None:
            return rows
        prior = class_prior(self.class_prior, target)
        count, rng = self._n_queries(len(target.values)), options.generator(self.random_state)
        return costs.sample_by_cost(target.values, costs.costly_prior(matrix, prior), count, rng)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class RReliefF(_KNearest):
    """Score features for regression by each row's k nearest rows.

    A feature gains where it differs together with the target, and loses where it differs alone.

    Parameters
    ----------
    {selection}
    n_neighbors : int or "best", default=70
        Neighbours of each row. "best" gives each feature its highest score over all counts, with
        uniform weights.
    neighbor_weights : {"uniform", "rank", "distance", "squared_distance"}, default="rank"
        A neighbour counts 1, exp(-(rank / sigma)²), 1 / distance or 1 / distance².
    sigma : float, default=20
        How fast rank weights fall.
    tied_ranks : {"average", "min"}, default="average"
        Tied rows share the weights of their ranks, or all start from that of the first.
    {scoring}

    Attributes
    ----------
    {fitted}
    {adjusted}
    {sampled}

    See Also
    --------
    ReliefF : The same for classes.

    References
    ----------
    {paper}

    Examples
    --------
    {xor}
    >>> nearhit.RReliefF(2).fit(X, X[:, 1] * X[:, 4]).get_support(indices=True)
    array([1, 4])
    """

    n_neighbors: int | str = 70
    neighbor_weights: str = "rank"

    def _target(self, y: Labels, n_rows: int) -> Target:
        return prepare_target(y, n_rows, "regression")

    def _rule(self, target: Target) -> Rule:
        rule = regression(len(target.values), self._neighbor_weights(target), NumberDiff.of(target))
        return BestK(rule) if self._is_best else rule


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ContextualMerit(Scorer):
    """Score features by their mean diff to each row's nearest rows of other classes (Hong 1997).

    Hits play no part, so scores lie between 0 and 1, and irrelevant features score above 0.

    Parameters
    ----------
    {selection}
    n_neighbors : int, default=10
        Misses of each row, from any other class.
    {scoring}

    Attributes
    ----------
    {fitted}
    {adjusted}
    {sampled}

    See Also
    --------
    ReliefF : Also subtracts the diffs to the nearest hits.

    References
    ----------
    {paper}

    Examples
    --------
    {xor}
    >>> nearhit.ContextualMerit(2).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    n_neighbors: int = 10

    def _rule(self, target: Target) -> Rule:
        misses_only = np.tile([0.0, 1.0], (len(target.counts), 1))
        return HitOrMiss(target.values, options.count("n_neighbors", self.n_neighbors), misses_only)
