"""Dask collections, which NumPy would compute into this process without a word."""

from typing import Any

import numpy as np

SERVED_BY_CLUSTERS = "the fit of a scorer, a wrapper or SelectSignificant"


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__")


def stand_in(X: Any) -> Any:
    """Something in memory with the columns of X, for scikit-learn to check."""
    if not is_dask(X):
        return X
    return X._meta if hasattr(X, "columns") else np.empty((1, *X.shape[1:]), np.int8)


def refuse_dask(data: object, purpose: str = "This") -> None:
    if is_dask(data):
        raise ValueError(
            f"{purpose} takes no Dask collection: only {SERVED_BY_CLUSTERS} runs on a "
            "cluster. Select features that way first, or call .compute() if the data fits here."
        )
