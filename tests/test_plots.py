import itertools
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from command import refusal, run
from matplotlib import pyplot
from sklearn.datasets import load_iris

import nearhit

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def boxes(ax, texts):
    ax.figure.canvas.draw()
    return [matplotlib.text.Text.get_window_extent(text) for text in texts]


def assert_readable(ax, texts):
    found, page = boxes(ax, texts), ax.figure.bbox
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in found)
    assert not any(first.overlaps(second) for first, second in itertools.combinations(found, 2))
    assert ax.get_position().width > 0.45


def test_bars_are_the_scores_with_the_best_on_top():
    fitted = nearhit.ReliefF().fit(*load_iris(return_X_y=True, as_frame=True))
    ax = nearhit.plot.ranking(fitted, top=3)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(
        [0.3754, 0.359, 0.1399], abs=1e-4
    )
    assert ax.get_yticklabels()[0].get_text() == "petal width (cm)"
    assert ax.yaxis_inverted() and ax.get_xlabel() == "ReliefF score"


@pytest.mark.parametrize("scores", [[0.9, 0.5, 0.01, -0.4], [-0.1, -0.9], [0.3, -0.3], [0.0]])
def test_values_stay_inside_narrow_axes(scores):
    ax = nearhit.plot.ranking(scores, ax=pyplot.subplots(figsize=(2.6, 3))[1])
    assert [float(text.get_text()) for text in ax.texts] == scores
    assert all(ax.bbox.x0 <= box.x0 and box.x1 <= ax.bbox.x1 for box in boxes(ax, ax.texts))


def test_points_are_the_scores_in_order_on_the_given_axes():
    _, given = pyplot.subplots()
    ax = nearhit.plot.by_position([0.1, 0.5, -0.2], top=1, ax=given)
    assert ax is given
    assert ax.collections[0].get_offsets().tolist() == [[1, 0.1], [2, 0.5], [3, -0.2]]
    assert [(text.get_text(), text.xy) for text in ax.texts] == [("x1", (2, 0.5))]


def test_long_names_stay_readable_and_apart():
    names = [f"{'A Very Long Name ' * 12}{number}" for number in range(5000)]
    scores = pd.Series(np.linspace(0, 1, 5000), names)
    ax = nearhit.plot.ranking(scores, top=30)
    assert_readable(ax, ax.get_yticklabels())
    assert len({text.get_text() for text in ax.get_yticklabels()}) == 30
    ax = nearhit.plot.by_position(scores, top=10)
    assert_readable(ax, ax.texts)


@pytest.mark.parametrize("plot", ["ranking", "by_position"])
def test_names_stay_text(plot, tmp_path):
    ax = getattr(nearhit.plot, plot)({"$a$": 4, r"$\broken{$": 3, "<b>": 2, "\x1b[1m": 1})
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(tmp_path / "plot.svg")
    page = (tmp_path / "plot.svg").read_text()
    assert all(f">{name}<" in page for name in ("$a$", r"$\broken{$", "&lt;b&gt;", r"\x1b[1m"))


def test_what_cannot_be_plotted_is_refused():
    with pytest.raises(ValueError, match="Call fit"):
        nearhit.plot.ranking(nearhit.ReliefF())
    with pytest.raises(ValueError, match="one number for each"):
        nearhit.plot.by_position([[1, 2]])
    with pytest.raises(ValueError, match="top is 0"):
        nearhit.plot.ranking([1, 2], top=0)


@pytest.mark.parametrize(
    ("width", "flags", "words"),
    [
        (30, [], "The best 20 of 30"),
        (1000, [], "Position"),
        (30, ["--plot-kind", "position"], "Position"),
    ],
)
def test_the_command_chooses_the_plot(capsys, tmp_path, width, flags, words):
    table = pd.DataFrame(np.random.default_rng(0).random((20, width))).add_prefix("x")
    table.assign(y=[0, 1] * 10).to_csv(tmp_path / "t.csv", index=False)
    run(capsys, "rank", tmp_path / "t.csv", "--plot", tmp_path / "plot.SVG", *flags)
    assert words in (tmp_path / "plot.SVG").read_text()


def test_an_absent_extra_names_the_install_command(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install "nearhit[plot]"' in refusal(capsys, "rank", "t.csv", "--plot", "p.png")[0]
