"""`SelectRelevant` and `PairFeatures` as users meet them."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from clusters import local_client
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import nearhit
from nearhit import NearhitWarning, PairFeatures, SelectRelevant

HERE = "nearhit._search."

pytestmark = pytest.mark.usefixtures("nothing_to_compile")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def screened(monkeypatch):
    """Pairs go through the kernel, as those of a large table do."""
    monkeypatch.setattr(HERE + "pairs._WORK_WITHOUT_SCREEN", 0)
    monkeypatch.setattr(HERE + "pairs.LEADING_FEATURES", 2)


def kept(fitted):
    return fitted.get_support(indices=True).tolist()


def pairs(fitted):
    return fitted.pairs_[["first", "second"]].to_numpy().tolist()


def genome(rng, n_rows=400, n_features=30):
    X = rng.binomial(2, 0.5, (n_rows, n_features))
    return X, (X[:, 3] == 1) ^ (X[:, -2] == 1) ^ (rng.random(n_rows) < 0.15)


def mixed(rng, n_rows=400):
    X = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("n")
    X["n5"] = X["n5"].where(rng.random(n_rows) < 0.8)
    for n_levels in (2, 3, 4, 12):
        X[f"c{n_levels}"] = rng.choice(list("abcdefghijkl")[:n_levels], n_rows)
    return X, X["n0"] * X["n1"] + (X["c3"] == "b") + 0.5 * rng.normal(size=n_rows)


def survival(times, events):
    return np.rec.fromarrays([events, times], names="event,time")


@parametrize_with_checks([SelectRelevant(), PairFeatures()])
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


def test_each_search_finds_its_own_kind(rng):
    X = rng.integers(2, size=(1500, 14))
    y = X[:, 0] + (X[:, 1] ^ X[:, 2]) + (X[:, 3] ^ X[:, 4] ^ X[:, 5]) + rng.normal(size=1500)
    fitted = SelectRelevant().fit(X, y)
    results = fitted.results_.sort_index()
    assert kept(fitted) == [0, 1, 2, 3, 4, 5]
    assert results["search"][:6].tolist() == ["alone", "pair", "pair", "set", "set", "set"]
    assert results["partners"][1] == ("x2",)
    assert {"x4", "x5"} <= set(results["partners"][3])
    assert_allclose(results["effect"][:6], 0.25 / 1.75, atol=0.04)
    assert pairs(fitted) == [["x1", "x2"]]
    assert fitted.results_["p"].is_monotonic_increasing
    assert_array_equal(fitted.results_.index, fitted.top_features_)


def test_neighbours_find_a_parity_too_large_for_sets(rng):
    X = rng.integers(2, size=(1500, 12))
    fitted = SelectRelevant().fit(X, X[:, :6].sum(axis=1) % 2)
    assert kept(fitted) == [0, 1, 2, 3, 4, 5]
    assert set(fitted.results_["search"][:6]) == {"neighbors"}


@pytest.mark.parametrize("kind", ["numbers", "classes", "adjusted"])
def test_order_threads_and_increasing_transforms_change_nothing(rng, kind, screened):
    X, y = mixed(rng)
    y = np.digitize(y, [0, 1]) if kind == "classes" else y.to_numpy()
    given = {"covariates": rng.normal(size=400), "groups": np.arange(400) // 4}
    given = given if kind == "adjusted" else {}
    expected = SelectRelevant().fit(X, y, **given)
    assert {0, 1, 7} <= set(kept(expected))

    changed = X.assign(n0=np.exp(X["n0"]), n5=X["n5"] ** 3).iloc[:, ::-1]
    found = SelectRelevant(n_jobs=3).fit(changed, y, **given)
    assert_array_equal(found.pvalues_[::-1], expected.pvalues_)
    assert_array_equal(found.pairs_["p"], expected.pairs_["p"])
    rows = rng.permutation(400)
    found = SelectRelevant().fit(X.iloc[rows], y[rows], **{k: v[rows] for k, v in given.items()})
    assert_allclose(np.log(found.pvalues_), np.log(expected.pvalues_), rtol=1e-6)


def test_every_container_gives_the_same_results(rng, tmp_path, monkeypatch):
    X, y = nearhit.read_plink("examples/study.bed")
    X = X[:, np.sort(SelectRelevant(pairs="all").fit(X, y).top_features_[:12])]
    expected, cells = SelectRelevant().fit(X, y), np.asarray(X)
    assert len(expected.pairs_) == 1
    np.save(tmp_path / "cells.npy", cells)
    mapped = np.load(tmp_path / "cells.npy", mmap_mode="r")
    monkeypatch.setattr("nearhit._data.levels._MOST_CELLS_KEPT", 0)
    for each in (X, cells, sparse.csr_array(cells), pl.DataFrame(cells), mapped):
        assert_array_equal(SelectRelevant().fit(each, y).pvalues_, expected.pvalues_)
    declared = SelectRelevant(categorical_features="all").fit(cells, y)
    assert_array_equal(declared.pvalues_, expected.pvalues_)


@pytest.mark.parametrize("kind", ["classes", "numbers", "times", "covariates", "missing"])
def test_the_screen_keeps_the_pair_and_its_p_value(rng, kind, request):
    X, y = genome(rng, 600, 40)
    given = {"covariates": y + rng.normal(size=600)} if kind == "covariates" else {}
    X = np.where(rng.random(X.shape) < 0.1, np.nan, X) if kind == "missing" else X
    if kind == "numbers":
        y = y + rng.normal(size=600)
    elif kind == "times":
        y = survival(rng.exponential(1 + 3 * y), rng.random(600) < 0.8)
    expected = SelectRelevant().fit(X, y, **given)
    request.getfixturevalue("screened")
    request.getfixturevalue("monkeypatch").setattr(HERE + "scan._FEWEST_SURVIVORS", 0)
    found = SelectRelevant().fit(X, y, **given)
    assert pairs(found) == [["x3", "x38"]]
    assert_frame_equal(found.pairs_, expected.pairs_)


def test_a_cluster_scans_the_same_pairs(rng, screened):
    import dask.array as da

    X, y = genome(rng, 200, 300)
    expected = SelectRelevant().fit(X, y)
    assert pairs(expected) == [["x3", "x298"]]
    with local_client() as client:
        found = SelectRelevant().fit(da.from_array(X, (80, 300)), da.from_array(y, 80))
        assert any(
            "scan_blocks" in str(step[0]) for step in client.cluster.scheduler.transition_log
        )
    assert_frame_equal(found.results_, expected.results_)


def test_auto_narrows_the_pairs_and_says_so(rng, monkeypatch):
    X, y = genome(rng, 200, 80)
    monkeypatch.setattr(HERE + "pairs.MOST_WORK", 1)
    with pytest.warns(NearhitWarning, match="among the 50 .* other 30 were left out.*pairs='all'"):
        assert SelectRelevant().fit(X, y).n_features_in_pairs_ == 50
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert pairs(SelectRelevant(pairs="all").fit(X, y)) == [["x3", "x78"]]
    none = SelectRelevant(pairs="none").fit(X, y)
    assert none.pairs_.empty and "pair" not in set(none.results_["search"])


@pytest.mark.parametrize("scale", ["log-odds", "probability", "own"])
def test_strong_features_that_only_add_are_no_pair(rng, scale):
    X, chance = rng.binomial(2, 0.4, (20_000, 3)), rng.random(20_000)
    y = {
        "log-odds": chance < expit(1.5 * X.sum(axis=1) - 2),
        "probability": chance < 0.02 + 0.16 * X.sum(axis=1),
        "own": 4.0 ** X[:, 0] + 3 * X[:, 1] + X[:, 2] + chance,
    }[scale]
    fitted = SelectRelevant().fit(X, y)
    assert kept(fitted) == [0, 1, 2] and fitted.pairs_.empty


def test_a_lone_feature_among_thousands_passes_the_false_discovery_rate(rng):
    X = rng.normal(size=(100, 3000))
    fitted = SelectRelevant(control="fdr", pairs=None).fit(X, X[:, 7] + rng.normal(size=100))
    assert kept(fitted) == [7]


def test_the_false_discovery_rate_keeps_more(rng):
    X = rng.normal(size=(300, 40))
    y = X[:, :25].sum(axis=1)
    strict, lenient = (SelectRelevant(control=each).fit(X, y) for each in ("fwer", "fdr"))
    assert set(kept(strict)) < set(kept(lenient))
    assert_array_equal(lenient.get_support(), lenient.qvalues_ <= 0.05)


@pytest.mark.parametrize("shape", [np.positive, np.square])
def test_covariates_explain_away_what_only_follows_them(rng, shape):
    age = rng.normal(size=400)
    X = shape(age)[:, None] + rng.normal(size=(400, 6))
    y = 2 * shape(age) + X[:, 0] + rng.normal(size=400)
    assert kept(SelectRelevant().fit(X, y)) == [0, 1, 2, 3, 4, 5]
    covariates = pd.DataFrame({"age": age, "site": rng.choice(["a", "b"], 400)})
    assert kept(SelectRelevant().fit(X, y, covariates=covariates)) == [0]


def test_rows_without_a_covariate_are_left_out(rng):
    X, y = mixed(rng, 150)
    age = pd.Series(rng.normal(size=150), name="age").mask(np.arange(150) < 30)
    with pytest.warns(NearhitWarning, match="lacks a value in 30 row.*'age'"):
        found = SelectRelevant().fit(X, y, covariates=age)
    expected = SelectRelevant().fit(X[30:], y[30:], covariates=age[30:])
    assert_allclose(found.pvalues_, expected.pvalues_)
    assert found.n_repeated_rows_ == 0


def repeated_measures(rng):
    person = np.arange(60).repeat(10)
    X = pd.DataFrame(rng.normal(size=(60, 8))[person]).add_prefix("constant")
    X["dose"] = rng.normal(size=600)
    return X, rng.normal(size=60)[person] + 0.3 * X["dose"] + 0.3 * rng.normal(size=600), person


def test_groups_keep_an_effect_within_them_and_drop_their_constants(rng):
    X, y, person = repeated_measures(rng)
    assert len(kept(SelectRelevant(dependence=None).fit(X, y))) > 4
    assert kept(SelectRelevant().fit(X.assign(person=person), y)) == [8]
    assert kept(SelectRelevant().fit(X, y, groups=person.astype(str))) == [8]


def test_covariates_and_groups_route_through_cross_validation(rng):
    X, y, person = repeated_measures(rng)
    model, y = make_pipeline(SelectRelevant(), DummyClassifier()), y > 0
    given = {"groups": person, "covariates": X[["constant0"]]}
    with sklearn.config_context(enable_metadata_routing=True):
        folds = cross_validate(
            model, X, y, cv=GroupKFold(2), params=given, return_estimator=True, return_indices=True
        )
    rows = folds["indices"]["train"][0]
    direct = SelectRelevant().fit(X.iloc[rows], y[rows], X.iloc[rows, :1], person[rows])
    assert_array_equal(folds["estimator"][0][0].pvalues_, direct.pvalues_)


def test_repeated_rows_and_copied_columns_count_once(rng):
    X, y = mixed(rng, 150)
    expected = SelectRelevant().fit(X, y)
    twice = pd.concat([X, X]).assign(copy=lambda t: t["n0"] * 2, constant=1, id=np.arange(300))
    with pytest.warns(NearhitWarning, match="as an ID.*'id'"):
        found = SelectRelevant().fit(twice, np.tile(y, 2))
    assert found.n_repeated_rows_ == 150
    assert_allclose(found.fwer_pvalues_, [*expected.fwer_pvalues_, expected.fwer_pvalues_[0], 1, 1])
    assert set(found.top_features_[-2:]) == {11, 12}


def test_a_leak_is_pointed_out_and_an_ordinary_table_gets_no_warning(rng):
    X, y = mixed(rng)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        SelectRelevant().fit(X, y)
    with pytest.warns(NearhitWarning, match="all but determined by column 'refund'"):
        SelectRelevant().fit(X.assign(refund=np.exp(y)), y > 1)


def test_directions_are_put_in_words(rng):
    X = pd.DataFrame(rng.normal(size=(1500, 4)), columns=["up", "down", "u", "gap"])
    X["plan"], X["gap"] = rng.choice(["a", "b", "c"], 1500), X["gap"].where(X["gap"] > -0.5)
    y = X["up"] - X["down"] + X["u"].abs() * 2 + 2 * X["gap"].isna() + 2 * (X["plan"] == "b")
    places = ["at high values", "at low values", "at both ends", "where missing", "at 'b'"]
    targets = {
        "higher": y,
        "more 'yes'": np.where(y > 3, "yes", "no"),
        "earlier events": survival(np.exp(-y), rng.random(1500) < 0.9),
    }
    for words, target in targets.items():
        results = SelectRelevant().fit(X, target).results_.sort_index()
        assert results["direction"].tolist() == [f"{words} {place}" for place in places]
        assert results["sign"].tolist()[:2] == [1, -1]


def test_a_peak_a_highest_category_and_an_effect_that_only_adds_are_told_truly(rng):
    X = pd.DataFrame({"hour": rng.integers(24, size=3000), "price": rng.normal(size=3000)})
    X["grade"] = rng.choice(list("ABCD"), 3000, p=[0.5, 0.3, 0.18, 0.02])
    X["rival"] = X["price"] + 0.5 * rng.normal(size=3000)
    y = 3 * np.exp(-((X["hour"] - 18) ** 2) / 8) + X["grade"].map({"A": 0, "B": 0, "C": 1, "D": 2})
    y += 0.8 * X["rival"] - X["price"] + 0.3 * rng.normal(size=3000)
    found = SelectRelevant().fit(X, y).results_.set_index("name")["direction"]
    assert found[["hour", "grade", "rival"]].tolist() == [
        "higher around 18",
        "higher at 'D'",
        "higher at high values, with price held fixed",
    ]


def test_categorical_features_names_covariates_too(rng):
    X, y = mixed(rng, 200)
    site = pd.DataFrame({"site": rng.integers(12, size=200)})
    declared = SelectRelevant(categorical_features=["site"]).fit(X, y, site)
    assert_allclose(declared.pvalues_, SelectRelevant().fit(X, y, site.astype("category")).pvalues_)


def test_a_feature_that_acts_only_with_a_covariate_names_it(rng):
    X, sex = rng.normal(size=(400, 3)), pd.Series(rng.choice([-1, 1], 400), name="sex")
    best = SelectRelevant().fit(X, X[:, 1] * sex + rng.normal(size=400), sex).results_.iloc[0]
    assert best[["name", "direction", "selected"]].tolist() == ["x1", "depends on sex", True]


def test_only_true_repeats_count_once(rng):
    X = np.r_[rng.normal(size=(300, 5)), np.zeros((200, 5))]
    rows, y = np.r_[np.arange(500), 0, 1, 2], rng.random(500) < np.repeat([0.2, 0.8], [300, 200])
    assert SelectRelevant().fit(X[rows], y[rows]).n_repeated_rows_ == 3


def test_a_few_codes_need_no_declaring(rng):
    X = rng.integers(9, size=(600, 3))
    results = (
        SelectRelevant().fit(X, (X[:, 1] % 3 == 1) + (X[:, 1] == 4) + rng.normal(size=600)).results_
    )
    assert results.loc[results["selected"], "direction"].to_dict() == {1: "higher at value 4"}


def test_many_classes_and_many_categories(rng):
    X = rng.integers(400, size=(1500, 2))
    fitted = SelectRelevant(task="classification", categorical_features="all").fit(X, X[:, 0] % 40)
    assert kept(fitted) == [0]


X, Y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"alpha": 1}, {}, "alpha is 1"),
        ({"control": "none"}, {}, "control is 'none'"),
        ({"pairs": True}, {}, "pairs is True"),
        ({"device": "cuda"}, {}, "device is 'cuda'"),
        ({}, {"y": [f"id {k}" for k in range(60)]}, "60 classes in 60 rows, as an ID"),
        ({}, {"X": 0 * X}, "No feature varies"),
        ({}, {"covariates": Y}, "covariates determine the target"),
        ({}, {"y": X[:, 0], "covariates": X[:, 0] ** 3}, "covariates determine the target"),
        ({}, {"covariates": Y[1:]}, "covariates has 59 row"),
        ({}, {"covariates": ["age"]}, "Give the covariates' values"),
        ({}, {"covariates": [f"site {k}" for k in range(60)]}, "too many for 60 rows.* as groups"),
        ({}, {"groups": Y}, "groups has 2 group.* in covariates"),
        ({}, {"groups": X}, "groups must be one column"),
        ({}, {"groups": [None, *range(59)]}, "groups has 1 missing"),
        ({}, {"y": survival(X[:, 0], Y > 1)}, "no events"),
        ({}, {"y": survival(X[:, 0], Y)}, "first a Boolean"),
    ],
)
def test_bad_input_names_the_remedy(options, given, message):
    with pytest.raises(ValueError, match=message):
        SelectRelevant(**options).fit(**{"X": X, "y": Y} | given)


def test_too_few_groups_for_anything_to_pass_are_pointed_out(rng):
    with pytest.warns(NearhitWarning, match="With 10 groups, hardly any effect"):
        SelectRelevant().fit(rng.normal(size=(60, 30)), Y, groups=np.arange(60) // 6)


def test_real_tables_give_the_known_answers(shared):
    X = pd.read_parquet(shared / "tables/life.parquet")
    y, country = X.pop(X.columns[-1]), X.pop("Country")
    constants = np.random.default_rng(0).normal(size=(country.nunique(), 5))[country.factorize()[0]]
    X[list("abcde")] = constants
    selected = set(SelectRelevant().fit(X, y, groups=country).get_feature_names_out())
    assert {"Schooling", "HIV/AIDS"} <= selected and not selected & set("abcde")


@pytest.mark.parametrize("are_numbers", [False, True])
def test_pair_features_let_a_logistic_regression_solve_xor(rng, are_numbers):
    X = rng.uniform(-1, 1, (1500, 6))
    X, y = X if are_numbers else X > 0, X[:, 1] * X[:, 4] > 0
    model = make_pipeline(PairFeatures(), LogisticRegression()).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > (0.93 if are_numbers else 0.999)


def test_pair_features_name_their_cells_and_give_zeros_for_the_unknown(rng):
    X = pd.DataFrame({"plan": rng.choice(["a", "b"], 200), "size": rng.choice([1.5, 4], 200)})
    fitted = PairFeatures().fit(X, (X["plan"] == "a") ^ (X["size"] > 2))
    new = pd.DataFrame({"plan": ["b", "z", "a"], "size": [1.5, 4, np.nan]}, [7, 8, 9])
    names = [f"plan is '{plan}' & size is {size}" for plan in "ab" for size in (1.5, 4)]
    added = pd.DataFrame([[0, 0, 1, 0], [0] * 4, [0] * 4], new.index, names, np.float32)
    assert_frame_equal(fitted.transform(new), new.join(added), check_column_type=False)
    assert fitted.transform(pl.from_pandas(new[:1])).row(0) == ("b", 1.5, 0, 0, 1, 0)


def test_pair_features_keep_a_matrix_sparse_and_add_nothing_to_noise(rng):
    X, y = genome(rng)
    expected = PairFeatures().fit_transform(X, y)
    assert_array_equal(expected[:, 30:].argmax(axis=1), 3 * X[:, 3] + X[:, -2])
    assert_array_equal(PairFeatures().fit_transform(sparse.csr_array(X), y).toarray(), expected)
    assert_array_equal(PairFeatures().fit_transform(X[:, 5:20], y), X[:, 5:20])
