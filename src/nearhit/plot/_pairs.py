"""Pairs of features: how strongly they interact, and what one pair does to the target."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nearhit._data.containers import check_alignment
from nearhit._data.preparing import prepare
from nearhit._data.schema import find_features
from nearhit._data.table import Table
from nearhit._data.target import prepare_target
from nearhit._utils import options
from nearhit._utils.lazy import refuse_dask
from nearhit._utils.types import Categorical, Features, Labels
from nearhit.plot._canvas import PLAIN_TEXT, axes_for, label, signed_image

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CATEGORIES = 8


def interactions(pairs: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a heat map of pairs: red work together, and blue are redundant.

    Parameters
    ----------
    pairs : pandas.DataFrame
        What `nearhit.interactions` returns, or some of its rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not {"first", "second", "interaction"} <= set(getattr(pairs, "columns", ())) or pairs.empty:
        raise ValueError("Give the result of nearhit.interactions, with at least one pair.")
    names = pd.Index(pairs[["first", "second"]].to_numpy().ravel()).unique()
    first, second = names.get_indexer(pairs["first"]), names.get_indexer(pairs["second"])
    matrix = np.full((len(names), len(names)), np.nan)
    matrix[first, second] = matrix[second, first] = pairs["interaction"]
    labels = [label(name, 24) for name in names]
    side = 2.2 + 0.22 * len(names) + 0.07 * max(map(len, labels))
    ax = axes_for(ax, side + 1.2, side)
    signed_image(ax, matrix, "Interaction", np.nanmax(np.abs(matrix)))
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
    commonest of many. Numbers are cut into bins with equal counts. Missing values are left out.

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
    refuse_dask(X, "pair")
    check_alignment(X, y)
    table = prepare(X, categorical_features)
    options.choice("task", task, ("auto", "classification", "regression"))
    target = prepare_target(y, table.n_rows, task)
    features = find_features([first, second], table.names, table.n_features, "The pair").tolist()
    (across, x_labels), (up, y_labels) = (_levels(table, feature) for feature in features)
    known, shape = (across >= 0) & (up >= 0), (len(y_labels), len(x_labels))

    def total(weights: np.ndarray) -> np.ndarray:
        cells = up[known] * shape[1] + across[known]
        return np.bincount(cells, weights[known], shape[0] * shape[1]).reshape(shape)

    counts = total(np.ones(table.n_rows))
    sizes = np.where(counts > 0, counts, np.nan)
    style: dict[str, Any] = {"cmap": "YlGnBu"}
    if target.classes is None:
        shown, title = target.low + target.span * total(target.values) / sizes, "Mean of the target"
        texts = [f"{value:.4g}" for value in shown.ravel()]
    elif len(target.classes) == 2:
        shown, title = (
            total(target.values) / sizes,
            f"Share of rows that are {label(target.classes[1])}",
        )
        texts, style = [f"{value:.0%}" for value in shown.ravel()], style | {"vmin": 0, "vmax": 1}
    else:
        by_class = np.array([total(target.values == c) for c in range(len(target.classes))])
        best, shares = by_class.argmax(axis=0), (by_class.max(axis=0) / sizes).ravel()
        texts = [
            f"{label(target.classes[c], 10)}\n{s:.0%}"
            for c, s in zip(best.ravel(), shares, strict=True)
        ]
        shown, title = best % 12 + 0 * sizes, "The commonest class, and its share"
        style = {"cmap": "Set3", "vmin": -0.5, "vmax": 11.5}

    ax = axes_for(ax, 3 + 0.95 * shape[1], 2.2 + 0.65 * shape[0])
    image = ax.imshow(shown, origin="lower", aspect="auto", **style)
    for (row, column), text in zip(np.ndindex(shape), texts, strict=True):
        if counts[row, column]:
            is_dark = np.dot(image.to_rgba(shown[row, column])[:3], [0.3, 0.6, 0.1]) < 0.55
            place: dict[str, Any] = {
                "ha": "center",
                "va": "center",
                "color": "white" if is_dark else "black",
            }
            ax.text(
                column,
                row,
                f"{text}\nn = {counts[row, column]:,.0f}",
                fontsize=8,
                **place,
                **PLAIN_TEXT,
            )
    ax.set_xticks(range(shape[1]), x_labels, rotation=30, ha="right", **PLAIN_TEXT)
    ax.set_yticks(range(shape[0]), y_labels, **PLAIN_TEXT)
    ax.set_xlabel(label(table.name(features[0])), **PLAIN_TEXT)
    ax.set_ylabel(label(table.name(features[1]), 30), **PLAIN_TEXT)
    ax.set_title(title, loc="left", **PLAIN_TEXT)
    return ax


def _levels(table: Table, feature: int) -> tuple[np.ndarray, list[str]]:
    """Each row's level along one axis, or -1, and the levels' labels."""
    cells, known = table.column(feature)
    if not known.any():
        raise ValueError(f"There is no value in {table.label(feature)}. Choose another.")
    values, found, counts = np.unique(cells[known], return_inverse=True, return_counts=True)

    def texts(stored: np.ndarray) -> list[str]:
        decoded = table.decode(feature, stored)
        if decoded.dtype.kind == "M":
            return np.datetime_as_string(decoded, unit="auto").tolist()
        return [f"{v:.5g}" if isinstance(v, float) else label(v, 18) for v in decoded.tolist()]

    if len(values) <= _MOST_CATEGORIES:
        level, labels = np.arange(len(values)), texts(values)
    elif table.is_nominal[feature]:
        common = np.argsort(-counts, kind="stable")[: _MOST_CATEGORIES - 1]
        level = np.full(len(values), len(common))
        level[common], labels = range(len(common)), [*texts(values[common]), "(others)"]
    else:
        n_bins = 4 if table.n_rows < 1000 else 6
        bins = (counts.cumsum() - counts / 2) * n_bins // counts.sum()
        _, firsts, level = np.unique(bins, return_index=True, return_inverse=True)
        ends = zip(texts(values[firsts]), texts(values[np.roll(firsts, -1) - 1]), strict=True)
        labels = [low if low == high else f"{low} to {high}" for low, high in ends]
    levels = np.full(table.n_rows, -1)
    levels[known] = level[found]
    return levels, labels
