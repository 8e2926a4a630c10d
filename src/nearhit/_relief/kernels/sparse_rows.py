"""Work on sparse rows, in time that follows the stored entries.

`rows` is (starts, features, values, alone), in CSR order. `alone` is an entry's diff to a zero that
is not stored. `diffs` is (slopes, dead zones, expected, donors): two values have the diff
clip(|x - y| * slope - dead, 0, 1), and row i's missing value has `expected[donors[i], entry]` to an
entry.
"""

import numpy as np

from nearhit._runtime.jit import kernel

Four = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_CANCELLED = 1 / 32


@kernel
def _ramp(difference: float, slope: float, dead: float) -> float:
    return min(max(abs(difference) * slope - dead, 0.0), 1.0)


@kernel
def _power(diff: float, p: float) -> float:
    return diff if p == 1 else diff * diff if p == 2 else diff**p


@kernel
def _merge(rows: Four, diffs: Four, i: int, j: int, found: np.ndarray, apart: np.ndarray) -> int:
    """List the features that either row stores, with their diffs, and count them."""
    starts, features, values, alone = rows
    slopes, dead, expected, donors = diffs
    ours, our_end = np.uint64(starts[i]), np.uint64(starts[i + 1])
    theirs, their_end = np.uint64(starts[j]), np.uint64(starts[j + 1])
    count, one = np.uint64(0), np.uint64(1)
    while ours < our_end and theirs < their_end:
        f, g = features[ours], features[theirs]
        found[count], apart[count] = min(f, g), alone[ours if f < g else theirs]
        if f == g:
            if values[ours] != values[ours]:
                apart[count] = expected[donors[i], theirs]
            elif values[theirs] != values[theirs]:
                apart[count] = expected[donors[j], ours]
            else:
                apart[count] = _ramp(values[ours] - values[theirs], slopes[f], dead[f])
        ours, theirs, count = ours + np.uint64(f <= g), theirs + np.uint64(g <= f), count + one
    for entry in range(ours, our_end):
        found[count], apart[count], count = features[entry], alone[entry], count + one
    for entry in range(theirs, their_end):
        found[count], apart[count], count = features[entry], alone[entry], count + one
    return np.int64(count)  # type: ignore[return-value]


@kernel
def fill_totals(
    rows: Four,
    diffs: Four,
    columns: tuple[np.ndarray, ...],
    metric: tuple[np.ndarray, float, int],
    lengths: np.ndarray,
    queries: np.ndarray,
    order: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sums of terms from the queries to all rows, in the given order.

    Two rows that share no feature lie as far apart as their `lengths` add up to, so only shared
    features are visited. `columns` is (starts, positions in the order, entries, values, terms
    alone), and `metric` (weights, p, the most entries in two rows).
    """
    starts, features, values, alone = rows
    slopes, dead, expected, donors = diffs
    column_starts, positions, entries, column_values, column_terms = columns
    weights, p, most = metric
    found, apart = np.empty(most, np.uint32), np.empty(most)
    for query in range(len(queries)):
        i, totals = queries[query], out[query]
        for position in range(len(order)):
            totals[position] = lengths[i] + lengths[np.uint64(order[position])]
        for entry in range(starts[i], starts[i + 1]):
            f, x = features[entry], values[entry]
            weight, slope, zone = weights[f], slopes[f], dead[f]
            own = weight * _power(alone[entry], p)
            for at in range(np.uint64(column_starts[f]), np.uint64(column_starts[f + 1])):
                if x != x:
                    diff = expected[donors[i], entries[at]]
                elif column_values[at] != column_values[at]:
                    diff = expected[donors[order[positions[at]]], entry]
                else:
                    diff = _ramp(x - column_values[at], slope, zone)
                totals[positions[at]] += weight * _power(diff, p) - own - column_terms[at]
        # Between near twins most of the sum cancels, and its digits with it.
        for position in range(len(order)):
            if totals[position] < _CANCELLED * (lengths[i] + lengths[np.uint64(order[position])]):
                total = 0.0
                for at in range(_merge(rows, diffs, i, order[position], found, apart)):
                    total += weights[found[at]] * _power(apart[at], p)
                totals[position] = total


@kernel
def add_sums(rows: Four, diffs: Four, most: int, pairs: Four, out: np.ndarray) -> None:
    """out[slot] += weight * diff."""
    first, second, slots, weights = pairs
    found, apart = np.empty(most, np.uint32), np.empty(most)
    for pair in range(len(first)):
        slot, weight = slots[pair], weights[pair]
        for at in range(_merge(rows, diffs, first[pair], second[pair], found, apart)):
            out[slot, found[at]] += weight * apart[at]


@kernel
def add_sums_by_column(
    rows: Four,
    diffs: Four,
    columns: tuple[np.ndarray, ...],
    order: np.ndarray,
    pairs: Four,
    out: np.ndarray,
) -> None:
    """The same, for long runs of one query row and slot.

    Every entry first counts as if it met only zeros, and then the shared features are put right.
    """
    starts, features, values, alone = rows
    slopes, dead, expected, donors = diffs
    column_starts, positions, entries, column_values, _ = columns
    first, second, slots, weights = pairs
    in_all, in_run = np.zeros((len(out), len(order))), np.zeros(len(order))
    begin = 0
    for pair in range(len(first)):
        i, slot, after = first[pair], slots[pair], min(pair + 1, len(first) - 1)
        in_all[slot, i] += weights[pair]
        in_all[slot, second[pair]] += weights[pair]
        in_run[second[pair]] += weights[pair]
        if after > pair and first[after] == i and slots[after] == slot:
            continue
        for entry in range(starts[i], starts[i + 1]):
            f, x, total = features[entry], values[entry], 0.0
            for at in range(np.uint64(column_starts[f]), np.uint64(column_starts[f + 1])):
                j = order[positions[at]]
                if x != x:
                    diff = expected[donors[i], entries[at]]
                elif column_values[at] != column_values[at]:
                    diff = expected[donors[j], entry]
                else:
                    diff = _ramp(x - column_values[at], slopes[f], dead[f])
                total += in_run[j] * (diff - alone[entry] - alone[entries[at]])
            out[slot, f] += total
        for done in range(begin, pair + 1):
            in_run[second[done]] = 0
        begin = pair + 1
    for slot in range(len(out)):
        for row in range(len(order)):
            for entry in range(starts[row], starts[row + 1] if in_all[slot, row] else 0):
                out[slot, features[entry]] += in_all[slot, row] * alone[entry]
