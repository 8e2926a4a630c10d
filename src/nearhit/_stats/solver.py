"""Small systems of equations, by LAPACK itself: SciPy's checks would cost more than the work."""

import numpy as np
from scipy.linalg import blas, lapack


class Solver:
    """For a covariance matrix. A slight ridge lets columns repeat each other."""

    def __init__(self, matrix: np.ndarray, ridge: float | None = None) -> None:
        self._ridge = 1e-7 + 1e-11 * matrix.diagonal().max() if ridge is None else ridge
        ridged = matrix.astype(float)
        ridged.flat[:: len(matrix) + 1] += self._ridge
        self._root, failed = lapack.dpotrf(ridged.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("A covariance matrix is not positive definite.")

    def __call__(self, right: np.ndarray) -> np.ndarray:
        return lapack.dpotrs(self._root, right, lower=True)[0] if right.size else right

    def whiten(self, right: np.ndarray, *, back: bool = False) -> np.ndarray:
        """The first half of a solution, by Cholesky's factor; or the second."""
        if not right.size:
            return right
        return blas.dtrsm(1.0, self._root, right, lower=True, trans_a=back)

    def rank(self) -> int:
        inverse = lapack.dtrtri(self._root, lower=True)[0].ravel("K")
        return round(len(self._root) - self._ridge * (inverse @ inverse))
