"""The covariance of a mixed model, and generalised least squares under it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import linalg

from nearhit._stats.solver import Solver

# A variance component: a matrix of rows × rows, or what multiplies columns by one with `@`.
Component = Any

_TOLERANCE = 2e-3  # of conjugate gradients, relative to each column's length
_MOST_STEPS = 500


def are_matrices(components: Sequence[Component]) -> bool:
    return all(isinstance(each, np.ndarray) for each in components)


def times(component: Component, columns: np.ndarray) -> np.ndarray:
    """In a matrix's own precision, which spares a copy of it."""
    return (component @ columns.astype(getattr(component, "dtype", float))).astype(float)


class Covariance:
    """V = noise × I + S (the sum of variance × component) S, where S is the diagonal `scale`.

    It is factored if all components are matrices. Otherwise it only multiplies, and no matrix of
    rows × rows is formed.
    """

    def __init__(
        self, components: Sequence[Component], variances: np.ndarray, scale: np.ndarray
    ) -> None:
        self.noise, self._scale = float(variances[0]), scale[:, None]
        self._terms = [(float(v), c) for v, c in zip(variances[1:], components, strict=True) if v]
        self.is_plain = not self._terms
        self.is_factored = not self.is_plain and are_matrices(components)
        if self.is_factored:
            matrix = self._terms[0][0] * self._terms[0][1]
            for variance, component in self._terms[1:]:
                matrix += variance * component
            if np.ptp(scale) or scale[0] != 1:
                matrix *= (own := scale.astype(matrix.dtype))
                matrix *= own[:, None]
            matrix[np.diag_indices(len(matrix))] += self.noise
            self._root = linalg.cholesky(matrix.T, True, overwrite_a=True, check_finite=False)

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        scaled = self._scale * columns
        return self.noise * columns + self._scale * sum(v * (c @ scaled) for v, c in self._terms)

    def solve(self, columns: np.ndarray) -> np.ndarray:
        columns = columns.astype(self._root.dtype)
        return linalg.cho_solve((self._root, True), columns, check_finite=False).astype(float)

    def squares(self, columns: np.ndarray) -> np.ndarray:
        """The diagonal of C'V⁻¹C."""
        columns = columns.astype(self._root.dtype)
        white = linalg.solve_triangular(self._root, columns, lower=True, check_finite=False)
        return np.einsum("ij,ij->j", white, white, dtype=float)


class Projection:
    """P = V⁻¹ − V⁻¹X (X'V⁻¹X)⁻¹ X'V⁻¹, which takes the design X out, and weighs what is left.

    P is also the inverse of V within the space that X leaves. Conjugate gradients work there, and
    so need not solve for X, nor resolve the large eigenvalues of any ancestry that X holds.
    """

    def __init__(self, covariance: Covariance, design: np.ndarray) -> None:
        self._covariance, self._basis = covariance, linalg.orth(design, 1e-7)
        if covariance.is_factored:
            self._solved = covariance.solve(self._basis)
            products = self._basis.T @ self._solved
            self._solve = Solver((products + products.T) / 2)

    def beyond_design(self, columns: np.ndarray) -> np.ndarray:
        return columns - self._basis @ (self._basis.T @ columns)

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        columns = self.beyond_design(columns)
        if self._covariance.is_plain:
            return columns / self._covariance.noise
        if not self._covariance.is_factored:
            return _conjugate_gradients(
                lambda each: self.beyond_design(self._covariance @ each), columns
            )
        fitted = self._solved @ self._solve(self._solved.T @ columns)
        return self._covariance.solve(columns) - fitted

    def squares(self, columns: np.ndarray) -> np.ndarray:
        """The diagonal of C'PC."""
        if self._covariance.is_plain:
            squares = np.einsum("ij,ij->j", columns, columns) - (
                (self._basis.T @ columns) ** 2
            ).sum(0)
            return squares / self._covariance.noise
        if not self._covariance.is_factored:
            return np.einsum("ij,ij->j", columns, self @ columns)
        shared = self._solved.T @ columns
        return self._covariance.squares(columns) - (shared * self._solve(shared)).sum(axis=0)


def _conjugate_gradients(
    multiply: Callable[[np.ndarray], np.ndarray], columns: np.ndarray
) -> np.ndarray:
    """Every column at once, since a product reads the whole genome."""
    found, left, direction = np.zeros(columns.shape), columns.copy(), columns
    squares = (left**2).sum(axis=0)
    enough = _TOLERANCE**2 * squares + 1e-16
    for _ in range(_MOST_STEPS):
        if not (is_open := squares > enough).any():
            return found
        product = multiply(direction)
        step = is_open * squares / np.maximum((direction * product).sum(axis=0), 1e-100)
        found += step * direction
        left -= step * product
        before, squares = squares, (left**2).sum(axis=0)
        direction = left + is_open * squares / np.maximum(before, 1e-100) * direction
    raise ValueError("The mixed model does not converge. Leave out duplicated people.")
