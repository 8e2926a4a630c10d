"""A short, wide file is parsed by rows, and gives what pandas gives."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest

from nearhit import read_table
from nearhit._io.formats import delimited, wide

# Each column draws its cells from one of these.
CELLS = [
    ["1", "-20", "+3", "007", "0", "-0"],
    ["1.5", "-.25", "3.", "1e3", "2.5E-7", "4", "0.1234567890123456789"],
    ["1", "2", "3", "NA", "", "?"],
    ["1.5", "2", "3", "4", "nan", "#N/A"],
    ["1", "2", "3", "4", "5", "-", "1e", "1-2", "."],
    ["9007199254740993", "123456789012345678", "000000000000000000001"],
    ["1.5", "2", "3", "inf", "1e999"],
    ["2020-01-15", "2021-12-31", ""],
    ["True", "False"],
    ["red", "Zürich", '"a; b, c"', '"say ""so"""', '" 5"', "x y"],
    ['"1"', '"2.5"', '""', " 4", "5 "],
    [""],
    ["1", "2", "3", "-999"],
]


def outcome(text, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return read_table(io.StringIO(text), **options), [str(each.message) for each in caught]
        except ValueError as error:
            return pd.DataFrame(), [str(error)]


def drawn_file(rng):
    sep, end = ",;\t "[rng.integers(4)], ["\n", "\r\n"][rng.integers(2)]
    kinds = [0, 1] * 6 + rng.integers(len(CELLS), size=4).tolist()
    columns = [rng.choice(CELLS[kind], 9).tolist() for kind in rng.permutation(kinds)]
    rows = [[f"x{place}" for place in range(len(columns))], *map(list, zip(*columns, strict=True))]
    if sep == " ":
        rows = [[cell.replace("x y", "x") or "NA" for cell in row] for row in rows]
    if sep == ";":
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    flaws = [[], [], [], [[]], [["Source: a survey"]], [rows[1][:-1]], [[*rows[1], "7"]], [rows[0]]]
    at = rng.choice([4, len(rows)])
    rows[at:at] = flaws[rng.integers(len(flaws))]
    return end.join(map(sep.join, rows)) + end * rng.integers(3)


@pytest.mark.parametrize("seed", range(40))
def test_rows_give_what_pandas_gives(seed, monkeypatch):
    text = drawn_file(np.random.default_rng(seed))
    monkeypatch.setattr(delimited, "_WIDE", 10)
    found, said = outcome(text)
    monkeypatch.setattr(delimited, "_SHORT", 0)
    expected, expected_said = outcome(text)
    assert said == expected_said
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_pandas_gets_only_the_columns_of_text(monkeypatch):
    numbers = np.random.default_rng(0).normal(size=(5, 3000)).round(3)
    table = pd.DataFrame(numbers).add_prefix("x").assign(count=range(5), kind=list("ababa"))
    table.iloc[2, 7], widths = np.nan, []
    read_csv = pd.read_csv

    def counting(*arguments, names, **options):
        widths.append(len(names))
        return read_csv(*arguments, names=names, **options)

    monkeypatch.setattr(pd, "read_csv", counting)
    found = read_table(io.StringIO(table.to_csv(index=False)))
    pd.testing.assert_frame_equal(found, table, check_exact=True)
    assert widths == [1]


@pytest.mark.parametrize("row", [["1", "2", "3"], ["1", "two\nlines"], ["a", "b"]])
def test_rows_that_are_left_to_pandas(row):
    assert wide.parse_rows([["1", "2"], row], 2, ".", None) is None
