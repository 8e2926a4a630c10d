"""How long `read_table` takes beside a bare `pandas.read_csv`, on clean files.

    python benchmarks/reading.py [--repeats 3] [--scale 1]

Prints a Markdown table, and fails if a ratio is above 2.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from nearhit import read_table

MOST = 2


def tables(scale):
    rng = np.random.default_rng(0)
    wide, tall = (200, int(20_000 * scale)), (int(1_000_000 * scale), 20)
    yield "decimals", rng.normal(size=(12, int(100_000 * scale))).round(4)
    yield "decimals", rng.normal(size=(80, int(50_000 * scale))).round(4)
    yield "decimals", rng.normal(size=wide).round(4)
    yield "genotypes 0, 1, 2", rng.integers(3, size=wide)
    yield "genotypes AA, AG, GG", rng.choice(["AA", "AG", "GG"], size=wide)
    yield "decimals", rng.normal(size=tall).round(4)
    yield "genotypes 0, 1, 2", rng.integers(3, size=tall)
    mixed = pd.DataFrame(rng.normal(size=tall).round(4)).mask(rng.random(tall) < 0.01)
    mixed[0] = rng.choice(["Zürich", "Lyon", "Porto"], len(mixed))
    mixed[1] = np.datetime64("2020-01-01") + rng.integers(2000, size=len(mixed))
    yield "decimals, missing values, text, dates", mixed


def seconds(read, path):
    start = time.process_time()
    table = read(path)
    return time.process_time() - start, table.shape


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the long side")
    options = parser.parse_args()
    print("| Table | Cells | pandas.read_csv | read_table | Ratio |\n|---|---|---|---|---|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for kind, cells in tables(options.scale):
            pd.DataFrame(cells).add_prefix("x").to_csv(path, index=False)
            runs = [
                [seconds(read, path) for read in (pd.read_csv, read_table)]
                for _ in range(options.repeats)
            ]
            assert {shape for run in runs for _, shape in run} == {cells.shape}
            bare, ours = (min(run[which][0] for run in runs) for which in (0, 1))
            ratios.append(ours / bare)
            size = "{:,} × {:,}".format(*cells.shape)
            print(
                f"| {size} | {kind} | {bare:.2f} s | {ours:.2f} s | {ratios[-1]:.2f} |", flush=True
            )
    sys.exit(max(ratios) > MOST)


if __name__ == "__main__":
    main()
