"""A number's curve in a regression: a spline of its ranks, made as fine as the data ask for."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.interpolate import BSpline

from nearhit._data.levels import indicators
from nearhit._data.ranks import midranks, quantile_bins
from nearhit._runtime.memory import require_memory
from nearhit._stats.evidence import chi2_evidence

DEGREE = 3
_MOST_CUTS = 4096
_FEWEST_BESIDE_A_STEP = 5
_MOST_REFINEMENTS = 24
_COPIES = 3  # of the basis, while it is refined
_LEVEL = 0.02  # of each test for a lack of fit
_LEAST_SHARE_OF_A_FEATURE = 0.005  # a feature's own bins are steps too, and need no following


def spline(values: np.ndarray, n_pieces: int) -> np.ndarray:
    """Cubic, with knots at quantiles, or a parabola if there is no piece."""
    degree = DEGREE if n_pieces else 2
    knots = np.unique(np.quantile(values, np.linspace(0, 1, max(n_pieces, 1) + 1)))
    distinct, codes = np.unique(values, return_inverse=True)
    knots = np.concatenate([knots[:1].repeat(degree), knots, knots[-1:].repeat(degree)])
    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)(distinct).take(codes, axis=0)


def orthogonal(columns: np.ndarray, basis: np.ndarray | None = None) -> np.ndarray:
    """Orthogonal columns of mean square 1, which span what these add to such a basis."""
    least = 1e-7 * np.linalg.norm(columns)
    if basis is not None:
        columns = left_by(basis, left_by(basis, columns))
    vectors, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, sizes > least] * np.sqrt(len(columns))


def left_by(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The residuals of least squares on an `orthogonal` basis."""
    fitted = np.dot(basis, basis.T @ values / len(basis))
    return np.subtract(values, fitted, out=fitted)


class _Refinement(NamedTuple):
    """`gains` are the sums of squares that it would explain, by response, among `n_tried`."""

    gains: np.ndarray
    df: float
    n_tried: int
    columns: Callable[[], np.ndarray]


class Curve:
    def __init__(self, values: np.ndarray, n_pieces: int) -> None:
        self._values, self._n_pieces = values.astype(np.float64), n_pieces
        _, self._codes, self._counts = np.unique(values, return_inverse=True, return_counts=True)
        self._scores = special.ndtri(midranks(self._counts))[self._codes]

    def columns(self) -> np.ndarray:
        return spline(self._scores, self._n_pieces)

    @cached_property
    def _cuts(self) -> sparse.csr_array:
        """Values, or fine quantiles of them, × rows."""
        cuts = self._codes
        if len(self._counts) > _MOST_CUTS:
            cuts = np.unique(quantile_bins(self._counts, _MOST_CUTS), return_inverse=True)[1][cuts]
        return sparse.csr_array((np.ones(len(cuts)), (cuts, np.arange(len(cuts)))))

    def refinements(
        self, basis: np.ndarray, residuals: np.ndarray, room: int
    ) -> Iterator[_Refinement]:
        """More knots, a level for each value, a step, or the number on its own scale."""
        sizes, sums = self._cuts.sum(axis=1).astype(np.int64), self._cuts @ residuals
        n_rows, n_pieces, n_own = len(basis), max(self._n_pieces, 1), self._n_pieces + DEGREE
        while (n_pieces := 2 * n_pieces) <= min(room, len(sizes) // 2):
            starts = np.unique(quantile_bins(sizes, n_pieces), return_index=True)[1]
            gains = (1 / np.add.reduceat(sizes, starts)) @ np.add.reduceat(sums, starts) ** 2
            df = max(len(starts) - n_own, len(starts) / 2)
            yield _Refinement(gains, df, 1, partial(spline, self._scores, n_pieces))
        if len(sizes) <= min(room, n_rows / 2):
            df = max(len(sizes) - n_own, 1)
            yield _Refinement((1 / sizes) @ sums**2, df, 1, partial(indicators, self._codes))

        below = sizes.cumsum()
        left = below - ((self._cuts @ basis).cumsum(axis=0) ** 2).sum(axis=1) / n_rows
        is_new = (left > 0.01) & (np.minimum(below, n_rows - below) >= _FEWEST_BESIDE_A_STEP)
        gains = sums.cumsum(axis=0) ** 2 / np.where(is_new, left, np.inf)[:, None]
        cut = (gains / np.maximum((residuals**2).sum(axis=0), 1e-9)).max(axis=1).argmax()
        yield _Refinement(gains[cut], 1, len(sizes), lambda: self._cuts[: cut + 1].sum(0)[:, None])

        line = (self._values - self._values.mean()) / self._values.std()
        for own in (line[:, None], spline(line, self._n_pieces)):
            if 0 < (new := orthogonal(own, basis)).shape[1] <= room:
                gains = ((new.T @ residuals) ** 2).sum(axis=0) / n_rows
                yield _Refinement(gains, new.shape[1], 1, new.copy)


def require_room(n_rows: int, n_columns: int, n_copies: int) -> None:
    job = f"Adjusting {n_rows:,} rows for {n_columns:,} coefficients"
    require_memory(8 * n_copies * n_rows * n_columns, job, "Give fewer covariates, or fewer rows.")


def refined(
    basis: np.ndarray, curves: list[Curve], targets: np.ndarray, features: np.ndarray, most: int
) -> np.ndarray:
    """The basis with each refinement that the target or a feature needs, up to `most` columns.

    A feature seems to matter if it shares a misfit with the target, so either may ask for the
    term. That is the double selection of Belloni, Chernozhukov and Hansen (2014).
    """
    responses = np.hstack([targets, features])
    is_feature = np.arange(-targets.shape[1], features.shape[1]) >= 0
    least = is_feature * _LEAST_SHARE_OF_A_FEATURE * len(basis) * responses.var(axis=0)
    costs = np.log(np.where(is_feature, max(features.shape[1], 1), 1) * len(curves) / _LEVEL)
    for _ in range(_MOST_REFINEMENTS):
        residuals, room = left_by(basis, responses), most - basis.shape[1]
        variances = (residuals**2).sum(axis=0) / (len(basis) - basis.shape[1]) + 1e-9
        best, highest = None, 0.0
        for curve in curves if room > 0 else ():
            for each in curve.refinements(basis, residuals, room):
                evidence = chi2_evidence(each.gains / variances, each.df) - costs
                evidence = (evidence * (each.gains > least)).max() - np.log(each.n_tried)
                best, highest = (each, evidence) if evidence > highest else (best, highest)
        if best is None:
            break
        require_room(len(basis), basis.shape[1] + math.ceil(best.df), _COPIES)
        if not (new := orthogonal(best.columns(), basis)).shape[1]:
            break
        basis = np.hstack([basis, new])
    return basis
