"""The tails of sums of residuals. Ties, skew and outliers put small sums far from normal."""

import numpy as np
from scipy import special

_TILTS = np.sinh(np.linspace(-4, 4, 160))  # an even count leaves out 0
_QUANTILES = special.ndtr(np.linspace(-5, 5, 81))


class Cumulants:
    """The cumulant generating function of one residual, drawn from some, and its rate function.

    Both are of the standardised residuals, for which normal ones would give half the square.
    """

    def __init__(self, residuals: np.ndarray) -> None:
        count = len(residuals)
        starts = np.unique(np.minimum(np.rint(_QUANTILES * count), count - 1).astype(np.intp))
        starts[0] = 0
        shares = np.diff(starts, append=count) / count
        values = np.add.reduceat(np.sort(residuals), starts) / (shares * count)
        values -= shares @ values
        values /= np.sqrt(shares @ values**2) or 1.0
        exponents = np.outer(_TILTS, values)
        top = exponents.max(axis=1)
        tilted = shares * np.exp(exponents - top[:, None])
        cumulant = top + np.log(tilted.sum(axis=1))
        self._means = tilted @ values / tilted.sum(axis=1)
        # Divided by the square they are nearly flat, so interpolation loses little.
        self._cumulant = cumulant / _TILTS**2
        self._rate = (_TILTS * self._means - cumulant) / np.maximum(self._means**2, 1e-300)

    def generating(self, tilts: np.ndarray) -> np.ndarray:
        return tilts**2 * np.interp(tilts, _TILTS, self._cumulant)

    def rate(self, means: np.ndarray) -> np.ndarray:
        """The mean of n residuals lies this far out by a chance of at most exp(-n * rate)."""
        return means**2 * np.interp(means, self._means, self._rate)
