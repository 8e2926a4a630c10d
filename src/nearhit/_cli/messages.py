"""Notices for the person at the terminal. Results alone go to standard output."""

import sys
from dataclasses import dataclass, field
from typing import Any, Literal

from nearhit._text import printable

_STYLES = {"note": "dim", "warning": "bold yellow", "error": "bold red"}


@dataclass
class Transcript:
    """The command that is running and what it has told, by kind, for a report to repeat."""

    command: str = ""
    messages: list[tuple[str, str]] = field(default_factory=list)


TRANSCRIPT = Transcript()


def tell(message: str, kind: Literal["note", "warning", "error"] = "note") -> None:
    TRANSCRIPT.messages.append((kind, message))
    prefix, message = "" if kind == "note" else f"{kind}: ", printable(message)
    if not sys.stderr.isatty():
        print(prefix + message, file=sys.stderr)
        return
    from rich.console import Console
    from rich.text import Text

    style = _STYLES[kind]
    Console(stderr=True).print(
        Text.assemble((prefix, style), message) if prefix else Text(message, style)
    )


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(str(message), "warning")
