"""Products of the members' curves, so that no column enters only to mend an additive fit."""

import math

import numpy as np

from nearhit._search.drivers.least_squares import unit_columns
from nearhit._search.drivers.model import Members, Model
from nearhit._stats.coded import weighted_products
from nearhit._stats.design import Design

_MOST_FACTORS, _MOST_NEW_PRODUCTS = 8, 8
_CLEAR_PRODUCT = 7.0  # on the scale of a chi-square
_WAVES_OF_A_FACTOR = 7


def add_products(model: Model, room: int) -> None:
    """Of the strongest members' fitted curves, and of their trends, in a model of so much room."""
    owners, factors = list[int](), []
    fit, gram = model.fit(), model.cross.gram

    def variance(place: int) -> float:
        is_own = np.isin(fit.indices, model.members[place])
        own, slopes = fit.indices[is_own], fit.slopes[is_own]
        return np.vdot(slopes, gram[own][:, own] @ slopes)

    for place in sorted(model.members, key=variance, reverse=True)[:_MOST_FACTORS]:
        factors.append(_leading(fit.contribution(model.members[place])))
        if model.basis(place).is_curve:
            factors.append(model.coarse(place)[:, 0].copy())
        owners += [place] * (len(factors) - len(owners))
    if len(model.covariates) > 1:
        owners.append(-1)
        factors.append(_leading(model.study.null.fit.predictor))
    if len(model.members) + (len(model.covariates) > 1) < 2:
        return
    values, factors = np.array(factors).T, []
    for column in values.T:
        column[:] = unit_columns(column) * math.sqrt(model.cross.n_rows)
    are_two = np.triu(np.not_equal.outer(owners, owners))
    for _ in range(_MOST_NEW_PRODUCTS):
        fit = model.fit()
        sums, squares = np.zeros((fit.residuals.shape[1], *are_two.shape)), np.zeros(are_two.shape)
        for rows in Design(values).slices(len(owners)):
            own, errors = values[rows].T, fit.residuals[rows].T
            sums += (own * errors[:, None]) @ own.T
            squares += (own**2 * (errors**2).mean(axis=0)) @ own.T**2
        gains = are_two * (sums**2).sum(axis=0) / np.maximum(squares, fit.variance)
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
    (products,) = weighted_products(shapes[:1], shapes[1:], errors[:, None])
    factor = shapes[0] @ np.linalg.svd(products)[0][:, :1]
    for own in (shapes[1], shapes[0]) * 2:
        before, unit = factor, unit_columns(factor)
        (gram,) = weighted_products([own], [own], unit**2)
        ridge = (0.05 * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
        factor = own @ np.linalg.solve(gram + ridge, own.T @ (unit * errors[:, None]))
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
