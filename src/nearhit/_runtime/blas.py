"""Keep BLAS to one thread while a job makes thousands of small products.

NumPy and SciPy each bring a pool whose idle threads spin. Together they take the cores from each
other and from the job, which then runs about twice as long.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


class _Limit:
    """It is the process's, so of jobs that overlap, the first sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._n_jobs, self._undoing = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._n_jobs:
                self._undoing.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._n_jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_jobs -= 1
                if not self._n_jobs:
                    self._undoing.close()


one_blas_thread = _Limit()
