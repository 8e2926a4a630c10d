"""Weka's ARFF. scipy reads no sparse rows or strings, and liac-arff no dates."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearhit._io.cleaning.cells import with_declarations
from nearhit._io.names import unique_names
from nearhit._io.reading import Reading
from nearhit._io.settings import LAYOUT_OPTIONS, Settings
from nearhit._io.source import Source, check_size
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, counted, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f",
    "a": "%p", "EEE": "%a", "EEEE": "%A", "Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z",
}  # fmt: skip
_ISO = "yyyy-MM-dd'T'HH:mm:ss"

Lines = Iterator[tuple[int, list[str]]]


class Attribute(NamedTuple):
    name: str
    kind: str
    details: Sequence[str]  # the categories, or the date's pattern


def is_arff(source: Source) -> bool:
    start = rb"(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s"
    return bool(re.match(start, source.text.utf8, re.I))


def refuse_weights(settings: Settings, remarks: Remarks) -> None:
    if not settings.ignore_weights:
        cause = "The rows have unequal weights, but Relief counts every row once. To do so, give "
        remarks.refuse(cause, Option("ignore_weights", True), ".")


class ArffFile:
    """The declarations, and then the rows, which can be gone through once."""

    def __init__(self, source: Source, kind: str, settings: Settings, remarks: Remarks) -> None:
        settings.rule_out(kind, *LAYOUT_OPTIONS)
        remarks.note_format(f"{kind}, {source.text.encoding}, with its declared types")
        self._lines, self._settings, self._remarks = tokenize(source.lines()), settings, remarks
        self.attributes = list(_attributes(self._lines))
        self.names = unique_names([attribute.name for attribute in self.attributes], remarks)

    def rows(self) -> Lines:
        weights = set()
        for number, tokens in self._lines:
            is_weighted = len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}")
            weights.add(tokens[-2] if is_weighted else "1")
            yield number, tokens[:-3] if is_weighted else tokens
        if not weights:
            raise ValueError("The ARFF file has no rows below @data. It may be truncated.")
        if len(set(pd.to_numeric(list(weights), errors="coerce"))) > 1:
            refuse_weights(self._settings, self._remarks)


def read_arff(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    file = ArffFile(source, "ARFF", settings, remarks)
    numbers, rows, width = [], [], len(file.attributes)
    for number, tokens in file.rows():
        entries = entries_of(number, tokens, width)
        numbers.append(number)
        rows.append(
            [entries.get(place, "") for place in range(width)] if tokens[0] == "{" else tokens
        )
        check_size(8 * len(rows) * width, settings.max_bytes, "Unpacked, the file")
    reading = as_reading(file.names, file.attributes, zip(*rows, strict=True), numbers)
    reading.table = with_declarations(reading.table, settings, ".", remarks)
    return reading


def as_reading(
    names: Sequence[str],
    attributes: list[Attribute],
    columns: Iterable[Sequence[str]],
    numbers: list[int],
) -> Reading:
    """`columns` hold tokens, with "" where a sparse row leaves one out."""
    written, typed = {}, {}
    for name, attribute, column in zip(names, attributes, columns, strict=True):
        written[name] = cells_of(attribute, column)
        typed[name] = column_of(attribute, written[name], numbers)

    def verbatim(chosen: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({name: written[name] for name in chosen}, numbers, dtype=object)

    return Reading(pd.DataFrame(typed, index=numbers), verbatim, "line")


def tokenize(lines: Iterable[str]) -> Lines:
    for number, line in enumerate(lines, start=1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if tokens:
            yield number, tokens


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _attributes(lines: Lines) -> Iterator[Attribute]:
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}  # a million may have the same categories
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data":
            return
        if keyword.lower() != "@attribute":
            continue
        name, kind, *details = [_unquote(token) for token in rest] + [""] * (2 - len(rest))
        if kind == "{":
            categories = tuple(dict.fromkeys(details[:-1]))
            yield Attribute(name, "nominal", shared.setdefault(categories, categories))
        elif kind.lower().startswith(("numeric", "real", "integer")):
            yield Attribute(name, "numeric", ())
        elif kind.lower() in ("string", "date"):
            yield Attribute(name, kind.lower(), details)
        else:
            raise ValueError(
                f"Line {number} gives {name!r} the type {kind!r}. "
                "Make it numeric, nominal, string or date."
            )
    raise ValueError("The ARFF file has no @data line. It may be truncated.")


def entries_of(number: int, tokens: list[str], width: int) -> dict[int, str]:
    """A row's tokens, by the place of their attribute."""
    if tokens[0] != "{":
        if len(tokens) != width:
            raise ValueError(
                f"Line {number} has {counted(len(tokens), 'value')}, but {width} attributes are "
                "declared. Quote values that hold spaces, and write ? for a missing value."
            )
        return dict(enumerate(tokens))
    places = tokens[1:-1:2]
    is_whole = tokens[-1] == "}" and len(tokens) % 2 == 0
    if not is_whole or not all(place.isdecimal() and int(place) < width for place in places):
        raise ValueError(
            f"Line {number} is a broken sparse row. Write {{index value, ...}} with indices "
            f"below {width}."
        )
    return dict(zip(map(int, places), tokens[2:-1:2], strict=True))


def cells_of(attribute: Attribute, tokens: Sequence[str]) -> list[str | None]:
    meanings = {token: None if token == "?" else _unquote(token) for token in dict.fromkeys(tokens)}
    # An omitted value is Weka's internal 0: the first category or string, or the epoch.
    if attribute.kind == "numeric":
        meanings[""] = "0"
    elif attribute.kind == "date":
        meanings[""] = pd.Timestamp(0, tz="UTC").strftime(_date_format(attribute))
    else:
        meanings[""] = next(filter(None, attribute.details or meanings.values()), None)
    return [meanings[token] for token in tokens]


def column_of(
    attribute: Attribute, cells: list[str | None], numbers: list[int]
) -> np.ndarray | pd.Categorical:
    written = np.array(cells, object)
    if attribute.kind == "string":
        return written
    if attribute.kind == "nominal":
        codes = {category: code for code, category in enumerate(attribute.details)}
        found = [-1 if cell is None else codes.get(cell, -1) for cell in cells]
        values = pd.Categorical.from_codes(found, list(attribute.details))
    elif attribute.kind == "numeric":
        values = pd.to_numeric(written, errors="coerce").astype(np.float64)
    else:
        values = pd.to_datetime(written, format=_date_format(attribute), errors="coerce", utc=True)
        values = values.tz_localize(None).to_numpy()
    for row in np.flatnonzero(pd.isna(values) & pd.notna(written)):
        if written[row] != "NaN":
            raise ValueError(
                f"Line {numbers[row]} has {quoted(written[row])}, which does not fit the "
                f"{attribute.kind} attribute {attribute.name!r}. Correct it, or write ? if it is "
                "missing."
            )
    return values


def _date_format(attribute: Attribute) -> str:
    def translate(match: re.Match[str]) -> str:
        if match[2] and match[0] not in _JAVA_FIELDS:
            raise ValueError(
                f"The date pattern of {attribute.name!r} has {match[0]!r}, which is not supported. "
                f"Use a pattern such as {_ISO}."
            )
        return _JAVA_FIELDS[match[0]] if match[2] else match[1]

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translate, " ".join(attribute.details) or _ISO)
