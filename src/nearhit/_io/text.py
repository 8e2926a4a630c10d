"""Bytes as UTF-8, which is what the parsers read."""

import codecs
from typing import NamedTuple

import chardet

from nearhit._utils.messages import Option
from nearhit._utils.remarks import refusal

_USUAL = {
    "ascii": "UTF-8",
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8 with a BOM",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16",
    "cp1252": "Windows-1252",
}


class Text(NamedTuple):
    utf8: bytes
    codec: str

    @property
    def encoding(self) -> str:
        """The codec, as people call it."""
        return _USUAL.get(self.codec, self.codec)


def decode(data: bytes, encoding: str | None) -> Text:
    codec = (
        encoding
        or chardet.detect(data, max_bytes=len(data), include_encodings=_USUAL)["encoding"]
        or "utf-8"
    )
    try:
        text, name = data.decode(codec), codecs.lookup(codec).name
    except LookupError:
        raise refusal(Option("encoding", codec), " is unknown. Try utf-8 or cp1252.") from None
    except UnicodeError:
        tried = encoding or "UTF-8, UTF-16 or Windows-1252"
        cause = f"The file is binary, truncated, or not in {tried}. Give a table, or another "
        raise refusal(cause, Option("encoding"), ".") from None
    # Fixed-width exports pad with NUL, at which pandas would cut a cell short.
    utf8 = text.removeprefix("\ufeff").replace("\0", "").encode()
    return Text(utf8, "utf-8" if name == "ascii" else name)
