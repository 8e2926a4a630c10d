"""Bytes as UTF-8, which is what the parsers read."""

import codecs
from typing import NamedTuple

import chardet

from nearhit._io.remarks import refusal
from nearhit._utils.messages import Option

_USUAL = {
    "ascii": "UTF-8",
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8 with a BOM",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16",
    "cp1252": "Windows-1252",
}
# Other scripts' code pages can be told from Windows-1252, but not surely from each other.
_OTHERS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5hkscs")


class Text(NamedTuple):
    utf8: bytes
    encoding: str


def decode(data: bytes, encoding: str | None) -> Text:
    candidates = [*_USUAL, *_OTHERS]
    codec = (
        encoding
        or chardet.detect(data, max_bytes=len(data), include_encodings=candidates)["encoding"]
        or "utf-8"
    )
    try:
        name, text = encoding or _USUAL.get(codecs.lookup(codec).name), data.decode(codec)
    except LookupError:
        raise refusal(Option("encoding", codec), " is unknown. Try utf-8 or cp1252.") from None
    except UnicodeError:
        cause = f"The file is binary, truncated, or not in {codec}. Give a table, or another "
        raise refusal(cause, Option("encoding"), ".") from None
    if name is None:
        guess = Option("encoding", codecs.lookup(codec).name)
        raise refusal("The file is not in UTF-8, UTF-16 or Windows-1252. Try ", guess, ".")
    # Fixed-width exports pad with NUL, at which pandas would cut a cell short.
    return Text(text.removeprefix("\ufeff").replace("\0", "").encode(), name)
