"""How far linkage reaches: under a megabase in humans, and a whole chromosome in a cross."""

import numpy as np
import pandas as pd

from nearhit._data import planes as bits
from nearhit._data.chromosomes import plain_names
from nearhit._data.genotypes import Genotypes
from nearhit._genome.calls import centred, common_variants, evenly

_MOST_PEOPLE, _MOST_ANCHORS, _FEWEST_PAIRS = 1000, 300, 10
_DISTANCES = 1e4 * 2.0 ** np.arange(0, 16, 0.5)
_NEGLIGIBLE_R2 = 0.01
_APART = 1e12  # between chromosomes, as if they were in one line


def reach_of_linkage(X: Genotypes) -> float:
    """The distance in bases beyond which the mean r² is hardly more than that of any two variants.

    Chance, ancestry and families give those some. It is 0 if not even neighbours are linked.
    """
    common, planes = common_variants(X), X._planes[evenly(np.arange(len(X)), _MOST_PEOPLE)]
    chromosomes = pd.factorize(plain_names(X.variants["chromosome"]))[0]
    places = (_APART * chromosomes + X.variants["position"].to_numpy())[common]
    if len(common) < _FEWEST_PAIRS:
        return 0.0
    common, places = common[places.argsort(kind="stable")], np.sort(places)

    def r2(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        a, b = (centred(bits.calls_of(planes, common[each])) for each in (first, second))
        return (a * b).sum(0) ** 2 / np.maximum((a * a).sum(0) * (b * b).sum(0), 1e-9)

    anchors = evenly(np.arange(len(common)), _MOST_ANCHORS)
    background, reach = r2(anchors, (anchors + len(common) // 2) % len(common)).mean(), 0.0
    for near, far in zip(_DISTANCES, 2 * _DISTANCES, strict=True):
        others = np.minimum(np.searchsorted(places, places[anchors] + near), len(common) - 1)
        is_apt = np.abs(places[others] - places[anchors] - (near + far) / 2) <= (far - near) / 2
        if is_apt.sum() >= _FEWEST_PAIRS:
            if r2(anchors[is_apt], others[is_apt]).mean() - background < _NEGLIGIBLE_R2:
                return float(near) * bool(reach)
            reach = far
    return float(reach)
