"""Accuracy as features leave, after Fig. 1 of Sotoca, Sánchez and Pla."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nearhit.plot._canvas import ACCENT, COLOR, PLAIN_TEXT, axes_for, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLORS = (COLOR, ACCENT, "#3d8b5f", "#7d5ba6", "#555555")


def selection(*models: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw the accuracy against the number of features removed.

    Weighting is a solid line and selection a dotted one, and a dot marks the chosen size.

    Parameters
    ----------
    *models : fitted BackwardSelection, or mapping
        A model gives its `validation_scores_`. A mapping takes names to models, or to scores with
        1, 2, 3, ... features, such as `score_sizes` gives; those are dotted if the name ends in
        "(0,1)".
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    named = [pair for m in models for pair in (m.items() if hasattr(m, "items") else [(None, m)])]
    if not named:
        raise ValueError("Give at least one fitted BackwardSelection.")
    curves = [_curve(name, source) for name, source in named]
    ax = axes_for(ax, 7, 4.2)
    lines = []
    colors: dict[str, str] = {}
    for name, scores, is_weighted, size in curves:
        # A ranking has one colour, whether or not it also weighs.
        family, style = name.removesuffix("(0,1)"), "-" if is_weighted else ":"
        color = colors.setdefault(family, _COLORS[len(colors) % len(_COLORS)])
        lines += ax.plot(scores[::-1], style, color=color, marker="." if len(scores) == 1 else "")
        if size is not None:
            ax.plot(len(scores) - size, scores[size - 1], "o", color=color)
    legend = ax.legend(lines, [label(curve[0]) for curve in curves], frameon=False)
    for text in legend.get_texts():
        text.set(**PLAIN_TEXT)
    ax.locator_params(axis="x", integer=True)
    ax.set_xlabel("Features removed")
    is_r2 = any(hasattr(m, "fit") and not hasattr(m, "classes_") for _, m in named)
    ax.set_ylabel("R²" if is_r2 else "Accuracy")
    return ax


def _curve(name: Any, source: Any) -> tuple[str, np.ndarray, bool, int | None]:
    if hasattr(source, "validation_scores_"):
        name = _procedure(source) if name is None else str(name)
        return name, source.validation_scores_, source.weighted, source.n_features_
    scores = np.asarray(source)
    if name is None or scores.ndim != 1 or not len(scores) or scores.dtype.kind not in "iuf":
        raise ValueError(
            "Give a fitted BackwardSelection, or a mapping from names to those or to their scores."
        )
    return str(name), scores, not str(name).endswith("(0,1)"), None


def _procedure(model: Any) -> str:
    if model.criterion != "relief":
        return "leave(0,1)" if model.criterion == "leave_one_out" else "single(0,1)"
    return type(model._scorer).__name__ + "-W" * model.recompute + "(0,1)" * (not model.weighted)
