"""`read_table`, and the way from a file to a reading that it shares with the commands."""

import os
import sys
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import pandas as pd

from nearhit._data.sparse import SparseColumns
from nearhit._io.genomes.formats import is_genome
from nearhit._io.names import find_name, find_names
from nearhit._io.phenotypes import join_phenotype
from nearhit._io.readers import read_source
from nearhit._io.reading import PackedColumns, Reading, replace_columns
from nearhit._io.settings import Settings, Values, as_texts, checked, parse_na, parse_size
from nearhit._io.source import File, Source
from nearhit._utils.messages import warn
from nearhit._utils.remarks import Remarks, refusal


def read_table(
    file: File,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    header_rows: int | None = None,
    skip: int | None = None,
    skip_footer: int | None = None,
    sheet: str | int | None = None,
    transpose: bool = False,
    date_order: Literal["dmy", "mdy"] | None = None,
    na: Values | Mapping[str, Values] | None = None,
    numeric: Collection[str] = (),
    categorical: Collection[str] = (),
    phenotype: str | os.PathLike[str] | None = None,
    target: str | None = None,
    ignore_weights: bool = False,
    max_size: int | str = "2GB",
    verbose: bool = False,
) -> pd.DataFrame:
    """Read a table from text, Excel, Parquet and other formats, with no cleaning first.

    The content decides the format, not the name. A value that is read otherwise than it is written
    gets a `NearhitWarning`. A file that can be read in two ways gets a `ValueError`, which names
    the argument that settles it.

    Parameters
    ----------
    file : path, open file, or "-" for standard input
        Delimited text, Excel, Parquet, Feather, ARFF, libsvm, Orange, Stata, SPSS, SAS, GAMETES or
        PLINK `.raw`. It may be compressed with gzip, bzip2 or xz.
    sep : str, optional
        One character, or "comma", "semicolon", "tab", "pipe" or "space" (runs of spaces and tabs).
    encoding : str, optional
        Needed for anything but UTF-8, UTF-16 and Windows-1252.
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether the table's first row holds names. Without one, columns are named "1", "2", ...
    header_rows : int, optional
        How many rows the header takes. The names come from the first.
    skip : int, optional
        How many lines come before the table, blank ones included.
    skip_footer : int, optional
        How many lines that aren't blank come after it.
    sheet : str or int, optional
        An Excel sheet's name, or its number from 1. The default is the first visible table.
    transpose : bool, default=False
        The file has a row for each feature, named in its first column.
    date_order : {"dmy", "mdy"}, optional
        How to read 01/02/2024, where the column does not show it.
    na : value, collection of values, or dict of those by column, optional
        More values that are missing. With "none" among them, the usual ones and codes such as -999
        are not. `"age=99"` is short for `{"age": 99}`.
    numeric : collection of str, optional
        Columns of numbers or dates, in which any other text is missing.
    categorical : collection of str, optional
        Columns to return as categories, whatever they look like.
    phenotype : path, optional
        A second table, of IDs and the target. It is joined by ID, and the target comes last.
    target : str, optional
        The column to take from `phenotype`. The default is the first beside the IDs.
    ignore_weights : bool, default=False
        Count every row once in a file whose rows have weights, which is otherwise refused.
    max_size : int or str, default="2GB"
        The most bytes to accept, before and after unpacking.
    verbose : bool, default=False
        Print what was assumed on standard error.

    Returns
    -------
    pandas.DataFrame
        Numbers, dates, text and categories, ready for any scorer. The IDs of a PLINK file, or of a
        table that is transposed or joined, are the index. Sparse files give sparse columns.

    See Also
    --------
    read_genotypes : Read a genome from PLINK's binary files, VCF, BCF or BGEN.

    Examples
    --------
    >>> import io, nearhit
    >>> text = "Trial 7\\n\\ndose;price;helped\\n0,5;€ 12;no\\n2,25;n/a;yes\\n4,0;€ 1.250;yes\\n"
    >>> table = nearhit.read_table(io.StringIO(text))
    >>> table["dose"].tolist(), table["price"].tolist()
    ([0.5, 2.25, 4.0], [12.0, nan, 1250.0])
    """
    if target is not None and phenotype is None:
        raise refusal("target names a column of a phenotype file. Give phenotype too.")
    settings = Settings(
        max_bytes=parse_size(max_size),
        sep=sep,
        encoding=encoding,
        decimal=decimal,
        header=header,
        header_rows=header_rows,
        skip=skip,
        skip_footer=skip_footer,
        sheet=sheet,
        transpose=transpose,
        date_order=date_order,
        na=parse_na(na),
        numeric=as_texts(numeric),
        categorical=as_texts(categorical),
        phenotype=phenotype,
        target=target,
        ignore_weights=ignore_weights,
    )
    source, remarks = Source(file, settings), Remarks()
    if is_genome(source):
        raise refusal("This is a genome. Give it to a command, or to nearhit.read_genotypes.")
    reading = read(source, settings, remarks)
    categorical = find_names(settings.categorical, reading.names, "categorical")
    remarks.raise_refusal()
    for assumption in remarks.assumed if verbose else ():
        print(f"nearhit: {assumption}", file=sys.stderr)
    for warning in remarks.warnings:
        warn(warning)
    return _as_frame(reading, categorical)


def read(source: Source | Reading, settings: Settings, remarks: Remarks) -> Reading:
    """The best reading of a file or a frame. The caller raises the refusals among the remarks."""
    settings = checked(settings)
    phenotypes = None if settings.phenotype is None else Source(settings.phenotype, settings)
    if phenotypes:
        _ = phenotypes.data  # a wrong name should not wait for a large file
    reading = source if isinstance(source, Reading) else read_source(source, settings, remarks)
    if phenotypes:
        join_phenotype(reading, phenotypes, settings, remarks)
    if settings.numeric or settings.na:
        names = [*reading.names, *(() if reading.ids is None else reading.ids)]
        find_names(settings.numeric, names, "numeric")
        for name in filter(None, settings.na):
            find_name(name, names, "na")
    return reading


def _as_frame(reading: Reading, categorical: list[str]) -> pd.DataFrame:
    if reading.packed is not None:
        table = _as_sparse_frame(reading.packed)
        in_full = reading.in_full(categorical).table
        return table.assign(**{name: pd.Categorical(in_full[name]) for name in categorical})
    table, calls = reading.table, pd.CategoricalDtype([0, 1, 2])
    counts = table[reading.genotypes].to_numpy(np.float32, na_value=np.nan).T
    nominal = {
        name: pd.Categorical.from_codes(codes, dtype=calls)
        for name, codes in zip(
            reading.genotypes, np.nan_to_num(counts, nan=-1).astype(np.int8), strict=True
        )
    }
    table = replace_columns(table, nominal | {n: table[n].astype("category") for n in categorical})
    if reading.ids is None:
        return table.reset_index(drop=True)
    ids = reading.ids.loc[table.index]
    return table.set_axis(pd.MultiIndex.from_frame(ids) if ids.shape[1] > 1 else ids.iloc[:, 0])


def _as_sparse_frame(packed: PackedColumns) -> pd.DataFrame:
    """Sparse columns, whose fill value is what the file leaves out. Dates are held in full."""
    X = packed.columns
    assert isinstance(X, SparseColumns)
    matrix, columns = X.matrix.tocsc(), {}
    for column, (name, labels) in enumerate(zip(X.columns, X.categories, strict=True)):
        here, cells = slice(*matrix.indptr[column : column + 2]), np.zeros(len(X))
        cells[matrix.indices[here]] = matrix.data[here]
        dtype = pd.SparseDtype(np.float64, 0.0)
        if labels is not None:
            cells = np.array([*labels, np.nan], object)[np.nan_to_num(cells, nan=-1).astype(int)]
            dtype = pd.SparseDtype(object, next(iter(labels), ""))
        columns[name] = pd.arrays.SparseArray(cells, dtype=dtype)
    columns |= {name: dates.to_numpy() for name, dates in packed.unpack(packed.dates).items()}
    return pd.DataFrame(columns, copy=False)
