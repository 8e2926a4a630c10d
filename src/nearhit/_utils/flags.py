"""The arguments whose flags have shorter names."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

FLAGS = {
    "categorical_features": "categorical",
    "covariates": "covar",
    "n_features_to_select": "keep",
    "n_iterations": "iterations",
    "n_jobs": "jobs",
    "n_neighbors": "neighbors",
    "n_permutations": "permutations",
    "n_resamples": "resamples",
    "n_subsets": "subsets",
    "random_state": "seed",
}
# Outside select, --keep is PLINK's list of people.
_ARGUMENTS = {flag: argument for argument, flag in FLAGS.items() if flag != "keep"}


def takes_flag_names(function: Callable[P, T]) -> Callable[P, T]:
    """Let `seed=` stand for `random_state=`, and so on."""

    @wraps(function)
    def renaming(*arguments: Any, **options: Any) -> T:
        for flag in _ARGUMENTS.keys() & options.keys():
            if _ARGUMENTS[flag] in options:
                raise TypeError(f"{flag} and {_ARGUMENTS[flag]} are one option. Give one.")
            options[_ARGUMENTS[flag]] = options.pop(flag)
        return function(*arguments, **options)

    return renaming
