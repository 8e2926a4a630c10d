"""The rows of a sparse ARFF file, kept as the entries that they list."""

import itertools
from array import array
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from nearhit._data.sparse import SparseColumns
from nearhit._io.formats.arff import (
    ArffFile,
    Attribute,
    as_reading,
    cells_of,
    column_of,
    entries_of,
    is_arff,
    tokenize,
)
from nearhit._io.reading import PackedColumns, Reading
from nearhit._io.settings import Settings
from nearhit._io.source import Source, check_size
from nearhit._utils.remarks import Remarks


def is_sparse_arff(source: Source) -> bool:
    """Weka writes every row in one form, so the first few tell."""
    if not is_arff(source):
        return False
    below = itertools.dropwhile(lambda line: line.lstrip()[:5].lower() != "@data", source.lines())
    starts = [tokens[0] for _, tokens in itertools.islice(tokenize(below), 1, 101)]
    return set(starts) == {"{"}


def read_sparse_arff(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    settings.rule_out("sparse ARFF", "na", "numeric")
    file = ArffFile(source, "sparse ARFF", settings, remarks)
    attributes, spellings = file.attributes, {"": 0}
    numbers, starts, places, found = [], [0], array("i"), array("i")
    for number, row in file.rows():
        entries = entries_of(number, row, len(attributes))
        places.extend(entries)
        found.extend(spellings.setdefault(token, len(spellings)) for token in entries.values())
        numbers.append(number)
        starts.append(len(places))
    names, tokens = pd.Index(file.names, object), np.array(list(spellings), object)
    written = sparse.csr_array(
        (found, places, starts), (len(numbers), len(names)), np.int32
    ).tocsc()

    def tokens_of(column: int) -> list[str]:
        return tokens[written[:, [column]].toarray()[:, 0]].tolist()

    def in_full(chosen: Sequence[str]) -> Reading:
        check_size(8 * len(numbers) * len(chosen), settings.max_bytes, "Written in full, the table")
        columns = names.get_indexer(chosen)
        kinds = [attributes[column] for column in columns]
        return as_reading(chosen, kinds, map(tokens_of, columns), numbers)

    # Numbers and categories are read once for each spelling, and strings and dates by column.
    values, owners = np.zeros(written.nnz), np.arange(len(names)).repeat(np.diff(written.indptr))
    sorts: dict[tuple[str, ...], int] = {}
    sort_of = np.array([sorts.setdefault((a.kind, *a.details), len(sorts)) for a in attributes])
    by_sort = pd.Series(owners).groupby(sort_of[owners]).indices
    categories: list[Sequence[str] | None] = [
        a.details if a.kind == "nominal" else None for a in attributes
    ]
    for entries in by_sort.values():
        attribute = attributes[owners[entries[0]]]
        if attribute.kind in ("numeric", "nominal"):
            distinct, firsts, which = np.unique(written.data[entries], True, True)
            cells, firsts = cells_of(attribute, tokens[distinct].tolist()), entries[firsts]
            try:
                values[entries] = _as_numbers(column_of(attribute, cells, [0] * len(cells)))[which]
            except ValueError:  # find the line and the attribute
                for column in np.unique(owners[firsts]):
                    in_full([names[column]])
                raise
    dates = [column for column, attribute in enumerate(attributes) if attribute.kind == "date"]
    for column, attribute in enumerate(attributes):
        if attribute.kind in ("string", "date"):
            here = slice(written.indptr[column], written.indptr[column + 1])
            typed = _whole_column(attribute, tokens_of(column), numbers)
            values[here] = _as_numbers(typed)[written.indices[here]]
            categories[column] = getattr(typed, "categories", None)
    matrix = sparse.csc_array((values, written.indices, written.indptr), written.shape).tocsr()
    X = SparseColumns(matrix, names, categories)
    return Reading(
        pd.DataFrame(index=numbers),
        lambda chosen: in_full(chosen).verbatim(chosen),
        row_word="line",
        packed=PackedColumns(X, lambda chosen: in_full(chosen).table, names[dates].tolist()),
        is_sparse=True,
    )


def _whole_column(
    attribute: Attribute, tokens: list[str], numbers: list[int]
) -> np.ndarray | pd.Categorical:
    """A column of dates, or of strings as categories that start with the one that is left out."""
    *cells, omitted = cells_of(attribute, [*tokens, ""])
    if attribute.kind == "date":
        return column_of(attribute, cells, numbers)
    return pd.Categorical(cells, [*dict.fromkeys(c for c in [omitted, *cells] if c is not None)])


def _as_numbers(column: np.ndarray | pd.Categorical) -> np.ndarray:
    """Numbers, codes or seconds since 1970, with NaN for a missing value."""
    if isinstance(column, pd.Categorical):
        return np.where(column.codes < 0, np.nan, column.codes)
    if column.dtype.kind == "M":
        return (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return column
