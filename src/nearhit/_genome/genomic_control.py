"""Genomic control (Devlin and Roeder, 1999), for structure that a thin kinship can't hold."""

import numpy as np
import pandas as pd
from scipy import linalg

from nearhit._data.chromosomes import plain_names
from nearhit._data.genotypes import Genotypes
from nearhit._genome.calls import centred, common_variants, evenly, unit_columns
from nearhit._genome.cautions import ERROR_OF_INFLATION, inflation
from nearhit._genome.polygenic import Trait
from nearhit._stats.evidence import as_pvalues
from nearhit._stats.mixed_scores import TraitScores

_ENOUGH_FOR_A_KINSHIP, _FEWEST_VARIANTS, _MOST_VARIANTS = 1000, 10, 300
_FEWEST_PAIRS, _MOST_PAIRS = 40, 500
_CLEAR_STRUCTURE = 2.0  # times the r² of chance


def needs_control(X: Genotypes, trait: Trait, reach: float) -> bool:
    """Whether few variants, or one chromosome, must stand for ancestry or families that show."""
    parts = trait.kinship.parts
    if len(parts.variants) >= _ENOUGH_FOR_A_KINSHIP and not parts.are_stretches:
        return False
    variants = evenly(common_variants(X), _MOST_VARIANTS)
    return len(variants) >= _FEWEST_VARIANTS and (
        _structure(X, variants, trait.models[0].covariates, reach) > _CLEAR_STRUCTURE
    )


def _structure(X: Genotypes, variants: np.ndarray, covariates: np.ndarray, reach: float) -> float:
    """The mean r² of unlinked variants, beside the covariates, over that of chance."""
    chromosomes = pd.factorize(plain_names(X.variants["chromosome"]))[0][variants]
    bases = X.variants["position"].to_numpy()[variants]
    are_unlinked = (chromosomes[:, None] != chromosomes) | (
        np.abs(bases[:, None] - bases) > 2 * reach
    )
    if are_unlinked.sum() < 2 * _FEWEST_PAIRS:
        return 1.0
    columns, basis = unit_columns(X, variants), linalg.orth(covariates, 1e-7).astype(np.float32)
    columns -= basis @ (basis.T @ columns)
    return len(X) * float(((columns.T @ columns)[are_unlinked] ** 2).mean())


def inflation_of_variants(X: Genotypes, trait: Trait) -> float:
    variants, evidence = evenly(common_variants(X), _ENOUGH_FOR_A_KINSHIP), []
    parts = trait.kinship.parts.of_variant[variants]
    for part in np.unique(parts).tolist():
        dosages = X._dosages_of(variants[parts == part])
        found = trait.without(part).screen(centred(dosages).astype(float), np.isnan(dosages))
        evidence.append(found[0][0])
    return _with_margin(np.concatenate(evidence), len(variants))


def inflation_of_pairs(X: Genotypes, scores: TraitScores) -> float:
    """From the products of some variants' copies."""
    variants = evenly(common_variants(X), _MOST_VARIANTS)
    columns = centred(X._dosages_of(variants)).astype(float)
    first, second = evenly(np.column_stack(np.triu_indices(len(variants), 1)), _MOST_PAIRS).T
    products = centred(columns[:, first] * columns[:, second])
    return _with_margin(scores.screen(products, np.isnan(products))[0][0], len(variants))


def _with_margin(evidence: np.ndarray, n_variants: int) -> float:
    """The inflation and a standard error more, since it comes from few variants."""
    margin = 1 + ERROR_OF_INFLATION / np.sqrt(n_variants)
    return max(margin * inflation(as_pvalues(evidence)), 1.0)
