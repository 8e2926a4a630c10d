"""Kaplan and Meier's curves, by the values of one feature."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from nearhit._data.table import Table
from nearhit._stats.outcome import Outcome
from nearhit.plot._bins import bins_of
from nearhit.plot._canvas import COLORS, PLAIN_TEXT, as_percent, axes_for, label, legend_below

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_N_BINS, _MOST_VALUES = 3, 4
_FEWEST_AT_RISK = 5  # a curve ends there, since one more event would move it far
_MOST_STEPS = 300


def draw_survival(
    table: Table, feature: int, outcome: Outcome, target: str, ax: "Axes | None" = None
) -> "Axes":
    assert outcome.events is not None
    times = outcome.target.low + outcome.target.span * outcome.target.values
    bins = bins_of(table, feature, _N_BINS, _MOST_VALUES)
    ax, lines, names = axes_for(ax, 4.6, 3.4), [], []
    for code, color in zip([*range(len(bins.labels)), -1], COLORS, strict=False):
        if not (rows := bins.of_row == code).any():
            continue
        data = stats.CensoredData.right_censored(times[rows], ~outcome.events[rows])
        end = np.sort(times[rows])[-_FEWEST_AT_RISK if rows.sum() > 4 * _FEWEST_AT_RISK else -1]
        steps = np.unique(times[rows & (times <= end)])
        steps = np.append(steps[:: 1 + len(steps) // _MOST_STEPS], end)
        shares = np.append(1, stats.ecdf(data).sf.evaluate(steps))
        lines += ax.step(np.append(0, steps), shares, where="post", color=color, lw=1.4)
        names.append(
            f"{label(bins.labels[code] if code >= 0 else '(missing)', 22)} ({rows.sum():,})"
        )
    ax.yaxis.set_major_formatter(as_percent)
    ax.set_ylim(0, 1.02)
    ax.set_xlabel(target, **PLAIN_TEXT)
    legend_below(ax, lines, names)
    title = f"Share still without the event,\nby {label(table.name(feature))} (rows)"
    ax.set_title(title, loc="right", fontsize=10, **PLAIN_TEXT)
    return ax
