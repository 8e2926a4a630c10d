import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearhit
from nearhit import plot

matplotlib.use("agg")
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.integers(2, size=(400, 4)), columns=["$a^$", "_b", "c", "d"])
Y = X["$a^$"] ^ X["_b"]


@pytest.fixture(autouse=True)
def drawn_and_closed():
    from matplotlib import pyplot

    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(io.BytesIO(), format="svg")
    pyplot.close("all")


def test_heat_map_holds_each_pair():
    pairs = nearhit.interactions(None, X, Y)
    ax = plot.interactions(pairs)
    names, matrix = [text.get_text() for text in ax.get_yticklabels()], ax.images[0].get_array()
    for first, second, strength, *_ in pairs.itertuples(index=False):
        assert matrix[names.index(first), names.index(second)] == strength


def test_pair_shows_shares_means_and_classes():
    assert plot.pair(X, Y, "$a^$", "_b").images[0].get_array().tolist() == [[0, 1], [1, 0]]
    means = plot.pair(X, 10.5 + X["c"] + 4 * X["d"], "c", "d").images[0].get_array()
    assert_allclose(means, [[10.5, 11.5], [14.5, 15.5]])
    texts = plot.pair(X, X["c"] + X["d"], "c", "d").texts
    assert [text.get_text().split()[:2] for text in texts] == [[c, "100%"] for c in "0112"]


def test_pair_bins_numbers_and_pools_rare_categories():
    table = pd.DataFrame({"x": np.arange(400), "name": (np.arange(400) % 10).astype(str)})
    ax = plot.pair(table, table["x"] >= 150, "x", "name")
    assert [t.get_text() for t in ax.get_xticklabels()] == [
        "0 to 99",
        "100 to 199",
        "200 to 299",
        "300 to 399",
    ]
    assert ax.get_yticklabels()[-1].get_text() == "(others)"
    assert_allclose(ax.images[0].get_array(), [[0, 0.5, 1, 1]] * 8)


def test_like_rows_come_together():
    in_group = np.arange(60) % 2 == 0
    terms = np.column_stack([in_group, ~in_group * 0.9]) + rng.normal(size=(60, 2)) * 0.05
    drawn = plot.row_scores(terms).images[0].get_array()
    assert np.count_nonzero(np.diff(drawn[0] > 0.5)) == 1
    assert sorted(drawn[0]) == sorted(terms[:, 0])


def test_history_marks_the_change():
    stream = nearhit.StreamingRelief(window=100).fit(X, np.where(X.index < 200, Y, X["c"]))
    ax = plot.history(stream, top=3)
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {"$a^$", "_b", "c"}
    assert (
        [line.get_xdata()[0] for line in ax.lines if line.get_linestyle() == "--"]
        == stream.changes_
        != []
    )
