"""Ordinary inputs on which other Relief packages fail."""

import warnings

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from nearhit import NearhitWarning, Relief, ReliefF, RReliefF

rng = np.random.default_rng(0)
GAUSSIAN = rng.normal(size=(90, 4))
GRID = rng.integers(3, size=(90, 4))
Y = (GAUSSIAN[:, 0] + GRID[:, 1] > 1).astype(int)


def scores(X, y=Y, estimator=ReliefF, **options):
    return estimator(**options).fit(X, y).feature_importances_


def assert_same(left, right, atol=1e-12):
    assert_allclose(left, right, rtol=0, atol=atol)


@pytest.mark.usefixtures("backend")
class TestScores:
    def test_by_hand(self):
        assert_same(
            scores([[0, 0], [1, 4], [3, 1], [4, 3]], [0, 0, 1, 1], n_neighbors=1), [0.5, -0.5]
        )

    def test_misses_weigh_by_prior(self):
        x, y = [[0], [0], [0], [0], [1], [1], [10], [10]], [0, 0, 0, 0, 1, 1, 2, 2]
        assert_same(scores(x, y, n_neighbors=1), [73 / 120])

    def test_iris_as_matlab_documents(self):
        assert_same(scores(*load_iris(return_X_y=True)), [0.1399, 0.1226, 0.3590, 0.3754], 1e-4)

    @pytest.mark.parametrize("X", [GRID, GAUSSIAN.round(1)])
    @pytest.mark.parametrize("estimator", [Relief, ReliefF, RReliefF])
    def test_order_and_units_do_not_matter(self, X, estimator):
        rows, columns = np.random.default_rng(1).permutation(90), [2, 0, 3, 1]
        expected = scores(X, Y, estimator)
        assert_same(scores(X[rows][:, columns], Y[rows], estimator), expected[columns])
        assert_same(scores(X * [2.54, 0.1, -3, 1e4] + 32, Y, estimator), expected)

    @pytest.mark.parametrize(
        "dtype", ["i1", "u1", "i8", "u8", "?", "f2", "f4", ">f8", ">i2", "g", "O"]
    )
    def test_dtype_and_layout_do_not_matter(self, dtype):
        bits = GRID % 2
        X = np.asfortranarray(bits.astype(dtype))
        X.flags.writeable = False
        assert_same(scores(X), reference.relieff(bits * 1.0, Y, [False] * 4))
        assert_array_equal(X, bits)

    @pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "i8", "u8"])
    @pytest.mark.parametrize("kinds", ["auto", "all"])
    def test_integers_over_their_whole_range(self, dtype, kinds):
        limits = np.iinfo(dtype)
        X = np.array([limits.min, limits.max // 3, limits.max], dtype)[GRID]
        expected = reference.relieff(X.astype(float), Y, [kinds == "all"] * 4)
        assert_same(scores(X, categorical_features=kinds), expected)

    @pytest.mark.parametrize("factor", [1e-30, 1e-305, 1e300, 5e307])
    def test_extreme_scales(self, factor):
        assert_same(scores(GAUSSIAN * [factor, 1, 1, 1]), scores(GAUSSIAN))

    def test_large_offsets(self):
        assert_same(scores(GAUSSIAN + 1e9), scores(GAUSSIAN), 1e-6)
        assert_same(scores(GRID + 2**60), scores(GRID))

    def test_rows_match_by_position(self):
        index = np.random.default_rng(1).permutation(90)
        X, y = pd.DataFrame(GAUSSIAN, index=index), pd.Series(Y, index=index[::-1] + 90)
        assert_same(scores(X, y), scores(GAUSSIAN))

    def test_kinds_never_come_from_counting(self):
        codes = np.random.default_rng(1).integers([8, 15], size=(90, 2))
        X = pd.DataFrame({"measured": codes[:, 0], "category": pd.Categorical(codes[:, 1])})
        assert_same(scores(X), reference.relieff(codes * 1.0, Y, [False, True]))

    @pytest.mark.parametrize("cells", [[7, 7], [np.nan, np.nan], [7, np.nan]])
    @pytest.mark.parametrize("kinds", ["auto", [4]])
    @pytest.mark.parametrize("ramp", [False, True])
    def test_constant_or_empty_column(self, cells, kinds, ramp):
        X = np.column_stack([GAUSSIAN, np.resize(cells, 90)])
        found = scores(X, categorical_features=kinds, ramp=ramp)
        assert found[4] == 0
        assert_same(found[:4], scores(GAUSSIAN, ramp=ramp))

    def test_only_constant_columns(self):
        assert_array_equal(scores(np.ones((90, 3))), 0)

    def test_copy_of_the_class_with_missing_values_scores_one(self):
        X = np.column_stack([GAUSSIAN, np.where(np.arange(90) % 5, Y, np.nan)])
        assert scores(X, categorical_features=[4], missing="class")[4] == 1

    def test_a_ramp_far_narrower_than_the_range(self):
        X = GAUSSIAN.copy()
        X[0, 0], X[5::7, 0] = -1e9, np.nan
        ramp = {0: (0.1, 0.5)}
        assert_same(scores(X, ramp=ramp), reference.relieff(X, Y, [False] * 4, ramp=ramp), 1e-9)


@pytest.mark.parametrize("names", [["no", "yes"], [-1, 1], [False, True], [2.0, 1.0]])
def test_labels_are_classes_whatever_their_names(names):
    assert_same(scores(GAUSSIAN, np.array(names)[Y]), scores(GAUSSIAN))


def test_twelve_classes():
    y = np.arange(90) % 12
    assert_same(scores(GAUSSIAN, y), reference.relieff(GAUSSIAN, y, [False] * 4))


@pytest.mark.parametrize("size", [1, 6])
def test_small_class_is_named(size):
    y = np.array(["rare"] * size + ["a", "b"] * 45)[:90]
    with pytest.warns(NearhitWarning) as caught:
        found = scores(GAUSSIAN, y)
    assert f"class 'rare' ({size})" in str(caught[0].message)
    assert caught[0].filename == __file__
    assert_same(found, reference.relieff(GAUSSIAN, y, [False] * 4))


@pytest.mark.parametrize(
    "ids", [np.arange(90), 1000 + 3 * np.arange(90), np.arange(90).astype(str)]
)
def test_id_column_is_named(ids):
    X = pd.DataFrame(GAUSSIAN).rename(columns=str).assign(patient=ids)
    with pytest.warns(NearhitWarning, match="as an ID.*'patient'"):
        scores(X, np.sort(Y))


def test_nominal_feature_that_no_neighbours_differ_on():
    draws = np.random.default_rng(0)
    X = pd.DataFrame({"switch": draws.random(240) < 0.5, "x": draws.normal(size=240)})
    with pytest.warns(NearhitWarning, match="'switch'.*more neighbours"):
        assert scores(X, X["switch"] ^ (X["x"] > 0), RReliefF, n_neighbors=10, ramp=False)[0] == 0


def test_imbalance_lifts_noise():
    X = np.random.default_rng(0).normal(size=(1000, 12))
    with pytest.warns(NearhitWarning, match="imbalance.*above 0"):
        assert (scores(X, np.arange(1000) < 50) > 0).all()


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_clean_data_gives_no_warning(load):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scores(*load(return_X_y=True))
    assert not caught


FRAME = pd.DataFrame(GAUSSIAN, columns=["age", "dose", "mass", "time"])


@pytest.mark.parametrize(
    ("estimator", "X", "y", "message"),
    [
        (ReliefF, FRAME, np.ones(90), "only one class"),
        (RReliefF, FRAME, np.ones(90), "constant"),
        (ReliefF, FRAME, GAUSSIAN[:, 0], "continuous.*RReliefF"),
        (RReliefF, FRAME, Y.astype(str), "Use ReliefF"),
        (ReliefF, FRAME, [None, np.nan, *Y[2:]], "2 missing"),
        (ReliefF, FRAME, ["a", np.nan, *"ab" * 44], "1 missing"),
        (RReliefF, FRAME, [np.inf, *Y[1:]], "infinite"),
        (ReliefF, FRAME, Y[1:], "90 rows but y has 89"),
        (ReliefF, FRAME, GRID, "one column"),
        (ReliefF, FRAME.assign(dose=[-np.inf, np.nan, *Y[2:]]), Y, "infinite.*'dose'"),
        (ReliefF, FRAME.assign(dose=1j), Y, "'dose' is complex"),
        (ReliefF, [[1, 2], [3]], [0, 1], "differ in length"),
        (ReliefF, Y, Y, "Reshape"),
        (ReliefF, {"age": Y}, Y, "DataFrame"),
        (ReliefF, [[10**400], [1]], [0, 1], "infinite.*column 0"),
        (ReliefF, FRAME.rename(columns={"dose": "age"}), Y, "several columns named 'age'"),
        (ReliefF, FRAME.rename(columns={"dose": 7}), Y, "Column 7"),
    ],
)
def test_bad_data(estimator, X, y, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(X, y)


@pytest.mark.parametrize(
    ("option", "values"),
    {
        "n_neighbors": [0, 2.5, True, "many"],
        "n_features_to_select": [0, 1.5, "all"],
        "threshold": ["mean", np.nan],
        "categorical_features": ["dose", ["doze"], [4], 3],
        "ramp": [(0.2, 0.1), (0.1, 0.1), (5, 10), 0.1, {"doze": (0, 1)}, {"dose": (2, 1)}],
        "p": [0, np.inf, "2"],
        "feature_weights": [[1, 1], [1, 1, 1, -1], [0, 0, 0, 0], [1e-320] * 4, {"doze": 1}, "none"],
        "missing": ["drop"],
        "neighbor_weights": ["gaussian"],
        "sigma": [0],
        "tied_ranks": ["max"],
        "class_prior": [[1], [1, 0], [0.2, 0.2], {"a": 0.5, "b": 0.5}],
        "n_iterations": [0, 0.5],
        "random_state": ["seed"],
        "n_jobs": [0, 1.5],
    }.items(),
)
def test_bad_option_is_named(option, values):
    for value in values:
        with pytest.raises(ValueError, match=option):
            ReliefF(**{option: value}).fit(FRAME, Y)


def test_transform_refuses_another_width():
    with pytest.raises(ValueError, match="3 features"):
        ReliefF().fit(GAUSSIAN, Y).transform(GAUSSIAN[:, :3])
