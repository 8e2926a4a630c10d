import bz2
import gzip
import io
import json
import re
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from files import cells, read, workbook

from nearhit import NearhitWarning, ReliefF, read_table

# A warning that a test does not expect is a failure: clean files get none.
pytestmark = pytest.mark.filterwarnings("error::nearhit.NearhitWarning")


def sample(n=30):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "größe": rng.uniform(-50, 3000, n).round(2),
            "count": rng.integers(100, size=n),
            "day": np.datetime64("2023-01-01", "us") + rng.integers(400, size=n).astype("m8[D]"),
            "cover": rng.choice(["none", "None", "São Paulo"][::2], n),
            "class": rng.choice(["yes", "no"], n),
        }
    )
    table.loc[3, "größe"] = table.loc[5, "cover"] = table.loc[7, "day"] = None
    return table


SAMPLE = sample()


def csv(**options):
    return SAMPLE.to_csv(**{"index": False, "lineterminator": "\n", **options})


def written_by(method, **options):
    buffer = io.BytesIO()
    getattr(SAMPLE, method)(buffer, **options)
    return buffer.getvalue()


ARFF_HEAD = """% a comment
@RELATION sample
@attribute größe real
@attribute count integer
@attribute day date yyyy-MM-dd
@attribute cover {none, 'São Paulo'}
@attribute class {yes,no}
@data
"""
FORMS = {
    "commas": csv(),
    "semicolons": csv(sep=";"),
    "tabs": csv(sep="\t"),
    "pipes": csv(sep="|"),
    "runs of spaces": "  " + csv(sep="\t", na_rep="NA", quoting=2).replace("\t", "   "),
    "decimal commas": csv(sep=";", decimal=","),
    "decimal commas and tabs": csv(sep="\t", decimal=","),
    "decimal commas and spaces": csv(sep=" ", decimal=",", na_rep="?"),
    "quoted decimal commas": csv(decimal=","),
    "thousands": csv(float_format="{:,.2f}".format),
    "BOM": csv().encode("utf-8-sig"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "UTF-16 without a BOM": csv(sep="\t").encode("utf-16-le"),
    "Windows-1252": csv(sep=";").encode("cp1252"),
    "CRLF": csv(lineterminator="\r\n"),
    "CR": csv(lineterminator="\r"),
    "gzip": gzip.compress(csv().encode()),
    "bzip2": bz2.compress(csv().encode()),
    "spaces around values": csv(na_rep="?").replace(",", " , ").replace("\n", " \n"),
    "blank lines": "\n" + csv().replace("\n", "\n\n"),
    "empty rows": csv().replace("\n", "\n,,,,\n", 3) + ",,,,\n  \n",
    "empty columns": "".join(f",{line},,\n" for line in csv().splitlines()),
    "separators after the rows only": csv().replace("\n", ",\n").replace(",\n", "\n", 1),
    "title": "Trial 7, spring\n\n" + csv(),
    "padded title": "Trial 7,,,,\n,,,,\n" + csv(),
    "wordy title": "one two three four five six\n" + csv(sep=" ", na_rep="NA"),
    "comments": "# a, b\n" * 40 + csv(),
    "group names": "size,size,when,kind,kind\n" + csv(),
    "pandas' row numbers": csv(index=True),
    "pandas' row numbers, saved twice": "Unnamed: 0" + csv(index=True),
    "R's write.csv": csv(index=True, quoting=2, na_rep="NA"),
    "R's write.table": csv(index=True, index_label=False, sep=" ", na_rep="NA"),
    **{
        f"missing values as {difference}": csv(na_rep=difference)
        for difference in ("NA", "?", "NaN", "#N/A")
    },
    **{
        f"dates as {form}": csv(date_format=form)
        for form in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y"),
            *("%B %d, %Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
        )
    },
    "Excel": written_by("to_excel", index=False),
    "Excel, offset, with row numbers": written_by("to_excel", startrow=4, startcol=2),
    "Parquet": written_by("to_parquet"),
    "ARFF": ARFF_HEAD + csv(header=False, na_rep="?").replace("São Paulo", "'São Paulo'"),
}


def scores(table):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ReliefF(n_neighbors=3).fit(table.iloc[:, :-1], table["class"]).feature_importances_


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cells_and_scores(form):
    table = read(FORMS[form])
    assert list(table) == list(SAMPLE)
    assert cells(table) == cells(SAMPLE)
    assert scores(table) == pytest.approx(scores(SAMPLE), abs=1e-12)


@pytest.mark.parametrize("name", ["T.CSV", "T.Csv.GZ", "T.XLSX", "T.xls", "no suffix"])
def test_the_name_does_not_matter(tmp_path, name):
    form = "gzip" if "GZ" in name else "Excel" if "XLSX" in name else "BOM"
    (tmp_path / name).write_bytes(FORMS[form])
    assert cells(read_table(tmp_path / name)) == cells(SAMPLE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Müller", "°C", "€", "naïve café", "Ærø", "µg", "½", "×"])
@pytest.mark.parametrize("n_rows", [2, 60_000])
def test_one_accent_at_the_end_is_decoded(encoding, word, n_rows):
    text = "x,name\n" + "1,a\n" * n_rows + f"2,{word}\n"
    assert read(text.encode(encoding))["name"].iloc[-1] == word


@pytest.mark.parametrize("name", ["Größe", "durée", "año", "Må", "preço", "Höhe", "âge", "µg"])
def test_one_accent_in_the_header_is_western(name):
    text = f"{name},y\n" + "".join(f"{n / 7:.3f},{n % 2}\n" for n in range(200))
    assert list(read(text.encode("cp1252"))) == [name, "y"]


@pytest.mark.parametrize("shift", range(3))
def test_a_long_file_of_wide_characters_is_utf8(shift):
    assert set(read("x" * (shift + 1) + ",name\n" + "1,日本語日本語日本語\n" * 12_000)["name"]) == {
        "日本語" * 3
    }


def test_options_override_what_is_assumed():
    assert cells(read("a:b\n1:2\n", sep=":")) == {"a": [1], "b": [2]}
    assert list(read("имя,y\n1,1\n".encode("cp1251"), encoding="cp1251")) == ["имя", "y"]
    assert cells(read("a;y\n1.234;1\n", decimal=","))["a"] == [1234]
    assert cells(read("a,b\nc,d\n", header=False)) == {"1": ["a", "c"], "2": ["b", "d"]}
    assert cells(read("7,3\n1,2\n", header=True)) == {"7": [1], "3": [2]}


def test_verbose_prints_what_was_assumed(capsys):
    read(("Trial 7\n" + csv(sep=";", decimal=",")).encode("cp1252"), verbose=True)
    assert capsys.readouterr().err.splitlines() == [
        "nearhit: read as semicolon-separated text, Windows-1252, decimal comma",
        "nearhit: skipped 1 row above the table: 'Trial 7'",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "5.1,3.5,a\n4.9,3.0,a\n6.3,2.9,b\n",
        "?,?,a\n4.9,3.0,a\n6.3,2.9,b\n",
        ",,7\n4.9,3.0,1\n6.3,2.9,2\n",
        "x,s,p\nx,y,e\nb,s,p\nx,y,e\n",
        "1,2,3\n4,5,6\n7,8,9\n",
    ],
)
def test_a_file_without_a_header_loses_no_row(text):
    table = read(text)
    assert (list(table), len(table)) == (["1", "2", "3"], text.count("\n"))


@pytest.mark.parametrize(
    "header", ["2019,2020,2021,class", "0,1,2,3", "400,415,473,class", "400,415,473,500"]
)
def test_a_header_of_numbers_is_named(header):
    labels = "ab" if "class" in header else "01"
    rows = "".join(f"{r * 7 % 5}.5,{r % 3}.25,{r}.1,{labels[r % 2]}\n" for r in range(12))
    with pytest.warns(NearhitWarning, match=f"'{header.split(',')[0]}'.*header=False"):
        table = read(f"{header}\n{rows}")
    assert (list(table), len(table)) == (header.split(","), 12)


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["$1,200.50", "($3.00)", "-"], [1200.5, -3, None]),
        (["12%", "7.5%", "100%"], [0.12, 0.075, 1]),
        (["1.234,5", "7,25", "1 000"], [1234.5, 7.25, 1000]),
        (["\N{MINUS SIGN}2.5", "3.5-", "."], [-2.5, -3.5, None]),
    ],
)
def test_numbers_as_spreadsheets_show_them(written, numbers):
    text = "x\ty\n" + "".join(f"{cell}\ta\n" for cell in written)
    assert cells(read(text))["x"] == numbers


def test_a_shared_unit_is_left_off():
    with pytest.warns(NearhitWarning, match="'x' \\('kg'\\)"):
        table = read("x,y\n" + "".join(f"{r}.5 kg,a\n" for r in range(12)))
    assert table["x"].tolist() == [r + 0.5 for r in range(12)]


def test_a_mark_that_may_group_thousands_is_named():
    with pytest.warns(NearhitWarning, match="'1,234'.*decimal="):
        assert read('x,y\n"1,234",a\n999,b\n')["x"].tolist() == [1234, 999]


def test_numbers_that_are_not_all_days_stay_numbers():
    numbers = [20240101, 20240102, 20240103, 20240104, 20240105, 20240199]
    assert read("x,y\n" + "".join(f"{n},a\n" for n in numbers))["x"].tolist() == numbers


def test_zones_and_times_of_day():
    table = read("at,t,y\n2024-01-01T12:00+02:00,9:30,a\n2024-01-01T10:00Z,1:30 PM,b\n")
    assert table["at"].tolist() == [pd.Timestamp("2024-01-01 10:00")] * 2
    assert table["t"][1] - table["t"][0] == pd.Timedelta(hours=4)


@pytest.mark.parametrize(
    "labels", [["10-19", "20-29"], ["1.2.10", "1.3.0"], ["Aa", "AA"], ["None", "-"]]
)
def test_categories_stay_categories(labels):
    assert read(f"x,y\n{labels[0]},1\n{labels[1]},2\n")["x"].tolist() == labels


def test_text_among_numbers_is_named():
    text = "x,y\n1.5,a\n\n2.5,b\ntraces,a\n4.5,b\n"
    with pytest.warns(
        NearhitWarning, match=r"column 'x' \('traces' in line 5\) was read as missing"
    ):
        assert cells(read(text))["x"] == [1.5, 2.5, None, 4.5]
    assert read(text, categorical=["x"])["x"].tolist() == ["1.5", "2.5", "traces", "4.5"]


def test_text_among_a_few_codes_is_a_category():
    with pytest.warns(NearhitWarning, match="'5more'.*nominal"):
        table = read("doors,y\n" + "2,a\n4,b\n2,a\n4,a\n5more,b\n")
    assert table["doors"].tolist() == ["2", "4", "2", "4", "5more"]


def test_two_spellings_of_a_label_are_named():
    with pytest.warns(NearhitWarning, match="'Male', 'male'"):
        read("x,sex\n1,Male\n2,male\n3,female\n4,Male\n")


@pytest.mark.parametrize(
    "closing", ["Total,16,41,", "Total,16,41,\nAverage,4,10.25,", ",16,41,", "Mean,4,10.25,"]
)
def test_a_total_row_is_named_and_left_out(closing):
    with pytest.warns(NearhitWarning, match="Line 6.* is a total") as caught:
        table = read(f"n,a,b,y\n1,1,10,u\n2,3,20,v\n3,5,4,u\n4,7,7,v\n{closing}\n")
    assert len(caught) == 1
    assert cells(table[["n", "a"]]) == {"n": [1, 2, 3, 4], "a": [1, 3, 5, 7]}


def test_a_row_of_units_is_named_and_skipped():
    with pytest.warns(NearhitWarning, match="'kg cm'"):
        assert read("a,b,y\nkg,cm,\n1,2,u\n3,4,v\n5,6,u\n")["a"].tolist() == [1, 3, 5]


def test_repeated_names_are_kept_apart():
    with pytest.warns(NearhitWarning, match="'a' as 'a.2', 'a' as 'a.3'"):
        table = read("a,a,a.1,a\n1,2,3,4\n")
    assert cells(table) == {"a": [1], "a.2": [2], "a.1": [3], "a.3": [4]}


def test_a_wide_table_of_text_is_still_cleaned():
    rows = [[f"s{c}" for c in range(1500)], ["AA"] * 1500, ["AG"] * 1500]
    rows[2][700], rows[1][9], rows[2][9] = "GG", "2024-01-31", "2024-02-01"
    table = read("\n".join(map(",".join, rows)))
    assert (table["s700"].tolist(), table["s9"].dtype.kind) == (["AA", "GG"], "M")
    rows += [rows[1]] * 30 + [[*rows[2][:700], "GG ", *rows[2][701:]]]
    assert read("\n".join(map(",".join, rows)))["s700"].iloc[-1] == "GG"


def test_sheets():
    rows = [["x", "y"], [1, "a"], [2, "b"]]
    details = [["Report"], ["Rows", 2], []]
    book = workbook(Notes=[["Read me"]], Spring=details + rows, Autumn=[*rows, [3, "a"]])
    assert cells(read(book)) == {"x": [1, 2], "y": ["a", "b"]}
    assert len(read(book, sheet="Autumn")) == len(read(book, sheet=3)) == 3
    with pytest.raises(ValueError, match="Did you mean 'Autumn'"):
        read(book, sheet="Autum")


def test_arff_types_sparse_rows_and_quotes():
    table = read(
        "@relation r\n@attribute 'a b' {7,1}\n@attribute n NUMERIC % why\n@attribute s string\n"
        "@attribute d date \"dd/MM/yyyy HH:mm\"\n@data\n1, 2.5, 'it\\'s, 5%', '02/01/2024 10:30'\n"
        "{2 '?', 3 ?}\n{0 1, 1 ?, 2 NA, 3 '03/01/2024 00:00'}\n"
    )
    days = [pd.Timestamp("2024-01-02 10:30"), None, pd.Timestamp("2024-01-03")]
    assert cells(table) == {
        "a b": ["1", "7", "1"],
        "n": [2.5, 0, None],
        "s": ["it's, 5%", "?", "NA"],
        "d": days,
    }
    assert table["a b"].dtype == "category"


def test_plink_ids_are_the_index_and_genotypes_are_categories():
    table = read(
        "FID IID PAT MAT SEX PHENOTYPE rs1_A rs2_C\n"
        "f a 0 0 1 1 0 2\nf b 0 0 2 2 NA 1\ng c 0 0 1 -9 1 0\ng d 0 0 1 0 2 0\n"
    )
    assert cells(table) == {
        "rs1_A": [0, None, 1, 2],
        "rs2_C": [2, 1, 0, 0],
        "PHENOTYPE": [1, 2, None, None],
    }
    assert list(table.select_dtypes("category")) == ["rs1_A", "rs2_C"]
    assert table.index.get_level_values("IID").tolist() == list("abcd")


def test_only_the_genotypes_of_gametes_are_categories():
    table = read("N0\tN1\tM0P0\tClass\n0\t0.7\t2\t1\n1\t3.1\t0\t0\n")
    assert list(table.select_dtypes("category")) == ["N0", "M0P0"]


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


ROWS = "a,b,y\n1,2,u\n3,4,v\n5,6,u\n"
REFUSED = {
    "empty": (b"", "empty"),
    "blank": (b"\xef\xbb\xbf \n\n", "empty"),
    "separators only": (",,\n,,\n", "empty"),
    "header only": ("a,b,y\n", "no rows"),
    "one column": ("a\n1\n2\n", "one column"),
    "long row": (ROWS + "7,8,9,v\n1,1,u\n", "Line 5 .* 4 fields, but the table has 3"),
    "long first row": (ROWS.replace("1,2", "0,1,2"), "Line 2 .* 4 fields"),
    "all rows long": ("a,b,y\n1,2,0,9\n3,4,1,9\n", "Line 2 has 4 fields, but the table has 3"),
    "short row": (ROWS.replace("3,4", "3"), "Line 3 .* 2 fields"),
    "all rows short": ("a,b,c,y\n1,2\n3,4\n5,6\n", "Line 2 has 2 fields, but the table has 4"),
    "cut in a row": (ROWS + "7,", "Line 5 .*truncated"),
    "cut in quotes": (ROWS + '7,8,"v', "never closed"),
    "cut gzip": (FORMS["gzip"][:-20], "truncated"),
    "cut Excel": (FORMS["Excel"][:-200], "truncated"),
    "cut Parquet": (FORMS["Parquet"][:-200], "truncated"),
    "cut ARFF": (FORMS["ARFF"][:-12], "Line 38 has"),
    "ARFF without data": (ARFF_HEAD[:-6], "no @data"),
    "undeclared category": (ARFF_HEAD + "1,2,?,all,yes\n", "Line 9 has 'all'.*'cover'"),
    "sparse index": (ARFF_HEAD + "{9 1}\n", "Line 9 .*below 5"),
    "random bytes": (np.random.default_rng(0).bytes(3000), "binary"),
    "zeros": (bytes(3000), "empty"),
    "zip": (zipped("a.csv", ROWS), "Unzip"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_broken_file_is_refused_with_its_cause(case):
    content, cause = REFUSED[case]
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_a_large_packed_file_is_read_whole(monkeypatch):
    monkeypatch.setattr("nearhit._io.source._HELD_UNMEASURED", 100)
    assert cells(read(FORMS["gzip"])) == cells(SAMPLE)


def test_the_size_limit_counts_unpacked_bytes():
    big = pd.DataFrame({"a": np.zeros(20_000), "y": 1})
    text, parquet = big.to_csv(index=False).encode(), big.to_parquet()
    sparse = "@relation r\n" + "".join(f"@attribute a{c} real\n" for c in range(100))
    for content in (
        text,
        gzip.compress(text),
        parquet,
        workbook(Data=[["a", "y"], *[[0, 1]] * 3000]),
        workbook(Data=[["a", "y"], [0, 1], *[[]] * 300, {"AZ": 1}]),
        sparse + "@data\n" + "0," * 99 + "0\n" + "{}\n" * 500,
    ):
        with pytest.raises(ValueError, match=r"limit of 50 KB.*max_size"):
            read(content, max_size="50KB")
    assert len(read(gzip.compress(text), max_size="1MB")) == 20_000


@pytest.mark.parametrize(
    ("form", "module", "extra"),
    [("Excel", "python_calamine", "excel"), ("Parquet", "pyarrow.parquet", "parquet")],
)
def test_an_absent_extra_names_the_install_command(monkeypatch, form, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=re.escape(f'pip install "nearhit[{extra}]"')):
        read(FORMS[form])


def test_public_files_have_their_true_sizes(shared):
    index = json.loads((shared / "files/index.json").read_text())
    del index["example.bed"]
    for name, facts in index.items():
        table = read_table(shared / "files" / name)
        n_columns = table.shape[1] + (5 if facts["format"] == "plink-raw" else 0)
        found = (len(table), n_columns, table.isna().sum().sum())
        assert found == (facts["rows"], facts["columns"], facts["missing_cells"]), name


def test_clean_public_tables_read_as_pandas_reads_them(shared):
    for path in (shared / "data").glob("*.csv"):
        assert cells(read_table(path)) == cells(pd.read_csv(path)), path.name
