"""Nearest rows under a distance that is a fixed, sorted part plus a part that varies."""

import numpy as np

from nearhit._runtime.jit import kernel

_STRIDE = 24


@kernel
def walk(
    rows: np.ndarray,
    fixed: tuple[np.ndarray, np.ndarray],
    varying: tuple[np.ndarray, np.ndarray],
    groups: np.ndarray,
    sizes: np.ndarray,
    k: int,
    reach: float,
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Fill `out` (starts, members, distances) with sorted lists, for each row and group.

    Returns how many rows there was room for.

    `fixed` holds each row's others in order of the fixed part, and that part. `varying` holds a
    pattern for each row, and the other part between patterns. A list ends `reach` past its k-th.
    That part is never negative, so a walk ends once the fixed part alone is past every list's end.
    """
    order, parts = fixed
    patterns, between = varying
    starts, members, distances = out
    n_groups, n_others = len(sizes), order.shape[1]
    found = np.empty((n_groups, n_others + 2), np.int64)
    far = np.empty((n_groups, n_others + 2))
    counts, bounds = np.empty(n_groups, np.uint64), np.empty(n_groups)
    in_order = np.empty(n_groups, np.uint64)
    one, done = np.uint64(1), np.uint64(0)
    starts[0] = 0
    for place in range(len(rows)):
        if np.int64(done) + n_others > len(members):
            return place
        row = np.uint64(rows[place])
        ours = np.uint64(patterns[row])
        for group in range(n_groups):
            counts[group], in_order[group], far[group, 0] = (
                0,
                0,
                -np.inf,
            )  # place 0 stops the insertion
            bounds[group] = np.inf if sizes[group] > (group == groups[row]) else -np.inf
        at, widest = np.uint64(0), np.inf
        while at < n_others and parts[row, at] <= widest:
            # Rows are appended without a branch, and sorted in afterwards.
            for step in range(at, np.uint64(min(np.int64(at) + _STRIDE, n_others))):
                other = np.uint64(order[row, step])
                theirs = np.uint64(groups[other])
                distance = parts[row, step] + between[ours, np.uint64(patterns[other])]
                slot = counts[theirs] + one
                far[theirs, slot], found[theirs, slot] = distance, other
                counts[theirs] = slot - np.uint64(distance > bounds[theirs])
            at, widest = at + np.uint64(_STRIDE), -np.inf
            for group in range(n_groups):
                for slot in range(in_order[group] + one, counts[group] + one):
                    distance, member = far[group, slot], found[group, slot]
                    while far[group, slot - one] > distance:
                        far[group, slot] = far[group, slot - one]
                        found[group, slot] = found[group, slot - one]
                        slot -= one
                    far[group, slot], found[group, slot] = distance, member
                if counts[group] >= k:
                    bounds[group] = far[group, np.uint64(k)] + reach
                    while far[group, counts[group]] > bounds[group]:
                        counts[group] -= one
                in_order[group], widest = counts[group], max(widest, bounds[group])
        for group in range(n_groups):
            for slot in range(one, counts[group] + one):
                members[done], distances[done] = found[group, slot], far[group, slot]
                done += one
            starts[place * n_groups + group + 1] = done
    return len(rows)
