"""Pairs of features: how strongly they interact, and what one pair does to the target."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from nearhit._data.table import Table
from nearhit._stats.dependence import Independent
from nearhit._stats.outcome import Outcome
from nearhit._utils.text import printable
from nearhit._utils.types import Categorical, Features, Labels
from nearhit.plot._bins import (
    FEW_ROWS,
    bins_of,
    estimates,
    measure_of,
    number,
    read_data,
    target_name,
)
from nearhit.plot._canvas import PLAIN_TEXT, axes_for, label, signed_image

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CATEGORIES = 8
_LETTERS_ACROSS = 32


class PairGrid(NamedTuple):
    """`names` and `labels` go across, then up. The cells are in rows, from the bottom."""

    title: str
    names: tuple[str, str]
    labels: tuple[list[str], list[str]]
    values: np.ndarray
    texts: list[str]
    counts: np.ndarray
    colors: str = "YlGnBu"
    limits: tuple[float | None, float | None] = (None, None)


def interactions(pairs: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a heat map of pairs, in which red ones work together.

    Parameters
    ----------
    pairs : pandas.DataFrame or SelectRelevant
        What `nearhit.interactions` returns, or a fitted `SelectRelevant` for its significant pairs.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    pairs = getattr(pairs, "pairs_", pairs)
    columns = set(getattr(pairs, "columns", ()))
    key, title = (
        ("effect", "Share explained") if "effect" in columns else ("interaction", "Interaction")
    )
    if not {"first", "second", key} <= columns or pairs.empty:
        raise ValueError(
            "Give the result of nearhit.interactions, or a SelectRelevant, with at least one pair."
        )
    names = pd.Index(pairs[["first", "second"]].to_numpy().ravel()).unique()
    first, second = names.get_indexer(pairs["first"]), names.get_indexer(pairs["second"])
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[first, second] = matrix[second, first] = pairs[key]
    labels = [label(name, 24) for name in names]
    side = 2.2 + 0.22 * len(names) + 0.07 * max(map(len, labels))
    ax = axes_for(ax, side + 1.2, side)
    signed_image(ax, matrix, title, np.nanmax(np.abs(matrix)))
    ax.set_xticks(range(len(names)), labels, rotation=90, **PLAIN_TEXT)
    ax.set_yticks(range(len(names)), labels, **PLAIN_TEXT)
    if pairs.columns.name:
        ax.set_title(f"Pairs {pairs.columns.name}", loc="left")
    return ax


def pair(
    X: Features,
    y: Labels,
    first: str | int,
    second: str | int,
    *,
    task: str = "auto",
    categorical_features: Categorical = "auto",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the target over a grid of two features' values.

    A cell shows the mean of a numeric target, the share of the last of two classes, or the
    commonest of many. Numbers are cut into bins with equal counts. Missing values are left out,
    and a cell of fewer than ten rows gets no colour.

    Parameters
    ----------
    X, y
        The table and its target, as for `fit`.
    first, second : str or int
        The features along the horizontal and the vertical axis.
    task, categorical_features
        As for `SURF`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    table, features, outcome = read_data(X, y, [first, second], task, categorical_features)
    return draw_grid(grid_of(table, features, outcome, target_name(y)), ax)


def grid_of(table: Table, features: list[int], outcome: Outcome, target: str) -> PairGrid:
    n_bins = 3 if table.n_rows < 400 else 4 if table.n_rows < 2000 else 5
    across, up = (bins_of(table, feature, n_bins, _MOST_CATEGORIES) for feature in features)
    known, shape = (across.of_row >= 0) & (up.of_row >= 0), (len(up.labels), len(across.labels))
    n_cells = shape[0] * shape[1]
    cells = np.where(known, up.of_row * shape[1] + across.of_row, n_cells)
    counts, classes = np.bincount(cells, minlength=n_cells)[:n_cells], outcome.target.classes
    names, labels = (table.name(features[0]), table.name(features[1])), (across.labels, up.labels)
    if classes is None or len(classes) == 2:
        (found,) = estimates(outcome, cells, n_cells + 1, Independent(len(cells))).values()
        shown = found.values[:n_cells]
        texts = [f"{v:.0%}" if classes is not None else number(v, 3) for v in np.nan_to_num(shown)]
        grid = PairGrid(measure_of(outcome, target), names, labels, shown, texts, counts)
        return grid if classes is None else grid._replace(limits=(0, 1))
    places = cells * len(classes) + outcome.target.values
    by_class = np.bincount(places, minlength=(n_cells + 1) * len(classes))
    by_class = by_class.reshape(-1, len(classes))[:n_cells]
    best, shares = by_class.argmax(axis=1), by_class.max(axis=1) / np.maximum(counts, 1)
    texts = [f"{label(classes[c], 10)}\n{s:.0%}" for c, s in zip(best, shares, strict=True)]
    title = f"The commonest class of {target}, and its share"
    return PairGrid(title, names, labels, best % 12, texts, counts, "Set3", (-0.5, 11.5))


def draw_grid(grid: PairGrid, ax: "Axes | None" = None) -> "Axes":
    (across, up), (low, high) = grid.labels, grid.limits
    shown = np.where(grid.counts >= FEW_ROWS, grid.values, np.nan).reshape(len(up), len(across))
    margin = 0.075 * max(map(len, up))
    ax = axes_for(ax, max(4.6, 1 + margin + 0.7 * len(across)), 1.9 + 0.48 * len(up))
    image = ax.imshow(shown, grid.colors, origin="lower", aspect="auto", vmin=low, vmax=high)
    for (row, column), text, count in zip(
        np.ndindex(shown.shape), grid.texts, grid.counts, strict=True
    ):
        color = "#7d8890"
        if count >= FEW_ROWS:
            is_dark = np.dot(image.to_rgba(shown[row, column])[:3], [0.3, 0.6, 0.1]) < 0.55
            color = "white" if is_dark else "black"
        if count:
            place: dict[str, Any] = {"ha": "center", "va": "center", "color": color, "fontsize": 8}
            ax.text(column, row, f"{text}\nn = {count:,}", **place, **PLAIN_TEXT)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    is_crowded = len(across) * max(map(len, across)) > _LETTERS_ACROSS
    ax.set_xticks(range(len(across)), across, **(slant if is_crowded else {}), **PLAIN_TEXT)
    ax.set_yticks(range(len(up)), up, **PLAIN_TEXT)
    ax.set_xlabel(label(grid.names[0]), **PLAIN_TEXT)
    ax.set_ylabel(label(grid.names[1], 30), **PLAIN_TEXT)
    ax.set_title(printable(grid.title), loc="right", fontsize=10, **PLAIN_TEXT)
    return ax
