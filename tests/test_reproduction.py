"""A quick subset of the papers' experiments, with their seeds and tolerances, and the runner."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from experiments import limits, selection, theory
from experiments.__main__ import main
from experiments.items import ITEMS
from experiments.modulo import sweep
from experiments.problems import named, published
from experiments.study import Journal, Study
from experiments.variation import describe


def differing(study):
    return [check for check, agrees in study.verdicts.items() if not agrees]


@pytest.mark.parametrize(
    ("item", "n_checks", "known_differences"),
    [
        ("table-1", 9, ()),
        ("table-2", 21, ()),
        ("table-4", 48, ("MONK-3, 6 wrong labels",)),
        ("table-6", 9, ()),
        ("duplicates", 15, ()),
        ("fig-4", 3, ()),
        ("fig-10", 5, ()),
    ],
)
@pytest.mark.slow
def test_items_agree_with_the_paper(item, n_checks, known_differences):
    study = Study()
    ITEMS[item](study)
    assert len(study.verdicts) == n_checks
    assert [check for check in differing(study) if not check.startswith(known_differences)] == []


def test_the_limits_of_the_scores_are_the_papers():
    assert_array_equal(theory.explained_changes(theory.two_classes), [0.75, 0.1875, 0.1875])


def test_relieff_reaches_its_limit_on_three_classes():
    X = np.tile(theory.LINES, (11, 1))
    scores = named("Bool-Simple").relief(X, theory.three_classes(X), n_neighbors=10)
    assert_allclose(scores, theory.explained_changes(theory.three_classes), atol=1e-12)


def test_parity_on_the_truth_table_matches_a_plain_implementation():
    scores = [
        named(f"Parity-{order}").relief(
            *named(f"Parity-{order}").draw(0, None, n_random=9 - order)[:2]
        )
        for order in range(2, 9)
    ]
    expected = [0.488, 0.245, 0.066, -0.048, -0.093, -0.067, 0.026]
    assert_allclose([each[0] - each[-1] for each in scores], expected, atol=0.002)


@pytest.mark.slow
def test_lin_inc_agrees_with_table_5():
    study = Study()
    ITEMS["table-5"](study)
    cells = [agrees for check, agrees in study.verdicts.items() if check.startswith("LinInc")]
    assert cells == [True] * 36


@pytest.mark.parametrize("name", ["Bool-Simple", "Modulo-2-2-c", "Modulo-5-2-r", "Fraction-2"])
def test_twice_the_papers_rows_separate_the_features(name):
    runs = Study().repeat(name, 10, sweep, [named(name)], 2 * int(published()[name]["examples_s"]))
    assert (runs[:, 0, 0] > 0).sum() >= 9


@pytest.mark.parametrize("name", ["MONK-1", "Modulo-5-3-c", "LinInc-2"])
def test_concept_variation_agrees_with_table_9(name):
    ours = Study().repeat(name, 4, describe, name)[:, 0].mean()
    assert ours == pytest.approx(float(published()[name]["variation"]), abs=0.05)


@pytest.mark.parametrize("name", ["Monk1", "Wine"])
@pytest.mark.slow
def test_second_paper(name, shared):
    study = Study(data=shared / "data")
    selection.rows_of(study, name)
    assert len(study.verdicts) == 12
    assert [check for check in differing(study) if "literal" not in check] == []


@pytest.mark.parametrize(
    ("limit", "expected"),
    [(90, (100, 71)), (60, (71, 50)), (390, (400, 283)), (5, (13, None)), (5000, (None, 800))],
)
def test_the_search_brackets_a_known_limit(limit, expected):
    axis, effort = limits.Axis("n", 100_000, 10), limits.Effort.for_rows(100)
    assert limits.find_limit(lambda n: n >= limit, axis, 100, effort) == expected


def test_verdicts_are_computed():
    study, runs = Study(), np.array([0.1, 0.3])
    assert study.compare("near", 0.25, runs, 0.06) == ["0.250", "0.200 ± 0.141", "agrees"]
    assert study.compare("far", 0.25, runs, 0.04)[2] == "**differs**"


def test_a_run_resumes_after_a_cut_line(tmp_path):
    path, calls = tmp_path / "runs.jsonl", []

    def draw(rng):
        calls.append(1)
        return rng.random()

    whole = Study(Journal(path)).repeat("case", 4, draw)
    path.write_bytes(path.read_bytes()[:-5])
    for _ in range(2):
        assert_array_equal(Study(Journal(path)).repeat("case", 4, draw), whole)
    assert len(calls) == 5
    assert len(set(whole)) == 4


@pytest.fixture
def run(tmp_path):
    return lambda *words: main([*words, "--docs", str(tmp_path), "--saved", str(tmp_path / "runs")])


def test_one_item_keeps_the_others_sections(run, tmp_path, capsys):
    assert run("fig-10") == run("table-1") == 0
    page = (tmp_path / "reproduction.md").read_text(encoding="utf-8")
    assert "| Score | 0.75, 0.1875, 0.1875 | 0.75, 0.1875, 0.1875 | agrees |" in page
    assert "| `fig-10` | 5 of 5 |" in page
    assert "| `table-9` | **not run** |" in page
    assert (tmp_path / "reproduction" / "fig-10.png").is_file()
    capsys.readouterr()
    run("table-1")
    assert "1 of 1 runs were saved" in capsys.readouterr().err
    assert (tmp_path / "reproduction.md").read_text(encoding="utf-8") == page
    run("table-1", "--fresh")
    assert "0 of 1 runs were saved" in capsys.readouterr().err


def test_missing_and_wrong_tables_are_named(run, tmp_path, capsys):
    assert run("table-3") == 1
    assert "abalone.csv, auto-mpg.csv" in capsys.readouterr().err
    assert "servo.csv is missing" in (tmp_path / "reproduction.md").read_text(encoding="utf-8")
    (tmp_path / "servo.csv").write_text("a,b\n1,2\n")
    assert run("table-3", "--data", str(tmp_path)) == 1
    assert "servo.csv has 1 rows and 2 columns" in capsys.readouterr().err
