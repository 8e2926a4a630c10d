"""P-values against those that chance would give."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from nearhit._genome.cautions import inflation
from nearhit.plot._canvas import COLOR, MUTED, axes_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 3000
_SMALLEST_P = 1e-300


def qq(pvalues: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw sorted p-values against those of chance, with the genomic inflation λ.

    Points that leave the diagonal early mean that something, such as ancestry, is not adjusted for.
    The band holds 95% of each point's values if the tests are independent and all null.

    Parameters
    ----------
    pvalues : VariantResults or array of p-values
        What to draw. Of the results of `find_variants`, that is each variant's `trend_p`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    p = np.asarray(pvalues.variants["trend_p"] if hasattr(pvalues, "signals") else pvalues)
    if p.ndim != 1 or p.dtype.kind not in "iuf" or np.isnan(p).all() or ((p < 0) | (p > 1)).any():
        raise ValueError("Give the results of find_variants, or p-values from 0 to 1.")
    p = np.sort(p[~np.isnan(p)])
    # All the smallest, and ever fewer of the rest, which would only cover each other.
    ranks = np.unique(np.geomspace(1, len(p), _MOST_POINTS).round().astype(np.intp))
    expected = -np.log10(ranks / (len(p) + 1))
    band = (-np.log10(special.betaincinv(ranks, len(p) + 1 - ranks, q)) for q in (0.975, 0.025))
    ax = axes_for(ax, 5, 5)
    ax.fill_between(expected, *band, color=MUTED, alpha=0.3, lw=0)
    ax.plot([0, expected[0]], [0, expected[0]], color=MUTED, linewidth=0.8)
    ax.scatter(expected, -np.log10(np.maximum(p[ranks - 1], _SMALLEST_P)), 10, color=COLOR, lw=0)
    ax.text(0.04, 0.96, f"λ = {inflation(p):.3f}", transform=ax.transAxes, va="top")
    ax.set(xlabel="Expected −log10 p", ylabel="Observed −log10 p", xlim=0, ylim=0)
    return ax
