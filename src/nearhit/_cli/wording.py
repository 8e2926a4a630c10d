"""Estimators' errors and warnings name Python's arguments. Name the flags in their place."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import nearhit
from nearhit._cli.messages import tell
from nearhit._memory import TooLargeError

# Each field of `Scoring` that sets one of an estimator's arguments.
ARGUMENTS = {
    "neighbors": "n_neighbors",
    "neighbor_weights": "neighbor_weights",
    "sigma": "sigma",
    "ramp": "ramp",
    "p": "p",
    "missing": "missing",
    "iterations": "n_iterations",
    "max_time": "max_time",
    "seed": "random_state",
    "jobs": "n_jobs",
    "device": "device",
}
FLAGS = {argument: "--" + field.replace("_", "-") for field, argument in ARGUMENTS.items()}
_REWORDINGS = {
    "n_neighbors='best'": "--neighbors best",
    "n_permutations=": "--permutations ",
    "alpha=": "--alpha ",
    **{argument: flag for argument, flag in FLAGS.items() if "_" in argument},
    **{f"{name} is": f"--{name} is" for name in ("sigma", "p", "alpha", "threshold")},
    **{f"device='{name}'": f"--device {name}" for name in ("cpu", "cuda")},
    "device='dask'": "--scheduler",
    "n_features_to_select": "--keep",
    "categorical_features": "--categorical",
    "n_permutations": "--permutations",
    "at least 0, a NumPy generator, or None": "at least 0",
    "threads, -1 for one on each core, or None": "threads, or -1 for one on each core",
    "or test for significance": "or go by the significance test (--significance)",
    "ramp=True": "--ramp",
    "Drop it (--ignore on the command line)": "Leave it out with --ignore",
    "Use RReliefF for regression, or turn the labels into text": (
        "Use --method rrelieff for regression, or --task classification"
    ),
    "Use ReliefF for classes": "Use --task classification, with a --method for classes",
    "a scorer's transform": "nearhit select",
    "a dense table: X.toarray(), or X.sparse.to_dense() for a data frame": "a .csv file",
    "X has": "the table has",
    "y has": "The target has",
}
# Quoted text is the user's own, and stays.
_PYTHON_WORDS = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*"|("""
    + "|".join(map(re.escape, _REWORDINGS))
    + r")(?:(?<==)|(?!\w)))"
)


def _reword(message: object) -> str:
    return _PYTHON_WORDS.sub(lambda m: _REWORDINGS[m[1]] if m[1] else m[0], str(message))


@contextmanager
def worded_in_flags() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("default", nearhit.NearhitWarning)
        warnings.showwarning = lambda message, *_, **__: tell(_reword(message), "warning")
        try:
            yield
        except (ValueError, ImportError, TooLargeError) as error:
            raise ValueError(_reword(error)) from error
