"""Distances and sums in NumPy alone: nothing to compile, and every option is served."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from nearhit._relief.core.backend import Backend, Job
from nearhit._relief.core.blocks import Pairs

_CELLS_IN_CACHE = 2**15
_CELLS_AT_ONCE = 2**18


class NumpyBackend(Backend):
    name = "NumPy"
    diffs_per_block = 5e7
    is_compiled = False

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.usual = np.ones(self.table.n_features, bool)
        self.usual[list(self.metric.functions)] = False

    def distances(self, rows: np.ndarray) -> np.ndarray:
        metric, others = self.metric, self.layout.candidates
        total = np.zeros((len(rows), len(others)))
        searched = self.usual & (metric.weights > 0)
        for features, cells in self._column_blocks(searched, _CELLS_IN_CACHE // len(others)):
            ours, theirs = cells[:, rows, None], cells[:, None, others]
            step = max(1, 2 * _CELLS_IN_CACHE // theirs.size)
            for start in range(0, len(rows), step):
                here = slice(start, start + step)
                diffs, scale = self._diffs(features, ours[:, here], theirs)
                terms = diffs if metric.p == 1 else (diffs * scale[:, None, None]) ** metric.p
                weights = metric.weights[features] * (scale if metric.p == 1 else 1)
                total[here] += np.einsum("f,fij->ij", weights, terms)
        if metric.missing_diffs is not None:
            total += self._missing_terms(rows, others) + self._missing_terms(others, rows).T
        for own in metric.custom_diffs:
            diffs = own(np.repeat(rows, len(others)), np.tile(others, len(rows)))
            total += metric.weights[own.feature] * diffs.reshape(total.shape) ** metric.p
        return metric.root(total)

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        sums = np.zeros((n_slots, self.table.n_features))
        pairs = pairs.one_by_one()
        count = len(pairs.first)
        spread = sparse.csc_array(
            (pairs.weights, pairs.slots, np.arange(count + 1)), shape=(n_slots, count)
        )
        for features, cells in self._column_blocks(
            self.usual, _CELLS_AT_ONCE // max(count, len(self.layout.order))
        ):
            ours, theirs = cells.take(pairs.first, axis=1), cells.take(pairs.second, axis=1)
            diffs, scale = self._diffs(features, ours[:, None], theirs[:, None])
            sums[:, features] = spread @ diffs[:, 0].T * scale
        if (missing_diffs := self.metric.missing_diffs) is not None:
            step = max(1, _CELLS_AT_ONCE // len(missing_diffs.features))
            for first, second in ((pairs.first, pairs.second), (pairs.second, pairs.first)):
                for start in range(0, count, step):
                    pair, column = missing_diffs.cells[first[start : start + step]].nonzero()
                    pair = pair + start
                    slots = missing_diffs.slots(column, second[pair])
                    terms = (
                        pairs.weights[pair]
                        * missing_diffs.diffs[missing_diffs.donors[first[pair]], slots]
                    )
                    np.add.at(sums, (pairs.slots[pair], missing_diffs.features[column]), terms)
        for own in self.metric.custom_diffs:
            sums[:, own.feature] = spread @ own(pairs.first, pairs.second)
        return sums

    def _column_blocks(
        self, chosen: np.ndarray, width: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few features of one kind at a time, as features × rows."""
        table, width = self.table, max(1, width)
        for features, block in ((table.numeric, table.numbers), (table.nominal, table.codes)):
            columns = np.flatnonzero(chosen[features])
            dtype = np.float64 if block is table.numbers else block.dtype
            for start in range(0, len(columns), width):
                here = columns[start : start + width]
                yield features[here], np.ascontiguousarray(block[:, here].T, dtype)

    def _diffs(
        self, features: np.ndarray, ours: np.ndarray, theirs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Diffs between known cells, and a factor for each feature that is still to be applied."""
        metric, table = self.metric, self.table
        has_missing, ones = table.missing[features].any(), np.ones(len(features))
        if table.is_nominal[features[0]]:
            differ = ours != theirs
            if has_missing:
                differ &= (ours | theirs) >= 0
            return differ.astype(np.float64), ones
        columns = table.place[features]
        diffs = ours - theirs
        np.abs(diffs, out=diffs)
        if has_missing:
            np.fmax(diffs, 0, out=diffs)
        if not metric.ramped[columns].any():
            return diffs, metric.slope[columns]
        diffs *= metric.slope[columns, None, None]
        diffs -= metric.dead[columns, None, None]
        return np.clip(diffs, 0, 1, out=diffs), ones

    def _missing_terms(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """What the missing values of `rows` add to their distances to `others`."""
        missing_diffs = self.metric.missing_diffs
        assert missing_diffs is not None
        total = np.zeros((len(rows), len(others)))
        step = max(1, _CELLS_AT_ONCE // len(others))
        for donor, terms in enumerate(self.metric.missing_terms):
            drawing = np.flatnonzero(missing_diffs.donors[rows] == donor)
            cells = missing_diffs.cells[rows[drawing]]
            for start in range(0, len(missing_diffs.features) if cells.nnz else 0, step):
                here = slice(start, start + step)
                slots = missing_diffs.slots(
                    np.arange(len(missing_diffs.features))[here, None], others
                )
                total[drawing] += cells[:, here] @ terms[slots]
        return total
