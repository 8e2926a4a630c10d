"""Costs, a user's own diff, and sampled rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
import reference
from cases import problem_of
from numpy.testing import assert_allclose, assert_array_equal

from nearhit import SURF, ContextualMerit, MultiSURF, Relief, ReliefF, RReliefF

rng = np.random.default_rng(0)
CELLS = rng.normal(size=(90, 3))
X = pd.DataFrame(CELLS, columns=["age", "dose", "mass"])
Y = np.digitize(CELLS[:, 0], [-0.8, 0.3])
COSTS = np.array([[0, 1, 4], [2, 0, 7], [10, 3, 0]])


@pytest.mark.parametrize("rule", ["expected", "expected_prior", "sample", "diff"])
def test_equal_costs_give_relieff(rule):
    fitted = ReliefF(cost_matrix=1 - np.eye(3), cost_rule=rule).fit(X, Y)
    assert_allclose(
        fitted.feature_importances_, reference.relieff(CELLS, Y, [False] * 3), atol=1e-9
    )


def test_sampled_costs_draw_classes_in_their_share(backend):
    fitted = ReliefF(cost_matrix=COSTS, cost_rule="sample").fit(X, Y)
    rows = problem_of(fitted, X, Y).query_rows
    prior = np.bincount(Y) / 90
    shares = prior * reference.expected_costs(COSTS, prior)
    assert_allclose(np.bincount(Y[rows]), 90 * shares / shares.sum(), atol=1)
    assert all(np.ptp(np.bincount(rows, minlength=90)[c == Y]) <= 1 for c in range(3))
    expected = reference.relieff(CELLS, Y, [False] * 3, rows=rows)
    assert_allclose(fitted.feature_importances_, expected, atol=1e-9)


@pytest.mark.parametrize("estimator", [Relief, ReliefF])
@pytest.mark.parametrize(
    "costs",
    [
        COSTS[:2],
        -COSTS,
        COSTS + 1,
        0 * COSTS,
        COSTS * np.nan,
        "high",
        pd.DataFrame(COSTS, columns=list("abc")),
    ],
)
def test_bad_costs(estimator, costs):
    with pytest.raises(ValueError, match="cost_matrix"):
        estimator(cost_matrix=costs).fit(X, Y)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a - b,
        lambda a, b: 2.0 + 0 * a,
        lambda a, b: 0.5,
        lambda a, b: a * np.nan,
        "abs",
    ],
)
def test_bad_diff_names_its_feature(function):
    with pytest.raises(ValueError, match="diff for column 'dose'"):
        ReliefF(diff={"dose": function}).fit(X, Y)


def test_diff_gets_the_users_own_values():
    table = pd.DataFrame(
        {
            "size": np.array(["S", "M", "L"])[Y],
            "year": 1990 + Y,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(Y, "D"),
        }
    )
    seen = {}

    def recorder(name):
        def diff(a, b):
            seen[name] = sorted(set(a))
            return a != b

        return diff

    fitted = ReliefF(diff={name: recorder(name) for name in table}).fit(table, Y)
    assert seen == {name: sorted(set(table[name])) for name in table}
    assert_array_equal(fitted.feature_importances_, 1)


def test_contextual_merit_on_parity_as_the_paper_reports():
    bits = np.random.default_rng(0).integers(2, size=(1000, 13))
    scores = ContextualMerit().fit(bits, bits[:, :3].sum(axis=1) % 2).feature_importances_
    assert 2 < scores[:3].mean() / scores[3:].mean() < 5


@pytest.mark.parametrize("estimator", [ReliefF, RReliefF, SURF, MultiSURF])
def test_ample_time_gives_the_exact_scores(backend, estimator):
    fitted = estimator(max_time=1e6).fit(X, Y)
    assert_allclose(
        fitted.feature_importances_, estimator().fit(X, Y).feature_importances_, atol=1e-9
    )
    assert fitted.n_rows_used_ == 90
    assert_array_equal(fitted.standard_errors_, 0)


@pytest.mark.parametrize("estimator", [ReliefF, RReliefF, MultiSURF])
def test_time_limit_gives_the_scores_of_the_rows_used(backend, estimator, monkeypatch):
    monkeypatch.setattr("nearhit._relief.core.backend._PAIRS_PER_BLOCK", 16 * 90)
    monkeypatch.setattr("nearhit._relief.backends.screens.search._MOST_QUERIES", 32)
    monkeypatch.setattr("time.monotonic", itertools.count().__next__)  # a second a look
    fitted = estimator(max_time=2.5).fit(X, Y)
    assert 1 < fitted.n_rows_used_ < 90
    counted = estimator(n_iterations=fitted.n_rows_used_).fit(X, Y)
    assert_allclose(fitted.feature_importances_, counted.feature_importances_, atol=1e-12)
    assert_allclose(fitted.standard_errors_, counted.standard_errors_, atol=1e-12)


@pytest.mark.parametrize(
    "estimator", [ReliefF(), RReliefF(), MultiSURF(star=True, task="regression")], ids=repr
)
def test_standard_errors_match_the_spread_over_samples(estimator):
    fits = [
        estimator.set_params(n_iterations=40, random_state=seed).fit(CELLS, Y).__dict__.copy()
        for seed in range(200)
    ]
    spread = np.std([fit["feature_importances_"] for fit in fits], axis=0)
    claimed = np.sqrt(np.mean([fit["standard_errors_"] ** 2 for fit in fits], axis=0))
    assert_allclose(claimed, spread, rtol=0.15)  # three standard errors of a deviation from 200
