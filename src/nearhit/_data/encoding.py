"""Turn pieces of the input into the narrowest numbers and codes that hold them exactly."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearhit._data import scratch
from nearhit._data.containers import Piece, Pieces, missing_cells
from nearhit._data.dense import Dense, read_only
from nearhit._data.schema import find_features, label, safe_powers
from nearhit._data.table import Table
from nearhit._runtime.warm_up import takes_kernel
from nearhit._utils.types import Categorical

_CELLS_IN_CACHE = 2**16
_SECONDS_PER_CELL = 1e-9  # for the extremes, in NumPy
_FEW_CATEGORIES = 10  # so few stay categories, whatever they spell


class _Numbers(NamedTuple):
    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    missing: np.ndarray
    origin: np.ndarray | float = 0.0
    unit: np.ndarray | float = 1.0


def encode(
    source: Pieces, categorical_features: Categorical = "auto", is_mapped: bool = False
) -> Table:
    check_size(source)
    declared = declared_nominal(categorical_features, source)
    is_nominal = declared.copy()
    for piece in source.pieces:
        if piece.values.dtype.kind == "c":
            raise ValueError(
                f"Complex data not supported: {label(source.names, piece.features[0])} is "
                "complex. Split it into real and imaginary parts."
            )
        is_nominal[piece.features] |= piece.is_nominal

    missing = np.zeros(source.n_features, np.int64)
    low, high, origin, unit = np.zeros((4, source.n_features))
    originals: dict[int, Any] = {}
    number_parts, code_parts, texts = [], [], {}
    for piece in _split_by_kind(source.pieces, is_nominal):
        features = piece.features
        if piece.is_nominal:
            codes = _encode_nominal(piece, originals)
            if piece.values.dtype.kind in "OSU" and not piece.is_categorical:
                for column, f in enumerate(features.tolist()):
                    if not declared[f] and len(originals[f]) > _FEW_CATEGORIES:
                        texts[f] = originals[f], codes[:, column]
            least, high[features] = _extremes(codes)
            missing[features] = _count(codes, lambda block: block < 0) if least.min() < 0 else 0
            code_parts.append((features, codes))
        else:
            part = _encode_numeric(piece, originals, source.names)
            low[features], high[features], missing[features] = part.low, part.high, part.missing
            origin[features], unit[features] = part.origin, part.unit
            number_parts.append((features, part.values))

    if texts:
        from nearhit._data.text.frames import read_text  # which loads pandas

        if found := read_text(texts, source.names):
            is_nominal[list(found)] = False
            source = _with_columns(source, {f: values for f, (values, _) in found.items()})
            table = encode(source, is_nominal, is_mapped)
            return replace(table, formats={f: format for f, (_, format) in found.items()})

    numeric = ~is_nominal
    blocks = (
        _join(number_parts, numeric, source.n_rows),
        _join(code_parts, is_nominal, source.n_rows),
    )
    table = Table.of(Dense(is_nominal, *blocks, is_mapped), source.names, low, high, missing)
    return replace(table, origin=origin[numeric], unit=unit[numeric], originals=originals)


def factorize(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, sorted where they can be, and each cell's index among them."""
    if cells.dtype.kind != "O":
        return np.unique(cells, return_inverse=True)
    listed = cells.tolist()
    try:
        seen = dict.fromkeys(listed)
    except TypeError:  # lists, dictionaries and the like are equal if they read the same
        return factorize(np.fromiter(map(repr, cells), object))
    try:
        distinct = sorted(seen)
    except TypeError:
        distinct = sorted(seen, key=repr)
    codes = {value: code for code, value in enumerate(distinct)}
    return np.fromiter(distinct, object), np.fromiter(map(codes.__getitem__, listed), np.intp)


def check_size(source: Pieces) -> None:
    shape = (source.n_rows, source.n_features)
    if source.n_features == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if source.n_rows < 2:
        raise ValueError(
            f"X has {source.n_rows} sample(s) (shape={shape}), but Relief compares rows, "
            "so give it at least 2."
        )


def declared_nominal(option: Categorical, source: Pieces) -> np.ndarray:
    count = source.n_features
    if option is None or (isinstance(option, str) and option in ("auto", "all")):
        return np.full(count, option == "all")
    if isinstance(option, str) or not isinstance(option, Iterable):
        raise ValueError(
            f"categorical_features is {option!r}. Give 'auto', 'all', or a list of column names "
            f"or indices, such as [{option!r}]."
        )
    keys = list(option)
    if len(keys) == count and all(isinstance(key, bool | np.bool_) for key in keys):
        return np.array(keys)
    declared = np.zeros(count, bool)
    declared[find_features(keys, source.names, count, "categorical_features")] = True
    return declared


def _with_columns(source: Pieces, columns: dict[int, np.ndarray]) -> Pieces:
    pieces = [Piece(np.array([f]), values[:, None], None, False) for f, values in columns.items()]
    for piece in source.pieces:
        is_kept = np.array([f not in columns for f in piece.features.tolist()])
        if is_kept.any():
            pieces.append(piece if is_kept.all() else _some_of(piece, is_kept))
    return source._replace(pieces=pieces)


def _some_of(piece: Piece, chosen: np.ndarray) -> Piece:
    mask = None if piece.mask is None else piece.mask[:, chosen]
    values = scratch.take(piece.values, np.flatnonzero(chosen), axis=1)
    return piece._replace(features=piece.features[chosen], values=values, mask=mask)


def _split_by_kind(pieces: list[Piece], is_nominal: np.ndarray) -> Iterator[Piece]:
    for piece in pieces:
        for kind in (False, True):
            chosen = is_nominal[piece.features] == kind
            if chosen.all():
                yield piece._replace(is_nominal=kind)
            elif chosen.any():
                yield _some_of(piece, chosen)._replace(is_nominal=kind)


def _join(parts: list[tuple[np.ndarray, np.ndarray]], held: np.ndarray, n_rows: int) -> np.ndarray:
    if len(parts) == 1:
        return read_only(scratch.row_major(parts[0][1], parts[0][1].dtype))
    dtype = np.result_type(np.int8, *{values.dtype for _, values in parts})
    block, place = scratch.empty((n_rows, held.sum()), dtype), np.cumsum(held) - 1
    for features, values in parts:
        block[:, place[features]] = values
    return read_only(block)


def _row_blocks(values: np.ndarray) -> Iterator[slice]:
    step = max(8, _CELLS_IN_CACHE // values.shape[1])
    return (slice(start, start + step) for start in range(0, len(values), step))


def _count(values: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """How many cells of each column pass a test."""
    counts = np.zeros(values.shape[1], np.int64)
    for rows, columns in scratch.blocks(values):
        counts[columns] += test(values[rows, columns]).sum(axis=0)
    return counts


def _extremes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value (NaN if it has one), in one pass over memory."""
    if not values.flags.c_contiguous or values.size <= _CELLS_IN_CACHE:
        return values.min(axis=0), values.max(axis=0)
    low, high = values[0].copy(), values[0].copy()
    if values.dtype == np.float64 and takes_kernel(values.size * _SECONDS_PER_CELL):
        from nearhit._data.kernels import widen_ranges

        widen_ranges(read_only(values), low, high)
        return low, high
    for rows in _row_blocks(values):
        np.minimum(low, values[rows].min(axis=0), out=low)
        np.maximum(high, values[rows].max(axis=0), out=high)
    return low, high


def _encode_nominal(piece: Piece, originals: dict[int, Any]) -> np.ndarray:
    if (codes := _own_codes(piece)) is not None:
        if piece.values.dtype.kind == "b":
            originals.update(dict.fromkeys(piece.features.tolist(), np.array([False, True])))
        return codes
    codes = scratch.empty(piece.values.shape, np.int8)
    codes.fill(-1)
    for column, feature in enumerate(piece.features.tolist()):
        marked = None if piece.mask is None else piece.mask[:, column]
        known = ~missing_cells(piece._replace(values=piece.values[:, column], mask=marked))
        originals[feature], found = factorize(piece.values[known, column])
        if len(originals[feature]) > 128:
            codes = scratch.row_major(codes, np.int32)
        codes[known, column] = found
    return codes


def _own_codes(piece: Piece) -> np.ndarray | None:
    """Small whole numbers, such as genotypes, are codes already."""
    values = piece.values
    if values.dtype.kind not in "biuf":
        return None
    if values.itemsize == 1 and piece.mask is None:
        codes = values.view(np.int8)
        return codes if codes.min() >= 0 else None
    codes = scratch.empty(values.shape, np.int8)
    for here in scratch.blocks(values):
        block = values[here]
        mask = block != block if piece.mask is None else (block != block) | piece.mask[here]
        with np.errstate(invalid="ignore"):
            narrow = block.astype(np.int8)
        if not (mask | ((narrow == block) & (narrow >= 0))).all():
            return None
        codes[here] = np.where(mask, -1, narrow)
    return codes


def _encode_numeric(
    piece: Piece, originals: dict[int, Any], names: Sequence[str] | None
) -> _Numbers:
    kind = piece.values.dtype.kind
    if kind in "iu":
        part = _encode_integers(piece.values, piece.mask)
        for column in np.flatnonzero(np.abs(part.origin * np.ones(len(part.low))) >= 2**53):
            originals[int(piece.features[column])] = np.asarray(part.origin)[column]
        return part
    if kind in "mM":
        return _encode_times(piece, originals)
    return _encode_floats(piece, names)


def _encode_integers(values: np.ndarray, mask: np.ndarray | None) -> _Numbers:
    """Count from each column's least value, which loses no digit of a large offset."""
    if mask is None:
        low, high = _extremes(values)
        missing = np.zeros(len(low), np.int64)
        if values.dtype == np.int8:
            return _Numbers(values, low, high, missing)
    else:
        masked = np.ma.masked_array(values, mask)
        low, high, missing = masked.min(axis=0).filled(0), masked.max(axis=0).filled(0), mask.sum(0)
    # Unsigned subtraction wraps to the right difference for every signed or unsigned type.
    start = low.astype(np.uint64)
    span = high.astype(np.uint64) - start
    fits_int8 = mask is None and span.max() < 128
    dtype = np.int8 if fits_int8 else np.float32 if span.max() <= 2**24 else np.float64
    numbers = scratch.empty(values.shape, dtype)
    for rows, columns in scratch.blocks(values):
        numbers[rows, columns] = values[rows, columns].astype(np.uint64) - start[columns]
    if mask is not None:
        numbers[mask] = np.nan
    return _Numbers(numbers, np.zeros(len(low)), span, missing, origin=low)


def _encode_times(piece: Piece, originals: dict[int, Any]) -> _Numbers:
    values, mask = piece.values, missing_cells(piece)
    if np.datetime_data(values.dtype)[0] in ("Y", "M", "generic"):  # these differ in length
        values = values.astype(f"{values.dtype.kind}8[s]")
    ticks = _encode_integers(values.view(np.int64), mask if mask.any() else None)
    earliest = np.asarray(ticks.origin).view(values.dtype)
    originals.update(zip(piece.features.tolist(), earliest, strict=True))
    tick = np.diff(np.array([0, 1]).astype(values.dtype))[0]
    return ticks._replace(origin=0.0, unit=float(tick / np.timedelta64(1, "s")))


def _encode_floats(piece: Piece, names: Sequence[str] | None) -> _Numbers:
    values, dtype = piece.values, np.float32 if piece.values.itemsize <= 4 else np.float64
    if values.dtype != dtype:
        values = scratch.row_major(values, dtype)
    if piece.mask is not None:
        values = np.where(piece.mask, np.nan, values)
    low, high = _extremes(values)
    missing = np.zeros(len(low), np.int64)
    if np.isnan(low).any():
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        low[np.isnan(low)], high[np.isnan(high)] = 0, 0
        missing = _count(values, np.isnan)
    size = np.maximum(np.abs(low), np.abs(high)).astype(np.float64)
    if np.isinf(size).any():
        name = label(names, piece.features[np.isinf(size).argmax()])
        raise ValueError(
            f"There is an infinite value in {name}, which leaves it no range. "
            "Replace it with a finite number, or with NaN for a missing value."
        )
    if not (power := safe_powers(size)).any():
        return _Numbers(values, low, high, missing)
    values = np.ldexp(values, -power, out=scratch.empty(values.shape, values.dtype))
    low, high = np.ldexp(low, -power), np.ldexp(high, -power)
    return _Numbers(values, low, high, missing, unit=np.ldexp(1.0, power))
