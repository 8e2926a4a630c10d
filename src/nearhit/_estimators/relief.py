"""The three algorithms of Robnik-Šikonja and Kononenko (2003)."""

from typing import Any

import numpy as np

from nearhit._data.target import Target
from nearhit._estimators import options
from nearhit._estimators.class_options import class_prior
from nearhit._estimators.metric_options import target_diff
from nearhit._estimators.public import public
from nearhit._estimators.scorer import Scorer
from nearhit._rules.nearest import ByClass, HitOrMiss, Regression, prior_factors
from nearhit._rules.places import Places
from nearhit._rules.rule import Rule


@public
class Relief(Scorer):
    """Score features by each row's nearest hit and nearest miss (Kira and Rendell 1992).

    With more than two classes, the nearest miss comes from any other class.

    Parameters
    ----------
    {selection}
    {scoring}

    Attributes
    ----------
    {fitted}
    """

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        threshold: float | None = None,
        categorical_features: Any = "auto",
        ramp: Any = False,
        p: float = 1,
        feature_weights: Any = None,
        missing: str = "class",
        n_iterations: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _rule(self, target: Target) -> Rule:
        return HitOrMiss(target.values, 1, np.ones((len(target.counts), 2)))


class _KNearest(Scorer):
    n_neighbors: Any
    neighbor_weights: Any
    sigma: Any
    tied_ranks: Any

    def _places(self) -> Places:
        kinds = ("uniform", "rank", "distance", "squared_distance")
        return Places(
            options.count("n_neighbors", self.n_neighbors),
            options.choice("neighbor_weights", self.neighbor_weights, kinds),
            options.positive("sigma", self.sigma),
            options.choice("tied_ranks", self.tied_ranks, ("average", "min")),
        )


@public
class ReliefF(_KNearest):
    """Score features for classification by each row's k nearest rows of every class.

    A feature gains where it differs from near rows of other classes, and loses where it differs
    from near rows of the same class. Scores lie between -1 and 1.

    Parameters
    ----------
    {selection}
    n_neighbors : int, default=10
        Neighbours from each class.
    neighbor_weights : {"uniform", "rank", "distance", "squared_distance"}, default="uniform"
        A neighbour counts 1, exp(-(rank / sigma)²), 1 / distance or 1 / distance².
    sigma : float, default=20
        How fast rank weights fall.
    tied_ranks : {"average", "min"}, default="average"
        Tied rows share the weights of their places, or all start from that of the first.
    class_prior : array-like, mapping or None, default=None
        The classes' probabilities, which weigh the misses. None takes their shares of the rows.
    {scoring}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from nearhit import ReliefF
    >>> X, y = [[0, 0], [1, 4], [3, 1], [4, 3]], [0, 0, 1, 1]
    >>> ReliefF(n_neighbors=1).fit(X, y).feature_importances_
    array([ 0.5, -0.5])
    """

    class_prior: Any

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        threshold: float | None = None,
        n_neighbors: int | str = 10,
        neighbor_weights: str = "uniform",
        sigma: float = 20,
        tied_ranks: str = "average",
        class_prior: Any = None,
        categorical_features: Any = "auto",
        ramp: Any = False,
        p: float = 1,
        feature_weights: Any = None,
        missing: str = "class",
        n_iterations: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _rule(self, target: Target) -> Rule:
        factors = prior_factors(class_prior(self.class_prior, target))
        return ByClass(target.values, self._places(), factors)


@public
class RReliefF(_KNearest):
    """Score features for regression by each row's k nearest rows.

    A feature gains where it differs together with the target, and loses where it differs alone.

    Parameters
    ----------
    {selection}
    n_neighbors : int, default=70
        Neighbours of each row.
    neighbor_weights : {"uniform", "rank", "distance", "squared_distance"}, default="rank"
        A neighbour counts 1, exp(-(rank / sigma)²), 1 / distance or 1 / distance².
    sigma : float, default=20
        How fast rank weights fall.
    tied_ranks : {"average", "min"}, default="average"
        Tied rows share the weights of their places, or all start from that of the first.
    {scoring}

    Attributes
    ----------
    {fitted}
    """

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        threshold: float | None = None,
        n_neighbors: int | str = 70,
        neighbor_weights: str = "rank",
        sigma: float = 20,
        tied_ranks: str = "average",
        categorical_features: Any = "auto",
        ramp: Any = False,
        p: float = 1,
        feature_weights: Any = None,
        missing: str = "class",
        n_iterations: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _task(self) -> str:
        return "regression"

    def _rule(self, target: Target) -> Rule:
        return Regression(len(target.values), self._places(), target_diff(target, self.ramp))
