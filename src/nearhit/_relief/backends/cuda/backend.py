"""The GPU's backend: distances and sums on the device, and a search that stays there."""

from nearhit._relief.backends.cuda.distances import DeviceDistances
from nearhit._relief.backends.cuda.search import CudaSearch
from nearhit._relief.core.backend import BlockMap
from nearhit._relief.core.blocks import Need, Neighbors


class CudaBackend(DeviceDistances):
    def nearest(self, k: int, need: Need) -> BlockMap[Neighbors]:
        return CudaSearch(self, self.layout.at_most(k), need).map
