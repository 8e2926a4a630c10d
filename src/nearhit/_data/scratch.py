"""Large arrays that are derived from a memory-mapped one go to temporary files, not to memory."""

import math
import mmap
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

from nearhit._runtime.memory import TooLargeError, require_memory

SMALLEST_ON_DISK = 2**23  # bytes
_CELLS_AT_ONCE = 2**16
_WAYS_OUT = (
    "Give fewer rows or columns, a memory-mapped array (numpy.load(..., mmap_mode='r')), or a Dask "
    "collection on a cluster."
)
_ON_DISK = ContextVar("on_disk", default=False)


def is_mapped(array: object) -> bool:
    """Whether an array is a view of a file."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array.obj if isinstance(array, memoryview) else array, mmap.mmap)


@contextmanager
def on_disk(wanted: bool) -> Iterator[None]:
    """Within this, `empty` maps files."""
    token = _ON_DISK.set(wanted)
    try:
        yield
    finally:
        _ON_DISK.reset(token)


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < SMALLEST_ON_DISK or not _ON_DISK.get():
        require_memory(size, "A working copy of the table", _WAYS_OUT)
        return np.empty(shape, dtype)
    folder = tempfile.gettempdir()
    if size > (free := shutil.disk_usage(folder).free):
        raise TooLargeError(
            f"The memory-mapped array needs {size / 1e9:,.1f} GB of temporary space, but {folder} "
            f"has {free / 1e9:,.1f} GB. Set TMPDIR to a larger disk, or give fewer rows or columns."
        )
    with tempfile.TemporaryFile() as file:  # it is gone with the last view
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def blocks(values: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Rectangles that are read in long stretches, whichever way the array lies."""
    n_rows, n_columns = values.shape
    by_column = abs(values.strides[0]) < abs(values.strides[1])
    width = max(1, min(n_columns, 256 if by_column else _CELLS_AT_ONCE))
    height = _CELLS_AT_ONCE // width
    for left in range(0, n_columns, width):
        for top in range(0, n_rows, height):
            yield slice(top, top + height), slice(left, left + width)


def row_major(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The array itself if it has that order and type, and else a copy."""
    if values.dtype == dtype and values.flags.c_contiguous and values.flags.aligned:
        return values
    copy = empty(values.shape, dtype)
    for block in blocks(values):
        copy[block] = values[block]
    return copy


def take(values: np.ndarray, chosen: np.ndarray, axis: int) -> np.ndarray:
    """Some rows or columns, by position, in row-major order."""
    shape = (len(chosen), values.shape[1]) if axis == 0 else (len(values), len(chosen))
    taken = empty(shape, values.dtype)
    if values.flags.c_contiguous and values.flags.aligned:
        return values.take(chosen, axis, taken, mode="wrap") if taken.size else taken
    for rows, columns in blocks(taken):
        part = values[chosen[rows], columns] if axis == 0 else values[rows, chosen[columns]]
        taken[rows, columns] = part
    return taken


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = empty((size + 64,), np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
