"""Which features work together, and for which rows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from nearhit._data.sparse import is_sparse, refusal
from nearhit._relief.estimators import advice
from nearhit._relief.estimators.advice import require_fixed_rows
from nearhit._relief.estimators.meta import scorer_for
from nearhit._relief.estimators.scorer import ScoringSelector, posed
from nearhit._relief.estimators.selector import Ranking
from nearhit._relief.scoring.problem import Problem
from nearhit._runtime.memory import require_memory
from nearhit._search.alone import search_alone
from nearhit._search.interactions import Additive
from nearhit._search.study import Study, check_dependence
from nearhit._stats.dependence import Independent
from nearhit._stats.evidence import as_pvalues
from nearhit._stats.multiplicity import holm
from nearhit._stats.outcome import read_outcome
from nearhit._utils import options
from nearhit._utils.messages import SELECT_FIRST
from nearhit._utils.types import Features, Labels


def interactions(
    estimator: ScoringSelector | None,
    X: Features,
    y: Labels,
    top: int = 20,
    *,
    dependence: str | None = "auto",
) -> pd.DataFrame:
    """Which pairs of a scorer's best features interact, and what each owes its score to the other.

    The p-values are those of `SelectRelevant`'s test against effects that only add.

    With W(a) a's score, and W(a | -b) its score when b plays no part in the distance, `interaction`
    is the mean of W(a) - W(a | -b) and W(b) - W(b | -a). It is about as large as the scores for
    features that work only together, and negative for copies. Effects that only add can make it
    large too, so go by the p-values.

    Parameters
    ----------
    estimator : scorer or None
        The method and its options. None is ReliefF for classes and RReliefF for numbers.
    X, y
        The table and its target, as for `fit`.
    top : int, default=20
        Pairs are sought among this many best features. Each costs one more fit.
    dependence : "auto" or None, default="auto"
        As for `SelectRelevant`.

    Returns
    -------
    pandas.DataFrame
        `first`, `second`, `interaction`, `p` and `fwer_p`, smallest p first. `fwer_p` allows for
        every pair of the table's features. `attrs` holds the names of the features `searched`,
        best first, and `n_features`. If some were left out, the title of the columns says so.

    See Also
    --------
    SelectRelevant : Tests every pair, in less time.
    row_scores : For which rows each feature matters.

    Examples
    --------
    >>> import nearhit, numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(300, 6))
    >>> y = X[:, 1] * X[:, 4] > 0
    >>> sorted(nearhit.interactions(None, X, y).loc[0, ["first", "second"]])
    ['x1', 'x4']
    """
    options.count("top", top, least=2)
    check_dependence(dependence)
    with _posed(estimator, X, y, "interactions") as problem:
        table, scores = problem.table, problem.scores()
        order = Ranking.of(problem, scores).order
        best = order[~problem.adjustments.is_id[order]][:top]
        inner, places = problem.quiet(), best
        if problem.wrappers:  # they narrow the features for their method
            inner, places = replace(inner, wrappers=()).select(best), np.arange(len(best))
            scores = inner.scores()
        losses = np.empty((len(best), len(best)))
        with problem.workers.stage("leaving features out", len(best)) as advance:
            for place, feature in enumerate(places):
                losses[place] = (scores - inner.without(feature).scores())[places]
                advance(1)
        first, second = np.triu_indices(len(best), 1)
        evidence, n_tests = _test_pairs(
            problem, y, np.column_stack([best[first], best[second]]), dependence
        )
    names = np.array([table.name(feature) for feature in best], object)
    strengths = (losses + losses.T)[first, second] / 2
    pairs = pd.DataFrame({"first": names[first], "second": names[second], "interaction": strengths})
    pairs["p"] = pvalues = as_pvalues(evidence)
    pairs["fwer_p"] = holm(pvalues, max(n_tests, len(pairs)))
    pairs = pairs.iloc[np.lexsort((-strengths, -evidence))].reset_index(drop=True)
    pairs.attrs = {"searched": names.tolist(), "n_features": table.n_features}
    if len(best) < table.n_features:
        pairs.columns.name = f"among the best {len(best)} of {table.n_features} features"
    return pairs


def _test_pairs(
    problem: Problem, y: Labels, pairs: np.ndarray, dependence: str | None
) -> tuple[np.ndarray, int]:
    """Each pair's -ln p, which is 0 for copies and constants, and how many pairs the table has."""
    outcome, workers = read_outcome(y, problem.target.task), problem.workers
    study = Study.of_table(problem.table, outcome, None, Independent(problem.n_rows), workers)
    study = study.with_structure() if dependence else study
    columns, response = study.columns, study.response
    places, evidence = columns.place[pairs], np.zeros(len(pairs))
    is_tested = (places >= 0).all(axis=1) & (places[:, 0] != places[:, 1])
    if is_tested.any():
        additive = Additive(columns, response, search_alone(study).evidence)
        tests = workers.map(
            lambda pair: additive.test(*pair), places[is_tested].tolist(), "testing"
        )
        evidence[is_tested] = [test.evidence for test in tests]
    return evidence, math.comb(len(columns), 2)


def row_scores(
    estimator: ScoringSelector | None, X: Features, y: Labels
) -> np.ndarray | pd.DataFrame:
    """Each row's own term in each feature's score. The column means are the scores.

    Rows with like terms depend on the same features, so clusters of them show subgroups.

    Parameters
    ----------
    estimator : scorer or None
        The method and its options. None is ReliefF for classes and RReliefF for numbers.
    X, y
        The table and its target, as for `fit`.

    Returns
    -------
    ndarray or pandas.DataFrame of shape (n_rows, n_features)
        A data frame if X has column names. With `n_iterations`, the rows not drawn hold NaN.

    See Also
    --------
    interactions : Which features work together.

    Examples
    --------
    >>> import nearhit, numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(300, 6))
    >>> y = X[:, 1] * X[:, 4] > 0
    >>> terms = nearhit.row_scores(None, X, y)
    >>> np.allclose(terms.mean(axis=0), nearhit.ReliefF().fit(X, y).feature_importances_)
    True
    """
    if is_sparse(X):
        raise refusal("row_scores, whose result is dense,")
    with _posed(estimator, X, y, "row_scores") as problem:
        if problem.wrappers:
            raise options.refuse("estimator", estimator, "the method itself, such as ReliefF()")
        rule, table = problem.rule, problem.table
        if not rule.is_additive:
            raise ValueError(
                "With n_neighbors='best', rows have no terms of their own. Give a number."
            )
        require_memory(
            8 * (rule.n_slots + 2) * table.n_rows * table.n_features,
            f"row_scores for {table.n_rows:,} rows × {table.n_features:,} features",
            SELECT_FIRST,
            ".",
        )
        terms = problem.row_scores()
    if table.names is None:
        return terms
    return pd.DataFrame(terms, X.index if isinstance(X, pd.DataFrame) else None, table.names)


@contextmanager
def _posed(estimator: object, X: Features, y: Labels, purpose: str) -> Iterator[Problem]:
    with posed(scorer_for(estimator, y, purpose), X, y, purpose) as problem:
        require_fixed_rows(problem)
        advice.check(problem)
        yield problem
