"""Sex from the calls: men have no heterozygous call on X, and women no call on Y."""

import numpy as np
from scipy.special import expit, logit

from nearhit._data import planes as bits
from nearhit._data.genotypes import Genotypes
from nearhit._genome.calls import evenly, frequencies

_ERROR = 0.01  # the chance of a call that a person's sex rules out
_MOST_VARIANTS = 200
_RAREST = 0.05
_STEPS = 50


def chance_of_male(X: Genotypes, chromosomes: np.ndarray) -> np.ndarray:
    """For each person, by a mixture of the two sexes. A sex that the file gives is certain.

    With few variants some women look like men. The chance is then what the calls tell of the sex,
    so it takes out of them all that a sure sex would.
    """
    counts = bits.count_calls(X._planes, X.shape[1])
    shares, call_rates = frequencies(counts), counts.sum(axis=1) / len(X)
    on_x = _some((chromosomes == "X") & (np.abs(shares - 0.5) <= 0.5 - _RAREST))
    on_y = _some((chromosomes == "Y") & (np.abs(call_rates - 0.5) <= 0.5 - _RAREST))

    # A man's chance of 0, 1 and 2 copies over a woman's, who is in Hardy-Weinberg equilibrium.
    p, calls = shares[on_x], bits.calls_of(X._planes, on_x)
    ratios = (1 - _ERROR) / (1 - p), _ERROR / (2 * p * (1 - p)), (1 - _ERROR) / p
    log_odds = sum((calls == copies) @ np.log(ratio) for copies, ratio in enumerate(ratios))
    log_odds += np.where(np.isnan(bits.calls_of(X._planes, on_y)), 1, -1).sum(1) * logit(_ERROR)
    sex = X.people["SEX"].to_numpy()
    log_odds = np.select([sex == "1", sex == "2"], [np.inf, -np.inf], log_odds)

    chances = expit(log_odds)
    for _ in range(_STEPS):  # EM, for the share of men
        chances = expit(log_odds + logit(np.clip(chances.mean(), 1e-9, 1 - 1e-9)))
    return chances


def _some(is_telling: np.ndarray) -> np.ndarray:
    return evenly(np.flatnonzero(is_telling), _MOST_VARIANTS)
