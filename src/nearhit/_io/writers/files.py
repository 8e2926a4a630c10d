"""Output files appear whole or not at all, and never replace the input."""

import csv
import io
import itertools
import os
import re
import secrets
import shutil
import signal
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Literal

from nearhit._utils.text import printable

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r"\s*[-+][\d.,' ]*([eE][-+]?\d+)?%?\s*|\s*-+\s*")


def check_outputs(sources: list[Path], **outputs: Path | None) -> None:
    """Refuse before any work. The keywords are the flags' names."""
    seen: dict[Path, str] = {}
    for name, path in outputs.items():
        if path is None:
            continue
        if path.is_dir():
            raise ValueError(f"--{name} {path} is a folder. Give a file's name.")
        if not path.resolve().parent.is_dir():
            raise ValueError(f"--{name} {path} is in a folder that does not exist. Make it first.")
        if any(_is_source(path, source) for source in sources):
            raise ValueError(f"--{name} {path} is the input file. Choose another name.")
        if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
            raise ValueError(f"--{name} {path} is read-only. Choose another name, or delete it.")
        if (other := seen.setdefault(path.resolve(), name)) != name:
            raise ValueError(f"--{name} and --{other} are the same file. Choose another name.")


def format_of(output: Path | None) -> str:
    """How a file's name asks for a result to be written."""
    suffix = output.suffix[1:].lower() if output else ""
    if suffix in ("xlsx", "xls", "parquet", "tsv", "gz", "png", "svg", "pdf"):
        raise ValueError(f"--output can't write this result as .{suffix}. Use .csv, .json or .txt.")
    return suffix if suffix in ("csv", "json") else "table"


def _is_source(path: Path, source: Path) -> bool:
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.expanduser().stat()
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, path.stat())
    return False


@contextmanager
def on_signal(numbers: list[int], handle: Callable[[int], None]) -> Iterator[None]:
    """Signals that are ignored, as under nohup, or that the caller handles stay as they are."""
    usual = (signal.SIG_DFL, signal.default_int_handler)
    is_allowed = threading.current_thread() is threading.main_thread()
    taken = [number for number in numbers if is_allowed and signal.getsignal(number) in usual]
    before = {n: signal.signal(n, lambda number, _: handle(number)) for n in taken}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """Write beside the file, and take its place only when all is written."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as stream:
            yield stream
        return
    final = path.resolve()
    draft = final.with_name(f".nearhit-{secrets.token_hex(6)}.tmp")
    mode = 0o600 if final.exists() else 0o666  # private until it has the old file's own mode
    with on_signal(_ENDINGS, lambda number: sys.exit(128 + number)):
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
                yield stream
            if final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error
        finally:
            draft.unlink(missing_ok=True)


def print_lines(text: str, *, escape: bool) -> None:
    """Line by line, so that a closed pipe is noticed. `escape` disarms control characters."""
    for line in text.removesuffix("\n").split("\n"):
        print("\t".join(map(printable, line.split("\t"))) if escape else line)


def write_result(text: str, output: Path | None) -> None:
    if output is None:
        print_lines(text, escape=True)
    else:
        with whole_file(output) as stream:
            stream.write(text.encode())


def quote_returns(write: Callable[[Literal[0, 1]], str]) -> str:
    """Python's csv leaves a carriage return unquoted, though it would start a row."""
    text = write(csv.QUOTE_MINIMAL)
    return write(csv.QUOTE_ALL) if "\r" in text else text


def as_csv(records: Iterable[Mapping[str, object]]) -> str:
    text, rest = io.StringIO(), iter(records)
    first = next(rest)
    for record in itertools.chain([dict(zip(first, first, strict=True)), first], rest):
        text.write(quote_returns(partial(_as_line, record.values())))
    return text.getvalue()


def _as_line(cells: Iterable[object], quoting: Literal[0, 1]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="\n", quoting=quoting).writerow(cells)
    return line.getvalue()


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run this cell of a CSV file."""
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def as_text_cell(name: str) -> str:
    return "'" + name if is_formula(name) else name
