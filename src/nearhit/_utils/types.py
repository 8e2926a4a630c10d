"""Names for the types that users pass in."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from narwhals.typing import IntoDataFrame, IntoSeries
from numpy.typing import ArrayLike
from scipy.sparse import sparray, spmatrix

Features: TypeAlias = ArrayLike | IntoDataFrame | sparray | spmatrix
Labels: TypeAlias = ArrayLike | IntoSeries | IntoDataFrame
RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Categorical: TypeAlias = str | Sequence[str | int | bool] | np.ndarray | None
Ramp: TypeAlias = bool | str | tuple[float, float] | Mapping[Any, Any] | None
