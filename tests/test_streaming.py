import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearhit import ReliefF, StreamingRelief


def stream(seed, changes=(), n=2400, kind="bits"):
    """The class is an XOR, of another pair after each change."""
    rng = np.random.default_rng(seed)
    X = rng.choice([-1.0, 1.0], (n, 6)) if kind == "bits" else rng.normal(size=(n, 6))
    pair = 2 * np.searchsorted(changes, np.arange(n), side="right")
    product = X[np.arange(n), pair] * X[np.arange(n), pair + 1]
    return X, product if kind == "regression" else product > 0


@pytest.mark.parametrize(
    ("kind", "changes"),
    [("bits", []), ("bits", [700, 1750]), ("numbers", [1130]), ("regression", [700, 1750])],
)
@pytest.mark.slow
def test_each_change_is_reported_once_and_nearby(kind, changes):
    found = StreamingRelief(window=300).fit(*stream(len(changes), changes, kind=kind)).changes_
    assert len(found) == len(changes)
    assert_allclose(found, changes, atol=300)


def test_an_outlier_or_heavy_tails_are_no_change():
    X, y = stream(0, kind="numbers")
    X[1000, 0], X[:, 1] = 1000, X[:, 1] ** 3
    assert StreamingRelief(window=200).fit(X, y).changes_ == []


@pytest.mark.parametrize("value", [0, np.nan])
@pytest.mark.parametrize("rows", [slice(450, None), slice(450)], ids=["stops", "starts"])
@pytest.mark.slow
def test_a_feature_that_sticks_is_a_change_only_if_it_matters(value, rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=["a", "duration", "c"])
    y = X["duration"] + rng.normal(size=800) > 1.6
    X.iloc[rows, 1] = value
    found = StreamingRelief(window=200).fit(X, y)
    assert found.changed_features_ == [["duration"]]
    assert_allclose(found.changes_, [450], atol=200)
    assert StreamingRelief(window=200).fit(X, X["a"] > 0).changes_ == []


def test_a_change_names_its_features():
    (names,) = StreamingRelief(window=200).fit(*stream(0, [400], n=700)).changed_features_
    assert len(names) >= 2
    assert set(names) <= {"x0", "x1", "x2", "x3"}


def test_batches_do_not_matter_and_scores_are_the_windows():
    X, y = stream(0, [330], n=707)
    whole, pieces = StreamingRelief(window=120).fit(X, y), StreamingRelief(window=120)
    for rows in np.split(np.arange(707), [1, 2, 3, 100, 101, 555]):
        pieces.partial_fit(X[rows], y[rows])
    assert pieces.changes_ == whole.changes_ != []
    assert pieces.history_.equals(whole.history_)
    assert_allclose(
        pieces.feature_importances_, ReliefF().fit(X[-120:], y[-120:]).feature_importances_
    )
    assert_allclose(
        whole.history_.loc[300], ReliefF().fit(X[180:300], y[180:300]).feature_importances_
    )


def test_new_categories_classes_and_ranges():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(99, size=80), "D")
    X = pd.DataFrame(
        {
            "colour": [None] * 20 + list(rng.choice(["red", "blue"], 30)) + ["teal", "red"] * 15,
            "size": np.r_[rng.integers(5, size=50), rng.normal(size=30) * 100],
            "day": days,
            "code": np.r_[rng.integers(3, size=50), rng.integers(9, size=30)],
        }
    )
    y = np.array(["a"] * 20 + ["a", "b"] * 15 + ["c", "b", "a"] * 10)
    fitted = StreamingRelief(window=70)
    for rows in (slice(0, 20), slice(20, 50), slice(50, 80)):
        fitted.partial_fit(X[rows].astype({"code": "category"}), y[rows])
    expected = ReliefF(categorical_features=["code"]).fit(X[10:], y[10:])
    assert_allclose(fitted.feature_importances_, expected.feature_importances_, atol=1e-9)
    assert fitted.classes_.tolist() == ["a", "b", "c"]


@pytest.mark.slow
def test_memory_is_bounded():
    sizes = [
        len(pickle.dumps(StreamingRelief(window=40, max_history=10).fit(*stream(0, n=n))))
        for n in (300, 1500)
    ]
    assert sizes[1] <= sizes[0] + 20


def test_a_bad_batch_leaves_the_stream_as_it_was():
    X, y = stream(0, n=200)
    fitted = StreamingRelief(window=40).fit(X[:100], y[:100])
    spoiled = X[100:].copy()
    spoiled[50, 2] = np.inf
    for batch, message in ((spoiled, "infinite"), (X[100:, :4], "4 features")):
        with pytest.raises(ValueError, match=message):
            fitted.partial_fit(batch, y[100:])
    fitted.partial_fit(X[100:], y[100:])
    assert_array_equal(fitted.history_, StreamingRelief(window=40).fit(X, y).history_)
