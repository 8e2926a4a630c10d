"""From the cells that a reader got out of a file to a typed table."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nearhit._data.text.spellings import as_text, clean, is_no_answer, is_number
from nearhit._io.cleaning.cells import type_columns
from nearhit._io.cleaning.layout import drop_empty_rows, is_value
from nearhit._io.cleaning.totals import find_totals
from nearhit._io.names import ROW_LABELS, unique_names
from nearhit._io.reading import Reading, text_columns
from nearhit._io.settings import LAYOUT_OPTIONS, Settings
from nearhit._utils.messages import Option, listing
from nearhit._utils.remarks import Remarks, counted, quoted, refusal

_MOST_FOOTNOTES = 30
_FOOTNOTE = re.compile(r"[*#†©]|(sources?|notes?|quelle)\b", re.IGNORECASE)
_ANNOTATION = re.compile(r".*[ _.]id|entrez.*|chr(om\w*)?|start|end|length", re.IGNORECASE)
_TASTE = 50


def finish_untyped(reading: Reading, settings: Settings, remarks: Remarks) -> Reading:
    """For formats that declare no types, and that people edit by hand."""
    reading.table = _without_repeated_header(reading, remarks)
    _require_values(reading.table)
    if settings.transpose:
        reading = _transposed(reading, settings, remarks)
    written = reading.table
    if ROW_LABELS in written:
        remarks.note("left out the unnamed first column, which labels the rows")
        reading.has_labels = True

    def typed(cells: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
        cells = cells.iloc[:, 1:] if ROW_LABELS in cells else cells
        return type_columns(replace(reading, table=cells), settings, remarks)

    table = typed(written, own := Remarks())
    if totals := find_totals(reading, table, settings, remarks):
        # The labels of the totals were no stray text after all.
        table = typed(written.drop(index=written.index[totals]), own := Remarks())
    remarks.take_over(own)
    reading.table = drop_empty_rows(table)
    return reading


def finish_typed(reading: Reading, format: str, settings: Settings, remarks: Remarks) -> Reading:
    """For formats that declare their columns' types."""
    settings.rule_out(format, *(option for option in LAYOUT_OPTIONS if option != "transpose"))
    remarks.note_format(format)
    reading.has_types = True
    _require_values(reading.table)
    if settings.transpose:
        reading = _transposed(reading, settings, remarks)
    reading.table = type_columns(reading, settings, remarks)
    return reading


def _require_values(table: pd.DataFrame) -> None:
    if table.empty:
        raise refusal("The file has no rows of values. Check the export that made it.")


def without_footnotes(table: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
    """Less the closing rows that hold only a remark, in the first cell that has anything."""
    if table.empty or table.iloc[:, :_TASTE].iloc[-1].count() != 1:  # spares a wide table the rest
        return table
    end, tail = len(table), table.iloc[-_MOST_FOOTNOTES:]
    head = table.iloc[: min(_TASTE, end // 2)]
    used = np.flatnonzero(head.notna().any())
    if len(used) < 2:
        return table
    only_first = tail.notna().sum(axis=1).eq(1) & tail.iloc[:, used[0]].notna()
    for is_alone, cell in zip(only_first[::-1], tail.iloc[::-1, used[0]], strict=True):
        if not (
            is_alone and isinstance(cell, str) and not is_value(cell) and not is_no_answer(cell)
        ):
            break
        end -= 1
    is_measured = all(is_value(as_text(cell)) for cell in head.iloc[:, used[0]].dropna())
    for row in range(max(end, 1), len(table)):
        text = str(table.iat[row, used[0]])
        is_set_apart = table.index[row] - table.index[row - 1] > 1
        if _FOOTNOTE.match(text) or (" " in text.strip() and (is_measured or is_set_apart)):
            remarks.note(
                f"skipped {counted(len(table) - row, 'row')} below the table: {quoted(text)}"
            )
            return table.iloc[:row]
    return table


def _without_repeated_header(reading: Reading, remarks: Remarks) -> pd.DataFrame:
    """Files that were joined end to end have it once for each."""
    table = reading.table
    names = [name for name in text_columns(table.iloc[:, :_TASTE]) if name != ROW_LABELS]
    if not reading.has_header or not names:
        return table
    rows = table.iloc[:, :_TASTE][table[names[-1]].isin([names[-1], f"{names[-1]} "])]
    spelled = rows.map(lambda cell: clean(as_text(cell)))
    repeated = rows.index[(spelled == rows.columns).mean(axis=1) > 0.6]
    if not len(repeated):
        return table
    where = f"{reading.row_word} {listing([str(label) for label in repeated], 3)}"
    remarks.note(f"left out the header where it comes again, in {where}")
    return table.drop(index=repeated)


def _transposed(reading: Reading, settings: Settings, remarks: Remarks) -> Reading:
    """The first column gives the names, and the header gives the rows their IDs."""
    table = reading.table
    first, *samples = table.columns.tolist()
    _require_values(table.iloc[:, 1:])
    if _holds_numbers(table[first]) and (
        table[first].dtype.kind == "f" or not table[first].is_unique
    ):
        raise refusal(Option("transpose"), " needs the features' names in the first column.")
    if _holds_numbers(table[samples[-1]]):
        are_samples = (_holds_numbers(table[s]) and not _ANNOTATION.fullmatch(s) for s in samples)
        n_notes = next((n for n, is_sample in enumerate(are_samples) if is_sample), 0)
        if notes := [repr(name) for name in samples[:n_notes]]:
            remarks.note(f"left out what describes the features: {listing(notes)}")
        samples = samples[n_notes:]
    labels = ["" if pd.isna(cell) else clean(as_text(cell)) for cell in table[first]]
    names = unique_names([label or str(n) for n, label in enumerate(labels, start=1)], remarks)
    index = pd.RangeIndex(len(samples)) + (table.shape[1] - len(samples) + 1)
    cells = table[samples].to_numpy().T
    turned = pd.DataFrame(cells, index, names, dtype=cells.dtype)
    if cells.dtype == object and reading.decimal == ".":  # a row of labels made text of them all
        columns = {name: _as_numbers(column) for name, column in zip(names, cells.T, strict=True)}
        turned = pd.DataFrame(columns, index)
    rows = dict(zip(names, table.index, strict=True))
    ids = pd.DataFrame({"ID": samples}, index)

    def verbatim(chosen: Sequence[str]) -> pd.DataFrame:
        written = reading.verbatim(samples).loc[[rows[name] for name in chosen]]
        return pd.DataFrame(written.to_numpy(object).T, index, chosen, dtype=object)

    remarks.note(f"transposed: {counted(len(names), 'column')}, named by the file's first")
    return replace(
        reading,
        table=turned,
        verbatim=verbatim,
        row_word="column",
        has_header=True,
        plain_text=(),
        ids=ids,
    )


def _holds_numbers(column: pd.Series) -> bool:
    known = [as_text(cell) for cell in column.dropna().iloc[:_TASTE]]
    return 2 * sum(map(is_number, known)) > len(known)


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    try:
        return np.asarray(pd.to_numeric(cells))
    except (TypeError, ValueError):
        return cells
