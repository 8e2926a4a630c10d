"""One table in every container gives the same scores, and comes back as it went in."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
from numpy.testing import assert_allclose

from nearhit import ReliefF, RReliefF

rng = np.random.default_rng(0)
CELLS = rng.integers(1, [50, 9, 4, 5, 3, 400, 90, 30, 99], size=(60, 9)).astype(float)
CELLS[rng.random(CELLS.shape) < 0.1] = np.nan
Y = rng.integers(2, size=60)
START = datetime.datetime(2020, 2, 27, tzinfo=datetime.UTC)
MAKERS = {
    "float": lambda v: v / 4,
    "whole": int,
    "text": lambda v: ["none", "", "NA"][int(v) - 1],
    "category": lambda v: f"c{v}",
    "flag": lambda v: bool(v == 1),
    "date": lambda v: START.date() + datetime.timedelta(days=v),
    "moment": lambda v: START + datetime.timedelta(hours=v),
    "duration": lambda v: datetime.timedelta(seconds=v),
    "money": lambda v: Decimal(int(v)) / 100,
}
NOMINAL = [name in ("text", "category", "flag") for name in MAKERS]
COLUMNS = {
    name: [None if np.isnan(v) else make(v) for v in cells.tolist()]
    for (name, make), cells in zip(MAKERS.items(), CELLS.T, strict=True)
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
ARROW = pa.table(COLUMNS | {"category": pa.array(COLUMNS["category"]).dictionary_encode()})
FRAMES = {
    "pandas": pd.DataFrame(COLUMNS).astype({"category": "category"}),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "objects": pd.DataFrame(COLUMNS, dtype=object),
    "arrow-backed": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame(COLUMNS).cast({"category": pl.Categorical}),
    "arrow": ARROW,
}
CONTAINERS = FRAMES | {"lists": ROWS, "array": np.array(ROWS, object)}


@pytest.mark.parametrize("name", CONTAINERS)
def test_scores(name):
    fitted = ReliefF().fit(CONTAINERS[name], Y)
    assert fitted.is_categorical_.tolist() == NOMINAL
    assert_allclose(fitted.feature_importances_, reference.relieff(CELLS, Y, NOMINAL), atol=1e-9)


@pytest.mark.parametrize("name", FRAMES)
def test_transform_keeps_names_and_dtypes(name):
    X = FRAMES[name]
    fitted = ReliefF(n_features_to_select=7).fit(X, Y)
    names = fitted.get_feature_names_out().tolist()
    assert len(names) == 7
    assert fitted.transform(X).equals(X[names] if isinstance(X, pd.DataFrame) else X.select(names))


def test_transform_of_lists_keeps_each_cell():
    assert ReliefF().fit_transform(ROWS, Y).tolist() == ROWS


@pytest.mark.parametrize("name", ["pandas", "polars", "arrow"])
def test_set_output_keeps_dtypes_across_libraries(name):
    X = FRAMES[name]
    as_pandas = ReliefF().set_output(transform="pandas").fit_transform(X, Y)
    assert (as_pandas["float"].dtype, as_pandas["category"].dtype) == ("float64", "category")
    as_polars = ReliefF().set_output(transform="polars").fit_transform(X, Y)
    assert (as_polars["float"].dtype, as_polars["category"].dtype) == (pl.Float64, pl.Categorical)


def test_masked_text_and_record_arrays():
    masked = np.ma.masked_array(np.nan_to_num(CELLS).astype(int), np.isnan(CELLS))
    numeric, nominal = (reference.relieff(CELLS, Y, [kind] * 9) for kind in (False, True))
    text = np.ma.masked_array(np.char.add("v", masked.data.astype(str)), masked.mask)
    records = np.rec.fromarrays(CELLS.T, names=list(MAKERS))
    for X, expected in ((masked, numeric), (text, nominal), (records, numeric)):
        assert_allclose(ReliefF().fit(X, Y).feature_importances_, expected, atol=1e-9)
    assert ReliefF().fit_transform(records, Y).dtype.names == tuple(MAKERS)


@pytest.mark.parametrize(
    "make",
    [
        list,
        pl.Series,
        pd.Series,
        pd.Categorical,
        pa.array,
        pd.DataFrame,
        lambda y: pa.chunked_array([y]),
    ],
)
@pytest.mark.parametrize("estimator", [ReliefF, RReliefF])
def test_targets(make, estimator):
    expected = estimator().fit(CELLS, Y).feature_importances_
    assert_allclose(estimator().fit(CELLS, make(Y)).feature_importances_, expected)


def test_options_by_name_and_in_own_units():
    week = (datetime.timedelta(days=7), np.timedelta64(70, "D"))
    fitted = ReliefF(
        ramp={"date": week, "float": (1, 2)},
        feature_weights={"text": 3},
        categorical_features=["whole"],
        class_prior={1: 0.3, 0: 0.7},
    ).fit(FRAMES["pandas"], Y)
    expected = reference.relieff(
        CELLS,
        Y,
        [False, True, *NOMINAL[2:]],
        ramp={5: (7, 70), 0: (4, 8)},
        feature_weights=[1, 1, 3, 1, 1, 1, 1, 1, 1],
    )
    assert_allclose(fitted.feature_importances_, expected, atol=1e-9)
