"""Estimators that are built around another scorer."""

from dataclasses import KW_ONLY, dataclass

from nearhit._data.target import infer_task
from nearhit._relief.estimators.relief import ReliefF, RReliefF
from nearhit._relief.estimators.scorer import Scorer, ScoringSelector
from nearhit._runtime.workers import Verbose
from nearhit._utils import options
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.types import Labels


def resolve(estimator: object, task: str) -> ScoringSelector:
    """The user's scorer, or the default one for the task. Neither is ever fitted or changed."""
    if estimator is None:
        return ReliefF() if task == "classification" else RReliefF()
    if not isinstance(estimator, ScoringSelector):
        raise options.refuse("estimator", estimator, "a nearhit scorer such as ReliefF(), or None")
    return estimator


@dataclass(eq=False, repr=False)
class Wrapper(ScoringSelector):
    """`estimator` holds the scoring options, threads among them."""

    estimator: ScoringSelector | None = None
    _: KW_ONLY
    verbose: Verbose = False

    def _chain(self, task: str) -> tuple[list[ScoringSelector], Scorer]:
        wrappers, scorer = resolve(self.estimator, task)._chain(task)
        return [*wrappers, self], scorer


def scorer_for(estimator: object, y: Labels, purpose: str) -> ScoringSelector:
    """The user's scorer, or the default one for this target."""
    refuse_dask(y, purpose)
    return resolve(estimator, infer_task(y))
