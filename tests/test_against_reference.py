"""Every backend gives the plain reference's scores."""

from functools import partial

import cases
import numpy as np
import pytest
import reference

from nearhit import SURF, SWRF, ContextualMerit, MultiSURF, MuRelief, Relief, ReliefF, RReliefF
from nearhit._relief.backends import choice


@pytest.fixture
def backend(backend, monkeypatch):
    """The forced backend, which must then have done all the work."""
    used, build = set(), choice._build
    monkeypatch.setattr(choice, "_build", lambda *job: used.add((b := build(*job)).name) or b)
    yield backend
    assert used == {"NumPy" if backend == "numpy" else "compiled"}


def assert_agrees(estimator, plain, X, y, nominal, **options):
    scores = estimator(categorical_features=nominal, **options).fit(X, y).feature_importances_
    if m := options.pop("n_iterations", None):
        options["rows"] = np.random.default_rng(0).permutation(len(y))[:m]
    np.testing.assert_allclose(scores, plain(X, y, nominal, **options), rtol=0, atol=1e-9)


def draw(seed, backend, **shape):
    rng = np.random.default_rng(seed)
    X, nominal = cases.table(rng, **shape)
    options = cases.metric_options(rng, nominal)
    if backend == "compiled":  # other powers and steep ramps are NumPy's alone
        options["p"] = min(round(options["p"]), 2)
        if isinstance(ramps := options["ramp"], dict):
            options["ramp"] = {f: ramps[f] for f in ramps if np.ptp(np.nan_to_num(X[:, f])) < 1000}
    if rng.random() < 0.25:
        options["n_iterations"] = int(rng.integers(1, len(X)))
    return rng, X, nominal, options


@pytest.mark.parametrize("seed", range(80))
def test_relieff(backend, seed):
    rng, X, nominal, options = draw(seed, backend)
    y = cases.labels(rng, len(X))
    if rng.random() < 0.3:
        options["class_prior"] = rng.dirichlet(np.ones(len(set(y))))
    options |= cases.neighbour_options(rng)
    assert_agrees(ReliefF, reference.relieff, X, y, nominal, **options)


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_rrelieff(backend, seed):
    rng, X, nominal, options = draw(seed, backend)
    options |= cases.neighbour_options(rng)
    assert_agrees(RReliefF, reference.rrelieff, X, cases.numbers(rng, len(X)), nominal, **options)


@pytest.mark.parametrize("seed", range(2000, 2040))
def test_relief(backend, seed):
    rng, X, nominal, options = draw(seed, backend)
    assert_agrees(Relief, reference.relief, X, cases.labels(rng, len(X)), nominal, **options)


@pytest.mark.parametrize("seed", range(3000, 3030))
@pytest.mark.parametrize(
    ("estimator", "plain"),
    [
        (SURF, reference.surf),
        (MultiSURF, reference.multisurf),
        (SWRF, reference.swrf),
        (MuRelief, reference.murelief),
    ],
)
def test_rules_on_the_spread_of_distances(backend, estimator, plain, seed):
    rng, X, nominal, options = draw(seed, backend)
    options["task"] = "classification" if seed % 3 else "regression"
    y = (cases.labels if seed % 3 else cases.numbers)(rng, len(X))
    for name in {"star", "per_row", "dead_band"} & set(estimator().get_params()):
        options[name] = bool(seed >> ["star", "per_row", "dead_band"].index(name) & 1)
    if estimator is MuRelief:
        options["n_neighbors"] = int(rng.choice([1, 10, 200]))
    assert_agrees(estimator, plain, X, y, nominal, **options)


@pytest.mark.parametrize("seed", range(4000, 4015))
def test_contextual_merit_and_merit(backend, seed):
    rng, X, nominal, options = draw(seed, backend)
    y = cases.labels(rng, len(X))
    assert_agrees(ContextualMerit, reference.contextual_merit, X, y, nominal, **options)
    options |= cases.neighbour_options(rng)
    assert_agrees(ReliefF, reference.relieff, X, y, nominal, merit=True, **options)


@pytest.mark.parametrize("seed", range(5000, 5016))
def test_best_k(backend, seed):
    rng, X, nominal, options = draw(seed, backend, n=17)
    for estimator, plain, y in (
        (ReliefF, reference.relieff, cases.labels(rng, 17)),
        (RReliefF, reference.rrelieff, cases.numbers(rng, 17)),
    ):
        best = partial(estimator, n_neighbors="best")
        assert_agrees(best, partial(reference.best_k, plain), X, y, nominal, **options)


@pytest.mark.parametrize("seed", range(6000, 6006))
def test_costs(backend, seed):
    rng, X, nominal, options = draw(seed, backend, n=50)
    y = cases.labels(rng, len(X))
    count = len(set(y))
    options["cost_matrix"] = rng.uniform(1, 9, (count, count)) * (1 - np.eye(count))
    assert_agrees(Relief, reference.relief, X, y, nominal, **options)
    for rule in ("expected", "average", "expected_prior", "average_prior", "diff"):
        assert_agrees(ReliefF, reference.relieff, X, y, nominal, cost_rule=rule, **options)


@pytest.mark.parametrize("seed", range(7000, 7020))
def test_own_asymmetric_diffs(seed):
    rng, X, nominal, options = draw(seed, "numpy")
    options["diff"] = {
        0: lambda a, b: a > b,
        len(nominal) - 1: lambda a, b: np.tanh(abs(a - 2 * b)),
    }
    y = cases.labels(rng, len(X))
    assert_agrees(ReliefF, reference.relieff, X, y, nominal, **options)
    assert_agrees(MultiSURF, reference.multisurf, X, y, nominal, task="classification", **options)


@pytest.mark.slow
@pytest.mark.parametrize("style", cases.STYLES)
@pytest.mark.parametrize(("missing_share", "n_iterations"), [(0, None), (0, 100), (0.05, None)])
@pytest.mark.parametrize("backend", ["compiled"], indirect=True)  # NumPy keeps no such lists
def test_enough_rows_to_fill_candidate_lists(backend, style, missing_share, n_iterations):
    rng = np.random.default_rng(1)
    X, nominal = cases.table(rng, style, 600, 9, missing_share)
    y = rng.integers(2, size=600)
    assert_agrees(ReliefF, reference.relieff, X, y, nominal, n_iterations=n_iterations)


@pytest.mark.slow
@pytest.mark.parametrize("width", [383, 384, 385, 511, 513, 1025, 3073, 8193])
@pytest.mark.parametrize(
    ("style", "options"),
    [("gaussian", {}), ("gaussian", {"ramp": True}), ("genotype", {}), ("mixed", {"p": 2})],
)
def test_widths_around_runs_and_blocks(backend, width, style, options):
    rng = np.random.default_rng(width)
    X, nominal = cases.table(rng, style, 19, width, 0.05 * (width % 2 and width < 1000))
    y = np.arange(19) % 2
    assert_agrees(ReliefF, reference.relieff, X, y, nominal, n_neighbors=3, **options)


@pytest.mark.parametrize("nominal", [True, False])
@pytest.mark.parametrize("ramp", [True, False])
def test_largest_possible_sums_do_not_overflow(backend, nominal, ramp):
    X = np.repeat([[1.0], [1.0], [0.0], [1.0], [0.0], [0.0], [1.0]], 2500, axis=1)
    X[[0, 2], :3] = 1 - X[[0, 2], :3]
    y = np.array([0, 0, 0, 1, 1, 1, 1])
    assert_agrees(ReliefF, reference.relieff, X, y, [nominal] * 2500, n_neighbors=2, ramp=ramp)


def test_chain_of_near_ties_is_one_group(backend):
    """Each step is within the tolerance, though the ends are not."""
    X = np.column_stack([np.r_[0, 0.5 + np.arange(60) * 8e-12, 1], np.arange(62) % 3])
    y = np.r_[0, np.ones(60, int), 0]
    options = {"n_neighbors": 3, "feature_weights": [1, 0]}
    assert_agrees(ReliefF, reference.relieff, X, y, [False, False], **options)
