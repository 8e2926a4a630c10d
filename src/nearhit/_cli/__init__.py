"""The `nearhit` command. Heavy libraries load inside the commands, so that help is instant."""

import os
import sys
import warnings
from typing import Any

from cyclopts import App, Parameter

from nearhit import __version__
from nearhit._cli.demo import demo
from nearhit._cli.messages import tell
from nearhit._cli.rank import rank

app = App(
    name="nearhit",
    help="Score a table's features with Relief, which sees features that only work together.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
app.command(rank)
app.command(demo)


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, result_action="return_value")
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit fails again
            sys.exit(1)
        except (ValueError, OSError) as error:
            tell(f"error: {error}")
            sys.exit(1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"warning: {message}")
