"""Numbers as their mean ranks, spread over the range that their column had."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from nearhit._data import scratch
from nearhit._data.ranks import midranks
from nearhit._data.sparse import Sparse
from nearhit._data.table import Table
from nearhit._runtime.memory import TooLargeError
from nearhit._utils.messages import Message, Option

_CELLS_AT_ONCE = 2**17


def rank_shares(cells: np.ndarray) -> np.ndarray:
    """Each row's mean ranks, from 0 to 1. NaN stays."""
    order = np.argsort(cells, axis=1)
    ordered, places = np.take_along_axis(cells, order, 1), np.arange(cells.shape[1])
    is_first = np.ones(cells.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.maximum.accumulate(places * is_first, axis=1)
    lasts = np.where(np.roll(is_first, -1, axis=1), places, places[-1])
    lasts = np.minimum.accumulate(lasts[:, ::-1], axis=1)[:, ::-1]
    twice = np.where(ordered == ordered, firsts + lasts, np.nan)
    twice -= twice[:, :1]
    shares = np.empty(cells.shape)
    np.put_along_axis(shares, order, twice / np.fmax(np.fmax.reduce(twice, axis=1), 1)[:, None], 1)
    return shares


def ranked(table: Table, features: np.ndarray) -> Table:
    """With ranks in some numeric features."""
    if not len(features):
        return table
    if not table.n_rows:
        fault = " needs the whole table on one machine. Give it more memory, or another scale."
        raise TooLargeError(Message(Option("scale", "rank"), fault))
    if isinstance(table.storage, Sparse):
        return _ranked_sparse(table, table.storage, features)
    table = table.unpacked("The rank scale")
    with scratch.on_disk(table.storage.is_mapped):
        numbers = scratch.empty(table.numbers.shape, np.dtype(np.float64))
    numbers[:] = table.numbers
    step = max(1, _CELLS_AT_ONCE // table.n_rows)
    for start in range(0, len(features), step):
        places = table.place[features[start : start + step]]
        shares = rank_shares(np.ascontiguousarray(numbers[:, places].T))
        numbers[:, places] = table.low[places] + table.span[places] * shares.T
    return table.holding(numbers, table.codes)


def _ranked_sparse(table: Table, storage: Sparse, features: np.ndarray) -> Table:
    """Each column is moved so that its zeros stay 0."""
    columns, low = storage.by_column.copy(), table.low.copy()
    for feature in features.tolist():
        cells = columns.data[slice(*columns.indptr[feature : feature + 2])]
        known, place = cells == cells, table.place[feature]
        values, codes = np.unique(np.append(cells[known], 0), return_inverse=True)
        counts = np.bincount(codes[:-1], minlength=len(values))
        counts[codes[-1]] += table.n_rows - len(cells)
        ranks = midranks(counts)
        ranks = (ranks - ranks[codes[-1]]) * table.span[place] / np.ptp(ranks[counts > 0])
        cells[known], low[place] = ranks[codes[:-1]], ranks[counts > 0][0]
    return replace(table, storage=replace(storage, matrix=sparse.csr_array(columns)), low=low)
