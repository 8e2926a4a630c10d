import csv
import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.datasets import load_iris

from nearhit._cli import main


@pytest.fixture
def iris(tmp_path):
    path = tmp_path / "iris.csv"
    load_iris(as_frame=True).frame.to_csv(path, index=False)
    return path


def run(capsys, *arguments):
    main([str(argument) for argument in arguments])
    return capsys.readouterr()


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
