"""Distances and sums on genotypes that stay in bit planes.

Where the variants weigh alike, a distance is one or two population counts; otherwise weights are
looked up for a few variants at a time. Each missing call then adds its expected diff.
"""

import math

import numpy as np

from nearhit._data.genotypes import Packed
from nearhit._data.planes import WORD
from nearhit._relief.backends.genotype_terms import Panels, RoundedTerms, find_missing, step_diffs
from nearhit._relief.backends.screens.backend import ScreeningBackend
from nearhit._relief.backends.screens.terms import ScreenTerm, empty_tile
from nearhit._relief.core.backend import Job
from nearhit._relief.core.blocks import Pairs, tie_reach
from nearhit._relief.core.metric import Metric
from nearhit._relief.kernels import genomes, tiles
from nearhit._relief.kernels.tiles import LANES
from nearhit._runtime.memory import require_memory

_LARGEST_ESTIMATE = 2**29
_CANCELLED = 1e-2  # of the heaviest term: a smaller total may be all rounding


class GenotypeBackend(ScreeningBackend):
    name = "genome"
    diffs_per_block = 3e10

    def __init__(self, job: Job, storage: Packed) -> None:
        super().__init__(job)
        metric, table, self.planes = job.metric, self.table, storage.planes
        _require_memory(metric, storage)
        self.steps = step_diffs(metric)
        terms = self.steps**metric.p * metric.weights
        self.panels = Panels(table, storage, terms, job.layout.order)
        self._either = ScreenTerm(tiles.add_planes, self.panels.words, tiles.PLANE_RUN, depth=2)
        self._each = ScreenTerm(tiles.add_planes, self.panels.words, tiles.PLANE_RUN, depth=1)
        self._tile_weights = self._by_kind(self.panels.by_one, self.panels.by_two)
        self._pair_weights = [
            (either, np.ascontiguousarray(weights.reshape(-1, WORD).T))
            for either, weights in self._by_kind(terms[1], terms[2])
        ]
        self._sum_weights = self._by_kind(self.steps[1], self.steps[2])
        self.missing = self.corrections = None
        if table.missing.any():
            self.missing = find_missing(storage, metric.labels, self.steps)
            self._missing_terms = self.missing.terms(metric)
            self.corrections = self.panels.corrections(self._missing_terms)

    def _by_kind(self, by_one: np.ndarray, by_two: np.ndarray) -> list[tuple[bool, np.ndarray]]:
        """The weights for differing in either plane, and in both, unless they are all 0."""
        spare = self.planes.shape[2] * WORD - len(by_one)
        kinds = ((True, by_one), (False, by_two - by_one))
        return [(either, np.pad(each, (0, spare))) for either, each in kinds if each.any()]

    def totals(
        self,
        rows: np.ndarray,
        queries: np.ndarray,
        row_block: tuple[int, int],
        corrections: np.ndarray | None,
        step: float = 1.0,
        upper: bool = False,
        with_known: bool = True,
    ) -> np.ndarray:
        """Sums of terms from rows, whose panels are `queries`, to a block of positions.

        `corrections` count in units of `step`. Unless `with_known`, they are all that counts.
        """
        others, theirs = self.layout.order[slice(*row_block)], self._either.row_block(*row_block)
        total = np.zeros((len(queries) * LANES, len(theirs) * LANES))
        if with_known and self.panels.is_uniform:
            by_one, by_two = self.panels.by_one.max(), self.panels.by_two.max()
            for term, weight in (
                (self._either, 2 * by_one - by_two),
                (self._each, by_two - by_one),
            ):
                if weight:
                    counts = np.zeros(total.shape, np.int32)
                    term.add(queries, theirs, counts, upper=upper)
                    total += counts * weight
        elif with_known:
            for either, weights in self._tile_weights:
                genomes.add_weighted_tile(queries, theirs, weights, either, total[: len(rows)])
        total = total[: len(rows), : len(others)]
        if corrections is not None:
            total += self._missing_tile(rows, others, theirs, corrections) * step
            total += self._missing_tile(others, rows, queries, corrections).T * step
        return total

    def _missing_tile(
        self, rows: np.ndarray, others: np.ndarray, panels: np.ndarray, table: np.ndarray
    ) -> np.ndarray:
        assert self.missing is not None
        index, out = self.missing.places, np.zeros((len(rows), len(panels) * LANES), table.dtype)
        donors = np.full(out.shape[1], -1, np.int32)
        donors[: len(others)] = index[2][others]
        genomes.add_missing_tile((0,) * LANES, index, table, rows, panels, donors, out)
        return out[:, : len(others)]

    def queries(self, rows: np.ndarray) -> np.ndarray:
        return self._either.gather(self.layout.position[rows])

    def distances(self, rows: np.ndarray) -> np.ndarray:
        others = self.layout.candidates
        total = self.totals(rows, self.queries(rows), (0, len(others)), self.corrections)
        if self.corrections is not None:  # a root would magnify what is left of a true 0
            ours, theirs = np.nonzero(total < _CANCELLED * self.panels.by_two.max())
            total[ours, theirs] = self._pair_totals(rows[ours], others[theirs])
        return self.metric.root(total)

    def screen(self, k: int) -> "GenotypeScreen | None":
        return GenotypeScreen(self) if self.metric.p == 1 else None

    def pair_distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.metric.root(self._pair_totals(first, second))

    def _pair_totals(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        planes, total = self.planes, np.zeros(len(first))
        for either, weights in self._pair_weights:
            genomes.add_known_distances(planes, weights, either, first, second, total)
        if self.missing is not None:
            for sides in ((first, second), (second, first)):
                genomes.add_missing_distances(
                    planes, self.missing.places, self._missing_terms, *sides, total
                )
        return total

    def sums(self, pairs: Pairs, n_slots: int) -> np.ndarray:
        planes, count = self.planes, self.table.n_features
        sums = np.zeros((n_slots, count))
        for either, diffs in self._sum_weights:
            part = np.zeros((n_slots, 8, len(diffs) // 8))
            genomes.add_known_sums(planes, either, pairs.arrays, pairs.run_sizes, part)
            sums += part.transpose(0, 2, 1).reshape(n_slots, -1)[:, :count] * diffs[:count]
        if self.missing is not None:
            for side in pairs.from_both_sides():
                genomes.add_missing_sums(planes, *self.missing, side, sums)
        return sums


class GenotypeScreen:
    """Distances as integers. Missing calls and unequal weights are rounded before the sum."""

    def __init__(self, backend: GenotypeBackend) -> None:
        self.backend, self.layout, panels = backend, backend.layout, backend.panels
        heaviest, longest = panels.by_two.max() or 1.0, panels.by_two.sum() or 1.0
        self.unit = 2.0 ** math.floor(math.log2(_LARGEST_ESTIMATE * heaviest / longest)) / heaviest
        self.diffs_per_pair = backend.table.n_features / (4 if panels.is_uniform else 0.7)
        self.quantised, self.step, error = None, 1.0, 0.5
        self.rounded = None if panels.is_uniform else RoundedTerms(panels, self.unit)
        error += 0 if self.rounded is None else backend.table.n_features / 2
        if backend.missing is not None and backend.corrections is not None:
            starts = backend.missing.places[0]
            most = int((starts[:, -1] - starts[:, 0]).max())
            self.step = (np.abs(backend.corrections).max() or 1.0) * most / _LARGEST_ESTIMATE
            self.quantised = np.rint(backend.corrections / self.step).astype(np.int32)
            error += most * self.step * self.unit  # half a step for each missing value of two rows
        is_whole = not (panels.by_one.max() * self.unit) % 1 and not (heaviest * self.unit) % 1
        self.is_exact = self.quantised is None and panels.is_uniform and is_whole
        reach = float(tie_reach(longest, backend.table.n_rows)) * self.unit
        self.slack = int(min(reach + (0 if self.is_exact else 2 * error + 1), _LARGEST_ESTIMATE))

    def tile(
        self, ours: tuple[int, int], theirs: tuple[int, int], out: np.ndarray | None = None
    ) -> np.ndarray:
        rows = self.layout.order[slice(*ours)]
        queries = self.backend.panels.words[ours[0] // LANES : -(-ours[1] // LANES)]
        return self._estimate(rows, queries, theirs, ours == theirs)

    def estimates(self, rows: np.ndarray) -> np.ndarray:
        everyone = 0, len(self.layout.candidates)
        return self._estimate(rows, self.backend.queries(rows), everyone, False)

    def _estimate(
        self, rows: np.ndarray, queries: np.ndarray, row_block: tuple[int, int], upper: bool
    ) -> np.ndarray:
        (start, stop), backend, rounded = row_block, self.backend, self.rounded
        out = empty_tile(len(rows), stop - start)
        if rounded is not None:
            out.fill(0)
        if rounded is None or self.quantised is not None:
            given = self.quantised, self.step, upper, rounded is None
            total = backend.totals(rows, queries, row_block, *given)
            out[: len(rows), : stop - start] = np.rint(total * self.unit)
        if rounded is not None:
            theirs = backend.panels.words[start // LANES : -(-stop // LANES)]
            rounded.add(queries, theirs, upper, out[: len(rows)])
        return out


def _require_memory(metric: Metric, storage: Packed) -> None:
    table = metric.table
    n_missing, n_donors = int(table.missing.sum()), len(np.unique(metric.labels))
    tables = 40 * n_donors * (3 + n_donors) * table.n_features if n_missing else 0
    require_memory(
        storage.planes.nbytes + 4 * n_missing + tables + 200 * table.n_features,
        f"Scoring {table.n_rows:,} people × {table.n_features:,} variants with {n_missing:,} "
        "missing calls",
        "Take fewer variants or people, as with PLINK's --chr, --extract, --geno or --keep.",
    )
