"""The rows of a sparse ARFF file, kept as the entries that they list."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nearhit._data.sparse import SparseColumns
from nearhit._readers.arff import ArffFile, Attribute, as_reading, cells_of, column_of, entries_of
from nearhit._readers.reading import CompactReading, Reading, Settings
from nearhit._readers.source import check_size


def read_sparse_arff(file: ArffFile, settings: Settings) -> CompactReading:
    attributes, spellings = file.attributes, {"": 0}
    numbers, starts, places, found = [], [0], array("i"), array("i")
    for number, row in file.rows():
        entries = entries_of(number, row, len(attributes))
        places.extend(entries)
        found.extend(spellings.setdefault(token, len(spellings)) for token in entries.values())
        numbers.append(number)
        starts.append(len(places))
    names, tokens = pd.Index(file.names(), object), np.array(list(spellings), object)
    written = sparse.csr_array(
        (found, places, starts), (len(numbers), len(names)), np.int32
    ).tocsc()

    def tokens_of(column: int) -> list[str]:
        return tokens[written[:, [column]].toarray()[:, 0]].tolist()

    def narrow(chosen: Sequence[str]) -> Reading:
        check_size(8 * len(numbers) * len(chosen), settings.max_bytes, "Written in full, the table")
        columns = names.get_indexer(chosen)
        kinds = [attributes[column] for column in columns]
        reading = as_reading(chosen, kinds, map(tokens_of, columns), numbers)
        reading.is_sparse = True
        return reading

    # Numbers and categories are read once for each spelling, and strings and dates by column.
    values, owners = np.zeros(written.nnz), np.arange(len(names)).repeat(np.diff(written.indptr))
    sorts: dict[Any, int] = {}
    sort_of = np.array([sorts.setdefault((a.kind, *a.details), len(sorts)) for a in attributes])
    by_sort = pd.Series(owners).groupby(sort_of[owners]).indices
    categories: list[Any] = [a.details if a.kind == "nominal" else None for a in attributes]
    for entries in by_sort.values():
        attribute = attributes[owners[entries[0]]]
        if attribute.kind in ("numeric", "nominal"):
            distinct, firsts, which = np.unique(written.data[entries], True, True)
            cells, firsts = cells_of(attribute, tokens[distinct].tolist()), entries[firsts]
            try:
                values[entries] = _as_numbers(column_of(attribute, cells, [0] * len(cells)))[which]
            except ValueError:  # find the line and the attribute
                for column in np.unique(owners[firsts]):
                    narrow([names[column]])
                raise
    dates = [column for column, attribute in enumerate(attributes) if attribute.kind == "date"]
    for column, attribute in enumerate(attributes):
        if attribute.kind in ("string", "date"):
            here = slice(written.indptr[column], written.indptr[column + 1])
            typed = _in_full(attribute, tokens_of(column), numbers)
            values[here] = _as_numbers(typed)[written.indices[here]]
            categories[column] = getattr(typed, "categories", None)
    matrix = sparse.csc_array((values, written.indices, written.indptr), written.shape).tocsr()
    X = SparseColumns(matrix, names, categories)
    return CompactReading(X, names.tolist(), narrow, dates=names[dates].tolist())


def _in_full(attribute: Attribute, tokens: list[str], numbers: list[int]) -> Any:
    """A column of dates, or of strings as categories that start with the one that is left out."""
    *cells, omitted = cells_of(attribute, [*tokens, ""])
    if attribute.kind == "date":
        return column_of(attribute, cells, numbers)
    return pd.Categorical(cells, [*dict.fromkeys(c for c in [omitted, *cells] if c is not None)])


def _as_numbers(column: Any) -> np.ndarray:
    """Numbers, codes or seconds since 1970, with NaN for a missing value."""
    if isinstance(column, pd.Categorical):
        return np.where(column.codes < 0, np.nan, column.codes)
    if column.dtype.kind == "M":
        return (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return column


def as_sparse_frame(reading: CompactReading) -> pd.DataFrame:
    """Sparse columns, whose fill value is what the file leaves out. Dates are held in full."""
    X = reading.X
    assert isinstance(X, SparseColumns)
    matrix, columns = X.matrix.tocsc(), {}
    for column, (name, labels) in enumerate(zip(reading.names, X.categories, strict=True)):
        here, cells = slice(*matrix.indptr[column : column + 2]), np.zeros(len(X))
        cells[matrix.indices[here]] = matrix.data[here]
        dtype = pd.SparseDtype(np.float64, 0.0)
        if labels is not None:
            cells = np.array([*labels, np.nan], object)[np.nan_to_num(cells, nan=-1).astype(int)]
            dtype = pd.SparseDtype(object, next(iter(labels), ""))
        columns[name] = pd.arrays.SparseArray(cells, dtype=dtype)
    if reading.dates:
        dates = reading.narrow(reading.dates).table
        columns |= {name: dates[name].to_numpy() for name in reading.dates}
    return pd.DataFrame(columns, copy=False)
