import itertools

import matplotlib
import pytest
from learner_cases import mixed, monk1
from matplotlib import pyplot
from numpy.testing import assert_array_equal

import nearhit

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_selection_draws_each_size_and_marks_the_chosen_one():
    models = [nearhit.BackwardSelection(weighted=w).fit(*monk1()) for w in (True, False)]
    ax = nearhit.plot.selection(*models, {"$a_$": [0.5, 0.6]})
    weighted, chosen, selected = ax.lines[:3]
    assert (weighted.get_linestyle(), selected.get_linestyle()) == ("-", ":")
    assert_array_equal(selected.get_xydata().T, [range(6), models[1].validation_scores_[::-1]])
    assert chosen.get_xydata().tolist() == [[3, 1]]
    assert [text.get_text() for text in ax.get_legend().texts] == [
        "ReliefF",
        "ReliefF(0,1)",
        "$a_$",
    ]
    ax.figure.canvas.draw()


@pytest.mark.parametrize("max_depth", [None, 2])
def test_a_tree_shows_its_text_and_nothing_overlaps(max_depth):
    X, y, _ = mixed(300)
    model = nearhit.ReliefTreeClassifier().fit(X.rename(columns={"size": "$size_$"}), y)
    ax = nearhit.plot.tree(model, max_depth=max_depth)
    lines = model.export_text().splitlines()
    lines = [line for line in lines if line.count("|") < (max_depth or 99)]
    parts = {part for line in lines for part in line.lstrip("| ").split(": ")}
    shown = {text.get_text() for text in ax.texts}
    assert parts == shown if max_depth is None else parts < shown
    ax.figure.canvas.draw()
    boxes, page = [text.get_window_extent() for text in ax.texts], ax.figure.bbox
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_unfitted_models_are_refused():
    with pytest.raises(ValueError, match="fitted ReliefTree"):
        nearhit.plot.tree(nearhit.ReliefTreeClassifier())
    with pytest.raises(ValueError, match="fitted BackwardSelection"):
        nearhit.plot.selection(nearhit.BackwardSelection())
