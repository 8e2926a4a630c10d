"""The k-d tree, counts for identical rows, idle rows and means by columns change no score."""

import cases
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from test_against_reference import assert_agrees

from nearhit import SURF, ContextualMerit, Relief, ReliefF, RReliefF, WeightedKNNRegressor
from nearhit._runtime.workers import forced_backend, forced_shortcuts


def scores(estimator, X, y, *shortcuts):
    with forced_backend("compiled"), forced_shortcuts(*shortcuts):
        return estimator.fit(X, y).feature_importances_


def assert_all_agree(rng, X, nominal, options):
    y, places = cases.labels(rng, len(X)), cases.neighbour_options(rng)
    assert_agrees(ReliefF, reference.relieff, X, y, nominal, **options, **places)
    assert_agrees(ReliefF, reference.relieff, X, y, nominal, merit=True, **options)
    assert_agrees(Relief, reference.relief, X, y, nominal, **options)
    assert_agrees(ContextualMerit, reference.contextual_merit, X, y, nominal, **options)
    costs = rng.uniform(1, 9, (len(set(y)),) * 2) * (1 - np.eye(len(set(y))))
    by_costs = {"cost_matrix": costs, "cost_rule": "diff"}
    assert_agrees(ReliefF, reference.relieff, X, y, nominal, **options, **by_costs)
    y = cases.numbers(rng, len(X))
    assert_agrees(RReliefF, reference.rrelieff, X, y, nominal, **options, **places)


@pytest.mark.parametrize("seed", range(30))
def test_tree_gives_the_reference(seed, capsys):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, a=rng.choice([1, 2, 5, 9]), missing_share=0)
    options = cases.metric_options(rng, nominal) | {"p": 1 + (seed % 3 == 0)}
    if seed % 4 == 0:
        options["n_iterations"] = int(rng.integers(1, len(X)))
    with forced_backend("compiled"), forced_shortcuts("tree"):
        assert_all_agree(rng, X, nominal, options)
        ReliefF(verbose=True).fit(X, np.arange(len(X)) % 2)
    assert "k-d tree" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(100, 124))
def test_counts_give_the_reference(backend, seed):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, n=rng.choice([3, 9, 40]), a=rng.choice([1, 3, 9]))
    X = X[rng.choice(len(X), 90, p=rng.dirichlet(np.ones(len(X)) / 2))]
    options = cases.metric_options(rng, nominal) | {"n_iterations": 40 if seed % 3 == 0 else None}
    with forced_shortcuts("counts", *["tree"] * (seed % 2)):
        assert_all_agree(rng, X, nominal, options)


def test_zeros_and_missing_values_of_either_sign_are_identical(capsys):
    X = np.random.default_rng(0).normal(size=(90, 9)) * (np.arange(90) < 30)[:, None]
    X[30:, 0] = np.copysign(np.nan, X[30:, 0])
    with forced_shortcuts("counts"):
        ReliefF(verbose=True).fit(X, np.arange(90) % 2)
    assert "32 are distinct" in capsys.readouterr().err


@pytest.mark.parametrize(("width", "n_distinct"), [(1e-3, 8), (0.06, 90)])
def test_clusters_count_as_identical_only_within_a_dead_zone(width, n_distinct, capsys):
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(90, 2)) + width * rng.random((90, 2)), rng.integers(2, size=90)
    with forced_shortcuts("counts"):
        assert_agrees(ReliefF, reference.relieff, X, y, [False] * 2, ramp=True, n_neighbors=15)
        ReliefF(ramp=True, verbose=True).fit(X, y)
    assert f"{n_distinct} are distinct" in capsys.readouterr().err


@pytest.mark.parametrize("n_iterations", [None, 100])
def test_a_wide_table_of_many_zero_rows_is_counted(n_iterations, capsys):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 900)), rng.integers(2, size=300)
    X[20:] = 0
    options = {"scale": "range", "n_iterations": n_iterations}
    found = ReliefF(verbose=True, **options).fit(X, y).feature_importances_
    assert "22 are distinct" in capsys.readouterr().err
    with forced_shortcuts():
        assert_allclose(found, ReliefF(**options).fit(X, y).feature_importances_, 0, 1e-9)


def said_of_idle_rows(capsys, X, y, nominal, **options):
    ReliefF(categorical_features=nominal, verbose=True, **options).fit(X, y)
    return "are skipped" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(300, 308))
def test_skipping_idle_rows_gives_the_reference(seed, capsys):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.standard_cauchy((150, 3)) ** 3, rng.random(150) < 0.2])
    nominal, y = np.array([False] * 3 + [seed % 2 == 0]), rng.integers(2 + seed % 2, size=150)
    options = {"scale": "range", "ramp": True, "p": 1 + seed % 3}
    options["feature_weights"] = rng.choice([0.3, 1, 2], 4)
    places = cases.neighbour_options(rng) | {"n_neighbors": 5}
    with forced_shortcuts("idle", *["counts"] * (seed % 4 == 0)):
        assert said_of_idle_rows(capsys, X, y, nominal, **options, **places)
        assert_agrees(ReliefF, reference.relieff, X, y, nominal, **options, **places)
        assert_agrees(ReliefF, reference.relieff, X, y, nominal, merit=True, **options)
        assert_agrees(Relief, reference.relief, X, y, nominal, **options)
        assert_agrees(RReliefF, reference.rrelieff, X, cases.numbers(rng, 150), nominal, **options)


@pytest.mark.parametrize(
    ("change", "is_skipped"),
    [({}, True), ({"edge": 0.05 + 2e-13}, False), ({"weight": 0}, False), ({"k": 20}, False)],
    ids=["idle", "a diff that ties with 0", "a diff outside the distance", "too few at 0"],
)
def test_no_row_is_idle_that_might_add_to_a_score(change, is_skipped, capsys):
    X = np.column_stack([np.r_[np.zeros(40), change.get("edge", 0.5), 1], np.arange(42) > 39])
    options = {"ramp": True, "scale": "range", "n_neighbors": change.get("k", 19)}
    options["feature_weights"] = [1, change.get("weight", 1)]
    y, nominal = np.arange(42) % 2, [False, False]
    with forced_shortcuts("idle"):
        assert said_of_idle_rows(capsys, X, y, nominal, **options) == is_skipped
        assert_agrees(ReliefF, reference.relieff, X, y, nominal, **options)


@pytest.mark.parametrize("seed", range(200, 216))
def test_means_by_columns_give_the_reference(seed):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, missing_share=0.05 * (seed % 8 == 0))
    options = cases.metric_options(rng, nominal) | {"p": 1, "star": bool(seed % 2)}
    y = cases.labels(rng, len(X))
    with forced_shortcuts("means"):
        assert_agrees(SURF, reference.surf, X, y, nominal, task="classification", **options)


@pytest.mark.parametrize("style", cases.STYLES)
@pytest.mark.slow
def test_a_deep_tree_gives_the_flat_search(style):
    rng = np.random.default_rng(0)
    n_rows = 1200 if style == "copies" else 10_000
    X, nominal = cases.table(rng, style, n_rows, 5, missing_share=0)
    y = (rng.random(n_rows) < 0.1) + (rng.random(n_rows) < 0.001) * 1
    estimator = ReliefF(categorical_features=nominal)
    assert_allclose(scores(estimator, X, y, "tree"), scores(estimator, X, y), rtol=0, atol=1e-9)


def test_tree_follows_a_chain_of_near_ties():
    X = np.column_stack([np.r_[0, 0.5 + np.arange(200) * 8e-12, 1], np.arange(202) % 3])
    y, options = np.r_[0, np.ones(200, int), 0], {"n_neighbors": 3, "feature_weights": [1, 0]}
    with forced_backend("compiled"), forced_shortcuts("tree"):
        assert_agrees(ReliefF, reference.relieff, X, y, [False, False], **options)


def test_constant_features_score_nothing():
    assert_array_equal(scores(ReliefF(), np.ones((99, 2)), np.arange(99) % 2, "tree"), [0, 0])


@pytest.mark.parametrize("shortcut", ["tree", "counts"])
def test_threads_change_no_bit(shortcut):
    X = np.random.default_rng(0).integers(20, size=(12_000, 3))
    found = [scores(RReliefF(n_jobs=n), X, X[:, 0] * X[:, 1], shortcut) for n in (1, 3)]
    assert_array_equal(*found)


@pytest.mark.parametrize(
    ("n_values", "n_features", "said", "unsaid"),
    [(10**6, 3, "k-d tree", "counts"), (3, 6, "counts", "tree"), (10**6, 20, "backend", "tree")],
)
def test_the_data_chooses(n_values, n_features, said, unsaid, capsys):
    rng = np.random.default_rng(0)
    X, y = rng.integers(n_values, size=(40_000, n_features)), rng.integers(2, size=40_000)
    with forced_backend("compiled"):
        fitted = ReliefF(verbose=True).fit(X, y)
    message = capsys.readouterr().err
    assert said in message
    assert unsaid not in message
    assert fitted.n_rows_used_ == 40_000


@pytest.mark.parametrize("order", ["random", "sorted"])
@pytest.mark.parametrize("n_classes", [1, 2, 7])
def test_guessed_limits_change_no_score(order, n_classes):
    """Some of so many guesses are too low."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4)) if order == "random" else rng.normal(size=(3000, 4)).cumsum(0)
    estimator, y = ReliefF(), rng.integers(n_classes, size=3000)
    if n_classes == 1:
        estimator, y = RReliefF(), X[:, 0] * X[:, 1]
    with forced_backend("numpy"):
        plain = estimator.fit(X, y).feature_importances_
    assert_allclose(scores(estimator, X, y), plain, rtol=0, atol=1e-9)


@pytest.mark.parametrize("n_copies", [0, 40, 4000])
def test_chosen_rows_keep_their_order_through_candidate_lists(n_copies):
    """Copies have more ties than a candidate list keeps, so their rows are scanned in full."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 3)), rng.normal(size=20_000)
    X[:n_copies] = 5
    new = np.vstack([rng.normal(size=(300, 3)), X[: n_copies // 10]])
    new = new[rng.permutation(len(new))]
    model = WeightedKNNRegressor(
        RReliefF(n_iterations=300), n_neighbors=5, weights="uniform", scale="range", refine=False
    )
    with forced_backend("numpy"):
        plain = model.fit(X, y).feature_importances_, model.predict(new)
    with forced_backend("compiled"), forced_shortcuts():
        assert_allclose(model.predict(new), plain[1], rtol=0, atol=1e-9)
        assert_allclose(model.fit(X, y).feature_importances_, plain[0], rtol=0, atol=1e-9)


@pytest.mark.parametrize("estimator", [ReliefF, RReliefF, SURF])
def test_errors_of_a_wide_table_are_summed_a_few_rows_at_a_time(estimator, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 5)), rng.integers(2, size=90)
    at_once = estimator(n_iterations=50).fit(X, y)
    monkeypatch.setattr("nearhit._relief.scoring.running._SUMS_AT_ONCE", 70)
    in_parts = estimator(n_iterations=50).fit(X, y)
    assert_allclose(in_parts.feature_importances_, at_once.feature_importances_, rtol=0, atol=1e-12)
    assert_allclose(in_parts.standard_errors_, at_once.standard_errors_, rtol=0, atol=1e-12)
