import cases
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose
from sklearn.base import clone

from nearhit import ReliefF, SelectRelevant, TuRF, interactions, row_scores

rng = np.random.default_rng(0)
CELLS, NOMINAL = cases.table(rng, "mixed", 60, 6, 0.05)
Y = cases.labels(rng, 60)


def test_interactions_follow_the_definition(backend):
    scores = reference.relieff(CELLS, Y, NOMINAL)
    loss = [scores - reference.relieff(CELLS, Y, NOMINAL, feature_weights=w) for w in 1 - np.eye(6)]
    pairs = interactions(ReliefF(categorical_features=NOMINAL), CELLS, Y)
    assert len(pairs) == 15
    assert pairs["p"].is_monotonic_increasing
    for first, second, found, _, _ in pairs.itertuples(index=False):
        a, b = int(first[1:]), int(second[1:])
        assert found == pytest.approx((loss[a][b] + loss[b][a]) / 2, abs=1e-9)


def test_interactions_tell_a_product_from_a_sum():
    rng = np.random.default_rng(0)
    X, noise = rng.uniform(-1, 1, size=(500, 5)), 0.2 * rng.normal(size=500)
    assert interactions(None, X, 3 * X[:, 0] + 3 * X[:, 1] + noise)["fwer_p"].min() > 0.05
    y = 3 * X[:, 0] + X[:, 2] * X[:, 3] + noise
    pairs, tested = interactions(None, X, y), SelectRelevant().fit(X, y).pairs_
    assert set(pairs.loc[0, ["first", "second"]]) == {"x2", "x3"}
    assert_allclose(pairs.loc[:0, ["p", "fwer_p"]], tested[["p", "fwer_p"]], rtol=1e-9)


def test_copies_and_constants_do_not_interact():
    bits = np.random.default_rng(0).integers(2, size=(100, 1))
    pairs = interactions(None, np.hstack([bits, bits, 0 * bits]), bits[:, 0])
    assert pairs["p"].tolist() == [1, 1, 1]


def test_wide_tables_say_where_pairs_were_sought():
    bits = np.random.default_rng(0).integers(2, size=(400, 30))
    pairs = interactions(None, bits, bits[:, 4] ^ bits[:, 9], top=5)
    assert {pairs["first"][0], pairs["second"][0]} == {"x4", "x9"}
    assert len(pairs) == 10
    assert "among the best 5 of 30 features" in str(pairs)


def test_gametes_pair_interacts_most(shared):
    X = pd.read_csv(shared / "data/gametes-epistasis.csv")
    y = X.pop("class")
    assert set(interactions(ReliefF(categorical_features="all"), X, y).iloc[0, :2]) == {"P1", "P2"}


def test_row_scores_are_the_rows_own_terms(backend):
    expected = [reference.relieff(CELLS, Y, NOMINAL, rows=[row]) for row in range(60)]
    assert_allclose(
        row_scores(ReliefF(categorical_features=NOMINAL), CELLS, Y), expected, atol=1e-9
    )


@pytest.mark.parametrize("n_iterations", [None, 20])
@pytest.mark.parametrize(
    "estimator",
    [
        *(method for method in cases.METHODS if getattr(method, "n_neighbors", 0) != "best"),
        ReliefF(cost_matrix=[[0, 1], [9, 0]], cost_rule="sample"),
    ],
    ids=repr,
)
def test_column_means_are_the_scores(backend, estimator, n_iterations):
    X, y = pd.DataFrame(CELLS, index=range(100, 160)).add_prefix("f"), Y % 2
    estimator = clone(estimator).set_params(n_iterations=n_iterations)
    terms = row_scores(estimator, X, y)
    assert terms.index.equals(X.index)
    assert_allclose(terms.mean()[X.columns], estimator.fit(X, y).feature_importances_, atol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (TuRF(), "estimator"),
        (ReliefF(n_neighbors="best"), "best"),
        (ReliefF(max_time=1), "max_time"),
    ],
)
def test_what_has_no_row_terms_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        row_scores(estimator, CELLS, Y)
