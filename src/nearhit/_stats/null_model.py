"""A model that is fitted once, and against which any further columns are tested."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from heapq import heapreplace
from typing import NamedTuple

import numpy as np

from nearhit._stats.coded import Block
from nearhit._stats.dependence import Dependence, Whitening
from nearhit._stats.design import Design, Matrix
from nearhit._stats.evidence import Test, chi2_evidence
from nearhit._stats.families import Family, Fit, Linear, Logistic
from nearhit._stats.score import Score
from nearhit._stats.solver import Solver

_MOST_COEFFICIENTS = 300
_MOST_CELLS = 2**25


class _Whitened(NamedTuple):
    """A linear model of the filtered residuals, which serves every family."""

    whitening: Whitening
    null: "NullModel"


class Tested(NamedTuple):
    """The share may take as long again as the evidence, so it waits to be asked for."""

    evidence: np.ndarray
    find_share: Callable[[], np.ndarray]

    def with_share(self, least: float = -np.inf) -> Test:
        """Evidence below `least` gets none."""
        return Test(self.evidence, self.find_share() if self.evidence >= least else np.zeros(()))


class NullModel:
    """`columns` has its design in blocks."""

    def __init__(
        self,
        family: Family,
        design: Matrix,
        dependence: Dependence,
        start: Fit | None = None,
        information: np.ndarray | None = None,
    ) -> None:
        self.family, self.dependence = family, dependence
        self.columns = design = Design.of(design)
        self.fit = family.fit(design, start, information)
        self.variance = dependence.variance(self.fit.residuals, design)
        self._known_information: tuple[np.ndarray, Solver] | None = None

    def _information(self) -> tuple[np.ndarray, Solver]:
        """With its solver. A model that only gives residuals to a whitened test needs neither."""
        if self._known_information is None:
            found = self.fit.information(self.columns, self.columns)
            is_linear = isinstance(self.family, Linear)
            self._known_information = found, self.columns.solver if is_linear else Solver(found)
        return self._known_information

    @property
    def design(self) -> np.ndarray:
        return self.columns[:]

    @cached_property
    def effective_rows(self) -> float:
        """The rows of a numeric target, or of two even classes, that would tell as much."""
        variance = np.einsum("ikk->", self.fit.weights)
        if isinstance(self.family, Logistic):
            return max(float(4 * variance), 1.0)
        return max(float(variance), 1.0)

    @property
    def n_independent_rows(self) -> float:
        """What the rows are worth for testing a column that depends on them as the target does."""
        return len(self.columns) / max(self.variance.design_effects(self.fit.residuals).mean(), 1)

    @property
    def most_columns(self) -> int:
        """How many columns one test can afford, in time and in rows."""
        n_rows, n_outputs = self.fit.residuals.shape
        most = min(_MOST_COEFFICIENTS, _MOST_CELLS // n_rows, int(self.effective_rows / 5))
        return max(8, most // n_outputs)

    def with_terms(self, *blocks: Block) -> "NullModel":
        """The model with further columns."""
        return self._on(self._beside(*blocks))

    def _beside(self, *blocks: Block) -> Design:
        blocks = tuple(each for each in blocks if each.shape[1])
        return self.columns.beside(*blocks) if blocks else self.columns

    def _on(self, design: Design, family: Family | None = None) -> "NullModel":
        """`design` is its own, or one beside that."""
        if design is self.columns:
            return self
        family = family or self.family
        if isinstance(family, Linear):
            return NullModel(family, design, self.dependence)
        information = self.fit.extended(self._information()[0], design)
        return NullModel(family, design, self.dependence, self.fit, information)

    def test(
        self,
        columns: Block,
        unranked: np.ndarray | None = None,
        *,
        beside: Sequence[Block] = (),
        least: float = -np.inf,
        enough: float = np.inf,
        f_tail: bool = False,
        least_effect: Callable[[], float] = float,
    ) -> Tested:
        """Where the rows allow whitened tests too, the best of them pays for all.

        unranked       ranks blur the changes from row to row, so whitened tests take these columns
        beside         further terms, which hardly change how the residuals depend on each other
        least          evidence below it may be overstated, up to that. A score below it settles
                       that, even beyond doubt, where the likelihood ratio might be higher.
        enough         evidence above it may be understated, down to that
        f_tail         gives least squares on independent rows the F test's tail, which in few rows
                       is far shorter than the chi-square's
        least_effect   gives a floor on the design effect of the test that is not whitened
        """
        if not columns.shape[1]:
            return Tested(np.zeros(()), partial(np.zeros, ()))
        terms = [each for each in beside if each.shape[1]]
        fuller = cache(partial(self.with_terms, *terms))

        @cache
        def score() -> Score:
            if isinstance(self.family, Linear):
                return self._linear_score(self.family, terms, columns)
            return fuller()._score(fuller().columns.beside(columns))

        def plain() -> Iterator[float]:
            yield self._most_evidence
            yield from score().bounds(f_tail, least_effect)

        def filtered(whitening: Whitening, null: NullModel) -> Iterator[float]:
            yield null._most_evidence
            # What a linear fit takes out is in the filtered design too, so it needs no refit.
            family = null.family
            if terms and not isinstance(self.family, Linear):
                family = _filtered_target(whitening, fuller().fit.residuals)
            own_terms: list[Block] = [whitening.apply(Design(*terms)[:])] if terms else []
            own = whitening.apply(columns[:] if unranked is None else unranked)
            yield from null._linear_score(family, own_terms, own).bounds()

        tests = [*(filtered(*each) for each in self._whitened), plain()]
        cost = np.log(len(tests))
        evidence = np.maximum(_highest(tests, least + cost, enough + cost) - cost, 0)
        return Tested(evidence, lambda: score().share(f_tail))

    @property
    def _most_evidence(self) -> float:
        """That any columns can have beside any further terms."""
        if (largest := self.variance.largest_statistic) == np.inf:
            return np.inf
        return float(chi2_evidence(largest, self.fit.residuals.shape[1] // self.fit.n_coupled))

    def _score(self, design: Design) -> Score:
        """Of what a design has beside its own."""
        information, solve = self._information()
        return Score(self, design, self.fit.extended(information, design), solve)

    def _linear_score(self, family: Family, terms: list[Block], columns: Block) -> Score:
        design = (fuller := self._beside(*terms)).beside(columns)
        _ = design.gram  # first, since one pass over the rows then serves both designs
        return self._on(fuller, family)._score(design)

    @property
    def is_whitened(self) -> bool:
        return self.dependence.can_be_whitened

    @cached_property
    def _whitened(self) -> list[_Whitened]:
        if not self.is_whitened:
            return []
        residuals, found = self.fit.residuals, []
        if isinstance(self.family, Linear) and self.family.unranked is not None:
            residuals = Linear(self.family.unranked).fit(self.columns).residuals
        for each in self.dependence.whitenings(residuals):
            filtered = np.hstack([np.ones((len(residuals), 1)), each.apply(self.design)])
            null = NullModel(_filtered_target(each, residuals), filtered, each.dependence)
            found.append(_Whitened(each, null))
        return found


def _filtered_target(whitening: Whitening, residuals: np.ndarray) -> Linear:
    values = whitening.apply(residuals)
    return Linear(values / np.maximum(values.std(axis=0), 1e-9))


def _highest(tests: list[Iterator[float]], least: float, enough: float) -> float:
    """Each test gives falling bounds, and last its evidence. Only the one that leads goes on.

    Of those that may have enough, the first leads, since any of them would do.
    """
    leaders = [(-enough, at, np.inf) for at in range(len(tests))]
    while (highest := leaders[0][2]) >= least:
        if (lower := next(tests[at := leaders[0][1]], None)) is None:
            break
        heapreplace(leaders, (-min(lower, enough), at, lower))
    return highest
