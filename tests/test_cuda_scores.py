"""`device="cuda"` gives the plain reference's scores: on a GPU, or small on the simulator.

test_cuda.py runs this file on the simulator, and compiles each kernel for the types seen here.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path

import cases
import numpy as np
import pytest
import reference
from scipy import sparse
from sklearn.base import clone
from storage_cases import pack, random_calls
from test_against_reference import assert_agrees

import nearhit as nh
from nearhit._relief.backends.dense import DenseBackend
from nearhit._relief.backends.numpy_backend import NumpyBackend

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
N, SCALE = (13, 1) if SIMULATED else (301, 4)  # on a GPU, the plain reference sets the limit


def all_kernels():
    from nearhit._relief.backends.cuda import lanes, pairs, tiles

    named = vars(lanes) | vars(pairs) | vars(tiles) | pairs.KERNELS | tiles.KERNELS
    return {name: kernel for name, kernel in named.items() if hasattr(kernel, "py_func")}


def describe(argument):
    if isinstance(argument, tuple):
        return [describe(part) for part in argument]
    assert not isinstance(argument, np.ndarray), "a host array would be copied at each launch"
    if hasattr(argument, "copy_to_host"):
        return f"{argument.dtype}:{argument.ndim}"
    return f"{np.asarray(argument).dtype}:0"


def shared_array(block, shape, dtype):
    """The simulator's own looks up and then stores, so two threads may get different arrays."""
    return vars(block).setdefault(f"line {sys._getframe(1).f_lineno}", np.empty(shape, dtype))


@pytest.fixture(scope="module")
def device():
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    from nearhit._relief.backends.cuda import device

    try:
        device.require_gpu()
    except ValueError as error:
        pytest.skip(str(error))
    names = {id(kernel): name for name, kernel in all_kernels().items()}
    launch, empty, seen = device.launch, device.empty, set()

    def recorded(kernel, blocks, threads, *arguments):
        seen.add(json.dumps([names[id(kernel)], describe(arguments)]))
        launch(kernel, blocks, threads, *arguments)

    def dirty(shape, dtype=np.float64):
        """Whatever is read before it is written then shows."""
        array = empty(shape, dtype)
        array.copy_to_device(np.full(shape, np.nan if dtype is np.float64 else -(2**30), dtype))
        return array

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)  # the simulator polls its threads
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "launch", recorded)
        patch.setattr(device, "empty", dirty)
        if SIMULATED:
            simulator = sys.modules["numba.cuda.simulator.kernelapi"]
            patch.setattr(simulator.FakeCUDAShared, "array", shared_array)
        yield device
    sys.setswitchinterval(interval)
    if path := os.environ.get("NEARHIT_TEST_LAUNCHES"):
        Path(path).write_text("\n".join(sorted(seen)))


@pytest.fixture(autouse=True)
def geometry(device, request, monkeypatch):
    """Simulated threads are slow, so most tests take tiles of 8 × 8 and grids of a few threads."""
    if SIMULATED:
        monkeypatch.setattr(device, "MOST_BLOCKS", 1)
    if SIMULATED and "real_tiles" not in request.node.name:
        for name, value in {"SIDE": 2, "TILE": 8, "_PITCH": 9}.items():
            monkeypatch.setattr(f"nearhit._relief.backends.cuda.tiles.{name}", value)
        monkeypatch.setattr(device, "THREADS", 3)


@pytest.fixture
def no_cpu(monkeypatch):
    """Call it, and the CPU's backends are gone."""
    return lambda: [monkeypatch.setattr(r, "__init__", None) for r in (NumpyBackend, DenseBackend)]


def agrees(estimator, plain, *data, **options):
    assert_agrees(partial(estimator, device="cuda"), plain, *data, **options)


def mixed(seed, n=N, missing_share=0.1):
    """Numbers with ties, near ties and an outlier; genotypes; and a column of many codes."""
    rng = np.random.default_rng(seed)
    styles = ["gaussian", "grid", "near_ties", "outlier", "many", "constant", *["genotype"] * 8]
    columns, nominal = zip(*(cases.column(rng, s, n) for s in styles * SCALE), strict=True)
    X = np.column_stack(columns)
    X[rng.random(X.shape) < missing_share] = np.nan
    X[-1] = X[0]
    return rng, X, np.array(nominal)


@pytest.mark.parametrize("style", cases.STYLES)
@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_each_kind_of_column(style, missing_share):
    rng = np.random.default_rng(1)
    X, nominal = cases.table(rng, style, N, 9 * SCALE, missing_share)
    y = cases.labels(rng, N)
    agrees(nh.ReliefF, reference.relieff, X, y, nominal, n_neighbors=2)
    agrees(nh.MultiSURF, reference.multisurf, X, y, nominal, task="classification")


@pytest.mark.parametrize("seed", range(12))
def test_drawn_options(seed):
    rng, X, nominal = mixed(seed)
    options = cases.metric_options(rng, nominal) | cases.neighbour_options(rng)
    options["p"] = [1, 1, 2, 1, 1, 1.5][seed % 6]
    if seed % 4 == 0:
        options["n_iterations"] = N // 2
    if seed % 3:
        agrees(nh.ReliefF, reference.relieff, X, cases.labels(rng, N), nominal, **options)
    else:
        agrees(nh.RReliefF, reference.rrelieff, X, cases.numbers(rng, N), nominal, **options)


@pytest.mark.parametrize(
    ("estimator", "plain", "options"),
    [
        (nh.Relief, reference.relief, {}),
        (nh.ReliefF, reference.relieff, {"merit": True, "n_neighbors": 3}),
        (partial(nh.ReliefF, n_neighbors="best"), partial(reference.best_k, reference.relieff), {}),
        (nh.ContextualMerit, reference.contextual_merit, {"n_neighbors": 3}),
        (nh.SURF, reference.surf, {"star": True, "task": "classification"}),
        (nh.MultiSURF, reference.multisurf, {"star": True, "task": "regression", "p": 2}),
        (nh.SWRF, reference.swrf, {"per_row": True, "task": "classification"}),
        (nh.MuRelief, reference.murelief, {"n_neighbors": 2, "task": "classification"}),
    ],
)
def test_every_method(estimator, plain, options, no_cpu):
    no_cpu()
    n = min(N, 65) if isinstance(estimator, partial) else N  # the reference tries every k
    _, X, nominal = mixed(20, n)
    agrees(estimator, plain, X, np.arange(n) % 3, nominal, ramp=True, **options)


@pytest.mark.parametrize(
    ("style", "width", "options"),
    [("gaussian", 33, {}), ("gaussian", 35, {"ramp": True}), ("genotype", 257, {})],
)
def test_several_chunks_of_columns(style, width, options):
    X, nominal = cases.table(np.random.default_rng(2), style, 9, width * SCALE, 0)
    agrees(nh.ReliefF, reference.relieff, X, np.arange(9) % 2, nominal, n_neighbors=2, **options)


@pytest.mark.parametrize(("style", "width", "p"), [("grid", 2, 1), ("genotype", 8, 2)])
def test_real_tiles_one_row_past_their_edge(style, width, p):
    X, nominal = cases.table(np.random.default_rng(3), style, 65, width, 0)
    agrees(nh.ReliefF, reference.relieff, X, np.arange(65) % 2, nominal, n_neighbors=2, p=p)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_narrow_numbers_and_wide_codes(dtype):
    X = (np.random.default_rng(4).normal(size=(N, 3)) * 20).astype(dtype)
    y, options = np.arange(N) % 2, {"n_neighbors": 2, "neighbor_weights": "distance"}
    for p in (1, 2):
        scores = nh.ReliefF(device="cuda", p=p, **options).fit(X, y).feature_importances_
        expected = reference.relieff(X.astype(float), y, [False] * 3, p=p, **options)
        np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9)


def test_more_codes_than_a_byte_holds():
    X = np.column_stack([np.arange(140) % 135, np.arange(140) % 7]).astype(float)
    X[::30, 0] = np.nan
    y = np.arange(140) // 3 % 2
    agrees(nh.ReliefF, reference.relieff, X, y, [True, False], n_neighbors=2, n_iterations=3)


@pytest.mark.parametrize("p", [1, 2])
def test_chain_of_near_ties_is_one_group(p):
    X = np.column_stack([np.r_[0, 0.5 + np.arange(14) * 8e-12, 1], np.arange(16) % 3])
    y, options = np.r_[0, np.ones(14, int), 0], {"n_neighbors": 3, "feature_weights": [1, 0]}
    agrees(nh.ReliefF, reference.relieff, X, y, [False, False], p=p, **options)


@pytest.mark.parametrize("style", ["gaussian", "copies"])
def test_more_rows_than_lanes_and_more_ties_than_a_batch(style, monkeypatch):
    monkeypatch.setattr("nearhit._relief.backends.cuda.search._FEWEST_LANES", 4)
    monkeypatch.setattr("nearhit._relief.backends.cuda.search._ENTRIES_TO_HOST", 20 * SCALE**3)
    monkeypatch.setattr("nearhit._relief.backends.cuda.search._CELLS_ON_DEVICE", 640 * SCALE**2)
    X, nominal = cases.table(np.random.default_rng(5), style, 3 * N, 3, 0)
    agrees(nh.ReliefF, reference.relieff, X, np.arange(3 * N) % 2, nominal, n_neighbors=2)


@pytest.mark.parametrize("p", [1, 2])
def test_table_beyond_the_device_passes_through_in_blocks(device, p, monkeypatch):
    _, X, nominal = mixed(6)
    monkeypatch.setattr(device, "BLOCK_BYTES", 3 * N * SCALE**2)
    monkeypatch.setattr(device, "has_capacity", lambda _: False)
    y = np.arange(N) % 2
    agrees(nh.ReliefF, reference.relieff, X, y, nominal, n_neighbors=2, ramp=True, p=p)


def test_table_is_copied_once_and_scores_repeat_for_any_threads(device, monkeypatch):
    X, y = np.random.default_rng(7).normal(size=(N, 5)), np.arange(N) % 2
    monkeypatch.setattr("nearhit._relief.backends.cuda.distances._CELLS_TO_HOST", N * N // 4)
    upload, shapes = device.upload, []
    monkeypatch.setattr(device, "upload", lambda a, *r: shapes.append(a.shape) or upload(a, *r))
    one, two = (nh.SWRF(device="cuda", n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert shapes.count(X.shape) == 2
    np.testing.assert_array_equal(one.feature_importances_, two.feature_importances_)


@pytest.mark.parametrize(
    ("around", "missing_share", "attribute"),
    [
        (partial(nh.TuRF, n_features_to_select=0.5), 0, "feature_importances_"),
        (partial(nh.VLSRelief, subset_size=3), 0, "feature_importances_"),
        (partial(nh.IterativeRelief, max_iter=2), 0, "feature_importances_"),
        (partial(nh.SelectSignificant, n_permutations=19), 0, "pvalues_"),
        (partial(nh.SelectSignificant, n_permutations=19), 0.2, "pvalues_"),
    ],
)
def test_wrappers_and_the_permutation_test_stay_on_the_device(
    around, missing_share, attribute, no_cpu
):
    n = 8 if SIMULATED else N
    X, y = (
        cases.table(np.random.default_rng(8), "gaussian", n, 4, missing_share)[0],
        np.arange(n) % 2,
    )
    on_cpu = around(nh.ReliefF(n_neighbors=2)).fit(X, y)
    no_cpu()
    on_card = clone(on_cpu).set_params(estimator__device="cuda").fit(X, y)
    found, expected = getattr(on_card, attribute), getattr(on_cpu, attribute)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_rows_that_ask_but_are_no_candidates(no_cpu):
    X, y = np.random.default_rng(9).normal(size=(N + 5, 3)), np.arange(N) % 2
    expected = nh.WeightedKNNClassifier(nh.ReliefF()).fit(X[:N], y).predict_proba(X[N:])
    no_cpu()
    found = nh.WeightedKNNClassifier(nh.ReliefF(device="cuda")).fit(X[:N], y).predict_proba(X[N:])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("missing_share", "p"), [([], 1), ([2, 3, 5], 1), ([2, 3, 5], 2)])
def test_ramp_far_narrower_than_its_column(missing_share, p):
    X, y = np.random.default_rng(10).normal(size=(N, 2)), np.arange(N) % 2
    X[0, 1], X[missing_share, 1] = -1e9, np.nan
    options = {"ramp": {1: (0.3, 1.7)}, "p": p, "feature_weights": [1, 3], "n_neighbors": 2}
    agrees(nh.ReliefF, reference.relieff, X, y, [False, False], **options)


def test_backward_selection_says_what_stays_on_the_cpu():
    X, y = np.random.default_rng(12).normal(size=(8, 2)), np.arange(8) % 2
    selection = nh.BackwardSelection(nh.ReliefF(n_neighbors=2, device="cuda"), cv="leave_one_out")
    with pytest.warns(nh.NearhitWarning, match="runs on the CPU"):
        selection.fit(X, y)


def test_few_genotypes_are_unpacked_and_sparse_data_is_refused_by_name():
    calls, y = random_calls(np.random.default_rng(0), 9, 5), np.arange(9) % 2
    found = nh.ReliefF(device="cuda").fit(pack(calls, additive=True), y).feature_importances_
    assert found == pytest.approx(nh.ReliefF().fit(calls, y).feature_importances_, abs=1e-9)
    with pytest.raises(ValueError, match="device='cuda' can't work on sparse data"):
        nh.ReliefF(device="cuda").fit(sparse.csr_array(calls), y)


def test_own_diff_is_refused_by_name():
    X, y = np.eye(4), [0, 0, 1, 1]
    with pytest.raises(ValueError, match=r"your own diff, which column 1 has.*device='cpu'"):
        nh.ReliefF(device="cuda", diff={1: lambda a, b: a > b}).fit(X, y)


@pytest.mark.skipif(SIMULATED, reason="too large for the simulator")
@pytest.mark.parametrize("shape", [(100_000, 100), (10_000, 100_000)])
def test_benchmark_tables_match_the_cpu_and_repeat(shape):
    rng, is_wide = np.random.default_rng(11), shape[1] > shape[0]
    X = rng.integers(3, size=shape, dtype=np.int8) if is_wide else rng.normal(size=shape)
    y = rng.integers(2, size=len(X))
    scorer = partial(nh.ReliefF, categorical_features="all" if is_wide else "auto", n_jobs=-1)
    on_cpu, once, again = (
        scorer(device=device).fit(X, y).feature_importances_ for device in ("cpu", "cuda", "cuda")
    )
    np.testing.assert_allclose(once, on_cpu, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(once, again)
