"""Notices for the person at the terminal. Results alone go to standard output."""

import shlex
import sys
from dataclasses import dataclass, field
from typing import Literal

from nearhit._utils.messages import Option, for_command_line
from nearhit._utils.text import printable

# The arguments whose flags have other names.
_SHORT_NAMES = {
    "categorical_features": "categorical",
    "n_features_to_select": "keep",
    "n_iterations": "iterations",
    "n_jobs": "jobs",
    "n_neighbors": "neighbors",
    "n_permutations": "permutations",
    "n_resamples": "resamples",
    "n_subsets": "subsets",
    "random_state": "seed",
}
ARGUMENTS = {short: argument for argument, short in _SHORT_NAMES.items()}
_STYLES = {"note": "dim", "warning": "bold yellow", "error": "bold red"}


@dataclass
class Transcript:
    """The command that is running and what it has told, by kind, for a report to repeat."""

    command: str = ""
    messages: list[tuple[str, str]] = field(default_factory=list)


TRANSCRIPT = Transcript()


def tell(message: object, kind: Literal["note", "warning", "error"] = "note") -> None:
    message = for_command_line(message, as_flag)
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


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    tell(message, "warning")


def as_flag(option: Option) -> str:
    flag = _SHORT_NAMES.get(option.name, option.name).replace("_", "-")
    if option.value is False:
        return f"--no-{flag}"
    return (
        f"--{flag}"
        if option.value is None or option.value is True
        else f"--{flag} {shlex.quote(str(option.value))}"
    )
