"""KING's robust kinship (Manichaikul and others, 2010), by population counts of bit planes.

See `_data.planes` for the layout. Variants that either person lacks take no part.
"""

import numpy as np
from numba import types
from numba.extending import intrinsic

from nearhit._runtime.jit import Intrinsic, kernel


@intrinsic
def _count(_: object, word: types.Type) -> Intrinsic:
    return types.int64(word), lambda _, b, __, values: b.ctpop(values[0])


@kernel
def fill_kinship(
    planes: np.ndarray, mask: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    """Over the variants of `mask`. Without a heterozygous call in both, it is NaN or -inf."""
    for pair in range(len(out)):
        i, j = first[pair], second[pair]
        shared = ours = theirs = opposite = 0
        for word in range(len(mask)):
            some, more = planes[i, 0, word], planes[i, 1, word]
            their_some, their_more = planes[j, 0, word], planes[j, 1, word]
            het, hom = some & ~more & mask[word], ~(some ^ more) & mask[word]
            their_het, their_hom = their_some & ~their_more, ~(their_some ^ their_more)
            shared += _count(het & their_het)
            ours += _count(het & their_hom)
            theirs += _count(hom & their_het)
            opposite += _count(hom & their_hom & (some ^ their_some))
        out[pair] = 0.5 - (4 * opposite + ours + theirs) / (4.0 * (shared + min(ours, theirs)))
