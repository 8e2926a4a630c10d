"""The parts that estimators' docstrings share."""

import inspect
from typing import TypeVar

from nearhit._relief.estimators import distance_options

T = TypeVar("T", bound=type)

SELECTION = """\
n_features_to_select : int, float or None, default=None
    How many of the best features `transform` keeps: a count, or a share of all. None keeps up to
    10, or with a `threshold` all that reach it.
threshold : float or None, default=None
    The lowest score that is kept."""

RUNNING = """\
n_iterations : int or None, default=None
    How many query rows to draw, without replacement. None takes every row.
max_time : float or None, default=None
    Seconds after which no further query rows are drawn. Reading the table comes on top.
random_state : int, generator or None, default=0
    Seeds that draw.
n_jobs : int or None, default=None
    Threads; -1 is one for each core. The scores are the same for any number.
device : {"cpu", "cuda", "dask"}, default="cpu"
    "cuda" finds neighbours and adds up diffs on an NVIDIA GPU, with the same scores. It needs
    the `cuda` extra, and takes no `diff`. "dask" sends a table in memory to the cluster of the open
    Dask client, where a Dask array or data frame is scored in any case.
verbose : bool or "auto", default=False
    Show the backend and progress on standard error. "auto" shows only slow steps' progress."""

FITTED = """\
feature_importances_ : ndarray of shape (n_features,)
    The scores.
top_features_ : ndarray of shape (n_features,)
    All feature indices, best first. IDs, and constant or empty columns, come last.
is_categorical_ : ndarray of shape (n_features,)
    Which features were taken as nominal.
classes_ : ndarray of shape (n_classes,)
    The sorted classes, if the target has any.
n_features_in_ : int
    The number of features.
feature_names_in_ : ndarray of shape (n_features,)
    Their names, if X had any."""

SECTIONS = {
    "selection": SELECTION,
    "scoring": f"{distance_options.DESCRIPTION}\n{RUNNING}",
    "fitted": FITTED,
    "adjusted": """\
results_ : pandas.DataFrame
    A row for each feature, best first, with the columns of `nearhit rank`.
ramp_ : False, (float, float) or mapping
    The ramp that was used.
is_clipped_ : ndarray of shape (n_features,)
    Which features had far outliers clipped.
target_is_clipped_ : bool
    Whether a numeric target had.
is_id_ : ndarray of shape (n_features,)
    Which features were left out as IDs. They score 0, and are never selected.
copy_of_ : ndarray of shape (n_features,)
    The first feature with the same cells, which for most is the feature itself.""",
    "paper": """\
M. Robnik-Šikonja and I. Kononenko, "Theoretical and Empirical Analysis of ReliefF and RReliefF",
Machine Learning 53, 2003.""",
    "benchmark_paper": """\
R. Urbanowicz, R. Olson, P. Schmitt, M. Meeker and J. Moore, "Benchmarking relief-based feature
selection methods for bioinformatics data mining", 2018.""",
    "xor": """\
>>> import nearhit, numpy as np
>>> X = np.random.default_rng(0).uniform(-1, 1, size=(300, 6))
>>> y = X[:, 1] * X[:, 4] > 0  # neither feature says anything alone""",
    "sampled": """\
n_rows_used_ : int
    How many query rows there were.
standard_errors_ : ndarray of shape (n_features,)
    How far sampling those rows may have moved each score from that of all rows. They say nothing
    of other data. 0 without sampling; NaN for a sample under `n_neighbors="best"`.""",
    "estimator": """\
estimator : scorer or None, default=None
    The method and its scoring options. None is ReliefF for classes and RReliefF for numbers.""",
    "verbose": """\
verbose : bool or "auto", default=False
    Show progress on standard error, as the scorer's own `verbose` does.""",
    "star": """\
star : bool, default=False
    Also use the far rows, with the opposite sign. That helps pure interactions and hides main
    effects.""",
    "dependence": """\
dependence : "auto" or None, default="auto"
    "auto" looks for an order or groups among the rows, as series and panels have, and allows for
    them. None takes the rows as independent, apart from any `groups`.""",
    "task": """\
task : {"auto", "classification", "regression"}, default="auto"
    "auto" takes text, Booleans, categories and up to 10 distinct whole numbers as classes.""",
    "cost_matrix": """\
cost_matrix : array-like, data frame or None, default=None
    The cost of predicting the column's class when the row's is true, in the order of `classes_`.
    A data frame is matched by its labels.""",
}


def documented(estimator: T) -> T:
    """Fill in the docstring's shared sections, such as {scoring}."""
    text = inspect.cleandoc(estimator.__doc__ or "")
    for name, section in SECTIONS.items():
        text = text.replace(f"{{{name}}}", section)
    estimator.__doc__ = text
    return estimator
