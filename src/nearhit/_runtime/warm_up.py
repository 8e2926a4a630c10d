"""When compiled kernels are worth waiting for. Numba loads slowly, so nothing here imports it."""

from nearhit._runtime.workers import forced

# Rough costs in seconds.
_LOADING = 0.6
_COMPILING = 5.0


class _WarmUp:
    """Kernels load once for a process, so it is the process that counts its time in NumPy.

    One small table then never waits for the compiler, and a loop over many soon runs compiled.
    Where kernels can be kept on disk, it pays to compile them for the next run's sake.
    """

    seconds = 0.0

    def is_paid_by(self, seconds: float) -> bool:
        self.seconds += seconds
        if _LOADING <= self.seconds < _COMPILING:
            from nearhit._runtime.jit import can_keep_kernels

            self.seconds = _COMPILING if can_keep_kernels() else self.seconds
        return self.seconds >= _COMPILING


WARM_UP = _WarmUp()


def takes_kernel(seconds_in_numpy: float) -> bool:
    """For a step whose kernel gives NumPy's result to the bit, so that a job may switch midway."""
    backend = forced().backend
    return backend == "compiled" if backend else WARM_UP.is_paid_by(seconds_in_numpy)
