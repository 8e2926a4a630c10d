"""What holds for every scorer."""

import cases
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from nearhit import TuRF, VLSRelief

rng = np.random.default_rng(0)
CELLS, NOMINAL = cases.table(rng, "mixed", 120, 9, 0.03)
X = pd.DataFrame(CELLS).add_prefix("f").assign(grid=rng.integers(3, size=120), constant=7)
X = X.astype(dict.fromkeys(X.columns[:9][NOMINAL], "category"))
Y = (X["grid"].to_numpy() + (rng.random(120) < 0.2)) % 3

every_scorer = pytest.mark.parametrize("estimator", cases.SCORERS, ids=repr)


def scores(estimator, X, y):
    fitted = clone(estimator).fit(X, y)
    return pd.Series(fitted.feature_importances_, fitted.feature_names_in_)


@every_scorer
def test_order_of_rows_and_columns_does_not_matter(backend, estimator):
    rows = np.random.default_rng(1).permutation(len(X))
    columns = X.columns if isinstance(estimator, VLSRelief) else X.columns[::-1]
    shuffled = scores(estimator, X.iloc[rows][columns], Y[rows])
    assert_allclose(shuffled[X.columns], scores(estimator, X, Y), rtol=0, atol=1e-9)


@every_scorer
def test_constant_column_scores_zero(backend, estimator):
    if isinstance(estimator, TuRF):
        estimator = clone(estimator).set_params(n_features_to_select=1.0)
    found = scores(estimator, X, Y)
    assert found["constant"] == 0
    assert found["grid"] != 0


@every_scorer
def test_threads_change_nothing(backend, estimator, monkeypatch):
    monkeypatch.setattr("nearhit._relief.core.backend._PAIRS_PER_BLOCK", 2000)
    monkeypatch.setattr("nearhit._relief.backends.screens.search._ENTRIES_PER_BLOCK", 2000)
    option = "estimator__n_jobs" if hasattr(estimator, "estimator") else "n_jobs"
    threaded = clone(estimator).set_params(**{option: 3})
    assert_array_equal(scores(threaded, X, Y), scores(estimator, X, Y))


@every_scorer
def test_ranking_agrees_with_selection(estimator):
    fitted = clone(estimator).set_params(n_features_to_select=3).fit(X, Y)
    chosen, found = fitted.get_support(), fitted.feature_importances_
    assert set(np.flatnonzero(chosen)) == set(fitted.top_features_[:3])
    assert found[chosen].min() >= found[~chosen & ~fitted.is_id_ & (X.nunique() > 1)].max()
    assert list(fitted.transform(X)) == list(X.columns[chosen])
