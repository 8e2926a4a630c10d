"""The commands, and what becomes of their errors."""

import io
import logging
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from nearhit import __version__
from nearhit._cli.compare import compare
from nearhit._cli.demo import demo
from nearhit._cli.find import find
from nearhit._cli.inspect import inspect
from nearhit._cli.messages import NoteTeller, show_warning, tell
from nearhit._cli.rank import rank
from nearhit._cli.report import report
from nearhit._cli.select import select
from nearhit._io.writers.files import on_signal
from nearhit._runtime.memory import TooLargeError
from nearhit._utils.messages import NearhitWarning
from nearhit._utils.notes import LOGGER

app = App(
    name="nearhit",
    help="Score a table's features with Relief, which sees features that only work together.",
    version=__version__,
    default_parameter=Parameter(negative=()),
)
app.command(find)
app.command(inspect)
app.command(rank)
app.command(select)
app.command(report)
app.command(compare)
app.command(demo)


def run(arguments: list[str] | None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"  # a pipe gets what a file would
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    with warnings.catch_warnings(), _notes_told():
        warnings.filterwarnings("default", category=UserWarning, append=True)
        warnings.simplefilter("default", NearhitWarning)
        warnings.showwarning = show_warning
        try:
            with _interrupts_kept():
                command, given, unparsed = app.parse_args(
                    arguments, exit_on_error=False, print_error=False
                )
                typed = dict.fromkeys(unparsed, shlex.join(["nearhit", *arguments]))  # for a report
                command(*given.args, **given.kwargs, **typed)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit fails again
            sys.exit(141)  # as if ended by SIGPIPE, like any other filter
        except CycloptsError as error:
            _fail(" ".join(str(error).split()), status=2)
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        except (TooLargeError, ValueError, ImportError) as error:
            _fail(error)
        except MemoryError:
            _fail("Out of memory. Give fewer rows or columns, or use a larger machine.")


@contextmanager
def _notes_told() -> Iterator[None]:
    level, propagates, teller = LOGGER.level, LOGGER.propagate, NoteTeller()
    LOGGER.setLevel(logging.INFO)
    LOGGER.addHandler(teller)
    LOGGER.propagate = False  # a library may set up the root logger, which would repeat each note
    try:
        yield
    finally:
        LOGGER.removeHandler(teller)
        LOGGER.setLevel(level)
        LOGGER.propagate = propagates


@contextmanager
def _interrupts_kept() -> Iterator[None]:
    """A library that is loading or compiling may turn Ctrl-C into another error, or swallow it."""
    signals, hook = [], sys.unraisablehook

    def interrupt(number: int) -> NoReturn:
        signals.append(number)
        raise KeyboardInterrupt

    def leave(swallowed: "sys.UnraisableHookArgs") -> None:
        if swallowed.exc_type is KeyboardInterrupt:
            os._exit(130)
        hook(swallowed)

    sys.unraisablehook = leave
    try:
        with on_signal([signal.SIGINT], interrupt):
            yield
    finally:
        sys.unraisablehook = hook
        if signals:
            raise KeyboardInterrupt


def _fail(message: object, status: int = 1) -> NoReturn:
    tell(message, "error")
    sys.exit(status)
