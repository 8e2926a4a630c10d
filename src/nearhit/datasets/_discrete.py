"""Problems whose features take a few whole values."""

import numpy as np

from nearhit._utils import options
from nearhit._utils.types import RandomState
from nearhit.datasets._sample import Dataset, Sample, documented, probability

_MOST_BITS = 24
_MONK_VALUES = (3, 3, 2, 3, 4, 2)
_MONK_IMPORTANT = {1: (0, 1, 4), 2: (0, 1, 2, 3, 4, 5), 3: (1, 3, 4)}
# Top, upper left, upper right, middle, lower left, lower right, bottom.
_DIGITS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"


@documented
def make_bool_simple(
    n_samples: int = 1000,
    *,
    n_random: int = 10,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Two classes from bits: (A1 xor A2) or (A3 and A4).

    Parameters
    ----------
    n_samples : int, default=1000
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    X = sample.rng.integers(2, size=sample.shape(n_samples, 4))
    y = (X[:, 0] ^ X[:, 1]) | (X[:, 2] & X[:, 3])
    return sample.finish(X, y, n_classes=2, nominal=True)


@documented
def make_parity(
    n_samples: int | None = 1000,
    *,
    n_important: int = 2,
    n_random: int = 10,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Two classes from bits: whether an odd number of the important ones is set. Two give XOR.

    Parameters
    ----------
    n_samples : int or None, default=1000
        None gives the whole truth table, each row once.
    n_important : int, default=2
        How many features make the target.
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    n_bits = options.count("n_important", n_important) + sample.n_random
    if n_samples is not None:
        X = sample.rng.integers(2, size=sample.shape(n_samples, n_important))
    elif n_bits <= _MOST_BITS:
        X = _all_rows((2,) * n_bits)
    else:
        raise ValueError(
            f"The truth table of {n_bits} bits is too large. Give n_samples, or at most "
            f"{_MOST_BITS} for n_important and n_random together."
        )
    return sample.finish(X, X[:, :n_important].sum(axis=1) % 2, n_classes=2, nominal=True)


@documented
def make_modulo(
    n_samples: int = 1000,
    *,
    modulus: int = 5,
    n_important: int = 2,
    task: str = "classification",
    n_random: int = 10,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """The sum of the important features, modulo p. All features are nominal, from 0 to p - 1.

    Parameters
    ----------
    n_samples : int, default=1000
    modulus : int, default=5
        The p of Modulo-p-I.
    n_important : int, default=2
        How many features make the target.
    task : {"classification", "regression"}, default="classification"
        Whether the target is p classes or a number.
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    options.count("modulus", modulus, least=2)
    options.choice("task", task, ("classification", "regression"))
    shape = sample.shape(n_samples, options.count("n_important", n_important))
    X = sample.rng.integers(modulus, size=shape)
    y = X[:, :n_important].sum(axis=1) % modulus
    return sample.finish(X, y, n_classes=modulus if task == "classification" else 0, nominal=True)


@documented
def make_monk(
    n_samples: int | None = None,
    *,
    problem: int = 1,
    n_random: int = 0,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """The MONK's problems (Thrun et al. 1991): two classes from six nominal features.

    The features count from 1, and have 3, 3, 2, 3, 4 and 2 values. Added ones have 3.

    Parameters
    ----------
    n_samples : int or None, default=None
        None gives all 432 rows. A sample repeats none of them until it has used them all.
    problem : {1, 2, 3}, default=1
        1 is A1 = A2 or A5 = 1. 2 is that exactly two features are 1.
        3 is (A5 = 3 and A4 = 1) or (A5 ≠ 4 and A2 ≠ 3).
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    if not options.is_whole(problem) or problem not in _MONK_IMPORTANT:
        raise options.refuse("problem", problem, "1, 2 or 3")
    own = _all_rows(_MONK_VALUES) + 1
    if n_samples is not None:
        rounds = range(0, options.count("n_samples", n_samples), len(own))
        own = np.vstack([sample.rng.permutation(own) for _ in rounds])[:n_samples]
    a1, a2, _, a4, a5, _ = own.T
    y = {
        1: (a1 == a2) | (a5 == 1),
        2: (own == 1).sum(axis=1) == 2,
        3: ((a5 == 3) & (a4 == 1)) | ((a5 != 4) & (a2 != 3)),
    }[problem]
    X = np.hstack([own, sample.rng.integers(1, 4, size=(len(own), sample.n_random))])
    return sample.finish(X, y, n_classes=2, nominal=True, important=_MONK_IMPORTANT[problem])


@documented
def make_led(
    n_samples: int = 2000,
    *,
    segment_noise: float = 0.0,
    n_random: int = 17,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Ten digits from the seven segments of a display (Breiman et al. 1984); by default Led+17.

    Parameters
    ----------
    n_samples : int, default=2000
    segment_noise : float, default=0
        The chance that a segment shows wrongly. Breiman's is 0.1.
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    X = sample.rng.integers(2, size=sample.shape(n_samples, 7))
    y = sample.rng.integers(10, size=n_samples)
    segments = np.array([[int(bit) for bit in digit] for digit in _DIGITS.split()])
    is_wrong = sample.rng.random((n_samples, 7)) < probability("segment_noise", segment_noise)
    X[:, :7] = segments[y] ^ is_wrong
    return sample.finish(X, y, n_classes=10, nominal=True)


@documented
def make_epistasis(
    n_samples: int = 1600,
    *,
    n_important: int = 2,
    maf: float = 0.5,
    n_random: int = 18,
    noise: float = 0.0,
    random_state: RandomState = None,
    as_frame: bool = False,
    return_important: bool = False,
) -> Dataset:
    """Cases and controls from genotypes (0, 1, 2) that act only all together.

    Loci are independent and in Hardy-Weinberg equilibrium. With z a locus's heterozygosity (0 or 1)
    less its mean, scaled so that its largest size is 1, the chance of a case is (1 + Π z) / 2. So
    half the rows are cases, and no smaller set of the loci says anything of the class.
    With h = 2 maf (1 - maf), the heritability is (1 - noise)² (h / (1 - h)) ** n_important.

    Parameters
    ----------
    n_samples : int, default=1600
    n_important : int, default=2
        The order of the interaction: 2 for pairs, 3 for triples, or more.
    maf : float, default=0.5
        The minor allele frequency of those loci. At 0.5 they decide the class, and rarer alleles
        explain less of it. Added loci draw theirs from 0.05 to 0.5.
    {shared}
    """
    sample = Sample(n_random, noise, random_state, as_frame, return_important)
    shape = sample.shape(n_samples, options.count("n_important", n_important, least=2))
    if not options.is_number(maf) or not 0 < maf <= 0.5:
        raise options.refuse("maf", maf, "a frequency above 0 and at most 0.5")
    frequencies = np.append(np.full(n_important, maf), sample.rng.uniform(0.05, 0.5, n_random))
    X = np.empty(shape, np.int8)
    for row in X:  # a whole panel of 64-bit draws would take 8 times the result's memory
        row[:] = sample.rng.binomial(2, frequencies)
    heterozygous = 2 * maf * (1 - maf)
    effects = ((X[:, :n_important] == 1) - heterozygous) / (1 - heterozygous)
    y = sample.rng.random(n_samples) < (1 + effects.prod(axis=1)) / 2
    return sample.finish(X, y, n_classes=2, nominal=True)


def _all_rows(n_values: tuple[int, ...]) -> np.ndarray:
    return np.indices(n_values).reshape(len(n_values), -1).T.copy()
