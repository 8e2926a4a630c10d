"""Nearest rows under a distance that is a fixed, sorted part plus a part that varies."""

import numpy as np

from nearhit._kernels.jit import kernel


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
) -> None:
    """Fill `out` (starts, members, distances) with sorted lists, for each row and group.

    `fixed` holds each row's others in order of the fixed part, and that part. `varying` holds a
    pattern for each row, and the other part between patterns. A list ends `reach` past its k-th.
    That part is never negative, so a walk ends once the fixed part alone is past every list's end.
    """
    order, parts = fixed
    patterns, between = varying
    starts, members, distances = out
    n_groups, n_others = len(sizes), order.shape[1]
    found = np.empty((n_groups, n_others + 1), np.int64)
    far = np.empty((n_groups, n_others + 1))
    counts, bounds = np.empty(n_groups, np.uint64), np.empty(n_groups)
    one, done = np.uint64(1), np.uint64(0)
    starts[0] = 0
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        ours = np.uint64(patterns[row])
        for group in range(n_groups):
            counts[group], far[group, 0] = 0, -np.inf  # place 0 stops the insertion
            bounds[group] = np.inf if sizes[group] > (group == groups[row]) else -np.inf
        at, widest = np.uint64(0), np.inf
        while at < n_others and parts[row, at] <= widest:
            for step in range(at, np.uint64(min(np.int64(at) + 8, n_others))):
                other = np.uint64(order[row, step])
                theirs = np.uint64(groups[other])
                distance = parts[row, step] + between[ours, np.uint64(patterns[other])]
                if distance > bounds[theirs]:
                    continue
                count = slot = counts[theirs] + one
                while far[theirs, slot - one] > distance:
                    far[theirs, slot] = far[theirs, slot - one]
                    found[theirs, slot] = found[theirs, slot - one]
                    slot -= one
                far[theirs, slot], found[theirs, slot], counts[theirs] = distance, other, count
                bounds[theirs] = far[theirs, np.uint64(k)] + reach if count >= k else np.inf
            at, widest = at + np.uint64(8), -np.inf
            for group in range(n_groups):
                widest = max(widest, bounds[group])
        for group in range(n_groups):
            for slot in range(one, counts[group] + one):
                members[done], distances[done] = found[group, slot], far[group, slot]
                done += np.uint64(far[group, slot] <= bounds[group])
            starts[place * n_groups + group + 1] = done
