"""Problems whose features are real numbers."""

import numpy as np

from nearhit._utils import options
from nearhit._utils.types import RandomState
from nearhit.datasets._sample import Dataset, Sample, documented


@documented
def make_lin_inc(
    n_samples: int = 1000,
    *,
    n_important: int = 2,
    n_random: int = 10,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Regression on features uniform in [0, 1]: A1 + 2 A2 + 3 A3 + ...

    Parameters
    ----------
    n_samples : int, default=1000
    n_important : int, default=2
        How many features make the target.
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    X = _uniform(sample, n_samples, n_important)
    return sample.finish(X, X[:, :n_important] @ np.arange(1, n_important + 1))


@documented
def make_lin_eq(
    n_samples: int = 1000,
    *,
    n_important: int = 2,
    n_random: int = 10,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Regression on features uniform in [0, 1]: the sum of the important ones.

    Parameters
    ----------
    n_samples : int, default=1000
    n_important : int, default=2
        How many features make the target.
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    X = _uniform(sample, n_samples, n_important)
    return sample.finish(X, X[:, :n_important].sum(axis=1))


@documented
def make_fraction(
    n_samples: int = 1000,
    *,
    n_important: int = 2,
    n_random: int = 10,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Regression on features uniform in [0, 1]: the fractional part of the important ones' sum.

    Parameters
    ----------
    n_samples : int, default=1000
    n_important : int, default=2
        How many features make the target.
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    X = _uniform(sample, n_samples, n_important)
    return sample.finish(X, X[:, :n_important].sum(axis=1) % 1)


@documented
def make_cosinus_lin(
    n_samples: int = 1000,
    *,
    n_random: int = 10,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Regression on features uniform in [0, 1]: cos(4π A1) (3 A3 - 2 A2).

    Parameters
    ----------
    n_samples : int, default=1000
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    X = _uniform(sample, n_samples, 3)
    return sample.finish(X, np.cos(4 * np.pi * X[:, 0]) * (3 * X[:, 2] - 2 * X[:, 1]))


@documented
def make_cosinus_hills(
    n_samples: int = 1000,
    *,
    n_random: int = 10,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Regression on features uniform in [-1, 1]: cos(2π (A1² + 3 A2²)).

    Parameters
    ----------
    n_samples : int, default=1000
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    X = 2 * _uniform(sample, n_samples, 2) - 1
    return sample.finish(X, np.cos(2 * np.pi * (X[:, 0] ** 2 + 3 * X[:, 1] ** 2)))


@documented
def make_waveform(
    n_samples: int = 5000,
    *,
    n_random: int = 0,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Three classes, each a random mix of two of three triangular waves (Breiman et al. 1984).

    The 21 features sample the wave, with standard normal noise. `n_random=19` gives Waveform+40.
    All three waves are 0 at both ends, so the first and the 21st feature don't matter.

    Parameters
    ----------
    n_samples : int, default=5000
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    X = sample.rng.standard_normal(sample.shape(n_samples, 21))
    y, mix = sample.rng.integers(3, size=n_samples), sample.rng.random((n_samples, 1))
    waves = np.maximum(6 - abs(np.arange(21) - np.array([[6], [14], [10]])), 0)
    X[:, :21] += mix * waves[[0, 0, 1]][y] + (1 - mix) * waves[[1, 2, 2]][y]
    return sample.finish(X, y, n_classes=3, important=range(1, 20))


def _uniform(sample: Sample, n_samples: int, n_important: int) -> np.ndarray:
    return sample.rng.random(sample.shape(n_samples, options.count("n_important", n_important)))
