"""Rows met at prediction time, in the kinds, categories and ranges of the training table."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearhit._data.containers import Piece, Pieces, missing_cells
from nearhit._data.encoding import factorize
from nearhit._data.table import Table


def encode_like(table: Table, source: Pieces, *, clip: bool = True) -> Table:
    """New rows as `table` would store them.

    With `clip`, a number beyond the training range moves to its nearer end. Every unseen category
    of a column takes one more code. A column that was empty in training stays empty.
    """
    numbers = np.full((source.n_rows, len(table.numeric)), np.nan)
    codes = np.full((source.n_rows, len(table.nominal)), -1, np.int32)
    for piece in source.pieces:
        known = ~missing_cells(piece)
        for column, feature in enumerate(piece.features.tolist()):
            rows = known[:, column]
            if not rows.any() or table.missing[feature] == table.n_rows > 0:
                continue
            cells, place = piece.values[rows, column], table.place[feature]
            if table.is_nominal[feature]:
                codes[rows, place] = _codes(table, feature, cells)
            elif table.formats and feature in table.formats and cells.dtype.kind in "OSU":
                from nearhit._data.text.frames import read_text_like  # which loads pandas

                read = read_text_like(
                    table.formats[feature], *factorize(cells), table.name(feature)
                )
                if (is_read := read == read).any():
                    rows = np.flatnonzero(rows)[is_read]
                    numbers[rows, place] = _numbers(table, feature, read[is_read], piece)
            else:
                numbers[rows, place] = _numbers(table, feature, cells, piece)
    if clip:
        np.clip(numbers, table.low, table.low + table.span, out=numbers)
    n_codes = np.maximum(table.n_codes, codes.max(axis=0, initial=-1) + 1)
    codes = codes.astype(np.int8) if n_codes.max(initial=0) <= 128 else codes
    new = table.holding(numbers, codes)
    return replace(new, missing=new.storage.count_missing(), n_codes=n_codes)


def stack(table: Table, new: Table) -> Table:
    """The training rows, followed by rows from `encode_like`."""
    both = new.holding(np.vstack([table.numbers, new.numbers]), np.vstack([table.codes, new.codes]))
    return replace(both, missing=table.missing + new.missing)


def without_rows(table: Table) -> Table:
    """All that `encode_like` and `decode` need, for a model that keeps no training row."""
    empty = table.missing == table.n_rows
    # One row of missing values and stand-ins still tells the empty columns from the rest.
    numbers = np.where(empty[table.numeric], np.nan, table.low)[None]
    codes = np.where(empty[table.nominal], -1, 0).astype(table.codes.dtype)[None]
    return replace(table.holding(numbers, codes), missing=empty.astype(np.int64))


def _codes(table: Table, feature: int, cells: np.ndarray) -> np.ndarray:
    unseen = int(table.n_codes[table.place[feature]])
    seen = _keys(table.decode(feature, np.arange(unseen)))
    distinct, found = factorize(cells)
    given = _keys(distinct)
    was_text, is_text = ({isinstance(key, str) for key in keys} for keys in (seen, given))
    if not was_text & is_text:
        raise _changed_kind(table, feature, f"categories such as {seen[0]!r}", given[0])
    places = {key: code for code, key in enumerate(seen)}
    return np.array([places.get(key, unseen) for key in given])[found]


def _keys(categories: np.ndarray) -> list[Any]:
    if categories.dtype.kind in "mM":  # finer times would turn into plain integers
        categories = categories.astype(f"{categories.dtype.kind}8[us]")
    return categories.tolist()


def _numbers(table: Table, feature: int, cells: np.ndarray, piece: Piece) -> np.ndarray:
    place = table.place[feature]
    if table.is_time(feature):
        earliest = table.originals[feature]
        if cells.dtype.kind != earliest.dtype.kind:
            held = "dates" if earliest.dtype.kind == "M" else "durations"
            raise _changed_kind(table, feature, held, cells[:1].tolist()[0])
        return (cells - earliest) / np.timedelta64(1, "s") / table.unit[place]
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {table.label(feature)} is complex.")
    if cells.dtype.kind not in "biuf":
        odd = (cell for cell in cells if not isinstance(cell, int | float))
        example = next(odd, cells[0]) if piece.is_nominal else cells[0]
        raise _changed_kind(table, feature, "numbers", example)
    if np.isinf(cells).any():
        raise ValueError(
            f"There is an infinite value in {table.label(feature)}. "
            "Replace it with a finite number, or with NaN for a missing value."
        )
    if feature in table.originals and cells.dtype.kind in "iu":
        return (cells.astype(object) - int(table.originals[feature])).astype(np.float64)
    with np.errstate(over="ignore"):
        return (cells.astype(np.float64) - table.origin[place]) / table.unit[place]


def _changed_kind(table: Table, feature: int, held: str, example: object) -> ValueError:
    return ValueError(
        f"In training, {table.label(feature)} held {held}, but it now holds {example!r}. "
        "Give it the same type as in training, with None or NaN for a missing value."
    )
