"""Products of the members' curves, so that no column enters only to mend an additive fit."""

import math

import numpy as np

from nearhit._search.drivers.least_squares import unit_columns
from nearhit._search.drivers.model import Members, Model

_MOST_FACTORS, _MOST_NEW_PRODUCTS = 8, 8
_CLEAR_PRODUCT = 7.0  # on the scale of a chi-square
_WAVES_OF_A_FACTOR = 7


def add_products(model: Model, room: int) -> None:
    """Of the strongest members' fitted curves, and of their trends, in a model of so much room."""
    owners, factors = list[int](), []
    parts = {place: model.fit().contribution(own) for place, own in model.members.items()}
    for place in sorted(parts, key=lambda place: -parts[place].var())[:_MOST_FACTORS]:
        own = [_leading(parts[place]), model.coarse(place)[:, 0]]
        factors += own[: 1 + model.basis(place).is_curve]
        owners += [place] * (len(factors) - len(owners))
    if len(model.covariates) > 1:
        owners.append(-1)
        factors.append(_leading(model.study.null.fit.predictor))
    if len(parts) + (len(model.covariates) > 1) < 2:
        return
    values = unit_columns(np.column_stack(factors)) * math.sqrt(model.cross.n_rows)
    are_two = np.triu(np.not_equal.outer(owners, owners))
    for _ in range(_MOST_NEW_PRODUCTS):
        fit = model.fit()
        sums = sum((values.T @ (values * each[:, None])) ** 2 for each in fit.residuals.T)
        squares = (values**2).T @ (values**2 * (fit.residuals**2).mean(axis=1, keepdims=True))
        gains = are_two * sums / np.maximum(squares, fit.variance)
        first, second = np.unravel_index(gains.argmax(), gains.shape)
        least = _CLEAR_PRODUCT + 2 * (fit.residuals.shape[1] - 1)
        if gains.max() < least or len(fit.indices) * 5 // 4 >= room:
            return
        stored = model.cross.store(unit_columns(values[:, [first]] * values[:, [second]]))
        model.products.append(((owners[first], owners[second]), stored))


def add_product_of_pair(model: Model, pair: Members) -> None:
    """Cells follow a pair's surface only roughly, and its members may have no curves to multiply.

    The two factors are found together, by alternating least squares.
    """
    additive = model.fit_on(np.concatenate([model.covariates, *model.members.values()]))
    errors, shapes = _leading(additive.residuals), []
    for basis in map(model.basis, pair):
        shapes.append(basis.columns(0, _WAVES_OF_A_FACTOR if basis.is_curve else basis.least))
    start = np.linalg.svd(shapes[0].T @ (shapes[1] * errors[:, None]))[0][:, :1]
    factor = shapes[0] @ start
    for own in (shapes[1], shapes[0]) * 2:
        before, scaled = factor, own * unit_columns(factor)
        gram = scaled.T @ scaled
        ridge = (0.05 * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
        factor = own @ np.linalg.solve(gram + ridge, scaled.T @ errors[:, None])
    stored = model.cross.store(
        unit_columns(unit_columns(before) * unit_columns(factor) * len(errors))
    )
    fit, n_chosen = model.fit(), shapes[0].shape[1] + shapes[1].shape[1]
    if fit.gain_of(stored)[0] > (_CLEAR_PRODUCT + n_chosen) * fit.variance:
        model.products.append((pair, stored))


def _leading(values: np.ndarray) -> np.ndarray:
    """The first principal component of rows × outputs."""
    values = values - values.mean(axis=0)
    return values @ np.linalg.eigh(values.T @ values)[1][:, -1]
