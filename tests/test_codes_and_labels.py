"""Cells that may be a value or a code, in tables, statistics files and phenotypes."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from files import cells, read, write_vcf

import nearhit
from nearhit import read_table


def column(values, sep=","):
    rows = (f"{value}{sep}{n % 2}\n" for n, value in enumerate(values))
    return read(f"x{sep}y\n" + "".join(rows))["x"]


def test_words_that_fill_a_column_stay_apart():
    few = ["some", "none"] * 30 + [f"{n % 12}.0" for n in range(50)]
    assert column(few).tolist() == few
    with pytest.raises(ValueError, match=r"'some'.*categorical"):
        column(["some", "none"] * 30 + [f"{n}.5" for n in range(50)])


def test_a_point_beside_hundreds_may_group_thousands():
    with pytest.raises(ValueError, match=r"'1\.681'.*decimal="):
        column(["1.681", "414", "2.005"], "\t")
    assert column(["1.681", "4", "2.005"], "\t").tolist() == [1.681, 4, 2.005]
    assert column(["1.681", "414", "2.05"], "\t").tolist() == [1.681, 414, 2.05]


def test_a_name_that_recurs_among_numbered_families_is_no_slip():
    families = [str(n // 3) for n in range(150)]
    assert column([*families, "14A", "14A"]).tolist() == [*families, "14A", "14A"]
    with pytest.raises(ValueError, match="'1O'"):
        column([*families, "1O"])


def test_a_company_named_total_is_data():
    rows = [f"{'Total' if n == 7 else f'Maker {n}'},{n % 9},{n * 7 % 11}\n" for n in range(20)]
    assert read("company,a,b\n" + "".join(rows)).iloc[7].tolist() == ["Total", 7, 5]


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_xport])
def test_times_past_a_day_do_not_wrap(tmp_path, write):
    table = pd.DataFrame({"stay": [3600.0, 96 * 3600, np.nan], "at": [0.0, 60, 86399]})
    write(table, path := tmp_path / "a", variable_format={"stay": "TIME8", "at": "TIME8"})
    found = cells(read_table(path))
    assert found["stay"] == [datetime.timedelta(hours=1), datetime.timedelta(days=4), None]
    assert found["at"][2] == pd.Timestamp("1970-01-01 23:59:59")


@pytest.mark.parametrize(
    ("scale", "labels", "missing"),
    [
        (range(11), {0: "gar nicht", 10: "völlig", 77: "verweigert", 88: "weiß nicht"}, {77, 88}),
        (range(1, 8), {1: "low", -1: "trifft nicht zu", -9: "-9. Refused"}, {-1, -9}),
        (range(1, 6), {8: "DK", 9: "9. Not asked"}, {8, 9}),
        (range(18, 90), {90: "90 or older", 998: "NSP"}, {998}),
        (range(1, 20), {0: "never", 500: "500 or more"}, set()),
        (range(-2, 3), {-3: "against", 3: "for"}, set()),
    ],
)
def test_labelled_codes_outside_the_scale_are_missing(tmp_path, scale, labels, missing):
    values = sorted({*scale, *labels})
    table = pd.DataFrame({"x": values, "y": 1})
    pyreadstat.write_dta(table, path := tmp_path / "a.dta", variable_value_labels={"x": labels})
    assert cells(read_table(path))["x"] == [None if v in missing else v for v in values]


def test_portable_spss(tmp_path):
    pyreadstat.write_por(pd.DataFrame({"A": [1.5, 2], "B": ["u", "v"]}), path := tmp_path / "a")
    assert cells(read_table(path)) == {"A": [1.5, 2], "B": ["u", "v"]}


def test_whole_files_are_not_called_damaged(tmp_path):
    table = pd.DataFrame({"big": [1e9, 2e9], "seen": [1.39e10, 5.56e12]})
    pyreadstat.write_sav(table, path := tmp_path / "a.sav", variable_format={"seen": "DATE11"})
    with pytest.raises(ValueError, match=r"'seen' has a date past the year 9999.* row 2"):
        read_table(path)
    pl.DataFrame({"a": [1]}, {"a": pl.Int128}).write_parquet(file := io.BytesIO())
    with pytest.raises(ValueError, match="128-bit"):
        read(file.getvalue())


@pytest.fixture
def vcf(tmp_path):
    return write_vcf(tmp_path / "a.vcf", [1, 1], np.array([[0, 1, 2, 0], [1, 1, 0, 2]]))


def test_minus_nine_among_its_neighbours_is_in_doubt(vcf, tmp_path):
    (file := tmp_path / "y.txt").write_text("IID y\np0 -9\np1 -10\np2 3\np3 NA\n")
    with pytest.raises(ValueError, match=r"-9 beside -10.*na='y=-9'.*na='y=none,NA'"):
        nearhit.read_genotypes(vcf, phenotype=file)
    assert nearhit.read_genotypes(vcf, phenotype=file, na="y=-9")[1].tolist() == [-10, 3]
    assert nearhit.read_genotypes(vcf, phenotype=file, na="y=none,NA")[1].tolist() == [-9, -10, 3]


@pytest.mark.parametrize("coding", ["01", "12"])
def test_a_sample_file_gives_phenotypes_and_covariates(vcf, tmp_path, coding):
    rows = [f"p{n} p{n} 0 {30 + n} {n + 1} {coding[n % 2]}\n" for n in (3, 2, 1, 0)]
    (file := tmp_path / "a.sample").write_text(
        "ID_1 ID_2 missing age site case\n0 0 0 C D B\n" + "".join(rows)
    )
    X, y = nearhit.read_genotypes(vcf, phenotype=file)
    assert (y.name, y.tolist()) == ("case", [1, 2, 1, 2])
    covariates = nearhit.read_covariates(file, X)
    assert cells(covariates) == {"age": [30, 31, 32, 33], "site": [1, 2, 3, 4]}
    assert covariates["site"].dtype == "category"


def test_a_record_without_calls_has_missing_ones(vcf):
    vcf.write_text(vcf.read_text().replace("GT\t0/1\t0/1\t0/0\t1/1", "DP\t3\t3\t3\t3"))
    calls = np.asarray(nearhit.read_genotypes(vcf)[0])
    np.testing.assert_array_equal(calls.T, [[0, 1, 2, 0], [np.nan] * 4])


def test_bgen_with_sex_in_words_and_triploids(shared):
    folder = shared / "cases" / "second"
    X = nearhit.read_genotypes(folder / "sex_in_words.bgen")[0]
    assert X.people["SEX"][:3].tolist() == ["1", "2", "1"]
    with pytest.raises(ValueError, match=r"^A call of v has over two alleles"):
        nearhit.read_genotypes(folder / "triploid.bgen")
