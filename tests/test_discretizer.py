import numpy as np
import pandas as pd
import pytest
from learner_cases import numeric_xor
from numpy.testing import assert_allclose, assert_array_equal

from nearhit import ReliefDiscretizer


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("as_number", [False, True])
def test_the_cuts_of_an_xor_are_found(seed, as_number):
    X, y = numeric_xor(seed=seed)
    noise = np.random.default_rng(seed).normal(0, 0.2, len(y))
    model = ReliefDiscretizer().fit(X, y + noise if as_number else y)
    assert abs(model.bin_edges_[2] - 0.3).min() < 0.03
    assert abs(model.bin_edges_[6] - 0.65).min() < 0.03
    assert (model.n_bins_ - 1).sum() <= 3
    assert_array_equal([edges[[0, -1]] for edges in model.bin_edges_], np.c_[X.min(0), X.max(0)])


def test_the_number_of_cuts_follows_the_data():
    X = np.random.default_rng(0).random((1000, 5))
    y = ((X[:, 0] * 4).astype(int) + (X[:, 1] * 3).astype(int)) % 2
    model = ReliefDiscretizer().fit(X, y)
    assert model.n_bins_.tolist() == [4, 3, 1, 1, 1]
    assert_allclose(model.bin_edges_[0], np.linspace(0, 1, 5), atol=0.01)
    assert ReliefDiscretizer(max_bins=2).fit(X, y).n_bins_.tolist() == [2, 2, 1, 1, 1]


@pytest.mark.parametrize("share", [0.5, 0.15])
@pytest.mark.slow
def test_noise_is_seldom_cut(share):
    rng = np.random.default_rng(0)
    tables = [(rng.random((100, 4)), np.arange(100) < 100 * share) for _ in range(60)]
    cut = sum(ReliefDiscretizer().fit(*table).n_bins_.max() > 1 for table in tables)
    assert cut <= 8  # a true rate of 5% exceeds this once in 350


def test_a_column_that_others_can_replace_is_still_cut():
    rng = np.random.default_rng(0)
    months, is_senior = rng.integers(0, 72, 800), rng.random(800) < 0.16
    X = np.c_[months, months + rng.normal(0, 2, 800), is_senior, rng.random(800)]
    y = rng.random(800) < 0.1 + 0.45 * (months < 12) + 0.3 * is_senior
    model = ReliefDiscretizer().fit(X, y)
    assert model.n_bins_.tolist() == [2, 2, 2, 1]
    assert_allclose([model.bin_edges_[0][1], model.bin_edges_[2][1]], [11.5, 0.5], rtol=0.1)


def test_a_long_table_is_cut_from_a_sample_of_its_pairs():
    X, y = numeric_xor(4000, cuts=(0.5, 0.5))
    model = ReliefDiscretizer().fit(X[:, [2, 6, 0]], y)
    assert model.n_bins_.tolist() == [2, 2, 1]
    assert_allclose([edges[1] for edges in model.bin_edges_[:2]], 0.5, atol=0.01)


def test_mixed_frames_keep_their_columns_and_missing_values():
    day = pd.to_datetime(["2020-01-01", "2020-01-03"]).repeat(30)
    X = pd.DataFrame({"dose": np.repeat([10, 20], 30), "site": ["b", "a"] * 30, "day": day})
    model = ReliefDiscretizer().set_output(transform="pandas").fit(X[["dose", "site"]], X.dose > 15)
    assert model.bin_edges_[0].tolist() == [10, 15, 20]
    assert model.categories_[1].tolist() == ["a", "b"]
    new = pd.DataFrame({"dose": [-5, 15, np.nan, 99], "site": ["a", "b", "new", None]})
    expected = pd.DataFrame({"dose": [0, 1, np.nan, 1], "site": [0, 1, np.nan, np.nan]})
    pd.testing.assert_frame_equal(model.transform(new), expected)
    edges = ReliefDiscretizer().fit(X[["day"]], X.dose).bin_edges_[0]
    assert_array_equal(edges, np.array(["2020-01-01", "2020-01-02", "2020-01-03"], "M8[us]"))
