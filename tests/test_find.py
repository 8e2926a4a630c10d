"""`nearhit find`."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import refusal, run
from numpy.testing import assert_allclose

from nearhit import SelectRelevant, read_plink

FEATURES = ["=a", "b", "dose", "proxy"]

pytestmark = pytest.mark.usefixtures("nothing_to_compile")


@pytest.fixture
def visits(tmp_path, monkeypatch):
    """Written as visits.csv. `proxy` only follows the age."""
    rng, n = np.random.default_rng(0), 400
    table = pd.DataFrame({"visit": [f"v{k}" for k in range(n)], "patient": np.arange(n) // 4})
    table["=a"], table["b"] = rng.choice(["x", "y"], (2, n))
    table["dose"], table["age"] = rng.normal(size=(2, n)).round(3)
    table["proxy"] = (table["age"] + rng.normal(size=n)).round(3)
    table["died"] = rng.choice(["yes", "no"], n, p=[0.8, 0.2])
    risk = 2 * (table["=a"] == table["b"]) + table["dose"] + table["age"]
    table["days"] = rng.exponential(np.exp(5 - risk)).round(2)
    monkeypatch.chdir(tmp_path)
    table.to_csv("visits.csv", index=False)
    return table


def found(capsys, *arguments):
    result = json.loads(run(capsys, "find", *arguments, "--format", "json").out)
    return pd.DataFrame(result["features"]).set_index("name"), result


def test_covariates_groups_and_events_are_those_of_the_estimator(capsys, visits):
    flags = ["--ignore", "visit", "--covar", "age", "--groups", "patient", "--event", "died"]
    features, result = found(capsys, "visits.csv", *flags)
    y = np.rec.fromarrays([visits["died"] == "yes", visits["days"]])
    fitted = SelectRelevant().fit(visits[FEATURES], y, visits["age"], visits["patient"])
    assert sorted(features.index) == FEATURES
    assert_allclose(features.loc[FEATURES, "p"], fitted.pvalues_, rtol=1e-9)
    assert features.loc[FEATURES, "selected"].tolist() == [True, True, True, False]
    assert features.loc["dose", "direction"] == "earlier events at high values"
    assert [(pair["first"], pair["second"]) for pair in result["pairs"]] == [("=a", "b")]


def test_a_covariate_file_is_joined_by_id(capsys, visits):
    visits[["visit", "age"]][::-1].to_csv("ages.csv", index=False)
    visits[["visit", *FEATURES, "days"]].to_csv("rest.csv", index=False)
    features, _ = found(capsys, "rest.csv", "--covar", "ages.csv")
    fitted = SelectRelevant().fit(visits[FEATURES], visits["days"], visits["age"])
    assert sorted(features.index) == FEATURES
    assert_allclose(features.loc[FEATURES, "p"], fitted.pvalues_, rtol=1e-9)
    assert (
        "is the input file"
        in refusal(capsys, "find", "rest.csv", "--covar", "ages.csv", "-o", "ages.csv")[-1]
    )


def test_a_genome_takes_columns_from_its_phenotype_file(capsys, tmp_path):
    (X, y), rng = read_plink("examples/study.bed"), np.random.default_rng(0)
    people = X.people[["FID", "IID"]].assign(case=np.asarray(y), age=rng.integers(20, 80, 400))
    people.loc[:9, "age"] = -9
    people[::-1].to_csv(file := tmp_path / "people.txt", sep=" ", index=False)
    flags = ["--phenotype", file, "--target", "case", "--covar", "age", "--groups", "FID"]
    features, _ = found(capsys, "examples/study.bed", *flags, "--pairs", "none", "--independent")
    fitted = SelectRelevant(pairs=None).fit(X[10:], y[10:], people["age"][10:], people["FID"][10:])
    assert_allclose(features.loc[X.columns, "p"], fitted.pvalues_, rtol=1e-9)
    assert features.loc[X.columns, "position"].tolist() == X.variants["position"].tolist()


def test_csv_has_every_feature_best_first_and_no_formula(capsys, visits):
    out, err = run(
        capsys, "find", "visits.csv", "--ignore", "visit,patient,died", "--format", "csv"
    )
    table = pd.read_csv(io.StringIO(out)).set_index("name")
    assert table.columns[:3].tolist() == ["p", "fwer_p", "q"] and table["p"].is_monotonic_increasing
    assert set(table.index) == {"'=a", "b", "dose", "age", "proxy"}
    assert table.loc["b", ["partners", "interacts_with"]].tolist() == ["'=a", "'=a"]
    assert "5 of 5 features are significant" in err and "pairs that interact: 1 of 10" in err


def test_a_terminal_gets_lines_that_fit_and_no_control_characters(capsys, visits, monkeypatch):
    names = {"b": "[red]b\x1b[2J", "dose": "dose" * 30}
    visits[[*FEATURES, "days"]].rename(columns=names).to_csv("odd.csv", index=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "dumb")
    out = run(capsys, "find", "odd.csv").out
    assert "[red]b\\x1b[2J" in out and "\x1b" not in out and "interacts with" in out
    assert max(map(len, out.splitlines())) <= 80


def test_the_plot_greys_what_does_not_pass(capsys, visits):
    run(capsys, "find", "visits.csv", "--ignore", "visit", "--plot", "p.svg", "--top", "7")
    picture = Path("p.svg").read_text("utf-8")
    assert (picture.count("fill: #2b6c9e"), picture.count("fill: #9aa5ad")) == (5, 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--covar", "agee"], "--covar names 'agee'.* Did you mean 'age'"),
        (["--covar", "absent.csv"], "or a file that exists"),
        (["--covar", "days"], "--covar names the target"),
        (["--groups", "b"], "--groups has 2 group"),
        (["--event", "b"], "--event names 'b', which holds '[xy]'"),
        (["--alpha", "5"], "--alpha is 5.0"),
    ],
)
def test_mistakes_name_the_flag(capsys, visits, flags, message):
    assert re.search(message, refusal(capsys, "find", "visits.csv", *flags)[-1])
