"""`inspect`: how a file or a data frame is read."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from nearhit._data.genotypes import MOST_UNPACKED
from nearhit._data.text.spellings import as_text
from nearhit._io.loading.dataset import open_data, read_data, source_name
from nearhit._io.loading.frames import with_values
from nearhit._io.loading.request import Request
from nearhit._io.loading.roles import Roles, as_target, assign_roles
from nearhit._io.reading import Reading
from nearhit._io.source import Source
from nearhit._results.overview import Overview
from nearhit._runtime.workers import Verbose
from nearhit._utils.flags import takes_flag_names
from nearhit._utils.messages import Caution, Refusal
from nearhit._utils.options import count
from nearhit._utils.remarks import Remarks, message_of
from nearhit._utils.text import shorten

_N_COMMONEST, _N_FIRST_LINES = 3, 10
_KINDS = {"i": "numeric", "u": "numeric", "f": "numeric", "M": "date", "m": "duration"}
_FIELDS = ["name", "role", "kind", "missing", "distinct", "min", "max", "commonest"]


@takes_flag_names
def inspect(
    data: Any, target: Any = None, *, top: int = 10_000, verbose: Verbose = False, **options: Any
) -> Overview:
    """Show how a file or a data frame is read, and what is in doubt, even if it would be refused.

    Parameters
    ----------
    data, target, verbose, **options
        As for `find`, of whose options those on reading apply.
    top : int, default=10,000
        Describe only so many columns, and the target.

    Returns
    -------
    Overview

    Examples
    --------
    >>> import nearhit, pandas as pd
    >>> table = pd.DataFrame({"day": ["2024-01-31", "2024-02-01"], "sales": [12.5, 14]})
    >>> nearhit.inspect(table).columns["kind"].tolist()
    ['date', 'numeric']
    """
    count("top", top)
    request, remarks = Request.of(target, options, verbose), Remarks()
    opened, reading, task = open_data(data, request), None, None
    roles, settings = Roles("", [], set()), request.settings
    try:
        reading = read_data(opened, request, remarks)
        request = with_values(reading, data, request, remarks)
        roles = Roles("", reading.names, set(reading.genotypes))
        roles = assign_roles(reading, request)
        column = reading.in_full([roles.target]).table[roles.target]
        task = as_target(column, reading, roles, request, None, remarks)[1]
        roles.nominal.update([roles.target] if task == "classification" else [])
    except ValueError as error:
        remarks.refusals.append(message_of(error))
    if reading is None and settings.phenotype is not None:  # the table alone may be sound
        with suppress(ValueError):
            alone = replace(request, settings=replace(settings, phenotype=None, target=None))
            reading = read_data(opened, alone, Remarks())
            roles = Roles("", reading.names, set(reading.genotypes))
    columns = _columns(reading, roles, settings.additive, top) if reading else []
    return Overview(
        notes=[*remarks.assumed, *map(Caution, remarks.warnings), *map(Refusal, remarks.refusals)],
        target=roles.target or None,
        source=source_name(data),
        columns=pd.DataFrame(columns, columns=_FIELDS, dtype=object),
        n_rows=len(reading.table) if reading else None,
        n_columns=len(reading.names) if reading else 0,
        task=task,
        first_lines=_first_lines(opened) if not reading and isinstance(opened, Source) else [],
    )


def _first_lines(source: Source) -> list[str]:
    with suppress(ValueError, OSError):
        if "text" in vars(source):  # a reader has taken it for text
            lines = itertools.islice(source.lines(), _N_FIRST_LINES)
            return [shorten(line.rstrip("\r\n"), 90) for line in lines]
    return []


def _columns(reading: Reading, roles: Roles, is_additive: bool, most: int) -> list[dict[str, Any]]:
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


def _describe(cells: pd.Series, role: str, is_nominal: bool) -> dict[str, Any]:
    kind = "nominal" if is_nominal else _KINDS.get(cells.dtype.kind, "nominal")
    counts = cells.value_counts()
    counts = counts[counts > 0]
    has_range = kind != "nominal" and len(counts) > 0
    return {
        "name": str(cells.name),
        "role": role,
        "kind": kind,
        "missing": len(cells) - int(counts.sum()),
        "distinct": len(counts),
        "min": _plain(counts.index.min()) if has_range else None,
        "max": _plain(counts.index.max()) if has_range else None,
        "commonest": [
            {"value": str(_plain(value)) if has_range else as_text(value), "count": count}
            for value, count in counts.head(_N_COMMONEST).items()
        ],
    }


def _plain(value: float | pd.Timestamp | pd.Timedelta) -> float | str:
    """A number that JSON can hold, or else text."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, pd.Timedelta) or not math.isfinite(value):
        return str(value).removeprefix("0 days ")
    return int(value) if value % 1 == 0 and abs(value) < 2**64 else float(value)
