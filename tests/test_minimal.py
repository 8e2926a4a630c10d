"""`SelectMinimal`: its regression by value, and what it keeps."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearhit import NearhitWarning, SelectMinimal
from nearhit._search.minimal.ridge import Ridge
from nearhit._search.minimal.smoother import Smoother
from nearhit._search.minimal.validation import HeldOut
from nearhit._search.terms import Term

RNG = np.random.default_rng


def noise(n, a, rng):
    return pd.DataFrame(rng.normal(size=(n, a))).add_prefix("x")


def names(fitted):
    return fitted.results_["name"].tolist()


@pytest.mark.parametrize("groups", [np.arange(40), np.arange(40) // 5])
def test_errors_are_those_of_refitting_without_the_row_or_its_group(groups):
    rng = RNG(0)
    design, target = np.c_[np.ones(40), rng.normal(size=(40, 5))], rng.normal(size=(40, 2))
    penalties = np.array([1e-3, 1, 2, 3, 4, 5])
    ridge = Ridge.of(target, design[:, :1], 30, groups)
    for part in (slice(1, 3), slice(3, 6)):
        ridge = ridge.plus(Term(design[:, part], penalties[part]))
    expected = []
    for row in range(40):
        used = np.flatnonzero(groups[:30] != groups[row])
        normal = design[used].T @ design[used] + np.diag(penalties)
        slopes = np.linalg.solve(normal, design[used].T @ target[used])
        expected.append(target[row] - design[row] @ slopes)
    assert_allclose(ridge.errors(), expected, atol=1e-9)


def test_no_neighbour_is_held_out_or_of_the_same_group():
    groups = np.arange(90) // 3
    smoother = Smoother.of(RNG(0).normal(size=(2, 90)), 60, groups)
    rows, places = smoother.weights.nonzero()
    assert len(rows) > 1000 and smoother.neighbors.max() < 60
    assert (groups[rows] != groups[smoother.neighbors[rows, places]]).all()


def test_the_count_is_the_least_within_a_standard_error_of_the_best():
    wobble = np.tile([1, -1], 50)
    held_out = HeldOut(np.array([2 + 0 * wobble, 1.5 + 0 * wobble, 1 + 0.3 * wobble, [0.98] * 100]))
    assert (held_out.best_count, held_out.enough) == (3, 2)
    assert_allclose(held_out.fall(1, 2), [0.25, 0.3 / 2 / np.sqrt(99)])


@pytest.mark.parametrize("seed", range(3))
def test_copies_are_stand_ins_and_the_gains_are_the_true_shares(seed):
    X = noise(800, 10, rng := RNG(seed))
    y = 2 * X.x0 + X.x1 + rng.normal(size=800)
    X = X.assign(exact=X.x0, logged=np.exp(X.x0), noisy=X.x0 + 0.5 * rng.normal(size=800))
    fitted = SelectMinimal().fit(X, y)
    assert names(fitted) == ["x0", "x1"] and fitted.top_features_.tolist() == [0, 1]
    assert fitted.results_["stand_ins"].tolist() == [("exact", "logged", "noisy"), ()]
    errors = fitted.results_["gain"] - [4 / 6, 1 / 6]
    assert (errors.abs() < 3 * fitted.results_["standard_error"]).all()
    assert_allclose(fitted.results_["explained"], fitted.curve_["explained"][1:3])
    assert fitted.transform(X).columns.tolist() == ["x0", "x1"]


@pytest.mark.parametrize("count", [None, 3])
def test_xor_of_three_among_fifty_enters_at_once(count):
    X = RNG(0).integers(2, size=(600, 50))
    fitted = SelectMinimal(count).fit(X, X[:, [7, 20, 33]].sum(axis=1) % 2)
    assert sorted(fitted.top_features_) == [7, 20, 33]
    assert fitted.results_["step"].tolist() == [1, 1, 1]
    assert fitted.results_.loc[7, "partners"] == ("x20", "x33")


def test_a_pair_joins_a_main_effect_but_never_passes_the_count():
    X = noise(600, 12, rng := RNG(0)).assign(kind=rng.choice(["a", "b"], 600))
    y = 2 * X.x5 + 2.5 * ((X.x0 > 0) ^ (X.kind == "a")) + rng.normal(size=600)
    assert sorted(names(SelectMinimal().fit(X, y))) == ["kind", "x0", "x5"]
    assert SelectMinimal(2).fit(X, y).get_support().sum() == 2


@pytest.mark.parametrize("seed", range(6))
def test_noise_keeps_nothing_and_predicts_nothing(seed):
    X, y = noise(150, 40, rng := RNG(seed)), rng.integers(2, size=150)
    fitted = SelectMinimal().fit(X, y)
    assert not fitted.get_support().any() and fitted.results_.empty
    forced = SelectMinimal(5, cv=3).fit(X, y)
    assert forced.results_["explained"].iloc[-1] < 2 * forced.curve_["standard_error"].iloc[-1]


def test_with_few_rows_the_strongest_features_stay():
    rng = RNG(0)
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 500))
    X[:, :5] += 2 * y[:, None]
    assert sorted(SelectMinimal(5).fit(X, y).top_features_) == [0, 1, 2, 3, 4]


def test_covariates_take_what_they_explain():
    X, age = noise(500, 6, rng := RNG(0)), rng.normal(size=500)
    X["x0"] += 3 * age**2
    y = 3 * age**2 + X.x1 + rng.normal(size=500)
    assert names(SelectMinimal(1).fit(X, y)) == ["x0"]
    assert names(SelectMinimal().fit(X, y, covariates=age)) == ["x1"]


def test_constants_of_groups_do_not_predict_new_groups():
    groups, rng = np.arange(600) // 15, RNG(0)
    X = noise(40, 6, rng).iloc[groups].reset_index(drop=True).assign(dose=rng.normal(size=600))
    y = rng.normal(size=40)[groups] + X.dose + 0.3 * rng.normal(size=600)
    assert len(names(SelectMinimal(dependence=None).fit(X, y))) > 2
    assert names(SelectMinimal().fit(X, y, groups=groups)) == ["dose"]


def test_groups_route_through_a_pipeline():
    X, groups = noise(200, 5, RNG(0)), np.arange(200) // 5
    model, given = make_pipeline(SelectMinimal(1), LogisticRegression()), {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(model, X, X.x3 > 0, cv=GroupKFold(2), params=given).min() > 0.9


def test_times_and_several_classes():
    X = noise(500, 8, rng := RNG(0))
    times, ends = rng.exponential(np.exp(-X.x2)), rng.exponential(2, 500)
    y = np.rec.fromarrays([times < ends, np.minimum(times, ends)])
    assert names(SelectMinimal().fit(X, y)) == ["x2"]
    fitted = SelectMinimal().fit(X, np.array(["a", "b", "c"])[(X.x1 > 0) * (1 + (X.x4 > 0))])
    assert names(fitted) == ["x1", "x4"] and fitted.classes_.tolist() == ["a", "b", "c"]


def test_frequencies_tell_a_sure_feature_from_a_lucky_one():
    X = noise(300, 20, rng := RNG(0))
    fitted = SelectMinimal(2, n_resamples=10).fit(X, X.x3 + rng.normal(size=300))
    assert fitted.results_["frequency"].iloc[0] == 1 > fitted.results_["frequency"].iloc[1]
    assert_allclose(fitted.frequencies_.sum(), 2)


def test_containers_threads_and_pickling_change_nothing():
    rng = RNG(0)
    X = rng.poisson(0.6, (300, 9)).astype(float)
    y = X[:, 2] - X[:, 6] + rng.normal(size=300)
    X[rng.random(X.shape) < 0.05] = np.nan
    expected = SelectMinimal().fit(X, y).results_
    assert set(expected.index) == {2, 6}
    other = pickle.loads(pickle.dumps(SelectMinimal(n_jobs=2).fit(sparse.csr_array(X), y)))
    pd.testing.assert_frame_equal(other.results_, expected)
    assert names(SelectMinimal().fit(X[:, ::-1], y)) == [f"x{8 - f}" for f in expected.index]


def test_a_long_table_is_sampled_and_a_wide_one_shortlisted(monkeypatch):
    monkeypatch.setattr("nearhit._search.minimal.task._USUAL_ROWS", 300)
    monkeypatch.setattr("nearhit._search.minimal.task._RARE_ROWS", 10)
    monkeypatch.setattr("nearhit._search.minimal.forward._FEWEST_CANDIDATES", 2)
    monkeypatch.setattr("nearhit._search.minimal.forward._MOST_CANDIDATES", 2)
    X = noise(900, 12, RNG(0))
    y = (X.x3 > 0) ^ (X.x8 > 0)
    assert sorted(names(SelectMinimal(2).fit(X, y))) == ["x3", "x8"]
    assert len(set(names(SelectMinimal(9).fit(X, y)))) == 9


def test_too_many_are_asked_for():
    X = noise(60, 2, RNG(0)).assign(copy=lambda X: X.x0, constant=1)
    with pytest.warns(NearhitWarning, match="only 2 features vary"):
        assert names(SelectMinimal(4).fit(X, X.x1 > 0)) == ["x1", "x0"]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"cv": 1}, "cv is 1"),
        ({"cv": 20}, "30 distinct row.* too few"),
        ({"n_resamples": -1}, "n_resamples is -1"),
        ({"n_features_to_select": 0}, "n_features_to_select is 0"),
    ],
)
def test_bad_options(options, fault):
    with pytest.raises(ValueError, match=fault):
        SelectMinimal(**options).fit(noise(30, 3, RNG(0)), np.arange(30) % 2)


@pytest.mark.slow
@parametrize_with_checks([SelectMinimal(1)])
def test_scikit_learn(estimator, check):
    check(estimator)


def test_fair_single_features_do_not_crowd_out_a_stronger_pair():
    rng = np.random.default_rng(0)
    X = rng.choice([-1, 1], (800, 12))
    y = X[:, :3] @ [1.5, 0.6, 0.6] + 1.2 * X[:, 4] * X[:, 5] + rng.normal(size=800)
    assert SelectMinimal(3).fit(X, y).get_support(indices=True).tolist() == [0, 4, 5]


def test_a_count_that_is_too_large_is_filled_before_noise_is_taken():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 40))
    X[:, 7] = X[:, 3] + 0.3 * rng.normal(size=800)
    y = X[:, 3] + rng.normal(size=800)
    assert SelectMinimal(2).fit(X, y).top_features_.tolist() == [3, 7]
    assert SelectMinimal().fit(X, y).top_features_.tolist() == [3]


def test_weak_features_beside_a_sharp_pair_add_and_the_order_of_rows_does_not_matter():
    rng = RNG(0)
    hour, day, weather = (
        rng.integers(24, size=3000),
        rng.integers(2, size=3000),
        rng.random((3000, 3)),
    )
    y = 3 * np.sin(hour * (1 + day)) + 2 * weather.sum(axis=1) + 0.3 * rng.normal(size=3000)
    X, rows = np.c_[hour, day, weather], rng.permutation(3000)
    fitted, again = SelectMinimal(5, cv=3).fit(X, y), SelectMinimal(5, cv=3).fit(X[rows], y[rows])
    assert (fitted.results_["gain"] > 0).all()
    assert_allclose(again.curve_, fitted.curve_, rtol=1e-4)
