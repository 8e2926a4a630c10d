"""The one way in which kernels are compiled."""

import sys
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import event


class _Notice(event.Listener):
    """Tells a terminal why nothing happens. Numba sends no event for what it finds on disk."""

    is_given = False

    def on_start(self, compiling: Any) -> None:
        is_ours = str(compiling.data["dispatcher"].__module__).startswith("nearhit.")
        if is_ours and not self.is_given and sys.stderr is not None and sys.stderr.isatty():
            self.is_given = True
            print("nearhit: compiling for this processor, once", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL, and keep the result on disk where that is possible."""
    # Sums may be reordered, but NaN marks a missing value and must keep its meaning.
    options = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return njit(**options)(function)
