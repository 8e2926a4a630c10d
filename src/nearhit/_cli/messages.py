"""Notices for the person at the terminal. Results alone go to standard output."""

import logging
import shlex
import sys
from dataclasses import replace
from typing import Any, Literal

from nearhit._utils.flags import FLAGS
from nearhit._utils.messages import Option, for_command_line
from nearhit._utils.text import printable

_STYLES = {"note": "dim", "warning": "bold yellow", "error": "bold red"}


def tell(message: object, kind: Literal["note", "warning", "error"] = "note") -> None:
    prefix = "" if kind == "note" else f"{kind}: "
    message = printable(for_command_line(message, as_flag))
    if not sys.stderr.isatty():
        print(prefix + message, file=sys.stderr)
        return
    from rich.console import Console
    from rich.text import Text

    style = _STYLES[kind]
    Console(stderr=True).print(
        Text.assemble((prefix, style), message) if prefix else Text(message, style)
    )


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    tell(message, "warning")


class NoteTeller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.msg)


def with_flags(result: Any, command: str = "nearhit") -> Any:
    """The result, with notes that name flags in place of arguments."""
    notes = [type(note)(for_command_line(note, as_flag)) for note in result.notes]
    return replace(result, notes=notes, command=command)


def as_flag(option: Option) -> str:
    flag = FLAGS.get(option.name, option.name).replace("_", "-")
    if option.value is False:
        return f"--no-{flag}"
    return (
        f"--{flag}"
        if option.value is None or option.value is True
        else f"--{flag} {shlex.quote(str(option.value))}"
    )
