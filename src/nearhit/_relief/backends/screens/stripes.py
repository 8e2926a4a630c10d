"""A screened search in steps that can run apart, and still compute each pair once.

The layout's positions are cut into stripes. Each pair of stripes gives partial lists to both, and a
stripe's partial lists then merge into its rows' candidates.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from nearhit._relief.backends.screens.lists import PartialLists, RowBlock
from nearhit._relief.backends.screens.search import ScreenedSearch
from nearhit._relief.core.blocks import Neighbors

T = TypeVar("T")


class Scale(NamedTuple):
    """Estimates from two searches of one table can share a list only if this agrees."""

    unit: float
    slack: int
    is_exact: bool
    capacity: int


def scale_of(search: object) -> Scale | None:
    """None if the search keeps no candidate lists."""
    if not isinstance(search, ScreenedSearch) or not search.lists_pay:
        return None
    screen = search.screen
    return Scale(screen.unit, screen.slack, screen.is_exact, search.capacity)


def guess(search: ScreenedSearch, stripe: RowBlock) -> np.ndarray:
    """The limits from which a stripe's lists start."""
    lists = search.empty_lists(search.n_rows)
    search.guess(lists, stripe)
    return lists.limits[:, slice(*stripe)].copy()


def cross(
    search: ScreenedSearch, limits: dict[RowBlock, np.ndarray]
) -> dict[RowBlock, PartialLists]:
    """The lists that two stripes give each other, or that one gives itself."""
    lists, stripes = search.empty_lists(search.n_rows), sorted(limits)
    for stripe in stripes:
        lists.limits[:, slice(*stripe)] = limits[stripe]
    tile = None  # reused, since Dask's workers pay page faults for every large new array
    for ours in search.row_blocks(stripes[0]):
        for theirs in search.row_blocks(stripes[-1]):
            if ours <= theirs:
                tile = search.push(lists, ours, theirs, tile)
    return {stripe: lists.take_out(stripe) for stripe in stripes}


def finish(
    search: ScreenedSearch,
    reduce: Callable[[Neighbors], T],
    stripe: RowBlock,
    parts: Iterable[PartialLists],
    positions: range,
) -> Iterator[T]:
    """Reduce the neighbours of some of a stripe's rows, given its lists from every stripe."""
    lists = search.empty_lists(search.n_rows)
    for part in parts:
        lists.merge(stripe, part)
    return search.map_lists(reduce, lists, positions)
