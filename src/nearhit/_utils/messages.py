"""Errors and warnings. One that names an option holds it as a field, so that Python can show an
argument and the command line a flag."""

import difflib
import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import NamedTuple, Self


class NearhitWarning(UserWarning):
    """The result is computed as defined, but may mislead. The message names the remedy.

    Examples
    --------
    >>> import warnings, nearhit
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", nearhit.NearhitWarning)
    ...     scorer = nearhit.ReliefF().fit([[0], [1], [5]], ["a", "a", "b"])
    """


class Option(NamedTuple):
    """An argument by its name in Python, alone or with a value."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class Wording(NamedTuple):
    """Words that differ between Python and the command line in more than an option's name."""

    python: str
    command_line: str

    def __str__(self) -> str:
        return self.python


class Message(str):
    """Text as Python's users read it, which remembers its parts."""

    parts: tuple[str | Option | Wording, ...]

    def __new__(cls, *parts: str | Option | Wording) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message


class Caution(Message):
    """A note that was also given as a warning."""


class Refusal(Message):
    """A note on why a file can't be used as it is."""


# The notes of the call that is running, if its result is to carry its warnings.
RECORDING: ContextVar[list[str] | None] = ContextVar("recording", default=None)


def for_command_line(message: object, as_flag: Callable[[Option], str]) -> str:
    """The text of a message, an error or a warning, with flags in place of arguments."""
    if isinstance(message, BaseException) and len(message.args) == 1:
        message = message.args[0]
    if isinstance(message, Message):
        return "".join(for_command_line(part, as_flag) for part in message.parts)
    if isinstance(message, Wording):
        return message.command_line
    return as_flag(message) if isinstance(message, Option) else str(message)


def warn(*parts: str | Option | Wording) -> None:
    """Warn at the line of the user's own code."""
    if (notes := RECORDING.get()) is not None:
        notes.append(Caution(*parts))
    depth, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in _LIBRARIES:
        depth, frame = depth + 1, frame.f_back
    warnings.warn(NearhitWarning(Message(*parts)), stacklevel=depth)


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few of many names, for a message."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")


def did_you_mean(wanted: str, names: Iterable[str], otherwise: str) -> str:
    """A question about the closest name, or else another remedy."""
    folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(wanted.casefold(), folded, n=1)
    return f"Did you mean {folded[close[0]]!r}?" if close else otherwise


_LIBRARIES = ("nearhit", "sklearn", "contextlib")
SELECT_FIRST = Wording(
    "Keep the best columns first, with a scorer's transform",
    "Keep the best columns first, with nearhit select",
)
