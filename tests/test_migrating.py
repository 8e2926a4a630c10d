"""What docs/migrating.md says of skrebate and fast-select, against those packages."""

import inspect

import numpy as np
import pytest
from cases import AS_PUBLISHED
from numpy.testing import assert_allclose, assert_array_equal

import nearhit

skrebate = pytest.importorskip("skrebate")

RNG = np.random.default_rng(0)
X, Y = RNG.random((60, 5)), np.arange(60) % 2
X[:, 3] += Y


def ours(name, X=X, y=Y, **options):
    return getattr(nearhit, name)(**AS_PUBLISHED, **options).fit(X, y).feature_importances_


def theirs(name, X=X, y=Y, **options):
    return getattr(skrebate, name)(**options).fit(X, y).feature_importances_


def defaults(kind):
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


@pytest.fixture
def fast_select():
    return pytest.importorskip("fast_select")


@pytest.mark.parametrize(
    ("peer", "given", "name", "options"),
    [
        ("ReliefF", {"n_neighbors": 7}, "ReliefF", {"n_neighbors": 7}),
        ("ReliefF", {"n_neighbors": 0.1}, "ReliefF", {"n_neighbors": int(0.1 * len(X) / 2)}),
        ("MultiSURF", {}, "MultiSURF", {}),
        ("MultiSWRF", {}, "SWRF", {"per_row": True}),
        ("MultiSWRFDB", {}, "SWRF", {"per_row": True, "dead_band": True}),
        ("MuRelief", {"n_neighbors": 7}, "MuRelief", {"n_neighbors": 7}),
    ],
)
def test_the_same_scores(peer, given, name, options):
    assert_allclose(ours(name, **options), theirs(peer, **given), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("peer", "name", "options"),
    [("SURF", "SURF", {}), ("SURFstar", "SURF", {"star": True}), ("SWRF", "SWRF", {})],
)
def test_their_radius_counts_the_diagonal_and_so_differs_a_little(peer, name, options):
    assert 1e-9 < np.abs(ours(name, **options) - theirs(peer)).max() < 0.02


def test_their_far_term_lets_a_constant_column_score():
    constant = np.column_stack([X, np.ones(60)])
    y = (np.arange(60) < 3) * 1
    assert ours("MultiSURF", constant, y, star=True)[5] == 0
    assert theirs("MultiSURFstar", constant, y)[5] != 0


@pytest.mark.parametrize(
    ("case", "data"),
    [
        ("three unequal classes", (X, np.digitize(np.arange(60), [10, 25]))),
        ("mixed columns", (np.column_stack([X, np.arange(60) % 3]), Y)),
        ("a class of k rows", (X, (np.arange(60) < 7) * 1)),
        ("missing values", (np.where(RNG.random(X.shape) < 0.1, np.nan, X), Y)),
    ],
)
def test_where_the_numbers_differ(case, data):
    nominal = np.arange(data[0].shape[1]) == 5
    found = ours("ReliefF", *data, n_neighbors=7, categorical_features=nominal)
    assert np.abs(found - theirs("ReliefF", *data, n_neighbors=7)).max() > 1e-3


def test_they_take_few_values_for_categories():
    calls = RNG.integers(3, size=(60, 30)) * 1.0
    assert_allclose(
        ours("MultiSURF", calls, categorical_features="all"), theirs("MultiSURF", calls), atol=1e-9
    )


def test_a_continuous_target_ranks_alike():
    y = X[:, 3] + 0.1 * X[:, 0]
    assert ours("RReliefF", y=y).argmax() == theirs("ReliefF", y=y, n_neighbors=7).argmax() == 3


def test_defaults_of_skrebate():
    assert skrebate.ReliefF().n_neighbors == skrebate.MuRelief().n_neighbors == 100
    assert defaults(skrebate.TURF).items() >= {"pct": 0.5, "num_scores_to_return": 100}.items()
    assert (
        defaults(skrebate.VLS).items()
        >= {"num_feature_subset": 40, "size_feature_subset": 5}.items()
    )
    its, our = defaults(skrebate.Iter), defaults(nearhit.IterativeRelief)
    pairs = {"max_iter": "max_iter", "beta": "learning_rate", "convergence_threshold": "tol"}
    assert [its[name] for name in pairs] == [our[name] for name in pairs.values()]


def test_their_transform_orders_the_columns_by_rank():
    fitted = nearhit.ReliefF(4, n_neighbors=7).fit(X, Y)
    by_rank = skrebate.ReliefF(4, n_neighbors=7).fit(X, Y).transform(X)
    assert_array_equal(by_rank, X[:, fitted.top_features_[:4]])
    assert_array_equal(fitted.transform(X), X[:, np.sort(fitted.top_features_[:4])])
    with pytest.raises(ValueError, match=r"n_neighbors is 0\.1"):
        nearhit.ReliefF(n_neighbors=0.1).fit(X, Y)


@pytest.mark.slow
def test_fast_select(fast_select):
    fitted = fast_select.ReliefF(4, backend="cpu", n_jobs=1).fit(X, Y)
    expected = nearhit.ReliefF(n_neighbors=3).fit(X, Y)
    assert fitted.feature_importances_.dtype == np.float32
    assert_allclose(fitted.feature_importances_, expected.feature_importances_, atol=1e-6)
    assert_allclose(fitted.transform(X), X[:, expected.top_features_[:4]], atol=1e-6)
    turf = fast_select.TuRF(fitted, n_features_to_select=2).fit(X, Y)
    assert_allclose(turf.feature_importances_, fitted.feature_importances_)
    assert defaults(fast_select.TuRF)["pct_remove"] == defaults(nearhit.TuRF)["step"]
    with pytest.raises(ValueError, match="NaN"):
        fitted.fit(np.where(X < 0.1, np.nan, X), Y)
