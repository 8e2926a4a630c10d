import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from learner_cases import mixed, monk1, plain_diffs, plain_distances, plain_shares
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score

from nearhit import ReliefF, RReliefF, WeightedKNNClassifier, WeightedKNNRegressor
from nearhit._relief.learners import tuning
from nearhit._runtime.workers import Workers

PLAIN = {"weights": "uniform", "scale": "range", "refine": False}


@pytest.fixture(scope="module")
def case():
    X, labels, numbers = mixed()
    new = mixed(25, seed=1)[0]
    new.loc[0, "colour"], new.loc[1, "size"], new.loc[2, "count"] = "mauve", 1e6, -3.5
    new.loc[3] = np.nan
    return X, labels, numbers, new, plain_diffs(X, new)


@pytest.mark.parametrize(("k", "p"), [(1, 1), (5, 1), (4, 2), (3, 1.5)])
def test_predictions_follow_the_definition(case, backend, k, p):
    X, labels, numbers, new, diffs = case
    model = WeightedKNNClassifier(n_neighbors=k, p=p, **PLAIN).fit(X, labels)
    weights = np.maximum(ReliefF().fit(X, labels).feature_importances_, 0)
    distances = plain_distances(diffs, weights, p)
    expected = plain_shares(distances, k) @ (labels[:, None] == model.classes_)
    assert_allclose(model.predict_proba(new), expected, atol=1e-9)
    found, indices = model.kneighbors(new)
    assert_allclose(found, np.sort(distances)[:, :k], atol=1e-9)
    assert_allclose(found, np.take_along_axis(distances, indices, 1), atol=1e-9)

    model = WeightedKNNRegressor(n_neighbors=k, p=p, **PLAIN).fit(X, numbers)
    weights = np.maximum(RReliefF().fit(X, numbers).feature_importances_, 0)
    expected = plain_shares(plain_distances(diffs, weights, p), k) @ numbers
    assert_allclose(model.predict(new), expected, atol=1e-9)


def test_the_defaults_are_a_kernel_on_ranks(case, backend):
    X, labels, _, _, _ = case
    model = WeightedKNNClassifier(ReliefF(scale="range")).fit(X, labels)
    ranks = X.assign(**X.select_dtypes("number").rank())
    distances = plain_distances(plain_diffs(ranks, ranks[:9]), model.feature_weights_)
    votes = plain_shares(distances, model.n_neighbors_) * np.exp(-distances / model.bandwidth_)
    expected = votes @ (labels[:, None] == model.classes_) / votes.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba(X[:9]), expected, atol=1e-9)


def test_a_new_number_gets_a_rank_between_its_neighbours():
    model = WeightedKNNRegressor(RReliefF(scale="range")).fit([[0], [1], [101]], [0.5, 1, 2])
    assert_allclose(model.kneighbors([[21], [999]], 3)[0], [[0.1, 0.4, 0.6], [0, 0.5, 1]])


def test_k_has_the_least_error_when_a_row_is_left_out(case):
    X, _, y, _, _ = case
    model = WeightedKNNRegressor(**PLAIN).fit(X, y)
    distances = plain_distances(plain_diffs(X, X), model.feature_weights_) + 1e9 * np.eye(len(y))
    errors = {k: np.square(plain_shares(distances, k) @ y - y).sum() for k in tuning._COUNTS[:-1]}
    assert model.n_neighbors_ == min(errors, key=errors.get) > 1


@pytest.mark.parametrize("is_classes", [True, False])
def test_refining_follows_the_slope_of_the_likelihood(backend, is_classes):
    X, labels, numbers = mixed(40)
    kind, y = (WeightedKNNClassifier, labels) if is_classes else (WeightedKNNRegressor, numbers)
    search, diffs = kind(**PLAIN).fit(X, y)._search, plain_diffs(X, X)

    def loss(weights):
        votes = np.exp(-plain_distances(diffs, weights)) * (1 - np.eye(40))
        votes /= votes.sum(axis=1, keepdims=True)
        if is_classes:
            return -np.log((votes * (y == y[:, None])).sum(axis=1) + tuning._DOUBT / 3).sum()
        return 20 * np.log(np.square(votes @ y - y).sum())

    weights = np.arange(1.0, 6)
    expected = [(loss(weights + step) - loss(weights - step)) / 2e-5 for step in 1e-5 * np.eye(5)]
    assert_allclose(tuning._slopes(search.reweighted(weights), Workers()), expected, rtol=1e-6)


def test_refined_weights_predict_better():
    X = np.random.default_rng(0).normal(size=(800, 10))
    y = X[:, :4] @ [4, 2, 1, 1]
    plain, refined = (
        1 - WeightedKNNRegressor(refine=refine).fit(X[:400], y[:400]).score(X[400:], y[400:])
        for refine in (False, True)
    )
    assert refined < 0.9 * plain


def test_a_long_table_is_tuned_on_samples_whatever_its_order(monkeypatch):
    monkeypatch.setattr(tuning, "_MOST_ROWS_LEFT_OUT", 40)
    X, y, _ = mixed(150)
    first, second = (WeightedKNNClassifier().fit(X[::step], y[::step]) for step in (1, -1))
    assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("name", ["n_neighbors", "weights", "scale", "refine"])
def test_bad_options_are_named(name):
    with pytest.raises(ValueError, match=f"{name} is 'best'"):
        WeightedKNNClassifier(**{name: "best"}).fit(*monk1())


def test_ties_do_not_depend_on_row_order(backend):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (120, 3)), rng.integers(0, 3, 120)
    order = rng.permutation(120)
    first, second = (WeightedKNNClassifier().fit(X[rows], y[rows]) for rows in (slice(None), order))
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    rows = np.column_stack([X, y])
    assert_array_equal(rows[first.kneighbors(X)[1]], rows[order][second.kneighbors(X)[1]])


def test_training_rows_are_not_their_own_neighbours(backend):
    model = WeightedKNNClassifier(n_neighbors=1, **PLAIN).fit([[0], [1], [3], [10]], [0, 0, 1, 1])
    distances, indices = model.kneighbors()
    assert indices[:, 0].tolist() == [1, 0, 1, 2]
    assert_allclose(distances[:, 0] / model.feature_weights_, [0.1, 0.1, 0.2, 0.7])
    with pytest.raises(ValueError, match="at most 3"):
        model.kneighbors(n_neighbors=4)


def test_weights_are_equal_if_no_score_is_positive():
    model = WeightedKNNClassifier(n_neighbors=5, **PLAIN)
    model.fit([[0, 0], [1, 2], [2, 4], [3, 6]], [0, 1, 0, 1])
    assert (model.feature_importances_ < 0).all()
    assert model.feature_weights_.tolist() == [1, 1]
    assert model.predict_proba([[0, 0]]).tolist() == [[0.5, 0.5]]


def test_monk1():
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(WeightedKNNClassifier(n_neighbors=1), *monk1(), cv=folds).mean() >= 0.98


def test_a_row_gets_the_same_answer_alone_and_in_another_container(case, backend):
    X, labels, _, new, _ = case
    model = pickle.loads(pickle.dumps(WeightedKNNClassifier().fit(X, labels)))
    together = model.predict_proba(new)
    assert_allclose([model.predict_proba(new[i : i + 1])[0] for i in range(6)], together[:6])
    assert_allclose(model.predict_proba(pl.from_pandas(new)), together)
    assert model.predict(new[:0]).shape == (0,)


def test_dates_and_whole_numbers_keep_their_training_scale():
    days = pd.date_range("2020-01-01", periods=30).as_unit("ns")
    X, y = pd.DataFrame({"day": days, "serial": np.arange(30) * 3 + 10**12}), np.arange(30) + 0.5
    model = WeightedKNNRegressor(n_neighbors=1).fit(X, y)
    new = X[10:13].astype({"day": "datetime64[s]", "serial": float})
    distances, indices = model.kneighbors(new)
    assert indices[:, 0].tolist() == [10, 11, 12]
    assert_allclose(distances, 0, atol=1e-12)


def test_the_model_keeps_its_own_copy_of_the_rows():
    X = np.arange(8.0)[:, None]
    model = WeightedKNNRegressor(n_neighbors=1).fit(X, X[:, 0] / 2)
    X[:] = 0
    assert model.predict([[5]]).tolist() == [2.5]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("size", "?", "'size' held numbers, but it now holds '\\?'"),
        ("size", np.inf, "infinite value in column 'size'"),
        ("size", pd.Timestamp("2020-01-01"), "'size' held numbers"),
        ("colour", 2, "'colour' held categories such as 'blue', but it now holds 2"),
    ],
)
def test_a_column_that_changed_its_kind_is_named(case, column, value, message):
    X, labels, _, new, _ = case
    with pytest.raises(ValueError, match=message):
        WeightedKNNClassifier().fit(X, labels).predict(new.assign(**{column: value}))


@pytest.mark.parametrize("estimator", [Ridge(), ReliefF, "relieff", RReliefF()])
def test_a_scorer_that_does_not_fit_is_refused(estimator):
    with pytest.raises(ValueError, match=r"estimator is .*ReliefF\(\)"):
        WeightedKNNClassifier(estimator).fit(*monk1())


@pytest.mark.parametrize("offset", [2**60, -(2**60)])
def test_whole_numbers_beyond_float64_keep_their_last_digits(offset):
    X = offset + np.arange(40)[:, None] % 10
    y = X[:, 0] % 2
    assert WeightedKNNClassifier(n_neighbors=1).fit(X, y).predict(X).tolist() == y.tolist()
