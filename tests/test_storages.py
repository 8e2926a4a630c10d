"""Genotypes, sparse matrices and memory-mapped arrays score as the plain table does."""

import cases
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from storage_cases import (
    assert_same_fit,
    pack,
    random_calls,
    random_cells,
    target_for,
    with_options,
)

import nearhit
from nearhit._data import scratch
from nearhit._relief.backends.genotypes import GenotypeBackend
from nearhit._relief.core.backend import Job
from nearhit._relief.core.blocks import Layout
from nearhit._relief.scoring import shuffled
from nearhit._runtime.workers import Workers, forced_backend


def vary(estimator, rng, nominal):
    options = cases.metric_options(rng, nominal)
    if type(estimator) in (nearhit.ReliefF, nearhit.RReliefF) and estimator.n_neighbors != "best":
        options |= {} if getattr(estimator, "merit", False) else cases.neighbour_options(rng)
    return with_options(estimator, **options)


@pytest.mark.parametrize("seed", range(4 * len(cases.SCORERS)))
def test_genotypes(seed):
    rng, estimator = np.random.default_rng(seed), cases.SCORERS[seed % len(cases.SCORERS)]
    is_vls = isinstance(estimator, nearhit.VLSRelief)
    n, a = rng.choice(cases.ROW_COUNTS), rng.choice([1, 7] if is_vls else [1, 7, 64, 65, 130])
    calls = random_calls(rng, n, a, missing_share=rng.choice([0, 0.02, 0.4]))
    calls[-1] = calls[0]
    nominal = rng.random(a) < rng.choice([0, 0, 0.5, 1, 1])
    estimator, y = vary(estimator, rng, nominal), target_for(estimator, rng, n)
    assert_same_fit(estimator, pack(calls, additive=True), calls, y, nominal)


@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize("estimator", [nearhit.ReliefF(), nearhit.SURF()], ids=repr)
@pytest.mark.parametrize("shape", [(40, 8300), (1100, 20)], ids=["blocks", "blocks"])
def test_genotypes_beyond_one_block(shape, estimator, additive):
    rng = np.random.default_rng(0)
    calls, y = random_calls(rng, *shape), rng.integers(2, size=shape[0])
    assert_same_fit(estimator, pack(calls, additive), calls, y, "auto" if additive else "all")


@pytest.mark.parametrize("additive", [False, True])
def test_unequal_weights_beyond_one_strip_of_people(additive):
    rng = np.random.default_rng(0)
    calls, y = random_calls(rng, 300, 70), rng.integers(2, size=300)
    estimator = nearhit.ReliefF(feature_weights=rng.random(70))
    assert_same_fit(estimator, pack(calls, additive), calls, y, "auto" if additive else "all")


@pytest.mark.parametrize("seed", range(12))
def test_genome_estimates_keep_within_their_slack(seed):
    rng = np.random.default_rng(seed)
    calls, y = (
        random_calls(rng, 50, 5000, missing_share=[0, 0.3][seed % 2]),
        rng.integers(2, size=50),
    )
    weights = [None, np.full(5000, 0.3), rng.random(5000)][seed % 3]
    scorer = nearhit.ReliefF(feature_weights=weights, ramp=(0.1, 0.8) if seed > 8 else False)
    metric, rows = cases.problem_of(scorer, pack(calls, additive=seed > 5), y).metric, np.arange(50)
    backend = GenotypeBackend(Job(metric, Layout(y), Workers()), metric.table.storage)
    screen = backend.screen(10)
    exact = backend.distances(rows)
    errors = screen.estimates(rows)[: len(rows), : exact.shape[1]] - screen.unit * exact
    assert 2 * np.abs(errors).max() <= (1e-6 if screen.is_exact else screen.slack) < screen.unit


@pytest.mark.parametrize("seed", range(4 * len(cases.SCORERS)))
def test_sparse(seed):
    rng, estimator = np.random.default_rng(seed), cases.SCORERS[seed % len(cases.SCORERS)]
    is_vls = isinstance(estimator, nearhit.VLSRelief)
    n, a = rng.choice(cases.ROW_COUNTS), rng.choice([1, 7] if is_vls else [1, 7, 40])
    X, nominal = random_cells(rng, n, a, missing_share=rng.choice([0, 0, 0.02, 0.3]))
    estimator, y = vary(estimator, rng, nominal), target_for(estimator, rng, n)
    if np.isnan(X).any() and np.nan_to_num(np.abs(X)).max() > 500:
        estimator = with_options(estimator, ramp=True)  # no ramp that is refused as too narrow
    assert_same_fit(estimator, sparse.csr_array(X), X, y, nominal)


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "SMALLEST_ON_DISK", 64)

    def save(array):
        np.save(tmp_path / "X.npy", array)
        return np.load(tmp_path / "X.npy", mmap_mode="r")

    return save


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", ">f8", "f4", "f2", "i1", "u1", "i2", ">i4", "u8", "?"])
@pytest.mark.slow
def test_memory_mapped(mapped, dtype, order):
    rng = np.random.default_rng(0)
    X, y = np.asarray(rng.integers(200, size=(70, 300)), dtype, order), rng.integers(3, size=70)
    X[:, ::3] = X[:, ::3] > 100
    if X.dtype.kind == "f":
        X[rng.random(X.shape) < 0.02] = np.nan
    plain = X if dtype == "?" else X.astype(float)
    for estimator in (nearhit.TuRF(nearhit.ReliefF(), step=0.8), nearhit.MultiSURF()):
        assert_same_fit(estimator, mapped(X), plain, y, [0, 3, 4])


@pytest.fixture(params=["genome", "sparse", "memory-mapped"])
def planted(request, mapped):
    """A backend's name, its container, the plain cells, and a target that two of them explain."""
    rng = np.random.default_rng(1)
    calls = rng.binomial(2, 0.4, size=(90, 9)) * 1.0
    y = (calls[:, 2] > 0).astype(int) + (calls[:, 5] > 0)
    calls[rng.random(calls.shape) < 0.03] = np.nan
    form = {"genome": lambda cells: pack(cells, True), "sparse": sparse.csc_array}
    return request.param, form.get(request.param, mapped)(calls), calls, y


def test_verbose_names_the_backend(planted, capsys):
    name, X, _, y = planted
    with forced_backend("compiled"):
        nearhit.ReliefF(verbose=True).fit(X, y)
    assert f"nearhit: {name} backend" in capsys.readouterr().err


@pytest.mark.parametrize("missing", ["class", "pooled"])
@pytest.mark.parametrize("most_rows", [0, 2500])
@pytest.mark.slow
def test_significance(planted, missing, most_rows, monkeypatch):
    monkeypatch.setattr(shuffled, "MOST_ROWS", most_rows)
    _, X, plain, y = planted
    test = nearhit.SelectSignificant(nearhit.ReliefF(missing=missing), n_permutations=19)
    assert test.fit(plain, y).n_stages_ > 1
    assert_same_fit(test, X, plain, y, name="pvalues_")


def test_sampled_rows_and_threads(planted):
    _, X, plain, y = planted
    for name in ("feature_importances_", "standard_errors_"):
        assert_same_fit(nearhit.ReliefF(n_iterations=30, n_jobs=2), X, plain, y, name=name)


def test_interactions_and_metrics(planted):
    _, X, plain, y = planted

    def measure(table):
        strengths = nearhit.interactions(None, table, y, top=4)["interaction"]
        return [*strengths, *nearhit.metrics.meta_features(table, y).values()]

    with forced_backend("compiled"):
        assert_allclose(measure(X), measure(plain), rtol=0, atol=1e-9)
