"""The screen's error bound holds for every pair."""

import cases
import numpy as np
import pytest
import reference

from nearhit import ReliefF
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
