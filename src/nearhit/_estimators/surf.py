"""Methods that choose neighbours by the spread of the distances. All take either kind of target."""

from typing import Any

import numpy as np

from nearhit._data.target import Target
from nearhit._estimators.docstrings import public
from nearhit._estimators.metric_options import target_diff
from nearhit._estimators.scorer import Scorer
from nearhit._scoring.rules.nearest import HitOrMiss, regression
from nearhit._scoring.rules.neighbor_weights import NeighborWeights
from nearhit._scoring.rules.rule import Rule
from nearhit._scoring.rules.spread import FarFromMean, Radius
from nearhit._utils import options


class _AnyTask(Scorer):
    task: Any

    def _task(self) -> str:
        return options.choice("task", self.task, ("auto", "classification", "regression"))


class _ByRadius(_AnyTask):
    star: Any

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        threshold: float | None = None,
        star: bool = False,
        task: str = "auto",
        categorical_features: Any = "auto",
        ramp: Any = False,
        p: float = 1,
        feature_weights: Any = None,
        diff: Any = None,
        missing: str = "class",
        n_iterations: int | None = None,
        max_time: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _radius(self, target: Target, **form: bool) -> Rule:
        star = options.flag("star", self.star)
        if target.classes is not None:
            return Radius(target.values, None, star=star, **form)
        one_group = np.zeros(len(target.values), np.intp)
        return Radius(one_group, target_diff(target, self.ramp), star=star, **form)


@public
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
    {sampled}
    """

    def _rule(self, target: Target) -> Rule:
        return self._radius(target, per_row=False, dead_band=False, soft=False)


@public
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
    {sampled}
    """

    def _rule(self, target: Target) -> Rule:
        return self._radius(target, per_row=True, dead_band=True, soft=False)


@public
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
    {sampled}
    """

    per_row: Any
    dead_band: Any

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        threshold: float | None = None,
        star: bool = False,
        per_row: bool = False,
        dead_band: bool = False,
        task: str = "auto",
        categorical_features: Any = "auto",
        ramp: Any = False,
        p: float = 1,
        feature_weights: Any = None,
        diff: Any = None,
        missing: str = "class",
        n_iterations: int | None = None,
        max_time: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _rule(self, target: Target) -> Rule:
        per_row = options.flag("per_row", self.per_row)
        dead_band = options.flag("dead_band", self.dead_band)
        return self._radius(target, per_row=per_row, dead_band=dead_band, soft=True)


@public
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
    {sampled}
    """

    n_neighbors: Any

    def __init__(
        self,
        n_features_to_select: float | None = None,
        *,
        threshold: float | None = None,
        n_neighbors: int = 10,
        task: str = "auto",
        categorical_features: Any = "auto",
        ramp: Any = False,
        p: float = 1,
        feature_weights: Any = None,
        diff: Any = None,
        missing: str = "class",
        n_iterations: int | None = None,
        max_time: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _rule(self, target: Target) -> Rule:
        k = options.count("n_neighbors", self.n_neighbors)
        if target.classes is not None:
            return FarFromMean(HitOrMiss(target.values, k, np.ones((len(target.classes), 2))))
        return FarFromMean(
            regression(len(target.values), NeighborWeights(k), target_diff(target, self.ramp))
        )
