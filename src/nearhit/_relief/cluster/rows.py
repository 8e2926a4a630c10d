"""Some rows of a partitioned table: all that travels between workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from distributed import Future

from nearhit._data.storage import Bounds
from nearhit._data.table import Table
from nearhit._runtime.cluster import Cluster


@dataclass(frozen=True)
class Rows:
    """`expected` is rows × incomplete numeric columns × layers: see `missing.py`."""

    numbers: np.ndarray
    codes: np.ndarray
    expected: np.ndarray

    @classmethod
    def of(cls, table: Table) -> "Rows":
        return cls(table.numbers, table.codes, np.empty((len(table.numbers), 0, 0)))

    def __len__(self) -> int:
        return len(self.numbers)

    def __sizeof__(self) -> int:
        """Dask moves the smaller of two to the larger."""
        return self.numbers.nbytes + self.codes.nbytes + self.expected.nbytes

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.numbers[rows], self.codes[rows], self.expected[rows])

    def select(self, numeric: np.ndarray, nominal: np.ndarray) -> "Rows":
        """Columns of the two blocks, before `expected` is filled."""
        return Rows(self.numbers.take(numeric, 1), self.codes.take(nominal, 1), self.expected)


def join(*pieces: Rows) -> Rows:
    arrays = zip(*((each.numbers, each.codes, each.expected) for each in pieces), strict=True)
    return Rows(*map(np.concatenate, arrays))


@dataclass(frozen=True)
class Parts:
    """Futures of `Rows`, in order. Part i holds the rows from `edges[i]` up to `edges[i + 1]`."""

    cluster: Cluster
    futures: Sequence[Future]
    edges: np.ndarray

    def take(self, rows: np.ndarray) -> Future:
        """The future of some rows, given in ascending order. Only those leave their workers."""
        pieces, cuts = [], np.searchsorted(rows, self.edges)
        for part in np.flatnonzero(np.diff(cuts)).tolist():
            own, future = rows[cuts[part] : cuts[part + 1]] - self.edges[part], self.futures[part]
            is_all = len(own) == self.edges[part + 1] - self.edges[part]
            pieces.append(future if is_all else self.cluster.submit(Rows.take, future, own))
        return pieces[0] if len(pieces) == 1 else self.cluster.submit(join, *pieces)

    def recut(self, edges: np.ndarray) -> "Parts":
        futures = [self.take(np.arange(*edges[i : i + 2])) for i in range(len(edges) - 1)]
        return Parts(self.cluster, futures, edges)

    def select(self, table: Table, features: np.ndarray) -> "Parts":
        columns = table.places(features)
        futures = [self.cluster.submit(Rows.select, each, *columns) for each in self.futures]
        return Parts(self.cluster, futures, self.edges)

    def clipped(self, table: Table, bounds: Bounds) -> "Parts":
        if not len(bounds.features):
            return self
        futures = [self.cluster.submit(_clip, table, bounds, each) for each in self.futures]
        return Parts(self.cluster, futures, self.edges)

    def sum(self, table: Table, function: Callable[[Table], np.ndarray]) -> np.ndarray:
        """Of a function over the parts. `table` has their columns, and no rows."""
        futures = [self.cluster.submit(_apply, function, table, each) for each in self.futures]
        return np.sum(self.cluster.client.gather(futures), axis=0)


def _apply(function: Callable[[Table], np.ndarray], table: Table, rows: Rows) -> np.ndarray:
    return function(table.holding(rows.numbers, rows.codes))


def _clip(table: Table, bounds: Bounds, rows: Rows) -> Rows:
    return Rows.of(table.holding(rows.numbers, rows.codes).clipped(bounds))
