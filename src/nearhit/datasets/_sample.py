"""What every generator shares: its options, the noise, and the form of its result."""

from collections.abc import Callable, Sequence
from inspect import cleandoc
from typing import Any, TypeVar

import numpy as np

from nearhit._utils import options
from nearhit._utils.types import RandomState

Dataset = tuple[Any, ...]
_Generator = TypeVar("_Generator", bound=Callable[..., Dataset])

_SHARED_DOCS = """n_random : int
        How many features to add, after the problem's own, that have no bearing on the target.
    noise : float, default=0
        The share of rows whose target is replaced by a random one: any class, or a uniform draw
        from the range of the sample's targets.
    random_state : int, generator or None, default=None
        Seeds the rows and the noise.
    as_frame : bool, default=False
        Give a pandas frame and series. The problem's own columns are A1, A2, ..., the added ones
        R1, R2, ..., and nominal ones are categorical.
    return_important : bool, default=False
        Also give the indices of the features that matter.

    Returns
    -------
    X : array or frame of shape (n_samples, n_features)
    y : array or series of shape (n_samples,)
    important : array of indices, only with `return_important=True`"""


def documented(generator: _Generator) -> _Generator:
    generator.__doc__ = cleandoc(generator.__doc__ or "").replace(
        "{shared}", cleandoc(_SHARED_DOCS)
    )
    return generator


def probability(name: str, value: float) -> float:
    if not options.is_number(value) or not 0 <= value <= 1:
        raise options.refuse(name, value, "a share from 0 to 1, such as 0.05 for 5%")
    return float(value)


class Sample:
    """One call's checked options and its stream of random numbers."""

    def __init__(
        self,
        n_random: int,
        noise: float,
        random_state: RandomState,
        as_frame: bool,
        return_important: bool,
    ) -> None:
        self.n_random = options.count("n_random", n_random, least=0)
        self.noise = probability("noise", noise)
        self.rng = options.generator(random_state)
        self.as_frame = options.flag("as_frame", as_frame)
        self.return_important = options.flag("return_important", return_important)

    def shape(self, n_samples: int | None, n_own: int) -> tuple[int, int]:
        return options.count("n_samples", n_samples), n_own + self.n_random

    def finish(
        self,
        X: np.ndarray,
        y: np.ndarray,
        *,
        n_classes: int = 0,
        nominal: bool = False,
        important: Sequence[int] | None = None,
    ) -> Dataset:
        """With no classes the target is a number. By default all own features matter."""
        y = y.astype(np.int64 if n_classes else np.float64)
        rows = self.rng.choice(len(y), round(self.noise * len(y)), replace=False)
        if n_classes:
            y[rows] = self.rng.integers(n_classes, size=len(rows))
        else:
            y[rows] = self.rng.uniform(y.min(), y.max(), len(rows))
        n_own = X.shape[1] - self.n_random
        data = self._frames(X, y, n_own, nominal, n_classes) if self.as_frame else (X, y)
        if not self.return_important:
            return data
        return *data, np.array(range(n_own) if important is None else important)

    def _frames(
        self, X: np.ndarray, y: np.ndarray, n_own: int, nominal: bool, n_classes: int
    ) -> Dataset:
        import pandas as pd

        names = [f"A{i + 1}" for i in range(n_own)] + [f"R{i + 1}" for i in range(self.n_random)]
        frame, target = pd.DataFrame(X, columns=names), pd.Series(y, name="target")
        return (
            frame.astype("category") if nominal else frame,
            target.astype("category") if n_classes else target,
        )
