"""Choose the storage that suits a container: genotypes and sparse data stay compact."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from nearhit._data import scratch
from nearhit._data.containers import Pieces, check_dimensions, pandas_names, read_features
from nearhit._data.encoding import check_size, declared_nominal, encode
from nearhit._data.genotypes import Genotypes, encode_genotypes
from nearhit._data.schema import label
from nearhit._data.sparse import SparseColumns, encode_matrix, is_sparse_frame
from nearhit._data.table import Table
from nearhit._utils.types import Categorical, Features

if TYPE_CHECKING:
    import pandas as pd


def prepare(X: Features, categorical_features: Categorical = "auto") -> Table:
    """The user's features as a `Table`."""
    if isinstance(X, Genotypes):
        names = X.columns.tolist()
        is_nominal = _declared(X.shape, names, categorical_features) | (not X.additive)
        return encode_genotypes(X, is_nominal)
    if isinstance(X, sparse.sparray | sparse.spmatrix):
        is_nominal = _declared(X.shape, None, categorical_features) | (X.dtype == bool)
        return encode_matrix(X, None, is_nominal)
    if isinstance(X, SparseColumns):
        return _from_columns(X, categorical_features)
    if is_sparse_frame(X):
        return _from_frame(X, categorical_features)
    source = read_features(X)
    is_mapped = any(scratch.is_mapped(piece.values) for piece in source.pieces)
    with scratch.on_disk(is_mapped):
        return encode(source, categorical_features, is_mapped)


def _declared(shape: Sequence[int], names: list[str] | None, option: Categorical) -> np.ndarray:
    check_dimensions(len(shape))
    source = Pieces(shape[0], shape[1], names, [])
    check_size(source)
    return declared_nominal(option, source)


def _from_columns(X: SparseColumns, option: Categorical) -> Table:
    names, has_labels = X.columns.tolist(), np.array([each is not None for each in X.categories])
    table = encode_matrix(X.matrix, names, _declared(X.shape, names, option) | has_labels)
    arrays = {id(each): np.array(each, object) for each in X.categories}
    labels = {f: arrays[id(X.categories[f])] for f in np.flatnonzero(has_labels).tolist()}
    return replace(table, originals={**table.originals, **labels})


def _from_frame(frame: "pd.DataFrame", option: Categorical) -> Table:
    """A sparse column's fill value becomes 0. The frame's other columns are stored in full."""
    import pandas as pd

    names = pandas_names(frame)
    is_nominal = _declared(frame.shape, names, option)
    origin, unit = np.zeros(frame.shape[1]), np.ones(frame.shape[1])
    rows, values, originals = [], [], {}
    for feature, (name, series) in enumerate(frame.items()):
        if isinstance(series.dtype, pd.SparseDtype) and series.dtype.kind not in "mMc":
            cells, fill = series.array.sp_values, series.dtype.fill_value
            if pd.isna(fill) and len(cells) < len(series):
                raise ValueError(
                    f"The cells that sparse {label(names, feature)} leaves out stand for {fill}, "
                    "which makes them missing. If they are zeros, give X.fillna(0); if they are "
                    "missing, X.sparse.to_dense()."
                )
            fill = 0 if pd.isna(fill) else fill
            rows.append(series.array.sp_index.indices)
            if cells.dtype.kind in "bO" or is_nominal[feature]:
                is_nominal[feature] = True
                cells, originals[feature] = _codes_after(fill, cells)
            elif fill:
                cells, origin[feature] = cells - np.float64(fill), fill
            values.append(cells.astype(np.float64))
            continue
        series = series.sparse.to_dense() if hasattr(series, "sparse") else series
        column = encode(read_features(series.to_frame(str(name))), is_nominal[[feature]])
        cells, known = column.column(0)
        rows.append(np.arange(len(cells)))
        values.append(np.where(known, cells.astype(np.float64), np.nan))
        is_nominal[feature] = column.is_nominal[0]
        if not is_nominal[feature]:
            origin[feature], unit[feature] = column.origin[0], column.unit[0]
        if column.originals:
            originals[feature] = column.originals[0]
    starts = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csc_array((np.concatenate(values), np.concatenate(rows), starts), frame.shape)
    table = encode_matrix(matrix, names, is_nominal)
    originals, unit = {**table.originals, **originals}, table.unit * unit[~is_nominal]
    return replace(table, originals=originals, origin=origin[~is_nominal], unit=unit)


def _codes_after(fill: object, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes with NaN for a missing value, and their categories, of which `fill` is the first."""
    import pandas as pd

    found, categories = pd.factorize(np.concatenate([np.array([fill], cells.dtype), cells]))
    return np.where(found < 0, np.nan, found)[1:], categories
