"""Kernels that pick candidate lists from a block of estimates or distances.

There is a list for each query row and group, and its candidates are dealt out to lanes. The k-th
of the lanes' minima is at least the k-th of all, so it bounds the list. Only the few lanes with a
minimum within that bound are read again: to count their entries, and to copy them out.

A block is (values, own, edges): queries × candidates, the column at which each query meets itself,
and the first column of each group. `minima` and `places` are lists × lanes.
"""

import math

import numpy as np
from numba import cuda
from numba.extending import register_jitable

from nearhit._relief.backends.cuda.device import DeviceArray


@register_jitable
def _lane(block: tuple, which: int, lane: int) -> tuple:
    """A lane's query row, its first column, the end of its columns, and the one to leave out."""
    _, own, edges = block
    row, group = which // (len(edges) - 1), which % (len(edges) - 1)
    return row, edges[group] + lane, edges[group + 1], own[row]


@cuda.jit
def find_minima(block: tuple, minima: DeviceArray) -> None:
    values, n_lanes = block[0], minima.shape[1]
    for task in range(cuda.grid(1), minima.size, cuda.gridsize(1)):
        which, lane, least = task // n_lanes, task % n_lanes, math.inf
        row, start, stop, own = _lane(block, which, lane)
        for column in range(start, stop, n_lanes):
            if column != own:
                least = min(least, np.float64(values[row, column]))
        minima[which, lane] = least


@cuda.jit
def find_bounds(
    minima: DeviceArray, k: int, slack: float, chain: float, bounds: DeviceArray
) -> None:
    """Equal minima rank by lane, so exactly one lane of a list is its k-th."""
    n_lanes = minima.shape[1]
    for task in range(cuda.grid(1), minima.size, cuda.gridsize(1)):
        which, lane, rank = task // n_lanes, task % n_lanes, 0
        least = minima[which, lane]
        for other in range(n_lanes):
            if minima[which, other] < least or (minima[which, other] == least and other < lane):
                rank += 1
                if rank == k:
                    break
        if rank == k - 1:
            is_short = least == math.inf
            bounds[which] = least if is_short else least + slack + chain * max(least, 1.0)


@cuda.jit
def count_entries(
    block: tuple, minima: DeviceArray, bounds: DeviceArray, places: DeviceArray
) -> None:
    values, n_lanes = block[0], minima.shape[1]
    for task in range(cuda.grid(1), minima.size, cuda.gridsize(1)):
        which, lane, count = task // n_lanes, task % n_lanes, 0
        if minima[which, lane] <= bounds[which]:
            row, start, stop, own = _lane(block, which, lane)
            for column in range(start, stop, n_lanes):
                if column != own and values[row, column] <= bounds[which]:
                    count += 1
        places[which, lane] = count


@cuda.jit
def place_lanes(places: DeviceArray, sizes: DeviceArray) -> None:
    """Turn each lane's count into its first place in the list."""
    for which in range(cuda.grid(1), len(sizes), cuda.gridsize(1)):
        size = 0
        for lane in range(places.shape[1]):
            count = places[which, lane]
            places[which, lane] = size
            size += count
        sizes[which] = size


@cuda.jit
def copy_entries(
    block: tuple, found: tuple, first_list: int, starts: DeviceArray, out: DeviceArray
) -> None:
    """The columns and values of as many lists, from `first_list` on, as there are `starts`."""
    minima, bounds, places = found
    values, n_lanes = block[0], minima.shape[1]
    for task in range(cuda.grid(1), len(starts) * n_lanes, cuda.gridsize(1)):
        which, lane = first_list + task // n_lanes, task % n_lanes
        if minima[which, lane] <= bounds[which]:
            row, start, stop, own = _lane(block, which, lane)
            at = starts[task // n_lanes] + places[which, lane]
            for column in range(start, stop, n_lanes):
                if column != own and values[row, column] <= bounds[which]:
                    out[0][at], out[1][at] = column, values[row, column]
                    at += 1
