import itertools

import cases
import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from nearhit import IterativeRelief, MultiSURF, ReliefF, RReliefF, TuRF, VLSRelief

rng = np.random.default_rng(0)
CELLS = np.column_stack([rng.normal(size=(70, 7)), rng.integers(4, size=(70, 4))])
Y = (CELLS[:, 3] + (CELLS[:, 8] == 1) > 0.3).astype(int)
CELLS[rng.random(CELLS.shape) < 0.05] = np.nan
NOMINAL, WEIGHTS = np.arange(11) >= 7, rng.uniform(0.5, 2, 11)
X = pd.DataFrame(CELLS).add_prefix("f")


def is_larger(a, b):
    return a > b


INNER = ReliefF(
    categorical_features=["f7", "f8", "f9", "f10"],
    ramp={"f3": (0.1, 1)},
    feature_weights=WEIGHTS,
    diff={"f5": is_larger},
)


def plain(features, weights=1):
    """The reference on some columns, with their options."""
    features = list(features)
    return reference.relieff(
        CELLS[:, features],
        Y,
        NOMINAL[features],
        ramp={features.index(3): (0.1, 1)} if 3 in features else False,
        feature_weights=WEIGHTS[features] * weights,
        diff={features.index(5): is_larger} if 5 in features else None,
    )


def test_turf():
    active, order_of_leaving = list(range(11)), []
    while len(active) > 3:
        count = min(max(1, int(0.3 * len(active))), len(active) - 3)
        order_of_leaving += [active[i] for i in np.argsort(plain(active))[:count]]
        active = [f for f in active if f not in order_of_leaving]
    fitted = TuRF(INNER, n_features_to_select=3, step=0.3).fit(X, Y)
    assert_allclose(fitted.feature_importances_[active], plain(active), rtol=0, atol=1e-9)
    assert fitted.top_features_[:2:-1].tolist() == order_of_leaving
    assert fitted.get_feature_names_out().tolist() == [f"f{f}" for f in active]


def test_turf_with_a_threshold_keeps_only_features_that_reach_it():
    fitted = TuRF(INNER, threshold=0.03).fit(X, Y)
    kept = fitted.get_support(indices=True)
    assert 0 < len(kept) < 11
    assert_allclose(fitted.feature_importances_[kept], plain(kept), rtol=0, atol=1e-9)


def test_turf_finds_xor_among_a_thousand_bits():
    found = 0
    for seed in range(5):
        bits = np.random.default_rng(seed).integers(2, size=(300, 1000))
        found += set(TuRF().fit(bits, bits[:, 17] ^ bits[:, 903]).top_features_[:2]) == {17, 903}
    assert found >= 4


@pytest.mark.parametrize("n_subsets", [None, 3, 7])
@pytest.mark.parametrize("subset_size", [4, 5])
def test_vls(n_subsets, subset_size):
    fitted = VLSRelief(INNER, subset_size=subset_size, n_subsets=n_subsets).fit(X, Y)
    subsets, best = fitted._subsets(11), np.full(11, -np.inf)
    for subset in subsets:
        assert len(set(subset)) == len(subset) <= subset_size
        best[subset] = np.maximum(best[subset], plain(subset))
    assert_allclose(fitted.feature_importances_, best, rtol=0, atol=1e-9)
    pairs = {pair for subset in subsets for pair in itertools.combinations(subset, 2)}
    assert fitted.pair_coverage_ == pytest.approx(len(pairs) / 55)
    assert (len(pairs) == 55) == (n_subsets is None)


def test_vls_repeats_under_a_seed():
    first, again, other = (
        VLSRelief(subset_size=4, random_state=seed).fit(X, Y).feature_importances_
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert (first != other).any()


def test_iterative():
    scores, weights = plain(range(11)), None
    for _ in range(3):
        goal = np.maximum(scores, 0) / scores.max()
        weights = goal if weights is None else weights + 0.1 * (goal - weights)
        scores = plain(range(11), weights)
    fitted = IterativeRelief(INNER, max_iter=4).fit(X, Y)
    assert_allclose(fitted.feature_importances_, scores, rtol=0, atol=1e-9)
    assert (fitted.n_iter_, IterativeRelief(INNER, tol=1).fit(X, Y).n_iter_) == (4, 2)


@pytest.mark.parametrize("wrapper", [TuRF, VLSRelief, IterativeRelief])
def test_default_scorer_follows_the_target(wrapper):
    y = cases.numbers(np.random.default_rng(1), 70) + 0.25
    assert_array_equal(
        wrapper().fit(X, y).feature_importances_, wrapper(RReliefF()).fit(X, y).feature_importances_
    )


def test_wrappers_nest():
    assert (
        TuRF(VLSRelief(MultiSURF(), subset_size=6), n_features_to_select=2)
        .fit(X, Y)
        .top_features_[0]
        == 3
    )


@pytest.mark.parametrize(
    ("wrapper", "name"),
    [
        (TuRF("relieff"), "estimator"),
        (TuRF(step=0), "step"),
        (VLSRelief(subset_size=4, n_subsets=2), "n_subsets.*at least 3"),
        (VLSRelief(subset_size=-1), "subset_size"),
        (IterativeRelief(max_iter=0), "max_iter"),
        (IterativeRelief(learning_rate=2), "learning_rate"),
    ],
)
def test_bad_option_is_named(wrapper, name):
    with pytest.raises(ValueError, match=name):
        wrapper.fit(X, Y)


def test_an_option_of_no_scorer_says_what_to_pass():
    with pytest.raises(ValueError, match=r"Give estimator=ReliefF\(\)"):
        TuRF().set_params(estimator__n_neighbors=3)
