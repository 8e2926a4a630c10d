"""Which scores are higher than chance would give."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import false_discovery_control
from sklearn.utils.validation import check_is_fitted

from nearhit._data.storage import hash_floats
from nearhit._relief.estimators import advice
from nearhit._relief.estimators.docstrings import documented
from nearhit._relief.estimators.meta import Wrapper
from nearhit._relief.estimators.scorer import Fitted
from nearhit._relief.permutation.confirmation import confirm
from nearhit._relief.permutation.stages import Staged, run_stages
from nearhit._relief.scoring.problem import Problem
from nearhit._search.search import search
from nearhit._search.study import Study, check_dependence
from nearhit._stats.dependence import Independent
from nearhit._stats.evidence import as_pvalues
from nearhit._stats.multiplicity import holm
from nearhit._stats.outcome import Outcome
from nearhit._stats.repeats import repeat_sets
from nearhit._utils import options
from nearhit._utils.messages import Option, warn
from nearhit._utils.types import RandomState

_USUAL_PERMUTATIONS = 999
_CONFIRMED_BELOW = 0.05  # or alpha, if that is larger
_SHARE_OF_NEAR = 0.9  # of alpha: an effect that shows on random pairs shows far more clearly


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class SelectSignificant(Wrapper):
    """Keep the features whose scores are higher than chance would give.

    A feature must pass two permutation tests. In the first, features are permuted together, and
    those that stand out clearly are then held while the others are tested again. In the second it
    is permuted alone, which stays valid when all the others matter. The larger p-value is reported.
    Permutations take the rows as exchangeable. So in a series, or in rows that come in groups, a
    feature must also pass `SelectRelevant`, which allows for those.

    Parameters
    ----------
    {estimator}
    alpha : float, default=0.05
        The error rate to allow.
    control : {"fwer", "fdr"}, default="fwer"
        What `alpha` bounds: the chance of keeping any irrelevant feature, or their expected share
        among those kept.
    n_permutations : int or "auto", default="auto"
        In each stage. No p-value can be below 1 / (n_permutations + 1). "auto" takes 999, and more
        where a lone feature could not pass otherwise.
    {dependence}
    random_state : int, generator or None, default=0
        Seeds the permutations.
    {verbose}

    Attributes
    ----------
    pvalues_ : ndarray of shape (n_features,)
        Each feature's own p-value, not corrected for the number of features.
    fwer_pvalues_ : ndarray of shape (n_features,)
        Family-wise p-values.
    qvalues_ : ndarray of shape (n_features,)
        Benjamini-Hochberg q-values.
    n_stages_ : int
        How many stages ran.
    n_permutations_ : int
        The most permutations in a stage.
    n_repeated_rows_ : int
        How many rows the test left out, as repeats of others that can't be chance.
    {fitted}
    {adjusted}

    See Also
    --------
    ReliefF : The scores alone, in a thousandth of the time.

    Examples
    --------
    {xor}
    >>> nearhit.SelectSignificant(n_permutations=99).fit(X, y).get_support(indices=True)
    array([1, 4])
    """

    alpha: float = 0.05
    control: str = "fwer"
    n_permutations: int | str = "auto"
    dependence: str | None = "auto"
    random_state: RandomState = 0
    fwer_pvalues_: np.ndarray = field(init=False)
    qvalues_: np.ndarray = field(init=False)
    _needs_whole_table = True

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.n_permutations, str) and self.n_permutations == "auto"

    def _count(self) -> int:
        if self._is_auto:
            return max(_USUAL_PERMUTATIONS, self._enough_for(1))
        return options.count("n_permutations", self.n_permutations)

    def _enough_for(self, n_tests: int) -> int:
        return math.ceil(n_tests / self.alpha - 1e-9) - 1

    def _check_selection(self, n_features: int) -> None:
        options.share("alpha", self.alpha)
        options.choice("control", self.control, ("fwer", "fdr"))
        check_dependence(self.dependence)
        if self._count() < self._enough_for(1):
            self._warn_of_too_few(1, "nothing can pass")

    def _warn_of_too_few(self, n_tests: int, consequence: str) -> None:
        given, alpha = Option("n_permutations", self.n_permutations), Option("alpha", self.alpha)
        remedy = f". Give at least {self._enough_for(n_tests)}."
        warn("With ", given, f", {consequence} at ", alpha, remedy)

    def _scores(self, problem: Problem) -> np.ndarray:
        return problem.scores()

    def _fit(self, problem: Problem) -> Fitted:
        advice.require_fixed_rows(problem)
        rng, n_features = options.generator(self.random_state), problem.n_features
        scores = observed = problem.quiet().scores()
        tested = problem.metric.table.storage  # in which IDs are constant
        rows = np.unique(repeat_sets(tested, hash_floats(problem.target.values)))
        if n_repeats := problem.n_rows - len(rows):
            problem = problem.take(rows)
            observed = problem.quiet().scores()
        is_fdr = self.control == "fdr"
        lone = self.alpha / n_features if is_fdr and self._is_auto else 1.0
        staged = run_stages(problem, observed, self._count(), rng, lone)
        pvalues, family = self._confirmed(problem, staged, observed, rng)
        if self.dependence is not None:
            pvalues, family = np.maximum([pvalues, family], _in_dependent_rows(problem, self.alpha))
        qvalues, least = false_discovery_control(pvalues), 1 / (self._count() + 1)
        if is_fdr and not self._is_auto and pvalues.min() <= least <= self.alpha < qvalues.min():
            self._warn_of_too_few(n_features, f"no lone feature among {n_features} can pass")
        return scores, {
            "pvalues_": pvalues,
            "fwer_pvalues_": family,
            "qvalues_": qvalues,
            "n_stages_": staged.n_stages,
            "n_permutations_": staged.n_permutations,
            "n_repeated_rows_": n_repeats,
        }

    def _confirmed(
        self, problem: Problem, staged: Staged, scores: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's own and family-wise p-value, raised where permuting it alone says less."""
        copy_of = problem.adjustments.copy_of
        distinct = np.flatnonzero(
            problem.metric.table.storage.varies & (copy_of == np.arange(len(scores)))
        )
        order = distinct[np.lexsort((-scores[distinct], staged.family[distinct]))]
        tried = order[staged.pvalues[order] <= max(self.alpha, _CONFIRMED_BELOW)]
        if problem.wrappers:  # they have narrowed the features among which rows are near
            passed = (
                np.minimum(staged.family, false_discovery_control(staged.pvalues)) <= self.alpha
            )
            problem = problem.reweighted(problem.weights * passed)
        n_tests = max(len(distinct), 1)
        negligible = 1 / (max(staged.n_permutations, _USUAL_PERMUTATIONS) + 1) / n_tests
        found = confirm(problem, tried, negligible, rng)
        near, random = found.near / _SHARE_OF_NEAR, found.random / (1 - _SHARE_OF_NEAR)
        alone = np.minimum(np.minimum(near, random), 1)
        pvalues, family = staged.pvalues.copy(), np.ones(len(scores))
        pvalues[tried] = np.maximum(pvalues[tried], alone)
        with_stages = np.maximum(staged.family[tried], holm(alone, n_tests))
        # Random pairs owe nothing to other features, so they need no family-wise test beside them.
        family[tried] = np.minimum(with_stages, n_tests * random)
        return pvalues[copy_of], np.maximum(family, pvalues)[copy_of]

    def _result_columns(self) -> dict[str, np.ndarray]:
        return super()._result_columns() | {
            "pvalue": self.pvalues_,
            "fwer_pvalue": self.fwer_pvalues_,
            "qvalue": self.qvalues_,
            "significant": self.get_support(),
        }

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        values = self.qvalues_ if self.control == "fdr" else self.fwer_pvalues_
        return values <= self.alpha * (1 + 1e-12)


def _in_dependent_rows(problem: Problem, alpha: float) -> np.ndarray:
    """The search's own and family-wise p-values, or zeros if the rows seem independent."""
    rows, workers = Independent(problem.n_rows), problem.workers.quiet()
    study = Study.of_table(problem.table, Outcome(problem.target), None, rows, workers, True)
    if (study := study.with_structure()).dependence.are_rows_independent:
        return np.zeros((2, problem.n_features))
    pvalues = as_pvalues(search(study, "auto", alpha, 0).evidence)
    both = np.stack([pvalues, holm(pvalues, len(pvalues))])
    return np.pad(both, ((0, 0), (0, 1)), constant_values=1)[:, study.columns.place]
