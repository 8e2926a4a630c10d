"""Bytes as UTF-8 with plain line ends, which is what the parsers read."""

import codecs
from collections import deque

import chardet

_USUAL = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8 with a BOM",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16",
    "cp1252": "Windows-1252",
}
_BLOCK = 2**16
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text, and the name of the encoding that it was in."""
    codec = encoding or _detect(data)
    try:
        is_utf8 = codec is not None and codecs.lookup(codec).name == "utf-8"
        if is_utf8:  # only checked, and in blocks, which spares a copy of the whole
            blocks = (data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK))
            deque(codecs.iterdecode(blocks, "utf-8"), maxlen=0)
        elif codec:
            data = data.decode(codec).encode()
    except LookupError:
        raise ValueError(f"--encoding {codec} is unknown. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise ValueError(
            f"The file is truncated, or not in {codec}. Give another --encoding."
        ) from None
    head = data[:4096]
    if codec is None or len(head.translate(None, _CONTROLS)) < 0.95 * len(head):
        raise ValueError(
            "The file is binary, or text in an unusual encoding. "
            "Give delimited text, Excel, Parquet or ARFF, or name the --encoding."
        )
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in data:  # padding from fixed-width exports, at which pandas would cut a cell short
        data = data.replace(b"\0", b"")
    return data.removeprefix(codecs.BOM_UTF8), encoding or _USUAL[codecs.lookup(codec).name]


def _detect(data: bytes) -> str | None:
    """chardet looks only at a file's start, so start where plain ASCII ends."""
    for start in range(0, len(data), _BLOCK):
        if not data[start : start + _BLOCK].isascii() or b"\0" in data[:4]:
            sample = data[start : start + 4 * _BLOCK]
            return chardet.detect(sample, include_encodings=_USUAL)["encoding"]
    return "utf-8"
