import datetime
import gzip
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import refusal, run, scores

from nearhit import read_table
from nearhit._cli.outputs import whole_file

ROWS = [
    ["price", "flat", "code", "day", "note", "y"],
    ["1.50", "7", "007", "2024-01-13", "NA", "a"],
    ["1e0", "7", "008", "2024-01-14", "it's, so", "a"],
    ["?", "7", "009", "2024-01-15", "none", ""],
    ["9.0", "7", "107", "2024-03-13", "far", "b"],
    ["8.25", "7", "108", "2024-03-14", "far", "b"],
]
KEPT = [[cell for place, cell in enumerate(row) if place != 1] for row in ROWS]


def text(rows, sep=","):
    return "".join(sep.join(f'"{c}"' if sep in c else c for c in row) + "\n" for row in rows)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.csv").write_text(text(ROWS))
    return tmp_path / "in.csv"


def select(capsys, source, name, keep=4, *flags):
    run(capsys, "select", source, "-k", 1, "--keep", keep, "-o", source.parent / name, *flags)
    return source.parent / name


def test_select_keeps_every_cell_as_it_was_written(capsys, source):
    assert select(capsys, source, "out.csv").read_text() == text(KEPT)
    assert (
        gzip.decompress(select(capsys, source, "o.TSV.gz").read_bytes())
        == text(KEPT, "\t").encode()
    )
    assert run(capsys, "select", source, "-k", 1, "--keep", 4).out == text(KEPT)


def test_select_keeps_decimal_commas_and_drops_the_title(capsys, source):
    source.write_bytes("Trial\n\nä;z;y\n0,5;1;a\n0,60;2;a\n3,5;1;b\n3,6;2;b\n".encode("cp1252"))
    written = select(capsys, source, "out.csv", 1).read_bytes()
    assert written == "ä;y\n0,5;a\n0,60;a\n3,5;b\n3,6;b\n".encode("utf-8-sig")


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.arff"])
def test_select_into_formats_with_types(capsys, source, name):
    table = read_table(select(capsys, source, name), categorical=["code"])
    assert table.astype(object).where(table.notna(), None).to_dict("list") == {
        "price": [1.5, 1, None, 9, 8.25],
        "code": [row[2] for row in ROWS[1:]],
        "day": [pd.Timestamp(row[3]) for row in ROWS[1:]],
        "note": [None, "it's, so", "none", "far", "far"],
        "y": ["a", "a", None, "b", "b"],
    }


def test_select_from_parquet_keeps_types_and_digits(capsys, tmp_path):
    days = [datetime.date(2024, month, 1) for month in (1, 2, 8, 9)]
    columns = {
        "n": [2**60 + 1, None, 5, 6],
        "day": days,
        "text": [*map(str, days)],
        "y": list("aabb"),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    assert (
        pq.read_table(select(capsys, tmp_path / "in.parquet", "o.parquet", 3)).to_pydict()
        == columns
    )


def test_select_from_excel(capsys, tmp_path):
    table = pd.DataFrame({"n": [1, 2, 8, None], "x": [0.1 + 0.7, 0.5, 3.5, 4.5], "y": list("aabb")})
    table.to_excel(tmp_path / "in.xlsx", index=False)
    written = select(capsys, tmp_path / "in.xlsx", "out.csv", 2).read_text()
    assert written == "n,x,y\n1,0.7999999999999999,a\n2,0.5,a\n8,3.5,b\n,4.5,b\n"


def test_select_from_plink_gives_plink(capsys, tmp_path):
    rows = ["FID IID PAT MAT SEX PHENOTYPE rs1_A", "f a 0 0 1 1 0", "f b 0 0 1 1 NA"]
    rows += ["f c 0 0 2 2 2", "f d 0 0 2 -9 1", "f e 0 0 2 2 2"]
    (tmp_path / "in.raw").write_text(
        "".join(f"{r} {c}\n" for r, c in zip(rows, "x00000", strict=True))
    )
    assert select(capsys, tmp_path / "in.raw", "out.raw", 1).read_text().splitlines() == rows


def test_select_from_arff_keeps_the_scores(capsys, shared, tmp_path):
    for name in ("labor.arff", "appleStocks2011.arff"):
        path, copy = shared / "files" / name, tmp_path / name
        run(capsys, "select", path, "--keep", 16, "--output", copy)
        assert scores(capsys, copy) == scores(capsys, path)


def test_formulas_stay_text(capsys, source):
    source.write_text("=1+1,@a,-1.5,y\n0,=2+2,1,a\n1,=2+2,2,a\n3,b,8,b\n4,b,9,b\n")
    out, err = run(capsys, "select", source, "--keep", 3)
    assert out.splitlines()[:2] == ["'=1+1,'@a,-1.5,y", "0,=2+2,1,a"]
    assert "would run '=2+2'" in err
    sheet = openpyxl.load_workbook(select(capsys, source, "out.xlsx", 3)).active
    assert [(sheet[at].value, sheet[at].data_type) for at in ("A1", "B2")] == [
        ("=1+1", "s"),
        ("=2+2", "s"),
    ]
    run(capsys, "rank", source, "--output", source.with_name("scores.csv"))
    assert set(pd.read_csv(source.with_name("scores.csv"))["name"]) == {"'=1+1", "'@a", "-1.5"}


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_no_escape_character_reaches_a_pipe(capsys, source, format):
    source.write_text("\x1b[2Jx,\x1b[1my\n0,a\n1,a\n3,b\n4,b\n")
    out, err = run(capsys, "rank", source, "--format", format)
    assert "[2Jx" in out and "\x1b" not in out + err


@pytest.mark.parametrize("link", [None, "symlink_to", "hardlink_to"])
@pytest.mark.parametrize(
    "command", [["rank", "--output"], ["rank", "--plot"], ["select", "--keep", 1, "-o"]]
)
def test_the_input_is_never_replaced(capsys, source, command, link):
    output = source.with_name("link.csv") if link else source
    if link:
        getattr(output, link)(source)
    assert "is the input file" in refusal(capsys, *command, output, source)[0]
    assert source.read_text() == text(ROWS)


def test_redirected_input_is_never_replaced(capsys, source, monkeypatch):
    with source.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "is the input file" in refusal(capsys, "rank", "-", "--output", source)[0]


def test_a_bad_place_is_refused_before_any_work(capsys, source):
    for output, cause in ((source.parent, "folder"), (source.parent / "no/out.csv", "not exist")):
        (line,) = refusal(capsys, "rank", source, "--output", output)
        assert cause in line


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out.csv", "old")]
