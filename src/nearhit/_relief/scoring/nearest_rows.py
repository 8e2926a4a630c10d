"""Relief's engine with no target: each row's nearest."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from nearhit._data.table import Table
from nearhit._relief.backends.choice import choose
from nearhit._relief.core.blocks import Neighbors
from nearhit._relief.core.metric import Metric
from nearhit._runtime.workers import Workers

T = TypeVar("T")


def nearest(
    table: Table, weights: np.ndarray, k: int, workers: Workers, reduce: Callable[[Neighbors], T]
) -> Iterator[T]:
    """Reduce blocks of each row's k nearest, with their weighted Manhattan distances."""
    backend = choose(Metric.build(table, weights=weights), np.zeros(table.n_rows, np.intp), workers)
    return backend.nearest(k, "distances")(reduce, None)
