"""Sums of rows by their codes, as tables, groups and levels need them."""

import numpy as np
from scipy import sparse

from nearhit._data.dense import read_only
from nearhit._data.levels import offset
from nearhit._runtime.warm_up import takes_kernel

_SECONDS_PER_CELL = 2.5e-9  # in NumPy
_FEW_COLUMNS = 3


def sums_by_code(codes: np.ndarray, values: np.ndarray, n_codes: int) -> np.ndarray:
    """Codes × columns, of values that are rows × columns. Several rows of codes get one each."""
    tables, (n_rows, width) = codes.reshape(-1, len(values)), values.shape
    if width and takes_kernel(codes.size * width * _SECONDS_PER_CELL):
        from nearhit._stats.kernels import add_by_code

        sums = np.zeros((len(tables), n_codes, width))
        tables = tables.astype(np.uint8 if codes.dtype == np.uint8 else np.intp, copy=False)
        add_by_code(read_only(tables), read_only(np.asarray(values, float)), sums)
    elif 0 < width <= _FEW_COLUMNS and len(tables) == 1:
        sums = np.column_stack([np.bincount(tables[0], each, n_codes) for each in values.T])
    else:
        places, starts = offset(tables, n_codes).T.ravel(), np.arange(n_rows + 1) * len(tables)
        shape = len(tables) * n_codes, n_rows
        sums = sparse.csc_array((np.ones(len(places)), places, starts), shape) @ values
    return sums.reshape(*codes.shape[:-1], n_codes, width)
