"""Ordinary tables get right answers with no option given."""

import numpy as np
import pandas as pd
import pytest
from cases import AS_PUBLISHED
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nearhit
from benchmarks import ordinary_tables
from nearhit import MultiSURF, NearhitWarning, ReliefF, RReliefF
from nearhit._cli import main
from nearhit._data.preparing import prepare
from nearhit._data.profile import profile

RNG = np.random.default_rng
SORTED = np.arange(200) < 100


def noise(n=200, a=3, seed=0):
    return pd.DataFrame(RNG(seed).normal(size=(n, a))).add_prefix("x")


def scores(X, y, method=ReliefF, **options):
    return method(**options).fit(X, y).feature_importances_


@pytest.mark.parametrize("name", ordinary_tables.MADE_UP)
def test_true_features_rank_first(name):
    X, y, n_true = ordinary_tables.MADE_UP[name](RNG(0))
    fitted = (RReliefF if len(set(y)) > 2 else ReliefF)(n_true).fit(X, y)
    assert fitted.get_support(indices=True).tolist() == list(range(n_true))


@pytest.mark.parametrize("method", [ReliefF, RReliefF, MultiSURF])
@pytest.mark.parametrize("kind", ["gaussian", "uniform", "genotypes", "additive"])
def test_clean_tables_of_one_kind_keep_the_published_scores(method, kind):
    rng, options = RNG(0), {"categorical_features": "all"} if kind == "genotypes" else {}
    X = {"gaussian": rng.normal(size=(150, 60)), "uniform": rng.random((150, 60))}.get(
        kind, rng.binomial(2, rng.uniform(0.05, 0.5, 60), size=(150, 60))
    )
    y = rng.normal(size=150) if method is RReliefF else rng.integers(2, size=150)
    assert_array_equal(
        scores(X, y, method, **options), scores(X, y, method, **options, **AS_PUBLISHED)
    )


@pytest.mark.parametrize(
    ("column", "clipped"),
    [
        (np.r_[np.linspace(0, 8, 99), 900], np.r_[np.linspace(0, 8, 99), 10]),
        (np.r_[[-999] * 3, np.linspace(1, 5, 97)], np.r_[[0] * 3, np.linspace(1, 5, 97)]),
        (np.r_[[0] * 50, [1] * 45, [9] * 5], np.r_[[0] * 50, [1] * 45, [1.25] * 5]),
        (np.r_[[0] * 85, 1:15, 500], np.r_[[0] * 85, 1:15, 17.5]),
        (np.r_[[0] * 99, 500], np.r_[[0] * 99, 500]),
    ],
)
def test_far_outliers_are_pulled_in_and_stay_apart(column, clipped):
    X, y = noise(100), np.arange(100) % 2
    for container in (np.asarray, sparse.csr_array):
        fitted = ReliefF(ramp=False).fit(container(X.assign(x=column).to_numpy()), y)
        expected = scores(X.assign(x=clipped), y, **AS_PUBLISHED)
        assert_allclose(fitted.feature_importances_, expected, atol=1e-12)
        assert fitted.is_clipped_.tolist() == [False] * 3 + [(column != clipped).any()]
    fitted = RReliefF().fit(X, column * 1.0)
    assert_allclose(
        fitted.feature_importances_, scores(X, clipped, RReliefF, **AS_PUBLISHED), atol=1e-12
    )
    assert fitted.target_is_clipped_ == (column != clipped).any()


@pytest.mark.parametrize(
    ("n_values", "ramped"),
    [((2, 3), False), ((2, 4), True), ((5, 7), False), ((10, 40), True), ((11, 40), False)],
)
def test_the_ramp_comes_where_steps_differ(n_values, ramped):
    X = np.column_stack([RNG(count).permutation(200) % count for count in n_values])
    fitted = ReliefF().fit(X, SORTED)
    assert fitted.ramp_ == ((0.05, 0.10) if ramped else False)
    assert_array_equal(fitted.feature_importances_, scores(X, SORTED, ramp=ramped))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(200)),
        ("n", RNG(0).permutation(600)[:200] * 1.0),
        ("n", [f"P{i}" for i in range(200)]),
        ("customerID", np.arange(200) * 977),
    ],
)
def test_an_id_is_left_out_and_never_selected(name, values):
    X = noise().assign(**{name: values})
    with pytest.warns(NearhitWarning, match=f"Left out as an ID.*'{name}'.*scale='range'"):
        fitted = ReliefF(4).fit(X, SORTED)
    assert_allclose(fitted.feature_importances_, [*scores(noise(), SORTED), 0], atol=1e-12)
    assert fitted.is_id_.tolist() == (~fitted.get_support()).tolist() == [False] * 3 + [True]
    assert fitted.top_features_[-1] == 3
    assert not ReliefF(scale="range").fit(X, SORTED).is_id_.any()


@pytest.mark.parametrize(
    "values",
    [
        np.sort(RNG(0).normal(size=200)),
        np.sort(RNG(0).choice(100_000, 200, replace=False)),
        np.sort(RNG(0).integers(18, 90, 200)),
        pd.date_range("2024-01-01", periods=200, freq="s"),
    ],
)
def test_a_sorted_measurement_is_no_id(values):
    assert ReliefF().fit(noise().assign(x=values), SORTED).top_features_[0] == 3


def test_ranks_are_no_ids():
    assert not ReliefF().fit(noise(a=5).rank(), SORTED).is_id_.any()


@pytest.mark.parametrize(
    "learner",
    [
        nearhit.WeightedKNNClassifier(),
        nearhit.BackwardSelection(),
        nearhit.ReliefTreeClassifier(),
        nearhit.ReliefRuleClassifier(),
    ],
    ids=repr,
)
def test_learners_predict_as_if_there_were_no_id(learner):
    X, new = noise() + np.outer(SORTED, [2, 0, 0]), noise(seed=1)
    expected = learner.fit(X, SORTED).predict(new)
    learner.fit(X.assign(row=range(200)), SORTED)
    assert_array_equal(learner.predict(new.assign(row=range(200, 400))), expected)


def test_a_long_mixed_table_gets_more_neighbours():
    X, y = noise(3000), np.arange(3000) % 2
    mixed, few = X.assign(kind=X["x0"] > 0), {"n_iterations": 50}
    fitted = ReliefF(**few).fit(mixed, y)
    assert fitted.n_neighbors_ == 20
    assert_array_equal(
        fitted.feature_importances_, scores(mixed, y, ramp=True, n_neighbors=20, **few)
    )
    assert ReliefF(**few).fit(mixed, np.arange(3000) < 150).n_neighbors_ == 15
    assert ReliefF(**few).fit(X, y).n_neighbors_ == 10
    assert ReliefF(ramp=False, **few).fit(mixed, y).n_neighbors_ == 10


@pytest.mark.parametrize("seed", range(30))
def test_the_quick_proofs_agree_with_sorting(seed, monkeypatch, backend):
    rng = RNG(seed)
    n, makers = (
        rng.choice([25, 300, 700]),
        [rng.normal, rng.uniform, rng.lognormal, rng.standard_cauchy],
    )
    X = np.column_stack(
        [make(size=n) for make in makers] + [rng.integers(k, size=n) for k in (2, 3, 3, 4)]
    )
    X[:, 6] *= rng.choice([1, 0.1, 7])
    X[rng.random(X.shape) < 0.002] = rng.choice([np.nan, 9])
    X = [X, X[:, 4:], X.astype(np.float32), np.nan_to_num(X[:, 4:]).astype(np.int8)][seed % 4]
    quick = profile(prepare(X))
    monkeypatch.setattr("nearhit._data.profile.count_plain_values", lambda table: table.span * 0)
    np.testing.assert_equal(quick, profile(prepare(X)))


def test_a_long_table_has_the_ranges_of_its_known_values(backend):
    X = RNG(0).normal(size=(9001, 9))
    X[0, 0], X[-1, 1], X[4001, 2], X[-1, 3], X[-2, 4] = np.nan, np.nan, np.nan, 7, -7
    for cells in (X, np.nan_to_num(X)):
        table = prepare(cells)
        np.testing.assert_equal(table.low, np.nanmin(cells, axis=0))
        np.testing.assert_equal(table.span, np.nanmax(cells, axis=0) - table.low)
        np.testing.assert_equal(table.missing, np.isnan(cells).sum(axis=0))


def test_a_tree_still_cuts_among_outliers():
    x = np.r_[np.linspace(0, 1, 184), np.linspace(100, 101, 8), np.linspace(200, 201, 8)]
    tree = nearhit.ReliefTreeClassifier().fit(x[:, None], (x > 50) & (x < 150))
    assert tree.predict([[0.5], [100.5], [200.5]]).tolist() == [False, True, False]


@pytest.mark.parametrize("estimator", [ReliefF(), nearhit.IterativeRelief()], ids=repr)
def test_copies_count_once_and_share_a_score(estimator):
    X = noise().assign(kind=RNG(0).choice(["a", "b"], 200))
    y = X["x0"] * X["x1"] > 0
    expected = estimator.fit(X, y).feature_importances_[[0, 1, 2, 3, 0, 0, 3]]
    estimator.fit(X.assign(again=X["x0"], thrice=X["x0"], same=X["kind"]), y)
    assert estimator.copy_of_.tolist() == [0, 1, 2, 3, 0, 0, 3]
    assert_allclose(estimator.feature_importances_, expected, atol=1e-12)


@pytest.mark.parametrize("estimator", [ReliefF(), RReliefF()])
def test_rescaled_copies_count_once(estimator):
    X = noise()
    y = (X["x0"] * X["x1"] > 0) * 1
    expected = estimator.fit(X, y).feature_importances_[[0, 1, 2, 0, 0, 0]]
    estimator.fit(X.assign(negated=-X["x0"], fahrenheit=1.8 * X["x0"] + 32, half=X["x0"] / 2), y)
    assert_allclose(estimator.feature_importances_, expected, atol=1e-12)


@pytest.mark.parametrize("is_nominal", [False, True])
@pytest.mark.parametrize("spread", [0.05, 0.5])
def test_near_copies_of_the_true_feature_all_beat_noise(spread, is_nominal):
    rng = RNG(0)
    z = rng.normal(size=600)
    X = np.c_[z[:, None] + rng.normal(0, spread, (600, 20)), rng.normal(size=(600, 5))]
    X, y = np.digitize(X, [-0.5, 0.5]) if is_nominal else X, z + rng.normal(0, 0.7, 600) > 0
    estimator = ReliefF(categorical_features="all" if is_nominal else "auto")
    scores = estimator.fit(X, y).feature_importances_
    assert scores[:20].min() > scores[20:].max()
    assert_allclose(estimator.fit(X[::-1, ::-1], y[::-1]).feature_importances_[::-1], scores)


def test_a_column_that_differs_in_its_last_row_is_no_copy():
    X = RNG(0).integers(3, size=(3000, 2))[:, [0, 0, 0, 1]]
    X[-1, 1] = (X[-1, 1] + 1) % 3
    fitted = ReliefF(n_iterations=5).fit(X, np.arange(3000) % 2)
    assert fitted.copy_of_.tolist() == [0, 1, 0, 3]


def test_constant_and_empty_columns_rank_last():
    rounding = np.where(SORTED, 0.3, 0.1 + 0.2)
    fitted = ReliefF().fit(noise().assign(empty=np.nan, rounding=rounding), SORTED)
    assert fitted.feature_importances_[3:].tolist() == [0, 0]
    assert fitted.feature_importances_.min() < 0
    assert fitted.top_features_[3:].tolist() == [4, 3]
    assert fitted.get_support().tolist() == [True, True, True, False, True]


def test_prices_are_no_classes():
    prices = RNG(0).lognormal(12, 0.4, 200).round(-3).astype(int)
    with pytest.raises(ValueError, match=r"different numbers.*RReliefF"):
        ReliefF().fit(noise(), prices)
    assert len(ReliefF().fit(noise(), prices.astype(str)).classes_) == len(set(prices))
    assert len(ReliefF().fit(noise(), np.arange(200) % 40).classes_) == 40


def test_commands_say_what_was_chosen(tmp_path, capsys):
    X = noise().assign(bit=np.arange(200) % 2, row=range(200), again=lambda X: X["x1"], y=SORTED)
    X.loc[7, "x0"] = 999
    X.to_csv(tmp_path / "table.csv", index=False)
    main(["rank", str(tmp_path / "table.csv")])
    said = capsys.readouterr().err
    for words in ("ramp: ", "clipped in: x0", "again = x1", "column 'row'", "--scale range"):
        assert words in said
    published = ["--no-ramp", "--scale", "range", "--missing", "class", "--format", "csv"]
    main(["rank", str(tmp_path / "table.csv"), *published, "-o", str(tmp_path / "scores.csv")])
    assert "ramp" not in capsys.readouterr().err
    found = pd.read_csv(tmp_path / "scores.csv", index_col="name")["score"][X.columns[:-1]]
    assert_allclose(found, scores(X.iloc[:, :-1], SORTED, **AS_PUBLISHED), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "leader", "within"),
    [("telco", "Contract", 3), ("bank", "duration", 1), ("ames", "Overall Qual", 5)],
)
@pytest.mark.parametrize("n_rows", [1500, 6000])
@pytest.mark.slow
def test_real_tables(shared, name, leader, within, n_rows):
    table = pd.read_parquet(shared / "tables" / f"{name}.parquet")
    X, y = ordinary_tables.sample_with_noise(RNG(0), table, n_rows)
    ranked = X.columns[(RReliefF if name == "ames" else ReliefF)().fit(X, y).top_features_]
    assert leader in ranked[:within]
    assert not ranked[: len(ranked) // 4].str.startswith("noise").any()
