"""What `nearhit inspect` finds out about a file."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import pandas as pd

from nearhit._cli.inputs import Input, Roles, as_settings, as_target, assign_roles
from nearhit._cli.messages import as_flag
from nearhit._data.genotypes import MOST_UNPACKED
from nearhit._io.cleaning.spellings import as_text
from nearhit._io.reading import Reading
from nearhit._io.remarks import Remarks, message_of
from nearhit._io.source import Source
from nearhit._io.table import read
from nearhit._utils.messages import for_command_line
from nearhit._utils.text import shorten

_N_COMMONEST, _N_FIRST_LINES = 3, 10
_KINDS = {"i": "numeric", "u": "numeric", "f": "numeric", "M": "date", "m": "duration"}


class Count(TypedDict):
    value: str
    count: int


class Column(TypedDict):
    name: str
    role: str
    kind: str
    missing: int
    distinct: int
    min: float | str | None
    max: float | str | None
    commonest: list[Count]


class Overview(TypedDict):
    """`first_lines` are given for text that gave no table at all."""

    readable: bool
    rows: int | None
    n_columns: int
    target: str | None
    task: str | None
    assumptions: list[str]
    warnings: list[str]
    refusals: list[str]
    columns: list[Column]
    first_lines: list[str]


def look_at(file: Path, options: Input, most_columns: int) -> Overview:
    settings, remarks = as_settings(options), Remarks()
    source, reading, task = Source(file, settings), None, None
    roles = Roles("", [], set())
    try:
        reading = read(source, settings, remarks)
        roles = Roles("", reading.names, set(reading.genotypes))
        roles = assign_roles(reading, options)
        task = as_target(reading, roles, options, None, remarks)[1]
        roles.nominal.update([roles.target] if task == "classification" else [])
    except ValueError as error:
        remarks.refusals.append(message_of(error))
    if reading is None and settings.phenotype is not None:  # the table alone may be sound
        with suppress(ValueError):
            reading = read(source, replace(settings, phenotype=None, target=None), Remarks())
            roles = Roles("", reading.names, set(reading.genotypes))
    assumptions, warnings, refusals = (
        [for_command_line(message, as_flag) for message in messages]
        for messages in (remarks.assumed, remarks.warnings, remarks.refusals)
    )
    return Overview(
        readable=not refusals,
        rows=len(reading.table) if reading else None,
        n_columns=len(reading.names) if reading else 0,
        target=roles.target or None,
        task=task,
        assumptions=assumptions,
        warnings=warnings,
        refusals=refusals,
        columns=_columns(reading, roles, settings.additive, most_columns) if reading else [],
        first_lines=[] if reading else _first_lines(source),
    )


def _first_lines(source: Source) -> list[str]:
    with suppress(ValueError, OSError):
        if "text" in vars(source):  # a reader has taken it for text
            lines = itertools.islice(source.lines(), _N_FIRST_LINES)
            return [shorten(line.rstrip("\r\n"), 90) for line in lines]
    return []


def _columns(reading: Reading, roles: Roles, is_additive: bool, most: int) -> list[Column]:
    names = list(dict.fromkeys([*reading.names[:most], *filter(None, [roles.target])]))
    features, columns = set(roles.features), []
    step = max(1, MOST_UNPACKED // 4 // len(reading.table))
    for start in range(0, len(names), step):
        part = reading.in_full(block := names[start : start + step])
        nominal = roles.nominal | set(() if is_additive else part.genotypes)
        for name in block:
            role = (
                "target" if name == roles.target else "feature" if name in features else "ignored"
            )
            columns.append(_describe(part.table[name], role, name in nominal))
    return columns


def _describe(cells: pd.Series, role: str, is_nominal: bool) -> Column:
    kind = "nominal" if is_nominal else _KINDS.get(cells.dtype.kind, "nominal")
    counts = cells.value_counts()
    counts = counts[counts > 0]
    has_range = kind != "nominal" and len(counts) > 0
    return Column(
        name=str(cells.name),
        role=role,
        kind=kind,
        missing=len(cells) - int(counts.sum()),
        distinct=len(counts),
        min=_plain(counts.index.min()) if has_range else None,
        max=_plain(counts.index.max()) if has_range else None,
        commonest=[
            Count(value=str(_plain(value)) if has_range else as_text(value), count=count)
            for value, count in counts.head(_N_COMMONEST).items()
        ],
    )


def _plain(value: float | pd.Timestamp | pd.Timedelta) -> float | str:
    """A number that JSON can hold, or else text."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, pd.Timedelta) or not math.isfinite(value):
        return str(value).removeprefix("0 days ")
    return int(value) if value % 1 == 0 and abs(value) < 2**64 else float(value)
