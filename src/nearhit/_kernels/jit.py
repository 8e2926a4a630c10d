"""The one way in which kernels are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult
from numba.core.typing import Signature

# What an intrinsic returns: its signature, and the function that writes its code.
Intrinsic = tuple[Signature, Callable[..., object]]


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
    # Sums may be reordered, but NaN marks a missing value and must keep its meaning.
    options = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    compiled = njit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _Cache(function)  # what cache=True does, with Numba's own class
    return compiled
