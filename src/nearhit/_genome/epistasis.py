"""Pairs under the mixed model: a screen on its residuals, then generalised least squares.

A pair that passes leads a signal, unless it adds too little to a stronger one that it is linked to.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from nearhit._data import planes as bits
from nearhit._data.genotypes import Genotypes
from nearhit._data.levels import Columns
from nearhit._genome.calls import FEWEST_IN_A_CELL, genotype_terms
from nearhit._genome.clumps import Linkage
from nearhit._genome.polygenic import PairScores
from nearhit._genome.signals import SURE
from nearhit._runtime.workers import Workers, split
from nearhit._search.pairs import LEADING_FEATURES, every_pair, needs_screen, pair_cells
from nearhit._search.scan import scan_pairs
from nearhit._stats.evidence import chi2_evidence
from nearhit._stats.mixed_scores import Hypothesis, TraitScores
from nearhit._stats.tables import ResidualSums, beyond_additive
from nearhit._utils.messages import warn

Pair = tuple[int, int]
Case = tuple[Pair, list[Pair]]  # a pair to test, beside some others

_PRODUCT_WEIGHT = 0.25  # of the error rate; the rest is for all four terms
_OTHER_SCALE_WEIGHT = 0.1
_WORTH_LEAVING_OUT = 0.7  # of the evidence that a pair needs, with none left out
_SCREEN_MARGIN = 0.6  # of the evidence that a pair needs
_PAIRS_OF_A_ROUND, _MOST_ROUNDS = 150, 20
_PAIRS_OF_A_TASK = 25
_MOST_LEADS_BESIDE = 8


@dataclass
class PairSearch:
    """Pairs are two variants' positions, the lower first. `least` is the evidence that one needs.

    scales    the models in which pairs are tested
    tests     the evidence and the share of each pair that was tested
    members   by lead: the other pairs that pass, and that it explains
    """

    X: Genotypes
    scales: list[PairScores]
    linkage: Linkage
    least: float
    workers: Workers
    tests: dict[Pair, tuple[float, float]] = field(default_factory=dict)
    members: dict[Pair, list[Pair]] = field(default_factory=dict)

    def run(self, columns: Columns, ranked: np.ndarray, residuals: np.ndarray) -> None:
        """Among these places of the columns, strongest first."""
        is_screened = needs_screen(len(ranked), columns.n_rows)
        places = every_pair(ranked[:LEADING_FEATURES] if is_screened else ranked)
        if is_screened and len(ranked) > LEADING_FEATURES:
            survivors = scan_pairs(self.workers, columns, np.sort(ranked), residuals)
            places = np.unique(np.vstack([places, survivors]), axis=0)
        for done in range(_MOST_ROUNDS):
            if done:  # beside the leads so far, so that one signal can't crowd out the others
                residuals = self._left_by_leads(self.scales[0])
            places, n_sure = self._round(columns, places, residuals)
            if not len(places):
                return
        if n_sure > _PAIRS_OF_A_ROUND:
            warn(f"Only the {len(self.tests):,} likeliest pairs were tested. More may interact.")

    def run_on_other_scales(self, columns: Columns, strong: np.ndarray) -> None:
        """A change of scale makes a pair only of variants that are strong alone."""
        for scale in self.scales[1:] if len(strong) > 1 else ():
            self._round(columns, every_pair(strong), self._left_by_leads(scale))

    def _left_by_leads(self, scale: PairScores) -> np.ndarray:
        return scale.whole.left_by(self._terms(list(self.members)))

    def _round(
        self, columns: Columns, places: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, int]:
        """Test the likeliest. Returns the next ones, and how many the screen would let pass."""
        screened = self._screen(columns, places, residuals)
        n_likely = np.count_nonzero(screened > _SCREEN_MARGIN * self.least)
        places = places[np.argsort(-screened.round(6), kind="stable")[:n_likely]]
        tried, places = np.split(places, [_PAIRS_OF_A_ROUND])
        pairs = [(a, b) for a, b in np.sort(columns.features[tried], axis=1).tolist()]
        self._try([pair for pair in pairs if pair not in self.tests])
        return places, int(np.count_nonzero(screened > self.least))

    def _screen(self, columns: Columns, places: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        tabulator = ResidualSums(residuals)

        def screen(block: np.ndarray) -> np.ndarray:
            cells, width = pair_cells(columns, block)
            tables = tabulator.tabulate(cells, width**2).reshape(-1, len(block), width, width)
            known = tables[:, :, 1:, 1:]
            return chi2_evidence(*beyond_additive(tabulator.sizes(known), tabulator.sums(known)))

        blocks = columns.blocks(places)
        return np.concatenate(list(self.workers.map(screen, blocks, "testing pairs")))

    def _try(self, pairs: list[Pair]) -> None:
        first = self.test([(pair, []) for pair in pairs], is_rough=True)
        self.tests |= dict(zip(pairs, first, strict=True))
        pairs = [pair for pair in pairs if self.tests[pair][0] > _WORTH_LEAVING_OUT * self.least]
        self.tests |= dict(zip(pairs, self.test([(pair, []) for pair in pairs]), strict=True))
        passed = [pair for pair in pairs if self.tests[pair][0] >= self.least]
        for pair in sorted(passed, key=lambda each: -round(self.tests[each][0], 6)):
            leads = self._leads_near(pair)
            if leads and self.test([(pair, leads)])[0][0] < self.least:
                self.members[leads[0]].append(pair)
            else:
                self.members[pair] = []

    def _leads_near(self, pair: Pair) -> list[Pair]:
        """The closest first."""
        leads = list(self.members)
        ends = np.array(leads, np.intp).ravel()
        first, second = (self.linkage.closeness(end, ends).reshape(-1, 2) for end in pair)
        closeness = (first + second[:, ::-1]).max(axis=1)
        order = np.argsort(-closeness, kind="stable")[: np.count_nonzero(closeness)]
        return [leads[at] for at in order[:_MOST_LEADS_BESIDE]]

    def stand_ins(self, lead: Pair) -> list[Pair]:
        """The members beside which it adds nothing sure."""
        members = self.members[lead]
        tests = self.test([(lead, [member]) for member in members])
        return [member for member, test in zip(members, tests, strict=True) if test[0] < SURE]

    def test(self, cases: list[Case], is_rough: bool = False) -> list[tuple[float, float]]:
        """The best of the scales pays for all. A rough test leaves no chromosome out."""
        n_others = len(self.scales) - 1
        weights = np.log([1 - _OTHER_SCALE_WEIGHT * n_others, *[_OTHER_SCALE_WEIGHT] * n_others])
        found = [
            self._test_by(scale.whole, cases) if is_rough and cases else self.test_on(scale, cases)
            for scale in self.scales
        ]
        return [
            max((test[0] + weight, test[1]) for test, weight in zip(tests, weights, strict=True))
            for tests in zip(*found, strict=True)
        ]

    def test_on(self, scale: PairScores, cases: list[Case]) -> list[tuple[float, float]]:
        parts = [scale.parts_of(pair) for pair, _ in cases]
        found: dict[int, tuple[float, float]] = {}
        for each in dict.fromkeys(parts):
            places = [at for at in range(len(cases)) if parts[at] == each]
            tests = self._test_by(scale.without(each), [cases[at] for at in places])
            found |= dict(zip(places, tests, strict=True))
        return [found[at] for at in range(len(cases))]

    def _test_by(self, scores: TraitScores, cases: list[Case]) -> list[tuple[float, float]]:
        """The product of a pair's copies, or else all of its cells."""

        def test(block: list[Case]) -> list[tuple[float, float]]:
            found = scores.test(each for case in block for each in self._hypotheses(*case))
            weights = math.log(_PRODUCT_WEIGHT), math.log(1 - _PRODUCT_WEIGHT)
            return [
                (max(product.evidence + weights[0], cells.evidence + weights[1]), cells.share)
                for product, cells in zip(found, found, strict=True)
            ]

        blocks = self.workers.map(test, split(cases, _PAIRS_OF_A_TASK))
        return [each for block in blocks for each in block]

    def _hypotheses(self, pair: Pair, others: list[Pair]) -> list[Hypothesis]:
        """Those in a small cell are no evidence, so that a few odd people make no interaction."""
        terms = self._terms([pair, *others])
        cells = np.nan_to_num(bits.calls_of(self.X._planes, np.array(pair)) @ [3, 1], nan=9)
        sizes = np.bincount(cells := cells.astype(np.intp))
        products, beside = terms[:, :4], terms[:, 4:]
        products[(cells == 9) | (sizes < FEWEST_IN_A_CELL)[cells]] = np.nan
        return [Hypothesis(products[:, :1], beside), Hypothesis(products, beside)]

    def _terms(self, pairs: list[Pair]) -> np.ndarray:
        """For each, four products, of which that of the copies is first, and four main effects."""
        found = [np.zeros((len(self.X), 0))]
        for pair in pairs:
            own = genotype_terms(bits.calls_of(self.X._planes, np.array(pair)))
            found += [own[:, [0, 0, 2, 2]] * own[:, [1, 3, 1, 3]], own]
        return np.hstack(found)
