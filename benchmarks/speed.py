"""Whole `fit` calls beside the peers', as ratios within one run. Needs the `benchmark` extra.

    python benchmarks/speed.py [peers] [cases] [stages] [significance] [start] [memory]
                               [--data FOLDER]
    python benchmarks/speed.py --device cuda

One thread each unless a row says otherwise, the default options, two classes, compiled beforehand,
and the best of a few runs, in turns with what they are compared to. Run it on a quiet machine.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import cProfile
import pstats
import signal
import subprocess
import sys
import tempfile
import threading
import time
import timeit
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import fast_select
import numba
import numpy as np
import pandas as pd
import skrebate

import nearhit as nh
from nearhit._data.scratch import aligned_empty
from nearhit._relief.backends.screens.terms import ScreenTerm, zero_panels
from nearhit._relief.kernels import tiles
from nearhit._runtime.workers import forced_backend

GENOTYPES = {"categorical_features": "all"}
SHORT, LONG = 1.5, 8  # seconds
HEADLINES = [
    (20_000, 20, "Gaussian"),
    (8_000, 250, "Gaussian"),
    (600, 20_000, "Gaussian"),
    (2_000, 2_000, "genotypes"),
]


def table(n, a, kind="Gaussian"):
    rng = np.random.default_rng(0)
    X = (
        rng.integers(3, size=(n, a), dtype=np.int8)
        if kind == "genotypes"
        else rng.normal(size=(n, a))
    )
    return X, rng.integers(2, size=n)


def seconds(estimator, X, y, repeats=3):
    step = len(y) // 300
    estimator.fit(X[::step].copy(), y[::step].copy())  # compiles for this dtype and layout
    return min(timeit.repeat(lambda: estimator.fit(X, y), "gc.enable()", number=1, repeat=repeats))


def in_turns(*jobs, turns=3):
    """Each job's best time. Turns expose all to the same spells of a shared host's other load.

    A short job runs three times a turn, and a long one only in the first.
    """
    best = np.array([seconds(*job, repeats=1) for job in jobs])
    for _ in range(turns - 1):
        for place, (estimator, X, y) in enumerate(jobs):
            if best[place] < LONG:
                repeats = 3 if best[place] < SHORT else 1
                fit = partial(estimator.fit, X, y)
                best[place] = min(
                    best[place], *timeit.repeat(fit, "gc.enable()", number=1, repeat=repeats)
                )
    return best


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def fast(name):
    options = {"n_neighbors": 10} if name == "ReliefF" else {}
    return getattr(fast_select, name)(backend="cpu", n_jobs=1, **options)


def peers(_):
    heading("Method", "Table", "Peer", "Its time", "nearhit", "Ratio")
    for name, n, a, kind, peer in [
        *[("ReliefF", *headline, "fast-select") for headline in HEADLINES],
        ("MultiSURF", 8_000, 250, "Gaussian", "fast-select"),
        ("MultiSURF", 2_000, 2_000, "genotypes", "fast-select"),
        ("ReliefF", 1_000, 50, "Gaussian", "skrebate"),
    ]:
        X, y = table(n, a, kind)
        estimator = getattr(nh, name)(**GENOTYPES if kind == "genotypes" else {})
        other = skrebate.ReliefF(n_neighbors=10, n_jobs=1) if peer == "skrebate" else fast(name)
        ours, theirs = in_turns((estimator, X, y), (other, X, y))
        row(
            name,
            f"{n:,} × {a:,} {kind}",
            peer,
            f"{theirs:.2f} s",
            f"{ours:.3f} s",
            f"{theirs / ours:.1f}×",
        )


def cases(_):
    X, y = table(8_000, 250)
    rng = np.random.default_rng(1)
    half = np.hstack([X[:, :125], rng.integers(3, size=(8_000, 125))])
    heading("Case", "Time", "Against plain ReliefF")
    for name, estimator, data, target in [
        ("two threads", nh.ReliefF(n_jobs=2), X, y),
        ("`ramp=True`", nh.ReliefF(ramp=True), X, y),
        ("5% of cells missing", nh.ReliefF(), np.where(rng.random(X.shape) < 0.05, np.nan, X), y),
        ("RReliefF", nh.RReliefF(), X, X[:, 0] + X[:, 1]),
        ("half the columns nominal", nh.ReliefF(categorical_features=range(125, 250)), half, y),
        ("ten classes", nh.ReliefF(), X, rng.integers(10, size=8_000)),
        ("heavy tails: Cauchy", nh.ReliefF(), rng.standard_cauchy(X.shape), y),
        ("`p=2`", nh.ReliefF(p=2), X, y),
    ]:
        plain, found = in_turns((nh.ReliefF(), X, y), (estimator, data, target))
        row(name, f"{found:.2f} s", f"{found / plain:.2f}×")
    row("the bare tile loop, two threads against one", "–", f"{two_thread_limit():.2f}×")


def two_thread_limit():
    """What the machine's two cores give to work that shares nothing."""

    def in_threads(count):
        with ThreadPoolExecutor(count) as pool:
            calls = [tile_loop("Gaussian")[0] for _ in range(count)]
            began = time.perf_counter()
            list(pool.map(lambda call: timeit.timeit(call, number=600 // count), calls))
            return time.perf_counter() - began

    one, two = np.min([[in_threads(1), in_threads(2)] for _ in range(15)], axis=0)
    return two / one


STAGES = {
    "prepare": {"scorer.pose_here"},
    "pack": {"manhattan.__init__"},
    "tiles": {"tiles.add_minima", "tiles.add_planes", "prefilter.push"},  # which pushes too
    "candidate lists": {"limits._at_rank", "lists.push", "lists.collect"},
    "refine": {"search.refine"},
    "sums": {"dense.sums"},
}


def stages(_):
    """Shares of a fit by the profiler, and the tile loop beside its own best rate."""
    titles = [name.capitalize() for name in (*STAGES, "other")]
    heading("Table", *titles, "Tiles, 10⁹ diffs a second", "Of the loop's best")
    for n, a, kind in HEADLINES:
        options, (X, y) = GENOTYPES if kind == "genotypes" else {}, table(n, a, kind)
        seconds(estimator := nh.ReliefF(**options), X, y, repeats=1)
        spent, total = min((profile(estimator, X, y) for _ in range(3)), key=lambda run: run[1])
        shares = [sum(spent.get(name, 0) for name in names) / total for names in STAGES.values()]
        rate = n * (n - 1) / 2 * a / (shares[2] * total)
        cells = [f"{share:.0%}" for share in [*shares, 1 - sum(shares)]]
        row(f"{n:,} × {a:,} {kind}", *cells, f"{rate / 1e9:.0f}", f"{rate / best_rate(kind):.0%}")


def profile(estimator, X, y):
    profiler = cProfile.Profile()
    profiler.runcall(estimator.fit, X, y)
    found = pstats.Stats(profiler)
    spent = {f"{Path(file).stem}.{name}": v[3] for (file, _, name), v in found.stats.items()}
    return spent, found.total_tt


def tile_loop(kind):
    """A call with the longest runs and all operands in cache, and the diffs that it takes."""
    panels, out = zero_panels(256, 192), aligned_empty((256, 272), np.int32)
    term, columns = ScreenTerm(tiles.add_minima, panels, 96, -2, 2), 2 * 192
    if kind == "genotypes":
        term, columns = ScreenTerm(tiles.add_planes, panels, tiles.PLANE_RUN, 1, 2), 16 * 192
    return lambda: term.add(panels, panels, out), 256 * 256 * columns


def best_rate(kind):
    call, n_diffs = tile_loop(kind)
    return 10 * n_diffs / min(timeit.repeat(call, number=10, repeat=30))


def significance(folder):
    X = pd.read_csv(folder / "gametes-epistasis.csv")
    y, X = X.pop("class").to_numpy(), X.to_numpy()
    test = nh.SelectSignificant(nh.ReliefF(**GENOTYPES))
    theirs, ours = in_turns((fast("ReliefF"), X, y), (test, X, y))
    heading("One fast-select fit", "The test, 999 permutations", "In such fits")
    row(f"{theirs:.3f} s", f"{ours:.2f} s", f"{ours / theirs:.0f}")


def start(_):
    """A new process with nothing compiled, and how soon Ctrl-C is felt."""
    heading("Event", "Time")
    wine = "from sklearn.datasets import load_wine; X, y = load_wine(return_X_y=True)"
    large = "import numpy; X = numpy.random.normal(size=(8000, 250)); y = X[:, 0] > 0"
    ours, theirs = "import nearhit; e = nearhit.ReliefF()", "import fast_select"
    for event, *steps in [
        ("import nearhit and fit the wine data", "", f"{ours}; {wine}"),
        (
            "import fast_select and fit the wine data",
            "",
            f"{theirs}; {wine}; e = fast_select.ReliefF(backend='cpu')",
        ),
        ("the first fit of 8,000 × 250, after the import", f"{ours}; {large}", ""),
    ]:
        program = "{}\nimport time; began = time.perf_counter()\n{}\n".format(*steps)
        program += "e.fit(X, y); print(time.perf_counter() - began)"
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            said = subprocess.check_output([sys.executable, "-c", program], env=environment)
        row(event, f"{float(said.split()[-1]):.1f} s")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for n_jobs in (1, 2):
        X, y = table(100_000, 250)
        estimator = nh.ReliefF(n_jobs=n_jobs).fit(X[:2000], y[:2000])
        began = time.perf_counter()
        threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            estimator.fit(X, y)
        except KeyboardInterrupt:
            row(
                f"Ctrl-C in 100,000 × 250, {n_jobs} thread(s)",
                f"{time.perf_counter() - began - 2:.2f} s",
            )


def memory(_):
    """What a fit allocates at its peak, through NumPy or Numba, beyond the input."""
    heading("Method", "Table", "Rows", "Peak", "Ten times the rows")
    for estimator, kind, n in [
        (nh.ReliefF(), "Gaussian", 10_000),
        (nh.ReliefF(), "nearly all distances tie", 2_000),
        (nh.MultiSURF(), "Gaussian", 2_000),
    ]:
        peaks = []
        for count in (n, 10 * n):
            X, y = table(count, 20)
            X = X if kind == "Gaussian" else (X > 3).astype(float)
            estimator.fit(X[:1000], y[:1000])
            tracemalloc.start()
            estimator.fit(X, y)
            peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
            tracemalloc.stop()
        row(type(estimator).__name__, f"20 columns, {kind}", f"{n:,}", *peaks)


def gpu(tables=((100_000, 100, "Gaussian"), (10_000, 100_000, "genotypes"))):
    """ReliefF, copies included. fast-select keeps n × n distances on the device: 40 GB here."""
    titles = ("nearhit, GPU", "fast-select, GPU", "Ratio", "nearhit, all cores", "Ratio")
    heading("Table", *titles, "Largest difference of nearhit's scores")
    for n, a, kind in tables:
        X, y = table(n, a, kind)
        options = GENOTYPES if kind == "genotypes" else {}
        on_gpu, on_cpu = (nh.ReliefF(device=d, n_jobs=-1, **options) for d in ("cuda", "cpu"))
        ours, cells = seconds(on_gpu, X, y), []
        for other in (fast_select.ReliefF(backend="gpu", n_neighbors=10), on_cpu):
            theirs = seconds(other, X, y)
            cells += [f"{theirs:.2f} s", f"{theirs / ours:.1f}×"]
        apart = abs(on_gpu.feature_importances_ - on_cpu.feature_importances_).max()
        row(f"{n:,} × {a:,} {kind}", f"{ours:.2f} s", *cells, f"{apart:.0e}")


def main():
    parts = {part.__name__: part for part in (peers, cases, stages, significance, start, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of " + ", ".join(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and arguments.parts:
        parser.error("--device cuda is a comparison of its own. Name no parts with it.")
    warnings.simplefilter("ignore")
    numba.set_num_threads(1)
    with forced_backend("compiled"):
        if arguments.device == "cuda":
            return gpu()
        for name in arguments.parts or parts:
            parts[name](arguments.data)


if __name__ == "__main__":
    main()
