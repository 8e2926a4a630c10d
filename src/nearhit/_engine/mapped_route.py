"""The compiled route for a memory-mapped table, which keeps no copy of the table in memory."""

from nearhit._data import scratch
from nearhit._engine.blocks import Layout
from nearhit._engine.compiled_route import CompiledRoute
from nearhit._engine.metric import Metric
from nearhit._engine.panel_screen import PanelScreen
from nearhit._engine.workers import Workers


class MappedRoute(CompiledRoute):
    name = "memory-mapped"

    def __init__(self, metric: Metric, layout: Layout) -> None:
        super().__init__(metric, layout)
        self._room = scratch.SMALLEST_ON_DISK  # for float panels; the rest are packed again

    def screen(self, k: int, workers: Workers) -> PanelScreen | None:
        with scratch.on_disk(True):
            return super().screen(k, workers)
