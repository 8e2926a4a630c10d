"""What the steps of a study ask of the genotypes."""

import numpy as np

from nearhit._data import planes as bits
from nearhit._data.chromosomes import is_autosomal
from nearhit._data.genotypes import Genotypes

FEWEST_IN_A_CELL = 5
_LOWEST_FREQUENCY, _LOWEST_CALL_RATE, _SHARE_OF_BEST = 0.05, 0.9, 0.1


def frequencies(counts: np.ndarray) -> np.ndarray:
    """Of the first allele, from variants × how many people have 0, 1 and 2 copies."""
    n_alleles = 2 * counts.sum(axis=1)
    return counts @ [0, 1, 2] / np.where(n_alleles, n_alleles, np.nan)


def common_variants(X: Genotypes) -> np.ndarray:
    """The autosomal ones that are common and well called, which tell the most of ancestry.

    The call rate is relative to the best variants', since shallow sequencing leaves gaps in all.
    """
    counts = bits.count_calls(X._planes, X.shape[1])
    is_common = np.abs(frequencies(counts) - 0.5) <= 0.5 - _LOWEST_FREQUENCY + 1e-12
    found = np.flatnonzero(is_common & is_autosomal(X.variants["chromosome"]))
    n_called = counts[found].sum(axis=1)
    best = np.quantile(n_called, 1 - _SHARE_OF_BEST) if len(found) else 0
    return found[n_called >= _LOWEST_CALL_RATE * best]


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.intp)]


def centred(calls: np.ndarray) -> np.ndarray:
    """People × variants less each variant's mean, which stands in for its missing calls."""
    is_missing = np.isnan(calls)
    filled = np.fmax(calls, 0)
    n_called = np.maximum(len(calls) - is_missing.sum(axis=0), 1)
    filled -= (filled.sum(axis=0) / n_called).astype(filled.dtype)
    filled[is_missing] = 0
    return filled


def genotype_terms(calls: np.ndarray) -> np.ndarray:
    """Each variant's copies, and then whether each is heterozygous: centred, and 0 if missing."""
    return centred(np.hstack([calls, 1 - np.abs(calls - 1)]).astype(float))


def unit_columns(X: Genotypes, variants: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    """Centred and of length 1, so that their products are correlations."""
    columns = centred(bits.calls_of(X._planes, variants).astype(dtype, copy=False))
    return columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-6)
