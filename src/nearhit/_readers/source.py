"""The bytes of a file or stream, unpacked, within a limit on their size."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from pathlib import Path
from typing import IO, Any

WORKBOOK_STARTS, PARQUET_START = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), b"PAR1"
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_CHUNK = 2**17
_HELD_UNMEASURED = 2**26
_PACKINGS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def parse_size(size: int | str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)b?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise ValueError(f"--max-size is {size!r}. Give a size such as 500MB or 8GB.")
    return int(float(match[1]) * _UNITS[match[2]])


def check_size(size: int, limit: int, what: str = "The file") -> None:
    if size > limit:
        unit = max((u for u in _UNITS if _UNITS[u] <= limit), key=_UNITS.__getitem__, default="")
        raise ValueError(
            f"{what} is over the size limit of {limit / _UNITS[unit]:g} {unit.upper()}B. "
            "If you have the memory, raise it with --max-size."
        )


def read_bytes(source: str | os.PathLike[str] | IO[Any], limit: int) -> bytes:
    if not isinstance(source, str | os.PathLike):
        data = _drain(source, limit)
    elif str(source) == "-":
        data = _drain(sys.stdin.buffer, limit)
    elif (path := Path(source).expanduser()).is_dir():
        raise ValueError(f"{path} is a folder. Give a file in it.")
    else:
        with path.open("rb") as file:
            check_size(path.stat().st_size, limit)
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


def _unpack(stream: IO[bytes], limit: int) -> bytes:
    """Measure a large file before holding it, so that a refusal is quick and takes no memory."""
    head = stream.read(min(_HELD_UNMEASURED, limit + 1))
    check_size(size := len(head), limit, "Unpacked, the file")
    while chunk := stream.read(_CHUNK):
        check_size(size := size + len(chunk), limit, "Unpacked, the file")
    if size == len(head):
        return head
    stream.seek(0)
    return stream.read(size)


def _drain(stream: IO[Any], limit: int) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        data.write(chunk.encode() if isinstance(chunk, str) else chunk)
        check_size(data.tell(), limit, "The input")
    return data.getvalue()
