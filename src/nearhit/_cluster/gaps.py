"""Expected diffs for the gaps of a partitioned table.

They depend on whole columns, so a worker collects a few columns at a time, and the engine
tabulates them as ever. A nominal column's table is small, and goes to everybody. A numeric one has
an entry for each cell, which returns to its row: a layer for each label, and `from_lowest` last.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearhit._cluster.rows import Parts, Rows, join
from nearhit._cluster.shared import Shared
from nearhit._cluster.sources import require_room
from nearhit._data.table import Table, read_only
from nearhit._engine.gaps import Gaps
from nearhit._engine.metric import Metric

_MOST_BYTES_AT_ONCE = 2**28


def gappy_features(table: Table, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The numeric and the nominal features whose gaps have a diff."""
    gappy = (table.missing > 0) & (table.missing < n_rows)
    numeric = table.numeric[gappy[table.numeric] & (table.span > 0)]
    return numeric, table.nominal[gappy[table.nominal]]


def bytes_per_row(metric: Metric) -> int:
    """What the expected diffs take."""
    numeric, nominal = gappy_features(metric.table, len(metric.labels))
    return len(nominal) + 8 * len(numeric) * (int(metric.labels.max()) + 2)


def with_rows(metric: Metric, rows: Rows, labels: np.ndarray) -> Metric:
    table = replace(metric.table, numbers=read_only(rows.numbers), codes=read_only(rows.codes))
    return replace(metric, table=table, labels=labels)


@dataclass(frozen=True)
class GapTables:
    """`slots` holds the layers of the nominal columns' slots, and whether each is a gap's."""

    numeric: np.ndarray
    nominal: np.ndarray
    slots: np.ndarray

    def among(self, table: Table, rows: Rows, labels: np.ndarray) -> Gaps:
        """What the whole table's `Gaps` says of some rows. Each label is a donor."""
        n_labels = self.slots.shape[1] - 2
        is_absent = np.isnan(rows.numbers.take(table.place[self.numeric], axis=1))
        n_codes = table.n_codes[table.place[self.nominal]]
        sizes = n_codes + n_labels
        codes = rows.codes.take(table.place[self.nominal], axis=1)
        cells = sparse.csr_array(np.hstack([is_absent, codes < 0]))
        codes = codes.astype(np.int8 if sizes.max(initial=0) <= 127 else np.int32, copy=False)
        row, column = np.nonzero(codes < 0)
        codes[row, column] = n_codes[column] + labels[row]
        layers = np.vstack([rows.expected.reshape(-1, n_labels + 1), self.slots[:, :-1]]).T
        return Gaps(
            features=np.concatenate([self.numeric, self.nominal]),
            cells=cells,
            donors=labels,
            offsets=is_absent.size + np.cumsum(sizes) - sizes,
            codes=codes,
            diffs=np.ascontiguousarray(layers[:-1]),
            is_gap=np.concatenate([is_absent.ravel(), self.slots[:, -1] > 0]),
            from_lowest=layers[-1].copy(),
        )


def tabulate(metric: Metric, shared: Shared, parts: Parts) -> tuple[GapTables | None, Parts]:
    """`metric` has every row's label but no cells, and `shared` holds it."""
    cluster, n_rows, n_labels = parts.cluster, len(metric.labels), int(metric.labels.max()) + 1
    numeric, nominal = gappy_features(metric.table, n_rows)
    if not len(numeric) + len(nominal):
        return None, parts

    def collect(features: np.ndarray, bytes_per_cell: int) -> list[object]:
        if len(features):
            job = f"A column with gaps, of {n_rows:,} rows,"
            ways_out = "Set missing='pooled', drop or fill such columns"
            require_room(cluster, n_rows * bytes_per_cell, job, ways_out)
        room = min(cluster.task_room / 2, _MOST_BYTES_AT_ONCE)
        step = max(1, int(room / (n_rows * bytes_per_cell)))
        slabs = (features[start : start + step] for start in range(0, len(features), step))
        return [shared.submit(_tabulate, s, *parts.select(metric.table, s).futures) for s in slabs]

    by_cell, by_slot = collect(numeric, 64 * (n_labels + 2)), collect(nominal, 24 + n_labels)
    if by_cell:
        futures = []
        for part, future in enumerate(parts.futures):
            own = slice(*parts.edges[part : part + 2])
            pieces = [cluster.submit(_cut, slab, own) for slab in by_cell]
            futures.append(cluster.submit(_attach, future, *pieces))
        parts = replace(parts, futures=futures)
    slots = np.vstack([np.empty((0, n_labels + 2)), *cluster.client.gather(by_slot)])
    return GapTables(numeric, nominal, slots), parts


def _tabulate(metric: Metric, features: np.ndarray, *pieces: Rows) -> np.ndarray:
    """Features of one kind: rows × columns × layers if numeric, or else `GapTables.slots`."""
    gaps = with_rows(metric.select(features), join(*pieces), metric.labels).gaps
    assert gaps is not None
    # A label with no gap in these columns gets another's diffs, which are never read.
    donors = np.zeros(metric.labels.max() + 1, np.intp)
    donors[metric.labels] = gaps.donors
    layers = np.column_stack([gaps.diffs[donors].T, gaps.from_lowest])
    if gaps.n_numeric:
        return layers.reshape(len(metric.labels), len(features), -1)
    n_codes = metric.table.n_codes[metric.table.place[features]]
    slots = np.concatenate(
        [
            offset + np.append(np.arange(count), count + donors)
            for offset, count in zip(gaps.offsets, n_codes, strict=True)
        ]
    )
    return np.column_stack([layers, gaps.is_gap])[slots]


def _cut(slab: np.ndarray, rows: slice) -> np.ndarray:
    return slab[rows].copy()


def _attach(rows: Rows, *pieces: np.ndarray) -> Rows:
    return replace(rows, expected=np.concatenate(pieces, axis=1))
