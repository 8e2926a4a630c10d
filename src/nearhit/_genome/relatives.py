"""Duplicates and relatives to the second degree, and what a study does with them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from nearhit._data import planes as bits
from nearhit._data.chromosomes import is_autosomal
from nearhit._data.genotypes import Genotypes, require_genotypes
from nearhit._genome.calls import common_variants, evenly
from nearhit._runtime.workers import Workers, in_blocks
from nearhit._utils import options
from nearhit._utils.messages import warn

CUTOFFS = 2.0 ** -np.array([1.5, 2.5, 3.5])  # KING's, by degree: 0.354, 0.177 and 0.0884
DEGREES = ["duplicates", "relatives of the first degree", "relatives of the second degree"]
_FEWEST_VARIANTS = 500
_FIRST_SCREENED, _SCREENED_VARIANTS = 1536, 8192
_SCREEN_MARGIN = 4  # standard errors
_PEOPLE_FOR_THE_ERROR = 150
_FALSE_PAIRS_PER_PERSON = 1e-3
_PAIRS_AT_ONCE = 2**18


class Relatives(NamedTuple):
    """`pairs` has two people's positions. `farthest` is the last degree sought, or -1 for none."""

    pairs: pd.DataFrame
    farthest: int

    def take(self, rows: np.ndarray) -> "Relatives":
        """Among some of the people, by their new positions."""
        ends = {key: pd.Index(rows).get_indexer(self.pairs[key]) for key in ("first", "second")}
        pairs = self.pairs.assign(**ends)[(ends["first"] >= 0) & (ends["second"] >= 0)]
        return self._replace(pairs=pairs.reset_index(drop=True))

    @property
    def caution(self) -> str | None:
        if self.farthest == len(CUTOFFS) - 1:
            return None
        lacking = "relatives" if self.farthest < 0 else DEGREES[self.farthest + 1]
        rest = "none were sought" if self.farthest < 0 else "only closer ones were sought"
        return f"The variants are too few to tell {lacking} from chance, so {rest}."


def find_relatives(X: Genotypes, *, n_jobs: int | None = None) -> pd.DataFrame:
    """Find duplicates, and relatives to the second degree, by KING's robust kinship.

    The kinship is that of `plink2 --make-king-table`, over all autosomal variants. A degree that
    they are too few to tell from chance is not sought, and gets a `NearhitWarning`.

    Parameters
    ----------
    X : Genotypes
        The genome.
    n_jobs : int or None, default=None
        Threads; -1 is one for each core.

    Returns
    -------
    pandas.DataFrame
        A row for each pair, closest first: `FID1`, `IID1`, `FID2`, `IID2`, `kinship`, and
        `degree`, which is 0 for duplicates and identical twins.

    Examples
    --------
    >>> import nearhit
    >>> X, _ = nearhit.read_genotypes("examples/cohort.vcf.gz")
    >>> nearhit.find_relatives(X)["degree"].tolist()
    [0, 1, 1, 1, 1, 1, 1]
    """
    require_genotypes(X)
    with Workers(options.n_threads(n_jobs)) as workers:
        found = search_relatives(X, workers)
    if found.caution:
        warn(found.caution, " Give more variants.")
    return with_ids(found.pairs, X)


def with_ids(pairs: pd.DataFrame, X: Genotypes) -> pd.DataFrame:
    ids = {
        f"{field}{number}": X.people[field].to_numpy()[pairs[member]]
        for number, member in enumerate(("first", "second"), start=1)
        for field in ("FID", "IID")
    }
    return pd.DataFrame(ids).join(pairs[["kinship", "degree"]])


def kinship(planes: np.ndarray, chosen: np.ndarray, *pairs: np.ndarray) -> np.ndarray:
    """Of the first and second people of some pairs, over the variants under a mask."""
    from nearhit._genome.king_kernel import fill_kinship  # importing Numba takes a while

    found, pairs = np.empty(len(pairs[0])), tuple(map(np.ascontiguousarray, pairs))
    fill_kinship(planes, bits.as_mask(chosen, planes.shape[2]), *pairs, found)
    return found


def _standard_error(planes: np.ndarray, chosen: np.ndarray) -> float:
    """From how the genome's two halves disagree, so that linkage counts and ancestry doesn't."""
    people = evenly(np.arange(len(planes)), _PEOPLE_FOR_THE_ERROR)
    pairs = [people[each] for each in np.triu_indices(len(people), 1)]
    is_early = chosen.cumsum() <= chosen.sum() / 2
    with np.errstate(invalid="ignore"):
        gaps = np.subtract(*(kinship(planes, chosen & m, *pairs) for m in (is_early, ~is_early)))
    typical = np.median(np.nan_to_num(np.abs(gaps), nan=np.inf))
    return max(float(typical / special.ndtri(0.75) / 2), 1e-6)


def search_relatives(X: Genotypes, workers: Workers) -> Relatives:
    """A few thousand variants screen every pair, and all of them judge those that may be close."""
    planes, n_people, common = X._planes, len(X), common_variants(X)
    autosomal, farthest = is_autosomal(X.variants["chromosome"]), -1
    if len(common) >= _FEWEST_VARIANTS and n_people > 1:
        chance = special.ndtr(-CUTOFFS / _standard_error(planes, autosomal))
        is_told = chance * math.comb(n_people, 2) <= _FALSE_PAIRS_PER_PERSON * n_people
        farthest = int(is_told.sum()) - 1
    found = [np.zeros((3, 0))]
    if farthest >= 0:
        screens = []
        for screened in _screened_variants(X, common):
            few, every = bits.take_variants(planes, screened), np.ones(len(screened), bool)
            least = CUTOFFS[farthest] - _SCREEN_MARGIN * _standard_error(few, every)
            screens.append((few, every, least))

        def search(rows: np.ndarray) -> np.ndarray:
            second, first = np.nonzero(rows[:, None] > np.arange(n_people))
            pairs = np.stack([first, rows[second]])
            for few, every, least in screens:
                pairs = pairs.compress(kinship(few, every, *pairs) > least, axis=1)
            values = kinship(planes, autosomal, *pairs)
            return np.vstack([pairs, values])[:, values > CUTOFFS[farthest]]

        blocks = in_blocks(np.arange(n_people), max(_PAIRS_AT_ONCE // n_people, 1))
        found += workers.map(search, blocks, "finding relatives")
    return Relatives(_as_pairs(np.hstack(found)), farthest)


def _screened_variants(X: Genotypes, common: np.ndarray) -> list[np.ndarray]:
    """Those of each screen. The first has the most heterozygous, which tell the most."""
    screened = evenly(common, _SCREENED_VARIANTS)
    if len(screened) < 2 * _FIRST_SCREENED:
        return [screened]
    n_heterozygous = bits.count_calls(bits.take_variants(X._planes, screened), len(screened))[:, 1]
    best = np.argsort(-n_heterozygous, kind="stable")[:_FIRST_SCREENED]
    return [screened[np.sort(best)], screened]


def no_relatives() -> Relatives:
    return Relatives(_as_pairs(np.zeros((3, 0))), -1)


def _as_pairs(found: np.ndarray) -> pd.DataFrame:
    pairs = pd.DataFrame(found.T, columns=["first", "second", "kinship"])
    pairs = pairs.astype({"first": np.intp, "second": np.intp})
    pairs["degree"] = (pairs["kinship"].to_numpy()[:, None] <= CUTOFFS).sum(axis=1)
    return pairs.sort_values("kinship", ascending=False, kind="stable", ignore_index=True)


def families(pairs: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    """The groups, with those that hold a pair of relatives made one."""
    links = (np.ones(len(pairs)), (groups[pairs["first"]], groups[pairs["second"]]))
    graph = sparse.coo_array(links, (groups.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][groups]


def unrelated(pairs: pd.DataFrame, n_people: int) -> np.ndarray:
    """Positions of people among whom no pair is left. Those with the fewest relatives stay."""
    ends = pairs[["first", "second"]].to_numpy()
    links = np.ones(ends.size), (ends.ravel(), ends[:, ::-1].ravel())
    graph, is_kept = sparse.csr_array(links, (n_people, n_people)), np.ones(n_people, bool)
    for person in np.argsort(np.diff(graph.indptr), kind="stable").tolist():
        if is_kept[person]:
            is_kept[graph.indices[graph.indptr[person] : graph.indptr[person + 1]]] = False
    return np.flatnonzero(is_kept)
