"""The compiled backend for a memory-mapped table, which keeps no copy of the table in memory."""

from nearhit._backends.dense import DenseBackend
from nearhit._backends.screens.panels import PanelScreen
from nearhit._core.blocks import Layout
from nearhit._core.metric import Metric
from nearhit._core.workers import Workers
from nearhit._data import scratch


class MappedRoute(DenseBackend):
    name = "memory-mapped"

    def __init__(self, metric: Metric, layout: Layout) -> None:
        super().__init__(metric, layout)
        self._capacity = scratch.SMALLEST_ON_DISK  # for float panels; the rest are packed again

    def screen(self, k: int, workers: Workers) -> PanelScreen | None:
        with scratch.on_disk(True):
            return super().screen(k, workers)
