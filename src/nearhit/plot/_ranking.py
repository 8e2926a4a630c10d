"""The ranked bar chart."""

from typing import TYPE_CHECKING, Any

from nearhit._utils import options
from nearhit.plot._canvas import COLOR, MUTED, PLAIN_TEXT, axes_for, label, scores_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TALLEST = 100  # inches; beyond this an image can't be made


def ranking(scores: Any, *, top: int | None = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw the best features as bars, the best on top.

    Parameters
    ----------
    scores : fitted selector, mapping or Series from names to scores, or array of scores
        What to draw. After a test, the features that did not pass are grey.
    top : int or None, default=20
        How many features to show. None is all.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure that fits the bars.

    Returns
    -------
    matplotlib.axes.Axes
    """
    names, values, best_first, title = scores_of(scores)
    shown = best_first if top is None else best_first[: options.count("top", top)]
    if not len(shown):
        raise ValueError("No feature was selected, so there is nothing to draw.")
    labels = [label(names[feature]) for feature in shown]
    width, height = 5.5 + 0.09 * max(map(len, labels)), 1.2 + 0.26 * len(shown)
    ax = axes_for(ax, width, min(height, _TALLEST))
    passed = scores.get_support() if hasattr(scores, "pvalues_") else [True] * len(names)
    colors = [COLOR if passed[feature] else MUTED for feature in shown]
    ax.barh(range(len(shown)), values[shown], height=0.7, color=colors)
    ax.set_yticks(range(len(shown)), labels, **PLAIN_TEXT)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.use_sticky_edges = bool(values[shown].min() >= 0)
    ax.margins(x=0.03)
    ax.locator_params(axis="x", nbins=5)
    ax.axvline(0, color="black", linewidth=0.8)
    for row, (value, color) in enumerate(zip(values[shown], colors, strict=True)):
        _write_value(ax, row, value, "white" if color == COLOR else "black")
    ax.set_xlabel(title)
    if len(shown) < len(names):
        ax.set_title(f"The best {len(shown):,} of {len(names):,} features", loc="left")
    return ax


def _write_value(ax: "Axes", row: int, value: float, color_on_bar: str) -> None:
    """Beside the bar, or else on it: wherever a third of the axes' width is free."""
    (low, high), (left, right) = ax.get_xlim(), sorted([0, value])
    is_on_bar = False
    if high - right >= (high - low) / 3:
        place, side = right, 1
    elif right - left >= (high - low) / 3:
        place, side, is_on_bar = value, -1 if value > 0 else 1, True
    else:
        place, side = left, -1
    ax.annotate(
        f"{value:.4f}" if abs(value) < 1 else f"{value:.1f}",
        (place, row),
        (3 * side, 0),
        textcoords="offset points",
        ha="left" if side > 0 else "right",
        va="center",
        fontsize="small",
        color=color_on_bar if is_on_bar else None,
    )
