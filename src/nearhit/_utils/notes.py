"""What a call assumed and warned of, which its result then carries."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from nearhit._utils.messages import RECORDING, Message, Option, Wording

P = ParamSpec("P")
T = TypeVar("T")

LOGGER = logging.getLogger("nearhit")


class Notes(list[str]):
    def add(self, *parts: str | Option | Wording) -> None:
        """It is also logged, so that a command can show it before a long search."""
        self.append(note := Message(*parts))
        LOGGER.info(note)


@contextmanager
def taking_notes() -> Iterator[Notes]:
    """The warnings of the block join the notes, whatever the warning filters let through."""
    token = RECORDING.set(notes := Notes())
    try:
        yield notes
    finally:
        RECORDING.reset(token)


def carrying_warnings(function: Callable[P, T]) -> Callable[P, T]:
    """Put a function's warnings first among the `notes` of its result."""

    @wraps(function)
    def recording(*arguments: Any, **options: Any) -> T:
        with taking_notes() as warnings:
            result: Any = function(*arguments, **options)
        result.notes[:0] = warnings
        return cast(T, result)

    return recording
