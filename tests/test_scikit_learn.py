import pickle
import re

import cases
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearhit import NearhitWarning, ReliefF, SelectSignificant, StreamingRelief

SCORERS = [
    *cases.SCORERS,
    SelectSignificant(ReliefF(), n_permutations=19),
    StreamingRelief(ReliefF(), window=100),
]
WINE = load_wine(return_X_y=True, as_frame=True)


@parametrize_with_checks(SCORERS)
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", SCORERS, ids=repr)
def test_every_option_is_documented(estimator):
    text = estimator.__doc__.split("Attributes\n")[0]
    assert set(re.findall(r"^(\w+) :", text, re.MULTILINE)) == set(estimator.get_params(deep=False))


def test_grid_search_keeps_the_interacting_pair():
    X = np.random.default_rng(0).integers(2, size=(200, 8))
    pipeline = make_pipeline(ReliefF(), DecisionTreeClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"relieff__n_features_to_select": [1, 2]}, cv=3)
    search.fit(X, X[:, 2] ^ X[:, 5])
    assert search.best_score_ == 1
    assert search.best_estimator_[0].get_support(indices=True).tolist() == [2, 5]


def test_pickle_keeps_the_scores_and_not_the_data():
    X = np.random.default_rng(0).normal(size=(1000, 5))
    fitted = ReliefF(n_features_to_select=2).fit(X, X[:, 0] > 0)
    stored = pickle.dumps(fitted)
    assert len(stored) < 1500
    assert_array_equal(pickle.loads(stored).transform(X), fitted.transform(X))


def test_clone_keeps_the_output_container():
    selector = clone(ReliefF(n_features_to_select=2).set_output(transform="polars"))
    assert selector.fit_transform(*WINE).columns == ["flavanoids", "od280/od315_of_diluted_wines"]


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 10),
        ({"n_features_to_select": 3}, 3),
        ({"n_features_to_select": 0.5}, 6),
        ({"n_features_to_select": 1.0}, 13),
        ({"threshold": 0}, 13),
        ({"threshold": 0.15}, 3),
        ({"threshold": 0.15, "n_features_to_select": 2}, 2),
    ],
)
def test_selection(options, count):
    fitted = ReliefF(**options).fit(*WINE)
    assert set(fitted.get_support(indices=True)) == set(fitted.top_features_[:count])


def test_asking_for_too_many_keeps_all():
    with pytest.warns(NearhitWarning, match="only 13 features"):
        assert ReliefF(n_features_to_select=20).fit(*WINE).get_support().all()
