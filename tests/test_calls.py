"""`nearhit.find` and the other commands as functions, and their results."""

import json
import pickle
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from command import run
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import nearhit
from nearhit import NearhitWarning, SelectDrivers, find

EXAMPLES = Path(__file__).parents[1] / "examples"
SUBSCRIBERS = EXAMPLES / "subscribers.csv"

pytestmark = pytest.mark.usefixtures("nothing_to_compile")


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 200
    table = pd.DataFrame(rng.normal(size=(n, 3)).round(3), columns=["dose", "age", "<b>noise"])
    table["site"], table["patient"] = rng.choice(["a", "b"], n), np.arange(n) // 4
    return table.assign(y=(table["dose"] + table["age"] + rng.normal(size=n)).round(3))


def test_a_frame_gets_what_its_file_gets(table, tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta((20 * table["age"]).round(), "D")
    table["day"], table["price"] = days.astype(str), table.pop("dose").astype(str)
    table.loc[:4, "price"], table.loc[5:11, "y"] = "?", np.nan
    table.to_csv(file := tmp_path / "t.csv")
    expected = find(file, "y")
    assert expected.features.set_index("name").loc[["day", "price"], "sign"].tolist() == [1, 1]
    for frame in (table, pd.read_csv(file), pl.read_csv(file, infer_schema_length=None)):
        found = find(frame, "y")
        assert_frame_equal(found.features, expected.features)
        assert "dropped 7 rows without a target" in found.notes


def test_names_and_values_give_the_estimators_results(table):
    X = table[["dose", "<b>noise", "site"]]
    fitted = SelectDrivers().fit(X, table["y"], table["age"], table["patient"])
    y, age, patient = (table[name] for name in ("y", "age", "patient"))
    polar = pl.DataFrame(table.to_dict("list"))
    for found in (
        find(table, "y", covariates="age", groups="patient"),
        find(table.set_index("patient"), covar=["age"], groups="patient", seed=0),
        find(table.convert_dtypes(dtype_backend="pyarrow"), "y", covar="age", groups="patient"),
        find(table, y, covariates=table[["age"]], groups=patient),
        find(X, y.tolist(), covariates=age.to_numpy(), groups=patient.astype(str).tolist()),
        find(polar, polar["y"], covariates=polar["age"], groups=polar["patient"]),
    ):
        assert_frame_equal(found.features, fitted.results_)


def test_a_series_takes_the_place_of_its_column(table):
    found = find(table, table["y"] > 0)
    assert found.task == "classification" and "y" not in found.features["name"].tolist()
    assert table["y"].dtype == float


def test_a_covariate_file_is_joined_to_a_frame(table, tmp_path):
    table.insert(0, "id", [f"r{n}" for n in range(len(table))])
    table[["id", "age"]][::-1].to_csv(file := tmp_path / "ages.csv", index=False)
    expected = find(table.drop(columns="id"), covariates="age").features
    assert_frame_equal(find(table.drop(columns="age"), covariates=file).features, expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": "Yy"}, ValueError, "^target names 'Yy'"),
        ({"covariates": "y"}, ValueError, "^covariates names the target"),
        ({"groups": [1, 2]}, ValueError, "^groups has 2 rows, but the data has 200"),
        ({"target": pd.Series(range(200))[::-1]}, ValueError, "different orders"),
        ({"sep": ";"}, ValueError, "^sep does not apply to a data frame"),
        ({"pcs": 2}, ValueError, "^pcs applies only to a .bed"),
        ({"pairs": "some"}, ValueError, "^pairs is 'some'"),
        ({"ignored": "age"}, TypeError, "Did you mean 'ignore'"),
        ({"seed": 1, "random_state": 1}, TypeError, "one option"),
    ],
)
def test_mistakes_name_the_argument(table, options, error, message):
    with pytest.raises(error, match=message):
        find(table, **options)


def test_warnings_are_carried_even_if_they_are_silenced(table, capsys, tmp_path):
    table["dose"] = table["dose"].mask(table.index < 5, -999)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NearhitWarning)
        found = find(table)
    (warning,) = found.warnings
    assert "na='dose=none'" in warning and warning in found.notes
    table.to_csv(file := tmp_path / "t.csv", index=False)
    notes = json.loads(run(capsys, "find", file, "--format", "json").out)["notes"]
    assert warning.replace("na='dose=none'", "--na dose=none") in notes


def test_findings_survive_a_pickle_and_keep_names_as_text(table):
    found = find(table.assign(flat=1), "y", covariates="age", n_jobs=2)
    again = pickle.loads(pickle.dumps(found))
    assert (again.to_json(), repr(again)) == (found.to_json(), repr(found))
    for page in (found._repr_html_(), found.to_html(), again.to_html()):
        assert "&lt;b&gt;noise" in page and "<b>noise" not in page
        assert page.count(">not tested<") == 1
    assert ["flat", "not", "tested"] in [line.split() for line in repr(found).splitlines()]
    assert json.loads(found.to_json())["features"][-1]["p"] == 1
    widths = [bar.get_width() for bar in found.plot(top=2).patches]
    assert_allclose(widths, found.features["score"][:2].clip(lower=0))
    plt.close("all")


@pytest.mark.parametrize("format", ["table", "csv", "json"])
@pytest.mark.parametrize(
    ("command", "file", "options"),
    [
        ("find", SUBSCRIBERS, {"covar": "months", "pairs": "none", "control": "fdr"}),
        ("find", EXAMPLES / "study.bed", {"clump_kb": 5, "relatives": "ignore", "pairs": "none"}),
        ("rank", SUBSCRIBERS, {"method": "relieff", "neighbors": 3, "ignore": "plan"}),
    ],
)
def test_a_call_takes_the_flags_and_gives_the_output(capsys, command, file, options, format):
    flags = [
        word for name, value in options.items() for word in (f"--{name}".replace("_", "-"), value)
    ]
    result = getattr(nearhit, command)(file, **options)
    text = getattr(result, f"to_{format.replace('table', 'text')}")()
    assert text == run(capsys, command, file, *flags, "--format", format).out


def test_inspect_and_select_take_a_frame(table, tmp_path):
    overview = nearhit.inspect(table, "site", ignore="patient")
    assert overview.columns["role"].tolist()[3:5] == ["target", "ignored"]
    assert "a (" in repr(overview) and "&lt;b&gt;noise" in overview._repr_html_()
    nearhit.select(table, covariates="age", keep=1).write(tmp_path / "kept.csv")
    assert_frame_equal(pd.read_csv(tmp_path / "kept.csv"), table[["dose", "age", "y"]])


def test_a_genomes_results_give_their_page_and_json(tmp_path):
    found = nearhit.find_variants(*nearhit.read_genotypes(EXAMPLES / "study.bed"))
    found.to_html(page := tmp_path / "r.html")
    assert page.read_text().count("<img") == 3 and "snp18" in found._repr_html_()
    assert json.loads(found.to_json())["pairs"][0]["counts"] == found.pairs["counts"][0]
    assert_frame_equal(find(EXAMPLES / "study.bed").variants, found.variants)


def test_the_page_of_a_ranking_needs_its_test(table):
    with pytest.raises(ValueError, match="significance=True"):
        nearhit.rank(table).to_html()
    page = nearhit.rank(table, significance=True, n_permutations=39).to_html()
    assert "scored by RReliefF" in page
