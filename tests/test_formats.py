"""What is particular to workbooks, Arrow's formats, statistics packages, libsvm and Orange."""

import datetime as dt
import gzip
import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import scipy.io
import xlsxwriter
from command import scores
from files import cells, read, workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from pyarrow import feather

from nearhit import NearhitWarning, read_table

pytestmark = pytest.mark.filterwarnings("error::nearhit.NearhitWarning")

ROWS = [["x", "y"], [1, "a"], [2, "b"], [4, "a"]]


def test_merged_cells_hold_their_value_but_a_title_stays_one():
    def merge(sheet):
        for area in ("A1:C1", "A3:A5", "B6:C6", "A8:C8"):
            sheet.merge_cells(area)

    rows = [
        ["Trial 7"],
        ["site", "a", "b"],
        ["east", 1, 2],
        [None, 3, 4],
        [None, 5, 6],
        ["west", 7],
    ]
    table = read(workbook(merge, Data=[*rows, [], ["Source: the clinic"]]))
    assert cells(table) == {"site": ["east"] * 3 + ["west"], "a": [1, 3, 5, 7], "b": [2, 4, 6, 7]}


def test_a_hidden_sheet_is_read_only_by_name():
    def hide(sheet):
        sheet.parent.active, sheet.parent["Lists"].sheet_state = 1, "hidden"

    book = workbook(hide, Lists=ROWS[:3], Data=ROWS)
    assert (len(read(book)), len(read(book, sheet="Lists"))) == (3, 2)


def formatted(values, forms, epoch=None):
    def change(sheet):
        sheet.parent.epoch = epoch or sheet.parent.epoch
        for row, form in enumerate(forms, start=2):
            sheet.cell(row, 1).number_format = form

    return cells(read(workbook(change, Data=[["x", "y"], *([v, "a"] for v in values)])))["x"]


@pytest.mark.parametrize(
    ("epoch", "first"), [(None, "2023-03-15"), (CALENDAR_MAC_1904, "2027-03-16")]
)
def test_serial_numbers_and_zeros_among_dates(epoch, first):
    date, plain = "yyyy-mm-dd", "General"
    found = formatted([45000, 45001, 0, 0, 45002.5], [date, plain, date, plain, plain], epoch)
    day = pd.Timestamp(first)
    assert found == [day, day + pd.Timedelta("1D"), None, None, day + pd.Timedelta("60h")]


def test_a_small_number_among_dates_is_no_date():
    with pytest.raises(ValueError, match="'7' in row 4"):
        formatted([45000, 45001, 7], ["yyyy-mm-dd"] * 2)


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_hours_past_a_day_are_durations(epoch):
    hours = [6, 30, 24 * 70, 36]
    found = formatted([h / 24 for h in hours], ["h:mm"] * 3 + ["[h]:mm"], epoch)
    assert found == [pd.Timedelta(hours=h) for h in hours]


def test_formulas_with_no_saved_value_are_refused():
    rows = [["x", "twice", "y"], *([n, f"=2*A{n + 1}", "ab"[n % 2]] for n in range(1, 5))]
    with pytest.raises(ValueError, match=r"'twice' has formulas with no saved value \(row 2"):
        read(workbook(Data=rows))
    assert read(workbook(Data=rows), na="twice=#UNSAVED!")["twice"].isna().all()

    def written(value):
        with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
                if number:
                    sheet.write_formula(number, 1, row[1], None, value(number))
        return file.getvalue()

    with pytest.raises(ValueError, match="no saved value"):
        read(written(lambda number: 0))
    assert read(written(lambda number: 2 * number))["twice"].tolist() == [2, 4, 6, 8]


def saved_by(write, table, **options):
    write(table, file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_arrow_s_types(write):
    columns = {
        "big": [2**60 + 1, None, 2**60 + 2],
        "huge": pa.array([2**64 - 1, None, 1], pa.uint64()),
        "clock": pa.array([1, None, 3600 * 10**9], pa.time64("ns")),
        "ward": pa.array([7, 3, 7]).dictionary_encode(),
        "price": [Decimal("0.10"), None, Decimal("7.25")],
        "name": pa.array(["a", None, "b"], pa.string_view()),
        "day": [dt.date(1850, 1, 2), None, dt.date(2024, 1, 1)],
    }
    table = read(saved_by(write, pa.table(columns)))
    assert cells(table) == {
        "big": [2**60 + 1, None, 2**60 + 2],
        "huge": [2**64 - 1, None, 1],
        "clock": [pd.Timestamp(1), None, pd.Timestamp("1970-01-01 01:00")],
        "ward": [7, 3, 7],
        "price": [0.1, None, 7.25],
        "name": ["a", None, "b"],
        "day": [pd.Timestamp("1850-01-02"), None, pd.Timestamp("2024-01-01")],
    }
    assert list(table.select_dtypes("category")) == ["ward"]


def test_parquet_s_index_text_and_lists():
    table = pd.DataFrame(
        {"size": [f"{n}.5" for n in range(11)] + ["?"], "zip": [*map(str, range(12))]}
    )
    assert list(read(table.iloc[[5, 1, 2]].to_parquet())) == ["size", "zip"]
    content = table.set_axis(pd.Index([*"abcdefghijkl"], name="id")).to_parquet()
    found = cells(read(content))
    assert list(found) == ["id", "size", "zip"]
    assert (found["size"][-2:], found["zip"][0]) == ([10.5, None], "0")
    assert cells(read(content, numeric="zip", na="zip=1"))["zip"][:3] == [0, None, 2]
    assert list(read(table.rename_axis("n").to_parquet())) == ["n", "size", "zip"]
    with pytest.warns(NearhitWarning, match="'tags' was left out"):
        assert list(read(table.assign(tags=[[1]] * 12).to_parquet())) == ["size", "zip"]
    with pytest.raises(ValueError, match="skip does not apply to Parquet"):
        read(content, skip=1)
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    assert cells(read(table[["zip"]].to_parquet(**delta))) == cells(table[["zip"]])


SURVEY = pd.DataFrame(
    {
        "sex": [1.0, 2, 1, 8],
        "age": [31.0, 97, 45, 60],
        "town": ["Ulm", "", "NA", "Ulm"],
        "day": [dt.date(2024, 1, n) for n in (1, 2, 3, 4)],
    }
)
LABELS = {"sex": {1: "male", 2: "female"}, "age": {60: "60 or older", 97: "Refused"}}


def test_spss_labels_and_missing_values(tmp_path):
    path = tmp_path / "survey"
    pyreadstat.write_sav(SURVEY, path, variable_value_labels=LABELS, missing_ranges={"sex": [8]})
    with pytest.warns(NearhitWarning, match="97 is 'Refused'"):
        table = read(gzip.compress(path.read_bytes()))
    assert cells(table) == {
        "sex": ["male", "female", "male", None],
        "age": [31, None, 45, 60],
        "town": ["Ulm", None, "NA", "Ulm"],
        "day": [*map(pd.Timestamp, SURVEY["day"])],
    }
    plain = cells(read_table(path, numeric="sex", na="age=none"))
    assert (plain["sex"], plain["age"]) == ([1, 2, 1, None], [31, 97, 45, 60])
    with pytest.raises(ValueError, match="SPSS file is truncated"):
        read(path.read_bytes()[:-20])


@pytest.mark.parametrize("version", [10, 12, 14])
def test_stata_labels_and_missing_values(tmp_path, version):
    table = pd.DataFrame({"sex": [1, 2, "a", 1], "x": [0.5, 1.5, None, 2]})
    options = {
        "variable_value_labels": {"sex": LABELS["sex"]},
        "missing_user_values": {"sex": ["a"]},
    }
    pyreadstat.write_dta(table, tmp_path / "t", version=version, **options)
    found = cells(read_table(tmp_path / "t"))
    assert found == {"sex": ["male", "female", None, "male"], "x": [0.5, 1.5, None, 2]}


def test_sas_transport(tmp_path):
    table = pd.DataFrame({"x": [0.5, None, 2], "y": [*"aba"]})
    pyreadstat.write_xport(table, tmp_path / "t")
    assert cells(read_table(tmp_path / "t")) == cells(table)


def test_libsvm_stays_sparse_and_scores_as_its_table(tmp_path, capsys):
    text = "# a note\n+1 1:0.5 3:2\n-1 qid:4 2:1e1\n+1 # empty\n-1 1:3 2:7\n"
    table = read(text)
    assert table["3"].sparse.density == 0.25
    assert cells(table) == {
        "1": [0.5, 0, 0, 3],
        "2": [0, 10, 0, 7],
        "3": [2, 0, 0, 0],
        "target": [1, -1, 1, -1],
    }
    (tmp_path / "t").write_text(text)
    table.sparse.to_dense().to_parquet(tmp_path / "p")
    found, expected = (scores(capsys, tmp_path / name, "-k", 1) for name in "tp")
    assert found == pytest.approx(expected, abs=1e-9)
    assert list(read("1 0:1 1:2\n0 1:3\n")) == ["0", "1", "target"]
    for broken, cause in (
        ("1,2 1:1\n", "one target"),
        ("1 2:1 1:1\n", "rising"),
        ("1 2000000000:1\n", "limit"),
    ):
        with pytest.raises(ValueError, match=cause):
            read(broken)


def test_orange_s_three_lines():
    rows = ["kind\tname\tlegs\tsize\tw", "d\tstring\t2 4\tcontinuous\tc", "class\tmeta\t\t\tweight"]
    rows += ["1\tcat\t4\t0.5\t1", "2\then\t2\t?\t1"]
    table = read("\n".join(rows))
    assert cells(table) == {"legs": [4, 2], "size": [0.5, None], "kind": [1, 2]}
    assert list(table.select_dtypes("category")) == ["legs", "kind"]
    with pytest.raises(ValueError, match="ignore_weights=True"):
        read("\n".join(rows) + "5")
    assert list(read("a\tb\nc\td\n\t\n1\tu\n2\tv\n")) == ["a", "b"]
    assert len(read("a\tb\nc\td\nc\tc\nd\td\n")) == 3


@pytest.mark.parametrize("row", ["1,2", "{0 1, 1 2}"])
def test_arff_s_row_weights(row):
    head = "@relation r\n@attribute a real\n@attribute b real\n@data\n"
    assert len(read(f"{head}{row},{{2}}\n{row},{{2.0}}\n")) == 2
    with pytest.raises(ValueError, match="unequal weights"):
        read(content := f"{head}{row},{{5}}\n{row}\n")
    assert cells(read(content, ignore_weights=True)) == {"a": [1, 1], "b": [2, 2]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (saved_by(lambda a, file: scipy.io.savemat(file, {"X": a}), np.eye(2)), "MATLAB.*loadmat"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), r"\.h5ad.*anndata"),
        (saved_by(lambda a, file: np.save(file, a), np.eye(2)), r"numpy\.load"),
        (saved_by(lambda a, file: np.savez(file, a), np.eye(2)), r"numpy\.load"),
        (pickle.dumps(ROWS), "pickle"),
        (gzip.compress(b"X\n\0\0\0\x03"), r"write\.csv"),
        ('[{"x": 1, "y": 2}, {"x": 3, "y": 4}]', "JSON"),
        ("##fileformat=VCFv4.2\n#CHROM\tPOS\n1\t5\n", "VCF.*read_genotypes"),
        ("<html><table><tr><td>1, 2", "HTML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_known_format_is_refused_by_name(content, words):
    with pytest.raises(ValueError, match=words):
        read(content)
