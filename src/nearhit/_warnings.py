"""The one warning class, so that users can filter all our advice at once."""

import inspect
import warnings
from collections.abc import Sequence


class NearhitWarning(UserWarning):
    """The result is computed as defined, but may mislead. The message names the remedy."""


def warn(message: str) -> None:
    """Warn at the line of the user's own code."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("nearhit", "sklearn"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, NearhitWarning, stacklevel=level)


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few of many names, for a message."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")
