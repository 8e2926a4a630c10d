"""Stata, SPSS and SAS, with their value labels and declared missing values."""

import io
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from nearhit._data.text.spellings import as_text, is_no_answer
from nearhit._io.cleaning.finishing import finish_typed
from nearhit._io.reading import Reading, replace_columns
from nearhit._io.settings import Settings
from nearhit._io.source import Source, check_size
from nearhit._utils.extras import require
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, option_with, quoted, refusal


class _Format(NamedTuple):
    start: bytes
    name: str
    function: str


_FORMATS = (
    _Format(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "Stata", "read_dta"),
    _Format(rb"\$FL[23]", "SPSS", "read_sav"),
    _Format(rb"\0{12}\xc2\xea\x81\x60", "SAS", "read_sas7bdat"),
    _Format(rb"HEADER RECORD\*{7}LIB", "SAS transport", "read_xport"),
)


def is_statfile(source: Source) -> bool:
    return any(re.match(format.start, source.data) for format in _FORMATS)


def read_statfile(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    format = next(format for format in _FORMATS if re.match(format.start, source.data))
    library = require("pyreadstat", extra="statfiles", purpose=f"Reading {format.name}")
    read = getattr(library, format.function)
    try:
        about = read(io.BytesIO(source.data), encoding=settings.encoding, metadataonly=True)[1]
        size = 8 * (about.number_rows or 0) * about.number_columns
        check_size(size, settings.max_bytes, "Unpacked, the file")
        table, about = read(io.BytesIO(source.data), encoding=settings.encoding)
    except (library.ReadstatError, library.PyreadstatError, UnicodeError, OverflowError) as error:
        raise refusal(
            f"The {format.name} file is truncated or damaged ({error}). Save it again, or "
            "give its ",
            Option("encoding"),
            ".",
        ) from None
    table.index = pd.RangeIndex(len(table)) + 1
    changed = {}
    for name, column in table.items():
        kind, labels = pd.api.types.infer_dtype(column), about.variable_value_labels.get(name)
        if kind in ("date", "datetime", "time"):
            prefix = "1970-01-01 " if kind == "time" else ""
            spelled = column.map(lambda cell, day=prefix: f"{day}{cell}", na_action="ignore")
            changed[name] = pd.to_datetime(spelled, format="ISO8601")
        elif labels and not settings.is_numeric(name):
            changed[name] = _labelled(column.infer_objects(), labels, settings, remarks)
        elif kind != "string" and column.dtype == object:  # whole numbers with missing values
            changed[name] = pd.to_numeric(column, errors="coerce")
    table = replace_columns(table, changed)
    reading = Reading(table, lambda names: table[list(names)])
    return finish_typed(reading, format.name, settings, remarks)


def _labelled(
    column: pd.Series, labels: Mapping[object, str], settings: Settings, remarks: Remarks
) -> pd.Series:
    """Categories if every value has a label. Else the labels only mark points on a scale."""
    name = str(column.name)
    markers = settings.markers(name)
    codes = sorted(code for code in column.dropna().unique() if code != "")
    answers = [code for code in codes if as_text(code) not in markers.declared]
    if isinstance(next(iter(codes), None), str) or all(code in labels for code in answers):
        texts = {code: labels.get(code, str(code)) for code in answers}
        uses = Counter(texts.values())
        texts = {c: t if uses[t] == 1 else f"{t} ({as_text(c)})" for c, t in texts.items()}
        return column.map(texts).astype(pd.CategoricalDtype(list(texts.values())))
    column = pd.to_numeric(column)
    refusals = [code for code in answers if code in labels and is_no_answer(labels[code])]
    if not refusals or not markers.has_usual:
        return column
    remarks.warn_of_column(
        "A code was read as missing for its label in ",
        name,
        f"{as_text(refusals[0])} is {quoted(labels[refusals[0]])}",
        ". To keep it, give ",
        option_with("na", f"{name}=none"),
        ".",
    )
    return column.mask(column.isin(refusals))
