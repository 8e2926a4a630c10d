"""Genotypes and sparse matrices, each with the plain table that holds the same cells."""

import cases
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.base import clone

from nearhit._data import planes
from nearhit._data.genotypes import Genotypes
from nearhit._runtime.workers import forced_backend


def random_calls(rng, n, a, missing_share=0.05):
    """Some variants are constant, some empty, and some lack one of the three calls."""
    calls = rng.binomial(2, rng.choice([0, 0.02, 0.3, 0.5, 0.98], size=a), size=(n, a)) * 1.0
    calls[rng.random((n, a)) < missing_share] = np.nan
    if missing_share and a > 3:
        calls[:, rng.integers(a)] = np.nan
    return calls


def pack(calls, additive=False):
    packed = planes.empty_planes(*calls.shape)
    planes.store(packed, 0, np.nan_to_num(calls, nan=-1).astype(np.int8))
    variants = pd.DataFrame(index=[f"x{variant}" for variant in range(calls.shape[1])])
    variants["chromosome"], variants["position"] = "1", np.arange(len(variants))
    return Genotypes(packed, variants, pd.DataFrame({"IID": range(len(calls))}), additive)


def random_cells(rng, n, a, missing_share=0.0):
    """Mostly zeros, with some full columns, and which columns are nominal."""
    X, nominal = cases.table(rng, rng.choice(["mixed", "grid", "copies", "gaussian"]), n, a, 0)
    X[:, nominal] *= rng.choice([1, -0.5])
    X[rng.random(X.shape) > rng.choice([0, 0.1, 0.3, 1], size=a)] = 0
    X[rng.random(X.shape) < missing_share] = np.nan
    X[-1] = X[0]
    return X, nominal


def target_for(estimator, rng, n):
    is_numeric = "regression" in repr(estimator) or "RReliefF" in repr(estimator)
    return (cases.numbers if is_numeric else cases.labels)(rng, n)


def with_options(estimator, **options):
    prefix = "estimator__" if hasattr(estimator, "estimator") else ""
    return clone(estimator).set_params(**{prefix + name: v for name, v in options.items()})


def assert_same_fit(estimator, X, plain, y, nominal="auto", name="feature_importances_"):
    """`X` on its own backend against `plain`, whose nominal columns are given, in NumPy."""
    with forced_backend("numpy"):
        expected = with_options(estimator, categorical_features=nominal).fit(plain, y)
    with forced_backend("compiled"):
        found = with_options(estimator, categorical_features=nominal).fit(X, y)
    assert_allclose(getattr(found, name), getattr(expected, name), rtol=0, atol=1e-9)
