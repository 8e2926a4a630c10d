"""Seeded synthetic problems in which the features that matter are known.

All but `make_epistasis` come from the two papers. The important features come first, so shuffle the
columns before you judge a method that breaks ties by position. One seed gives the same X at every
`noise`. Arrays hold plain numbers, so give a nominal problem `categorical_features="all"`.

Examples
--------
>>> from nearhit import datasets
>>> X, y = datasets.make_parity(100, n_important=2, n_random=3, random_state=0)
>>> X.shape, bool((y == X[:, 0] ^ X[:, 1]).all())
((100, 5), True)
"""

from nearhit.datasets._discrete import (
    make_bool_simple,
    make_epistasis,
    make_led,
    make_modulo,
    make_monk,
    make_parity,
)
from nearhit.datasets._numeric import (
    make_cosinus_hills,
    make_cosinus_lin,
    make_fraction,
    make_lin_eq,
    make_lin_inc,
    make_waveform,
)

__all__ = [
    "make_bool_simple",
    "make_cosinus_hills",
    "make_cosinus_lin",
    "make_epistasis",
    "make_fraction",
    "make_led",
    "make_lin_eq",
    "make_lin_inc",
    "make_modulo",
    "make_monk",
    "make_parity",
    "make_waveform",
]
