"""A ridge regression that grows by a term at a time, and its errors on rows left out."""

from dataclasses import dataclass, replace

import numpy as np

from nearhit._search.terms import Term

_GROUP_FOLDS = 8


@dataclass(frozen=True)
class Ridge:
    """The first `n_fitted` rows are fitted, and the others only predicted.

    factor      rows × columns; times its own transpose, it is the hat matrix
    folds       with groups, the fitted rows that are left out together
    """

    n_fitted: int
    factor: np.ndarray
    residuals: np.ndarray
    leverages: np.ndarray
    folds: list[np.ndarray]

    @classmethod
    def of(
        cls, target: np.ndarray, covariates: np.ndarray, n_fitted: int, groups: np.ndarray
    ) -> "Ridge":
        folds, codes = [], np.unique(groups[:n_fitted], return_inverse=True)[1]
        if codes.max() + 1 < n_fitted:  # single rows have a closed form
            codes %= _GROUP_FOLDS
            folds = [np.flatnonzero(codes == fold) for fold in range(codes.max() + 1)]
        empty = cls(n_fitted, np.zeros((len(target), 0)), target, np.zeros(n_fitted), folds)
        return empty.plus(Term(covariates, np.full(covariates.shape[1], 1e-3)))

    def plus(self, term: Term) -> "Ridge":
        fitted = slice(self.n_fitted)
        shared = self.factor[fitted].T @ term.columns[fitted]
        own = term.columns - self.factor @ shared
        products = own[fitted].T @ term.columns[fitted] + np.diag(term.penalties)
        whitening = np.linalg.inv(np.linalg.cholesky(products))
        own = own @ whitening.T
        slopes = whitening @ (term.columns[fitted].T @ self.residuals[fitted])
        return replace(
            self,
            factor=np.hstack([self.factor, own]),
            residuals=self.residuals - own @ slopes,
            leverages=self.leverages + np.einsum("ij,ij->i", own[fitted], own[fitted]),
        )

    def errors(self) -> np.ndarray:
        """Of each row, when it and its group are left out of the fit."""
        errors = self.residuals.copy()
        for rows in self.folds:
            part = self.factor[rows]
            others = np.eye(part.shape[1]) - part.T @ part
            errors[rows] += part @ np.linalg.solve(others, part.T @ errors[rows])
        if not self.folds:
            errors[: self.n_fitted] /= 1 - self.leverages[:, None]
        return errors
