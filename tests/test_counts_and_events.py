"""Tables of frequencies, and columns of events."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import refusal, run
from pandas.testing import assert_frame_equal

from nearhit import SelectDrivers, find

pytestmark = pytest.mark.usefixtures("nothing_to_compile")


def grid(**levels):
    return pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))


@pytest.fixture
def frequencies(tmp_path, monkeypatch):
    """Written as counts.csv. Sex matters only through the school."""
    table = grid(school="abc", sex="fm", admitted=["no", "yes"])
    table["n"] = [10, 40, 60, 240, 100, 100, 100, 100, 320, 80, 40, 10]
    monkeypatch.chdir(tmp_path)
    table.to_csv("counts.csv", index=False)
    return table


@pytest.mark.parametrize(("covariates", "selected"), [(None, {"school", "sex"}), ("school", set())])
def test_counts_give_the_result_of_the_rows_written_out(frequencies, covariates, selected):
    rows = frequencies.loc[frequencies.index.repeat(frequencies["n"])].drop(columns="n")
    expected = find(rows, covariates=covariates, dependence=None).features
    assert set(expected.query("selected")["name"]) == selected
    unseen = pd.DataFrame([["d", "f", "perhaps", 0]], columns=frequencies.columns)
    for found in (
        find("counts.csv", counts="n", covariates=covariates),
        find(frequencies.iloc[:, :3], counts=frequencies["n"].tolist(), covariates=covariates),
        find(frequencies.reset_index(), counts="n", covariates=covariates),
        find(pd.concat([frequencies, unseen]), counts="n", covariates=covariates),
    ):
        assert_frame_equal(found.features, expected)
        assert json.loads(found.to_json())["rows"] == 1200


def test_counted_rows_are_no_repeats():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 4))).assign(n=5)
    assert find(table.loc[table.index.repeat(5)], 3).selector.n_repeated_rows_ == 240
    assert find(table, counts="n").selector.n_repeated_rows_ == 0


def test_select_and_report_take_counts(capsys, frequencies):
    out = run(capsys, "select", "counts.csv", "--counts", "n").out
    assert out.splitlines()[:2] == ["school,n,admitted", "a,10,no"]
    run(capsys, "report", "counts.csv", "--counts", "n")
    page = " ".join(Path("report.html").read_text().split())
    assert "is a and not c, admitted is yes in 80% of the rows instead of 20%" in page


@pytest.mark.parametrize("command", ["find", "select", "report"])
def test_a_grid_beside_whole_numbers_is_refused(capsys, frequencies, command):
    assert "--counts n." in refusal(capsys, command, "counts.csv", "--target", "admitted")[-1]


def test_a_grid_is_seen_beside_row_numbers_and_comments(frequencies):
    with pytest.raises(ValueError, match="counts='n'"):
        find(frequencies.reset_index(), "admitted", covariates="school")
    with pytest.raises(ValueError, match="counts='n'"):
        find(frequencies.assign(remark=[*"xy"] * 6), "admitted", ignore="remark")


def test_experiments_are_not_refused(frequencies):
    assert len(find(frequencies, "n").features) == 3
    assert len(find(frequencies, "admitted", counts="none").features) == 3
    parity = grid(a=[0, 1], b=[0, 1], c=[0, 1], d=[0, 1])
    assert len(find(parity.assign(odd=parity.sum(axis=1) % 2)).features) == 4


@pytest.mark.parametrize(
    ("count", "message"),
    [(-1, "'-1' in"), (2.5, "'2.5' in"), (np.nan, "no value in"), (1e15, "GB of memory")],
)
def test_unusable_counts(capsys, frequencies, count, message):
    frequencies.assign(n=[count, *frequencies["n"][1:]]).to_csv("counts.csv", index=False)
    line = refusal(capsys, "find", "counts.csv", "--counts", "n")[-1]
    assert message in line and "--counts" in line


@pytest.fixture
def survival():
    rng, n = np.random.default_rng(0), 200
    table = pd.DataFrame(rng.normal(size=(n, 2)).round(2), columns=["marker", "noise"])
    table["status"] = (rng.random(n) < 0.7).astype(int)
    return table.assign(days=rng.exponential(100 * np.exp(-table["marker"])).round())


def expected_of(table):
    y = np.rec.fromarrays([table["status"] == 1, table["days"]])
    return SelectDrivers().fit(table[["marker", "noise"]], y).results_


@pytest.mark.parametrize(
    ("codes", "value"),
    [
        ((False, True), None),
        ((1, 2), None),
        ((2, 1), 1),
        ((1.0, 0.0), "0"),
        (("alive", "Dead"), "dead"),
    ],
)
def test_the_event_in_any_spelling(survival, codes, value):
    table = survival.assign(status=np.array(codes)[survival["status"]])
    assert_frame_equal(
        find(table, event="status", event_value=value).features, expected_of(survival)
    )


def test_several_codes_are_the_event(capsys, survival, tmp_path):
    causes = survival["status"] * (1 + survival.index % 2)
    survival.assign(status=causes).to_csv(file := tmp_path / "t.csv", index=False)
    command = "find", file, "--event", "status"
    assert "with --event-value" in refusal(capsys, *command)[-1]
    assert "holds only '0', '1', '2'" in refusal(capsys, *command, "--event-value", "3")[-1]
    out, err = run(capsys, *command, "--event-value", "1,2", "--format", "json")
    assert json.loads(out)["features"][0]["p"] == expected_of(survival)["p"].iloc[0]
    assert f"happened in {survival['status'].sum()} rows, where status is 1, 2" in err


def test_labelled_events_go_by_their_codes(survival, tmp_path):
    file, labels = tmp_path / "t.dta", {"status": {0: "censored", 1: "died"}}
    survival.to_stata(file, write_index=False, value_labels=labels)
    for value in (None, "died", 1):
        found = find(file, event="status", event_value=value)
        assert_frame_equal(found.features, expected_of(survival))


def test_times_as_scikit_survival_has_them(survival):
    y = np.rec.fromarrays([survival["status"] == 1, survival["days"]])
    assert_frame_equal(find(survival[["marker", "noise"]], y).features, expected_of(survival))


def test_times_that_would_mislead_are_refused(survival):
    is_censored, days = survival["status"] == 0, survival["days"]
    with pytest.raises(ValueError, match="'days' is negative in"):
        find(survival.assign(days=days.mask(is_censored, -days)), event="status")
    with pytest.raises(ValueError, match="'days' holds no numbers or durations"):
        find(survival.assign(days=pd.to_datetime(days, unit="D")), event="status")
    for lost in (is_censored, is_censored & (survival.index % 2 == 0)):
        with pytest.raises(ValueError, match=r"missing in \d+% of the rows where 'status' is 0"):
            find(survival.assign(days=days.mask(lost)), event="status")
    found = find(survival.assign(days=days.mask(survival.index < 20)), event="status")
    assert_frame_equal(found.features, expected_of(survival[20:]))


def test_a_long_table_of_frequencies_is_recognised_too():
    table = grid(place=range(70), year=range(40), admitted=["no", "yes"])
    table["n"] = np.random.default_rng(0).integers(1000, size=len(table))
    with pytest.raises(ValueError, match="table of frequencies"):
        find(table.reset_index(), "admitted")
