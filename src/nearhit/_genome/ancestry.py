"""Principal components of the genotypes, which stand for ancestry."""

import numpy as np
import pandas as pd
from scipy.sparse.linalg import LinearOperator, eigsh

from nearhit._data.genotypes import Genotypes, require_genotypes
from nearhit._genome.calls import common_variants, evenly, unit_columns
from nearhit._runtime.memory import require_memory
from nearhit._runtime.workers import in_blocks
from nearhit._utils import options
from nearhit._utils.messages import Message, Option, Wording, warn

_MOST_CELLS = 2**26
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 5000, 20_000
_WINDOW, _MOST_R2 = 200, 0.2
_ENOUGH_VARIANTS = 1000


def principal_components(X: Genotypes, n_components: int = 10) -> pd.DataFrame:
    """Compute the principal components of a genome, as covariates for ancestry.

    They come from up to 20,000 autosomal variants with a frequency of 5% or more, thinned until no
    two neighbours have an r² above 0.2. Else a component would follow one block of linked variants.

    Parameters
    ----------
    X : Genotypes
        The genome.
    n_components : int, default=10
        How many.

    Returns
    -------
    pandas.DataFrame
        `PC1`, `PC2` and so on, each of length 1, with a row for each person.

    Examples
    --------
    >>> import nearhit
    >>> X, _ = nearhit.read_genotypes("examples/cohort.vcf.gz")
    >>> nearhit.principal_components(X, 2).shape
    (600, 2)
    """
    require_genotypes(X)
    return components(X, options.count("n_components", n_components))[0]


def components(X: Genotypes, count: int) -> tuple[pd.DataFrame, int]:
    """With the number of variants that they come from."""
    matrix = _thinned(X)
    if count >= min(matrix.shape):
        fault = (
            f" is {count}, with {len(X):,} people and {len(matrix):,} common, unlinked variants."
        )
        name = Wording("The number of components", "--pcs")
        raise ValueError(Message(name, fault, " Ask for fewer, or give more variants."))
    if len(matrix) < _ENOUGH_VARIANTS:
        warn(
            f"The principal components come from only {len(matrix):,} variants, so they may miss "
            "ancestry, and take up those variants' own effects. Compute them from a whole genome, "
            "and give them in ",
            Option("covariates"),
            ".",
        )
    relationship = LinearOperator(
        (len(X), len(X)), lambda vector: (matrix @ vector) @ matrix, dtype=np.float32
    )
    start = np.random.default_rng(0).normal(size=len(X)).astype(np.float32)
    values, vectors = eigsh(relationship, count, v0=start, tol=1e-5)
    vectors = vectors[:, np.argsort(-values)].astype(np.float64)
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return pd.DataFrame(vectors, columns=[f"PC{k + 1}" for k in range(count)]), len(matrix)


def _thinned(X: Genotypes) -> np.ndarray:
    """Variants × people. A variant is dropped if it is linked to one kept shortly before it."""
    most = int(np.clip(_MOST_CELLS // len(X), _FEWEST_CANDIDATES, _MOST_CANDIDATES))
    candidates = evenly(common_variants(X), most)
    job = f"The principal components of {len(X):,} people"
    require_memory(4 * len(X) * len(candidates), job, "Compute them with plink2 --pca approx.")
    matrix, n_kept = np.empty((len(candidates), len(X)), np.float32), 0
    for block in in_blocks(candidates, _WINDOW):
        rows, before = unit_columns(X, block).T, matrix[max(n_kept - _WINDOW, 0) : n_kept]
        is_free = ((before @ rows.T) ** 2 <= _MOST_R2).all(axis=0)
        for at, is_linked in enumerate((rows @ rows.T) ** 2 > _MOST_R2):
            if is_free[at]:
                is_free &= ~is_linked
                matrix[n_kept], n_kept = rows[at], n_kept + 1
    return matrix[:n_kept]
