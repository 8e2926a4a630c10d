"""Threads, processes, progress, interruption and the choice of backend."""

import multiprocessing
import os
import signal
import subprocess
import sys

import cases
import joblib
import numpy as np
import pytest
from cases import problem_of
from numpy.testing import assert_array_equal

from nearhit import ReliefF, RReliefF
from nearhit._data.preparing import prepare
from nearhit._runtime.workers import Workers, forced_backend

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.mark.parametrize("style", ["mixed", "grid", "copies"])
@pytest.mark.parametrize("estimator", [ReliefF, RReliefF])
@pytest.mark.slow
def test_threads_change_no_bit(backend, style, estimator):
    rng = np.random.default_rng(0)
    X, nominal = cases.table(rng, style, 1500 if style == "copies" else 2300, 5, 0.02)
    scorer = estimator(categorical_features=nominal)
    y = rng.integers(2, size=len(X))
    sums = []
    for n_threads in (1, 3):
        with Workers(n_threads) as workers:
            sums.append(problem_of(scorer, X, y, workers).estimate().sums.diffs)
    assert_array_equal(*sums)


def fit_in_threads():
    X = np.random.default_rng(0).normal(size=(1500, 6))
    with forced_backend("compiled"):
        return ReliefF(n_jobs=2).fit(X, X[:, 0] > 0).feature_importances_


@posix_only
@pytest.mark.slow
def test_fork_after_a_threaded_fit():
    expected = fit_in_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_in_threads).get(timeout=120), expected)


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.slow
def test_under_joblib(backend):
    with forced_backend("compiled"):
        found = joblib.Parallel(2, backend=backend)(joblib.delayed(fit_in_threads)() for _ in "ab")
    assert_array_equal(found, [fit_in_threads()] * 2)


def test_progress_only_when_asked(backend, capsys):
    X = np.random.default_rng(0).normal(size=(300, 3))
    ReliefF().fit(X, X[:, 0] > 0)
    assert capsys.readouterr() == ("", "")
    ReliefF(verbose=True).fit(X, X[:, 0] > 0)
    out, err = capsys.readouterr()
    assert out == ""
    assert f"{backend} backend" in err.lower()
    assert "100%" in err


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.slow
def test_ctrl_c_stops_a_fit(n_jobs):
    program = f"""
import numpy as np, signal, nearhit
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(150_000, 20))
nearhit.ReliefF(n_jobs={n_jobs}, verbose=True).fit(X, X[:, 0] > 0)
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stderr=subprocess.PIPE, text=True
    ) as fit:
        while "%" not in (line := fit.stderr.readline()):
            assert line
        fit.send_signal(signal.SIGINT)
        rest = fit.stderr.read()
    assert "KeyboardInterrupt" in rest
    assert "100%" not in rest


def test_a_small_table_never_loads_numba():
    program = (
        "import sys, nearhit; from sklearn.datasets import load_wine;"
        "nearhit.ReliefF().fit(*load_wine(return_X_y=True)); assert 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    ("dtype", "kinds"), [("i1", "all"), ("i1", "auto"), ("f4", "auto"), ("f8", "auto")]
)
def test_a_plain_matrix_is_not_copied(dtype, kinds):
    X = np.random.default_rng(0).integers(3, size=(50, 9)).astype(dtype)
    table = prepare(X, kinds)
    assert np.shares_memory(table.codes if kinds == "all" else table.numbers, X)
    assert X.flags.writeable
