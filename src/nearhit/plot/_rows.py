"""Scores along the rows: by subgroup, and over time."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage

from nearhit._utils import options
from nearhit.plot._canvas import MUTED, PLAIN_TEXT, axes_for, label, signed_image

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 2000  # clustering holds all their distances


def row_scores(terms: Any, *, top: int = 10, ax: "Axes | None" = None) -> "Axes":
    """Draw each row's terms, with like rows together, so that subgroups show as blocks.

    Parameters
    ----------
    terms : ndarray or pandas.DataFrame
        What `nearhit.row_scores` returns. Beyond 2,000 rows, an evenly spaced sample is drawn.
    top : int, default=10
        How many of the best features to cluster by and to show.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table = terms if isinstance(terms, pd.DataFrame) else pd.DataFrame(terms).add_prefix("x")
    table = table.dropna()
    if len(table) < 2:
        raise ValueError("Give the result of nearhit.row_scores, with at least two rows.")
    best = np.argsort(-table.mean().to_numpy(), kind="stable")[: options.count("top", top)]
    values = table.to_numpy()[:: -(-len(table) // _MOST_ROWS), best]
    values = values[leaves_list(linkage(values, "ward"))]
    ax = axes_for(ax, 9, 1.5 + 0.3 * len(best))
    signed_image(ax, values.T, "The row's term", np.quantile(np.abs(values), 0.99))
    ax.set_yticks(range(len(best)), [label(name) for name in table.columns[best]], **PLAIN_TEXT)
    sampled = f" of {len(table):,}" if len(values) < len(table) else ""
    ax.set_xlabel(f"{len(values):,}{sampled} rows, like ones together")
    return ax


def history(stream: Any, *, top: int = 6, ax: "Axes | None" = None) -> "Axes":
    """Draw a stream's scores over time, with a dashed line at each change.

    Parameters
    ----------
    stream : StreamingRelief
        A fitted one.
    top : int, default=6
        How many features to name: those whose score was ever highest. Up to 50 more are grey.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    scores = getattr(stream, "history_", None)
    if scores is None or scores.empty:
        raise ValueError("Give a StreamingRelief that has seen at least a quarter of a window.")
    order, top = np.argsort(-scores.max().to_numpy(), kind="stable"), options.count("top", top)
    ax = axes_for(ax, 9, 4)
    for feature in order[top : top + 50]:
        ax.plot(scores.index, scores.iloc[:, feature], color=MUTED, linewidth=0.6)
    lines = ax.plot(scores.index, scores.iloc[:, order[:top]].to_numpy())
    for change in stream.changes_:
        if change >= scores.index[0]:
            ax.axvline(change, color="black", linestyle="--", linewidth=0.9)
    legend = ax.legend(
        lines, ["name"] * len(lines), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, name in zip(legend.get_texts(), scores.columns[order[:top]], strict=True):
        text.set(text=label(name, 24), **PLAIN_TEXT)
    ax.set(xlabel="Rows seen", ylabel=f"Score over the last {stream.window:,} rows")
    return ax
