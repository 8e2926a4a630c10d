"""Orange's .tab, whose header has a line of names, one of types and one of roles."""

import itertools
import re
from dataclasses import replace

from nearhit._data.text.spellings import clean
from nearhit._io.cleaning.finishing import finish_untyped
from nearhit._io.formats.arff import refuse_weights
from nearhit._io.formats.delimited import read_cells
from nearhit._io.reading import Reading, replace_columns
from nearhit._io.settings import Settings
from nearhit._io.source import Source
from nearhit._utils.messages import listing
from nearhit._utils.remarks import Remarks

_NUMERIC, _NOMINAL, _TEXT = (
    ("c", "continuous", "numeric"),
    ("d", "discrete"),
    ("s", "string", "text"),
)
_TYPES = {*_NUMERIC, *_NOMINAL, *_TEXT, "t", "time"}
_ROLES = re.compile(r"(\s*(class|meta|ignore|weight|[cmiw]|\S+=(\\ |\S)*)(?!\S))*")


def _header(source: Source) -> list[tuple[str, str, str]]:
    """Each column's name, type and roles."""
    lines = [line.rstrip("\r\n").split("\t") for line in itertools.islice(source.lines(), 3)]
    columns = itertools.zip_longest(*lines, fillvalue="") if len(lines) == 3 else ()
    return [(clean(name), kind.strip(), roles.strip()) for name, kind, roles in columns]


def is_orange(source: Source) -> bool:
    header = _header(source)
    # A type may also be the list of a column's categories.
    are_types = all(kind in _TYPES or not kind or " " in kind for _, kind, _ in header)
    are_roles = all(_ROLES.fullmatch(roles) for _, _, roles in header)
    is_plain = any(len(kind) > 1 and kind in _TYPES for _, kind, _ in header) or any(
        kind in _TYPES and (len(roles) > 1 or not roles) for _, kind, roles in header
    )
    has_class = any("class" in roles for _, _, roles in header)
    return len(header) > 1 and are_types and are_roles and (is_plain or has_class)


def read_orange(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    settings.rule_out("Orange's .tab", "skip", "header_rows", "transpose")
    layout = replace(settings, sep="\t", header=True, skip=0, header_rows=3)
    reading = read_cells(source, layout, remarks)
    remarks.note("Orange's header gives the columns' types and roles")
    nominal, aside, classes = [], [], []
    for name, kind, written in _header(source):
        roles = {role[0] for role in written.split() if "=" not in role}
        if name not in reading.table:
            continue
        if "w" in roles and reading.table[name].nunique() > 1:
            refuse_weights(settings, remarks)
        if (roles & {"m", "i", "w"} or kind in _TEXT) and name != settings.target:
            aside.append(name)
        elif (kind in _NOMINAL or " " in kind) and not settings.is_numeric(name):
            nominal.append(name)
        if "c" in roles and name not in aside:
            classes.append(name)
    if aside:
        remarks.note(f"left out {listing([*map(repr, aside)])}, which Orange counts as no feature")
    features = [name for name in reading.table if name not in aside + classes]
    reading.table = reading.table[features + classes]
    declared = replace(settings, categorical=[*settings.categorical, *nominal])
    reading = finish_untyped(reading, declared, remarks)
    categories = {name: reading.table[name].astype("category") for name in nominal}
    reading.table = replace_columns(reading.table, categories)
    return reading
