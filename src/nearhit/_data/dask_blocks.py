"""Dask arrays and data frames, as lists of blocks of whole rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from nearhit._data.containers import check_dimensions
from nearhit._runtime.cluster import Cluster
from nearhit._runtime.memory import TooLargeError, require_memory
from nearhit._utils.lazy import is_dask

_COPIES_OF_A_BLOCK = 3  # as it is read, as it is encoded, and in transit
_LARGEST_BLOCK = 2**27
_BYTES_PER_TARGET = 100  # with all that is derived from it


class Blocks(NamedTuple):
    """Futures, none of them of an empty block."""

    futures: list[Future]
    n_rows: int
    n_bytes: int

    def gather(self) -> Any:
        blocks = [future.result() for future in self.futures]
        if not isinstance(blocks[0], np.ndarray):
            from dask.dataframe.dispatch import concat  # unlike pandas, it keeps categories

            return concat(blocks)
        is_masked = any(map(np.ma.isMaskedArray, blocks))
        return np.ma.concatenate(blocks) if is_masked else np.concatenate(blocks)


def require_capacity(cluster: Cluster, n_bytes: float, job: str, ways_out: str) -> None:
    if n_bytes > cluster.task_capacity:
        raise TooLargeError(
            f"{job} needs about {n_bytes / 1e6:,.0f} MB of memory, but a thread of the smallest "
            f"worker has {cluster.task_capacity / 1e6:,.0f} MB. {ways_out}, or give the workers "
            "more memory or fewer threads."
        )


def read(cluster: Cluster, X: Any, y: Any) -> tuple[Any, Any]:
    """A Dask X as `Blocks`, which stay in the cluster, and a Dask y in memory."""
    if not is_dask(X) and not is_dask(y):
        return X, y
    if is_dask(X):
        _check_kind(X, "X")
        check_dimensions(X.ndim)
        X = _whole_rows(cluster, X) if hasattr(X, "chunks") else X
    if is_dask(y):
        _check_kind(y, "y")
        if hasattr(y, "chunks") and not math.isnan(y.size):
            job = f"A target of {y.size:,} values"
            require_memory(y.size * _BYTES_PER_TARGET, job, "Give one column, or fewer rows.")
    # Computed apart, the two might come out of a shuffle in different orders. But Dask warns if
    # an array and a data frame share a call.
    lazy, persist = [each for each in (X, y) if is_dask(each)], cluster.client.persist
    are_alike = hasattr(lazy[0], "chunks") == hasattr(lazy[-1], "chunks")
    held = persist(lazy) if are_alike else [persist(each) for each in lazy]
    return (
        _blocks(cluster, held[0]) if is_dask(X) else X,
        cluster.client.compute(held[-1]).result() if is_dask(y) else y,
    )


def gathered(cluster: Cluster, X: Any, y: Any, *others: Any) -> list[Any]:
    """All in this process."""
    X, y = read(cluster, X, y)
    if isinstance(X, Blocks):
        job = "The search takes the whole table on this machine, which"
        require_memory(_COPIES_OF_A_BLOCK * X.n_bytes, job, "Give fewer rows or features.")
        X = X.gather()
    return [X, y, *(each.compute() if is_dask(each) else each for each in others)]


def _blocks(cluster: Cluster, X: Any) -> Blocks:
    lazy = X.to_delayed().ravel() if hasattr(X, "chunks") else X.to_delayed()
    futures = cluster.client.compute(list(lazy))
    sizes = cluster.client.gather([cluster.submit(_measure, future) for future in futures])
    lengths, n_bytes = np.array(sizes).T
    if lengths.sum() < 2:
        raise ValueError(
            f"X has {lengths.sum()} sample(s), but Relief compares rows, so give it at least 2."
        )
    _require_capacity_for_block(cluster, n_bytes.max())
    filled = [future for future, length in zip(futures, lengths, strict=True) if length]
    return Blocks(filled, int(lengths.sum()), int(n_bytes.sum()))


def _check_kind(data: Any, name: str) -> None:
    meta = getattr(data, "_meta", None)  # Dask's documented sample of a block
    if not isinstance(meta, np.ndarray) and not hasattr(meta, "iloc"):
        kind = type(data).__name__ + ("" if meta is None else f" of {type(meta).__name__} blocks")
        raise ValueError(
            f"{name} is a Dask {kind}. Give a Dask array of NumPy blocks or a Dask data frame, "
            "or compute it and set device='dask'."
        )


def _whole_rows(cluster: Cluster, X: Any) -> Any:
    if math.isnan(X.size):
        X = X[...].compute_chunk_sizes() if X.numblocks[1] > 1 else X
    if math.isnan(X.size):
        return X
    _require_capacity_for_block(cluster, math.prod(X.chunksize) * X.itemsize)
    if X.numblocks[1] == 1:
        return X
    most = min(_LARGEST_BLOCK, cluster.task_capacity / _COPIES_OF_A_BLOCK / 2)
    return X.rechunk((max(1, min(X.chunksize[0], int(most / (X.shape[1] * X.itemsize)))), -1))


def _require_capacity_for_block(cluster: Cluster, n_bytes: float) -> None:
    ways_out = "Cut X into smaller pieces where it is read, or with rechunk or repartition"
    require_capacity(cluster, _COPIES_OF_A_BLOCK * n_bytes, "The largest partition of X", ways_out)


def _measure(block: Any) -> tuple[int, int]:
    if isinstance(block, np.ndarray):
        return len(block), block.nbytes
    return len(block), int(block.memory_usage(deep=True).sum())
