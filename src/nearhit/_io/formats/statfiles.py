"""Stata, SPSS and SAS, with their value labels and declared missing values."""

import io
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from nearhit._data.text.spellings import as_text, is_no_answer
from nearhit._io.cleaning.finishing import finish_typed
from nearhit._io.reading import Reading, replace_columns
from nearhit._io.settings import Settings
from nearhit._io.source import Source, check_size
from nearhit._utils.extras import require
from nearhit._utils.messages import Option
from nearhit._utils.remarks import Remarks, option_with, quoted, refusal

_DAYS_SINCE_THE_YEAR_1 = 500_000  # at the least, from the day on which any of these formats starts
_FAR = 2  # times the length of a scale
_LEADING_CODE = re.compile(r"^\W?-?\d+\W+")
_NOT_ASKED = re.compile(r"dk|refusal|in-?applicable|iap|not asked", re.IGNORECASE)
_TOP_CODE = re.compile(
    r"\d.*(\+|\b(more|over|above|older)\b)|(>|≥|\b(over|above|than)\b).*\d", re.I
)


class _Format(NamedTuple):
    start: bytes
    name: str
    function: str


_FORMATS = (
    _Format(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "Stata", "read_dta"),
    _Format(rb"\$FL[23]", "SPSS", "read_sav"),
    _Format(rb"(?s).{456,480}SPSSPORT", "SPSS portable", "read_por"),
    _Format(rb"\0{12}\xc2\xea\x81\x60", "SAS", "read_sas7bdat"),
    _Format(rb"HEADER RECORD\*{7}LIB", "SAS transport", "read_xport"),
)


def is_statfile(source: Source) -> bool:
    return any(re.match(format.start, source.data) for format in _FORMATS)


def read_statfile(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    format = next(format for format in _FORMATS if re.match(format.start, source.data))
    library = require("pyreadstat", extra="statfiles", purpose=f"Reading {format.name}")
    options = {} if format.function == "read_por" else {"encoding": settings.encoding}

    def read(**more: object) -> Any:
        return getattr(library, format.function)(io.BytesIO(source.data), **options, **more)

    try:
        about = read(metadataonly=True)[1]
        size = 8 * max(about.number_rows or 0, 0) * about.number_columns
        check_size(size, settings.max_bytes, "Unpacked, the file")
        table, about = read()
    except OverflowError:
        raise _far_date(read) from None
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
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
        if kind in ("date", "datetime"):
            changed[name] = pd.to_datetime(column.map(str, na_action="ignore"), format="ISO8601")
        elif kind == "time":  # pyreadstat's clock times wrap at 24 hours
            ticks = read(usecols=[name], disable_datetime_conversion=True)[0][name]
            spans = pd.to_timedelta(ticks.astype(float), "ms" if format.name == "Stata" else "s")
            spans = spans.dt.round("us").dt.as_unit("us").set_axis(table.index)
            is_clock = (spans.dropna().dt.days == 0).all()
            changed[name] = spans + pd.Timestamp("1970-01-01") if is_clock else spans
        elif labels and not settings.is_numeric(name):
            changed[name] = _labelled(column.infer_objects(), labels, settings, remarks)
        elif kind != "string" and column.dtype == object:  # whole numbers with missing values
            changed[name] = pd.to_numeric(column, errors="coerce")
    table = replace_columns(table, changed)
    reading = Reading(table, lambda names: table[list(names)])
    return finish_typed(reading, format.name, settings, remarks)


def _far_date(read: Callable[..., Any]) -> ValueError:
    """pyreadstat does not say which column it failed on."""
    numbers = read(disable_datetime_conversion=True)[0].select_dtypes("number")
    for name in numbers.columns[numbers.abs().max() > _DAYS_SINCE_THE_YEAR_1]:
        try:
            read(usecols=[name])
        except OverflowError:
            return refusal(
                f"Column {name!r} has a date past the year 9999, or before the year 1, in row "
                f"{numbers[name].abs().argmax() + 1}. Correct it, or declare it missing."
            )
    return refusal("The file has a date past the year 9999. Correct it, or declare it missing.")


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
    refusals = _no_answers(answers, labels)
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


def _no_answers(codes: list[float], labels: Mapping[object, str]) -> list[float]:
    """Those whose labels say so, or that lie far outside the scale, whatever the language."""
    words = {code: _LEADING_CODE.sub("", labels[code]) for code in codes if code in labels}
    found = {c for c, text in words.items() if is_no_answer(text) or _NOT_ASKED.fullmatch(text)}
    plain = [code for code in codes if code not in labels]
    low, high = min(plain), max(plain)
    # From the values without labels outwards, since the ends of a scale have labels too.
    for code in sorted(words.keys() - found, key=lambda code: max(low - code, code - high)):
        is_far = max(low - code, code - high) > _FAR * max(high - low, 2)
        is_negative = code < 0 <= low and high > 1  # -1, 0 and 1 are a scale
        if (is_far or is_negative) and code and not _TOP_CODE.search(labels[code]):
            found.add(code)
        else:
            low, high = min(low, code), max(high, code)
    return sorted(found)
