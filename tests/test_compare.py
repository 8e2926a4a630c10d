import json

import numpy as np
import pandas as pd
import pytest
from command import refusal, run
from learner_cases import mixed, monk1

NAMES = ["ReliefF", "ReliefF-W", "ReliefF(0,1)", "ReliefF-W(0,1)", "leave(0,1)"]
SELECTORS = ["SelectMinimal", "SelectRelevant"]


def saved(tmp_path, X, y):
    pd.DataFrame(X).add_prefix("f").assign(target=y).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def procedures(capsys, *arguments):
    result = json.loads(run(capsys, "compare", *arguments, "--format", "json").out)
    return {each["name"]: each for each in result["procedures"]}


def test_every_procedure_solves_monk1_with_three_features(tmp_path, capsys):
    found = procedures(capsys, saved(tmp_path, *monk1()), "--categorical", "all", "--folds", 3)
    assert list(found) == [*NAMES, *SELECTORS, "1-NN", "commonest class"]
    assert all(
        (found[name]["score"], found[name]["features"]) == (1, 3) for name in NAMES + SELECTORS
    )
    assert found["1-NN"]["score"] < 1
    assert found["1-NN"]["features"] == 6
    assert found["commonest class"]["score"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.slow
def test_noise_reports_chance(tmp_path, capsys):
    rng, scores = np.random.default_rng(0), []
    for _ in range(12):
        file = saved(tmp_path, rng.random((80, 8)), np.arange(80) % 2)
        found = procedures(capsys, file, "--folds", 2)
        scores.append([found[name]["score"] for name in NAMES + SELECTORS])
    assert abs(np.mean(scores, axis=0) - 0.5).max() < 0.06


def test_numbers_with_missing_values_give_a_table_a_file_and_a_plot(tmp_path, capsys):
    X, _, y = mixed(100, missing_share=0.03)
    file = saved(tmp_path, X.assign(serial=range(100)), y)
    out, err = run(capsys, "compare", file, "--quick", "--plot", tmp_path / "curves.svg")
    assert err.count("as an ID") == 1
    assert "R² on the test folds" in (tmp_path / "curves.svg").read_text(encoding="utf-8")
    run(capsys, "compare", file, "--quick", "-o", tmp_path / "result.csv")
    result = pd.read_csv(tmp_path / "result.csv")
    assert result["name"].tolist() == ["RReliefF", "RReliefF(0,1)", *SELECTORS, "1-NN", "mean"]
    assert out.splitlines()[1].split()[:2] == ["RReliefF", f"{result['score'][0]:.3f}"]
    assert result["score"][0] > 0.5 > 0 >= result["score"][5]


@pytest.mark.parametrize(
    ("y", "flags", "message"),
    [
        ([0, 1] * 10, ["--folds", 1], "--folds is 1"),
        ([0, 1] * 3, [], "too few for 5 folds"),
        ([0] * 19 + [1], [], "Nearly all rows have the same target"),
        ([0, 1] * 10, ["-o", "result.xlsx"], "Use .csv, .json or .txt"),
    ],
)
def test_what_cannot_be_compared_is_refused(tmp_path, capsys, y, flags, message):
    file = saved(tmp_path, np.random.default_rng(0).random((len(y), 2)), y)
    assert message in refusal(capsys, "compare", file, *flags)[-1]
