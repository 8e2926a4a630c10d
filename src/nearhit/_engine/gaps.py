"""A missing cell is a random draw from its column's known values, and its diff is the expected one.

These are tabulated once, so that both routes only look them up.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nearhit._data.table import Table

_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Gaps:
    """Row i's gap in gappy column g has `diffs[donors[i], offsets[g] + slots[g, j]]` to row j.

    features      the feature of each gappy column
    cells         sparse, rows × gappy columns: where the gaps are
    donors        for each row, the set of rows that it draws from
    slots         one for each known value of a column, then one for each donor's gap
    shares        a pair of two gaps is met from both sides, so `diffs` holds half of it
    from_lowest   each slot's diff to what the screen puts in a gap's place
    """

    features: np.ndarray
    cells: sparse.csr_array
    donors: np.ndarray
    offsets: np.ndarray
    slots: np.ndarray
    diffs: np.ndarray
    shares: np.ndarray
    from_lowest: np.ndarray

    @property
    def index(self) -> tuple[np.ndarray, ...]:
        return self.cells.indptr, self.cells.indices, self.donors, self.offsets, self.slots

    def by_slot(self, by_feature: np.ndarray) -> np.ndarray:
        return np.repeat(by_feature[self.features], np.diff(self.offsets, append=len(self.shares)))

    def weighted(self, weights: np.ndarray, p: float) -> np.ndarray:
        if p == 1 and (weights[self.features] == 1).all():
            return self.diffs
        return (self.diffs / self.shares) ** p * (self.shares * self.by_slot(weights))


def find_donors(labels: np.ndarray, has_gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's donor, and for each donor which rows it draws from. Rows with no gap have none."""
    wanted = np.unique(labels[has_gap])
    donors = np.minimum(np.searchsorted(wanted, labels), len(wanted) - 1)
    members = np.where(wanted[:, None] < 0, labels >= 0, labels == wanted[:, None])
    return donors, members


def draw_shares(counts: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """Counts of values as probabilities. A class with no known value draws from the column."""
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, pooled)
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


def tabulate_gaps(
    table: Table,
    gappy: np.ndarray,
    labels: np.ndarray,
    slope: np.ndarray,
    dead: np.ndarray,
    ramped: np.ndarray,
) -> Gaps:
    numeric, nominal = np.flatnonzero(gappy[table.numeric]), np.flatnonzero(gappy[table.nominal])
    absent = np.hstack([np.isnan(table.numbers)[:, numeric], (table.codes < 0)[:, nominal]])
    cells = sparse.csr_array(absent)
    donors, members = find_donors(labels, np.diff(cells.indptr) > 0)
    members = np.vstack([members, labels >= 0])
    n_donors = len(members) - 1

    def parts() -> Iterator[tuple[np.ndarray, ...]]:
        step = max(1, _CELLS_AT_ONCE // table.n_rows)
        for start in range(0, len(numeric), step):
            columns = numeric[start : start + step]
            scaled = np.ascontiguousarray(table.numbers[:, columns].T, np.float64)
            scaled = (scaled - table.low[columns, None]) * slope[columns, None]
            yield _numeric(scaled, dead[columns, None], bool(ramped[columns].any()), members)
        for start in range(0, len(nominal), step):
            columns = nominal[start : start + step]
            yield _nominal(table.codes[:, columns].T, table.n_codes[columns].max(), members)

    most_slots = (table.n_rows if len(numeric) else table.n_codes[nominal].max()) + n_donors
    most_slots = max(most_slots, table.n_codes[nominal].max(initial=0) + n_donors)
    slots = np.empty(absent.T.shape, np.int8 if most_slots <= 127 else np.int32)
    done, sizes, diffs, shares, from_lowest = 0, [], [], [], []
    for known_slots, expected, chances, lowest in parts():
        count, n_values = lowest.shape
        here = slice(done, done + count)
        slots[here] = np.where(absent.T[here], n_values + donors, known_slots)
        both = np.matmul(expected.transpose(1, 0, 2), chances.transpose(1, 2, 0)).transpose(1, 0, 2)
        diffs.append(np.concatenate([expected, both / 2], axis=2).reshape(n_donors, -1))
        shares.append(np.tile(np.repeat([1, 0.5], [n_values, n_donors]), count))
        from_lowest.append(np.pad(lowest, ((0, 0), (0, n_donors))).ravel())
        sizes += [n_values + n_donors] * count
        done += count
    return Gaps(
        features=np.concatenate([table.numeric[numeric], table.nominal[nominal]]),
        cells=cells,
        donors=donors,
        offsets=np.cumsum(sizes) - sizes,
        slots=slots,
        diffs=np.ascontiguousarray(np.hstack(diffs)),
        shares=np.concatenate(shares),
        from_lowest=np.concatenate(from_lowest),
    )


# Both kinds return (slot of each known cell, expected diff by donor and slot, chance of each slot
# by donor, diff of each slot to the screen's stand-in). The last of `members` is the whole column.


def _nominal(codes: np.ndarray, n_values: int, members: np.ndarray) -> tuple[np.ndarray, ...]:
    width = n_values + 1
    keys = codes + (np.arange(len(codes))[:, None] * width + 1)
    counts = np.array(
        [np.bincount(keys[:, rows].ravel(), minlength=len(codes) * width) for rows in members]
    ).reshape(len(members), len(codes), width)[:, :, 1:]
    chances = draw_shares(counts[:-1], counts[-1])
    return codes, 1 - chances, chances, np.ones((len(codes), n_values))


def _numeric(
    scaled: np.ndarray, dead: np.ndarray, any_ramp: bool, members: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Slots are places in sorted order, where running sums give every expectation at once."""
    top = np.fmax.reduce(scaled, axis=1, keepdims=True)
    known = scaled == scaled
    scaled = np.where(known, scaled, top)
    order = np.argsort(scaled, axis=1)
    values = np.take_along_axis(scaled, order, axis=1)
    slots = np.empty_like(order)
    np.put_along_axis(slots, order, np.arange(order.shape[1]), axis=1)
    counts = members[:, order] & np.take_along_axis(known, order, axis=1)
    counts = np.where(counts[:-1].any(axis=2, keepdims=True), counts[:-1], counts[-1])
    total = np.maximum(counts.sum(axis=2, keepdims=True), 1)
    mass, moment = np.cumsum(counts, axis=2) / total, np.cumsum(counts * values, axis=2) / total
    mean = moment[:, :, -1:]

    def below(points: np.ndarray) -> np.ndarray:
        """E max(point - draw, 0)."""
        places = np.array([np.searchsorted(*row) for row in zip(values, points, strict=True)])
        at = np.maximum(places - 1, 0)[None]
        sums = points * np.take_along_axis(mass, at, 2) - np.take_along_axis(moment, at, 2)
        return sums * (places > 0)

    def beyond(width: np.ndarray) -> np.ndarray:
        """E max(|value - draw| - width, 0)."""
        width = np.minimum(width, top)
        return below(values - width) + below(values + width) - (values + width) + mean

    if any_ramp:
        expected = beyond(dead) - beyond(dead + 1)
    else:
        expected = 2 * (values * mass - moment) - values + mean
    expected[expected < 1e-14 * np.maximum(top, 1)] = 0  # what cancelling leaves of a true 0
    return slots, expected, counts / total, np.clip(values - dead, 0, 1)
