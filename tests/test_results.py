"""What a notebook shows of a fitted selector, and the picture of one feature's effect."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from command import run
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import clone
from statsmodels.stats.proportion import proportion_confint

import nearhit
from nearhit import plot

matplotlib.use("agg")
rng = np.random.default_rng(0)
X = pd.DataFrame({"<b>x": rng.normal(size=120).round(3), "kind": rng.choice(list("abc"), 120)})
X = X.assign(noise=rng.random(120).round(3))
NUMBER = (132_000 + 20_000 * (X["<b>x"] + (X["kind"] == "b") + X["noise"] / 9)).rename("price")
Y = pd.Series(np.where(NUMBER > 140_000, "dear", "cheap"), name="y")


@pytest.fixture(autouse=True)
def closed():
    from matplotlib import pyplot

    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    ("command", "selector"),
    [
        ("rank", nearhit.ReliefF()),
        ("rank --method turf", nearhit.TuRF()),
        (
            "rank --significance --permutations 19",
            nearhit.SelectSignificant(n_permutations=19, random_state=0),
        ),
    ],
)
def test_results_are_the_command_lines_table(capsys, tmp_path, command, selector):
    X.join(Y).to_csv(tmp_path / "t.csv", index=False)
    out = run(capsys, *command.split(), tmp_path / "t.csv", "--format", "csv").out
    found = clone(selector).fit(X, Y).results_.reset_index(drop=True)
    assert_frame_equal(found, pd.read_csv(io.StringIO(out)), check_dtype=False)


@pytest.mark.parametrize(
    "kind",
    [nearhit.MultiSURF, nearhit.BackwardSelection, nearhit.SelectRelevant, nearhit.SelectMinimal],
)
def test_a_notebook_shows_the_newest_results_as_text(kind):
    selector = kind()
    assert selector._repr_mimebundle_()["text/plain"] == repr(selector)
    assert selector.fit(X, X["noise"] > 0.5).results_["name"].iloc[0] == "noise"
    assert selector.fit(X, Y).results_["name"].iloc[0] == "<b>x"
    shown = selector._repr_mimebundle_()
    assert "<td>&lt;b&gt;x</td>" in shown["text/html"] and "<b>x" not in shown["text/html"]
    assert "<b>x" in shown["text/plain"]


def intervals(ax):
    names = [text.get_text() for text in ax.get_yticklabels()]
    return dict(zip(names, np.array(ax.collections[0].get_segments())[:, :, 0], strict=True))


def test_a_mean_has_students_interval_and_no_exponent():
    ax = plot.effect(X, NUMBER, "kind")
    found = intervals(ax)
    assert list(found) == list(NUMBER.groupby(X["kind"]).mean().nlargest(3).index)
    for name, prices in NUMBER.groupby(X["kind"]):
        assert_allclose(found[name], stats.ttest_1samp(prices, 0).confidence_interval())
    assert ax.xaxis.get_major_formatter()(132_550.0, 0) == "132,550"


def test_a_share_has_wilsons_interval_which_repeated_rows_do_not_narrow():
    ax = plot.effect(X, Y, "kind")
    assert ax.get_title("right").startswith("Share of rows where y is dear")
    rows = np.arange(120).repeat(4)
    repeated = intervals(plot.effect(X.iloc[rows], Y.iloc[rows], "kind", groups=rows))
    for name, is_dear in (Y == "dear").groupby(X["kind"]):
        expected = stats.binomtest(is_dear.sum(), len(is_dear)).proportion_ci(method="wilson")
        assert_allclose(intervals(ax)[name], expected)
        counts = np.array([is_dear.sum(), len(is_dear)]) * 119 / 120  # the mean uses up one group
        assert_allclose(repeated[name], proportion_confint(*counts, method="wilson"))


def test_numbers_go_in_bins_of_equal_counts_and_missing_values_apart():
    x = np.append(np.arange(120.0), [np.nan] * 10)
    ax = plot.effect(x[:, None], np.nan_to_num(x, nan=7.5), 0)
    assert_allclose(ax.lines[0].get_ydata(), [19.5, 59.5, 99.5])
    assert_allclose(ax.lines[1].get_ydata(), [7.5])
    assert ax.get_xticklabels()[-1].get_text() == "(missing)"


def test_the_plots_take_the_new_selectors():
    minimal, relevant = nearhit.SelectMinimal().fit(X, Y), nearhit.SelectRelevant().fit(X, Y)
    widths = [bar.get_width() for bar in plot.ranking(relevant).patches]
    assert_allclose(widths, relevant.results_["score"].clip(lower=0))
    labels = [text.get_text() for text in plot.selection(minimal).get_yticklabels()]
    assert labels[:2] == ["<b>x", "+ kind"]
