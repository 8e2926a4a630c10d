"""`read_genotypes`, `read_plink` and `read_covariates`."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, cast

import numpy as np
import pandas as pd

from nearhit._data.genotypes import Genotypes, require_genotypes
from nearhit._io.covariates import choose_columns, join_columns
from nearhit._io.genomes.bed import check_start, fileset
from nearhit._io.genomes.formats import read_files, require_genome
from nearhit._io.reading import PackedColumns, Reading, whole_if_possible
from nearhit._io.settings import Filters, Ids, Settings, Values, as_texts, parse_na
from nearhit._io.source import Source
from nearhit._io.table import read
from nearhit._utils.messages import warn
from nearhit._utils.remarks import Remarks, refusal


def read_genotypes(
    file: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    phenotype: str | os.PathLike[str] | Literal[False] | None = None,
    target: str | None = None,
    na: Values | None = None,
    additive: bool = False,
    keep: Ids | None = None,
    remove: Ids | None = None,
    extract: Ids | None = None,
    exclude: Ids | None = None,
    chr: Values | None = None,
    maf: float | None = None,
    geno: float | None = None,
    mind: float | None = None,
    verbose: bool = False,
) -> tuple[Genotypes, pd.Series | None]:
    """Read a genome from a `.bed`, `.pgen`, VCF, BCF or BGEN file, at two bits a call.

    Sites with more than two alleles are left out, and so are people without a phenotype, each with
    a `NearhitWarning`. Half calls are missing, a haploid call counts twice, and a dosage becomes
    the whole number within 0.1 of it, or else missing.

    Parameters
    ----------
    file : path, or several
        The genotypes. Their `.bim` and `.fam`, `.pvar` and `.psam`, or `.sample` lie beside them.
        Several files, as for each chromosome, must have the same people in the same order.
    phenotype : path, False or None, default=None
        A table of `FID`, `IID` and phenotypes, which is matched by ID. None takes the genome's
        own phenotype, if it has one. False keeps everyone, and gives None for y.
    target : str, optional
        Which phenotype. The default is the first.
    na : value or collection of values, optional
        More phenotypes that are missing. With "none" among them, 0 and -9 are not.
    additive : bool, default=False
        For Relief's scores, count a call as the number 0, 1 or 2, and not as a category.
    keep, remove : path, or collection of IIDs or of (FID, IID), optional
        The people to take, and those to leave out.
    extract, exclude : path, or collection of names, optional
        The variants to take, and those to leave out.
    chr : str, int or collection of those, optional
        The chromosomes to take, such as "1-22,X".
    maf : float, optional
        The lowest frequency of a variant's rarer allele.
    geno, mind : float, optional
        The largest share of missing calls in a variant, and in a person.
    verbose : bool, default=False
        Print what was assumed, and what each filter dropped, on standard error.

    Returns
    -------
    X : Genotypes
        People × variants. `X.variants` and `X.people` describe them.
    y : pandas.Series or None
        The phenotype, or None if there is none. In case-control data, 1 is a control and 2 a case.

    See Also
    --------
    read_covariates : Read covariates for these people.
    find_variants : Test the variants.

    Examples
    --------
    >>> import nearhit
    >>> X, y = nearhit.read_genotypes("examples/study.bed", chr="1-2", geno=0.02)
    >>> X
    <Genotypes of 400 people × 59 variants, nominal>
    """
    _check_arguments(phenotype, target, additive)
    files = [file] if isinstance(file, str | os.PathLike) else file
    paths, remarks = [Path(each).expanduser() for each in files], Remarks()
    if not paths:
        raise ValueError("file is empty. Give a path, or several.")
    require_genome(path := paths[0])
    settings = Settings(
        phenotype=phenotype or None,
        target=target,
        additive=additive,
        more_files=paths[1:],
        na=parse_na(na),
        filters=Filters(keep, remove, extract, exclude, chr, maf, geno, mind),
    )
    if phenotype is False:
        X, y = read_files(path, settings, remarks).genotypes, None
    else:
        reading = read(Source(path, settings), settings, remarks)
        X, y = _with_phenotype(reading, remarks, is_needed=bool(phenotype or target))
    for assumption in remarks.assumed if verbose else ():
        print(f"nearhit: {assumption}", file=sys.stderr)
    for warning in remarks.warnings:
        warn(warning)
    return X, y


def _with_phenotype(
    reading: Reading, remarks: Remarks, is_needed: bool
) -> tuple[Genotypes, pd.Series | None]:
    assert reading.packed is not None
    X, y = cast(Genotypes, reading.packed.columns), reading.table[reading.target]
    if y.isna().all() and not is_needed:
        return X, None
    remarks.raise_refusal()
    if n_unknown := int(y.isna().sum()):
        remarks.warn(f"Left out {n_unknown:,} of {len(y):,} people, with no phenotype.")
        X = X[y.notna().to_numpy()]
    y = y.dropna().reset_index(drop=True)
    return X, y.astype(np.float64) if reading.task else whole_if_possible(y)


def read_covariates(
    file: str | os.PathLike[str], X: Genotypes, *, names: str | Sequence[str] = ()
) -> pd.DataFrame:
    """Read one of PLINK's covariate or `.eigenvec` files, joined by ID to a genome's people.

    Parameters
    ----------
    file : path
        A table of `FID` and `IID`, or of `IID`, and the covariates. -9 is missing.
    X : Genotypes
        The genome.
    names : str or sequence of str, optional
        The columns to take, or ranges such as "PC1-PC4". The default is all.

    Returns
    -------
    pandas.DataFrame
        A row for each person of X, in its order, which is empty for one whom the file lacks.

    Examples
    --------
    >>> import nearhit
    >>> X, y = nearhit.read_genotypes("examples/study.bed")
    >>> nearhit.read_covariates("examples/traits.txt", X, names="height").shape
    (400, 1)
    """
    require_genotypes(X)
    people, remarks = X.people, Remarks()

    def ids(fields: Sequence[str]) -> pd.DataFrame:
        return people[list(fields)]

    reading = Reading(people[[]], ids, packed=PackedColumns(X, ids), ids=people)
    table, _ = join_columns(file, reading, Settings(), remarks)
    for warning in remarks.warnings:
        warn(warning)
    return choose_columns(table, as_texts(names), "names") if len(names) else table


def read_plink(
    file: str | os.PathLike[str],
    *,
    phenotype: str | os.PathLike[str] | Literal[False] | None = None,
    target: str | None = None,
    na: Values | None = None,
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
    na : value or collection of values, optional
        More phenotypes that are missing. With "none" among them, 0 and -9 are not.
    additive : bool, default=False
        Count a call as the number 0, 1 or 2, and not as a category.

    Returns
    -------
    X : Genotypes
        People × variants, for any scorer. `X.variants` and `X.people` describe them.
    y : pandas.Series or None
        The phenotype. In case-control data, 1 is a control and 2 a case.

    See Also
    --------
    read_genotypes : Read other genomes too, and filter them.
    read_table : Read a table, PLINK's `.raw` included.

    Examples
    --------
    >>> import bed_reader, nearhit, tempfile
    >>> calls, people = [[0, 2], [1, 2], [2, 0]], {"pheno": ["1", "1", "2"]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bed_reader.to_bed(f"{folder}/study.bed", calls, people)
    ...     X, y = nearhit.read_plink(f"{folder}/study")
    >>> X
    <Genotypes of 3 people × 2 variants, nominal>
    >>> y.tolist()
    [1, 1, 2]
    """
    _check_arguments(phenotype, target, additive)
    check_start(bed := fileset(file).bed)
    X, y = read_genotypes(bed, phenotype=phenotype, target=target, na=na, additive=additive)
    if y is None and phenotype is not False:
        raise refusal("No one has a phenotype in the file. Give them in a phenotype file.")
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
