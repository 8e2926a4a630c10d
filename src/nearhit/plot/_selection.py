"""Accuracy as features enter, or as they leave, after Fig. 1 of Sotoca, Sánchez and Pla."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nearhit.plot._canvas import COLOR, COLORS, MUTED, PLAIN_TEXT, as_percent, axes_for, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def selection(*models: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw the held-out accuracy against the number of features.

    For `SelectMinimal` this is the share explained as features enter, with its standard error.
    For `BackwardSelection` features leave: weighting is a solid line and selection a dotted one,
    and a dot marks the chosen size.

    Parameters
    ----------
    *models : fitted SelectMinimal, fitted BackwardSelection, or mapping
        A `SelectMinimal` is drawn alone. A mapping takes names to `BackwardSelection`s, or to
        scores with 1, 2, 3, ... features, such as `score_sizes` gives; those are dotted if the name
        ends in "(0,1)".
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if len(models) == 1 and hasattr(models[0], "curve_"):
        return _entering(models[0], ax)
    named = [pair for m in models for pair in (m.items() if hasattr(m, "items") else [(None, m)])]
    if not named:
        raise ValueError("Give a fitted SelectMinimal, or at least one BackwardSelection.")
    curves = [_curve(name, source) for name, source in named]
    ax = axes_for(ax, 7, 4.2)
    lines = []
    colors: dict[str, str] = {}
    for name, scores, is_weighted, size in curves:
        # A ranking has one colour, whether or not it also weighs.
        family, style = name.removesuffix("(0,1)"), "-" if is_weighted else ":"
        color = colors.setdefault(family, COLORS[len(colors) % len(COLORS)])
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


def _entering(model: Any, ax: "Axes | None") -> "Axes":
    if model.curve_ is None:
        raise ValueError("This SelectMinimal measured no accuracy. Fit it with cv=5.")
    names = [label(name, 28) for name in model.results_["name"]]
    shares, errors = model.curve_.to_numpy()[1:].T
    ax = axes_for(ax, 4 + 0.07 * max(map(len, [*names, "1 more"])), 1.1 + 0.25 * len(shares))
    colors = [COLOR if place < len(names) else MUTED for place in range(len(shares))]
    ax.barh(range(len(shares)), shares, 0.65, xerr=errors, color=colors, error_kw={"lw": 0.8})
    names = [f"+ {name}" if place else name for place, name in enumerate(names)]
    names += [f"{count} more" for count in range(1, len(shares) - len(names) + 1)]
    ax.set_yticks(range(len(shares)), names, **PLAIN_TEXT)
    ax.set_ylim(len(shares) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(as_percent)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel("Share explained in held-out rows")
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
