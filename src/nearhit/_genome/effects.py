"""The effect of each copy of the first allele, with its standard error, beside the covariates."""

import numpy as np

from nearhit._data.genotypes import Genotypes
from nearhit._genome.calls import centred
from nearhit._runtime.workers import Workers, in_blocks
from nearhit._stats.families import Linear
from nearhit._stats.null_model import NullModel
from nearhit._stats.response import Response
from nearhit._stats.solver import Solver

_CALLS_AT_ONCE = 2**19
WORTH_A_FIT = 3.0  # standard errors
_LEAST_INFORMATION = 1e-3
LARGEST_LOG_RATIO = 10  # beyond it, the carriers are all of one class, and the estimate infinite


def additive_effects(X: Genotypes, response: Response, workers: Workers) -> np.ndarray:
    """Variants × (beta, se), or NaN. A missing call counts as the variant's mean.

    One step of Newton's method from the covariates' model is exact for a number. For classes and
    times it is the score test's estimate, and a clear effect's model is then fitted to the end.
    """
    null, unit = response.null, 1.0
    if null.fit.residuals.shape[1] > 1:
        return np.full((X.shape[1], 2), np.nan)
    if is_linear := isinstance(null.family, Linear):
        null = NullModel(response.scales[0], null.design, null.dependence)
        values = response.outcome.target.span * response.outcome.target.values
        left = values - null.design @ (null.design.T @ values) / len(values)
        unit = np.sqrt(left @ left / (len(values) - null.design.shape[1]))
    design, fit = null.design, null.fit
    residuals, solve = fit.residuals[:, 0], Solver(fit.information(design, design))
    n_free = len(X) - design.shape[1]

    def estimate(variants: np.ndarray) -> np.ndarray:
        calls = centred(X._dosages_of(variants).astype(np.float64))
        calls -= design @ solve(fit.information(design, calls))
        variances = fit.variances(calls := fit.centred(calls))
        variances[variances < _LEAST_INFORMATION] = np.nan
        beta, se = residuals @ calls / variances, variances**-0.5
        if is_linear:
            se *= np.sqrt(np.maximum(n_free - (beta / se) ** 2, 0) / max(n_free - 1, 1))
        for at in () if is_linear else np.flatnonzero(np.abs(beta) > WORTH_A_FIT * se):
            beta[at], se[at] = _fitted(null, calls[:, at])
        return unit * np.column_stack([beta, se * np.sqrt(null.variance.design_effects(calls))])

    blocks = in_blocks(np.arange(X.shape[1]), max(_CALLS_AT_ONCE // len(X), 1))
    return np.vstack(list(workers.map(estimate, blocks, "estimating effects")))


def _fitted(null: NullModel, calls: np.ndarray) -> tuple[float, float]:
    design = np.column_stack([null.design, calls])
    fit = null.family.fit(design, null.fit)
    beta = Solver(design.T @ design)(design.T @ fit.predictor)[-1, 0]
    variance = Solver(fit.information(design, design))(np.eye(design.shape[1])[-1])[-1]
    return (beta, np.sqrt(variance)) if abs(beta) < LARGEST_LOG_RATIO else (np.nan, np.nan)
