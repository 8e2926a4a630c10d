"""The one way in which kernels are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult
from numba.core.typing import Signature
from numba.extending import intrinsic

# What an intrinsic returns: its signature, and the function that writes its code.
Intrinsic = tuple[Signature, Callable[..., object]]

_OPTIONS = {
    "nogil": True,
    # Sums may be reordered, but NaN marks a missing value and must keep its meaning.
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class _Notice(event.Listener):
    """Tells a terminal why nothing happens. Numba sends no event for what it finds on disk."""

    is_given = False

    def on_start(self, compiling: event.Event) -> None:
        is_ours = str(compiling.data["dispatcher"].__module__).startswith("nearhit.")
        if is_ours and not self.is_given and sys.stderr is not None and sys.stderr.isatty():
            self.is_given = True
            print("nearhit: compiling for this processor, once", file=sys.stderr)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


class _Cache(FunctionCache):
    """A cache only saves time, so one that is damaged or can't be written costs only that."""

    def load_overload(self, signature: object, context: object) -> CompileResult | None:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        with suppress(Exception):  # saving reads the index first
            super().save_overload(signature, compiled)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the result on disk where that is possible."""
    return _cached(function, **_OPTIONS)


def plain_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing. Without reference counts, it compiles much sooner."""
    return _cached(function, _nrt=False, **_OPTIONS)


def strict_kernel(function: Callable[..., Any]) -> Any:
    """A plain kernel that rounds each operation as it is written."""
    return _cached(function, _nrt=False, **_OPTIONS | {"fastmath": False})


@cache
def can_keep_kernels() -> bool:
    return isinstance(kernel(kernel)._cache, _Cache)


def helper(function: Callable[..., Any]) -> Any:
    """A part of plain kernels, which Python never calls."""
    return njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function)


def _cached(function: Callable[..., Any], **options: object) -> Any:
    compiled = njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _Cache(function)  # what cache=True does, with Numba's own class
    return compiled


@intrinsic
def lowest_bit(_: object, bits: types.Type) -> Intrinsic:
    """The place of the lowest bit that is set. One must be."""
    return types.int64(bits), lambda _, b, __, values: b.cttz(values[0], ir.IntType(1)(1))
