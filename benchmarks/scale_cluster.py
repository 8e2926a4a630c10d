"""ReliefF on a local Dask cluster: both ways at two sizes, and against one local thread.

    python benchmarks/scale_cluster.py [--scale 1]

Prints Markdown tables. It needs two idle cores.
"""

import argparse
import io
import logging
import resource
import sys
import time
import timeit
from contextlib import contextmanager, redirect_stderr
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from nearhit import ReliefF

SPACIOUS, TIGHT = 4e9, 7e8  # a worker's memory limit, in bytes


@contextmanager
def workers(count, memory_limit):
    with (
        LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            memory_limit=int(memory_limit),
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.ERROR,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local,
        Client(local) as client,
    ):
        client.run(warm_up)
        yield client


def warm_up():
    """Load the kernels, which a long-lived worker does once."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 500)), rng.integers(2, size=3000)
    ReliefF(n_iterations=2000, neighbor_weights="distance").fit(X, y)


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def timed_fit(n_rows, n_features, way, **options):
    """Seconds, with the making of the random table."""
    rows = 2**21 // n_features
    X = da.random.default_rng(0).standard_normal((n_rows, n_features), chunks=(rows, -1))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    start = time.perf_counter()
    with redirect_stderr(io.StringIO()) as said:
        ReliefF(verbose=True, **options).fit(X, y)
    seconds = time.perf_counter() - start
    if way not in said.getvalue():
        raise SystemExit(f"The table did not go {way}: {said.getvalue()}")
    return seconds


def cluster(scale=1.0):
    print("| Way | Table | Rows that ask | Table, MB | Seconds | A worker's peak, MB |")
    print("|---|---|---|---|---|---|")
    # The table in parts stays large enough to fit no worker, so only its sample shrinks.
    sampled = max(2, int(2000 * scale))
    for way, limit, n_rows, n_features, query_rows in [
        ("whole", SPACIOUS, int(5000 * scale), 100, None),
        ("whole", SPACIOUS, int(50_000 * scale), 100, None),
        ("parts", TIGHT, 10_000, 1000, sampled),
        ("parts", TIGHT, 100_000, 1000, sampled),
    ]:
        with workers(2, limit) as client:
            seconds = timed_fit(n_rows, n_features, way, n_iterations=query_rows)
            peak = max(client.run(peak_bytes).values())
        print(
            f"| {way}, {limit / 1e6:,.0f} MB a worker | {n_rows:,} × {n_features:,} "
            f"| {query_rows or n_rows:,} | {n_rows * n_features * 8 / 1e6:,.0f} | {seconds:.1f} "
            f"| {peak / 1e6:,.0f} |",
            flush=True,
        )


def against_local(scale):
    """A table in memory, so that the cluster's time includes sending it."""
    X = np.random.default_rng(0).normal(size=(int(40_000 * scale**0.5), 250))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    print("\n| Table | Workers | Time | One local thread | Against it |\n|---|---|---|---|---|")
    for count in (1, 2):
        both = ReliefF(device="dask"), ReliefF()
        with workers(count, SPACIOUS):
            for estimator in both:
                estimator.fit(X[:6000], y[:6000])  # loads the kernels
            fits = [partial(estimator.fit, X, y) for estimator in both]
            turns = [[timeit.timeit(fit, number=1) for fit in fits] for _ in range(3)]
        np.testing.assert_allclose(*(each.feature_importances_ for each in both), 0, 1e-9)
        spread, local = np.min(turns, axis=0)
        times = f"{spread:.1f} s | {local:.1f} s | {spread / local:.2f}×"
        print(f"| {len(X):,} × 250 | {count} | {times} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the work")
    parser.add_argument("--only-local", action="store_true", help="only the second table")
    given = parser.parse_args()
    if not given.only_local:
        cluster(given.scale)
    against_local(given.scale)
