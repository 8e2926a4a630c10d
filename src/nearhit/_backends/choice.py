"""Choose between NumPy, which starts at once, and kernels, which must be loaded or compiled.

A process takes the NumPy backend until the time that it has spent there, with the job at hand, would
have paid for the kernels. So one small table never waits for the compiler, and a loop over many
soon runs compiled.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from nearhit._backends.numpy_backend import NumpyBackend
from nearhit._backends.screens.protocols import Backend
from nearhit._core.blocks import Layout
from nearhit._core.metric import Metric, is_steep_ramp
from nearhit._data.genotypes import MOST_UNPACKED, GenomeTable
from nearhit._data.sparse import SparseTable

RouteName = Literal["numpy", "compiled"]
Shortcut = Literal["tree", "counts", "means"]

# Rough costs in seconds. They only decide which backend runs.
_NUMPY_NUMBER = 2e-9
_NUMPY_CODE = 1.4e-9
_NUMPY_PAIR = 1.2e-8
_NOT_WORTH_PACKING = 3e-4
_LOADING = 0.6
_COMPILING = 8.0


class _State:
    forced: RouteName | None = None
    spent_in_numpy = 0.0
    loaded = False
    shortcuts: tuple[str, ...] | None = None


@contextmanager
def forced_backend(name: RouteName) -> Iterator[None]:
    """For tests and benchmarks: take one backend wherever it can serve."""
    before, _State.forced = _State.forced, name
    try:
        yield
    finally:
        _State.forced = before


@contextmanager
def forced_shortcuts(*names: Shortcut) -> Iterator[None]:
    """For tests and benchmarks: take these shortcuts wherever they can serve, and no others."""
    before, _State.shortcuts = _State.shortcuts, names
    try:
        yield
    finally:
        _State.shortcuts = before


def takes_shortcut(name: Shortcut, pays: bool) -> bool:
    return pays if _State.shortcuts is None else name in _State.shortcuts


def build_route(metric: Metric, layout: Layout, n_pairs: float, most_seconds: float) -> Backend:
    if isinstance(metric.table, SparseTable | GenomeTable):
        return _compact_route(metric, layout, n_pairs, most_seconds)
    if choose_route(metric, n_pairs, most_seconds) == "numpy":
        return NumpyBackend(metric, layout)
    if metric.table.is_mapped:
        from nearhit._engine.mapped_route import MappedRoute

        return MappedRoute(metric, layout)
    from nearhit._backends.dense import DenseBackend  # importing Numba takes a while

    return DenseBackend(metric, layout)


def _compact_route(metric: Metric, layout: Layout, n_pairs: float, most_seconds: float) -> Backend:
    table = metric.table
    if isinstance(table, SparseTable):
        from nearhit._backends.sparse import SparseBackend

        return SparseBackend(metric, table, layout)
    assert isinstance(table, GenomeTable)
    has_own_diffs = not all(map(is_steep_ramp, metric.functions.values()))
    usual = replace(metric, functions={}, p=1)  # the planes serve every ramp and every power
    is_small = table.n_rows * table.n_features <= MOST_UNPACKED
    if has_own_diffs or (is_small and choose_route(usual, n_pairs, most_seconds) == "numpy"):
        return NumpyBackend(metric.on(table.plain("diff")), layout)
    from nearhit._backends.genotypes import GenotypeBackend

    return GenotypeBackend(metric, table, layout)


def choose_route(metric: Metric, n_pairs: float, most_seconds: float) -> RouteName:
    if metric.functions or metric.p not in (1, 2):
        return "numpy"
    if _State.forced:
        return _State.forced
    n_numbers, n_codes = len(metric.table.numeric), len(metric.table.nominal)
    seconds = n_pairs * (_NUMPY_PAIR + _NUMPY_NUMBER * n_numbers + _NUMPY_CODE * n_codes)
    if seconds < _NOT_WORTH_PACKING:
        return "numpy"
    if not _State.loaded:
        _State.spent_in_numpy += min(seconds, most_seconds)
        if _State.spent_in_numpy < _LOADING:
            return "numpy"
        if _State.spent_in_numpy < _COMPILING and not _are_on_disk():
            return "numpy"
        _State.loaded = True
    return "compiled"


def _are_on_disk() -> bool:
    from nearhit._kernels.candidates import sort_lists

    folder = sort_lists.stats.cache_path
    return folder is not None and any(Path(folder).glob("tiles.*.nbi"))
