"""Many rows of few features: growth, where the k-d tree stops paying, and samples of rows.

    python benchmarks/scale_rows.py [growth] [crossover] [samples]

One thread, two classes, compiled beforehand. Memory is the peak that a fit allocates.
"""

import argparse
import io
import time
import tracemalloc
import warnings
from contextlib import redirect_stderr

import numpy as np

from nearhit import SURF, ReliefF, RReliefF
from nearhit._runtime.workers import forced_backend, forced_shortcuts


def table(n, a, kind="uniform"):
    rng = np.random.default_rng(0)
    X = rng.random((n, a)) if kind == "uniform" else rng.integers(3, size=(n, a))
    return X, rng.integers(2, size=n)


def seconds(estimator, X, y, repeats=2):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        estimator.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def way_and_peak(estimator, X, y):
    tracemalloc.start()
    with redirect_stderr(io.StringIO()) as said:
        estimator.set_params(verbose=True).fit(X, y).set_params(verbose=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return next((way for way in ("counts", "tree") if way in said.getvalue()), "flat"), peak


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def growth():
    heading("Method", "6 features", "40,000 rows", "400,000 rows", "Growth of time")
    for method, kind in (
        (ReliefF, "uniform"),
        (ReliefF, "three-valued"),
        (RReliefF, "three-valued"),
    ):
        cells, times = [], []
        for n in (40_000, 400_000):
            X, y = table(n, 6, kind)
            y = y if method is ReliefF else np.random.default_rng(1).random(n)
            times.append(seconds(method(), X, y))
            way, peak = way_and_peak(method(), X, y)
            cells.append(f"{times[-1]:.2f} s, {peak / 1e6:.0f} MB ({way})")
        row(method.__name__, kind, *cells, f"{times[1] / times[0]:.1f}×")


def crossover():
    heading("Uniform table", "Flat search", "Tree", "Chosen", "Chosen against flat")
    for n, widths in ((20_000, (2, 4, 5, 6, 8)), (100_000, (4, 6, 7, 8, 10))):
        for a in widths:
            X, y = table(n, a)
            times = []
            for shortcuts in ((), ("tree",)):
                with forced_shortcuts(*shortcuts):
                    times.append(seconds(ReliefF(), X, y))
            chosen, way = seconds(ReliefF(), X, y), way_and_peak(ReliefF(), X, y)[0]
            row(f"{n:,} × {a}", *(f"{t:.2f} s" for t in times), way, f"{chosen / times[0]:.2f}×")


def samples():
    counts = (200, 2_000, 20_000)
    heading("100,000 × 20", *(f"`n_iterations={count:_}`" for count in counts))
    X, y = table(100_000, 20)
    for method, some in ((ReliefF, counts), (SURF, counts[:2])):
        cells = [f"{seconds(method(n_iterations=count), X, y):.2f} s" for count in some]
        row(method.__name__, *cells, *["–"] * (len(counts) - len(some)))


def main():
    parts = {part.__name__: part for part in (growth, crossover, samples)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="any of " + ", ".join(parts))
    warnings.simplefilter("ignore")
    with forced_backend("compiled"):
        for name in parser.parse_args().parts or parts:
            parts[name]()


if __name__ == "__main__":
    main()
