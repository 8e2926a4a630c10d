"""A column is read as what it means, or the file is refused with the option that settles it."""

import csv
import datetime as dt
import io
import warnings

import pandas as pd
import pytest
from command import refusal, run, scores
from files import cells, read, workbook

from nearhit import NearhitWarning, read_table

DOSES = [0.5, 2.25, 7.5, 5.75, 1.5, 4.25, 8.5, 3.75, 6.25, 2.75, 9.5, 0.75]
AGES = [43, 69, 70, 59, 20, 60, 33, 68, 74, 45, 77, 65]
ROWS = [[dose, age, "ab"[n % 2]] for n, (dose, age) in enumerate(zip(DOSES, AGES, strict=True))]
HEADER = ["dose", "age", "y"]
CLEAN = {"dose": DOSES, "age": AGES, "y": [row[2] for row in ROWS]}


def as_text(rows, sep=","):
    csv.writer(text := io.StringIO(), delimiter=sep, lineterminator="\n").writerows(rows)
    return text.getvalue()


@pytest.fixture(params=["text", "workbook"])
def saved(request):
    return as_text if request.param == "text" else lambda rows: workbook(Data=rows)


def beside_a_target(column):
    return [["x", "y"], *([cell, "ab"[n % 2]] for n, cell in enumerate(column))]


def days(*texts):
    return [None if text is None else pd.Timestamp(text) for text in texts]


def seconds(*counts):
    return [pd.Timedelta(seconds=count) for count in counts]


CHROMOSOMES = [*range(1, 15), *range(1, 15), "X", "X"]
# The cells, their values, and the words of the warning if there is one.
COLUMNS = {
    "code": ([*DOSES, -999, -999], [*DOSES, None, None], "-999 in 2 rows.*na='x=none'"),
    "one negative code": ([*DOSES, -9999], [*DOSES, None], "read as missing"),
    "two codes": ([*DOSES, -99, -99, 999.9, 999.9], [*DOSES, *[None] * 4], "read as missing"),
    "code on a scale": ([1, 2, 5, 4, 99, 99], [1, 2, 5, 4, None, None], "read as missing"),
    "near nines": ([*AGES, 99, 99], [*AGES, 99, 99], None),
    "one far nines": ([*DOSES, 999], [*DOSES, 999], "kept as a number.*na='x=999'"),
    "nines in most rows": ([1, 2, 999, 999, 999], [1, 2, 999, 999, 999], "kept as a number"),
    "bounds": ([3, "<2", "≥ 9", "65+", "under 1", 4], [3, 2, 9, 65, 1, 4], "bound"),
    "mostly bounds": (["<0.5"] * 5 + [0.7, 1.2], [0.5] * 5 + [0.7, 1.2], "bound"),
    "bands": ([31, "20-29", "1.5 – 2.5", "3 to 5", 7], [31, 24.5, 2, 4, 7], "middle"),
    "both sides of a bound": (["<30", ">30", "NO"] * 2, ["<30", ">30", "NO"] * 2, None),
    "label among codes": (CHROMOSOMES, [*map(str, CHROMOSOMES)], "'X'.*nominal"),
    "no answer on a scale": ([1, 2, "refused"] * 3, [1, 2, None] * 3, "read as missing"),
    "mostly suppressed": (["**"] * 20 + DOSES, [None] * 20 + DOSES, "read as missing"),
    "mostly a word": (["k. W."] * 20 + DOSES, [None] * 20 + DOSES, "read as missing"),
    "region": (["EU", "NA", "APAC", "NA"], ["EU", "NA", "APAC", "NA"], "kept as a label"),
    "country": (["DE", "NA", None, "FR"], ["DE", "NA", None, "FR"], "kept as a label"),
    "genotypes": (["AG", "NA", "GG", "AA"], ["AG", None, "GG", "AA"], None),
    "answers": (["YES", "NA", "NO", "NO"], ["YES", None, "NO", "NO"], None),
    **{
        f"currency as {form}": ([form.format(n) for n in (1.25, 30.5, 7)], [1.25, 30.5, 7], None)
        for form in ("US$ {}", "R${}", "₹{}", "CHF {}", "{} CHF", "{} zł", "{}€", "{} US$")
    },
    "lakhs": (["₹1,25,000.50", "₹900"], [125000.5, 900], None),
    "names like sums": (["CAD12", "CAD7", "PHP5"], ["CAD12", "CAD7", "PHP5"], None),
    "plural units": ([f"{n} year{'s' * (n > 1)}" for n in range(1, 13)], [*range(1, 13)], "unit"),
    "seats": ([f"{n}{'AB'[n % 2]}" for n in AGES], [f"{n}{'AB'[n % 2]}" for n in AGES], None),
    "minutes": (["19:00", "25:18", "0:07"], seconds(1140, 1518, 7), None),
    "some with hours": (["59:30", "1:02:10"], seconds(3570, 3730), None),
    "tenths": (["1:23.5", "0:59.25"], seconds(83.5, 59.25), None),
    "many hours": (["26:00:00", "3:30:00"], seconds(93600, 12600), None),
    "days": (["1 days 02:00:00", "2 days, 0:00:01"], seconds(93600, 172801), None),
    "births": (
        ["24/08/82", "22/03/56", "05/01/06"],
        days("1982-08-24", "1956-03-22", "2006-01-05"),
        None,
    ),
    "births by name": (["24-Aug-31", "2-Mar-69"], days("1931-08-24", "1969-03-02"), None),
    "short among long": (["24/08/1951", "22/03/56"], days("1951-08-24", "1956-03-22"), None),
    "zero dates": (
        ["2024-01-31", "0000-00-00", 0, "2024-02-01"],
        days("2024-01-31", None, None, "2024-02-01"),
        None,
    ),
    "rare capitals": (["bb"] * 5 + ["BB", "aa"], ["bb"] * 5 + ["BB", "aa"], "two categories"),
    "two cases": (["yes", "No", "Yes", "no", "yes", "No"], ["yes", "No"] * 3, "one category"),
    "initials": (["M", "f", "m", "F", "M", "f"], ["M", "f"] * 3, "one category"),
    "two genes": (["AABB", "aabb", "AaBb"] * 2, ["AABB", "aabb", "AaBb"] * 2, None),
}


@pytest.mark.parametrize("case", COLUMNS)
def test_a_column_is_read_as_what_it_means(saved, case):
    column, values, warning = COLUMNS[case]
    with warnings.catch_warnings():
        warnings.simplefilter("error", NearhitWarning)
        if warning is None:
            table = read(saved(beside_a_target(column)))
        else:
            with pytest.warns(NearhitWarning, match=warning):
                table = read(saved(beside_a_target(column)))
    assert cells(table)["x"] == values


WEIGHTS = [f"{age} {'kg' if age % 2 else 'lb'}" for age in AGES]
# The cells, the words of the refusal, the options that settle it, and the values then.
AMBIGUOUS = {
    "two currencies": (["$100", "¥100", "$5"], "numeric='x'", {"numeric": "x"}, [100, 100, 5]),
    "per cent": (["12%", "12", "5%"], "different units", {"numeric": "x"}, [12, 12, 5]),
    "two units": (WEIGHTS, "categorical='x'", {"categorical": "x"}, WEIGHTS),
    "typing error": (
        [*DOSES, "1O.5"],
        "'1O.5' in .* 14.*numeric='x'",
        {"numeric": "x"},
        [*DOSES, None],
    ),
    "NA is missing": (["DE", "NA", "FR"], "na='x=NA'", {"na": "x=NA"}, ["DE", None, "FR"]),
    "NA is a label": (["DE", "NA", "FR"], "na='x=none'", {"na": {"x": "none"}}, ["DE", "NA", "FR"]),
    "date order": (
        ["01/02/2024", "03/04/2024"],
        "date_order",
        {"date_order": "dmy"},
        days("2024-02-01", "2024-04-03"),
    ),
    "both orders": (
        ["13/02/2024", "02/25/2024", "01/02/2024"],
        "date_order",
        {"date_order": "mdy"},
        days("2024-02-13", "2024-02-25", "2024-01-02"),
    ),
    "no such day": (
        ["2024-01-31", "2024-02-31", "2024-03-01"],
        "'2024-02-31'",
        {"na": "2024-02-31"},
        days("2024-01-31", None, "2024-03-01"),
    ),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_an_ambiguous_column_is_refused_until_an_option_settles_it(saved, case):
    column, cause, options, values = AMBIGUOUS[case]
    content = saved(beside_a_target(column))
    with pytest.raises(ValueError, match=cause):
        read(content)
    assert cells(read(content, **options))["x"] == values


def test_na_is_missing_among_codes_where_other_columns_use_it_so(saved):
    content = saved([["x", "n", "y"], ["DE", 1, "a"], ["NA", 2, "b"], ["FR", "NA", "a"]])
    assert cells(read(content))["x"] == ["DE", None, "FR"]


def test_a_mark_that_may_group_thousands():
    text = as_text(beside_a_target(["332", "1,346", "1,024"]), ";")
    with pytest.raises(ValueError, match=r"'1,346'.*decimal="):
        read(text)
    assert read(text, decimal=".")["x"].tolist() == [332, 1346, 1024]
    assert read(text, decimal=",")["x"].tolist() == [332, 1.346, 1.024]


def test_one_column_shows_the_order_of_another(saved):
    rows = [
        ["start", "end", "y"],
        ["01/02/2015", "21/02/2015", "a"],
        ["01/03/2015", "21/03/2015", "b"],
    ]
    assert read(saved(rows))["start"].tolist() == days("2015-02-01", "2015-03-01")
    with pytest.raises(ValueError, match=r"'start' is unclear.*date_order"):
        read(
            saved(
                [
                    [*row, cell]
                    for row, cell in zip(rows, ["z", "1/31/2015", "2/1/2015"], strict=True)
                ]
            )
        )


def test_declared_missing_values(saved):
    content = saved(
        [["a", "b", "c", "y"], [-7, -7, "NA", "u"], [1.5, 2, "none", "v"], [2, 3, "z", "u"]]
    )

    def first_rows(na):
        return [values[:2] for values in cells(read(content, na=na)).values()][:3]

    assert first_rows(-7) == [[None, 1.5], [None, 2], [None, "none"]]
    assert (
        first_rows("b=-7,2")
        == first_rows({"B": [-7, 2]})
        == [[-7, 1.5], [None, None], [None, "none"]]
    )
    assert first_rows("none") == [[-7, 1.5], [-7, 2], ["NA", "none"]]
    assert first_rows("'none'") == [[-7, 1.5], [-7, 2], [None, None]]
    assert read(saved(beside_a_target([*DOSES, -999, -999])), na="x=none")["x"].min() == -999


def total(label, rows):
    return [sum(row[0] for row in rows), sum(row[1] for row in rows), label]


QUESTIONS = [["Daily dose?", "How old?", "Did it help?"], ["id-1", "id-2", "id-3"]]
LAYOUTS = {
    "comments": [
        ["#Dose", "Age", "Outcome"],
        ["#NUMBER", "NUMBER", "STRING"],
        ["#1", "1", "1"],
        HEADER,
        *ROWS,
    ],
    "a long preamble": [*[["# a note, or two"]] * 150, HEADER, *ROWS],
    "header repeated": [HEADER, *ROWS[:5], HEADER, *ROWS[5:]],
    "footnotes": [HEADER, *ROWS, ["Source: clinic records"], ["Prices include tax"]],
    "padded footnotes": [HEADER, *ROWS, [None] * 3, ["Doses are daily", None, None]],
    "total on top": [HEADER, total("Total", ROWS), *ROWS],
    "total on top, unlabelled": [HEADER, total(None, ROWS), *ROWS],
    "subtotals below": [
        HEADER,
        *ROWS[:5],
        total("Subtotal", ROWS[:5]),
        *ROWS[5:],
        total("Subtotal", ROWS[5:]),
        total("Grand Total", ROWS),
    ],
    "subtotals above": [
        HEADER,
        total("Total north", ROWS[:5]),
        *ROWS[:5],
        total("south total", ROWS[5:]),
        *ROWS[5:],
    ],
    "questions": [HEADER, QUESTIONS[0], *ROWS],
}


@pytest.mark.parametrize("case", LAYOUTS)
def test_rows_that_are_no_data_are_left_out(saved, case):
    assert cells(read(saved(LAYOUTS[case]))) == CLEAN


UNCLEAR_LAYOUTS = {
    "three header rows": ([HEADER, *QUESTIONS, *ROWS], "header_rows=3", {"header_rows": 3}),
    "a wrong total": ([HEADER, *ROWS, [99, 999, "Total"]], "skip_footer=1", {"skip_footer": 1}),
}


@pytest.mark.parametrize("case", UNCLEAR_LAYOUTS)
def test_an_unclear_layout_is_refused_until_an_option_settles_it(saved, case):
    rows, cause, options = UNCLEAR_LAYOUTS[case]
    with pytest.raises(ValueError, match=cause):
        read(saved(rows))
    assert cells(read(saved(rows), **options)) == CLEAN


def test_the_last_comment_may_be_the_header(saved):
    for first in ("#dose", "# of doses", "#"):
        assert list(read(saved([["# made today"], [first, "age", "y"], *ROWS]))) == [
            first,
            "age",
            "y",
        ]
    assert cells(read("# dose age y\n" + as_text(ROWS, " "))) == CLEAN


def test_an_expression_table_and_its_clinical_file(tmp_path):
    notes = [["#Patient", "Sample", "Stage"], ["#STRING"] * 3, ["#1", 1, 1]]
    rows = [[f"p{n}", sample, CLEAN["y"][n]] for n, sample in enumerate(SAMPLES)]
    (path := tmp_path / "c").write_text(as_text([*notes, ["PATIENT", "SAMPLE", "y"], *rows], "\t"))
    genes = [["Symbol", "Entrez_Gene_Id", *SAMPLES], ["dose", 7, *DOSES], ["age", 9, *AGES]]
    assert cells(read(as_text(genes, "\t"), transpose=True, phenotype=path, target="y")) == CLEAN


def test_a_header_twice_is_no_table():
    with pytest.raises(ValueError, match="no rows"):
        read(as_text([HEADER, HEADER]), header=True, transpose=True)


def test_skipping_counts_blank_lines_above_but_not_below(saved):
    rows = [
        ["a", "b", "c"],
        [1, 2, "u"],
        [],
        HEADER,
        *ROWS,
        [],
        [1, 2, "u"],
        [None] * 3,
        [3, 4, "v"],
        [],
    ]
    assert cells(read(saved(rows), skip=3, skip_footer=2)) == CLEAN


def test_notes_with_separators_name_their_number():
    text = as_text([HEADER, *ROWS]) + "\nSource: wards 1, 2, 3, 4\nMarch, 2024\n"
    with pytest.raises(ValueError, match="skip_footer=2"):
        read(text)
    assert cells(read(text, skip_footer=2)) == CLEAN


def test_labels_that_only_sound_like_totals_are_data(saved):
    for label in ("Total", "Average", "total knee", "All"):
        rows = [[*row[:2], label if n % 3 == 0 else "Other"] for n, row in enumerate(ROWS)]
        assert len(read(saved([HEADER, *rows]))) == len(ROWS)
    films = [
        [f"Film {year}", year, dose] for year, dose in zip(range(1985, 1997), DOSES, strict=True)
    ]
    assert len(read(saved([["film", "year", "y"], *films, ["Total Recall", 1990, 7]]))) == 13
    firms = saved(
        [["firm", "a", "y"], ["BP", 1, "u"], ["Eni", 3, "v"], ["Total", 5, "v"], ["Shell", 6, "u"]]
    )
    assert len(read(firms)) == 4


@pytest.mark.parametrize("word", ["refused", "verweigert"])
def test_a_first_row_with_no_answers_is_data(saved, word):
    table = read(saved([HEADER, [word, word, "a"], *ROWS]))
    assert cells(table) == {"dose": [None, *DOSES], "age": [None, *AGES], "y": ["a", *CLEAN["y"]]}


def test_years_and_dates_in_a_header(saved):
    rows = [[f"r{n}", dose] for n, dose in enumerate(DOSES)]
    with pytest.raises(ValueError, match="header=True"):
        read(saved([["region", 2022], *rows]))
    assert list(read(saved([["region", 2022], *rows]), header=True)) == ["region", "2022"]
    assert list(read(saved([["region", dt.date(2022, 5, 1)], *rows]))) == ["region", "2022-05-01"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["доза", "возраст", "исход"]),
        ("cp1253", ["δόση", "ηλικία", "έκβαση"]),
        ("cp932", ["用量", "年齢", "結果です"]),
    ],
)
def test_select_loses_no_byte_of_another_script(encoding, words, capsysbinary, tmp_path):
    content = as_text([words, *ROWS]).encode(encoding)
    (source := tmp_path / "in.csv").write_bytes(content)
    flags = ["--method", "auto", "--keep", 2, *["--encoding", encoding] * (encoding == "cp932")]
    assert run(capsysbinary, "select", source, *flags).out == content
    run(capsysbinary, "select", source, *flags, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == content
    assert list(read(content, encoding=encoding)) == words


def test_a_nearly_empty_last_column_is_no_default_target(tmp_path, capsys):
    remarks = ["remarks", "moved", "called", "moved", *[""] * 9]
    rows = [[*row, remark] for row, remark in zip([HEADER, *ROWS], remarks, strict=True)]
    (path := tmp_path / "t.csv").write_text(as_text(rows))
    assert "--target" in refusal(capsys, "rank", path)[0]
    assert "; 3 rows" in run(capsys, "rank", path, "--target", "remarks").err
    assert "; 12 rows" in run(capsys, "rank", path, "--ignore", "remarks").err


def test_an_ignored_column_need_not_make_sense(tmp_path, capsys):
    rows = [["my day", *HEADER], *([f"01/0{n % 9 + 1}/2024", *row] for n, row in enumerate(ROWS))]
    (path := tmp_path / "t.csv").write_text(as_text(rows))
    assert "--date-order dmy or mdy" in refusal(capsys, "rank", path)[0]
    assert set(scores(capsys, path, "--ignore", "my day")) == {"dose", "age"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"skip": -1}, "skip is -1"),
        ({"header_rows": 99}, "Nothing is left"),
        ({"skip": 99}, "Nothing is left"),
        ({"header_rows": 2, "header": False}, "contradict"),
        ({"numeric": "agee"}, "Did you mean 'age'"),
        ({"numeric": "y"}, "holds no numbers"),
        ({"numeric": "age", "categorical": "age"}, "both name"),
        ({"na": "dos=1"}, "Did you mean 'dose'"),
        ({"target": "y"}, "Give phenotype"),
        ({"transpose": True}, "names in the first column"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        read(as_text([HEADER, *ROWS]), **options)


SAMPLES = [f"s{n:02}" for n in range(12)]


@pytest.mark.parametrize("corner", ["gene", None])
def test_a_transposed_table(saved, corner):
    rows = [[corner, *SAMPLES], ["y", *CLEAN["y"]], ["dose", *DOSES], ["age", *AGES]]
    table = read(saved(rows), transpose=True)
    assert (cells(table), table.index.tolist()) == (CLEAN, SAMPLES)


@pytest.mark.parametrize("key", ["id", "patient", ""])
def test_a_phenotype_file_is_joined_by_id(saved, tmp_path, capsys, key):
    ids = ["007", "7", *SAMPLES[2:]]
    content = saved(
        [[key, "dose", "age"], *([i, *row[:2]] for i, row in zip(ids, ROWS, strict=True))]
    )
    (path := tmp_path / "table").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    rows = [[i, "01/02/2024", row[2]] for i, row in zip(ids, ROWS, strict=True)][-2::-1]
    (other := tmp_path / "p.csv").write_text(
        as_text([["ID", "seen", "y"], ["x", "", "a"], ["z", "", "a"], *rows])
    )
    table = read_table(path, phenotype=other, target="y")
    assert (cells(table), table.index.tolist()) == (CLEAN | {"y": [*CLEAN["y"][:-1], None]}, ids)
    out, err = run(capsys, "select", path, "--phenotype", other, "--target", "y", "--keep", 2)
    assert "matched 11 of 12 rows" in err and "1 in the table, 2 in" in err
    assert out.splitlines()[:3] == ["dose,age,y", "0.5,43,a", "2.25,69,b"]
    other.write_text(as_text([["ID", "seen", "y"], *rows, rows[0]]))
    with pytest.raises(ValueError, match=r"'s10' is in .* twice"):
        read_table(path, phenotype=other, target="y")


SAME_AS_CLEAN = {
    "currency-code.csv": [],
    "cyrillic.csv": [],
    "dense.libsvm": [],
    "footnotes.csv": [],
    "header-repeated.csv": [],
    "hidden-sheet.xlsx": [],
    "hours-past-a-day.xlsx": [],
    "minutes-and-seconds.csv": [],
    "target-in-two-cases.csv": [],
    "remarks-last.csv": ["--ignore", "remarks"],
    "three-header-rows.csv": ["--header-rows", "3"],
    "genes-in-rows.tsv": [
        "--transpose",
        "--phenotype",
        "genes-in-rows-samples.csv",
        "--target",
        "outcome",
    ],
}
REFUSED_WITH = {
    "remarks-last.csv": "--target",
    "thousands-or-decimals.csv": "--decimal",
    "three-header-rows.csv": "--header-rows 3",
    "two-currencies.csv": "--numeric price",
    "year-in-header.csv": "--header",
}


def test_awkward_files_give_the_clean_scores_or_name_a_flag(shared, capsys, monkeypatch):
    monkeypatch.chdir(shared / "cases")
    clean = sorted(scores(capsys, "clean.csv").values())
    for name, flags in SAME_AS_CLEAN.items():
        assert sorted(scores(capsys, name, *flags).values()) == pytest.approx(clean, abs=1e-9), name
    for name, flag in REFUSED_WITH.items():
        assert flag in refusal(capsys, "rank", name)[0], name


def test_awkward_files_give_the_right_values(shared):
    def table(name):
        return read_table(shared / "cases" / name)

    clean = table("clean.csv")
    coded, bounded = table("code-for-missing.csv")["dose"], table("below-the-limit.csv")
    assert coded.isna().sum() == 4 and coded.fillna(clean["dose"]).equals(clean["dose"])
    assert bounded["dose"].tolist() == clean["dose"].clip(lower=2).tolist()
    assert bounded["age"].tolist() == clean["age"].clip(upper=65).tolist()
    assert (table("codes-among-numbers.csv")["chromosome"] == "X").sum() == 10
    assert table("mostly-suppressed.csv")["price"].fillna(clean["price"]).equals(clean["price"])
    assert set(table("region-na.csv")["region"]) == {"APAC", "EU", "NA"}
    assert set(table("day-first-beside.csv")["start"].dt.day) == {1}
    assert table("two-digit-births.csv")["born"].dt.year.between(1940, 2010).all()
    assert set(table("rare-capitals.csv")["batch"]) == {"aa", "bb", "BB"}
    assert table("subtotals.csv")["price"].equals(clean["price"])
    assert len(table("first-row-unanswered.csv")) == 41
    assert table("merged-cells.xlsx")["site"].value_counts().tolist() == [20, 20]
    assert table("number-categories.parquet")["ward"].dtype == "category"
