"""Which features work together, and for which rows."""

from typing import Any

import numpy as np
import pandas as pd

from nearhit._core.backend import Engine
from nearhit._data.sparse import is_sparse, refusal
from nearhit._estimators.meta import prepare_for
from nearhit._estimators.scorer import Problem, Scorer
from nearhit._scoring.running import run_by_row
from nearhit._utils import options
from nearhit._utils.memory import require_memory


def interactions(estimator: Any, X: Any, y: Any, top: int = 20) -> pd.DataFrame:
    """How much each of two features owes its score to the other.

    With W(a) a's score, and W(a | -b) its score when b plays no part in the distance, this is the
    mean of W(a) - W(a | -b) and W(b) - W(b | -a). It is about as large as the scores for features
    that work only together, near 0 for independent effects, and negative for copies. In regression
    additive terms get a small positive value too, so it is no test of additivity.

    Parameters
    ----------
    estimator : scorer or None
        The method and its options. None is ReliefF for classes and RReliefF for numbers.
    X, y
        The table and its target, as for `fit`.
    top : int, default=20
        Pairs are sought among this many best features. Each costs one more fit.

    Returns
    -------
    pandas.DataFrame
        `first`, `second` and `interaction`, strongest first. `attrs` holds the names of the
        features `searched`, best first, and `n_features`. If some were left out, the title of the
        columns says so.
    """
    options.count("top", top, least=2)
    scorer, problem = _prepare(estimator, X, y)
    table = problem.metric.table
    with scorer._workers() as workers:
        scores = scorer._score(problem, workers)
        best = np.argsort(-scores, kind="stable")[:top]
        losses = np.empty((len(best), len(best)))
        with workers.stage("leaving features out", len(best)) as advance:
            for place, feature in enumerate(best):
                weights = problem.metric.weights.copy()
                weights[feature] = 0
                without = scorer._score(problem.reweighted(weights), workers.quiet())
                losses[place] = (scores - without)[best]
                advance(1)
    first, second = np.triu_indices(len(best), 1)
    names = np.array([table.name(feature) for feature in best], object)
    strengths = (losses + losses.T)[first, second] / 2
    pairs = pd.DataFrame({"first": names[first], "second": names[second], "interaction": strengths})
    pairs = pairs.sort_values("interaction", ascending=False, kind="stable", ignore_index=True)
    pairs.attrs = {"searched": names.tolist(), "n_features": table.n_features}
    if len(best) < table.n_features:
        pairs.columns.name = f"among the best {len(best)} of {table.n_features} features"
    return pairs


def row_scores(estimator: Any, X: Any, y: Any) -> Any:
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
    """
    if is_sparse(X):
        raise refusal("row_scores, whose result is dense,")
    scorer, problem = _prepare(estimator, X, y)
    rule, table = scorer._rule(problem.target), problem.metric.table
    if not rule.is_additive:
        raise ValueError("With n_neighbors='best', rows have no terms of their own. Give a number.")
    require_memory(
        8 * (rule.n_slots + 2) * table.n_rows * table.n_features,
        f"row_scores for {table.n_rows:,} rows × {table.n_features:,} features",
        "Keep the best features first, with a scorer's transform.",
    )
    with scorer._workers() as workers:
        engine = Engine(problem.metric, rule.groups, workers)
        terms = run_by_row(engine, rule, scorer._query_rows(problem.target))
    if table.names is None:
        return terms
    return pd.DataFrame(terms, X.index if isinstance(X, pd.DataFrame) else None, table.names)


def _prepare(estimator: Any, X: Any, y: Any) -> tuple[Scorer, Problem]:
    scorer, problem = prepare_for(estimator, X, y)
    if not isinstance(scorer, Scorer):
        raise options.refuse("estimator", estimator, "the method itself, such as ReliefF()")
    if scorer.max_time is not None:
        raise ValueError("With max_time, the rows used would be left to chance. Give n_iterations.")
    scorer._check(problem)
    return scorer, problem
