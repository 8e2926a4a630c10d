"""What the nearest row predicts, as single features join or leave the distance.

`columns` is (values, to_gap, dead), with a row for each feature. Values are scaled so
that a diff is clip(|x - y| - dead, 0, 1). NaN marks a missing value, and `to_missing` holds each
cell's expected diff to one. `known` is (outcomes, n_classes): the first rows' classes, or numbers
with 0 classes.
"""

import numpy as np

from nearhit._runtime.jit import kernel

_CHUNK = 256
_ROWS_AT_ONCE = 8  # these share each pass over a column


@kernel
def _add_terms(
    columns: tuple, feature: int, row: int, weight: float, p: float, totals: np.ndarray
) -> None:
    values, to_missing, dead = columns[0][feature], columns[1][feature], columns[2][feature]
    own, own_to_missing, square = values[row], to_missing[row], p == 2
    if own != own:
        for j in range(len(totals)):
            totals[j] += weight * (to_missing[j] * to_missing[j] if square else to_missing[j])
    else:
        for j in range(len(totals)):
            diff = abs(own - values[j]) - dead
            diff = 0.0 if diff < 0 else diff
            diff = 1.0 if diff > 1 else diff
            diff = own_to_missing if diff != diff else diff
            totals[j] += weight * (diff * diff if square else diff)


@kernel
def _least(totals: np.ndarray, minima: np.ndarray) -> float:
    """Also fills in each chunk's least. Floats of one sign order as integers, which vectorise."""
    bits, least_bits = totals.view(np.int64), minima.view(np.int64)
    least = np.inf
    for chunk in range(-(-len(totals) // _CHUNK)):
        part = bits[chunk * _CHUNK : (chunk + 1) * _CHUNK]
        lowest = part[0]
        for j in range(len(part)):
            lowest = min(lowest, part[j])
        least_bits[chunk] = lowest
        least = min(least, minima[chunk])
    return least


@kernel
def _predict(
    totals: np.ndarray, outcomes: np.ndarray, p: float, ties: tuple, scratch: tuple
) -> float:
    minima, votes = scratch
    least = _least(totals, minima)
    distance = np.sqrt(least) if p == 2 else least
    bound = distance + ties[0] * max(distance, 1.0)
    bound = (bound * bound if p == 2 else bound) + ties[1]
    votes[:] = 0
    count, total = 0, 0.0
    for chunk in range(-(-len(totals) // _CHUNK)):
        if minima[chunk] <= bound:
            for j in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, len(totals))):
                if totals[j] <= bound:
                    count, total = count + 1, total + outcomes[j]
                    if len(votes):
                        votes[int(outcomes[j])] += 1
    return float(votes.argmax()) if len(votes) else total / count


@kernel
def as_features_join(
    columns: tuple, weights: np.ndarray, p: float, ties: tuple, known: tuple, rows: np.ndarray
) -> np.ndarray:
    """Predictions with the first 1, 2, 3, ... features."""
    outcomes, n_classes = known
    count = len(outcomes)
    out, totals = np.empty((len(weights), len(rows))), np.empty((_ROWS_AT_ONCE, count))
    scratch = (np.empty(count // _CHUNK + 1), np.empty(n_classes, np.int64))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        totals[:] = 0
        for feature in range(len(weights)):
            for i in range(start, min(start + _ROWS_AT_ONCE, len(rows))):
                if feature and weights[feature] == 0:
                    out[feature, i] = out[feature - 1, i]
                    continue
                if rows[i] < count:
                    totals[i - start, rows[i]] = np.inf
                _add_terms(columns, feature, rows[i], weights[feature], p, totals[i - start])
                out[feature, i] = _predict(totals[i - start], outcomes, p, ties, scratch)
    return out


@kernel
def as_each_leaves(
    columns: tuple, p: float, ties: tuple, known: tuple, rows: np.ndarray
) -> np.ndarray:
    """Predictions with all features but one, for each, all of weight 1."""
    outcomes, n_classes = known
    count, n_features = len(outcomes), len(columns[0])
    out, totals = np.empty((n_features, len(rows))), np.empty((_ROWS_AT_ONCE, count))
    scratch = (np.empty(count // _CHUNK + 1), np.empty(n_classes, np.int64))
    near, theirs, rest = np.empty(count, np.uint64), np.empty(count), np.empty(count)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, len(rows))
        totals[:] = 0
        for feature in range(n_features):
            for i in range(start, stop):
                _add_terms(columns, feature, rows[i], 1.0, p, totals[i - start])
        for i in range(start, stop):
            row, full = rows[i], totals[i - start]
            if row < count:
                full[row] = np.inf
            # One term is at most 1, so no row beyond this can become the nearest.
            reach, size = (_least(full, scratch[0]) + 1) * (1 + 4 * ties[0]), 0
            for j in range(count):
                near[size], theirs[size] = j, outcomes[j]
                size += full[j] <= reach
            for feature in range(n_features):
                values, to_missing, dead = (
                    columns[0][feature],
                    columns[1][feature],
                    columns[2][feature],
                )
                own = values[row]
                for place in range(size):
                    other = near[place]
                    diff = abs(own - values[other]) - dead
                    if diff != diff:
                        diff = to_missing[other] if own != own else to_missing[row]
                    diff = min(max(diff, 0.0), 1.0)
                    rest[place] = abs(full[other] - (diff * diff if p == 2 else diff))
                out[feature, i] = _predict(rest[:size], theirs, p, ties, scratch)
    return out
