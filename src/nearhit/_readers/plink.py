"""`read_plink`: genotypes with their phenotype."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from nearhit._data.genotypes import Genotypes, require_few_calls
from nearhit._readers.bed import File, fileset, read_calls, read_people
from nearhit._readers.phenotypes import as_phenotype, read_phenotypes
from nearhit._readers.reading import CompactReading, Reading, Remarks, Settings, whole_if_possible
from nearhit._readers.source import parse_size
from nearhit._readers.table import in_python
from nearhit._utils.messages import listing, warn


def read_plink(
    file: File,
    *,
    phenotype: File | Literal[False] | None = None,
    target: str | None = None,
    additive: bool = False,
) -> tuple[Genotypes, pd.Series | None]:
    """Read a PLINK `.bed` with its `.bim` and `.fam`, at two bits a call.

    People without a phenotype are left out, with a `NearhitWarning`.

    Parameters
    ----------
    file : path
        The `.bed`, or the three files' common name without a suffix.
    phenotype : path, False or None, default=None
        A table of `FID`, `IID` and phenotypes, which is matched by ID. None takes the phenotype
        in the `.fam`. False keeps everyone, and gives None for y.
    target : str, optional
        A column of the phenotype file. The default is the first after the IDs.
    additive : bool, default=False
        Count a call as the number 0, 1 or 2, and not as a category.

    Returns
    -------
    X : Genotypes
        People × variants, for any scorer. `X.variants` and `X.people` describe them.
    y : pandas.Series or None
        The phenotype. In case-control data, 1 is a control and 2 a case.
    """
    _check_arguments(phenotype, target, additive)
    paths, remarks = fileset(file), Remarks()
    if phenotype is False:
        X, y = read_calls(paths, read_people(paths), additive, remarks), None
    else:
        try:
            settings = Settings(parse_size("2GB"))
            X, y = _read(paths, phenotype, target, additive, settings, remarks)
        except ValueError as error:
            raise ValueError(in_python(str(error))) from None
        if n_unknown := int(y.isna().sum()):
            remarks.doubts.append(
                f"Left out {n_unknown:,} of {len(y):,} people, with no phenotype."
            )
            X, y = X[y.notna().to_numpy()], y.dropna().reset_index(drop=True)
        y = whole_if_possible(y)
    for doubt in remarks.doubts:
        warn(in_python(doubt))
    return X, y


def _check_arguments(phenotype: object, target: object, additive: object) -> None:
    if phenotype is not False and not isinstance(phenotype, str | os.PathLike | None):
        raise ValueError(
            f"phenotype is a {type(phenotype).__name__}. Give a file's path, None or False. For "
            "phenotypes in memory, give False, and put them in the order of X.people."
        )
    if target is not None and phenotype is False:
        raise ValueError("target names a phenotype, but phenotype=False reads none. Give one.")
    if not isinstance(target, str | None):
        raise ValueError(f"target is {target!r}. Give a column's name, such as 'PHENO1'.")
    if not isinstance(additive, bool | np.bool_):
        raise ValueError(f"additive is {additive!r}. Give True or False.")


def read_fileset(
    file: File, phenotype: File | None, target: str | None, additive: bool, settings: Settings
) -> tuple[CompactReading, Remarks]:
    """For the command line, which takes the phenotype as the last column."""
    remarks = Remarks()
    X, y = _read(fileset(file), phenotype, target, additive, settings, remarks)
    if y.name in X.columns:
        raise ValueError(f"A variant and the phenotype are both named {y.name!r}. Rename one.")

    def narrow(names: Sequence[str]) -> Reading:
        variants = [name for name in names if name != y.name]
        require_few_calls(len(X), len(variants), "Writing a table")
        table = pd.DataFrame(np.asarray(X[:, X.columns.get_indexer(variants)]), columns=variants)
        table = pd.concat([X.people, table, y], axis=1)

        def verbatim(chosen: Sequence[str]) -> pd.DataFrame:
            cells = table[list(chosen)].astype(object)
            return cells.map(_as_written)

        return Reading(table, verbatim, sep=" ", genotypes=variants, people=X.people)

    return CompactReading(X, [*X.columns, str(y.name)], narrow, X.people), remarks


def _as_written(cell: object) -> str:
    return "NA" if pd.isna(cell) else str(cell).removesuffix(".0" * isinstance(cell, float))


def _read(
    paths: list[Path],
    phenotype: File | None,
    target: str | None,
    additive: bool,
    settings: Settings,
    remarks: Remarks,
) -> tuple[Genotypes, pd.Series]:
    people = read_people(paths)
    table, source = people[["PHENOTYPE"]], paths[2]
    if phenotype is not None:
        table, source = read_phenotypes(phenotype, people, settings, remarks), Path(phenotype)
    names = table.columns.tolist()
    wanted = names[0] if target is None else target
    found = [n for n in names if n == wanted] or [
        n for n in names if n.casefold() == wanted.casefold()
    ]
    if not found:
        raise ValueError(
            f"--target names {target!r}, but {source} has {listing([*map(repr, names)], 8)}."
            + " Give others in a --phenotype file." * (phenotype is None)
        )
    if target is None and len(names) > 1:
        remarks.doubts.append(
            f"Of {len(names)} phenotypes, {wanted!r} was taken. Name one with --target."
        )
    y = as_phenotype(table[found[0]], remarks)
    if y.isna().all():
        raise ValueError(f"No one has a phenotype in {source}. Give them in a --phenotype file.")
    return read_calls(paths, people, additive, remarks), y
