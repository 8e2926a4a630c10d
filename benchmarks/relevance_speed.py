"""The speed of `SelectRelevant` and `nearhit find`, as ratios within one run, in one thread.

python benchmarks/relevance_speed.py [--shared FOLDER] [--only genome gametes telco rows]

It needs plink1.9 on the path, and the `benchmark` and `all` extras. The folder holds
data/gametes-epistasis.csv and tables/telco.parquet.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import nearhit as nh


def seconds(job, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def fit_seconds(X, y, repeats=3, **given):
    return seconds(lambda: nh.SelectRelevant().fit(X, y, **given), repeats)


def show(case, ours, beside, theirs, is_speedup=False):
    ratio = f"{theirs / ours:.1f}× faster" if is_speedup else f"{ours / theirs:.1f}× the time"
    print(f"| {case} | {ours:.2f} s | {beside} | {theirs:.2f} s | {ratio} |", flush=True)


def genome(_, folder):
    from bed_reader import to_bed

    rng = np.random.default_rng(0)
    calls = rng.binomial(2, np.append([0.5, 0.5], rng.uniform(0.05, 0.5, 9998)), (1600, 10_000))
    is_case = (calls[:, 0] == 1) ^ (calls[:, 1] == 1) ^ (rng.random(1600) < 0.3)
    fields = {
        "pheno": (is_case + 1).astype(str),
        "sex": np.ones(1600),
        "chromosome": ["1"] * 10_000,
    }
    to_bed(folder / "study.bed", calls.astype(np.int8), fields | {"bp_position": range(1, 10_001)})
    X, y = nh.read_plink(folder / "study.bed")
    command = "plink1.9 --bfile study --fast-epistasis boost --threads 1 --out boost --silent"
    plink = seconds(lambda: subprocess.run(command.split(), cwd=folder, check=True), 1)
    plain = fit_seconds(X, y, 4)
    show("1,600 × 10,000 genotypes", plain, "PLINK's BOOST", plink, is_speedup=True)
    number = is_case + rng.normal(size=1600)
    show("The same, a numeric target", fit_seconds(X, number, 2), "ours, with classes", plain)
    covariates = rng.normal(size=(1600, 4)) + 0.2 * is_case[:, None]
    adjusted = fit_seconds(X, y, 2, covariates=covariates)
    show("The same, four covariates", adjusted, "ours, without", plain)


def gametes(shared, _):
    import fast_select

    X = pd.read_csv(shared / "data/gametes-epistasis.csv")
    y = X.pop("class").to_numpy()
    peer = fast_select.ReliefF(n_neighbors=10, backend="cpu", n_jobs=1)
    theirs = seconds(lambda: peer.fit(X.to_numpy(), y), 5)
    show("GAMETES, 1,600 × 20", fit_seconds(X, y, 15), "one ReliefF of fast-select", theirs)


def telco(shared, folder):
    def run(command):
        cold = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
        words = [sys.executable, "-m", "nearhit", command, shared / "tables/telco.parquet"]
        subprocess.run([*words, "--jobs", "1"], env=cold, check=True, capture_output=True)

    ours, rank = (seconds(lambda c=command: run(c), 2) for command in ("find", "rank"))
    show("`nearhit find` on telco, nothing compiled", ours, "`nearhit rank`", rank)


def rows(*_):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 20))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X)) > 0
    fewer = fit_seconds(X[:100_000], y[:100_000], 2)
    show("1,000,000 × 20 numbers", fit_seconds(X, y, 1), "ours, 100,000 rows", fewer)


def main():
    cases = {case.__name__: case for case in (genome, gametes, telco, rows)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    given = parser.parse_args()
    warnings.simplefilter("ignore", nh.NearhitWarning)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print("| Case | Ours | Beside | Its time | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for name in given.only:
            cases[name](given.shared, Path(folder))


if __name__ == "__main__":
    main()
