"""Holm's correction for many tests."""

import numpy as np


def holm(pvalues: np.ndarray, n_tests: int) -> np.ndarray:
    """Family-wise p-values for the smallest of so many."""
    order, adjusted = np.argsort(pvalues), np.empty(len(pvalues))
    scaled = pvalues[order] * (n_tests - np.arange(len(pvalues)))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted
