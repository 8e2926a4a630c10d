"""What exported estimators share: the text for common options, and their address."""

import inspect
from typing import TypeVar

T = TypeVar("T", bound=type)

SELECTION = """\
n_features_to_select : int, float or None, default=None
    How many of the best features `transform` keeps: a count, or a share of all. None keeps up to
    10, or with a `threshold` all that reach it.
threshold : float or None, default=None
    The lowest score that is kept."""

SCORING = """\
categorical_features : "auto", "all", or a list of names, indices or Booleans, default="auto"
    Text, categorical and Boolean columns are always nominal. This names numbers that are too.
ramp : bool, (float, float) or mapping, default=False
    Numeric differences up to a first threshold count as 0, and from a second on as 1. True is
    5% and 10% of each range, and a pair gives other shares; both also apply to a numeric target.
    A mapping gives single features two thresholds in their own units.
p : float, default=1
    The power of the distance: 1 is Manhattan and 2 is Euclidean.
feature_weights : array-like, mapping or None, default=None
    Each feature's weight in the distance. They shape the search only.
diff : function, mapping or None, default=None
    Your own diff, for all features or by feature. It gets two equally long arrays of known values,
    the query rows' and their neighbours', and returns numbers from 0 to 1. It may be asymmetric.
missing : {"class", "pooled"}, default="class"
    A missing value stands for a random known value of its column: from the row's class, or from all rows.
    Regression always pools.
n_iterations : int or None, default=None
    How many rows, drawn without replacement, ask for neighbours. None is all of them.
max_time : float or None, default=None
    Seconds after which no further rows ask, in random order. Reading the table comes on top.
random_state : int, generator or None, default=0
    Seeds that draw.
n_jobs : int or None, default=None
    Threads; -1 is one for each core. The scores are the same for any number.
device : {"cpu", "cuda", "dask"}, default="cpu"
    "cuda" finds neighbours and adds up diffs on an NVIDIA GPU, with the same scores. It needs
    the `cuda` extra, and takes no `diff`. "dask" sends a table in memory to the cluster of the open
    Dask client, where a Dask array or data frame is scored in any case.
verbose : bool, default=False
    Show the backend and progress on standard error."""

FITTED = """\
feature_importances_ : ndarray of shape (n_features,)
    The scores.
top_features_ : ndarray of shape (n_features,)
    All feature indices, best first.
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
    "scoring": SCORING,
    "fitted": FITTED,
    "sampled": """\
n_rows_used_ : int
    How many rows asked for neighbours.
standard_errors_ : ndarray of shape (n_features,)
    How far sampling those rows may have moved each score from that of all rows. They say nothing
    of other data. 0 if all rows asked; NaN for a sample under `n_neighbors="best"`.""",
    "estimator": """\
estimator : scorer or None, default=None
    The method and its scoring options. None is ReliefF for classes and RReliefF for numbers.""",
    "star": """\
star : bool, default=False
    Also use the far rows, with the opposite sign. That helps pure interactions and hides main
    effects.""",
    "task": """\
task : {"auto", "classification", "regression"}, default="auto"
    "auto" takes text, Booleans, categories and up to 10 distinct whole numbers as classes.""",
    "cost_matrix": """\
cost_matrix : array-like, data frame or None, default=None
    The cost of predicting the column's class when the row's is true, in the order of `classes_`.
    A data frame is matched by its labels.""",
}


def public(estimator: T) -> T:
    """Fill in the docstring's shared sections, such as {scoring}, and give the class its address.

    Pickles then name `nearhit.ReliefF`, and keep opening when private modules move.
    """
    estimator.__module__ = "nearhit"
    text = inspect.cleandoc(estimator.__doc__ or "")
    for name, section in SECTIONS.items():
        text = text.replace(f"{{{name}}}", section)
    estimator.__doc__ = text
    return estimator
