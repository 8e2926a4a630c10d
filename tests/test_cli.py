import csv
import io
import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from command import refusal, run, scores
from sklearn.datasets import load_iris

import nearhit


@pytest.fixture
def iris(tmp_path):
    path = tmp_path / "iris.csv"
    load_iris(as_frame=True).frame.to_csv(path, index=False)
    return path


def test_json_has_the_fixed_fields(capsys, iris):
    out, err = run(capsys, "rank", iris, "--format", "json")
    result = json.loads(out)
    best = result.pop("features")[0]
    assert result == {
        "method": "ReliefF",
        "task": "classification",
        "target": "target",
        "rows": 150,
    }
    score = pytest.approx(0.3754, abs=1e-4)
    assert best == {
        "name": "petal width (cm)",
        "kind": "numeric",
        "missing": 0,
        "score": score,
        "rank": 1,
    }
    assert "classification" in err
    assert "4 numeric" in err


def test_csv_goes_to_a_file(capsys, iris, tmp_path):
    out, _ = run(capsys, "rank", iris, "--format", "csv", "--output", tmp_path / "scores.csv")
    assert out == ""
    scores = pd.read_csv(tmp_path / "scores.csv")["score"].tolist()
    assert scores == pytest.approx([0.3754, 0.3590, 0.1399, 0.1226], abs=1e-4)


def test_rows_without_a_target_are_dropped(capsys, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("x,z,y\n0,0,a\n1,4,a\n9,9,\n3,1,b\n4,3,b\n")
    out, err = run(capsys, "rank", path, "--method", "relief", "--format", "csv")
    assert [float(row["score"]) for row in csv.DictReader(io.StringIO(out))] == [0.5, -0.5]
    assert "1 row" in err


def test_mistyped_column_gets_a_suggestion(capsys, iris):
    with pytest.raises(SystemExit) as stopped:
        run(capsys, "rank", iris, "--target", "targt")
    assert stopped.value.code != 0
    assert "'target'" in capsys.readouterr().err


def test_gametes_pair_comes_first(capsys, shared):
    path = shared / "data/gametes-epistasis.csv"
    out, _ = run(capsys, "rank", path, "--categorical", "all", "--format", "json")
    assert {feature["name"] for feature in json.loads(out)["features"][:2]} == {"P1", "P2"}


def test_abalone_is_a_regression_on_mixed_columns(capsys, shared):
    result = json.loads(run(capsys, "rank", shared / "data/abalone.csv", "--format", "json").out)
    assert (result["method"], result["rows"]) == ("RReliefF", 4177)
    assert [f["name"] for f in result["features"] if f["kind"] == "nominal"] == ["Sex"]


def test_demo_finds_what_the_f_test_misses(capsys):
    rows = [line.split() for line in run(capsys, "demo").out.splitlines()[4:6]]
    assert {row[0] for row in rows} == {"a", "b"}
    assert all(float(row[3]) > 0.05 for row in rows)


def test_help_loads_nothing_heavy():
    program = (
        "import sys; from nearhit._cli import main; main(['rank', '--help']);"
        "assert not {'numpy', 'numba', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--target" in done.stdout


@pytest.fixture
def mixed(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 4)).round(3), columns=list("abcd"))
    table["code"] = rng.integers(3, size=60)
    table["amount"] = (table["a"] * table["b"]).round(3)
    table["class"] = np.where(table["amount"] > 0, "up", "down")
    table.loc[4, "c"] = None
    table.to_csv(tmp_path / "mixed.csv", index=False)
    return tmp_path / "mixed.csv", table


def expected(estimator, table, target="class"):
    X = table.drop(columns=["amount", "class"])
    fitted = estimator.fit(X, table[target])
    return pytest.approx(dict(zip(X, fitted.feature_importances_, strict=True)), abs=1e-12)


METHODS = {
    "relief": nearhit.Relief(),
    "ReliefF": nearhit.ReliefF(),
    "SURF": nearhit.SURF(),
    "surf*": nearhit.SURF(star=True),
    "multisurf": nearhit.MultiSURF(),
    "MultiSURF*": nearhit.MultiSURF(star=True),
    "multisurfstar": nearhit.MultiSURF(star=True),
    "swrf": nearhit.SWRF(),
    "swrfstar": nearhit.SWRF(star=True),
    "murelief": nearhit.MuRelief(),
    "contextualmerit": nearhit.ContextualMerit(),
    "turf": nearhit.TuRF(),
    "vls": nearhit.VLSRelief(),
    "vlsrelief": nearhit.VLSRelief(),
    "iterative": nearhit.IterativeRelief(),
    "iterativerelief": nearhit.IterativeRelief(),
}


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_estimator_s_scores(capsys, mixed, method):
    path, table = mixed
    arguments = (path, "--ignore", "amount", "--method", method)
    assert scores(capsys, *arguments) == expected(METHODS[method], table)
    best = table.columns[np.sort(METHODS[method].top_features_[:2])]
    out, _ = run(capsys, "select", *arguments, "--keep", 2)
    assert out.splitlines()[0].split(",") == [*best, "class"]


@pytest.mark.parametrize(
    ("method", "estimator"),
    [
        ("auto", nearhit.RReliefF()),
        ("rrelieff", nearhit.RReliefF()),
        ("multisurf", nearhit.MultiSURF(task="regression")),
        ("murelief", nearhit.MuRelief(task="regression")),
        ("turf", nearhit.TuRF(nearhit.RReliefF())),
    ],
)
def test_methods_for_regression(capsys, mixed, method, estimator):
    path, table = mixed  # the last column is ignored, so the one before it is the target
    found = scores(capsys, path, "--ignore", "class", "--method", method)
    assert found == expected(estimator, table, "amount")


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("-k 3 --ramp --p 2", nearhit.ReliefF(n_neighbors=3, ramp=True, p=2)),
        ("--neighbors best", nearhit.ReliefF(n_neighbors="best")),
        ("--neighbor-weights rank --sigma 2", nearhit.ReliefF(neighbor_weights="rank", sigma=2)),
        ("--missing pooled --jobs 1 --max-time 600", nearhit.ReliefF(missing="pooled")),
        ("--iterations 20 --seed 5", nearhit.ReliefF(n_iterations=20, random_state=5)),
        ("--categorical code", nearhit.ReliefF(categorical_features=["code"])),
        ("--method turf -k 3", nearhit.TuRF(nearhit.ReliefF(n_neighbors=3))),
        ("--method turf --scorer surf*", nearhit.TuRF(nearhit.SURF(star=True))),
        ("--method vls --seed 4", nearhit.VLSRelief(random_state=4)),
    ],
)
def test_flags_reach_the_estimator(capsys, mixed, flags, estimator):
    path, table = mixed
    assert scores(capsys, path, "--ignore", "amount", *flags.split()) == expected(estimator, table)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--method surf -k 5", "SURF has no --neighbors"),
        ("--method murelief --sigma 5", "MuRelief has no --sigma"),
        ("--method turf --scorer relief -k 5", "Relief has no --neighbors"),
        ("--method multisruf", "Did you mean 'multisurf'?"),
        ("--scorer surf", "--method turf"),
        ("--method turf --scorer vls", "wrapper"),
        ("--method rrelieff --task classification", "does not do classification"),
        ("--ignore Amont", "Did you mean 'amount'?"),
        ("--categorical a,cod", "Did you mean 'code'?"),
        ("--target zzz", "It has 'a', 'b'"),
        ("--target a --ignore a", "names the target"),
        ("--ignore a,b,c,d,code,amount", "No column is left"),
        ("--top 0", "--top is 0"),
        ("--top many", "--top"),
        ("--tagret a", "--target"),
        ("--sheet 1", "no workbook"),
        ("--sep ab", "--sep is 'ab'"),
        ("--encoding klingon", "--encoding klingon is unknown"),
        ("--max-size 1KB", "limit of 1 KB"),
        ("--max-size big", "--max-size is 'big'"),
        ("--plot chart.doc", ".png"),
    ],
)
def test_a_bad_option_gets_one_line_that_names_it(capsys, mixed, flags, cause):
    (line,) = refusal(capsys, "rank", mixed[0], *flags.split())
    assert line.startswith("error: ") and cause in line


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("-k 0", "--neighbors is 0"),
        ("--p 0", "--p is 0"),
        ("--jobs 0", "--jobs is 0"),
        ("--iterations 0", "--iterations is 0"),
        ("--target amount --method relieff", "--method rrelieff"),
        ("--task regression", "--task classification"),
    ],
)
def test_estimators_errors_name_flags(capsys, mixed, flags, remedy):
    assert remedy in refusal(capsys, "rank", mixed[0], *flags.split())[-1]


def test_warnings_name_flags_and_leave_users_names_alone(capsys, tmp_path):
    rows = "".join(f"{r},{r * 7 % 5},{'rare' if r < 3 else 'common'}\n" for r in range(40))
    (tmp_path / "t.csv").write_text("n_jobs,x,y\n" + rows)
    lines = run(capsys, "rank", tmp_path / "t.csv").err.splitlines()
    identifier, small, imbalance = (line for line in lines if line.startswith("warning: "))
    assert "'n_jobs'" in identifier and "--scale range" in identifier
    assert "'rare'" in small and "--neighbors" in small
    assert "imbalance" in imbalance


def test_a_feature_on_which_no_neighbours_differ_is_named(capsys, tmp_path):
    rows = "".join(f"{'uv'[r % 2]},{r * 7 % 11},{'ab'[r // 2 % 2]}\n" for r in range(40))
    (tmp_path / "t.csv").write_text("site,x,y\n" + rows)
    err = run(capsys, "rank", tmp_path / "t.csv", "-k", 2, "--no-ramp").err
    assert re.search(r"warning: No neighbours .*'site'.* more neighbours", err)


def test_clean_data_gets_no_warning(capsys, iris):
    assert run(capsys, "rank", iris).err.splitlines() == [
        "read as comma-separated text, UTF-8, decimal point",
        "target: target (classification); 150 rows",
        "method: ReliefF; features: 4 numeric, 0 nominal",
    ]


def test_top_and_the_plain_table(capsys, iris):
    assert run(capsys, "rank", iris, "--top", 1).out.splitlines() == [
        "rank    score  kind     missing  name",
        "   1   0.3754  numeric        0  petal width (cm)",
    ]


def test_a_name_with_a_comma_and_a_file_with_no_header(capsys, tmp_path):
    (path := tmp_path / "t.csv").write_text('"a,b",x,z,y\n9,0,0,a\n8,1,4,a\n9,3,1,b\n7,4,3,b\n')
    assert scores(capsys, path, "-k", 1, "--ignore", "a,b", "--target", "Y") == {
        "x": 0.5,
        "z": -0.5,
    }
    path.write_text("a,0,0\na,1,4\nb,3,1\nb,4,3\n")
    assert scores(capsys, path, "-k", 1, "--no-header", "--target", 1) == {"2": 0.5, "3": -0.5}


def test_a_folder_and_an_absent_file(capsys, tmp_path):
    assert "is a folder" in refusal(capsys, "rank", tmp_path)[0]
    assert refusal(capsys, "rank", tmp_path / "no.csv") == [
        f"error: {tmp_path / 'no.csv'}: No such file or directory."
    ]


@pytest.mark.slow
def test_every_public_file_ranks_with_its_rows(capsys, shared):
    index = json.loads((shared / "files/index.json").read_text())
    del index["example.bed"]
    for name, facts in index.items():
        target = facts["target"] + 1 if isinstance(facts["target"], int) else facts["target"]
        path = shared / "files" / name
        result = json.loads(run(capsys, "rank", path, "--target", target, "--format", "json").out)
        assert result["rows"] == facts["rows"], name
        if facts["format"] in ("gametes", "plink-raw"):
            assert {feature["kind"] for feature in result["features"]} == {"nominal"}
        if facts["format"] == "gametes":
            assert {feature["name"] for feature in result["features"][:2]} == {"M0P0", "M0P1"}


def test_genotypes_can_count_as_numbers(capsys, tmp_path):
    (path := tmp_path / "t.txt").write_text("N0\tClass\n0\t0\n0\t0\n1\t1\n1\t1\n2\t1\n")
    assert scores(capsys, path, "-k", 1) == pytest.approx({"N0": 0.8})
    assert scores(capsys, path, "-k", 1, "--categorical", "none") == pytest.approx({"N0": 0.5})


def test_standard_input_and_a_closed_pipe_with_no_extras(iris):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['pyarrow', 'matplotlib', 'python_calamine',"
        " 'xlsxwriter'])); from nearhit._cli import main; main(['rank', '-'])"
    )
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-c", program],
        input=iris.read_bytes(),
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert done.returncode == 141
    assert done.stderr.decode().splitlines()[-1].startswith("method: ReliefF; features: 4 numeric")


def test_a_terminal_gets_bars_and_names_as_text(tmp_path):
    (path := tmp_path / "t.csv").write_text("[red]x,\x1b[2Jz,y\n0,0,a\n1,4,a\n3,1,b\n4,3,b\n")
    screen, terminal = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "nearhit", "rank", path, "-k", "1"]
    settings = os.environ | {"TERM": "xterm", "COLUMNS": "80", "PYTHONUTF8": "1"}
    subprocess.run(command, stdout=terminal, env=settings, check=True)
    text = re.sub(r"\x1b\[[\d;]*m", "", os.read(screen, 2**16).decode())
    os.close(screen), os.close(terminal)
    assert re.search(r"1 +\[red\]x +0\.5000 +█{10}", text)
    assert re.search(r"2 +\\x1b\[2Jz +-0\.5000 +\S?█{10}", text)
    assert "\x1b" not in text
