import itertools

import numpy as np
import pandas as pd
import pytest
from cases import problem_of
from learner_cases import mixed, numeric_xor, parity
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from nearhit import (
    SURF,
    MultiSURF,
    ReliefF,
    ReliefTreeClassifier,
    ReliefTreeRegressor,
    RReliefF,
)
from nearhit._relief.learners.conditions import number_texts, share_text


@pytest.mark.parametrize("scorer", [ReliefF(), RReliefF(), SURF(star=True), MultiSURF()], ids=repr)
def test_a_cut_scores_what_a_column_of_its_sides_would(backend, scorer):
    X, labels, numbers = mixed(missing_share=0)
    y = labels if isinstance(scorer, ReliefF | SURF) else numbers
    scores, contrast = problem_of(scorer, X, y).pairs()
    assert_allclose(scores, scorer.fit(X, y).feature_importances_, atol=1e-9)
    profile = contrast.of_cuts(X["size"].to_numpy())
    sides = X[["size"]].to_numpy() <= profile.values[:-1]
    bystanders = pd.concat([X, pd.DataFrame(sides).add_prefix("cut")], axis=1)
    weights = np.arange(bystanders.shape[1]) < X.shape[1]
    watched = type(scorer)(**scorer.get_params() | {"feature_weights": weights * 1.0})
    assert_allclose(profile.scores, watched.fit(bystanders, y).feature_importances_[5:], atol=1e-9)


def test_heavy_ties_keep_a_bounded_sample_of_pairs():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (2000, 2))
    y = X[:, 0] ^ (rng.random(2000) < 0.2)
    scores, contrast = problem_of(ReliefF(), X, y).pairs(None, 100)
    assert len(contrast.first) < 102 * 2000
    assert contrast.of_sides(X[:, 0] * 1.0) == pytest.approx(scores[0], abs=0.01)


@pytest.mark.parametrize(("problem", "least"), [(parity, 0.98), (numeric_xor, 0.95)])
def test_interactions_at_depth_three(problem, least):
    tree = ReliefTreeClassifier(max_depth=3).fit(*problem())
    assert tree.score(*problem(seed=1)) >= least
    relevant = [3, 7, 12] if problem is parity else [2, 6]
    assert tree.feature_importances_[relevant].sum() == pytest.approx(1, abs=0.02)


def test_an_interaction_is_found_beside_a_weak_main_effect():
    X, y = parity()
    X = np.c_[X, y ^ (np.random.default_rng(1).random(len(y)) < 0.35)]
    assert ReliefTreeClassifier(max_depth=3).fit(X, y).score(X, y) == 1
    assert ReliefTreeClassifier(max_depth=1).fit(X, y).export_text().startswith("x14 <= 0.5")


@pytest.mark.parametrize("seed", range(3))
def test_the_last_split_is_that_of_cart(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(150, 4)), rng.random(150)
    numbers = X @ [1, 0.8, 0, 0] + rng.normal(size=150)
    limits, classes = {"max_depth": 1, "min_samples_leaf": 5}, np.digitize(numbers, [-1, 1])
    ours = ReliefTreeRegressor(prune=False, **limits).fit(X, numbers, weights)
    theirs = DecisionTreeRegressor(**limits).fit(X, numbers, weights)
    assert_allclose(ours.predict(X), theirs.predict(X))
    ours = ReliefTreeClassifier(prune=False, smoothing=0, **limits).fit(X, classes, weights)
    theirs = DecisionTreeClassifier(criterion="entropy", **limits).fit(X, classes, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_a_split_stays_that_only_sharpens_the_probabilities():
    X, y = np.repeat([[0], [1]], [100, 792], axis=0), np.repeat([1, 0, 1, 0], [30, 70, 2, 790])
    tree = ReliefTreeClassifier().fit(X, y)
    assert tree.export_text() == "x0 <= 0.5: 0 (70% of 100 rows)\nx0 > 0.5: 0 (99.7% of 792 rows)"
    more = 2 * 32 / 892
    assert_allclose(tree.predict_proba([[0], [1]])[:, 1], [(30 + more) / 102, (2 + more) / 794])
    assert ReliefTreeClassifier(prune="error").fit(X, y).get_n_leaves() == 1


def test_few_rows_of_many_features_still_get_their_best_split():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 2, (40, 2000)), np.arange(40) % 2
    X[:, 7] = y ^ (np.arange(40) < 6)
    assert ReliefTreeClassifier().fit(X, y).export_text().startswith("x7 <= 0.5")


def test_text_keeps_apart_what_differs():
    tree = ReliefTreeRegressor().fit(np.repeat([[0], [1]], 9, 0), np.repeat([1e6, 1e6 + 3], 9))
    assert tree.export_text() == "x0 <= 0.5: 1000000 (9 rows)\nx0 > 0.5: 1000003 (9 rows)"
    assert number_texts([1, 1.0000001, 1 / 3]) == ["1", "1.0000001", "0.33333333"]
    assert number_texts([12345678.9, 0.1 + 0.2, 0.3, 1e20]) == ["12345679", "0.3", "0.3", "1e+20"]
    shares = [0, 1e-4, 0.5, 790 / 792, 0.99999, 1 - 1e-16]
    assert list(map(share_text, shares)) == ["0%", "0.01%", "50%", "99.7%", "99.999%", "100%"]


def test_fraction_2():
    X = np.random.default_rng(0).random((2000, 12))
    y = (X[:, 0] + X[:, 1]) % 1
    assert ReliefTreeRegressor().fit(X[:800], y[:800]).score(X[800:], y[800:]) >= 0.4


@pytest.mark.parametrize("n_categories", [5, 20])
def test_categories_part_into_sets(n_categories):
    codes = np.arange(400) % n_categories
    X = pd.DataFrame({"town": [f"t{code:02}" for code in codes]})
    tree = ReliefTreeClassifier(smoothing=0).fit(X, np.isin(codes, [1, 4]))
    assert tree.get_n_leaves() == 2
    assert tree.export_text().startswith("town in {t01, t04}: True (100% of ")
    share = 2 / n_categories
    assert_allclose(tree.predict_proba(pd.DataFrame({"town": ["new", None]}))[:, 1], share)


def test_a_missing_value_goes_both_ways_in_training_and_in_prediction():
    x = [1.0] * 30 + [2.0] * 10 + [np.nan] * 4
    y = [10.0] * 30 + [50.0] * 10 + [20.0] * 4
    tree = ReliefTreeRegressor().fit(np.c_[x], y)
    low, high = (300 + 3 * 20) / 33, (500 + 20) / 11
    assert_allclose(tree.predict([[-99], [99], [np.nan]]), [low, high, 0.75 * low + 0.25 * high])
    assert tree.apply([[-99], [99], [np.nan]]).tolist() == [1, 2, 1]
    assert tree.export_text() == "x0 <= 1.5: 10.9091 (33 rows)\nx0 > 1.5: 47.2727 (11 rows)"


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (np.array([10**9, 10**9 + 1]), "x <= 1000000000.5"),
        (np.array([0.1, 0.3], np.float32), "x <= 0.2"),
        (np.array([1e-200, 3e-200]), "x <= 2e-200"),
        (np.array([1, np.nextafter(1, 2)]), "x <= 1:"),
        (pd.to_datetime(["2020-01-01", "2020-01-03"]), "x <= 2020-01-02:"),
        (pd.to_timedelta([1, 3], unit="h"), "x <= 2:00:00:"),
        (np.array([False, True]), "x = False"),
        (np.array(["a\nb", "c"]), "x = 'a\\nb'"),
    ],
)
def test_splits_read_in_the_users_own_values(values, text):
    X, y = pd.DataFrame({"x": values.repeat(10)}), np.arange(20) // 10
    tree = ReliefTreeClassifier().fit(X, y)
    assert tree.export_text().startswith(text)
    assert_array_equal(tree.predict(X), y)


@pytest.mark.parametrize(
    ("concept", "text"),
    [
        ("a + b > 1", "a + b <= "),
        ("a * b > 0.2", "a * b <= "),
        ("a + b + c > 1.5", "a + b + c <= "),
        ("p and not q", "p = True and q = False: True"),
        ("p or q", "p = True or q = True: True"),
    ],
)
def test_constructs_state_a_concept_in_one_split(concept, text):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((600, 7)), columns=list("abcdpqr"))
    X[list("pqr")] = X[list("pqr")] > 0.5
    y = X.eval(concept)
    tree = ReliefTreeClassifier(max_depth=1, construct=True).fit(X, y)
    assert tree.export_text().startswith(text)
    assert tree.score(X, y) > 0.99 > ReliefTreeClassifier(max_depth=1).fit(X, y).score(X, y)


def test_pruning_removes_what_noise_grew():
    rng = np.random.default_rng(0)
    X, y = numeric_xor(600)
    noisy = y ^ (rng.random(600) < 0.1)
    assert ReliefTreeClassifier(prune=False).fit(X, noisy).get_n_leaves() > 30
    assert ReliefTreeClassifier().fit(X, noisy).get_n_leaves() <= 8
    numbers = y + rng.normal(0, 0.3, 600)
    grown, pruned = (ReliefTreeRegressor(prune=p).fit(X, numbers) for p in (False, True))
    assert pruned.get_n_leaves() < grown.get_n_leaves() / 2
    assert pruned.score(*numeric_xor(seed=1)) > grown.score(*numeric_xor(seed=1))


def subtrees(nodes, place=0):
    """The leaves and the impurity of every way to prune."""
    node = nodes[place]
    found = [(1, node.size * node.impurity / nodes[0].size)]
    if node.children:
        sides = itertools.product(*(subtrees(nodes, child) for child in node.children))
        found += [(a[0] + b[0], a[1] + b[1]) for a, b in sides]
    return found


def test_leaf_count_and_complexity_choose_the_best_subtree():
    X, _, y = mixed(120, missing_share=0)
    options = {"max_depth": 4, "prune": False}
    ways = subtrees(ReliefTreeRegressor(**options).fit(X, y)._nodes)
    for most in (2, 3, 5, 8):
        tree = ReliefTreeRegressor(max_leaf_nodes=most, **options).fit(X, y)
        best = min(error for leaves, error in ways if leaves <= most)
        assert np.mean((tree.predict(X) - y) ** 2) == pytest.approx(best)
    for alpha in (0.01, 0.1, 10):
        tree = ReliefTreeRegressor(ccp_alpha=alpha, **options).fit(X, y)
        assert tree.get_n_leaves() == min(ways, key=lambda way: way[1] + alpha * way[0])[0]


def test_limits_hold():
    X, _, y = mixed(200, missing_share=0)
    tree = ReliefTreeRegressor(max_depth=3, min_samples_leaf=0.1, prune=False).fit(X, y)
    assert tree.get_depth() == 3
    assert np.unique(tree.apply(X), return_counts=True)[1].min() >= 20
    stump = ReliefTreeRegressor(max_depth=1, max_features=1, prune=False)
    roots = {stump.set_params(random_state=s).fit(X, y).export_text().split()[0] for s in range(40)}
    assert roots == set(X.columns)


def test_row_order_and_threads_change_nothing(backend):
    X, y, _ = mixed(200)
    order = np.random.default_rng(0).permutation(200)
    shuffled = ReliefTreeClassifier(ReliefF(n_jobs=2)).fit(X.iloc[order], y[order])
    assert_allclose(shuffled.predict_proba(X), ReliefTreeClassifier().fit(X, y).predict_proba(X))


def test_equal_costs_serve_in_nodes_that_lack_a_class():
    X, y, _ = mixed(150, missing_share=0)
    costly = ReliefTreeClassifier(ReliefF(cost_matrix=1 - np.eye(3))).fit(X, y)
    assert costly.export_text() == ReliefTreeClassifier().fit(X, y).export_text()


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 0},
        {"min_samples_leaf": 1.5},
        {"max_features": "all"},
        {"ccp_alpha": -1},
        {"criterion": "gini"},
        {"prune": "yes"},
        {"smoothing": -1},
        {"max_leaf_nodes": 1},
        {"construct": "sum"},
        {"estimator": ReliefF(n_neighbors="best")},
    ],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} is "):
        ReliefTreeClassifier(**options).fit(*parity(20))
