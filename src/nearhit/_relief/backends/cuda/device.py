"""The GPU itself: whether there is one, its memory, and launches."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numba import cuda
from numba.cuda.core import config
from numba.cuda.cudadrv import driver, nvvm
from numpy.typing import DTypeLike

from nearhit._utils.messages import Message, Option

CUDA, _CPU = Message(Option("device", "cuda")), Option("device", "cpu")
if TYPE_CHECKING:  # the simulator has another class
    from numba.cuda.cudadrv.devicearray import DeviceNDArray

DeviceArray: TypeAlias = "DeviceNDArray"

THREADS = 256
MOST_BLOCKS = 2**14  # a thread that has several tasks strides over them
BLOCK_BYTES = 2**30
_BLOCKS_KEPT_FREE = 3
_OUT_OF_MEMORY = 2  # the driver's code

# Threads take turns at the device, so that its scratch memory does not grow with their number.
TURN = threading.RLock()


def name() -> str:
    return "CUDA simulator" if config.ENABLE_CUDASIM else "CUDA"


def require_gpu() -> None:
    if config.ENABLE_CUDASIM:
        return
    try:
        reason = None if len(cuda.gpus) else "NO_DEVICE"
    except cuda.CudaSupportError as error:
        reason = " ".join(str(error).split())
    if reason is None and nvvm.is_available():
        return
    if reason is None:
        fault = 'found no CUDA compiler. Install it: pip install "nearhit[cuda]"'
    elif "NO_DEVICE" in reason:
        fault = "found NVIDIA's driver, but no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES"
    elif "cannot be found" in reason:
        fault = "found no NVIDIA driver. Install one for CUDA 12 or later"
    else:
        fault = f"could not start NVIDIA's driver ({reason}). Check that nvidia-smi runs"
    raise ValueError(Message(CUDA, f" {fault}, or give ", _CPU, "."))


@contextmanager
def _allocating() -> Iterator[None]:
    try:
        yield
    except driver.CudaAPIError as error:
        if error.code != _OUT_OF_MEMORY:
            raise
        fault = " ran out of the GPU's memory. End other jobs on it, or give "
        raise ValueError(Message(CUDA, fault, _CPU, ".")) from error


def empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> DeviceArray:
    with _allocating():
        return cuda.device_array(shape, dtype)


def upload(array: np.ndarray, dtype: DTypeLike | None = None) -> DeviceArray:
    with _allocating():
        return cuda.to_device(np.ascontiguousarray(array, dtype))


def has_capacity(n_bytes: int) -> bool:
    """Whether what was just copied leaves enough for scratch and a passing block, or is slight."""
    free = cuda.current_context().get_memory_info().free
    return bool(free >= min(_BLOCKS_KEPT_FREE * BLOCK_BYTES, 16 * n_bytes))


class Held:
    """Arrays that are copied when first needed, and stay on the device if it has room."""

    def __init__(self, make: Callable[..., tuple[np.ndarray, ...]], *arguments: object) -> None:
        self._make, self._arguments = make, arguments
        self._kept: tuple[DeviceArray, ...] | None = None

    def __call__(self) -> tuple[DeviceArray, ...]:
        with TURN:
            if self._kept is not None:
                return self._kept
            arrays = tuple(map(upload, self._make(*self._arguments)))
            if has_capacity(sum(array.nbytes for array in arrays)):
                self._kept = arrays
            return arrays


def launch(
    kernel: Any, blocks: int | tuple[int, int], threads: int | tuple[int, int], *arguments: object
) -> None:
    with TURN:
        # A small table makes a small grid, which is nothing that a user could mend.
        before, config.CUDA_LOW_OCCUPANCY_WARNINGS = config.CUDA_LOW_OCCUPANCY_WARNINGS, 0
        try:
            kernel[blocks, threads](*arguments)
        finally:
            config.CUDA_LOW_OCCUPANCY_WARNINGS = before


def for_each(kernel: Any, n_tasks: int, *arguments: object) -> None:
    """Launch a kernel that strides over its tasks."""
    if n_tasks:
        launch(kernel, min(-(-int(n_tasks) // THREADS), MOST_BLOCKS), THREADS, *arguments)
