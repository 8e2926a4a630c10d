"""Dask collections, which NumPy would compute into this process without a word."""

import inspect
from typing import Any

import numpy as np

SERVED_BY_CLUSTERS = "the fit of a scorer, a wrapper or SelectSignificant"


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def stand_in(X: Any) -> Any:
    """Something in memory with the columns of X, for scikit-learn to check."""
    if not is_dask(X):
        return X
    return X._meta if hasattr(X, "columns") else np.empty((1, *X.shape[1:]), np.int8)


def entry_point() -> str:
    """The class or function of ours that the user's code called."""
    name, frame = "This", inspect.currentframe()
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package == "nearhit":
            owner = frame.f_locals.get("self")
            name = frame.f_code.co_name if owner is None else type(owner).__name__
        elif package not in ("sklearn", "contextlib"):
            break
        frame = frame.f_back
    return name


def refuse_dask(data: Any) -> None:
    if is_dask(data):
        raise ValueError(
            f"{entry_point()} takes no Dask collection: only {SERVED_BY_CLUSTERS} runs on a "
            "cluster. Select features that way first, or call .compute() if the data fits here."
        )
