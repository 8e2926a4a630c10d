"""Parquet and Feather, with their declared types."""

import base64
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nearhit._io.cleaning.finishing import finish_typed
from nearhit._io.names import unique_names
from nearhit._io.reading import Reading
from nearhit._io.settings import Settings
from nearhit._io.source import Source, check_size, damaged, require_room
from nearhit._utils.extras import require
from nearhit._utils.messages import listing
from nearhit._utils.remarks import Remarks

if TYPE_CHECKING:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

_UNPACKED = "Unpacked, the file"
_LONG_TEXT, _MUCH_TEXT = 64, 2**24  # bytes in a cell, and in a column
_EXACT_IN_A_FLOAT = 2**53
_COPIES = 2  # Arrow's and pandas'


def is_parquet(source: Source) -> bool:
    return source.data.startswith(b"PAR1") and b"\0" in source.data[:4096]


def is_feather(source: Source) -> bool:
    return source.data.startswith((b"ARROW1\0", b"FEA1\0"))


def read_parquet(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    parquet = require("pyarrow.parquet", extra="parquet", purpose="Reading Parquet")
    import pyarrow as pa

    try:
        file = parquet.ParquetFile(pa.BufferReader(source.data))
        fields = [field for field in file.schema_arrow if not pa.types.is_nested(field.type)]
        _warn_of_nested(file.schema_arrow, remarks)
        check_size(size := _stored_size(file), settings.max_bytes, _UNPACKED)
        require_room(_COPIES * size)
        # Text comes as it is stored, once for each distinct value, until its size is known.
        file = parquet.ParquetFile(pa.BufferReader(source.data), read_dictionary=_coded_text(file))
        is_flat = len(fields) == len(file.schema_arrow)
        # What Arrow's threads free would stay theirs, and be lost to the search.
        stored = file.read(None if is_flat else [field.name for field in fields], use_threads=False)
        categories = _declared_categories(file)
        columns = [
            _as_declared(column, field.type, field.name in categories)
            for column, field in zip(stored.columns, fields, strict=True)
        ]
    except MemoryError:
        raise
    except pa.ArrowNotImplementedError as error:
        raise _unknown_type("Parquet", error) from None
    except (pa.ArrowException, OSError, UnicodeError):
        raise damaged("Parquet") from None
    table = pa.table(columns, [field.name for field in fields])
    return _as_reading(table, stored.schema, "Parquet", settings, remarks)


def read_feather(source: Source, settings: Settings, remarks: Remarks) -> Reading:
    feather = require("pyarrow.feather", extra="parquet", purpose="Reading Feather")
    import pyarrow as pa

    try:
        if source.data.startswith(b"ARROW1"):  # it may be compressed, and states no sizes
            file, size = pa.ipc.open_file(source.data), 0
            for number in range(file.num_record_batches):
                size += file.get_batch(number).get_total_buffer_size()
                check_size(size, settings.max_bytes, _UNPACKED)
            require_room(_COPIES * size)
            table = file.read_all()
        else:
            table = feather.read_table(pa.BufferReader(source.data))
        table.validate(full=True)
    except MemoryError:
        raise
    except pa.ArrowNotImplementedError as error:
        raise _unknown_type("Feather", error) from None
    except (pa.ArrowException, OSError):
        raise damaged("Feather") from None
    _warn_of_nested(table.schema, remarks)
    flat = [n for n, field in enumerate(table.schema) if not pa.types.is_nested(field.type)]
    return _as_reading(table.select(flat), table.schema, "Feather", settings, remarks)


def _unknown_type(format: str, error: Exception) -> ValueError:
    return ValueError(
        f"The {format} file holds what Arrow can't read ({error}). Save it again with plain "
        "types, such as Int64 or Float64 in place of polars' 128-bit integers."
    )


def _warn_of_nested(schema: "pa.Schema", remarks: Remarks) -> None:
    import pyarrow as pa

    if nested := [repr(field.name) for field in schema if pa.types.is_nested(field.type)]:
        remarks.warn(f"Lists and records can't be scored, so {listing(nested)} was left out.")


def _stored_size(file: "ParquetFile") -> int:
    about = file.metadata
    stored = sum(about.row_group(g).total_byte_size for g in range(about.num_row_groups))
    widths = (max(8, file.schema.column(c).length or 0) for c in range(about.num_columns))
    return int(max(stored, about.num_rows * sum(widths)))


def _coded_text(file: "ParquetFile") -> list[int]:
    """The columns of text that Arrow can read as a dictionary."""
    about = file.metadata
    groups = [about.row_group(g) for g in range(about.num_row_groups)]
    return [
        c
        for c in range(about.num_columns)
        if file.schema.column(c).physical_type == "BYTE_ARRAY"
        and not any("DELTA" in each for group in groups for each in group.column(c).encodings)
    ]


def _declared_categories(file: "ParquetFile") -> set[str]:
    """Arrow restores only categories of text, though it saves the types of all."""
    import pyarrow as pa

    if not (saved := (file.metadata.metadata or {}).get(b"ARROW:schema")):
        return set()
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved)))
    return {field.name for field in schema if pa.types.is_dictionary(field.type)}


def _as_declared(
    column: "pa.ChunkedArray", kind: "pa.DataType", is_category: bool
) -> "pa.ChunkedArray":
    """Long text that is repeated stays a dictionary, which scores the same and is small."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if is_category or not pa.types.is_dictionary(column.type):
        return column.dictionary_encode() if is_category else column
    lengths = (pc.binary_length(part.dictionary).take(part.indices) for part in column.chunks)
    size = sum(pc.sum(each).as_py() or 0 for each in lengths)
    if size > max(_MUCH_TEXT, _LONG_TEXT * len(column)):
        return column
    return column.cast(column.type.value_type).cast(kind)


def _as_reading(
    columns: "pa.Table", schema: "pa.Schema", format: str, settings: Settings, remarks: Remarks
) -> Reading:
    import pyarrow as pa

    try:
        columns = _with_named_index(columns, schema)
        columns = columns.rename_columns(unique_names(columns.column_names, remarks))
        plain = pa.table([_as_plain(column) for column in columns.columns], columns.column_names)
        # Arrow's own pool reserves address space by the gigabyte.
        table = plain.to_pandas(pa.system_memory_pool(), date_as_object=False, use_threads=False)
    except MemoryError:
        raise
    except (pa.ArrowException, ValueError, KeyError, TypeError):
        raise damaged(format) from None
    for name, column in zip(columns.column_names, columns.columns, strict=True):
        if _would_lose_digits(column):
            table[name] = pd.array(
                column.to_pylist(), "UInt64" if column.type == "uint64" else "Int64"
            )
    table.index = pd.RangeIndex(len(table)) + 1

    def verbatim(names: Sequence[str]) -> pd.DataFrame:
        def exact(kind: "pa.DataType") -> pd.ArrowDtype | None:
            is_coded = pa.types.is_dictionary(kind) or pa.types.is_string_view(kind)
            return None if is_coded else pd.ArrowDtype(kind)

        chosen = columns.select(names).replace_schema_metadata()
        return chosen.to_pandas(types_mapper=exact).set_axis(table.index)

    return finish_typed(Reading(table, verbatim), format, settings, remarks)


def _with_named_index(columns: "pa.Table", schema: "pa.Schema") -> "pa.Table":
    """pandas saves its index last, or as a range. A named one comes first, as it does in a CSV."""
    index, names = (schema.pandas_metadata or {}).get("index_columns", []), columns.column_names
    order = sorted(range(len(names)), key=lambda n: names[n] not in index)
    columns = columns.select([n for n in order if not names[n].startswith("__index_level_")])
    for level in index:
        if isinstance(level, dict) and level["name"] is not None:
            numbers = np.arange(level["start"], level["stop"], level["step"])
            if len(numbers) == len(columns):  # or rows were taken out since pandas saved it
                columns = columns.add_column(0, str(level["name"]), [numbers])
    return columns


def _as_plain(column: "pa.ChunkedArray") -> "pa.ChunkedArray":
    """In a type that NumPy has. A time of day falls on 1 January 1970, as it does in text."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_time(kind):
        return column.cast(f"int{kind.bit_width}").cast("int64").cast(pa.timestamp(kind.unit))
    if pa.types.is_decimal(kind):  # by way of text, which rounds to the nearest float
        return column.cast("string").cast("float64")
    if pa.types.is_null(kind):
        return column.cast("float64")
    return column.cast("large_string") if pa.types.is_string_view(kind) else column


def _would_lose_digits(column: "pa.ChunkedArray") -> bool:
    """pandas makes floats of whole numbers beside a missing value."""
    if not column.null_count or column.type not in ("int64", "uint64"):
        return False
    known = np.asarray(column.drop_null())
    return bool(((known > _EXACT_IN_A_FLOAT) | (known < -_EXACT_IN_A_FLOAT)).any())
