"""Checks of single options. Each error names the option, its value and what would do."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeGuard

import joblib
import numpy as np

from nearhit._utils.messages import Message, Option, Wording
from nearhit._utils.text import shorten
from nearhit._utils.types import RandomState


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_whole(value: object) -> TypeGuard[int]:
    return isinstance(value, Integral) and not isinstance(value, bool)


def refuse(name: str, value: object, remedy: str | Wording) -> ValueError:
    return ValueError(Message(Option(name), f" is {shorten(repr(value), 80)}. Give ", remedy, "."))


def count(name: str, value: object, least: int = 1) -> int:
    if not is_whole(value) or value < least:
        raise refuse(name, value, f"a whole number of at least {least}")
    return int(value)


def positive(name: str, value: object) -> float:
    if not is_number(value) or value <= 0:
        raise refuse(name, value, "a number above 0")
    return float(value)


def share(name: str, value: object) -> float:
    if not is_number(value) or not 0 < value < 1:
        raise refuse(name, value, "a share between 0 and 1")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, "True or False")
    return bool(value)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise refuse(name, value, "one of " + ", ".join(map(repr, choices)))
    return value


def non_negative(name: str, values: object, length: int, each: str) -> np.ndarray:
    remedy = f"{length} finite numbers of at least 0, one for each {each}"
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise refuse(name, values, remedy) from None
    if array.shape != (length,) or not np.isfinite(array).all() or (array < 0).any():
        raise refuse(name, values, remedy)
    return array


def n_threads(n_jobs: int | None) -> int:
    if n_jobs is not None and (not is_whole(n_jobs) or n_jobs == 0):
        raise refuse("n_jobs", n_jobs, "a number of threads, or -1 for one on each core")
    if n_jobs is None:
        return int(joblib.effective_n_jobs(None))
    # joblib would give 1 in a daemonic process, which can start threads but no processes.
    return int(n_jobs) if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + int(n_jobs))


def generator(random_state: RandomState) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        seed = "a whole number of at least 0"
        remedy = Wording(f"{seed}, a NumPy generator, or None", seed)
        raise refuse("random_state", random_state, remedy) from None


def is_keyed(value: Any) -> bool:
    """Whether an option is a mapping, or a pandas Series with labels of its own."""
    if hasattr(value, "index") and hasattr(value, "items"):
        return list(value.index) != list(range(len(value)))
    return hasattr(value, "items")


def portion(name: str, value: object, total: int) -> int:
    """A count as it is, or a share of a total, rounded down but at least 1."""
    if is_whole(value) and value >= 1:
        return int(value)
    if is_number(value) and 0 < value <= 1:
        return max(1, int(value * total + 1e-9))
    raise refuse(name, value, "a count of at least 1, or a share up to 1.0")
