"""Parquet, with its declared types."""

import io
from collections.abc import Sequence

import pandas as pd

from nearhit._readers.layout import unique_names
from nearhit._readers.reading import Reading, Remarks, Settings
from nearhit._readers.source import check_size, damaged
from nearhit._utils.extras import require


def read_parquet(data: bytes, settings: Settings, remarks: Remarks) -> Reading:
    arrow = require("pyarrow", extra="parquet", purpose="Reading Parquet")
    parquet = require("pyarrow.parquet", extra="parquet", purpose="Reading Parquet")
    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        about = file.metadata
        stored = sum(about.row_group(g).total_byte_size for g in range(about.num_row_groups))
    except (arrow.ArrowException, OSError):
        raise damaged("Parquet") from None
    size = max(stored, 8 * about.num_rows * about.num_columns)
    check_size(size, settings.max_bytes, "Unpacked, the file")
    try:
        columns = file.read()
        table = columns.to_pandas()
    except (arrow.ArrowException, OSError, ValueError, KeyError, TypeError):
        raise damaged("Parquet") from None
    remarks.assumed.append("read as Parquet")
    if any(name is not None for name in table.index.names):  # a named index is a column in a CSV
        table = table.reset_index(allow_duplicates=True)
    table.columns = unique_names([str(name) for name in table.columns], remarks)
    table.index = range(1, len(table) + 1)

    def verbatim(names: Sequence[str]) -> pd.DataFrame:
        chosen = table[list(names)]
        for name in names:  # pandas makes floats of whole numbers with missing values
            if columns.column_names.count(name) == 1 and chosen[name].dtype.kind == "f":
                exact = columns[name].to_pandas(types_mapper=pd.ArrowDtype)
                chosen = chosen.assign(**{name: exact.array})
        return chosen

    return Reading(table, verbatim)
