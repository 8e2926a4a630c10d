"""The GPU's backend: distances and sums on the device, and a search that stays there."""

from nearhit._backends.cuda.distances import DeviceDistances
from nearhit._backends.cuda.search import CudaSearch
from nearhit._core.blocks import Need


class CudaBackend(DeviceDistances):
    def search(self, k: int, need: Need) -> CudaSearch:
        return CudaSearch(self, k, need)
