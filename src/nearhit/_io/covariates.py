"""A second file's columns, joined by ID to a table or a genome."""

import os
from dataclasses import replace
from itertools import chain

import pandas as pd

from nearhit._io.genomes.genetics import has_people
from nearhit._io.genomes.oxford import COVARIATES
from nearhit._io.names import find_name, split_names
from nearhit._io.phenotypes import match_rows, plink_keys, prepare_second_file, table_keys
from nearhit._io.readers import read_source
from nearhit._io.reading import Reading
from nearhit._io.settings import Markers, Settings
from nearhit._io.source import Source
from nearhit._utils.remarks import Remarks, message_of, refusal


def join_columns(
    file: str | os.PathLike[str], reading: Reading, settings: Settings, remarks: Remarks
) -> tuple[pd.DataFrame, list[str]]:
    """The columns for the reading's rows, and the reading's own columns of IDs."""
    is_plink, told = has_people(reading), Remarks()
    try:
        source, own = prepare_second_file(Source(file, settings), reading, settings, COVARIATES)
        as_text = read_source(source, replace(own, all_categorical=True, target="\0"), Remarks())
        keys = (plink_keys if is_plink else table_keys)(reading, as_text)
        markers = own.markers("") | Markers(frozenset(["-9"] * is_plink))
        own = replace(own, ignored=keys.their_names, na={**own.na, None: markers})
        table = read_source(source, own, told).table
        table = table.astype({name: "category" for name in table if own.is_categorical(name)})
        told.raise_refusal()
        rows = match_rows(keys, str(file), is_plink, remarks)
    except ValueError as error:
        raise refusal(f"In {file}: ", message_of(error)) from None
    told.assumed.clear()
    remarks.take_over(told, f"In {file}: ")
    table = table.drop(columns=keys.their_names, errors="ignore").reindex(rows)
    if is_plink and not as_text.has_header:
        prefix = "PC" if os.fspath(file).endswith(".eigenvec") else "COVAR"
        table.columns = [f"{prefix}{number + 1}" for number in range(table.shape[1])]
    if is_plink:
        table = table.drop(columns=["SID", "PAT", "MAT"], errors="ignore")
    if not table.shape[1]:
        raise refusal(f"{file} has only IDs. Give a column beside them.")
    return table.set_axis(reading.table.index), keys.our_names


def choose_columns(table: pd.DataFrame, wanted: list[str], option: str) -> pd.DataFrame:
    """By names, or by ranges of them such as PC1-PC4."""
    names, chosen = table.columns.tolist(), []
    words = ([each] if each in names else split_names([each]) for each in wanted)
    for word in chain.from_iterable(words):
        first, _, last = word.partition("-")
        if word not in names and first in names and last in names[names.index(first) :]:
            chosen += names[names.index(first) : names.index(last) + 1]
        else:
            chosen.append(find_name(word, names, option))
    return table[list(dict.fromkeys(chosen))]
