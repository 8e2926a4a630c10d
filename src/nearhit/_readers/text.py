"""Bytes as UTF-8 with plain line ends, which is what the parsers read."""

import codecs

from charset_normalizer import from_bytes

_USUAL = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_CONTROLS = bytes([*range(8), *range(14, 27), *range(28, 32)])


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text, and the name of the encoding that it was in."""
    if encoding is not None:
        try:
            data = data.decode(encoding).encode()
        except LookupError:
            raise ValueError(f"--encoding {encoding} is unknown. Try utf-8 or cp1252.") from None
        except UnicodeError:
            raise ValueError(f"The file is not in {encoding}. Give another --encoding.") from None
    elif data.isascii():
        encoding = "UTF-8"
    elif match := from_bytes(data, cp_isolation=list(_USUAL), threshold=100).best():
        encoding = _USUAL[match.encoding] + (" with a BOM" if match.bom else "")
        data = data if match.encoding == "utf_8" else str(match).encode()
    head = data[:4096]
    if encoding is None or len(head.translate(None, _CONTROLS)) < 0.95 * len(head):
        raise ValueError(
            "The file is binary, or text in an unusual encoding. "
            "Give delimited text, Excel, Parquet or ARFF, or name the --encoding."
        )
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in data:  # padding from fixed-width exports, at which pandas would cut a cell short
        data = data.replace(b"\0", b"")
    return data.removeprefix(codecs.BOM_UTF8), encoding
