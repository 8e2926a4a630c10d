"""A genome in several files, or with several traits, which is read once."""

import os
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nearhit._data.genotypes import Genotypes
from nearhit._io.covariates import choose_columns
from nearhit._io.genomes.formats import genome_format, read_genome
from nearhit._io.loading.dataset import Dataset, load, pass_on, source_name
from nearhit._io.loading.request import Request
from nearhit._io.phenotypes import phenotype_names
from nearhit._io.settings import as_texts
from nearhit._io.source import Source
from nearhit._utils.notes import Notes, taking_notes
from nearhit._utils.remarks import Remarks, message_of, refusal


class Traits(NamedTuple):
    """X has the people with any of them. The datasets have no X of their own."""

    X: Genotypes
    datasets: list[Dataset]
    notes: list[Notes]
    labels: pd.Index

    def each(self) -> Iterator[tuple[Dataset, np.ndarray, Notes]]:
        """With the positions of its people in X."""
        for data, notes in zip(self.datasets, self.notes, strict=True):
            yield data, self.labels.get_indexer(data.y.index), notes


def with_more_files(data: Any, request: Request) -> tuple[Any, Request]:
    """The first of a list of paths, and a request that names the others."""
    if not (_is_list_of(data, (str, os.PathLike))):
        return data, request
    first, *more = (Path(each).expanduser() for each in data)
    if more and genome_format(first) is None:
        raise refusal(f"Only a genome may lie in several files. Give {first} without {more[0]}.")
    return data[0], replace(request, settings=replace(request.settings, more_files=more))


def may_name_several(data: Any, request: Request) -> bool:
    """Whether the target may be a list, or a range, of a genome's phenotypes."""
    if not (isinstance(data, str | os.PathLike) and request.settings.phenotype):
        return False
    if isinstance(target := request.target, str):
        are_names = "," in target or "-" in target
    else:  # and not each person's class
        are_names = _is_list_of(target, str) and len(set(target)) == len(target)
    return are_names and genome_format(Path(data).expanduser()) is not None


def load_traits(path: Any, request: Request, notes: Notes) -> Traits:
    """All are checked before the first is searched."""
    settings, remarks = request.settings, Remarks()
    assert settings.phenotype is not None
    _ = (phenotypes := Source(settings.phenotype, settings)).data  # a wrong name should not wait
    genome = read_genome(Source(path, settings), settings, remarks)
    remarks.raise_refusal()
    pass_on(remarks, notes)
    known = pd.DataFrame(columns=phenotype_names(genome, phenotypes, settings))
    datasets, all_notes, is_used = [], [], np.zeros(len(genome.table), bool)
    for name in choose_columns(known, as_texts(request.target), "target"):
        with taking_notes() as own:
            own += notes
            alone = replace(request, target=name, settings=replace(settings, target=name))
            try:
                data = load(copy(genome), alone, own)[0]
            except ValueError as error:
                raise refusal(f"For {name!r}: ", message_of(error)) from None
        is_used |= genome.table.index.isin(data.y.index)
        datasets.append(replace(data, X=None, source=source_name(path)))
        all_notes.append(own)
    X = genome.features(is_used, data.X.columns.tolist())
    assert isinstance(X, Genotypes)
    return Traits(X, datasets, all_notes, genome.table.index[is_used])


def _is_list_of(values: Any, kinds: type | tuple[type, ...]) -> bool:
    is_list = isinstance(values, list | tuple) and len(values) > 0
    return is_list and all(isinstance(each, kinds) for each in values)
