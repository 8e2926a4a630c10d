"""Whether chromosomes 23 to 26 are PLINK's numbers for X, Y, XY and MT, or autosomes."""

from collections.abc import Collection

import numpy as np

from nearhit._data import planes as bits
from nearhit._data.chromosomes import may_be_plink_numbers, plain_name
from nearhit._data.genotypes import Genotypes

_LOWEST_CALL_RATE = 0.8  # Y is called in men alone


def has_plink_numbers(X: Genotypes, in_the_file: Collection[str]) -> bool:
    """Sheep have 26 autosomes. Their 24 and 26 are heterozygous, as Y and MT can't be."""
    if not may_be_plink_numbers(in_the_file):
        return False
    if not all(str(number) in in_the_file for number in range(1, 25)):
        return True
    names = X.variants["chromosome"].map(plain_name).to_numpy()
    haploid = [names == name for name in ("24", "26") if name in names]
    return not (haploid and all(_is_diploid(X[:, each]) for each in haploid))


def _is_diploid(X: Genotypes) -> bool:
    counts = bits.count_calls(X._planes, X.shape[1])
    n_called, copies = counts.sum(axis=1), counts @ [0, 1, 2]
    expected = (copies * (1 - copies / np.maximum(2 * n_called, 1))).sum()
    return bool(n_called.mean() >= _LOWEST_CALL_RATE * len(X) and counts[:, 1].sum() > expected / 2)
