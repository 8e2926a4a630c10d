"""`read_plink`: genotypes with their phenotype."""

import os
from typing import Literal, cast

import numpy as np
import pandas as pd

from nearhit._data.genotypes import Genotypes
from nearhit._readers.bed import check_start, fileset, read_genotypes
from nearhit._readers.reading import whole_if_possible
from nearhit._readers.remarks import Remarks
from nearhit._readers.settings import Settings, Values, parse_na
from nearhit._readers.source import Source
from nearhit._readers.table import read
from nearhit._utils.messages import warn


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
    read_table : Read any other format, PLINK's `.raw` included.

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
    paths, remarks, y = fileset(file), Remarks(), None
    if phenotype is False:
        X = read_genotypes(paths, additive, remarks).genotypes
    else:
        check_start(paths.bed)
        settings = Settings(phenotype=phenotype, target=target, additive=additive, na=parse_na(na))
        reading = read(Source(paths.bed, settings), settings, remarks)
        y = reading.table[reading.target]
        remarks.raise_refusal()
        assert reading.packed is not None
        X = cast(Genotypes, reading.packed.columns)
        if n_unknown := int(y.isna().sum()):
            remarks.warn(f"Left out {n_unknown:,} of {len(y):,} people, with no phenotype.")
            X = X[y.notna().to_numpy()]
        y = y.dropna().reset_index(drop=True)
        y = y.astype(np.float64) if reading.task else whole_if_possible(y)
    for warning in remarks.warnings:
        warn(warning)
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
