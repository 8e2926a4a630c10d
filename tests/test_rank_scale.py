"""`scale="rank"` gives the scores of the table of ranks."""

import numpy as np
import pandas as pd
import pytest
from command import scores as command_scores
from numpy.testing import assert_allclose
from scipy import sparse, stats

import nearhit


def skewed(seed=0, missing=0.1):
    rng = np.random.default_rng(seed)
    X = np.exp(3 * rng.normal(size=(90, 5))).round(1) * (rng.random((90, 5)) < 0.7)
    X[:, 3], X[:, 4] = -X[:, 3], X[:, 4] + 2
    y = (X[:, 0] > 1) ^ (X[:, 1] > 0.5)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def ranks(X):
    return stats.rankdata(X, axis=0, nan_policy="omit")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("method", ["ReliefF", "MultiSURF"])
def test_scores_are_those_of_the_ranks(method, container, backend):
    (X, y), scorer = skewed(), getattr(nearhit, method)
    ours = scorer(scale="rank", ramp=False).fit(container(X), y)
    expected = scorer(scale="range", ramp=False).fit(ranks(X), y)
    assert_allclose(ours.feature_importances_, expected.feature_importances_, atol=1e-9)
    assert not ours.is_clipped_.any()


def test_a_numeric_target_counts_by_its_ranks_too():
    X, _ = skewed(missing=0)
    y = X[:, 0] ** 2 + X[:, 1]
    ours = nearhit.RReliefF(scale="rank", ramp=True).fit(X, y)
    expected = nearhit.RReliefF(scale="range", ramp=True).fit(ranks(X), ranks(y))
    assert_allclose(ours.feature_importances_, expected.feature_importances_, atol=1e-9)


def test_a_column_with_its_own_ramp_keeps_its_units_and_an_id_is_left_out():
    X, y = skewed(missing=0)
    options = {"ramp": {0: (0.5, 2.0)}}
    frame = pd.DataFrame(X).add_prefix("x").assign(row_id=np.arange(len(X)))
    ours = nearhit.ReliefF(scale="rank", **options).fit(frame, y).feature_importances_
    mixed = np.column_stack([X[:, 0], ranks(X[:, 1:])])
    expected = nearhit.ReliefF(scale="range", **options).fit(mixed, y).feature_importances_
    assert_allclose(ours, [*expected, 0], atol=1e-9)


@pytest.mark.parametrize("own_scale", ["rank", "range"])
def test_new_rows_take_the_ranks_of_training(own_scale):
    (X, y), (new, _) = skewed(missing=0), skewed(seed=1, missing=0)

    def shares(scale, X, new, own_scale):
        scorer = nearhit.ReliefF(scale=scale, ramp=False)
        model = nearhit.WeightedKNNClassifier(scorer, scale=own_scale, refine=False)
        return model.fit(X, y).predict_proba(new)

    known = [np.unique(pair, axis=1) for pair in zip(X.T, ranks(X).T, strict=True)]
    between = np.array([np.interp(each, *pair) for each, pair in zip(new.T, known, strict=True)]).T
    expected = shares("range", ranks(X), between, "range")
    assert_allclose(shares("rank", X, new, own_scale), expected, atol=1e-7)


def test_a_tree_cuts_in_the_users_units():
    X, _ = skewed(missing=0)
    tree = nearhit.ReliefTreeClassifier(nearhit.ReliefF(scale="rank")).fit(X, X[:, 0] > 2)
    assert tree.predict([[0.5, 0, 0, 0, 2], [9, 0, 0, 0, 2]]).tolist() == [False, True]


def test_the_flag(capsys, tmp_path):
    X, y = skewed(missing=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    found = command_scores(capsys, tmp_path / "t.csv", "--scale", "rank", "--no-ramp")
    expected = nearhit.ReliefF(scale="range", ramp=False).fit(ranks(X), y).feature_importances_
    assert_allclose([found[f"x{i}"] for i in range(5)], expected, atol=1e-9)
