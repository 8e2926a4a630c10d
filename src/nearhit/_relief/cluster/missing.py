"""Expected diffs for the missing values of a partitioned table.

They depend on whole columns, so a worker collects a few columns at a time, and
tabulates them as on one machine. A nominal column's table is small, and goes to everybody. A
numeric one has an entry for each cell, which returns to its row: a layer for each label, and
`from_lowest` last.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearhit._data.dask_blocks import require_capacity
from nearhit._data.table import Table
from nearhit._relief.cluster.rows import Parts, Rows, join
from nearhit._relief.core.metric import Metric
from nearhit._relief.core.missing import MissingDiffs
from nearhit._runtime.shared import Shared

_MOST_BYTES_AT_ONCE = 2**28


def incomplete_features(table: Table, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The numeric and the nominal features whose missing values have a diff."""
    incomplete = (table.missing > 0) & (table.missing < n_rows)
    numeric = table.numeric[incomplete[table.numeric] & (table.span > 0)]
    return numeric, table.nominal[incomplete[table.nominal]]


def bytes_per_row(metric: Metric) -> int:
    """What the expected diffs take."""
    numeric, nominal = incomplete_features(metric.table, len(metric.labels))
    return len(nominal) + 8 * len(numeric) * (int(metric.labels.max()) + 2)


def with_rows(metric: Metric, rows: Rows, labels: np.ndarray) -> Metric:
    return replace(metric, table=metric.table.holding(rows.numbers, rows.codes), labels=labels)


@dataclass(frozen=True)
class MissingTables:
    """`slots` holds the layers of the nominal columns' slots, and which are for missing cells."""

    numeric: np.ndarray
    nominal: np.ndarray
    slots: np.ndarray

    def among(self, table: Table, rows: Rows, labels: np.ndarray) -> MissingDiffs:
        """What the whole table's `MissingDiffs` says of some rows. Each label is a donor."""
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
        return MissingDiffs(
            features=np.concatenate([self.numeric, self.nominal]),
            cells=cells,
            donors=labels,
            offsets=is_absent.size + np.cumsum(sizes) - sizes,
            codes=codes,
            diffs=np.ascontiguousarray(layers[:-1]),
            is_missing=np.concatenate([is_absent.ravel(), self.slots[:, -1] > 0]),
            from_lowest=layers[-1].copy(),
        )


def tabulate(metric: Metric, shared: Shared, parts: Parts) -> tuple[MissingTables | None, Parts]:
    """`metric` has every row's label but no cells, and `shared` holds it."""
    cluster, n_rows, n_labels = parts.cluster, len(metric.labels), int(metric.labels.max()) + 1
    numeric, nominal = incomplete_features(metric.table, n_rows)
    if not len(numeric) + len(nominal):
        return None, parts

    def collect(features: np.ndarray, bytes_per_cell: int) -> list[object]:
        if len(features):
            job = f"A column with missing values, of {n_rows:,} rows,"
            ways_out = "Set missing='pooled', drop or fill such columns"
            require_capacity(cluster, n_rows * bytes_per_cell, job, ways_out)
        capacity = min(cluster.task_capacity / 2, _MOST_BYTES_AT_ONCE)
        step = max(1, int(capacity / (n_rows * bytes_per_cell)))
        column_blocks = (features[start : start + step] for start in range(0, len(features), step))
        return [
            shared.submit(_tabulate, s, *parts.select(metric.table, s).futures)
            for s in column_blocks
        ]

    by_cell, by_slot = collect(numeric, 64 * (n_labels + 2)), collect(nominal, 24 + n_labels)
    if by_cell:
        futures = []
        for part, future in enumerate(parts.futures):
            own = slice(*parts.edges[part : part + 2])
            pieces = [cluster.submit(_cut, column_block, own) for column_block in by_cell]
            futures.append(cluster.submit(_attach, future, *pieces))
        parts = replace(parts, futures=futures)
    slots = np.vstack([np.empty((0, n_labels + 2)), *cluster.client.gather(by_slot)])
    return MissingTables(numeric, nominal, slots), parts


def _tabulate(metric: Metric, features: np.ndarray, *pieces: Rows) -> np.ndarray:
    """Features of one kind: rows × columns × layers if numeric, or else `GapTables.slots`."""
    missing = with_rows(metric.select(features), join(*pieces), metric.labels).missing_diffs
    assert missing is not None
    # A label with no missing value in these columns gets another's diffs, which are never read.
    donors = np.zeros(metric.labels.max() + 1, np.intp)
    donors[metric.labels] = missing.donors
    layers = np.column_stack([missing.diffs[donors].T, missing.from_lowest])
    if missing.n_numeric:
        return layers.reshape(len(metric.labels), len(features), -1)
    n_codes = metric.table.n_codes[metric.table.place[features]]
    slots = np.concatenate(
        [
            offset + np.append(np.arange(count), count + donors)
            for offset, count in zip(missing.offsets, n_codes, strict=True)
        ]
    )
    return np.column_stack([layers, missing.is_missing])[slots]


def _cut(column_block: np.ndarray, rows: slice) -> np.ndarray:
    return column_block[rows].copy()


def _attach(rows: Rows, *pieces: np.ndarray) -> Rows:
    return replace(rows, expected=np.concatenate(pieces, axis=1))
