"""A fitted tree, from left to right, so that every line of text has a row of its own."""

from typing import TYPE_CHECKING, Any

from nearhit._utils import options
from nearhit.plot._canvas import COLOR, MUTED, PLAIN_TEXT, axes_for, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_TEXT = 56
_FONT_SIZE = 9
_ROW = 0.36  # inches, as are the next two
_GAP = 0.25
_LARGEST_SIDE = 100


def tree(model: Any, *, max_depth: int | None = 5, ax: "Axes | None" = None) -> "Axes":
    """Draw a tree, with each condition on its branch and each prediction in its leaf.

    Parameters
    ----------
    model : fitted ReliefTreeClassifier or ReliefTreeRegressor
        What to draw.
    max_depth : int or None, default=5
        How many levels to show. A branch that goes on ends in a dashed box. None is all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure that fits the tree.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not hasattr(model, "_nodes"):
        raise ValueError("Give a fitted ReliefTreeClassifier or ReliefTreeRegressor.")
    deepest = model.get_depth() if max_depth is None else options.count("max_depth", max_depth)
    nodes = {place: node for place, node in enumerate(model._nodes) if node.depth <= deepest}
    ends = [place for place, node in nodes.items() if not node.children or node.depth == deepest]
    rows = {place: float(row) for row, place in enumerate(ends)}
    forks = [place for place in nodes if place not in rows]
    for place in reversed(forks):
        rows[place] = sum(rows[child] for child in nodes[place].children) / 2

    is_own, ax = ax is None, axes_for(ax, 1, 1)
    style = {"fontsize": _FONT_SIZE, **PLAIN_TEXT}
    branches, places = model._branches(), {0: 0.0}
    for place in forks:
        start, children = places[place], nodes[place].children
        texts = [
            ax.text(
                start + _GAP / 2,
                rows[c] - 0.05,
                label(branches[c], _LONGEST_TEXT),
                va="bottom",
                **style,
            )
            for c in children
        ]
        stop = start + max(map(_inches, texts)) + _GAP
        places |= dict.fromkeys(children, stop)
        top, bottom = (rows[child] for child in children)
        ax.plot([stop, start, start, stop], [top, top, bottom, bottom], color=MUTED, linewidth=1)
    width, verdicts = 0.0, model._verdicts()
    for place in ends:
        node = nodes[place]
        box = {"boxstyle": "round", "facecolor": "#e6eff6", "edgecolor": COLOR}
        if node.children:
            box |= {"facecolor": "white", "edgecolor": MUTED, "linestyle": "--"}
        verdict = label(verdicts[place], _LONGEST_TEXT)
        text = ax.text(places[place] + 0.04, rows[place], verdict, va="center", bbox=box, **style)
        width = max(width, places[place] + _inches(text) + _GAP)

    ax.set(xlim=(-_GAP / 2, width), ylim=(len(ends) - 0.4, -0.9))
    ax.set_axis_off()
    if is_own:
        _fit_figure(ax, width + _GAP / 2, (len(ends) + 0.5) * _ROW)
    return ax


def _inches(text: Any) -> float:
    return float(text.get_window_extent().width / text.figure.dpi)


def _fit_figure(ax: Any, width: float, height: float) -> None:
    """One unit across becomes one inch, unless the image would be too large to make."""
    shrink = min(1, _LARGEST_SIDE / max(width, height))
    ax.figure.set_layout_engine("none")
    ax.figure.set_size_inches(width * shrink, height * shrink)
    ax.set_position((0, 0, 1, 1))
    for text in ax.texts:
        text.set_fontsize(max(_FONT_SIZE * shrink, 1))
