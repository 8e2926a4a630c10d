import csv
import datetime
import gzip
import itertools
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import refusal, run, scores
from packaging.version import Version

from nearhit import read_table
from nearhit._io.writers.files import whole_file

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
    assert written == "ä;y\n0,5;a\n0,60;a\n3,5;b\n3,6;b\n".encode("cp1252")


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
    out, err = run(capsys, "select", source, "--keep", 3, "--method", "auto")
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


def test_a_carriage_return_stays_inside_its_cell(capsys, source):
    source.write_bytes(b'"a\r=1+1",y\n"u\r=2+2",a\n"u\r=2+2",a\nv,b\nv,b\n')
    written = select(capsys, source, "out.csv", 1)
    run(capsys, "rank", source, "-o", scored := source.with_name("scores.csv"))
    for path, n_rows in ((written, 5), (scored, 2)):
        with path.open(newline="") as file:
            rows = list(csv.reader(file))
        assert len(rows) == n_rows and any("a\r=1+1" in row for row in rows)
    assert read_table(written).equals(read_table(source))


def random_column(rng, kind, n_rows):
    """The values, and their type in Arrow."""
    whole = rng.integers(-(10**6), 10**6, n_rows).tolist()
    epoch, zone = datetime.datetime(2000, 1, 1), "Asia/Kolkata"
    labels = ["it's", 'a "b"', "x,y;z", "two\nlines", "c\rd", "=1+1", "\\n", "{%}", "größe", "a\tb"]
    return {
        "float": ((rng.normal(size=n_rows) * 10.0 ** rng.integers(-20, 20, n_rows)).tolist(), None),
        "integer": (whole, None),
        "long integer": ([2**60 + n for n in whole], None),
        "decimal": ([Decimal(n) / 1000 for n in whole], None),
        "boolean": ([n > 0 for n in whole], None),
        "text": ([labels[n % len(labels)] for n in whole], None),
        "date": ([epoch.date() + datetime.timedelta(n // 100) for n in whole], None),
        "old date": (
            [datetime.date(1900, 1, 1) + datetime.timedelta(n // 30) for n in whole],
            None,
        ),
        "moment": ([epoch + datetime.timedelta(milliseconds=n * 997) for n in whole], None),
        "fine moment": ([epoch + datetime.timedelta(microseconds=n * 997) for n in whole], None),
        "zoned": ([epoch + datetime.timedelta(seconds=n) for n in whole], pa.timestamp("s", zone)),
        "clock": ([n % 86400 * 10**9 for n in whole], pa.time64("ns")),
        "duration": ([datetime.timedelta(seconds=abs(n)) for n in whole], None),
        "signed duration": ([datetime.timedelta(milliseconds=n * 97) for n in whole], None),
    }[kind]


KINDS = ["float", "integer", "long integer", "decimal", "boolean", "text", "date", "old date"]
KINDS += ["moment", "fine moment", "zoned", "clock", "duration", "signed duration"]
REFUSED = [("long integer", ".arff"), ("fine moment", ".arff")]


def meaning(column):
    """A column's values, with moments in UTC, durations in seconds, and Booleans as words."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(seconds=1)
    values = column.astype(object).where(column.notna(), None)
    return [str(value) if isinstance(value, bool) else value for value in values]


def random_table(path, kinds, seed):
    """Each kind in full, and with missing values."""
    rng, columns = np.random.default_rng(seed), {}
    for kind, share in itertools.product(kinds, (0, 0.3)):
        values, type = random_column(rng, kind, 24)
        values = [None if rng.random() < share else value for value in values]
        columns[f"{kind}, {share} missing"] = pa.array(values, type)
    pq.write_table(pa.table(columns | {"y": [*"ab"] * 12}), path)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".xlsx", ".parquet", ".arff"])
@pytest.mark.parametrize("seed", range(2))
def test_what_select_writes_reads_back_equal(capsys, tmp_path, request, seed, suffix):
    if suffix not in (".xlsx", ".parquet") and Version(pd.__version__) < Version("3.1"):
        request.applymarker(pytest.mark.xfail(reason="This pandas misreads the last digits."))
    kinds = [kind for kind in KINDS if (kind, suffix) not in REFUSED]
    source = random_table(tmp_path / "in", kinds, seed)
    before = read_table(source)
    after = read_table(select(capsys, source, f"o{suffix}", 2 * len(kinds)))
    assert {n: meaning(c) for n, c in after.items()} == {n: meaning(c) for n, c in before.items()}


@pytest.mark.parametrize(("kind", "suffix"), REFUSED)
def test_what_a_format_cannot_hold_is_refused(capsys, tmp_path, kind, suffix):
    source = random_table(tmp_path / "in", [kind], 0)
    last = refusal(capsys, "select", source, "--keep", 2, "-o", tmp_path / f"o{suffix}")[-1]
    assert "can't hold" in last and list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".arff"])
def test_awkward_text_reads_back_as_it_was_read(capsys, source, suffix):
    source.write_text(
        "dose,price,born,lap,y\n<2,US$ 5.50,24/08/56,19:00,yes\n-999,**,01/02/82,25:18,Yes\n"
        "3.5,US$ 7.25,03/04/06,20:01,no\n4.5,US$ 1.00,,21:30,no\n"
    )
    before, after = read_table(source), read_table(select(capsys, source, f"o{suffix}"))
    assert {n: meaning(c) for n, c in after.items()} == {n: meaning(c) for n, c in before.items()}


def test_types_that_text_cannot_declare_are_named(capsys, tmp_path):
    table = pd.DataFrame(
        {"ward": pd.Categorical([7, 7, 3, 3]), "area": ["NA", "b"] * 2, "y": [*"aabb"]}
    )
    table.to_parquet(tmp_path / "t")
    err = run(capsys, "select", tmp_path / "t", "--keep", 2).err
    assert "--categorical ward" in err and "--na area=none" in err
