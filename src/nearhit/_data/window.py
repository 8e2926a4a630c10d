"""The latest rows of a stream, as they came, so that kinds and ranges may change at any time."""

import numpy as np
import pandas as pd

from nearhit._data.containers import Pieces, missing_cells


def as_cells(source: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """Rows that can be stacked on any others (floats if all are), and which columns are nominal."""
    all_floats = all(
        piece.values.dtype.kind == "f" and not piece.is_nominal for piece in source.pieces
    )
    cells = np.empty((source.n_rows, source.n_features), float if all_floats else object)
    is_nominal = np.zeros(source.n_features, bool)
    for piece in source.pieces:
        values, mask = piece.values, missing_cells(piece)
        if values.dtype.kind in "mM":  # finer units would turn into bare integers
            values = values.astype(f"{values.dtype.kind}8[us]")
        cells[:, piece.features] = np.where(mask, np.nan, values.astype(cells.dtype))
        is_nominal[piece.features] = piece.is_nominal & ~mask.all(axis=0)
    return cells, is_nominal


def as_table(
    cells: np.ndarray, is_nominal: np.ndarray, names: list[str] | None
) -> np.ndarray | pd.DataFrame:
    if names is None and not is_nominal.any():
        return cells
    table = pd.DataFrame(cells, columns=names, dtype=cells.dtype)
    return table.astype(dict.fromkeys(table.columns[is_nominal], "category"))
