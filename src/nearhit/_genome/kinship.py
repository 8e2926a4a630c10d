"""The kinship: how alike each two people's standardised calls are, with or without a chromosome."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearhit._data import planes as bits
from nearhit._data.chromosomes import plain_names
from nearhit._data.genotypes import Genotypes
from nearhit._genome.calls import common_variants, evenly, unit_columns
from nearhit._runtime.workers import Workers, in_blocks
from nearhit._stats.covariance import times

MOST_PEOPLE_OF_A_MATRIX = 2000
MOST_VARIANTS = 50_000
FEWEST_VARIANTS = 20
N_STRETCHES = 10
_MOST_PARTS = 40
_MOST_IN_ONE_CHROMOSOME = 0.8  # of the variants
_MOST_PEOPLE_IN_DOUBLE_PRECISION = 1000
_MOST_AXES, _PEOPLE_PER_AXIS = 10, 100
_POWER_STEPS, _POWER_STEPS_OF_A_MATRIX = 3, 8
_VARIANTS_OF_HALVES, _MOST_DISAGREEMENT = 5000, 0.2
_CALLS_AT_ONCE = 2**22
_MOST_BYTES_KEPT = 2**28  # of the parts' own matrices, which spares computing them twice
_VARIANTS_AT_ONCE, _VARIANTS_OF_A_TASK = 64, 2048


@dataclass(frozen=True)
class Regions:
    """What is left out of the kinship in turn: chromosomes, or the stretches of a single one.

    variants     those that give the kinship
    of_variant   every variant's part, from 0
    """

    variants: np.ndarray
    of_variant: np.ndarray
    are_stretches: bool

    @classmethod
    def of(cls, X: Genotypes) -> "Regions":
        variants = evenly(common_variants(X), MOST_VARIANTS)
        if len(variants) < FEWEST_VARIANTS:
            return cls(variants[:0], np.zeros(X.shape[1], np.intp), False)
        parts = pd.factorize(plain_names(X.variants["chromosome"]), sort=True)[0]
        sizes = np.bincount(parts[variants], minlength=parts.max() + 1)
        is_in_largest = parts == sizes.argmax()
        if len(sizes) > _MOST_PARTS:  # contigs, which share parts
            parts = (_MOST_PARTS * (sizes.cumsum() - sizes) // len(variants))[parts]
        if are_stretches := bool(sizes.max() > _MOST_IN_ONE_CHROMOSOME * len(variants)):
            places = X.variants["position"].to_numpy().argsort(kind="stable").argsort()
            own = np.sort(places[variants[is_in_largest[variants]]])
            stretches = np.searchsorted(own[1:], places, "right") * N_STRETCHES // len(own)
            parts = np.where(is_in_largest, parts.max() + 1 + stretches, parts)
        return cls(variants, np.unique(parts, return_inverse=True)[1], are_stretches)

    def __len__(self) -> int:
        return int(self.of_variant.max()) + 1

    @property
    def note(self) -> str:
        if not (count := len(self.variants)):
            return (
                f"no kinship, with under {FEWEST_VARIANTS} common variants: only the covariates "
                "and groups allow for ancestry and relatives"
            )
        left_out = "chromosome"
        if self.are_stretches:
            left_out = f"stretch, of {N_STRETCHES}, since they lie on one chromosome"
        return f"mixed model: a kinship of {count:,} variants, leaving out the tested {left_out}"

    def own(self, part: int) -> np.ndarray:
        """Its variants among those of the kinship."""
        return self.variants[self.of_variant[self.variants] == part]


def bytes_of_mixed_model(n_people: int, n_variants: int) -> float:
    """Fifteen matrices at once; or the kinship's calls, and the columns of conjugate gradients."""
    if n_people <= MOST_PEOPLE_OF_A_MATRIX:
        return 15 * 4 * n_people**2 + min(_MOST_BYTES_KEPT, 8 * _MOST_PARTS * n_people**2)
    return n_people * (min(n_variants, MOST_VARIANTS) / 4 + 12 * 8 * 3 * _MOST_PARTS)


class Kinship:
    """Of the people of X at `rows`. Its diagonal has a mean of about 1.

    Several traits share one, and each takes the people who have it.
    """

    def __init__(self, X: Genotypes, workers: Workers) -> None:
        self.parts, self.rows, self._workers = Regions.of(X), np.arange(len(X)), workers
        self._X, self.is_matrix = X, len(X) <= MOST_PEOPLE_OF_A_MATRIX
        self.dtype = np.float64 if len(X) <= _MOST_PEOPLE_IN_DOUBLE_PRECISION else np.float32
        if self.is_matrix:
            self._kept: dict[int, np.ndarray] = {}
            self._sums = np.zeros((len(X), len(X)), self.dtype)
            for part in range(len(self.parts)):
                self._sums += (own := self._products(self.parts.own(part)))
                if (part + 1) * own.nbytes <= _MOST_BYTES_KEPT:
                    self._kept[part] = own
        else:
            self._calls = _PackedCalls(X, self.parts, workers)

    def take(self, rows: np.ndarray) -> "Kinship":
        taken = copy(self)
        taken.rows = self.rows[rows]
        return taken

    def __bool__(self) -> bool:
        return bool(len(self.parts.variants))

    def _products(self, variants: np.ndarray) -> np.ndarray:
        n_people = len(self._X)
        sums = np.zeros((n_people, n_people), self.dtype)
        for block in in_blocks(variants, _CALLS_AT_ONCE // n_people):
            columns = unit_columns(self._X, block, self.dtype)
            sums += columns @ columns.T
        return sums

    def _of_part(self, part: int) -> np.ndarray:
        return self._kept[part] if part in self._kept else self._products(self.parts.own(part))

    def _scaled(self, sums: np.ndarray, n_variants: int) -> np.ndarray:
        is_all = np.array_equal(self.rows, np.arange(len(sums)))
        return len(sums) / n_variants * (sums if is_all else sums[np.ix_(self.rows, self.rows)])

    def without(self, part: int) -> np.ndarray:
        n_left = len(self.parts.variants) - len(self.parts.own(part))
        return self._scaled(self._sums - self._of_part(part), n_left)

    def share(self, part: int) -> np.ndarray:
        """The parts' shares add up to the whole."""
        return self._scaled(self._of_part(part), len(self.parts.variants))

    def operator(self, left_out: np.ndarray | int = -1) -> "_Product":
        """Each column that it multiplies may leave out a part of its own."""
        return _Product(self._calls, self.rows, np.asarray(left_out))

    def whole(self) -> "np.ndarray | _Product":
        return (
            self._scaled(self._sums, len(self.parts.variants))
            if self.is_matrix
            else self.operator()
        )

    def ancestry(self) -> np.ndarray:
        """People × about the leading eigenvectors that are ancestry, each of mean square 1."""
        n_people = len(self.rows)
        if not (count := min(_MOST_AXES, n_people // _PEOPLE_PER_AXIS) * bool(self)):
            return np.zeros((n_people, 0))
        kinship, axes = self.whole(), np.random.default_rng(0).normal(size=(n_people, count))
        for _ in range(_POWER_STEPS_OF_A_MATRIX if self.is_matrix else _POWER_STEPS):
            axes = np.linalg.svd(times(kinship, axes), full_matrices=False)[0]
        return axes[:, self._are_genome_wide(axes)] * np.sqrt(n_people)

    def _are_genome_wide(self, axes: np.ndarray) -> np.ndarray:
        """Whether two halves of the genome agree on each. In a cross, each follows a few loci."""
        variants, halves = evenly(self.parts.variants, _VARIANTS_OF_HALVES), []
        order = np.unique(self.parts.of_variant[variants], return_inverse=True)[1]
        for own in (variants[order % 2 == 0], variants[order % 2 == 1]):
            blocks = in_blocks(own, max(_CALLS_AT_ONCE // len(self._X), 1))
            columns = (unit_columns(self._X, block)[self.rows] for block in blocks)
            halves.append(sum(times(z, times(z.T, axes)) for z in columns) / max(len(own), 1))
        first, second = np.array(halves)
        return ((first - second) ** 2).sum(0) < _MOST_DISAGREEMENT * ((first + second) ** 2).sum(0)


class _PackedCalls:
    """The kinship's variants, part by part, at two bits a call."""

    def __init__(self, X: Genotypes, parts: Regions, workers: Workers) -> None:
        variants = parts.variants[np.argsort(parts.of_variant[parts.variants], kind="stable")]
        self.parts, self.workers, width = parts.of_variant[variants], workers, -(-len(X) // 4)
        self.codes = np.empty((len(variants), width), np.uint8)
        self.means, self.scales = np.empty((2, len(variants)), np.float32)
        counts = bits.count_calls(X._planes, X.shape[1])[variants]
        self.means[:] = counts @ [0, 1, 2] / counts.sum(axis=1)
        squares = (counts * (np.arange(3) - self.means[:, None]) ** 2).sum(axis=1)
        self.scales[:] = np.sqrt(len(X) / np.maximum(squares, 1e-6))

        def pack(block: np.ndarray) -> None:
            codes = np.full((4 * width, len(block)), 3, np.uint8)
            codes[: len(X)] = np.fmin(bits.calls_of(X._planes, variants[block]), 3)
            a, b, c, d = codes.reshape(4, width, -1)
            self.codes[block] = (a | b << 2 | c << 4 | d << 6).T

        blocks = in_blocks(np.arange(len(variants)), max(_CALLS_AT_ONCE // len(X), 1))
        list(workers.map(pack, blocks, "preparing the kinship"))


@dataclass(frozen=True)
class _Product:
    calls: _PackedCalls
    rows: np.ndarray
    left_out: np.ndarray

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        from nearhit._genome.kinship_kernel import fill_standardised  # importing Numba is slow

        calls, width = self.calls, self.calls.codes.shape[1]
        padded = np.zeros((4 * width, columns.shape[1]), np.float32)
        padded[self.rows] = columns

        def multiply(start: int) -> np.ndarray:
            total, room = np.zeros_like(padded), np.empty((_VARIANTS_AT_ONCE, 4, width), np.float32)
            end = min(start + _VARIANTS_OF_A_TASK, len(calls.codes))
            for first in range(start, end, _VARIANTS_AT_ONCE):
                at = slice(first, first + _VARIANTS_AT_ONCE)
                fill_standardised(calls.codes[at], calls.means[at], calls.scales[at], room)
                block = room[: len(calls.codes[at])].reshape(-1, 4 * width)
                total += block.T @ ((block @ padded) * (calls.parts[at, None] != self.left_out))
            return total

        starts = range(0, len(calls.codes), _VARIANTS_OF_A_TASK)
        total = sum(calls.workers.map(multiply, starts), np.zeros(padded.shape))
        return total[self.rows] / (calls.parts[:, None] != self.left_out).sum(axis=0)
