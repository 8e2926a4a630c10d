"""Whichever way a search through a screen goes, it finds the reference's rows."""

from types import SimpleNamespace

import cases
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from test_against_reference import assert_agrees

from nearhit import SURF, MultiSURF, ReliefF, RReliefF
from nearhit._relief.backends.dense import DenseBackend
from nearhit._relief.backends.screens import prefilter, radius
from nearhit._relief.backends.screens.lists import CandidateLists, scan, scan_few
from nearhit._relief.backends.screens.terms import empty_tile
from nearhit._relief.core.blocks import Layout, sort_with_numpy
from nearhit._relief.kernels import tiles
from nearhit._runtime.workers import forced_backend, forced_shortcuts

PLAIN = {"scale": "range", "ramp": False}


@pytest.fixture(autouse=True)
def _compiled():
    with forced_backend("compiled"):
        yield


def results(monkeypatch, owner, name):
    """What a method returns, call by call."""
    made, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: made.append(method(*given)) or made[-1])
    return made


def as_tile(estimates):
    tile = empty_tile(*estimates.shape)
    tile.fill(-5)  # whatever lies in the spare cells must not count
    tile[: len(estimates), : estimates.shape[1]] = estimates
    return tile


def assert_lists(found, estimates, layout, k, slack):
    """`estimates` is by position on both sides."""
    for which, (start, stop) in enumerate(zip(found.starts, found.starts[1:], strict=False)):
        own = layout.position[found.rows[which // found.n_groups]]
        others = np.arange(len(layout.groups))[layout.parts[which % found.n_groups]]
        values = estimates[own, others := others[others != own]]
        kept = values <= np.sort(values)[:k].max(initial=-9) + slack
        assert set(found.members[start:stop]) == set(layout.order[others[kept]])
        assert_array_equal(found.distances[start:stop], np.sort(values[kept]))


@pytest.mark.parametrize("k", [1, 10, 16, 17, 70])
@pytest.mark.parametrize("kind", ["distinct", "tied", "periodic"])
def test_scans_list_all_within_the_slack_of_the_kth(k, kind):
    rng = np.random.default_rng(k)
    layout = Layout(np.repeat([0, 1, 3, 4, 5, 6], [k, k + 1, 31, 33, 2100, 1]))
    estimates = rng.integers(-3, 9 if kind == "tied" else 10**6, (2 * k + 3, len(layout.groups)))
    if kind == "periodic":  # the nearest then share a lane
        estimates[:, ::32] //= 1000
    screen, rows = (
        SimpleNamespace(estimates=lambda _: as_tile(estimates), slack=2),
        np.arange(2 * k + 3),
    )
    assert_lists(scan(screen, layout, rows, k, 1), estimates, layout, k, 2)
    assert_lists(scan_few(screen, layout, rows, k, sort_with_numpy), estimates, layout, k, 2)


@pytest.mark.parametrize(("k", "capacity"), [(3, 32), (20, 64)])
@pytest.mark.parametrize("in_parts", [False, True])
def test_a_list_is_complete_or_says_that_it_is_not(k, capacity, in_parts):
    rng = np.random.default_rng(0)
    layout = Layout(np.repeat([0, 1], [110, 190]))
    estimates = rng.integers(10**6, size=(300, 300))
    estimates[100:200, 100:200] = 7  # more ties than fit
    estimates = np.triu(estimates) + np.triu(estimates, 1).T
    lists, blocks = CandidateLists(layout, 300, capacity, k, 999), [(0, 160), (160, 300)]
    for ours, theirs in [(blocks[1], blocks[1]), blocks, (blocks[0], blocks[0])]:
        target = CandidateLists(layout, 300, capacity, k, 999) if in_parts else lists
        target.push(as_tile(estimates[slice(*ours), slice(*theirs)]), ours, theirs)
        for block in {ours, theirs} if in_parts else ():
            lists.merge(block, target.take_out(block))
    found, is_complete = lists.collect(range(300), layout.order)
    assert_array_equal(np.flatnonzero(~is_complete), np.arange(100, 200))
    assert_lists(found, estimates, layout, k, 999)


@pytest.mark.parametrize(("code", "bits"), [(0.5, 16), (-1e4, 32), (-1e11, None)])
def test_a_code_for_missing_rows_calls_for_a_finer_screen(code, bits, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 6)), rng.integers(2, size=300)
    X[::10] += code
    trials = results(monkeypatch, DenseBackend, "_best_trial")
    assert_agrees(ReliefF, reference.relieff, X, y, [False] * 6, **PLAIN)
    assert [trial and trial.screen.bits for trial in trials] == [bits]


@pytest.mark.parametrize("weight", [1e-9, 1e-13])
def test_weights_so_small_that_distances_tie(weight):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(260, 6)), rng.integers(2, size=260)
    options = PLAIN | {"feature_weights": [weight] * 6}
    assert_agrees(ReliefF, reference.relieff, X, y, [False] * 6, **options)


@pytest.mark.parametrize("n_iterations", [None, 90])
@pytest.mark.parametrize(
    ("estimator", "plain", "largest"),
    [(MultiSURF, reference.multisurf, 2**16), (SURF, reference.surf, 2**14)],
)
def test_rows_near_a_threshold_get_exact_distances(
    estimator, plain, largest, n_iterations, monkeypatch
):
    """A screen this coarse would put some pairs on the wrong side."""
    monkeypatch.setattr("nearhit._relief.backends.screens.manhattan.LARGEST_DISTANCE", largest)
    monkeypatch.setattr(radius.RadiusSearch, "pays", lambda _: True)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(140, 6)), rng.integers(3, size=140)
    counts = results(monkeypatch, radius.RadiusSearch, "_count_near")
    options = {"star": True, "task": "classification", "n_iterations": n_iterations}
    assert_agrees(estimator, plain, X, y, [False] * 6, **PLAIN, **options)
    assert 0 < np.mean(np.concatenate(counts) > 0) < 1


@pytest.mark.parametrize("estimator", [ReliefF, RReliefF])
@pytest.mark.slow
def test_threads_that_share_the_columns_change_no_bit(estimator, monkeypatch):
    monkeypatch.setattr("nearhit._relief.backends.numeric_pairs._DIFFS_PER_TASK", 1)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 8201)), rng.integers(2, size=90)
    with forced_shortcuts("lists"):
        one, three = (estimator(n_jobs=n).fit(X, y).feature_importances_ for n in (1, 3))
    assert_array_equal(one, three)
    with forced_backend("numpy"):
        np.testing.assert_allclose(one, estimator().fit(X, y).feature_importances_, 0, 1e-9)


@pytest.mark.skipif(not tiles.IS_X86, reason="needs x86-64")
@pytest.mark.parametrize("seed", range(12))
def test_bytes_rule_out_no_neighbour(seed, monkeypatch):
    """With groups that end anywhere, ties, and values at the ends and the edges of the steps."""
    rng, made = np.random.default_rng(seed), results(monkeypatch, prefilter.Prefilter, "push")
    monkeypatch.setattr("nearhit._relief.backends.screens.search._DIFFS_PER_CALL", 1)
    monkeypatch.setattr("nearhit._relief.backends.screens.backend.FEWEST_ROWS", 999)  # no trial
    n_rows, n_columns = rng.integers(70, 330), [1, 5, 20, 67][seed % 4]
    X = rng.random((n_rows, n_columns))
    X = [X, (X > 0.5) * 1.0, (X * 254).round() + rng.choice([0.499, 0.501], X.shape)][seed % 3]
    y, options = rng.choice(5, n_rows, p=[0.5, 0.01, 0.3, 0.04, 0.15]), cases.AS_PUBLISHED
    with forced_shortcuts("lists", "bytes"):
        scores = ReliefF(**options, categorical_features=[]).fit(X, y).feature_importances_
    assert made
    assert_allclose(scores, reference.relieff(X, y, [False] * n_columns, **options), 0, 1e-12)
