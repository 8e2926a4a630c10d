"""The bytes of a file or stream, unpacked, within a limit on their size."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import IO

from nearhit._io.settings import SIZE_UNITS, Settings
from nearhit._io.text import Text, decode
from nearhit._runtime.memory import require_memory
from nearhit._utils.messages import Option
from nearhit._utils.remarks import refusal

File = str | os.PathLike[str] | IO[bytes] | IO[str]

_CHUNK = 2**17
_HELD_UNMEASURED = 2**26
_PACKINGS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


class Source:
    """A file, which is read and decoded once, when a reader first asks."""

    def __init__(self, file: File, settings: Settings) -> None:
        self._file, self._settings = file, settings
        is_named = isinstance(file, str | os.PathLike) and str(file) != "-"
        self.path = Path(os.fspath(file)).expanduser() if is_named else None  # type: ignore[arg-type]

    @cached_property
    def data(self) -> bytes:
        return _read_bytes(self._file, self._settings.max_bytes)

    @cached_property
    def text(self) -> Text:
        require_room(2 * len(self.data))  # decoded, and encoded again
        text = decode(self.data, self._settings.encoding)
        return text._replace(utf8=self.data) if text.utf8 == self.data else text  # hold one copy

    def lines(self) -> IO[str]:
        """The text, split at line ends of any kind, which are kept."""
        return io.TextIOWrapper(io.BytesIO(self.text.utf8), "utf-8", newline="")


def check_size(size: int, limit: int, what: str = "The file") -> None:
    if size > limit:
        unit = max((u for u in SIZE_UNITS if SIZE_UNITS[u] <= limit), key=SIZE_UNITS.__getitem__)
        raise refusal(
            f"{what} is over the size limit of {limit / SIZE_UNITS[unit]:g} {unit.upper()}B. "
            "If you have the memory, raise it with ",
            Option("max_size"),
            ".",
        )


def require_room(n_bytes: int) -> None:
    require_memory(n_bytes, "Reading the file", "Give fewer rows or columns.")


def _read_bytes(source: File, limit: int) -> bytes:
    if not isinstance(source, str | os.PathLike):
        data = _drain(source, limit)
    elif str(source) == "-":
        data = _drain(sys.stdin.buffer, limit)
    elif (path := Path(source).expanduser()).is_dir():
        raise ValueError(f"{path} is a folder. Give a file in it.")
    else:
        with path.open("rb") as file:
            check_size(size := path.stat().st_size, limit)
            require_room(size)
            data = file.read() if path.is_file() else _drain(file, limit)
    for magic, unpack in _PACKINGS.items():
        if re.match(magic, data):
            try:
                data = _unpack(unpack(io.BytesIO(data)), limit)
            except (EOFError, OSError, zlib.error, lzma.LZMAError):
                raise damaged("compressed") from None
    if not data or data.isspace():
        raise ValueError("The file is empty. Check the export or the command that made it.")
    return data


def damaged(kind: str) -> ValueError:
    return ValueError(f"The {kind} file is truncated or damaged. Save or download it again.")


def _unpack(stream: io.BufferedIOBase, limit: int) -> bytes:
    """Measure a large file before holding it, so that a refusal is quick and takes no memory."""
    head = stream.read(min(_HELD_UNMEASURED, limit + 1))
    check_size(size := len(head), limit, "Unpacked, the file")
    while chunk := stream.read(_CHUNK):
        check_size(size := size + len(chunk), limit, "Unpacked, the file")
    if size == len(head):
        return head
    stream.seek(0)
    return stream.read(size)


def _drain(stream: IO[bytes] | IO[str], limit: int) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        data.write(chunk.encode() if isinstance(chunk, str) else chunk)
        check_size(data.tell(), limit, "The input")
    return data.getvalue()
