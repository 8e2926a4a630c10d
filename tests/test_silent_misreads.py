"""Data in Python that could be taken for something else is read rightly, or refused."""

import datetime
import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from files import read
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFE, SelectFromModel

import nearhit
from nearhit import MultiSURF, ReliefF
from nearhit._utils import options

RNG = np.random.default_rng(0)
X, Y = pd.DataFrame(RNG.normal(size=(120, 3)).round(2)).add_prefix("x"), np.arange(120) % 2
DAYS = [
    datetime.date(2024, 1, 1) + datetime.timedelta(int(day)) for day in RNG.integers(60, size=120)
]


@pytest.mark.parametrize(
    "container", [pd.DataFrame, lambda frame: pl.from_pandas(frame.astype(str))]
)
@pytest.mark.parametrize(
    "column",
    [
        X["x0"].astype(str),
        X["x0"].astype(object).mask(X.index == 3, "?"),
        RNG.integers(18, 90, 120).astype(str),
        [str(day) for day in DAYS],
        [f"{day:%m/%d/%y}" for day in DAYS],
        [f"${1000 * abs(x):,.2f}" for x in X["x0"]],
        [f"{x:.3f}".replace(".", ",") for x in X["x0"] + 1],
    ],
)
def test_measurements_as_text_are_read_as_their_file_is(container, column):
    frame = pd.DataFrame({"dose": column, "z": X["x1"].astype(str)})
    typed, table = read(frame.to_csv(index=False)), container(frame)
    fitted = ReliefF(2).fit(table, Y)
    assert not fitted.is_categorical_.any()
    assert_allclose(fitted.feature_importances_, ReliefF().fit(typed, Y).feature_importances_)
    assert list(fitted.transform(table)["dose"]) == list(table["dose"])
    assert ReliefF(categorical_features=["dose"]).fit(table, Y).is_categorical_[0]

    y = typed["dose"].rank().fillna(0)
    model = nearhit.ReliefTreeRegressor().fit(table, y)
    expected = nearhit.ReliefTreeRegressor().fit(typed, y).predict(typed)
    assert len(set(expected[:20])) > 3
    assert_allclose([model.predict(table[row : row + 1])[0] for row in range(20)], expected[:20])


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([*X["x0"][1:].astype(str), "1O.5"], "'1O.5' in row 119.*to_numeric.*'category'"),
        ([f"{n % 12 + 1:02}/{n % 5 + 1:02}/2024" for n in range(120)], "Day and month.*format"),
        ([f"{'$€'[n % 2]}{n}.50" for n in range(120)], "different units"),
    ],
)
def test_text_that_a_file_could_not_hold_is_refused(column, cause):
    with pytest.raises(ValueError, match=cause):
        ReliefF().fit(X.assign(dose=column), Y)


@pytest.mark.parametrize(
    ("column", "new"),
    [
        ([f"{n}.5 kg" for n in range(120)], "3 lb"),
        ([f"{n}%" for n in range(120)], "0.5"),
        ([str(day) for day in DAYS], "01/02/2024"),
    ],
)
def test_new_rows_in_another_spelling_are_refused(column, new):
    model = nearhit.WeightedKNNClassifier().fit(X.assign(dose=column), Y)
    missing = model.predict_proba(X[:1].assign(dose=None))
    assert_array_equal(model.predict_proba(X[:1].assign(dose="unknown")), missing)
    with pytest.raises(ValueError, match=f"'dose'.*'{new}' is not written as they were"):
        model.predict(X[:1].assign(dose=new))


@pytest.mark.parametrize(
    "column",
    [
        RNG.choice([*map(str, range(1, 23)), "X", "Y"], 120),
        [f"{code:04}" for code in RNG.integers(50, size=120)],
        (RNG.integers(50, size=120) + 94000).astype(str),
        RNG.choice(["0.5", "1.0", "1.5"], 120),
        X["x0"].round(1).astype(str).astype("category"),
    ],
)
def test_codes_stay_categories(column):
    assert ReliefF().fit(X.assign(code=column), Y).is_categorical_.tolist() == [0, 0, 0, 1]


def test_dates_that_dask_turns_into_text_are_dates():
    import dask.dataframe as dd
    from clusters import local_client

    lazy = dd.from_pandas(X.assign(day=DAYS), 2)
    with local_client():
        found = ReliefF().fit(lazy, Y).feature_importances_
    assert_allclose(found, ReliefF().fit(X.assign(day=DAYS), Y).feature_importances_, atol=1e-9)


@pytest.mark.parametrize(
    "use",
    [
        ReliefF().fit,
        nearhit.SelectRelevant().fit,
        nearhit.WeightedKNNClassifier().fit,
        nearhit.metrics.gain_ratio,
        lambda X, y: nearhit.row_scores(None, X, y),
    ],
)
def test_the_same_labels_in_another_order_are_refused(use):
    y = pd.Series(Y)
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        use(X, y[::-1])
    use(X, y.set_axis(y.index + 500))


def test_reordered_integer_columns_are_refused():
    table = X.set_axis([10, 20, 30], axis=1)
    fitted = ReliefF(1).fit(table, table[30] > 0)
    assert fitted.transform(table).columns.tolist() == [30]
    assert_array_equal(fitted.transform(table.to_numpy()), table[[30]])
    with pytest.raises(ValueError, match="30, 20, 10, but in fit it had 10, 20, 30"):
        fitted.transform(table[[30, 20, 10]])
    with pytest.raises(ValueError, match="in the same order"):
        nearhit.ReliefTreeClassifier().fit(table, Y).predict(table[[30, 20, 10]])


@pytest.mark.parametrize(
    "declare",
    [
        pd.Categorical,
        pd.CategoricalIndex,
        lambda y: pa.array(y).dictionary_encode(),
        lambda y: pa.chunked_array([pa.array(y).dictionary_encode()]),
    ],
)
def test_declared_classes_are_classes(declare):
    assert MultiSURF().fit(X, declare(np.arange(120) % 12)).classes_.tolist() == list(range(12))


def test_a_time_to_an_event_is_refused():
    y = np.array(list(zip(Y, RNG.random(120), strict=True)), [("event", bool), ("time", float)])
    with pytest.raises(ValueError, match="SelectRelevant"):
        ReliefF().fit(X, y)


@pytest.mark.parametrize("kind", [RFE, SelectFromModel])
def test_a_negative_score_is_no_good_one(kind):
    table, y = np.array([[0, 0], [2, 4], [2.5, 0.5], [4, 3.5]]), [0, 0, 1, 1]
    scores = ReliefF(n_neighbors=1).fit(table, y).feature_importances_
    assert -scores[1] > scores[0] > 0
    count = {"n_features_to_select": 1} if kind is RFE else {}
    selector = kind(
        ReliefF(n_neighbors=1), importance_getter=nearhit.metrics.nonnegative_scores, **count
    )
    assert selector.fit(table, y).get_support().tolist() == [True, False]


def test_inverse_transform_takes_what_transform_gave():
    table = X.mask(X > 1).to_numpy()
    fitted = ReliefF(2).fit(table, Y)
    assert_array_equal(
        fitted.inverse_transform(fitted.transform(table)), np.where(fitted.get_support(), table, 0)
    )


def test_string_view_with_nulls():
    cells = [None if row % 7 == 0 else "ab"[row % 2] for row in range(120)]
    view, expected = pa.array(cells, pa.string_view()), ReliefF().fit(pd.DataFrame({"s": cells}), Y)
    for table in (pa.table({"s": view}), pd.DataFrame({"s": pd.arrays.ArrowExtensionArray(view)})):
        assert_array_equal(
            ReliefF().fit(table, Y).feature_importances_, expected.feature_importances_
        )


def test_threads_within_a_pool_of_processes(monkeypatch):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    assert options.n_threads(2) == 2


def test_a_wrapper_shows_its_progress_in_a_log(capsys):
    nearhit.VLSRelief(verbose=True, subset_size=2).fit(X, Y)
    assert "scoring subsets 100%" in capsys.readouterr().err
