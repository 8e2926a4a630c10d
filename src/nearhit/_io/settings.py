"""What the user has said about a file."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from nearhit._data.text.column import DATE_ORDER_OPTION, DECIMAL_OPTION
from nearhit._data.text.spellings import clean
from nearhit._io.names import folded, split_names
from nearhit._utils.messages import Option
from nearhit._utils.remarks import refusal

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
SIZE_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
LAYOUT_OPTIONS = ("sep", "header", "skip", "header_rows", "skip_footer", "sheet", "transpose")

Values = str | float | Collection[str | float]
Ids = str | os.PathLike[str] | Collection[str | tuple[str, str]]  # a file, or the IDs themselves


class Filters(NamedTuple):
    """Which of a genome's people and variants to take, by PLINK's names."""

    keep: Ids | None = None
    remove: Ids | None = None
    extract: Ids | None = None
    exclude: Ids | None = None
    chr: Values | None = None
    maf: float | None = None
    geno: float | None = None
    mind: float | None = None

    def rule_out(self) -> None:
        for option, value in self._asdict().items():
            if value is not None:
                genomes = " applies only to a .bed, .pgen, VCF, BCF or BGEN. Leave it out."
                raise refusal(Option(option), genomes)


class Markers(NamedTuple):
    """What marks a missing value in a column: the `declared` cells, and perhaps the usual ones."""

    declared: frozenset[str] = frozenset()
    has_usual: bool = True

    def __or__(self, other: "Markers") -> "Markers":
        return Markers(self.declared | other.declared, self.has_usual and other.has_usual)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `read_table`. None leaves a choice to the reader.

    na               markers by column; under None, those for all columns
    ignored          columns that won't be used, and so need not make sense
    all_categorical  whether every column but the target is a category
    more_files       those of a genome's further chromosomes
    on_variant       called for each variant of a genome, to show progress
    """

    max_bytes: int = 2 * 10**9
    sep: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    date_order: str | None = None
    skip: int | None = None
    header_rows: int | None = None
    skip_footer: int | None = None
    transpose: bool = False
    ignore_weights: bool = False
    additive: bool = False
    na: Mapping[str | None, Markers] = field(default_factory=dict)
    numeric: Collection[str] = ()
    categorical: Collection[str] = ()
    ignored: Collection[str] = ()
    all_categorical: bool = False
    phenotype: str | os.PathLike[str] | None = None
    target: str | None = None
    filters: Filters = field(default_factory=Filters)
    more_files: Sequence[Path] = ()
    on_variant: Callable[[], None] | None = None

    @cached_property
    def _named(self) -> dict[str, set[str]]:
        given = {"numeric": self.numeric, "categorical": self.categorical, "ignored": self.ignored}
        return {key: {*map(folded, [*names, *split_names(names)])} for key, names in given.items()}

    def is_numeric(self, name: str) -> bool:
        return bool(self.numeric) and folded(name) in self._named["numeric"]

    def is_categorical(self, name: str) -> bool:
        return bool(self.categorical) and folded(name) in self._named["categorical"]

    def is_ignored(self, name: str) -> bool:
        return bool(self.ignored) and folded(name) in self._named["ignored"]

    def markers(self, name: str) -> Markers:
        markers = self.na.get(None, Markers())
        for column, own in self.na.items():
            if column is not None and folded(column) == folded(name):
                markers |= own
        return markers

    def rule_out(self, format: str, *options: str) -> None:
        """An option that a format has no use for must not pass in silence."""
        for option in options:
            if getattr(self, option):
                raise refusal(Option(option), f" does not apply to {format}. Leave it out.")


def checked(settings: Settings) -> Settings:
    """The settings with every value valid, and in one spelling."""
    sep, decimal, header = settings.sep, settings.decimal, settings.header
    if sep is not None:
        sep = {**SEPARATORS, r"\t": "\t", r"\s+": " "}.get(sep, sep)
        if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
            choices = ", ".join(SEPARATORS)
            raise refusal(Option("sep"), f" is {sep!r}. Give one character, or {choices}.")
    if decimal is not None:
        decimal = {"point": ".", "comma": ","}.get(decimal, decimal)
        if decimal not in (".", ","):
            raise refusal(f"The decimal mark is {decimal!r}. Give ", DECIMAL_OPTION, ".")
    if settings.date_order not in (None, "dmy", "mdy"):
        raise refusal(f"The order is {settings.date_order!r}. Give ", DATE_ORDER_OPTION, ".")
    if header is not None and not isinstance(header, bool):
        raise refusal(f"header is {header!r}. Give True, False or None.")
    for option in ("transpose", "ignore_weights"):
        if (value := getattr(settings, option)) not in (True, False):
            raise refusal(f"{option} is {value!r}. Give True or False.")
    for option in ("skip", "header_rows", "skip_footer"):
        count = getattr(settings, option)
        if count is not None and (not isinstance(count, Integral) or int(count) < 0):
            raise refusal(Option(option), f" is {count!r}. Give a whole number of at least 0.")
    if settings.header_rows is not None:
        if header not in (None, settings.header_rows > 0):
            both = Option("header", header), " and ", Option("header_rows", settings.header_rows)
            raise refusal(*both, " contradict each other. Give one.")
        header = settings.header_rows > 0
    if named := next(filter(settings.is_categorical, split_names(settings.numeric)), None):
        both = Option("numeric"), " and ", Option("categorical")
        raise refusal(*both, f" both name {named!r}. Give it to one.")
    return replace(settings, sep=sep, decimal=decimal, header=header)


def parse_size(size: int | str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)b?", str(size).strip().lower())
    if not match or float(match[1]) * SIZE_UNITS[match[2]] < 1:
        raise refusal(Option("max_size"), f" is {size!r}. Give a size such as 500MB or 8GB.")
    return int(float(match[1]) * SIZE_UNITS[match[2]])


def parse_na(na: Values | Mapping[str, Values] | None) -> dict[str | None, Markers]:
    """From a mapping, or from texts such as `-9,unknown`, `age=99` and `region=none`."""
    entries: list[tuple[str | None, str]] = []
    if isinstance(na, Mapping):
        entries = [(str(name), value) for name in na for value in as_texts(na[name])]
    else:
        for text in as_texts(na):
            column: str | None = None
            for item in text.split(","):  # a column holds until the next one is named
                name, mark, value = item.rpartition("=")
                column = name if mark else column
                entries.append((column or None, value))
    found: dict[str | None, Markers] = {}
    for column, value in entries:
        cell = clean(value).strip("'\"")  # in quotes, none is a word like any other
        markers = Markers(has_usual=False) if value == "none" else Markers(frozenset([cell]))
        found[column] = found.get(column, Markers()) | markers
    return found


def as_texts(values: Values | None) -> list[str]:
    if values is None:
        return []
    is_many = isinstance(values, Collection) and not isinstance(values, str)
    return [str(value) for value in values] if is_many else [str(values)]  # type: ignore[union-attr]
