"""Methods that choose neighbours by the spread of the distances. All take either kind of target."""

from dataclasses import dataclass

import numpy as np

from nearhit._data.target import Target, prepare_target
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.scorer import Scorer
from nearhit._relief.scoring.rules.nearest import HitOrMiss, regression
from nearhit._relief.scoring.rules.neighbor_weights import NeighborWeights
from nearhit._relief.scoring.rules.rule import NumberDiff, Rule
from nearhit._relief.scoring.rules.spread import FarFromMean, Radius
from nearhit._utils import options
from nearhit._utils.types import Labels


@dataclass(eq=False, repr=False, kw_only=True)
class _AnyTask(Scorer):
    task: str = "auto"

    def _target(self, y: Labels, n_rows: int) -> Target:
        task = options.choice("task", self.task, ("auto", "classification", "regression"))
        return prepare_target(y, n_rows, task)


@dataclass(eq=False, repr=False, kw_only=True)
class _ByRadius(_AnyTask):
    star: bool = False

    def _radius(self, target: Target, **form: bool) -> Rule:
        star = options.flag("star", self.star)
        if target.classes is not None:
            return Radius(target.values, None, star=star, **form)
        one_group = np.zeros(len(target.values), np.intp)
        return Radius(one_group, NumberDiff.of(target), star=star, **form)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class SURF(_ByRadius):
    """Score features by all rows nearer than the mean distance of all pairs.

    Parameters
    ----------
    {selection}
    {star}
    {task}
    {scoring}

    Attributes
    ----------
    {fitted}
    {adjusted}
    {sampled}

    See Also
    --------
    MultiSURF : Gives each row a threshold of its own.

    References
    ----------
    {benchmark_paper}

    Examples
    --------
    {xor}
    >>> nearhit.SURF(2).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    def _rule(self, target: Target) -> Rule:
        return self._radius(target, per_row=False, dead_band=False, soft=False)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class MultiSURF(_ByRadius):
    """Score features by the rows half a deviation nearer than each row's own mean distance.

    This is the method that skrebate calls MultiSURF. It has no k to choose.

    Parameters
    ----------
    {selection}
    {star}
    {task}
    {scoring}

    Attributes
    ----------
    {fitted}
    {adjusted}
    {sampled}

    See Also
    --------
    ReliefF : Takes a fixed number of neighbours, and is faster.

    References
    ----------
    {benchmark_paper}

    Examples
    --------
    {xor}
    >>> nearhit.MultiSURF(2).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    def _rule(self, target: Target) -> Rule:
        return self._radius(target, per_row=True, dead_band=True, soft=False)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class SWRF(_ByRadius):
    """SURF with a soft edge: a row weighs tanh(2 × its distance from the threshold / σ).

    Parameters
    ----------
    {selection}
    {star}
    per_row : bool, default=False
        Take the mean distance and its deviation σ from each row, not from all pairs (MultiSWRF).
    dead_band : bool, default=False
        Leave out the rows within σ/2 of the mean (with `per_row`, MultiSWRFDB).
    {task}
    {scoring}

    Attributes
    ----------
    {fitted}
    {adjusted}
    {sampled}

    See Also
    --------
    SURF : The same with a hard edge.

    Examples
    --------
    {xor}
    >>> nearhit.SWRF(2).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    per_row: bool = False
    dead_band: bool = False

    def _rule(self, target: Target) -> Rule:
        per_row = options.flag("per_row", self.per_row)
        dead_band = options.flag("dead_band", self.dead_band)
        return self._radius(target, per_row=per_row, dead_band=dead_band, soft=True)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class MuRelief(_AnyTask):
    """Score features by the hits and misses whose distance is furthest from their mean distance.

    Parameters
    ----------
    {selection}
    n_neighbors : int, default=10
        How many hits, and how many misses. For a numeric target, how many rows in all.
    {task}
    {scoring}

    Attributes
    ----------
    {fitted}
    {adjusted}
    {sampled}

    See Also
    --------
    ReliefF : Takes the nearest rows only.

    Examples
    --------
    {xor}
    >>> nearhit.MuRelief(1).fit(X, X[:, 2] > 0).get_support(indices=True)
    array([2])
    """

    n_neighbors: int = 10

    def _rule(self, target: Target) -> Rule:
        k = options.count("n_neighbors", self.n_neighbors)
        if target.classes is not None:
            return FarFromMean(HitOrMiss(target.values, k, np.ones((len(target.classes), 2))))
        return FarFromMean(
            regression(len(target.values), NeighborWeights(k), NumberDiff.of(target))
        )
