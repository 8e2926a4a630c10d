import pickle

import numpy as np
import pandas as pd
import pytest
from learner_cases import mixed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearhit


def expected_failures(estimator):
    if isinstance(estimator, nearhit.BackwardSelection):
        return {"check_classifiers_regression_target": "It also serves a numeric target."}
    reason = "Only the weights' ratios count, and a repeated row is its own nearest hit."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [
        nearhit.WeightedKNNClassifier(),
        nearhit.WeightedKNNRegressor(),
        nearhit.BackwardSelection(),
        nearhit.ReliefTreeClassifier(),
        nearhit.ReliefTreeRegressor(),
        nearhit.ReliefDiscretizer(),
        nearhit.ReliefRuleClassifier(),
    ],
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
@pytest.mark.slow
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
    model = nearhit.WeightedKNNRegressor(scorer, n_neighbors=2, weights="uniform")
    model.fit([[0], [1], [5]], [1, 2, 2])
    assert model.predict([[0.4]]).tolist() == [1.5]


def test_options_of_the_default_scorer_can_be_searched():
    X, y, _ = mixed(60)
    grid = {"estimator__n_neighbors": [3, 7]}
    search = GridSearchCV(nearhit.ReliefTreeClassifier(), grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_.estimator.n_neighbors in (3, 7)
    model = nearhit.WeightedKNNRegressor().set_params(estimator__n_neighbors=3)
    assert repr(model.estimator) == "RReliefF(n_neighbors=3)"
    with pytest.raises(ValueError, match=r"estimator__p needs a scorer.*estimator=ReliefF\(\)"):
        nearhit.ReliefDiscretizer().set_params(estimator__p=2)
    both = nearhit.BackwardSelection().set_params(estimator=nearhit.SURF(), estimator__p=2)
    assert both.estimator.p == 2


WEIGHABLE = [nearhit.ReliefTreeClassifier, nearhit.ReliefRuleClassifier]


@pytest.mark.parametrize("learner", WEIGHABLE)
def test_weights_set_the_shares(learner):
    X, y = np.repeat([[0], [1]], 100, axis=0), np.repeat([0, 1, 0, 1], [90, 10, 40, 60])

    def shares(sample_weight=None, **options):
        model = learner(smoothing=0, **options).fit(X, y, sample_weight)
        return model.predict_proba([[0], [1]])[:, 1]

    assert_allclose(shares(), [0.1, 0.6])
    for found in (shares(1 + 2 * y), shares((1 + 2 * y) / 1e6), shares(class_weight={1: 3})):
        assert_allclose(found, [30 / 120, 180 / 220])
    odds = np.array([10 / 90, 60 / 40]) * 130 / 70
    assert_allclose(shares(class_weight="balanced"), odds / (1 + odds))


@pytest.mark.parametrize("learner", WEIGHABLE)
def test_weights_choose_the_split_and_zero_leaves_a_row_out(learner):
    X = np.random.default_rng(0).integers(0, 2, (200, 2))
    is_first = np.arange(200) < 100
    y = np.where(is_first, X[:, 0], X[:, 1])
    for weights, feature in ((is_first, 0), (~is_first, 1)):
        model = learner().fit(X, y, weights)
        assert model.export_text() == learner().fit(X[weights], y[weights]).export_text()
        assert_array_equal(learner().fit(X, y, weights + 0.01).predict(X), X[:, feature])


@pytest.mark.parametrize("learner", WEIGHABLE)
@pytest.mark.parametrize(
    ("sample_weight", "class_weight", "message"),
    [
        ([1, -1, 1, 1], None, "sample_weight is"),
        ([1, 1], None, "4 finite numbers"),
        ([1, 1, 0, 0], {"a": 0}, "weight is zero"),
        (None, {"c": 2}, "classes \\('a', 'b'\\)"),
        (None, "even", "class_weight is 'even'"),
    ],
)
def test_bad_weights_are_named(learner, sample_weight, class_weight, message):
    with pytest.raises(ValueError, match=message):
        learner(class_weight=class_weight).fit([[0], [1], [2], [3]], list("aabb"), sample_weight)


@pytest.mark.slow
def test_boosting_improves_on_one_small_model():
    X = np.random.default_rng(0).normal(size=(600, 3))
    for boost, weak, y in [
        (AdaBoostClassifier, nearhit.ReliefTreeClassifier(max_depth=1), X.sum(axis=1) > 0),
        (AdaBoostClassifier, nearhit.ReliefRuleClassifier(max_literals=1), X.sum(axis=1) > 0),
        (AdaBoostRegressor, nearhit.ReliefTreeRegressor(max_depth=2), X.sum(axis=1)),
    ]:
        alone, boosted = (
            model.fit(X[:300], y[:300]).score(X[300:], y[300:])
            for model in (weak, boost(weak, n_estimators=10, random_state=0))
        )
        assert boosted > alone + 0.02
