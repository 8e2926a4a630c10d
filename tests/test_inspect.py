import json

import pytest
from command import refusal, run

TEXT = "Trial 7\ndose,day,town,y\n0.5,01/02/2024,Ulm,1\n<0.1,01/03/2024,,2\n2.5,01/04/2024,Ulm,1\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "t.csv").write_text(TEXT)
    return tmp_path / "t.csv"


def overview(capsys, *arguments):
    return json.loads(run(capsys, "inspect", *arguments, "--format", "json").out)


def test_what_was_read(capsys, path):
    out, err = run(capsys, "inspect", path, "--date-order", "dmy", "--ignore", "town")
    assert err == ""
    assert out.splitlines()[:-1] == [
        "read as comma-separated text, UTF-8, decimal point",
        "skipped 1 row above the table: 'Trial 7'",
        "3 rows, 4 columns",
        "target: y (classification)",
        "",
        "column  kind      missing  values",
        "dose    numeric         0  0.1 to 2.5",
        "day     date            0  2024-02-01 to 2024-04-01",
        "town    nominal         1  Ulm (2)  [ignored]",
        "y       nominal         0  1 (2), 2 (1)  [target]",
        "",
    ]
    assert out.splitlines()[-1].startswith("warning: A bound") and "--categorical dose" in out


def test_a_refused_file_shows_its_columns_and_the_same_cause(capsys, path):
    found = overview(capsys, path)
    assert [f"error: {text}" for text in found["refusals"]] == refusal(capsys, "rank", path)
    assert (found["readable"], found["rows"], found["target"]) == (False, 3, "y")
    assert found["columns"][2] == {
        "name": "town",
        "role": "feature",
        "kind": "nominal",
        "missing": 1,
        "distinct": 1,
        "min": None,
        "max": None,
        "commonest": [{"value": "Ulm", "count": 2}],
    }
    assert len(overview(capsys, path, "--target", "nothing")["columns"]) == 4


def test_a_file_that_gives_no_table_shows_its_first_lines(capsys, path):
    path.write_text(TEXT.replace("Ulm,1", "\x1b[2JUlm", 1))
    found = overview(capsys, path)
    assert found["first_lines"][1] == "dose,day,town,y" and "Line 3" in found["refusals"][0]
    out = run(capsys, "inspect", path).out
    assert "[2JUlm" in out and "\x1b" not in out


def test_a_genome_is_described_in_part(capsys, request, tmp_path):
    bed = request.config.rootpath / "examples/study.bed"
    run(capsys, "inspect", bed, "--top", 2, "-o", tmp_path / "o.json")
    found = json.loads((tmp_path / "o.json").read_text())
    assert [column["name"] for column in found["columns"]] == ["snp1", "snp2", "PHENOTYPE"]
    assert (found["n_columns"], found["columns"][0]["kind"]) == (121, "nominal")


def test_public_files_need_no_flag(capsys, shared):
    paths = [*(shared / "tables").glob("[abt]*.parquet"), *(shared / "files").glob("[!mSi]*")]
    for path in paths:
        assert overview(capsys, path, "--top", 20)["refusals"] == [], path.name
