"""Series, panels and groups that nobody declared, and independent rows that only look like them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import load_iris

import nearhit
from benchmarks import dependent_rows as cases
from nearhit import NearhitWarning, SelectMinimal, SelectRelevant, SelectSignificant
from nearhit._cli import main
from nearhit._stats.autocorrelation import against_white_noise
from nearhit._stats.clusters import Clusters
from nearhit._stats.serial import Serial

pytestmark = pytest.mark.usefixtures("nothing_to_compile")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def passed(X, y, **options):
    return SelectRelevant(**options).fit(X, y).get_feature_names_out().tolist()


def test_the_design_effect_is_bartletts_sum_over_all_lags(rng):
    values = cases.autoregressive(rng, 0.8, 150)[:, :2]
    values -= values.mean(axis=0)
    first, second = (np.correlate(v, v, "full")[150:] / (v @ v) for v in values.T)
    expected = 1 + 2 * (first * second / (1 - np.arange(1, 150) / 150)).sum()
    rows = rng.permutation(150)
    variance = Serial(rows.argsort()).variance(values[rows, :1], np.ones((150, 1)))
    assert expected > 2
    assert_allclose(variance.design_effects(values[rows, 1:]), [expected])


def test_whitening_a_walk_gives_its_steps(rng):
    steps = rng.normal(size=(3000, 1))
    walk = steps.cumsum(axis=0)
    found = Serial(np.arange(3000)).whitenings(walk - walk.mean())[0].apply(walk)
    assert stats.pearsonr(found[1:, 0], steps[1:, 0]).statistic > 0.99


def test_the_test_within_groups_knows_the_means_that_it_took_out(rng):
    clusters = Clusters(np.arange(400) // 2, tests_within=True)
    (whitening,) = clusters.whitenings(values := rng.normal(size=(400, 2)))
    residuals, column = np.hsplit(whitening.apply(values), 2)
    variance = whitening.dependence.variance(residuals, np.ones((400, 1)))
    assert_allclose(variance.design_effects(column), [2])


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_white_noise_is_seldom_taken_for_a_series(rng, share):
    evidence = against_white_noise(1.0 * (rng.random((300, 3000)) < share))
    assert np.mean(evidence > -np.log(0.05)) < 0.07


@pytest.mark.parametrize("name", [name for name in cases.SCENARIOS if "rare" not in name])
def test_a_true_effect_is_found_among_dependent_rows(rng, name):
    assert "x0" in passed(*cases.SCENARIOS[name](rng, 0.7))


@pytest.mark.slow
@pytest.mark.parametrize("name", cases.SCENARIOS)
def test_dependent_rows_give_few_false_finds(name):
    found = [cases.false_finds(*cases.SCENARIOS[name](np.random.default_rng(s))) for s in range(8)]
    assert np.sum(found, axis=0).max() <= stats.binom.isf(0.001, 8, 0.05)


def test_a_common_trend_is_told_as_such_and_independence_can_be_asked_for(rng):
    X, y = cases.as_table(cases.autoregressive(rng, 1) + np.arange(400)[:, None], 0)
    with pytest.warns(NearhitWarning, match="worth only about .* Only changes from row to row"):
        found = nearhit.find(X, y)
    assert found.features["confounded"].all() and not found.features["selected"].any()
    assert set(found.features["direction"]) == {"can't be told from a common trend"}
    assert any("allowed for the order of the rows: the 400 rows" in note for note in found.notes)
    assert len(passed(X, y, dependence=None)) == 5


def test_a_declared_time_gives_the_result_of_the_sorted_rows(rng, tmp_path, capsys):
    X, y = cases.walks(rng, 0.5)
    expected, rows = SelectRelevant().fit(X, y), rng.permutation(400)
    found = SelectRelevant().fit(X.iloc[rows], y[rows], time=rows / 12)
    assert_allclose(found.pvalues_, expected.pvalues_, rtol=1e-6)
    X.assign(t=np.arange(400), y=y).iloc[rows].to_csv(path := tmp_path / "walks.csv", index=False)
    main(["find", str(path), "--time", "t", "--format", "csv", "-o", str(tmp_path / "found.csv")])
    assert_allclose(pd.read_csv(tmp_path / "found.csv")["p"], expected.results_["p"], rtol=1e-6)
    assert "allowed for the order in time" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["find", str(path), "--time", "t", "--independent"])
    assert "--time and --independent contradict" in capsys.readouterr().err


def test_groups_that_are_found_count_as_if_declared_and_a_category_is_still_tested(rng):
    X, y = cases.panel("shuffled")(rng, 0.7)
    declared = SelectRelevant().fit(X, y, groups=X["nr"])
    assert_allclose(SelectRelevant().fit(X, y).pvalues_, declared.pvalues_)
    assert passed(X, y) == ["x0"]
    assert passed(X.astype({"nr": "category"}), y) == ["x0", "nr"]


def test_the_hour_is_tested_but_a_column_that_only_shares_its_season_is_not(rng):
    X, y = cases.seasons(rng)
    assert passed(X.assign(hour=np.arange(400) % 12), y) == ["hour"]


@pytest.mark.parametrize("keys", ["ya", "yabc", "abcy", "ayb", "yz"])
def test_a_file_sorted_by_the_target_and_features_keeps_its_p_values(rng, keys):
    """As a table of frequencies is, once its rows are written out."""
    table = pd.DataFrame(rng.integers([2, 3, 2], size=(600, 3)), columns=list("abc"))
    table["z"] = rng.normal(size=600)
    table["y"] = rng.random(600) < 0.3 + 0.25 * table.a + 0.1 * table.b
    table = table.sort_values(list(keys))
    y = table.pop("y")
    expected = SelectRelevant(dependence=None).fit(table, y).pvalues_
    assert expected[0] < 1e-4
    np.testing.assert_allclose(SelectRelevant().fit(table, y).pvalues_, expected)


def test_classes_in_blocks_are_found_though_their_rows_come_in_batches(rng):
    y, batches = np.arange(360) // 120, np.arange(360) // 8
    X = rng.normal(size=(360, 2)) + 0.6 * rng.normal(size=(45, 2))[batches]
    X[:, 0] += 3 * y
    assert SelectRelevant().fit(X, y).get_support().tolist() == [True, False]


def test_unrelated_trends_of_twenty_rows_do_not_pass(rng):
    tables = rng.normal(size=(20, 20, 6)) + np.arange(20)[:, None] * rng.normal(0, 0.3, (20, 1, 6))
    wrong = [SelectRelevant().fit(each[:, 1:], each[:, 0]).get_support().any() for each in tables]
    assert sum(wrong) <= 3


@pytest.mark.parametrize("shape", [(2,) * 6, (3, 3, 2, 3, 4, 2), (4, 5, 6)])
def test_a_factorial_design_in_standard_order_keeps_its_p_values(rng, shape):
    X = pd.DataFrame(list(np.ndindex(*shape))).add_prefix("f")
    y = 2 * (X.f0 == X.f1) + X.f0 + X.f2 + 0.3 * rng.normal(size=len(X))
    X["noise"] = rng.normal(size=len(X))
    expected = SelectRelevant(dependence=None).fit(X, y).pvalues_
    assert expected[0] < 1e-3
    np.testing.assert_allclose(SelectRelevant().fit(X, y).pvalues_, expected)


def test_a_shared_weekly_pattern_passes_only_the_true_column(rng):
    tables = (cases.weekly(rng, 0.4) for _ in range(10))
    passed = np.array([SelectRelevant().fit(*table).get_support() for table in tables])
    assert passed[:, 0].all()
    assert passed[:, 1:].any(axis=1).sum() <= 2


def test_partners_that_hide_a_weekly_pattern_pass_no_column(rng):
    """Within their cells the pattern is too faint to find, but still shared."""
    tables = (cases.weekly(rng) for _ in range(16))
    assert (
        sum(SelectRelevant().fit(X, y > np.median(y)).get_support().any() for X, y in tables) <= 2
    )


def test_a_hazard_that_drifts_passes_no_unrelated_walk(rng):
    n_wrong = 0
    for walks in rng.normal(size=(10, 400, 6)).cumsum(axis=1) / 10:
        times, ends = rng.exponential(np.exp(-walks[:, 0])), rng.exponential(2, 400)
        y = np.rec.fromarrays([times < ends, np.minimum(times, ends)])
        n_wrong += SelectRelevant().fit(walks[:, 1:], y).get_support().any()
    assert n_wrong <= 2


def test_an_exact_sum_in_a_series_has_no_interactions(rng):
    X = (rng.normal(size=(1500, 5)).cumsum(axis=0) // 7 % 3).astype(int)
    found = SelectRelevant().fit(X, X[:, :4] @ [1.0, 2.1, 4.3, 8.7])
    assert found.get_support()[:4].all()
    assert found.pairs_.empty


def test_a_short_yearly_series_is_not_taken_for_a_sorted_file(rng):
    X, y = cases.as_table(cases.autoregressive(rng, 0.3, 40) + np.arange(40)[:, None] / 8, 0)
    X = X.assign(year=np.arange(1950, 1990), people=np.arange(40) ** 1.5)
    assert passed(X, y) == [] and len(passed(X, y, dependence=None)) == 6


def test_too_few_groups_are_named(rng):
    patient = rng.integers(6, size=300)
    X, y = cases.as_table(3 * rng.normal(size=(6, 6))[patient] + rng.normal(size=(300, 6)), 0)
    notes = nearhit.find(X.assign(patient=patient), y).notes
    assert any("the 6 groups by patient, which are too few" in note for note in notes)


@pytest.mark.parametrize("key", ["target", "feature", "classes", "date", "experiment"])
def test_independent_rows_that_are_sorted_keep_their_p_values(rng, key):
    X, y = cases.as_table(rng.normal(size=(480, 6)), 0.6)
    if key == "experiment":
        levels = np.unravel_index(np.arange(480) % 48, (4, 3, 2, 2))
        X = pd.DataFrame(np.transpose(levels)).add_prefix("x")
        y = X.to_numpy() @ [0.5, 0.5, 0.5, 0] + rng.normal(size=480)
    elif key == "date":
        X["x0"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((300 * X["x0"]).round(), "D")
    y = y > 0 if key == "classes" else y
    rows = np.argsort({"feature": X["x0"], "experiment": np.arange(480)}.get(key, y), kind="stable")
    X, y = X.iloc[rows], y[rows]
    found, expected = (SelectRelevant(dependence=each).fit(X, y) for each in ("auto", None))
    assert_array_equal(found.pvalues_, expected.pvalues_)
    assert found.get_support()[0]


def test_iris_keeps_its_finds():
    assert len(passed(*load_iris(return_X_y=True, as_frame=True))) == 4


def test_select_and_the_permutation_test_pass_no_unrelated_walk(rng):
    X, y = cases.walks(rng)
    assert SelectMinimal(dependence=None).fit(X, y).curve_["explained"].max() > 0.6
    assert not SelectMinimal().fit(X, y).get_support().any()
    plain = SelectSignificant(n_permutations=39, dependence=None)
    assert plain.fit(X, y).get_support().any()
    assert not plain.set_params(dependence="auto").fit(X, y).get_support().any()
    assert nearhit.interactions(None, X, y, dependence=None)["fwer_p"].min() < 0.05
    assert nearhit.interactions(None, X, y)["fwer_p"].min() > 0.05


def test_a_series_is_validated_on_later_rows(rng):
    order, rows = rng.permutation(100), rng.permutation(100)
    folds = list(Serial(order).folds(5, np.zeros(100), rows))
    times = [[order.argsort()[rows[part]] for part in fold] for fold in folds]
    assert all(fitted.max() < held_out.min() for fitted, held_out in times)
    assert sorted(np.concatenate([held_out for _, held_out in times])) == list(range(50, 100))


@pytest.mark.parametrize(
    ("options", "time", "message"),
    [
        ({"dependence": "none"}, None, "dependence is 'none'"),
        ({}, np.arange(9), "time must be one column"),
        ({}, ["early", "late"] * 200, "time holds labels"),
        ({}, [np.nan, *range(399)], "time lacks 1 value"),
    ],
)
def test_bad_input_names_the_remedy(rng, options, time, message):
    with pytest.raises(ValueError, match=message):
        SelectRelevant(**options).fit(*cases.walks(rng), time=time)


@pytest.mark.slow
def test_the_weather_matters_for_bikes(shared):
    X = pd.read_csv(shared / "textbook/bikeshare.csv").drop(columns=["casual", "registered"])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert {"hr", "temp", "hum", "weathersit"} <= set(passed(X, X.pop("bikers")))
