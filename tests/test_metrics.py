import itertools

import cases
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectKBest

from nearhit import ReliefF, metrics

CUBE = np.array(list(itertools.product([0, 1], repeat=6)))


def entropy(values):
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return -(shares * np.log2(shares)).sum()


def plain_gain_ratio(parts, y):
    left = sum(np.mean(parts == part) * entropy(y[parts == part]) for part in set(parts))
    return (entropy(y) - left) / entropy(parts)


def plain_myopic(parts, y):
    """Eq. 16, over all pairs of rows."""
    differ, same_class = parts[:, None] != parts, y[:, None] == y
    return differ[~same_class].mean() - differ[same_class].mean()


@pytest.mark.parametrize("seed", range(10))
def test_myopic_scores(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=40).round(1), rng.integers(4, size=40), np.ones(40)])
    X[:, :2][rng.random((40, 2)) < 0.1] = np.nan
    y, numbers = rng.integers(3, size=40), rng.normal(size=40) * 5
    (x, a), (codes, b) = ((column[column == column], column == column) for column in X.T[:2])
    cuts = [x <= t for t in x if (x <= t).sum() >= 2 and (x > t).sum() >= 3]
    for ours, plain in (
        (metrics.gain_ratio, plain_gain_ratio),
        (metrics.myopic_relieff, plain_myopic),
    ):
        expected = [max(plain(cut, y[a]) for cut in cuts), plain(codes, y[b]), 0]
        assert_allclose(ours(X, y, categorical_features=[1]), expected, atol=1e-9)

    def error(side, values):
        return side.mean() * values[side].var() + (~side).mean() * values[~side].var()

    subsets = [np.isin(codes, s) for size in (1, 2) for s in itertools.combinations(range(4), size)]
    expected = [
        min(error(x <= t, numbers[a]) for t in x if t < x.max()),
        min(error(side, numbers[b]) for side in subsets),
        numbers.var(),
    ]
    assert_allclose(-metrics.neg_split_mse(X, numbers, categorical_features=[1]), expected)


@pytest.mark.parametrize(
    "score", [metrics.gain_ratio, metrics.myopic_relieff, metrics.neg_split_mse]
)
def test_as_score_functions(score):
    chosen = SelectKBest(score, k=2).fit(*load_iris(return_X_y=True))
    assert chosen.get_support(indices=True).tolist() == [2, 3]


@pytest.mark.parametrize("order", range(1, 7))
def test_variation_of_parity(order):
    y = CUBE[:, :order].sum(axis=1) % 2
    assert metrics.concept_variation(CUBE, y) == pytest.approx(order / 6)
    assert metrics.boolean_concept_variation(CUBE, y) == pytest.approx(order / 6)


@pytest.mark.parametrize("seed", range(12))
def test_concept_variation(backend, seed):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, n=40, a=5)
    classes, k, ramp = bool(seed % 2), [1, 10, 100][seed % 3], seed > 5
    y = cases.labels(rng, 40) if classes else cases.numbers(rng, 40)
    found = metrics.concept_variation(X, y, k, categorical_features=nominal, ramp=ramp)
    assert found == pytest.approx(
        reference.concept_variation(X, y, nominal, k, classes, ramp), abs=1e-9
    )


def test_separability_usability_and_the_bound():
    scores = [0.5, 0.1, 0.2, -0.1]
    assert metrics.separability(scores, [0, 1]) == pytest.approx(-0.1)
    assert metrics.usability(scores, [True, True, False, False]) == pytest.approx(0.3)
    assert metrics.chebyshev_threshold(100) == pytest.approx(0.4472136)
    with pytest.raises(ValueError, match="important"):
        metrics.separability(scores, [])


def test_meta_features():
    X, y = load_iris(return_X_y=True)
    found, scores = metrics.meta_features(X, y), ReliefF().fit(X, y).feature_importances_
    assert found == pytest.approx(
        {
            "n_rows": 150,
            "n_features": 4,
            "n_nominal": 0,
            "n_classes": 3,
            "missing_share": 0,
            "concept_variation": reference.concept_variation(X, y, [False] * 4, 1, True),
            "best_score": scores[3],
            "score_range": scores[3] - scores[1],
            "myopic_correlation": np.corrcoef(scores, metrics.myopic_relieff(X, y))[0, 1],
        }
    )
