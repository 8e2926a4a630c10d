"""Every feature's score against its position, for thousands of features."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nearhit._utils import options
from nearhit.plot._canvas import (
    ACCENT,
    COLOR,
    MUTED,
    PLAIN_TEXT,
    Scores,
    axes_for,
    label,
    scores_of,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PALE = "#8fb4d1"
_MOST_VECTOR_POINTS = 5000
_LABEL_SPACING = 0.055  # of the axes' height


def by_position(scores: Any, *, top: int = 5, ax: "Axes | None" = None) -> "Axes":
    """Draw every feature as a point, in the table's order, and name the best.

    Parameters
    ----------
    scores : fitted selector, mapping or Series from names to scores, or array of scores
        What to draw.
    top : int, default=5
        How many of the best features to name.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    found = scores_of(scores)
    ax = axes_for(ax, 10, 4.5)
    draw_points(ax, np.arange(1, len(found.values) + 1), found, top)
    ax.set_xlabel("Position of the feature in the table")
    return ax


def draw_points(
    ax: "Axes", positions: np.ndarray, scores: Scores, top: int, is_pale: Any = False
) -> None:
    names, values, best_first, title = scores
    named = best_first[: options.count("top", top, least=0)]
    is_dense, is_pale = len(values) > _MOST_VECTOR_POINTS, np.broadcast_to(is_pale, values.shape)
    for here, color in ((~is_pale, COLOR), (is_pale, _PALE)):
        if here.any():
            size = 5 if is_dense else 12
            ax.scatter(positions[here], values[here], size, color=color, lw=0, rasterized=is_dense)
    ax.scatter(positions[named], values[named], 28, color=ACCENT, lw=0, zorder=3)
    ax.axhline(0, color=MUTED, linewidth=0.8, zorder=0)
    ax.margins(x=0.01)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_ylabel(title)

    # Names stand in a list beside the points, since the best features are often neighbours.
    low, high = ax.get_ylim()
    spacing, height = min(_LABEL_SPACING, 1 / max(len(named), 1)), np.inf
    for place, feature in enumerate(named):
        level = (values[feature] - low) / (high - low)
        height = max(min(level, height - spacing), spacing * (len(named) - 1 - place))
        ax.annotate(
            label(names[feature], 30),
            (positions[feature], values[feature]),
            xytext=(1.02, height),
            textcoords="axes fraction",
            va="center",
            fontsize="small",
            arrowprops={"arrowstyle": "-", "color": MUTED, "lw": 0.6, "relpos": (0, 0.5)},
            **PLAIN_TEXT,
        )
