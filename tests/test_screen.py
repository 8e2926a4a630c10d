"""The screen's error bound holds for every pair."""

import cases
import numpy as np
import pytest
import reference

from nearhit import ReliefF
from nearhit._relief.backends.screens import symmetry
from nearhit._relief.backends.screens.euclidean import EuclideanScreen
from nearhit._relief.backends.screens.manhattan import ManhattanScreen, can_screen
from nearhit._relief.core.blocks import Layout
from nearhit._runtime.workers import Workers


def errors(X, y, nominal, bits=16, **options):
    """Each pair's error in quantised units, and the screen."""
    options = cases.AS_PUBLISHED | options
    problem = cases.problem_of(ReliefF(categorical_features=nominal, **options), X, y)
    layout = Layout(problem.target.values)
    metric = problem.metric
    if metric.p == 1:
        assert can_screen(metric)
        screen = ManhattanScreen(metric, layout, 10, Workers(), bits=bits)
    else:
        screen = EuclideanScreen(metric, layout, Workers())
    exact = reference.measure(X, y, nominal, True, **options)[1][np.ix_(layout.order, layout.order)]
    return np.abs(screen.estimates(layout.order)[: len(y), : len(y)] - screen.unit * exact), screen


@pytest.mark.parametrize("seed", range(100))
def test_bound_holds(seed):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng)
    options = cases.metric_options(rng, nominal) | {"p": 1}
    if isinstance(ramps := options["ramp"], dict):  # steep ones are never screened
        options["ramp"] = {f: ramps[f] for f in ramps if np.ptp(np.nan_to_num(X[:, f])) < 1000}
    found, screen = errors(X, cases.labels(rng, len(X)), nominal, 16 << seed % 2, **options)
    assert found.max() <= screen.error + 1e-11 * screen.unit


def test_bound_is_reached_by_opposite_roundings():
    y, nominal = np.array([0, 0, 1, 1]), [False] * 40
    unit = errors(np.outer([0, 0.25, 0.75, 1], np.ones(40)), y, nominal)[1].unit
    X = np.outer([0, 0.25 + 0.499 / unit, 0.75 - 0.499 / unit, 1], np.ones(40))
    found, screen = errors(X, y, nominal)
    assert found.max() == pytest.approx(screen.error) == pytest.approx(40 * 0.998)


@pytest.mark.parametrize("seed", range(12))
def test_bound_holds_with_extreme_values_kept_apart(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_cauchy((300, 6)) ** [3, 3, 2, 2, 3, 3]
    X[:, 4] *= rng.random(300) < 0.1
    X[rng.random(X.shape) < 0.003 * (seed % 2)] = np.nan
    X = X.astype(np.float32 if seed % 3 == 0 else np.float64)
    options = {"feature_weights": rng.choice([0.3, 1, 2], size=6)} if seed % 4 == 0 else {}
    found, screen = errors(X, rng.integers(2, size=300), [False] * 6, **options)
    assert screen.tails is not None or seed % 2
    assert found.max() <= screen.error + 1e-11 * screen.unit
    assert screen.error <= 24


@pytest.mark.parametrize("seed", range(200, 240))
def test_euclidean_bound_holds(seed):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, missing_share=0)
    X, nominal = np.column_stack([rng.normal(size=len(X)), X]), np.append(False, nominal)
    options = cases.metric_options(rng, nominal) | {"p": 2}
    found, screen = errors(X, cases.labels(rng, len(X)), nominal, **options)
    assert found.max() <= screen.error


@pytest.mark.parametrize("n_columns", [1, 3, 22, 63, 401])
@pytest.mark.parametrize("run", [2, 8, 30])
def test_sums_of_the_least_and_the_largest_values_do_not_wrap(n_columns, run, monkeypatch):
    monkeypatch.setattr(ManhattanScreen, "_choose_run", lambda *_: run)
    X = np.outer([0, 0, 1, 1, 0.3], np.ones(n_columns))
    found, screen = errors(X, np.arange(5) % 2, [False] * n_columns)
    assert found.max() <= screen.error + 1e-11 * screen.unit <= n_columns


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [1, 0, 3, 2], [0, 2, 1, 3]])
def test_blocks_that_share_their_pairs_get_the_same_estimates(order, monkeypatch):
    monkeypatch.setattr(symmetry, "_ROWS_AHEAD", 150)
    rng = np.random.default_rng(0)
    X = np.where(rng.random((201, 5)) < 0.1, np.nan, rng.normal(size=(201, 5)))
    screen = errors(X, rng.integers(2, size=201), [False] * 5, 32)[1]
    shared, everyone = symmetry.SharedSquares(screen, 64), screen.layout.order
    expected = screen.estimates(everyone)[:201, :201]
    for block in (slice(64 * at, 64 * at + 64) for at in order):
        rows = everyone[block]
        np.testing.assert_array_equal(shared.estimates(rows)[: len(rows), :201], expected[block])


@pytest.mark.parametrize("missing", ["pooled", "class"])
def test_the_kernel_for_missing_values_under_ramps_gives_the_reference(missing, monkeypatch):
    monkeypatch.setattr("nearhit._relief.core.missing._WORTH_A_KERNEL", 0)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 4)).round(1) * [1, 1, 30, 1], rng.integers(3, size=60)
    X[rng.random(X.shape) < 0.3] = np.nan
    options = cases.AS_PUBLISHED | {"ramp": {0: (0.2, 1.0), 1: (0, 0.1), 2: (5, 500)}}
    options["missing"] = missing
    scores = ReliefF(**options).fit(X, y).feature_importances_
    np.testing.assert_allclose(scores, reference.relieff(X, y, [False] * 4, **options), atol=1e-12)
