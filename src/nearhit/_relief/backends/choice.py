"""Which backend serves a job. Each is imported only when it is chosen, since Numba loads slowly."""

import math
from dataclasses import replace

import numpy as np

from nearhit._data.genotypes import MOST_UNPACKED, Packed
from nearhit._data.sparse import Sparse
from nearhit._relief.backends.numpy_backend import NumpyBackend
from nearhit._relief.core.backend import Backend, Job
from nearhit._relief.core.blocks import Layout
from nearhit._relief.core.metric import Metric
from nearhit._runtime.warm_up import WARM_UP
from nearhit._runtime.workers import Workers

# Rough costs in seconds. They only decide which backend runs.
_NUMPY_NUMBER = 2e-9
_NUMPY_CODE = 1.4e-9
_NUMPY_PAIR = 1.2e-8
_NOT_WORTH_PACKING = 3e-4


def choose(
    metric: Metric,
    groups: np.ndarray,
    workers: Workers,
    n_queries: int | None = None,
    seconds: float = math.inf,
) -> Backend:
    """`groups` divides the rows, by class or not at all. A negative group is nobody's neighbour.

    How many rows will be query rows, and for how many seconds at most, only help to choose.
    """
    backend = _build(Job(metric, Layout(groups), workers, n_queries), seconds)
    workers.say(f"{backend.name} backend, {workers.n_threads} thread(s)")
    return backend


def _build(job: Job, seconds: float) -> Backend:
    metric, table = job.metric, job.metric.table
    if job.workers.device == "cuda":
        from nearhit._relief.backends.cuda.backend import CudaBackend

        return CudaBackend(job)
    match table.storage:
        case Sparse() as storage:
            from nearhit._relief.backends.sparse import SparseBackend

            return SparseBackend(job, storage)
        case Packed() as storage:
            usual = replace(metric, functions={}, p=1)  # the planes serve every ramp and power
            is_large = table.n_rows * table.n_features > MOST_UNPACKED
            if not metric.user_diffs and (
                is_large or kernels_pay(usual, job.workers, job.n_pairs, seconds)
            ):
                from nearhit._relief.backends.genotypes import GenotypeBackend

                return GenotypeBackend(job, storage)
        case _ if kernels_pay(metric, job.workers, job.n_pairs, seconds):
            from nearhit._relief.backends.dense import DenseBackend

            return DenseBackend(job)
    return NumpyBackend(replace(job, metric=metric.on(table.unpacked("diff"))))


def check_device(device: str) -> None:
    """Refuse a GPU that is not there, before any work is done."""
    if device == "cuda":
        from nearhit._relief.backends.cuda.device import require_gpu

        require_gpu()


def kernels_pay(
    metric: Metric, workers: Workers, n_pairs: float, seconds: float = math.inf
) -> bool:
    """Whether compiled kernels can serve so many pairs of rows, and are worth waiting for."""
    if metric.functions or metric.p not in (1, 2):
        return False
    if workers.forced.backend:
        return workers.forced.backend == "compiled"
    n_numbers, n_codes = len(metric.table.numeric), len(metric.table.nominal)
    in_numpy = n_pairs * (_NUMPY_PAIR + _NUMPY_NUMBER * n_numbers + _NUMPY_CODE * n_codes)
    return in_numpy >= _NOT_WORTH_PACKING and WARM_UP.is_paid_by(min(in_numpy, seconds))
