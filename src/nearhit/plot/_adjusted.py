"""The target by bin, as if every bin had the covariates of all rows: marginal standardisation."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from nearhit._stats.dependence import Dependence
from nearhit._stats.families import solver
from nearhit._stats.outcome import Outcome
from nearhit.plot._bins import BinMeans, shown_classes, variance_of_sum
from nearhit.plot._canvas import label

_RIDGE = 1e-3  # keeps the coefficient of a bin of one class finite
_WIDEST_LOG_MARGIN = 3


def adjusted_means(
    outcome: Outcome, cells: np.ndarray, dependence: Dependence, covariates: np.ndarray
) -> list[BinMeans]:
    """As `estimates`, from a linear, logistic or Poisson model of the covariates and the bins."""
    target = outcome.target
    means = partial(_standardised, cells, dependence, covariates - covariates.mean(axis=0))
    if target.classes is not None:
        codes = shown_classes(target)
        return [means(target.values == code, label(target.classes[code])) for code in codes]
    numbers = target.low + target.span * target.values
    return [means(numbers) if outcome.events is None else means(outcome.events, times=numbers)]


def _standardised(
    cells: np.ndarray,
    dependence: Dependence,
    covariates: np.ndarray,
    y: np.ndarray,
    name: str = "",
    times: np.ndarray | None = None,
) -> BinMeans:
    """Intervals are by the delta method, on the scale of the model."""
    n_cells = cells.max() + 1
    design = np.hstack([covariates, cells[:, None] == np.arange(n_cells)])
    n_rows, is_share = len(y), times is None and y.dtype == bool
    options = {"fit_intercept": False, "solver": "newton-cholesky"}
    link, inverse, slope = _LOGIT if is_share else _IDENTITY if times is None else _LOG
    unit = 1.0 if times is None else y.sum() / times.sum()
    exposure = np.ones(n_rows) if times is None else np.maximum(times * unit, 1e-9)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        if is_share:
            coefficients = LogisticRegression(C=1 / _RIDGE, **options).fit(design, y).coef_[0]
        elif times is not None:
            model = PoissonRegressor(alpha=_RIDGE / n_rows, **options)
            coefficients = model.fit(design, y / exposure, exposure).coef_
        else:
            coefficients = np.linalg.lstsq(design, y, rcond=1e-9)[0]
    fitted = inverse(design @ coefficients)
    weights, residuals = exposure * slope(fitted), y - exposure * fitted
    solve = solver(design.T @ (design * weights[:, None]))
    n_free = max(n_rows - design.shape[1] + 1, 1)
    dispersion = residuals @ residuals / n_free if link is _same else 1.0
    variance = dependence.variance(residuals[:, None], np.ones((n_rows, 1)))
    shared, rows = covariates @ coefficients[:-n_cells], []
    for cell, own in enumerate(coefficients[-n_cells:]):
        mean = (each := inverse(shared + own)).mean()
        gradient = np.append(slope(each) @ covariates, slope(each).sum() * np.eye(n_cells)[cell])
        gradient /= n_rows * max(slope(mean), 1e-12)
        contrast = design @ solve(gradient)
        # The model's own variance, unless the sandwich is larger.
        squared = max(
            dispersion * weights @ contrast**2, variance_of_sum(variance, contrast, residuals)
        )
        margin = stats.t.ppf(0.975, n_free) * np.sqrt(squared)
        # A rate from next to no events has no interval that could be drawn.
        margin = np.nan if times is not None and margin > _WIDEST_LOG_MARGIN else margin
        rows.append([mean, inverse(link(mean) - margin), inverse(link(mean) + margin)])
    return BinMeans(name, *(unit * np.transpose(rows)))


def _same(values: np.ndarray) -> np.ndarray:
    return values


# The link, its inverse, and the inverse's slope as a function of the mean.
_IDENTITY: tuple[Callable[..., Any], ...] = (_same, _same, np.ones_like)
_LOGIT = (special.logit, special.expit, lambda share: share * (1 - share))
_LOG = (np.log, np.exp, _same)
