"""Read arrays, lists and data frames into plain NumPy pieces, each of one dtype."""

import datetime
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from numbers import Complex, Integral, Real
from types import UnionType
from typing import TYPE_CHECKING, Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from nearhit._data.compact import CompactColumns
from nearhit._data.genotypes import Genotypes, require_few_calls
from nearhit._data.sparse import is_sparse, refusal
from nearhit._utils.lazy import refuse_dask

if TYPE_CHECKING:
    import pandas as pd


class Piece(NamedTuple):
    """Some columns of the input. NaN, NaT and every cell under `mask` are missing."""

    features: np.ndarray
    values: np.ndarray
    mask: np.ndarray | None
    is_nominal: bool
    is_categorical: bool = False  # by its dtype, whatever its values look like


class Pieces(NamedTuple):
    n_rows: int
    n_features: int
    names: list[str] | None
    pieces: list[Piece]


def is_pandas(data: object) -> bool:
    return nw.dependencies.is_pandas_dataframe(data) or nw.dependencies.is_pandas_series(data)


def as_frame(data: Any) -> Any:
    """A polars or Arrow table under one interface, or None for anything else."""
    refuse_dask(data)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Collect it first, for example with X.collect().")
    return frame if isinstance(frame, nw.DataFrame) else None


def for_scikit_learn(X: Any) -> Any:
    """What `validate_data` can take the columns' number and names from."""
    if isinstance(X, CompactColumns):
        return sys.modules["pandas"].DataFrame(np.empty((0, X.shape[1])), columns=X.columns)
    return X


def as_array(data: Any, name: str) -> np.ndarray:
    """An array of anything that is no data frame, with numbers beside text still numbers."""
    refuse_dask(data)
    if sparse.issparse(data):
        raise ValueError(f"{name} is sparse, which is not supported. Pass {name}.toarray().")
    if isinstance(data, dict):
        raise ValueError(f"{name} is a dictionary. Pass pandas.DataFrame({name}).")
    if isinstance(data, np.ndarray):
        return data if np.ma.isMaskedArray(data) else np.asarray(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(
            f"The rows of {name} differ in length. Give each row one cell for each column, "
            "with None for a missing value."
        ) from None
    return np.array(data, dtype=object) if array.dtype.kind in "US" else array


def require_plain(X: object, purpose: str) -> None:
    """Refuse, by name, what would have to make sparse data dense or unpack a genome."""
    refuse_dask(X, purpose)
    if is_sparse(X):
        raise refusal(purpose)
    if isinstance(X, Genotypes):
        require_few_calls(*X.shape, purpose)


def check_dimensions(ndim: int) -> None:
    if ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but it has {ndim} dimension(s). "
            "Reshape your data: for a single feature, use X.reshape(-1, 1)."
        )


def read_features(X: Any) -> Pieces:
    if isinstance(X, Genotypes):
        piece = Piece(np.arange(X.shape[1]), np.asarray(X), None, not X.additive)
        return Pieces(*X.shape, X.columns.tolist(), [piece])
    if nw.dependencies.is_pandas_dataframe(X):
        return Pieces(X.shape[0], X.shape[1], pandas_names(X), list(_pandas_pieces(X)))
    if (frame := as_frame(X)) is not None:
        return Pieces(len(frame), len(frame.columns), frame.columns, list(_frame_pieces(frame)))
    array = as_array(X, "X")
    if array.dtype.names and array.ndim == 1:
        names = list(array.dtype.names)
        pieces = [_column(feature, array[name]) for feature, name in enumerate(names)]
        return Pieces(len(array), len(names), names, pieces)
    check_dimensions(array.ndim)
    pieces = list(_array_pieces(np.arange(array.shape[1]), array))
    return Pieces(array.shape[0], array.shape[1], None, pieces)


def read_target(y: Any) -> Piece:
    if y is None:
        raise ValueError("Relief requires y to be passed, but the target y is None.")
    refuse_dask(y)
    if (pandas := sys.modules.get("pandas")) and isinstance(
        y, pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        y = pandas.Series(y)
    elif (pyarrow := sys.modules.get("pyarrow")) and isinstance(y, pyarrow.Array):
        y = pyarrow.chunked_array([y])
    if nw.dependencies.is_pandas_series(y):
        y = y.to_frame()
    elif isinstance(series := nw.from_native(y, allow_series=True, pass_through=True), nw.Series):
        y = series.to_frame().to_native()
    elif not is_pandas(y) and as_frame(y) is None:
        y = as_array(y, "y")
        y = y.reshape(-1, 1) if y.ndim < 2 else y
    if len(y.shape) != 2 or y.shape[1] != 1:
        raise ValueError(f"y must be one column, but has shape {y.shape}. Fit each target alone.")
    return read_features(y).pieces[0]


def check_alignment(X: Any, y: Any, name: str = "y") -> None:
    """Rows are paired by position, which pandas' own habit of pairing by label would contradict."""
    if not (is_pandas(X) and is_pandas(y)):
        return
    ours, theirs = X.index, y.index
    if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
        raise ValueError(
            f"X and {name} have the same index labels in different orders. To pair rows by label, "
            f"give {name}.loc[X.index]; to pair them by position, {name}.to_numpy()."
        )


def missing_cells(piece: Piece) -> np.ndarray:
    """Every missing value of a piece, however it is marked."""
    kind = piece.values.dtype.kind
    marked = piece.values != piece.values if kind in "fmM" else np.zeros(piece.values.shape, bool)
    return marked if piece.mask is None else marked | piece.mask


def _array_pieces(features: np.ndarray, array: np.ndarray) -> Iterator[Piece]:
    if array.dtype.kind in "OT":
        for column, feature in enumerate(features):
            yield _column(feature, array[:, column])
    else:
        mask = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
        yield Piece(features, np.ma.getdata(array), mask, array.dtype.kind in "bSUV")


def _column(
    feature: int, cells: np.ndarray, mask: np.ndarray | None = None, is_nominal: bool = False
) -> Piece:
    if np.ma.isMaskedArray(cells):
        cells, mask = np.ma.getdata(cells), np.ma.getmaskarray(cells)
    if cells.dtype.kind in "OT":
        cells = cells.astype(object, copy=False)
        if mask is None or not is_nominal:
            marked = np.fromiter(map(_is_missing, cells), bool, len(cells))
            mask = marked if mask is None else mask | marked
        if not is_nominal:
            cells = _narrow_objects(cells, mask)
    mask = mask[:, None] if mask is not None and mask.any() else None
    is_nominal = is_nominal or cells.dtype.kind in "bOSUV"
    return Piece(np.array([feature]), cells[:, None], mask, is_nominal)


def _is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return False
    if isinstance(cell, float | np.generic | Decimal | datetime.date):
        return bool(cell != cell)
    return cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None)


def _narrow_objects(cells: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Objects as numbers or times, if that is what every known cell is."""
    known: Sequence[Any] = cells[~mask].tolist()
    kinds = set(map(type, known))

    def all_are(kind: type | UnionType) -> bool:
        return all(issubclass(each, kind) for each in kinds)

    dtype: type | str
    if kinds & {bool, np.bool_}:
        return cells
    if kinds and all_are(datetime.timedelta | np.timedelta64):
        dtype = "timedelta64[us]"
    elif all_are(Integral) and all(-(2**63) <= cell < 2**63 for cell in known):
        dtype = np.int64
    elif all_are(Real | Decimal):
        known, dtype = [_as_float(cell) for cell in known], np.float64
    elif all_are(Complex):
        dtype = np.complex128
    elif all_are(datetime.date | np.datetime64):
        known, dtype = [_in_utc(cell) for cell in known], "datetime64[us]"
    elif all_are(datetime.time):
        day = datetime.date(1970, 1, 1)
        known = [_in_utc(datetime.datetime.combine(day, cell)) for cell in known]
        dtype = "datetime64[us]"
    else:
        return cells
    narrowed = np.zeros(len(cells), dtype)
    narrowed[~mask] = np.array(known, dtype)
    return narrowed


def _as_float(number: Any) -> float:
    return float(number) if abs(number) <= sys.float_info.max else np.inf


def _in_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.UTC).replace(tzinfo=None)


def pandas_names(frame: "pd.DataFrame") -> list[str] | None:
    """scikit-learn would refuse repeated or mixed names too, but only after all the work."""
    names = frame.columns.tolist()
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"X has several columns named {repeated!r}. Give each its own name.")
    others = [name for name in names if not isinstance(name, str)]
    if 0 < len(others) < len(names):
        raise ValueError(
            f"Column {others[0]!r} of X is not named by text, as others are. "
            "Use X.rename(columns=str)."
        )
    return None if others else names


def _pandas_pieces(frame: "pd.DataFrame") -> Iterator[Piece]:
    by_dtype = defaultdict(list)
    for feature, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, np.dtype):
            by_dtype[dtype].append(feature)
        else:
            yield _pandas_extension_column(feature, frame.iloc[:, feature])
    for features in by_dtype.values():
        block = frame if len(features) == frame.shape[1] else frame.iloc[:, features]
        yield from _array_pieces(np.array(features), block.to_numpy())


def _pandas_extension_column(feature: int, series: "pd.Series") -> Piece:
    pandas, dtype, mask = sys.modules["pandas"], series.dtype, series.isna().to_numpy(bool)
    if isinstance(dtype, pandas.CategoricalDtype):
        if mask.all():
            return _column(feature, np.zeros(len(mask), bool), mask)
        cells = dtype.categories.to_numpy()[series.cat.codes.to_numpy()]
        return _column(feature, cells, mask, is_nominal=True)._replace(is_categorical=True)
    if isinstance(dtype, pandas.PeriodDtype):
        return _column(feature, series.dt.to_timestamp().to_numpy())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _column(feature, series.dt.tz_convert(None).to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        plain = dtype.numpy_dtype
        return _column(feature, series.to_numpy(plain, na_value=plain.type(0).item()), mask)
    if not isinstance(dtype, pandas.ArrowDtype):
        return _column(
            feature, series.to_numpy(object), mask, isinstance(dtype, pandas.StringDtype)
        )
    pyarrow = sys.modules["pyarrow"]
    is_categorical = pyarrow.types.is_dictionary(dtype.pyarrow_dtype)
    cells = np.fromiter(pyarrow.array(series).to_pylist(), object, len(series))
    return _column(feature, cells, mask, is_categorical)._replace(is_categorical=is_categorical)


def _frame_pieces(frame: nw.DataFrame) -> Iterator[Piece]:
    by_dtype = defaultdict(list)
    nulls = frame.null_count().row(0) if frame.columns else ()
    for feature, (name, dtype) in enumerate(frame.schema.items()):
        if dtype.is_float() or (dtype.is_integer() and dtype != nw.Int128 and not nulls[feature]):
            by_dtype[dtype].append(feature)
            continue
        series = frame.get_column(name)
        mask = series.is_null().to_numpy()
        if dtype.is_integer() and dtype != nw.Int128:
            yield _column(feature, series.fill_null(0).to_numpy(), mask)
        elif dtype in (nw.Date, nw.Duration) or (
            isinstance(dtype, nw.Datetime) and not dtype.time_zone
        ):
            yield _column(feature, series.to_numpy(), mask)
        else:
            cells = np.fromiter(series.to_list(), object, len(series))
            is_categorical = dtype in (nw.Categorical, nw.Enum)
            piece = _column(feature, cells, mask, is_categorical or dtype == nw.String)
            yield piece._replace(is_categorical=is_categorical)
    for features in by_dtype.values():
        yield from _array_pieces(np.array(features), frame[:, features].to_numpy())
