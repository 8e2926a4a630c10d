import pickle

import numpy as np
import pandas as pd
import pytest
from learner_cases import mixed
from numpy.testing import assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearhit


@parametrize_with_checks(
    [
        nearhit.WeightedKNNClassifier(),
        nearhit.WeightedKNNRegressor(),
        nearhit.BackwardSelection(),
        nearhit.ReliefTreeClassifier(),
        nearhit.ReliefTreeRegressor(),
        nearhit.ReliefDiscretizer(),
        nearhit.ReliefRuleClassifier(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


LEARNERS = [
    nearhit.WeightedKNNClassifier,
    nearhit.BackwardSelection,
    nearhit.ReliefTreeClassifier,
    nearhit.ReliefRuleClassifier,
    nearhit.ReliefDiscretizer,
]


def output(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


def same_colour(ours, theirs):
    return ours != theirs


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "scorer",
    [
        nearhit.MultiSURF(),
        nearhit.SURF(),
        nearhit.TuRF(n_features_to_select=2),
        nearhit.ReliefF(diff={"colour": same_colour}, ramp={"count": (0, 1e-4)}, n_iterations=100),
    ],
    ids=lambda scorer: type(scorer).__name__,
)
def test_any_scorer_serves_and_the_model_can_be_saved(learner, scorer):
    X = mixed(160, missing_share=0)[0]
    y = ((X["size"] > 0) & (X["colour"] != "red")).to_numpy()
    model = pickle.loads(pickle.dumps(learner(scorer).fit(X, y)))
    if learner is nearhit.ReliefDiscretizer:
        assert abs(model.bin_edges_[0][1:-1]).min() < 0.15
    else:
        assert model.score(X, y) > 0.9
    assert len(output(model, X.assign(colour="mauve"))) == 160


@pytest.mark.parametrize("learner", LEARNERS)
def test_empty_and_constant_columns_change_nothing(learner):
    X, y, _ = mixed(120)
    more = X.assign(empty=np.nan, no_text=pd.Categorical([None] * 120), one=1.5, word="a")
    model, new = learner().fit(more, y), more.assign(empty=2.0, no_text="b", one=7.0, word="b")
    found, expected = output(model, new), output(learner().fit(X, y), X)
    assert_array_equal(found[:, :5] if found.ndim == 2 else found, expected)


@pytest.mark.parametrize("learner", LEARNERS)
def test_columns_in_another_order_are_refused(learner):
    X, y, _ = mixed(40)
    with pytest.raises(ValueError, match="same order"):
        output(learner().fit(X, y), X[X.columns[::-1]])


@pytest.mark.parametrize("scorer", [None, nearhit.MultiSURF(), nearhit.TuRF()], ids=repr)
def test_a_regressor_takes_a_few_whole_numbers_as_numbers(scorer):
    model = nearhit.WeightedKNNRegressor(scorer, n_neighbors=2).fit([[0], [1], [5]], [1, 2, 2])
    assert model.predict([[0.4]]).tolist() == [1.5]
