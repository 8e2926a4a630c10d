"""The drivers, the other columns' roles, and the adjusted effects."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special
from sklearn.datasets import load_iris, load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

import nearhit
from benchmarks import dependent_rows
from nearhit import SelectDrivers, find
from nearhit._data.preparing import prepare
from nearhit._runtime import memory
from nearhit._runtime.blas import one_blas_thread
from nearhit._search import needs, selector
from nearhit._search.drivers import stepwise
from nearhit._search.drivers.basis import Basis
from nearhit._search.drivers.confirmation import Confirmation
from nearhit._search.drivers.model import Model
from nearhit._search.study import Study

KINDS = ["number", "counts", "classes", "many classes", "times"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noise(rng, n_rows, n_columns):
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


def target_of(signal, kind, rng):
    signal, errors = np.asarray(signal, float), rng.normal(size=len(signal))
    if kind == "number":
        return signal + errors
    if kind == "counts":
        return 1.0 * rng.poisson(6 * np.exp(signal / 3))
    if kind == "classes":
        return 1 * (rng.random(len(signal)) < special.expit(signal))
    if kind == "many classes":
        return np.array([*"dbaecf"])[np.digitize(signal + errors, [-2, -1, 0, 1, 2])]
    times, ends = rng.exponential(np.exp(-signal)), rng.exponential(3, len(signal))
    return np.asarray(np.rec.fromarrays([times < ends, np.minimum(times, ends)]))


def roles(found):
    return dict(found.features[["name", "role"]].to_numpy().tolist())


def ends(effects):
    return effects[["estimate", "low", "high"]].to_numpy()[0]


@pytest.mark.parametrize("kind", KINDS)
def test_each_column_gets_its_role(rng, kind):
    X = noise(rng, 800, 4).set_axis(["line", "bend", "proxy", "idle"], axis=1)
    X = X.assign(proxy=X["line"] + X["proxy"], twin=X["bend"] + 0.02 * rng.normal(size=800), flat=1)
    y = target_of(1.2 * X["line"] + 1.5 * (X["bend"].abs() - 0.8), kind, rng)
    X.loc[rng.random(800) < 0.05, "proxy"] = np.nan
    found = find(X, y, alpha=0.001, task="classification" if "classes" in kind else "regression")
    given = roles(found)
    assert {given.pop("bend"), given.pop("twin")} == {"driver", "stand-in"}
    assert given == dict(line="driver", proxy="explained", idle="unrelated", flat="untested")  # noqa: C408
    assert found.features.set_index("name").loc["proxy", "explained_by"] == ("line",)
    assert ("class" in found.effects) == (kind == "many classes")


@pytest.mark.parametrize("kind", ["number", "classes", "times"])
def test_effects_are_those_of_the_textbook_regression_and_a_reversal_is_flagged(rng, kind):
    stage = rng.choice(3, 1500, p=[0.45, 0.25, 0.3])
    treated = 1 * (rng.random(1500) < 0.1 + 0.4 * stage)
    y = target_of(1.5 * stage - 0.8 * treated - 1, kind, rng)
    X = pd.DataFrame({"stage": np.array([*"abc"])[stage], "treated": treated})
    found = find(X.assign(other=rng.integers(2, size=1500)), y)
    design = np.column_stack([treated, stage == 1, stage == 2]).astype(float)
    if kind == "times":
        fit = sm.PHReg(y["f1"], design, y["f0"]).fit()
    else:
        fit = (sm.OLS if kind == "number" else sm.Logit)(y, np.c_[design, np.ones(1500)]).fit()
    effects = found.effects.sort_values("name", ascending=False, kind="stable")
    assert effects[["reference", "value"]].to_numpy().tolist() == [[0, 1], ["a", "b"], ["a", "c"]]
    ours = effects[["estimate", "low", "high"]].to_numpy()
    ours = ours if kind == "number" else np.log(ours)
    assert ours[:, 0] == pytest.approx(fit.params[:3], abs=0.01 * fit.bse[:3].max())
    assert (ours[:, 2] - ours[:, 1]) / 3.92 == pytest.approx(fit.bse[:3], rel=0.08)
    assert found.features.query("reverses")["name"].tolist() == ["treated"]
    assert ends(found.effect("treated")) == pytest.approx(ends(effects))


def test_the_p_value_is_the_f_tests_with_its_share_of_the_error_rate(rng):
    X = pd.DataFrame({"dose": np.tile([0, 0, 1, 1], 20), "kind": np.tile([0, 1], 40)})
    y = 8 * X["dose"] + X["kind"] + rng.normal(size=80)
    found = find(X, y.to_numpy())
    assert found.features.set_index("name")["trend_p"]["kind"] > 0.01
    expected = sm.OLS(y, sm.add_constant(X)).fit().pvalues["kind"] / 0.6
    p = found.drivers.set_index("name").loc["kind", "p"]
    assert np.log(p) == pytest.approx(np.log(expected), rel=0.2)


def test_a_number_is_compared_at_its_quartiles_and_where_it_turns(rng):
    X = noise(rng, 3000, 2)
    effects = find(X, (2 * X["x0"] - X["x1"] ** 2 + rng.normal(size=3000)).to_numpy()).effects
    line, bend = (effects[effects["name"] == name] for name in X)
    quartiles = X["x0"].quantile([0.25, 0.75]).tolist()
    assert line[["reference", "value"]].to_numpy()[0] == pytest.approx(quartiles, abs=0.01)
    assert line["estimate"].item() == pytest.approx(2 * np.ptp(quartiles), abs=0.15)
    true = (bend["reference"] ** 2 - bend["value"] ** 2).tolist()
    assert len(true) == 3
    errors = (bend["high"] - bend["low"]) / 3.92
    assert errors.max() < 0.2
    assert ((bend["estimate"] - true).abs() < 3 * errors).all()


def test_any_column_has_an_effect_beside_the_covariates_and_drivers(rng):
    X = pd.DataFrame(rng.integers(2, size=(500, 3)), columns=["site", "smokes", "treated"])
    y = (X["site"] + 2 * X["smokes"] + rng.normal(size=500)).to_numpy()
    found = find(X.assign(flat=1), y, covariates="site")
    fit = sm.OLS(y, sm.add_constant(X)).fit()
    expected = [fit.params["treated"], *fit.conf_int().loc["treated"]]
    assert ends(found.effect("treated")) == pytest.approx(expected, abs=0.003)
    assert pickle.loads(pickle.dumps(found)).effect("treated").equals(found.effect("treated"))
    assert json.loads(found.to_json())["effects"][0]["estimate"] == found.effects["estimate"][0]
    for name, fault in {"site": "is a covariate", "flat": "constant", "nope": "nope"}.items():
        with pytest.raises(ValueError, match=fault):
            found.effect(name)


def test_missing_values_have_an_effect_but_a_single_row_has_none(rng):
    X = pd.DataFrame({"dose": rng.integers(2, size=400) * 1.0, "site": rng.choice([*"aab"], 400)})
    X.loc[:79, "dose"], X.loc[100, "site"] = np.nan, "c"
    X = X.sample(frac=1, random_state=0).reset_index(drop=True)
    y = X["dose"].fillna(3) + (X["site"] == "b") + 0.3 * rng.normal(size=400)
    effects = find(X, y.to_numpy()).effects.set_index("value")["estimate"]
    assert effects[[1, "(missing)", "b"]].tolist() == pytest.approx([1, 3, 1], abs=0.1)
    assert np.isnan(effects["c"])


@pytest.mark.parametrize("size", [2, 3])
def test_columns_that_act_only_together_are_drivers(rng, size):
    X = rng.integers(2, size=(500, 10))
    y = (X[:, :size].sum(axis=1) + (rng.random(500) < 0.1)) % 2
    drivers = SelectDrivers().fit(X, y).drivers_.sort_index()
    assert drivers.index.tolist() == list(range(size))
    assert drivers["partners"][0] == tuple(drivers["name"][1:])


def test_a_wide_table_gives_its_drivers_and_no_proxy(rng):
    X = noise(rng, 120, 1500)
    X["x2"] += X["x0"]
    fitted = SelectDrivers(pairs="none").fit(X, 2 * X["x0"] + X["x1"] + 0.5 * rng.normal(size=120))
    assert fitted.drivers_["name"].tolist() == ["x0", "x1"]
    assert fitted.drivers_["share"].tolist() == pytest.approx([4 / 5.25, 1 / 5.25], abs=0.1)
    assert fitted.transform(X).shape == (120, 2)


def test_groups_get_the_cluster_robust_interval(rng):
    person = rng.permutation(np.repeat(np.arange(80), 6))
    treated = rng.integers(2, size=80)[person]
    y = treated + rng.normal(size=80)[person] + rng.normal(size=480)
    found = find(pd.DataFrame({"treated": treated}), y, groups=person)
    fit = sm.OLS(y, sm.add_constant(treated)).fit(cov_type="cluster", cov_kwds={"groups": person})
    assert ends(found.effect("treated")) == pytest.approx(
        [fit.params[1], *fit.conf_int()[1]], abs=0.02
    )


@pytest.mark.parametrize("time", [None, np.arange(600)])
def test_a_level_for_each_group_leaves_the_interval_of_fixed_effects(rng, time):
    site = rng.integers(12, size=600)
    dose = 1 * (rng.random(600) < np.linspace(0.1, 0.9, 12)[site])
    X = pd.DataFrame({"site_id": [f"s{each}" for each in site], "dose": dose})
    y = dose + np.linspace(0, 6, 12)[site] + rng.normal(size=600)
    found = find(X, y, time=time)
    assert any("12 groups by site_id" in note for note in found.notes)
    fit = sm.OLS(y, np.c_[dose, np.eye(12)[site]]).fit()
    assert ends(found.effect("dose")) == pytest.approx(
        [fit.params[0], *fit.conf_int()[0]], abs=0.02
    )


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_walks_are_no_drivers_beside_a_true_one(seed):
    X, y = dependent_rows.walks(np.random.default_rng(seed), effect=0.5)
    assert SelectDrivers().fit(X, y).drivers_["name"].tolist() == ["x0"]


def series(rng, pattern):
    """Six noisy measures of one pattern, of which the last is the target, and the first adds."""
    cells = np.outer(pattern, rng.uniform(0.5, 2, 6)) + rng.normal(size=(len(pattern), 6))
    return dependent_rows.as_table(cells, 0.4)


def is_covered(found):
    (row,) = found.effect("x0").itertuples()
    return row.low <= 0.4 * (row.value - row.reference) <= row.high


@pytest.mark.parametrize("shared", ["wave", "week", "trend", "counted months"])
def test_columns_that_share_a_season_or_trend_are_no_drivers(shared):
    """At a true rate of 5%, more than 2 of 8 runs would have a chance of 0.6%."""
    times, n_false, n_missed = np.arange(400), 0, 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        period = 7 if shared == "week" else 12
        patterns = {"wave": np.sin(times / 2), "trend": times / 100}
        X, y = series(rng, patterns.get(shared, rng.normal(size=period)[times % period]))
        found = find(X.assign(month=times % 12 * (shared == "counted months")), y, pairs="none")
        assert roles(found)["x0"] == "driver"
        n_false += bool({*found.drivers["name"]} - {"x0", "month"})
        n_missed += not is_covered(found)
    assert n_false <= 2
    assert n_missed <= 2


@pytest.mark.parametrize("seed", range(3))
def test_the_effect_of_a_walk_is_that_on_the_changes(seed):
    X, y = dependent_rows.walks(np.random.default_rng(seed), effect=0.4)
    (row,) = find(X, y, pairs="none").effect("x0").itertuples()
    fit = sm.OLS(np.diff(y), np.diff(X["x0"]) / (row.value - row.reference)).fit()
    assert row.estimate == pytest.approx(fit.params[0], abs=2 * fit.bse[0])
    assert (row.high - row.low) / 3.92 < 2 * fit.bse[0]


def test_runs_that_are_sorted_by_the_target_keep_their_plain_effects(rng):
    X = noise(rng, 4000, 1).assign(grade=rng.integers(2, size=4000))
    y = (2 * X["x0"] + X["grade"] + 0.5 * rng.normal(size=4000)).to_numpy()
    order = np.argsort(np.argsort(y + 1e3 * rng.integers(5, size=4000)))
    found = find(X, y, time=order)
    assert found.effect("grade")["estimate"].item() == pytest.approx(1, abs=0.06)


def test_a_named_column_is_adjusted_for_what_predicts_it(rng):
    X = pd.DataFrame(rng.integers(2, size=(600, 6))).add_prefix("x")
    X["treated"] = 1 * (rng.random(600) < 0.2 + 0.6 * X["x1"])
    design = sm.add_constant(X[["treated", "x0", "x1"]])
    y = 2 * X["x0"] + 0.1 * X["x1"] + sm.OLS(rng.normal(size=600), sm.add_constant(X)).fit().resid
    found = find(X, y.to_numpy())
    assert found.drivers["name"].tolist() == ["x0"]
    fit = sm.OLS(y, design).fit()
    expected = [0, *fit.conf_int().loc["treated"]]
    assert ends(found.effect("treated")) == pytest.approx(expected, abs=0.015)


def test_a_curve_of_many_values_is_orthonormal_and_starts_with_the_exact_line(rng):
    values = rng.lognormal(size=20_000)
    basis = Basis(prepare(values[:, None]), 0)
    columns = basis.columns(0, basis.size)
    assert columns.T @ columns == pytest.approx(np.eye(basis.size), abs=0.01)
    assert np.corrcoef(columns[:, 0], values)[0, 1] == pytest.approx(1, abs=1e-10)
    assert basis.size_for(columns[:, [0]] + 9 * columns[:, [7]], 1) == 8


@pytest.mark.parametrize("free", [10**5, 5 * 10**5])
def test_a_search_that_cannot_fit_is_refused_at_its_start(rng, monkeypatch, free):
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: free)
    with pytest.raises(MemoryError, match=r"A search of 1,000 rows needs .* sample of the rows"):
        find(noise(rng, 1000, 2), rng.normal(size=1000))


def test_a_search_runs_only_the_threads_that_have_room(rng, monkeypatch):
    X, y = noise(rng, 1000, 4), rng.normal(size=1000)
    expected, threads = find(X, y, n_jobs=4).features, []
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    for module in (memory, needs):
        monkeypatch.setattr(module, "free_bytes", lambda: 7 * 10**6)
    search = selector.search
    monkeypatch.setattr(
        selector, "search", lambda s, *rest: threads.append(s.workers.n_threads) or search(s, *rest)
    )
    pd.testing.assert_frame_equal(find(X, y, n_jobs=4).features, expected)
    assert threads == [2]


def test_a_pair_that_only_the_drivers_see_may_lie_beyond_the_candidates(rng, monkeypatch):
    """In a long table, the candidates are fewer than the columns among which pairs are sought."""
    monkeypatch.setattr(stepwise, "_MOST_CANDIDATES", 2)
    X = noise(rng, 1500, 30)
    y = 9 * X["x0"] + X["x1"] * X["x2"] + rng.normal(size=1500)
    assert set(find(X, y, pairs="none").drivers["name"]) == {"x0", "x1", "x2"}


def test_blas_has_one_thread_during_a_search_and_its_own_number_afterwards(rng, monkeypatch):
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    search, seen = selector.search, []
    monkeypatch.setattr(selector, "search", lambda *given: seen.append(counts()) or search(*given))
    with threadpool_limits(2, "blas"):
        before = counts()
        find(noise(rng, 100, 2), rng.normal(size=100))
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        seen.append(counts())
        second.__exit__(None, None, None)
        assert seen == [{1}, {1}] and counts() == before


def test_a_cohort_that_is_filed_by_risk_is_no_series(rng):
    X = noise(rng, 600, 2)
    y = target_of(X["x0"] + 0.4 * X["x1"], "times", rng)
    rows = np.argsort(X["x0"] + y["f0"]).to_numpy()
    filed = find(X.iloc[rows].reset_index(drop=True), y[rows])
    assert ends(filed.effect("x1")) == pytest.approx(ends(find(X, y).effect("x1")), rel=1e-3)


def test_a_grade_that_sets_the_target_is_its_driver_and_no_grouping(rng):
    grade = rng.integers(30, size=3600)
    X = noise(rng, 3600, 1).assign(grade=[f"g{each}" for each in grade])
    X["x0"] += grade / 20
    found = find(X, grade + 0.1 * rng.normal(size=3600))
    assert roles(found) == {"grade": "driver", "x0": "explained"}


def test_the_adjusted_curve_is_drawn_beside_the_crude_one(rng):
    X = noise(rng, 2000, 2)
    X["x1"] += X["x0"]
    y = 3 * X["x1"] - X["x0"] + 0.3 * rng.normal(size=2000)
    ax = nearhit.plot.effect(X, y, "x0", adjust="drivers")
    crude, adjusted = ax.lines[0], max(ax.lines, key=lambda line: len(line.get_xdata()))
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in (crude, adjusted)]
    assert slopes == pytest.approx([2, -1], abs=0.15)
    plt.close("all")


@pytest.mark.parametrize(
    ("load", "names"),
    [
        (load_iris, {"petal length (cm)", "petal width (cm)"}),
        (load_wine, {"flavanoids", "color_intensity", "proline"}),
    ],
)
def test_classes_that_can_be_separated_have_drivers(load, names):
    fitted = SelectDrivers(dependence=None).fit(*load(return_X_y=True, as_frame=True))
    assert set(fitted.drivers_["name"]) == names


@parametrize_with_checks([SelectDrivers()])
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_proxies_of_bent_and_joint_effects_are_seldom_drivers(kind):
    """At a true rate of 5%, more than 5 of 40 runs would have a chance of 1.4%."""
    n_false = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = noise(rng, 300, 10) + rng.normal(size=(300, 1))
        signal = np.sin(X["x0"]) + X["x1"] * (1 + (X["x0"] > 0)) / 2
        task = "classification" if "classes" in kind else "regression"
        drivers = SelectDrivers(task=task).fit(X, target_of(signal, kind, rng)).drivers_
        sets = ({row.name, *row.stand_ins} for row in drivers.itertuples())
        n_false += any(each.isdisjoint({"x0", "x1"}) for each in sets)
    assert n_false <= 5


@pytest.mark.parametrize("kind", ["number", "classes"])
def test_a_long_table_keeps_its_columns_by_level_to_the_same_end(rng, kind, monkeypatch):
    X = noise(rng, 900, 5).assign(group=rng.choice([*"abcd"], 900))
    y = target_of(X.x0**2 + X.x1 * X.x2 + (X.group == "b"), kind, rng)
    expected = find(X, y)
    monkeypatch.setattr("nearhit._stats.design._MOST_CELLS_WRITTEN_OUT", 0)
    monkeypatch.setattr("nearhit._search.drivers.least_squares._MOST_ROWS_WRITTEN_OUT", 0)
    found = find(X, y)
    assert len(found.drivers) == 4
    for name in ("drivers", "effects", "pairs"):
        pd.testing.assert_frame_equal(
            getattr(found, name), getattr(expected, name), rtol=1e-5, atol=0
        )


def test_a_reduced_design_tests_as_the_full_one_before_the_family_is_fitted(rng, monkeypatch):
    """The first fit is a constant, which must not take over the scale of the reduced design."""
    X = noise(rng, 4000, 13)
    X["x12"] += X.x0
    study = Study.of(X, target_of(2 * X.x0 + 0.3 * X.x12 + 3, "classes", rng))
    model, place = Model(study, study.null.fit.residuals), study.columns.place[12]
    model.set_candidates(np.arange(13))
    for member in study.columns.place[:12]:
        model.grow(member, 3)
    confirmation = Confirmation(model, study.null.family, study.null.fit, 5)
    reduced = confirmation.test(place).evidence
    monkeypatch.setattr("nearhit._search.drivers.confirmation._WORK_IN_FULL", np.inf)
    assert 5 < reduced == pytest.approx(confirmation.test(place).evidence, rel=0.15)
